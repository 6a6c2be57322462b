// Products and convolutions of operands that the caller gives, for the rows that decode theirs
// first.
#ifndef TARSIA_FORMATS_ONNX_ROWS_PRODUCT_H
#define TARSIA_FORMATS_ONNX_ROWS_PRODUCT_H

#include "formats/onnx/node.h"

// As MatMul.
struct value *multiply_matrices(struct value *left, struct value *right);

// As Gemm and Conv with the node's attributes. The bias may be NULL.
struct value *apply_gemm(struct onnx_node *node, struct value *left, struct value *right,
                         struct value *bias);
struct value *apply_convolution(struct onnx_node *node, struct value *input, struct value *filter,
                                struct value *bias);

#endif
