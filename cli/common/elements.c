#include "common/elements.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    HALF_FRACTION_BITS = 10,
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7C00,
    // Subnormal halves, and the first binade, are multiples of 2^-24.
    HALF_SMALLEST_STEP = -24,
    // Quantisation ranges are nudged to hold zero exactly, which may cost a value or two at an end.
    RANGE_SLACK = 2,
};

static const struct {
    double lowest;
    double highest;
} ranges[] = {
    [TARSIA_FLOAT32] = {-FLT_MAX, FLT_MAX},
    [TARSIA_FLOAT16] = {-65504, 65504},
    [TARSIA_FLOAT64] = {-DBL_MAX, DBL_MAX},
    [TARSIA_INT8] = {INT8_MIN, INT8_MAX},
    [TARSIA_UINT8] = {0, UINT8_MAX},
    [TARSIA_INT16] = {INT16_MIN, INT16_MAX},
    [TARSIA_UINT16] = {0, UINT16_MAX},
    [TARSIA_INT32] = {INT32_MIN, INT32_MAX},
    [TARSIA_UINT32] = {0, UINT32_MAX},
    // As far as a double counts in ones.
    [TARSIA_INT64] = {-0x1p53, 0x1p53},
    [TARSIA_UINT64] = {0, 0x1p53},
    [TARSIA_BOOL] = {0, 1},
    [TARSIA_BFLOAT16] = {-0x1.fep127, 0x1.fep127},
    [TARSIA_COMPLEX64] = {-FLT_MAX, FLT_MAX},
    [TARSIA_COMPLEX128] = {-DBL_MAX, DBL_MAX},
};

tarsia_shape without_unit_axes(const tarsia_shape *shape) {
    tarsia_shape result = {0};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dimensions[axis] != 1) {
            result.dimensions[result.rank++] = shape->dimensions[axis];
        }
    }
    return result;
}

bool have_same_long_axes(const tarsia_shape *one, const tarsia_shape *other) {
    const tarsia_shape first = without_unit_axes(one);
    const tarsia_shape second = without_unit_axes(other);
    return memcmp(&first, &second, sizeof(first)) == 0;
}

bool is_float_type(tarsia_type type) {
    return type == TARSIA_FLOAT16 || type == TARSIA_FLOAT32 || type == TARSIA_FLOAT64 ||
           type == TARSIA_BFLOAT16 || is_complex_type(type);
}

static double from_half(uint16_t half) {
    const int bits = half & ~HALF_SIGN;
    const int exponent = bits >> HALF_FRACTION_BITS;
    const int doublings = exponent == 0 ? 0 : exponent - 1;
    const int steps = bits - (doublings << HALF_FRACTION_BITS);
    double magnitude = ldexp(steps, HALF_SMALLEST_STEP + doublings);
    if (bits >= HALF_INFINITY) {
        magnitude = bits == HALF_INFINITY ? INFINITY : NAN;
    }
    return (half & HALF_SIGN) != 0 ? -magnitude : magnitude;
}

// `value` is within range. Rounding up may carry into the exponent, which is correct.
static uint16_t to_half(double value) {
    const int step = value == 0 ? HALF_SMALLEST_STEP : ilogb(value) - HALF_FRACTION_BITS;
    const int doublings = step < HALF_SMALLEST_STEP ? 0 : step - HALF_SMALLEST_STEP;
    const int steps = (int)rint(ldexp(fabs(value), -HALF_SMALLEST_STEP - doublings));
    return (uint16_t)((value < 0 ? HALF_SIGN : 0) + (doublings << HALF_FRACTION_BITS) + steps);
}

// A bfloat16 is the upper half of a float.
static double from_upper_half(uint16_t half) {
    const uint32_t bits = (uint32_t)half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

// `value` is within range. Ties go to the even neighbour.
static uint16_t to_upper_half(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof(bits));
    return (uint16_t)((bits + INT16_MAX + (bits >> 16 & 1U)) >> 16);
}

double element_part(tarsia_type type, const void *data, size_t index, size_t part) {
    return type == TARSIA_COMPLEX64 ? ((const float *)data)[2 * index + part]
                                    : ((const double *)data)[2 * index + part];
}

static double element_stored(tarsia_type type, const void *data, size_t index) {
    switch (type) {
    case TARSIA_FLOAT32:
        return ((const float *)data)[index];
    case TARSIA_FLOAT16:
        return from_half(((const uint16_t *)data)[index]);
    case TARSIA_FLOAT64:
        return ((const double *)data)[index];
    case TARSIA_BFLOAT16:
        return from_upper_half(((const uint16_t *)data)[index]);
    case TARSIA_COMPLEX64:
    case TARSIA_COMPLEX128:
        return hypot(element_part(type, data, index, 0), element_part(type, data, index, 1));
    case TARSIA_INT8:
        return ((const int8_t *)data)[index];
    case TARSIA_UINT8:
    case TARSIA_BOOL:
        return ((const uint8_t *)data)[index];
    case TARSIA_INT16:
        return ((const int16_t *)data)[index];
    case TARSIA_UINT16:
        return ((const uint16_t *)data)[index];
    case TARSIA_INT32:
        return ((const int32_t *)data)[index];
    case TARSIA_UINT32:
        return ((const uint32_t *)data)[index];
    case TARSIA_INT64:
        return (double)((const int64_t *)data)[index];
    case TARSIA_UINT64:
        return (double)((const uint64_t *)data)[index];
    default:
        return NAN;
    }
}

// Which scale and zero point apply to an element of a quantised tensor.
static size_t channel_of(const tarsia_tensor *tensor, size_t index) {
    if (tensor->quantization.count == 1) {
        return 0;
    }
    for (int32_t axis = tensor->shape.rank - 1; axis > tensor->quantization.axis; axis--) {
        index /= (size_t)tensor->shape.dimensions[axis];
    }
    return index % (size_t)tensor->quantization.count;
}

double element_real(const tarsia_tensor *tensor, const void *data, size_t index) {
    const double stored = element_stored(tensor->type, data, index);
    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 0) {
        return stored;
    }
    const size_t channel = channel_of(tensor, index);
    return quantization->scales[channel] * (stored - quantization->zero_points[channel]);
}

size_t element_find_largest(const tarsia_tensor *tensor, const void *data, size_t first,
                            size_t count) {
    size_t best = 0;
    double largest = -INFINITY;
    for (size_t index = 0; index < count; index++) {
        const double value = element_real(tensor, data, first + index);
        if (value > largest) {
            best = index;
            largest = value;
        }
    }
    return best;
}

double element_quantize(const tarsia_tensor *tensor, size_t index, double real) {
    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 0) {
        return real;
    }
    const size_t channel = channel_of(tensor, index);
    return real / quantization->scales[channel] + quantization->zero_points[channel];
}

bool element_store(tarsia_type type, void *data, size_t index, double value) {
    // As fmax and fmin, which are too slow for every pixel of every batch.
    const double raised = value > ranges[type].lowest ? value : ranges[type].lowest;
    const double clamped = raised < ranges[type].highest ? raised : ranges[type].highest;
    if (type == TARSIA_FLOAT32) {
        ((float *)data)[index] = (float)clamped;
    } else if (type == TARSIA_FLOAT16) {
        ((uint16_t *)data)[index] = to_half(clamped);
    } else if (type == TARSIA_FLOAT64) {
        ((double *)data)[index] = clamped;
    } else if (type == TARSIA_BFLOAT16) {
        ((uint16_t *)data)[index] = to_upper_half((float)clamped);
    } else if (type == TARSIA_COMPLEX64) {
        memcpy((float *)data + 2 * index, (float[2]){(float)clamped, 0}, sizeof(float[2]));
    } else if (type == TARSIA_COMPLEX128) {
        memcpy((double *)data + 2 * index, (double[2]){clamped, 0}, sizeof(double[2]));
    } else {
        // The library runs only on little-endian machines, where the low bytes come first.
        const int64_t whole = (int64_t)floor(clamped + 0.5);
        const size_t bytes = tarsia_type_bytes(type);
        memcpy((unsigned char *)data + index * bytes, &whole, bytes);
    }
    return fabs(value - clamped) <= RANGE_SLACK;
}
