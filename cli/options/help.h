// The help with its examples, and advice on words that are not understood.
#ifndef TARSIA_CLI_HELP_H
#define TARSIA_CLI_HELP_H

#include "options/arguments.h"

// What follows "tarsia" in an example, or NULL after the last.
const char *example_words(size_t index);

// The groups of options that a command's help lists.
unsigned listed_groups(const struct command *command);

// Those of a command, or with NULL a choice from all.
void print_examples(FILE *stream, const char *command);

void print_command_help(const struct command *command);

// Both report a failure, with the nearest word that would do.
bool refuse_option(const struct command *command, const char *word);
bool refuse_command(const struct command *commands, size_t count, const char *word);

#endif
