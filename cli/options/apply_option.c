#include "options/apply_option.h"

#include <string.h>

#include "common/boxes.h"
#include "common/report.h"
#include "common/text.h"
#include "options/values.h"

enum {
    // Each run's time is kept, for the percentiles.
    MOST_RUNS = 100000000
};

static bool apply_flag(enum option_key key, struct arguments *arguments) {
    arguments->help |= key == KEY_HELP;
    arguments->json |= key == KEY_JSON;
    arguments->image.bgr |= key == KEY_BGR;
    arguments->forms.all.as_float |= key == KEY_FLOAT_IO;
    arguments->streams |= key == KEY_STREAM;
    arguments->profile |= key == KEY_PROFILE;
    arguments->tuning.unpacked_weights |= key == KEY_UNPACKED_WEIGHTS;
    arguments->problem.is_inclusive |= key == KEY_INCLUSIVE;
    arguments->problem.ignores_offsets |= key == KEY_IGNORE_OFFSETS;
    return true;
}

// For opening and compiling a model.
static bool apply_compiling_value(const struct option_row *row, const char *option,
                                  const char *value, struct arguments *arguments) {
    switch (row->key) {
    case KEY_SIGNATURE:
        arguments->signature = value;
        return true;
    case KEY_MEMORY_LIMIT:
        return parse_size(option, value, &arguments->memory_limit);
    case KEY_THREADS:
        return parse_integer(option, value, (struct integer_range){1, TARSIA_MAX_THREADS},
                             &arguments->threads);
    case KEY_BACKEND:
        arguments->backends = value;
        return true;
    case KEY_BACKEND_OPTION:
    case KEY_PLACE:
    case KEY_COSTS:
    case KEY_EXECUTOR:
        return parse_placement(row->key, option, value, &arguments->placement);
    case KEY_ISA:
        arguments->isa = value;
        return check_isa_name(option, value);
    case KEY_MEMORY:
        return parse_memory_goal(option, value, &arguments->tuning);
    case KEY_FUSION:
        return parse_fusion(option, value, &arguments->tuning.fusion);
    case KEY_CACHE:
        return parse_size(option, value, &arguments->tuning.cache_bytes);
    case KEY_SHAPE:
        return parse_shape(option, value, &arguments->shapes[arguments->shape_count++]);
    case KEY_LAYOUT:
        return parse_layout(option, value, &arguments->forms);
    default: // KEY_FLOAT
        arguments->forms.named[arguments->forms.named_count++] =
            (struct form_argument){.text = value, .name_length = strlen(value), .sets_float = true};
        return true;
    }
}

// For feeding a session, and its limits.
static bool apply_input_value(const struct option_row *row, const char *option, const char *value,
                              struct arguments *arguments) {
    switch (row->key) {
    case KEY_INPUT:
        arguments->inputs[arguments->input_count++] = value;
        return true;
    case KEY_MEAN:
        return parse_channel_values(option, value, true, &arguments->image.means);
    case KEY_STD:
        return parse_channel_values(option, value, false, &arguments->image.deviations);
    case KEY_RESIZE:
        return parse_resize_mode(option, value, &arguments->image.resize);
    case KEY_SAMPLE_RATE:
        return parse_integer(option, value, (struct integer_range){1, INT32_MAX},
                             &arguments->sample_rate);
    case KEY_WEIGHT_CACHE:
        arguments->tuning.weight_file = value;
        return true;
    case KEY_POOL_LIMIT:
        return parse_size(option, value, &arguments->tuning.pool_limit);
    default: // KEY_TIMEOUT
        return parse_seconds(option, value, &arguments->timeout_seconds);
    }
}

// For answers, drawings, streams, dumps and comparisons.
static bool apply_viewing_value(const struct option_row *row, const char *option, const char *value,
                                struct arguments *arguments) {
    switch (row->key) {
    case KEY_TOP:
        return parse_integer(option, value, (struct integer_range){1, INT32_MAX}, &arguments->top);
    case KEY_THRESHOLD:
        return parse_score(option, value, &arguments->threshold);
    case KEY_BOXES:
        return parse_choice(option, value, box_order_name, &arguments->box_order);
    case KEY_DRAW:
        arguments->drawing = value;
        return true;
    case KEY_CARRY:
        arguments->carries[arguments->carry_count++] = value;
        return strchr(value, '=') != NULL ||
               FAIL("%s: expected %s, found '%s'", option, row->value, value);
    case KEY_HOP:
        return parse_integer(option, value, (struct integer_range){1, INT32_MAX}, &arguments->hop);
    case KEY_DUMP:
        arguments->dump_folder = value;
        arguments->keeps_tensors = true;
        return true;
    case KEY_AGAINST:
        arguments->against = value;
        return true;
    default: // KEY_TOLERANCE
        return parse_real(option, value, (struct real_range){0}, &arguments->tolerance);
    }
}

// For the plans of models and of allocation problems.
static bool apply_planning_value(const struct option_row *row, const char *option,
                                 const char *value, struct arguments *arguments) {
    switch (row->key) {
    case KEY_HTML:
        arguments->page_file = value;
        return true;
    case KEY_TARGET:
        arguments->targets_micro = strcmp(value, row->value) == 0;
        return arguments->targets_micro ||
               FAIL("%s: expected %s, found '%s'", option, row->value, value);
    case KEY_CAPACITY:
        return parse_bytes(option, value, &arguments->problem.solving.capacity);
    case KEY_TIME_LIMIT:
        return parse_seconds(option, value, &arguments->problem.solving.time_limit);
    case KEY_EFFORT:
        return parse_count(option, value, &arguments->problem.solving.effort);
    default: // KEY_SOLVER
        arguments->problem.solving.solver = value;
        return check_solver_name(option, value);
    }
}

static bool apply_by_group(const struct option_row *row, const char *option, const char *value,
                           struct arguments *arguments) {
    if ((row->groups & (OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_INFERENCE)) != 0) {
        return apply_compiling_value(row, option, value, arguments);
    }
    if ((row->groups & OPTIONS_INPUT) != 0) {
        return apply_input_value(row, option, value, arguments);
    }
    if ((row->groups & (OPTIONS_RUN | OPTIONS_COMPARE)) != 0) {
        return apply_viewing_value(row, option, value, arguments);
    }
    if ((row->groups & (OPTIONS_PLAN | OPTIONS_PROBLEM)) != 0) {
        return apply_planning_value(row, option, value, arguments);
    }
    return row->groups == OPTIONS_QUANTIZE
               ? parse_quantize_value(row->key, option, value, arguments)
               : parse_train_value(row->key, option, value, &arguments->train);
}

static bool apply_value(const struct option_row *row, const char *value,
                        struct arguments *arguments) {
    struct phrase spelling = {"--"};
    phrase_append(&spelling, "%s", row->name);
    const char *option = spelling.text;
    if (value[0] == '\0') {
        return FAIL("%s: expected %s, found an empty value", option, row->value);
    }
    switch (row->key) {
    case KEY_LABELS:
        arguments->labels = value;
        return true;
    case KEY_OUTPUT:
    case KEY_DOT:
    case KEY_TRACE:
        *(row->groups == OPTIONS_RUN ? &arguments->output_folder : &arguments->output_file) = value;
        return true;
    case KEY_RUNS:
        return parse_integer(option, value, (struct integer_range){1, MOST_RUNS}, &arguments->runs);
    case KEY_WARMUP:
        return parse_integer(option, value, (struct integer_range){0, MOST_RUNS},
                             &arguments->warmup_runs);
    default:
        return apply_by_group(row, option, value, arguments);
    }
}

bool apply_option(const struct option_row *row, const char *value, struct arguments *arguments) {
    arguments->is_given[row->key] = true;
    return row->value == NULL ? apply_flag(row->key, arguments)
                              : apply_value(row, value, arguments);
}
