#include "train/trainee.h"

#include "base/error.h"
#include "graph/shape.h"
#include "graph/verify.h"
#include "ops/operators.h"

void mark_downstream(const tarsia_graph *graph, bool *is_marked) {
    for (size_t position = 0; position < graph->order.count; position++) {
        const struct graph_node *node = &graph->nodes[graph->order.ids[position]];
        const tarsia_id_list inputs = node->description.inputs;
        bool reads_marked = false;
        for (size_t index = 0; index < inputs.count; index++) {
            reads_marked |= inputs.ids[index] != TARSIA_NONE && is_marked[inputs.ids[index]] &&
                            (node->descriptor->traits & OPERATOR_READS_SHAPES_ONLY) == 0;
        }
        for (size_t index = 0; index < node->description.outputs.count; index++) {
            is_marked[node->description.outputs.ids[index]] |= reads_marked;
        }
    }
}

static void find_batch(struct trainee *trainee) {
    const tarsia_graph *graph = trainee->graph;
    const int32_t size = graph->tensors[graph->inputs.ids[0]].description.shape.dimensions[0];
    trainee->has_batch_axis = size > 0;
    for (size_t index = 0; size > 0 && index < trainee->outputs.count; index++) {
        const tarsia_shape *output = &graph->tensors[trainee->outputs.ids[index]].description.shape;
        trainee->has_batch_axis &= output->rank > 0 && output->dimensions[0] % size == 0;
    }
    for (size_t index = 0; index < graph->inputs.count; index++) {
        const tarsia_shape *input = &graph->tensors[graph->inputs.ids[index]].description.shape;
        trainee->has_batch_axis &= input->rank > 1 && input->dimensions[0] == size;
    }
    trainee->model_batch_size = trainee->has_batch_axis ? size : 1;
}

static tarsia_status check_output(const struct graph_tensor *output, tarsia_error *error) {
    if (tarsia_shape_elements(&output->description.shape) == 0) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected elements in the output '%s', found %s",
                    output->description.name,
                    tensor_is_dynamic(output) ? "a shape that depends on data" : "none");
    }
    if (output->description.type != TARSIA_FLOAT32 && !tensor_is_quantized(&output->description)) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected real numbers in the output '%s', found %s",
                    output->description.name, tarsia_type_name(output->description.type));
    }
    return TARSIA_OK;
}

// A float16 model is computed in float32, and the loss is on that.
static int32_t before_narrowing(const tarsia_graph *graph, int32_t output) {
    const struct graph_tensor *tensor = &graph->tensors[output];
    const tarsia_type type = tensor->description.type;
    const bool is_narrowed = (type == TARSIA_FLOAT16 || type == TARSIA_BFLOAT16) &&
                             tensor->producer != TARSIA_NONE &&
                             graph->nodes[tensor->producer].descriptor == &operator_cast;
    return is_narrowed ? graph->nodes[tensor->producer].description.inputs.ids[0] : output;
}

static tarsia_status find_outputs(struct trainee *trainee, size_t choice, tarsia_error *error) {
    const tarsia_graph *graph = trainee->graph;
    const bool takes_all = choice == TARSIA_ALL_OUTPUTS;
    const size_t first = takes_all ? 0 : choice;
    if (graph->inputs.count == 0) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected a model with an input, found none");
    }
    if (first >= graph->outputs.count) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected an output below %zu, found %zu",
                    graph->outputs.count, first);
    }
    const size_t count = takes_all ? graph->outputs.count : 1;
    int32_t *ids = region_allocate(graph_region(trainee->graph), count, sizeof(*ids));
    if (ids == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    trainee->outputs = (tarsia_id_list){ids, count};
    for (size_t index = 0; index < count; index++) {
        const int32_t output = graph->outputs.ids[first + index];
        ids[index] = is_made_of_formulas(trainee) ? before_narrowing(graph, output) : output;
        TRY(check_output(&graph->tensors[ids[index]], error));
    }
    return TARSIA_OK;
}

static void remove_unneeded_nodes(tarsia_graph *graph) {
    for (size_t position = graph->order.count; position > 0; position--) {
        const int32_t id = graph->order.ids[position - 1];
        const struct graph_node *node = &graph->nodes[id];
        bool is_needed = node->descriptor->control != CONTROL_NONE;
        for (size_t index = 0; index < node->description.outputs.count; index++) {
            const struct graph_tensor *output =
                &graph->tensors[node->description.outputs.ids[index]];
            is_needed |= tensor_is_needed(output) || tensor_is_state(output);
        }
        if (!is_needed) {
            graph_remove_node(graph, id);
        }
    }
}

tarsia_status trainee_make(struct trainee *trainee, const tarsia_train_options *options,
                           tarsia_error *error) {
    tarsia_graph *graph = trainee->graph;
    trainee->model_node_count = graph->node_count;
    trainee->replaced_layer = TARSIA_NONE;
    TRY(graph_verify(graph, SHAPES_FINAL, error));
    TRY(graph_require_supported(graph, error));
    TRY(find_outputs(trainee, options->output, error));
    find_batch(trainee);
    if (options->classes != 0) {
        TRY(trainee_replace_head(trainee, options, error));
        remove_unneeded_nodes(graph);
    }
    struct region temporary = graph_temporary_region(graph);
    const tarsia_status status = trainee_choose_parameters(trainee, options, &temporary, error);
    region_release(&temporary);
    if (status == TARSIA_OK) {
        remove_unneeded_nodes(graph);
    }
    return status;
}
