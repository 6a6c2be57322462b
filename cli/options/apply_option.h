// What each option does to the arguments.
#ifndef TARSIA_CLI_APPLY_OPTION_H
#define TARSIA_CLI_APPLY_OPTION_H

#include "options/arguments.h"

// Reports a bad value. A flag has none, so `value` is then ignored.
bool apply_option(const struct option_row *row, const char *value, struct arguments *arguments);

#endif
