// What fast kernels need to know of the verified operators that move an image's pixels.
#ifndef TARSIA_OPS_MOVING_H
#define TARSIA_OPS_MOVING_H

#include "graph/operator.h"

// depth_to_space and space_to_depth
struct block_attributes {
    int32_t block_size;
};

struct mirror_pad_attributes {
    int32_t mode;
};

enum {
    MIRROR_REFLECT,   // leaves the edge out of its image
    MIRROR_SYMMETRIC, // repeats it
};

// Along each axis, output position p is input position begin + p * step.
struct crop {
    int32_t begins[TARSIA_MAX_RANK];
    int32_t steps[TARSIA_MAX_RANK];
};

// Each is false unless the slice is known before the run, keeps every axis and goes forwards.
bool slice_crop(const struct operator_call *call, struct crop *crop);
bool strided_slice_crop(const struct operator_call *call, struct crop *crop);

// Of a resize_nearest_neighbor: the input position of an output position along axis 1 or 2.
int32_t resize_nearest_source(const struct operator_call *call, size_t axis, int32_t position);

#endif
