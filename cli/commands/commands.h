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

#endif
