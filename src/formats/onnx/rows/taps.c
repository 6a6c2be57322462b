#include "formats/onnx/rows/taps.h"

// Keys' kernel. Its outer piece is zero from a distance of 2.
static struct value *cubic_weights(struct value *distances, double slope) {
    struct value *inner =
        with_number(&operator_sub, with_number(&operator_mul, distances, slope + 2), slope + 3);
    inner = with_number(&operator_add, times(inner, unary(&operator_square, distances)), 1);
    struct value *short_of_end =
        with_number(&operator_minimum, with_number(&operator_sub, distances, 2), 0);
    struct value *outer =
        times(with_number(&operator_sub, distances, 1), unary(&operator_square, short_of_end));
    return chosen(with_number(&operator_less_equal, distances, 1), inner,
                  with_number(&operator_mul, outer, slope));
}

struct tap_set taps_around(struct value *coordinates, const struct tap_filter *filter) {
    const bool is_cubic = filter->kind == INTERPOLATE_CUBIC;
    struct value *reach = number_like(coordinates, is_cubic ? 2 : 1);
    if (filter->shrinkage != NULL) {
        reach = unary(&operator_ceil, divided(reach, filter->shrinkage));
    }
    struct value *steps = counting(cast(plus(reach, reach), TARSIA_INT64));
    struct value *offsets =
        minus(cast(steps, coordinates->tensor.type), with_number(&operator_sub, reach, 1));
    struct value *centers = unsqueezed(coordinates, INTEGERS(coordinates, -1));
    struct value *places = plus(unary(&operator_floor, centers), offsets);
    struct value *distances = unary(&operator_abs, minus(places, centers));
    if (filter->shrinkage != NULL) {
        distances = times(distances, filter->shrinkage);
    }
    return (struct tap_set){
        places, is_cubic ? cubic_weights(distances, filter->cubic_slope)
                         : unary(&operator_relu, minus(number_like(distances, 1), distances))};
}

static struct value *clamped_places(struct value *places, struct value *last) {
    return binary(&operator_minimum, with_number(&operator_maximum, places, 0), last);
}

struct value *is_inside(struct value *places, struct value *last) {
    return binary(&operator_equal, places, clamped_places(places, last));
}

struct value *place_indices(struct value *places, struct value *last) {
    return clamped_places(cast(places, TARSIA_INT32), cast(last, TARSIA_INT32));
}

struct value *weights_inside(struct tap_set taps, struct value *last) {
    return chosen(is_inside(taps.places, last), taps.weights, number_like(last, 0));
}
