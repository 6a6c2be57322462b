// Lists a subgraph's operators anew, with conversions wherever a tensor is read on another grid
// than it was written on. An input or output keeps its number, so signatures stay as they are.
#include "base/arithmetic.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/operators.h"
#include "quantize/quantizer.h"

enum {
    DEQUANTIZE_CODE = 6,
    QUANTIZE_CODE = 114,
    SHIFTING_OPTION = 1, // pot_scale_int16, of add and sub
};

// One of the graph's tensors on one grid.
struct incarnation {
    struct grid grid;
    int32_t number;
    bool is_written;
    struct incarnation *next;
};

static struct draft *operators_of(const struct quantizer *quantizer) {
    return draft_list_in(quantizer->export->subgraph, SUBGRAPH_OPERATORS);
}

// The first takes the tensor's own table. NULL if out of memory.
static struct incarnation *incarnate(struct quantizer *quantizer, int32_t tensor,
                                     struct grid grid) {
    struct tensor_plan *plan = &quantizer->tensors[tensor];
    struct incarnation *found = plan->incarnations;
    while (found != NULL && !grids_equal(found->grid, grid)) {
        found = found->next;
    }
    if (found != NULL) {
        return found;
    }
    found = draft_allocate(&quantizer->export->drafter, 1, sizeof(*found));
    if (found == NULL) {
        return NULL;
    }
    *found = (struct incarnation){grid, tensor, .next = plan->incarnations};
    const struct grids grids = {&grid, 1, 0};
    if (plan->incarnations == NULL) {
        set_tensor_grids(quantizer, tensor, grids);
    } else {
        found->number = add_tensor_like(quantizer, tensor, grids);
    }
    plan->incarnations = found;
    return found;
}

static int32_t write_on(struct quantizer *quantizer, int32_t tensor, struct grid grid) {
    struct incarnation *written = incarnate(quantizer, tensor, grid);
    if (written == NULL) {
        return TARSIA_NONE;
    }
    written->is_written = true;
    quantizer->tensors[tensor].source = written;
    return written->number;
}

static void add_conversion(struct quantizer *quantizer, const struct incarnation *from,
                           const struct incarnation *to, bool has_channels) {
    const bool widens = to->grid.type == TARSIA_FLOAT32;
    const int32_t version = widens ? export_dequantize_version(from->grid.type, has_channels)
                                   : 1 + (to->grid.type == TARSIA_INT16);
    struct draft *table = draft_append_table(operators_of(quantizer));
    draft_set_int32(
        table, OPERATOR_CODE_INDEX,
        export_find_code(quantizer->export, widens ? DEQUANTIZE_CODE : QUANTIZE_CODE, version));
    draft_set_numbers(table, OPERATOR_INPUTS, &from->number, 1);
    draft_set_numbers(table, OPERATOR_OUTPUTS, &to->number, 1);
    quantizer->summary->conversions++;
}

static int32_t read_on(struct quantizer *quantizer, int32_t tensor, struct grid grid) {
    struct tensor_plan *plan = &quantizer->tensors[tensor];
    if (plan->values != NULL && grid.type != TARSIA_FLOAT32) {
        return add_constant(quantizer, tensor, grid);
    }
    plan->is_read = true;
    if (plan->source == NULL) {
        return tensor;
    }
    struct incarnation *wanted = incarnate(quantizer, tensor, grid);
    if (wanted == NULL) {
        return TARSIA_NONE;
    }
    if (!wanted->is_written) {
        add_conversion(quantizer, plan->source, wanted, false);
        wanted->is_written = true;
    }
    return wanted->number;
}

// All readers share the widened weights.
static int32_t read_weights(struct quantizer *quantizer, int32_t node, int32_t tensor) {
    struct tensor_plan *plan = &quantizer->tensors[tensor];
    if (plan->widened == 0) {
        const struct incarnation stored = {.grid.type = quantizer->type,
                                           .number = add_weights(quantizer, node, tensor)};
        plan->widened = add_tensor_like(quantizer, tensor, (struct grids){&FLOAT_GRID, 1, 0});
        const struct incarnation wide = {FLOAT_GRID, .number = plan->widened};
        add_conversion(quantizer, &stored, &wide, quantizer->type == TARSIA_INT8);
    }
    return plan->widened;
}

static int32_t read_operand(struct quantizer *quantizer, int32_t node, size_t input) {
    const struct graph_node *reader = &quantizer->graph->nodes[node];
    const int32_t tensor = reader->description.inputs.ids[input];
    const struct incarnation *source = quantizer->tensors[tensor].source;
    if (quantizer->nodes[node].fate != FATE_QUANTIZED) {
        const bool takes_any = source != NULL && reader->descriptor != NULL &&
                               (reader->descriptor->traits & OPERATOR_READS_SHAPES_ONLY) != 0;
        return read_on(quantizer, tensor, takes_any ? source->grid : FLOAT_GRID);
    }
    if (quantizes_only_weights(quantizer->options)) {
        return is_weight(quantizer, node, input) ? read_weights(quantizer, node, tensor)
                                                 : read_on(quantizer, tensor, FLOAT_GRID);
    }
    return read_on(quantizer, tensor, operand_grid(quantizer, node, tensor));
}

// Unless its options say otherwise, LiteRT takes int16 scales near powers of two as those, and
// then refuses most of them.
static void forbid_shifting(struct draft *table, int32_t builtin) {
    const int32_t type = tflite_find_operator(builtin, "")->options_type;
    struct draft *options = draft_child(table, OPERATOR_OPTIONS + 1);
    if (options == NULL || draft_int8(table, OPERATOR_OPTIONS) != type) {
        options = draft_set_union(table, OPERATOR_OPTIONS, (uint8_t)type);
    }
    // An absent field is true, so one of 0 must be stored too.
    draft_set_int8(options, SHIFTING_OPTION, 1);
    draft_set_int8(options, SHIFTING_OPTION, 0);
}

// Whatever else asked for a higher version still does.
static void update_code(const struct quantizer *quantizer, const struct quantize_rule *rule,
                        struct draft *table) {
    const struct draft *code = export_code_of(quantizer->export, table);
    const int32_t builtin =
        (int32_t)max_int(draft_int8(code, CODE_SHORT_BUILTIN), draft_int32(code, CODE_BUILTIN));
    const int32_t version =
        (int32_t)max_int(rule->versions[quantizer->options->kind], draft_int32(code, CODE_VERSION));
    draft_set_int32(table, OPERATOR_CODE_INDEX,
                    export_find_code(quantizer->export, builtin, version));
    if (quantizer->type == TARSIA_INT16 &&
        (rule->descriptor == &operator_add || rule->descriptor == &operator_sub)) {
        forbid_shifting(table, builtin);
    }
}

static void wire_node(struct quantizer *quantizer, int32_t node, struct draft *table) {
    const struct graph_node *wired = &quantizer->graph->nodes[node];
    const tarsia_id_list inputs = wired->description.inputs;
    const tarsia_id_list outputs = wired->description.outputs;
    const struct node_plan *plan = &quantizer->nodes[node];
    const bool is_integer =
        plan->fate == FATE_QUANTIZED && !quantizes_only_weights(quantizer->options);
    const bool is_layer = is_integer && plan->rule->form == FORM_LAYER;
    for (size_t index = 0; index < inputs.count; index++) {
        if (is_float_tensor(quantizer->graph, inputs.ids[index]) &&
            (!is_layer || index == layer_of(wired).input_place)) {
            draft_set_number_at(table, OPERATOR_INPUTS, index,
                                read_operand(quantizer, node, index));
        } else if (inputs.ids[index] != TARSIA_NONE && !is_layer) {
            quantizer->tensors[inputs.ids[index]].is_read = true;
        }
    }
    for (size_t index = 0; index < outputs.count; index++) {
        const int32_t id = outputs.ids[index];
        if (is_float_tensor(quantizer->graph, id)) {
            const struct grid grid = is_integer ? quantizer->tensors[id].grid : FLOAT_GRID;
            draft_set_number_at(table, OPERATOR_OUTPUTS, index, write_on(quantizer, id, grid));
        }
    }
    if (is_layer) {
        add_layer_constants(quantizer, node, table);
    }
    if (is_integer) {
        update_code(quantizer, plan->rule, table);
    }
}

// A folded node goes, unless something still reads what it makes.
static void drop_folded(const struct quantizer *quantizer, int32_t node) {
    const tarsia_node *folded = &quantizer->graph->nodes[node].description;
    const int32_t output = folded->outputs.ids[0];
    if (!quantizer->tensors[output].is_read && !quantizer->graph->tensors[output].is_output) {
        draft_set_child(operators_of(quantizer), quantizer->nodes[node].place, NULL);
        return;
    }
    for (size_t index = 0; index < folded->inputs.count; index++) {
        if (folded->inputs.ids[index] != TARSIA_NONE) {
            quantizer->tensors[folded->inputs.ids[index]].is_read = true;
        }
    }
}

void quantize_rewire(struct quantizer *quantizer) {
    const tarsia_graph *graph = quantizer->graph;
    const tarsia_id_list order = quantizer->export->request->graph->order;
    const struct draft *old = operators_of(quantizer);
    draft_set_child(quantizer->export->subgraph, SUBGRAPH_OPERATORS, NULL);
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        if (is_float_tensor(graph, id) && graph->tensors[id].is_input) {
            write_on(quantizer, id, port_grid(quantizer, id));
        } else if (is_float_tensor(graph, id) && graph->tensors[id].is_output) {
            incarnate(quantizer, id, port_grid(quantizer, id));
        }
    }
    for (size_t position = 0; position < order.count; position++) {
        const int32_t node = order.ids[position];
        struct draft *table = draft_child(old, (size_t)node);
        if (quantizer->nodes[node].fate != FATE_FOLDED) {
            wire_node(quantizer, node, table);
        }
        quantizer->nodes[node].place = draft_count(operators_of(quantizer));
        draft_set_child(operators_of(quantizer), quantizer->nodes[node].place, table);
    }
    for (size_t index = 0; index < graph->outputs.count; index++) {
        const int32_t id = graph->outputs.ids[index];
        if (is_float_tensor(graph, id)) {
            read_on(quantizer, id, port_grid(quantizer, id));
        }
    }
    for (size_t position = order.count; position > 0; position--) {
        if (quantizer->nodes[order.ids[position - 1]].fate == FATE_FOLDED) {
            drop_folded(quantizer, order.ids[position - 1]);
        }
    }
    draft_close_gaps(operators_of(quantizer));
}
