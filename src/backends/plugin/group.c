// Describes nodes to a plug-in, in terms that need nothing of the library.
#include "backends/plugin/plugin.h"
#include "base/error.h"

struct describer {
    const tarsia_graph *graph;
    tarsia_id_list nodes;
    struct region *region;
    struct plugin_group *group;
};

static tarsia_backend_operand describe_operand(const struct describer *describer, int32_t id) {
    const struct graph_tensor *tensor = &describer->graph->tensors[id];
    if (tensor_known_value(tensor) != NULL) {
        return (tarsia_backend_operand){TARSIA_OPERAND_CONSTANT, 0, &tensor->description};
    }
    for (size_t index = 0; index + 1 < describer->nodes.count; index++) {
        if (describer->nodes.ids[index] == tensor->producer) {
            return (tarsia_backend_operand){TARSIA_OPERAND_VIRTUAL, index, &tensor->description};
        }
    }
    struct plugin_group *group = describer->group;
    size_t index = 0;
    while (index < group->description.stored_count && group->stored[index] != id) {
        index++;
    }
    group->stored[index] = id;
    group->description.stored_count += index == group->description.stored_count;
    return (tarsia_backend_operand){TARSIA_OPERAND_STORED, index, &tensor->description};
}

static const tarsia_backend_operand *describe_operands(const struct describer *describer,
                                                       tarsia_id_list tensors, size_t slots) {
    tarsia_backend_operand *operands = region_allocate(describer->region, slots, sizeof(*operands));
    for (size_t index = 0; operands != NULL && index < tensors.count; index++) {
        if (tensors.ids[index] != TARSIA_NONE) {
            operands[index] = describe_operand(describer, tensors.ids[index]);
        }
    }
    return operands;
}

static const tarsia_attribute *describe_attributes(const struct graph_node *node,
                                                   struct region *region, size_t *count) {
    const struct attribute_field *fields = node->descriptor->fields;
    while (fields != NULL && fields[*count].name != NULL) {
        (*count)++;
    }
    tarsia_attribute *attributes = region_allocate(region, *count, sizeof(*attributes));
    for (size_t index = 0; attributes != NULL && index < *count; index++) {
        attributes_get(node->descriptor, node->attributes, index, &attributes[index]);
    }
    return attributes;
}

static bool describe_node(const struct describer *describer, const struct graph_node *node,
                          tarsia_backend_node *described) {
    const tarsia_node *own = &node->description;
    described->operator_name = own->operator_name;
    described->input_count = node_input_slots(node);
    described->inputs = describe_operands(describer, own->inputs, described->input_count);
    described->output_count = own->outputs.count;
    described->outputs = describe_operands(describer, own->outputs, own->outputs.count);
    described->attributes =
        describe_attributes(node, describer->region, &described->attribute_count);
    described->is_elementwise = (node->descriptor->traits & OPERATOR_ELEMENTWISE) != 0;
    return described->inputs != NULL && described->outputs != NULL && described->attributes != NULL;
}

tarsia_status plugin_ask(const struct plugin *plugin, const tarsia_graph *graph,
                         tarsia_id_list nodes, struct region *region, struct plugin_group *group,
                         tarsia_error *error) {
    size_t operand_count = 0;
    for (size_t index = 0; index < nodes.count; index++) {
        const tarsia_node *node = &graph->nodes[nodes.ids[index]].description;
        operand_count += node->inputs.count + node->outputs.count;
    }
    tarsia_backend_node *described = region_allocate(region, nodes.count, sizeof(*described));
    *group = (struct plugin_group){
        .description = {described, nodes.count, 0},
        .stored = region_allocate(region, operand_count, sizeof(int32_t)),
    };
    const struct describer describer = {graph, nodes, region, group};
    bool is_described = described != NULL && group->stored != NULL;
    for (size_t index = 0; is_described && index < nodes.count; index++) {
        is_described =
            describe_node(&describer, &graph->nodes[nodes.ids[index]], &described[index]);
    }
    if (!is_described) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    group->is_supported =
        plugin->calls.supports(plugin->device, &group->description, &group->needs);
    return TARSIA_OK;
}

static bool keeps_bytes(const struct plugin *plugin, const tarsia_backend_node *view) {
    const tarsia_tensor *input = view->inputs[0].tensor;
    const tarsia_tensor *output = view->outputs[0].tensor;
    return plugin_has_memory(plugin) && !plugin_permutes(plugin, input) &&
           !plugin_permutes(plugin, output) &&
           plugin_stored_bytes(plugin, input) == plugin_stored_bytes(plugin, output);
}

tarsia_status plugin_supports(const struct plugin *plugin, const tarsia_graph *graph,
                              tarsia_id_list nodes, const tarsia_allocator *allocator,
                              bool *is_supported, tarsia_error *error) {
    struct region region = region_make(allocator);
    struct plugin_group group;
    const tarsia_status status = plugin_ask(plugin, graph, nodes, &region, &group, error);
    const bool is_view = (graph->nodes[nodes.ids[0]].descriptor->traits & OPERATOR_VIEW) != 0;
    *is_supported = group.is_supported && group.needs.is_view == is_view &&
                    (!is_view || keeps_bytes(plugin, group.description.nodes));
    region_release(&region);
    return status;
}
