// lstm, sequence_lstm and bidirectional_lstm: their operands, checks and descriptors.
#include "ops/lstm.h"

#include "ops/operators.h"
#include "ops/quantized.h"

// Where a direction's operands are among the inputs; 0 for those that the operator lacks.
struct layout {
    size_t weights;
    size_t states;
    size_t norms;
    size_t auxiliary_weights;
};

enum {
    // From `weights` on. The cell gate has no peephole.
    RECURRENT_WEIGHTS = GATE_COUNT,
    PEEPHOLES = RECURRENT_WEIGHTS + GATE_COUNT,
    BIASES = PEEPHOLES + GATE_COUNT - 1,
    PROJECTION = BIASES + GATE_COUNT,

    LSTM_INPUTS = 24,
    AUXILIARY_INPUT = 39,
    BIDIRECTIONAL_INPUTS = 48,
    MOST_DIRECTIONS = 2,

    KERNEL_BASIC = 1,
};

static const struct layout single_layout = {.weights = 1, .states = 18, .norms = 20};
static const struct layout paired_layouts[MOST_DIRECTIONS] = {
    {.weights = 1, .states = 35, .auxiliary_weights = 40},
    {.weights = 18, .states = 37, .auxiliary_weights = 44},
};

static const struct operand absent = {0};

static size_t direction_count(const struct operator_call *call) {
    return call->input_count == BIDIRECTIONAL_INPUTS ? MOST_DIRECTIONS : 1;
}

// A group of a weight for each gate counts only if the forget gate has its own.
static bool has_group(const struct operator_call *call, size_t first) {
    return first != 0 && is_present(&call->inputs[first + GATE_FORGET]);
}

// Trusts nothing, and leaves the sizes for measure.
static struct lstm gather(const struct operator_call *call, size_t direction) {
    const bool is_paired = direction_count(call) > 1;
    const struct layout *layout = is_paired ? &paired_layouts[direction] : &single_layout;
    const struct operand *weights = &call->inputs[layout->weights];
    const bool has_norms = has_group(call, layout->norms);
    const bool has_auxiliary = has_group(call, layout->auxiliary_weights);
    struct lstm lstm = {
        .attributes = call->attributes,
        .pass = pass_of(call, direction == 1, is_paired ? &call->inputs[AUXILIARY_INPUT] : NULL,
                        has_auxiliary),
        .first_gate = is_present(&weights[GATE_INPUT]) ? GATE_INPUT : GATE_FORGET,
        .projection = &weights[PROJECTION],
        .projection_bias = &weights[PROJECTION + 1],
        .cell_state = &call->inputs[layout->states + 1],
    };
    lstm.pass.state = &call->inputs[layout->states];
    for (size_t gate = 0; gate < GATE_COUNT; gate++) {
        lstm.gates[gate] = (struct lstm_gate){
            .input_weights = &weights[gate],
            .auxiliary_weights =
                has_auxiliary ? &call->inputs[layout->auxiliary_weights + gate] : &absent,
            .recurrent_weights = &weights[RECURRENT_WEIGHTS + gate],
            .peephole =
                gate == GATE_CELL ? &absent : &weights[PEEPHOLES + gate - (gate > GATE_CELL)],
            .norm = has_norms ? &call->inputs[layout->norms + gate] : &absent,
            .bias = &weights[BIASES + gate],
        };
    }
    return lstm;
}

// The output gate's input weights, and any projection, have rank 2. `earlier_units` are those of
// the forward direction, for the backward one.
static void measure(struct lstm *lstm, size_t earlier_units) {
    lstm->cells = (size_t)lstm->gates[GATE_OUTPUT].input_weights->tensor->shape.dimensions[0];
    lstm->pass.units = is_present(lstm->projection)
                           ? (size_t)lstm->projection->tensor->shape.dimensions[0]
                           : lstm->cells;
    lstm->pass.output_offset = lstm->attributes->merge_outputs ? earlier_units : 0;
}

// Of a verified node.
static struct lstm lstm_of(const struct operator_call *call, size_t direction) {
    struct lstm lstm = gather(call, 0);
    measure(&lstm, 0);
    if (direction == 1) {
        const size_t forward_units = lstm.pass.units;
        lstm = gather(call, 1);
        measure(&lstm, forward_units);
    }
    return lstm;
}

// ---- Checks ----

struct lstm_types {
    tarsia_type weights;
    tarsia_type peephole;
    tarsia_type bias;
    tarsia_type cell; // also of the norms
};

static tarsia_status find_types(const struct operator_call *call, const struct lstm *lstm,
                                struct lstm_types *types, tarsia_error *error) {
    const tarsia_type input = call->inputs[0].tensor->type;
    const tarsia_type weights = lstm->gates[GATE_OUTPUT].input_weights->tensor->type;
    if (input == TARSIA_FLOAT32 && (weights == TARSIA_FLOAT32 || is_8_bit(weights))) {
        *types = (struct lstm_types){weights, weights, TARSIA_FLOAT32, TARSIA_FLOAT32};
    } else if (input == TARSIA_INT8 && weights == TARSIA_INT8 && direction_count(call) == 1) {
        *types = (struct lstm_types){TARSIA_INT8, TARSIA_INT16, TARSIA_INT32, TARSIA_INT16};
    } else {
        return fail_unsupported_types(call, error);
    }
    return TARSIA_OK;
}

static tarsia_status check_recurrent_weights(const struct operator_call *call,
                                             const struct lstm *lstm, const struct operand *weights,
                                             const struct lstm_types *types, tarsia_error *error) {
    const int32_t cells = (int32_t)lstm->cells;
    const bool is_diagonal = is_present(weights) && weights->tensor->shape.rank == 1 &&
                             types->cell == TARSIA_FLOAT32 && lstm->pass.units == lstm->cells;
    const bool is_real = is_diagonal && weights->tensor->type == TARSIA_FLOAT32;
    return check_cell_operand(
        call, weights, "the recurrent weights", is_real ? TARSIA_FLOAT32 : types->weights,
        is_diagonal ? vector_shape(cells) : matrix_shape(cells, (int32_t)lstm->pass.units), error);
}

static tarsia_status check_gate(const struct operator_call *call, const struct lstm *lstm,
                                const struct lstm_gate *gate, const struct lstm_types *types,
                                tarsia_error *error) {
    const int32_t cells = (int32_t)lstm->cells;
    const tarsia_shape vector = vector_shape(cells);
    TRY(check_cell_operand(call, gate->input_weights, "the input weights", types->weights,
                           matrix_shape(cells, last_dimension(lstm->pass.input)), error));
    TRY(check_recurrent_weights(call, lstm, gate->recurrent_weights, types, error));
    if (lstm->pass.auxiliary != NULL) {
        TRY(check_cell_operand(call, gate->auxiliary_weights, "the auxiliary weights",
                               types->weights,
                               matrix_shape(cells, last_dimension(lstm->pass.auxiliary)), error));
    }
    if (is_present(gate->peephole)) {
        TRY(check_cell_operand(call, gate->peephole, "the peephole", types->peephole, vector,
                               error));
    }
    if (is_present(lstm->gates[GATE_FORGET].norm)) {
        TRY(check_cell_operand(call, gate->norm, "the layer norm", types->cell, vector, error));
    }
    return check_cell_operand(call, gate->bias, "the bias", types->bias, vector, error);
}

static tarsia_status check_gates(const struct operator_call *call, const struct lstm *lstm,
                                 const struct lstm_types *types, tarsia_error *error) {
    static const char *const names[] = {"input", "forget", "cell", "output"};
    // An input gate with only recurrent weights is incomplete, rather than coupled.
    const bool is_begun = is_present(lstm->gates[GATE_INPUT].recurrent_weights);
    for (size_t gate = is_begun ? GATE_INPUT : lstm->first_gate; gate < GATE_COUNT; gate++) {
        const tarsia_status status = check_gate(call, lstm, &lstm->gates[gate], types, error);
        if (status != TARSIA_OK) {
            error_add_context(error, "%s gate", names[gate]);
            return status;
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_direction(const struct operator_call *call, struct lstm *lstm,
                                     size_t earlier_units, int32_t rank, tarsia_error *error) {
    const bool is_projected = is_present(lstm->projection) || is_present(lstm->projection_bias);
    TRY(check_pass_inputs(call, &lstm->pass, rank, error));
    TRY(check_weights_rank(lstm->gates[GATE_OUTPUT].input_weights, "the output gate's weights", 2,
                           error));
    if (is_projected) {
        TRY(check_weights_rank(lstm->projection, "the projection", 2, error));
    }
    measure(lstm, earlier_units);
    struct lstm_types types = {0};
    TRY(find_types(call, lstm, &types, error));
    TRY(check_gates(call, lstm, &types, error));
    const int32_t units = (int32_t)lstm->pass.units;
    const int32_t cells = (int32_t)lstm->cells;
    if (is_projected) {
        TRY(check_cell_operand(call, lstm->projection, "the projection", types.weights,
                               matrix_shape(units, cells), error));
    }
    if (is_present(lstm->projection_bias)) {
        TRY(check_cell_operand(call, lstm->projection_bias, "the projection's bias", types.bias,
                               vector_shape(units), error));
    }
    const tarsia_type type = call->inputs[0].tensor->type;
    const int32_t batches = pass_batches(&lstm->pass);
    TRY(check_state(lstm->pass.state, "the output state", type, batches, units, error));
    TRY(check_state(lstm->cell_state, "the cell state", types.cell, batches, cells, error));
    return type == TARSIA_INT8 ? lstm_check_integer(lstm, error) : TARSIA_OK;
}

static tarsia_status infer_full(const struct operator_call *call, int32_t rank,
                                tarsia_shape *shapes, tarsia_error *error) {
    const struct cell_attributes *attributes = call->attributes;
    if (!(attributes->cell_clip >= 0 && attributes->projection_clip >= 0)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected clips of at least 0, found %g and %g",
                    attributes->cell_clip, attributes->projection_clip);
    }
    if (call->output_count == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected an output, found none");
    }
    struct pass passes[MOST_DIRECTIONS] = {0};
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        struct lstm lstm = gather(call, direction);
        TRY(check_direction(call, &lstm, passes[0].units, rank, error));
        passes[direction] = lstm.pass;
    }
    return infer_pass_outputs(call, passes, direction_count(call), shapes, error);
}

// ---- Descriptors ----

static bool is_basic(const struct operator_call *call) {
    const struct cell_attributes *attributes = call->attributes;
    return attributes->kernel == KERNEL_BASIC;
}

static tarsia_status infer_step(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    return is_basic(call) ? basic_lstm_infer(call, shapes, error)
                          : infer_full(call, 2, shapes, error);
}

static tarsia_status infer_sequence(const struct operator_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    return infer_full(call, 3, shapes, error);
}

static size_t auxiliary_features(const struct lstm *lstm) {
    return lstm->pass.auxiliary == NULL ? 0 : (size_t)last_dimension(lstm->pass.auxiliary);
}

static size_t width_of(const struct lstm *lstm) {
    return max_size(max_size(lstm->cells, lstm->pass.units),
                    max_size((size_t)last_dimension(lstm->pass.input), auxiliary_features(lstm)));
}

static size_t scratch_bytes(const struct operator_call *call) {
    if (is_basic(call)) {
        return basic_lstm_scratch_bytes(call);
    }
    size_t width = 0;
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        const struct lstm lstm = lstm_of(call, direction);
        width = max_size(width, width_of(&lstm));
    }
    return cell_space_bytes(LSTM_ROWS, width);
}

static uint64_t elements_of(const struct operand *operand) {
    return is_present(operand) ? tarsia_shape_elements(&operand->tensor->shape) : 0;
}

static uint64_t macs(const struct operator_call *call) {
    if (is_basic(call)) {
        return basic_lstm_macs(call);
    }
    uint64_t total = 0;
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        const struct lstm lstm = lstm_of(call, direction);
        uint64_t weights = elements_of(lstm.projection);
        for (size_t gate = lstm.first_gate; gate < GATE_COUNT; gate++) {
            weights += elements_of(lstm.gates[gate].input_weights) +
                       elements_of(lstm.gates[gate].auxiliary_weights) +
                       elements_of(lstm.gates[gate].recurrent_weights);
        }
        total += weights * pass_positions(&lstm.pass);
    }
    return total;
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    if (is_basic(call)) {
        basic_lstm_run(call);
        return TARSIA_OK;
    }
    for (size_t direction = 0; direction < direction_count(call); direction++) {
        struct lstm lstm = lstm_of(call, direction);
        lstm.space = cell_space_of(call, lstm.gates[GATE_OUTPUT].input_weights, width_of(&lstm));
        if (call->inputs[0].tensor->type == TARSIA_FLOAT32) {
            lstm_run_real(&lstm);
        } else {
            lstm_run_integer(&lstm);
        }
    }
    return TARSIA_OK;
}

#define LSTM_FIELDS                                                                                \
    CELL_FIELDS, REAL_FIELD(cell_attributes, cell_clip, 0),                                        \
        REAL_FIELD(cell_attributes, projection_clip, 0)

#define LSTM_MEMBERS                                                                               \
    CELL_MEMBERS, .traits = OPERATOR_IMPURE, .min_inputs = 1, .run = run,                          \
                  .scratch_bytes = scratch_bytes, .macs = macs

static const char *const kernel_choices[] = {"full", "basic", NULL};

static const struct attribute_field step_fields[] = {
    LSTM_FIELDS,
    CHOICE_FIELD(cell_attributes, kernel, kernel_choices),
    {FIELD(cell_attributes, intermediates, TARSIA_ATTRIBUTE_BYTES)},
    END_OF_FIELDS,
};

static const struct attribute_field sequence_fields[] = {
    LSTM_FIELDS,
    FLAG_FIELD(cell_attributes, time_major),
    {FIELD(cell_attributes, intermediates, TARSIA_ATTRIBUTE_BYTES)},
    END_OF_FIELDS,
};

static const struct attribute_field bidirectional_fields[] = {
    LSTM_FIELDS,
    FLAG_FIELD(cell_attributes, time_major),
    FLAG_FIELD(cell_attributes, merge_outputs),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_lstm = {
    .name = "lstm",
    .manual = {"input, cell, output state, cell state, [4 layer norms]; the `basic` kernel takes "
               "input, last output, weights, bias, last state",
               "float32, hybrid or int8; the `basic` kernel is float32 or uint8, and gives output, "
               "state, joined inputs and gate sums"},
    LSTM_MEMBERS,
    .max_inputs = LSTM_INPUTS,
    .output_count = ANY_COUNT,
    .fields = step_fields,
    .infer = infer_step,
};

const struct operator_descriptor operator_sequence_lstm = {
    .name = "sequence_lstm",
    .manual = {"sequence, cell, output state, cell state, [4 layer norms]",
               "float32, hybrid or int8"},
    LSTM_MEMBERS,
    .max_inputs = LSTM_INPUTS,
    .output_count = 1,
    .fields = sequence_fields,
    .infer = infer_sequence,
};

const struct operator_descriptor operator_bidirectional_lstm = {
    .name = "bidirectional_lstm",
    .manual = {"sequence, 2 cells, 4 states, [auxiliary sequence], [8 auxiliary weights]",
               "float32 or hybrid; an output for each direction unless they are merged"},
    LSTM_MEMBERS,
    .max_inputs = BIDIRECTIONAL_INPUTS,
    .output_count = ANY_COUNT,
    .fields = bidirectional_fields,
    .infer = infer_sequence,
};
