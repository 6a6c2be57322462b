// Recurrent cells. The API passes their state in and out, while Tarsia's operators update it in
// place, so it is copied into a state tensor before the node and out of it afterwards.
#include "lowering/families.h"
#include "lowering/operands.h"

enum {
    GATES = 4,
    RNN_WEIGHTS = 3,   // for the input and the state, and the bias
    LSTM_WEIGHTS = 17, // the first GATES of them are for the input
    MOST_STATES = 2,
    MOST_CELL_INPUTS = 1 + LSTM_WEIGHTS + MOST_STATES + GATES,
};

static const char *const activations[] = {"none", "relu",     "relu_n1_to_1", "relu6",
                                          "tanh", "sign_bit", "logistic"};

static const char *activation_name(struct builder *builder, size_t position) {
    const uint32_t code = (uint32_t)integer_parameter(builder, position);
    require(builder, code < COUNT_OF(activations), "an activation from 0 to 6");
    return activations[code < COUNT_OF(activations) ? code : 0];
}

// What the directions of an operation have in common.
struct cell {
    const char *name;
    size_t weight_count;
    size_t input_weight_count;
    size_t state_count;
    struct attributes attributes;
    int32_t time_axis;
};

// Where a direction's operands begin; 0 for those that the operation lacks.
struct positions {
    size_t weights;
    size_t states;
    size_t norms;
    size_t auxiliary_weights;
};

struct cell_results {
    int32_t output;
    int32_t states[MOST_STATES];
};

static struct cell rnn_cell(struct builder *builder, const char *name, size_t activation) {
    return (struct cell){
        name, RNN_WEIGHTS, 1, 1,
        .attributes = {{choice_attribute("activation", activation_name(builder, activation))}}};
}

// The two clips follow the activation.
static struct cell lstm_cell(struct builder *builder, const char *name, size_t activation) {
    return (struct cell){
        name, LSTM_WEIGHTS, GATES, MOST_STATES,
        .attributes = {{
            choice_attribute("activation", activation_name(builder, activation)),
            real_attribute("cell_clip", real_parameter(builder, activation + 1)),
            real_attribute("projection_clip", real_parameter(builder, activation + 2)),
        }}};
}

static void read_time_major(struct builder *builder, size_t position, struct cell *cell) {
    const int32_t is_time_major = integer_parameter(builder, position);
    add_attribute(&cell->attributes, integer_attribute("time_major", is_time_major));
    cell->time_axis = is_time_major != 0 ? 0 : 1;
}

// Returns the node that fills the state.
static int32_t load_state(struct builder *builder, size_t position, int32_t *state) {
    const tarsia_tensor tensor = {.type = TARSIA_FLOAT32,
                                  .shape = input_shape(builder, position),
                                  .flags = TARSIA_TENSOR_STATE};
    *state = add_tensor(builder, &tensor);
    return add_node(builder, "cast", LIST(input(builder, position)), NULL, LIST(*state));
}

static struct cell_results run_cell(struct builder *builder, const struct cell *cell,
                                    struct positions positions, int32_t values) {
    int32_t inputs[MOST_CELL_INPUTS] = {values};
    size_t count = 1;
    for (size_t index = 0; index < cell->weight_count; index++) {
        int32_t weights = optional_input(builder, positions.weights + index);
        if (positions.auxiliary_weights != 0 && index < cell->input_weight_count &&
            weights != TARSIA_NONE) {
            weights = concatenate(
                builder, LIST(weights, input(builder, positions.auxiliary_weights + index)), 1);
        }
        inputs[count++] = weights;
    }
    const int32_t *states = &inputs[count];
    int32_t loads[MOST_STATES] = {0};
    for (size_t index = 0; index < cell->state_count; index++) {
        loads[index] = load_state(builder, positions.states + index, &inputs[count++]);
    }
    for (size_t gate = 0; positions.norms != 0 && gate < GATES; gate++) {
        inputs[count++] = optional_input(builder, positions.norms + gate);
    }
    struct cell_results results = {.output = new_tensor(builder, FLOAT_ENCODING)};
    const int32_t node = add_node(builder, cell->name, (tarsia_id_list){inputs, count},
                                  &cell->attributes, LIST(results.output));
    for (size_t index = 0; index < cell->state_count; index++) {
        results.states[index] = cast(builder, states[index], FLOAT_ENCODING);
        add_ordering(builder, loads[index], node);
        add_ordering(builder, node,
                     tarsia_graph_tensor_producer(builder->graph, results.states[index]));
    }
    return results;
}

// The last states are optional outputs. Returns the position after them.
static size_t set_states(struct builder *builder, const struct cell *cell,
                         const struct cell_results *results, size_t position) {
    for (size_t index = 0; index < cell->state_count; index++) {
        set_output(builder, position++, results->states[index]);
    }
    return position;
}

// ---- One direction ----

static const struct positions rnn_positions = {.weights = 1, .states = 4};

enum {
    RNN_ACTIVATION = 5,
    LSTM_STATES = 18,
    LSTM_ACTIVATION = 20,
    AFTER_LSTM_CLIPS = 23,
};

void lower_rnn(struct builder *builder) {
    const struct cell cell = rnn_cell(builder, "rnn", RNN_ACTIVATION);
    const struct cell_results results = run_cell(builder, &cell, rnn_positions, input(builder, 0));
    set_output(builder, set_states(builder, &cell, &results, 0), results.output);
}

// The first output is room for the gates, whose contents are not specified.
void lower_lstm(struct builder *builder) {
    const struct cell cell = lstm_cell(builder, "lstm", LSTM_ACTIVATION);
    const struct positions positions = {
        .weights = 1, .states = LSTM_STATES, .norms = AFTER_LSTM_CLIPS};
    const struct cell_results results = run_cell(builder, &cell, positions, input(builder, 0));
    const int32_t gates = has_input(builder, positions.weights) ? GATES : GATES - 1;
    const int32_t cells = sizes_from(builder, input(builder, LSTM_STATES + 1), 0, 2);
    const int32_t shape =
        apply(builder, "mul", LIST(cells, vector_constant(builder, LIST(1, gates))));
    set_output(builder, 0,
               emit(builder, "fill", LIST(shape, real_constant(builder, 0)), NULL, FLOAT_ENCODING));
    set_output(builder, set_states(builder, &cell, &results, 1), results.output);
}

static void run_sequence(struct builder *builder, const struct cell *cell,
                         struct positions positions) {
    const struct cell_results results = run_cell(builder, cell, positions, input(builder, 0));
    set_output(builder, 0, results.output);
    if (output_count(builder) > 1) {
        set_states(builder, cell, &results, 1);
    }
}

void lower_sequence_rnn(struct builder *builder) {
    struct cell cell = rnn_cell(builder, "sequence_rnn", RNN_ACTIVATION);
    read_time_major(builder, RNN_ACTIVATION + 1, &cell);
    run_sequence(builder, &cell, rnn_positions);
}

void lower_sequence_lstm(struct builder *builder) {
    struct cell cell = lstm_cell(builder, "sequence_lstm", LSTM_ACTIVATION);
    read_time_major(builder, AFTER_LSTM_CLIPS, &cell);
    run_sequence(
        builder, &cell,
        (struct positions){.weights = 1, .states = LSTM_STATES, .norms = AFTER_LSTM_CLIPS + 1});
}

// ---- Two directions. They are two sequences, as bidirectional_lstm has no layer norms. ----

struct directions {
    struct positions forward;
    struct positions backward;
    size_t auxiliary_input;
    size_t merges_outputs;
};

static int32_t reverse_time(struct builder *builder, const struct cell *cell, int32_t sequence) {
    return apply(builder, "reverse",
                 LIST(sequence, vector_constant(builder, LIST(cell->time_axis))));
}

// An auxiliary sequence with weights adds features. Without them, it is the backward input.
static void run_both_ways(struct builder *builder, const struct cell *cell,
                          struct directions both) {
    int32_t forward_input = input(builder, 0);
    int32_t backward_input = optional_input(builder, both.auxiliary_input);
    if (has_input(builder, both.forward.auxiliary_weights + cell->input_weight_count - 1)) {
        forward_input =
            concatenate(builder, LIST(forward_input, input(builder, both.auxiliary_input)), 2);
        backward_input = forward_input;
    } else {
        both.forward.auxiliary_weights = 0;
        both.backward.auxiliary_weights = 0;
        backward_input = backward_input == TARSIA_NONE ? forward_input : backward_input;
    }
    const struct cell_results forward = run_cell(builder, cell, both.forward, forward_input);
    const struct cell_results backward =
        run_cell(builder, cell, both.backward, reverse_time(builder, cell, backward_input));
    const int32_t backward_output = reverse_time(builder, cell, backward.output);
    size_t position = 0;
    if (integer_parameter(builder, both.merges_outputs) != 0) {
        set_output(builder, position++,
                   concatenate(builder, LIST(forward.output, backward_output), 2));
    } else {
        set_output(builder, position++, forward.output);
        set_output(builder, position++, backward_output);
    }
    if (output_count(builder) > position) {
        set_states(builder, cell, &backward, set_states(builder, cell, &forward, position));
    }
}

void lower_bidirectional_rnn(struct builder *builder) {
    enum {
        ACTIVATION = 12,
        TIME_MAJOR
    };
    static const struct directions directions = {
        .forward = {.weights = 1, .states = 4, .auxiliary_weights = 10},
        .backward = {.weights = 5, .states = 8, .auxiliary_weights = 11},
        .auxiliary_input = 9,
        .merges_outputs = 14,
    };
    struct cell cell = rnn_cell(builder, "sequence_rnn", ACTIVATION);
    read_time_major(builder, TIME_MAJOR, &cell);
    run_both_ways(builder, &cell, directions);
}

void lower_bidirectional_lstm(struct builder *builder) {
    enum {
        ACTIVATION = 48,
        TIME_MAJOR = 52
    };
    static const struct directions directions = {
        .forward = {.weights = 1, .states = 35, .auxiliary_weights = 40, .norms = 53},
        .backward = {.weights = 18, .states = 37, .auxiliary_weights = 44, .norms = 57},
        .auxiliary_input = 39,
        .merges_outputs = 51,
    };
    struct cell cell = lstm_cell(builder, "sequence_lstm", ACTIVATION);
    read_time_major(builder, TIME_MAJOR, &cell);
    run_both_ways(builder, &cell, directions);
}

// ---- QUANTIZED_16BIT_LSTM ----

// From the API's order of gates to that of the basic kernel: input, cell, forget, output.
static int32_t stack_gates(struct builder *builder, size_t first) {
    static const size_t order[GATES] = {0, 2, 1, 3};
    int32_t gates[GATES];
    for (size_t gate = 0; gate < GATES; gate++) {
        gates[gate] = input(builder, first + order[gate]);
    }
    return concatenate(builder, (tarsia_id_list){gates, GATES}, 0);
}

// Despite their names, the two kinds of weights are the left and right columns of one matrix, whose
// first columns take the input. Android joins them so, and TensorFlow Lite splits them so.
void lower_quantized_lstm(struct builder *builder) {
    enum {
        VALUES,
        INPUT_WEIGHTS,
        RECURRENT_WEIGHTS = 5,
        BIASES = 9,
        LAST_STATE = 13,
        LAST_OUTPUT
    };
    const int32_t left = stack_gates(builder, RECURRENT_WEIGHTS);
    const int32_t right = stack_gates(builder, INPUT_WEIGHTS);
    const int32_t weights = concatenate(builder, LIST(left, right), 1);
    const int32_t biases = stack_gates(builder, BIASES);
    const int32_t values = input(builder, VALUES);
    const int32_t last_state = input(builder, LAST_STATE);
    const int32_t last_output = input(builder, LAST_OUTPUT);
    const int32_t state = new_tensor(builder, output_encoding(builder, 0));
    const int32_t output = new_tensor(builder, output_encoding(builder, 1));
    const int32_t joined = new_tensor(builder, output_encoding(builder, 1));
    const int32_t sums = new_tensor(builder, output_encoding(builder, 0));
    add_node(builder, "lstm", LIST(values, last_output, weights, biases, last_state),
             ATTRIBUTES(choice_attribute("kernel", "basic")), LIST(output, state, joined, sums));
    set_output(builder, 0, state);
    set_output(builder, 1, output);
}

// ---- SVDF. It is a formula, as the API shifts the state after a step and Tarsia before. ----

// Batches x filters x memory, less the first or the last place of each memory.
static int32_t trim_memory(struct builder *builder, int32_t memories, bool drops_first) {
    const int32_t begins = vector_constant(builder, LIST(0, 0, drops_first));
    const int32_t ends =
        vector_constant(builder, LIST(INT32_MAX, INT32_MAX, drops_first ? INT32_MAX : -1));
    const int32_t strides = vector_constant(builder, LIST(1, 1, 1));
    return apply(builder, "strided_slice", LIST(memories, begins, ends, strides));
}

// Splits the columns of a matrix into rows of `length`.
static int32_t fold_columns(struct builder *builder, int32_t matrix, int32_t length) {
    const int32_t batches = size_along(builder, matrix, 0);
    const int32_t shape =
        apply(builder, "pack", LIST(batches, integer_constant(builder, -1), length));
    return apply(builder, "reshape", LIST(matrix, shape));
}

static int32_t sum_rows(struct builder *builder, int32_t tensor) {
    return apply(builder, "sum", LIST(tensor, integer_constant(builder, -1)));
}

void lower_svdf(struct builder *builder) {
    enum {
        VALUES,
        FEATURE_WEIGHTS,
        TIME_WEIGHTS,
        BIAS,
        STATE,
        RANK,
        ACTIVATION
    };
    const int32_t values = input(builder, VALUES);
    const int32_t time_weights = input(builder, TIME_WEIGHTS);
    const int32_t state = input(builder, STATE);
    const int32_t features =
        apply(builder, "fully_connected", LIST(values, input(builder, FEATURE_WEIGHTS)));
    const int32_t newest = fold_columns(builder, features, integer_constant(builder, 1));
    const int32_t older = fold_columns(builder, state, size_along(builder, time_weights, 1));
    const int32_t memories =
        concatenate(builder, LIST(trim_memory(builder, older, false), newest), 2);
    const int32_t filters = sum_rows(builder, apply(builder, "mul", LIST(memories, time_weights)));
    int32_t units = sum_rows(builder, fold_columns(builder, filters, input(builder, RANK)));
    if (has_input(builder, BIAS)) {
        units = apply(builder, "add", LIST(units, input(builder, BIAS)));
    }
    const char *activation = activation_name(builder, ACTIVATION);
    set_output(builder, 1,
               activation == activations[0] ? units : apply(builder, activation, LIST(units)));

    const int32_t zeros = apply(builder, "zeros_like", LIST(newest));
    const int32_t shifted =
        concatenate(builder, LIST(trim_memory(builder, memories, true), zeros), 2);
    set_output(builder, 0,
               apply(builder, "reshape", LIST(shifted, sizes_from(builder, state, 0, 2))));
}
