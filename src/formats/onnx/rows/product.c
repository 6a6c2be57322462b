// Products of matrices. Weights are read in the order that the file has them.
#include "formats/onnx/rows/rows.h"

// As MatMul.
static struct value *multiply_matrices(struct value *left, struct value *right) {
    struct value *last = INTEGERS(left, -1);
    struct value *result =
        matrix_product(left->rank == 1 ? unsqueezed(left, INTEGERS(left, 0)) : left,
                       right->rank == 1 ? unsqueezed(right, last) : right);
    result = left->rank == 1 ? squeezed(result, INTEGERS(left, -2)) : result;
    return right->rank == 1 ? squeezed(result, last) : result;
}

static struct value *lower_matmul(struct onnx_node *node) {
    return multiply_matrices(input_at(node, 0), input_at(node, 1));
}

static bool is_row_of(const struct value *bias, const struct value *weights) {
    return bias->has_shape && bias->rank == 1 &&
           bias->tensor.shape.dimensions[0] == weights->tensor.shape.dimensions[0];
}

static struct value *lower_gemm(struct onnx_node *node) {
    struct value *left = input_at(node, 0);
    struct value *right = input_at(node, 1);
    struct value *bias = input_at(node, 2);
    const float alpha = real_attribute(node, "alpha", 1);
    const float beta = real_attribute(node, "beta", 1);
    const bool has_rows = integer_attribute(node, "transB", 0) != 0;
    left = integer_attribute(node, "transA", 0) != 0 ? moved_axis(left, -1, -2) : left;
    bias = bias != NULL && beta != 0 ? with_number(&operator_mul, bias, beta) : NULL;
    struct value *result = NULL;
    if (has_rows && right->is_constant && right->rank == 2 &&
        right->tensor.type == TARSIA_FLOAT32 && tarsia_shape_elements(&right->tensor.shape) != 0) {
        const bool takes_bias = bias != NULL && alpha == 1 && is_row_of(bias, right);
        result = emit(&operator_fully_connected, VALUES(left, right, takes_bias ? bias : NULL),
                      SETTINGS({"keep_dimensions", 1}));
        bias = takes_bias ? NULL : bias;
    } else {
        result = multiply_matrices(left, has_rows ? moved_axis(right, -1, -2) : right);
    }
    result = with_number(&operator_mul, result, alpha);
    return bias != NULL ? plus(result, bias) : result;
}

static struct value *fused_operand(struct onnx_node *node, size_t index, const char *moves_batch,
                                   const char *transposes) {
    struct value *operand = input_at(node, index);
    operand = integer_attribute(node, moves_batch, 0) != 0 ? moved_axis(operand, 0, -2) : operand;
    return integer_attribute(node, transposes, 0) != 0 && operand->rank != 1
               ? moved_axis(operand, -1, -2)
               : operand;
}

static struct value *lower_fused_matmul(struct onnx_node *node) {
    struct value *left = fused_operand(node, 0, "transBatchA", "transA");
    struct value *right = fused_operand(node, 1, "transBatchB", "transB");
    return with_number(&operator_mul, multiply_matrices(left, right),
                       real_attribute(node, "alpha", 1));
}

// Every row meets every group, and then picks its results. Picking the weights first would copy a
// matrix for each choice.
static struct value *lower_grouped_matmul(struct onnx_node *node) {
    struct value *weights = input_at(node, 1);
    const bool has_rows = integer_attribute(node, "transB", 0) != 0;
    struct value *all =
        matrix_product(input_at(node, 0), has_rows ? moved_axis(weights, -1, -2) : weights);
    all = moved_axis(all, 0, 1);
    all = input_at(node, 3) != NULL ? plus(all, input_at(node, 3)) : all;
    return with_rank(emit(&operator_gather, VALUES(all, input_at(node, 2)),
                          SETTINGS({"axis", 1}, {"batch_dimensions", 1})),
                     3);
}

const struct onnx_row onnx_product_rows[] = {
    ROW("Gemm", lower_gemm, 2, 3),
    ROW("GroupedMatMul", lower_grouped_matmul, 3, 4),
    ROW("MatMul", lower_matmul, 2, 2),
    ROW("com.microsoft:FusedMatMul", lower_fused_matmul, 2, 2),
    END_OF_ROWS,
};
