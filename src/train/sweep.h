// What the files that build a training graph share.
#ifndef TARSIA_TRAIN_SWEEP_H
#define TARSIA_TRAIN_SWEEP_H

#include "train/autodiff.h"
#include "train/rules.h"

// One for each tensor of the forward graph.
struct adjoint {
    int32_t gradient;    // the sum so far, or TARSIA_NONE
    int32_t stand_in;    // of a dropped tensor, once it is computed again
    int32_t summary;     // what its producer's rule made of that node's input
    int32_t parameter;   // its number, or TARSIA_NONE
    size_t waiting_uses; // those that have yet to add to its gradient
    bool is_wanted;      // the loss has a gradient for it that leads to a parameter
};

// Where an input of a concatenation begins along its axis. The next one's follows from it.
struct join_cursor {
    const struct graph_node *node;
    size_t input;
    int32_t begin;
};

struct sweep {
    struct tape tape;
    const struct training_request *request;
    const tarsia_graph *forward;
    struct training_graph *result;
    bool *varies;
    struct adjoint *adjoints;
    int32_t *stack; // of nodes to compute again
    struct join_cursor join;

    // The graph's interface, and the places in it that come after the model's inputs, the targets
    // and the results.
    int32_t *inputs;
    int32_t *outputs;
    int32_t *targets;
    int32_t *steering;
    int32_t *control;
    // Parameters whose gradients are complete; those before `updated_count` have been dealt with.
    int32_t *finished;
    size_t finished_count;
    size_t updated_count;
    int32_t *clipping_inputs; // of the update_control that waits for every norm
};

// ---- losses.c ----

// The tensor at which the backward pass starts for one of the trainee's outputs.
int32_t loss_source(const struct sweep *sweep, size_t output);

// Adds the losses with their inputs and outputs. If the graph `trains`, each loss_source gets its
// first gradient.
void add_losses(struct sweep *sweep, bool trains);

// ---- updates.c ----

// After the losses.
void begin_updates(struct sweep *sweep);

// Updates the finished parameters. With clipping, most of that waits for end_updates.
void flush_updates(struct sweep *sweep);
void end_updates(struct sweep *sweep);

// ---- backward.c ----

// Marks the wanted tensors, and counts their uses.
tarsia_status plan_backward(struct sweep *sweep);

// Called for each forward node, once it has been copied.
void summarise_node(struct sweep *sweep, int32_t node);

// Adds to the gradient of a forward tensor.
void add_gradient(struct sweep *sweep, int32_t tensor, int32_t part);

void add_backward(struct sweep *sweep);

#endif
