// Finds the nodes that keep gradients from the selected parameters, and what could be trained.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "train/candidates.h"
#include "train/inlining.h"
#include "train/rules.h"

enum {
    // Of each operator, so that all operators fit the message.
    MOST_LISTED_NODES = 4
};

static bool is_like(const tarsia_graph *graph, int32_t node, int32_t other) {
    return strcmp(graph->nodes[node].description.operator_name,
                  graph->nodes[other].description.operator_name) == 0;
}

static void list_operator(const tarsia_graph *graph, const bool *is_in_the_way, int32_t first,
                          tarsia_error *error) {
    size_t count = 0;
    error_append(error, " %s (node", graph->nodes[first].description.operator_name);
    for (int32_t node = first; graph_has_node(graph, node); node++) {
        if (is_in_the_way[node] && is_like(graph, node, first) && ++count <= MOST_LISTED_NODES) {
            error_append(error, "%s %d", node == first ? "" : ",", (int)node);
        }
    }
    if (count > MOST_LISTED_NODES) {
        error_append(error, " and %zu more", count - MOST_LISTED_NODES);
    }
    error_append(error, ")");
}

static void list_nodes(const tarsia_graph *graph, const bool *is_in_the_way, tarsia_error *error) {
    const char *separator = "";
    for (int32_t node = 0; graph_has_node(graph, node); node++) {
        int32_t first = 0;
        while (is_in_the_way[node] && !(is_in_the_way[first] && is_like(graph, first, node))) {
            first++;
        }
        if (is_in_the_way[node] && first == node) {
            error_append(error, "%s", separator);
            list_operator(graph, is_in_the_way, node, error);
            separator = ",";
        }
    }
}

// What lies between a tensor or a node and the outputs. Of several paths, the worst counts.
enum path {
    PATH_NONE,
    PATH_CLEAR,
    PATH_BLOCKED,
};

struct search {
    const tarsia_graph *graph;
    bool *varies; // for each tensor: whether it follows a selected parameter
    enum path *tensor_paths;
    enum path *node_paths; // the node itself included
    bool *is_in_the_way;
};

static enum path worse(enum path first, enum path second) {
    return first > second ? first : second;
}

static void visit(const struct search *search, int32_t id) {
    const tarsia_graph *graph = search->graph;
    const struct graph_node *node = &graph->nodes[id];
    const tarsia_id_list inputs = node->description.inputs;
    const tarsia_id_list outputs = node->description.outputs;
    enum path path = PATH_NONE;
    for (size_t index = 0; index < outputs.count; index++) {
        path = worse(path, search->tensor_paths[outputs.ids[index]]);
    }
    if (path == PATH_NONE) {
        return;
    }
    const struct gradient_rule *rule = gradient_rule_of(node->descriptor);
    const bool is_inlined = call_is_inlined(graph, node);
    const bool is_clear = is_inlined || node_is_derivable(graph, rule, node, NULL);
    search->node_paths[id] = is_clear ? path : PATH_BLOCKED;
    search->is_in_the_way[id] |= !is_clear && search->varies[outputs.ids[0]] &&
                                 !node_is_derivable(graph, rule, node, search->varies);
    for (size_t input = 0; input < inputs.count; input++) {
        if (input_has_gradient(graph, rule, node, input)) {
            enum path *own = &search->tensor_paths[inputs.ids[input]];
            *own = worse(*own, search->node_paths[id]);
        }
    }
}

// The largest last_operators that would work, or 0 if none would.
static size_t most_last_operators(const struct search *search,
                                  const struct candidates *candidates) {
    size_t least = SIZE_MAX;
    size_t most = SIZE_MAX;
    for (size_t index = 0; index < candidates->count; index++) {
        const struct candidate *candidate = &candidates->items[index];
        const tarsia_parameter *parameter = &candidate->parameter.description;
        least = parameter->is_fresh ? least : min_size(least, candidate->operators_after);
        if (candidate->is_quantized || search->node_paths[parameter->node] == PATH_BLOCKED) {
            most = min_size(most, candidate->operators_after);
        }
    }
    return most > least ? most : 0;
}

static tarsia_status refuse(const struct trainee *trainee, const struct search *search,
                            const struct candidates *candidates, tarsia_error *error) {
    const size_t most = most_last_operators(search, candidates);
    if (most != 0) {
        error_format(error, TARSIA_UNSUPPORTED, "at most the last %zu operators can be trained",
                     most);
    } else {
        error_format(error, TARSIA_UNSUPPORTED, "only %s fresh head can be trained",
                     has_fresh_head(trainee) ? "the" : "a");
    }
    error_append(error, ": expected a gradient for every trainable parameter, found quantised or "
                        "non-differentiable nodes in the way:");
    list_nodes(trainee->graph, search->is_in_the_way, error);
    return TARSIA_UNSUPPORTED;
}

tarsia_status candidates_check_gradients(const struct trainee *trainee,
                                         const struct candidates *candidates, struct region *region,
                                         tarsia_error *error) {
    const tarsia_graph *graph = trainee->graph;
    const struct search search = {
        .graph = graph,
        .varies = region_allocate(region, graph->tensor_count, sizeof(bool)),
        .tensor_paths = region_allocate(region, graph->tensor_count, sizeof(enum path)),
        .node_paths = region_allocate(region, graph->node_count, sizeof(enum path)),
        .is_in_the_way = region_allocate(region, graph->node_count, sizeof(bool)),
    };
    if (search.varies == NULL || search.tensor_paths == NULL || search.node_paths == NULL ||
        search.is_in_the_way == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < candidates->count; index++) {
        const struct candidate *candidate = &candidates->items[index];
        const int32_t node = candidate->parameter.description.node;
        search.varies[graph->nodes[node].description.outputs.ids[0]] |= candidate->is_selected;
        search.is_in_the_way[node] |= candidate->is_selected && candidate->is_quantized;
    }
    mark_downstream(graph, search.varies);
    for (size_t index = 0; index < trainee->outputs.count; index++) {
        search.tensor_paths[trainee->outputs.ids[index]] = PATH_CLEAR;
    }
    for (size_t position = graph->order.count; position > 0; position--) {
        visit(&search, graph->order.ids[position - 1]);
    }
    for (int32_t node = 0; graph_has_node(graph, node); node++) {
        if (search.is_in_the_way[node]) {
            return refuse(trainee, &search, candidates, error);
        }
    }
    return TARSIA_OK;
}
