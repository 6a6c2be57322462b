// The commands. Each but `train` and a stream, which report as they go, prints to stdout only once
// nothing more can fail.
#ifndef TARSIA_CLI_COMMANDS_H
#define TARSIA_CLI_COMMANDS_H

#include "options/arguments.h"

bool command_run(const struct arguments *arguments);
bool command_compare(const struct arguments *arguments);
bool command_inspect(const struct arguments *arguments);
bool command_bench(const struct arguments *arguments);
bool command_plan(const struct arguments *arguments);
bool command_measure(const struct arguments *arguments);
bool command_train(const struct arguments *arguments);
bool command_quantize(const struct arguments *arguments);
bool command_operators(const struct arguments *arguments);

struct picture;
typedef void (*plan_writer)(FILE *stream, const void *context);

// Writes the files of -o and --html, both or neither. With no `write`, -o is left out.
bool write_plan_files(const struct arguments *arguments, const struct picture *picture,
                      plan_writer write, const void *context);

// The part of command_run for --stream.
bool run_stream(const struct arguments *arguments);

// The part of command_plan for a file that holds a problem.
bool plan_problem(const struct arguments *arguments);

// The part for --target litert-micro.
bool plan_for_micro(const struct arguments *arguments);

#endif
