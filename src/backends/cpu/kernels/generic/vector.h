// The vector header in portable C. It also states the contract that the other vector.h keep.
//
// A "part" is the first `count` lanes, for a count from 1 to LANES; loads set the rest to zero, and
// nothing outside the part is touched. Nothing needs to be aligned beyond its element. A header
// defines PARTS_ARE_FREE if a part takes no longer than a whole vector. neon/vector.h describes
// three more options.
#ifndef TARSIA_KERNELS_VECTOR_H
#define TARSIA_KERNELS_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

#define VECTORS_ARE_ARRAYS

enum {
    // What most processors have, so that compilers can map the loops below to their vectors.
    LANES = 4,
    // The accumulators of a matrix product's tile: this many vectors wide, and as many rows as fit.
    TILE_VECTORS = 2,
    TILE_ACCUMULATORS = 8,
};

typedef struct {
    float lanes[LANES];
} floats;

// Unsigned, so that sums wrap; as numbers they are signed.
typedef struct {
    uint32_t lanes[LANES];
} ints;

#define EACH_LANE for (size_t lane = 0; lane < LANES; lane++)

static ALWAYS_INLINE floats floats_splat(float value) {
    return (floats){{value, value, value, value}};
}

static ALWAYS_INLINE floats floats_load_part(const void *source, size_t count) {
    floats result = floats_splat(0);
    memcpy(result.lanes, source, count * sizeof(float));
    return result;
}

static ALWAYS_INLINE floats floats_load(const void *source) {
    return floats_load_part(source, LANES);
}

static ALWAYS_INLINE void floats_store_part(void *destination, floats value, size_t count) {
    memcpy(destination, value.lanes, count * sizeof(float));
}

static ALWAYS_INLINE void floats_store(void *destination, floats value) {
    floats_store_part(destination, value, LANES);
}

static ALWAYS_INLINE floats floats_add(floats first, floats second) {
    EACH_LANE {
        first.lanes[lane] += second.lanes[lane];
    }
    return first;
}

static ALWAYS_INLINE floats floats_subtract(floats first, floats second) {
    EACH_LANE {
        first.lanes[lane] -= second.lanes[lane];
    }
    return first;
}

static ALWAYS_INLINE floats floats_multiply(floats first, floats second) {
    EACH_LANE {
        first.lanes[lane] *= second.lanes[lane];
    }
    return first;
}

static ALWAYS_INLINE floats floats_square_root(floats value) {
    EACH_LANE {
        value.lanes[lane] = sqrtf(value.lanes[lane]);
    }
    return value;
}

static ALWAYS_INLINE floats floats_divide(floats first, floats second) {
    EACH_LANE {
        first.lanes[lane] /= second.lanes[lane];
    }
    return first;
}

// sum + first * second, fused where the instruction set can.
static ALWAYS_INLINE floats floats_multiply_add(floats sum, floats first, floats second) {
    return floats_add(sum, floats_multiply(first, second));
}

// first < second ? if_less : otherwise
static ALWAYS_INLINE floats floats_select_less(floats first, floats second, floats if_less,
                                               floats otherwise) {
    EACH_LANE {
        first.lanes[lane] =
            first.lanes[lane] < second.lanes[lane] ? if_less.lanes[lane] : otherwise.lanes[lane];
    }
    return first;
}

// In these two, a NaN in `value` comes through.
static ALWAYS_INLINE floats floats_at_least(floats value, floats bound) {
    return floats_select_less(value, bound, bound, value);
}

static ALWAYS_INLINE floats floats_at_most(floats value, floats bound) {
    return floats_select_less(bound, value, bound, value);
}

// Here a NaN in `value` is passed over.
static ALWAYS_INLINE floats floats_keep_largest(floats largest, floats value) {
    return floats_select_less(largest, value, value, largest);
}

static ALWAYS_INLINE void floats_transpose(floats square[LANES]) {
    for (size_t row = 1; row < LANES; row++) {
        for (size_t lane = 0; lane < row; lane++) {
            const float value = square[row].lanes[lane];
            square[row].lanes[lane] = square[lane].lanes[row];
            square[lane].lanes[row] = value;
        }
    }
}

static ALWAYS_INLINE ints floats_as_bits(floats value) {
    ints result;
    memcpy(&result, &value, sizeof(result));
    return result;
}

static ALWAYS_INLINE floats floats_from_bits(ints bits) {
    return floats_load(&bits);
}

static ALWAYS_INLINE floats floats_from_ints(ints value) {
    floats result;
    EACH_LANE {
        result.lanes[lane] = (float)(int32_t)value.lanes[lane];
    }
    return result;
}

static ALWAYS_INLINE ints ints_splat(int32_t value) {
    const uint32_t bits = (uint32_t)value;
    return (ints){{bits, bits, bits, bits}};
}

static ALWAYS_INLINE ints ints_add(ints first, ints second) {
    EACH_LANE {
        first.lanes[lane] += second.lanes[lane];
    }
    return first;
}

static ALWAYS_INLINE ints ints_clamp(ints value, ints lowest, ints highest) {
    EACH_LANE {
        const int32_t number = (int32_t)value.lanes[lane];
        const int32_t raised =
            number < (int32_t)lowest.lanes[lane] ? (int32_t)lowest.lanes[lane] : number;
        value.lanes[lane] =
            raised > (int32_t)highest.lanes[lane] ? highest.lanes[lane] : (uint32_t)raised;
    }
    return value;
}

static ALWAYS_INLINE ints ints_and(ints first, ints second) {
    EACH_LANE {
        first.lanes[lane] &= second.lanes[lane];
    }
    return first;
}

static ALWAYS_INLINE ints ints_xor(ints first, ints second) {
    EACH_LANE {
        first.lanes[lane] ^= second.lanes[lane];
    }
    return first;
}

// Moves each lane's low bits to where a float has its exponent.
static ALWAYS_INLINE ints ints_shift_to_exponent(ints value) {
    EACH_LANE {
        value.lanes[lane] <<= 23;
    }
    return value;
}

// The reverse, filling with zeros.
static ALWAYS_INLINE ints ints_shift_from_exponent(ints value) {
    EACH_LANE {
        value.lanes[lane] >>= 23;
    }
    return value;
}

static ALWAYS_INLINE uint32_t ints_sum(ints value) {
    return value.lanes[0] + value.lanes[1] + value.lanes[2] + value.lanes[3];
}

// One unsigned byte into each lane.
static ALWAYS_INLINE ints ints_load_bytes_part(const uint8_t *source, size_t count) {
    ints result;
    EACH_LANE {
        result.lanes[lane] = lane < count ? source[lane] : 0;
    }
    return result;
}

static ALWAYS_INLINE ints ints_load_bytes(const uint8_t *source) {
    return ints_load_bytes_part(source, LANES);
}

// The low byte of each lane.
static ALWAYS_INLINE void ints_store_bytes_part(uint8_t *destination, ints value, size_t count) {
    EACH_LANE {
        if (lane < count) {
            destination[lane] = (uint8_t)value.lanes[lane];
        }
    }
}

static ALWAYS_INLINE void ints_store_bytes(uint8_t *destination, ints value) {
    ints_store_bytes_part(destination, value, LANES);
}

#endif
