// Chains of views and transposes, each seen as one way of walking through the tensor at its start.
#ifndef TARSIA_PASSES_MOVES_H
#define TARSIA_PASSES_MOVES_H

#include "graph/graph.h"

// Enough for any layer's readers, and it keeps the searches among them linear.
enum {
    MOST_SIBLINGS = 32
};

// Axis n of the result is axis `axes[n]` of the source.
struct permutation {
    int32_t rank;
    int32_t axes[TARSIA_MAX_RANK];
};

struct permutation permutation_inverse(const struct permutation *permutation);
tarsia_shape permuted_shape(const tarsia_shape *shape, const struct permutation *permutation);

// Nested loops over the source's elements, the outermost first. No extent is 1, and no loop merely
// continues the one within it.
struct move {
    int32_t source;
    int32_t count;
    int32_t extents[TARSIA_MAX_RANK];
    int32_t strides[TARSIA_MAX_RANK];
};

static inline bool move_is_view(const struct move *move) {
    return move->count <= 1;
}

// The tensor as it lies.
struct move move_from(const tarsia_graph *graph, int32_t tensor);

// Gives what the move makes this shape, and transposes it. False if no one move does both.
bool move_permute(struct move *move, const tarsia_shape *shape,
                  const struct permutation *permutation);

// Whether passes may change where the tensor's elements lie, and when it is read.
bool is_movable(const tarsia_graph *graph, int32_t tensor);

// False unless the node only moves its first input. A view gets the permutation of no axes.
bool read_move_node(const tarsia_graph *graph, int32_t node, struct permutation *permutation);

// The move that makes a tensor, from as far back as one move reaches.
struct move move_behind(const tarsia_graph *graph, int32_t tensor);

#endif
