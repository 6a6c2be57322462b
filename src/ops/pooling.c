// average_pool_2d, max_pool_2d and l2_pool_2d. Padding takes no part in any, and integer pools work
// on the stored values, with no rescaling.
#include <math.h>

#include "ops/check.h"
#include "ops/clamp.h"
#include "ops/neuron.h"
#include "ops/operators.h"
#include "ops/quantized.h"
#include "ops/spatial.h"

// Wider padding would make a window of no pixels, which has no average.
static tarsia_status check_padding(int32_t before, int32_t after, int32_t filter_size,
                                   tarsia_error *error) {
    if (before >= filter_size || after >= filter_size) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected padding narrower than the window's %d, found %d", (int)filter_size,
                    (int)max_int(before, after));
    }
    return TARSIA_OK;
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct spatial_attributes *pool = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_arithmetic_type(call, 1, TYPES_FLOAT_OR_8_BIT | TYPE_BIT(TARSIA_INT16), error));
    TRY(check_rank(input, "the input", 4, error));
    if (pool->padding == PADDING_EXPLICIT) {
        TRY(check_padding(pool->pad_top, pool->pad_bottom, pool->filter_height, error));
        TRY(check_padding(pool->pad_left, pool->pad_right, pool->filter_width, error));
    }
    return spatial_infer(call, input->shape.dimensions[3], &shapes[0], error);
}

static tarsia_status infer_l2(const struct operator_call *call, tarsia_shape *shapes,
                              tarsia_error *error) {
    TRY(check_uniform_type(call, 1, TYPE_BIT(TARSIA_FLOAT32), error));
    return infer(call, shapes, error);
}

struct activation_bounds pool_bounds(const struct operator_call *call) {
    const struct spatial_attributes *attributes = call->attributes;
    return neuron_bounds((enum activation)attributes->activation, call->outputs[0].tensor);
}

enum statistic {
    AVERAGE,
    MAXIMUM,
    ROOT_MEAN_SQUARE,
};

struct pool {
    enum statistic statistic;
    tarsia_type type;
    const void *input;
    struct encoding encoding;
    struct spatial_geometry geometry;
    size_t channels;
};

static double pooled_value(const struct pool *pool, size_t index) {
    if (is_8_bit(pool->type)) {
        return stored_value(&pool->encoding, ((const uint8_t *)pool->input)[index]);
    }
    return pool->type == TARSIA_INT16 ? (double)((const int16_t *)pool->input)[index]
                                      : ((const float *)pool->input)[index];
}

// A double holds a sum of stored integers exactly, so one loop serves every type.
static double pool_window(const struct pool *pool, const struct footprint *window, size_t channel) {
    const bool squares = pool->statistic == ROOT_MEAN_SQUARE;
    double sum = 0;
    double largest = -INFINITY;
    for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
        for (int32_t column = window->columns.begin; column < window->columns.end; column++) {
            const size_t pixel = footprint_pixel(&pool->geometry, window, row, column);
            const double value = pooled_value(pool, pixel * pool->channels + channel);
            sum += squares ? value * value : value;
            largest = value > largest ? value : largest;
        }
    }
    const int32_t count =
        (window->rows.end - window->rows.begin) * (window->columns.end - window->columns.begin);
    if (pool->statistic == MAXIMUM) {
        return largest;
    }
    return squares ? sqrt(sum / count) : sum / count;
}

static tarsia_status run_pool(const struct operator_call *call, enum statistic statistic) {
    const struct operand *output = &call->outputs[0];
    const struct pool pool = {
        .statistic = statistic,
        .type = output->tensor->type,
        .input = call->inputs[0].data,
        .encoding = encoding_of(call->inputs[0].tensor),
        .geometry = spatial_geometry(call),
        .channels = (size_t)output->tensor->shape.dimensions[3],
    };
    const struct activation_bounds bounds = pool_bounds(call);
    const size_t pixels = shape_product(&output->tensor->shape, 0, 3);
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        const struct footprint window = footprint_of(&pool.geometry, pixel);
        for (size_t channel = 0; channel < pool.channels; channel++) {
            const double value = pool_window(&pool, &window, channel);
            const size_t index = pixel * pool.channels + channel;
            if (is_8_bit(pool.type)) {
                ((uint8_t *)output->data)[index] = clamp_stored(round_to_int32(value), bounds);
            } else if (pool.type == TARSIA_INT16) {
                ((int16_t *)output->data)[index] =
                    (int16_t)clamp_real((float)round_to_int32(value), bounds);
            } else {
                ((float *)output->data)[index] = clamp_real((float)value, bounds);
            }
        }
    }
    return TARSIA_OK;
}

static tarsia_status run_average(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return run_pool(call, AVERAGE);
}

static tarsia_status run_maximum(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return run_pool(call, MAXIMUM);
}

static tarsia_status run_l2(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return run_pool(call, ROOT_MEAN_SQUARE);
}

static const struct attribute_field fields[] = {
    SPATIAL_FIELDS,
    SIZE_FIELD(filter_height),
    SIZE_FIELD(filter_width),
    END_OF_FIELDS,
};

#define POOL_MEMBERS                                                                               \
    .min_inputs = 1, .max_inputs = 1, .output_count = 1, .fields = fields,                         \
    .attribute_bytes = sizeof(struct spatial_attributes), .input_rows = spatial_input_rows

const struct operator_descriptor operator_average_pool_2d = {
    .name = "average_pool_2d",
    .manual = {"input", "real, int16"},
    POOL_MEMBERS,
    .infer = infer,
    .run = run_average,
};

const struct operator_descriptor operator_max_pool_2d = {
    .name = "max_pool_2d",
    .manual = {"input", "real, int16"},
    POOL_MEMBERS,
    .traits = OPERATOR_PADS_WITH_LOWEST,
    .infer = infer,
    .run = run_maximum,
};

const struct operator_descriptor operator_l2_pool_2d = {
    .name = "l2_pool_2d",
    .manual = {"input", "float32; the root of the mean square"},
    POOL_MEMBERS,
    .infer = infer_l2,
    .run = run_l2,
};
