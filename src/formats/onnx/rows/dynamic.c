// The dynamic form: activations are quantised during a run, and products give int32 sums. A model
// casts those to floats at once, and that cast takes their twin, which an 8-bit kernel computes.
#include "formats/onnx/rows/rows.h"
#include "formats/sketch/integers.h"
#include "ops/quantized.h"

// Bytes that stand for themselves, as int8.
static const struct grid unit_grid = {1, 0};

static struct value *extreme_of(const struct operator_descriptor *descriptor, struct value *input) {
    return with_rank(reduced(descriptor, input, counting(rank_of(input)), false), 0);
}

// A real zero point of these bytes, for when they are held as int8.
static struct value *as_signed(struct value *zero_point, const struct value *stored) {
    return with_number(&operator_add, zero_point,
                       stored->tensor.type == TARSIA_UINT8 ? INT8_MIN : 0);
}

struct operand_parts {
    struct value *stored;
    struct value *zero_point; // real
    struct value *scale;
};

static struct operand_parts quantize_dynamically(struct value *input) {
    struct value *lowest =
        with_number(&operator_minimum, extreme_of(&operator_reduce_min, input), 0);
    struct value *range =
        minus(with_number(&operator_maximum, extreme_of(&operator_reduce_max, input), 0), lowest);
    struct value *scale = chosen(with_number(&operator_equal, range, 0), number_like(range, 1),
                                 with_number(&operator_div, range, UINT8_MAX));
    struct value *zero_point =
        encoded(unary(&operator_neg, lowest), cast(integer(input, 0), TARSIA_UINT8), scale);
    struct operand_parts parts = {encoded(input, zero_point, scale),
                                  cast(zero_point, TARSIA_FLOAT32), scale};
    struct value *real = plus(divided(input, scale), as_signed(parts.zero_point, parts.stored));
    with_twin(parts.stored, converted(real, TARSIA_INT8, unit_grid));
    return parts;
}

static struct value *lower_dynamic_quantize(struct onnx_node *node) {
    const struct operand_parts parts = quantize_dynamically(input_at(node, 0));
    set_output(node, 1, parts.scale);
    set_output(node, 2, cast(parts.zero_point, TARSIA_UINT8));
    return parts.stored;
}

// ---- Products ----

enum {
    CONVOLVES = 1
};

struct product {
    struct onnx_node *node;
    struct operand_parts input;
    struct operand_parts weights;
};

static bool convolves(const struct product *product) {
    return product->node->row->variant == CONVOLVES;
}

static struct value *apply(const struct product *product, struct value *input,
                           struct value *weights) {
    return lower_as(product->node, convolves(product) ? "Conv" : "MatMul", VALUES(input, weights));
}

// Puts axes of size 1 after that of a vector.
static struct value *before_axes(struct value *vector, int32_t count) {
    if (vector->rank != 1 || length_of(vector) == 1) {
        return vector;
    }
    return reshaped(vector,
                    LIST(integer(vector, -1), filled(INTEGERS(vector, count), integer(vector, 1))));
}

static struct value *centered(struct operand_parts parts, int32_t later_axes) {
    return minus(cast(parts.stored, TARSIA_FLOAT32), before_axes(parts.zero_point, later_axes));
}

static struct value *centered_weights(const struct product *product) {
    return centered(product->weights,
                    convolves(product) ? required_rank(product->node, product->weights.stored) - 1
                                       : 0);
}

// In two digits of the weights, so that a float32 holds sums of up to 4,000 terms exactly.
static struct value *exact_sums(const struct product *product) {
    const double base = 16;
    struct value *input = centered(product->input, 1);
    struct value *weights = centered_weights(product);
    struct value *high = unary(&operator_round, with_number(&operator_div, weights, base));
    struct value *digits[] = {high, minus(weights, with_number(&operator_mul, high, base))};
    for (size_t index = 0; index < COUNT_OF(digits); index++) {
        digits[index] =
            cast(unary(&operator_round, apply(product, input, digits[index])), TARSIA_INT32);
    }
    return plus(with_number(&operator_mul, digits[0], base), digits[1]);
}

// The layer is written with real operands, and then made again on the bytes behind them.
static struct value *byte_sums(const struct product *product, struct value *weights) {
    struct value *steps[] = {steps_from_stored(product->input.stored, unit_grid),
                             steps_from_stored(weights, unit_grid)};
    return layer_on_steps(apply(product, real_from_steps(steps[0]), real_from_steps(steps[1])));
}

// What each output would be for an input of ones, which differs where a window meets the padding.
static struct value *weight_sums(const struct product *product) {
    struct value *weights = centered_weights(product);
    if (!convolves(product)) {
        return reduced(&operator_sum, weights, INTEGERS(weights, 0), false);
    }
    struct value *sizes = LIST(INTEGERS(weights, 1, integer_attribute(product->node, "group", 1)),
                               sizes_of(product->input.stored, 2, INT64_MAX));
    return apply(product, filled(sizes, number_like(weights, 1)),
                 reduced(&operator_sum, weights, INTEGERS(weights, 1), true));
}

// The same for weights of ones: one channel of them, if that serves all.
static struct value *input_sums(const struct product *product) {
    struct value *sizes = shape_of(product->weights.stored);
    if (!convolves(product) || integer_attribute(product->node, "group", 1) == 1) {
        sizes = placed(sizes, INTEGERS(sizes, !convolves(product)), INTEGERS(sizes, 1));
    }
    return byte_sums(product, filled(sizes, cast(integer(sizes, 1), TARSIA_INT8)));
}

// sum (x - a)(w - b) = sum x w - b sum x - a sum (w - b)
static struct value *real_sums(const struct product *product) {
    struct value *weights = product->weights.stored;
    const bool suits = convolves(product) ? weights->rank <= 4 : weights->rank == 2;
    if (!suits || !weights->is_constant || !is_8_bit(weights->tensor.type) ||
        !is_8_bit(product->input.stored->tensor.type) ||
        length_of(product->input.zero_point) != 1) {
        return apply(product, centered(product->input, 1), centered_weights(product));
    }
    struct value *sums = byte_sums(product, weights);
    struct value *excess = as_signed(product->weights.zero_point, weights);
    double largest = 1;
    value_number(extreme_of(&operator_reduce_max, unary(&operator_abs, excess)), &largest);
    if (largest != 0) {
        sums = minus(sums, times(input_sums(product), before_axes(excess, weights->rank - 2)));
    }
    return minus(sums, times(weight_sums(product),
                             as_signed(product->input.zero_point, product->input.stored)));
}

static struct operand_parts parts_at(struct onnx_node *node, size_t stored, size_t zero_point) {
    struct value *given = exact_input(node, zero_point);
    return (struct operand_parts){
        exact_input(node, stored),
        .zero_point = cast(given != NULL ? given : integer(node->near, 0), TARSIA_FLOAT32)};
}

static struct value *lower_integer_product(struct onnx_node *node) {
    const struct product product = {node, parts_at(node, 0, 2), parts_at(node, 1, 3)};
    struct value *real = real_sums(&product);
    return with_twin(exact_sums(&product), real);
}

static struct value *scaled_product(const struct product *product, struct value *scale,
                                    struct value *bias) {
    struct value *result = times(real_sums(product), scale);
    return bias != NULL ? plus(result, bias) : result;
}

static struct value *lower_product_to_float(struct onnx_node *node) {
    const struct product product = {node, parts_at(node, 0, 4), parts_at(node, 1, 5)};
    return scaled_product(&product, times(input_at(node, 2), input_at(node, 3)), input_at(node, 6));
}

static struct value *lower_dynamic_product(struct onnx_node *node) {
    const struct product product = {node, quantize_dynamically(input_at(node, 0)),
                                    parts_at(node, 1, 3)};
    return scaled_product(&product, times(product.input.scale, input_at(node, 2)),
                          input_at(node, 4));
}

const struct onnx_row onnx_dynamic_rows[] = {
    VARIANT_ROW("ConvInteger", lower_integer_product, 2, 4, CONVOLVES),
    ROW("DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1),
    ROW("MatMulInteger", lower_integer_product, 2, 4),
    ROW("com.microsoft:DynamicQuantizeMatMul", lower_dynamic_product, 3, 5),
    ROW("com.microsoft:MatMulIntegerToFloat", lower_product_to_float, 4, 7),
    END_OF_ROWS,
};
