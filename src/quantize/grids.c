// Ranges, and the scales and zero points that cover them.
#include <float.h>

#include "quantize/quantizer.h"

struct span span_of_values(const float *values, size_t count) {
    struct span span = UNSEEN_SPAN;
    for (size_t index = 0; index < count; index++) {
        const float value = values[index];
        if (!(fabsf(value) <= FLT_MAX)) {
            return (struct span){-INFINITY, INFINITY};
        }
        span.lowest = value < span.lowest ? value : span.lowest;
        span.highest = value > span.highest ? value : span.highest;
    }
    return span;
}

void span_widen(struct span *span, struct span other) {
    span->lowest = other.lowest < span->lowest ? other.lowest : span->lowest;
    span->highest = other.highest > span->highest ? other.highest : span->highest;
}

static float usable(float scale) {
    return scale >= FINEST_SCALE && scale <= COARSEST_SCALE ? scale : 0;
}

static int32_t lowest_byte(tarsia_type type) {
    return type == TARSIA_INT8 ? INT8_MIN : 0;
}

struct grid symmetric_grid(struct span span, tarsia_type type) {
    const float steps = type == TARSIA_INT16 ? INT16_MAX : INT8_MAX;
    return (struct grid){type, usable(span_magnitude(span) / steps), 0};
}

struct grid grid_for_span(struct span span, tarsia_type type) {
    if (type == TARSIA_INT16) {
        return symmetric_grid(span, type);
    }
    span_widen(&span, (struct span){0, 0});
    const float scale = usable((span.highest - span.lowest) / UINT8_MAX);
    const int32_t steps_below_zero = scale != 0 ? (int32_t)roundf(-span.lowest / scale) : 0;
    return (struct grid){type, scale, lowest_byte(type) + steps_below_zero};
}

struct grid prescribed_grid(enum rule_output output, tarsia_type type) {
    static const struct {
        float scale;
        int32_t steps_below_zero;
    } bytes[] = {
        [OUTPUT_UNIT] = {0x1p-8F, 0},
        [OUTPUT_SIGNED_UNIT] = {0x1p-7F, -INT8_MIN},
        [OUTPUT_LOGARITHM] = {0x1p-4F, UINT8_MAX},
    };
    if (type == TARSIA_INT16) {
        return (struct grid){type, 1.0F / -INT16_MIN, 0};
    }
    return (struct grid){type, bytes[output].scale,
                         lowest_byte(type) + bytes[output].steps_below_zero};
}

bool grids_equal(struct grid first, struct grid second) {
    return first.type == second.type && first.scale == second.scale &&
           first.zero_point == second.zero_point;
}

// Half of what LiteRT's sums hold, which is 32 bits, or 48 with int16 inputs.
float largest_bias(tarsia_type activations) {
    return activations == TARSIA_INT16 ? 0x1p46F : 0x1p30F;
}

static double clamp(double value, double lowest, double highest) {
    value = value < lowest ? lowest : value;
    return value > highest ? highest : value;
}

void grid_store(struct grid grid, float value, void *data, size_t index) {
    const double stored = round((double)value / grid.scale) + grid.zero_point;
    switch (grid.type) {
    case TARSIA_INT8:
        ((int8_t *)data)[index] = (int8_t)clamp(stored, INT8_MIN, INT8_MAX);
        break;
    case TARSIA_UINT8:
        ((uint8_t *)data)[index] = (uint8_t)clamp(stored, 0, UINT8_MAX);
        break;
    case TARSIA_INT16:
        ((int16_t *)data)[index] = (int16_t)clamp(stored, INT16_MIN, INT16_MAX);
        break;
    // A bias has a scale that makes it fit.
    case TARSIA_INT32:
        ((int32_t *)data)[index] = (int32_t)stored;
        break;
    default:
        ((int64_t *)data)[index] = (int64_t)stored;
    }
}
