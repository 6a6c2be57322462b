// Examples for the help, and advice on words that are not understood.
#ifndef TARSIA_CLI_HELP_H
#define TARSIA_CLI_HELP_H

#include "arguments.h"

// Those of a command, or with NULL a choice from all.
void print_examples(FILE *stream, const char *command);

// Both report a failure, with the nearest word that would do.
bool refuse_option(const struct command *command, const char *word);
bool refuse_command(const struct command *commands, size_t count, const char *word);

#endif
