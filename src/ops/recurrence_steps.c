// The steps of `recurrence`. The states are kept in the outputs that end up with the last ones.
#include <math.h>
#include <string.h>

#include "ops/recurrence.h"

struct recurrence {
    const struct operator_call *call;
    const struct recurrence_attributes *attributes;
    recurrent_multiplier *multiply;
    const void *context;
    size_t steps;
    size_t batches;
    size_t units;
    size_t width; // of all gates
};

// One batch at one time.
struct unit_rows {
    const float *sums;
    float *gates; // at first the products with the state
    float *state;
    float *memory;
    float *spare;
};

// ---- Rows of numbers. Apart, each is vectorised once. ----

static NEVER_INLINE void add(float *restrict sums, const float *restrict terms, size_t count) {
    for (size_t index = 0; index < count; index++) {
        sums[index] += terms[index];
    }
}

static NEVER_INLINE void scale(float *restrict values, const float *restrict factors,
                               size_t count) {
    for (size_t index = 0; index < count; index++) {
        values[index] *= factors[index];
    }
}

static NEVER_INLINE void add_products(float *restrict sums, const float *restrict first,
                                      const float *restrict second, size_t count) {
    for (size_t index = 0; index < count; index++) {
        sums[index] += first[index] * second[index];
    }
}

static NEVER_INLINE void blend(float *restrict values, const float *restrict kept_shares,
                               const float *restrict others, size_t count) {
    for (size_t index = 0; index < count; index++) {
        values[index] =
            kept_shares[index] * values[index] + (1 - kept_shares[index]) * others[index];
    }
}

// A NaN stays.
static float clamped(float value, float lowest, float highest) {
    value = value < lowest ? lowest : value;
    return value > highest ? highest : value;
}

static NEVER_INLINE float rare_function(const struct gate_activation *activation, float value) {
    const float alpha = activation->alpha;
    switch (activation->function) {
    case GATE_SOFTSIGN:
        return value / (1 + fabsf(value));
    case GATE_SOFTPLUS:
        return clamped(value, 0, INFINITY) + log1pf(expf(-fabsf(value)));
    case GATE_LEAKY_RELU:
        return value < 0 ? alpha * value : value;
    case GATE_THRESHOLDED_RELU:
        return value < alpha ? 0 : value;
    case GATE_ELU:
        return value < 0 ? alpha * expm1f(value) : value;
    case GATE_AFFINE:
        return alpha * value + activation->beta;
    case GATE_SCALED_TANH:
        return alpha * tanhf(activation->beta * value);
    case GATE_HARD_LOGISTIC:
        return clamped(alpha * value + activation->beta, 0, 1);
    default:
        return clamped(value, 0, INFINITY);
    }
}

static NEVER_INLINE void activate(const struct recurrence *recurrence, enum gate_role role,
                                  float *values, size_t count) {
    const struct gate_activation *activation = &recurrence->attributes->activations[role];
    const float clip = recurrence->attributes->clip;
    for (size_t index = 0; role != ROLE_OUTPUT && clip < INFINITY && index < count; index++) {
        values[index] = clamped(values[index], -clip, clip);
    }
    const int32_t usual = role == ROLE_GATES ? GATE_LOGISTIC : GATE_TANH;
    switch (activation->function == GATE_USUAL ? usual : activation->function) {
    case GATE_LOGISTIC:
        routines_of(recurrence->call)->logistic(values, count);
        break;
    case GATE_TANH:
        routines_of(recurrence->call)->tanh(values, count);
        break;
    default:
        for (size_t index = 0; index < count; index++) {
            values[index] = rare_function(activation, values[index]);
        }
    }
}

// ---- Cells ----

static void advance_rnn(const struct recurrence *recurrence, const struct unit_rows *rows) {
    add(rows->gates, rows->sums, recurrence->units);
    activate(recurrence, ROLE_CANDIDATE, rows->gates, recurrence->units);
    memcpy(rows->state, rows->gates, recurrence->units * sizeof(float));
}

static void open_gru_gates(const struct recurrence *recurrence, const struct unit_rows *rows) {
    const size_t units = recurrence->units;
    const float *reset = rows->gates + units;
    add(rows->gates, rows->sums, 2 * units);
    activate(recurrence, ROLE_GATES, rows->gates, 2 * units);
    if (recurrence->attributes->resets_product) {
        scale(rows->gates + 2 * units, reset, units);
    } else {
        memcpy(rows->spare, rows->state, units * sizeof(float));
        scale(rows->spare, reset, units);
    }
}

static void advance_gru(const struct recurrence *recurrence, const struct unit_rows *rows) {
    const size_t units = recurrence->units;
    float *candidate = rows->gates + 2 * units;
    add(candidate, rows->sums + 2 * units, units);
    activate(recurrence, ROLE_CANDIDATE, candidate, units);
    blend(rows->state, rows->gates, candidate, units);
}

static void advance_lstm(const struct recurrence *recurrence, const struct unit_rows *rows) {
    const size_t units = recurrence->units;
    const float *peepholes = recurrence->call->inputs[RECURRENCE_PEEPHOLES].data;
    float *input = rows->gates;
    float *output = input + units;
    float *forget = output + units;
    float *candidate = forget + units;
    add(rows->gates, rows->sums, recurrence->width);
    if (peepholes != NULL) {
        add_products(input, peepholes, rows->memory, units);
        add_products(forget, peepholes + 2 * units, rows->memory, units);
    }
    activate(recurrence, ROLE_GATES, input, units);
    activate(recurrence, ROLE_CANDIDATE, candidate, units);
    if (recurrence->attributes->couples_gates) {
        blend(candidate, input, rows->memory, units);
        memcpy(rows->memory, candidate, units * sizeof(float));
    } else {
        activate(recurrence, ROLE_GATES, forget, units);
        scale(rows->memory, forget, units);
        add_products(rows->memory, input, candidate, units);
    }
    if (peepholes != NULL) {
        add_products(output, peepholes + units, rows->memory, units);
    }
    activate(recurrence, ROLE_GATES, output, units);
    memcpy(rows->state, rows->memory, units * sizeof(float));
    activate(recurrence, ROLE_OUTPUT, rows->state, units);
    scale(rows->state, output, units);
}

// ---- Sequences ----

// A block of batches at one time.
struct block {
    size_t first;
    size_t count;
    size_t time;
};

static struct unit_rows rows_of(const struct recurrence *recurrence, struct block block,
                                size_t index) {
    const struct operator_call *call = recurrence->call;
    const size_t batch = block.first + index;
    const size_t position = block.time * recurrence->batches + batch;
    float *scratch = call->scratch;
    return (struct unit_rows){
        .sums = (const float *)call->inputs[RECURRENCE_SUMS].data + position * recurrence->width,
        .gates = scratch + index * recurrence->width,
        .state = (float *)call->outputs[1].data + batch * recurrence->units,
        .memory = (float *)call->outputs[call->output_count - 1].data + batch * recurrence->units,
        .spare = scratch + block.count * recurrence->width + index * recurrence->units,
    };
}

static void take_step(const struct recurrence *recurrence, struct block block) {
    static void (*const advance[])(const struct recurrence *,
                                   const struct unit_rows *) = {[RECURRENCE_RNN] = advance_rnn,
                                                                [RECURRENCE_GRU] = advance_gru,
                                                                [RECURRENCE_LSTM] = advance_lstm};
    const struct recurrence_attributes *attributes = recurrence->attributes;
    const struct unit_rows first = rows_of(recurrence, block, 0);
    const size_t units = recurrence->units;
    recurrence->multiply(
        recurrence->context,
        &(struct recurrent_product){0, first.state, block.count, first.gates, block.time});
    for (size_t index = 0; attributes->cell == RECURRENCE_GRU && index < block.count; index++) {
        const struct unit_rows rows = rows_of(recurrence, block, index);
        open_gru_gates(recurrence, &rows);
    }
    if (attributes->cell == RECURRENCE_GRU && !attributes->resets_product) {
        recurrence->multiply(recurrence->context,
                             &(struct recurrent_product){1, first.spare, block.count,
                                                         first.gates + 2 * units, block.time});
    }
    const int32_t *lengths = recurrence->call->inputs[RECURRENCE_LENGTHS].data;
    float *results = (float *)recurrence->call->outputs[0].data +
                     (block.time * recurrence->batches + block.first) * units;
    for (size_t index = 0; index < block.count; index++, results += units) {
        if (lengths != NULL && block.time >= (size_t)lengths[block.first + index]) {
            memset(results, 0, units * sizeof(float));
            continue;
        }
        const struct unit_rows rows = rows_of(recurrence, block, index);
        advance[attributes->cell](recurrence, &rows);
        memcpy(results, rows.state, units * sizeof(float));
    }
}

tarsia_status recurrence_run(const struct operator_call *call, recurrent_multiplier *multiply,
                             const void *context, tarsia_error *error) {
    const int32_t *sizes = call->inputs[RECURRENCE_SUMS].tensor->shape.dimensions;
    const struct recurrence recurrence = {
        call,
        call->attributes,
        multiply,
        context,
        .steps = (size_t)sizes[0],
        .batches = (size_t)sizes[1],
        .units = (size_t)last_dimension(&call->outputs[0]),
        .width = (size_t)sizes[2],
    };
    const int32_t *lengths = call->inputs[RECURRENCE_LENGTHS].data;
    for (size_t batch = 0; lengths != NULL && batch < recurrence.batches; batch++) {
        if (lengths[batch] < 0 || lengths[batch] > sizes[0]) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a length from 0 to %d, found %d",
                        (int)sizes[0], (int)lengths[batch]);
        }
    }
    for (size_t index = 1; index < call->output_count; index++) {
        cell_load_bias(&call->inputs[RECURRENCE_STATE + index - 1], call->outputs[index].data,
                       recurrence.batches * recurrence.units);
    }
    for (size_t first = 0; first < recurrence.batches; first += RECURRENCE_BLOCK) {
        const size_t count = min_size(recurrence.batches - first, RECURRENCE_BLOCK);
        for (size_t step = 0; step < recurrence.steps; step++) {
            const size_t time =
                recurrence.attributes->backward ? recurrence.steps - 1 - step : step;
            take_step(&recurrence, (struct block){first, count, time});
        }
    }
    return TARSIA_OK;
}

size_t recurrence_scratch_bytes(const struct operator_call *call) {
    const int32_t *sizes = call->inputs[RECURRENCE_SUMS].tensor->shape.dimensions;
    return cell_space_bytes(min_size((size_t)sizes[1], RECURRENCE_BLOCK),
                            (size_t)sizes[2] + (size_t)last_dimension(&call->outputs[0]));
}
