// Finds a subgraph's constants and ranges, and the nodes that cannot be quantised whatever their
// neighbours become.
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "graph/evaluate.h"
#include "ops/operators.h"
#include "quantize/quantizer.h"

static size_t element_count(const tarsia_graph *graph, int32_t tensor) {
    return tarsia_shape_elements(&graph->tensors[tensor].description.shape);
}

struct layer layer_of(const struct graph_node *node) {
    const tarsia_id_list inputs = node->description.inputs;
    const size_t place = node->descriptor == &operator_transpose_conv ? FILTER_INPUT + 1 : 0;
    const size_t bias = (place == 0 ? FILTER_INPUT : place) + 1;
    return (struct layer){place, bias, inputs.ids[place], inputs.ids[FILTER_INPUT],
                          bias < inputs.count ? inputs.ids[bias] : TARSIA_NONE};
}

int32_t channel_axis(const struct graph_node *node, const tarsia_shape *weights) {
    const bool is_last = node->descriptor == &operator_depthwise_conv_2d ||
                         node->descriptor == &operator_batch_matmul;
    return is_last ? weights->rank - 1 : 0;
}

// ---- Constants ----

// Such are the nodes that widen float16 or sparse weights. One that makes a constant larger stays,
// or the file would grow.
static bool can_fold(const tarsia_graph *graph, int32_t id) {
    const struct graph_node *node = &graph->nodes[id];
    const tarsia_id_list outputs = node->description.outputs;
    if ((node->descriptor->traits & OPERATOR_READS_SHAPES_ONLY) != 0 || outputs.count != 1 ||
        !graph_can_evaluate(graph, id)) {
        return false;
    }
    const tarsia_type type = graph->tensors[outputs.ids[0]].description.type;
    return (type == TARSIA_FLOAT32 || node->descriptor == &operator_densify) &&
           element_count(graph, outputs.ids[0]) <=
               element_count(graph, node->description.inputs.ids[0]);
}

static void set_values(struct quantizer *quantizer, int32_t tensor, const float *values) {
    quantizer->tensors[tensor].values = values;
    quantizer->tensors[tensor].seen =
        span_of_values(values, element_count(quantizer->graph, tensor));
}

static void find_values(struct quantizer *quantizer, int32_t tensor) {
    const void *values = tensor_known_value(&quantizer->graph->tensors[tensor]);
    if (values != NULL && is_float_tensor(quantizer->graph, tensor)) {
        set_values(quantizer, tensor, values);
    }
}

// A float layer may read float16 or integer weights directly.
static tarsia_status widen(struct quantizer *quantizer, int32_t tensor) {
    const struct graph_tensor *stored = &quantizer->graph->tensors[tensor];
    if (quantizer->tensors[tensor].values != NULL || tensor_known_value(stored) == NULL) {
        return TARSIA_OK;
    }
    const tarsia_tensor wide = {.type = TARSIA_FLOAT32, .shape = stored->description.shape};
    float *values = draft_allocate(&quantizer->export->drafter,
                                   element_count(quantizer->graph, tensor), sizeof(float));
    if (values == NULL) {
        return FAIL_OUT_OF_MEMORY(quantizer->export->error);
    }
    const struct operand input = {&stored->description, (void *)stored->description.data};
    const struct operand output = {&wide, values};
    const struct operator_call call = {
        .inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
    tarsia_shape shape;
    if (operator_dequantize.infer(&call, &shape, NULL) == TARSIA_OK &&
        operator_dequantize.run(&call, NULL) == TARSIA_OK) {
        set_values(quantizer, tensor, values);
    }
    return TARSIA_OK;
}

bool is_weight(const struct quantizer *quantizer, int32_t node, size_t input) {
    const struct graph_node *reader = &quantizer->graph->nodes[node];
    const int32_t tensor = reader->description.inputs.ids[input];
    const enum rule_form form = quantizer->nodes[node].rule->form;
    if (!is_float_tensor(quantizer->graph, tensor) || quantizer->tensors[tensor].values == NULL ||
        symmetric_grid(quantizer->tensors[tensor].seen, TARSIA_INT16).scale == 0 ||
        span_magnitude(quantizer->tensors[tensor].seen) > LARGEST_WEIGHT) {
        return false;
    }
    const bool has_matrices = form == FORM_MATRICES || reader->descriptor == &operator_gather ||
                              reader->descriptor == &operator_batch_matmul;
    return quantizer->graph->tensors[tensor].description.shape.rank > 1 &&
           (has_matrices || (form == FORM_LAYER && input == FILTER_INPUT));
}

// ---- Nodes ----

static bool has_floats(const tarsia_graph *graph, tarsia_id_list tensors) {
    bool has_any = false;
    for (size_t index = 0; index < tensors.count; index++) {
        has_any |= is_float_tensor(graph, tensors.ids[index]);
    }
    return has_any;
}

static bool computes_with_floats(const tarsia_graph *graph, const struct graph_node *node) {
    const struct operator_descriptor *descriptor = node->descriptor;
    if (descriptor == &operator_quantize || descriptor == &operator_dequantize ||
        (descriptor != NULL && (descriptor->traits & OPERATOR_READS_SHAPES_ONLY) != 0)) {
        return false;
    }
    return has_floats(graph, node->description.inputs) ||
           has_floats(graph, node->description.outputs);
}

static const char *tensors_obstacle(const struct quantizer *quantizer, tarsia_id_list tensors) {
    for (size_t index = 0; index < tensors.count; index++) {
        const int32_t id = tensors.ids[index];
        if (!is_float_tensor(quantizer->graph, id)) {
            continue;
        }
        const struct span seen = quantizer->tensors[id].seen;
        if (tensor_is_state(&quantizer->graph->tensors[id])) {
            return "it works on state";
        }
        if (seen.lowest > seen.highest) {
            return "no run gave its tensors a value";
        }
        if (isinf(seen.highest)) {
            return "it meets values that are not finite";
        }
    }
    return NULL;
}

static bool is_custom(const struct quantizer *quantizer, int32_t node) {
    const struct export *export = quantizer->export;
    const struct draft *code = export_code_of(
        export, draft_child(draft_child(export->subgraph, SUBGRAPH_OPERATORS), (size_t)node));
    return draft_int8(code, CODE_SHORT_BUILTIN) == CUSTOM_CODE ||
           draft_int32(code, CODE_BUILTIN) == CUSTOM_CODE;
}

// Their shapes are checked too, as a node with dynamic inputs is verified only by a run.
static bool has_constant_weights(const struct quantizer *quantizer, const struct graph_node *node) {
    const struct layer layer = layer_of(node);
    const tarsia_shape *shape = &quantizer->graph->tensors[layer.filter].description.shape;
    return quantizer->tensors[layer.filter].values != NULL && shape->rank > 1 &&
           (layer.bias == TARSIA_NONE ||
            (quantizer->tensors[layer.bias].values != NULL &&
             element_count(quantizer->graph, layer.bias) ==
                 (size_t)shape->dimensions[channel_axis(node, shape)]));
}

static const char *activations_obstacle(const struct quantizer *quantizer, int32_t id) {
    const struct graph_node *node = &quantizer->graph->nodes[id];
    const struct quantize_rule *rule = quantizer->nodes[id].rule;
    if (!quantizer->has_runs) {
        return "it is in a branch, a loop, or a signature that was not run";
    }
    // A batched product may have integer weights, and is then left as it is.
    const bool is_mixed =
        rule->form == FORM_PRODUCT &&
        !is_float_tensor(quantizer->graph, node->description.inputs.ids[FILTER_INPUT]);
    if (rule->versions[quantizer->options->kind] == 0 || is_custom(quantizer, id) || is_mixed) {
        return "it has no kernel of this type";
    }
    if (rule->form == FORM_LAYER && !has_constant_weights(quantizer, node)) {
        return "its weights are not constant";
    }
    const char *obstacle = tensors_obstacle(quantizer, node->description.inputs);
    return obstacle != NULL ? obstacle : tensors_obstacle(quantizer, node->description.outputs);
}

static bool has_weights(const struct quantizer *quantizer, int32_t node) {
    bool has_any = false;
    for (size_t input = 0; input < quantizer->graph->nodes[node].description.inputs.count;
         input++) {
        has_any |= is_weight(quantizer, node, input);
    }
    return has_any;
}

static bool is_excluded(const struct quantizer *quantizer, int32_t node) {
    const tarsia_id_list excluded = quantizer->options->float_nodes;
    bool is_listed = false;
    for (size_t index = 0; index < excluded.count; index++) {
        is_listed |= excluded.ids[index] == node;
    }
    return is_listed && quantizer->graph->number == 0;
}

static tarsia_status survey_node(struct quantizer *quantizer, int32_t id, bool can_run) {
    const struct graph_node *node = &quantizer->graph->nodes[id];
    struct node_plan *plan = &quantizer->nodes[id];
    plan->rule = quantize_find_rule(can_run ? node->descriptor : NULL);
    if (can_run && can_fold(quantizer->graph, id)) {
        plan->fate = FATE_FOLDED;
        TRY(graph_evaluate(quantizer->graph, id, quantizer->export->drafter.region,
                           quantizer->export->error));
        find_values(quantizer, node->description.outputs.ids[0]);
        return TARSIA_OK;
    }
    const bool only_weights = quantizes_only_weights(quantizer->options);
    if (only_weights ? !has_weights(quantizer, id)
                     : !computes_with_floats(quantizer->graph, node)) {
        return TARSIA_OK;
    }
    if (plan->rule->form == FORM_LAYER && quantizer->has_runs) {
        const struct layer layer = layer_of(node);
        TRY(widen(quantizer, layer.filter));
        TRY(widen(quantizer, layer.bias != TARSIA_NONE ? layer.bias : layer.filter));
    }
    if (is_excluded(quantizer, id)) {
        plan->reason = "it is among the nodes to keep";
    } else if (!only_weights) {
        plan->reason = activations_obstacle(quantizer, id);
    }
    plan->fate = plan->reason != NULL ? FATE_FLOAT : FATE_QUANTIZED;
    return TARSIA_OK;
}

tarsia_status quantize_survey(struct quantizer *quantizer, const struct span *spans) {
    const tarsia_graph *original = quantizer->export->request->graph;
    for (int32_t id = 0; graph_has_tensor(original, id); id++) {
        const struct span seen = spans != NULL ? spans[id] : UNSEEN_SPAN;
        quantizer->tensors[id].seen = seen;
        quantizer->has_runs |= seen.lowest <= seen.highest;
        find_values(quantizer, id);
    }
    for (size_t position = 0; position < original->order.count; position++) {
        const int32_t id = original->order.ids[position];
        const struct graph_node *node = &original->nodes[id];
        // An objection to default shapes says nothing of those that the runs had.
        const bool can_run = node->descriptor != NULL && node->unsupported == NULL &&
                             (node->objection == NULL || !graph_can_evaluate(quantizer->graph, id));
        TRY(survey_node(quantizer, id, can_run));
    }
    return TARSIA_OK;
}
