// A graph's lifetime, tensors and interface.
#include "graph/graph.h"

#include <string.h>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/shape.h"

tarsia_status check_limit(size_t count, size_t most, const char *things, tarsia_error *error) {
    return count <= most ? TARSIA_OK
                         : FAIL(error, TARSIA_UNSUPPORTED, "expected at most %zu %s, found %zu",
                                most, things, count);
}

static tarsia_graph *add_subgraph(struct graph_family *family) {
    tarsia_graph **subgraphs =
        region_grow(&family->region, (void *)family->subgraphs, &family->subgraph_capacity,
                    family->subgraph_count + 1, sizeof(tarsia_graph *));
    if (subgraphs == NULL) {
        return NULL;
    }
    family->subgraphs = subgraphs;
    tarsia_graph *graph = region_allocate(&family->region, 1, sizeof(*graph));
    if (graph != NULL) {
        graph->family = family;
        graph->number = family->subgraph_count;
        subgraphs[family->subgraph_count++] = graph;
    }
    return graph;
}

tarsia_status tarsia_graph_create(const tarsia_allocator *allocator, tarsia_graph **graph,
                                  tarsia_error *error) {
    REQUIRE_ARGUMENT(graph, error);
    *graph = NULL;
    if (allocator != NULL) {
        REQUIRE_ARGUMENT(allocator->allocate, error);
        REQUIRE_ARGUMENT(allocator->release, error);
    }
    struct region region = region_make(allocator);
    struct graph_family *family = region_allocate(&region, 1, sizeof(*family));
    if (family == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    family->region = region;
    family->meter.lasting = &family->region;
    *graph = add_subgraph(family);
    if (*graph == NULL) {
        region_release(&family->region);
        return FAIL_OUT_OF_MEMORY(error);
    }
    return TARSIA_OK;
}

void tarsia_graph_destroy(tarsia_graph *graph) {
    if (graph != NULL && graph == graph->family->subgraphs[0]) {
        region_release(&graph->family->region);
    }
}

tarsia_status tarsia_graph_add_subgraph(tarsia_graph *graph, tarsia_graph **subgraph,
                                        tarsia_error *error) {
    REQUIRE_ARGUMENT(subgraph, error);
    *subgraph = NULL;
    REQUIRE_ARGUMENT(graph, error);
    TRY(check_limit(graph->family->subgraph_count + 1, MOST_SUBGRAPHS, "subgraphs", error));
    *subgraph = add_subgraph(graph->family);
    return *subgraph == NULL ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}

tarsia_status graph_reserve(tarsia_graph *graph, size_t tensor_count, size_t node_count,
                            tarsia_error *error) {
    TRY(check_limit(tensor_count, MOST_GRAPH_TENSORS, "tensors", error));
    TRY(check_limit(node_count, MOST_GRAPH_NODES, "nodes", error));
    struct graph_tensor *tensors =
        region_grow(graph_region(graph), graph->tensors, &graph->tensor_capacity, tensor_count,
                    sizeof(*tensors));
    if (tensors == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    graph->tensors = tensors;
    struct graph_node *nodes = region_grow(graph_region(graph), graph->nodes, &graph->node_capacity,
                                           node_count, sizeof(*nodes));
    if (nodes == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    graph->nodes = nodes;
    return TARSIA_OK;
}

static bool is_misaligned(const tarsia_tensor *tensor) {
    const size_t element_bytes = tarsia_type_bytes(tensor->type);
    return element_bytes > 1 && (uintptr_t)tensor->data % element_bytes != 0;
}

tarsia_status graph_add_tensor(tarsia_graph *graph, const tarsia_tensor *tensor, int32_t source,
                               tarsia_error *error) {
    TRY(tensor_check(tensor, error));
    TRY(graph_reserve(graph, graph->tensor_count + 1, 0, error));
    struct graph_tensor added = {
        .description = *tensor, .producer = TARSIA_NONE, .origin.source = source};
    for (size_t axis = 0; axis < TARSIA_MAX_RANK; axis++) {
        added.origin.axes[axis] = (uint8_t)axis;
    }
    added.description.flags &= ~(uint32_t)TARSIA_TENSOR_DYNAMIC;
    if (tensor->name == NULL) {
        added.description.name = "";
    }
    // A program's names are its model's.
    if (graph->family->model == NULL) {
        TRY(check_limit(strlen(added.description.name), MOST_TENSOR_NAME_BYTES, "bytes in a name",
                        error));
    }
    if (is_misaligned(tensor)) {
        added.description.data =
            region_copy(graph_region(graph), tensor->data, tensor->data_bytes, 1);
        if (added.description.data == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
    }
    graph->tensors[graph->tensor_count++] = added;
    return TARSIA_OK;
}

tarsia_status graph_check_tensor_list(const tarsia_graph *graph, tarsia_id_list list,
                                      const char *role, bool allow_none, tarsia_error *error) {
    TRY(check_limit(list.count, MOST_LISTED_TENSORS, "inputs or outputs", error));
    if (list.count != 0) {
        REQUIRE_ARGUMENT(list.ids, error);
    }
    for (size_t index = 0; index < list.count; index++) {
        const int32_t id = list.ids[index];
        if (!graph_has_tensor(graph, id) && !(allow_none && id == TARSIA_NONE)) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "%s %zu: expected one of the %zu tensors, found number %d", role, index,
                        graph->tensor_count, (int)id);
        }
    }
    return TARSIA_OK;
}

static void mark_interface(tarsia_graph *graph, bool mark) {
    for (size_t index = 0; index < graph->inputs.count; index++) {
        graph->tensors[graph->inputs.ids[index]].is_input = mark;
    }
    for (size_t index = 0; index < graph->outputs.count; index++) {
        graph->tensors[graph->outputs.ids[index]].is_output = mark;
    }
}

static tarsia_status check_unpacked(const tarsia_graph *graph, tarsia_id_list list,
                                    tarsia_error *error) {
    for (size_t index = 0; index < list.count; index++) {
        const tarsia_tensor *tensor = &graph->tensors[list.ids[index]].description;
        if (is_packed(tensor->type)) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected inputs and outputs of 8 bits or more, found %s in '%s'",
                        tarsia_type_name(tensor->type), tensor->name);
        }
    }
    return TARSIA_OK;
}

tarsia_status tarsia_graph_set_interface(tarsia_graph *graph, tarsia_id_list inputs,
                                         tarsia_id_list outputs, tarsia_error *error) {
    REQUIRE_ARGUMENT(graph, error);
    TRY(graph_check_tensor_list(graph, inputs, "graph input", false, error));
    TRY(graph_check_tensor_list(graph, outputs, "graph output", false, error));
    TRY(check_unpacked(graph, inputs, error));
    TRY(check_unpacked(graph, outputs, error));
    inputs.ids = region_copy(graph_region(graph), inputs.ids, inputs.count, sizeof(int32_t));
    outputs.ids = region_copy(graph_region(graph), outputs.ids, outputs.count, sizeof(int32_t));
    if (inputs.ids == NULL || outputs.ids == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    mark_interface(graph, false);
    graph->inputs = inputs;
    graph->outputs = outputs;
    mark_interface(graph, true);
    return TARSIA_OK;
}

bool any_tensor_has(const tarsia_graph *graph, tarsia_id_list tensors, uint32_t flags) {
    for (size_t index = 0; index < tensors.count; index++) {
        if (tensors.ids[index] != TARSIA_NONE &&
            (graph->tensors[tensors.ids[index]].description.flags & flags) != 0) {
            return true;
        }
    }
    return false;
}
