// The arithmetic of 8-bit tensors. Every rounding is that of LiteRT's reference kernels, except
// that results saturate where those overflow.
#ifndef TARSIA_OPS_QUANTIZED_H
#define TARSIA_OPS_QUANTIZED_H

#include "base/arithmetic.h"
#include "tarsia/tensor.h"

enum {
    BYTE_VALUES = 256
};

static inline bool is_8_bit(tarsia_type type) {
    return type == TARSIA_INT8 || type == TARSIA_UINT8;
}

// How the bytes of an int8 or uint8 tensor stand for real numbers.
struct encoding {
    float scale;
    int32_t zero_point;
    int32_t lowest; // the range of the type
    int32_t highest;
};

// Of one index along the quantisation axis. Without quantisation, values stand for themselves.
struct encoding channel_encoding(const tarsia_tensor *tensor, size_t channel);

static inline struct encoding encoding_of(const tarsia_tensor *tensor) {
    return channel_encoding(tensor, 0);
}

// The factor from steps of one tensor to steps of another.
static inline double scale_ratio(const tarsia_tensor *from, const tarsia_tensor *to) {
    return (double)encoding_of(from).scale / encoding_of(to).scale;
}

// The byte as an int8 or a uint8, with no branch on which.
static inline int32_t stored_value(const struct encoding *encoding, uint8_t byte) {
    return (uint8_t)(byte - encoding->lowest) + encoding->lowest;
}

// The real value, in steps of the scale.
static inline int32_t centered_value(const struct encoding *encoding, uint8_t byte) {
    return stored_value(encoding, byte) - encoding->zero_point;
}

// The stored value that is `steps` from the zero point, or the nearest that the type has.
static inline int32_t quantize_steps(const struct encoding *encoding, int64_t steps) {
    return (int32_t)clamp_int(steps + encoding->zero_point, encoding->lowest, encoding->highest);
}

int32_t quantize_real(const struct encoding *encoding, float real);

// `destination` may be `source`.
void translate_bytes(const uint8_t table[BYTE_VALUES], const uint8_t *source, uint8_t *destination,
                     size_t count);

// Halves round away from zero. Saturates, and gives 0 for NaN.
int32_t round_to_int32(double value);

// ---- Fixed point. Values are held in 64 bits, so that nothing overflows on the way. ----

// value / 2^bits, for up to 62 bits; halves round away from zero.
static inline int64_t rounding_shift(int64_t value, int32_t bits) {
    const int64_t half = (INT64_C(1) << bits) >> 1;
    return value < 0 ? -((half - value) >> bits) : (value + half) >> bits;
}

// value * 2^bits, for a 32-bit value, saturated to 32 bits.
static inline int64_t saturating_shift(int64_t value, int32_t bits) {
    return clamp_int(value * (INT64_C(1) << min_int(bits, 31)), INT32_MIN, INT32_MAX);
}

// first * second / 2^bits, for 32-bit factors; halves round up.
static inline int64_t rounding_product(int64_t first, int64_t second, int32_t bits) {
    return (first * second + (INT64_C(1) << (bits - 1))) >> bits;
}

// A real factor as fraction * 2^(exponent - 31). The exponent is at least -31.
struct multiplier {
    int32_t fraction;
    int32_t exponent;
};

// Factors below 2^-32, and NaN, become zero.
struct multiplier multiplier_of(double factor);

// The product with a 32-bit value, rounded twice: after the fraction and after the exponent.
static inline int64_t multiplier_apply(struct multiplier multiplier, int64_t value) {
    if (multiplier.exponent > 0) {
        return rounding_product(saturating_shift(value, multiplier.exponent), multiplier.fraction,
                                31);
    }
    return rounding_shift(rounding_product(value, multiplier.fraction, 31), -multiplier.exponent);
}

// Whether equal bytes stand for equal values in two tensors of one type.
static inline bool same_encoding(const tarsia_tensor *first, const tarsia_tensor *second) {
    return (!is_8_bit(first->type) && first->type != TARSIA_INT16) ||
           (encoding_of(first).scale == encoding_of(second).scale &&
            encoding_of(first).zero_point == encoding_of(second).zero_point);
}

#endif
