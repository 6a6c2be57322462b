// Where the backward pass starts: the losses, and their gradients.
#include "base/error.h"
#include "graph/shape.h"
#include "train/sweep.h"

// The softmax whose result the output is, if the loss takes that as probabilities; or NULL.
static const struct graph_node *find_softmax(const struct sweep *sweep, int32_t output) {
    const tarsia_graph *forward = sweep->forward;
    int32_t producer = forward->tensors[output].producer;
    while (producer != TARSIA_NONE &&
           (forward->nodes[producer].descriptor->traits & OPERATOR_VIEW) != 0) {
        producer = forward->tensors[forward->nodes[producer].description.inputs.ids[0]].producer;
    }
    const bool is_found = sweep->request->options->loss != TARSIA_LOSS_MSE &&
                          producer != TARSIA_NONE &&
                          forward->nodes[producer].descriptor == &operator_softmax;
    return is_found ? &forward->nodes[producer] : NULL;
}

int32_t loss_source(const struct sweep *sweep, size_t output) {
    const int32_t tensor = sweep->request->trainee->outputs.ids[output];
    const struct graph_node *softmax = find_softmax(sweep, tensor);
    return softmax != NULL ? softmax->description.inputs.ids[0] : tensor;
}

// Samples by positions by classes.
static tarsia_shape loss_shape(const struct sweep *sweep, tarsia_shape source) {
    const int32_t samples = sweep->request->batch_size;
    const int32_t elements = (int32_t)tarsia_shape_elements(&source) / samples;
    const bool has_classes = sweep->request->options->loss != TARSIA_LOSS_MSE && source.rank > 1;
    const int32_t classes = has_classes ? source.dimensions[source.rank - 1] : elements;
    return (tarsia_shape){3, {samples, elements / classes, classes}};
}

static void check_output(struct sweep *sweep, int32_t tensor, tarsia_shape shape) {
    const tarsia_tensor *output = &sweep->forward->tensors[tensor].description;
    struct tape *tape = &sweep->tape;
    if (tape->status == TARSIA_OK && output->type != TARSIA_FLOAT32) {
        tape->status = FAIL(tape->error, TARSIA_UNSUPPORTED,
                            "expected the output '%s' to be float32, found %s", output->name,
                            tarsia_type_name(output->type));
    }
    if (tape->status == TARSIA_OK && sweep->request->options->loss != TARSIA_LOSS_MSE &&
        shape.dimensions[2] < 2) {
        tape->status =
            FAIL(tape->error, TARSIA_INVALID_ARGUMENT,
                 "expected at least 2 classes for a cross-entropy, found 1 in the output "
                 "'%s'; the mean squared error suits a single number",
                 output->name);
    }
}

// Gives the gradient of loss_source.
static int32_t add_loss(struct sweep *sweep, size_t output) {
    struct tape *tape = &sweep->tape;
    const tarsia_loss loss = sweep->request->options->loss;
    const int32_t tensor = sweep->request->trainee->outputs.ids[output];
    const struct graph_node *softmax = find_softmax(sweep, tensor);
    const float beta =
        softmax != NULL ? ((const struct softmax_attributes *)softmax->attributes)->beta : 1;
    const int32_t source = loss_source(sweep, output);
    const tarsia_shape source_shape = sweep->forward->tensors[source].description.shape;
    const tarsia_shape shape = loss_shape(sweep, source_shape);
    check_output(sweep, tensor, shape);
    sweep->result->classes[output] = shape.dimensions[2];

    tarsia_tensor targets = {"targets", TARSIA_FLOAT32, .shape = shape};
    if (loss == TARSIA_LOSS_SPARSE_CROSS_ENTROPY) {
        targets.type = TARSIA_INT32;
        targets.shape.rank--;
    }
    int32_t *results = &sweep->outputs[output * TRAINING_RESULTS];
    sweep->targets[output] = tape_tensor(tape, targets);
    results[TRAINING_PREDICTIONS] = tensor;
    results[TRAINING_LOSSES] = tape_tensor(tape, (tarsia_tensor){"losses", .type = TARSIA_FLOAT32});
    tape->name = "gradient";
    const int32_t gradient = tape_tensor(tape, (tarsia_tensor){.type = TARSIA_FLOAT32});
    const int32_t predictions = tape_reshape(tape, tape_scale(tape, source, beta), shape);
    const tarsia_node node = {
        .inputs =
            IDS(predictions, sweep->targets[output], sweep->steering[TRAINING_SAMPLE_WEIGHTS]),
        .outputs = IDS(results[TRAINING_LOSSES], gradient),
    };
    tape_node(tape,
              loss == TARSIA_LOSS_MSE ? &operator_mean_squared_error : &operator_cross_entropy,
              node, NULL);
    return tape_scale(tape, tape_reshape(tape, gradient, source_shape), beta);
}

void add_losses(struct sweep *sweep, bool trains) {
    const tarsia_tensor weights = {"sample weights", TARSIA_FLOAT32,
                                   .shape = {1, {sweep->request->batch_size}}};
    sweep->steering[TRAINING_SAMPLE_WEIGHTS] = tape_tensor(&sweep->tape, weights);
    for (size_t output = 0; output < sweep->request->trainee->outputs.count; output++) {
        const int32_t gradient = add_loss(sweep, output);
        if (trains) {
            add_gradient(sweep, loss_source(sweep, output), gradient);
        }
    }
}
