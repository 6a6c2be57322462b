// Nodes, and the use-def chains that join them to tensors.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/graph.h"

static void link_use(tarsia_graph *graph, struct tensor_use *use, int32_t tensor) {
    if (tensor == TARSIA_NONE) {
        return;
    }
    use->previous = NULL;
    use->next = graph->tensors[tensor].uses;
    if (use->next != NULL) {
        use->next->previous = use;
    }
    graph->tensors[tensor].uses = use;
}

static void unlink_use(tarsia_graph *graph, const struct tensor_use *use, int32_t tensor) {
    if (tensor == TARSIA_NONE) {
        return;
    }
    if (use->next != NULL) {
        use->next->previous = use->previous;
    }
    if (use->previous != NULL) {
        use->previous->next = use->next;
    } else {
        graph->tensors[tensor].uses = use->next;
    }
}

static void release_outputs(tarsia_graph *graph, const int32_t *outputs, size_t count) {
    for (size_t index = 0; index < count; index++) {
        graph->tensors[outputs[index]].producer = TARSIA_NONE;
    }
}

static tarsia_status claim_outputs(tarsia_graph *graph, int32_t node, tarsia_id_list outputs,
                                   tarsia_error *error) {
    for (size_t index = 0; index < outputs.count; index++) {
        struct graph_tensor *tensor = &graph->tensors[outputs.ids[index]];
        const int32_t earlier = tensor->producer;
        if (earlier != TARSIA_NONE) {
            release_outputs(graph, outputs.ids, index);
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected one writer of tensor %d ('%s'), found nodes %d and %d",
                        (int)outputs.ids[index], tensor->description.name, (int)earlier, (int)node);
        }
        tensor->producer = node;
    }
    return TARSIA_OK;
}

tarsia_status graph_add_node(tarsia_graph *graph, const struct operator_descriptor *descriptor,
                             const tarsia_node *node, tarsia_error *error) {
    const tarsia_id_list inputs = node->inputs;
    const tarsia_id_list outputs = node->outputs;
    const char *name = descriptor != NULL ? descriptor->name : node->operator_name;
    TRY(graph_check_tensor_list(graph, inputs, "input", true, error));
    TRY(graph_check_tensor_list(graph, outputs, "output", false, error));
    TRY(graph_reserve(graph, 0, graph->node_count + 1, error));

    struct region *region = graph_region(graph);
    const struct graph_node added = {
        .description.operator_name = name,
        .description.inputs = {region_copy(region, inputs.ids, inputs.count, sizeof(int32_t)),
                               inputs.count},
        .description.outputs = {region_copy(region, outputs.ids, outputs.count, sizeof(int32_t)),
                                outputs.count},
        .descriptor = descriptor,
        .attributes = region_allocate(region, descriptor ? descriptor->attribute_bytes : 0, 1),
        .uses = region_allocate(region, inputs.count, sizeof(struct tensor_use)),
    };
    if (added.description.inputs.ids == NULL || added.description.outputs.ids == NULL ||
        added.attributes == NULL || added.uses == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }

    const int32_t id = (int32_t)graph->node_count;
    TRY(claim_outputs(graph, id, outputs, error));
    if (descriptor != NULL) {
        attributes_reset(descriptor, added.attributes);
    }
    for (size_t index = 0; index < inputs.count; index++) {
        added.uses[index] = (struct tensor_use){.node = id, .input = (int32_t)index};
        link_use(graph, &added.uses[index], inputs.ids[index]);
    }
    graph->nodes[graph->node_count++] = added;
    return TARSIA_OK;
}

void graph_replace_input(tarsia_graph *graph, int32_t node, size_t input, int32_t tensor) {
    struct graph_node *reader = &graph->nodes[node];
    // The list is the graph's own copy; it is const only towards the public readers.
    int32_t *inputs = (int32_t *)reader->description.inputs.ids;
    unlink_use(graph, &reader->uses[input], inputs[input]);
    inputs[input] = tensor;
    link_use(graph, &reader->uses[input], tensor);
}

void graph_replace_output(tarsia_graph *graph, int32_t node, size_t output, int32_t tensor) {
    int32_t *outputs = (int32_t *)graph->nodes[node].description.outputs.ids;
    release_outputs(graph, &outputs[output], 1);
    outputs[output] = tensor;
    graph->tensors[tensor].producer = node;
}

tarsia_status graph_widen_inputs(tarsia_graph *graph, int32_t node, size_t count,
                                 tarsia_error *error) {
    struct graph_node *reader = &graph->nodes[node];
    const tarsia_id_list former = reader->description.inputs;
    if (former.count >= count) {
        return TARSIA_OK;
    }
    int32_t *inputs = region_allocate(graph_region(graph), count, sizeof(*inputs));
    struct tensor_use *uses = region_allocate(graph_region(graph), count, sizeof(*uses));
    if (inputs == NULL || uses == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < count; index++) {
        inputs[index] = index < former.count ? former.ids[index] : TARSIA_NONE;
        if (index < former.count) {
            unlink_use(graph, &reader->uses[index], inputs[index]);
        }
        uses[index] = (struct tensor_use){.node = node, .input = (int32_t)index};
        link_use(graph, &uses[index], inputs[index]);
    }
    reader->description.inputs = (tarsia_id_list){inputs, count};
    reader->uses = uses;
    return TARSIA_OK;
}

tarsia_status graph_replace_operator(tarsia_graph *graph, int32_t node,
                                     const struct operator_descriptor *descriptor,
                                     tarsia_id_list inputs, const void *attributes,
                                     tarsia_error *error) {
    struct graph_node *replaced = &graph->nodes[node];
    void *copy = region_copy(graph_region(graph), attributes, 1, descriptor->attribute_bytes);
    if (copy == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(graph_widen_inputs(graph, node, inputs.count, error));
    for (size_t index = 0; index < replaced->description.inputs.count; index++) {
        graph_replace_input(graph, node, index,
                            index < inputs.count ? inputs.ids[index] : TARSIA_NONE);
    }
    replaced->description.inputs.count = inputs.count;
    replaced->description.operator_name = descriptor->name;
    replaced->descriptor = descriptor;
    replaced->attributes = copy;
    return TARSIA_OK;
}

void graph_remove_node(tarsia_graph *graph, int32_t node) {
    tarsia_node *description = &graph->nodes[node].description;
    for (size_t index = 0; index < description->inputs.count; index++) {
        graph_replace_input(graph, node, index, TARSIA_NONE);
    }
    release_outputs(graph, description->outputs.ids, description->outputs.count);
    description->inputs.count = 0;
    description->outputs.count = 0;
    graph->nodes[node].macs = 0;
    graph->nodes[node].is_removed = true;
}

tarsia_status tarsia_graph_add_ordering(tarsia_graph *graph, int32_t before, int32_t after,
                                        tarsia_error *error) {
    REQUIRE_ARGUMENT(graph, error);
    if (!graph_has_node(graph, before) || !graph_has_node(graph, after)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected two of the %zu nodes, found numbers %d and %d", graph->node_count,
                    (int)before, (int)after);
    }
    struct ordering_edge *orderings =
        region_grow(graph_region(graph), graph->orderings, &graph->ordering_capacity,
                    graph->ordering_count + 1, sizeof(*orderings));
    if (orderings == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    graph->orderings = orderings;
    orderings[graph->ordering_count++] = (struct ordering_edge){.before = before, .after = after};
    return TARSIA_OK;
}

// Leaves `value` alone if there is no such attribute.
static void read_attribute(const struct graph_node *node, const char *name, void *value,
                           size_t bytes) {
    for (const struct attribute_field *field = node->descriptor->fields;
         field != NULL && field->name != NULL; field++) {
        if (strcmp(field->name, name) == 0) {
            memcpy(value, (const unsigned char *)node->attributes + field->offset, bytes);
        }
    }
}

int32_t node_integer(const struct graph_node *node, const char *name) {
    int32_t value = 0;
    read_attribute(node, name, &value, sizeof(value));
    return value;
}

float node_real(const struct graph_node *node, const char *name) {
    float value = 0;
    read_attribute(node, name, &value, sizeof(value));
    return value;
}

size_t node_input_slots(const struct graph_node *node) {
    const size_t given = node->description.inputs.count;
    const size_t most = node->descriptor->max_inputs;
    return most == ANY_COUNT ? given : max_size(given, most);
}

static void describe_operands(const tarsia_graph *graph, tarsia_id_list list,
                              struct operand *operands) {
    for (size_t index = 0; index < list.count; index++) {
        if (list.ids[index] != TARSIA_NONE) {
            const struct graph_tensor *tensor = &graph->tensors[list.ids[index]];
            operands[index].tensor = &tensor->description;
            operands[index].data = (void *)tensor_known_value(tensor);
        }
    }
}

tarsia_status graph_node_call(const tarsia_graph *graph, int32_t node, struct region *region,
                              struct operator_call *call, tarsia_error *error) {
    const struct graph_node *called = &graph->nodes[node];
    const tarsia_node *description = &called->description;
    const size_t slots = node_input_slots(called);
    struct operand *operands =
        region_allocate(region, slots + description->outputs.count, sizeof(*operands));
    if (operands == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    describe_operands(graph, description->inputs, operands);
    describe_operands(graph, description->outputs, operands + slots);
    *call = (struct operator_call){
        .attributes = called->attributes,
        .inputs = operands,
        .input_count = slots,
        .outputs = operands + slots,
        .output_count = description->outputs.count,
    };
    return TARSIA_OK;
}

void graph_add_node_context(const tarsia_graph *graph, int32_t node, tarsia_error *error) {
    const tarsia_node *description = &graph->nodes[node].description;
    const char *output = "";
    if (description->outputs.count != 0) {
        output = graph->tensors[description->outputs.ids[0]].description.name;
    }
    if (output[0] == '\0') {
        error_add_context(error, "node %d (%s)", (int)node, description->operator_name);
    } else {
        error_add_context(error, "node %d (%s, output '%.100s')", (int)node,
                          description->operator_name, output);
    }
}
