// Interpolation along one axis: the pixels around a coordinate, and their weights.
#ifndef TARSIA_FORMATS_ONNX_ROWS_TAPS_H
#define TARSIA_FORMATS_ONNX_ROWS_TAPS_H

#include "formats/sketch/formulas.h"

enum interpolation {
    INTERPOLATE_NEAREST,
    INTERPOLATE_LINEAR,
    INTERPOLATE_CUBIC,
};

struct tap_filter {
    enum interpolation kind; // linear or cubic
    float cubic_slope;       // at a distance of one pixel
    // A scalar of at most 1 that distances are multiplied by, which widens the filter; or NULL.
    struct value *shrinkage;
};

// Both are reals, with the coordinates' shape and a further last axis. Places are whole numbers,
// and may lie outside the image.
struct tap_set {
    struct value *places;
    struct value *weights;
};

struct tap_set taps_around(struct value *coordinates, const struct tap_filter *filter);

// These take the number of an axis's last pixel, as a real.
struct value *is_inside(struct value *places, struct value *last);
// Clamped, as int32. A NaN gives the first pixel.
struct value *place_indices(struct value *places, struct value *last);

// With no weight outside the image.
struct value *weights_inside(struct tap_set taps, struct value *last);

#endif
