// What the two halves of changing a batch size share.
#ifndef TARSIA_TRAIN_REBATCH_H
#define TARSIA_TRAIN_REBATCH_H

#include "graph/graph.h"

struct rebatching {
    const tarsia_graph *model; // the trainee's graph
    tarsia_id_list outputs;
    int32_t model_size;
    int32_t size;
    bool *is_batched; // for each tensor
};

static inline bool is_view(const struct graph_node *node) {
    return !node->is_removed && (node->descriptor->traits & OPERATOR_VIEW) != 0;
}

// The shape that a tensor must have for the new size. False if there is none.
bool batched_shape(const struct rebatching *rebatching, int32_t tensor, tarsia_shape *shape);

// Whether a node of the model is sure to give each sample in `forward` what it would give it alone.
bool keeps_samples_apart(const struct rebatching *rebatching, const tarsia_graph *forward,
                         const struct graph_node *node);

#endif
