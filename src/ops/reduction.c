// Sums, means, products and extremes over any axes.
#include <float.h>
#include <math.h>

#include "ops/elementary.h"
#include "ops/fields.h"
#include "ops/operators.h"
#include "ops/reduced.h"

enum reducer {
    MEAN,
    SUM,
    PRODUCT,
    MAXIMUM,
    MINIMUM,
};

enum {
    REDUCED_TYPES = NUMBERS_FLOAT | NUMBERS_INTEGER | NUMBERS_BOOL
};

// ---- Checks ----

static tarsia_status infer_over(const struct operator_call *call, unsigned types,
                                tarsia_shape *shapes, tarsia_error *error) {
    const struct reduction_attributes *attributes = call->attributes;
    TRY(check_uniform_type(call, 1, (enum type_set)types, error));
    TRY(check_index_type(call->inputs[1].tensor, "the axes", error));
    return infer_reduced_shape(call, attributes->keep_dimensions != 0, &shapes[0], error);
}

static tarsia_status infer_extreme(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    return infer_over(call, REDUCED_TYPES, shapes, error);
}

static tarsia_status infer_logic(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    return infer_over(call, NUMBERS_BOOL, shapes, error);
}

static tarsia_status infer_total(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    const tarsia_tensor *output = call->outputs[0].tensor;
    TRY(infer_over(call, REDUCED_TYPES, shapes, error));
    if (!holds_steps(input) && !holds_steps(output)) {
        return TARSIA_OK;
    }
    TRY(check_steps(input, "the input", error));
    TRY(check_steps(output, "the output", error));
    return check_rescaling(scale_ratio(input, output), error);
}

// ---- Floats ----

// By default an extreme starts from the largest float, as in LiteRT.
static double reduce_reals(struct reduction *reduction, enum reducer reducer, bool from_infinity) {
    const double finite = reduction->input.type == TARSIA_FLOAT64 ? DBL_MAX : FLT_MAX;
    const double largest = from_infinity ? INFINITY : finite;
    const double starts[] = {[PRODUCT] = 1, [MAXIMUM] = -largest, [MINIMUM] = largest};
    double result = starts[reducer];
    struct strand terms;
    for (size_t count = 0; (count = next_terms(reduction, &terms)) > 0;) {
        double values[NUMBER_BATCH];
        load_reals(terms, count, values);
        for (size_t index = 0; index < count; index++) {
            const double value = values[index];
            if (reducer == MEAN || reducer == SUM) {
                result += value;
            } else if (reducer == PRODUCT) {
                result *= value;
            } else if (reducer == MAXIMUM ? value > result : value < result) {
                result = value;
            }
        }
    }
    if (reducer != MEAN) {
        return result;
    }
    return reduction->count == 0 ? NAN : result / (double)reduction->count;
}

// ---- Integers, whose sums and products wrap ----

static int64_t integer_start(tarsia_type type, enum reducer reducer) {
    if (reducer != MAXIMUM && reducer != MINIMUM) {
        return reducer == PRODUCT;
    }
    const int64_t highest = INT64_MAX >> (64 - tarsia_type_bytes(type) * CHAR_BIT);
    if (is_among(type, NUMBERS_BOOL | TYPE_BIT(TARSIA_UINT8) | TYPE_BIT(TARSIA_UINT16) |
                           TYPE_BIT(TARSIA_UINT32))) {
        return reducer == MAXIMUM ? 0 : 2 * highest + 1;
    }
    return reducer == MAXIMUM ? -highest - 1 : highest;
}

static int64_t reduce_integers(struct reduction *reduction, enum reducer reducer) {
    int64_t result = integer_start(reduction->input.type, reducer);
    struct strand terms;
    for (size_t count = 0; (count = next_terms(reduction, &terms)) > 0;) {
        int64_t values[NUMBER_BATCH];
        load_integers(terms, count, values);
        for (size_t index = 0; index < count; index++) {
            const int64_t value = values[index];
            if (reducer == MEAN || reducer == SUM) {
                result = (int64_t)((uint64_t)result + (uint64_t)value);
            } else if (reducer == PRODUCT) {
                result = (int64_t)((uint64_t)result * (uint64_t)value);
            } else {
                result = reducer == MAXIMUM ? max_int(result, value) : min_int(result, value);
            }
        }
    }
    return reducer == MEAN && reduction->count > 0 ? result / reduction->count : result;
}

// ---- Quantised sums, means and products ----

struct rescaling {
    struct encoding input;
    struct encoding output;
    struct multiplier multiplier;
};

// Folds the division by `count` into the multiplier, truncating its fraction.
static struct multiplier divide_multiplier(struct multiplier multiplier, int64_t count) {
    const int32_t shift = (int32_t)min_int(ilogb((double)count), 31 + multiplier.exponent);
    return (struct multiplier){(int32_t)(((int64_t)multiplier.fraction << shift) / count),
                               multiplier.exponent - shift};
}

static struct rescaling rescaling_of(const struct operator_call *call, enum reducer reducer,
                                     int64_t count) {
    struct rescaling rescaling = {.input = steps_encoding(call->inputs[0].tensor, 0),
                                  .output = steps_encoding(call->outputs[0].tensor, 0)};
    double output_scale = rescaling.output.scale;
    // A product is rescaled after each factor, by an equal share of the whole.
    if (reducer == PRODUCT && count > 1) {
        output_scale = portable_exp(portable_log(output_scale) / (double)count);
    }
    rescaling.multiplier = multiplier_of(rescaling.input.scale / output_scale);
    if (reducer == MEAN && count > 0) {
        rescaling.multiplier = divide_multiplier(rescaling.multiplier, count);
    }
    return rescaling;
}

static int64_t quantized_sum(struct reduction *reduction, const struct rescaling *rescaling) {
    int64_t steps =
        reduce_integers(reduction, SUM) - rescaling->input.zero_point * reduction->count;
    if (reduction->count == 0) {
        return 0;
    }
    struct multiplier multiplier = rescaling->multiplier;
    // Only a sum of very many elements is too wide for the multiplier.
    for (; steps < INT32_MIN || steps > INT32_MAX; steps /= 2) {
        multiplier.exponent++;
    }
    return quantize_steps(&rescaling->output, multiplier_apply(multiplier, steps));
}

// For a value of up to 48 bits, which leaves room for only 15 of the multiplier's.
static int64_t rescale_wide(struct multiplier multiplier, int64_t value) {
    const int64_t fraction = min_int(rounding_shift(multiplier.fraction, 16), INT16_MAX);
    const int32_t bits = 15 - multiplier.exponent;
    if (bits <= 0) {
        return saturating_shift(clamp_int(value * fraction, INT32_MIN, INT32_MAX), -bits);
    }
    return clamp_int(rounding_product(value, fraction, bits), INT32_MIN, INT32_MAX);
}

static int64_t quantized_product(struct reduction *reduction, const struct rescaling *rescaling) {
    int64_t product = 1;
    bool is_first = true;
    struct strand terms;
    for (size_t count = 0; (count = next_terms(reduction, &terms)) > 0;) {
        int64_t values[NUMBER_BATCH];
        load_integers(terms, count, values);
        for (size_t index = 0; index < count; index++) {
            const int64_t steps = values[index] - rescaling->input.zero_point;
            product = is_first ? steps : rescale_wide(rescaling->multiplier, product * steps);
            is_first = false;
        }
    }
    return is_first
               ? quantize_real(&rescaling->output, 1)
               : quantize_steps(&rescaling->output, rescale_wide(rescaling->multiplier, product));
}

// ---- Descriptors ----

static tarsia_status reduce(const struct operator_call *call, enum reducer reducer) {
    const struct reduction_attributes *attributes = call->attributes;
    const tarsia_tensor *output = call->outputs[0].tensor;
    struct reduction reduction = reduction_of(call);
    const bool is_quantized = holds_steps(output) && reducer != MAXIMUM && reducer != MINIMUM;
    const struct rescaling rescaling =
        is_quantized ? rescaling_of(call, reducer, reduction.count) : (struct rescaling){0};
    const size_t count = tarsia_shape_elements(&output->shape);
    for (size_t index = 0; index < count; index++) {
        void *place =
            (unsigned char *)call->outputs[0].data + index * tarsia_type_bytes(output->type);
        if (is_among(output->type, NUMBERS_FLOAT)) {
            const double result = reduce_reals(&reduction, reducer, attributes->from_infinity != 0);
            store_reals(output->type, place, 1, &result);
            continue;
        }
        int64_t result = 0;
        if (!is_quantized) {
            result = reduce_integers(&reduction, reducer);
        } else if (reducer == PRODUCT) {
            result = quantized_product(&reduction, &rescaling);
        } else {
            result = quantized_sum(&reduction, &rescaling);
        }
        store_integers(output->type, place, 1, &result);
    }
    return TARSIA_OK;
}

static tarsia_status run_mean(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return reduce(call, MEAN);
}

static tarsia_status run_sum(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return reduce(call, SUM);
}

static tarsia_status run_product(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return reduce(call, PRODUCT);
}

static tarsia_status run_maximum(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return reduce(call, MAXIMUM);
}

static tarsia_status run_minimum(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return reduce(call, MINIMUM);
}

static const struct attribute_field fields[] = {
    FLAG_FIELD(reduction_attributes, keep_dimensions),
    END_OF_FIELDS,
};

static const struct attribute_field extreme_fields[] = {
    FLAG_FIELD(reduction_attributes, keep_dimensions),
    FLAG_FIELD(reduction_attributes, from_infinity),
    END_OF_FIELDS,
};

#define REDUCTION(word, types, field_list, infer_function, run_function)                           \
    {                                                                                              \
        .name = #word, .manual = {"input, **axes**", types}, .min_inputs = 2, .max_inputs = 2,     \
        .output_count = 1, .static_inputs = INPUT_BIT(1), .fields = (field_list),                  \
        .attribute_bytes = sizeof(struct reduction_attributes), .infer = (infer_function),         \
        .run = (run_function)                                                                      \
    }

const struct operator_descriptor operator_mean =
    REDUCTION(mean, "floats, integers, quantised", fields, infer_total, run_mean);
const struct operator_descriptor operator_sum =
    REDUCTION(sum, "floats, integers, quantised, bool", fields, infer_total, run_sum);
const struct operator_descriptor operator_reduce_prod =
    REDUCTION(reduce_prod, "floats, integers, quantised, bool", fields, infer_total, run_product);
const struct operator_descriptor operator_reduce_max = REDUCTION(
    reduce_max,
    "floats, integers, bool; floats start from the largest finite one, unless `from_infinity`",
    extreme_fields, infer_extreme, run_maximum);
const struct operator_descriptor operator_reduce_min = REDUCTION(
    reduce_min,
    "floats, integers, bool; floats start from the largest finite one, unless `from_infinity`",
    extreme_fields, infer_extreme, run_minimum);
const struct operator_descriptor operator_reduce_any =
    REDUCTION(reduce_any, "bool", fields, infer_logic, run_maximum);
const struct operator_descriptor operator_reduce_all =
    REDUCTION(reduce_all, "bool", fields, infer_logic, run_minimum);
