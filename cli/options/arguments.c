#include "options/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "common/report.h"
#include "common/text.h"
#include "options/apply_option.h"
#include "options/help.h"

enum {
    DEFAULT_TOP = 5,
    DEFAULT_RUNS = 50,
    DEFAULT_WARMUP_RUNS = 3,
    // What getopt_long returns for a word that is not an option, when asked to keep the order.
    PLAIN_WORD = 1,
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
            return apply_option(row, optarg, arguments);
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
