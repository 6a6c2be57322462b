#include "passes/axes.h"

#include "base/arithmetic.h"
#include "base/compiler.h"
#include "ops/check.h"
#include "ops/operators.h"
#include "passes/queries.h"

// Element-wise operators need no row. The inputs are INPUT_BITs.
static const struct axis_rule {
    const struct operator_descriptor *descriptor;
    uint8_t axis_lists; // inputs that name axes
    uint8_t amounts;    // inputs with an entry, or a row, for each axis
    uint8_t others;     // inputs that stay as they are
    bool has_axis;      // an attribute of that name
} rules[] = {
    {&operator_concatenation, .has_axis = true},
    {&operator_gather, .others = INPUT_BIT(1), .has_axis = true},
    {&operator_split, .axis_lists = INPUT_BIT(0)},
    {&operator_split_v, .axis_lists = INPUT_BIT(2), .others = INPUT_BIT(1)},
    {&operator_slice, .amounts = INPUT_BIT(1) | INPUT_BIT(2)},
    {&operator_strided_slice, .amounts = INPUT_BIT(1) | INPUT_BIT(2) | INPUT_BIT(3)},
    {&operator_pad, .amounts = INPUT_BIT(1), .others = INPUT_BIT(2)},
    {&operator_mirror_pad, .amounts = INPUT_BIT(1)},
    {&operator_tile, .amounts = INPUT_BIT(1)},
    {&operator_broadcast_to, .amounts = INPUT_BIT(1)},
    {&operator_reverse, .axis_lists = INPUT_BIT(1)},
    {&operator_cumsum, .axis_lists = INPUT_BIT(1)},
    {&operator_sum, .axis_lists = INPUT_BIT(1)},
    {&operator_mean, .axis_lists = INPUT_BIT(1)},
    {&operator_reduce_max, .axis_lists = INPUT_BIT(1)},
    {&operator_reduce_min, .axis_lists = INPUT_BIT(1)},
    {&operator_arg_max, .axis_lists = INPUT_BIT(1)},
    {&operator_arg_min, .axis_lists = INPUT_BIT(1)},
};

static const struct axis_rule *rule_for(const struct graph_node *node) {
    static const struct axis_rule elementwise = {0};
    for (size_t index = 0; index < COUNT_OF(rules); index++) {
        if (rules[index].descriptor == node->descriptor) {
            return &rules[index];
        }
    }
    // A select's conditions may lie along the first axis, which is no broadcast.
    const unsigned traits = node->descriptor->traits & (OPERATOR_ELEMENTWISE | OPERATOR_IMPURE);
    return traits == OPERATOR_ELEMENTWISE && node->descriptor != &operator_select ? &elementwise
                                                                                  : NULL;
}

static bool has_bit(unsigned bits, size_t input) {
    return input < CHAR_BIT && (bits >> input & 1U) != 0;
}

static const tarsia_shape *shape_at(const tarsia_graph *graph, int32_t tensor) {
    return &graph->tensors[tensor].description.shape;
}

bool is_data_input(const tarsia_graph *graph, int32_t node, size_t input) {
    const struct axis_rule *rule = rule_for(&graph->nodes[node]);
    return !has_bit(rule->axis_lists | rule->amounts | rule->others, input) &&
           graph->nodes[node].description.inputs.ids[input] != TARSIA_NONE;
}

// Masks and batches of indices speak of axes too.
static bool has_plain_attributes(const tarsia_graph *graph, const struct graph_node *node) {
    static const char *const names[] = {"begin_mask",    "end_mask",         "ellipsis_mask",
                                        "new_axis_mask", "shrink_axis_mask", "batch_dimensions"};
    bool are_plain = node->descriptor != &operator_gather ||
                     shape_at(graph, node->description.inputs.ids[1])->rank == 1;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        are_plain &= node_integer(node, names[index]) == 0;
    }
    return are_plain;
}

static bool fits_rule(const tarsia_graph *graph, int32_t id, size_t input, int32_t rank) {
    const struct axis_rule *rule = rule_for(&graph->nodes[id]);
    const int32_t tensor = graph->nodes[id].description.inputs.ids[input];
    if (tensor == TARSIA_NONE || has_bit(rule->others, input)) {
        return true;
    }
    if (is_data_input(graph, id, input)) {
        return is_movable(graph, tensor);
    }
    const tarsia_shape *shape = shape_at(graph, tensor);
    return tensor_known_value(&graph->tensors[tensor]) != NULL &&
           (has_bit(rule->amounts, input) ? shape->rank > 0 && shape->dimensions[0] == rank
                                          : tarsia_shape_elements(shape) <= TARSIA_MAX_RANK);
}

int32_t free_rank(const tarsia_graph *graph, int32_t id) {
    const struct graph_node *node = &graph->nodes[id];
    if (node->is_removed || node->is_dynamic || rule_for(node) == NULL ||
        !has_plain_attributes(graph, node)) {
        return 0;
    }
    const tarsia_id_list inputs = node->description.inputs;
    const tarsia_id_list outputs = node->description.outputs;
    int32_t rank = 0;
    bool fits = true;
    for (size_t index = 0; index < outputs.count; index++) {
        const struct graph_tensor *output = &graph->tensors[outputs.ids[index]];
        fits &= is_movable(graph, outputs.ids[index]) && !tensor_is_state(output) &&
                output->description.data == NULL;
        rank = output->description.shape.rank;
    }
    for (size_t index = 0; index < inputs.count; index++) {
        if (is_data_input(graph, id, index)) {
            rank = (int32_t)max_int(rank, shape_at(graph, inputs.ids[index])->rank);
        }
    }
    for (size_t index = 0; index < inputs.count; index++) {
        fits &= fits_rule(graph, id, index, rank);
    }
    return fits && rank > 1 ? rank : 0;
}

struct permutation output_permutation(const tarsia_graph *graph, int32_t id,
                                      const struct permutation *permutation) {
    const tarsia_node *node = &graph->nodes[id].description;
    const int32_t rank = permutation->rank;
    if (shape_at(graph, node->outputs.ids[0])->rank == rank) {
        return *permutation;
    }
    uint32_t dropped = 0;
    for (size_t index = 0; index < tarsia_shape_elements(shape_at(graph, node->inputs.ids[1]));
         index++) {
        dropped |= 1U << read_axis(graph, node->inputs.ids[1], (int32_t)index, rank);
    }
    struct permutation result = {0};
    for (int32_t axis = 0; axis < rank; axis++) {
        const int32_t source = permutation->axes[axis];
        if ((dropped >> source & 1U) != 0) {
            continue;
        }
        for (int32_t lower = 0; lower < source; lower++) {
            result.axes[result.rank] += (dropped >> lower & 1U) == 0;
        }
        result.rank++;
    }
    return result;
}

static void permute_input(struct editor *editor, int32_t id, size_t input, bool names_axes,
                          const struct permutation *permutation) {
    tarsia_graph *graph = editor->graph;
    const int32_t tensor = graph->nodes[id].description.inputs.ids[input];
    const tarsia_shape shape = *shape_at(graph, tensor);
    const size_t count = tarsia_shape_elements(&shape);
    const size_t width = count / (size_t)permutation->rank;
    const struct permutation inverse = permutation_inverse(permutation);
    int32_t values[2 * TARSIA_MAX_RANK];
    for (size_t index = 0; index < count; index++) {
        if (names_axes) {
            values[index] = inverse.axes[read_axis(graph, tensor, (int32_t)index, inverse.rank)];
            continue;
        }
        const size_t source = (size_t)permutation->axes[index / width] * width + index % width;
        values[index] =
            (int32_t)clamp_int(read_integer(graph, tensor, source), INT32_MIN, INT32_MAX);
    }
    const int32_t permuted = edit_constant(editor, shape, values);
    if (editor->status == TARSIA_OK) {
        graph_replace_input(graph, id, input, permuted);
    }
}

void permute_parameters(struct editor *editor, int32_t id, const struct permutation *permutation) {
    const struct graph_node *node = &editor->graph->nodes[id];
    const struct axis_rule *rule = rule_for(node);
    if (rule->has_axis && editor->status == TARSIA_OK) {
        const int32_t axis = positive_axis(node_integer(node, "axis"), permutation->rank);
        const tarsia_attribute moved = {"axis",
                                        .integer = permutation_inverse(permutation).axes[axis]};
        editor->status = attributes_set(node->descriptor, node->attributes, &moved, editor->error);
    }
    for (size_t input = 0; input < node->description.inputs.count; input++) {
        if (has_bit(rule->axis_lists | rule->amounts, input)) {
            permute_input(editor, id, input, has_bit(rule->axis_lists, input), permutation);
        }
    }
}
