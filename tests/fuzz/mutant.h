// A copy of a graph that can be changed at random, and then built anew.
#ifndef TARSIA_FUZZ_MUTANT_H
#define TARSIA_FUZZ_MUTANT_H

#include "base/region.h"
#include "harness.h"
#include "tarsia/tarsia.h"

enum {
    MUTANT_MOST_ATTRIBUTES = 24
};

struct mutant_node {
    tarsia_node node;
    tarsia_attribute attributes[MUTANT_MOST_ATTRIBUTES];
    size_t attribute_count;
};

struct mutant_graph {
    tarsia_tensor *tensors;
    struct mutant_node *nodes;
    int32_t tensor_count;
    int32_t node_count;
    tarsia_id_list inputs;
    tarsia_id_list outputs;
};

// Whatever has not been edited points into the original.
struct mutant {
    struct region region;
    struct mutant_graph *graphs;
    int32_t graph_count;
};

struct mutant mutant_of(const tarsia_graph *root);
void mutant_release(struct mutant *mutant);

// Zeroed, and never NULL.
void *mutant_allocate(struct mutant *mutant, size_t count, size_t element_bytes);

// Makes one change.
void mutant_edit(struct mutant *mutant, struct random *random);

// NULL if the graph is refused.
tarsia_model *mutant_build(struct mutant *mutant, const tarsia_allocator *allocator);

#endif
