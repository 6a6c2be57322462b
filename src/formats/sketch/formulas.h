// The words in which formulas are written. None needs a shape or a rank to be known, and those that
// would change nothing give their input back. Axes may count from the end. Sizes, axes and other
// lists of integers are int64 vectors.
#ifndef TARSIA_FORMATS_SKETCH_FORMULAS_H
#define TARSIA_FORMATS_SKETCH_FORMULAS_H

#include "formats/sketch/sketch.h"
#include "ops/attributes.h"

// ---- Constants. `near` is any value of the sketch. ----

// Copies the data.
struct value *constant(struct value *near, tarsia_type type, tarsia_shape shape, const void *data);
struct value *integers(struct value *near, size_t count, const int64_t *items);

#define INTEGERS(near, ...)                                                                        \
    integers((near), sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

// Scalars: an int64, and one of the type of `like`.
struct value *integer(struct value *near, int64_t number);
struct value *number_like(struct value *like, double number);

// ---- Element-wise ----

struct value *cast(struct value *input, tarsia_type type);
struct value *plus(struct value *first, struct value *second);
struct value *minus(struct value *first, struct value *second);
struct value *times(struct value *first, struct value *second);
struct value *divided(struct value *first, struct value *second);
struct value *chosen(struct value *condition, struct value *if_true, struct value *if_false);
struct value *math_of(enum math_function function, struct value *input);
struct value *bits_of(enum bit_function function, struct value *first, struct value *second);
struct value *complement(struct value *input); // of each bit

// With a scalar of the input's type as the second operand.
struct value *with_number(const struct operator_descriptor *descriptor, struct value *input,
                          double number);

// Indices that count from the end are moved up by `size`.
struct value *from_start(struct value *indices, struct value *size);

// ---- Shapes ----

struct value *shape_of(struct value *input);
struct value *rank_of(struct value *input); // a scalar
// These two are vectors of one element: an axis's size, and the product of a vector's elements.
struct value *size_of(struct value *input, int64_t axis);
struct value *product_of(struct value *sizes);
// The sizes from axis `begin` up to but not including `end`, which INT64_MAX leaves open.
struct value *sizes_of(struct value *input, int64_t begin, int64_t end);
// 0, 1, and so on below a count of one element.
struct value *counting(struct value *count);
// The number of elements of a vector if that is fixed and at most TARSIA_MAX_RANK, and otherwise
// UNKNOWN_RANK.
int32_t length_of(const struct value *vector);
// A copy of the vector `defaults` with `entries` at `places`.
struct value *placed(struct value *defaults, struct value *places, struct value *entries);
// A vector with `number` for each axis of the input.
struct value *for_each_axis(struct value *input, int64_t number);

// ---- Moving ----

// One size may be -1.
struct value *reshaped(struct value *input, struct value *sizes);
struct value *flattened(struct value *input);
// Shapes a vector so that it lies along this axis of `like`.
struct value *along_axis(struct value *vector, struct value *like, int64_t axis);
// Axes of size 1 are put at `axes` of the result, or taken from `axes` of the input.
struct value *unsqueezed(struct value *input, struct value *axes);
struct value *squeezed(struct value *input, struct value *axes);
struct value *transposed(struct value *input, struct value *permutation);
// As NumPy's moveaxis.
struct value *moved_axis(struct value *input, int64_t from, int64_t to);
// The same, from or to an axis that is an int64 scalar.
struct value *moved_axis_by(struct value *input, struct value *from, struct value *to);
// Between N, C and any further axes, and the order that our operators work in.
struct value *channels_last(struct value *input);
struct value *channels_first(struct value *input);
struct value *broadcast(struct value *input, struct value *sizes);
struct value *filled(struct value *sizes, struct value *scalar);
struct value *joined(struct values parts, int64_t axis);
// Vectors and scalars of integers, end to end.
#define LIST(...) listed(VALUES(__VA_ARGS__))
struct value *listed(struct values parts);
// As Python slices. All four are vectors of one length; `strides` may be NULL.
struct value *sliced(struct value *input, struct value *axes, struct value *begins,
                     struct value *ends, struct value *strides);
struct value *part_of(struct value *input, int64_t axis, int64_t begin, int64_t end);
// The indices are not negative.
struct value *gathered(struct value *input, struct value *indices, int64_t axis);
// An amount before and after each axis, none negative. A NULL `filler` is zero.
struct value *padded(struct value *input, struct value *before, struct value *after,
                     struct value *filler);

// ---- Reducing ----

// With sum, mean, reduce_max or their like.
struct value *reduced(const struct operator_descriptor *descriptor, struct value *input,
                      struct value *axes, bool keeps_axes);
// As NumPy's matmul for ranks from 2, in any type.
struct value *matrix_product(struct value *left, struct value *right);
// Over the last axis, in float32 or float64.
struct value *softmax_of(struct value *input);
struct value *log_softmax_of(struct value *input);

#endif
