// Fits a .npy array to an input. NumPy's default types, float64 and int64, suit an input of 32 bits
// of the same kind, and the batch axis may be missing. Nothing else is cast or reshaped.
#ifndef TARSIA_CLI_ARRAYS_H
#define TARSIA_CLI_ARRAYS_H

#include "data/npy.h"

bool array_type_suits(tarsia_type stored, const tarsia_tensor *input);

// The array's shape, with a first axis of 1 if it has one axis less than the input.
tarsia_shape array_shape_for(const tarsia_shape *stored, const tarsia_tensor *input);

bool array_suits(const struct npy_array *array, const tarsia_tensor *input, uint32_t dynamic_axes);

// The same, but it says why not.
bool array_check(const char *path, const struct npy_array *array, const tarsia_tensor *input,
                 uint32_t dynamic_axes);

// Copies every element in the input's type, which must suit. Fails on one that it cannot hold.
bool array_copy(const char *path, const struct npy_array *array, const tarsia_tensor *input,
                void *destination);

#endif
