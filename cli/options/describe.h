// The manual page and the shells' completions, written from the tables of commands and options.
#ifndef TARSIA_CLI_DESCRIBE_H
#define TARSIA_CLI_DESCRIBE_H

#include "options/arguments.h"

struct command_list {
    const struct command *begin;
    const struct command *end;
};

void print_manual(struct command_list commands);

// Fails unless it knows the shell.
bool print_completion(struct command_list commands, const char *shell);

#endif
