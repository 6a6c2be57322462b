// The loops in which operators that move elements spend their time. Sources and destinations do
// not overlap, and strides are in bytes.
#ifndef TARSIA_OPS_COPYING_H
#define TARSIA_OPS_COPYING_H

#include "graph/operator.h"

// `count` runs of `bytes` adjacent bytes each.
struct runs {
    unsigned char *to;
    const unsigned char *from;
    ptrdiff_t to_stride;
    ptrdiff_t from_stride;
    size_t count;
    size_t bytes;
};

void copy_runs(const struct runs *runs);

// Run n comes from `positions[n]` strides past `from`.
void gather_runs(const struct runs *runs, const int32_t *positions);

// Element (row, column) of `from` becomes element (column, row) of `to`.
struct transposition {
    unsigned char *to;
    const unsigned char *from;
    ptrdiff_t to_stride;
    ptrdiff_t from_stride;
    size_t rows;
    size_t columns;
    size_t element_bytes;
};

// Whether transpose_matrix takes these sizes.
bool can_transpose(size_t rows, size_t columns, size_t element_bytes);

void transpose_matrix(const struct transposition *matrix);

// The same for a few rows that become dense pixels: three planes of floats, as of colours, or two
// of bytes, as in a shuffle of channels.
bool can_weave(const struct transposition *matrix);
void weave_rows(const struct transposition *matrix);

// Gives every element the value of one of the same type.
void fill_operand(const struct operand *operand, const void *value);

// Gives every element the stored value that stands for zero.
void clear_operand(const struct operand *operand);

// The address of an element, counted in row-major order.
static inline unsigned char *operand_element(const struct operand *operand, size_t index) {
    return (unsigned char *)operand->data + index * tarsia_type_bytes(operand->tensor->type);
}

#endif
