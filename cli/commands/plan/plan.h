// The parts of `tarsia plan`.
#ifndef TARSIA_CLI_PLAN_H
#define TARSIA_CLI_PLAN_H

#include "commands/plan/picture.h"
#include "options/arguments.h"

typedef void (*plan_writer)(FILE *stream, const void *context);

// Writes the files of -o and --html, both or neither. With no `write`, -o is left out.
bool write_plan_files(const struct arguments *arguments, const struct picture *picture,
                      plan_writer write, const void *context);

void print_size_row(const char *name, uint64_t bytes, const char *remark);

// For a file that holds a problem.
bool plan_problem(const struct arguments *arguments);

// For --target litert-micro.
bool plan_for_micro(const struct arguments *arguments);

#endif
