// Hands each node to the fast kernel for its operator, if there is one.
#include "backends/cpu/cpu.h"

#include "backends/default.h"
#include "ops/chosen.h"

#define FAST_KERNEL(name, prepare)                                                                 \
    { &operator_##name, HAS_OPERATOR(name) ? (prepare) : NULL }

static const struct {
    const struct operator_descriptor *descriptor;
    prepare_function *prepare;
} fast_kernels[] = {
    FAST_KERNEL(conv_2d, prepare_winograd),
    FAST_KERNEL(conv_2d, prepare_convolution),
    FAST_KERNEL(depthwise_conv_2d, prepare_plain_depthwise),
    FAST_KERNEL(depthwise_conv_2d, prepare_dot_depthwise),
    FAST_KERNEL(depthwise_conv_2d, prepare_depthwise),
    FAST_KERNEL(depthwise_conv_2d, prepare_wide_depthwise),
    FAST_KERNEL(depthwise_conv_2d, prepare_convolution),
    FAST_KERNEL(fully_connected, prepare_fully_connected),
    FAST_KERNEL(batch_matmul, prepare_batch_matmul),
    FAST_KERNEL(attention, prepare_attention),
    FAST_KERNEL(recurrence, prepare_recurrence),
    FAST_KERNEL(transpose_conv, prepare_transposed),
    FAST_KERNEL(transpose_conv_bias, prepare_transposed),
    FAST_KERNEL(average_pool_2d, prepare_pool),
    FAST_KERNEL(max_pool_2d, prepare_pool),
    FAST_KERNEL(mean, prepare_mean),
    FAST_KERNEL(mean, prepare_reduction),
    FAST_KERNEL(sum, prepare_column_sums),
    FAST_KERNEL(sum, prepare_reduction),
    FAST_KERNEL(reduce_max, prepare_reduction),
    FAST_KERNEL(reduce_min, prepare_reduction),
    FAST_KERNEL(add, prepare_binary),
    FAST_KERNEL(sub, prepare_binary),
    FAST_KERNEL(mul, prepare_binary),
    FAST_KERNEL(prelu, prepare_binary),
    FAST_KERNEL(transpose, prepare_transpose),
    FAST_KERNEL(div, prepare_binary),
    FAST_KERNEL(maximum, prepare_binary),
    FAST_KERNEL(minimum, prepare_binary),
    FAST_KERNEL(squared_difference, prepare_binary),
    FAST_KERNEL(add_n, prepare_binary),
    FAST_KERNEL(resize_bilinear, prepare_resize_bilinear),
    FAST_KERNEL(resize_nearest_neighbor, prepare_resize_nearest),
    FAST_KERNEL(slice, prepare_slice),
    FAST_KERNEL(strided_slice, prepare_slice),
    FAST_KERNEL(mirror_pad, prepare_mirror_pad),
    FAST_KERNEL(depth_to_space, prepare_depth_move),
    FAST_KERNEL(space_to_depth, prepare_depth_move),
    FAST_KERNEL(slice, prepare_strided_copy),
    FAST_KERNEL(strided_slice, prepare_strided_copy),
    FAST_KERNEL(transpose, prepare_strided_copy),
    FAST_KERNEL(average_pool_2d, prepare_pool_int16),
    FAST_KERNEL(max_pool_2d, prepare_pool_int16),
    FAST_KERNEL(arg_max, prepare_arg_extreme),
    FAST_KERNEL(arg_min, prepare_arg_extreme),
    FAST_KERNEL(layer_norm, prepare_layer_norm),
    FAST_KERNEL(softmax, prepare_softmax),
    FAST_KERNEL(softmax, prepare_float_softmax),
    FAST_KERNEL(log_softmax, prepare_float_softmax),
    FAST_KERNEL(softmax, prepare_tabulated_softmax),
    FAST_KERNEL(log_softmax, prepare_tabulated_softmax),
    FAST_KERNEL(concatenation, prepare_concatenation),
    FAST_KERNEL(pad, prepare_pad),
    FAST_KERNEL(broadcast_to, prepare_broadcast),
    FAST_KERNEL(conv_2d_input_gradient, prepare_input_gradient),
    FAST_KERNEL(conv_2d_filter_gradient, prepare_filter_gradient),
    FAST_KERNEL(depthwise_input_gradient, prepare_sliding_gradient),
    FAST_KERNEL(depthwise_filter_gradient, prepare_depthwise_filter_gradient),
    FAST_KERNEL(sum_pool_gradient, prepare_sliding_gradient),
    FAST_KERNEL(max_pool_gradient, prepare_sliding_gradient),
    FAST_KERNEL(max_pool_choices, prepare_pool_choices),
    FAST_KERNEL(gather_gradient, prepare_gather_gradient),
    FAST_KERNEL(activation_gradient, prepare_activation_gradient),
    FAST_KERNEL(cross_entropy, prepare_cross_entropy),
    FAST_KERNEL(accumulate, prepare_update),
    FAST_KERNEL(sgd, prepare_update),
    FAST_KERNEL(adam, prepare_update),
};

static bool has_empty_input(const struct operator_call *node) {
    for (size_t index = 0; index < node->input_count; index++) {
        const tarsia_tensor *input = node->inputs[index].tensor;
        if (input != NULL && tarsia_shape_elements(&input->shape) == 0) {
            return true;
        }
    }
    return false;
}

static tarsia_status prepare(const struct kernel_request *request, struct kernel *kernel,
                             tarsia_error *error) {
    const struct operator_call *node = request->node;
    if (node->input_count == 0 || node->output_count == 0 || has_empty_input(node)) {
        return TARSIA_OK;
    }
    const struct cpu_request cpu_request = {
        .descriptor = request->descriptor,
        .node = node,
        .input = node->inputs[0].tensor,
        .output = node->outputs[0].tensor,
        .region = request->region,
        .microkernels = microkernels_select(request->target->isas),
        .cache_bytes = request->target->cache_bytes,
        .leaves_weights_unpacked = request->target->leaves_weights_unpacked,
    };
    if ((request->descriptor->traits & OPERATOR_ELEMENTWISE) != 0 && node->input_count == 1) {
        TRY(prepare_unary(&cpu_request, kernel, error));
    }
    for (size_t index = 0; index < COUNT_OF(fast_kernels) && kernel->name == NULL; index++) {
        if (fast_kernels[index].descriptor == request->descriptor) {
            TRY(fast_kernels[index].prepare(&cpu_request, kernel, error));
        }
    }
    if (kernel->name == NULL && request->descriptor->uses_routines) {
        return prepare_with_routines(request, kernel, error);
    }
    return kernel->name == NULL && node->output_count == 1
               ? prepare_rule(&cpu_request, kernel, error)
               : TARSIA_OK;
}

const struct backend cpu_backend = {.name = "cpu", .prepare = prepare};
const struct backend *const default_backend = &cpu_backend;

tarsia_status keep_parameters(const struct cpu_request *request, const void *parameters,
                              size_t bytes, struct kernel *kernel, tarsia_error *error) {
    kernel->parameters = region_copy(request->region, parameters, 1, bytes);
    return kernel->parameters == NULL ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}

struct input_coding input_coding_of(const tarsia_tensor *tensor) {
    if (!is_8_bit(tensor->type)) {
        return (struct input_coding){0};
    }
    const struct encoding encoding = encoding_of(tensor);
    return (struct input_coding){.flip = -encoding.lowest,
                                 .zero_point = encoding.zero_point - encoding.lowest};
}

struct output_coding output_coding_of(const tarsia_tensor *tensor, int32_t activation) {
    const struct activation_bounds bounds = activation_bounds((enum activation)activation, tensor);
    const int32_t zero_point = is_8_bit(tensor->type) ? encoding_of(tensor).zero_point : 0;
    return (struct output_coding){bounds.lowest - (float)zero_point,
                                  bounds.highest - (float)zero_point, zero_point};
}

uint64_t streaming_cycles(const struct cpu_request *request, uint64_t cycles_per_vector) {
    const size_t lanes = request->microkernels.float_gemm->panel.lanes;
    return tarsia_shape_elements(&request->output->shape) / lanes * cycles_per_vector;
}
