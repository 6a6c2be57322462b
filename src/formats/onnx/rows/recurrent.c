// RNN, GRU and LSTM. Each direction is one product with the inputs of all times, and a recurrence.
#include <inttypes.h>
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "formats/sketch/integers.h"
#include "ops/recurrence.h"

enum {
    INPUT,
    INPUT_WEIGHTS,
    STATE_WEIGHTS,
    BIASES,
    LENGTHS,
    FIRST_STATE,
    FIRST_MEMORY,
    PEEPHOLES,
    INPUT_COUNT,

    MOST_OUTPUTS = 3,
    MOST_DIRECTIONS = 2,
};

// ---- Activations ----

// In the order of enum gate_function, with the parameters that a file may leave out.
static const struct {
    char name[sizeof("ThresholdedRelu")];
    float defaults[2];
} functions[] = {
    [GATE_LOGISTIC] = {"Sigmoid", {0}},
    [GATE_TANH] = {"Tanh", {0}},
    [GATE_RELU] = {"Relu", {0}},
    [GATE_SOFTSIGN] = {"Softsign", {0}},
    [GATE_SOFTPLUS] = {"Softplus", {0}},
    [GATE_LEAKY_RELU] = {"LeakyRelu", {0.01F}},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", {1}},
    [GATE_ELU] = {"Elu", {1}},
    [GATE_AFFINE] = {"Affine", {1, 0}},
    [GATE_SCALED_TANH] = {"ScaledTanh", {NAN, NAN}},
    [GATE_HARD_LOGISTIC] = {"HardSigmoid", {0.2F, 0.5F}},
};

// How much of the lists of names, and of alphas and betas, has been used.
struct activation_reader {
    struct onnx_node *node;
    size_t names;
    size_t parameters[2];
};

// Only the functions that have such a parameter take one from its list.
static float next_parameter(struct activation_reader *reader, size_t function, size_t which) {
    const char *name = which == 0 ? "activation_alpha" : "activation_beta";
    struct value *list = reals_attribute(reader->node, name);
    const float *items = value_data(list);
    if (function < (which == 0 ? GATE_LEAKY_RELU : GATE_AFFINE)) {
        return 0;
    }
    if (items != NULL && reader->parameters[which] < tarsia_shape_elements(&list->tensor.shape)) {
        return items[reader->parameters[which]++];
    }
    if (isnan(functions[function].defaults[which])) {
        REFUSE(reader->node, "expected an %s for %s, found none", name, functions[function].name);
    }
    return functions[function].defaults[which];
}

static struct gate_activation next_activation(struct activation_reader *reader) {
    struct onnx_node *node = reader->node;
    const struct span name = text_attribute(node, "activations", reader->names++);
    size_t function = COUNT_OF(functions) - 1;
    while (function != GATE_USUAL && !span_is(name, functions[function].name)) {
        function--;
    }
    if (function == GATE_USUAL && text_attribute(node, "activations", 0).bytes != NULL) {
        REFUSE(node, "expected a known activation for each gate, found '%.*s'", SPAN_TEXT(name));
    }
    const float alpha = next_parameter(reader, function, 0);
    return (struct gate_activation){(int32_t)function, alpha, next_parameter(reader, function, 1)};
}

static struct recurrence_attributes next_attributes(struct activation_reader *reader) {
    struct onnx_node *node = reader->node;
    const int32_t cell = node->row->variant;
    struct recurrence_attributes attributes = {
        .cell = cell,
        .resets_product =
            cell == RECURRENCE_GRU && integer_attribute(node, "linear_before_reset", 0) != 0,
        .couples_gates = cell == RECURRENCE_LSTM && integer_attribute(node, "input_forget", 0) != 0,
        .clip = real_attribute(node, "clip", INFINITY),
    };
    const size_t end = cell == RECURRENCE_LSTM ? GATE_ROLES : ROLE_OUTPUT;
    for (size_t role = cell == RECURRENCE_RNN ? ROLE_CANDIDATE : ROLE_GATES; role < end; role++) {
        attributes.activations[role] = next_activation(reader);
    }
    return attributes;
}

// ---- Directions ----

// The entry `index` along an axis of `count`.
static struct value *entry_of(struct value *whole, int64_t axis, size_t index, size_t count) {
    if (whole == NULL || count == 1) {
        return whole != NULL ? squeezed(whole, INTEGERS(whole, axis)) : NULL;
    }
    const struct step_request request = {&operator_unpack, VALUES(whole),
                                         SETTINGS({"axis", (double)axis}), .output_count = count};
    return with_rank(step_output(emit_step(&request), index), rank_less(whole->rank, 1));
}

static struct value *stacked(struct value *const *entries, size_t count, int64_t axis) {
    if (count == 1) {
        return unsqueezed(entries[0], INTEGERS(entries[0], axis));
    }
    return with_rank(
        emit(&operator_pack, (struct values){entries, count}, SETTINGS({"axis", (double)axis})),
        entries[0]->rank + 1);
}

// Gives the first of the step's outputs.
static struct value *run_direction(struct value *const *inputs,
                                   const struct recurrence_attributes *attributes) {
    static const tarsia_tensor outputs[MOST_OUTPUTS] = {
        {.type = TARSIA_FLOAT32}, {.type = TARSIA_FLOAT32}, {.type = TARSIA_FLOAT32}};
    struct value *biases =
        inputs[BIASES] != NULL ? reshaped(inputs[BIASES], INTEGERS(inputs[INPUT], 2, -1)) : NULL;
    struct value *sums =
        emit(&operator_fully_connected,
             VALUES(inputs[INPUT], inputs[INPUT_WEIGHTS], entry_of(biases, 0, 0, 2)),
             SETTINGS({"keep_dimensions", 1}));
    return emit_step(&(struct step_request){
        &operator_recurrence,
        VALUES(sums, inputs[STATE_WEIGHTS], entry_of(biases, 0, 1, 2), inputs[LENGTHS],
               inputs[FIRST_STATE], inputs[FIRST_MEMORY], inputs[PEEPHOLES]),
        .attributes = attributes, .outputs = outputs,
        .output_count = attributes->cell == RECURRENCE_LSTM ? 3 : 2});
}

static void check_hidden_size(struct onnx_node *node) {
    const struct value *weights = input_at(node, STATE_WEIGHTS);
    const int32_t units = weights->tensor.shape.dimensions[2];
    const int64_t stated = integer_attribute(node, "hidden_size", units);
    if (weights->has_shape && stated != units) {
        INVALID(node, "expected a hidden_size of %d, as the weights have, found %" PRId64,
                (int)units, stated);
    }
}

// As in ONNX Runtime, a batch with no steps ends in zeros, whatever it started from.
static struct value *last_state(struct value *state, struct value *lengths) {
    if (lengths == NULL) {
        return with_rank(state, 2);
    }
    struct value *is_empty =
        with_number(&operator_equal, unsqueezed(lengths, INTEGERS(state, 1)), 0);
    return with_rank(chosen(is_empty, number_like(state, 0), state), 2);
}

static struct value *lower_recurrent(struct onnx_node *node) {
    static const char *const words[] = {"forward", "reverse", "bidirectional", NULL};
    const size_t word = choice_attribute(node, "direction", words);
    const size_t directions = word == 2 ? 2 : 1;
    const int64_t batch_first = integer_attribute(node, "layout", 0) != 0;
    const size_t output_count = node->row->variant == RECURRENCE_LSTM ? 3 : 2;
    check_hidden_size(node);
    struct value *inputs[INPUT_COUNT] = {
        [INPUT] = batch_first ? moved_axis(input_at(node, INPUT), 0, 1) : input_at(node, INPUT),
        [LENGTHS] = input_at(node, LENGTHS)};
    struct value *results[MOST_OUTPUTS][MOST_DIRECTIONS];
    struct activation_reader reader = {.node = node};
    for (size_t direction = 0; direction < directions; direction++) {
        for (size_t index = INPUT_WEIGHTS; index < INPUT_COUNT; index++) {
            const int64_t axis = index == FIRST_STATE || index == FIRST_MEMORY ? batch_first : 0;
            if (index != LENGTHS) {
                inputs[index] = entry_of(input_at(node, index), axis, direction, directions);
            }
        }
        struct recurrence_attributes attributes = next_attributes(&reader);
        attributes.backward = word == 1 || direction == 1;
        struct value *states = with_rank(run_direction(inputs, &attributes), 3);
        results[0][direction] = batch_first ? moved_axis(states, 0, 1) : states;
        for (size_t index = 1; index < output_count; index++) {
            results[index][direction] = last_state(step_output(states, index), inputs[LENGTHS]);
        }
    }
    for (size_t index = 0; index < output_count; index++) {
        set_output(node, index, stacked(results[index], directions, batch_first + (index == 0)));
    }
    return NULL;
}

// Its two matrices are transposed bytes, and their scales and zero points follow the usual inputs.
// The activations stay real.
static struct value *lower_quantized_lstm(struct onnx_node *node) {
    struct value *inputs[INPUT_COUNT];
    for (size_t index = 0; index < INPUT_COUNT; index++) {
        inputs[index] = input_at(node, index);
    }
    for (size_t matrix = 0; matrix < 2; matrix++) {
        struct value *stored = moved_axis(inputs[INPUT_WEIGHTS + matrix], 1, 2);
        struct value *scale = input_at(node, INPUT_COUNT + 2 * matrix);
        struct value *zero_point = input_at(node, INPUT_COUNT + 2 * matrix + 1);
        if (scale == NULL || zero_point == NULL) {
            return INVALID(node, "expected scales and zero points, found none");
        }
        struct value *sizes = LIST(size_of(stored, 0), INTEGERS(stored, -1, 1));
        inputs[INPUT_WEIGHTS + matrix] =
            decoded(stored, reshaped(zero_point, sizes), reshaped(scale, sizes));
    }
    struct onnx_node real = *node;
    real.inputs = inputs;
    real.input_count = INPUT_COUNT;
    return lower_recurrent(&real);
}

const struct onnx_row onnx_recurrent_rows[] = {
    VARIANT_ROW("com.microsoft:DynamicQuantizeLSTM", lower_quantized_lstm, BIASES, INPUT_COUNT + 4,
                RECURRENCE_LSTM),
    VARIANT_ROW("GRU", lower_recurrent, BIASES, FIRST_MEMORY, RECURRENCE_GRU),
    VARIANT_ROW("LSTM", lower_recurrent, BIASES, INPUT_COUNT, RECURRENCE_LSTM),
    VARIANT_ROW("RNN", lower_recurrent, BIASES, FIRST_MEMORY, RECURRENCE_RNN),
    END_OF_ROWS,
};
