#include "options/quantize_arguments.h"

#include <string.h>

#include "common/files.h"
#include "options/values.h"

const char *quantize_kind_name(size_t index) {
    static const char *const names[] = {
        [TARSIA_QUANTIZE_INT8] = "int8",
        [TARSIA_QUANTIZE_UINT8] = "uint8",
        [TARSIA_QUANTIZE_INT16] = "int16",
        [TARSIA_QUANTIZE_WEIGHTS_INT8] = "weights-int8",
        [TARSIA_QUANTIZE_WEIGHTS_INT16] = "weights-int16",
        NULL,
    };
    return names[index];
}

enum port_type {
    PORT_FLOAT32,
    PORT_INT8,
    PORT_UINT8,
    PORT_INT16,
};

const char *port_type_name(size_t index) {
    static const char *const names[] = {"float32", "int8", "uint8", "int16", NULL};
    return names[index];
}

bool parse_quantize_value(enum option_key key, const char *option, const char *text,
                          struct arguments *arguments) {
    struct quantize_arguments *quantize = &arguments->quantize;
    switch (key) {
    case KEY_TYPE:
        return parse_choice(option, text, quantize_kind_name, &quantize->kind);
    case KEY_IO_TYPE:
        return parse_choice(option, text, port_type_name, &quantize->ports);
    case KEY_INPUT_TYPE:
        return parse_choice(option, text, port_type_name, &quantize->inputs);
    case KEY_OUTPUT_TYPE:
        return parse_choice(option, text, port_type_name, &quantize->outputs);
    case KEY_KEEP_FLOAT:
        return parse_nodes(option, text, &quantize->float_nodes, &quantize->float_node_count);
    case KEY_RANGES:
        quantize->ranges = text;
        return true;
    case KEY_SAVE_RANGES:
        quantize->saved_ranges = text;
        return true;
    case KEY_SAMPLES:
        return parse_integer(option, text, (struct integer_range){1, INT32_MAX},
                             &quantize->samples);
    default:
        return parse_train_value(key, option, text, &arguments->train);
    }
}

bool needs_ranges(const struct arguments *arguments) {
    return arguments->quantize.kind <= TARSIA_QUANTIZE_INT16;
}

static size_t port_type(const struct arguments *arguments, enum option_key key) {
    const struct quantize_arguments *quantize = &arguments->quantize;
    if (!arguments->is_given[key]) {
        return quantize->ports;
    }
    return key == KEY_INPUT_TYPE ? quantize->inputs : quantize->outputs;
}

static bool check_port_type(const struct arguments *arguments, enum option_key key) {
    const size_t type = port_type(arguments, key);
    const size_t kind = arguments->quantize.kind;
    const bool suits = type == PORT_FLOAT32 ||
                       strcmp(port_type_name(type), quantize_kind_name(kind)) == 0 ||
                       (type == PORT_UINT8 && kind == TARSIA_QUANTIZE_INT8);
    return suits || FAIL("a model of --type %s cannot have %s %s", quantize_kind_name(kind),
                         port_type_name(type), key == KEY_INPUT_TYPE ? "inputs" : "outputs");
}

bool check_quantize_usage(const struct arguments *arguments) {
    const bool *is_given = arguments->is_given;
    if (!is_given[KEY_OUTPUT] && !is_given[KEY_SAVE_RANGES]) {
        return FAIL(
            "expected -o and a file for the model, found none; see `tarsia quantize --help`");
    }
    if (needs_ranges(arguments) && !is_given[KEY_DATA] && !is_given[KEY_RANGES]) {
        return FAIL("expected --data with samples to calibrate on, found none; see `tarsia "
                    "quantize --help`");
    }
    if (!needs_ranges(arguments) && (is_given[KEY_RANGES] || is_given[KEY_SAVE_RANGES])) {
        return FAIL("--type %s uses no ranges", quantize_kind_name(arguments->quantize.kind));
    }
    if (is_given[KEY_TARGETS] && !is_given[KEY_DATA]) {
        return FAIL("expected --data with --targets, found none");
    }
    if (is_given[KEY_VALIDATION_TARGETS] && !is_given[KEY_VALIDATION_DATA]) {
        return FAIL("expected --validation-data with --validation-targets, found none");
    }
    return check_port_type(arguments, KEY_INPUT_TYPE) &&
           check_port_type(arguments, KEY_OUTPUT_TYPE);
}

static tarsia_quantize_ports ports_of(size_t type) {
    if (type == PORT_FLOAT32) {
        return TARSIA_PORTS_FLOAT;
    }
    return type == PORT_UINT8 ? TARSIA_PORTS_UINT8 : TARSIA_PORTS_INTEGER;
}

tarsia_quantize_options quantize_options(const struct arguments *arguments) {
    const struct quantize_arguments *quantize = &arguments->quantize;
    return (tarsia_quantize_options){
        .kind = (tarsia_quantize_kind)quantize->kind,
        .inputs = ports_of(port_type(arguments, KEY_INPUT_TYPE)),
        .outputs = ports_of(port_type(arguments, KEY_OUTPUT_TYPE)),
        .format = model_format_of(arguments->output_file),
        .float_nodes = {quantize->float_nodes, quantize->float_node_count},
    };
}
