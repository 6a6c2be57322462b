// Inserts transfers and permutations where a tensor passes from one backend to another. Each form
// of a tensor is made once, from the nearest that there is, so a conversion and its inverse never
// both appear. That holds too where the inverse is a transpose of the model's, or of a caller's
// layout.
#include "base/error.h"
#include "ops/operators.h"
#include "passes/layout.h"
#include "passes/queries.h"
#include "passes/simplify.h"
#include "schedule/place.h"

const struct operator_descriptor operator_upload = {.name = "upload", .max_inputs = 1};
const struct operator_descriptor operator_download = {.name = "download", .max_inputs = 1};

// Gives NCHW bytes the NHWC shape by which a plug-in knows them, or their own again.
static const struct operator_descriptor operator_relabel = {
    .name = "relabel", .max_inputs = 1, .traits = OPERATOR_VIEW};

// Places are numbered as a node's `backend` is.
enum {
    HOST = 0
};

// The tensors that hold the value of one of the graph's own, or TARSIA_NONE.
struct forms {
    uint8_t home; // where it is computed
    int32_t at[PLACE_COUNT];
    int32_t channels_first; // on the host, with an NCHW shape
};

struct border {
    tarsia_graph *graph;
    const struct roster *roster;
    struct region *temporary;
    struct forms *forms;
    int32_t *order;
    size_t order_count;
    size_t order_capacity;
    tarsia_error *error;
};

// ---- Adding nodes ----

static tarsia_status add_tensor(struct border *border, tarsia_tensor tensor, int32_t *id) {
    *id = (int32_t)border->graph->tensor_count;
    return graph_add_tensor(border->graph, &tensor, TARSIA_NONE, border->error);
}

static tarsia_status append(struct border *border, int32_t node) {
    int32_t *order = region_grow(border->temporary, border->order, &border->order_capacity,
                                 border->order_count + 1, sizeof(*order));
    if (order == NULL) {
        return FAIL_OUT_OF_MEMORY(border->error);
    }
    border->order = order;
    order[border->order_count++] = node;
    return TARSIA_OK;
}

struct conversion {
    const struct operator_descriptor *descriptor;
    int32_t input;
    tarsia_tensor result;
    uint8_t backend;
    const tarsia_tensor *permutation; // for a transpose
};

// It writes `*output`, or if that is TARSIA_NONE a new tensor.
static tarsia_status convert(struct border *border, struct conversion conversion, int32_t *output) {
    tarsia_graph *graph = border->graph;
    int32_t inputs[2] = {conversion.input, TARSIA_NONE};
    if (*output == TARSIA_NONE) {
        TRY(add_tensor(border, conversion.result, output));
    }
    if (conversion.permutation != NULL) {
        TRY(add_tensor(border, *conversion.permutation, &inputs[1]));
    }
    const tarsia_node node = {.inputs = {inputs, conversion.permutation != NULL ? 2 : 1},
                              .outputs = {output, 1}};
    TRY(graph_add_node(graph, conversion.descriptor, &node, border->error));
    graph->nodes[graph->node_count - 1].backend = conversion.backend;
    return append(border, (int32_t)graph->node_count - 1);
}

// ---- Forms ----

static bool has_memory(const struct border *border, uint8_t place) {
    return place != HOST && plugin_has_memory(roster_plugin(border->roster, place));
}

static bool is_permuted(const struct border *border, uint8_t place, int32_t tensor) {
    return place != HOST && plugin_permutes(roster_plugin(border->roster, place),
                                            &border->graph->tensors[tensor].description);
}

// Where a node wants an operand.
static uint8_t place_for(const struct border *border, int32_t node, int32_t tensor) {
    const uint8_t backend = border->graph->nodes[node].backend;
    const bool is_apart = roster_plugin(border->roster, backend) != NULL &&
                          (has_memory(border, backend) || is_permuted(border, backend, tensor));
    return is_apart ? backend : HOST;
}

static bool is_host_transpose(const struct border *border, int32_t id,
                              const tarsia_tensor *permutation) {
    const tarsia_graph *graph = border->graph;
    if (id == TARSIA_NONE || graph->nodes[id].descriptor != &operator_transpose ||
        roster_plugin(border->roster, graph->nodes[id].backend) != NULL) {
        return false;
    }
    const int32_t *inputs = graph->nodes[id].description.inputs.ids;
    const struct graph_tensor *axes = &graph->tensors[inputs[1]];
    // A relabelling must be a view, which none of these can have.
    return !graph->nodes[id].is_dynamic && !tensor_is_state(&graph->tensors[inputs[0]]) &&
           tensor_known_value(&graph->tensors[inputs[0]]) == NULL &&
           !tensor_is_state(&graph->tensors[graph->nodes[id].description.outputs.ids[0]]) &&
           tensor_known_value(axes) != NULL && axes->description.type == permutation->type &&
           axes->description.data_bytes == permutation->data_bytes &&
           memcmp(axes->description.data, permutation->data, permutation->data_bytes) == 0;
}

// The caller finds these by their numbers, so those stay with the host's form.
static bool is_callers(const struct border *border, int32_t tensor) {
    return border->graph->tensors[tensor].is_output || border->graph->tensors[tensor].is_kept;
}

// Brings a tensor from its plug-in to the host, in the layout that it has there.
static tarsia_status fetch(struct border *border, int32_t tensor) {
    struct forms *forms = &border->forms[tensor];
    const tarsia_tensor own = blank_copy(border->graph, tensor);
    struct conversion download = {&operator_download, forms->at[forms->home], own, forms->home, 0};
    if (!is_permuted(border, forms->home, tensor)) {
        forms->at[HOST] = is_callers(border, tensor) ? tensor : TARSIA_NONE;
        return convert(border, download, &forms->at[HOST]);
    }
    int32_t bytes = download.input;
    if (has_memory(border, forms->home)) {
        bytes = TARSIA_NONE;
        TRY(convert(border, download, &bytes));
    }
    const struct conversion relabel = {&operator_relabel, bytes, tensor_channels_first(own), 0, 0};
    return convert(border, relabel, &forms->channels_first);
}

// What is wanted elsewhere has been fetched.
static tarsia_status make_host_form(struct border *border, int32_t tensor) {
    struct forms *forms = &border->forms[tensor];
    if (forms->at[HOST] != TARSIA_NONE) {
        return TARSIA_OK;
    }
    forms->at[HOST] = is_callers(border, tensor) ? tensor : TARSIA_NONE;
    return convert(border,
                   (struct conversion){&operator_transpose, forms->channels_first,
                                       blank_copy(border->graph, tensor), HOST, &to_channels_last},
                   &forms->at[HOST]);
}

static tarsia_status make_channels_first(struct border *border, int32_t tensor) {
    struct forms *forms = &border->forms[tensor];
    const int32_t producer = border->graph->tensors[tensor].producer;
    if (forms->channels_first != TARSIA_NONE) {
        return TARSIA_OK;
    }
    if (is_host_transpose(border, producer, &to_channels_last)) {
        forms->channels_first = border->graph->nodes[producer].description.inputs.ids[0];
        return TARSIA_OK;
    }
    return convert(border,
                   (struct conversion){&operator_transpose, forms->at[HOST],
                                       tensor_channels_first(blank_copy(border->graph, tensor)),
                                       HOST, &to_channels_first},
                   &forms->channels_first);
}

static tarsia_status make_form(struct border *border, int32_t tensor, uint8_t place) {
    struct forms *forms = &border->forms[tensor];
    const tarsia_tensor own = blank_copy(border->graph, tensor);
    if (forms->at[place] != TARSIA_NONE) {
        return TARSIA_OK;
    }
    int32_t bytes = TARSIA_NONE;
    if (is_permuted(border, place, tensor)) {
        TRY(make_channels_first(border, tensor));
        TRY(convert(border,
                    (struct conversion){&operator_relabel, forms->channels_first, own, HOST, NULL},
                    &bytes));
    } else {
        TRY(make_host_form(border, tensor));
        bytes = forms->at[HOST];
    }
    if (!has_memory(border, place)) {
        forms->at[place] = bytes;
        return TARSIA_OK;
    }
    TRY(convert(border, (struct conversion){&operator_upload, bytes, own, place, NULL},
                &forms->at[place]));
    border->graph->tensors[forms->at[place]].device = place;
    return TARSIA_OK;
}

// ---- Nodes ----

static tarsia_status serve_inputs(struct border *border, int32_t node) {
    tarsia_graph *graph = border->graph;
    const tarsia_id_list inputs = graph->nodes[node].description.inputs;
    if (is_host_transpose(border, node, &to_channels_first)) {
        const int32_t ready = border->forms[inputs.ids[0]].channels_first;
        if (ready != TARSIA_NONE) {
            return graph_replace_operator(graph, node, &operator_relabel,
                                          (tarsia_id_list){&ready, 1}, "", border->error);
        }
    }
    for (size_t index = 0; index < inputs.count; index++) {
        const int32_t tensor = inputs.ids[index];
        if (tensor != TARSIA_NONE && tensor_known_value(&graph->tensors[tensor]) == NULL) {
            const uint8_t place = place_for(border, node, tensor);
            TRY(make_form(border, tensor, place));
            graph_replace_input(graph, node, index, border->forms[tensor].at[place]);
        }
    }
    return TARSIA_OK;
}

static bool is_wanted_elsewhere(const struct border *border, int32_t tensor) {
    const struct tensor_use *use = border->graph->tensors[tensor].uses;
    while (use != NULL && place_for(border, use->node, tensor) == border->forms[tensor].home) {
        use = use->next;
    }
    return use != NULL || is_callers(border, tensor);
}

// A result is fetched at once, so that its readers need not wait for the device's later work.
static tarsia_status settle_output(struct border *border, int32_t node, size_t index) {
    tarsia_graph *graph = border->graph;
    const int32_t tensor = graph->nodes[node].description.outputs.ids[index];
    struct forms *forms = &border->forms[tensor];
    const uint8_t home = place_for(border, node, tensor);
    if (home == HOST) {
        return TARSIA_OK;
    }
    forms->home = home;
    forms->at[HOST] = TARSIA_NONE;
    forms->at[home] = tensor;
    if (is_callers(border, tensor)) {
        TRY(add_tensor(border, blank_copy(border->graph, tensor), &forms->at[home]));
        graph_replace_output(graph, node, index, forms->at[home]);
    }
    graph->tensors[forms->at[home]].device = has_memory(border, home) ? home : HOST;
    if (is_wanted_elsewhere(border, tensor)) {
        TRY(fetch(border, tensor));
    }
    return is_callers(border, tensor) ? make_host_form(border, tensor) : TARSIA_OK;
}

static tarsia_status visit(struct border *border, int32_t node) {
    TRY(serve_inputs(border, node));
    TRY(append(border, node));
    for (size_t index = 0; index < border->graph->nodes[node].description.outputs.count; index++) {
        TRY(settle_output(border, node, index));
    }
    return TARSIA_OK;
}

tarsia_status insert_borders(const struct place_request *request, tarsia_error *error) {
    tarsia_graph *graph = request->graph;
    struct border border = {graph, request->roster, request->temporary, .error = error};
    border.forms = region_allocate(request->temporary, graph->tensor_count, sizeof(struct forms));
    if (border.forms == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (int32_t tensor = 0; graph_has_tensor(graph, tensor); tensor++) {
        border.forms[tensor].channels_first = TARSIA_NONE;
        for (size_t place = 0; place < PLACE_COUNT; place++) {
            border.forms[tensor].at[place] = place == HOST ? tensor : TARSIA_NONE;
        }
    }
    for (size_t position = 0; position < graph->order.count; position++) {
        if (!graph->nodes[graph->order.ids[position]].is_removed) {
            TRY(visit(&border, graph->order.ids[position]));
        }
    }
    const int32_t *order =
        region_copy(graph_region(graph), border.order, border.order_count, sizeof(*order));
    if (order == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    graph->order = (tarsia_id_list){order, border.order_count};
    graph_remove_dead_nodes(graph);
    return TARSIA_OK;
}
