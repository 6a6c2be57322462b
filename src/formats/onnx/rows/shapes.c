// Operators that make a tensor, read its shape or only change that.
#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

// ---- Making ----

static struct value *lower_constant(struct onnx_node *node) {
    if (has_attribute(node, "value_float")) {
        const float real = real_attribute(node, "value_float", 0);
        return constant(node->near, TARSIA_FLOAT32, (tarsia_shape){0}, &real);
    }
    if (has_attribute(node, "value_int")) {
        return integer(node->near, integer_attribute(node, "value_int", 0));
    }
    struct value *const forms[] = {
        tensor_attribute(node, "value"), tensor_attribute(node, "sparse_value"),
        reals_attribute(node, "value_floats"), integers_attribute(node, "value_ints")};
    for (size_t index = 0; index < COUNT_OF(forms); index++) {
        if (forms[index] != NULL) {
            return forms[index];
        }
    }
    return REFUSE(node, "expected a value of numbers, found none");
}

static struct value *lower_constant_of_shape(struct onnx_node *node) {
    const float zero = 0;
    struct value *scalar = tensor_attribute(node, "value");
    return filled(input_at(node, 0),
                  scalar != NULL ? scalar
                                 : constant(node->near, TARSIA_FLOAT32, (tarsia_shape){0}, &zero));
}

// Each element is computed from its number, so that no error builds up.
static struct value *lower_range(struct onnx_node *node) {
    accept_attribute(node, "stash_type");
    struct value *scalar = integers(node->near, 0, NULL);
    struct value *start = reshaped(input_at(node, 0), scalar);
    struct value *delta = reshaped(input_at(node, 2), scalar);
    const bool is_real = is_among(start->tensor.type, NUMBERS_FLOAT);
    const tarsia_type wide = is_real ? TARSIA_FLOAT64 : TARSIA_INT64;
    struct value *back = minus(cast(start, wide), cast(input_at(node, 1), wide));
    struct value *count =
        unary(&operator_neg, binary(&operator_floor_div, back, cast(delta, wide)));
    struct value *numbers = counting(with_number(&operator_maximum, cast(count, TARSIA_INT64), 0));
    return plus(times(cast(numbers, start->tensor.type), delta), start);
}

// ---- Reading shapes ----

static struct value *lower_shape(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return sizes_of(input, integer_attribute(node, "start", 0),
                    integer_attribute(node, "end", INT64_MAX));
}

static struct value *lower_size(struct onnx_node *node) {
    return reduced(&operator_reduce_prod, shape_of(input_at(node, 0)), INTEGERS(node->near, 0),
                   false);
}

// ---- Changing them ----

static struct value *lower_identity(struct onnx_node *node) {
    set_exact_output(node, 0, exact_input(node, 0));
    return NULL;
}

static bool may_have_zero(struct value *sizes) {
    int64_t listed_sizes[TARSIA_MAX_RANK];
    size_t count = 0;
    bool may_have = !value_integers(sizes, TARSIA_MAX_RANK, listed_sizes, &count);
    for (size_t index = 0; index < count; index++) {
        may_have |= listed_sizes[index] == 0;
    }
    return may_have;
}

// A size of 0 stands for the input's own on that axis.
static struct value *lower_reshape(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *sizes = LIST(input_at(node, 1));
    if (integer_attribute(node, "allowzero", 0) == 0 && may_have_zero(sizes)) {
        struct value *own = sliced(LIST(shape_of(input), sizes), INTEGERS(input, 0),
                                   INTEGERS(input, 0), shape_of(sizes), NULL);
        sizes = chosen(with_number(&operator_equal, sizes, 0), own, sizes);
    }
    return reshaped(input, sizes);
}

static struct value *lower_flatten(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const int64_t axis = integer_attribute(node, "axis", 1);
    if (input->rank != UNKNOWN_RANK && (axis < -input->rank || axis > input->rank)) {
        return INVALID(node, "expected an axis from %d to %d, found another", (int)-input->rank,
                       (int)input->rank);
    }
    return reshaped(input, LIST(product_of(sizes_of(input, 0, axis)),
                                product_of(sizes_of(input, axis, INT64_MAX))));
}

static struct value *lower_squeeze(struct onnx_node *node) {
    struct value *axes = integers_or_input(node, "axes", 1);
    return axes != NULL && length_of(axes) != 0
               ? squeezed(input_at(node, 0), axes)
               : with_rank(unary(&operator_squeeze, input_at(node, 0)), UNKNOWN_RANK);
}

static struct value *lower_unsqueeze(struct onnx_node *node) {
    struct value *axes = integers_or_input(node, "axes", 1);
    return axes != NULL ? unsqueezed(input_at(node, 0), axes)
                        : INVALID(node, "expected axes, found none");
}

static struct value *lower_expand(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *sizes = LIST(input_at(node, 1));
    const bool has_ranks = input->rank != UNKNOWN_RANK && length_of(sizes) != UNKNOWN_RANK;
    struct value *both = binary(&operator_broadcast_args, shape_of(input), sizes);
    struct value *result = broadcast(input, both);
    return has_ranks && result != input
               ? with_rank(result, (int32_t)max_int(input->rank, length_of(sizes)))
               : result;
}

// Whether it drops must be known before a run.
static struct value *lower_dropout(struct onnx_node *node) {
    accept_attribute(node, "ratio");
    accept_attribute(node, "seed");
    double is_training = 0;
    double ratio = 1;
    value_number(input_at(node, 1), &ratio);
    if (ratio != 0 && input_at(node, 2) != NULL &&
        (!value_number(input_at(node, 2), &is_training) || is_training != 0)) {
        return REFUSE(node, "expected a constant false as training_mode, found another value");
    }
    struct value *input = input_at(node, 0);
    if (has_output(node, 1)) {
        struct value *one = number_like(input, 1);
        set_output(node, 1,
                   filled(shape_of(input), node->opset < 10 ? one : cast(one, TARSIA_BOOL)));
    }
    return lower_identity(node);
}

static struct value *lower_has_element(struct onnx_node *node) {
    return cast(integer(node->near, exact_input(node, 0) != NULL), TARSIA_BOOL);
}

const struct onnx_row onnx_shapes_rows[] = {
    ROW("Constant", lower_constant, 0, 0),
    ROW("ConstantOfShape", lower_constant_of_shape, 1, 1),
    ROW("Dropout", lower_dropout, 1, 3),
    ROW("Expand", lower_expand, 2, 2),
    ROW("Flatten", lower_flatten, 1, 1),
    ROW("Identity", lower_identity, 1, 1),
    ROW("OptionalGetElement", lower_identity, 1, 1),
    ROW("OptionalHasElement", lower_has_element, 0, 1),
    ROW("Range", lower_range, 3, 3),
    ROW("Reshape", lower_reshape, 2, 2),
    ROW("Shape", lower_shape, 1, 1),
    ROW("Size", lower_size, 1, 1),
    ROW("Squeeze", lower_squeeze, 1, 2),
    ROW("Unsqueeze", lower_unsqueeze, 1, 2),
    END_OF_ROWS,
};
