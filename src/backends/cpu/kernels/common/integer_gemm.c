// The integer matrix product for instruction sets with a dot product in each 32-bit lane.
#include "backends/cpu/kernels/common/integer_tile.h"
#include "backends/cpu/kernels/common/operand_rows.h"

static ALWAYS_INLINE ints splat_operands(const unsigned char *operands) {
    int32_t lane = 0;
    memcpy(&lane, operands, sizeof(lane));
    return ints_splat(lane);
}

// Unless sums cross the loop in the very type that their instruction gives, GCC keeps each in two
// registers and spills half of them.
#if defined(VECTORS_ARE_ARRAYS)
typedef ints running_sums;
#else
typedef dot_lane running_sums __attribute__((vector_size(sizeof(ints))));
#endif

static ALWAYS_INLINE running_sums as_running(ints sums) {
    running_sums result;
    memcpy(&result, &sums, sizeof(result));
    return result;
}

static ALWAYS_INLINE ints as_ints(running_sums sums) {
    ints result;
    memcpy(&result, &sums, sizeof(result));
    return result;
}

// One step of `kr` operands.
static ALWAYS_INLINE void add_products(running_sums *sums, struct tile tile,
                                       const unsigned char *operands, size_t stride,
                                       const int8_t *weights) {
    ints columns[TILE_VECTORS];
    UNROLL
    for (size_t vector = 0; vector < tile.vectors; vector++) {
        columns[vector] = dot_load_weights(weights + vector * OPERANDS_PER_VECTOR);
    }
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        const ints input = splat_operands(operands + row * stride);
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            running_sums *sum = &sums[row * tile.vectors + vector];
            *sum = as_running(dot_add(as_ints(*sum), input, columns[vector]));
        }
    }
}

static ALWAYS_INLINE void add_rows(const struct tile_task *task, size_t first_row, struct tile tile,
                                   running_sums *sums) {
    const struct operand_rows *rows = task->rows;
    const size_t length = rows->depth * sizeof(dot_operand);
    const size_t step_bytes = KR * sizeof(dot_operand);
    // With a separate addition the steps are longer, and compilers would reorder them and spill.
    const size_t steps = sizeof(dot_operand) == 1 ? unrolled_steps(tile) : 1;
    const int8_t *weights = panel_weights(task, tile);
    const unsigned char *start = rows->data + first_row * rows->stride;
    struct fetcher fetcher = fetcher_of(task->ahead, first_row, tile);
    size_t segment = 0;
    do {
        const unsigned char *operands = start + segment * rows->segment_stride;
        const unsigned char *end = operands + length;
        const unsigned char *unrolled_end =
            end - (steps > 1 ? length % (steps * step_bytes) : length);
        while (operands != unrolled_end) {
            UNROLL
            for (size_t step = 0; step < steps; step++, operands += step_bytes) {
                add_products(sums, tile, operands, rows->stride, weights);
                weights += tile.vectors * OPERANDS_PER_VECTOR;
            }
            fetch_steps(&fetcher, tile, steps);
        }
        for (; operands != end; operands += step_bytes) {
            add_products(sums, tile, operands, rows->stride, weights);
            weights += tile.vectors * OPERANDS_PER_VECTOR;
            fetch_steps(&fetcher, tile, 1);
        }
    } while (segment++ != rows->further_segments);
}

static NEVER_INLINE void finish_rows(const struct tile_task *task, size_t first_row,
                                     struct tile tile, ints sums[][TILE_VECTORS]) {
    // A copy that no store can alias.
    const struct panel_output output = *task->output;
    const struct tile_task own_task = {.panel = task->panel, .output = &output};
    UNROLL
    for (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        for (size_t row = 0; vectors == tile.vectors && row < tile.rows; row++) {
            finish_sums(&own_task, first_row + row, (struct tile){1, vectors}, sums + row);
        }
    }
}

static ALWAYS_INLINE void multiply_tile(const struct tile_task *task, size_t first_row,
                                        struct tile tile) {
    ints sums[MOST_TILE_ROWS][TILE_VECTORS];
    running_sums running[TILE_ACCUMULATORS];
    start_sums(task, first_row, tile, sums);
    UNROLL
    for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
        running[index] = as_running(sums[index / tile.vectors][index % tile.vectors]);
    }
    add_rows(task, first_row, tile, running);
    UNROLL
    for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
        sums[index / tile.vectors][index % tile.vectors] = as_ints(running[index]);
    }
    if (shares_ending(tile)) {
        ints spilled[MOST_TILE_ROWS][TILE_VECTORS];
        UNROLL
        for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
            spilled[index / tile.vectors][index % tile.vectors] = as_ints(running[index]);
        }
        finish_rows(task, first_row, tile, spilled);
    } else {
        finish_sums(task, first_row, tile, sums);
    }
}

#include "backends/cpu/kernels/common/tiles.h"

static void multiply(const struct operand_rows *rows, const void *panel,
                     const struct panel_output *output) {
    const struct tile_task task = tile_task_of(rows, panel, output, KR);
    multiply_panel(&task, rows->count, output->channel_count);
}

enum {
    PRODUCTS_PER_STEP = LANES * KR
};

static ALWAYS_INLINE floats spin_step(floats sum, floats factor) {
    const ints bits = floats_as_bits(sum);
    return floats_from_bits(dot_add(bits, bits, floats_as_bits(factor)));
}

#include "backends/cpu/kernels/common/spin.h"

const struct integer_gemm ISA_SYMBOL(integer_gemm) = {
    .name = ISA_LABEL("integer gemm"),
    .panel = {.lanes = LANES, .nr = (size_t)TILE_VECTORS * LANES},
    .kr = KR,
    .mr = BLOCK_ROWS,
    OPERAND_ROW_MEMBERS,
    .multiply = multiply,
    .spin = spin,
};
