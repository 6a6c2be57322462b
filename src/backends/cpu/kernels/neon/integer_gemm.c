// The integer matrix product for NEON and dotprod. Both multiply by one lane of a register, so one
// load serves a row for several steps.
#include "backends/cpu/kernels/common/integer_tile.h"
#include "backends/cpu/kernels/common/operand_rows.h"
// With quotes, this folder's would be found first.
#include <lane_products.h>

// The type that the instructions give: with any other, GCC copies each sum in every pass.
typedef int32x4_t running_sums[MOST_TILE_ROWS][TILE_VECTORS];

static ALWAYS_INLINE void add_steps(running_sums sums, struct tile tile,
                                    const unsigned char *operands, size_t stride,
                                    const int8_t *weights, size_t steps) {
    lane_vector inputs[MOST_TILE_ROWS];
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        inputs[row] = load_operands(operands + row * stride, steps * LANE_KR);
    }
    UNROLL
    for (size_t step = 0; step < steps; step++, weights += tile.vectors * LANES * LANE_KR) {
        lane_vector columns[TILE_VECTORS];
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            columns[vector] = load_column(weights, vector, tile.vectors);
        }
        UNROLL
        for (size_t index = 0; index < tile.vectors * tile.rows; index++) {
            const size_t vector = index / tile.rows;
            const size_t row = index % tile.rows;
            sums[row][vector] =
                add_lane_products(sums[row][vector], columns[vector], vector, inputs[row], step);
        }
    }
}

static ALWAYS_INLINE void add_rows(const struct tile_task *task, size_t first_row, struct tile tile,
                                   running_sums sums) {
    const struct operand_rows *rows = task->rows;
    const size_t step_bytes = tile.vectors * LANES * LANE_KR;
    const size_t pass_operands = (size_t)PASS_STEPS * LANE_KR;
    const int8_t *weights = panel_weights(task, tile);
    const unsigned char *start = rows->data + first_row * rows->stride;
    struct fetcher fetcher = fetcher_of(task->ahead, first_row, tile);
    size_t segment = 0;
    do {
        const unsigned char *operands = start + segment * rows->segment_stride;
        const unsigned char *end = operands + rows->depth;
        for (; operands != end - rows->depth % pass_operands; operands += pass_operands) {
            add_steps(sums, tile, operands, rows->stride, weights, PASS_STEPS);
            weights += PASS_STEPS * step_bytes;
            fetch_steps(&fetcher, tile, PASS_STEPS);
        }
        for (; operands != end; operands += LANE_KR) {
            add_steps(sums, tile, operands, rows->stride, weights, 1);
            weights += step_bytes;
        }
    } while (segment++ != rows->further_segments);
}

static ALWAYS_INLINE void multiply_tile(const struct tile_task *task, size_t first_row,
                                        struct tile tile) {
    ints sums[MOST_TILE_ROWS][TILE_VECTORS];
    running_sums running;
    start_sums(task, first_row, tile, sums);
    UNROLL
    for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
        const size_t row = index / tile.vectors;
        const size_t vector = index % tile.vectors;
        running[row][vector] = vreinterpretq_s32_u32(sums[row][vector]);
    }
    add_rows(task, first_row, tile, running);
    UNROLL
    for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
        const size_t row = index / tile.vectors;
        const size_t vector = index % tile.vectors;
        sums[row][vector] = vreinterpretq_u32_s32(running[row][vector]);
    }
    finish_sums(task, first_row, tile, sums);
}

#include "backends/cpu/kernels/common/tiles.h"

static void multiply(const struct operand_rows *rows, const void *panel,
                     const struct panel_output *output) {
    const struct tile_task task = tile_task_of(rows, panel, output, LANE_KR);
    multiply_panel(&task, rows->count, output->channel_count);
}

enum {
    PRODUCTS_PER_STEP = LANES * LANE_KR
};

static ALWAYS_INLINE floats spin_step(floats sum, floats factor) {
    return (floats)add_lane_products((int32x4_t)sum, (lane_vector)sum, 0, (lane_vector)factor, 0);
}

#include "backends/cpu/kernels/common/spin.h"

const struct integer_gemm ISA_SYMBOL(integer_gemm) = {
    .name = ISA_LABEL("integer gemm"),
    .panel = {.lanes = LANES, .nr = (size_t)TILE_VECTORS * LANES},
    .kr = LANE_KR,
    .mr = TILE_ACCUMULATORS / TILE_VECTORS,
    OPERAND_ROW_MEMBERS,
    .multiply = multiply,
    .spin = spin,
};
