// cast, the parts of complex numbers, and zeros_like.
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/float16.h"
#include "ops/elementwise.h"

enum {
    CAST_TYPES =
        NUMBERS_FLOAT | NUMBERS_COMPLEX | NUMBERS_INTEGER | NUMBERS_BOOL | TYPE_BIT(TARSIA_UINT64)
};

static tarsia_type part_type(tarsia_type type) {
    return type == TARSIA_COMPLEX64 ? TARSIA_FLOAT32 : TARSIA_FLOAT64;
}

// Part 0 is the real one, and part 1 the imaginary.
static void load_parts(struct strand source, size_t part, size_t count, double *values) {
    const struct strand parts = {part_type(source.type), source.data, 1};
    load_reals((struct strand){parts.type, strand_after(parts, part).data, 2 * source.stride},
               count, values);
}

// ---- cast ----

// Rounds towards zero and saturates; NaN gives 0.
static void store_truncated(tarsia_type type, void *output, size_t count, const double *values) {
    const bool is_unsigned = type == TARSIA_UINT8 || type == TARSIA_UINT16 ||
                             type == TARSIA_UINT32 || type == TARSIA_UINT64;
    const uint64_t highest = UINT64_MAX >> (64 - tarsia_type_bytes(type) * CHAR_BIT + !is_unsigned);
    const double lowest = is_unsigned ? 0 : -(double)highest - 1;
    int64_t results[NUMBER_BATCH];
    for (size_t index = 0; index < count; index++) {
        const double value = values[index];
        if (type == TARSIA_BOOL) {
            results[index] = value != 0;
        } else if (value >= (double)highest) {
            results[index] = (int64_t)highest;
        } else if (value > 0) {
            results[index] = (int64_t)(uint64_t)value;
        } else {
            results[index] = isnan(value) ? 0 : (int64_t)(value < lowest ? lowest : value);
        }
    }
    store_integers(type, output, count, results);
}

static void store_cast(const struct element_rule *rule, const struct element_run *run,
                       const double *values) {
    if (is_among(rule->output_type, NUMBERS_FLOAT)) {
        store_reals(rule->output_type, run->output, run->count, values);
    } else if (is_among(rule->output_type, NUMBERS_COMPLEX)) {
        double imaginary[NUMBER_BATCH] = {0};
        if (is_among(run->inputs[0].type, NUMBERS_COMPLEX)) {
            load_parts(run->inputs[0], 1, run->count, imaginary);
        }
        double pairs[2 * NUMBER_BATCH];
        for (size_t index = 0; index < run->count; index++) {
            pairs[2 * index] = values[index];
            pairs[2 * index + 1] = imaginary[index];
        }
        store_reals(part_type(rule->output_type), run->output, 2 * run->count, pairs);
    } else {
        store_truncated(rule->output_type, run->output, run->count, values);
    }
}

static void cast_integers(const struct element_rule *rule, const struct element_run *run) {
    int64_t integers[NUMBER_BATCH];
    load_integers(run->inputs[0], run->count, integers);
    if (!is_among(rule->output_type, NUMBERS_FLOAT | NUMBERS_COMPLEX)) {
        store_integers(rule->output_type, run->output, run->count, integers);
        return;
    }
    const bool is_unsigned = run->inputs[0].type == TARSIA_UINT64;
    double values[NUMBER_BATCH];
    for (size_t index = 0; index < run->count; index++) {
        values[index] = is_unsigned ? (double)(uint64_t)integers[index] : (double)integers[index];
    }
    store_cast(rule, run, values);
}

static void cast_reals(const struct element_rule *rule, const struct element_run *run) {
    double values[NUMBER_BATCH];
    if (is_among(run->inputs[0].type, NUMBERS_COMPLEX)) {
        load_parts(run->inputs[0], 0, run->count, values);
    } else {
        load_reals(run->inputs[0], run->count, values);
    }
    store_cast(rule, run, values);
}

// Images, masks and float16 models pass through these two, whose loops become vectors.
static void widen_bytes(const struct element_rule *rule, const struct element_run *run) {
    const uint8_t *restrict bytes = run->inputs[0].data;
    float *restrict results = run->output;
    const uint8_t highest = rule->input_types[0] == TARSIA_BOOL ? 1 : UINT8_MAX;
    const size_t count = run->count;
    for (size_t index = 0; index < count; index++) {
        results[index] = (float)(bytes[index] < highest ? bytes[index] : highest);
    }
}

static void widen_halves(const struct element_rule *rule, const struct element_run *run) {
    (void)rule;
    const uint16_t *restrict halves = run->inputs[0].data;
    float *restrict results = run->output;
    const size_t count = run->count;
    for (size_t index = 0; index < count; index++) {
        results[index] = float16_to_float(halves[index]);
    }
}

static void copy_batch(const struct element_rule *rule, const struct element_run *run) {
    memmove(run->output, run->inputs[0].data, run->count * tarsia_type_bytes(rule->output_type));
}

static void bind_cast(const struct operator_call *call, struct element_rule *rule) {
    const bool is_real = is_among(call->inputs[0].tensor->type, NUMBERS_FLOAT | NUMBERS_COMPLEX);
    rule->batch = is_real ? cast_reals : cast_integers;
    if (rule->output_type == TARSIA_FLOAT32) {
        const tarsia_type type = call->inputs[0].tensor->type;
        rule->batch = type == TARSIA_BOOL || type == TARSIA_UINT8 ? widen_bytes : rule->batch;
        rule->batch = type == TARSIA_FLOAT16 ? widen_halves : rule->batch;
    }
    // Converters leave such casts in. A bool may be stored as any byte, so its cast does something.
    if (call->inputs[0].tensor->type == rule->output_type && rule->output_type != TARSIA_BOOL) {
        rule->batch = copy_batch;
    }
}

static tarsia_status infer_cast(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    shapes[0] = call->inputs[0].tensor->shape;
    const bool is_known = is_among(call->inputs[0].tensor->type, CAST_TYPES) &&
                          is_among(call->outputs[0].tensor->type, CAST_TYPES);
    return is_known ? TARSIA_OK : fail_unsupported_types(call, error);
}

// ---- real, imag and complex_abs ----

static void imag_batch(const struct element_rule *rule, const struct element_run *run) {
    double values[NUMBER_BATCH];
    load_parts(run->inputs[0], 1, run->count, values);
    store_reals(rule->output_type, run->output, run->count, values);
}

static void magnitude_batch(const struct element_rule *rule, const struct element_run *run) {
    double values[NUMBER_BATCH];
    double imaginary[NUMBER_BATCH];
    load_parts(run->inputs[0], 0, run->count, values);
    load_parts(run->inputs[0], 1, run->count, imaginary);
    for (size_t index = 0; index < run->count; index++) {
        values[index] = hypot(values[index], imaginary[index]);
    }
    store_reals(rule->output_type, run->output, run->count, values);
}

// In floats the loop becomes vector instructions. The few squares that leave their range are
// redone.
static void float_magnitude_batch(const struct element_rule *rule, const struct element_run *run) {
    (void)rule;
    const float smallest = 0x1p-50F;
    const float *restrict parts = run->inputs[0].data;
    float *restrict results = run->output;
    const size_t count = run->count;
    int strays = 0;
    for (size_t index = 0; index < count; index++) {
        const float across = parts[2 * index];
        const float up = parts[2 * index + 1];
        results[index] = sqrtf(across * across + up * up);
        strays |= (results[index] < smallest) | (results[index] > FLT_MAX);
    }
    for (size_t index = 0; strays != 0 && index < count; index++) {
        if (results[index] < smallest || results[index] > FLT_MAX) {
            const double across = parts[2 * index];
            const double up = parts[2 * index + 1];
            results[index] = (float)sqrt(across * across + up * up);
        }
    }
}

static void bind_imag(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    rule->batch = imag_batch;
}

static void bind_magnitude(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    rule->batch = rule->output_type == TARSIA_FLOAT32 ? float_magnitude_batch : magnitude_batch;
}

static tarsia_status infer_part(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    shapes[0] = input->shape;
    const bool is_known = is_among(input->type, NUMBERS_COMPLEX) &&
                          call->outputs[0].tensor->type == part_type(input->type);
    return is_known ? TARSIA_OK : fail_unsupported_types(call, error);
}

// ---- zeros_like ----

static void zeros_batch(const struct element_rule *rule, const struct element_run *run) {
    memset(run->output, 0, run->count * tarsia_type_bytes(rule->output_type));
}

static void bind_zeros(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    rule->batch = zeros_batch;
}

// ---- Descriptors ----

static const struct element_operation cast_operation = {.bind = bind_cast};
static const struct element_operation real_operation = {.bind = bind_cast};
static const struct element_operation imag_operation = {.bind = bind_imag};
static const struct element_operation complex_abs_operation = {.bind = bind_magnitude};
static const struct element_operation zeros_like_operation = {.other_types = CAST_TYPES,
                                                              .bind = bind_zeros};

#define PART_MEMBERS                                                                               \
    .traits = OPERATOR_ELEMENTWISE,                                                                \
    .manual = {"input", "complex64 to float32, complex128 to float64"}

ELEMENTWISE_OPERATOR_WITH(
    cast, 1, infer_cast, .traits = OPERATOR_ELEMENTWISE,
    .manual = {"input", "any to any, by stored value; integers wrap, floats round towards zero and "
                        "saturate, and a complex number gives its real part"});
ELEMENTWISE_OPERATOR_WITH(real, 1, infer_part, PART_MEMBERS);
ELEMENTWISE_OPERATOR_WITH(imag, 1, infer_part, PART_MEMBERS);
ELEMENTWISE_OPERATOR_WITH(complex_abs, 1, infer_part, PART_MEMBERS);
ELEMENTWISE_OPERATOR(zeros_like, 1, .manual = {"input", "any; the stored values are zero"});
