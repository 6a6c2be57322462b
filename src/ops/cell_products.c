// The arithmetic of recurrent cells. Beside 8-bit weights, a float vector is quantised over its own
// range, as LiteRT's hybrid kernels do it.
#include <math.h>
#include <string.h>

#include "ops/cell.h"
#include "ops/clamp.h"
#include "ops/quantized.h"

struct cell_space cell_space_of(const struct operator_call *call, const struct operand *weights,
                                size_t width) {
    const struct cell_attributes *attributes = call->attributes;
    return (struct cell_space){
        .routines = routines_of(call),
        .rows = call->scratch,
        .row_bytes = cell_space_bytes(1, width),
        .quantizes_vectors = is_8_bit(weights->tensor->type),
        .is_asymmetric = attributes->asymmetric_inputs != 0,
    };
}

// It includes zero.
static struct activation_bounds range_of(const float *values, size_t count) {
    struct activation_bounds range = {0, 0};
    for (size_t index = 0; index < count; index++) {
        range.lowest = values[index] < range.lowest ? values[index] : range.lowest;
        range.highest = values[index] > range.highest ? values[index] : range.highest;
    }
    return range;
}

struct cell_vector cell_vector_of(const struct cell_space *space, size_t row, const float *values,
                                  size_t count) {
    if (!space->quantizes_vectors) {
        return (struct cell_vector){.values = values};
    }
    const struct activation_bounds range = range_of(values, count);
    const float magnitude = range.highest > -range.lowest ? range.highest : -range.lowest;
    struct encoding encoding = {1, 0, -INT8_MAX, INT8_MAX};
    float inverse = 0;
    if (magnitude > 0 && space->is_asymmetric) {
        const double scale = ((double)range.highest - range.lowest) / UINT8_MAX;
        encoding.scale = (float)scale;
        encoding.lowest = INT8_MIN;
        encoding.zero_point = round_to_int32(INT8_MIN - range.lowest / scale);
        inverse = 1 / encoding.scale;
    } else if (magnitude > 0) {
        encoding.scale = magnitude / INT8_MAX;
        inverse = INT8_MAX / magnitude;
    }
    int16_t *steps = cell_row(space, row);
    for (size_t index = 0; index < count; index++) {
        const int32_t stored = round_to_int32((float)encoding.zero_point + values[index] * inverse);
        steps[index] =
            (int16_t)(clamp_int(stored, encoding.lowest, encoding.highest) - encoding.zero_point);
    }
    return (struct cell_vector){values, steps, encoding.scale};
}

static float row_scale(const struct operand *weights, size_t row) {
    const tarsia_quantization *quantization = &weights->tensor->quantization;
    return quantization->scales[quantization->count == 1 ? 0 : row];
}

// Old files call these weights uint8, though their bytes are signed too.
float cell_weight(const struct operand *weights, size_t row, size_t index) {
    if (weights->tensor->type == TARSIA_FLOAT32) {
        return ((const float *)weights->data)[index];
    }
    return (float)((const int8_t *)weights->data)[index] * row_scale(weights, row);
}

static struct row_products products_of(const struct operand *weights, const void *vector) {
    const int32_t *dimensions = weights->tensor->shape.dimensions;
    return (struct row_products){weights->data, vector, (size_t)dimensions[0],
                                 (size_t)dimensions[1], 0};
}

void cell_add_integer_product(const struct cell_space *space, const struct operand *weights,
                              const int16_t *steps, int32_t *sums) {
    const struct row_products products = products_of(weights, steps);
    space->routines->dot_bytes(&products, sums);
}

void cell_add_product(const struct cell_space *space, const struct operand *weights,
                      const struct cell_vector *vector, float *sums) {
    const size_t rows = (size_t)weights->tensor->shape.dimensions[0];
    if (weights->tensor->shape.rank == 1) {
        for (size_t row = 0; row < rows; row++) {
            sums[row] += cell_weight(weights, row, row) * vector->values[row];
        }
    } else if (space->quantizes_vectors) {
        int32_t *whole_sums = memset(cell_row(space, ROW_SUMS), 0, rows * sizeof(int32_t));
        cell_add_integer_product(space, weights, vector->steps, whole_sums);
        for (size_t row = 0; row < rows; row++) {
            sums[row] += (float)whole_sums[row] * (vector->scale * row_scale(weights, row));
        }
    } else {
        const struct row_products products = products_of(weights, vector->values);
        space->routines->dot_floats(&products, sums);
    }
}

void cell_load_bias(const struct operand *bias, void *sums, size_t count) {
    if (bias != NULL && is_present(bias)) {
        memcpy(sums, bias->data, count * sizeof(float));
    } else {
        memset(sums, 0, count * sizeof(float));
    }
}

const int16_t *cell_center(const struct cell_space *space, size_t row, const int8_t *values,
                           size_t count, int32_t zero_point) {
    int16_t *steps = cell_row(space, row);
    for (size_t index = 0; index < count; index++) {
        steps[index] = (int16_t)(values[index] - zero_point);
    }
    return steps;
}

void cell_activate(const struct cell_space *space, int32_t activation, float *values,
                   size_t count) {
    static const tarsia_tensor real = {.type = TARSIA_FLOAT32};
    if (activation == CELL_ACTIVATION_TANH) {
        space->routines->tanh(values, count);
    } else if (activation == CELL_ACTIVATION_LOGISTIC) {
        space->routines->logistic(values, count);
    } else if (activation == CELL_ACTIVATION_SIGN_BIT) {
        for (size_t index = 0; index < count; index++) {
            values[index] = signbit(values[index]) ? 1.0F : 0.0F;
        }
    } else {
        const struct activation_bounds bounds =
            activation_bounds((enum activation)activation, &real);
        for (size_t index = 0; index < count; index++) {
            values[index] = clamp_real(values[index], bounds);
        }
    }
}
