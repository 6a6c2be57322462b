// recurrence: the part of an RNN, GRU or LSTM that must go step by step. The products with the
// inputs come ready-made, since one fully_connected does those for all times at once. States are
// plain inputs and outputs.
#include "ops/recurrence.h"

#include <math.h>

#include "ops/operators.h"

static const int32_t gate_counts[] = {
    [RECURRENCE_RNN] = 1, [RECURRENCE_GRU] = 3, [RECURRENCE_LSTM] = 4};

static tarsia_status check_operands(const struct operator_call *call, int32_t batches,
                                    int32_t units, tarsia_error *error) {
    static const char *const roles[] = {"the sums",  "the weights", "the bias",     "the lengths",
                                        "the state", "the memory",  "the peepholes"};
    const struct recurrence_attributes *attributes = call->attributes;
    const int32_t steps = call->inputs[RECURRENCE_SUMS].tensor->shape.dimensions[0];
    const int32_t rows =
        (int32_t)min_int((int64_t)gate_counts[attributes->cell] * units, INT32_MAX);
    const tarsia_shape shapes[] = {
        {3, {steps, batches, rows}}, matrix_shape(rows, units),    vector_shape(rows),
        vector_shape(batches),       matrix_shape(batches, units), matrix_shape(batches, units),
        vector_shape(rows - units),
    };
    for (size_t index = 0; index < RECURRENCE_INPUTS; index++) {
        if (!is_present(&call->inputs[index])) {
            continue;
        }
        if (index >= RECURRENCE_MEMORY && attributes->cell != RECURRENCE_LSTM) {
            return FAIL(error, TARSIA_INVALID_MODEL, "expected an LSTM for %s, found another cell",
                        roles[index]);
        }
        TRY(check_cell_operand(call, &call->inputs[index], roles[index],
                               index == RECURRENCE_LENGTHS ? TARSIA_INT32 : TARSIA_FLOAT32,
                               shapes[index], error));
    }
    return TARSIA_OK;
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct recurrence_attributes *attributes = call->attributes;
    const size_t outputs = attributes->cell == RECURRENCE_LSTM ? 3 : 2;
    if (call->output_count != outputs) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %zu outputs, found %zu", outputs,
                    call->output_count);
    }
    if (!(attributes->clip >= 0)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a clip of 0 or more, found %g",
                    attributes->clip);
    }
    TRY(check_rank(call->inputs[RECURRENCE_SUMS].tensor, "the sums", 3, error));
    TRY(check_weights_rank(&call->inputs[RECURRENCE_WEIGHTS], "the weights", 2, error));
    const int32_t *sums = call->inputs[RECURRENCE_SUMS].tensor->shape.dimensions;
    const int32_t units = last_dimension(&call->inputs[RECURRENCE_WEIGHTS]);
    for (size_t index = 0; index < outputs; index++) {
        TRY(check_cell_type(&call->outputs[index], "each output", TARSIA_FLOAT32, error));
        shapes[index] = matrix_shape(sums[1], units);
    }
    shapes[0] = (tarsia_shape){3, {sums[0], sums[1], units}};
    return check_operands(call, sums[1], units, error);
}

struct weight_part recurrence_part(const struct operator_call *call, size_t number) {
    const struct recurrence_attributes *attributes = call->attributes;
    const int32_t *sizes = call->inputs[RECURRENCE_WEIGHTS].tensor->shape.dimensions;
    const bool is_parted = attributes->cell == RECURRENCE_GRU && !attributes->resets_product;
    const size_t later = is_parted ? (size_t)sizes[1] : 0;
    const size_t earlier = (size_t)sizes[0] - later;
    return number == 0 ? (struct weight_part){0, earlier} : (struct weight_part){earlier, later};
}

static void multiply(const void *context, const struct recurrent_product *product) {
    const struct operator_call *call = context;
    const struct weight_part part = recurrence_part(call, product->part);
    const struct operand *weights = &call->inputs[RECURRENCE_WEIGHTS];
    const float *bias = call->inputs[RECURRENCE_BIAS].data;
    const size_t rows = (size_t)weights->tensor->shape.dimensions[0];
    const size_t units = (size_t)last_dimension(weights);
    for (size_t index = 0; index < product->count; index++) {
        float *results = product->results + index * rows;
        for (size_t row = 0; row < part.row_count; row++) {
            results[row] = bias != NULL ? bias[part.first_row + row] : 0;
        }
        const struct row_products products = {(const float *)weights->data + part.first_row * units,
                                              product->vectors + index * units, part.row_count,
                                              units, 0};
        routines_of(call)->dot_floats(&products, results);
    }
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    return recurrence_run(call, multiply, call, error);
}

static uint64_t macs(const struct operator_call *call) {
    return (uint64_t)tarsia_shape_elements(&call->inputs[RECURRENCE_SUMS].tensor->shape) *
           (uint64_t)last_dimension(&call->inputs[RECURRENCE_WEIGHTS]);
}

static const char *const cell_choices[] = {"rnn", "gru", "lstm", NULL};
static const char *const function_choices[] = {
    "usual",      "logistic",         "tanh", "relu",   "softsign",    "softplus",
    "leaky_relu", "thresholded_relu", "elu",  "affine", "scaled_tanh", "hard_logistic",
    NULL};

#define GATE_FIELD(prefix, role, member, field_kind, words)                                        \
    {                                                                                              \
        .name = prefix "_" #member, .kind = (field_kind), .choices = (words),                      \
        .offset = offsetof(struct recurrence_attributes, activations[role].member)                 \
    }

#define GATE_FIELDS(prefix, role)                                                                  \
    GATE_FIELD(prefix, role, function, TARSIA_ATTRIBUTE_CHOICE, function_choices),                 \
        GATE_FIELD(prefix, role, alpha, TARSIA_ATTRIBUTE_REAL, NULL),                              \
        GATE_FIELD(prefix, role, beta, TARSIA_ATTRIBUTE_REAL, NULL)

static const struct attribute_field fields[] = {
    CHOICE_FIELD(recurrence_attributes, cell, cell_choices),
    FLAG_FIELD(recurrence_attributes, backward),
    FLAG_FIELD(recurrence_attributes, resets_product),
    FLAG_FIELD(recurrence_attributes, couples_gates),
    REAL_FIELD(recurrence_attributes, clip, INFINITY),
    GATE_FIELDS("gate", ROLE_GATES),
    GATE_FIELDS("candidate", ROLE_CANDIDATE),
    GATE_FIELDS("output", ROLE_OUTPUT),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_recurrence = {
    .name = "recurrence",
    .manual = {"time x batches x sums, weights, [bias], [int32 lengths], [state], [memory], "
               "[peepholes]",
               "float32; gives every state, the last one, and an LSTM's last memory; see [Without "
               "state tensors](recurrent.md#without-state-tensors)"},
    .min_inputs = RECURRENCE_BIAS,
    .max_inputs = RECURRENCE_INPUTS,
    .output_count = ANY_COUNT,
    .uses_routines = true,
    .fields = fields,
    .attribute_bytes = sizeof(struct recurrence_attributes),
    .infer = infer,
    .run = run,
    .scratch_bytes = recurrence_scratch_bytes,
    .macs = macs,
};
