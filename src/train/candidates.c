#include "train/candidates.h"

#include "base/error.h"
#include "graph/shape.h"
#include "ops/check.h"
#include "train/rules.h"

// Attention masks add a number like this or lower, which no bias reaches.
static const float highest_mask_value = -1e4F;

struct survey {
    const struct trainee *trainee;
    const tarsia_graph *graph;
    bool *feeds_output;  // for each tensor
    bool *follows_layer; // for each tensor: whether weights have been applied to it
    struct candidates *candidates;
    size_t operator_count;
};

static bool decodes(const struct graph_node *node) {
    return node->descriptor == &operator_dequantize || node->descriptor == &operator_densify;
}

// The model's constant that a tensor is, or is the decoded form of; or TARSIA_NONE.
static int32_t constant_behind(const tarsia_graph *graph, int32_t id) {
    while (graph->tensors[id].producer != TARSIA_NONE &&
           decodes(&graph->nodes[graph->tensors[id].producer])) {
        id = graph->nodes[graph->tensors[id].producer].description.inputs.ids[0];
    }
    const struct graph_tensor *tensor = &graph->tensors[id];
    return tensor_known_value(tensor) != NULL && !tensor->is_derived ? id : TARSIA_NONE;
}

static bool is_mask(const tarsia_tensor *constant) {
    const struct operand operand = {constant, (void *)constant->data};
    const bool is_real = constant->type == TARSIA_FLOAT32 || constant->type == TARSIA_FLOAT16;
    for (size_t index = 0; is_real && index < tarsia_shape_elements(&constant->shape); index++) {
        if (operand_real(&operand, index) <= highest_mask_value) {
            return true;
        }
    }
    return false;
}

// Of an element-wise node. Scalars, masks and the input's normalisation are not learned.
static bool is_learned_term(const struct survey *survey, const struct graph_node *node,
                            enum constants_kind kind, const tarsia_tensor *constant) {
    const size_t count = tarsia_shape_elements(&constant->shape);
    if (count <= 1 || !survey->follows_layer[node->description.outputs.ids[0]]) {
        return false;
    }
    if (kind == CONSTANTS_BIASES) {
        return !is_mask(constant);
    }
    bool is_per_channel = node->descriptor == &operator_prelu;
    // In ONNX's dynamic quantisation, a scalar is multiplied by the scales of the weights.
    for (size_t input = 0; is_made_of_formulas(survey->trainee) && input < 2; input++) {
        const int32_t id = node->description.inputs.ids[input];
        if (survey->graph->tensors[id].description.shape.rank == 0) {
            return false;
        }
    }
    const int32_t first = is_made_of_formulas(survey->trainee) ? 0 : constant->shape.rank - 1;
    for (int32_t axis = first; axis < constant->shape.rank; axis++) {
        is_per_channel |= count == (size_t)constant->shape.dimensions[axis];
    }
    return is_per_channel;
}

static tarsia_parameter_role role_of(const struct gradient_rule *rule, size_t input) {
    if (rule->constants == CONSTANTS_BIASES || (input != 0 && input == rule->bias_input)) {
        return TARSIA_PARAMETER_BIAS;
    }
    return rule->constants == CONSTANTS_SCALES ? TARSIA_PARAMETER_SCALE : TARSIA_PARAMETER_WEIGHT;
}

// Fills in the source, name and shape, and tells whether the input is a candidate.
static bool describe(const struct survey *survey, const struct gradient_rule *rule,
                     struct parameter *parameter) {
    const tarsia_graph *graph = survey->graph;
    tarsia_parameter *description = &parameter->description;
    const struct graph_node *node = &graph->nodes[description->node];
    const tarsia_id_list inputs = node->description.inputs;
    const int32_t id =
        description->input < inputs.count ? inputs.ids[description->input] : TARSIA_NONE;
    if (id == TARSIA_NONE) {
        const tarsia_shape *output =
            &graph->tensors[node->description.outputs.ids[0]].description.shape;
        description->shape = (tarsia_shape){1, {output->dimensions[output->rank - 1]}};
        return true;
    }
    description->shape = graph->tensors[id].description.shape;
    if (description->is_fresh) {
        parameter->tensor = id;
        description->name = graph->tensors[id].description.name;
        return tensor_is_state(&graph->tensors[id]);
    }
    parameter->source = constant_behind(graph, id);
    if (parameter->source == TARSIA_NONE || tarsia_shape_elements(&description->shape) == 0) {
        return false;
    }
    const tarsia_tensor *source = &graph->tensors[parameter->source].description;
    parameter->is_source_decoded = source->type != graph->tensors[id].description.type;
    description->name = source->name;
    return rule->constants == CONSTANTS_WEIGHTS ||
           is_learned_term(survey, node, rule->constants, source);
}

static void survey_node(struct survey *survey, int32_t id) {
    const struct graph_node *node = &survey->graph->nodes[id];
    const struct gradient_rule *rule = gradient_rule_of(node->descriptor);
    if (rule == NULL || rule->constants == CONSTANTS_FIXED) {
        return;
    }
    const tarsia_tensor *output =
        &survey->graph->tensors[node->description.outputs.ids[0]].description;
    const size_t slots = rule->bias_input != 0 ? rule->bias_input + 1 : 2;
    for (size_t input = 0; input < slots; input++) {
        struct candidate candidate = {
            .parameter = {{"", .role = role_of(rule, input), .node = id, .input = input,
                           .is_fresh = (size_t)id >= survey->trainee->model_node_count},
                          .tensor = TARSIA_NONE,
                          .source = TARSIA_NONE},
            .output_name = output->name,
            .operators_after = survey->operator_count,
            .is_quantized = output->type != TARSIA_FLOAT32,
        };
        // A table of plain integers holds no weights.
        const bool has_reals = output->type == TARSIA_FLOAT32 || tensor_is_quantized(output);
        if (has_reals && rule_derives(rule, input) &&
            (candidate.is_quantized || input_is_open(survey->trainee, id, input)) &&
            describe(survey, rule, &candidate.parameter)) {
            survey->candidates->items[survey->candidates->count++] = candidate;
        }
    }
}

static bool feeds_output(const struct survey *survey, const struct graph_node *node) {
    bool feeds = false;
    for (size_t index = 0; index < node->description.outputs.count; index++) {
        feeds |= survey->feeds_output[node->description.outputs.ids[index]];
    }
    return feeds;
}

static void mark_tensors(const struct survey *survey) {
    const tarsia_graph *graph = survey->graph;
    for (size_t index = 0; index < survey->trainee->outputs.count; index++) {
        survey->feeds_output[survey->trainee->outputs.ids[index]] = true;
    }
    for (size_t position = graph->order.count; position > 0; position--) {
        const struct graph_node *node = &graph->nodes[graph->order.ids[position - 1]];
        if (!feeds_output(survey, node)) {
            continue;
        }
        for (size_t index = 0; index < node->description.inputs.count; index++) {
            if (node->description.inputs.ids[index] != TARSIA_NONE) {
                survey->feeds_output[node->description.inputs.ids[index]] = true;
            }
        }
        const struct gradient_rule *rule = gradient_rule_of(node->descriptor);
        survey->follows_layer[node->description.outputs.ids[0]] =
            rule != NULL && rule->constants == CONSTANTS_WEIGHTS;
    }
    mark_downstream(graph, survey->follows_layer);
}

// Among formulas, an operator is a layer: a node with weights or scales, and all up to the next.
static size_t count_layers(const struct candidates *candidates) {
    size_t count = 0;
    int32_t layer = TARSIA_NONE;
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        const tarsia_parameter *parameter = &candidate->parameter.description;
        if (parameter->role != TARSIA_PARAMETER_BIAS && !parameter->is_fresh &&
            parameter->node != layer) {
            layer = parameter->node;
            count++;
        }
        candidate->operators_after = count;
    }
    return count;
}

tarsia_status candidates_find(const struct trainee *trainee, struct region *region,
                              struct candidates *candidates, tarsia_error *error) {
    const tarsia_graph *graph = trainee->graph;
    const size_t most_in_a_node = 3;
    struct survey survey = {
        .trainee = trainee,
        .graph = graph,
        .feeds_output = region_allocate(region, graph->tensor_count, sizeof(bool)),
        .follows_layer = region_allocate(region, graph->tensor_count, sizeof(bool)),
        .candidates = candidates,
    };
    *candidates =
        (struct candidates){.items = region_allocate(region, graph->node_count,
                                                     most_in_a_node * sizeof(struct candidate))};
    if (survey.feeds_output == NULL || survey.follows_layer == NULL || candidates->items == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    mark_tensors(&survey);
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t id = graph->order.ids[position];
        const struct graph_node *node = &graph->nodes[id];
        if (feeds_output(&survey, node) &&
            constant_behind(graph, node->description.outputs.ids[0]) == TARSIA_NONE) {
            survey.operator_count += (size_t)id < trainee->model_node_count;
            survey_node(&survey, id);
        }
    }
    if (is_made_of_formulas(trainee)) {
        survey.operator_count = count_layers(candidates);
    }
    // So far this has counted the operators up to each.
    for (size_t index = 0; index < candidates->count; index++) {
        struct candidate *candidate = &candidates->items[index];
        candidate->operators_after = survey.operator_count - candidate->operators_after;
    }
    return TARSIA_OK;
}
