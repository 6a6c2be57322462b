// What the commands do for a model that is an nnpackage, and nothing for any other.
#ifndef TARSIA_CLI_PACKAGE_H
#define TARSIA_CLI_PACKAGE_H

#include "common/json.h"
#include "options/arguments.h"

// Opens arguments->model. Fails if a file that the command is to write is one of the package's.
// Close the model even then.
bool open_model(const struct arguments *arguments, tarsia_model **model);

// The size of a model's file, or of all the files that were read from its package.
size_t model_file_bytes(const tarsia_model *model);

void print_package(const tarsia_model *model);

// The member "package".
void json_package(struct json *json, const tarsia_model *model);

#endif
