// Shapes through calls and variables. Each call gets its own copy of the subgraph, with the shapes
// and constants of its arguments, so that a callee is compiled like any other graph.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/control.h"
#include "graph/shape.h"
#include "graph/verifier.h"

enum {
    // A file may make its subgraphs call each other without end, or twice each.
    DEEPEST_CALL = 16,
    // Each has an allowance, and so much more for each subgraph or byte of the model's own.
    COPY_ALLOWANCE = 4096,
    COPIES_PER_SUBGRAPH = 4,
    UNFOLDING_ALLOWANCE = 64 << 20,
    UNFOLDING_PER_BYTE = 16,
};

struct call_site {
    struct verifier *verifier;
    struct graph_node *node;
    tarsia_id_list arguments;
    enum certainty certainty;
    // For a loop, and otherwise NULL:
    const tarsia_graph *body;
    bool *changes_shape; // for each argument
};

static struct graph_tensor *argument_at(const struct call_site *site, size_t index) {
    return &site->verifier->graph->tensors[site->arguments.ids[index]];
}

static struct graph_tensor *output_at(const struct call_site *site, size_t index) {
    return &site->verifier->graph->tensors[site->node->description.outputs.ids[index]];
}

static const tarsia_graph *model_callee(const struct call_site *site, size_t place) {
    const struct call_attributes *attributes = site->node->attributes;
    return graph_model_family(site->verifier->graph)->subgraphs[attributes->subgraphs[place]];
}

static const struct graph_tensor *result_at(const struct call_site *site, size_t place,
                                            size_t index) {
    const tarsia_graph *callee =
        site->verifier->graph->family->subgraphs[site->node->callees[place]];
    return &callee->tensors[callee->outputs.ids[index]];
}

static tarsia_status pass_argument(const struct call_site *site, size_t index,
                                   struct graph_tensor *input, tarsia_error *error) {
    const struct graph_tensor *argument = argument_at(site, index);
    input->description.data = NULL;
    if (tensor_is_dynamic(argument) || (site->body != NULL && site->changes_shape[index])) {
        return verifier_set_dynamic(input, error);
    }
    TRY(verifier_set_shape(input, &argument->description.shape, error));
    if (tensor_known_value(argument) != NULL &&
        (site->body == NULL || is_loop_invariant(site->body, index))) {
        input->description.data = argument->description.data;
        input->description.data_bytes = argument->description.data_bytes;
        input->is_derived = argument->is_derived;
        input->is_input = false;
    }
    return TARSIA_OK;
}

static tarsia_status check_inputs_are_plain(tarsia_graph *callee, tarsia_error *error) {
    // Clearing each mark in turn shows a tensor that is listed twice.
    size_t plain = 0;
    for (size_t index = 0; index < callee->inputs.count; index++) {
        struct graph_tensor *input = &callee->tensors[callee->inputs.ids[index]];
        plain += input->is_input && !tensor_is_state(input) && input->producer == TARSIA_NONE;
        input->is_input = false;
    }
    for (size_t index = 0; index < callee->inputs.count; index++) {
        callee->tensors[callee->inputs.ids[index]].is_input = true;
    }
    if (plain != callee->inputs.count) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected distinct inputs that are not state, found others");
    }
    return TARSIA_OK;
}

static tarsia_status count_copy(const struct verifier *verifier, tarsia_error *error) {
    struct graph_family *program = verifier->graph->family;
    const struct graph_family *model = graph_model_family(verifier->graph);
    const size_t most_copies = COPY_ALLOWANCE + COPIES_PER_SUBGRAPH * model->subgraph_count;
    if (verifier->depth == DEEPEST_CALL || program->copy_count++ >= most_copies) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected at most %zu calls, nested at most %d deep, found more or a recursion",
                    most_copies, DEEPEST_CALL);
    }
    const size_t most_bytes =
        saturating_add(UNFOLDING_ALLOWANCE,
                       saturating_multiply(model->region.allocated_bytes, UNFOLDING_PER_BYTE));
    if (program->region.allocated_bytes > most_bytes) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected calls that unfold to at most %zu bytes of graph, found more",
                    most_bytes);
    }
    return TARSIA_OK;
}

static tarsia_status copy_callee(struct call_site *site, size_t place, tarsia_error *error) {
    tarsia_graph *graph = site->verifier->graph;
    TRY(count_copy(site->verifier, error));
    site->node->callees[place] = (int32_t)graph->family->subgraph_count;
    tarsia_graph *callee = NULL;
    TRY(tarsia_graph_add_subgraph(graph, &callee, error));
    TRY(graph_copy_into(model_callee(site, place), callee, error));
    TRY(check_inputs_are_plain(callee, error));
    for (size_t index = 0; index < site->arguments.count; index++) {
        TRY(pass_argument(site, index, &callee->tensors[callee->inputs.ids[index]], error));
    }
    struct verifier verifier = {callee, SHAPES_FINAL, site->certainty,
                                .depth = site->verifier->depth + 1};
    TRY(verifier_run(&verifier, error));
    site->certainty = verifier.has_unchecked_output ? UNINFERRED : site->certainty;
    for (int32_t node = 0; graph_has_node(callee, node); node++) {
        site->node->macs += callee->nodes[node].macs;
    }
    return TARSIA_OK;
}

static tarsia_status specialise(struct call_site *site, size_t place, tarsia_error *error) {
    const tarsia_status status = copy_callee(site, place, error);
    if (status != TARSIA_OK && site->verifier->depth < 2) {
        error_add_context(error, "subgraph %zu", model_callee(site, place)->number);
    }
    return status;
}

static bool have_one_shape(const struct graph_tensor *first, const struct graph_tensor *second) {
    return !tensor_is_dynamic(first) && !tensor_is_dynamic(second) &&
           shape_equal(&first->description.shape, &second->description.shape);
}

// The two places are the same unless either of two branches may run.
static tarsia_status take_results(const struct call_site *site, size_t first, size_t second,
                                  tarsia_error *error) {
    for (size_t index = 0; index < site->node->description.outputs.count; index++) {
        const struct graph_tensor *result = result_at(site, first, index);
        TRY(have_one_shape(result, result_at(site, second, index))
                ? verifier_set_shape(output_at(site, index), &result->description.shape, error)
                : verifier_set_dynamic(output_at(site, index), error));
    }
    return TARSIA_OK;
}

// Each branch may be meant for other shapes. One that does not suit these fails if it is taken.
static tarsia_status infer_both_branches(struct call_site *site, tarsia_error *error) {
    tarsia_graph *graph = site->verifier->graph;
    for (size_t place = 0; place < MOST_CALLEES; place++) {
        const size_t subgraph_count = graph->family->subgraph_count;
        tarsia_error cause;
        const tarsia_status status = specialise(site, place, &cause);
        if (status == TARSIA_OK) {
            continue;
        }
        if (status != TARSIA_INVALID_MODEL || site->node->misfit != NULL) {
            return FAIL(error, status, "%s",
                        site->node->misfit != NULL ? site->node->misfit : cause.message);
        }
        graph->family->subgraph_count = subgraph_count;
        site->node->callees[place] = 0;
        site->node->misfit =
            region_copy_text(graph_region(graph), cause.message, strlen(cause.message));
        if (site->node->misfit == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
    }
    const int32_t *callees = site->node->callees;
    return take_results(site, callees[CALLEE_THEN] != 0 ? CALLEE_THEN : CALLEE_ELSE,
                        callees[CALLEE_ELSE] != 0 ? CALLEE_ELSE : CALLEE_THEN, error);
}

// A condition that is known selects its branch now.
static tarsia_status infer_if(struct call_site *site, tarsia_error *error) {
    const struct graph_tensor *condition = argument_at(site, 0);
    const uint8_t *known = tensor_known_value(condition);
    if (!tensor_is_dynamic(condition) &&
        tarsia_shape_elements(&condition->description.shape) != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a condition of one element, found %s",
                    shape_text(&condition->description.shape).text);
    }
    site->arguments = (tarsia_id_list){site->arguments.ids + 1, site->arguments.count - 1};
    site->node->misfit = NULL;
    if (known == NULL) {
        return infer_both_branches(site, error);
    }
    const size_t place = *known == 0 ? CALLEE_ELSE : CALLEE_THEN;
    TRY(specialise(site, place, error));
    return take_results(site, place, place, error);
}

// Copies the body until the values that it takes to keep their shapes are those that do.
static tarsia_status settle_body(struct call_site *site, tarsia_error *error) {
    struct graph_family *family = site->verifier->graph->family;
    const size_t subgraph_count = family->subgraph_count;
    for (bool is_settled = false; !is_settled;) {
        family->subgraph_count = subgraph_count;
        site->node->macs = 0;
        TRY(specialise(site, CALLEE_BODY, error));
        is_settled = true;
        for (size_t index = 0; index < site->arguments.count && site->certainty != UNINFERRED;
             index++) {
            if (!site->changes_shape[index] &&
                !have_one_shape(argument_at(site, index), result_at(site, CALLEE_BODY, index))) {
                site->changes_shape[index] = true;
                is_settled = false;
            }
        }
    }
    return TARSIA_OK;
}

static tarsia_status infer_while(struct call_site *site, tarsia_error *error) {
    site->body = model_callee(site, CALLEE_BODY);
    site->changes_shape =
        region_allocate(&site->verifier->temporary, site->arguments.count, sizeof(bool));
    if (site->changes_shape == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < site->arguments.count; index++) {
        site->changes_shape[index] = tensor_is_dynamic(argument_at(site, index));
    }
    TRY(settle_body(site, error));
    TRY(specialise(site, CALLEE_CONDITION, error));
    const struct graph_tensor *condition = result_at(site, CALLEE_CONDITION, 0);
    if (!tensor_is_dynamic(condition) &&
        tarsia_shape_elements(&condition->description.shape) != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a condition of one element, found %s",
                    shape_text(&condition->description.shape).text);
    }
    for (size_t index = 0; index < site->arguments.count; index++) {
        struct graph_tensor *output = output_at(site, index);
        // Weights that are only passed through need no copy.
        const bool is_idle = is_loop_invariant(site->body, index) && !tensor_is_needed(output);
        TRY(site->changes_shape[index] || is_idle
                ? verifier_set_dynamic(output, error)
                : verifier_set_shape(output, &argument_at(site, index)->description.shape, error));
    }
    return TARSIA_OK;
}

static tarsia_status infer_handle(const struct call_site *site, tarsia_error *error) {
    tarsia_graph *graph = site->verifier->graph;
    const int32_t number = find_variable(graph_model_family(graph), site->node->attributes);
    struct graph_tensor *handle = output_at(site, 0);
    TRY(verifier_set_shape(handle, &(tarsia_shape){0}, error));
    handle->description.data = region_copy(graph_region(graph), &number, 1, sizeof(number));
    handle->description.data_bytes = sizeof(number);
    handle->is_derived = true;
    return handle->description.data == NULL ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}

static tarsia_status infer_read(const struct call_site *site, tarsia_error *error) {
    const struct graph_family *model = graph_model_family(site->verifier->graph);
    const struct graph_tensor *handle = argument_at(site, 0);
    const int32_t *number = tensor_known_value(handle);
    if (number == NULL || tarsia_shape_elements(&handle->description.shape) != 1 ||
        (size_t)*number >= model->variable_count || model->variables[*number].fixed == NULL) {
        return verifier_set_dynamic(output_at(site, 0), error);
    }
    return verifier_set_shape(output_at(site, 0), &model->variables[*number].fixed->shape, error);
}

static tarsia_status infer_site(struct call_site *site, tarsia_error *error) {
    switch (site->node->descriptor->control) {
    case CONTROL_IF:
        return infer_if(site, error);
    case CONTROL_WHILE:
        return infer_while(site, error);
    case CONTROL_VARIABLE_HANDLE:
        return infer_handle(site, error);
    case CONTROL_READ_VARIABLE:
        return infer_read(site, error);
    case CONTROL_ASSIGN_VARIABLE:
        return TARSIA_OK;
    default:
        TRY(specialise(site, 0, error));
        return take_results(site, 0, 0, error);
    }
}

tarsia_status infer_control_node(struct verifier *verifier, int32_t id, enum certainty *certainty,
                                 tarsia_error *error) {
    struct graph_node *node = &verifier->graph->nodes[id];
    struct call_site site = {verifier, node, node->description.inputs, .certainty = *certainty};
    const tarsia_status status = infer_site(&site, error);
    *certainty = site.certainty;
    return status;
}
