// The functions that the table of operations names. Each adds the nodes for builder->operation,
// whose operands match its signature, and sets its outputs.
#ifndef NNAPI_FAMILIES_H
#define NNAPI_FAMILIES_H

#include "lowering/builder.h"

// Sets the first output. With no axis left, Android's result is a vector of one element.
void set_reduced_output(struct builder *builder, int32_t tensor);

// elementwise.c
void lower_directly(struct builder *builder);
void lower_arithmetic(struct builder *builder);
void lower_choice(struct builder *builder);
void lower_comparison(struct builder *builder);
void lower_logical(struct builder *builder);
void lower_conversion(struct builder *builder);
void lower_cast(struct builder *builder);
void lower_dropping_axes(struct builder *builder);
void lower_reduction(struct builder *builder);
void lower_softmax(struct builder *builder);
void lower_log_softmax(struct builder *builder);
void lower_l2_norm(struct builder *builder);
void lower_response_norm(struct builder *builder);

// images.c
void lower_convolution(struct builder *builder);
void lower_split_convolution(struct builder *builder);
void lower_transposed_convolution(struct builder *builder);
void lower_extended_transposed_convolution(struct builder *builder);
void lower_fully_connected(struct builder *builder);
void lower_pool(struct builder *builder);
void lower_resize(struct builder *builder);
void lower_blocks(struct builder *builder);
void lower_batch_to_space(struct builder *builder);
void lower_space_to_batch(struct builder *builder);
void lower_instance_norm(struct builder *builder);

// movement.c
void lower_concatenation(struct builder *builder);
void lower_pack(struct builder *builder);
void lower_unpack(struct builder *builder);
void lower_split(struct builder *builder);
void lower_uneven_split(struct builder *builder);
void lower_gather(struct builder *builder);
void lower_channel_shuffle(struct builder *builder);
void lower_pad_with_value(struct builder *builder);
void lower_transpose(struct builder *builder);
void lower_squeeze(struct builder *builder);
void lower_strided_slice(struct builder *builder);
void lower_one_hot(struct builder *builder);

// recurrent.c
void lower_rnn(struct builder *builder);
void lower_lstm(struct builder *builder);
void lower_sequence_rnn(struct builder *builder);
void lower_sequence_lstm(struct builder *builder);
void lower_bidirectional_rnn(struct builder *builder);
void lower_bidirectional_lstm(struct builder *builder);
void lower_quantized_lstm(struct builder *builder);
void lower_svdf(struct builder *builder);

// composite.c
void lower_batch_matmul(struct builder *builder);
void lower_projection(struct builder *builder);
void lower_band_part(struct builder *builder);
void lower_batch_norm(struct builder *builder);
void lower_custom(struct builder *builder);
void lower_regions(struct builder *builder);
void lower_keypoints(struct builder *builder);
void lower_box_limit(struct builder *builder);
void lower_proposals(struct builder *builder);

// einsum.c
void lower_einsum(struct builder *builder);

#endif
