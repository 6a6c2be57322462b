// The options that split a model among backends.
#ifndef TARSIA_CLI_PLACEMENT_H
#define TARSIA_CLI_PLACEMENT_H

#include "options/options.h"
#include "tarsia/program.h"

struct placement_arguments {
    tarsia_placement placement; // its rules and settings are the arrays below
    tarsia_executor executor;
    tarsia_placement_rule *rules;
    size_t rule_capacity;
    tarsia_backend_setting *settings;
    size_t setting_capacity;
};

// For --place, --costs, --backend-option and --executor.
bool parse_placement(enum option_key key, const char *option, const char *text,
                     struct placement_arguments *arguments);
void placement_arguments_release(struct placement_arguments *arguments);

// Also has the library's fallbacks recorded as notes.
void apply_placement(const struct placement_arguments *arguments, tarsia_options *options);

// NULL after the last.
const char *executor_name(size_t index);

#endif
