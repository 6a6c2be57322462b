// rnn, sequence_rnn and bidirectional_rnn: the state becomes the activation of a weighted sum of
// the input and itself.
#include <string.h>

#include "ops/cell.h"
#include "ops/operators.h"
#include "ops/quantized.h"

enum {
    // A direction's operands, which follow the input.
    WEIGHTS = 0,
    RECURRENT_WEIGHTS,
    BIAS,
    STATE,
    DIRECTION_OPERANDS,

    MOST_DIRECTIONS = 2,
    AUXILIARY_INPUT = 1 + MOST_DIRECTIONS * DIRECTION_OPERANDS,
    BIDIRECTIONAL_INPUTS = AUXILIARY_INPUT + 1 + MOST_DIRECTIONS,

    ROW_RESULT = FIRST_FREE_ROW,
    RNN_ROWS,
};

struct rnn {
    struct pass pass;
    const struct operand *operands;
    const struct operand *auxiliary_weights; // with pass.auxiliary only
    int32_t activation;
    struct cell_space space; // during a run
};

static size_t direction_count(const struct operator_call *call) {
    return call->input_count == BIDIRECTIONAL_INPUTS ? MOST_DIRECTIONS : 1;
}

static const struct operand *operands_of(const struct operator_call *call, size_t direction) {
    return &call->inputs[1 + direction * DIRECTION_OPERANDS];
}

static size_t units_of(const struct operator_call *call, size_t direction) {
    return (size_t)operands_of(call, direction)[WEIGHTS].tensor->shape.dimensions[0];
}

// The weights have rank 2.
static struct rnn rnn_of(const struct operator_call *call, size_t direction) {
    const struct cell_attributes *attributes = call->attributes;
    const struct operand *auxiliary =
        direction_count(call) > 1 ? &call->inputs[AUXILIARY_INPUT] : NULL;
    struct rnn rnn = {
        .operands = operands_of(call, direction),
        .auxiliary_weights = auxiliary != NULL ? &auxiliary[1 + direction] : NULL,
        .activation = attributes->activation,
    };
    rnn.pass = pass_of(call, direction == 1, auxiliary,
                       auxiliary != NULL && is_present(rnn.auxiliary_weights));
    rnn.pass.state = &rnn.operands[STATE];
    rnn.pass.units = units_of(call, direction);
    rnn.pass.output_offset = direction == 1 && attributes->merge_outputs ? units_of(call, 0) : 0;
    return rnn;
}

static tarsia_status check_direction(const struct operator_call *call, const struct rnn *rnn,
                                     int32_t rank, tarsia_error *error) {
    const struct operand *operands = rnn->operands;
    const tarsia_type type = operands[WEIGHTS].tensor->type;
    const int32_t units = (int32_t)rnn->pass.units;
    if (call->inputs[0].tensor->type != TARSIA_FLOAT32 ||
        (type != TARSIA_FLOAT32 && !is_8_bit(type))) {
        return fail_unsupported_types(call, error);
    }
    TRY(check_pass_inputs(call, &rnn->pass, rank, error));
    TRY(check_cell_operand(call, &operands[WEIGHTS], "the weights", type,
                           matrix_shape(units, last_dimension(rnn->pass.input)), error));
    TRY(check_cell_operand(call, &operands[RECURRENT_WEIGHTS], "the recurrent weights", type,
                           matrix_shape(units, units), error));
    if (rnn->pass.auxiliary != NULL) {
        TRY(check_cell_operand(call, rnn->auxiliary_weights, "the auxiliary weights", type,
                               matrix_shape(units, last_dimension(rnn->pass.auxiliary)), error));
    }
    TRY(check_cell_operand(call, &operands[BIAS], "the bias", TARSIA_FLOAT32, vector_shape(units),
                           error));
    return check_state(rnn->pass.state, "the state", TARSIA_FLOAT32, pass_batches(&rnn->pass),
                       units, error);
}

static tarsia_status infer(const struct operator_call *call, int32_t rank, tarsia_shape *shapes,
                           tarsia_error *error) {
    if (call->output_count == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected an output, found none");
    }
    struct pass passes[MOST_DIRECTIONS] = {0};
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        TRY(check_weights_rank(&operands_of(call, direction)[WEIGHTS], "the weights", 2, error));
        const struct rnn rnn = rnn_of(call, direction);
        TRY(check_direction(call, &rnn, rank, error));
        passes[direction] = rnn.pass;
    }
    return infer_pass_outputs(call, passes, direction_count(call), shapes, error);
}

static tarsia_status infer_step(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    return infer(call, 2, shapes, error);
}

static tarsia_status infer_sequence(const struct operator_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    return infer(call, 3, shapes, error);
}

static size_t features_of(const struct operand *input) {
    return input == NULL ? 0 : (size_t)last_dimension(input);
}

static size_t width_of(const struct operator_call *call) {
    size_t width = 0;
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        const struct pass pass = rnn_of(call, direction).pass;
        width = max_size(max_size(width, pass.units),
                         max_size(features_of(pass.input), features_of(pass.auxiliary)));
    }
    return width;
}

static size_t scratch_bytes(const struct operator_call *call) {
    return cell_space_bytes(RNN_ROWS, width_of(call));
}

static uint64_t macs(const struct operator_call *call) {
    uint64_t total = 0;
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        const struct pass pass = rnn_of(call, direction).pass;
        total += pass_positions(&pass) * pass.units *
                 (pass.units + features_of(pass.input) + features_of(pass.auxiliary));
    }
    return total;
}

static void add_product(const struct rnn *rnn, const struct operand *weights, const float *values,
                        float *sums) {
    const struct cell_vector vector =
        cell_vector_of(&rnn->space, ROW_INPUT_STEPS, values, features_of(weights));
    cell_add_product(&rnn->space, weights, &vector, sums);
}

static void advance(const void *context, const struct cell_step *step) {
    const struct rnn *rnn = context;
    float *sums = cell_row(&rnn->space, ROW_RESULT);
    cell_load_bias(&rnn->operands[BIAS], sums, rnn->pass.units);
    add_product(rnn, &rnn->operands[WEIGHTS], step->input, sums);
    if (step->auxiliary != NULL) {
        add_product(rnn, rnn->auxiliary_weights, step->auxiliary, sums);
    }
    add_product(rnn, &rnn->operands[RECURRENT_WEIGHTS], step->state, sums);
    cell_activate(&rnn->space, rnn->activation, sums, rnn->pass.units);
    memcpy(step->state, sums, rnn->pass.units * sizeof(float));
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        struct rnn rnn = rnn_of(call, direction);
        rnn.space = cell_space_of(call, &rnn.operands[WEIGHTS], width_of(call));
        pass_run(&rnn.pass, advance, &rnn);
    }
    return TARSIA_OK;
}

static const struct attribute_field step_fields[] = {CELL_FIELDS, END_OF_FIELDS};

static const struct attribute_field sequence_fields[] = {
    CELL_FIELDS,
    FLAG_FIELD(cell_attributes, time_major),
    END_OF_FIELDS,
};

static const struct attribute_field bidirectional_fields[] = {
    CELL_FIELDS,
    FLAG_FIELD(cell_attributes, time_major),
    FLAG_FIELD(cell_attributes, merge_outputs),
    END_OF_FIELDS,
};

#define RNN_MEMBERS                                                                                \
    CELL_MEMBERS, .traits = OPERATOR_IMPURE, .run = run, .scratch_bytes = scratch_bytes,           \
                  .macs = macs

const struct operator_descriptor operator_rnn = {
    .name = "rnn",
    .manual = {"input, weights, recurrent weights, bias, state", "float32 or hybrid"},
    RNN_MEMBERS,
    .min_inputs = 1 + DIRECTION_OPERANDS,
    .max_inputs = 1 + DIRECTION_OPERANDS,
    .output_count = 1,
    .fields = step_fields,
    .infer = infer_step,
};

const struct operator_descriptor operator_sequence_rnn = {
    .name = "sequence_rnn",
    .manual = {"sequence, weights, recurrent weights, bias, state", "float32 or hybrid"},
    RNN_MEMBERS,
    .min_inputs = 1 + DIRECTION_OPERANDS,
    .max_inputs = 1 + DIRECTION_OPERANDS,
    .output_count = 1,
    .fields = sequence_fields,
    .infer = infer_sequence,
};

const struct operator_descriptor operator_bidirectional_rnn = {
    .name = "bidirectional_rnn",
    .manual = {"sequence, the 4 operands of `rnn` for each direction, [auxiliary sequence], "
               "[2 auxiliary weights]",
               "float32 or hybrid; an output for each direction unless they are merged"},
    RNN_MEMBERS,
    .min_inputs = AUXILIARY_INPUT,
    .max_inputs = BIDIRECTIONAL_INPUTS,
    .output_count = ANY_COUNT,
    .fields = bidirectional_fields,
    .infer = infer_sequence,
};
