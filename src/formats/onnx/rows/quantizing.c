// The QDQ and QOperator forms. Both are written as real arithmetic between a decoding and an
// encoding, of which sketch/integers.h makes integer operators.
#include "formats/onnx/rows/rows.h"
#include "formats/sketch/integers.h"

// One scale and zero point, or a vector of them along the axis, or one for each block along it.
struct scaling {
    struct value *scale;
    struct value *zero_point; // may be NULL
    int64_t axis;
    int64_t block_size;
};

// The node's inputs from `first` on.
static struct scaling scaling_at(struct onnx_node *node, size_t first, int64_t axis) {
    struct value *scale = input_at(node, first);
    return (struct scaling){scale != NULL ? scale
                                          : INVALID(node, "expected input %zu, found none", first),
                            exact_input(node, first + 1), .axis = axis};
}

// Gives a scale or a zero point the rank of the tensor that it is for.
static struct value *spread(struct value *numbers, struct value *like,
                            const struct scaling *scaling) {
    if (scaling->block_size > 0 && numbers->rank != 0) {
        struct value *places = counting(size_of(like, scaling->axis));
        return gathered(numbers, divided(places, integer(like, scaling->block_size)),
                        scaling->axis);
    }
    if (numbers->rank > 1) {
        return numbers;
    }
    struct value *ones = for_each_axis(like, 1);
    return reshaped(numbers, length_of(numbers) == 1
                                 ? ones
                                 : placed(ones, INTEGERS(like, scaling->axis), INTEGERS(like, -1)));
}

static struct value *dequantized(struct value *stored, struct scaling scaling) {
    struct value *zero_point =
        scaling.zero_point != NULL ? scaling.zero_point : number_like(stored, 0);
    struct grid grid;
    const bool has_grid = zero_point->tensor.type == stored->tensor.type &&
                          read_grid(scaling.scale, zero_point, &grid);
    struct value *steps = has_grid ? steps_from_stored(stored, grid) : NULL;
    struct value *real = has_grid && !stored->is_constant
                             ? real_from_steps(steps)
                             : decoded(stored, spread(zero_point, stored, &scaling),
                                       spread(scaling.scale, stored, &scaling));
    return with_twin(real, steps);
}

// Where nothing is gained by steps, the plain result is rounded just as the standard says.
// `type` counts if there is no zero point.
static struct value *quantized(struct value *real, struct scaling scaling, tarsia_type type) {
    struct value *zero_point =
        scaling.zero_point != NULL ? scaling.zero_point : cast(integer(real, 0), type);
    real = cast(real, TARSIA_FLOAT32);
    struct grid grid;
    bool is_fused = false;
    struct value *steps = !real->is_constant && read_grid(scaling.scale, zero_point, &grid)
                              ? steps_of(real, grid, &is_fused)
                              : NULL;
    struct value *stored =
        is_fused ? stored_from_steps(steps, zero_point->tensor.type)
                 : encoded(real, spread(zero_point, real, &scaling),
                           spread(cast(scaling.scale, TARSIA_FLOAT32), real, &scaling));
    return with_twin(stored, steps);
}

// ---- QDQ ----

static struct scaling read_scaling(struct onnx_node *node) {
    struct scaling scaling = scaling_at(node, 1, integer_attribute(node, "axis", 1));
    scaling.block_size = integer_attribute(node, "block_size", 0);
    return scaling;
}

static struct value *lower_quantize(struct onnx_node *node) {
    accept_attribute(node, "saturate");
    accept_attribute(node, "precision");
    return quantized(input_at(node, 0), read_scaling(node),
                     type_attribute(node, "output_dtype", TARSIA_UINT8));
}

static struct value *lower_dequantize(struct onnx_node *node) {
    struct value *real = dequantized(exact_input(node, 0), read_scaling(node));
    const tarsia_type type =
        type_attribute(node, "output_dtype", exact_input(node, 1)->tensor.type);
    if (type == exact_input(node, 1)->tensor.type) {
        return real;
    }
    set_exact_output(node, 0, cast(real, type));
    return NULL;
}

// ---- QOperator ----

// The input at `first`, which its scale and zero point follow.
static struct value *operand_at(struct onnx_node *node, size_t first, int64_t axis) {
    struct value *stored = exact_input(node, first);
    return stored != NULL ? dequantized(stored, scaling_at(node, first + 1, axis))
                          : INVALID(node, "expected input %zu, found none", first);
}

static struct value *result_at(struct onnx_node *node, size_t first, struct value *real,
                               size_t like) {
    const struct value *operand = exact_input(node, like);
    return quantized(real, scaling_at(node, first, 1),
                     operand != NULL ? operand->tensor.type : TARSIA_UINT8);
}

// It counts in steps of the products.
static struct value *bias_at(struct onnx_node *node, size_t index, float factor) {
    struct value *bias = exact_input(node, index);
    return bias == NULL ? NULL
                        : times(cast(bias, TARSIA_FLOAT32),
                                with_number(&operator_mul,
                                            times(input_at(node, 1), input_at(node, 4)), factor));
}

// Some of com.microsoft's operators may take their channels last.
static struct value *lower_on_pixels(struct onnx_node *node, const char *name,
                                     struct value **operands, size_t count) {
    const bool are_last = integer_attribute(node, "channels_last", 0) != 0;
    operands[0] = are_last ? channels_first(operands[0]) : operands[0];
    struct value *result = lower_as(node, name, (struct values){operands, count});
    return are_last ? channels_last(result) : result;
}

static struct value *lower_convolution(struct onnx_node *node) {
    struct value *operands[] = {operand_at(node, 0, 1), operand_at(node, 3, 0),
                                bias_at(node, 8, 1)};
    return result_at(node, 6, lower_on_pixels(node, "Conv", operands, COUNT_OF(operands)), 0);
}

static struct value *lower_gemm(struct onnx_node *node) {
    const int64_t axis = integer_attribute(node, "transB", 0) == 0;
    struct value *real = lower_as(node, "Gemm",
                                  VALUES(operand_at(node, 0, 0), operand_at(node, 3, axis),
                                         bias_at(node, 6, real_attribute(node, "alpha", 1))));
    return exact_input(node, 7) != NULL ? result_at(node, 7, real, 0) : real;
}

// What follows "QLinear" in the node's name.
static const char *real_name(const struct onnx_node *node) {
    return strstr(node->row->name, "QLinear") + strlen("QLinear");
}

static struct value *lower_unary(struct onnx_node *node) {
    // QLinearSoftmax says which opset's Softmax it stands for.
    node->opset = integer_attribute(node, "opset", node->opset);
    struct value *operand = operand_at(node, 0, 1);
    return result_at(node, 3, lower_on_pixels(node, real_name(node), &operand, 1), 0);
}

static struct value *lower_binary(struct onnx_node *node) {
    return result_at(
        node, 6,
        lower_as(node, real_name(node), VALUES(operand_at(node, 0, -2), operand_at(node, 3, -1))),
        0);
}

static struct value *lower_where(struct onnx_node *node) {
    return result_at(node, 7,
                     chosen(input_at(node, 0), operand_at(node, 1, 1), operand_at(node, 4, 1)), 1);
}

static struct value *lower_concat(struct onnx_node *node) {
    const size_t count = node->input_count / 3;
    struct value **parts = sketch_allocate(node->sketch, count, sizeof(struct value *));
    if (parts == NULL) {
        return NULL;
    }
    for (size_t index = 0; index < count; index++) {
        parts[index] = operand_at(node, 2 + 3 * index, 1);
    }
    return result_at(node, 0, lower_as(node, "Concat", (struct values){parts, count}), 2);
}

const struct onnx_row onnx_quantizing_rows[] = {
    ROW("DequantizeLinear", lower_dequantize, 2, 3),
    ROW("QLinearConv", lower_convolution, 8, 9),
    ROW("QLinearMatMul", lower_binary, 8, 8),
    ROW("QuantizeLinear", lower_quantize, 2, 3),
    ROW("com.microsoft:DequantizeLinear", lower_dequantize, 2, 3),
    ROW("com.microsoft:QGemm", lower_gemm, 6, 9),
    ROW("com.microsoft:QLinearAdd", lower_binary, 2, 8),
    ROW("com.microsoft:QLinearAveragePool", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearConcat", lower_concat, 5, MANY_INPUTS),
    ROW("com.microsoft:QLinearConv", lower_convolution, 8, 9),
    ROW("com.microsoft:QLinearGlobalAveragePool", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearLeakyRelu", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearMul", lower_binary, 2, 8),
    ROW("com.microsoft:QLinearReduceMean", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearSigmoid", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearSoftmax", lower_unary, 2, 5),
    ROW("com.microsoft:QLinearWhere", lower_where, 3, 9),
    ROW("com.microsoft:QuantizeLinear", lower_quantize, 2, 3),
    END_OF_ROWS,
};
