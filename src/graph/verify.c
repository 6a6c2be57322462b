#include "graph/verifier.h"

#include <string.h>

#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/order.h"
#include "graph/shape.h"

// Enough for the longest operand that describes a shape: a pad's two amounts for each axis.
static const size_t largest_shape_operand = (size_t)2 * TARSIA_MAX_RANK;

// ---- Edges ----

static bool has_source(const struct graph_tensor *tensor) {
    return tensor->producer != TARSIA_NONE || tensor->is_input || tensor_is_state(tensor) ||
           tensor->description.data != NULL || tarsia_tensor_bytes(&tensor->description) == 0;
}

static tarsia_status check_source(const tarsia_graph *graph, int32_t id, tarsia_error *error) {
    const struct graph_tensor *tensor = &graph->tensors[id];
    if (!has_source(tensor)) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected tensor %d ('%s') to be an input, a constant or a node's output, "
                    "found nothing that gives it a value",
                    (int)id, tensor->description.name);
    }
    return TARSIA_OK;
}

static tarsia_status check_writers(const tarsia_graph *graph, tarsia_error *error) {
    for (size_t id = 0; id < graph->tensor_count; id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        const bool is_constant = tensor_known_value(tensor) != NULL && !tensor->is_derived;
        if (tensor->producer != TARSIA_NONE && (tensor->is_input || is_constant)) {
            error_format(error, TARSIA_INVALID_MODEL,
                         "expected a tensor that may be written, found %s",
                         is_constant ? "a constant" : "a graph input");
            graph_add_node_context(graph, tensor->producer, error);
            return TARSIA_INVALID_MODEL;
        }
    }
    for (size_t index = 0; index < graph->outputs.count; index++) {
        TRY(check_source(graph, graph->outputs.ids[index], error));
    }
    return TARSIA_OK;
}

static tarsia_status check_counts(const struct graph_node *node, tarsia_error *error) {
    const struct operator_descriptor *descriptor = node->descriptor;
    const size_t inputs = node->description.inputs.count;
    if (inputs < descriptor->min_inputs || inputs > descriptor->max_inputs) {
        const bool too_few = inputs < descriptor->min_inputs;
        const char *limit = too_few ? "at least " : "at most ";
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s%zu inputs, found %zu",
                    descriptor->min_inputs == descriptor->max_inputs ? "" : limit,
                    (size_t)(too_few ? descriptor->min_inputs : descriptor->max_inputs), inputs);
    }
    if (descriptor->output_count != ANY_COUNT &&
        node->description.outputs.count != descriptor->output_count) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %zu outputs, found %zu",
                    (size_t)descriptor->output_count, node->description.outputs.count);
    }
    return TARSIA_OK;
}

static tarsia_status check_edges(const tarsia_graph *graph, int32_t id, tarsia_error *error) {
    const struct graph_node *node = &graph->nodes[id];
    const struct operator_descriptor *descriptor = node->descriptor;
    TRY(check_counts(node, error));
    for (size_t index = 0; index < node->description.inputs.count; index++) {
        const int32_t input = node->description.inputs.ids[index];
        if (input == TARSIA_NONE) {
            if (index < descriptor->min_inputs || descriptor->max_inputs == ANY_COUNT) {
                return FAIL(error, TARSIA_INVALID_MODEL, "expected input %zu, found none", index);
            }
            continue;
        }
        TRY(check_source(graph, input, error));
        if (graph->tensors[input].producer == id &&
            (descriptor->traits & (OPERATOR_ELEMENTWISE | OPERATOR_UPDATES_STATE)) == 0) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "input %zu is also the output, which only element-wise operators allow",
                        index);
        }
    }
    return TARSIA_OK;
}

// ---- Shapes ----

static bool are_known(uint32_t inputs, const struct operator_call *call) {
    for (size_t index = 0; index < call->input_count && inputs != 0; index++, inputs >>= 1) {
        const struct operand *input = &call->inputs[index];
        if ((inputs & 1U) != 0 && input->tensor != NULL && input->data == NULL &&
            tarsia_shape_elements(&input->tensor->shape) != 0) {
            return false;
        }
    }
    return true;
}

static bool can_infer(const struct operator_descriptor *descriptor,
                      const struct operator_call *call) {
    for (size_t index = 0; index < call->input_count; index++) {
        const tarsia_tensor *input = call->inputs[index].tensor;
        if (input != NULL && (input->flags & TARSIA_TENSOR_DYNAMIC) != 0) {
            return false;
        }
    }
    return are_known(descriptor->static_inputs, call) &&
           are_known(operator_static_inputs(descriptor, call), call);
}

tarsia_status verifier_set_shape(struct graph_tensor *tensor, const tarsia_shape *shape,
                                 tarsia_error *error) {
    tarsia_tensor inferred = tensor->description;
    if (tensor_is_state(tensor) && !shape_equal(shape, &inferred.shape)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected the state's shape %s, found %s",
                    shape_text(&inferred.shape).text, shape_text(shape).text);
    }
    inferred.shape = *shape;
    TRY(tensor_check(&inferred, error));
    tensor->description = inferred;
    return TARSIA_OK;
}

tarsia_status verifier_set_dynamic(struct graph_tensor *tensor, tarsia_error *error) {
    if (tensor_is_state(tensor)) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected state of a known shape, found one that depends on data");
    }
    tensor->description.flags |= TARSIA_TENSOR_DYNAMIC;
    tensor->description.shape = EMPTY_SHAPE;
    return TARSIA_OK;
}

// Until the shapes are final, the file's word for them stands.
static tarsia_status defer_node(struct verifier *verifier, struct graph_node *node,
                                enum certainty *certainty, tarsia_error *error) {
    if (verifier->shapes != SHAPES_FINAL || *certainty == UNINFERRED) {
        *certainty = UNINFERRED;
        return TARSIA_OK;
    }
    node->is_dynamic = true;
    for (size_t index = 0; index < node->description.outputs.count; index++) {
        TRY(verifier_set_dynamic(&verifier->graph->tensors[node->description.outputs.ids[index]],
                                 error));
    }
    return TARSIA_OK;
}

// Shape arithmetic may pass through any type, as in scaling a size or comparing two.
static bool computes_shapes(const tarsia_graph *graph, const tarsia_node *node) {
    bool is_likely = false;
    for (size_t index = 0; index < node->inputs.count; index++) {
        is_likely |= node->inputs.ids[index] != TARSIA_NONE &&
                     graph->tensors[node->inputs.ids[index]].is_derived;
    }
    for (size_t index = 0; index < node->outputs.count; index++) {
        const tarsia_tensor *output = &graph->tensors[node->outputs.ids[index]].description;
        if (tarsia_shape_elements(&output->shape) > largest_shape_operand) {
            return false;
        }
        is_likely |= output->type == TARSIA_INT32 || output->type == TARSIA_INT64 ||
                     output->type == TARSIA_BOOL;
    }
    return is_likely;
}

// After a resize, a constant that was made for the old shape is the likely cause of an objection.
static void blame_constant(const tarsia_graph *graph, const struct graph_node *node,
                           tarsia_error *error) {
    for (size_t index = 0; index < node->description.inputs.count; index++) {
        const int32_t id = node->description.inputs.ids[index];
        if (id == TARSIA_NONE || tensor_known_value(&graph->tensors[id]) == NULL) {
            continue;
        }
        const tarsia_tensor *constant = &graph->tensors[id].description;
        const size_t count = tarsia_shape_elements(&constant->shape);
        error_append(error, "; the constant '%.100s' (input %zu, ", constant->name, index);
        if (constant->type == TARSIA_INT32 && count != 0 && count <= largest_shape_operand) {
            for (size_t element = 0; element < count; element++) {
                error_append(error, "%s%d", element == 0 ? "[" : ", ",
                             (int)((const int32_t *)constant->data)[element]);
            }
            error_append(error, "]");
        } else {
            error_append(error, "of shape %s", shape_text(&constant->shape).text);
        }
        error_append(error, ") is baked into the model, and does not follow the new input shape");
        return;
    }
    if ((node->descriptor->traits & OPERATOR_VIEW) != 0) {
        error_append(
            error,
            "; its attribute is baked into the model, and does not follow the new input shape");
    }
}

static tarsia_status infer_node(struct verifier *verifier, int32_t id, enum certainty *certainty,
                                tarsia_error *error) {
    tarsia_graph *graph = verifier->graph;
    struct graph_node *node = &graph->nodes[id];
    const tarsia_id_list outputs = node->description.outputs;
    struct operator_call call;
    TRY(graph_node_call(graph, id, &verifier->temporary, &call, error));
    if (!can_infer(node->descriptor, &call)) {
        return defer_node(verifier, node, certainty, error);
    }
    tarsia_shape *shapes = region_allocate(&verifier->temporary, outputs.count, sizeof(*shapes));
    if (shapes == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    const tarsia_status status = node->descriptor->infer(&call, shapes, error);
    if (status == TARSIA_INVALID_MODEL && graph->family->is_resized &&
        !graph_model_family(graph)->has_symbolic_shapes) {
        blame_constant(graph, node, error);
    }
    TRY(status);
    for (size_t index = 0; index < outputs.count; index++) {
        TRY(verifier_set_shape(&graph->tensors[outputs.ids[index]], &shapes[index], error));
    }
    node->macs = node->descriptor->macs != NULL ? node->descriptor->macs(&call) : 0;
    if (computes_shapes(graph, &node->description) && graph_can_evaluate(graph, id)) {
        return graph_evaluate(graph, id, &verifier->temporary, error);
    }
    return TARSIA_OK;
}

static tarsia_status infer_any_node(struct verifier *verifier, int32_t id,
                                    enum certainty *certainty, tarsia_error *error) {
    if (verifier->graph->nodes[id].descriptor->control == CONTROL_NONE) {
        return infer_node(verifier, id, certainty, error);
    }
    if (verifier->shapes == SHAPES_FINAL) {
        return infer_control_node(verifier, id, certainty, error);
    }
    *certainty = UNINFERRED;
    return TARSIA_OK;
}

static enum certainty worst_input(const struct verifier *verifier, tarsia_id_list inputs) {
    enum certainty worst = CERTAIN;
    for (size_t index = 0; index < inputs.count; index++) {
        if (inputs.ids[index] != TARSIA_NONE && verifier->certainties[inputs.ids[index]] > worst) {
            worst = verifier->certainties[inputs.ids[index]];
        }
    }
    return worst;
}

// After an unchecked node the shapes are only the file's word, so a mismatch proves nothing. A file
// with symbolic shapes gives no word, on placeholders or on the types after such a node.
static bool is_conclusive(const tarsia_graph *graph, tarsia_status status,
                          enum certainty certainty) {
    const bool is_unsupported = status == TARSIA_UNSUPPORTED;
    return graph_model_family(graph)->has_symbolic_shapes
               ? is_unsupported && certainty != UNINFERRED
               : is_unsupported || certainty != UNINFERRED;
}

// Infers a node, and decides whether an objection condemns the graph or only the node. `certainty`
// comes in as that of the inputs and goes out as that of the outputs.
static tarsia_status judge_node(struct verifier *verifier, int32_t id, enum certainty *certainty,
                                tarsia_error *error) {
    TRY(check_edges(verifier->graph, id, error));
    if (verifier->graph->nodes[id].descriptor->control != CONTROL_NONE) {
        TRY(check_control_node(verifier->graph, id, error));
    }
    tarsia_error objection;
    const tarsia_status status = infer_any_node(verifier, id, certainty, &objection);
    if (status == TARSIA_OK) {
        return TARSIA_OK;
    }
    const bool is_excused = (status == TARSIA_INVALID_MODEL || status == TARSIA_INVALID_ARGUMENT) &&
                            *certainty != CERTAIN;
    if (status != TARSIA_UNSUPPORTED && !is_excused) {
        return FAIL(error, status, "%s", objection.message);
    }
    if (is_conclusive(verifier->graph, status, *certainty)) {
        struct graph_node *node = &verifier->graph->nodes[id];
        node->objection = region_copy_text(graph_region(verifier->graph), objection.message,
                                           strlen(objection.message));
        if (node->objection == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
    }
    *certainty = UNINFERRED;
    return TARSIA_OK;
}

static tarsia_status verify_node(struct verifier *verifier, int32_t id, tarsia_error *error) {
    struct graph_node *node = &verifier->graph->nodes[id];
    node->objection = NULL;
    node->macs = 0;
    enum certainty certainty = UNINFERRED;
    if (node->descriptor != NULL && node->unsupported == NULL && !node->is_removed) {
        certainty = worst_input(verifier, node->description.inputs);
        TRY(judge_node(verifier, id, &certainty, error));
    }
    for (size_t index = 0; index < node->description.outputs.count; index++) {
        verifier->certainties[node->description.outputs.ids[index]] = certainty;
    }
    return TARSIA_OK;
}

static tarsia_status verify_nodes(struct verifier *verifier, tarsia_error *error) {
    tarsia_graph *graph = verifier->graph;
    TRY(check_writers(graph, error));
    TRY(graph_sort(graph, &verifier->temporary, error));
    verifier->certainties =
        region_allocate(&verifier->temporary, graph->tensor_count, sizeof(enum certainty));
    if (verifier->certainties == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    const bool is_root = graph == graph->family->subgraphs[0];
    for (size_t index = 0; index < graph->inputs.count; index++) {
        const int32_t input = graph->inputs.ids[index];
        const bool is_placeholder = !is_root || graph->tensors[input].description.dynamic_axes != 0;
        verifier->certainties[input] = verifier->shapes != SHAPES_FINAL && is_placeholder
                                           ? PROVISIONAL
                                           : verifier->input_certainty;
    }
    for (size_t index = 0; index < graph->order.count; index++) {
        const tarsia_status status = verify_node(verifier, graph->order.ids[index], error);
        if (status != TARSIA_OK) {
            graph_add_node_context(graph, graph->order.ids[index], error);
            return status;
        }
    }
    verifier->has_unchecked_output = worst_input(verifier, graph->outputs) == UNINFERRED;
    return TARSIA_OK;
}

tarsia_status verifier_run(struct verifier *verifier, tarsia_error *error) {
    verifier->temporary = graph_temporary_region(verifier->graph);
    const tarsia_status status = verify_nodes(verifier, error);
    region_release(&verifier->temporary);
    return status;
}

tarsia_status graph_verify(tarsia_graph *graph, enum verify_shapes shapes, tarsia_error *error) {
    return verifier_run(&(struct verifier){.graph = graph, .shapes = shapes}, error);
}

tarsia_status tarsia_graph_verify(tarsia_graph *graph, tarsia_error *error) {
    REQUIRE_ARGUMENT(graph, error);
    for (size_t index = 0; index < graph->family->subgraph_count; index++) {
        const tarsia_status status =
            graph_verify(graph->family->subgraphs[index], SHAPES_PROVISIONAL, error);
        if (status != TARSIA_OK) {
            if (index != 0) {
                error_add_context(error, "subgraph %zu", index);
            }
            return status;
        }
    }
    return TARSIA_OK;
}
