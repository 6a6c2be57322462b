#include "arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "boxes.h"
#include "help.h"
#include "report.h"
#include "tarsia/program.h"
#include "text.h"
#include "values.h"

enum {
    DEFAULT_TOP = 5,
    DEFAULT_RUNS = 50,
    DEFAULT_WARMUP_RUNS = 3,
    // Each run's time is kept, for the percentiles.
    MOST_RUNS = 100000000,
    // What getopt_long returns for a word that is not an option, when asked to keep the order.
    PLAIN_WORD = 1,
    HELP_COLUMN = 25,
    WIDE_HELP_COLUMN = 31,
};

static const float default_threshold = 0.5F;

static const struct option_row *find_given(const struct arguments *arguments, unsigned groups) {
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        if (arguments->is_given[row->key] && (row->groups & groups) != 0) {
            return row;
        }
    }
    return NULL;
}

bool has_options(const struct arguments *arguments, unsigned groups) {
    return find_given(arguments, groups) != NULL;
}

bool refuse_options(const struct arguments *arguments, unsigned groups, const char *purpose) {
    const struct option_row *row = find_given(arguments, groups);
    return row == NULL ||
           FAIL("--%s is for %s, which %s is not", row->name, purpose, arguments->model);
}

static bool takes(const struct command *command, unsigned groups) {
    return (command->groups & groups) != 0;
}

void print_command_help(const struct command *command) {
    printf("Usage: tarsia %s %s\n\n", command->name, command->usage);
    print_examples(stdout, command->name);
    printf("\n%s.\n\nOptions:\n", command->summary);
    const unsigned shown = listed_groups(command);
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        struct phrase spelling = {""};
        if (row->key < FIRST_LONG_KEY) {
            phrase_append(&spelling, "-%c, ", (int)row->key);
        }
        phrase_append(&spelling, "--%s %s", row->name, row->value == NULL ? "" : row->value);
        if ((row->groups & shown) != 0) {
            printf("  %-*s%s\n",
                   (shown & (OPTIONS_TRAIN | OPTIONS_QUANTIZE)) != 0 ? WIDE_HELP_COLUMN
                                                                     : HELP_COLUMN,
                   spelling.text, row->help);
        }
    }
}

static bool apply_flag(enum option_key key, struct arguments *arguments) {
    arguments->help |= key == KEY_HELP;
    arguments->json |= key == KEY_JSON;
    arguments->image.bgr |= key == KEY_BGR;
    arguments->forms.all.as_float |= key == KEY_FLOAT_IO;
    arguments->streams |= key == KEY_STREAM;
    arguments->profile |= key == KEY_PROFILE;
    arguments->memory.unpacked_weights |= key == KEY_UNPACKED_WEIGHTS;
    arguments->problem.is_inclusive |= key == KEY_INCLUSIVE;
    arguments->problem.ignores_offsets |= key == KEY_IGNORE_OFFSETS;
    return true;
}

// For drawings, streams, dumps and comparisons.
static bool apply_viewing_value(const struct option_row *row, const char *option, const char *value,
                                struct arguments *arguments) {
    switch (row->key) {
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
    default:
        return parse_real(option, value, (struct real_range){0}, &arguments->tolerance);
    }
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
    case KEY_INPUT:
        arguments->inputs[arguments->input_count++] = value;
        return true;
    case KEY_WEIGHT_CACHE:
        arguments->memory.weight_file = value;
        return true;
    case KEY_SIGNATURE:
        arguments->signature = value;
        return true;
    case KEY_BACKEND:
        arguments->backends = value;
        return true;
    case KEY_BACKEND_OPTION:
    case KEY_PLACE:
    case KEY_COSTS:
    case KEY_EXECUTOR:
        return parse_placement(row->key, option, value, &arguments->placement);
    case KEY_LABELS:
        arguments->labels = value;
        return true;
    case KEY_ISA:
        arguments->isa = value;
        return check_isa_name(option, value);
    case KEY_MEMORY:
        return parse_memory_goal(option, value, &arguments->memory);
    case KEY_FUSION:
        return parse_fusion(option, value, &arguments->memory.fusion);
    case KEY_CACHE:
        return parse_size(option, value, &arguments->memory.cache_bytes);
    case KEY_MEMORY_LIMIT:
        return parse_size(option, value, &arguments->memory_limit);
    case KEY_POOL_LIMIT:
        return parse_size(option, value, &arguments->memory.pool_limit);
    case KEY_TIMEOUT:
        return parse_seconds(option, value, &arguments->timeout_seconds);
    case KEY_SHAPE:
        return parse_shape(option, value, &arguments->shapes[arguments->shape_count++]);
    case KEY_LAYOUT:
        return parse_layout(option, value, &arguments->forms);
    case KEY_FLOAT:
        arguments->forms.named[arguments->forms.named_count++] =
            (struct form_argument){.text = value, .name_length = strlen(value), .sets_float = true};
        return true;
    case KEY_MEAN:
        return parse_channel_values(option, value, true, &arguments->image.means);
    case KEY_STD:
        return parse_channel_values(option, value, false, &arguments->image.deviations);
    case KEY_RESIZE:
        return parse_resize_mode(option, value, &arguments->image.resize);
    case KEY_THREADS:
        return parse_integer(option, value, (struct integer_range){1, TARSIA_MAX_THREADS},
                             &arguments->threads);
    case KEY_SAMPLE_RATE:
        return parse_integer(option, value, (struct integer_range){1, INT32_MAX},
                             &arguments->sample_rate);
    case KEY_TOP:
        return parse_integer(option, value, (struct integer_range){1, INT32_MAX}, &arguments->top);
    case KEY_RUNS:
        return parse_integer(option, value, (struct integer_range){1, MOST_RUNS}, &arguments->runs);
    case KEY_WARMUP:
        return parse_integer(option, value, (struct integer_range){0, MOST_RUNS},
                             &arguments->warmup_runs);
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
    case KEY_SOLVER:
        arguments->problem.solving.solver = value;
        return check_solver_name(option, value);
    case KEY_OUTPUT:
    case KEY_DOT:
    case KEY_TRACE:
        *(row->groups == OPTIONS_RUN ? &arguments->output_folder : &arguments->output_file) = value;
        return true;
    default:
        if (row->groups == OPTIONS_RUN || row->groups == OPTIONS_COMPARE) {
            return apply_viewing_value(row, option, value, arguments);
        }
        return row->groups == OPTIONS_QUANTIZE
                   ? parse_quantize_value(row->key, option, value, arguments)
                   : parse_train_value(row->key, option, value, &arguments->train);
    }
}

static bool apply_plain_word(const struct command *command, const char *word,
                             struct arguments *arguments) {
    if (!takes(command, OPTIONS_MODEL)) {
        return FAIL("%s: expected no argument, found '%s'", command->name, word);
    }
    if (arguments->model != NULL && takes(command, OPTIONS_COMPARE)) {
        const bool is_second = arguments->second_model == NULL;
        arguments->second_model = word;
        return is_second || FAIL("%s: expected A and B, found also '%s'; put -i before each input",
                                 command->name, word);
    }
    if (arguments->model != NULL) {
        return FAIL("%s: expected one MODEL, found '%s' and '%s'%s", command->name,
                    arguments->model, word,
                    takes(command, OPTIONS_INPUT) ? "; put -i before each input" : "");
    }
    arguments->model = word;
    return true;
}

// The command's options, in the two forms that getopt_long wants.
struct getopt_tables {
    struct phrase letters;
    struct option options[KEY_COUNT];
};

// Scripts may give these to commands of a group, where other options would make them ambiguous.
static const struct {
    const char *name;
    enum option_key key;
    unsigned groups;
} abbreviations[] = {
    {"ca", KEY_CACHE, OPTIONS_RUN},         {"h", KEY_HELP, OPTIONS_RUN},
    {"st", KEY_STD, OPTIONS_RUN},           {"th", KEY_THREADS, OPTIONS_RUN},
    {"thr", KEY_THREADS, OPTIONS_RUN},      {"thre", KEY_THREADS, OPTIONS_RUN},
    {"mem", KEY_MEMORY, OPTIONS_COMPILE},   {"memo", KEY_MEMORY, OPTIONS_COMPILE},
    {"memor", KEY_MEMORY, OPTIONS_COMPILE},
};

static struct getopt_tables make_tables(const struct command *command) {
    // '-' keeps the words in order, and ':' tells a missing value from an unknown option.
    struct getopt_tables tables = {.letters = {"-:"}};
    struct option *next = tables.options;
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        if (!takes(command, row->groups)) {
            continue;
        }
        const bool is_flag = row->value == NULL;
        *next++ = (struct option){row->name, is_flag ? no_argument : required_argument, NULL,
                                  (int)row->key};
        for (size_t index = 0; index < COUNT_OF(abbreviations); index++) {
            if (abbreviations[index].key == row->key &&
                takes(command, abbreviations[index].groups)) {
                *next = next[-1];
                next++->name = abbreviations[index].name;
            }
        }
        if (row->key < FIRST_LONG_KEY) {
            phrase_append(&tables.letters, "%c%s", (int)row->key, is_flag ? "" : ":");
        }
    }
    return tables;
}

// Acts on what getopt_long made of `word`.
static bool apply(const struct command *command, int key, const char *word,
                  struct arguments *arguments) {
    if (key == PLAIN_WORD) {
        return apply_plain_word(command, word, arguments);
    }
    if (key == ':') {
        return FAIL("%s: expected a value after it, found none", word);
    }
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        if ((int)row->key == key && takes(command, row->groups)) {
            arguments->is_given[key] = true;
            return row->value == NULL ? apply_flag(row->key, arguments)
                                      : apply_value(row, optarg, arguments);
        }
    }
    return refuse_option(command, word);
}

static bool is_for_one_run(enum option_key key) {
    return key == KEY_DUMP || key == KEY_DRAW || key == KEY_THRESHOLD || key == KEY_BOXES;
}

static bool check_stream_usage(const struct arguments *arguments) {
    if (arguments->streams) {
        for (const struct option_row *row = option_rows; row->name != NULL; row++) {
            if (is_for_one_run(row->key) && arguments->is_given[row->key]) {
                return FAIL("--%s is for one run, which --stream is not", row->name);
            }
        }
        return true;
    }
    return (!arguments->is_given[KEY_CARRY] && !arguments->is_given[KEY_HOP]) ||
           FAIL("--%s: expected --stream with it, found none",
                arguments->is_given[KEY_HOP] ? "hop" : "carry");
}

bool arguments_parse(const struct command *command, int count, char **words,
                     struct arguments *arguments) {
    *arguments = (struct arguments){
        .shapes = allocate((size_t)count, sizeof(*arguments->shapes)),
        .inputs = allocate((size_t)count, sizeof(*arguments->inputs)),
        .carries = allocate((size_t)count, sizeof(*arguments->carries)),
        .forms.named = allocate((size_t)count, sizeof(*arguments->forms.named)),
        .train = train_arguments_make((size_t)count),
        .top = DEFAULT_TOP,
        .threshold = default_threshold,
        .runs = DEFAULT_RUNS,
        .warmup_runs = DEFAULT_WARMUP_RUNS,
    };
    const struct getopt_tables tables = make_tables(command);
    while (optind < count) {
        const char *word = words[optind];
        const int key = getopt_long(count, words, tables.letters.text, tables.options, NULL);
        if (key == -1) {
            break;
        }
        if (!apply(command, key, word, arguments)) {
            return false;
        }
    }
    // Whatever follows "--".
    for (int index = optind; index < count; index++) {
        if (!apply_plain_word(command, words[index], arguments)) {
            return false;
        }
    }
    if (arguments->help) {
        return true;
    }
    if (arguments->model == NULL && takes(command, OPTIONS_MODEL)) {
        return FAIL("expected a MODEL, found none; usage: tarsia %s %s", command->name,
                    command->usage);
    }
    if (takes(command, OPTIONS_MEASURE) && !arguments->is_given[KEY_COSTS]) {
        return FAIL("expected --costs and a file for the times, found none; usage: tarsia %s %s",
                    command->name, command->usage);
    }
    if (takes(command, OPTIONS_RUN) && !check_stream_usage(arguments)) {
        return false;
    }
    if (takes(command, OPTIONS_QUANTIZE)) {
        return check_quantize_usage(arguments);
    }
    return !takes(command, OPTIONS_TRAIN) ||
           check_train_usage(arguments, takes(command, OPTIONS_EXPORT));
}

void arguments_release(struct arguments *arguments) {
    free(arguments->shapes);
    free(arguments->inputs);
    free(arguments->carries);
    free(arguments->quantize.float_nodes);
    free(arguments->forms.named);
    placement_arguments_release(&arguments->placement);
    train_arguments_release(&arguments->train);
}
