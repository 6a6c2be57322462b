// Operators that read images at coordinates which are data: GridSample, with the AffineGrid that
// feeds it, and DeformConv.
#include "formats/onnx/rows/rows.h"
#include "formats/onnx/rows/taps.h"
#include "formats/onnx/rows/window.h"
#include "ops/numbers.h"

// What lies outside an image.
enum outside {
    OUTSIDE_ZEROS,
    OUTSIDE_BORDER,
    OUTSIDE_REFLECTION,
};

struct sampler {
    struct tap_filter filter;
    enum outside outside;
    bool aligns_corners; // it then reflects at the last pixel's centre, and not at its edge
    int32_t axis_count;
    struct value *coordinates[TARSIA_MAX_RANK]; // in pixels, each as images x points
};

static struct value *reflected(const struct sampler *sampler, struct value *places,
                               struct value *last) {
    const double repeats = !sampler->aligns_corners;
    struct value *mirror = with_number(&operator_add, plus(last, last), repeats);
    struct value *period =
        with_number(&operator_maximum, with_number(&operator_add, mirror, repeats), 1);
    struct value *phase = binary(&operator_floor_mod, places, period);
    return binary(&operator_minimum, phase, minus(mirror, phase));
}

// The places are indices by now.
static struct tap_set taps_on_axis(const struct sampler *sampler, struct value *coordinates,
                                   struct value *size) {
    struct value *last = with_number(&operator_sub, cast(size, coordinates->tensor.type), 1);
    struct tap_set taps;
    if (sampler->filter.kind == INTERPOLATE_NEAREST) {
        taps.places = unsqueezed(unary(&operator_round, coordinates), INTEGERS(last, -1));
        taps.weights = filled(shape_of(taps.places), number_like(last, 1));
    } else {
        taps = taps_around(coordinates, &sampler->filter);
    }
    if (sampler->outside == OUTSIDE_ZEROS) {
        taps.weights = weights_inside(taps, last);
    } else if (sampler->outside == OUTSIDE_REFLECTION) {
        taps.places = reflected(sampler, taps.places, last);
    }
    taps.places = place_indices(taps.places, last);
    return taps;
}

// Each tap of one with each tap of the other.
static struct value *paired(const struct operator_descriptor *descriptor, struct value *first,
                            struct value *second) {
    struct value *pairs = binary(descriptor, unsqueezed(first, INTEGERS(first, 3)),
                                 unsqueezed(second, INTEGERS(first, 2)));
    return reshaped(pairs, LIST(sizes_of(pairs, 0, 2), product_of(sizes_of(pairs, 2, 4))));
}

// Gives images x channels x points.
static struct value *sampled(const struct sampler *sampler, struct value *input) {
    struct tap_set all = {0};
    for (int32_t axis = 0; axis < sampler->axis_count; axis++) {
        struct value *size = size_of(input, axis + 2);
        const struct tap_set taps = taps_on_axis(sampler, sampler->coordinates[axis], size);
        all.places = axis == 0 ? taps.places
                               : paired(&operator_add, times(all.places, cast(size, TARSIA_INT32)),
                                        taps.places);
        all.weights = axis == 0 ? taps.weights : paired(&operator_mul, all.weights, taps.weights);
    }
    struct value *area = product_of(sizes_of(input, 2, INT64_MAX));
    struct value *pixels =
        reshaped(channels_last(input), LIST(size_of(input, 0), area, size_of(input, 1)));
    struct value *neighbors = with_rank(emit(&operator_gather, VALUES(pixels, all.places),
                                             SETTINGS({"axis", 1}, {"batch_dimensions", 1})),
                                        4);
    struct value *weights = unsqueezed(cast(all.weights, input->tensor.type), INTEGERS(input, 3));
    return channels_first(
        reduced(&operator_sum, times(neighbors, weights), INTEGERS(input, 2), false));
}

// The positions on one axis of places in a flattened image.
static struct value *positions_of(struct value *places, struct value *sizes, int64_t axis) {
    return binary(&operator_floor_mod,
                  divided(places, product_of(part_of(sizes, 0, axis + 1, INT64_MAX))),
                  part_of(sizes, 0, axis, axis + 1));
}

// ---- Grids, whose coordinates run from -1 to 1 and start with the last axis's ----

static struct value *lower_grid_sample(struct onnx_node *node) {
    static const char *const modes[] = {"linear", "bilinear", "cubic", "bicubic", "nearest", NULL};
    static const enum interpolation kinds[] = {INTERPOLATE_LINEAR, INTERPOLATE_CUBIC,
                                               INTERPOLATE_NEAREST};
    static const char *const outsides[] = {"zeros", "border", "reflection", NULL};
    struct value *input = input_at(node, 0);
    struct value *grid = input_at(node, 1);
    struct sampler sampler = {
        .filter = {kinds[choice_attribute(node, "mode", modes) / 2], .cubic_slope = -0.75F},
        .outside = (enum outside)choice_attribute(node, "padding_mode", outsides),
        .aligns_corners = integer_attribute(node, "align_corners", 0) != 0,
        .axis_count = required_rank(node, input->rank != UNKNOWN_RANK ? input : grid) - 2,
    };
    if (sampler.axis_count < 1) {
        return INVALID(node, "expected an input with spatial axes, found none");
    }
    const tarsia_type type = input->tensor.type;
    struct value *sizes = sizes_of(grid, 1, -1);
    struct value *points = reshaped(
        grid, LIST(size_of(input, 0), product_of(sizes), integer(grid, sampler.axis_count)));
    for (int32_t axis = 0; axis < sampler.axis_count; axis++) {
        struct value *stated = gathered(points, integer(grid, sampler.axis_count - 1 - axis), 2);
        struct value *extent =
            with_number(&operator_sub, cast(size_of(input, axis + 2), grid->tensor.type),
                        sampler.aligns_corners);
        struct value *doubled = times(with_number(&operator_add, stated, 1), extent);
        sampler.coordinates[axis] = with_number(
            &operator_mul, with_number(&operator_sub, doubled, !sampler.aligns_corners), 0.5);
    }
    struct value *reals = is_among(type, NUMBERS_FLOAT) ? input : cast(input, TARSIA_FLOAT64);
    struct value *result = reshaped(sampled(&sampler, reals), LIST(sizes_of(input, 0, 2), sizes));
    return cast(with_rank(result, sampler.axis_count + 2), type);
}

static struct value *lower_affine_grid(struct onnx_node *node) {
    struct value *matrices = input_at(node, 0);
    struct value *shape = input_at(node, 1);
    const tarsia_type type = matrices->tensor.type;
    const bool aligns_corners = integer_attribute(node, "align_corners", 0) != 0;
    const int32_t count = length_of(shape) - 2;
    if (count < 1) {
        return REFUSE(node, "expected a size with a known number of spatial axes, found another");
    }
    struct value *sizes = part_of(shape, 0, 2, INT64_MAX);
    struct value *places = unsqueezed(counting(product_of(sizes)), INTEGERS(shape, 1));
    struct value *columns[TARSIA_MAX_RANK];
    for (int32_t axis = 0; axis < count; axis++) {
        struct value *size = cast(part_of(sizes, 0, axis, axis + 1), type);
        struct value *positions = cast(positions_of(places, sizes, axis), type);
        struct value *extent = with_number(&operator_sub, size, aligns_corners);
        columns[count - 1 - axis] =
            divided(minus(plus(positions, positions), with_number(&operator_sub, size, 1)),
                    with_number(&operator_maximum, extent, 1));
    }
    columns[count] = filled(shape_of(places), number_like(matrices, 1));
    struct value *points = joined((struct values){columns, (size_t)count + 1}, 1);
    return reshaped(matrix_product(points, moved_axis(matrices, 1, 2)),
                    LIST(part_of(shape, 0, 0, 1), sizes, integer(shape, count)));
}

// ---- DeformConv ----

// What each tap of each window reads: (images x offset groups) x channels x (taps x windows).
static struct value *deformed_columns(struct onnx_node *node, const struct onnx_window *window,
                                      struct value *offset_groups) {
    struct value *input = input_at(node, 0);
    struct value *kernel_sizes = sizes_of(input_at(node, 1), 2, INT64_MAX);
    struct value *sizes = sizes_of(input, 2, INT64_MAX);
    const struct window_pads pads = window_pads(window, input, kernel_sizes);
    struct value *padded_sizes = plus(sizes, plus(pads.before, pads.after));
    struct value *places = window_places(window, padded_sizes, kernel_sizes);
    struct value *images = times(size_of(input, 0), offset_groups);
    struct value *points = product_of(shape_of(places));
    struct sampler sampler = {.filter.kind = INTERPOLATE_LINEAR,
                              .axis_count = (int32_t)window->axis_count};
    struct value *offsets =
        reshaped(input_at(node, 2), LIST(images, size_of(places, 0),
                                         integer(input, sampler.axis_count), size_of(places, 1)));
    for (int32_t axis = 0; axis < sampler.axis_count; axis++) {
        struct value *positions = minus(positions_of(places, padded_sizes, axis),
                                        part_of(pads.before, 0, axis, axis + 1));
        struct value *moved =
            plus(gathered(offsets, integer(input, axis), 2), cast(positions, input->tensor.type));
        sampler.coordinates[axis] = reshaped(moved, LIST(images, points));
    }
    struct value *depth = divided(size_of(input, 1), offset_groups);
    struct value *planes =
        with_rank(reshaped(input, LIST(images, depth, sizes)), sampler.axis_count + 2);
    struct value *columns = sampled(&sampler, planes);
    struct value *mask = input_at(node, 4);
    return mask != NULL ? times(columns, reshaped(mask, LIST(images, integer(input, 1), points)))
                        : columns;
}

static struct value *lower_deformed_convolution(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *filter = input_at(node, 1);
    const int64_t groups = integer_attribute(node, "group", 1);
    const int64_t offset_groups = integer_attribute(node, "offset_group", 1);
    struct onnx_window window;
    accept_attribute(node, "kernel_shape");
    if (min_int(groups, offset_groups) < 1 || max_int(groups, offset_groups) > INT32_MAX) {
        return INVALID(node, "expected a positive number of groups, found another");
    }
    if (!read_window(node, required_rank(node, filter), &window)) {
        return input;
    }
    struct value *sizes = sizes_of(input_at(node, 2), 2, INT64_MAX);
    struct value *depth = product_of(sizes_of(filter, 1, INT64_MAX));
    struct value *columns =
        reshaped(deformed_columns(node, &window, integer(input, offset_groups)),
                 LIST(size_of(input, 0), integer(input, groups), depth, product_of(sizes)));
    struct value *sums =
        matrix_product(reshaped(filter, LIST(INTEGERS(input, groups, -1), depth)), columns);
    sums =
        with_rank(reshaped(sums, LIST(size_of(input, 0), size_of(filter, 0), sizes)), filter->rank);
    return plus_channels(&window, sums, input_at(node, 3));
}

const struct onnx_row onnx_sampling_rows[] = {
    ROW("AffineGrid", lower_affine_grid, 2, 2),
    ROW("DeformConv", lower_deformed_convolution, 3, 5),
    ROW("GridSample", lower_grid_sample, 2, 2),
    END_OF_ROWS,
};
