// Reads a node's shapes, attributes and constant indices.
#ifndef TARSIA_OPENCL_NODES_H
#define TARSIA_OPENCL_NODES_H

#include "tarsia/backend.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t least_of(int64_t first, int64_t second) {
    return first < second ? first : second;
}

static inline int64_t most_of(int64_t first, int64_t second) {
    return first > second ? first : second;
}

static inline int64_t divide_up(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

// Of the axes from `begin` up to `end`.
int32_t shape_product(const tarsia_shape *shape, int32_t begin, int32_t end);
int32_t shape_elements(const tarsia_shape *shape);
// How many elements apart two neighbours on an axis are.
int32_t shape_stride(const tarsia_shape *shape, int32_t axis);
// The last axis has distance 1. An axis that the shape lacks has size 1.
int32_t axis_from_end(const tarsia_shape *shape, int32_t distance);

static inline const tarsia_shape *input_shape(const tarsia_backend_node *node, size_t input) {
    return &node->inputs[input].tensor->shape;
}

static inline const tarsia_shape *output_shape(const tarsia_backend_node *node) {
    return &node->outputs[0].tensor->shape;
}

static inline bool is_operator(const tarsia_backend_node *node, const char *name) {
    return strcmp(node->operator_name, name) == 0;
}

static inline bool is_constant(const tarsia_backend_operand *operand) {
    return operand->kind == TARSIA_OPERAND_CONSTANT;
}

// An attribute that the operator lacks is 0, or is no choice.
int32_t integer_attribute(const tarsia_backend_node *node, const char *name);
float real_attribute(const tarsia_backend_node *node, const char *name);
bool has_choice(const tarsia_backend_node *node, const char *name, const char *choice);

// Whether it is a constant that `index_at` can read.
bool holds_indices(const tarsia_backend_operand *operand);
// Saturated to 32 bits.
int32_t index_at(const tarsia_backend_operand *operand, size_t position);
// The axes of a shape that the operand lists, as bits.
uint32_t listed_axes(const tarsia_backend_operand *operand, int32_t rank);

// An element of a float32 or float16 constant.
float real_at(const tarsia_tensor *tensor, size_t position);

struct bounds {
    float lowest;
    float highest;
};

// Those of the fused activation; infinite if there is none.
struct bounds activation_bounds(const tarsia_backend_node *node);

#endif
