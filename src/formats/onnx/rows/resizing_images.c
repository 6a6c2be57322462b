// Finds the resizes that resize_bilinear and resize_nearest_neighbor can do.
#include <math.h>

#include "formats/onnx/rows/resizing.h"

struct image_rule {
    bool aligns_corners;
    bool centers_pixels;
    bool is_whole;   // every scale is a known whole number
    bool trims_ends; // a scale of 1/k leaves the pixels after the last k unused
};

static bool is_whole(double number) {
    return number >= 1 && number == floor(number);
}

// Our operators take a scale to be the ratio of the sizes.
static bool has_ratios(const struct resize *resize, struct image_rule *rule) {
    bool has_all = true;
    for (int32_t axis = 0; axis < resize->rank; axis++) {
        const double scale = resize->known_scales[axis];
        double length = 0;
        value_number(vector_entry(resize->lengths, axis), &length);
        const bool is_ratio = is_whole(scale) || is_whole(scale * length) ||
                              !resize->has_own_scales || resize->mapping == ALIGN_CORNERS;
        rule->is_whole &= is_whole(scale);
        rule->trims_ends |= !is_ratio;
        has_all &= is_ratio || (scale > 0 && is_whole(1 / scale) && !resize->rounds_sizes);
        has_all &= !resize->antialiases || scale >= 1;
    }
    return has_all;
}

static bool find_image_rule(const struct resize *resize, struct image_rule *rule) {
    const enum mapping mapping = resize->mapping;
    const enum rounding_rule rounding = resize->rounding;
    const bool is_centered = mapping <= PYTORCH_HALF_PIXEL;
    *rule = (struct image_rule){mapping == ALIGN_CORNERS, is_centered, .is_whole = true};
    if (!has_ratios(resize, rule) || mapping == CROP_AND_RESIZE ||
        (mapping == HALF_PIXEL_SYMMETRIC && rule->trims_ends)) {
        return false;
    }
    if (resize->filter.kind != INTERPOLATE_NEAREST) {
        return resize->filter.kind == INTERPOLATE_LINEAR && mapping != HALF_PIXEL_FOR_NEAREST;
    }
    if (is_centered || mapping == ALIGN_CORNERS) {
        // Whole scales put no centre half way between two pixels.
        return rounding == HALVES_UP || (rounding == HALVES_DOWN && is_centered && rule->is_whole);
    }
    // With whole scales the centres pick the same pixels, and no rounding error can change that.
    rule->centers_pixels = mapping == HALF_PIXEL_FOR_NEAREST || rule->is_whole;
    return rounding == DOWN || (rounding == UP_IF_SHRINKING && rule->is_whole);
}

// Whether the channels are axis 1 and not the last, as a bool that may be known only with the
// shapes. NULL if more than an image is known to be resized.
static struct value *has_channels_first(const struct resize *resize, struct value *input) {
    const double *scales = resize->known_scales;
    const bool may_be_last = scales[resize->rank - 1] == 1;
    if ((scales[0] != 1 && scales[0] != 0) || (scales[1] != 1 && scales[1] != 0 && !may_be_last)) {
        return NULL;
    }
    return scales[1] != 0
               ? cast(integer(input, scales[1] == 1), TARSIA_BOOL)
               : binary(&operator_equal, vector_entry(resize->sizes, 1), size_of(input, 1));
}

static struct value *inner_two(struct value *vector) {
    return part_of(vector, 0, 1, 3);
}

// The part of the pixels of which the node's result is a resize by the ratios of the sizes.
static struct value *used_pixels(const struct resize *resize, const struct image_rule *rule,
                                 struct value *pixels, struct value *order) {
    struct value *sizes = inner_two(gathered(resize->sizes, order, 0));
    struct value *ends = INTEGERS(pixels, INT32_MAX, INT32_MAX);
    if (rule->trims_ends) {
        struct value *scales = inner_two(gathered(resize->scales, order, 0));
        ends = cast(nearest_whole(divided(cast(sizes, TARSIA_FLOAT32), scales)), TARSIA_INT64);
    }
    if (resize->mapping == PYTORCH_HALF_PIXEL && !rule->is_whole) {
        ends = chosen(with_number(&operator_equal, sizes, 1), sizes, ends);
    }
    double least = 0;
    value_number(reduced(&operator_reduce_min, ends, INTEGERS(ends, 0), false), &least);
    return least == INT32_MAX
               ? pixels
               : sliced(pixels, INTEGERS(ends, 1, 2), INTEGERS(ends, 0, 0), ends, NULL);
}

static struct value *resize_image(const struct resize *resize, const struct image_rule *rule,
                                  struct value *input, struct value *is_first) {
    struct value *unmoved = INTEGERS(input, 0, 1, 2, 3);
    struct value *order = chosen(is_first, INTEGERS(input, 0, 2, 3, 1), unmoved);
    struct value *pixels = transposed(input, order);
    struct value *shape = gathered(resize->sizes, order, 0);
    struct value *sizes = inner_two(shape);
    if (resize->known_scales[0] == 0 || resize->known_scales[1] == 0) {
        // Should the batch or the channels turn out to change too, no operator takes these sizes.
        struct value *stays =
            gathered(binary(&operator_equal, shape, shape_of(pixels)), INTEGERS(input, 0, 3), 0);
        sizes = chosen(stays, sizes, integer(input, -1));
    }
    pixels = emit(resize->filter.kind == INTERPOLATE_NEAREST ? &operator_resize_nearest_neighbor
                                                             : &operator_resize_bilinear,
                  VALUES(used_pixels(resize, rule, pixels, order), sizes),
                  SETTINGS({"align_corners", rule->aligns_corners},
                           {"half_pixel_centers", rule->centers_pixels}));
    return transposed(pixels, chosen(is_first, INTEGERS(input, 0, 3, 1, 2), unmoved));
}

// As an image of one row.
static struct value *resize_row(const struct resize *resize, const struct image_rule *rule,
                                struct value *input, struct value *is_first) {
    struct value *one = INTEGERS(input, 1);
    struct value *places = INTEGERS(input, 0, 1, 3, 2);
    struct resize image = *resize;
    image.sizes = gathered(LIST(resize->sizes, one), places, 0);
    image.scales =
        gathered(joined(VALUES(resize->scales, cast(one, TARSIA_FLOAT32)), 0), places, 0);
    struct value *axis = INTEGERS(input, 2);
    return squeezed(resize_image(&image, rule, unsqueezed(input, axis), is_first), axis);
}

struct value *resize_as_image(const struct resize *resize, struct value *input) {
    struct image_rule rule;
    const bool fits =
        (resize->rank == 3 || resize->rank == 4) &&
        (resize->filter.kind == INTERPOLATE_NEAREST || input->tensor.type == TARSIA_FLOAT32) &&
        find_image_rule(resize, &rule);
    struct value *is_first = fits ? has_channels_first(resize, input) : NULL;
    if (is_first == NULL) {
        return NULL;
    }
    return (resize->rank == 3 ? resize_row : resize_image)(resize, &rule, input, is_first);
}
