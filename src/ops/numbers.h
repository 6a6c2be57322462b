// Elements of any type, widened to doubles or 64-bit integers and narrowed again. An operator is
// then written once for all its types, and the switch over types is paid once for many elements.
#ifndef TARSIA_OPS_NUMBERS_H
#define TARSIA_OPS_NUMBERS_H

#include "ops/check.h"
#include "ops/quantized.h"

enum {
    NUMBERS_INT16 = TYPE_BIT(TARSIA_INT16),
    NUMBERS_BOOL = TYPE_BIT(TARSIA_BOOL),
    NUMBERS_FLOAT = TYPE_BIT(TARSIA_FLOAT16) | TYPE_BIT(TARSIA_BFLOAT16) |
                    TYPE_BIT(TARSIA_FLOAT32) | TYPE_BIT(TARSIA_FLOAT64),
    NUMBERS_COMPLEX = TYPE_BIT(TARSIA_COMPLEX64) | TYPE_BIT(TARSIA_COMPLEX128),
    // The types that may be quantised activations.
    NUMBERS_NARROW = TYPES_8_BIT | NUMBERS_INT16,
    // The types whose every value an int64_t holds.
    NUMBERS_INTEGER =
        NUMBERS_NARROW | TYPES_INDEX | TYPE_BIT(TARSIA_UINT16) | TYPE_BIT(TARSIA_UINT32),
    // An int64_t holds its bits.
    NUMBERS_UINT64 = TYPE_BIT(TARSIA_UINT64),
    // How many elements are widened at a time, on the stack.
    NUMBER_BATCH = 32,
};

static inline bool is_among(tarsia_type type, unsigned types) {
    return (TYPE_BIT(type) & types) != 0;
}

// Whether the tensor's integers stand for real numbers, rather than for themselves.
static inline bool holds_steps(const tarsia_tensor *tensor) {
    return is_among(tensor->type, NUMBERS_NARROW) && tensor->quantization.count > 0;
}

// As encoding_of, also for int16 and int32.
struct encoding steps_encoding(const tarsia_tensor *tensor, size_t channel);

// An integer tensor has one usable scale and zero point.
tarsia_status check_steps(const tarsia_tensor *tensor, const char *role, tarsia_error *error);

// The same, or one pair for each index of its quantisation axis, and no scale below `least_scale`.
tarsia_status check_channel_steps(const tarsia_tensor *tensor, const char *role, float least_scale,
                                  tarsia_error *error);

// Evenly spaced elements.
struct strand {
    tarsia_type type;
    const void *data;
    size_t stride; // in elements; 0 repeats one
};

// The strand from its element number `count` on.
static inline struct strand strand_after(struct strand strand, size_t count) {
    strand.data =
        (const unsigned char *)strand.data + count * strand.stride * tarsia_type_bytes(strand.type);
    return strand;
}

// Of an integer type or bool. A uint64 keeps its bits.
void load_integers(struct strand source, size_t count, int64_t *values);

// Of a float type.
void load_reals(struct strand source, size_t count, double *values);

// Keeps the low bits, except that a bool is whether the value is not zero.
void store_integers(tarsia_type type, void *destination, size_t count, const int64_t *values);

// Rounds to the nearest, ties to even.
void store_reals(tarsia_type type, void *destination, size_t count, const double *values);

#endif
