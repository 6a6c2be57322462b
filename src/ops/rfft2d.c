// rfft2d: the Fourier transform of real matrices, cut or filled with zeros to powers of two.
//
// Several rows, or columns, are transformed side by side, so that every step is a loop that
// compilers turn into vector instructions. A real row is transformed as a complex one of half the
// length, whose even and odd parts are then told apart.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "ops/attributes.h"
#include "ops/check.h"
#include "ops/operators.h"

enum {
    SIDE_BY_SIDE = 8
};

struct complex {
    float real;
    float imaginary;
};

// One element of each of the sequences.
struct bundle {
    float real[SIDE_BY_SIDE];
    float imaginary[SIDE_BY_SIDE];
};

struct transform {
    size_t height;
    size_t width;
    size_t longest;
    struct bundle *bundles; // `longest` of them
    struct complex *roots;  // exp(-2 pi i n / longest), for the first half turn
};

static struct transform transform_of(const struct operator_call *call) {
    const size_t height = (size_t)operand_integer(&call->inputs[1], 0);
    const size_t width = (size_t)operand_integer(&call->inputs[1], 1);
    return (struct transform){.height = height, .width = width, .longest = max_size(height, width)};
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    if (input->type != TARSIA_FLOAT32 || call->outputs[0].tensor->type != TARSIA_COMPLEX64) {
        return fail_unsupported_types(call, error);
    }
    TRY(check_axis(-2, input->shape.rank, error));
    TRY(check_indices(call->inputs[1].tensor, "the lengths", 2, error));
    shapes[0] = input->shape;
    for (int32_t index = 0; index < 2; index++) {
        const int64_t length = operand_integer(&call->inputs[1], (size_t)index);
        if (length < 1 || (length & (length - 1)) != 0) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected lengths that are powers of two, found %" PRId64, length);
        }
        TRY(set_dimension(&shapes[0], input->shape.rank - 2 + index,
                          index == 0 ? length : length / 2 + 1, error));
    }
    return TARSIA_OK;
}

static size_t scratch_bytes(const struct operator_call *call) {
    if (tarsia_shape_elements(&call->outputs[0].tensor->shape) == 0) {
        return 0;
    }
    return saturating_multiply(transform_of(call).longest,
                               sizeof(struct bundle) + sizeof(struct complex) / 2);
}

// Turning in doubles, the error stays far below a float's for any length.
static void fill_roots(const struct transform *transform) {
    const double angle = -2 * acos(-1) / (double)transform->longest;
    const double cosine = cos(angle);
    const double sine = sin(angle);
    double real = 1;
    double imaginary = 0;
    for (size_t index = 0; index < transform->longest / 2; index++) {
        transform->roots[index] = (struct complex){(float)real, (float)imaginary};
        const double turned = real * cosine - imaginary * sine;
        imaginary = real * sine + imaginary * cosine;
        real = turned;
    }
}

// ---- Complex sequences ----

// Counts up with the bits of numbers below `length` in reverse order.
static size_t next_reversed(size_t position, size_t length) {
    size_t bit = length / 2;
    for (; (position & bit) != 0; bit /= 2) {
        position ^= bit;
    }
    return position | bit;
}

static void butterfly(struct bundle *restrict first, struct bundle *restrict second,
                      struct complex root) {
    for (size_t lane = 0; lane < SIDE_BY_SIDE; lane++) {
        const float real =
            second->real[lane] * root.real - second->imaginary[lane] * root.imaginary;
        const float imaginary =
            second->real[lane] * root.imaginary + second->imaginary[lane] * root.real;
        second->real[lane] = first->real[lane] - real;
        second->imaginary[lane] = first->imaginary[lane] - imaginary;
        first->real[lane] += real;
        first->imaginary[lane] += imaginary;
    }
}

// The bundles start in bit-reversed order.
static void transform_bundles(const struct transform *transform, size_t length) {
    for (size_t half = 1; half < length; half *= 2) {
        const size_t root_step = transform->longest / (2 * half);
        for (size_t offset = 0; offset < half; offset++) {
            const struct complex root = transform->roots[offset * root_step];
            for (size_t first = offset; first < length; first += 2 * half) {
                butterfly(&transform->bundles[first], &transform->bundles[first + half], root);
            }
        }
    }
}

// Up to SIDE_BY_SIDE adjacent columns of a matrix of results, in place.
static void transform_columns(const struct transform *transform, struct complex *top,
                              size_t count) {
    const size_t stride = transform->width / 2 + 1;
    size_t position = 0;
    for (size_t row = 0; row < transform->height; row++) {
        struct bundle bundle = {0};
        for (size_t lane = 0; lane < count; lane++) {
            bundle.real[lane] = top[row * stride + lane].real;
            bundle.imaginary[lane] = top[row * stride + lane].imaginary;
        }
        transform->bundles[position] = bundle;
        position = next_reversed(position, transform->height);
    }
    transform_bundles(transform, transform->height);
    for (size_t row = 0; row < transform->height; row++) {
        const struct bundle *bundle = &transform->bundles[row];
        for (size_t lane = 0; lane < count; lane++) {
            top[row * stride + lane] =
                (struct complex){bundle->real[lane], bundle->imaginary[lane]};
        }
    }
}

// ---- Real rows ----

struct real_rows {
    const float *inputs[SIDE_BY_SIDE];
    struct complex *outputs[SIDE_BY_SIDE];
    size_t count;
    size_t length; // of an input, once it is cut to the transform's width
};

// Even elements become real parts, and odd ones imaginary parts.
static void gather_rows(const struct transform *transform, const struct real_rows *rows,
                        size_t half) {
    memset(transform->bundles, 0, half * sizeof(struct bundle));
    size_t position = 0;
    for (size_t column = 0; column < rows->length; column += 2) {
        struct bundle *bundle = &transform->bundles[position];
        const bool has_odd = column + 1 < rows->length;
        for (size_t lane = 0; lane < rows->count; lane++) {
            bundle->real[lane] = rows->inputs[lane][column];
            bundle->imaginary[lane] = has_odd ? rows->inputs[lane][column + 1] : 0;
        }
        position = next_reversed(position, half);
    }
}

// A frequency's result, from its bundle and that of its mirror image.
static struct bundle untangle(const struct bundle *own, const struct bundle *mirror,
                              struct complex root) {
    struct bundle result;
    for (size_t lane = 0; lane < SIDE_BY_SIDE; lane++) {
        const float odd_real = own->imaginary[lane] + mirror->imaginary[lane];
        const float odd_imaginary = mirror->real[lane] - own->real[lane];
        const float even_real = own->real[lane] + mirror->real[lane];
        const float even_imaginary = own->imaginary[lane] - mirror->imaginary[lane];
        result.real[lane] = (even_real + odd_real * root.real - odd_imaginary * root.imaginary) / 2;
        result.imaginary[lane] =
            (even_imaginary + odd_real * root.imaginary + odd_imaginary * root.real) / 2;
    }
    return result;
}

static void transform_rows(const struct transform *transform, const struct real_rows *rows) {
    const size_t half = max_size(transform->width / 2, 1);
    const size_t root_step = transform->longest / transform->width;
    gather_rows(transform, rows, half);
    transform_bundles(transform, half);
    for (size_t column = 0; column <= transform->width / 2; column++) {
        const bool is_last = column == transform->width / 2;
        const struct complex root =
            is_last ? (struct complex){-1, 0} : transform->roots[column * root_step];
        const struct bundle result =
            untangle(&transform->bundles[column & (half - 1)],
                     &transform->bundles[(half - column) & (half - 1)], root);
        for (size_t lane = 0; lane < rows->count; lane++) {
            rows->outputs[lane][column] =
                (struct complex){result.real[lane], result.imaginary[lane]};
        }
    }
}

static void transform_all_rows(const struct transform *transform,
                               const struct operator_call *call) {
    const tarsia_shape *shape = &call->inputs[0].tensor->shape;
    const size_t input_height = (size_t)shape->dimensions[shape->rank - 2];
    const size_t input_width = (size_t)shape->dimensions[shape->rank - 1];
    const size_t columns = transform->width / 2 + 1;
    const size_t row_count = shape_product(shape, 0, shape->rank - 2) * transform->height;
    struct real_rows rows = {.length = min_size(input_width, transform->width)};
    for (size_t number = 0; number < row_count; number++) {
        const size_t row = number % transform->height;
        struct complex *output = (struct complex *)call->outputs[0].data + number * columns;
        if (row < input_height && input_width > 0) {
            const size_t input_row = number / transform->height * input_height + row;
            rows.inputs[rows.count] = (const float *)call->inputs[0].data + input_row * input_width;
            rows.outputs[rows.count++] = output;
        } else {
            memset(output, 0, columns * sizeof(*output));
        }
        if (rows.count == SIDE_BY_SIDE || (rows.count > 0 && number + 1 == row_count)) {
            transform_rows(transform, &rows);
            rows.count = 0;
        }
    }
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    struct transform transform = transform_of(call);
    transform.bundles = call->scratch;
    transform.roots = (struct complex *)(transform.bundles + transform.longest);
    fill_roots(&transform);
    transform_all_rows(&transform, call);
    const size_t columns = transform.width / 2 + 1;
    const size_t count = tarsia_shape_elements(&call->outputs[0].tensor->shape);
    for (size_t first = 0; transform.height > 1 && first < count;
         first += transform.height * columns) {
        struct complex *matrix = (struct complex *)call->outputs[0].data + first;
        for (size_t column = 0; column < columns; column += SIDE_BY_SIDE) {
            transform_columns(&transform, matrix + column,
                              min_size(columns - column, SIDE_BY_SIDE));
        }
    }
    return TARSIA_OK;
}

const struct operator_descriptor operator_rfft2d = {
    .name = "rfft2d",
    .manual = {"input, **two lengths**",
               "float32 to complex64, over the last two axes; the lengths are powers of two"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .infer = infer,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
