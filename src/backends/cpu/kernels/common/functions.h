// Functions on vectors, each within about 1e-6 of the true value, relatively; gelu and swish
// within 3e-5.
#ifndef TARSIA_KERNELS_FUNCTIONS_H
#define TARSIA_KERNELS_FUNCTIONS_H

#include <math.h>

#include "backends/cpu/kernels/common/elements.h"

#define LOG2_E 1.44269504F

static ALWAYS_INLINE floats select_negative(floats value, floats if_negative, floats otherwise) {
    return floats_select_less(value, floats_splat(0), if_negative, otherwise);
}

static ALWAYS_INLINE floats negate(floats value) {
    return floats_from_bits(ints_xor(floats_as_bits(value), ints_splat(INT32_MIN)));
}

static ALWAYS_INLINE floats negative_magnitude(floats value) {
    return floats_at_most(value, negate(value));
}

// exp(x) = power * (1 + excess). Kept apart, they also give exp(x) - 1 without cancellation.
struct exponential {
    floats power;
    floats excess;
};

// For values up to 88.
static ALWAYS_INLINE struct exponential exponential_of(floats value) {
    // Here the power's exponent field reaches 0, which makes the result exactly 0.
    const float cutoff = -88.0F;
    // ln 2 in two parts, the first short enough that its multiples are exact.
    const float ln2_high = 0.693359375F;
    const float ln2_low = -2.12194440e-4F;
    const floats exponent_bias = floats_splat(ROUNDING_BIAS + 127);

    const floats argument = floats_at_least(value, floats_splat(cutoff));
    const floats biased = floats_multiply_add(exponent_bias, argument, floats_splat(LOG2_E));
    const floats doublings = floats_subtract(biased, exponent_bias);
    floats rest = floats_multiply_add(argument, doublings, floats_splat(-ln2_high));
    rest = floats_multiply_add(rest, doublings, floats_splat(-ln2_low));

    // Taylor's series: |rest| is at most ln(2) / 2, so the next term is below 2e-7.
    floats series = floats_multiply_add(floats_splat(1.0F / 120), rest, floats_splat(1.0F / 720));
    series = floats_multiply_add(floats_splat(1.0F / 24), rest, series);
    series = floats_multiply_add(floats_splat(1.0F / 6), rest, series);
    series = floats_multiply_add(floats_splat(1.0F / 2), rest, series);
    series = floats_multiply_add(floats_splat(1), rest, series);
    return (struct exponential){
        .power = floats_from_bits(ints_shift_to_exponent(floats_as_bits(biased))),
        .excess = floats_multiply(rest, series),
    };
}

static ALWAYS_INLINE floats exp_minus_one(floats value) {
    const struct exponential parts = exponential_of(value);
    return floats_multiply_add(floats_subtract(parts.power, floats_splat(1)), parts.power,
                               parts.excess);
}

static ALWAYS_INLINE floats exp_of_negative(floats value) {
    const struct exponential parts = exponential_of(value);
    return floats_multiply_add(parts.power, parts.power, parts.excess);
}

// A positive value's power may be 2^128, which no float holds, so it is applied in two factors.
static ALWAYS_INLINE floats exp_of_any(floats value) {
    const float overflowing = 89;
    const struct exponential parts =
        exponential_of(floats_at_most(value, floats_splat(overflowing)));
    const floats halved =
        floats_from_bits(ints_add(floats_as_bits(parts.power), ints_splat(-(1 << 23))));
    const floats power = select_negative(value, parts.power, halved);
    return floats_multiply(floats_multiply_add(power, power, parts.excess),
                           select_negative(value, floats_splat(1), floats_splat(2)));
}

// The series of 2 artanh((m - 1) / (m + 1)), for a mantissa m within a factor of sqrt(2) of 1.
static ALWAYS_INLINE floats logarithm(floats value) {
    const int32_t one_bits = 0x3F800000;
    const int32_t root_of_half_bits = 0x3F3504F3;
    const floats one = floats_splat(1);
    const ints moved = ints_add(floats_as_bits(value), ints_splat(one_bits - root_of_half_bits));
    const ints exponent = ints_shift_from_exponent(moved);
    const floats mantissa = floats_from_bits(
        ints_add(ints_xor(moved, ints_shift_to_exponent(exponent)), ints_splat(root_of_half_bits)));
    const floats ratio = floats_divide(floats_subtract(mantissa, one), floats_add(mantissa, one));
    const floats square = floats_multiply(ratio, ratio);
    floats series = floats_multiply_add(floats_splat(2.0F / 5), square, floats_splat(2.0F / 7));
    series = floats_multiply_add(floats_splat(2.0F / 3), square, series);
    series = floats_multiply_add(floats_splat(2), square, series);
    const floats doublings = floats_from_ints(ints_add(exponent, ints_splat(-127)));
    const floats result =
        floats_multiply_add(floats_multiply(ratio, series), doublings, floats_splat(0.693147181F));
    const floats at_most_zero = select_negative(value, floats_splat(NAN), floats_splat(-INFINITY));
    const floats finite = floats_select_less(floats_splat(0), value, result, at_most_zero);
    return floats_select_less(value, floats_splat(INFINITY), finite, value);
}

static ALWAYS_INLINE floats logistic(floats value) {
    const floats one = floats_splat(1);
    const struct exponential parts = exponential_of(negative_magnitude(value));
    const floats small = floats_multiply_add(parts.power, parts.power, parts.excess);
    return floats_divide(select_negative(value, small, one), floats_add(small, one));
}

// value / (1 + 2^doublings). At the ends of the exponent's range the power is exactly 0 or
// infinite.
static ALWAYS_INLINE floats gate_by_power(floats value, floats doublings) {
    // 2^x from -1/2 to 1/2, fitted to a relative error of 1e-7.
    static const float coefficients[] = {0.00132647271F, 0.00967151286F, 0.0555073375F,
                                         0.240222421F,   0.693146978F,   1};
    const floats exponent_bias = floats_splat(ROUNDING_BIAS + 127);
    const floats bounded =
        floats_at_most(floats_at_least(doublings, floats_splat(-127)), floats_splat(128));
    const floats biased = floats_add(bounded, exponent_bias);
    const floats rest = floats_subtract(bounded, floats_subtract(biased, exponent_bias));
    floats series = floats_splat(coefficients[0]);
    UNROLL
    for (size_t index = 1; index < COUNT_OF(coefficients); index++) {
        series = floats_multiply_add(floats_splat(coefficients[index]), series, rest);
    }
    const floats power = floats_from_bits(ints_shift_to_exponent(floats_as_bits(biased)));
    return floats_divide(value, floats_multiply_add(floats_splat(1), power, series));
}

static ALWAYS_INLINE floats swish(floats value) {
    return gate_by_power(value, floats_multiply(value, floats_splat(-LOG2_E)));
}

static ALWAYS_INLINE floats hyperbolic_tangent(floats value) {
    const floats magnitude = negative_magnitude(value);
    const floats numerator = exp_minus_one(floats_add(magnitude, magnitude));
    const floats negative = floats_divide(numerator, floats_add(numerator, floats_splat(2)));
    return select_negative(value, negative, negate(negative));
}

// tanh(x p(x^2)), fitted to a relative error of 2e-7 up to 4. From there on both round to 1.
static ALWAYS_INLINE floats error_function(floats value) {
    static const float coefficients[] = {1.41855267e-07F,  -5.66852168e-06F, 8.76375561e-05F,
                                         -0.000619785103F, -0.000191830492F, 0.102769054F,
                                         1.12837923F};
    const floats square = floats_at_most(floats_multiply(value, value), floats_splat(16));
    floats factor = floats_splat(coefficients[0]);
    UNROLL
    for (size_t index = 1; index < COUNT_OF(coefficients); index++) {
        factor = floats_multiply_add(floats_splat(coefficients[index]), factor, square);
    }
    return hyperbolic_tangent(floats_multiply(value, factor));
}

static ALWAYS_INLINE floats elu(floats value) {
    return select_negative(value, exp_minus_one(negative_magnitude(value)), value);
}

// max(x, 0) + log(1 + t) for t = exp(-|x|), by the series of 2 artanh(t / (t + 2)).
static ALWAYS_INLINE floats softplus(floats value) {
    const floats small = exp_of_negative(negative_magnitude(value));
    const floats ratio = floats_divide(small, floats_add(small, floats_splat(2)));
    const floats square = floats_multiply(ratio, ratio);
    floats series = floats_splat(2.0F / 11);
    UNROLL
    for (int power = 9; power > 0; power -= 2) {
        series = floats_multiply_add(floats_splat(2.0F / (float)power), series, square);
    }
    return floats_multiply_add(select_negative(value, floats_splat(0), value), ratio, series);
}

struct normal {
    floats bell; // exp(-z^2 / 2)
    floats share_below;
};

// The normal distribution's tail beyond z is exp(-z^2 / 2) times a smooth factor, here a polynomial
// in 1 / (1 + 0.28 z) that was fitted to a relative error of 1e-5.
static ALWAYS_INLINE struct normal normal_at(floats value) {
    static const float coefficients[] = {-0.0495504916F, 0.101902158F, 0.0315663047F, 0.0885703861F,
                                         0.104593585F,   0.111162194F, 0.111751154F};
    const floats one = floats_splat(1);
    const floats nearness = floats_divide(
        one, floats_multiply_add(one, negative_magnitude(value), floats_splat(-0.28F)));
    floats factor = floats_splat(coefficients[0]);
    UNROLL
    for (size_t index = 1; index < COUNT_OF(coefficients); index++) {
        factor = floats_multiply_add(floats_splat(coefficients[index]), factor, nearness);
    }
    const floats bell =
        exp_of_negative(floats_multiply(floats_multiply(value, floats_splat(-0.5F)), value));
    const floats tail = floats_multiply(floats_multiply(factor, nearness), bell);
    return (struct normal){bell, select_negative(value, tail, floats_subtract(one, tail))};
}

static ALWAYS_INLINE floats gelu(floats value) {
    return floats_multiply(value, normal_at(value).share_below);
}

// (1 + tanh(u)) / 2 is logistic(2 u), and u is sqrt(2 / pi) (x + 0.044715 x^3).
#define GELU_LINEAR_FACTOR 1.59576912F
#define GELU_CUBIC_FACTOR 0.0713548163F

static ALWAYS_INLINE floats approximate_gelu(floats value) {
    const floats slope = floats_multiply_add(floats_splat(-LOG2_E * GELU_LINEAR_FACTOR),
                                             floats_multiply(value, value),
                                             floats_splat(-LOG2_E * GELU_CUBIC_FACTOR));
    return gate_by_power(value, floats_multiply(value, slope));
}

static ALWAYS_INLINE floats hard_swish(floats value) {
    const floats shifted = floats_at_least(floats_add(value, floats_splat(3)), floats_splat(0));
    const floats gate = floats_at_most(shifted, floats_splat(6));
    return floats_multiply(floats_multiply(value, floats_splat(1.0F / 6)), gate);
}

#endif
