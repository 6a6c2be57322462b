// Sums and products of inputs that broadcast: add, sub, mul, prelu and squared_difference.
#include <math.h>

#include "ops/elementary.h"
#include "ops/elementwise.h"
#include "ops/fields.h"

// Quantised terms gain this many fractional bits before they are brought to one scale and summed.
enum {
    BYTE_TERM_BITS = 20,
    INT16_TERM_BITS = 15,
    SQUARED_BYTE_TERM_BITS = 7,
};

// ---- Floats and integers ----

static double add_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first + second;
}

static double sub_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first - second;
}

static double mul_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first * second;
}

static double prelu_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first >= 0 ? first : first * second;
}

static double squared_difference_real(const struct element_rule *rule, double first,
                                      double second) {
    (void)rule;
    return (first - second) * (first - second);
}

static int64_t add_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    (void)rule;
    return (int64_t)((uint64_t)first + (uint64_t)second);
}

static int64_t sub_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    (void)rule;
    return (int64_t)((uint64_t)first - (uint64_t)second);
}

static int64_t mul_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    (void)rule;
    return (int64_t)((uint64_t)first * (uint64_t)second);
}

static int64_t squared_difference_integer(const struct element_rule *rule, int64_t first,
                                          int64_t second) {
    const int64_t difference = sub_integer(rule, first, second);
    return mul_integer(rule, difference, difference);
}

static void multiply_complex(const struct element_rule *rule, const struct element_run *run) {
    const tarsia_type type =
        rule->output_type == TARSIA_COMPLEX64 ? TARSIA_FLOAT32 : TARSIA_FLOAT64;
    double results[2 * NUMBER_BATCH];
    for (size_t index = 0; index < run->count; index++) {
        double first[2];
        double second[2];
        load_reals((struct strand){type, strand_after(run->inputs[0], index).data, 1}, 2, first);
        load_reals((struct strand){type, strand_after(run->inputs[1], index).data, 1}, 2, second);
        results[2 * index] = first[0] * second[0] - first[1] * second[1];
        results[2 * index + 1] = first[0] * second[1] + first[1] * second[0];
    }
    store_reals(type, run->output, 2 * run->count, results);
}

// ---- Quantised sums ----

static int64_t term(const struct element_rule *rule, size_t input, int64_t steps, int32_t bits) {
    return multiplier_apply(rule->input_multipliers[input], steps * (INT64_C(1) << bits));
}

static int32_t term_bits(const struct element_rule *rule) {
    return rule->output_type == TARSIA_INT16 ? INT16_TERM_BITS : BYTE_TERM_BITS;
}

static int32_t squared_term_bits(const struct element_rule *rule) {
    return rule->output_type == TARSIA_INT16 ? 0 : SQUARED_BYTE_TERM_BITS;
}

static int64_t add_quantized(const struct element_rule *rule, int64_t first, int64_t second) {
    const int32_t bits = term_bits(rule);
    return multiplier_apply(rule->output_multiplier,
                            term(rule, 0, first, bits) + term(rule, 1, second, bits));
}

static int64_t sub_quantized(const struct element_rule *rule, int64_t first, int64_t second) {
    const int32_t bits = term_bits(rule);
    return multiplier_apply(rule->output_multiplier,
                            term(rule, 0, first, bits) - term(rule, 1, second, bits));
}

static int64_t rescale_product(const struct element_rule *rule, int64_t first, int64_t second) {
    return multiplier_apply(rule->output_multiplier,
                            clamp_int(first * second, INT32_MIN, INT32_MAX));
}

static int64_t squared_difference_quantized(const struct element_rule *rule, int64_t first,
                                            int64_t second) {
    const int32_t bits = squared_term_bits(rule);
    const int64_t difference = term(rule, 0, first, bits) - term(rule, 1, second, bits);
    return rescale_product(rule, difference, difference);
}

// Returns the scale that both terms are brought to.
static double bind_terms(struct element_rule *rule) {
    const double common_scale = 2.0 * fmaxf(rule->inputs[0].scale, rule->inputs[1].scale);
    rule->input_multipliers[0] = multiplier_of(rule->inputs[0].scale / common_scale);
    rule->input_multipliers[1] = multiplier_of(rule->inputs[1].scale / common_scale);
    return common_scale;
}

// LiteRT takes a scale whose logarithm is this near to a whole number as a power of two.
static bool is_power_of_two(float scale, int32_t *exponent) {
    const double nearest = round(portable_log(scale) / portable_log(2));
    *exponent = (int32_t)nearest;
    return fabs(portable_log(scale) / portable_log(2) - nearest) < 1e-3;
}

static int64_t add_shifted(const struct element_rule *rule, int64_t first, int64_t second) {
    return rounding_shift(first, -rule->input_multipliers[0].exponent) +
           rounding_shift(second, -rule->input_multipliers[1].exponent);
}

static int64_t sub_shifted(const struct element_rule *rule, int64_t first, int64_t second) {
    return rounding_shift(first, -rule->input_multipliers[0].exponent) -
           rounding_shift(second, -rule->input_multipliers[1].exponent);
}

// If all three int16 scales are powers of two, a finer input is rounded before the sum.
static void bind_shifts(struct element_rule *rule) {
    int32_t exponents[3];
    if (!is_power_of_two(rule->inputs[0].scale, &exponents[0]) ||
        !is_power_of_two(rule->inputs[1].scale, &exponents[1]) ||
        !is_power_of_two(rule->output.scale, &exponents[2]) ||
        max_int(exponents[0], exponents[1]) != exponents[2]) {
        return;
    }
    rule->integer = rule->integer == add_quantized ? add_shifted : sub_shifted;
    for (size_t input = 0; input < 2; input++) {
        rule->input_multipliers[input].exponent =
            (int32_t)max_int(exponents[input] - exponents[2], -31);
    }
}

static void bind_sum(const struct operator_call *call, struct element_rule *rule) {
    const struct binary_attributes *attributes = call->attributes;
    if (!holds_steps(call->outputs[0].tensor)) {
        return;
    }
    rule->output_multiplier =
        multiplier_of(bind_terms(rule) / ldexp(rule->output.scale, term_bits(rule)));
    if (rule->output_type == TARSIA_INT16 && attributes->shifts_powers_of_two != 0) {
        bind_shifts(rule);
    }
}

static void bind_squared_difference(const struct operator_call *call, struct element_rule *rule) {
    if (holds_steps(call->outputs[0].tensor)) {
        const double common_scale = bind_terms(rule);
        rule->output_multiplier = multiplier_of(
            common_scale * common_scale / ldexp(rule->output.scale, 2 * squared_term_bits(rule)));
    }
}

static tarsia_status check_sum(const struct operator_call *call, tarsia_error *error) {
    const tarsia_tensor *output = call->outputs[0].tensor;
    if (!holds_steps(output)) {
        return TARSIA_OK;
    }
    return check_rescaling(fmax(scale_ratio(call->inputs[0].tensor, output),
                                scale_ratio(call->inputs[1].tensor, output)),
                           error);
}

// ---- Quantised products ----

static int64_t prelu_quantized(const struct element_rule *rule, int64_t first, int64_t second) {
    return first >= 0 ? multiplier_apply(rule->input_multipliers[0], first)
                      : rescale_product(rule, first, second);
}

static void bind_product(const struct operator_call *call, struct element_rule *rule) {
    if (is_among(rule->output_type, NUMBERS_COMPLEX)) {
        rule->batch = multiply_complex;
    } else if (holds_steps(call->outputs[0].tensor)) {
        const double scale = rule->inputs[0].scale;
        rule->input_multipliers[0] = multiplier_of(scale / rule->output.scale);
        rule->output_multiplier = multiplier_of(scale * rule->inputs[1].scale / rule->output.scale);
    }
}

static tarsia_status check_product(const struct operator_call *call, tarsia_error *error) {
    const tarsia_tensor *output = call->outputs[0].tensor;
    if (!holds_steps(output)) {
        return TARSIA_OK;
    }
    return check_rescaling(scale_ratio(call->inputs[0].tensor, output) *
                               encoding_of(call->inputs[1].tensor).scale,
                           error);
}

static tarsia_status check_prelu(const struct operator_call *call, tarsia_error *error) {
    TRY(check_sum(call, error));
    return check_product(call, error);
}

// ---- Descriptors ----

static const struct attribute_field sum_fields[] = {
    ACTIVATION_FIELD(binary_attributes),
    FLAG_FIELD(binary_attributes, shifts_powers_of_two),
    END_OF_FIELDS,
};

static const struct attribute_field product_fields[] = {
    ACTIVATION_FIELD(binary_attributes),
    END_OF_FIELDS,
};

static const struct element_operation add_operation = {.real = add_real,
                                                       .integer = add_integer,
                                                       .quantized = add_quantized,
                                                       .other_types = NUMBERS_UINT64,
                                                       .has_activation = true,
                                                       .check = check_sum,
                                                       .bind = bind_sum};
static const struct element_operation sub_operation = {.real = sub_real,
                                                       .integer = sub_integer,
                                                       .quantized = sub_quantized,
                                                       .other_types = NUMBERS_UINT64,
                                                       .has_activation = true,
                                                       .check = check_sum,
                                                       .bind = bind_sum};
static const struct element_operation mul_operation = {.real = mul_real,
                                                       .integer = mul_integer,
                                                       .quantized = rescale_product,
                                                       .other_types =
                                                           NUMBERS_UINT64 | NUMBERS_COMPLEX,
                                                       .has_activation = true,
                                                       .check = check_product,
                                                       .bind = bind_product};
static const struct element_operation prelu_operation = {.real = prelu_real,
                                                         .quantized = prelu_quantized,
                                                         .takes_int8_factors = true,
                                                         .check = check_prelu,
                                                         .bind = bind_product};
static const struct element_operation squared_difference_operation = {
    .real = squared_difference_real,
    .integer = squared_difference_integer,
    .quantized = squared_difference_quantized,
    .bind = bind_squared_difference};

ELEMENTWISE_OPERATOR(add, 2,
                     .manual = {"two that broadcast", "floats, integers, uint64, quantised"},
                     .fields = sum_fields, .attribute_bytes = sizeof(struct binary_attributes));
ELEMENTWISE_OPERATOR(sub, 2,
                     .manual = {"two that broadcast", "floats, integers, uint64, quantised"},
                     .fields = sum_fields, .attribute_bytes = sizeof(struct binary_attributes));
ELEMENTWISE_OPERATOR(mul, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised, complex"},
                     .fields = product_fields, .attribute_bytes = sizeof(struct binary_attributes));
ELEMENTWISE_OPERATOR(prelu, 2,
                     .manual = {"input and slopes that broadcast",
                                "floats, quantised; int16 may have int8 slopes"});
ELEMENTWISE_OPERATOR(squared_difference, 2,
                     .manual = {"two that broadcast", "floats, integers, quantised"});
