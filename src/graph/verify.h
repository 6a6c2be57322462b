// Checks a graph's edges, and infers its shapes by asking each node's descriptor.
#ifndef TARSIA_GRAPH_VERIFY_H
#define TARSIA_GRAPH_VERIFY_H

#include "graph/graph.h"

enum verify_shapes {
    // Inputs with dynamic axes, and those of subgraphs, have placeholder shapes. A node that
    // objects to what follows from them is noted, but the graph may be fine with the real ones.
    SHAPES_PROVISIONAL,
    SHAPES_FINAL,
};

// Verifies one subgraph: sorts it, infers its shapes, counts its MACs, and notes the nodes that
// cannot be run. With final shapes, it also adds a copy of each callee to the graph's family.
tarsia_status graph_verify(tarsia_graph *graph, enum verify_shapes shapes, tarsia_error *error);

// Fails with TARSIA_UNSUPPORTED if any node of a verified program's graph, or of its callees,
// cannot be run, naming each kind.
tarsia_status graph_require_supported(const tarsia_graph *graph, tarsia_error *error);

#endif
