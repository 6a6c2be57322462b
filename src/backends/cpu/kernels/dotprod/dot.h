// Integer dot products for Arm's dotprod. generic/dot.h states the contract.
#ifndef TARSIA_KERNELS_DOT_H
#define TARSIA_KERNELS_DOT_H

#include "vector.h"

typedef int8_t dot_operand;

enum {
    KR = 4
};

static ALWAYS_INLINE ints dot_load_weights(const int8_t *weights) {
    return vreinterpretq_u32_s8(vld1q_s8(weights));
}

static ALWAYS_INLINE ints dot_add(ints sums, ints operands, ints weights) {
    return vreinterpretq_u32_s32(vdotq_s32(vreinterpretq_s32_u32(sums),
                                           vreinterpretq_s8_u32(operands),
                                           vreinterpretq_s8_u32(weights)));
}

#endif
