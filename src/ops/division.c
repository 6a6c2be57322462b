// Quotients, remainders, powers and angles of two inputs that broadcast.
#include <math.h>
#include <stdlib.h>

#include "ops/elementwise.h"
#include "ops/fields.h"
#include "ops/q31.h"

// ---- Floats ----

static double div_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first / second;
}

static double floor_div_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return floor(first / second);
}

static double floor_mod_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    const double rest = fmod(first, second);
    return rest != 0 && (rest < 0) != (second < 0) ? rest + second : rest;
}

static double pow_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return pow(first, second);
}

static double atan2_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return atan2(first, second);
}

// ---- Integers ----

static bool is_not_zero(int64_t value) {
    return value != 0;
}

static bool is_not_negative(int64_t value) {
    return value >= 0;
}

// The lowest value over -1 would trap, so it is negated instead, which wraps.
static int64_t div_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    if (rule_is_unsigned(rule)) {
        return (int64_t)((uint64_t)first / (uint64_t)second);
    }
    return second == -1 ? (int64_t)(0 - (uint64_t)first) : first / second;
}

static int64_t floor_mod_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    if (rule_is_unsigned(rule)) {
        return (int64_t)((uint64_t)first % (uint64_t)second);
    }
    const int64_t rest = second == -1 ? 0 : first % second;
    return rest != 0 && (rest < 0) != (second < 0) ? rest + second : rest;
}

static int64_t floor_div_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    const bool is_inexact = floor_mod_integer(rule, first, second) != 0;
    return div_integer(rule, first, second) - (is_inexact && (first < 0) != (second < 0));
}

static int64_t pow_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    (void)rule;
    uint64_t result = 1;
    uint64_t square = (uint64_t)first;
    for (int64_t rest = second; rest > 0; rest /= 2) {
        result *= rest % 2 == 1 ? square : 1;
        square *= square;
    }
    return (int64_t)result;
}

// ---- Quantised quotients ----

// The dividend, moved to the top of 32 bits, times the reciprocal of the divisor's mantissa.
static int64_t div_quantized(const struct element_rule *rule, int64_t first, int64_t second) {
    const int64_t dividend = second < 0 ? -first : first;
    const int32_t width = bit_width(llabs(second));
    const int64_t reciprocal = q31_half_reciprocal(llabs(second) << (31 - width));
    const int32_t headroom = 31 - bit_width(dividend < 0 ? ~dividend : dividend);
    const int64_t quotient = q31_product(dividend * (INT64_C(1) << headroom), reciprocal);
    struct multiplier multiplier = rule->output_multiplier;
    multiplier.exponent = (int32_t)max_int(multiplier.exponent - (width - 1) - headroom, -62);
    return multiplier_apply(multiplier, quotient);
}

static void bind_div(const struct operator_call *call, struct element_rule *rule) {
    if (holds_steps(call->outputs[0].tensor)) {
        rule->output_multiplier = multiplier_of(
            rule->inputs[0].scale / ((double)rule->inputs[1].scale * rule->output.scale));
    }
}

// ---- Descriptors ----

#define DIVIDES .accepts = is_not_zero, .accepted = "a divisor other than zero"

static const struct attribute_field div_fields[] = {
    ACTIVATION_FIELD(binary_attributes),
    END_OF_FIELDS,
};

static const struct element_operation div_operation = {.real = div_real,
                                                       .integer = div_integer,
                                                       .quantized = div_quantized,
                                                       .other_types = NUMBERS_UINT64,
                                                       .has_activation = true,
                                                       .bind = bind_div,
                                                       DIVIDES};
static const struct element_operation floor_div_operation = {
    .real = floor_div_real, .integer = floor_div_integer, DIVIDES};
static const struct element_operation floor_mod_operation = {
    .real = floor_mod_real, .integer = floor_mod_integer, .other_types = NUMBERS_UINT64, DIVIDES};
static const struct element_operation pow_operation = {.real = pow_real,
                                                       .integer = pow_integer,
                                                       .accepts = is_not_negative,
                                                       .accepted = "an exponent of at least zero"};
static const struct element_operation atan2_operation = {.real = atan2_real};

ELEMENTWISE_OPERATOR(div, 2,
                     .manual = {"two that broadcast",
                                "floats, integers and uint64 (rounded towards zero), quantised"},
                     .fields = div_fields, .attribute_bytes = sizeof(struct binary_attributes));
ELEMENTWISE_OPERATOR(floor_div, 2, .manual = {"two that broadcast", "floats, integers"});
ELEMENTWISE_OPERATOR(floor_mod, 2, .manual = {"two that broadcast", "floats, integers, uint64"});
ELEMENTWISE_OPERATOR(pow, 2, .manual = {"base and exponent that broadcast", "floats, integers"});
ELEMENTWISE_OPERATOR(atan2, 2, .manual = {"y and x that broadcast", "floats"});
