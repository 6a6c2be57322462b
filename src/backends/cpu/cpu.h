// What the CPU backend's kernels share. Each prepare function fills in the kernel, or leaves it
// alone if the node is not one that it is good for.
#ifndef TARSIA_BACKENDS_CPU_CPU_H
#define TARSIA_BACKENDS_CPU_CPU_H

#include "backends/backend.h"
#include "backends/cpu/microkernels.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attributes.h"
#include "ops/operators.h"
#include "ops/quantized.h"

struct cpu_request {
    const struct operator_descriptor *descriptor;
    const struct operator_call *node;
    const tarsia_tensor *input; // the first
    const tarsia_tensor *output;
    struct region *region;
    struct microkernels microkernels;
    size_t cache_bytes;
    bool leaves_weights_unpacked;
};

typedef tarsia_status prepare_function(const struct cpu_request *request, struct kernel *kernel,
                                       tarsia_error *error);

prepare_function prepare_winograd;
prepare_function prepare_convolution;
prepare_function prepare_dot_depthwise;
prepare_function prepare_depthwise;
prepare_function prepare_wide_depthwise;
prepare_function prepare_fully_connected;
prepare_function prepare_batch_matmul;
prepare_function prepare_attention;
prepare_function prepare_recurrence;
prepare_function prepare_transposed;
prepare_function prepare_pool;
prepare_function prepare_mean;
prepare_function prepare_binary;
prepare_function prepare_unary;
prepare_function prepare_transpose;
prepare_function prepare_rule;
prepare_function prepare_reduction;
prepare_function prepare_column_sums;
prepare_function prepare_broadcast;
prepare_function prepare_float_softmax;
prepare_function prepare_layer_norm;
prepare_function prepare_resize_bilinear;
prepare_function prepare_resize_nearest;
prepare_function prepare_slice;
prepare_function prepare_mirror_pad;
prepare_function prepare_depth_move;
prepare_function prepare_strided_copy;
prepare_function prepare_pool_int16;
prepare_function prepare_arg_extreme;
prepare_function prepare_softmax;
prepare_function prepare_tabulated_softmax;
prepare_function prepare_concatenation;
prepare_function prepare_pad;
prepare_function prepare_plain_depthwise;
prepare_function prepare_input_gradient;
prepare_function prepare_filter_gradient;
prepare_function prepare_sliding_gradient;
prepare_function prepare_depthwise_filter_gradient;
prepare_function prepare_pool_choices;
prepare_function prepare_gather_gradient;
prepare_function prepare_activation_gradient;
prepare_function prepare_update;
prepare_function prepare_cross_entropy;

// For any operator that uses routines.
tarsia_status prepare_with_routines(const struct kernel_request *request, struct kernel *kernel,
                                    tarsia_error *error);

// Gives the kernel a lasting copy of `parameters`.
tarsia_status keep_parameters(const struct cpu_request *request, const void *parameters,
                              size_t bytes, struct kernel *kernel, tarsia_error *error);

static inline bool is_float_or_byte(const tarsia_tensor *tensor) {
    return tensor->type == TARSIA_FLOAT32 || is_8_bit(tensor->type);
}

// Bytes without a scale are plain integers, whose arithmetic wraps.
static inline bool is_float_or_steps(const tarsia_tensor *tensor) {
    return tensor->type == TARSIA_FLOAT32 ||
           (is_8_bit(tensor->type) && tensor->quantization.count > 0);
}

static inline enum element_kind kind_of(const tarsia_tensor *tensor) {
    return is_8_bit(tensor->type) ? ELEMENTS_BYTE : ELEMENTS_FLOAT;
}

struct input_coding input_coding_of(const tarsia_tensor *tensor);

// `activation` is an enum activation.
struct output_coding output_coding_of(const tarsia_tensor *tensor, int32_t activation);

// The cost of a pass that spends `cycles_per_vector` on each vector of the output.
uint64_t streaming_cycles(const struct cpu_request *request, uint64_t cycles_per_vector);

// Channel steps of this many elements keep threads off each other's cache lines.
enum {
    CACHE_LINE_CHANNELS = 64
};

// Whether each output position reads only the input position of the same number.
static inline bool is_pointwise(const struct axis_geometry *axis) {
    return axis->filter_size == 1 && axis->stride == 1 && axis->pad_before == 0 &&
           axis->input_size == axis->output_size;
}

#endif
