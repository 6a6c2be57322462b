// softmax and log_softmax over the last axis. Qm.n is a number with m bits before the point and n
// after it.
#include "ops/softmax.h"

#include <math.h>

#include "ops/curve.h"
#include "ops/elementary.h"
#include "ops/fields.h"
#include "ops/operators.h"
#include "ops/q31.h"

enum {
    SUM_BITS = 19,      // terms, which are Q0.31, are summed in Q12.19
    LOGARITHM_BITS = 4, // 8-bit logarithms are Q4.4
};

// Converters give the output a scale of 1/256 or 1/255, which the kernel does not tell apart.
static const float output_scale_tolerance = 0.005F;

// The input of an int16 kernel's exp is cut off this far below zero.
static const double int16_exp_range = 10;

// ---- Checks ----

static tarsia_status check_output_encoding(const struct operator_call *call, int32_t steps_in_one,
                                           int32_t zero_point, tarsia_error *error) {
    const struct encoding output = encoding_of(call->outputs[0].tensor);
    if (fabsf(output.scale * (float)steps_in_one - 1) > output_scale_tolerance ||
        output.zero_point != zero_point) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected the output to have scale 1/%d and zero point %d, found %g and %d",
                    (int)steps_in_one, (int)zero_point, output.scale, (int)output.zero_point);
    }
    return TARSIA_OK;
}

static tarsia_status infer_rows(const struct operator_call *call, bool is_supported,
                                tarsia_shape *shapes, tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    if (!is_supported) {
        return fail_unsupported_types(call, error);
    }
    if (input->type != TARSIA_FLOAT32) {
        TRY(check_steps(input, "the input", error));
        TRY(check_steps(call->outputs[0].tensor, "the output", error));
    }
    shapes[0] = input->shape;
    return check_axis(-1, input->shape.rank, error);
}

static tarsia_status infer_softmax(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const struct softmax_attributes *attributes = call->attributes;
    const tarsia_type from = call->inputs[0].tensor->type;
    const tarsia_type to = call->outputs[0].tensor->type;
    const bool keeps_type = from == to && is_among(from, TYPES_FLOAT_OR_8_BIT | NUMBERS_INT16);
    TRY(infer_rows(call, keeps_type || (is_8_bit(from) && to == TARSIA_INT16), shapes, error));
    TRY(check_finite(attributes->beta, "beta", error));
    if (from == TARSIA_FLOAT32) {
        return TARSIA_OK;
    }
    if (attributes->beta < 0) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected a beta of at least 0 on quantised tensors, found %g",
                    attributes->beta);
    }
    if (from == TARSIA_INT16) {
        return check_output_encoding(call, -INT16_MIN, 0, error);
    }
    const struct encoding output = steps_encoding(call->outputs[0].tensor, 0);
    return check_output_encoding(call, output.highest - output.lowest + 1, output.lowest, error);
}

static tarsia_status infer_log_softmax(const struct operator_call *call, tarsia_shape *shapes,
                                       tarsia_error *error) {
    const tarsia_tensor *output = call->outputs[0].tensor;
    TRY(infer_rows(call,
                   call->inputs[0].tensor->type == output->type &&
                       has_type(output, TYPES_FLOAT_OR_8_BIT),
                   shapes, error));
    if (output->type == TARSIA_FLOAT32) {
        return TARSIA_OK;
    }
    return check_output_encoding(call, 1 << LOGARITHM_BITS, encoding_of(output).highest, error);
}

// ---- Floats ----

static void float_row(const struct softmax_rows *softmax, const void *input, void *output) {
    const float *values = input;
    float *results = output;
    // Subtracting the value whose term is largest keeps every term at most 1.
    float peak = values[0];
    for (size_t index = 1; index < softmax->depth; index++) {
        if (softmax->beta < 0 ? values[index] < peak : values[index] > peak) {
            peak = values[index];
        }
    }
    double sum = 0;
    // The sum less 1, with the terms of 1 kept apart so that they round no small term away.
    double wholes = -1;
    double fractions = 0;
    for (size_t index = 0; index < softmax->depth; index++) {
        const float argument = (values[index] - peak) * softmax->beta;
        const float term = expf(argument);
        results[index] = softmax->is_logarithm ? argument : term;
        sum += term;
        wholes += term == 1;
        fractions += term == 1 ? 0 : term;
    }
    const float logarithm = (float)log1p(wholes + fractions);
    for (size_t index = 0; index < softmax->depth; index++) {
        results[index] =
            softmax->is_logarithm ? results[index] - logarithm : results[index] / (float)sum;
    }
}

// ---- 8-bit inputs ----

// Further down, the argument might not fit Q5.26, and the term is too small to count.
static bool is_negligible(const struct softmax_rows *softmax, int64_t steps) {
    return (double)steps > ldexp(31, EXP_ARGUMENT_BITS - softmax->to_argument.exponent);
}

static void tabulate_terms(struct softmax_rows *softmax) {
    const double step_size = (double)softmax->beta * softmax->input.scale;
    softmax->to_argument = multiplier_of(fmin(ldexp(step_size, EXP_ARGUMENT_BITS), INT32_MAX));
    for (int32_t steps = 0; steps < BYTE_VALUES; steps++) {
        const int64_t argument = multiplier_apply(softmax->to_argument, -steps);
        softmax->terms[steps] =
            is_negligible(softmax, steps) ? 0 : (int32_t)q31_exp_of_negative(-argument);
    }
}

struct byte_row {
    const uint8_t *bytes;
    int64_t peak;
    int64_t sum;
};

static int64_t steps_below(const struct softmax_rows *softmax, const struct byte_row *row,
                           size_t index) {
    return row->peak - stored_value(&softmax->input, row->bytes[index]);
}

static struct byte_row survey(const struct softmax_rows *softmax, const uint8_t *bytes) {
    struct byte_row row = {.bytes = bytes, .peak = softmax->input.lowest};
    for (size_t index = 0; index < softmax->depth; index++) {
        row.peak = max_int(row.peak, stored_value(&softmax->input, bytes[index]));
    }
    for (size_t index = 0; index < softmax->depth; index++) {
        row.sum += rounding_shift(softmax->terms[steps_below(softmax, &row, index)], 31 - SUM_BITS);
    }
    return row;
}

static void byte_row(const struct softmax_rows *softmax, const void *input, void *output) {
    const struct byte_row row = survey(softmax, input);
    const bool is_wide = softmax->output_type == TARSIA_INT16;
    int sum_width = 0;
    const double mantissa = frexp((double)row.sum, &sum_width);
    const int64_t reciprocal = q31_half_reciprocal((int64_t)ldexp(mantissa, 31));
    const int32_t shift = (sum_width - 1 - SUM_BITS) + (31 - (is_wide ? 16 : 8));
    for (size_t index = 0; index < softmax->depth; index++) {
        const int32_t term = softmax->terms[steps_below(softmax, &row, index)];
        const int64_t steps = rounding_shift(q31_product(reciprocal, term), shift);
        if (is_wide) {
            ((int16_t *)output)[index] = (int16_t)min_int(INT16_MIN + steps, INT16_MAX);
        } else {
            ((uint8_t *)output)[index] =
                (uint8_t)min_int(softmax->input.lowest + steps, softmax->input.highest);
        }
    }
}

static void byte_logarithm_row(const struct softmax_rows *softmax, const void *input,
                               void *output) {
    const struct byte_row row = survey(softmax, input);
    // The sum of more than 4,096 terms gives up its last bits.
    const int32_t excess = (int32_t)max_int(bit_width(row.sum) - 31, 0);
    const int64_t logarithm = q31_logarithm(row.sum >> excess, SUM_BITS - excess);
    for (size_t index = 0; index < softmax->depth; index++) {
        const int64_t steps = steps_below(softmax, &row, index);
        const int64_t result =
            rounding_shift(multiplier_apply(softmax->to_argument, -steps) - logarithm,
                           EXP_ARGUMENT_BITS - LOGARITHM_BITS);
        const int64_t stored = clamp_int(softmax->input.highest + result, softmax->input.lowest,
                                         softmax->input.highest);
        ((uint8_t *)output)[index] =
            (uint8_t)(is_negligible(softmax, steps) ? softmax->input.lowest : stored);
    }
}

// ---- int16 inputs, whose exp and reciprocal are interpolated in tables of Q0.15 ----

static double reciprocal_of(double value) {
    return 1 / value;
}

static void tabulate(double (*function)(double), double lowest, double highest, int16_t *table) {
    const int32_t intervals = RULE_TABLE_ENTRIES - 1;
    const double step = (highest - lowest) / intervals;
    const double one = -INT16_MIN;
    double start = function(lowest) * one;
    for (int32_t index = 0; index < intervals; index++) {
        const double end = function(lowest + (index + 1) * step) * one;
        table[index] =
            curve_entry(start, function(lowest + (index + 0.5) * step) * one, end, false);
        start = end;
    }
    table[intervals] = (int16_t)min_int(round_to_int32(start), INT16_MAX);
}

static void int16_row(const struct softmax_rows *softmax, const void *input, void *output) {
    const int16_t *values = input;
    int16_t *results = output;
    int64_t peak = INT16_MIN;
    for (size_t index = 0; index < softmax->depth; index++) {
        peak = max_int(peak, values[index]);
    }
    int64_t sum = 0;
    for (size_t index = 0; index < softmax->depth; index++) {
        const int64_t argument = multiplier_apply(softmax->to_argument, values[index] - peak);
        results[index] = (int16_t)curve_interpolate(softmax->exponentials,
                                                    max_int(argument + INT16_MAX, INT16_MIN));
        sum += results[index];
    }
    // The sum's mantissa, from 1 to 2 in Q1.16, is moved to the range of an int16.
    const int32_t width = bit_width(sum);
    const int64_t mantissa = rounding_shift(sum << 17, width);
    const int64_t reciprocal = curve_interpolate(
        softmax->reciprocals, min_int(mantissa - (UINT16_MAX + 1) + INT16_MIN, INT16_MAX));
    for (size_t index = 0; index < softmax->depth; index++) {
        results[index] =
            (int16_t)min_int(rounding_shift(results[index] * reciprocal, width - 1), INT16_MAX);
    }
}

// ---- Descriptors ----

void softmax_prepare(const struct operator_call *call, bool is_logarithm,
                     struct softmax_rows *softmax) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    *softmax = (struct softmax_rows){
        .is_logarithm = is_logarithm,
        .beta = is_logarithm ? 1 : ((const struct softmax_attributes *)call->attributes)->beta,
        .depth = (size_t)input->shape.dimensions[input->shape.rank - 1],
        .output_type = call->outputs[0].tensor->type,
        .input = encoding_of(input),
    };
    if (is_8_bit(input->type)) {
        tabulate_terms(softmax);
    } else if (input->type == TARSIA_INT16) {
        softmax->to_argument = multiplier_of((double)softmax->input.scale * softmax->beta /
                                             (int16_exp_range / UINT16_MAX));
        tabulate(portable_exp, -int16_exp_range, 0, softmax->exponentials);
        tabulate(reciprocal_of, 1, 2, softmax->reciprocals);
    }
}

void softmax_run(const struct softmax_rows *softmax, const struct operator_call *call) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    void (*compute)(const struct softmax_rows *, const void *, void *) =
        input->type == TARSIA_INT16 ? int16_row : float_row;
    if (is_8_bit(input->type)) {
        compute = softmax->is_logarithm ? byte_logarithm_row : byte_row;
    }
    const unsigned char *source = call->inputs[0].data;
    unsigned char *destination = call->outputs[0].data;
    const size_t count = tarsia_shape_elements(&input->shape);
    for (size_t first = 0; first < count; first += softmax->depth) {
        compute(softmax, source + first * tarsia_type_bytes(input->type),
                destination + first * tarsia_type_bytes(softmax->output_type));
    }
}

static tarsia_status run_rows(const struct operator_call *call, bool is_logarithm) {
    struct softmax_rows softmax;
    softmax_prepare(call, is_logarithm, &softmax);
    softmax_run(&softmax, call);
    return TARSIA_OK;
}

static tarsia_status run_softmax(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return run_rows(call, false);
}

static tarsia_status run_log_softmax(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return run_rows(call, true);
}

static const struct attribute_field fields[] = {
    REAL_FIELD(softmax_attributes, beta, 1),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_softmax = {
    .name = "softmax",
    .manual = {"input, over its last axis", "float32, quantised; also int8 or uint8 to int16"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .fields = fields,
    .attribute_bytes = sizeof(struct softmax_attributes),
    .infer = infer_softmax,
    .run = run_softmax,
    .input_rows = matching_rows,
};

const struct operator_descriptor operator_log_softmax = {
    .name = "log_softmax",
    .manual = {"input, over its last axis", "float32, int8, uint8"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer_log_softmax,
    .run = run_log_softmax,
    .input_rows = matching_rows,
};
