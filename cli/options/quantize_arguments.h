// The values of the options for quantising. Those for samples are in train_arguments.h.
#ifndef TARSIA_CLI_QUANTIZE_ARGUMENTS_H
#define TARSIA_CLI_QUANTIZE_ARGUMENTS_H

#include "options/options.h"
#include "tarsia/quantize.h"

struct arguments;

// What was not given is zero.
struct quantize_arguments {
    size_t kind;
    size_t inputs; // these three are numbers of port_type_name
    size_t outputs;
    size_t ports;
    int32_t samples;
    int32_t *float_nodes;
    size_t float_node_count;
    const char *ranges;
    const char *saved_ranges;
};

// `option` is the name to blame.
bool parse_quantize_value(enum option_key key, const char *option, const char *text,
                          struct arguments *arguments);

// Checks that the options go together.
bool check_quantize_usage(const struct arguments *arguments);

bool needs_ranges(const struct arguments *arguments);

tarsia_quantize_options quantize_options(const struct arguments *arguments);

// NULL after the last.
const char *quantize_kind_name(size_t index);
const char *port_type_name(size_t index);

#endif
