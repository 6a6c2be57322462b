// The dynamic form: activations are quantised during a run, and products give int32 sums. A model
// casts those to floats at once, and that cast takes their twin: a dynamic-range layer on the
// activations themselves, whose kernel quantises each row by its own range.
#include "formats/onnx/rows/rows.h"
#include "formats/sketch/integers.h"
#include "ops/attributes.h"
#include "ops/quantized.h"

static struct value *extreme_of(const struct operator_descriptor *descriptor, struct value *input) {
    return with_rank(reduced(descriptor, input, counting(rank_of(input)), false), 0);
}

static struct value *lower_dynamic_quantize(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *lowest =
        with_number(&operator_minimum, extreme_of(&operator_reduce_min, input), 0);
    struct value *range =
        minus(with_number(&operator_maximum, extreme_of(&operator_reduce_max, input), 0), lowest);
    struct value *scale = chosen(with_number(&operator_equal, range, 0), number_like(range, 1),
                                 with_number(&operator_div, range, UINT8_MAX));
    struct value *zero_point =
        encoded(unary(&operator_neg, lowest), cast(integer(input, 0), TARSIA_UINT8), scale);
    set_output(node, 1, scale);
    set_output(node, 2, zero_point);
    return encoded(input, zero_point, scale);
}

struct product {
    struct onnx_node *node;
    bool is_convolution;
    struct value *weights;    // as stored
    struct value *zero_point; // theirs, real, for each output channel or for all
};

static struct value *apply(const struct product *product, struct value *input,
                           struct value *weights) {
    return lower_as(product->node, product->is_convolution ? "Conv" : "MatMul",
                    VALUES(input, weights));
}

// Shapes a vector to lie along this axis, counted from the end.
static struct value *before_axes(struct value *vector, int32_t count) {
    return vector->rank != 1
               ? vector
               : reshaped(vector, LIST(integer(vector, -1),
                                       filled(INTEGERS(vector, count), integer(vector, 1))));
}

static struct value *centered_weights(const struct product *product) {
    struct value *weights = cast(product->weights, TARSIA_FLOAT32);
    const int32_t rank = product->is_convolution ? required_rank(product->node, weights) : 1;
    return minus(weights, before_axes(product->zero_point, rank - 1));
}

// A float32 holds these sums exactly while they have up to 4,000 terms, or 24 bits.
static struct value *exact_sums(const struct product *product, struct value *input) {
    const double base = 16;
    struct value *weights = centered_weights(product);
    struct value *high = unary(&operator_round, with_number(&operator_div, weights, base));
    struct value *digits[] = {high, minus(weights, with_number(&operator_mul, high, base))};
    for (size_t index = 0; index < COUNT_OF(digits); index++) {
        digits[index] =
            cast(unary(&operator_round, apply(product, input, digits[index])), TARSIA_INT32);
    }
    return plus(with_number(&operator_mul, digits[0], base), digits[1]);
}

// Those kernels take no zero point of the weights, so what one leaves over is a product with ones.
static struct value *dynamic_range_sums(const struct product *product, struct value *input) {
    struct value *weights = product->weights;
    const double shift = weights->tensor.type == TARSIA_UINT8 ? -INT8_MIN : 0;
    struct value *excess = with_number(&operator_sub, product->zero_point, shift);
    double largest = 1;
    value_number(extreme_of(&operator_reduce_max, unary(&operator_abs, excess)), &largest);
    const bool suits = product->is_convolution
                           ? weights->rank <= 4 &&
                                 (largest == 0 || integer_attribute(product->node, "group", 1) == 1)
                           : weights->rank == 2;
    if (!weights->is_constant || !is_8_bit(weights->tensor.type) || !suits) {
        return apply(product, input, centered_weights(product));
    }
    if (shift != 0) {
        weights = cast(with_number(&operator_sub, cast(weights, TARSIA_INT16), shift), TARSIA_INT8);
    }
    struct value *sums =
        apply(product, input, labelled(weights, quantization_of(input, (struct grid){1, 0})));
    if (made_by(sums, &operator_batch_matmul) != NULL) {
        ((struct batch_matmul_attributes *)sums->step->attributes)->asymmetric_inputs = 1;
    }
    if (largest == 0) {
        return sums;
    }
    struct value *sizes = placed(
        shape_of(weights), INTEGERS(input, product->is_convolution ? 0 : 1), INTEGERS(input, 1));
    struct value *totals = apply(product, input, filled(sizes, number_like(input, 1)));
    return minus(
        sums,
        times(totals, product->is_convolution ? before_axes(excess, weights->rank - 2) : excess));
}

static struct value *real_or_zero(struct onnx_node *node, size_t index) {
    struct value *zero_point = exact_input(node, index);
    return cast(zero_point != NULL ? zero_point : integer(node->near, 0), TARSIA_FLOAT32);
}

// The DynamicQuantizeLinear that gave both these, or NULL.
static struct onnx_node *find_quantizer(const struct value *stored,
                                        const struct value *zero_point) {
    struct onnx_node *source =
        stored->step != NULL ? (struct onnx_node *)stored->step->source : NULL;
    return source != NULL && source->row != NULL && source->row->lower == lower_dynamic_quantize &&
                   source->output_count == 3 && source->outputs[0] == stored &&
                   source->outputs[2] == zero_point
               ? source
               : NULL;
}

enum {
    CONVOLVES = 1
};

// The node's inputs 0 and 1 are multiplied, and their zero points are at `first` and after it.
static struct value *integer_product(struct onnx_node *node, size_t first) {
    const struct product product = {node, node->row->variant == CONVOLVES, exact_input(node, 1),
                                    real_or_zero(node, first + 1)};
    struct value *zero_point = real_or_zero(node, first);
    struct value *input =
        minus(cast(exact_input(node, 0), TARSIA_FLOAT32),
              length_of(zero_point) == 1 ? zero_point : before_axes(zero_point, 1));
    struct value *sums = exact_sums(&product, input);
    struct onnx_node *quantizer = find_quantizer(exact_input(node, 0), exact_input(node, first));
    if (quantizer != NULL) {
        struct value *twin = divided(dynamic_range_sums(&product, input_at(quantizer, 0)),
                                     widened(quantizer->outputs[1]));
        sums->twin = node->sketch->status == TARSIA_OK ? twin : NULL;
    }
    return sums;
}

static struct value *lower_integer_product(struct onnx_node *node) {
    return integer_product(node, 2);
}

static struct value *with_bias(struct onnx_node *node, struct value *result, size_t index) {
    return input_at(node, index) != NULL ? plus(result, input_at(node, index)) : result;
}

static struct value *lower_product_to_float(struct onnx_node *node) {
    struct value *sums = integer_product(node, 4);
    struct value *real = sums->twin != NULL ? sums->twin : cast(sums, TARSIA_FLOAT32);
    return with_bias(node, times(real, times(input_at(node, 2), input_at(node, 3))), 6);
}

static struct value *lower_dynamic_product(struct onnx_node *node) {
    const struct product product = {node, false, exact_input(node, 1), real_or_zero(node, 3)};
    return with_bias(node,
                     times(dynamic_range_sums(&product, input_at(node, 0)), input_at(node, 2)), 4);
}

const struct onnx_row onnx_dynamic_rows[] = {
    VARIANT_ROW("ConvInteger", lower_integer_product, 2, 4, CONVOLVES),
    ROW("DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1),
    ROW("MatMulInteger", lower_integer_product, 2, 4),
    ROW("com.microsoft:DynamicQuantizeMatMul", lower_dynamic_product, 3, 5),
    ROW("com.microsoft:MatMulIntegerToFloat", lower_product_to_float, 4, 7),
    END_OF_ROWS,
};
