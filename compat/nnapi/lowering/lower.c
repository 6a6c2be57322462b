#include "lowering/lower.h"

#include "custom/operators.h"
#include "lowering/operands.h"
#include "operations.h"

static int32_t *new_tensor_table(struct builder *builder) {
    int32_t *table = allocate(builder, builder->model->operand_count, sizeof(*table));
    for (size_t index = 0; table != NULL && index < builder->model->operand_count; index++) {
        table[index] = TARSIA_NONE;
    }
    return table;
}

static void open_builder(struct builder *builder) {
    const ANeuralNetworksModel *model = builder->model;
    builder->status = tarsia_graph_create(NULL, &builder->graph, builder->error);
    if (builder->status == TARSIA_OK) {
        builder->status = add_custom_operators(builder->graph, builder->error);
    }
    builder->tensors = new_tensor_table(builder);
    builder->graph_inputs = new_tensor_table(builder);
    builder->lowered->sources = allocate(builder, model->operand_count, sizeof(uint32_t));
    builder->lowered->is_parameter = allocate(builder, model->inputs.count, sizeof(bool));
}

static tarsia_status close_builder(struct builder *builder) {
    tarsia_graph_destroy(builder->graph);
    free(builder->tensors);
    free(builder->graph_inputs);
    return builder->needs_execution ? TARSIA_OK : builder->status;
}

static void lower_operation(struct builder *builder, size_t index) {
    if (builder->status != TARSIA_OK) {
        return;
    }
    const struct operation *operation = &builder->model->operations[index];
    builder->operation = operation;
    operation->kind->lower(builder);
    for (size_t position = 0; position < operation->outputs.count; position++) {
        require(builder, builder->tensors[operation->outputs.indices[position]] != TARSIA_NONE,
                "fewer outputs");
    }
    if (builder->status != TARSIA_OK) {
        const tarsia_error cause = *builder->error;
        fail(builder->error, builder->status, "operation %zu: %s", index, cause.message);
    }
}

// Hands the graph over to the model.
static void make_model(struct builder *builder, struct operand_list results) {
    int32_t *outputs = allocate(builder, results.count, sizeof(*outputs));
    for (size_t position = 0; outputs != NULL && position < results.count; position++) {
        const uint32_t index = results.indices[position];
        outputs[position] = builder->tensors[index];
        if (type_element(&builder->model->operands[index].type) == TARSIA_FLOAT16) {
            outputs[position] =
                cast(builder, outputs[position], (struct encoding){.type = TARSIA_FLOAT16});
        }
    }
    if (builder->status == TARSIA_OK) {
        const tarsia_id_list inputs = {builder->graph_inputs, builder->lowered->source_count};
        builder->status = tarsia_graph_set_interface(
            builder->graph, inputs, (tarsia_id_list){outputs, results.count}, builder->error);
    }
    free(outputs);
    if (builder->status == TARSIA_OK) {
        builder->status =
            tarsia_model_from_graph(builder->graph, &builder->lowered->model, builder->error);
    }
    if (builder->status == TARSIA_OK) {
        builder->graph = NULL;
    }
}

tarsia_status lower_model(const ANeuralNetworksModel *model, const struct binding *inputs,
                          struct lowered *lowered, tarsia_error *error) {
    *lowered = (struct lowered){0};
    struct builder builder = {.model = model, .inputs = inputs, .lowered = lowered, .error = error};
    open_builder(&builder);
    for (size_t position = 0; position < model->operation_count; position++) {
        lower_operation(&builder, model->order[position]);
    }
    make_model(&builder, model->outputs);
    return close_builder(&builder);
}

void lowered_release(struct lowered *lowered) {
    tarsia_model_close(lowered->model);
    free(lowered->sources);
    free(lowered->is_parameter);
}

static tarsia_status check_nodes(const tarsia_graph *graph, tarsia_error *error) {
    for (size_t node = 0; node < tarsia_graph_node_count(graph); node++) {
        const char *reason = tarsia_graph_node_unsupported(graph, (int32_t)node);
        if (reason != NULL) {
            return fail(error, TARSIA_UNSUPPORTED, "%s", reason);
        }
    }
    return TARSIA_OK;
}

tarsia_status try_lowering(const ANeuralNetworksModel *model, size_t operation,
                           tarsia_error *error) {
    struct lowered lowered = {0};
    struct builder builder = {.model = model, .lowered = &lowered, .error = error};
    open_builder(&builder);
    lower_operation(&builder, operation);
    make_model(&builder, model->operations[operation].outputs);
    tarsia_status status = close_builder(&builder);
    if (lowered.model != NULL) {
        status = check_nodes(tarsia_model_graph(lowered.model), error);
    }
    lowered_release(&lowered);
    return status;
}
