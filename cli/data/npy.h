// NumPy's .npy format, versions 1 to 3.
#ifndef TARSIA_CLI_NPY_H
#define TARSIA_CLI_NPY_H

#include "common/files.h"
#include "tarsia/tensor.h"

#define NPY_MAGIC "\x93NUMPY"

// An array as its file stores it.
struct npy_array {
    tarsia_type type;
    tarsia_shape shape;
    bool big_endian;
    bool fortran_order;
    const unsigned char *data; // into the file's contents
};

// Checks the header of a file that starts with NPY_MAGIC, and that the data is all there.
bool npy_parse(const struct contents *file, struct npy_array *array);

// Needs only the file's start. With `has_samples`, the first axis does not count towards the limit
// on a tensor's elements.
bool npy_parse_header(const struct contents *file, bool has_samples, struct npy_array *array);

// Where column-major order puts the element that is number `index` in row-major order.
size_t column_major_index(const tarsia_shape *shape, size_t index);

// Copies the elements in row-major order and the machine's byte order.
void npy_copy(const struct npy_array *array, void *destination);

// With `stacked`, for that many such tensors along a new first axis.
void npy_write_header(FILE *stream, const tarsia_tensor *tensor, const size_t *stacked);

void npy_write(FILE *stream, const tarsia_tensor *tensor, const void *data);

#endif
