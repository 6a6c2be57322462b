// The steps of byte_depthwise.c on plain NEON, and the contract that dotprod's keep.
//
// A `channel_vector` holds GROUP_ROWS rows of one column, for eight channels. Here it is one row in
// 16 bits, where a weight needs no second plane.
#ifndef TARSIA_KERNELS_COLUMN_PRODUCTS_H
#define TARSIA_KERNELS_COLUMN_PRODUCTS_H

#include <limits.h>

#include "backends/cpu/microkernels.h"
#include "vector.h"

enum {
    GROUP_ROWS = 1,
    // A tile with no more taps than this in a group has registers for the sums of eight pixels.
    MOST_WIDE_TILE_TAPS = WIDEST_DOT_FILTER * MOST_DOT_PLANES,
};

typedef int16x8_t channel_vector;
typedef int16x8_t column_taps;

static ALWAYS_INLINE channel_vector join_rows(const uint8x8_t rows[GROUP_ROWS], uint8x16_t flips) {
    return vmovl_s8(vreinterpret_s8_u8(veor_u8(rows[0], vget_low_u8(flips))));
}

// Byte `level` of each lane. The loads start early, in what precedes the weights in their block, to
// bring it to the lane's top.
static ALWAYS_INLINE int16x8_t load_level(const int8_t *weights, size_t level) {
    const int8_t *start = weights + level - (sizeof(int32_t) - 1);
    const int16x8_t low = vreinterpretq_s16_s8(vld1q_s8(start));
    const int16x8_t high = vreinterpretq_s16_s8(vld1q_s8(start + sizeof(low)));
    return vshrq_n_s16(vuzp2q_s16(low, high), CHAR_BIT);
}

// `weights` are a column's planes, in which the group starts at byte `level` of each lane.
static ALWAYS_INLINE column_taps load_taps(const int8_t *weights, size_t planes, size_t level) {
    const int16x8_t first = load_level(weights, level);
    return planes == 1 ? first : vaddq_s16(first, load_level(weights + 2 * sizeof(ints), level));
}

static ALWAYS_INLINE void add_column_products(int32x4_t sums[2], channel_vector inputs,
                                              column_taps taps, size_t planes) {
    (void)planes;
    sums[0] = vmlal_s16(sums[0], vget_low_s16(inputs), vget_low_s16(taps));
    sums[1] = vmlal_high_s16(sums[1], inputs, taps);
}

#endif
