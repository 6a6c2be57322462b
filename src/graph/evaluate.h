// Runs nodes whose inputs are known before a run: shape arithmetic, and constant folding.
#ifndef TARSIA_GRAPH_EVALUATE_H
#define TARSIA_GRAPH_EVALUATE_H

#include "graph/graph.h"

enum {
    // Budgets for folding are in bytes made, and this much work counts as one.
    MACS_PER_FOLDED_BYTE = 4
};

// Whether the outputs of a verified node follow from constants and shapes alone.
bool graph_can_evaluate(const tarsia_graph *graph, int32_t node);

// Gives such a node's outputs their data, from the graph's region, and marks them as derived.
tarsia_status graph_evaluate(tarsia_graph *graph, int32_t node, struct region *temporary,
                             tarsia_error *error);

#endif
