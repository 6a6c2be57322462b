// Functions of one or two inputs, element by element.
#include "backends/cpu/kernels/common/functions.h"

// What is constant in one version of the loops.
struct variant {
    bool is_binary;
    enum binary_function binary;
    enum unary_function unary;
    enum element_kind input_kind;
    enum element_kind output_kind;
};

struct constants {
    struct decoder decoders[2];
    struct encoder encoder;
    floats factors[2];
};

// Floats have no factors but a sum's second, which is 1 or -1. So fusing its product is exact.
static ALWAYS_INLINE floats apply_binary(struct variant variant, const floats factors[2],
                                         floats first, floats second) {
    const enum binary_function function = variant.binary;
    const bool is_real = variant.input_kind == ELEMENTS_FLOAT;
    if (function == BINARY_SUM || function == BINARY_SQUARED_SUM) {
        const floats sum = is_real ? floats_multiply_add(first, second, factors[1])
                                   : floats_add(floats_multiply(first, factors[0]),
                                                floats_multiply(second, factors[1]));
        return function == BINARY_SUM ? sum : floats_multiply(sum, sum);
    }
    if (function == BINARY_MAXIMUM) {
        return floats_select_less(second, first, first, second);
    }
    if (function == BINARY_MINIMUM) {
        return floats_select_less(first, second, first, second);
    }
    if (function == BINARY_QUOTIENT) {
        return floats_divide(first, second);
    }
    const floats product = floats_multiply(first, second);
    if (is_real) {
        return function == BINARY_PRODUCT ? product : select_negative(first, product, first);
    }
    if (function == BINARY_PRODUCT) {
        return floats_multiply(product, factors[0]);
    }
    return select_negative(first, floats_multiply(product, factors[1]),
                           floats_multiply(first, factors[0]));
}

static ALWAYS_INLINE floats zero_if_nan(floats value) {
    const floats zero = floats_splat(0);
    return select_negative(value, value, floats_select_less(zero, value, value, zero));
}

static ALWAYS_INLINE floats apply_unary(enum unary_function function, floats factor, floats value) {
    switch (function) {
    case UNARY_LEAKY_RELU:
        return select_negative(value, floats_multiply(value, factor), value);
    case UNARY_ELU:
        return elu(value);
    case UNARY_HARD_SWISH:
        return hard_swish(value);
    case UNARY_LOGISTIC:
        return logistic(value);
    case UNARY_SWISH:
        return swish(value);
    case UNARY_TANH:
        return hyperbolic_tangent(value);
    case UNARY_ABS:
        return floats_add(select_negative(value, negate(value), value), floats_splat(0));
    case UNARY_NEG:
        return negate(value);
    case UNARY_SQUARE:
        return floats_multiply(value, value);
    case UNARY_SQRT:
        return floats_square_root(value);
    case UNARY_RSQRT:
        return floats_divide(floats_splat(1), floats_square_root(value));
    case UNARY_EXP:
        return exp_of_any(value);
    case UNARY_LOG:
        return logarithm(value);
    case UNARY_SOFTPLUS:
        return softplus(value);
    case UNARY_ERF:
        return error_function(value);
    case UNARY_GELU:
        return gelu(value);
    case UNARY_APPROXIMATE_GELU:
        return approximate_gelu(value);
    case UNARY_QUANTIZE:
        return zero_if_nan(floats_divide(value, factor));
    case UNARY_DEQUANTIZE:
        return floats_multiply(value, factor);
    default:
        return value;
    }
}

// Walks along one pixel's channels.
struct cursor {
    const unsigned char *inputs[2];
    size_t steps[2];
    unsigned char *output;
};

static ALWAYS_INLINE void map_vector(struct variant variant, const struct constants *constants,
                                     const struct cursor *cursor, struct lanes lanes) {
    floats value = load_elements(&constants->decoders[0], cursor->inputs[0], lanes);
    if (variant.is_binary) {
        const floats second = load_elements(&constants->decoders[1], cursor->inputs[1], lanes);
        value = apply_binary(variant, constants->factors, value, second);
    } else {
        value = apply_unary(variant.unary, constants->factors[0], value);
    }
    const bool clamps =
        variant.is_binary ? variant.binary != BINARY_PRELU : variant.unary == UNARY_CLAMP;
    if (clamps || variant.output_kind == ELEMENTS_BYTE) {
        store_elements(&constants->encoder, cursor->output, value, lanes);
    } else {
        store_floats(cursor->output, value, lanes);
    }
}

// A scalar is spread over `spare`, which the cursor then reads without moving.
static ALWAYS_INLINE void start_input(const struct element_input *input, enum element_kind kind,
                                      size_t pixel, floats *spare, const unsigned char **start) {
    *start = input->data + pixel * input->pixel_stride;
    if (!input->is_scalar) {
        return;
    }
    if (kind == ELEMENTS_FLOAT) {
        *spare = floats_splat(*(const float *)(const void *)*start);
    } else {
        *spare = floats_from_bits(ints_splat((int32_t)(**start * 0x01010101U)));
    }
    *start = (const unsigned char *)spare;
}

static ALWAYS_INLINE void map(const struct element_block *shared_block,
                              const struct element_parameters *parameters, struct variant variant) {
    // A copy that no store can alias, so its members stay in registers.
    const struct element_block block = *shared_block;
    const struct constants constants = {
        .decoders = {decoder_of(variant.input_kind, parameters->input_codings[0]),
                     decoder_of(variant.input_kind, parameters->input_codings[1])},
        .encoder = encoder_of(variant.output_kind, &parameters->output_coding),
        .factors = {floats_splat(parameters->factors[0]), floats_splat(parameters->factors[1])},
    };
    const size_t input_count = variant.is_binary ? 2 : 1;
    const size_t input_step = LANES * element_bytes(variant.input_kind);
    floats spares[2];
    for (size_t pixel = 0; pixel < block.pixel_count; pixel++) {
        struct cursor cursor = {.output = block.output + pixel * block.output_stride};
        UNROLL
        for (size_t input = 0; input < input_count; input++) {
            start_input(&block.inputs[input], variant.input_kind, pixel, &spares[input],
                        &cursor.inputs[input]);
            cursor.steps[input] = block.inputs[input].is_scalar ? 0 : input_step;
        }
        for (size_t count = block.channel_count / LANES; count > 0; count--) {
            map_vector(variant, &constants, &cursor, all_lanes());
            UNROLL
            for (size_t input = 0; input < input_count; input++) {
                cursor.inputs[input] += cursor.steps[input];
            }
            cursor.output += LANES * element_bytes(variant.output_kind);
        }
        if (block.channel_count % LANES != 0) {
            map_vector(variant, &constants, &cursor, some_lanes(block.channel_count % LANES));
        }
    }
}

static ALWAYS_INLINE struct variant binary(enum binary_function function, enum element_kind kind) {
    return (struct variant){
        .is_binary = true, .binary = function, .input_kind = kind, .output_kind = kind};
}

static ALWAYS_INLINE struct variant unary(enum unary_function function) {
    return (struct variant){
        .unary = function,
        .input_kind = function == UNARY_DEQUANTIZE ? ELEMENTS_BYTE : ELEMENTS_FLOAT,
        .output_kind = function == UNARY_QUANTIZE ? ELEMENTS_BYTE : ELEMENTS_FLOAT,
    };
}

static void map_sum_floats(const struct element_block *block,
                           const struct element_parameters *values) {
    map(block, values, binary(BINARY_SUM, ELEMENTS_FLOAT));
}

static void map_sum_bytes(const struct element_block *block,
                          const struct element_parameters *values) {
    map(block, values, binary(BINARY_SUM, ELEMENTS_BYTE));
}

static void map_product_floats(const struct element_block *block,
                               const struct element_parameters *values) {
    map(block, values, binary(BINARY_PRODUCT, ELEMENTS_FLOAT));
}

static void map_product_bytes(const struct element_block *block,
                              const struct element_parameters *values) {
    map(block, values, binary(BINARY_PRODUCT, ELEMENTS_BYTE));
}

static void map_prelu_floats(const struct element_block *block,
                             const struct element_parameters *values) {
    map(block, values, binary(BINARY_PRELU, ELEMENTS_FLOAT));
}

static void map_prelu_bytes(const struct element_block *block,
                            const struct element_parameters *values) {
    map(block, values, binary(BINARY_PRELU, ELEMENTS_BYTE));
}

static void map_squared_sum_floats(const struct element_block *block,
                                   const struct element_parameters *values) {
    map(block, values, binary(BINARY_SQUARED_SUM, ELEMENTS_FLOAT));
}

static void map_squared_sum_bytes(const struct element_block *block,
                                  const struct element_parameters *values) {
    map(block, values, binary(BINARY_SQUARED_SUM, ELEMENTS_BYTE));
}

static void map_maximum_floats(const struct element_block *block,
                               const struct element_parameters *values) {
    map(block, values, binary(BINARY_MAXIMUM, ELEMENTS_FLOAT));
}

static void map_maximum_bytes(const struct element_block *block,
                              const struct element_parameters *values) {
    map(block, values, binary(BINARY_MAXIMUM, ELEMENTS_BYTE));
}

static void map_minimum_floats(const struct element_block *block,
                               const struct element_parameters *values) {
    map(block, values, binary(BINARY_MINIMUM, ELEMENTS_FLOAT));
}

static void map_minimum_bytes(const struct element_block *block,
                              const struct element_parameters *values) {
    map(block, values, binary(BINARY_MINIMUM, ELEMENTS_BYTE));
}

static void map_quotient_floats(const struct element_block *block,
                                const struct element_parameters *values) {
    map(block, values, binary(BINARY_QUOTIENT, ELEMENTS_FLOAT));
}

static void map_clamp(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_CLAMP));
}

static void map_leaky_relu(const struct element_block *block,
                           const struct element_parameters *values) {
    map(block, values, unary(UNARY_LEAKY_RELU));
}

static void map_elu(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_ELU));
}

static void map_hard_swish(const struct element_block *block,
                           const struct element_parameters *values) {
    map(block, values, unary(UNARY_HARD_SWISH));
}

static void map_logistic(const struct element_block *block,
                         const struct element_parameters *values) {
    map(block, values, unary(UNARY_LOGISTIC));
}

static void map_swish(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_SWISH));
}

static void map_tanh(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_TANH));
}

static void map_abs(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_ABS));
}

static void map_neg(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_NEG));
}

static void map_square(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_SQUARE));
}

static void map_sqrt(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_SQRT));
}

static void map_rsqrt(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_RSQRT));
}

static void map_exp(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_EXP));
}

static void map_log(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_LOG));
}

static void map_softplus(const struct element_block *block,
                         const struct element_parameters *values) {
    map(block, values, unary(UNARY_SOFTPLUS));
}

static void map_erf(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_ERF));
}

static void map_gelu(const struct element_block *block, const struct element_parameters *values) {
    map(block, values, unary(UNARY_GELU));
}

static void map_approximate_gelu(const struct element_block *block,
                                 const struct element_parameters *values) {
    map(block, values, unary(UNARY_APPROXIMATE_GELU));
}

static void map_quantize(const struct element_block *block,
                         const struct element_parameters *values) {
    map(block, values, unary(UNARY_QUANTIZE));
}

static void map_dequantize(const struct element_block *block,
                           const struct element_parameters *values) {
    map(block, values, unary(UNARY_DEQUANTIZE));
}

const struct elementwise ISA_SYMBOL(elementwise) = {
    .binary[BINARY_SUM] = {map_sum_floats, map_sum_bytes},
    .binary[BINARY_PRODUCT] = {map_product_floats, map_product_bytes},
    .binary[BINARY_PRELU] = {map_prelu_floats, map_prelu_bytes},
    .binary[BINARY_SQUARED_SUM] = {map_squared_sum_floats, map_squared_sum_bytes},
    .binary[BINARY_MAXIMUM] = {map_maximum_floats, map_maximum_bytes},
    .binary[BINARY_MINIMUM] = {map_minimum_floats, map_minimum_bytes},
    .binary[BINARY_QUOTIENT] = {map_quotient_floats, NULL},
    .unary[UNARY_CLAMP] = map_clamp,
    .unary[UNARY_LEAKY_RELU] = map_leaky_relu,
    .unary[UNARY_ELU] = map_elu,
    .unary[UNARY_HARD_SWISH] = map_hard_swish,
    .unary[UNARY_LOGISTIC] = map_logistic,
    .unary[UNARY_SWISH] = map_swish,
    .unary[UNARY_TANH] = map_tanh,
    .unary[UNARY_ABS] = map_abs,
    .unary[UNARY_NEG] = map_neg,
    .unary[UNARY_SQUARE] = map_square,
    .unary[UNARY_SQRT] = map_sqrt,
    .unary[UNARY_RSQRT] = map_rsqrt,
    .unary[UNARY_EXP] = map_exp,
    .unary[UNARY_LOG] = map_log,
    .unary[UNARY_SOFTPLUS] = map_softplus,
    .unary[UNARY_ERF] = map_erf,
    .unary[UNARY_GELU] = map_gelu,
    .unary[UNARY_APPROXIMATE_GELU] = map_approximate_gelu,
    .unary[UNARY_QUANTIZE] = map_quantize,
    .unary[UNARY_DEQUANTIZE] = map_dequantize,
};
