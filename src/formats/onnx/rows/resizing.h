// A Resize or Upsample node, in terms that are the same for every opset.
#ifndef TARSIA_FORMATS_ONNX_ROWS_RESIZING_H
#define TARSIA_FORMATS_ONNX_ROWS_RESIZING_H

#include "formats/onnx/rows/taps.h"

// From an output's position to a coordinate in the input.
enum mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP_AND_RESIZE,
};

enum rounding_rule {
    HALVES_DOWN,
    HALVES_UP,
    DOWN,
    UP,
    UP_IF_SHRINKING, // until opset 11
};

struct resize {
    int32_t rank;
    enum mapping mapping;
    enum rounding_rule rounding;
    struct tap_filter filter;
    bool antialiases;
    bool excludes_outside;
    float extrapolation;
    // Vectors with an entry for each axis. All but `sizes` are float32.
    struct value *sizes;
    struct value *lengths; // of the input
    struct value *scales;
    struct value *starts; // of the crop
    struct value *ends;
    bool has_own_scales;                  // which need not be the ratios of the sizes
    bool rounds_sizes;                    // to the nearest, and not down
    double known_scales[TARSIA_MAX_RANK]; // 0 where it is not yet known
};

static inline struct value *vector_entry(struct value *vector, int64_t index) {
    return gathered(vector, integer(vector, index), 0);
}

static inline struct value *nearest_whole(struct value *reals) {
    return unary(&operator_floor, with_number(&operator_add, reals, 0.5));
}

// By one of our two operators for images; NULL unless its rule is the node's.
struct value *resize_as_image(const struct resize *resize, struct value *input);

#endif
