// The steps of integer_gemm.c on plain NEON, and the contract that dotprod's keep.
//
// A register holds PASS_STEPS steps of one row's operands. A step multiplies one of them by
// LANE_KR weights of each channel. Here bytes are widened to 16 bits and multiplied into 32: adding
// two products of bytes in 16 bits would be faster, but overflows if all four are -128.
#ifndef TARSIA_KERNELS_LANE_PRODUCTS_H
#define TARSIA_KERNELS_LANE_PRODUCTS_H

#include "base/arithmetic.h"
#include "vector.h"

enum {
    LANE_KR = 1,
    PASS_STEPS = 8,
};

typedef int16x8_t lane_vector;

// `count` is a constant.
static ALWAYS_INLINE lane_vector load_operands(const void *bytes, size_t count) {
    return vmovl_s8(vreinterpret_s8_u8(load_byte_vector(bytes, count)));
}

// The register that has one step's weights for `vector`, of a panel that is `vectors` wide.
static ALWAYS_INLINE lane_vector load_column(const int8_t *weights, size_t vector, size_t vectors) {
    const size_t first = vector / 2 * 2;
    return load_operands(weights + first * LANES, min_size(vectors - first, 2) * LANES);
}

static ALWAYS_INLINE int32x4_t add_lane_products(int32x4_t sums, lane_vector column, size_t vector,
                                                 lane_vector operands, size_t step) {
    return vector % 2 == 0 ? vmlal_n_s16(sums, vget_low_s16(column), operands[step])
                           : vmlal_high_n_s16(sums, column, operands[step]);
}

#endif
