// Decides whether a node keeps the samples of a larger batch apart. A wrong "no" only costs speed.
#include <limits.h>
#include <string.h>

#include "graph/shape.h"
#include "ops/attributes.h"
#include "ops/check.h"
#include "ops/operators.h"
#include "train/rebatch.h"

// Inputs of strided_slice.
enum {
    SLICE_ENDS = 2,
    SLICE_STRIDES = 3,
};

static bool is_among(const struct operator_descriptor *descriptor,
                     const struct operator_descriptor *const *list) {
    while (*list != NULL && *list != descriptor) {
        list++;
    }
    return *list != NULL;
}

// If one of these worked along axis 0, that axis would not come out as it went in. The first list's
// may have the samples in input 0, and the second's in any.
static const struct operator_descriptor *const shown_by_shapes[] = {
    &operator_conv_2d,
    &operator_depthwise_conv_2d,
    &operator_transpose_conv_bias,
    &operator_conv_3d,
    &operator_average_pool_2d,
    &operator_max_pool_2d,
    &operator_l2_pool_2d,
    &operator_max_pool_with_argmax,
    &operator_resize_bilinear,
    &operator_resize_nearest_neighbor,
    &operator_instance_norm,
    &operator_mean,
    &operator_sum,
    &operator_reduce_max,
    &operator_reduce_min,
    &operator_reduce_prod,
    &operator_arg_max,
    &operator_arg_min,
    &operator_unpack,
    &operator_split_v,
    &operator_pad,
    &operator_mirror_pad,
    &operator_slice,
    &operator_tile,
    &operator_transpose,
    &operator_depth_to_space,
    &operator_space_to_depth,
    &operator_one_hot,
    NULL};

static const struct operator_descriptor *const shown_for_any_input[] = {
    &operator_concatenation,  &operator_pack,       &operator_split,
    &operator_transpose_conv, &operator_max_unpool, NULL};

static const struct operator_descriptor *const along_last_axis[] = {
    &operator_softmax,          &operator_log_softmax,
    &operator_l2_normalization, &operator_local_response_normalization,
    &operator_rms_norm,         NULL};

// Each has two inputs, of which either may hold the samples, but not both.
static const struct operator_descriptor *const lookups[] = {&operator_gather,
                                                            &operator_embedding_lookup, NULL};

// Whether input 1 is known, and lists no axis 0.
static bool spares_first_axis(const tarsia_graph *model, tarsia_id_list inputs) {
    const int32_t rank = model->tensors[inputs.ids[0]].description.shape.rank;
    const struct graph_tensor *listed = &model->tensors[inputs.ids[1]];
    const struct operand axes = {&listed->description, (void *)tensor_known_value(listed)};
    bool spares = axes.data != NULL;
    for (size_t index = 0; spares && index < tarsia_shape_elements(&axes.tensor->shape); index++) {
        spares = positive_axis(operand_integer(&axes, index), rank) != 0;
    }
    return spares;
}

static bool slices_forwards(const tarsia_graph *model, tarsia_id_list inputs) {
    const struct graph_tensor *listed = &model->tensors[inputs.ids[SLICE_STRIDES]];
    const struct operand strides = {&listed->description, (void *)tensor_known_value(listed)};
    bool goes_forwards = strides.data != NULL;
    for (size_t index = 0; goes_forwards && index < tarsia_shape_elements(&strides.tensor->shape);
         index++) {
        goes_forwards = operand_integer(&strides, index) > 0;
    }
    return goes_forwards;
}

// Whether a node that passes the check of shapes cannot have mixed the places along an input's axis
// 0. An operator that is not known here may have.
static bool treats_rows_apart(const struct rebatching *rebatching, const struct graph_node *node,
                              size_t input) {
    const tarsia_graph *model = rebatching->model;
    const struct operator_descriptor *descriptor = node->descriptor;
    const tarsia_id_list inputs = node->description.inputs;
    const tarsia_shape *shape = &model->tensors[inputs.ids[input]].description.shape;
    const tarsia_shape *output =
        &model->tensors[node->description.outputs.ids[0]].description.shape;
    if (is_view(node) || descriptor == &operator_fully_connected) {
        return input == 0;
    }
    if (shape->rank == 0 || output->rank == 0 || shape->dimensions[0] != output->dimensions[0]) {
        return false;
    }
    // Broadcasting would line the samples of a lower rank up with another axis.
    if ((descriptor->traits & OPERATOR_ELEMENTWISE) != 0 || descriptor == &operator_batch_matmul ||
        (descriptor == &operator_broadcast_to && input == 0)) {
        return shape->rank == output->rank;
    }
    if (is_among(descriptor, lookups)) {
        return !rebatching->is_batched[inputs.ids[1 - input]];
    }
    if (input != 0 || is_among(descriptor, shown_for_any_input)) {
        return is_among(descriptor, shown_for_any_input);
    }
    if (descriptor == &operator_reverse || descriptor == &operator_cumsum) {
        return spares_first_axis(model, inputs);
    }
    if (descriptor == &operator_strided_slice) {
        return slices_forwards(model, inputs);
    }
    return is_among(descriptor, along_last_axis) ? shape->rank > 1
                                                 : is_among(descriptor, shown_by_shapes);
}

// A value that is computed from shapes may now hold the new batch size.
static bool is_unchanged(const struct graph_tensor *before, const struct graph_tensor *after) {
    const void *first = tensor_known_value(before);
    const void *second = tensor_known_value(after);
    return shape_equal(&before->description.shape, &after->description.shape) &&
           (first == second ||
            (first != NULL && second != NULL &&
             memcmp(first, second, tarsia_tensor_bytes(&before->description)) == 0));
}

static bool reads_apart(const struct rebatching *rebatching, const tarsia_graph *forward,
                        const struct graph_node *node, size_t input) {
    const int32_t id = node->description.inputs.ids[input];
    const int32_t output = node->description.outputs.ids[0];
    // What is known before the run is checked where it is used.
    if (id == TARSIA_NONE || tensor_known_value(&forward->tensors[output]) != NULL) {
        return true;
    }
    if (rebatching->is_batched[id]) {
        return treats_rows_apart(rebatching, node, input);
    }
    const bool only_shapes = node->descriptor == &operator_strided_slice
                                 ? input == SLICE_ENDS
                                 : input < sizeof(uint32_t) * CHAR_BIT &&
                                       (node->descriptor->static_inputs & INPUT_BIT(input)) != 0;
    return (only_shapes && rebatching->is_batched[output]) ||
           is_unchanged(&rebatching->model->tensors[id], &forward->tensors[id]);
}

bool keeps_samples_apart(const struct rebatching *rebatching, const tarsia_graph *forward,
                         const struct graph_node *node) {
    const tarsia_id_list outputs = node->description.outputs;
    // What is assigned to a variable may come back in the next sample.
    bool is_apart = node->descriptor->control == CONTROL_NONE;
    for (size_t index = 0; is_apart && index < outputs.count; index++) {
        tarsia_shape expected;
        is_apart =
            !rebatching->is_batched[outputs.ids[index]] ||
            (batched_shape(rebatching, outputs.ids[index], &expected) &&
             shape_equal(&expected, &forward->tensors[outputs.ids[index]].description.shape));
    }
    for (size_t input = 0; is_apart && input < node->description.inputs.count; input++) {
        is_apart = reads_apart(rebatching, forward, node, input);
    }
    return is_apart;
}
