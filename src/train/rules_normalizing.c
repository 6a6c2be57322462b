// The gradients of softmaxes and normalisations.
#include "base/arithmetic.h"
#include "graph/shape.h"
#include "train/rules.h"

// Inputs of rms_norm and instance_norm.
enum {
    GAMMA = 1,
    BETA = 2,
};

// The square of the least length that l2_normalization divides by.
static const float least_squared_length = 1e-12F;

static int32_t sum_along_last_axis(struct tape *tape, int32_t tensor) {
    tarsia_shape shape = tape_shape(tape, tensor);
    if (shape.rank > 0) {
        shape.dimensions[shape.rank - 1] = 1;
    }
    return tape_sum_to(tape, tensor, shape);
}

static int32_t dot(struct tape *tape, int32_t first, int32_t second) {
    return sum_along_last_axis(tape, tape_multiply(tape, first, second));
}

static int32_t derive_softmax(const struct derivation *derivation, size_t input) {
    (void)input;
    struct tape *tape = derivation->tape;
    const struct softmax_attributes *attributes = derivation->call.attributes;
    const int32_t gradient = derivation->gradients[0];
    const int32_t output = saved_output(derivation);
    const int32_t centred = tape_subtract(tape, gradient, dot(tape, gradient, output));
    return tape_scale(tape, tape_multiply(tape, centred, output), attributes->beta);
}

static int32_t derive_log_softmax(const struct derivation *derivation, size_t input) {
    (void)input;
    struct tape *tape = derivation->tape;
    const int32_t gradient = derivation->gradients[0];
    const int32_t output = saved_output(derivation);
    const int32_t total = sum_along_last_axis(tape, gradient);
    const int32_t shares = tape_apply(tape, &operator_exp, IDS(output), NULL);
    return tape_subtract(tape, gradient, tape_multiply(tape, shares, total));
}

// It does not use the output, which a fused activation may have clamped.
static int32_t derive_l2_normalization(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t gradient = derivation->gradients[0];
    const int32_t values = saved_input(derivation, input);
    const int32_t least = tape_scalar(tape, least_squared_length);
    const int32_t squares = dot(tape, values, values);
    const int32_t bounded = tape_apply(tape, &operator_maximum, IDS(squares, least), NULL);
    const int32_t factor = tape_apply(tape, &operator_rsqrt, IDS(bounded), NULL);
    const int32_t unit = tape_multiply(tape, values, factor);
    const int32_t along = tape_multiply(tape, unit, dot(tape, gradient, unit));
    return tape_multiply(tape, tape_subtract(tape, gradient, along), factor);
}

// ---- local_response_normalization ----

// Each channel's sum with its neighbours. A window that is symmetric is its own gradient.
static int32_t sum_neighbours(const struct derivation *derivation, int32_t tensor) {
    struct tape *tape = derivation->tape;
    const tarsia_shape shape = input_shape(derivation, 0);
    const int32_t depth = shape.dimensions[shape.rank - 1];
    const int32_t radius = (int32_t)min_int(node_integer(derivation->node, "radius"), depth - 1);
    const struct spatial_geometry row = {{1, 1, 1, 1, 1, 0},
                                         {depth, depth, 2 * radius + 1, 1, 1, radius}};
    const struct window_gradient_attributes window = window_of(row, 1);
    const tarsia_shape rows = {4, {(int32_t)shape_product(&shape, 0, shape.rank - 1), 1, depth, 1}};
    tensor = tape_reshape(tape, tensor, rows);
    return tape_reshape(tape, tape_apply(tape, &operator_sum_pool_gradient, IDS(tensor), &window),
                        shape);
}

// The output is the input over the base to the power of beta.
static int32_t derive_local_response(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const float alpha = node_real(derivation->node, "alpha");
    const float beta = node_real(derivation->node, "beta");
    const int32_t bias = tape_scalar(tape, node_real(derivation->node, "bias"));
    const int32_t exponent = tape_scalar(tape, -beta);
    const int32_t values = saved_input(derivation, input);
    const int32_t squares = sum_neighbours(derivation, tape_multiply(tape, values, values));
    const int32_t base = tape_add(tape, tape_scale(tape, squares, alpha), bias);
    const int32_t direct = tape_multiply(
        tape, derivation->gradients[0], tape_apply(tape, &operator_pow, IDS(base, exponent), NULL));
    const int32_t shares =
        sum_neighbours(derivation, tape_divide(tape, tape_multiply(tape, direct, values), base));
    return tape_add(tape, direct,
                    tape_scale(tape, tape_multiply(tape, shares, values), -2 * alpha * beta));
}

// ---- rms_norm and instance_norm ----

static bool centres(const struct derivation *derivation) {
    return derivation->node->descriptor == &operator_instance_norm;
}

// Over the elements that are normalised together.
static int32_t mean_of(const struct derivation *derivation, int32_t tensor) {
    const tarsia_shape shape = input_shape(derivation, 0);
    tarsia_shape kept = shape;
    if (centres(derivation) && shape.rank == 4) {
        kept.dimensions[1] = 1;
        kept.dimensions[2] = 1;
    } else {
        kept.dimensions[shape.rank - 1] = 1;
    }
    const size_t terms = tarsia_shape_elements(&shape) / tarsia_shape_elements(&kept);
    return tape_scale(derivation->tape, tape_sum_to(derivation->tape, tensor, kept),
                      1 / (float)terms);
}

static int32_t centre(const struct derivation *derivation, int32_t tensor) {
    return centres(derivation)
               ? tape_subtract(derivation->tape, tensor, mean_of(derivation, tensor))
               : tensor;
}

// The shape in which gamma or beta broadcasts. An instance_norm of rank 3 has its channels second.
static tarsia_shape coefficient_shape(const struct derivation *derivation, size_t input) {
    const tarsia_shape shape = input_shape(derivation, input);
    const bool has_planes = centres(derivation) && input_shape(derivation, 0).rank == 3;
    return (tarsia_shape){has_planes ? 2 : 1,
                          {(int32_t)tarsia_shape_elements(&shape), has_planes ? 1 : 0}};
}

static int32_t to_coefficient(const struct derivation *derivation, int32_t gradient, size_t input) {
    gradient = tape_sum_to(derivation->tape, gradient, coefficient_shape(derivation, input));
    return tape_reshape(derivation->tape, gradient, input_shape(derivation, input));
}

static int32_t derive_norm(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    int32_t gradient = derivation->gradients[0];
    if (input == BETA) {
        return to_coefficient(derivation, gradient, input);
    }
    const int32_t epsilon = tape_scalar(tape, node_real(derivation->node, "epsilon"));
    const int32_t values = centre(derivation, saved_input(derivation, 0));
    const int32_t spread =
        tape_add(tape, mean_of(derivation, tape_multiply(tape, values, values)), epsilon);
    const int32_t factor = tape_apply(tape, &operator_rsqrt, IDS(spread), NULL);
    const int32_t normal = tape_multiply(tape, values, factor);
    if (input == GAMMA) {
        return to_coefficient(derivation, tape_multiply(tape, gradient, normal), input);
    }
    const int32_t gamma =
        tape_reshape(tape, saved_input(derivation, GAMMA), coefficient_shape(derivation, GAMMA));
    gradient = tape_multiply(tape, gradient, gamma);
    const int32_t along =
        tape_multiply(tape, normal, mean_of(derivation, tape_multiply(tape, gradient, normal)));
    return tape_multiply(tape, tape_subtract(tape, centre(derivation, gradient), along), factor);
}

const struct gradient_rule normalization_rules[] = {
    FIRST_INPUT_RULE(softmax, derive_softmax),
    FIRST_INPUT_RULE(log_softmax, derive_log_softmax),
    FIRST_INPUT_RULE(l2_normalization, derive_l2_normalization),
    FIRST_INPUT_RULE(local_response_normalization, derive_local_response),
    // It is meant to have no offset, so none is made for it.
    {&operator_rms_norm, derive_norm, ALL_INPUTS, .constants = CONSTANTS_SCALES},
    {&operator_instance_norm, derive_norm, ALL_INPUTS, CONSTANTS_SCALES, .bias_input = BETA},
    {0},
};
