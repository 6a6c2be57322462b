// The operands of the operation that is being lowered, by their position in it.
//
// A float16 operand is a float32 tensor inside the graph. It is widened where it enters the model,
// and rounded only where it leaves.
#ifndef NNAPI_OPERANDS_H
#define NNAPI_OPERANDS_H

#include "lowering/builder.h"

const char *operator_name(const struct builder *builder);
size_t input_count(const struct builder *builder);
size_t output_count(const struct builder *builder);

// As the model declares them.
const struct operand_type *input_type(const struct builder *builder, size_t position);
const struct operand_type *output_type(const struct builder *builder, size_t position);

// ---- Inputs as tensors ----

int32_t input(struct builder *builder, size_t position);

// TARSIA_NONE if it is left out, or lies past the last input.
int32_t optional_input(struct builder *builder, size_t position);

// As float32, if it is quantised.
int32_t real_input(struct builder *builder, size_t position);

// The first `count` inputs, in an array that the caller frees. NULL after a failure.
int32_t *leading_inputs(struct builder *builder, size_t count);

// ---- What the graph holds fixed. A model's input that is read so makes variants. ----

bool has_input(struct builder *builder, size_t position);

// Of any alignment. NULL after a failure.
const void *parameter_bytes(struct builder *builder, size_t position, size_t *length);

// An INT32 or a BOOL. `absent` stands for one that is left out, or lies past the last input.
int32_t integer_parameter(struct builder *builder, size_t position);
int32_t optional_parameter(struct builder *builder, size_t position, int32_t absent);

float real_parameter(struct builder *builder, size_t position);

// The attribute "activation", from a FuseCode.
tarsia_attribute fused_activation(struct builder *builder, size_t position);

// It cannot be relied on if the shape depends on data.
tarsia_shape input_shape(struct builder *builder, size_t position);

// ---- Outputs ----

struct encoding output_encoding(const struct builder *builder, size_t position);

// Converts the tensor if it has another encoding.
void set_output(struct builder *builder, size_t position, int32_t tensor);

// Adds a node whose outputs are those of the operation.
void finish_with(struct builder *builder, const char *name, tarsia_id_list inputs,
                 const struct attributes *attributes);

// ---- Images. `layout` is the position of the optional flag that selects NCHW. ----

int32_t to_channels_last(struct builder *builder, int32_t image, size_t layout);
int32_t from_channels_last(struct builder *builder, int32_t image, size_t layout);

#endif
