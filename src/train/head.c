// Puts a fresh classifier on a model's features.
#include <string.h>

#include "base/error.h"
#include "graph/order.h"
#include "graph/shape.h"
#include "train/rules.h"
#include "train/trainee.h"

static const struct graph_node *producer_of(const tarsia_graph *graph, int32_t tensor) {
    const int32_t producer = graph->tensors[tensor].producer;
    return producer != TARSIA_NONE ? &graph->nodes[producer] : NULL;
}

// Whether it only presents scores in another form.
static bool presents(const struct graph_node *node) {
    const struct operator_descriptor *descriptor = node->descriptor;
    return (descriptor->traits & OPERATOR_VIEW) != 0 || descriptor == &operator_softmax ||
           descriptor == &operator_log_softmax || descriptor == &operator_logistic ||
           descriptor == &operator_quantize || descriptor == &operator_dequantize;
}

// Whether it is a part of a layer that has been spelled out: a bias, or a change of layout or type.
static bool finishes_layer(const tarsia_graph *graph, const struct graph_node *node) {
    const int32_t *inputs = node->description.inputs.ids;
    return node->descriptor == &operator_transpose || node->descriptor == &operator_cast ||
           (node->descriptor == &operator_add &&
            (tensor_known_value(&graph->tensors[inputs[0]]) != NULL) !=
                (tensor_known_value(&graph->tensors[inputs[1]]) != NULL));
}

// Whether it is a linear layer from one vector for each sample to another.
static bool scores_classes(const struct trainee *trainee, const struct graph_node *node) {
    const bool multiplies =
        is_made_of_formulas(trainee) && node->descriptor == &operator_batch_matmul &&
        tensor_known_value(&trainee->graph->tensors[node->description.inputs.ids[1]]) != NULL;
    if ((node->descriptor != &operator_fully_connected && node->descriptor != &operator_conv_2d &&
         !multiplies) ||
        !input_is_open(trainee, (int32_t)(node - trainee->graph->nodes), 0)) {
        return false;
    }
    const int32_t output = node->description.outputs.ids[0];
    const tarsia_shape *shape = &trainee->graph->tensors[output].description.shape;
    return node_integer(node, "activation") == ACTIVATION_NONE &&
           shape_product(shape, 0, shape->rank - 1) == (size_t)trainee->model_batch_size;
}

// A classifier's last layer, or TARSIA_NONE for an embedder.
static int32_t find_last_layer(const struct trainee *trainee) {
    const tarsia_graph *graph = trainee->graph;
    const struct graph_node *node = producer_of(graph, trainee->outputs.ids[0]);
    while (node != NULL &&
           (presents(node) || (is_made_of_formulas(trainee) && finishes_layer(graph, node)))) {
        const int32_t *inputs = node->description.inputs.ids;
        const bool is_second = node->descriptor == &operator_add &&
                               tensor_known_value(&graph->tensors[inputs[0]]) != NULL;
        node = producer_of(graph, inputs[is_second]);
    }
    return node != NULL && scores_classes(trainee, node) ? (int32_t)(node - graph->nodes)
                                                         : TARSIA_NONE;
}

// Of what that layer reads, or of an embedder's output.
static int32_t as_vectors(const struct trainee *trainee, struct tape *tape) {
    const bool has_layer = trainee->replaced_layer != TARSIA_NONE;
    int32_t features = has_layer
                           ? tape->graph->nodes[trainee->replaced_layer].description.inputs.ids[0]
                           : trainee->outputs.ids[0];
    if (tape->graph->tensors[features].description.type != TARSIA_FLOAT32) {
        tape->name = "head/features";
        features = tape_apply(tape, &operator_dequantize, IDS(features), NULL);
    }
    const tarsia_shape shape = tape_shape(tape, features);
    const int32_t rows = is_made_of_formulas(trainee) && !has_layer ? 2 : 1;
    // Features that lie along one axis may be in either layout.
    if (shape.rank != 4 || shape_product(&shape, rows, rows + 2) == 1 ||
        (rows == 2 && shape_product(&shape, 1, 3) == 1)) {
        return features;
    }
    tape->name = "head/pooled";
    const int32_t axes = tape_vector(tape, 2, (const int32_t[]){rows, rows + 1});
    return tape_apply(tape, &operator_mean, IDS(features, axes), NULL);
}

static int32_t add_parameter(struct tape *tape, const char *name, tarsia_shape shape) {
    return tape_tensor(tape,
                       (tarsia_tensor){name, TARSIA_FLOAT32, shape,
                                       .flags = TARSIA_TENSOR_STATE | TARSIA_TENSOR_TRAINABLE});
}

static tarsia_status add_head(struct trainee *trainee, const tarsia_train_options *options,
                              struct tape *tape) {
    tarsia_graph *graph = trainee->graph;
    trainee->replaced_layer = find_last_layer(trainee);
    const int32_t features = as_vectors(trainee, tape);
    const tarsia_shape shape = tape_shape(tape, features);
    const int32_t depth = (int32_t)tarsia_shape_elements(&shape) / trainee->model_batch_size;
    const int32_t weights =
        add_parameter(tape, "head/weights", (tarsia_shape){2, {options->classes, depth}});
    const int32_t bias = add_parameter(tape, "head/bias", (tarsia_shape){1, {options->classes}});
    tape->name = "head/logits";
    const int32_t logits =
        tape_apply(tape, &operator_fully_connected, IDS(features, weights, bias), NULL);
    tape->name = "probabilities";
    const int32_t probabilities = tape_apply(tape, &operator_softmax, IDS(logits), NULL);
    int32_t *outputs = tape_borrow(tape, graph->outputs.count, sizeof(*outputs));
    if (outputs == NULL) {
        return tape->status;
    }
    memcpy(outputs, graph->outputs.ids, graph->outputs.count * sizeof(*outputs));
    outputs[options->output] = probabilities;
    TRY(tarsia_graph_set_interface(graph, graph->inputs,
                                   (tarsia_id_list){outputs, graph->outputs.count}, tape->error));
    trainee->outputs.ids = graph->outputs.ids + options->output;
    return graph_sort(graph, tape->temporary, tape->error);
}

tarsia_status trainee_replace_head(struct trainee *trainee, const tarsia_train_options *options,
                                   tarsia_error *error) {
    struct region temporary = graph_temporary_region(trainee->graph);
    struct tape tape = {trainee->graph, &temporary, .error = error};
    const tarsia_status status = add_head(trainee, options, &tape);
    region_release(&temporary);
    if (status != TARSIA_OK) {
        error_add_context(error, "the fresh head");
    }
    return status;
}
