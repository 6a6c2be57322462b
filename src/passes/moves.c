#include "passes/moves.h"

#include "ops/moving.h"
#include "ops/operators.h"
#include "ops/quantized.h"
#include "passes/queries.h"

enum {
    // Each loop may be cut at an axis of the shape.
    MOST_PIECES = 2 * TARSIA_MAX_RANK,
    // Chains are collapsed from their starts, so none that matters is longer.
    LONGEST_CHAIN = 8,
};

struct permutation permutation_inverse(const struct permutation *permutation) {
    struct permutation inverse = {.rank = permutation->rank};
    for (int32_t axis = 0; axis < permutation->rank; axis++) {
        inverse.axes[permutation->axes[axis]] = axis;
    }
    return inverse;
}

tarsia_shape permuted_shape(const tarsia_shape *shape, const struct permutation *permutation) {
    tarsia_shape result = *shape;
    for (int32_t axis = 0; axis < permutation->rank; axis++) {
        result.dimensions[axis] = shape->dimensions[permutation->axes[axis]];
    }
    return result;
}

struct move move_from(const tarsia_graph *graph, int32_t tensor) {
    const size_t elements = tarsia_shape_elements(&graph->tensors[tensor].description.shape);
    return (struct move){tensor, elements > 1, {(int32_t)elements}, {1}};
}

struct piece {
    int32_t axis;
    int32_t extent;
    int32_t stride;
};

// Cuts the loops where the shape's axes end. Gives -1 if an axis ends in the middle of a step.
static int32_t cut_loops(struct move move, const tarsia_shape *shape, struct piece *pieces) {
    int32_t count = 0;
    int32_t loop = 0;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        for (int32_t size = shape->dimensions[axis]; size > 1;) {
            const int32_t extent = size < move.extents[loop] ? size : move.extents[loop];
            if (size % extent != 0 || move.extents[loop] % extent != 0) {
                return -1;
            }
            size /= extent;
            move.extents[loop] /= extent;
            pieces[count++] = (struct piece){axis, extent, move.strides[loop] * move.extents[loop]};
            loop += move.extents[loop] == 1;
        }
    }
    return count;
}

static bool append_loop(struct move *move, struct piece piece) {
    const int32_t last = move->count - 1;
    if (last >= 0 && move->strides[last] == piece.stride * piece.extent) {
        move->extents[last] *= piece.extent;
        move->strides[last] = piece.stride;
        return true;
    }
    if (move->count == TARSIA_MAX_RANK) {
        return false;
    }
    move->extents[move->count] = piece.extent;
    move->strides[move->count++] = piece.stride;
    return true;
}

bool move_permute(struct move *move, const tarsia_shape *shape,
                  const struct permutation *permutation) {
    if (permutation->rank == 0) {
        return true;
    }
    struct piece pieces[MOST_PIECES];
    const int32_t count = cut_loops(*move, shape, pieces);
    struct move result = {.source = move->source};
    bool fits = count >= 0;
    for (int32_t axis = 0; axis < permutation->rank; axis++) {
        for (int32_t piece = 0; fits && piece < count; piece++) {
            fits = pieces[piece].axis != permutation->axes[axis] ||
                   append_loop(&result, pieces[piece]);
        }
    }
    *move = fits ? result : *move;
    return fits;
}

bool is_movable(const tarsia_graph *graph, int32_t tensor) {
    const struct graph_tensor *found = &graph->tensors[tensor];
    return !tensor_is_dynamic(found) && (!tensor_is_state(found) || tensor_is_learned(found)) &&
           tarsia_type_bytes(found->description.type) != 0 &&
           found->description.quantization.count <= 1 &&
           tarsia_shape_elements(&found->description.shape) != 0;
}

// Whether a node whose output has as many elements as its input has copied them in order.
static bool copies_in_order(const tarsia_graph *graph, const struct graph_node *node) {
    const struct operator_descriptor *descriptor = node->descriptor;
    const tarsia_id_list inputs = node->description.inputs;
    if (descriptor == &operator_strided_slice) {
        const tarsia_tensor *strides = &graph->tensors[inputs.ids[3]].description;
        bool goes_forwards = strides->data != NULL;
        for (size_t axis = 0; goes_forwards && axis < tarsia_shape_elements(&strides->shape);
             axis++) {
            goes_forwards = read_integer(graph, inputs.ids[3], axis) > 0;
        }
        // An index that a run supplies must still be checked.
        return goes_forwards && node_integer(node, "shrink_axis_mask") == 0;
    }
    return (descriptor->traits & OPERATOR_VIEW) != 0 || descriptor == &operator_broadcast_to ||
           descriptor == &operator_tile || descriptor == &operator_pad;
}

bool read_move_node(const tarsia_graph *graph, int32_t id, struct permutation *permutation) {
    const struct graph_node *node = &graph->nodes[id];
    const bool transposes = node->descriptor == &operator_transpose;
    if (node->is_removed || node->is_dynamic || !(transposes || copies_in_order(graph, node))) {
        return false;
    }
    const int32_t *inputs = node->description.inputs.ids;
    const int32_t output = node->description.outputs.ids[0];
    const tarsia_tensor *from = &graph->tensors[inputs[0]].description;
    const tarsia_tensor *to = &graph->tensors[output].description;
    if (!is_movable(graph, inputs[0]) || !is_movable(graph, output) || to->data != NULL ||
        tensor_is_state(&graph->tensors[output]) || from->type != to->type ||
        from->quantization.count != to->quantization.count || !same_encoding(from, to) ||
        tarsia_shape_elements(&from->shape) != tarsia_shape_elements(&to->shape)) {
        return false;
    }
    *permutation = (struct permutation){.rank = transposes ? from->shape.rank : 0};
    for (int32_t axis = 0; axis < permutation->rank; axis++) {
        permutation->axes[axis] = read_axis(graph, inputs[1], axis, permutation->rank);
    }
    return true;
}

static struct move trace(const tarsia_graph *graph, int32_t tensor, size_t nodes_left) {
    const int32_t producer = graph->tensors[tensor].producer;
    struct permutation permutation;
    if (producer == TARSIA_NONE || nodes_left == 0 ||
        !read_move_node(graph, producer, &permutation)) {
        return move_from(graph, tensor);
    }
    const int32_t input = graph->nodes[producer].description.inputs.ids[0];
    const tarsia_shape *shape = &graph->tensors[input].description.shape;
    struct move move = trace(graph, input, nodes_left - 1);
    if (!move_permute(&move, shape, &permutation)) {
        move = move_from(graph, input);
        move_permute(&move, shape, &permutation);
    }
    return move;
}

struct move move_behind(const tarsia_graph *graph, int32_t tensor) {
    return trace(graph, tensor, LONGEST_CHAIN);
}
