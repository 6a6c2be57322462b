// Resize and Upsample: one of our two operators for images where its rule is the node's, and
// otherwise gathers and weights along each axis in turn.
#include "formats/onnx/rows/resizing.h"
#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

// ---- Reading the node ----

static void read_modes(struct onnx_node *node, struct resize *resize) {
    static const char *const kinds[] = {"nearest", "linear", "cubic", NULL};
    static const char *const mappings[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    *resize = (struct resize){
        .mapping = (enum mapping)choice_attribute(node, "coordinate_transformation_mode", mappings),
        .rounding = (enum rounding_rule)choice_attribute(node, "nearest_mode", roundings),
        .filter = {(enum interpolation)choice_attribute(node, "mode", kinds),
                   .cubic_slope = real_attribute(node, "cubic_coeff_a", -0.75F)},
        .antialiases = integer_attribute(node, "antialias", 0) != 0,
        .excludes_outside = integer_attribute(node, "exclude_outside", 0) != 0,
        .extrapolation = real_attribute(node, "extrapolation_value", 0),
    };
}

// For each axis: the next of `entries` if it is among `axes`, and otherwise the number.
static struct value *spread(const struct resize *resize, struct value *axes, struct value *entries,
                            double otherwise) {
    entries = cast(entries, TARSIA_FLOAT32);
    return placed(broadcast(number_like(entries, otherwise), INTEGERS(axes, resize->rank)), axes,
                  entries);
}

static void scale_by(struct resize *resize, struct value *axes, struct value *scales) {
    resize->scales = spread(resize, axes, scales, 1);
    struct value *exact = times(resize->lengths, resize->scales);
    resize->sizes = cast(resize->rounds_sizes ? nearest_whole(exact) : exact, TARSIA_INT64);
    resize->has_own_scales = true;
}

static void scale_to(struct onnx_node *node, struct resize *resize, struct value *axes,
                     struct value *sizes) {
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    const size_t policy = choice_attribute(node, "keep_aspect_ratio_policy", policies);
    struct value *wanted = cast(sizes, TARSIA_FLOAT32);
    struct value *lengths = gathered(resize->lengths, axes, 0);
    struct value *ratios = chosen(binary(&operator_equal, wanted, lengths), number_like(wanted, 1),
                                  divided(wanted, lengths));
    if (policy == 0) {
        resize->scales = spread(resize, axes, ratios, 1);
        resize->sizes = placed(shape_of(input_at(node, 0)), axes, sizes);
        return;
    }
    struct value *common = reduced(policy == 1 ? &operator_reduce_min : &operator_reduce_max,
                                   ratios, INTEGERS(axes, 0), false);
    resize->rounds_sizes = true;
    scale_by(resize, axes, broadcast(common, shape_of(axes)));
}

static void learn_scales(struct onnx_node *node, struct resize *resize, struct value *axes) {
    const bool is_cropped = resize->mapping == CROP_AND_RESIZE;
    struct value *is_listed = spread(resize, axes, filled(shape_of(axes), integer(axes, 1)), 0);
    for (int32_t axis = 0; axis < resize->rank; axis++) {
        double *scale = &resize->known_scales[axis];
        double listed = 1;
        value_number(vector_entry(is_listed, axis), &listed);
        if (listed == 0) {
            *scale = 1;
        } else if (value_number(vector_entry(resize->scales, axis), scale) &&
                   resize->has_own_scales && !(*scale > 0)) {
            INVALID(node, "expected positive scales, found %g", *scale);
        }
        double start = 0;
        double end = 1;
        if (is_cropped && listed != 0 &&
            !(value_number(vector_entry(resize->starts, axis), &start) &&
              value_number(vector_entry(resize->ends, axis), &end) && start == 0 && end == 1)) {
            *scale = 0;
        }
    }
}

static bool read_resize(struct onnx_node *node, struct resize *resize) {
    struct value *input = input_at(node, 0);
    const bool is_old = node->opset < 11 || span_is(node->operator_name, "Upsample");
    struct value *scales = reals_attribute(node, "scales");
    scales = scales != NULL ? scales : given_input(node, is_old ? 1 : 2);
    struct value *sizes = given_input(node, 3);
    struct value *axes = integers_attribute(node, "axes");
    read_modes(node, resize);
    resize->mapping = is_old ? ASYMMETRIC : resize->mapping;
    resize->rounding = is_old ? UP_IF_SHRINKING : resize->rounding;
    if (scales == NULL && sizes == NULL) {
        INVALID(node, "expected scales or sizes, found neither");
        return false;
    }
    const int32_t count = axes == NULL ? length_of(sizes != NULL ? sizes : scales) : UNKNOWN_RANK;
    resize->rank =
        input->rank == UNKNOWN_RANK && count != UNKNOWN_RANK ? count : required_rank(node, input);
    struct value *rank = integer(input, resize->rank);
    axes = axes != NULL ? from_start(axes, rank) : counting(rank);
    resize->lengths = cast(shape_of(input), TARSIA_FLOAT32);
    if (sizes != NULL) {
        scale_to(node, resize, axes, sizes);
    } else {
        accept_attribute(node, "keep_aspect_ratio_policy");
        scale_by(resize, axes, scales);
    }
    if (resize->mapping == CROP_AND_RESIZE) {
        struct value *roi = given_input(node, 1);
        roi = roi != NULL ? roi : INVALID(node, "expected a region to crop, found none");
        roi = reshaped(roi, INTEGERS(input, 2, -1));
        resize->starts = spread(resize, axes, vector_entry(roi, 0), 0);
        resize->ends = spread(resize, axes, vector_entry(roi, 1), 1);
    }
    learn_scales(node, resize, axes);
    return node->sketch->status == TARSIA_OK;
}

// ---- Along one axis ----

static struct value *last_place(const struct resize *resize, int32_t axis) {
    return with_number(&operator_sub, vector_entry(resize->lengths, axis), 1);
}

static struct value *coordinates_of(const struct resize *resize, int32_t axis) {
    struct value *positions = cast(counting(vector_entry(resize->sizes, axis)), TARSIA_FLOAT32);
    struct value *size = cast(vector_entry(resize->sizes, axis), TARSIA_FLOAT32);
    struct value *scale = vector_entry(resize->scales, axis);
    struct value *last = last_place(resize, axis);
    struct value *is_lone = with_number(&operator_equal, size, 1);
    struct value *steps = with_number(&operator_maximum, with_number(&operator_sub, size, 1), 1);
    struct value *centers = divided(with_number(&operator_add, positions, 0.5), scale);
    struct value *shifted = with_number(&operator_sub, centers, 0.5);
    switch (resize->mapping) {
    case HALF_PIXEL_SYMMETRIC: {
        struct value *length = vector_entry(resize->lengths, axis);
        struct value *unused = minus(number_like(size, 1), divided(size, times(scale, length)));
        struct value *offset = times(with_number(&operator_mul, length, 0.5), unused);
        return with_number(&operator_sub, plus(offset, centers), 0.5);
    }
    case PYTORCH_HALF_PIXEL:
        return chosen(is_lone, positions, shifted);
    case ALIGN_CORNERS:
        return divided(times(positions, last), steps);
    case ASYMMETRIC:
        return divided(positions, scale);
    case HALF_PIXEL_FOR_NEAREST:
        return chosen(with_number(&operator_equal, scale, 1), positions, centers);
    case CROP_AND_RESIZE: {
        struct value *start = vector_entry(resize->starts, axis);
        struct value *extent = minus(vector_entry(resize->ends, axis), start);
        positions = chosen(is_lone, number_like(size, 0.5), positions);
        return plus(times(start, last), divided(times(times(positions, extent), last), steps));
    }
    default:
        return shifted;
    }
}

static struct value *rounded(const struct resize *resize, struct value *coordinates, int32_t axis) {
    struct value *down = unary(&operator_floor, coordinates);
    struct value *up = unary(&operator_ceil, coordinates);
    if (resize->rounding == DOWN || resize->rounding == UP) {
        return resize->rounding == UP ? up : down;
    }
    struct value *goes_up =
        resize->rounding == UP_IF_SHRINKING
            ? with_number(&operator_less, vector_entry(resize->scales, axis), 1)
            : with_number(resize->rounding == HALVES_UP ? &operator_greater_equal
                                                        : &operator_greater,
                          minus(coordinates, down), 0.5);
    return chosen(goes_up, up, down);
}

// Adds axes of size 1 to what belongs to an axis, for those that come after it.
static struct value *aligned(const struct resize *resize, struct value *value, int32_t axis) {
    struct value *ones = filled(INTEGERS(value, resize->rank - 1 - axis), integer(value, 1));
    return reshaped(value, LIST(shape_of(value), ones));
}

static struct value *blended(const struct resize *resize, struct value *input,
                             struct value *coordinates, int32_t axis) {
    struct value *last = last_place(resize, axis);
    struct tap_filter filter = resize->filter;
    if (resize->antialiases) {
        filter.shrinkage = with_number(&operator_minimum, vector_entry(resize->scales, axis), 1);
    }
    const struct tap_set taps = taps_around(coordinates, &filter);
    struct value *weights = resize->excludes_outside ? weights_inside(taps, last) : taps.weights;
    if (resize->antialiases || resize->excludes_outside) {
        weights = divided(weights, reduced(&operator_sum, weights, INTEGERS(input, 1), true));
    }
    // The few taps go outside the many places, so that the innermost loops are long.
    struct value *places = moved_axis(place_indices(taps.places, last), 1, 0);
    weights = moved_axis(cast(weights, input->tensor.type), 1, 0);
    struct value *terms = times(gathered(input, places, axis), aligned(resize, weights, axis));
    return reduced(&operator_sum, terms, INTEGERS(input, axis), false);
}

static struct value *resize_axes(const struct resize *resize, struct value *input) {
    struct value *is_kept = NULL;
    for (int32_t axis = 0; axis < resize->rank; axis++) {
        if (resize->known_scales[axis] == 1) {
            continue;
        }
        struct value *coordinates = coordinates_of(resize, axis);
        struct value *last = last_place(resize, axis);
        input = resize->filter.kind == INTERPOLATE_NEAREST
                    ? gathered(input, place_indices(rounded(resize, coordinates, axis), last), axis)
                    : blended(resize, input, coordinates, axis);
        if (resize->mapping == CROP_AND_RESIZE) {
            struct value *inside = aligned(resize, is_inside(coordinates, last), axis);
            is_kept = is_kept != NULL ? binary(&operator_logical_and, is_kept, inside) : inside;
        }
    }
    return is_kept != NULL ? chosen(is_kept, input, number_like(input, resize->extrapolation))
                           : input;
}

static struct value *lower_resize(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct resize resize;
    if (!read_resize(node, &resize)) {
        return input;
    }
    const tarsia_type type = input->tensor.type;
    const bool rounds = resize.filter.kind != INTERPOLATE_NEAREST && !is_among(type, NUMBERS_FLOAT);
    if (rounds) {
        input = cast(input, tarsia_type_bytes(type) <= 2 ? TARSIA_FLOAT32 : TARSIA_FLOAT64);
    }
    struct value *result = resize_as_image(&resize, input);
    result = result != NULL ? result : resize_axes(&resize, input);
    return rounds ? cast(unary(&operator_round, result), type) : result;
}

const struct onnx_row onnx_resizing_rows[] = {
    ROW("Resize", lower_resize, 1, 4),
    ROW("Upsample", lower_resize, 1, 2),
    END_OF_ROWS,
};
