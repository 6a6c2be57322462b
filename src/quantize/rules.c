// How each operator is quantised. The versions are for int8, uint8 and int16.
#include "ops/operators.h"
#include "quantize/quantizer.h"

static const struct quantize_rule rules[] = {
    {&operator_conv_2d, FORM_LAYER, .versions = {3, 1, 4}},
    {&operator_depthwise_conv_2d, FORM_LAYER, .versions = {3, 1, 5}},
    {&operator_fully_connected, FORM_LAYER, .versions = {4, 1, 7}},
    {&operator_transpose_conv, FORM_LAYER, .versions = {2, 1, 3}},

    {&operator_batch_matmul, FORM_PRODUCT, .versions = {2, 0, 3}},
    {&operator_mul, FORM_PRODUCT, .versions = {3, 3, 4}},
    {&operator_squared_difference, FORM_PRODUCT, .versions = {2, 0, 0}},
    {&operator_div, FORM_PRODUCT, .input = INPUT_POLE},

    {&operator_add, FORM_SUM, .versions = {2, 1, 3}},
    {&operator_sub, FORM_SUM, .versions = {2, 1, 5}},
    {&operator_mean, FORM_SUM, .versions = {2, 1, 3}},
    {&operator_sum, FORM_SUM, .versions = {2, 1, 2}},

    {&operator_abs, FORM_CURVE, .versions = {2, 0, 3}},
    {&operator_elu, FORM_CURVE, .versions = {1, 0, 0}},
    {&operator_exp, FORM_CURVE, .versions = {2, 0, 2}},
    {&operator_gelu, FORM_CURVE, .versions = {2, 2, 0}},
    {&operator_hard_swish, FORM_CURVE, .versions = {1, 1, 0}},
    {&operator_leaky_relu, FORM_CURVE, .versions = {1, 1, 2}},
    {&operator_prelu, FORM_CURVE, .versions = {1, 1, 0}},
    {&operator_log, FORM_CURVE, {2, 0, 2}, INPUT_POLE, OUTPUT_FREE},
    {&operator_rsqrt, FORM_CURVE, {2, 0, 3}, INPUT_POLE, OUTPUT_FREE},
    {&operator_logistic, FORM_CURVE, {2, 1, 3}, INPUT_SATURATES, OUTPUT_UNIT},
    {&operator_tanh, FORM_CURVE, {2, 1, 3}, INPUT_SATURATES, OUTPUT_SIGNED_UNIT},
    {&operator_softmax, FORM_CURVE, {2, 1, 3}, INPUT_LOGITS, OUTPUT_UNIT},
    {&operator_log_softmax, FORM_CURVE, {2, 1, 0}, INPUT_LOGITS, OUTPUT_LOGARITHM},
    {&operator_l2_normalization, FORM_CURVE, {2, 1, 0}, INPUT_PLAIN, OUTPUT_SIGNED_UNIT},

    {&operator_average_pool_2d, FORM_BLENDS, .versions = {2, 1, 3}},
    {&operator_resize_bilinear, FORM_BLENDS, .versions = {2, 1, 4}},
    {&operator_arg_max, FORM_BLENDS, .versions = {2, 1, 0}},
    {&operator_arg_min, FORM_BLENDS, .versions = {2, 1, 0}},

    {&operator_batch_to_space, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_broadcast_to, FORM_PICKS, .versions = {3, 2, 3}},
    {&operator_concatenation, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_depth_to_space, FORM_PICKS, .versions = {2, 1, 0}},
    {&operator_expand_dims, FORM_PICKS, .versions = {1, 1, 1}},
    {&operator_gather, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_gather_nd, FORM_PICKS, .versions = {1, 1, 3}},
    {&operator_max_pool_2d, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_maximum, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_minimum, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_mirror_pad, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_pack, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_pad, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_reduce_max, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_reduce_min, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_relu, FORM_PICKS, .versions = {2, 2, 3}},
    {&operator_relu6, FORM_PICKS, .versions = {2, 1, 3}},
    {&operator_relu_0_to_1, FORM_PICKS, .versions = {1, 1, 0}},
    {&operator_relu_n1_to_1, FORM_PICKS, .versions = {1, 1, 0}},
    {&operator_reshape, FORM_PICKS, .versions = {1, 1, 1}},
    {&operator_resize_nearest_neighbor, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_reverse, FORM_PICKS, .versions = {3, 1, 1}},
    {&operator_select, FORM_PICKS, .versions = {2, 1, 2}},
    {&operator_select_v2, FORM_PICKS, .versions = {1, 1, 1}},
    {&operator_slice, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_space_to_batch, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_space_to_depth, FORM_PICKS, .versions = {2, 1, 0}},
    {&operator_split, FORM_PICKS, .versions = {2, 1, 4}},
    {&operator_split_v, FORM_PICKS, .versions = {2, 1, 1}},
    {&operator_squeeze, FORM_PICKS, .versions = {1, 1, 1}},
    {&operator_strided_slice, FORM_PICKS, .versions = {2, 1, 2}},
    {&operator_tile, FORM_PICKS, .versions = {3, 1, 0}},
    {&operator_transpose, FORM_PICKS, .versions = {2, 1, 5}},
    {&operator_unpack, FORM_PICKS, .versions = {2, 2, 4}},

    {&operator_embedding_lookup, FORM_MATRICES, .versions = {0}},
    {&operator_rnn, FORM_MATRICES, .versions = {0}},
    {&operator_sequence_rnn, FORM_MATRICES, .versions = {0}},
    {&operator_bidirectional_rnn, FORM_MATRICES, .versions = {0}},
    {&operator_lstm, FORM_MATRICES, .versions = {0}},
    {&operator_sequence_lstm, FORM_MATRICES, .versions = {0}},
    {&operator_bidirectional_lstm, FORM_MATRICES, .versions = {0}},
    {&operator_svdf, FORM_MATRICES, .versions = {0}},

    {NULL, FORM_CURVE, .versions = {0}},
};

const struct quantize_rule *quantize_find_rule(const struct operator_descriptor *descriptor) {
    const struct quantize_rule *rule = rules;
    while (rule->descriptor != NULL && rule->descriptor != descriptor) {
        rule++;
    }
    return rule;
}
