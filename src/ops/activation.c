// The activation functions.
#include <math.h>

#include "ops/curve.h"
#include "ops/elementary.h"
#include "ops/fields.h"

// ---- Piecewise linear functions ----

static double unchanged(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return value;
}

static double leaky_real(const struct element_rule *rule, double value, double unused) {
    (void)unused;
    const struct leaky_relu_attributes *attributes = rule->attributes;
    return value > 0 ? value : value * attributes->alpha;
}

static int64_t sloped(const struct element_rule *rule, int64_t steps, int64_t unused) {
    (void)unused;
    return multiplier_apply(rule->input_multipliers[steps < 0], steps);
}

static void bind_slopes(struct element_rule *rule, float negative_slope) {
    const double scale = rule->inputs[0].scale;
    if (rule->integer != NULL) {
        rule->input_multipliers[0] = multiplier_of(scale / rule->output.scale);
        rule->input_multipliers[1] = multiplier_of(scale * negative_slope / rule->output.scale);
    }
}

static void bind_relu(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    bind_slopes(rule, 1);
}

static void bind_leaky_relu(const struct operator_call *call, struct element_rule *rule) {
    const struct leaky_relu_attributes *attributes = call->attributes;
    bind_slopes(rule, attributes->alpha);
}

static tarsia_status check_leaky_relu(const struct operator_call *call, tarsia_error *error) {
    const struct leaky_relu_attributes *attributes = call->attributes;
    return check_finite(attributes->alpha, "alpha", error);
}

// ---- Smooth functions ----

static double elu_real(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return value < 0 ? portable_expm1(value) : value;
}

// A quantised value's table entry depends on each rounding to float, here and in gelu_curve.
static double logistic_real(const struct element_rule *rule, double value, double unused) {
    (void)unused;
    const double decay = portable_exp(-value);
    return rule->output_type == TARSIA_FLOAT64 ? 1 / (1 + decay) : 1 / (1 + (float)decay);
}

static double swish_real(const struct element_rule *rule, double value, double unused) {
    return value * logistic_real(rule, value, unused);
}

static double softplus_real(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return fmax(value, 0) + log1p(exp(-fabs(value)));
}

static double tanh_real(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return portable_tanh(value);
}

static const double root_of_half = 0x1.6a09e667f3bcdp-1;
static const double root_of_2_over_pi = 0x1.9884533d43651p-1;
static const double gelu_cubic = 0.044715;

static double gelu_real(const struct element_rule *rule, double value, double unused) {
    (void)unused;
    const struct gelu_attributes *attributes = rule->attributes;
    if (attributes->approximate != 0) {
        return value / (1 + exp(-2 * root_of_2_over_pi * value * (1 + gelu_cubic * value * value)));
    }
    return value / 2 * erfc(-value * root_of_half);
}

static double gelu_curve(const struct element_rule *rule, double wide, double unused) {
    (void)unused;
    const struct gelu_attributes *attributes = rule->attributes;
    const float value = (float)wide;
    if (attributes->approximate != 0) {
        const float cubic = value + (float)gelu_cubic * value * value * value;
        return value / 2 * (1 + (float)portable_tanh((float)root_of_2_over_pi * cubic));
    }
    return value / 2 * (float)portable_erfc(-value * (float)root_of_half);
}

static void bind_gelu(const struct operator_call *call, struct element_rule *rule) {
    if (rule->integer != NULL) {
        rule->real = gelu_curve;
    }
    bind_curve(call, rule);
}

// ---- hard_swish: the input times a gate that rises from 0 at -3 to 1 at 3 ----

static double hard_swish_real(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return value * fmin(fmax(value + 3, 0), 6) / 6;
}

// Its 8-bit rule works in 16 bits, with 15 after the point.
enum {
    Q15_BITS = 15,
    Q15_ONE = 1 << Q15_BITS,
    INPUT_GAIN = 128, // the most that keeps 255 steps within 16 bits
};

static int64_t saturate_16(int64_t value) {
    return clamp_int(value, INT16_MIN, INT16_MAX);
}

// Multiplies by the leading 16 bits of the multiplier's fraction.
static int64_t times_fraction(int64_t value, struct multiplier multiplier) {
    return rounding_product(value, saturate_16(rounding_shift(multiplier.fraction, 16)), Q15_BITS);
}

static int64_t hard_swish_gate(int64_t value, float scale) {
    const struct multiplier to_thirds = multiplier_of(scale / (3.0F / Q15_ONE));
    int64_t thirds = 0;
    if (to_thirds.exponent > 0) {
        // The last doubling waits for the fraction, so that nothing saturates too early.
        const int64_t shifted = saturate_16(saturating_shift(value, to_thirds.exponent - 1));
        thirds = saturate_16(2 * times_fraction(shifted, to_thirds));
    } else {
        thirds = rounding_shift(times_fraction(value, to_thirds), -to_thirds.exponent);
    }
    return (thirds + Q15_ONE) / 2;
}

static int64_t hard_swish_quantized(const struct element_rule *rule, int64_t steps,
                                    int64_t unused) {
    (void)unused;
    const int64_t value = steps * INPUT_GAIN;
    const float scale = rule->inputs[0].scale / INPUT_GAIN;
    const struct multiplier to_output = multiplier_of(scale / rule->output.scale);
    const int64_t gated =
        hard_swish_gate(value, scale) * times_fraction(value, to_output) / Q15_ONE;
    return to_output.exponent > 0 ? saturating_shift(gated, to_output.exponent)
                                  : rounding_shift(gated, -to_output.exponent);
}

static void bind_hard_swish(const struct operator_call *call, struct element_rule *rule) {
    if (rule->output_type == TARSIA_INT16) {
        bind_curve(call, rule);
    }
}

// ---- Descriptors ----

#define CLAMPING(lowest, highest)                                                                  \
    { .real = unchanged, .quantized = sloped, .bounds = {lowest, highest}, .bind = bind_relu }

static const struct element_operation relu_operation = CLAMPING(0, INFINITY);
static const struct element_operation relu6_operation = CLAMPING(0, 6);
static const struct element_operation relu_n1_to_1_operation = CLAMPING(-1, 1);
static const struct element_operation relu_0_to_1_operation = CLAMPING(0, 1);
static const struct element_operation leaky_relu_operation = {
    .real = leaky_real, .quantized = sloped, .check = check_leaky_relu, .bind = bind_leaky_relu};
static const struct element_operation elu_operation = {
    .real = elu_real, .quantized = through_curve, .bind = bind_curve};
static const struct element_operation gelu_operation = {
    .real = gelu_real, .quantized = through_curve, .bind = bind_gelu};
static const struct element_operation logistic_operation = {
    .real = logistic_real, .quantized = through_curve, .bind = bind_logistic_curve};
static const struct element_operation swish_operation = {.real = swish_real};
static const struct element_operation softplus_operation = {.real = softplus_real};
static const struct element_operation tanh_operation = {
    .real = tanh_real, .quantized = through_curve, .bind = bind_tanh_curve};
static const struct element_operation hard_swish_operation = {
    .real = hard_swish_real, .quantized = hard_swish_quantized, .bind = bind_hard_swish};

static const struct attribute_field leaky_relu_fields[] = {
    REAL_FIELD(leaky_relu_attributes, alpha, 0),
    END_OF_FIELDS,
};

static const struct attribute_field gelu_fields[] = {
    FLAG_FIELD(gelu_attributes, approximate),
    END_OF_FIELDS,
};

ELEMENTWISE_OPERATOR(relu, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(relu6, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(relu_n1_to_1, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(relu_0_to_1, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(elu, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(logistic, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(swish, 1, .manual = {"input", "floats; the input times its logistic"});
ELEMENTWISE_OPERATOR(softplus, 1, .manual = {"input", "floats; log(1 + exp(input))"});
ELEMENTWISE_OPERATOR(tanh, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(hard_swish, 1, .manual = {"input", "floats, quantised"});
ELEMENTWISE_OPERATOR(leaky_relu, 1, .manual = {"input", "floats, quantised"},
                     .fields = leaky_relu_fields,
                     .attribute_bytes = sizeof(struct leaky_relu_attributes));
ELEMENTWISE_OPERATOR(gelu, 1, .manual = {"input", "floats, quantised"}, .fields = gelu_fields,
                     .attribute_bytes = sizeof(struct gelu_attributes));
