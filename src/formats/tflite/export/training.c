// Writes the training options of a circle+ file.
#include "base/error.h"
#include "formats/circle_training.h"
#include "formats/tflite/export/export.h"
#include "ops/operators.h"

static const struct draft_schema optimizers[] = {{".", 1, NULL}, {"....", 2, NULL}, {0}};
static const struct draft_schema losses[] = {{".", 1, NULL}, {".", 2, NULL}, {0}};
static const struct draft_schema schema = DRAFT_SCHEMA("...u..u...4", optimizers, losses);

static bool gives_logits(const struct export_request *request) {
    const tarsia_graph *graph = request->graph;
    int32_t node = graph->tensors[graph->outputs.ids[request->output]].producer;
    while (node != TARSIA_NONE && (graph->nodes[node].descriptor->traits & OPERATOR_VIEW) != 0) {
        node = graph->tensors[graph->nodes[node].description.inputs.ids[0]].producer;
    }
    return node == TARSIA_NONE || graph->nodes[node].descriptor != &operator_softmax;
}

static struct draft *describe_options(struct export *export) {
    const tarsia_train_options *options = export->request->training;
    struct draft *root = draft_table(&export->drafter);
    draft_set_int8(root, PLUS_OPTIMIZER, (int32_t)options->optimizer);
    struct draft *table =
        draft_set_union(root, PLUS_OPTIMIZER_OPTIONS, (uint8_t)(options->optimizer + 1));
    draft_set_float(table, PLUS_LEARNING_RATE, options->learning_rate);
    if (options->optimizer == TARSIA_OPTIMIZER_ADAM) {
        draft_set_float(table, PLUS_BETA1, options->beta1);
        draft_set_float(table, PLUS_BETA2, options->beta2);
        draft_set_float(table, PLUS_EPSILON, options->epsilon);
    }
    const int32_t loss = circle_loss_swap((int32_t)options->loss);
    draft_set_int8(root, PLUS_LOSS, loss);
    table = draft_set_union(root, PLUS_LOSS_OPTIONS, (uint8_t)(loss + 1));
    if (options->loss != TARSIA_LOSS_MSE) {
        draft_set_int8(table, PLUS_FROM_LOGITS, gives_logits(export->request));
    }
    draft_set_int32(root, PLUS_EPOCHS, export->request->options.epochs);
    draft_set_int32(root, PLUS_BATCH_SIZE, options->batch_size);
    draft_set_int8(root, PLUS_REDUCTION, (int32_t)options->reduction);
    return root;
}

static bool has_parameters(const tarsia_graph *graph, const tarsia_node *node) {
    bool has_any = false;
    for (size_t index = 0; index < node->inputs.count; index++) {
        const int32_t id = node->inputs.ids[index];
        has_any |= id != TARSIA_NONE && tensor_is_learned(&graph->tensors[id]);
    }
    return has_any;
}

// Lists, by their new numbers, the nodes that were listed, and those from `first` on that have
// parameters.
static void list_nodes(struct export *export, struct draft *root, size_t first) {
    const tarsia_graph *graph = export->request->graph;
    const struct draft *old = draft_child(root, PLUS_TRAINABLE_NODES);
    bool *is_listed = draft_allocate(&export->drafter, graph->node_count, sizeof(*is_listed));
    int32_t *numbers = draft_allocate(&export->drafter, graph->node_count, sizeof(*numbers));
    if (is_listed == NULL || numbers == NULL) {
        return;
    }
    for (size_t index = 0; index < draft_count(old); index++) {
        if (graph_has_node(export->request->original, draft_number_at(old, index))) {
            is_listed[draft_number_at(old, index)] = true;
        }
    }
    size_t count = 0;
    int32_t number = 0;
    for (size_t id = 0; id < graph->node_count; id++) {
        const struct graph_node *node = &graph->nodes[id];
        if (!node->is_removed &&
            (is_listed[id] || (id >= first && has_parameters(graph, &node->description)))) {
            numbers[count++] = number;
        }
        number += !node->is_removed;
    }
    draft_set_numbers(root, PLUS_TRAINABLE_NODES, numbers, count);
}

static tarsia_status store(struct export *export, struct draft *root, struct mapped_file old) {
    struct draft *contents = NULL;
    TRY(draft_nest(root, CIRCLE_TRAINING_IDENTIFIER, old, &contents, export->error));
    export_set_entry(export, CIRCLE_TRAINING_NAME, contents);
    return TARSIA_OK;
}

// An entry that cannot be read stays as it is.
static tarsia_status renumber(struct export *export, struct mapped_file old) {
    const bool has_unknown_fields = export->drafter.has_unknown_fields;
    struct flatbuffer file = flatbuffer_make(old.bytes, old.size);
    struct draft *root = NULL;
    const bool is_read =
        flatbuffer_has_identifier(old.bytes, old.size, CIRCLE_TRAINING_IDENTIFIER) &&
        draft_read(&export->drafter, &file, &schema, &root, NULL) == TARSIA_OK;
    export->drafter.has_unknown_fields = has_unknown_fields;
    if (!is_read || draft_count(draft_child(root, PLUS_TRAINABLE_NODES)) == 0) {
        return TARSIA_OK;
    }
    list_nodes(export, root, export->request->original->node_count);
    return store(export, root, old);
}

tarsia_status export_store_training(struct export *export) {
    const struct export_request *request = export->request;
    if (!request->options.with_training_options) {
        return export->has_other_nodes && request->graph->number == 0
                   ? renumber(export, export_entry(export, CIRCLE_TRAINING_NAME))
                   : TARSIA_OK;
    }
    if (request->options.epochs < 0) {
        return FAIL(export->error, TARSIA_INVALID_ARGUMENT,
                    "expected epochs that are not negative, found %d",
                    (int)request->options.epochs);
    }
    if (request->graph->number != 0) {
        return FAIL(
            export->error, TARSIA_UNSUPPORTED,
            "expected training options for subgraph 0, which is all that circle+ describes, "
            "found them for subgraph %zu",
            request->graph->number);
    }
    struct draft *root = describe_options(export);
    list_nodes(export, root, 0);
    return store(export, root, (struct mapped_file){0});
}
