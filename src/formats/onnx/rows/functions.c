// Mathematical functions of one number, and the smooth and gated activations.
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

// ---- Functions ----

static struct value *lower_direct(struct onnx_node *node) {
    return unary(node->row->descriptor, input_at(node, 0));
}

static struct value *lower_math(struct onnx_node *node) {
    return math_of((enum math_function)node->row->variant, input_at(node, 0));
}

static struct value *lower_is_nan(struct onnx_node *node) {
    return binary(&operator_not_equal, input_at(node, 0), input_at(node, 0));
}

// Nothing equals NaN.
static struct value *lower_is_infinite(struct onnx_node *node) {
    const bool finds_positive = integer_attribute(node, "detect_positive", 1) != 0;
    const bool finds_negative = integer_attribute(node, "detect_negative", 1) != 0;
    struct value *input = input_at(node, 0);
    return with_number(&operator_equal,
                       finds_positive && finds_negative ? unary(&operator_abs, input) : input,
                       finds_positive ? INFINITY : (finds_negative ? -INFINITY : NAN));
}

// ---- Exponential units ----

static struct value *elu_of(struct value *input, float alpha) {
    struct value *unit = unary(&operator_elu, input);
    return alpha == 1 ? unit : emit(&operator_leaky_relu, VALUES(unit), SETTINGS({"alpha", alpha}));
}

static struct value *lower_elu(struct onnx_node *node) {
    return elu_of(input_at(node, 0), real_attribute(node, "alpha", 1));
}

static struct value *lower_selu(struct onnx_node *node) {
    return with_number(&operator_mul,
                       elu_of(input_at(node, 0), real_attribute(node, "alpha", 1.67326319F)),
                       real_attribute(node, "gamma", 1.05070102F));
}

static struct value *lower_celu(struct onnx_node *node) {
    const float alpha = real_attribute(node, "alpha", 1);
    if (!(alpha > 0)) {
        return REFUSE(node, "expected a positive alpha, found %g", alpha);
    }
    return with_number(&operator_mul,
                       elu_of(with_number(&operator_div, input_at(node, 0), alpha), 1), alpha);
}

// ---- Gates. A second input of SwiGLU or GeGLU is a factor, and one of the others a bias. ----

static struct value *swish_of(struct value *input, float alpha) {
    return times(input, unary(&operator_logistic, with_number(&operator_mul, input, alpha)));
}

static struct value *gelu_of(struct value *input, size_t is_approximate) {
    return emit(&operator_gelu, VALUES(input), SETTINGS({"approximate", (double)is_approximate}));
}

static struct value *gating(struct onnx_node *node, struct value *gate) {
    return input_at(node, 1) != NULL ? times(gate, input_at(node, 1)) : gate;
}

static struct value *lower_swish(struct onnx_node *node) {
    return gating(node, swish_of(input_at(node, 0), real_attribute(node, "alpha", 1)));
}

static struct value *lower_quick_gelu(struct onnx_node *node) {
    return swish_of(input_at(node, 0), real_attribute(node, "alpha", 1.702F));
}

static struct value *lower_gelu(struct onnx_node *node) {
    static const char *const forms[] = {"none", "tanh", NULL};
    return gating(node, gelu_of(input_at(node, 0), choice_attribute(node, "approximate", forms)));
}

static struct value *lower_biased_gelu(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *bias = input_at(node, 1);
    return gelu_of(bias != NULL ? plus(input, bias) : input, node->row->variant);
}

static struct value *lower_mish(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return times(input, unary(&operator_tanh, unary(&operator_softplus, input)));
}

static struct value *lower_softsign(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return divided(input, with_number(&operator_add, unary(&operator_abs, input), 1));
}

// ---- Thresholds ----

static struct value *lower_thresholded_relu(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return chosen(with_number(&operator_greater, input, real_attribute(node, "alpha", 1)), input,
                  number_like(input, 0));
}

static struct value *lower_shrink(struct onnx_node *node) {
    const float bias = real_attribute(node, "bias", 0);
    const float threshold = real_attribute(node, "lambd", 0.5F);
    const tarsia_type type = input_at(node, 0)->tensor.type;
    struct value *input =
        cast(input_at(node, 0), is_among(type, NUMBERS_FLOAT) ? type : TARSIA_FLOAT64);
    struct value *rest = chosen(with_number(&operator_greater, input, threshold),
                                with_number(&operator_sub, input, bias), number_like(input, 0));
    return cast(chosen(with_number(&operator_less, input, -threshold),
                       with_number(&operator_add, input, bias), rest),
                type);
}

#define MATH(word, function) VARIANT_ROW(word, lower_math, 1, 1, function)

const struct onnx_row onnx_functions_rows[] = {
    MATH("Acos", MATH_ACOS),
    MATH("Acosh", MATH_ACOSH),
    MATH("Asin", MATH_ASIN),
    MATH("Asinh", MATH_ASINH),
    MATH("Atan", MATH_ATAN),
    MATH("Atanh", MATH_ATANH),
    MATH("Cosh", MATH_COSH),
    MATH("Expm1", MATH_EXPM1),
    MATH("Log1p", MATH_LOG1P),
    MATH("Sinh", MATH_SINH),
    MATH("Tan", MATH_TAN),
    OPERATOR_ROW("Erf", lower_direct, 1, 1, erf),
    OPERATOR_ROW("Softplus", lower_direct, 1, 1, softplus),
    ROW("Celu", lower_celu, 1, 1),
    ROW("Elu", lower_elu, 1, 1),
    ROW("GeGLU", lower_gelu, 2, 2),
    ROW("Gelu", lower_gelu, 1, 1),
    ROW("IsInf", lower_is_infinite, 1, 1),
    ROW("IsNaN", lower_is_nan, 1, 1),
    ROW("Mish", lower_mish, 1, 1),
    ROW("Selu", lower_selu, 1, 1),
    ROW("Shrink", lower_shrink, 1, 1),
    ROW("Softsign", lower_softsign, 1, 1),
    ROW("SwiGLU", lower_swish, 2, 2),
    ROW("Swish", lower_swish, 1, 1),
    ROW("ThresholdedRelu", lower_thresholded_relu, 1, 1),
    ROW("com.microsoft:BiasGelu", lower_biased_gelu, 2, 2),
    VARIANT_ROW("com.microsoft:FastGelu", lower_biased_gelu, 1, 2, true),
    ROW("com.microsoft:Gelu", lower_biased_gelu, 1, 1),
    ROW("com.microsoft:QuickGelu", lower_quick_gelu, 1, 1),
    END_OF_ROWS,
};
