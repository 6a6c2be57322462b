// The gradients of reductions and running sums.
#include "train/rules.h"

// The input's shape, with 1 on the reduced axes.
static tarsia_shape kept_shape(const struct derivation *derivation) {
    const uint32_t axes = reduced_axes(&derivation->call);
    tarsia_shape shape = input_shape(derivation, 0);
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        shape.dimensions[axis] = (axes >> axis & 1U) != 0 ? 1 : shape.dimensions[axis];
    }
    return shape;
}

static int32_t with_kept_axes(const struct derivation *derivation, int32_t tensor) {
    return tape_reshape(derivation->tape, tensor, kept_shape(derivation));
}

static int32_t derive_sum_or_mean(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const tarsia_shape shape = input_shape(derivation, input);
    const tarsia_shape kept = kept_shape(derivation);
    int32_t gradient = derivation->gradients[0];
    if (derivation->node->descriptor == &operator_mean) {
        const size_t terms = tarsia_shape_elements(&shape) / tarsia_shape_elements(&kept);
        gradient = tape_scale(tape, gradient, 1 / (float)terms);
    }
    return tape_broadcast(tape, with_kept_axes(derivation, gradient), shape);
}

// 1 where they are equal, and 0 elsewhere.
static int32_t matches(struct tape *tape, int32_t first, int32_t second) {
    const int32_t equal =
        tape_apply_as(tape, TARSIA_BOOL, &operator_equal, IDS(first, second), NULL);
    return tape_apply(tape, &operator_cast, IDS(equal), NULL);
}

// Ties share the gradient.
static int32_t derive_extreme(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t values = saved_input(derivation, input);
    const int32_t winners =
        matches(tape, values, with_kept_axes(derivation, saved_output(derivation)));
    const int32_t counts = tape_sum_to(tape, winners, kept_shape(derivation));
    const int32_t shares =
        tape_divide(tape, with_kept_axes(derivation, derivation->gradients[0]), counts);
    return tape_multiply(tape, winners, shares);
}

// The product of the other terms. Zeros are counted and replaced by 1, so that none is divided by.
static int32_t derive_product(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t values = saved_input(derivation, input);
    const int32_t zeros = matches(tape, values, tape_scalar(tape, 0));
    const int32_t terms = tape_add(tape, values, zeros);
    const tarsia_tensor *listed = derivation->call.inputs[1].tensor;
    const int32_t axes = tape_constant(tape, listed->type, listed->shape, listed->data);
    int32_t product = tape_apply(tape, &operator_reduce_prod, IDS(terms, axes), NULL);
    product = with_kept_axes(derivation, product);
    product = tape_multiply(tape, product, with_kept_axes(derivation, derivation->gradients[0]));
    const int32_t has_no_other_zero =
        matches(tape, zeros, tape_sum_to(tape, zeros, kept_shape(derivation)));
    return tape_multiply(tape, tape_divide(tape, product, terms), has_no_other_zero);
}

static int32_t derive_cumsum(const struct derivation *derivation, size_t input) {
    (void)input;
    struct cumsum_attributes attributes =
        *(const struct cumsum_attributes *)derivation->call.attributes;
    attributes.reverse = !attributes.reverse;
    const int32_t axis = saved_input(derivation, 1);
    return tape_apply(derivation->tape, &operator_cumsum, IDS(derivation->gradients[0], axis),
                      &attributes);
}

const struct gradient_rule reduction_rules[] = {
    FIRST_INPUT_RULE(sum, derive_sum_or_mean),
    FIRST_INPUT_RULE(mean, derive_sum_or_mean),
    FIRST_INPUT_RULE(reduce_max, derive_extreme),
    FIRST_INPUT_RULE(reduce_min, derive_extreme),
    FIRST_INPUT_RULE(reduce_prod, derive_product),
    FIRST_INPUT_RULE(cumsum, derive_cumsum),
    {0},
};
