// Gives a trainee another batch size. The batch must stay the outermost factor of every tensor that
// depends on the inputs. Reshapes are rewritten for that, and then every node is checked.
#include "train/rebatch.h"

#include "base/error.h"
#include "graph/shape.h"
#include "graph/verify.h"
#include "passes/permutations.h"
#include "passes/simplify.h"
#include "train/inlining.h"
#include "train/rules.h"
#include "train/trainee.h"

bool batched_shape(const struct rebatching *rebatching, int32_t tensor, tarsia_shape *shape) {
    *shape = rebatching->model->tensors[tensor].description.shape;
    if (shape->rank == 0 || shape->dimensions[0] % rebatching->model_size != 0 ||
        tensor_is_dynamic(&rebatching->model->tensors[tensor])) {
        return false;
    }
    const int64_t first =
        (int64_t)(shape->dimensions[0] / rebatching->model_size) * rebatching->size;
    shape->dimensions[0] = (int32_t)first;
    return first <= INT32_MAX;
}

// A transposed convolution is told its output's shape, as a reshape is.
static void rewrite_shapes(const struct rebatching *rebatching, struct tape *tape) {
    const tarsia_graph *model = rebatching->model;
    for (int32_t id = 0; graph_has_node(model, id); id++) {
        const tarsia_node *node = &model->nodes[id].description;
        tarsia_shape shape;
        if (is_view(&model->nodes[id]) && rebatching->is_batched[node->inputs.ids[0]] &&
            batched_shape(rebatching, node->outputs.ids[0], &shape)) {
            graph_remove_node(tape->graph, id);
            const int32_t dimensions = tape_vector(tape, shape.rank, shape.dimensions);
            tape_copy(tape, &operator_reshape,
                      (tarsia_node){NULL, IDS(node->inputs.ids[0], dimensions), node->outputs},
                      NULL);
        } else if (!model->nodes[id].is_removed &&
                   model->nodes[id].descriptor == &operator_transpose_conv &&
                   rebatching->is_batched[node->outputs.ids[0]] &&
                   batched_shape(rebatching, node->outputs.ids[0], &shape)) {
            const int32_t dimensions = tape_vector(tape, shape.rank, shape.dimensions);
            if (tape->status == TARSIA_OK) {
                graph_replace_input(tape->graph, id, 0, dimensions);
            }
        }
    }
}

// What is the same for every sample, such as a class token, may be spread over the batch by shape.
static void mark_spread(const struct rebatching *rebatching, const tarsia_graph *forward) {
    const tarsia_graph *model = rebatching->model;
    for (int32_t id = 0; graph_has_node(model, id); id++) {
        const struct graph_node *node = &model->nodes[id];
        if (node->is_removed ||
            (node->descriptor != &operator_broadcast_to && node->descriptor != &operator_fill)) {
            continue;
        }
        const int32_t output = node->description.outputs.ids[0];
        tarsia_shape shape;
        rebatching->is_batched[output] |=
            batched_shape(rebatching, output, &shape) &&
            shape_equal(&shape, &forward->tensors[output].description.shape);
    }
    mark_downstream(model, rebatching->is_batched);
}

static tarsia_status change_batch(struct rebatching *rebatching, struct tape *tape) {
    const tarsia_graph *model = rebatching->model;
    tarsia_graph *forward = tape->graph;
    rebatching->is_batched = tape_borrow(tape, model->tensor_count, sizeof(bool));
    TRY(tape->status);
    for (size_t index = 0; index < model->inputs.count; index++) {
        const int32_t input = model->inputs.ids[index];
        rebatching->is_batched[input] = true;
        forward->tensors[input].description.shape.dimensions[0] = rebatching->size;
        TRY(shape_check(&forward->tensors[input].description.shape, tape->error));
    }
    mark_downstream(model, rebatching->is_batched);
    for (size_t index = 0; index < rebatching->outputs.count; index++) {
        if (!rebatching->is_batched[rebatching->outputs.ids[index]]) {
            return FAIL(tape->error, TARSIA_UNSUPPORTED,
                        "the output does not depend on the inputs");
        }
    }
    rewrite_shapes(rebatching, tape);
    TRY(tape->status);
    TRY(graph_verify(forward, SHAPES_FINAL, tape->error));
    TRY(graph_require_supported(forward, tape->error));
    mark_spread(rebatching, forward);
    for (int32_t id = 0; graph_has_node(model, id); id++) {
        if (!model->nodes[id].is_removed &&
            !keeps_samples_apart(rebatching, forward, &model->nodes[id])) {
            error_format(tape->error, TARSIA_UNSUPPORTED, "it may mix the samples of a batch");
            graph_add_node_context(model, id, tape->error);
            return TARSIA_UNSUPPORTED;
        }
    }
    return TARSIA_OK;
}

static tarsia_status prepare_forward(const struct trainee *trainee, int32_t batch_size,
                                     struct tape *tape) {
    tarsia_graph *forward = tape->graph;
    forward->family->model = trainee->graph->family->model;
    for (size_t index = 0; index < forward->inputs.count; index++) {
        forward->tensors[forward->inputs.ids[index]].description.dynamic_axes = 0;
    }
    if (batch_size == trainee->model_batch_size) {
        TRY(inline_calls(trainee->graph, tape));
        TRY(graph_verify(forward, SHAPES_FINAL, tape->error));
    } else if (!trainee->has_batch_axis) {
        return FAIL(tape->error, TARSIA_UNSUPPORTED, "the inputs have no batch axis");
    } else {
        struct rebatching rebatching = {trainee->graph, trainee->outputs, trainee->model_batch_size,
                                        batch_size, NULL};
        const tarsia_status status = change_batch(&rebatching, tape);
        if (status != TARSIA_OK) {
            return status == TARSIA_OUT_OF_MEMORY ? status : TARSIA_UNSUPPORTED;
        }
    }
    // A loss may be on what a float16 output is made from, which must then keep its layout.
    for (size_t index = 0; index < trainee->outputs.count; index++) {
        forward->tensors[trainee->outputs.ids[index]].is_output = true;
    }
    bool has_changed = false;
    TRY(graph_cancel_permutations(forward, tape->temporary, &has_changed, tape->error));
    return graph_fold_pads(forward, tape->temporary, tape->error);
}

tarsia_status trainee_forward(const struct trainee *trainee, int32_t batch_size,
                              tarsia_graph **forward, tarsia_error *error) {
    TRY(graph_clone(trainee->graph, forward, error));
    struct region temporary = graph_temporary_region(*forward);
    struct tape tape = {*forward, &temporary, .error = error};
    const tarsia_status status = prepare_forward(trainee, batch_size, &tape);
    region_release(&temporary);
    if (status != TARSIA_OK) {
        tarsia_graph_destroy(*forward);
        *forward = NULL;
    }
    return status;
}
