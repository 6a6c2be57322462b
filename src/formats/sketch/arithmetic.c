// Formulas for constants, arithmetic, shapes and reductions.
#include <string.h>

#include "formats/sketch/formulas.h"
#include "graph/shape.h"
#include "ops/numbers.h"

// ---- Constants ----

struct value *constant(struct value *near, tarsia_type type, tarsia_shape shape, const void *data) {
    struct sketch *sketch = near->sketch;
    if (sketch->status != TARSIA_OK || !sketch_check(sketch, shape_check(&shape, &sketch->error))) {
        return &sketch->failed;
    }
    tarsia_tensor tensor = {.type = type, .shape = shape};
    tensor.data_bytes = tarsia_tensor_bytes(&tensor);
    void *copy = sketch_allocate(sketch, tensor.data_bytes, 1);
    if (copy != NULL && data != NULL) {
        memcpy(copy, data, tensor.data_bytes);
    }
    tensor.data = copy;
    return sketch_value(sketch, &tensor);
}

struct value *integers(struct value *near, size_t count, const int64_t *items) {
    return constant(near, TARSIA_INT64, (tarsia_shape){1, {(int32_t)count}}, items);
}

struct value *integer(struct value *near, int64_t number) {
    return constant(near, TARSIA_INT64, (tarsia_shape){0}, &number);
}

struct value *number_like(struct value *like, double number) {
    const tarsia_type type = like->tensor.type;
    if (!is_among(type, NUMBERS_FLOAT)) {
        return cast(constant(like, TARSIA_FLOAT64, (tarsia_shape){0}, &number), type);
    }
    double stored = 0;
    store_reals(type, &stored, 1, &number);
    return constant(like, type, (tarsia_shape){0}, &stored);
}

// ---- Element-wise ----

struct value *cast(struct value *input, tarsia_type type) {
    return input->tensor.type == type ? input : emit_as(type, &operator_cast, VALUES(input), NULL);
}

struct value *plus(struct value *first, struct value *second) {
    return binary(&operator_add, first, second);
}

struct value *minus(struct value *first, struct value *second) {
    return binary(&operator_sub, first, second);
}

struct value *times(struct value *first, struct value *second) {
    return binary(&operator_mul, first, second);
}

struct value *divided(struct value *first, struct value *second) {
    return binary(&operator_div, first, second);
}

struct value *chosen(struct value *condition, struct value *if_true, struct value *if_false) {
    return emit_step(&(struct step_request){
        &operator_select_v2, VALUES(condition, if_true, if_false), .outputs = &if_true->tensor});
}

struct value *with_number(const struct operator_descriptor *descriptor, struct value *input,
                          double number) {
    const bool scales = descriptor == &operator_mul || descriptor == &operator_div;
    const bool shifts = descriptor == &operator_add || descriptor == &operator_sub;
    if ((scales && number == 1) || (shifts && number == 0)) {
        return input;
    }
    return binary(descriptor, input, number_like(input, number));
}

struct value *math_of(enum math_function function, struct value *input) {
    return emit(&operator_math, VALUES(input), SETTINGS({"function", function}));
}

struct value *bits_of(enum bit_function function, struct value *first, struct value *second) {
    return emit(&operator_bitwise, VALUES(first, second), SETTINGS({"function", function}));
}

struct value *complement(struct value *input) {
    return bits_of(BITS_XOR, input, cast(integer(input, -1), input->tensor.type));
}

static bool is_never_negative(struct value *indices) {
    const void *data = value_data(indices);
    if (data == NULL || !is_among(indices->tensor.type, NUMBERS_INTEGER)) {
        return false;
    }
    const struct strand all = {indices->tensor.type, data, 1};
    int64_t entry = 0;
    for (size_t index = 0; index < tarsia_shape_elements(&indices->tensor.shape) && entry >= 0;
         index++) {
        load_integers(strand_after(all, index), 1, &entry);
    }
    return entry >= 0;
}

struct value *from_start(struct value *indices, struct value *size) {
    if (is_never_negative(indices)) {
        return indices;
    }
    size = cast(size, indices->tensor.type);
    if (length_of(size) == 1) {
        size = reshaped(size, integers(size, 0, NULL));
    }
    return chosen(with_number(&operator_less, indices, 0), plus(indices, size), indices);
}

// ---- Shapes ----

struct value *shape_of(struct value *input) {
    if (input->has_shape) {
        int64_t sizes[TARSIA_MAX_RANK];
        for (int32_t axis = 0; axis < input->rank; axis++) {
            sizes[axis] = input->tensor.shape.dimensions[axis];
        }
        return integers(input, (size_t)input->rank, sizes);
    }
    struct value *shape = with_rank(emit_as(TARSIA_INT64, &operator_shape, VALUES(input), NULL), 1);
    if (input->rank != UNKNOWN_RANK && input->sketch->status == TARSIA_OK) {
        shape->tensor.shape = (tarsia_shape){1, {input->rank}};
        shape->has_shape = true;
    }
    return shape;
}

struct value *rank_of(struct value *input) {
    return input->rank != UNKNOWN_RANK
               ? integer(input, input->rank)
               : with_rank(emit_as(TARSIA_INT64, &operator_rank, VALUES(input), NULL), 0);
}

// An input whose batch is symbolic still has its other sizes.
static bool is_fixed_axis(const struct value *input, int64_t axis) {
    return input->step == NULL && input->tensor.dynamic_axes != 0 && axis >= 0 &&
           axis < input->rank && (input->tensor.dynamic_axes >> axis & 1U) == 0;
}

struct value *size_of(struct value *input, int64_t axis) {
    if (is_fixed_axis(input, axis)) {
        return INTEGERS(input, input->tensor.shape.dimensions[axis]);
    }
    return gathered(shape_of(input), from_start(INTEGERS(input, axis), rank_of(input)), 0);
}

struct value *product_of(struct value *sizes) {
    return reduced(&operator_reduce_prod, sizes, INTEGERS(sizes, 0), true);
}

struct value *sizes_of(struct value *input, int64_t begin, int64_t end) {
    return part_of(shape_of(input), 0, begin, end);
}

struct value *counting(struct value *count) {
    return with_rank(
        emit(&operator_range, VALUES(number_like(count, 0), count, number_like(count, 1)), NULL),
        1);
}

int32_t length_of(const struct value *vector) {
    const size_t count = tarsia_shape_elements(&vector->tensor.shape);
    return vector->has_shape && count <= TARSIA_MAX_RANK ? (int32_t)count : UNKNOWN_RANK;
}

struct value *placed(struct value *defaults, struct value *places, struct value *entries) {
    return emit(&operator_scatter_elements, VALUES(defaults, places, entries), NULL);
}

struct value *for_each_axis(struct value *input, int64_t number) {
    return filled(LIST(rank_of(input)), integer(input, number));
}

// ---- Reducing ----

struct value *reduced(const struct operator_descriptor *descriptor, struct value *input,
                      struct value *axes, bool keeps_axes) {
    const bool is_extreme =
        descriptor == &operator_reduce_max || descriptor == &operator_reduce_min;
    const struct reduction_attributes attributes = {keeps_axes, .from_infinity = is_extreme};
    return with_rank(emit_step(&(struct step_request){descriptor, VALUES(input, axes),
                                                      .attributes = &attributes}),
                     keeps_axes ? input->rank : rank_less(input->rank, length_of(axes)));
}

struct value *matrix_product(struct value *left, struct value *right) {
    if (left->tensor.type != TARSIA_FLOAT32) {
        struct value *terms =
            times(unsqueezed(left, INTEGERS(left, -1)), unsqueezed(right, INTEGERS(left, -3)));
        return reduced(&operator_sum, terms, INTEGERS(left, -2), false);
    }
    const bool has_ranks = left->rank != UNKNOWN_RANK && right->rank != UNKNOWN_RANK;
    return with_rank(binary(&operator_batch_matmul, left, right),
                     has_ranks ? (int32_t)max_int(left->rank, right->rank) : UNKNOWN_RANK);
}

static struct value *over_last_axis(const struct operator_descriptor *descriptor,
                                    struct value *input) {
    return reduced(descriptor, input, INTEGERS(input, -1), true);
}

struct value *softmax_of(struct value *input) {
    if (input->tensor.type == TARSIA_FLOAT32) {
        return unary(&operator_softmax, input);
    }
    struct value *powers =
        unary(&operator_exp, minus(input, over_last_axis(&operator_reduce_max, input)));
    return divided(powers, over_last_axis(&operator_sum, powers));
}

struct value *log_softmax_of(struct value *input) {
    if (input->tensor.type == TARSIA_FLOAT32) {
        return unary(&operator_log_softmax, input);
    }
    struct value *shifted = minus(input, over_last_axis(&operator_reduce_max, input));
    // The terms of 1 are summed apart, so that they round no small term away.
    struct value *terms = unary(&operator_exp, shifted);
    struct value *wholes = unary(&operator_floor, terms);
    struct value *excess =
        plus(with_number(&operator_sub, over_last_axis(&operator_sum, wholes), 1),
             over_last_axis(&operator_sum, minus(terms, wholes)));
    return minus(shifted, math_of(MATH_LOG1P, excess));
}
