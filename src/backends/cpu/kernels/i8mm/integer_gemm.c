// The integer matrix product for Arm's i8mm. Its smmla multiplies 2 rows by 2 channels over 8
// operands, into the lanes (row 0 channel 0, row 0 channel 1, row 1 channel 0, row 1 channel 1).
#define TILES_PAIR_ROWS

#include "backends/cpu/kernels/common/integer_tile.h"
#include "backends/cpu/kernels/common/operand_rows.h"

enum {
    MATRIX_KR = 8,
    MOST_ROW_PAIRS = MOST_TILE_ROWS / 2,
    MOST_CHANNEL_PAIRS = TILE_VECTORS * LANES / 2,
};

typedef int32x4_t pair_sums[MOST_ROW_PAIRS][MOST_CHANNEL_PAIRS];

// A last row without a partner is paired with itself.
static ALWAYS_INLINE int8x16_t load_row_pair(const unsigned char *operands, size_t stride,
                                             size_t pair, struct tile tile) {
    const int8_t *first = (const void *)(operands + 2 * pair * stride);
    const int8_t *second = 2 * pair + 1 < tile.rows ? first + stride : first;
    return vcombine_s8(vld1_s8(first), vld1_s8(second));
}

static ALWAYS_INLINE void add_products(pair_sums products, struct tile tile,
                                       const unsigned char *operands, size_t stride,
                                       const int8_t *weights) {
    int8x16_t inputs[MOST_ROW_PAIRS];
    UNROLL
    for (size_t pair = 0; pair < divide_up(tile.rows, 2); pair++) {
        inputs[pair] = load_row_pair(operands, stride, pair, tile);
    }
    UNROLL
    for (size_t channels = 0; channels < 2 * tile.vectors; channels++) {
        const int8x16_t columns = vld1q_s8(weights + channels * sizeof(columns));
        UNROLL
        for (size_t pair = 0; pair < divide_up(tile.rows, 2); pair++) {
            products[pair][channels] = vmmlaq_s32(products[pair][channels], inputs[pair], columns);
        }
    }
}

static ALWAYS_INLINE void accumulate(const struct tile_task *task, size_t first_row,
                                     struct tile tile, pair_sums products) {
    const struct operand_rows *rows = task->rows;
    const int8_t *weights = panel_weights(task, tile);
    struct fetcher fetcher = fetcher_of(task->ahead, first_row, tile);
    for (size_t segment = 0; segment <= rows->further_segments; segment++) {
        const unsigned char *operands =
            rows->data + first_row * rows->stride + segment * rows->segment_stride;
        for (size_t index = 0; index < rows->depth; index += MATRIX_KR) {
            add_products(products, tile, operands + index, rows->stride, weights);
            fetch_steps(&fetcher, tile, 1);
            weights += tile.vectors * LANES * MATRIX_KR;
        }
    }
}

// One row's four channels, from the two results that hold them.
static ALWAYS_INLINE ints row_of(pair_sums products, size_t row, size_t vector) {
    const int64x2_t low = vreinterpretq_s64_s32(products[row / 2][2 * vector]);
    const int64x2_t high = vreinterpretq_s64_s32(products[row / 2][2 * vector + 1]);
    return vreinterpretq_u32_s64(row % 2 == 0 ? vzip1q_s64(low, high) : vzip2q_s64(low, high));
}

static ALWAYS_INLINE void multiply_tile(const struct tile_task *task, size_t first_row,
                                        struct tile tile) {
    pair_sums products;
    UNROLL
    for (size_t pair = 0; pair < divide_up(tile.rows, 2); pair++) {
        UNROLL
        for (size_t channels = 0; channels < 2 * tile.vectors; channels++) {
            products[pair][channels] = vdupq_n_s32(0);
        }
    }
    accumulate(task, first_row, tile, products);

    ints sums[MOST_TILE_ROWS][TILE_VECTORS];
    start_sums(task, first_row, tile, sums);
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            sums[row][vector] = ints_add(sums[row][vector], row_of(products, row, vector));
        }
    }
    finish_sums(task, first_row, tile, sums);
}

#include "backends/cpu/kernels/common/tiles.h"

static void multiply(const struct operand_rows *rows, const void *panel,
                     const struct panel_output *output) {
    const struct tile_task task = tile_task_of(rows, panel, output, MATRIX_KR);
    multiply_panel(&task, rows->count, output->channel_count);
}

enum {
    PRODUCTS_PER_STEP = LANES * MATRIX_KR
};

static ALWAYS_INLINE floats spin_step(floats sum, floats factor) {
    return vreinterpretq_f32_s32(vmmlaq_s32(vreinterpretq_s32_f32(sum), vreinterpretq_s8_f32(sum),
                                            vreinterpretq_s8_f32(factor)));
}

#include "backends/cpu/kernels/common/spin.h"

const struct integer_gemm i8mm_integer_gemm = {
    .name = "integer gemm i8mm",
    .panel = {.lanes = LANES, .nr = (size_t)TILE_VECTORS * LANES},
    .kr = MATRIX_KR,
    .mr = BLOCK_ROWS,
    OPERAND_ROW_MEMBERS,
    .multiply = multiply,
    .spin = spin,
};
