// The steps of neon/byte_depthwise.c on sdot. neon/column_products.h states the contract. A lane
// holds one channel's bytes from three rows, and a fourth whose weight is zero.
#ifndef TARSIA_KERNELS_COLUMN_PRODUCTS_H
#define TARSIA_KERNELS_COLUMN_PRODUCTS_H

#include "backends/cpu/microkernels.h"
#include "vector.h"

enum {
    GROUP_ROWS = STACKED_ROWS,
    MOST_WIDE_TILE_TAPS = 3,
};

typedef struct {
    int8x16_t halves[2];
} channel_vector;

typedef struct {
    int8x16_t planes[MOST_DOT_PLANES][2];
} column_taps;

static ALWAYS_INLINE uint16x8_t pair_bytes(uint8x8_t first, uint8x8_t second, uint8x16_t flips) {
    const uint8x8_t zeros = vdup_n_u8(0);
    const uint8x16_t pairs = vzip1q_u8(vcombine_u8(first, zeros), vcombine_u8(second, zeros));
    return vreinterpretq_u16_u8(veorq_u8(pairs, flips));
}

static ALWAYS_INLINE channel_vector join_rows(const uint8x8_t rows[GROUP_ROWS], uint8x16_t flips) {
    const uint16x8_t upper = pair_bytes(rows[0], rows[1], flips);
    const uint16x8_t lower = pair_bytes(rows[2], rows[2], flips);
    return (channel_vector){{vreinterpretq_s8_u16(vzip1q_u16(upper, lower)),
                             vreinterpretq_s8_u16(vzip2q_u16(upper, lower))}};
}

static ALWAYS_INLINE column_taps load_taps(const int8_t *weights, size_t planes, size_t level) {
    (void)level;
    column_taps taps = {0};
    UNROLL
    for (size_t index = 0; index < 2 * planes; index++) {
        taps.planes[index / 2][index % 2] = vld1q_s8(weights + index * sizeof(int8x16_t));
    }
    return taps;
}

static ALWAYS_INLINE void add_column_products(int32x4_t sums[2], channel_vector inputs,
                                              column_taps taps, size_t planes) {
    UNROLL
    for (size_t index = 0; index < 2 * planes; index++) {
        const size_t half = index % 2;
        sums[half] = vdotq_s32(sums[half], inputs.halves[half], taps.planes[index / 2][half]);
    }
}

#endif
