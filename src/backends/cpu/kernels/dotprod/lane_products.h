// The steps of neon/integer_gemm.c on sdot. neon/lane_products.h states the contract.
#ifndef TARSIA_KERNELS_LANE_PRODUCTS_H
#define TARSIA_KERNELS_LANE_PRODUCTS_H

#include "vector.h"

enum {
    LANE_KR = 4,
    PASS_STEPS = 4,
};

typedef int8x16_t lane_vector;

static ALWAYS_INLINE lane_vector load_operands(const void *bytes, size_t count) {
    if (count == sizeof(lane_vector)) {
        return vld1q_s8(bytes);
    }
    return vreinterpretq_s8_u32(vdupq_n_u32((uint32_t)load_short_bytes(bytes, count)));
}

static ALWAYS_INLINE lane_vector load_column(const int8_t *weights, size_t vector, size_t vectors) {
    (void)vectors;
    return vld1q_s8(weights + vector * sizeof(lane_vector));
}

static ALWAYS_INLINE int32x4_t add_lane_products(int32x4_t sums, lane_vector column, size_t vector,
                                                 lane_vector operands, size_t step) {
    (void)vector;
    switch (step) {
    case 0:
        return vdotq_laneq_s32(sums, column, operands, 0);
    case 1:
        return vdotq_laneq_s32(sums, column, operands, 1);
    case 2:
        return vdotq_laneq_s32(sums, column, operands, 2);
    default:
        return vdotq_laneq_s32(sums, column, operands, 3);
    }
}

#endif
