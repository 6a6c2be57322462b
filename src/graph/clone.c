// Copies of a subgraph, which borrow its names and constants.
#include <string.h>

#include "base/error.h"
#include "graph/graph.h"

static tarsia_status copy_tensors(const tarsia_graph *source, tarsia_graph *clone,
                                  tarsia_error *error) {
    for (size_t index = 0; index < source->tensor_count; index++) {
        const struct graph_tensor *tensor = &source->tensors[index];
        tarsia_tensor description = tensor->description;
        if (tensor->is_derived) {
            description.data = NULL;
            description.data_bytes = 0;
        }
        TRY(graph_add_tensor(clone, &description, TARSIA_NONE, error));
        clone->tensors[clone->tensor_count - 1].origin = tensor->origin;
        clone->tensors[clone->tensor_count - 1].state_offset = tensor->state_offset;
    }
    return TARSIA_OK;
}

// False if memory runs out.
static bool shift_list(tarsia_id_list *list, int32_t shift, struct region *temporary) {
    if (shift == 0) {
        return true;
    }
    int32_t *ids = region_copy(temporary, list->ids, list->count, sizeof(*ids));
    for (size_t index = 0; ids != NULL && index < list->count; index++) {
        ids[index] += ids[index] == TARSIA_NONE ? 0 : shift;
    }
    list->ids = ids;
    return ids != NULL;
}

static tarsia_status copy_nodes(const tarsia_graph *source, tarsia_graph *clone,
                                struct region *temporary, tarsia_error *error) {
    const int32_t first_tensor = (int32_t)(clone->tensor_count - source->tensor_count);
    const int32_t first_node = (int32_t)clone->node_count;
    for (size_t index = 0; index < source->node_count; index++) {
        const struct graph_node *node = &source->nodes[index];
        tarsia_node description = node->description;
        if (!shift_list(&description.inputs, first_tensor, temporary) ||
            !shift_list(&description.outputs, first_tensor, temporary)) {
            return FAIL_OUT_OF_MEMORY(error);
        }
        TRY(graph_add_node(clone, node->descriptor, &description, error));
        struct graph_node *copy = &clone->nodes[clone->node_count - 1];
        if (node->descriptor != NULL) {
            memcpy(copy->attributes, node->attributes, node->descriptor->attribute_bytes);
        }
        copy->unsupported = node->unsupported;
        copy->is_removed = node->is_removed;
    }
    for (size_t index = 0; index < source->ordering_count; index++) {
        const struct ordering_edge edge = source->orderings[index];
        TRY(tarsia_graph_add_ordering(clone, first_node + edge.before, first_node + edge.after,
                                      error));
    }
    return TARSIA_OK;
}

tarsia_status graph_append(const tarsia_graph *source, tarsia_graph *target,
                           struct region *temporary, tarsia_error *error) {
    TRY(graph_reserve(target, target->tensor_count + source->tensor_count,
                      target->node_count + source->node_count, error));
    TRY(copy_tensors(source, target, error));
    return copy_nodes(source, target, temporary, error);
}

// Each will be given an empty one.
static size_t count_nodes_without_outputs(const tarsia_graph *graph) {
    size_t count = 0;
    for (size_t index = 0; index < graph->node_count; index++) {
        count += graph->nodes[index].description.outputs.count == 0;
    }
    return count;
}

tarsia_status graph_copy_into(const tarsia_graph *source, tarsia_graph *clone,
                              tarsia_error *error) {
    clone->number = source->number;
    TRY(graph_reserve(clone, source->tensor_count + count_nodes_without_outputs(source), 0, error));
    TRY(graph_append(source, clone, NULL, error));
    return tarsia_graph_set_interface(clone, source->inputs, source->outputs, error);
}

tarsia_status graph_clone(const tarsia_graph *source, tarsia_graph **clone, tarsia_error *error) {
    TRY(tarsia_graph_create(&source->family->region.allocator, clone, error));
    (*clone)->family->model = source->family;
    const tarsia_status status = graph_copy_into(source, *clone, error);
    if (status != TARSIA_OK) {
        tarsia_graph_destroy(*clone);
        *clone = NULL;
    }
    return status;
}
