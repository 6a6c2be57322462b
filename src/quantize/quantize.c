// Takes each subgraph through the stages, and says what became of its nodes.
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/circle_training.h"
#include "formats/tflite/loader.h"
#include "quantize/quantizer.h"

static tarsia_type integer_type(tarsia_quantize_kind kind) {
    if (kind == TARSIA_QUANTIZE_INT16 || kind == TARSIA_QUANTIZE_WEIGHTS_INT16) {
        return TARSIA_INT16;
    }
    return kind == TARSIA_QUANTIZE_UINT8 ? TARSIA_UINT8 : TARSIA_INT8;
}

static tarsia_status check_ports(const struct quantizer *quantizer) {
    for (int32_t id = 0; graph_has_tensor(quantizer->graph, id); id++) {
        const struct graph_tensor *tensor = &quantizer->graph->tensors[id];
        const struct grid grid = port_grid(quantizer, id);
        if (is_float_tensor(quantizer->graph, id) && (tensor->is_input || tensor->is_output) &&
            grid.type != TARSIA_FLOAT32 && grid.scale == 0) {
            const struct span seen = quantizer->tensors[id].seen;
            return FAIL(quantizer->export->error, TARSIA_INVALID_ARGUMENT,
                        "%s '%s': expected a range that integers can cover, found %g to %g",
                        tensor->is_input ? "input" : "output", tensor->description.name,
                        seen.lowest, seen.highest);
        }
    }
    return TARSIA_OK;
}

// The first float node becomes the message, in case none is quantised.
static void report_nodes(const struct quantizer *quantizer, tarsia_error *refusal) {
    const tarsia_quantize_options *options = quantizer->options;
    tarsia_quantize_summary *summary = quantizer->summary;
    for (int32_t id = 0; graph_has_node(quantizer->graph, id); id++) {
        const struct node_plan *node = &quantizer->nodes[id];
        summary->quantized_nodes += node->fate == FATE_QUANTIZED;
        if (node->fate != FATE_FLOAT) {
            continue;
        }
        if (summary->float_nodes++ == 0) {
            error_format(refusal, TARSIA_UNSUPPORTED, "%s", node->reason);
            graph_add_node_context(quantizer->graph, id, refusal);
        }
        if (options->stays_float != NULL) {
            options->stays_float(options->context, quantizer->graph->number, id, node->reason);
        }
    }
}

static tarsia_status quantize_subgraph(struct quantizer *quantizer, const struct span *spans,
                                       tarsia_error *refusal) {
    struct export *export = quantizer->export;
    const tarsia_graph *graph = quantizer->graph;
    const struct census before = export_take_census(export);
    quantizer->nodes =
        draft_allocate(&export->drafter, graph->node_count, sizeof(*quantizer->nodes));
    quantizer->tensors =
        draft_allocate(&export->drafter, graph->tensor_count, sizeof(*quantizer->tensors));
    if (export->drafter.is_out_of_memory) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    TRY(quantize_survey(quantizer, spans));
    if (quantizer->has_runs) {
        quantize_choose(quantizer);
        TRY(check_ports(quantizer));
    }
    report_nodes(quantizer, refusal);
    quantize_rewire(quantizer);
    if (export->drafter.is_out_of_memory) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    export_prune(export, &before);
    return TARSIA_OK;
}

// These refer to nodes or tensors by number, or describe the float operators.
static void drop_stale_entries(struct export *export) {
    static const char *const names[] = {
        "OfflineMemoryAllocation",    "ONE_op_table",        CIRCLE_TRAINING_NAME,
        "model_control_dependencies", "min_runtime_version", "reduced_precision_support",
    };
    const struct census before = export_take_census(export);
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        export_set_entry(export, names[index], NULL);
    }
    export_prune(export, &before);
}

tarsia_status quantize_draft(struct export *export, const tarsia_graph *root,
                             const struct span *const *spans,
                             const tarsia_quantize_options *options,
                             tarsia_quantize_summary *summary) {
    tarsia_error refusal;
    error_format(&refusal, TARSIA_UNSUPPORTED, "it has no %s",
                 spans != NULL ? "node that computes in float32" : "float32 weights");
    drop_stale_entries(export);
    const struct export_request *whole = export->request;
    struct export_request part = *whole;
    export->request = &part;
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; status == TARSIA_OK && index < root->family->subgraph_count; index++) {
        part.graph = root->family->subgraphs[index];
        export->subgraph = draft_child(draft_child(export->model, MODEL_SUBGRAPHS), index);
        struct quantizer quantizer = {export, options, summary,
                                      .type = integer_type(options->kind)};
        status = graph_clone(part.graph, &quantizer.graph, export->error);
        if (status == TARSIA_OK) {
            status = quantize_subgraph(&quantizer, spans != NULL ? spans[index] : NULL, &refusal);
        }
        tarsia_graph_destroy(quantizer.graph);
    }
    export->request = whole;
    if (status == TARSIA_OK && summary->quantized_nodes == 0) {
        return FAIL(export->error, TARSIA_UNSUPPORTED,
                    "found nothing to quantise, as in a model that is quantised already: %s",
                    refusal.message);
    }
    return status;
}
