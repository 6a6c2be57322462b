// Hands each node to the fast kernel for its operator, if there is one.
#include "backends/cpu/cpu.h"

static const struct {
    const struct operator_descriptor *descriptor;
    prepare_function *prepare;
} fast_kernels[] = {
    {&operator_conv_2d, prepare_winograd},
    {&operator_conv_2d, prepare_convolution},
    {&operator_depthwise_conv_2d, prepare_plain_depthwise},
    {&operator_depthwise_conv_2d, prepare_dot_depthwise},
    {&operator_depthwise_conv_2d, prepare_depthwise},
    {&operator_depthwise_conv_2d, prepare_wide_depthwise},
    {&operator_depthwise_conv_2d, prepare_convolution},
    {&operator_fully_connected, prepare_fully_connected},
    {&operator_batch_matmul, prepare_batch_matmul},
    {&operator_attention, prepare_attention},
    {&operator_recurrence, prepare_recurrence},
    {&operator_transpose_conv, prepare_transposed},
    {&operator_transpose_conv_bias, prepare_transposed},
    {&operator_average_pool_2d, prepare_pool},
    {&operator_max_pool_2d, prepare_pool},
    {&operator_mean, prepare_mean},
    {&operator_mean, prepare_reduction},
    {&operator_sum, prepare_column_sums},
    {&operator_sum, prepare_reduction},
    {&operator_reduce_max, prepare_reduction},
    {&operator_reduce_min, prepare_reduction},
    {&operator_add, prepare_binary},
    {&operator_sub, prepare_binary},
    {&operator_mul, prepare_binary},
    {&operator_prelu, prepare_binary},
    {&operator_transpose, prepare_transpose},
    {&operator_div, prepare_binary},
    {&operator_maximum, prepare_binary},
    {&operator_minimum, prepare_binary},
    {&operator_squared_difference, prepare_binary},
    {&operator_add_n, prepare_binary},
    {&operator_resize_bilinear, prepare_resize_bilinear},
    {&operator_resize_nearest_neighbor, prepare_resize_nearest},
    {&operator_slice, prepare_slice},
    {&operator_strided_slice, prepare_slice},
    {&operator_mirror_pad, prepare_mirror_pad},
    {&operator_depth_to_space, prepare_depth_move},
    {&operator_space_to_depth, prepare_depth_move},
    {&operator_slice, prepare_strided_copy},
    {&operator_strided_slice, prepare_strided_copy},
    {&operator_transpose, prepare_strided_copy},
    {&operator_average_pool_2d, prepare_pool_int16},
    {&operator_max_pool_2d, prepare_pool_int16},
    {&operator_arg_max, prepare_arg_extreme},
    {&operator_arg_min, prepare_arg_extreme},
    {&operator_layer_norm, prepare_layer_norm},
    {&operator_softmax, prepare_softmax},
    {&operator_softmax, prepare_float_softmax},
    {&operator_log_softmax, prepare_float_softmax},
    {&operator_softmax, prepare_tabulated_softmax},
    {&operator_log_softmax, prepare_tabulated_softmax},
    {&operator_concatenation, prepare_concatenation},
    {&operator_pad, prepare_pad},
    {&operator_broadcast_to, prepare_broadcast},
    {&operator_conv_2d_input_gradient, prepare_input_gradient},
    {&operator_conv_2d_filter_gradient, prepare_filter_gradient},
    {&operator_depthwise_input_gradient, prepare_sliding_gradient},
    {&operator_depthwise_filter_gradient, prepare_depthwise_filter_gradient},
    {&operator_sum_pool_gradient, prepare_sliding_gradient},
    {&operator_max_pool_gradient, prepare_sliding_gradient},
    {&operator_max_pool_choices, prepare_pool_choices},
    {&operator_gather_gradient, prepare_gather_gradient},
    {&operator_activation_gradient, prepare_activation_gradient},
    {&operator_cross_entropy, prepare_cross_entropy},
    {&operator_accumulate, prepare_update},
    {&operator_sgd, prepare_update},
    {&operator_adam, prepare_update},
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
