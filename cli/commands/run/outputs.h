// Shows and saves the outputs of a run.
#ifndef TARSIA_CLI_OUTPUTS_H
#define TARSIA_CLI_OUTPUTS_H

#include "commands/run/classes.h"
#include "common/files.h"
#include "common/writing.h"

// Each output's top classes, or else a summary of its values.
void print_outputs(const struct runner *runner, const struct rankings *rankings);

// "min 0, mean 0.5, max 1" for each output.
struct phrase outputs_phrase(const struct runner *runner);

void print_ranking(const struct ranking *ranking);
void json_ranking(struct json *json, const char *key, const struct ranking *ranking);

// The member "outputs".
void json_outputs(struct json *json, const struct runner *runner, const struct rankings *rankings);

// As FOLDER/0.npy, FOLDER/1.npy, ...
bool save_outputs(const struct runner *runner, const char *folder);
bool write_numbered_arrays(const char *folder, size_t count, content_writer write,
                           const void *context);

#endif
