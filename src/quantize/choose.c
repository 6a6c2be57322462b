// Settles which nodes are quantised, and on what grids. It starts from all that could be, and
// turns nodes back to floats until the scales of the rest suit their kernels.
#include "ops/operators.h"
#include "quantize/quantizer.h"

// Logits that span more than this have steps that change a probability fiftyfold. A mask does that.
static const float widest_logits = 1024;
// A value this many steps from a pole is known to 6%.
static const float fewest_steps_from_pole = 8;
// LiteRT's softmax and logistic hold their input's scale in fixed point.
static const float finest_logit_step = 0x1p-24F;
// The most that an input's step may be of the output's. Sums shift their terms by 15 bits or more,
// and XNNPACK's products and LiteRT's hard swish refuse a factor of 256 and 128.
static const float largest_sum_factor = 0x1p13F;
static const float largest_factor = 100;
// Beyond these a logistic is within half a step of its limits.
static const float byte_saturation = 7;
static const float int16_saturation = 12;

static int32_t node_at(const struct quantizer *quantizer, size_t position) {
    return quantizer->export->request->graph->order.ids[position];
}

static const tarsia_node *node_of(const struct quantizer *quantizer, int32_t node) {
    return &quantizer->graph->nodes[node].description;
}

// NULL unless it is a float tensor.
static struct tensor_plan *plan_at(const struct quantizer *quantizer, tarsia_id_list list,
                                   size_t index) {
    return index < list.count && is_float_tensor(quantizer->graph, list.ids[index])
               ? &quantizer->tensors[list.ids[index]]
               : NULL;
}

static void leave_float(struct node_plan *node, const char *reason) {
    if (node->fate == FATE_QUANTIZED) {
        node->fate = FATE_FLOAT;
        node->reason = reason;
    }
}

static float width_of(const struct tensor_plan *tensor) {
    return tensor->seen.highest - tensor->seen.lowest;
}

static float logit_factor(const struct quantizer *quantizer, int32_t node) {
    const struct graph_node *reader = &quantizer->graph->nodes[node];
    return reader->descriptor == &operator_softmax ? node_real(reader, "beta") : 1;
}

struct grid port_grid(const struct quantizer *quantizer, int32_t tensor) {
    const struct graph_tensor *port = &quantizer->graph->tensors[tensor];
    if (!port->is_input && !port->is_output) {
        return (struct grid){0};
    }
    const tarsia_quantize_ports ports =
        port->is_input ? quantizer->options->inputs : quantizer->options->outputs;
    if (ports == TARSIA_PORTS_FLOAT || !quantizer->has_runs || tensor_is_state(port) ||
        port->description.data != NULL) {
        return FLOAT_GRID;
    }
    struct grid grid = quantizer->tensors[tensor].grid;
    if (ports == TARSIA_PORTS_UINT8 && quantizer->type == TARSIA_INT8) {
        grid.type = TARSIA_UINT8;
        grid.zero_point -= INT8_MIN;
    }
    return grid;
}

static bool is_float_port(const struct quantizer *quantizer, int32_t tensor) {
    return port_grid(quantizer, tensor).type == TARSIA_FLOAT32;
}

// ---- Tensors that rounding would ruin ----

static bool is_fragile_input(const struct quantizer *quantizer, int32_t node,
                             const struct tensor_plan *input) {
    const enum rule_input kind = quantizer->nodes[node].rule->input;
    if (kind == INPUT_LOGITS) {
        return width_of(input) * logit_factor(quantizer, node) > widest_logits;
    }
    const float margin = fewest_steps_from_pole * grid_for_span(input->seen, quantizer->type).scale;
    return kind == INPUT_POLE && input->seen.lowest < margin && input->seen.highest > -margin;
}

// Whether the node's inputs are much the same quantity as its output.
static bool passes_values_on(const struct quantizer *quantizer, int32_t node) {
    const struct quantize_rule *rule = quantizer->nodes[node].rule;
    const struct tensor_plan *factor = plan_at(quantizer, node_of(quantizer, node)->inputs, 1);
    return rule->form == FORM_SUM || rule_shares_grid(rule) ||
           quantizer->graph->nodes[node].descriptor == &operator_sqrt ||
           (rule->descriptor == &operator_mul && factor != NULL && factor->values != NULL);
}

// Masked logits stay float from the mask on, and what nears a pole from where it turns positive.
static void protect_fragile(const struct quantizer *quantizer, int32_t node) {
    static const char *const reasons[] = {
        [INPUT_LOGITS] = "the logits of a softmax span too much, as with a mask",
        [INPUT_POLE] = "a divisor, or the input of a log or rsqrt, comes too near zero",
    };
    struct node_plan *plan = &quantizer->nodes[node];
    const tarsia_id_list inputs = node_of(quantizer, node)->inputs;
    struct tensor_plan *last = plan_at(quantizer, inputs, inputs.count - 1);
    if (last != NULL && last->values == NULL && is_fragile_input(quantizer, node, last)) {
        last->fragility = plan->rule->input;
        leave_float(plan, reasons[last->fragility]);
    }
    const struct tensor_plan *output = plan_at(quantizer, node_of(quantizer, node)->outputs, 0);
    if (output == NULL || output->fragility == INPUT_PLAIN) {
        return;
    }
    leave_float(plan, reasons[output->fragility]);
    for (size_t index = 0; index < inputs.count && passes_values_on(quantizer, node); index++) {
        struct tensor_plan *input = plan_at(quantizer, inputs, index);
        if (input != NULL && (output->fragility == INPUT_POLE ? input->seen.lowest >= 0
                                                              : width_of(input) > widest_logits)) {
            input->fragility = output->fragility;
        }
    }
}

// ---- Nodes that only move values ----

// A table that is gathered from counts as rounded, since quantising it shrinks the file.
static bool gives_rounded(const struct quantizer *quantizer, int32_t node) {
    const struct node_plan *plan = &quantizer->nodes[node];
    const tarsia_id_list inputs = node_of(quantizer, node)->inputs;
    bool is_rounded = !rule_shares_grid(plan->rule);
    for (size_t index = 0; index < inputs.count; index++) {
        const struct tensor_plan *input = plan_at(quantizer, inputs, index);
        is_rounded |= input != NULL &&
                      (input->is_rounded ||
                       (input->values != NULL && plan->rule->descriptor == &operator_gather));
    }
    return is_rounded && plan->fate == FATE_QUANTIZED;
}

static void mark_rounded(const struct quantizer *quantizer, int32_t node) {
    const tarsia_id_list outputs = node_of(quantizer, node)->outputs;
    const bool is_rounded = gives_rounded(quantizer, node);
    for (size_t index = 0; index < outputs.count; index++) {
        quantizer->tensors[outputs.ids[index]].is_rounded = is_rounded;
    }
}

static bool has_float_reader(const struct quantizer *quantizer, int32_t node) {
    const tarsia_id_list outputs = node_of(quantizer, node)->outputs;
    bool has_any = false;
    for (size_t index = 0; index < outputs.count; index++) {
        const int32_t id = outputs.ids[index];
        has_any |= !is_float_tensor(quantizer->graph, id) || is_float_port(quantizer, id);
        for (const struct tensor_use *use = quantizer->graph->tensors[id].uses; use != NULL;
             use = use->next) {
            has_any |= quantizer->nodes[use->node].fate == FATE_FLOAT;
        }
    }
    return has_any;
}

// ---- Grids ----

// A tensor with one reader gets the range that this needs, which also saves conversions.
static void pass_range_back(const struct quantizer *quantizer, int32_t node) {
    const struct quantize_rule *rule = quantizer->nodes[node].rule;
    const tarsia_node *reader = node_of(quantizer, node);
    const struct span wanted = quantizer->tensors[reader->outputs.ids[0]].wanted;
    const bool picks = rule->form == FORM_PICKS && reader->outputs.count == 1 &&
                       grid_for_span(wanted, quantizer->type).scale != 0;
    const float limit = quantizer->type == TARSIA_INT16 ? int16_saturation : byte_saturation;
    for (size_t index = 0; index < reader->inputs.count; index++) {
        struct tensor_plan *input = plan_at(quantizer, reader->inputs, index);
        if (input == NULL || input->values != NULL) {
            continue;
        }
        const struct graph_tensor *tensor = &quantizer->graph->tensors[reader->inputs.ids[index]];
        const bool has_other_readers = tensor->is_output || tensor->uses->next != NULL;
        if (picks && !has_other_readers) {
            input->wanted = wanted;
        } else if (rule->input == INPUT_SATURATES && !has_other_readers) {
            input->wanted.lowest = fmaxf(input->seen.lowest, -limit);
            input->wanted.highest = fminf(input->seen.highest, limit);
        }
    }
}

// A node that shares a grid with its inputs takes theirs if they agree, and otherwise keeps its
// own.
static void pass_grid_on(const struct quantizer *quantizer, int32_t node) {
    const struct quantize_rule *rule = quantizer->nodes[node].rule;
    const tarsia_node *writer = node_of(quantizer, node);
    struct grid grid = quantizer->tensors[writer->outputs.ids[0]].grid;
    const struct tensor_plan *first = NULL;
    bool agree = rule_shares_grid(rule);
    for (size_t index = 0; agree && index < writer->inputs.count; index++) {
        const struct tensor_plan *input = plan_at(quantizer, writer->inputs, index);
        first = first == NULL ? input : first;
        agree = input == NULL || grids_equal(input->grid, first->grid);
    }
    if (agree && first != NULL) {
        grid = first->grid;
    } else if (rule->output != OUTPUT_FREE) {
        grid = prescribed_grid(rule->output, quantizer->type);
    }
    for (size_t index = 0; index < writer->outputs.count; index++) {
        quantizer->tensors[writer->outputs.ids[index]].grid = grid;
    }
}

struct grid operand_grid(const struct quantizer *quantizer, int32_t node, int32_t tensor) {
    const struct quantize_rule *rule = quantizer->nodes[node].rule;
    const struct tensor_plan *operand = &quantizer->tensors[tensor];
    struct grid grid = operand->grid;
    if (operand->values != NULL && rule->descriptor == &operator_batch_matmul) {
        grid = symmetric_grid(operand->seen, quantizer->type);
    }
    // Zeros are exact on any grid.
    const bool is_zeros = operand->values != NULL && span_magnitude(operand->seen) == 0;
    return rule_shares_grid(rule) || is_zeros
               ? quantizer->tensors[node_of(quantizer, node)->outputs.ids[0]].grid
               : grid;
}

// The coarsest step of a layer's sums; 0 if its input or its weights have no scale.
static float layer_step(const struct quantizer *quantizer, int32_t node) {
    const struct layer layer = layer_of(&quantizer->graph->nodes[node]);
    const float input = operand_grid(quantizer, node, layer.input).scale;
    const float weights = span_magnitude(quantizer->tensors[layer.filter].seen);
    if (input == 0 || weights > LARGEST_WEIGHT) {
        return 0;
    }
    const float step = input * weights / INT8_MAX;
    return layer.bias == TARSIA_NONE
               ? step
               : fmaxf(step, span_magnitude(quantizer->tensors[layer.bias].seen) /
                                 largest_bias(quantizer->type));
}

// The step of what the node computes before it rescales that; 0 if an input has no scale.
static float input_step(const struct quantizer *quantizer, int32_t node) {
    const enum rule_form form = quantizer->nodes[node].rule->form;
    const tarsia_id_list inputs = node_of(quantizer, node)->inputs;
    if (form == FORM_LAYER) {
        return layer_step(quantizer, node);
    }
    float step = form == FORM_PRODUCT ? 1 : 0;
    for (size_t index = 0; index < inputs.count; index++) {
        const struct tensor_plan *input = plan_at(quantizer, inputs, index);
        if (input == NULL) {
            continue;
        }
        const float scale = input->values == NULL
                                ? input->grid.scale
                                : operand_grid(quantizer, node, inputs.ids[index]).scale;
        if (scale == 0) {
            return 0;
        }
        step = form == FORM_PRODUCT ? step * scale : fmaxf(step, scale);
    }
    return step;
}

// Coarsens an output that is too fine for the kernel, which the inputs' rounding would swamp
// anyway. Gives NULL, or why the node cannot be quantised.
static const char *fit_grids(const struct quantizer *quantizer, int32_t node) {
    static const char unsuited[] = "its kernel cannot work with such scales";
    const struct quantize_rule *rule = quantizer->nodes[node].rule;
    struct grid *output = &quantizer->tensors[node_of(quantizer, node)->outputs.ids[0]].grid;
    const float step = input_step(quantizer, node);
    if (step == 0 || step > COARSEST_SCALE || output->scale == 0) {
        return "a tensor was always zero, or beyond any scale";
    }
    if (rule->output != OUTPUT_FREE || rule->input == INPUT_POLE) {
        return step * logit_factor(quantizer, node) >= finest_logit_step ? NULL : unsuited;
    }
    if (rule_shares_grid(rule)) {
        return step <= output->scale * largest_sum_factor ? NULL : unsuited;
    }
    output->scale =
        fmaxf(output->scale, step / (rule->form == FORM_SUM ? largest_sum_factor : largest_factor));
    return NULL;
}

// Gives whether it is the last round.
static bool try_grids(struct quantizer *quantizer) {
    const tarsia_graph *graph = quantizer->graph;
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        struct tensor_plan *tensor = &quantizer->tensors[id];
        tensor->wanted = tensor->seen;
        tensor->is_rounded = graph->tensors[id].is_input && !is_float_port(quantizer, id);
    }
    for (size_t position = 0; position < graph->node_count; position++) {
        mark_rounded(quantizer, node_at(quantizer, position));
    }
    for (size_t position = graph->node_count; position > 0; position--) {
        const int32_t node = node_at(quantizer, position - 1);
        if (!gives_rounded(quantizer, node) && has_float_reader(quantizer, node)) {
            leave_float(&quantizer->nodes[node], "it lies between floats, and would gain nothing");
        }
        if (quantizer->nodes[node].fate == FATE_QUANTIZED) {
            pass_range_back(quantizer, node);
        }
    }
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        quantizer->tensors[id].grid = grid_for_span(quantizer->tensors[id].wanted, quantizer->type);
    }
    bool is_settled = true;
    for (size_t position = 0; position < graph->node_count; position++) {
        const int32_t node = node_at(quantizer, position);
        if (quantizer->nodes[node].fate != FATE_QUANTIZED) {
            continue;
        }
        pass_grid_on(quantizer, node);
        const char *obstacle = fit_grids(quantizer, node);
        if (obstacle != NULL) {
            leave_float(&quantizer->nodes[node], obstacle);
            is_settled = false;
        }
    }
    return is_settled;
}

void quantize_choose(struct quantizer *quantizer) {
    for (size_t position = quantizer->graph->node_count; position > 0; position--) {
        protect_fragile(quantizer, node_at(quantizer, position - 1));
    }
    while (!try_grids(quantizer)) {
    }
}
