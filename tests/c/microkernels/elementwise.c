// Functions of one or two inputs, and look-up tables.
#include <float.h>
#include <math.h>

#include "arguments.h"
#include "base/compiler.h"
#include "checks.h"

enum {
    // These kernels take one pixel at a time.
    MOST_MAPPED_PIXELS = 5,
    TABLE_ENTRIES = 256,
};

// What kernels/common/functions.h promises.
static const float function_tolerance = 1e-6F;
static const float gelu_tolerance = 3e-5F;

struct element_case {
    struct element_block block;
    struct element_parameters parameters;
    struct grid inputs[2];
    struct grid output;
};

static struct element_case choose_output(struct trial *trial, enum element_kind kind) {
    const size_t pixel_count = trial_count(trial, "pixels", MOST_MAPPED_PIXELS, MOST_MAPPED_PIXELS);
    const size_t channel_count =
        trial_count(trial, "channels", MOST_CHANNELS, (size_t)4 * TYPICAL_CHANNELS);
    const struct grid output = grid_make(trial, kind, pixel_count, channel_count);
    return (struct element_case){
        .block = {.output = output.data,
                  .output_stride = output.stride,
                  .pixel_count = pixel_count,
                  .channel_count = channel_count},
        .parameters.output_coding = choose_output_coding(trial, kind),
        .output = output,
    };
}

static void choose_input(struct trial *trial, struct element_case *map, size_t index,
                         enum element_kind kind, bool may_be_scalar) {
    struct element_input *input = &map->block.inputs[index];
    struct grid *grid = &map->inputs[index];
    if (kind == map->output.kind && trial_chance(trial, "an input is the output", 4)) {
        *grid = map->output;
        input->pixel_stride = grid->stride;
    } else {
        const bool repeats = trial_chance(trial, "an input repeats one pixel", 5);
        input->is_scalar = may_be_scalar && trial_chance(trial, "an input is scalar", 5);
        *grid = grid_make(trial, kind, repeats ? 1 : map->block.pixel_count,
                          input->is_scalar ? 1 : map->block.channel_count);
        input->pixel_stride = repeats ? 0 : grid->stride;
    }
    input->data = grid->data;
    map->parameters.input_codings[index] = choose_input_coding(trial);
}

static float input_value(const struct element_case *map, size_t index, size_t pixel,
                         size_t channel) {
    const struct element_input *input = &map->block.inputs[index];
    return grid_load(&map->inputs[index], input->pixel_stride == 0 ? 0 : pixel,
                     input->is_scalar ? 0 : channel, map->parameters.input_codings[index]);
}

static float awkward_float(struct trial *trial) {
    static const float special[] = {NAN, INFINITY, FLT_MAX, 0, 1e-30F, 3, 87, 89, 1e10F};
    struct random *random = &trial->random;
    const float sign = random_chance(random, 2) ? 1 : -1;
    if (random_chance(random, 4)) {
        return sign * special[trial_index(trial, COUNT_OF(special))];
    }
    return sign * exp2f(random_real(random, -12, 7));
}

// Replaces half of the floats with ones of any size.
static void add_awkward_floats(struct trial *trial, const struct grid *grid) {
    if (grid->kind != ELEMENTS_FLOAT || trial->is_timed) {
        return;
    }
    for (size_t pixel = 0; pixel < grid->pixel_count; pixel++) {
        for (size_t channel = 0; channel < grid->channel_count; channel++) {
            if (random_chance(&trial->random, 2)) {
                grid_store(grid, pixel, channel, awkward_float(trial), unbounded);
            }
        }
    }
}

static void run(struct trial *trial, element_function *function, const struct element_case *map) {
    while (trial_repeats(trial, map->block.pixel_count * map->block.channel_count)) {
        function(&map->block, &map->parameters);
    }
}

static float naive_binary(enum binary_function function, const float factors[2], float first,
                          float second) {
    switch (function) {
    case BINARY_SUM:
        return first * factors[0] + second * factors[1];
    case BINARY_PRODUCT:
        return first * second * factors[0];
    case BINARY_PRELU:
        return first < 0 ? first * second * factors[1] : first * factors[0];
    case BINARY_SQUARED_SUM: {
        const float sum = first * factors[0] + second * factors[1];
        return sum * sum;
    }
    case BINARY_MAXIMUM:
        return first > second ? first : second;
    case BINARY_MINIMUM:
        return first < second ? first : second;
    case BINARY_QUOTIENT:
        return first / second;
    case BINARY_FUNCTIONS:
        break;
    }
    return NAN;
}

void check_binary(struct trial *trial) {
    const enum binary_function function = trial->function;
    struct element_case map = choose_output(trial, trial->kind);
    float *factors = map.parameters.factors;
    for (size_t index = 0; index < 2; index++) {
        choose_input(trial, &map, index, trial->kind, true);
        add_awkward_floats(trial, &map.inputs[index]);
        // A product of two bytes needs a small factor to fit a byte again.
        const bool scales_product = function == (index == 0 ? BINARY_PRODUCT : BINARY_PRELU);
        factors[index] = choose_factor(trial, scales_product ? 1.0F / 64 : 1);
    }
    const bool is_real = trial->kind == ELEMENTS_FLOAT;
    if (is_real) {
        factors[0] = factors[1] = 1;
    }
    if (is_real && function == BINARY_PRELU) {
        map.parameters.output_coding = unbounded;
    }
    if (!is_real || function == BINARY_SUM || function == BINARY_SQUARED_SUM) {
        factors[1] *= trial_chance(trial, "the second factor is negative", 3) ? -1 : 1;
    }

    const struct grid expected = grid_copy(trial, &map.output);
    for (size_t pixel = 0; pixel < expected.pixel_count; pixel++) {
        for (size_t channel = 0; channel < expected.channel_count; channel++) {
            const float result =
                naive_binary(function, factors, input_value(&map, 0, pixel, channel),
                             input_value(&map, 1, pixel, channel));
            grid_store(&expected, pixel, channel, result, map.parameters.output_coding);
        }
    }
    run(trial, trial->kernels->elementwise->binary[function][trial->kind], &map);
    assert_grids_equal(&map.output, &expected);
}

static float naive_unary(enum unary_function function, float factor, float value) {
    const double precise = value;
    switch (function) {
    case UNARY_CLAMP:
        return value;
    case UNARY_LEAKY_RELU:
        return value < 0 ? value * factor : value;
    case UNARY_ELU:
        return value < 0 ? (float)expm1(precise) : value;
    case UNARY_HARD_SWISH:
        return (float)(precise * fmin(fmax(precise + 3, 0), 6) / 6);
    case UNARY_LOGISTIC:
        return (float)(1 / (1 + exp(-precise)));
    case UNARY_SWISH:
        return (float)(precise / (1 + exp(-precise)));
    case UNARY_TANH:
        return (float)tanh(precise);
    case UNARY_ABS:
        return fabsf(value);
    case UNARY_NEG:
        return -value;
    case UNARY_SQUARE:
        return value * value;
    case UNARY_SQRT:
        return sqrtf(value);
    case UNARY_RSQRT:
        return 1 / sqrtf(value);
    case UNARY_EXP:
        return (float)exp(precise);
    case UNARY_LOG:
        return (float)log(precise);
    case UNARY_SOFTPLUS:
        return (float)(precise > 40 ? precise : log1p(exp(precise)));
    case UNARY_ERF:
        return (float)erf(precise);
    case UNARY_GELU:
        return (float)(precise / 2 * erfc(-precise / sqrt(2)));
    case UNARY_APPROXIMATE_GELU:
        return (float)(precise /
                       (1 + exp(-sqrt(8 / acos(-1)) * (precise + 0.044715 * pow(precise, 3)))));
    case UNARY_QUANTIZE:
        return isnan(value) ? 0 : value / factor;
    case UNARY_DEQUANTIZE:
        return value * factor;
    case UNARY_FUNCTIONS:
        break;
    }
    return NAN;
}

static bool is_gated(enum unary_function function) {
    return function == UNARY_GELU || function == UNARY_APPROXIMATE_GELU || function == UNARY_SWISH;
}

static float tolerance_of(enum unary_function function) {
    if (is_gated(function)) {
        return gelu_tolerance;
    }
    const bool is_approximate = function == UNARY_ELU || function == UNARY_HARD_SWISH ||
                                function == UNARY_LOGISTIC || function == UNARY_TANH ||
                                function == UNARY_EXP || function == UNARY_LOG ||
                                function == UNARY_SOFTPLUS || function == UNARY_ERF;
    return is_approximate ? function_tolerance : 0;
}

// Of an input times a gate: like any other number a subnormal gate may count as zero.
static void remove_subnormal_gates(enum unary_function function, const struct grid *grid) {
    for (size_t pixel = 0; pixel < grid->pixel_count; pixel++) {
        for (size_t channel = 0; channel < grid->channel_count; channel++) {
            float *value = grid_at(grid, pixel, channel);
            if (fpclassify(naive_unary(function, 0, *value) / *value) == FP_SUBNORMAL) {
                *value /= 2;
            }
        }
    }
}

void check_unary(struct trial *trial) {
    const enum unary_function function = trial->function;
    struct element_case map =
        choose_output(trial, function == UNARY_QUANTIZE ? ELEMENTS_BYTE : ELEMENTS_FLOAT);
    choose_input(trial, &map, 0, trial->kind, true);
    add_awkward_floats(trial, &map.inputs[0]);
    if (is_gated(function)) {
        remove_subnormal_gates(function, &map.inputs[0]);
    }
    const float factor = choose_factor(trial, 1);
    map.parameters.factors[0] = factor;

    const bool clamps = function == UNARY_CLAMP || function == UNARY_QUANTIZE;
    const struct output_coding coding = clamps ? map.parameters.output_coding : unbounded;
    const struct grid expected = grid_copy(trial, &map.output);
    for (size_t pixel = 0; pixel < expected.pixel_count; pixel++) {
        for (size_t channel = 0; channel < expected.channel_count; channel++) {
            const float result =
                naive_unary(function, factor, input_value(&map, 0, pixel, channel));
            grid_store(&expected, pixel, channel, result, coding);
        }
    }
    run(trial, trial->kernels->elementwise->unary[function], &map);
    assert_grids_close(&map.output, &expected, tolerance_of(function));
}

void check_lookup(struct trial *trial) {
    struct element_case map = choose_output(trial, ELEMENTS_BYTE);
    choose_input(trial, &map, 0, ELEMENTS_BYTE, false);
    map.parameters.input_codings[0] = (struct input_coding){0, 0};
    const uint8_t *table = trial_buffer(trial, TABLE_ENTRIES, GUARD_AFTER);
    map.parameters.table = table;

    const struct grid expected = grid_copy(trial, &map.output);
    for (size_t pixel = 0; pixel < expected.pixel_count; pixel++) {
        uint8_t *bytes = grid_at(&expected, pixel, 0);
        for (size_t channel = 0; channel < expected.channel_count; channel++) {
            bytes[channel] = table[(size_t)input_value(&map, 0, pixel, channel)];
        }
    }
    run(trial, trial->kernels->lookup->translate, &map);
    assert_grids_equal(&map.output, &expected);
}
