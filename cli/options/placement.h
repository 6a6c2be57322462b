// The options that split a model among backends, and reports on the split.
#ifndef TARSIA_CLI_PLACEMENT_H
#define TARSIA_CLI_PLACEMENT_H

#include "common/json.h"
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

// A line for each plug-in, with its name in a column of that width.
void print_devices(const tarsia_program *program, int width);

// The members "executor" and "devices".
void json_placement_members(struct json *json, const tarsia_program *program);

// NULL after the last.
const char *executor_name(size_t index);

#endif
