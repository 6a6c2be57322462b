// The gradients of filters.
#include "backends/cpu/kernels/common/column_tile.h"
#include "backends/cpu/kernels/common/tile.h"
#include "backends/cpu/training_microkernels.h"

// ---- Sums of outer products ----

struct tile_task {
    struct outer_products products;
    size_t ahead_share; // the bytes to fetch for each row and term, with SHARE_BITS of fraction
};

static ALWAYS_INLINE void store_lanes(const struct outer_products *products, size_t first_row,
                                      struct tile tile, floats sums[][TILE_VECTORS],
                                      struct lanes last_lanes) {
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        unsigned char *output = products->output + (first_row + row) * products->output_stride;
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            const struct lanes lanes = vector + 1 < tile.vectors ? all_lanes() : last_lanes;
            unsigned char *place = output + vector * sizeof(floats);
            const floats sum = sums[row][vector];
            store_floats(place, products->adds ? floats_add(sum, load_floats(place, lanes)) : sum,
                         lanes);
        }
    }
}

static ALWAYS_INLINE void store_sums(const struct outer_products *products, size_t first_row,
                                     struct tile tile, floats sums[][TILE_VECTORS]) {
    const size_t last_count = products->channel_count - (tile.vectors - 1) * LANES;
    if (!parts_are_free() && last_count == LANES) {
        store_lanes(products, first_row, tile, sums, all_lanes());
    } else {
        store_lanes(products, first_row, tile, sums, some_lanes(last_count));
    }
}

static NEVER_INLINE void store_rows(const struct outer_products *shared_products, size_t first_row,
                                    struct tile tile, floats sums[][TILE_VECTORS]) {
    // A copy that no store can alias.
    const struct outer_products products = *shared_products;
    UNROLL
    for (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        for (size_t row = 0; vectors == tile.vectors && row < tile.rows; row++) {
            store_sums(&products, first_row + row, (struct tile){1, vectors}, sums + row);
        }
    }
}

static ALWAYS_INLINE void multiply_tile(const struct tile_task *task, size_t first_row,
                                        struct tile tile) {
    const struct outer_products *products = &task->products;
    floats sums[MOST_TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            sums[row][vector] = floats_splat(0);
        }
    }
    const unsigned char *lefts[MOST_TILE_ROWS];
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        lefts[row] = products->left + (first_row + row) * products->left_row_stride;
        UNROLL
        for (size_t line = 0; line < tile.vectors * sizeof(floats); line += CACHE_LINE_BYTES) {
            fetch_early(products->output, (first_row + row) * products->output_stride + line);
        }
    }
    const size_t ahead_step = divide_up(task->ahead_share * tile.rows, 1U << SHARE_BITS);
    size_t ahead = task->ahead_share * first_row * products->term_count >> SHARE_BITS;
    const float *panel = products->panel;
    const float *end = panel + products->term_count * tile.vectors * LANES;
    size_t offset = 0;
    do {
        fetch_early(products->ahead, ahead);
        floats columns[TILE_VECTORS];
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            columns[vector] = floats_load(panel + vector * LANES);
        }
        UNROLL
        for (size_t row = 0; row < tile.rows; row++) {
            const floats factor = floats_splat(*(const float *)(const void *)(lefts[row] + offset));
            UNROLL
            for (size_t vector = 0; vector < tile.vectors; vector++) {
                sums[row][vector] = floats_multiply_add(sums[row][vector], factor, columns[vector]);
            }
        }
        ahead += ahead_step;
        offset += products->left_term_stride;
        panel += tile.vectors * LANES;
    } while (panel < end);
    if (shares_ending(tile)) {
        floats spilled[MOST_TILE_ROWS][TILE_VECTORS];
        spill_tile(spilled, tile, sums);
        store_rows(products, first_row, tile, spilled);
    } else {
        store_sums(products, first_row, tile, sums);
    }
}

#include "backends/cpu/kernels/common/tiles.h"

static void multiply(const struct outer_products *products) {
    const struct tile_task task = {
        *products,
        divide_up(products->ahead_bytes << SHARE_BITS, products->row_count * products->term_count)};
    multiply_panel(&task, products->row_count, products->channel_count);
}

// ---- A depthwise filter ----

// One row of the filter over one row of the input, for one vector of channels.
struct tap_row {
    const unsigned char *input; // column 0
    unsigned char *sums;
    size_t tap_stride;
    struct lanes lanes;
    bool is_inner;
};

static ALWAYS_INLINE void add_to_tap(struct tap_row taps, size_t tap, floats sum) {
    unsigned char *place = taps.sums + tap * taps.tap_stride;
    store_floats(place, floats_add(load_floats(place, taps.lanes), sum), taps.lanes);
}

static ALWAYS_INLINE void correlate_fixed_row(const struct sliding_row *row,
                                              struct filter_shape shape,
                                              const struct column_tile *tile, struct tap_row taps,
                                              const floats gradients[TILE_PIXELS]) {
    floats sums[WIDEST_FIXED_FILTER];
    UNROLL
    for (size_t tap = 0; tap < shape.width; tap++) {
        sums[tap] = floats_splat(0);
    }
    // Left of the image this wraps around, and comes back before it is used.
    size_t offset = unhoisted((size_t)tile->first_column * row->input_stride);
    const uint32_t columns = (uint32_t)unhoisted(tile->columns);
    UNROLL
    for (size_t column = 0; column < tile_span(shape, TILE_PIXELS); column++) {
        if (taps.is_inner || LIKELY((columns >> column & 1U) != 0)) {
            const floats input = load_floats(taps.input + offset, taps.lanes);
            UNROLL
            for (size_t tap = 0; tap < shape.width; tap++) {
                const size_t pixel = pixel_over(shape, column, tap);
                if (pixel < TILE_PIXELS) {
                    sums[tap] = floats_multiply_add(sums[tap], input, gradients[pixel]);
                }
            }
        }
        offset += row->input_stride;
    }
    UNROLL
    for (size_t tap = 0; tap < shape.width; tap++) {
        add_to_tap(taps, tap, sums[tap]);
    }
}

static ALWAYS_INLINE void correlate_any_row(const struct sliding_row *row,
                                            const struct column_tile *tile, struct tap_row taps,
                                            const floats gradients[TILE_PIXELS]) {
    for (int64_t tap = 0; tap < row->filter_width; tap++) {
        floats sum = floats_splat(0);
        int64_t column = tile->first_column + tap * row->dilation;
        UNROLL
        for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
            if (pixel < tile->pixel_count && column >= 0 && column < row->input_columns) {
                const unsigned char *input = taps.input + (size_t)column * row->input_stride;
                sum = floats_multiply_add(sum, load_floats(input, taps.lanes), gradients[pixel]);
            }
            column += row->stride;
        }
        add_to_tap(taps, (size_t)tap, sum);
    }
}

static ALWAYS_INLINE void correlate_block(const struct sliding_row *row,
                                          const struct tap_sums *sums, struct filter_shape shape,
                                          const struct column_tile *tile, size_t offset,
                                          struct lanes lanes, bool is_inner) {
    const unsigned char *first = row->output + tile->output_offset + offset;
    fetch_next_inputs(row, shape, tile, offset);
    fetch_next_pixels(first - offset, 0, TILE_PIXELS, row->output_stride, offset);
    const size_t output_stride = unhoisted(row->output_stride);
    floats gradients[TILE_PIXELS];
    UNROLL
    for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
        gradients[pixel] = is_inner || LIKELY(pixel < tile->pixel_count)
                               ? load_floats(first + pixel * output_stride, lanes)
                               : floats_splat(0);
    }
    for (size_t index = 0; index < row->row_count; index++) {
        const struct tap_row taps = {
            unhoisted_row(row->rows[index] + offset),
            sums->sums + index * (size_t)row->filter_width * sums->tap_stride + offset,
            sums->tap_stride, lanes, is_inner};
        if (shape.width != 0) {
            correlate_fixed_row(row, shape, tile, taps, gradients);
        } else {
            correlate_any_row(row, tile, taps, gradients);
        }
    }
}

static ALWAYS_INLINE void correlate_shape(const struct sliding_row *shared_row,
                                          struct tap_sums sums, struct filter_shape shape) {
    // A copy that no store can alias, so its members stay in registers.
    const struct sliding_row row = *shared_row;
    for (size_t first = 0; first < row.pixel_count; first += TILE_PIXELS) {
        const struct column_tile tile = column_tile_at(&row, shape, first);
        for (size_t done = 0; done < leading_channels(&row); done += LANES) {
            const struct lanes lanes = leading_lanes(&row, done);
            if (is_inner_tile(&tile, shape, TILE_PIXELS)) {
                correlate_block(&row, &sums, shape, &tile, done * sizeof(float), lanes, true);
            } else {
                correlate_block(&row, &sums, shape, &tile, done * sizeof(float), lanes, false);
            }
        }
    }
}

static ALWAYS_INLINE void correlate_rest(const struct sliding_row *row,
                                         const struct tap_sums *sums) {
    const struct filter_shape shape = {0, 0};
    for (size_t first = 0; has_rest(row) && first < row->pixel_count; first += TILE_PIXELS) {
        const struct column_tile tile = column_tile_at(row, shape, first);
        correlate_block(row, sums, shape, &tile, leading_channels(row) * sizeof(float),
                        some_lanes(row->channel_count % LANES), false);
    }
}

static void correlate(const struct sliding_row *row, const struct tap_sums *sums) {
    if (has_shape(row, 3, 1)) {
        correlate_shape(row, *sums, (struct filter_shape){3, 1});
    } else if (has_shape(row, 3, 2)) {
        correlate_shape(row, *sums, (struct filter_shape){3, 2});
    } else if (has_shape(row, 5, 1)) {
        correlate_shape(row, *sums, (struct filter_shape){5, 1});
    } else if (has_shape(row, 5, 2)) {
        correlate_shape(row, *sums, (struct filter_shape){5, 2});
    } else {
        correlate_shape(row, *sums, (struct filter_shape){0, 0});
    }
    correlate_rest(row, sums);
}

const struct backward ISA_SYMBOL(backward) = {
    .input_name = ISA_LABEL("input gradient"),
    .filter_name = ISA_LABEL("filter gradient"),
    .multiply = multiply,
    .correlate = correlate,
};
