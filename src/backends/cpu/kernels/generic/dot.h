// Integer dot products in portable C. It also states the contract that the other dot.h keep.
//
// One step multiplies KR operands of one row with KR weights in each lane. KR operands fill exactly
// one 32-bit lane.
//
// For common/integer_gemm.c, a set with vector registers names, as dot_lane, the type in which its
// compiler has dot_add's sums. For common/dot_depthwise.c, KR is 4 and dot_stack_rows puts byte n
// of two or three rows of `count` bytes into the first bytes of lane n. The lane's other bytes may
// be anything.
#ifndef TARSIA_KERNELS_DOT_H
#define TARSIA_KERNELS_DOT_H

#include "vector.h"

// Holds an unsigned byte, unless it is int8_t.
typedef uint16_t dot_operand;

enum {
    KR = 2
};

// LANES * KR int8 weights, in the form that dot_add takes.
static ALWAYS_INLINE ints dot_load_weights(const int8_t *weights) {
    int16_t widened[LANES * KR];
    for (size_t index = 0; index < COUNT_OF(widened); index++) {
        widened[index] = (int16_t)weights[index];
    }
    return floats_as_bits(floats_load(widened));
}

// Adds to each lane the dot product of its operands and its weights. Nothing saturates.
static ALWAYS_INLINE ints dot_add(ints sums, ints operands, ints weights) {
    int16_t first[LANES * KR];
    int16_t second[LANES * KR];
    memcpy(first, &operands, sizeof(first));
    memcpy(second, &weights, sizeof(second));
    // The product of two bytes fits 16 bits, which most vector units multiply fastest.
    int16_t products[LANES * KR];
    for (size_t index = 0; index < COUNT_OF(products); index++) {
        products[index] = (int16_t)(first[index] * second[index]);
    }
    ints pairs;
    memcpy(&pairs, products, sizeof(pairs));
    EACH_LANE {
        const int32_t one = (int32_t)(pairs.lanes[lane] << 16) >> 16;
        const int32_t other = (int32_t)pairs.lanes[lane] >> 16;
        sums.lanes[lane] += (uint32_t)(one + other);
    }
    return sums;
}

#endif
