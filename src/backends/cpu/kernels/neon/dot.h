// Integer dot products for NEON. generic/dot.h states the contract. They only sum rows, since
// lane_products.h multiplies matrices in fewer instructions.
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
    const int8x16_t first = vreinterpretq_s8_u32(operands);
    const int8x16_t second = vreinterpretq_s8_u32(weights);
    const int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(first), vget_low_s8(second)));
    const int32x4_t high = vpaddlq_s16(vmull_high_s8(first, second));
    return ints_add(sums, vreinterpretq_u32_s32(vpaddq_s32(low, high)));
}

#endif
