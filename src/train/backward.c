// The reverse sweep over the forward graph.
#include "base/error.h"
#include "train/sweep.h"

static const tarsia_tensor *forward_tensor(const struct sweep *sweep, int32_t tensor) {
    return &sweep->forward->tensors[tensor].description;
}

static bool has_wanted_output(const struct sweep *sweep, const struct graph_node *node) {
    const tarsia_id_list outputs = node->description.outputs;
    for (size_t index = 0; index < outputs.count; index++) {
        if (sweep->adjoints[outputs.ids[index]].is_wanted) {
            return true;
        }
    }
    return false;
}

// Whether a node with a wanted output passes a gradient on to this input. `rule` may be NULL.
static bool passes_gradient(const struct sweep *sweep, const struct gradient_rule *rule,
                            const struct graph_node *node, size_t input) {
    return input_has_gradient(sweep->forward, rule, node, input) &&
           sweep->varies[node->description.inputs.ids[input]];
}

// A node that takes no gradient may still be computed again, so its parameters are updated last.
static void hold_parameters(struct sweep *sweep, const struct graph_node *node) {
    const tarsia_id_list inputs = node->description.inputs;
    for (size_t input = 0; input < inputs.count; input++) {
        if (inputs.ids[input] != TARSIA_NONE &&
            sweep->adjoints[inputs.ids[input]].parameter != TARSIA_NONE) {
            sweep->adjoints[inputs.ids[input]].waiting_uses++;
        }
    }
}

tarsia_status plan_backward(struct sweep *sweep) {
    const tarsia_graph *forward = sweep->forward;
    for (size_t output = 0; output < sweep->request->trainee->outputs.count; output++) {
        const int32_t source = loss_source(sweep, output);
        sweep->adjoints[source].is_wanted = sweep->varies[source];
    }
    for (size_t position = forward->order.count; position > 0; position--) {
        const int32_t id = forward->order.ids[position - 1];
        const struct graph_node *node = &forward->nodes[id];
        if (!has_wanted_output(sweep, node)) {
            hold_parameters(sweep, node);
            continue;
        }
        const struct gradient_rule *rule = gradient_rule_of(node->descriptor);
        // The selection was checked while parameters were still constants, on which shapes can
        // rest.
        if (!node_is_derivable(forward, rule, node, sweep->varies)) {
            error_format(sweep->tape.error, TARSIA_UNSUPPORTED, "it has no gradient");
            graph_add_node_context(forward, id, sweep->tape.error);
            return TARSIA_UNSUPPORTED;
        }
        for (size_t input = 0; input < node->description.inputs.count; input++) {
            if (passes_gradient(sweep, rule, node, input)) {
                sweep->adjoints[node->description.inputs.ids[input]].is_wanted = true;
                sweep->adjoints[node->description.inputs.ids[input]].waiting_uses++;
            }
        }
    }
    return TARSIA_OK;
}

// ---- What rules need of the forward pass ----

static bool is_dropped(const struct sweep *sweep, int32_t tensor) {
    return tensor != TARSIA_NONE && sweep->request->is_dropped != NULL &&
           sweep->request->is_dropped[tensor];
}

static bool is_missing(const struct sweep *sweep, int32_t tensor) {
    return is_dropped(sweep, tensor) && sweep->adjoints[tensor].stand_in == TARSIA_NONE;
}

static int32_t present_form(const struct sweep *sweep, int32_t tensor) {
    return is_dropped(sweep, tensor) ? sweep->adjoints[tensor].stand_in : tensor;
}

static void repeat_node(struct sweep *sweep, const struct graph_node *node) {
    const tarsia_id_list inputs = node->description.inputs;
    const tarsia_id_list outputs = node->description.outputs;
    int32_t *ids = tape_borrow(&sweep->tape, inputs.count + outputs.count, sizeof(*ids));
    if (ids == NULL) {
        return;
    }
    for (size_t index = 0; index < inputs.count; index++) {
        ids[index] = present_form(sweep, inputs.ids[index]);
    }
    for (size_t index = 0; index < outputs.count; index++) {
        const int32_t copy = tape_tensor(&sweep->tape, *forward_tensor(sweep, outputs.ids[index]));
        ids[inputs.count + index] = copy;
        sweep->adjoints[outputs.ids[index]].stand_in = copy;
    }
    const tarsia_node repeated = {NULL, {ids, inputs.count}, {ids + inputs.count, outputs.count}};
    tape_copy(&sweep->tape, node->descriptor, repeated, node->attributes);
    sweep->result->recomputed_nodes++;
}

// Every node that this repeats comes before the one being derived, or is that one, so its
// parameters have not been updated yet.
static int32_t saved(struct sweep *sweep, int32_t tensor) {
    size_t depth = 0;
    sweep->request->is_saved[tensor] = true;
    if (is_missing(sweep, tensor)) {
        sweep->stack[depth++] = sweep->forward->tensors[tensor].producer;
    }
    while (depth > 0 && sweep->tape.status == TARSIA_OK) {
        const struct graph_node *node = &sweep->forward->nodes[sweep->stack[depth - 1]];
        const tarsia_id_list inputs = node->description.inputs;
        size_t input = 0;
        while (input < inputs.count && !is_missing(sweep, inputs.ids[input])) {
            input++;
        }
        if (input < inputs.count) {
            sweep->stack[depth++] = sweep->forward->tensors[inputs.ids[input]].producer;
        } else {
            repeat_node(sweep, node);
            depth--;
        }
    }
    return present_form(sweep, tensor);
}

int32_t saved_input(const struct derivation *derivation, size_t input) {
    return saved(derivation->sweep, derivation->node->description.inputs.ids[input]);
}

int32_t saved_output(const struct derivation *derivation) {
    return saved(derivation->sweep, derivation->node->description.outputs.ids[0]);
}

int32_t saved_summary(const struct derivation *derivation) {
    const int32_t output = derivation->node->description.outputs.ids[0];
    const int32_t summary = derivation->sweep->adjoints[output].summary;
    if (summary != TARSIA_NONE) {
        return summary;
    }
    return gradient_rule_of(derivation->node->descriptor)
        ->summarise(derivation, saved_input(derivation, 0));
}

int32_t saved_real_input(const struct derivation *derivation, size_t input) {
    const struct operand *operand = &derivation->call.inputs[input];
    if (operand->tensor->type == TARSIA_FLOAT32) {
        return saved_input(derivation, input);
    }
    struct tape *tape = derivation->tape;
    if (operand->data == NULL) {
        const int32_t encoded = saved_input(derivation, input);
        return tape_apply(tape, &operator_dequantize, IDS(encoded), NULL);
    }
    const tarsia_shape shape = operand->tensor->shape;
    float *values = tape_allocate(tape, tarsia_shape_elements(&shape), sizeof(float));
    if (values != NULL) {
        read_reals(operand->tensor, false, values);
    }
    return tape_constant(tape, TARSIA_FLOAT32, shape, values);
}

// ---- The sweep ----

// False after a failure.
static bool begin_derivation(struct sweep *sweep, int32_t id, struct derivation *derivation) {
    struct tape *tape = &sweep->tape;
    *derivation = (struct derivation){tape, sweep, .node = &sweep->forward->nodes[id]};
    tape->name = "gradient";
    return tape->status == TARSIA_OK &&
           tape_check(tape, graph_node_call(sweep->forward, id, tape->temporary, &derivation->call,
                                            tape->error));
}

void summarise_node(struct sweep *sweep, int32_t node) {
    const tarsia_node *description = &sweep->forward->nodes[node].description;
    if (!has_wanted_output(sweep, &sweep->forward->nodes[node])) {
        return;
    }
    const struct gradient_rule *rule = gradient_rule_of(sweep->forward->nodes[node].descriptor);
    struct derivation derivation;
    if (rule != NULL && rule->summarise != NULL && !is_dropped(sweep, description->inputs.ids[0]) &&
        begin_derivation(sweep, node, &derivation)) {
        sweep->adjoints[description->outputs.ids[0]].summary =
            rule->summarise(&derivation, description->inputs.ids[0]);
    }
}

static void gather_gradients(struct sweep *sweep, struct derivation *derivation) {
    struct tape *tape = &sweep->tape;
    const tarsia_id_list outputs = derivation->node->description.outputs;
    int32_t *gradients = tape_borrow(tape, outputs.count, sizeof(*gradients));
    for (size_t index = 0; gradients != NULL && index < outputs.count; index++) {
        const int32_t gradient = sweep->adjoints[outputs.ids[index]].gradient;
        gradients[index] = gradient != TARSIA_NONE
                               ? gradient
                               : tape_zeros(tape, forward_tensor(sweep, outputs.ids[index])->shape);
    }
    const enum activation activation =
        (enum activation)node_integer(derivation->node, "activation");
    if (gradients != NULL && activation != ACTIVATION_NONE) {
        gradients[0] =
            mask_gradient(tape, gradients[0], saved_output(derivation),
                          activation_bounds(activation, derivation->call.outputs[0].tensor));
    }
    derivation->gradients = gradients;
}

void add_gradient(struct sweep *sweep, int32_t tensor, int32_t part) {
    int32_t *sum = &sweep->adjoints[tensor].gradient;
    *sum = *sum == TARSIA_NONE ? part : tape_add(&sweep->tape, part, *sum);
}

static void derive_input(struct sweep *sweep, const struct gradient_rule *rule,
                         const struct derivation *derivation, size_t input) {
    const int32_t tensor = derivation->node->description.inputs.ids[input];
    add_gradient(sweep, tensor, rule->derive(derivation, input));
    sweep->adjoints[tensor].waiting_uses--;
}

static bool is_wanted_parameter(const struct sweep *sweep, const struct gradient_rule *rule,
                                const struct graph_node *node, size_t input) {
    return passes_gradient(sweep, rule, node, input) &&
           sweep->adjoints[node->description.inputs.ids[input]].parameter != TARSIA_NONE;
}

// Parameters come first, so that the node's input can make room for its own gradient. The updates
// of the later layer wait until here, as they would otherwise come between that layer's last kernel
// and the element-wise nodes that can join it.
static void derive_node(struct sweep *sweep, const struct derivation *derivation) {
    const struct graph_node *node = derivation->node;
    const struct gradient_rule *rule = gradient_rule_of(node->descriptor);
    const tarsia_id_list inputs = node->description.inputs;
    bool has_parameter = false;
    for (size_t input = 0; input < inputs.count; input++) {
        has_parameter |= is_wanted_parameter(sweep, rule, node, input);
    }
    if (has_parameter) {
        flush_updates(sweep);
    }
    for (size_t input = 0; input < inputs.count; input++) {
        if (is_wanted_parameter(sweep, rule, node, input)) {
            const struct adjoint *adjoint = &sweep->adjoints[inputs.ids[input]];
            derive_input(sweep, rule, derivation, input);
            if (adjoint->waiting_uses == 0) {
                sweep->finished[sweep->finished_count++] = adjoint->parameter;
            }
        }
    }
    for (size_t input = 0; input < inputs.count; input++) {
        if (passes_gradient(sweep, rule, node, input) &&
            !is_wanted_parameter(sweep, rule, node, input)) {
            derive_input(sweep, rule, derivation, input);
        }
    }
}

void add_backward(struct sweep *sweep) {
    const tarsia_graph *forward = sweep->forward;
    for (size_t position = forward->order.count; position > 0; position--) {
        const int32_t id = forward->order.ids[position - 1];
        struct derivation derivation;
        if (!has_wanted_output(sweep, &forward->nodes[id]) ||
            !begin_derivation(sweep, id, &derivation)) {
            continue;
        }
        gather_gradients(sweep, &derivation);
        if (sweep->tape.status == TARSIA_OK) {
            derive_node(sweep, &derivation);
        }
        if (sweep->tape.status != TARSIA_OK) {
            error_add_context(sweep->tape.error, "its gradient");
            graph_add_node_context(forward, id, sweep->tape.error);
        }
    }
}
