// IEEE 754 half precision, on the host.
#ifndef TARSIA_OPENCL_HALF_H
#define TARSIA_OPENCL_HALF_H

#include <stdint.h>
#include <string.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7C00,
    HALF_NAN = 0x7E00,
    HALF_LEAST_NORMAL = 0x0400,
    HALF_DROPPED_BITS = 23 - 10,    // of a float's fraction
    HALF_REBIAS = (127 - 15) << 23, // between the exponents, in a float's bits
};

static inline uint32_t bits_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static inline float float_of(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

static inline float half_to_float(uint16_t half) {
    const uint32_t magnitude = half & (HALF_SIGN - 1U);
    uint32_t bits = (magnitude << HALF_DROPPED_BITS) + HALF_REBIAS;
    if (magnitude >= HALF_INFINITY) {
        bits += HALF_REBIAS;
    } else if (magnitude < HALF_LEAST_NORMAL) {
        bits = bits_of((float)magnitude * 0x1p-24F);
    }
    return float_of(bits | (half & (uint32_t)HALF_SIGN) << 16);
}

// To the nearest, with ties to even, as the kernels round.
static inline uint16_t float_to_half(float value) {
    const uint32_t sign = bits_of(value) >> 16 & HALF_SIGN;
    const uint32_t bits = bits_of(value) & INT32_MAX;
    const float magnitude = float_of(bits);
    if (!(magnitude < 0x1p16F)) {
        return (uint16_t)(sign | (magnitude >= 0x1p16F ? HALF_INFINITY : HALF_NAN));
    }
    if (magnitude < 0x1p-14F) {
        // Floats from 1/2 up are spaced as subnormal halves are, so the addition rounds.
        return (uint16_t)(sign | (bits_of(magnitude + 0.5F) - bits_of(0.5F)));
    }
    const uint32_t nudge = (1U << (HALF_DROPPED_BITS - 1)) - 1 + (bits >> HALF_DROPPED_BITS & 1);
    return (uint16_t)(sign | (bits - HALF_REBIAS + nudge) >> HALF_DROPPED_BITS);
}

#endif
