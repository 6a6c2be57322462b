// A session's part in training.
#ifndef TARSIA_NNFW_TRAINING_H
#define TARSIA_NNFW_TRAINING_H

#include "ports.h"
#include "tarsia/train.h"

struct training {
    bool has_info; // the caller's, which then replaces what the model states
    nnfw_train_info info;

    tarsia_trainer *trainer;
    int32_t epochs; // as the model states them, for an export
    // Nothing is to be trained. A trainer must have a parameter, so it only ever evaluates.
    bool is_frozen;
    // For each output: the caller's targets, and its part in the last step.
    struct port *expected;
    tarsia_batch_output *outputs;
};

// The options that the caller and the model state, but for those of `run`.
NNFW_STATUS training_choose_options(nnfw_session *session, tarsia_train_options *options);

// Whether the operators that were chosen have any of the trainer's parameters.
bool training_has_chosen_parameters(const nnfw_session *session,
                                    const tarsia_train_options *options);

void training_release(struct training *training);

#endif
