// Reads and writes single elements of a tensor of any type, as doubles.
#ifndef TARSIA_CLI_ELEMENTS_H
#define TARSIA_CLI_ELEMENTS_H

#include "tarsia/tensor.h"

static inline bool is_dynamic(uint32_t dynamic_axes, int32_t axis) {
    return (dynamic_axes >> axis & 1U) != 0;
}

// Without its axes of length 1.
tarsia_shape without_unit_axes(const tarsia_shape *shape);

// Whether they differ only by axes of length 1.
bool have_same_long_axes(const tarsia_shape *one, const tarsia_shape *other);

bool is_float_type(tarsia_type type);

static inline bool is_complex_type(tarsia_type type) {
    return type == TARSIA_COMPLEX64 || type == TARSIA_COMPLEX128;
}

// Part 0, the real one, or part 1 of a complex element.
double element_part(tarsia_type type, const void *data, size_t index, size_t part);

// The value that an element stands for: dequantised, if the tensor is quantised, and the magnitude
// of a complex number.
double element_real(const tarsia_tensor *tensor, const void *data, size_t index);

// From 0 to 1, give or take the rounding of a quantised or 16-bit value. NaN passes.
static inline bool is_probability(double value) {
    return !(value < -0.01 || value > 1.01);
}

// The place of the first largest among `count` elements from number `first` on.
size_t element_find_largest(const tarsia_tensor *tensor, const void *data, size_t first,
                            size_t count);

// What element number `index` would store for a real value, before rounding.
double element_quantize(const tarsia_tensor *tensor, size_t index, double real);

// Stores the nearest value that the type has. Returns false if `value` is beyond its range by more
// than a rounding step or two.
bool element_store(tarsia_type type, void *data, size_t index, double value);

#endif
