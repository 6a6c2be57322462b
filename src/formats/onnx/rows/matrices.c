// Diagonals, triangles and determinants of the matrices on the last two axes.
#include "formats/onnx/rows/rows.h"

// For each place of a matrix, how far it is above the main diagonal.
static struct value *diagonal_numbers(struct value *input) {
    return minus(counting(size_of(input, -1)),
                 unsqueezed(counting(size_of(input, -2)), INTEGERS(input, 1)));
}

static struct value *lower_eye_like(struct onnx_node *node) {
    struct value *input = exact_input(node, 0);
    struct value *is_one = binary(&operator_equal, diagonal_numbers(input),
                                  integer(input, integer_attribute(node, "k", 0)));
    set_exact_output(node, 0, cast(is_one, type_attribute(node, "dtype", input->tensor.type)));
    return NULL;
}

static struct value *lower_triangle(struct onnx_node *node) {
    const bool is_upper = integer_attribute(node, "upper", 1) != 0;
    struct value *input = input_at(node, 0);
    struct value *edge = input_at(node, 1) != NULL ? input_at(node, 1) : integer(input, 0);
    struct value *is_kept = binary(is_upper ? &operator_greater_equal : &operator_less_equal,
                                   diagonal_numbers(input), edge);
    return chosen(is_kept, input, number_like(input, 0));
}

static struct value *lower_determinant(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return with_rank(unary(&operator_determinant, input), rank_less(input->rank, 2));
}

const struct onnx_row onnx_matrices_rows[] = {
    ROW("Det", lower_determinant, 1, 1),
    ROW("EyeLike", lower_eye_like, 1, 1),
    ROW("Trilu", lower_triangle, 1, 2),
    END_OF_ROWS,
};
