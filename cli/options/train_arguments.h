// The values of the options for training.
#ifndef TARSIA_CLI_TRAIN_ARGUMENTS_H
#define TARSIA_CLI_TRAIN_ARGUMENTS_H

#include "options/options.h"
#include "tarsia/train.h"

struct arguments;

// The values of an option that may be repeated.
struct text_list {
    const char **texts;
    size_t count;
};

struct data_arguments {
    struct text_list inputs;
    const char *targets;
};

// The values are bits.
enum augmentation {
    AUGMENT_NONE = 0,
    AUGMENT_FLIP = 1,
    AUGMENT_CROP = 2,
    AUGMENT_FLIP_CROP = 3,
};

enum schedule {
    SCHEDULE_CONSTANT,
    SCHEDULE_LINEAR,
    SCHEDULE_COSINE,
};

// What was not given is zero. Flags are only in `is_given` of the arguments.
struct train_arguments {
    struct data_arguments data;
    struct data_arguments validation;
    float validation_split;
    size_t augmentation;

    tarsia_train_options numbers; // only those that an option gives directly
    size_t loss;
    size_t reduction;
    size_t optimizer;
    size_t schedule;
    int32_t warmup_steps;
    int32_t epochs;
    const char *loss_output;

    int32_t last_operators;
    int32_t *nodes;
    size_t node_count;
    struct text_list patterns;
    struct text_list tied_patterns;

    const char *checkpoint;
    int32_t checkpoint_steps;
    const char *gradient_folder;
};

struct train_arguments train_arguments_make(size_t word_count);
void train_arguments_release(struct train_arguments *train);

// `option` is the name to blame.
bool parse_train_value(enum option_key key, const char *option, const char *text,
                       struct train_arguments *train);

// Checks that the options go together.
bool check_train_usage(const struct arguments *arguments, bool needs_data);

bool asks_for_training(const struct arguments *arguments);

// The words for the choices; NULL after the last.
const char *loss_name(size_t index);
const char *optimizer_name(size_t index);
const char *schedule_name(size_t index);
const char *reduction_name(size_t index);
const char *augmentation_name(size_t index);

#endif
