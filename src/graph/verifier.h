// What verify.c shares with check_control.c and infer_control.c.
#ifndef TARSIA_GRAPH_VERIFIER_H
#define TARSIA_GRAPH_VERIFIER_H

#include "graph/verify.h"

// How far a tensor's shape can be trusted. A node's outputs are no better than its worst input.
enum certainty {
    CERTAIN,
    PROVISIONAL, // follows from a placeholder
    UNINFERRED,  // follows from a node that could not be checked
};

struct verifier {
    tarsia_graph *graph;
    enum verify_shapes shapes;
    enum certainty input_certainty; // with final shapes
    size_t depth;                   // of calls

    struct region temporary;
    enum certainty *certainties;
    bool has_unchecked_output;
};

// The first four members are set.
tarsia_status verifier_run(struct verifier *verifier, tarsia_error *error);

tarsia_status verifier_set_shape(struct graph_tensor *tensor, const tarsia_shape *shape,
                                 tarsia_error *error);

// Leaves the tensor's shape to a run.
tarsia_status verifier_set_dynamic(struct graph_tensor *tensor, tarsia_error *error);

// What is wrong with a control node whatever its shapes.
tarsia_status check_control_node(const tarsia_graph *graph, int32_t id, tarsia_error *error);

// With final shapes: copies and verifies its callees, and gives its outputs their shapes.
// `certainty` comes in as that of the inputs and goes out as that of the outputs.
tarsia_status infer_control_node(struct verifier *verifier, int32_t id, enum certainty *certainty,
                                 tarsia_error *error);

#endif
