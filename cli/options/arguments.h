// The command line: its parsing, and what it asks for.
#ifndef TARSIA_CLI_ARGUMENTS_H
#define TARSIA_CLI_ARGUMENTS_H

#include "data/image_input.h"
#include "options/forms.h"
#include "options/options.h"
#include "options/placement.h"
#include "options/quantize_arguments.h"
#include "options/train_arguments.h"
#include "tarsia/plan.h"
#include "tarsia/program.h"

struct shape_argument {
    const char *text;
    size_t name_length; // of the name at the start of `text`; 0 if there is none
    tarsia_shape shape;
};

struct problem_options {
    tarsia_plan_options solving;
    bool is_inclusive;
    bool ignores_offsets;
};

// Strings point into argv, and are NULL if not given.
struct arguments {
    const char *model;
    bool is_given[KEY_COUNT];
    bool help;
    bool json;

    const char *signature;
    size_t memory_limit; // 0 if not given
    int32_t threads;     // 0 for the default
    const char *backends;
    struct placement_arguments placement;
    const char *isa;
    tarsia_options tuning; // only the members for memory, fusion and weights
    struct shape_argument *shapes;
    size_t shape_count;
    struct form_options forms;

    double timeout_seconds; // 0 for none
    const char **inputs;
    size_t input_count;
    struct image_options image;
    int32_t sample_rate; // 0 if not given

    const char *output_folder;
    const char *labels;
    int32_t top;
    float threshold;
    size_t box_order; // a place among box_order_name's
    const char *drawing;

    bool streams;
    const char **carries;
    size_t carry_count;
    int32_t hop; // 0 if not given

    const char *dump_folder;
    bool keeps_tensors;
    const char *second_model;
    const char *against;
    float tolerance; // 0 if not given

    int32_t runs;
    int32_t warmup_runs;
    bool profile;

    struct train_arguments train;
    struct quantize_arguments quantize;

    struct problem_options problem;
    const char *page_file;
    bool targets_micro;

    // The main file that the command writes: a DOT graph, a trace, a plan or a model.
    const char *output_file;
};

struct command {
    const char *name;
    const char *usage;
    const char *summary;
    unsigned groups;
    bool (*execute)(const struct arguments *arguments);
};

// `words[0]` is the command's name. False means wrong usage. Release the result in either case.
bool arguments_parse(const struct command *command, int count, char **words,
                     struct arguments *arguments);
void arguments_release(struct arguments *arguments);

// Whether an option of these groups was given.
bool has_options(const struct arguments *arguments, unsigned groups);

// Fails if an option of these groups was given, saying that it is only for `purpose`.
bool refuse_options(const struct arguments *arguments, unsigned groups, const char *purpose);

#endif
