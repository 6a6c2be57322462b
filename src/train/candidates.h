// The inputs of a graph that could be parameters.
#ifndef TARSIA_TRAIN_CANDIDATES_H
#define TARSIA_TRAIN_CANDIDATES_H

#include "base/tree.h"
#include "train/trainee.h"

struct candidate {
    struct tree_node node; // in the set of names that are taken
    uint64_t name_hash;
    // Its tensor is set only for a fresh head's, and its name is that of its source.
    struct parameter parameter;
    const char *output_name; // its node's
    size_t operators_after;  // not counting a fresh head's
    bool is_quantized;       // its node computes in integers
    bool is_selected;
};

struct candidates {
    struct candidate *items; // in the order of the nodes
    size_t count;
};

tarsia_status candidates_find(const struct trainee *trainee, struct region *region,
                              struct candidates *candidates, tarsia_error *error);

// Fails with a list of all the nodes that are in the way of the selected ones.
tarsia_status candidates_check_gradients(const struct trainee *trainee,
                                         const struct candidates *candidates, struct region *region,
                                         tarsia_error *error);

#endif
