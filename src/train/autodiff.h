// Turns a forward graph into one that also computes the loss and the gradients, and updates the
// parameters.
#ifndef TARSIA_TRAIN_AUTODIFF_H
#define TARSIA_TRAIN_AUTODIFF_H

#include "train/trainee.h"

// A training graph's inputs are the model's own, the targets of each output that has a loss, and
// then these. The graph for evaluating lacks the last.
enum {
    TRAINING_SAMPLE_WEIGHTS, // what each sample's loss counts for
    TRAINING_SETTINGS,       // see enum update_setting
    TRAINING_INPUTS,
};

// Its outputs are these for each output that has a loss. Last comes the control, which is the
// settings as the updates had them, and which the graph for evaluating lacks.
enum {
    TRAINING_PREDICTIONS,
    TRAINING_LOSSES,
    TRAINING_RESULTS,
};

struct training_request {
    const struct trainee *trainee;
    const tarsia_train_options *options;
    const tarsia_graph *forward; // it must outlive the result
    int32_t batch_size;          // the forward graph's
    bool keeps_totals;           // gradients are summed in state
    // For each forward tensor: whether the backward pass computes it again. May be NULL.
    const bool *is_dropped;
    bool *is_saved; // for each forward tensor; marked if the backward pass needs it
};

// A parameter's further state tensors, or TARSIA_NONE.
struct companions {
    int32_t moments[2];
    int32_t total;
};

struct training_graph {
    tarsia_graph *root; // it trains; tensors that the forward graph has keep their numbers
    size_t evaluation;  // the subgraph that evaluates
    struct companions *companions;
    size_t recomputed_nodes;
    int32_t *classes; // for each loss: the length of the axis that a cross-entropy is over
};

// The caller destroys the root, also after a failure.
tarsia_status training_graph_make(const struct training_request *request,
                                  struct training_graph *result, tarsia_error *error);

// Marks the tensors to drop so that about `segment_bytes` of saved tensors are held at a time,
// besides those between segments. `is_saved` is from a graph that dropped nothing.
tarsia_status choose_dropped(const tarsia_graph *forward, const bool *is_saved,
                             size_t segment_bytes, bool *is_dropped, tarsia_error *error);

// Marks the parameters, and what depends on them.
void mark_varying(const tarsia_graph *forward, bool *varies);

#endif
