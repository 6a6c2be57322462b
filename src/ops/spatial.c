#include "ops/spatial.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "ops/check.h"
#include "ops/rows.h"

// One axis, as the node states it.
struct stated_axis {
    const char *name;
    int64_t input_size;
    int64_t span; // from the first tap to the last, inclusive
    int64_t stride;
    int64_t dilation;
    int64_t padding; // explicit, on both sides together
};

static tarsia_status check_stated_axis(struct stated_axis axis, enum padding padding,
                                       tarsia_error *error) {
    // No position that a kernel forms, even one step past its last, is beyond this sum.
    const int64_t reach = axis.input_size + axis.padding + axis.span + axis.stride + axis.dilation;
    if (reach > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the %s, padding, window, stride and dilation to add up to at most "
                    "%d, found %" PRId64,
                    axis.name, (int)INT32_MAX, reach);
    }
    if (axis.input_size == 0 && axis.padding > 0) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected a %s of at least 1 to pad, found 0",
                    axis.name);
    }
    const int64_t padded_size = axis.input_size + axis.padding;
    if (padding != PADDING_SAME && axis.input_size > 0 && padded_size < axis.span) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a padded %s of at least the window's %" PRId64 ", found %" PRId64,
                    axis.name, axis.span, padded_size);
    }
    return TARSIA_OK;
}

static tarsia_status check_window(const struct operator_call *call, tarsia_error *error) {
    const struct spatial_attributes *attributes = call->attributes;
    const enum padding padding = (enum padding)attributes->padding;
    const int32_t *input = call->inputs[0].tensor->shape.dimensions;
    struct stated_axis rows = {
        "height", input[1], attributes->filter_height, attributes->stride_height, 1, 0};
    struct stated_axis columns = {
        "width", input[2], attributes->filter_width, attributes->stride_width, 1, 0};
    if (call->input_count > 1) {
        const int32_t *filter = call->inputs[1].tensor->shape.dimensions;
        rows.dilation = attributes->dilation_height;
        rows.span = (filter[1] - 1) * rows.dilation + 1;
        columns.dilation = attributes->dilation_width;
        columns.span = (filter[2] - 1) * columns.dilation + 1;
    }
    if (padding == PADDING_EXPLICIT) {
        rows.padding = (int64_t)attributes->pad_top + attributes->pad_bottom;
        columns.padding = (int64_t)attributes->pad_left + attributes->pad_right;
    }
    TRY(check_stated_axis(rows, padding, error));
    return check_stated_axis(columns, padding, error);
}

tarsia_status spatial_infer(const struct operator_call *call, int32_t output_channels,
                            tarsia_shape *shape, tarsia_error *error) {
    TRY(check_window(call, error));
    const struct spatial_geometry geometry = spatial_geometry(call);
    const int32_t batches = call->inputs[0].tensor->shape.dimensions[0];
    *shape = (tarsia_shape){
        4, {batches, geometry.rows.output_size, geometry.columns.output_size, output_channels}};
    return TARSIA_OK;
}

struct range spatial_input_rows(const struct operator_call *call, size_t input, struct range rows) {
    const tarsia_tensor *tensor = call->inputs[input].tensor;
    if (input != 0) {
        return all_rows(tensor);
    }
    const struct axis_geometry axis = spatial_geometry(call).rows;
    const int32_t first = rows.begin * axis.stride - axis.pad_before;
    const int32_t last =
        (rows.end - 1) * axis.stride + (axis.filter_size - 1) * axis.dilation - axis.pad_before;
    return clip_rows(tensor, first, last + 1);
}

// How many taps read a position below `limit`.
static int32_t taps_below(const struct axis_geometry *axis, int32_t origin, int32_t limit) {
    if (limit <= origin) {
        return 0;
    }
    // Kernels ask for every row, and a division takes long.
    const int32_t count =
        axis->dilation == 1 ? limit - origin : (limit - origin - 1) / axis->dilation + 1;
    return (int32_t)min_int(count, axis->filter_size);
}

struct taps taps_inside(const struct axis_geometry *axis, size_t position) {
    const int32_t origin = (int32_t)position * axis->stride - axis->pad_before;
    return (struct taps){
        .begin = taps_below(axis, origin, 0),
        .end = taps_below(axis, origin, axis->input_size),
        .origin = origin,
    };
}

struct footprint footprint_of(const struct spatial_geometry *geometry, size_t pixel) {
    const size_t height = (size_t)geometry->rows.output_size;
    const size_t width = (size_t)geometry->columns.output_size;
    const size_t row = pixel / width;
    return (struct footprint){
        .image_start =
            row / height * (size_t)geometry->rows.input_size * (size_t)geometry->columns.input_size,
        .rows = taps_inside(&geometry->rows, row % height),
        .columns = taps_inside(&geometry->columns, pixel % width),
    };
}
