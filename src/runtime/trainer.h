// What the trainer's files share: its plans, its session and its progress.
#ifndef TARSIA_RUNTIME_TRAINER_H
#define TARSIA_RUNTIME_TRAINER_H

#include "runtime/session.h"
#include "train/autodiff.h"

// One way to compute a micro-batch.
struct training_plan {
    int32_t micro_batch_size;
    tarsia_graph *forward;
    bool *is_saved; // in the forward graph's region
    struct training_graph graph;
    tarsia_model *model; // once there is one, it owns the training graph
    tarsia_program *program;
};

// Lives in its trainee's region.
struct tarsia_trainer {
    const tarsia_model *source;
    tarsia_train_options options;
    struct trainee trainee;
    struct training_plan plan;
    tarsia_signature evaluation_entry;
    tarsia_program *evaluation;
    tarsia_memory memory;
    // One sample of each input, then of each loss's targets, and then of their predictions.
    tarsia_tensor *samples;

    tarsia_session *session; // NULL if it is only planned; once there is one, it owns both programs
    // The inputs and outputs of the training program, of which the other uses all but two.
    unsigned char *io;
    uint64_t step_count;
};

// Finds the plan that meets the options' memory goal.
tarsia_status training_plan_choose(const struct trainee *trainee,
                                   const tarsia_train_options *options,
                                   const struct settings *settings, struct training_plan *plan,
                                   tarsia_error *error);

void training_plan_destroy(struct training_plan *plan);

// Checks the options and fills in their defaults.
tarsia_status train_options_complete(tarsia_train_options *options, tarsia_error *error);

// Tells the trainee what an export could write back, if that is not everything.
tarsia_status trainer_find_open_inputs(tarsia_trainer *trainer, tarsia_error *error);

// Fails for NULL, and for a trainer that is only planned.
tarsia_status trainer_require_memory(const tarsia_trainer *trainer, tarsia_error *error);

// The values of a parameter's tensor, or of one of its companions. NULL for TARSIA_NONE.
float *trainer_state(const tarsia_trainer *trainer, int32_t tensor);

#endif
