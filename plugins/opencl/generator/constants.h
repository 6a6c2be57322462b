// The device's copies of constants.
#ifndef TARSIA_OPENCL_CONSTANTS_H
#define TARSIA_OPENCL_CONSTANTS_H

#include "tarsia/backend.h"

// How the device stores a value.
enum element {
    ELEMENT_FLOAT,
    ELEMENT_HALF,
    ELEMENT_BYTE,
};

size_t element_bytes(enum element element);

// Weights as kernels/convolution.cl reads them: by group, panel, tap, input channel and then the
// panel's outputs. Zeros fill the last panel, and the input channels up to a multiple of four.
struct panels {
    int32_t groups;
    int32_t outputs; // of a group
    int32_t taps;
    int32_t depth; // input channels of a group
    int32_t width; // outputs of a panel
    // Where the tensor has the weight: output * output_step + (tap * depth + channel) * depth_step.
    int32_t output_step;
    int32_t depth_step;
};

struct constant {
    const tarsia_tensor *tensor;
    enum element element;
    struct panels panels; // zero keeps the tensor's order
};

uint64_t constant_elements(const struct constant *constant);

static inline size_t constant_bytes(const struct constant *constant) {
    return (size_t)constant_elements(constant) * element_bytes(constant->element);
}

// Writes `target` strictly in order, as it may be write-combined memory.
void constant_pack(const struct constant *constant, void *target);

#endif
