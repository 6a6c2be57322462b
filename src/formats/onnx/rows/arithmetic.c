// Element-wise arithmetic, comparisons, casts and the common activations.
#include <float.h>
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

static struct value *lower_direct(struct onnx_node *node) {
    return emit(node->row->descriptor, all_inputs(node), NULL);
}

// Maximum and minimum give their second input if either is NaN. So this is NaN where the input is,
// and otherwise zero.
static struct value *nan_or_zero(struct value *input) {
    return binary(&operator_minimum, number_like(input, 0), unary(&operator_relu, input));
}

// NaN in either input gives NaN.
static struct value *extreme_of(const struct operator_descriptor *descriptor, struct value *first,
                                struct value *second) {
    double number = 0;
    if (!is_among(first->tensor.type, NUMBERS_FLOAT) ||
        (value_number(first, &number) && !isnan(number))) {
        return binary(descriptor, first, second);
    }
    if (value_number(second, &number) && !isnan(number)) {
        return binary(descriptor, second, first);
    }
    return plus(binary(descriptor, first, second), nan_or_zero(first));
}

static struct value *lower_sign(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *sign = unary(&operator_sign, input);
    return is_among(input->tensor.type, NUMBERS_FLOAT) ? plus(sign, nan_or_zero(input)) : sign;
}

static struct value *lower_chain(struct onnx_node *node) {
    const struct values terms = all_inputs(node);
    struct value *result = terms.items[0];
    for (size_t index = 1; index < terms.count; index++) {
        result = node->row->descriptor == &operator_add
                     ? plus(result, terms.items[index])
                     : extreme_of(node->row->descriptor, result, terms.items[index]);
    }
    return result;
}

static struct value *lower_mean(struct onnx_node *node) {
    return with_number(&operator_div, lower_chain(node), (double)node->input_count);
}

static struct value *lower_reciprocal(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const struct step *root = made_by(input, &operator_sqrt);
    return root != NULL ? unary(&operator_rsqrt, root->inputs.items[0])
                        : divided(number_like(input, 1), input);
}

static struct value *lower_power(struct onnx_node *node) {
    struct value *base = input_at(node, 0);
    struct value *exponent = input_at(node, 1);
    const tarsia_type type = base->tensor.type;
    const bool is_real = is_among(type, NUMBERS_FLOAT);
    double number = 0;
    if (is_real && exponent->rank <= max_int(base->rank, 0) && value_number(exponent, &number) &&
        (number == 2 || number == 3)) {
        struct value *square = unary(&operator_square, base);
        return number == 2 ? square : times(square, base);
    }
    if (!is_real && is_among(exponent->tensor.type, NUMBERS_FLOAT)) {
        return cast(
            binary(&operator_pow, cast(base, TARSIA_FLOAT64), cast(exponent, TARSIA_FLOAT64)),
            type);
    }
    return binary(&operator_pow, base, cast(exponent, type));
}

// With `fmod` the result has the dividend's sign, and otherwise the divisor's.
static struct value *lower_mod(struct onnx_node *node) {
    struct value *dividend = input_at(node, 0);
    struct value *divisor = input_at(node, 1);
    if (integer_attribute(node, "fmod", 0) == 0) {
        return binary(&operator_floor_mod, dividend, divisor);
    }
    if (!is_among(dividend->tensor.type, NUMBERS_FLOAT)) {
        return minus(dividend, times(divided(dividend, divisor), divisor));
    }
    return times(
        binary(&operator_floor_mod, unary(&operator_abs, dividend), unary(&operator_abs, divisor)),
        unary(&operator_sign, dividend));
}

static struct value *lower_where(struct onnx_node *node) {
    return chosen(input_at(node, 0), input_at(node, 1), input_at(node, 2));
}

// A cast to a narrow float rounds, which a model may count on.
static struct value *lower_cast(struct onnx_node *node) {
    // These concern the 8-bit floats alone.
    accept_attribute(node, "saturate");
    accept_attribute(node, "round_mode");
    const struct value *like = exact_input(node, 1);
    const tarsia_type type =
        like != NULL ? like->tensor.type : type_attribute(node, "to", TARSIA_TYPE_OPAQUE);
    struct value *input = exact_input(node, 0);
    if (type == TARSIA_TYPE_OPAQUE) {
        return INVALID(node, "expected the attribute 'to', found none");
    }
    // The twin of a dynamic product's sums is real.
    if (input->tensor.type == TARSIA_INT32 && input->twin != NULL &&
        is_among(type, NUMBERS_FLOAT)) {
        input = input->twin;
    }
    set_exact_output(node, 0, input->tensor.type == type ? input : cast(widened(input), type));
    return NULL;
}

// ---- Activations ----

static struct value *clamped(struct value *input, struct value *lowest, struct value *highest) {
    static const struct {
        double lowest;
        double highest;
        const struct operator_descriptor *descriptor;
    } clamps[] = {{0, INFINITY, &operator_relu},
                  {0, 6, &operator_relu6},
                  {0, 1, &operator_relu_0_to_1},
                  {-1, 1, &operator_relu_n1_to_1}};
    double low = -INFINITY;
    double high = INFINITY;
    const bool is_plain = is_among(input->tensor.type, NUMBERS_FLOAT) &&
                          (lowest == NULL || value_number(lowest, &low)) &&
                          (highest == NULL || value_number(highest, &high));
    for (size_t index = 0; is_plain && index < COUNT_OF(clamps); index++) {
        if (low == clamps[index].lowest && high == clamps[index].highest) {
            return unary(clamps[index].descriptor, input);
        }
    }
    // As the second operand, an input of NaN stays NaN.
    input = lowest != NULL ? binary(&operator_maximum, lowest, input) : input;
    return highest != NULL ? binary(&operator_minimum, highest, input) : input;
}

static struct value *clip_bound(struct onnx_node *node, const char *name, size_t index) {
    const float bound = real_attribute(node, name, INFINITY);
    return fabsf(bound) < FLT_MAX ? number_like(input_at(node, 0), bound) : input_at(node, index);
}

static struct value *lower_clip(struct onnx_node *node) {
    return clamped(input_at(node, 0), clip_bound(node, "min", 1), clip_bound(node, "max", 2));
}

static struct value *lower_relu(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return clamped(input, number_like(input, 0), NULL);
}

static struct value *lower_leaky_relu(struct onnx_node *node) {
    return emit(&operator_leaky_relu, VALUES(input_at(node, 0)),
                SETTINGS({"alpha", real_attribute(node, "alpha", 0.01F)}));
}

static struct value *lower_prelu(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    if (is_among(input->tensor.type, NUMBERS_FLOAT)) {
        return lower_direct(node);
    }
    return chosen(with_number(&operator_less, input, 0), times(input, input_at(node, 1)), input);
}

static struct value *lower_hard_sigmoid(struct onnx_node *node) {
    struct value *scaled =
        with_number(&operator_mul, input_at(node, 0), real_attribute(node, "alpha", 0.2F));
    return unary(&operator_relu_0_to_1,
                 with_number(&operator_add, scaled, real_attribute(node, "beta", 0.5F)));
}

#define UNARY(word, operator_word) OPERATOR_ROW(word, lower_direct, 1, 1, operator_word)
#define BINARY(word, operator_word) OPERATOR_ROW(word, lower_direct, 2, 2, operator_word)

const struct onnx_row onnx_arithmetic_rows[] = {
    UNARY("Abs", abs),
    UNARY("Ceil", ceil),
    UNARY("Cos", cos),
    UNARY("Exp", exp),
    UNARY("Floor", floor),
    UNARY("HardSwish", hard_swish),
    UNARY("Log", log),
    UNARY("Neg", neg),
    UNARY("Not", logical_not),
    UNARY("Round", round),
    UNARY("Sigmoid", logistic),
    UNARY("Sin", sin),
    UNARY("Sqrt", sqrt),
    UNARY("Tanh", tanh),
    BINARY("Add", add),
    BINARY("And", logical_and),
    BINARY("Div", div),
    BINARY("Equal", equal),
    BINARY("Greater", greater),
    BINARY("GreaterOrEqual", greater_equal),
    BINARY("Less", less),
    BINARY("LessOrEqual", less_equal),
    BINARY("Mul", mul),
    BINARY("Or", logical_or),
    BINARY("Xor", not_equal),
    OPERATOR_ROW("Max", lower_chain, 1, MANY_INPUTS, maximum),
    OPERATOR_ROW("Mean", lower_mean, 1, MANY_INPUTS, add),
    OPERATOR_ROW("Min", lower_chain, 1, MANY_INPUTS, minimum),
    OPERATOR_ROW("PRelu", lower_prelu, 2, 2, prelu),
    OPERATOR_ROW("Sum", lower_chain, 1, MANY_INPUTS, add),
    ROW("Cast", lower_cast, 1, 1),
    ROW("CastLike", lower_cast, 2, 2),
    ROW("Clip", lower_clip, 1, 3),
    ROW("HardSigmoid", lower_hard_sigmoid, 1, 1),
    ROW("LeakyRelu", lower_leaky_relu, 1, 1),
    ROW("Mod", lower_mod, 2, 2),
    ROW("Pow", lower_power, 2, 2),
    ROW("Reciprocal", lower_reciprocal, 1, 1),
    ROW("Relu", lower_relu, 1, 1),
    ROW("Sign", lower_sign, 1, 1),
    ROW("Where", lower_where, 3, 3),
    END_OF_ROWS,
};
