#include "passes/simplify.h"

#include <limits.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/shape.h"
#include "ops/chosen.h"
#include "ops/operators.h"
#include "passes/patterns.h"
#include "passes/permutations.h"

enum {
    // What a program may spend on folding, in bytes made: an allowance, and so much for each byte
    // of the model's constants. Widening int2 weights makes 16 bytes of one.
    FOLDING_ALLOWANCE = 64 << 20,
    FOLDING_PER_CONSTANT_BYTE = 32,
};

// The float16 constant that `tensor` is the widened form of, or TARSIA_NONE.
static int32_t float16_source(const tarsia_graph *graph, int32_t tensor) {
    const int32_t producer = tarsia_graph_tensor_producer(graph, tensor);
    if (producer == TARSIA_NONE ||
        (graph->nodes[producer].descriptor->traits & OPERATOR_WIDENS_FLOAT16) == 0) {
        return TARSIA_NONE;
    }
    int32_t reader = producer;
    // Sparse weights come through a densify, which changes nothing.
    const int32_t earlier = graph->tensors[graph->nodes[reader].description.inputs.ids[0]].producer;
    if (earlier != TARSIA_NONE && graph->nodes[earlier].descriptor == &operator_densify) {
        reader = earlier;
    }
    if (!graph_can_evaluate(graph, reader)) {
        return TARSIA_NONE;
    }
    const int32_t source = graph->nodes[reader].description.inputs.ids[0];
    return graph->tensors[source].description.type == TARSIA_FLOAT16 ? source : TARSIA_NONE;
}

// Lets operators read float16 weights from the file, so that no float32 copy exists but the packed
// one, which sessions share.
static void bypass_widening(tarsia_graph *graph) {
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        const struct graph_node *node = &graph->nodes[id];
        const tarsia_id_list inputs = node->description.inputs;
        const uint32_t allowed = node->descriptor->float16_inputs;
        for (size_t index = 0; index < inputs.count && index < sizeof(allowed) * CHAR_BIT;
             index++) {
            const int32_t source = float16_source(graph, inputs.ids[index]);
            if ((allowed & INPUT_BIT(index)) != 0 && source != TARSIA_NONE) {
                graph_replace_input(graph, id, index, source);
            }
        }
    }
}

static bool has_needed_output(const tarsia_graph *graph, int32_t node) {
    const tarsia_id_list outputs = graph->nodes[node].description.outputs;
    for (size_t index = 0; index < outputs.count; index++) {
        const struct graph_tensor *output = &graph->tensors[outputs.ids[index]];
        if (tensor_is_needed(output) || tensor_is_state(output)) {
            return true;
        }
    }
    return false;
}

static bool may_write_state(const tarsia_graph *graph, int32_t node) {
    const tarsia_id_list inputs = graph->nodes[node].description.inputs;
    const bool is_impure = (graph->nodes[node].descriptor->traits & OPERATOR_IMPURE) != 0;
    for (size_t index = 0; is_impure && index < inputs.count; index++) {
        if (inputs.ids[index] != TARSIA_NONE &&
            tensor_is_state(&graph->tensors[inputs.ids[index]])) {
            return true;
        }
    }
    return false;
}

// A callee may assign variables, so no call is dead. A handle is a constant by now.
static bool is_dead(const tarsia_graph *graph, int32_t node) {
    const enum control_kind kind = graph->nodes[node].descriptor->control;
    if (kind == CONTROL_NONE || kind == CONTROL_READ_VARIABLE) {
        return !has_needed_output(graph, node) && !may_write_state(graph, node);
    }
    return kind == CONTROL_VARIABLE_HANDLE;
}

// Every step has an output, if only an empty one.
static tarsia_status add_empty_outputs(tarsia_graph *graph, tarsia_error *error) {
    size_t count = 0;
    for (int32_t node = 0; graph_has_node(graph, node); node++) {
        count +=
            !graph->nodes[node].is_removed && graph->nodes[node].description.outputs.count == 0;
    }
    if (count == 0) {
        return TARSIA_OK;
    }
    int32_t *ids = region_allocate(graph_region(graph), count, sizeof(*ids));
    if (ids == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (int32_t node = 0, next = (int32_t)graph->tensor_count; graph_has_node(graph, node);
         node++) {
        tarsia_id_list *outputs = &graph->nodes[node].description.outputs;
        if (!graph->nodes[node].is_removed && outputs->count == 0) {
            TRY(graph_add_tensor(graph, &(tarsia_tensor){.type = TARSIA_BOOL, .shape = EMPTY_SHAPE},
                                 TARSIA_NONE, error));
            graph->tensors[next].producer = node;
            *ids = next++;
            *outputs = (tarsia_id_list){ids++, 1};
        }
    }
    return TARSIA_OK;
}

void graph_remove_dead_nodes(tarsia_graph *graph) {
    for (size_t position = graph->order.count; position > 0; position--) {
        const int32_t node = graph->order.ids[position - 1];
        if (is_dead(graph, node)) {
            graph_remove_node(graph, node);
        }
    }
}

// A file's constants may share their bytes, so the file's size stands for them.
static size_t folding_budget(const tarsia_graph *graph) {
    size_t bytes = graph_model_family(graph)->file_bytes;
    const bool is_built = bytes == 0;
    for (size_t id = 0; is_built && id < graph->tensor_count; id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        bytes = saturating_add(bytes, tensor->is_derived ? 0 : tensor->description.data_bytes);
    }
    return saturating_add(FOLDING_ALLOWANCE, saturating_multiply(bytes, FOLDING_PER_CONSTANT_BYTE));
}

// Beyond the budget a node is left to the run, so that compiling stays in proportion to the model.
// One that the verifier has evaluated is part of a shape.
static bool spend_on_folding(tarsia_graph *graph, const struct graph_node *node, size_t budget) {
    const uint64_t work = node->macs / MACS_PER_FOLDED_BYTE;
    size_t cost =
        saturating_add(graph->family->folding_cost, work < SIZE_MAX ? (size_t)work : SIZE_MAX);
    for (size_t index = 0; index < node->description.outputs.count; index++) {
        const struct graph_tensor *output = &graph->tensors[node->description.outputs.ids[index]];
        if (output->is_derived) {
            return true;
        }
        cost = saturating_add(cost, tarsia_tensor_bytes(&output->description));
    }
    if (cost <= budget) {
        graph->family->folding_cost = cost;
    }
    return cost <= budget;
}

static tarsia_status fold_constants(tarsia_graph *graph, struct region *temporary,
                                    tarsia_error *error) {
    const size_t budget = folding_budget(graph);
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t node = graph->order.ids[position];
        if (graph->nodes[node].is_removed || !graph_can_evaluate(graph, node) ||
            !spend_on_folding(graph, &graph->nodes[node], budget)) {
            continue;
        }
        const tarsia_status status = graph_evaluate(graph, node, temporary, error);
        if (status != TARSIA_OK) {
            graph_add_node_context(graph, node, error);
            return status;
        }
        graph_remove_node(graph, node);
    }
    return TARSIA_OK;
}

// A backward pass reads a formula's steps, which would then be computed as well as the operator.
static tarsia_status find_patterns(tarsia_graph *graph, struct region *temporary,
                                   tarsia_error *error) {
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        if (tensor_is_learned(&graph->tensors[id])) {
            return TARSIA_OK;
        }
    }
    graph_fold_transposes(graph);
    if (HAS_OPERATOR(layer_norm) && HAS_OPERATOR(softmax)) {
        TRY(graph_find_norms(graph, temporary, error));
    }
    TRY(HAS_OPERATOR(swish) ? graph_find_swishes(graph, error) : TARSIA_OK);
    TRY(graph_fold_activations(graph, error));
    TRY(graph_find_tables(graph, error));
    TRY(HAS_OPERATOR(gelu) ? graph_find_gelus(graph, temporary, error) : TARSIA_OK);
    return HAS_OPERATOR(attention) ? graph_find_attention(graph, temporary, error) : TARSIA_OK;
}

tarsia_status graph_simplify(tarsia_graph *graph, bool folds_pads, struct region *temporary,
                             tarsia_error *error) {
    bypass_widening(graph);
    // Once before folding, so that nothing is computed in vain, and once for what it leaves unread.
    graph_remove_dead_nodes(graph);
    TRY(fold_constants(graph, temporary, error));
    // Patterns come first, so that no change of layout takes them apart, and again for those that
    // it brings together.
    TRY(find_patterns(graph, temporary, error));
    graph_remove_dead_nodes(graph);
    bool has_changed = false;
    TRY(graph_cancel_permutations(graph, temporary, &has_changed, error));
    if (has_changed) {
        TRY(fold_constants(graph, temporary, error));
        TRY(find_patterns(graph, temporary, error));
    }
    if (folds_pads) {
        TRY(graph_fold_pads(graph, temporary, error));
    }
    graph_remove_dead_nodes(graph);
    return add_empty_outputs(graph, error);
}
