// The float matrix product. Inputs are read where they lie, one broadcast value at a time.
#include "backends/cpu/kernels/common/tile.h"

struct tile_task {
    const struct gathered_pixels *pixels;
    const float *panel;
    const struct panel_output *output;
    struct lookahead ahead;
};

// The products of element `index` of each row.
static ALWAYS_INLINE void add_products(floats sums[][TILE_VECTORS], struct tile tile,
                                       const float *const *inputs, size_t index,
                                       const float *weights) {
    floats columns[TILE_VECTORS];
    UNROLL
    for (size_t vector = 0; vector < tile.vectors; vector++) {
        columns[vector] = floats_load(weights + vector * LANES);
    }
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        const floats input = floats_splat(inputs[row][index]);
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            sums[row][vector] = floats_multiply_add(sums[row][vector], input, columns[vector]);
        }
#if defined(__GNUC__) && !defined(__clang__) && defined(__AVX2__)
        // Otherwise GCC puts the last sum in the input's register, and spills to bring it back.
        if (unrolled_steps(tile) > 1) {
            __asm__("" : "+v"(sums[row][tile.vectors - 1]) : "v"(input));
        }
#endif
    }
}

#if defined(MULTIPLIES_BY_LANE)
// The products of a vector of elements of each row, from `index` on.
static ALWAYS_INLINE void add_lane_products(floats sums[][TILE_VECTORS], struct tile tile,
                                            const float *const *inputs, size_t index,
                                            const float *weights) {
    floats values[MOST_TILE_ROWS];
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        values[row] = floats_load_lanes(inputs[row] + index);
    }
    UNROLL
    for (size_t lane = 0; lane < LANES; lane++, weights += tile.vectors * LANES) {
        floats columns[TILE_VECTORS];
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            columns[vector] = floats_load(weights + vector * LANES);
        }
        UNROLL
        for (size_t number = 0; number < tile.vectors * tile.rows; number++) {
            const size_t vector = number / tile.rows;
            const size_t row = number % tile.rows;
            sums[row][vector] =
                floats_multiply_add_lane(sums[row][vector], columns[vector], values[row], lane);
        }
    }
}
#endif

static ALWAYS_INLINE size_t steps_per_pass(struct tile tile) {
#if defined(MULTIPLIES_BY_LANE)
    (void)tile;
    return LANES;
#else
    return unrolled_steps(tile);
#endif
}

static ALWAYS_INLINE void add_segment(floats sums[][TILE_VECTORS], struct tile tile,
                                      const unsigned char *const *pointers, const float *weights,
                                      size_t first, size_t length, struct fetcher *fetcher) {
    const float *inputs[MOST_TILE_ROWS];
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        inputs[row] = (const float *)(const void *)pointers[row] + first;
    }
    const size_t steps = steps_per_pass(tile);
    size_t index = 0;
    for (; steps > 1 && index + steps <= length; index += steps) {
#if defined(MULTIPLIES_BY_LANE)
        add_lane_products(sums, tile, inputs, index, weights);
        weights += steps * tile.vectors * LANES;
#else
        UNROLL
        for (size_t step = 0; step < steps; step++) {
            add_products(sums, tile, inputs, index + step, weights);
            weights += tile.vectors * LANES;
        }
#endif
        fetch_steps(fetcher, tile, steps);
    }
    if (steps > 1 && index == length) {
        return;
    }
    do {
        add_products(sums, tile, inputs, index, weights);
        weights += tile.vectors * LANES;
        fetch_steps(fetcher, tile, 1);
    } while (++index != length);
}

static ALWAYS_INLINE void start_sums(const struct tile_task *task, size_t first_row,
                                     struct tile tile, floats sums[][TILE_VECTORS]) {
    const struct panel_output *output = task->output;
    const size_t last = tile.vectors - 1;
    if (LIKELY(!output->resumes)) {
        UNROLL
        for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
            sums[index / tile.vectors][index % tile.vectors] =
                floats_load(task->panel + index % tile.vectors * LANES);
        }
        return;
    }
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        const unsigned char *pixel = output->data + (first_row + row) * output->pixel_stride;
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            sums[row][vector] = load_floats(
                pixel + vector * sizeof(floats),
                vector == last ? some_lanes(output->channel_count - last * LANES) : all_lanes());
        }
    }
}

static NEVER_INLINE void store_rows(const struct panel_output *shared_output, size_t first_row,
                                    struct tile tile, floats sums[][TILE_VECTORS]) {
    // A copy that no store can alias.
    const struct panel_output output = *shared_output;
    UNROLL
    for (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        for (size_t row = 0; vectors == tile.vectors && row < tile.rows; row++) {
            store_tile(&output, ELEMENTS_FLOAT, first_row + row, (struct tile){1, vectors},
                       sums + row);
        }
    }
}

static ALWAYS_INLINE void multiply_tile(const struct tile_task *task, size_t first_row,
                                        struct tile tile) {
    const struct gathered_pixels *pixels = task->pixels;
    const size_t width = tile.vectors * LANES;
    floats sums[MOST_TILE_ROWS][TILE_VECTORS];
    start_sums(task, first_row, tile, sums);
    const float *weights = task->panel + width;
    struct fetcher fetcher = fetcher_of(task->ahead, first_row, tile);
    size_t segment = 0;
    do {
        add_segment(sums, tile, pixels->pointers + segment * pixels->pointer_stride + first_row,
                    weights, pixels->skipped, pixels->segment_length, &fetcher);
        weights += pixels->segment_length * width;
    } while (++segment < pixels->segment_count);
    if (shares_ending(tile)) {
        floats spilled[MOST_TILE_ROWS][TILE_VECTORS];
        spill_tile(spilled, tile, sums);
        store_rows(task->output, first_row, tile, spilled);
    } else {
        store_tile(task->output, ELEMENTS_FLOAT, first_row, tile, sums);
    }
}

#include "backends/cpu/kernels/common/tiles.h"

static void multiply(const struct gathered_pixels *pixels, const float *panel,
                     const struct panel_output *output) {
    const size_t step_bytes = divide_up(output->channel_count, LANES) * sizeof(floats);
    const size_t steps = pixels->segment_count * pixels->segment_length;
    const struct tile_task task = {
        pixels, panel, output,
        lookahead_of(panel, step_bytes, steps, step_bytes, pixels->pixel_count)};
    multiply_panel(&task, pixels->pixel_count, output->channel_count);
}

enum {
    PRODUCTS_PER_STEP = LANES
};

static ALWAYS_INLINE floats spin_step(floats sum, floats factor) {
    return floats_multiply_add(sum, sum, factor);
}

#include "backends/cpu/kernels/common/spin.h"

const struct float_gemm ISA_SYMBOL(float_gemm) = {
    .name = ISA_LABEL("float gemm"),
    .panel = {.lanes = LANES, .nr = (size_t)TILE_VECTORS * LANES},
    .multiply = multiply,
    .spin = spin,
};
