// Between the NHWC of the graph and the NCHW that a caller or a backend may have.
#ifndef TARSIA_PASSES_LAYOUT_H
#define TARSIA_PASSES_LAYOUT_H

#include "tarsia/tensor.h"

enum {
    IMAGE_RANK = 4
};

// The second input of a transpose.
extern const tarsia_tensor to_channels_first;
extern const tarsia_tensor to_channels_last;

// What transposing an image with to_channels_first gives.
tarsia_tensor tensor_channels_first(tarsia_tensor image);

#endif
