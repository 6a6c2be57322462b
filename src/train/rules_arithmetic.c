// The gradients of element-wise operators. Where it can, a rule uses the output and not the input,
// since the next layer keeps that anyway.
#include <math.h>

#include "base/compiler.h"
#include "train/rules.h"

static const struct activation_bounds positive = {0, INFINITY};

// ---- Activations ----

static const struct {
    const struct operator_descriptor *descriptor;
    struct activation_gradient_attributes slope;
} activations[] = {
    {&operator_relu, {SLOPE_CLAMP, 0, INFINITY, 0}},
    {&operator_relu6, {SLOPE_CLAMP, 0, 6, 0}},
    {&operator_relu_0_to_1, {SLOPE_CLAMP, 0, 1, 0}},
    {&operator_relu_n1_to_1, {SLOPE_CLAMP, -1, 1, 0}},
    {&operator_logistic, {.function = SLOPE_LOGISTIC}},
    {&operator_tanh, {.function = SLOPE_TANH}},
    {&operator_elu, {.function = SLOPE_ELU}},
    {&operator_hard_swish, {.function = SLOPE_HARD_SWISH}},
};

static int32_t apply_slope(const struct derivation *derivation,
                           struct activation_gradient_attributes slope, bool uses_input) {
    const int32_t values = uses_input ? saved_input(derivation, 0) : saved_output(derivation);
    return tape_apply(derivation->tape, &operator_activation_gradient,
                      IDS(derivation->gradients[0], values), &slope);
}

static int32_t derive_activation(const struct derivation *derivation, size_t input) {
    (void)input;
    size_t row = 0;
    while (row + 1 < COUNT_OF(activations) &&
           activations[row].descriptor != derivation->node->descriptor) {
        row++;
    }
    return apply_slope(derivation, activations[row].slope,
                       activations[row].slope.function >= SLOPE_HARD_SWISH);
}

static int32_t derive_leaky_relu(const struct derivation *derivation, size_t input) {
    (void)input;
    const float alpha = ((const struct leaky_relu_attributes *)derivation->call.attributes)->alpha;
    const struct activation_gradient_attributes slope = {SLOPE_CLAMP, 0, INFINITY, alpha};
    return apply_slope(derivation, slope, alpha < 0);
}

static int32_t derive_gelu(const struct derivation *derivation, size_t input) {
    (void)input;
    const struct gelu_attributes *gelu = derivation->call.attributes;
    const struct activation_gradient_attributes slope = {
        .function = gelu->approximate ? SLOPE_GELU_TANH : SLOPE_GELU};
    return apply_slope(derivation, slope, true);
}

// ---- Functions of one number: each of these gives the slope ----

static int32_t of_input(const struct derivation *derivation,
                        const struct operator_descriptor *descriptor) {
    const int32_t input = saved_input(derivation, 0);
    return tape_apply(derivation->tape, descriptor, IDS(input), NULL);
}

static int32_t function_slope(const struct derivation *derivation) {
    struct tape *tape = derivation->tape;
    const struct operator_descriptor *function = derivation->node->descriptor;
    if (function == &operator_abs || function == &operator_sin) {
        return of_input(derivation, function == &operator_abs ? &operator_sign : &operator_cos);
    }
    if (function == &operator_cos) {
        return tape_scale(tape, of_input(derivation, &operator_sin), -1);
    }
    if (function == &operator_softplus) {
        return of_input(derivation, &operator_logistic);
    }
    if (function == &operator_erf) {
        const float two_over_root_of_pi = 1.12837917F;
        const int32_t exponent = tape_scale(tape, of_input(derivation, &operator_square), -1);
        return tape_scale(tape, tape_apply(tape, &operator_exp, IDS(exponent), NULL),
                          two_over_root_of_pi);
    }
    if (function == &operator_square) {
        return tape_scale(tape, saved_input(derivation, 0), 2);
    }
    if (function == &operator_log) {
        const int32_t input = saved_input(derivation, 0);
        return tape_divide(tape, tape_scalar(tape, 1), input);
    }
    const int32_t output = saved_output(derivation);
    if (function == &operator_sqrt) {
        return tape_divide(tape, tape_scalar(tape, 0.5F), output);
    }
    if (function == &operator_rsqrt) {
        const int32_t cube = tape_multiply(tape, tape_multiply(tape, output, output), output);
        return tape_scale(tape, cube, -0.5F);
    }
    return output; // of exp
}

static int32_t derive_function_of_one(const struct derivation *derivation, size_t input) {
    (void)input;
    return tape_multiply(derivation->tape, derivation->gradients[0], function_slope(derivation));
}

// ---- Operators that broadcast ----

static int32_t to_input(const struct derivation *derivation, int32_t gradient, size_t input) {
    return tape_sum_to(derivation->tape, gradient, input_shape(derivation, input));
}

static int32_t derive_sum(const struct derivation *derivation, size_t input) {
    return to_input(derivation, derivation->gradients[0], input);
}

// The last input counts negatively.
static int32_t derive_difference(const struct derivation *derivation, size_t input) {
    const bool is_last = input + 1 == derivation->node->description.inputs.count;
    return tape_scale(derivation->tape, derive_sum(derivation, input), is_last ? -1 : 1);
}

static int32_t derive_product(const struct derivation *derivation, size_t input) {
    const int32_t other = saved_input(derivation, 1 - input);
    return to_input(derivation, tape_multiply(derivation->tape, derivation->gradients[0], other),
                    input);
}

static int32_t derive_quotient(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t divisor = saved_input(derivation, 1);
    if (input == 0) {
        return to_input(derivation, tape_divide(tape, derivation->gradients[0], divisor), input);
    }
    const int32_t product = tape_multiply(tape, derivation->gradients[0], saved_output(derivation));
    return tape_scale(tape, tape_divide(tape, to_input(derivation, product, input), divisor), -1);
}

// Input `input` less the other.
static int32_t excess(const struct derivation *derivation, size_t input) {
    const int32_t own = saved_input(derivation, input);
    const int32_t other = saved_input(derivation, 1 - input);
    return tape_subtract(derivation->tape, own, other);
}

static int32_t derive_squared_difference(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t product =
        tape_multiply(tape, excess(derivation, input), derivation->gradients[0]);
    return tape_scale(tape, to_input(derivation, product, input), 2);
}

// A tie goes to the first input.
static int32_t derive_extreme(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t gradient = derivation->gradients[0];
    const int32_t lead = excess(derivation, derivation->node->descriptor == &operator_maximum);
    // An infinite lead would lie outside the mask's bounds.
    const int32_t sign = tape_apply(tape, &operator_sign, IDS(lead), NULL);
    const int32_t second = mask_gradient(tape, gradient, sign, positive);
    return to_input(derivation, input == 1 ? second : tape_subtract(tape, gradient, second), input);
}

static int32_t derive_power(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    int32_t slope = TARSIA_NONE;
    if (input == 0) {
        const int32_t base = saved_input(derivation, 0);
        const int32_t exponent = saved_input(derivation, 1);
        const int32_t lower = tape_subtract(tape, exponent, tape_scalar(tape, 1));
        slope =
            tape_multiply(tape, tape_apply(tape, &operator_pow, IDS(base, lower), NULL), exponent);
    } else {
        const int32_t logarithm = of_input(derivation, &operator_log);
        slope = tape_multiply(tape, logarithm, saved_output(derivation));
    }
    return to_input(derivation, tape_multiply(tape, derivation->gradients[0], slope), input);
}

static int32_t derive_prelu(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t gradient = derivation->gradients[0];
    const int32_t values =
        tape_broadcast(tape, saved_input(derivation, 0), tape_shape(tape, gradient));
    const int32_t above = mask_gradient(tape, gradient, values, positive);
    const int32_t below = tape_subtract(tape, gradient, above);
    const int32_t product = tape_multiply(tape, below, saved_input(derivation, 1 - input));
    return to_input(derivation, input == 0 ? tape_add(tape, above, product) : product, input);
}

static int32_t derive_select(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t gradient = derivation->gradients[0];
    const int32_t condition = saved_input(derivation, 0);
    const int32_t zeros = derivation->node->descriptor == &operator_select
                              ? tape_zeros(tape, input_shape(derivation, input))
                              : tape_scalar(tape, 0);
    const int32_t chosen = tape_apply(
        tape, derivation->node->descriptor,
        input == 1 ? IDS(condition, gradient, zeros) : IDS(condition, zeros, gradient), NULL);
    return to_input(derivation, chosen, input);
}

#define RULE(name, function)                                                                       \
    { &operator_##name, (function), .inputs = ALL_INPUTS }

// Its slope is 0 wherever it has one.
#define FLAT_RULE(name)                                                                            \
    { .descriptor = &operator_##name }

const struct gradient_rule arithmetic_rules[] = {
    {&operator_add, derive_sum, ALL_INPUTS, .constants = CONSTANTS_BIASES},
    {&operator_sub, derive_difference, ALL_INPUTS, .constants = CONSTANTS_BIASES},
    {&operator_mul, derive_product, ALL_INPUTS, .constants = CONSTANTS_SCALES},
    {&operator_prelu, derive_prelu, ALL_INPUTS, .constants = CONSTANTS_SCALES},
    {&operator_select, derive_select, .inputs = ~INPUT_BIT(0)},
    {&operator_select_v2, derive_select, .inputs = ~INPUT_BIT(0)},
    {&operator_broadcast_to, derive_sum, .inputs = INPUT_BIT(0)},
    RULE(add_n, derive_sum),
    RULE(cast, derive_sum),
    RULE(neg, derive_difference),
    RULE(div, derive_quotient),
    RULE(squared_difference, derive_squared_difference),
    RULE(maximum, derive_extreme),
    RULE(minimum, derive_extreme),
    RULE(pow, derive_power),
    RULE(relu, derive_activation),
    RULE(relu6, derive_activation),
    RULE(relu_0_to_1, derive_activation),
    RULE(relu_n1_to_1, derive_activation),
    RULE(logistic, derive_activation),
    RULE(tanh, derive_activation),
    RULE(elu, derive_activation),
    RULE(hard_swish, derive_activation),
    RULE(leaky_relu, derive_leaky_relu),
    RULE(gelu, derive_gelu),
    RULE(abs, derive_function_of_one),
    RULE(sin, derive_function_of_one),
    RULE(cos, derive_function_of_one),
    RULE(erf, derive_function_of_one),
    RULE(softplus, derive_function_of_one),
    RULE(square, derive_function_of_one),
    RULE(sqrt, derive_function_of_one),
    RULE(rsqrt, derive_function_of_one),
    RULE(exp, derive_function_of_one),
    RULE(log, derive_function_of_one),
    FLAT_RULE(sign),
    FLAT_RULE(floor),
    FLAT_RULE(ceil),
    FLAT_RULE(round),
    FLAT_RULE(zeros_like),
    {0},
};
