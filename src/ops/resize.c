// resize_bilinear and resize_nearest_neighbor. Input 1 holds the new height and width. Integer
// images are resized as stored values, with no rescaling.
#include <math.h>
#include <string.h>

#include "ops/attributes.h"
#include "ops/fields.h"
#include "ops/indices.h"
#include "ops/moving.h"
#include "ops/operators.h"
#include "ops/quantized.h"
#include "ops/rows.h"

// An int8 or int16 image is interpolated in fixed point, with this many bits after the point.
enum {
    POSITION_BITS = 10,
    POSITION_ONE = 1 << POSITION_BITS,
};

static tarsia_status infer_resize(const struct operator_call *call, enum type_set types,
                                  tarsia_shape *shape, tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_uniform_type(call, 1, types, error));
    TRY(check_rank(input, "the input", 4, error));
    TRY(check_indices(call->inputs[1].tensor, "the size", 2, error));
    *shape = input->shape;
    for (size_t axis = 1; axis <= 2; axis++) {
        TRY(read_amount(&call->inputs[1], axis - 1, "a size", 1, &shape->dimensions[axis], error));
        if (input->shape.dimensions[axis] == 0) {
            return FAIL(error, TARSIA_INVALID_MODEL, "expected an image with pixels, found %s",
                        shape_text(&input->shape).text);
        }
    }
    return TARSIA_OK;
}

static tarsia_status infer_bilinear(const struct operator_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    const struct resize_attributes *attributes = call->attributes;
    if (attributes->align_corners && attributes->half_pixel_centers) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected at most one of align_corners and half_pixel_centers, found both");
    }
    return infer_resize(call, TYPES_FLOAT_OR_8_BIT | TYPE_BIT(TARSIA_INT16), &shapes[0], error);
}

static tarsia_status infer_nearest(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    return infer_resize(call, TYPES_SIZED, &shapes[0], error);
}

// ---- From output positions to input positions ----

struct resized_axis {
    struct resize_attributes attributes;
    bool is_fixed_point;
    int32_t input_size;
    // One output pixel is numerator / denominator input pixels.
    int32_t numerator;
    int32_t denominator;
};

static struct resized_axis resized_axis(const struct operator_call *call, size_t axis) {
    const struct resize_attributes *attributes = call->attributes;
    const int32_t input_size = call->inputs[0].tensor->shape.dimensions[axis];
    const int32_t output_size = call->outputs[0].tensor->shape.dimensions[axis];
    const int32_t inset = attributes->align_corners && output_size > 1;
    return (struct resized_axis){
        .attributes = *attributes,
        .is_fixed_point =
            has_type(call->inputs[0].tensor, TYPE_BIT(TARSIA_INT8) | TYPE_BIT(TARSIA_INT16)),
        .input_size = input_size,
        .numerator = input_size - inset,
        .denominator = output_size - inset,
    };
}

static float scaled_position(const struct resized_axis *axis, int32_t position) {
    const float center = axis->attributes.half_pixel_centers ? 0.5F : 0;
    return ((float)position + center) * ((float)axis->numerator / (float)axis->denominator);
}

static int32_t inside(const struct resized_axis *axis, double position) {
    return (int32_t)clamp_int((int64_t)position, 0, axis->input_size - 1);
}

static int32_t nearest_source(const struct resized_axis *axis, int32_t position) {
    const float source = scaled_position(axis, position);
    return inside(axis, axis->attributes.align_corners ? roundf(source) : floorf(source));
}

static double bilinear_position(const struct resized_axis *axis, int32_t position) {
    const bool is_centered = axis->attributes.half_pixel_centers != 0;
    if (!axis->is_fixed_point) {
        return scaled_position(axis, position) - (is_centered ? 0.5F : 0);
    }
    const int64_t step =
        ((int64_t)axis->numerator * POSITION_ONE + axis->denominator / 2) / axis->denominator;
    const int64_t start = is_centered ? step / 2 - POSITION_ONE / 2 : 0;
    return (double)(start + position * step) / POSITION_ONE;
}

static struct blend bilinear_blend(const struct resized_axis *axis, int32_t position) {
    const double source = bilinear_position(axis, position);
    const int32_t first = inside(axis, floor(source));
    // A rounded step can run past the image's end, where both neighbours are its last pixel.
    return (struct blend){{first, inside(axis, ceil(source))}, (float)fmin(source - first, 1)};
}

struct blend resize_blend(const struct operator_call *call, size_t axis, int32_t position) {
    const struct resized_axis resized = resized_axis(call, axis);
    return bilinear_blend(&resized, position);
}

int32_t resize_nearest_source(const struct operator_call *call, size_t axis, int32_t position) {
    const struct resized_axis resized = resized_axis(call, axis);
    return nearest_source(&resized, position);
}

static struct range nearest_rows(const struct operator_call *call, size_t input,
                                 struct range rows) {
    if (input != 0) {
        return all_rows(call->inputs[input].tensor);
    }
    const struct resized_axis axis = resized_axis(call, 1);
    return (struct range){nearest_source(&axis, rows.begin),
                          nearest_source(&axis, rows.end - 1) + 1};
}

static struct range bilinear_rows(const struct operator_call *call, size_t input,
                                  struct range rows) {
    if (input != 0) {
        return all_rows(call->inputs[input].tensor);
    }
    const struct resized_axis axis = resized_axis(call, 1);
    return (struct range){bilinear_blend(&axis, rows.begin).sources[0],
                          bilinear_blend(&axis, rows.end - 1).sources[1] + 1};
}

// ---- Kernels ----

struct resize {
    struct resized_axis rows;
    struct resized_axis columns;
    tarsia_type type;
    size_t channels;
    size_t pixel_bytes;
    const uint8_t *image; // of the current batch
};

static const void *source_pixel(const struct resize *resize, int32_t row, int32_t column) {
    const int32_t pixel = row * resize->columns.input_size + column;
    return resize->image + (size_t)pixel * resize->pixel_bytes;
}

static void nearest_pixel(const struct resize *resize, int32_t row, int32_t column, void *result) {
    memcpy(result,
           source_pixel(resize, nearest_source(&resize->rows, row),
                        nearest_source(&resize->columns, column)),
           resize->pixel_bytes);
}

enum {
    CORNERS = 4
};

struct corner {
    const void *pixel;
    float row_weight;
    float column_weight;
};

static float blend_reals(const struct corner *corners, tarsia_type type, size_t channel) {
    float sum = 0;
    for (const struct corner *corner = corners; corner < corners + CORNERS; corner++) {
        const float value = type == TARSIA_FLOAT32
                                ? ((const float *)corner->pixel)[channel]
                                : (float)((const uint8_t *)corner->pixel)[channel];
        sum += value * corner->row_weight * corner->column_weight;
    }
    return sum;
}

// With fixed-point weights, this sum is exact in a double.
static int32_t blend_signed(const struct corner *corners, tarsia_type type, size_t channel) {
    double sum = 0;
    for (const struct corner *corner = corners; corner < corners + CORNERS; corner++) {
        const double value = type == TARSIA_INT8 ? ((const int8_t *)corner->pixel)[channel]
                                                 : ((const int16_t *)corner->pixel)[channel];
        sum += value * corner->row_weight * corner->column_weight;
    }
    return round_to_int32(sum);
}

static void bilinear_pixel(const struct resize *resize, int32_t row, int32_t column, void *result) {
    const struct blend y = bilinear_blend(&resize->rows, row);
    const struct blend x = bilinear_blend(&resize->columns, column);
    const struct corner corners[CORNERS] = {
        {source_pixel(resize, y.sources[0], x.sources[0]), 1 - y.weight, 1 - x.weight},
        {source_pixel(resize, y.sources[1], x.sources[0]), y.weight, 1 - x.weight},
        {source_pixel(resize, y.sources[0], x.sources[1]), 1 - y.weight, x.weight},
        {source_pixel(resize, y.sources[1], x.sources[1]), y.weight, x.weight},
    };
    const tarsia_type type = resize->type;
    const size_t channels = resize->channels;
    for (size_t channel = 0; channel < channels; channel++) {
        if (type == TARSIA_FLOAT32) {
            ((float *)result)[channel] = blend_reals(corners, type, channel);
        } else if (type == TARSIA_UINT8) {
            ((uint8_t *)result)[channel] = (uint8_t)(blend_reals(corners, type, channel) + 0.5F);
        } else if (type == TARSIA_INT8) {
            ((int8_t *)result)[channel] = (int8_t)blend_signed(corners, type, channel);
        } else {
            ((int16_t *)result)[channel] = (int16_t)blend_signed(corners, type, channel);
        }
    }
}

typedef void (*pixel_function)(const struct resize *resize, int32_t row, int32_t column,
                               void *result);

static tarsia_status resize_images(const struct operator_call *call, pixel_function make_pixel) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    const int32_t *output = call->outputs[0].tensor->shape.dimensions;
    struct resize resize = {
        .rows = resized_axis(call, 1),
        .columns = resized_axis(call, 2),
        .type = input->type,
        .channels = (size_t)output[3],
        .pixel_bytes = (size_t)output[3] * tarsia_type_bytes(input->type),
        .image = call->inputs[0].data,
    };
    uint8_t *result = call->outputs[0].data;
    for (int32_t batch = 0; batch < output[0]; batch++) {
        for (int32_t row = 0; row < output[1]; row++) {
            for (int32_t column = 0; column < output[2]; column++) {
                make_pixel(&resize, row, column, result);
                result += resize.pixel_bytes;
            }
        }
        resize.image += shape_product(&input->shape, 1, 3) * resize.pixel_bytes;
    }
    return TARSIA_OK;
}

static tarsia_status run_bilinear(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return resize_images(call, bilinear_pixel);
}

static tarsia_status run_nearest(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    return resize_images(call, nearest_pixel);
}

static const struct attribute_field fields[] = {
    FLAG_FIELD(resize_attributes, align_corners),
    FLAG_FIELD(resize_attributes, half_pixel_centers),
    END_OF_FIELDS,
};

#define RESIZE_MEMBERS                                                                             \
    .min_inputs = 2, .max_inputs = 2, .output_count = 1, .static_inputs = INPUT_BIT(1),            \
    .fields = fields, .attribute_bytes = sizeof(struct resize_attributes)

const struct operator_descriptor operator_resize_bilinear = {
    .name = "resize_bilinear",
    .manual = {"input, **height and width**", "real, int16"},
    RESIZE_MEMBERS,
    .infer = infer_bilinear,
    .run = run_bilinear,
    .input_rows = bilinear_rows,
};

const struct operator_descriptor operator_resize_nearest_neighbor = {
    .name = "resize_nearest_neighbor",
    .manual = {"input, **height and width**", "any"},
    RESIZE_MEMBERS,
    .infer = infer_nearest,
    .run = run_nearest,
    .input_rows = nearest_rows,
};
