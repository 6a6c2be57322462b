// dft: the discrete Fourier transform of any length, in doubles.
//
// A length with small prime factors takes a stage of Stockham's method for each. Any other becomes
// a convolution with a chirp, as Bluestein showed, which is done at a power of two.
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "ops/attributes.h"
#include "ops/copying.h"
#include "ops/fields.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/operators.h"

enum {
    // A stage costs as much as its factor. Beyond this the convolution is quicker.
    LARGEST_FACTOR = 64,
    // The vectors of struct plan.
    PLAIN_VECTORS = 3,
    CHIRPED_VECTORS = 5,
};

struct dft_attributes {
    int32_t inverse;
    int32_t one_sided;
};

struct complex {
    double real;
    double imaginary;
};

// Each vector has room for `size` numbers.
struct plan {
    size_t length;
    size_t size; // of the transforms that are done: the length, or that of the convolution
    struct complex *values;
    struct complex *spare;
    struct complex *roots;  // exp(-2 pi i n / size)
    struct complex *chirp;  // exp(-pi i n^2 / length)
    struct complex *filter; // the transform of the chirp's conjugate
};

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct dft_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    int32_t length = 0;
    TRY(check_uniform_type(call, 1, (enum type_set)NUMBERS_FLOAT, error));
    TRY(check_least_rank(input, "the input", 2, error));
    TRY(check_indices(call->inputs[1].tensor, "the length", 1, error));
    TRY(read_amount(&call->inputs[1], 0, "a length", 1, &length, error));
    if (axis_from_end(&input->shape, 1) != 1 && axis_from_end(&input->shape, 1) != 2) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a last dimension of 1 or 2, found %s",
                    shape_text(&input->shape).text);
    }
    const bool gives_half = attributes->one_sided != 0 && attributes->inverse == 0;
    const bool gives_reals = attributes->one_sided != 0 && attributes->inverse != 0;
    shapes[0] = input->shape;
    shapes[0].dimensions[input->shape.rank - 2] = gives_half ? length / 2 + 1 : length;
    shapes[0].dimensions[input->shape.rank - 1] = gives_reals ? 1 : 2;
    return TARSIA_OK;
}

static size_t transform_size(size_t length) {
    size_t rest = length;
    for (size_t factor = 2; factor <= LARGEST_FACTOR; factor++) {
        while (rest % factor == 0) {
            rest /= factor;
        }
    }
    size_t size = 1;
    while (size / 2 < length && size != SIZE_MAX) {
        size = saturating_multiply(size, 2);
    }
    return rest == 1 ? length : size;
}

static size_t scratch_bytes(const struct operator_call *call) {
    if (tarsia_shape_elements(&call->outputs[0].tensor->shape) == 0) {
        return 0;
    }
    const size_t length = (size_t)operand_integer(&call->inputs[1], 0);
    const size_t size = transform_size(length);
    const size_t vectors = size == length ? PLAIN_VECTORS : CHIRPED_VECTORS;
    return saturating_multiply(size, vectors * sizeof(struct complex));
}

// ---- Transforms ----

static inline struct complex product(struct complex first, struct complex second) {
    return (struct complex){first.real * second.real - first.imaginary * second.imaginary,
                            first.real * second.imaginary + first.imaginary * second.real};
}

static inline struct complex conjugate(struct complex number) {
    return (struct complex){number.real, -number.imaginary};
}

// A clockwise part of a turn.
static struct complex turn(uint64_t part, uint64_t whole) {
    const double angle = -2 * acos(-1) * (double)(part % whole) / (double)whole;
    return (struct complex){cos(angle), sin(angle)};
}

// `values` holds transforms of length `done`, interleaved. Each `factor` of them are joined, by
// Horner's rule.
static void join_transforms(struct plan *plan, size_t done, size_t factor) {
    const size_t count = plan->size / done / factor;
    const struct complex *source = plan->values;
    struct complex *result = plan->spare;
    for (size_t start = 0; start < plan->size; start += done * count) {
        for (size_t frequency = 0; frequency < done; frequency++) {
            const struct complex root = plan->roots[start + frequency * count];
            const struct complex *terms = source + frequency * factor * count;
            for (size_t index = 0; index < count; index++) {
                struct complex sum = terms[index + (factor - 1) * count];
                for (size_t power = factor - 1; power > 0; power--) {
                    const struct complex term = terms[index + (power - 1) * count];
                    sum = product(sum, root);
                    sum = (struct complex){sum.real + term.real, sum.imaginary + term.imaginary};
                }
                *result++ = sum;
            }
        }
    }
    struct complex *joined = plan->spare;
    plan->spare = plan->values;
    plan->values = joined;
}

static void transform(struct plan *plan) {
    for (size_t done = 1, factor = 2; done < plan->size; factor++) {
        for (; plan->size / done % factor == 0; done *= factor) {
            join_transforms(plan, done, factor);
        }
    }
}

// The transform back is the conjugate of the conjugate's.
static void convolve_with_chirp(struct plan *plan) {
    for (size_t index = 0; index < plan->length; index++) {
        plan->values[index] = product(plan->values[index], plan->chirp[index]);
    }
    transform(plan);
    for (size_t index = 0; index < plan->size; index++) {
        plan->values[index] = conjugate(product(plan->values[index], plan->filter[index]));
    }
    transform(plan);
    for (size_t index = 0; index < plan->length; index++) {
        plan->values[index] = product(conjugate(plan->values[index]), plan->chirp[index]);
    }
}

static struct plan plan_of(size_t length, struct complex *scratch) {
    const size_t size = transform_size(length);
    struct plan plan = {length, size, scratch, scratch + size, .roots = scratch + 2 * size};
    for (size_t index = 0; index < size; index++) {
        plan.roots[index] = turn(index, size);
    }
    if (size == length) {
        return plan;
    }
    plan.chirp = plan.roots + size;
    plan.filter = plan.chirp + size;
    memset(plan.values, 0, size * sizeof(struct complex));
    for (size_t index = 0; index < length; index++) {
        plan.chirp[index] = turn((uint64_t)index * index, 2 * (uint64_t)length);
        plan.values[index] = conjugate(plan.chirp[index]);
        plan.values[index == 0 ? 0 : size - index] = plan.values[index];
    }
    transform(&plan);
    memcpy(plan.filter, plan.values, size * sizeof(struct complex));
    return plan;
}

// ---- Sequences ----

// It is cut, or filled with zeros. For the inverse it is conjugated, as the result will be.
static void load_sequence(const struct operator_call *call, size_t number,
                          const struct plan *plan) {
    const struct dft_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    const size_t given = (size_t)axis_from_end(&input->shape, 2);
    const size_t parts = (size_t)axis_from_end(&input->shape, 1);
    const bool mirrors = attributes->inverse != 0 && attributes->one_sided != 0;
    const size_t count = min_size(given, mirrors ? plan->length / 2 + 1 : plan->length);
    const double sign = attributes->inverse != 0 ? -1 : 1;
    double *numbers = (double *)plan->spare;
    memset(plan->values, 0, plan->size * sizeof(struct complex));
    if (count > 0) {
        const void *start = operand_element(&call->inputs[0], number * given * parts);
        load_reals((struct strand){input->type, start, 1}, count * parts, numbers);
    }
    for (size_t index = 0; index < count; index++) {
        plan->values[index] = (struct complex){numbers[index * parts],
                                               parts == 2 ? sign * numbers[2 * index + 1] : 0};
        if (mirrors && index > 0) {
            plan->values[plan->length - index] = conjugate(plan->values[index]);
        }
    }
}

static void store_sequence(const struct operator_call *call, size_t number,
                           const struct plan *plan) {
    const struct dft_attributes *attributes = call->attributes;
    const tarsia_tensor *output = call->outputs[0].tensor;
    const size_t count = (size_t)axis_from_end(&output->shape, 2);
    const size_t parts = (size_t)axis_from_end(&output->shape, 1);
    const bool is_inverse = attributes->inverse != 0;
    const double scale = (is_inverse ? 1 / (double)plan->length : 1) /
                         (plan->size != plan->length ? (double)plan->size : 1);
    double *numbers = (double *)plan->spare;
    for (size_t index = 0; index < count; index++) {
        numbers[index * parts] = plan->values[index].real * scale;
        if (parts == 2) {
            numbers[2 * index + 1] = plan->values[index].imaginary * (is_inverse ? -scale : scale);
        }
    }
    store_reals(output->type, operand_element(&call->outputs[0], number * count * parts),
                count * parts, numbers);
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_shape *shape = &call->outputs[0].tensor->shape;
    struct plan plan = plan_of((size_t)operand_integer(&call->inputs[1], 0), call->scratch);
    for (size_t number = 0; number < shape_product(shape, 0, shape->rank - 2); number++) {
        load_sequence(call, number, &plan);
        if (plan.size == plan.length) {
            transform(&plan);
        } else {
            convolve_with_chirp(&plan);
        }
        store_sequence(call, number, &plan);
    }
    return TARSIA_OK;
}

static const struct attribute_field fields[] = {
    FLAG_FIELD(dft_attributes, inverse),
    FLAG_FIELD(dft_attributes, one_sided),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_dft = {
    .name = "dft",
    .manual = {"sequences on the last axis but one, **length**",
               "floats; the last axis has a real part and perhaps an imaginary one; with "
               "`one_sided` the spectrum is its first half, and an inverse is real"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .fields = fields,
    .attribute_bytes = sizeof(struct dft_attributes),
    .infer = infer,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
