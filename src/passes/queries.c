#include "passes/queries.h"

#include "ops/attributes.h"
#include "ops/check.h"
#include "ops/operators.h"

bool is_plain_arithmetic(const tarsia_graph *graph, const struct graph_node *node) {
    const tarsia_id_list outputs = node->description.outputs;
    return outputs.count == 1 && !node->is_dynamic && node->description.inputs.count != 0 &&
           graph->tensors[outputs.ids[0]].description.type == TARSIA_FLOAT32 &&
           !tensor_is_state(&graph->tensors[outputs.ids[0]]);
}

bool read_scalar(const tarsia_graph *graph, int32_t tensor, float *value) {
    const struct graph_tensor *known = &graph->tensors[tensor];
    if (tensor_known_value(known) == NULL || known->description.type != TARSIA_FLOAT32 ||
        tarsia_shape_elements(&known->description.shape) != 1) {
        return false;
    }
    *value = *(const float *)known->description.data;
    return true;
}

int64_t read_integer(const tarsia_graph *graph, int32_t list, size_t index) {
    const tarsia_tensor *listed = &graph->tensors[list].description;
    return operand_integer(&(struct operand){listed, (void *)listed->data}, index);
}

int32_t read_axis(const tarsia_graph *graph, int32_t list, int32_t index, int32_t rank) {
    return positive_axis(read_integer(graph, list, (size_t)index), rank);
}

bool graph_has_operator(const tarsia_graph *graph, const struct operator_descriptor *descriptor) {
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        if (graph->nodes[id].descriptor == descriptor && !graph->nodes[id].is_removed) {
            return true;
        }
    }
    return false;
}

const struct graph_node *find_movable_producer(const tarsia_graph *graph, int32_t id) {
    const struct graph_tensor *tensor = &graph->tensors[id];
    if (tensor->producer == TARSIA_NONE || tensor->is_output) {
        return NULL;
    }
    const struct graph_node *node = &graph->nodes[tensor->producer];
    const tarsia_id_list inputs = node->description.inputs;
    for (size_t index = 0; index < inputs.count; index++) {
        if (inputs.ids[index] != TARSIA_NONE &&
            tensor_is_state(&graph->tensors[inputs.ids[index]])) {
            return NULL;
        }
    }
    return is_plain_arithmetic(graph, node) ? node : NULL;
}

const struct graph_node *find_private_producer(const tarsia_graph *graph, int32_t id) {
    return graph->tensors[id].uses->next == NULL ? find_movable_producer(graph, id) : NULL;
}

bool is_unclamped_sum_or_product(const struct graph_node *node) {
    return (node->descriptor == &operator_add || node->descriptor == &operator_mul) &&
           node_integer(node, "activation") == ACTIVATION_NONE;
}

tarsia_tensor blank_copy(const tarsia_graph *graph, int32_t tensor) {
    tarsia_tensor copy = graph->tensors[tensor].description;
    copy.flags = 0;
    copy.data = NULL;
    copy.data_bytes = 0;
    return copy;
}
