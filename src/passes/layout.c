#include "passes/layout.h"

// Axis n of the result is axis [n] of the source.
static const int32_t first_axes[IMAGE_RANK] = {0, 3, 1, 2};
static const int32_t last_axes[IMAGE_RANK] = {0, 2, 3, 1};

const tarsia_tensor to_channels_first = {.type = TARSIA_INT32,
                                         .shape = {1, {IMAGE_RANK}},
                                         .data = first_axes,
                                         .data_bytes = sizeof(first_axes)};
const tarsia_tensor to_channels_last = {.type = TARSIA_INT32,
                                        .shape = {1, {IMAGE_RANK}},
                                        .data = last_axes,
                                        .data_bytes = sizeof(last_axes)};

tarsia_tensor tensor_channels_first(tarsia_tensor image) {
    tarsia_tensor result = image;
    result.dynamic_axes = 0;
    for (int32_t axis = 0; axis < IMAGE_RANK; axis++) {
        const int32_t source = first_axes[axis];
        result.shape.dimensions[axis] = image.shape.dimensions[source];
        result.dynamic_axes |= (image.dynamic_axes >> source & 1U) << axis;
        if (image.quantization.count > 1 && image.quantization.axis == source) {
            result.quantization.axis = axis;
        }
    }
    return result;
}
