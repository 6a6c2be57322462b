// The patterns of two nodes: a swish, an activation after a layer, and a transpose before a
// product.
#include "passes/patterns.h"

#include "base/error.h"
#include "ops/attributes.h"
#include "ops/fields.h"
#include "ops/operators.h"
#include "passes/queries.h"

static bool is_logistic_of(const tarsia_graph *graph, int32_t gate, int32_t value) {
    const int32_t producer = graph->tensors[gate].producer;
    return producer != TARSIA_NONE && graph->nodes[producer].descriptor == &operator_logistic &&
           graph->nodes[producer].description.inputs.ids[0] == value &&
           !tensor_is_state(&graph->tensors[value]);
}

tarsia_status graph_find_swishes(tarsia_graph *graph, tarsia_error *error) {
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        const struct graph_node *node = &graph->nodes[id];
        if (node->descriptor != &operator_mul || node->is_removed ||
            !is_plain_arithmetic(graph, node) ||
            node_integer(node, "activation") != ACTIVATION_NONE) {
            continue;
        }
        const int32_t *factors = node->description.inputs.ids;
        const size_t gate = is_logistic_of(graph, factors[0], factors[1]) ? 0 : 1;
        const int32_t value = factors[1 - gate];
        if (is_logistic_of(graph, factors[gate], value)) {
            TRY(graph_replace_operator(graph, id, &operator_swish, (tarsia_id_list){&value, 1},
                                       node->attributes, error));
        }
    }
    return TARSIA_OK;
}

static enum activation activation_of(const struct operator_descriptor *descriptor) {
    if (descriptor == &operator_relu) {
        return ACTIVATION_RELU;
    }
    return descriptor == &operator_relu6 ? ACTIVATION_RELU6 : ACTIVATION_NONE;
}

static bool is_unclamped_layer(const struct graph_node *node) {
    const struct operator_descriptor *descriptor = node->descriptor;
    return (descriptor == &operator_conv_2d || descriptor == &operator_depthwise_conv_2d ||
            descriptor == &operator_transpose_conv || descriptor == &operator_fully_connected) &&
           node_integer(node, "activation") == ACTIVATION_NONE;
}

// A layer keeps its number, by which a caller may have placed it.
static tarsia_status fold_activation(tarsia_graph *graph, int32_t id, enum activation activation,
                                     tarsia_error *error) {
    const tarsia_attribute clamp = {"activation", TARSIA_ATTRIBUTE_CHOICE,
                                    .choice = activation_choices[activation]};
    const int32_t input = graph->nodes[id].description.inputs.ids[0];
    const int32_t output = graph->nodes[id].description.outputs.ids[0];
    const struct graph_node *source = find_private_producer(graph, input);
    if (source != NULL && is_unclamped_sum_or_product(source)) {
        TRY(graph_replace_operator(graph, id, source->descriptor, source->description.inputs,
                                   source->attributes, error));
        return attributes_set(source->descriptor, graph->nodes[id].attributes, &clamp, error);
    }
    if (source == NULL || !is_unclamped_layer(source) || graph->tensors[input].is_kept) {
        return TARSIA_OK;
    }
    graph_remove_node(graph, id);
    graph_replace_output(graph, graph->tensors[input].producer, 0, output);
    return attributes_set(source->descriptor, source->attributes, &clamp, error);
}

tarsia_status graph_fold_activations(tarsia_graph *graph, tarsia_error *error) {
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        const struct graph_node *node = &graph->nodes[id];
        const enum activation activation = activation_of(node->descriptor);
        if (activation != ACTIVATION_NONE && !node->is_removed &&
            is_plain_arithmetic(graph, node)) {
            TRY(fold_activation(graph, id, activation, error));
        }
    }
    return TARSIA_OK;
}

// The transpose that makes a tensor by swapping only its last two axes, or NULL.
static const struct graph_node *find_swap(const tarsia_graph *graph, int32_t tensor) {
    const int32_t producer = graph->tensors[tensor].producer;
    const struct graph_node *node = producer != TARSIA_NONE ? &graph->nodes[producer] : NULL;
    if (node == NULL || node->descriptor != &operator_transpose || node->is_dynamic) {
        return NULL;
    }
    const struct graph_tensor *source = &graph->tensors[node->description.inputs.ids[0]];
    const int32_t rank = source->description.shape.rank;
    bool swaps = !tensor_is_state(source) && source->description.type == TARSIA_FLOAT32;
    for (int32_t axis = 0; axis < rank; axis++) {
        const int32_t expected = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
        swaps &= read_axis(graph, node->description.inputs.ids[1], axis, rank) == expected;
    }
    return swaps ? node : NULL;
}

void graph_fold_transposes(tarsia_graph *graph) {
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        const struct graph_node *node = &graph->nodes[id];
        if (node->descriptor != &operator_batch_matmul || node->is_removed || node->is_dynamic) {
            continue;
        }
        struct batch_matmul_attributes *attributes = node->attributes;
        for (size_t input = 0; input < 2; input++) {
            const struct graph_node *swap = find_swap(graph, node->description.inputs.ids[input]);
            if (swap != NULL) {
                *(input == 0 ? &attributes->transpose_left : &attributes->transpose_right) ^= 1;
                graph_replace_input(graph, id, input, swap->description.inputs.ids[0]);
            }
        }
    }
}
