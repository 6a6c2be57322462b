#include "options/train_arguments.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/report.h"
#include "options/values.h"

struct train_arguments train_arguments_make(size_t word_count) {
    return (struct train_arguments){
        .data.inputs.texts = allocate(word_count, sizeof(const char *)),
        .validation.inputs.texts = allocate(word_count, sizeof(const char *)),
        .patterns.texts = allocate(word_count, sizeof(const char *)),
        .tied_patterns.texts = allocate(word_count, sizeof(const char *)),
    };
}

void train_arguments_release(struct train_arguments *train) {
    free(train->data.inputs.texts);
    free(train->validation.inputs.texts);
    free(train->patterns.texts);
    free(train->tied_patterns.texts);
    free(train->nodes);
}

// ---- Values ----

const char *loss_name(size_t index) {
    static const char *const names[] = {
        [TARSIA_LOSS_MSE] = "mse", [TARSIA_LOSS_CROSS_ENTROPY] = "cross-entropy", NULL};
    return names[index];
}

const char *optimizer_name(size_t index) {
    static const char *const names[] = {
        [TARSIA_OPTIMIZER_SGD] = "sgd", [TARSIA_OPTIMIZER_ADAM] = "adam", NULL};
    return names[index];
}

const char *schedule_name(size_t index) {
    static const char *const names[] = {"constant", "linear", "cosine", NULL};
    return names[index];
}

const char *reduction_name(size_t index) {
    static const char *const names[] = {
        [TARSIA_REDUCTION_MEAN] = "mean", [TARSIA_REDUCTION_SUM] = "sum", NULL};
    return names[index];
}

const char *augmentation_name(size_t index) {
    static const char *const names[] = {"none", "flip", "crop", "flip-crop", NULL};
    return names[index];
}

static bool parse_seed(const char *option, const char *text, uint64_t *seed) {
    char *end = NULL;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0) ||
           FAIL("%s: expected a whole number from 0 up, of at most 64 bits, found '%s'", option,
                text);
}

// The library takes 0 for its default, so it gets a number that rounds away.
static bool parse_beta(const char *option, const char *text, float *beta) {
    const bool done = parse_real(option, text, (struct real_range){true, true}, beta);
    *beta = *beta == 0 ? FLT_EPSILON * FLT_EPSILON : *beta;
    return done;
}

static bool parse_number(enum option_key key, const char *option, const char *text,
                         struct train_arguments *train) {
    const struct real_range positive = {0};
    const struct real_range not_negative = {.has_zero = true};
    const struct real_range fraction = {.has_zero = true, .is_fraction = true};
    const struct integer_range from_zero = {0, INT32_MAX};
    const struct integer_range from_one = {1, INT32_MAX};
    tarsia_train_options *numbers = &train->numbers;
    switch (key) {
    case KEY_VALIDATION_SPLIT:
        return parse_real(option, text, fraction, &train->validation_split);
    case KEY_LEARNING_RATE:
        return parse_real(option, text, not_negative, &numbers->learning_rate);
    case KEY_PRETRAINED_RATE_FACTOR:
        return parse_real(option, text, positive, &numbers->pretrained_rate_factor);
    case KEY_MOMENTUM:
        return parse_real(option, text, fraction, &numbers->momentum);
    case KEY_BETA1:
        return parse_beta(option, text, &numbers->beta1);
    case KEY_BETA2:
        return parse_beta(option, text, &numbers->beta2);
    case KEY_EPSILON:
        return parse_real(option, text, positive, &numbers->epsilon);
    case KEY_WEIGHT_DECAY:
        return parse_real(option, text, not_negative, &numbers->weight_decay);
    case KEY_CLIP_NORM:
        return parse_real(option, text, positive, &numbers->clip_norm);
    case KEY_CLASSES:
        return parse_integer(option, text, (struct integer_range){2, INT32_MAX}, &numbers->classes);
    case KEY_BATCH_SIZE:
        return parse_integer(option, text, from_one, &numbers->batch_size);
    case KEY_MICRO_BATCH_SIZE:
        return parse_integer(option, text, from_one, &numbers->micro_batch_size);
    case KEY_TRAIN_LAST:
        return parse_integer(option, text, from_one, &train->last_operators);
    case KEY_EPOCHS:
        return parse_integer(option, text, from_zero, &train->epochs);
    case KEY_WARMUP_STEPS:
        return parse_integer(option, text, from_zero, &train->warmup_steps);
    case KEY_CHECKPOINT_EVERY:
        return parse_integer(option, text, from_one, &train->checkpoint_steps);
    default:
        return parse_seed(option, text, &numbers->seed);
    }
}

static bool append(struct text_list *list, const char *text) {
    list->texts[list->count++] = text;
    return true;
}

static bool assign(const char **destination, const char *text) {
    *destination = text;
    return true;
}

bool parse_train_value(enum option_key key, const char *option, const char *text,
                       struct train_arguments *train) {
    switch (key) {
    case KEY_DATA:
        return append(&train->data.inputs, text);
    case KEY_VALIDATION_DATA:
        return append(&train->validation.inputs, text);
    case KEY_TRAINABLE:
        return append(&train->patterns, text);
    case KEY_TIE:
        return append(&train->tied_patterns, text);
    case KEY_TARGETS:
        return assign(&train->data.targets, text);
    case KEY_VALIDATION_TARGETS:
        return assign(&train->validation.targets, text);
    case KEY_LOSS_OUTPUT:
        return assign(&train->loss_output, text);
    case KEY_CHECKPOINT:
        return assign(&train->checkpoint, text);
    case KEY_GRADIENTS:
        return assign(&train->gradient_folder, text);
    case KEY_AUGMENT:
        return parse_choice(option, text, augmentation_name, &train->augmentation);
    case KEY_LOSS:
        return parse_choice(option, text, loss_name, &train->loss);
    case KEY_REDUCTION:
        return parse_choice(option, text, reduction_name, &train->reduction);
    case KEY_OPTIMIZER:
        return parse_choice(option, text, optimizer_name, &train->optimizer);
    case KEY_SCHEDULE:
        return parse_choice(option, text, schedule_name, &train->schedule);
    case KEY_TRAIN_NODES:
        return parse_nodes(option, text, &train->nodes, &train->node_count);
    default:
        return parse_number(key, option, text, train);
    }
}

// ---- Options that go together ----

bool asks_for_training(const struct arguments *arguments) {
    return arguments->is_given[KEY_TRAIN] || has_options(arguments, OPTIONS_TRAIN);
}

static const char *name_of(enum option_key key) {
    const struct option_row *row = option_rows;
    while (row->key != key) {
        row++;
    }
    return row->name;
}

// What cannot be found at all is reported when it is opened.
static bool check_targets(const struct data_arguments *data, enum option_key key) {
    const char *path = data->inputs.count == 0 ? NULL : data->inputs.texts[0];
    if (path == NULL || access(path, F_OK) != 0 || is_folder(path) == (data->targets == NULL)) {
        return true;
    }
    return data->targets == NULL
               ? FAIL("expected --%s for the samples in %s, found none", name_of(key), path)
               : FAIL("--%s is not for a folder such as %s, whose sub-folders name the classes",
                      name_of(key), path);
}

bool check_train_usage(const struct arguments *arguments, bool needs_data) {
    static const enum option_key needs[][2] = {
        {KEY_TARGETS, KEY_DATA},
        {KEY_VALIDATION_DATA, KEY_DATA},
        {KEY_VALIDATION_TARGETS, KEY_VALIDATION_DATA},
        {KEY_CHECKPOINT_EVERY, KEY_CHECKPOINT},
        {KEY_STORE_OPTIONS, KEY_OUTPUT},
    };
    static const enum option_key for_inference[] = {KEY_TARGET, KEY_UNPACKED_WEIGHTS, KEY_LAYOUT,
                                                    KEY_FLOAT_IO, KEY_FLOAT};
    const bool *is_given = arguments->is_given;
    if (needs_data && !is_given[KEY_DATA]) {
        return FAIL("expected --data, found none; see `tarsia train --help`");
    }
    for (size_t index = 0; index < COUNT_OF(needs); index++) {
        if (is_given[needs[index][0]] && !is_given[needs[index][1]]) {
            return FAIL("expected --%s with --%s, found none", name_of(needs[index][1]),
                        name_of(needs[index][0]));
        }
    }
    for (size_t index = 0; index < COUNT_OF(for_inference); index++) {
        if (is_given[for_inference[index]] && asks_for_training(arguments)) {
            return FAIL("--%s is not for training", name_of(for_inference[index]));
        }
    }
    if (is_given[KEY_VALIDATION_DATA] && is_given[KEY_VALIDATION_SPLIT]) {
        return FAIL("expected --validation-data or --validation-split, found both");
    }
    return check_targets(&arguments->train.data, KEY_TARGETS) &&
           check_targets(&arguments->train.validation, KEY_VALIDATION_TARGETS);
}
