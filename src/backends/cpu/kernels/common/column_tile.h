// What a depthwise convolution and its filter's gradient share: a tile of adjacent pixels, and the
// input columns under it.
#ifndef TARSIA_KERNELS_COLUMN_TILE_H
#define TARSIA_KERNELS_COLUMN_TILE_H

#include "backends/cpu/kernels/common/elements.h"

enum {
    // Enough independent sums to hide the latency of two multiply-adds a cycle.
    TILE_PIXELS = 8,
    WIDEST_FIXED_FILTER = 7,
    WIDEST_TILE_SPAN = 2 * (TILE_PIXELS - 1) + WIDEST_FIXED_FILTER, // the stride is at most 2
    CACHE_LINE_BYTES = 64,
    // Covers the wait for main memory.
    LOOKAHEAD_BYTES = 2048,
};

// Constant in one version of the loops. A width of 0 is the version for any shape.
struct filter_shape {
    size_t width;
    size_t stride;
};

struct column_tile {
    int64_t first_column;
    size_t pixel_count;
    // For a fixed shape: bit n is set if column first_column + n is inside the image and needed.
    uint32_t columns;
    size_t output_offset;
};

static ALWAYS_INLINE size_t tile_span(struct filter_shape shape, size_t pixel_count) {
    return (pixel_count - 1) * shape.stride + shape.width;
}

static ALWAYS_INLINE struct column_tile narrow_tile_at(const struct sliding_row *row,
                                                       struct filter_shape shape, size_t first,
                                                       size_t most_pixels) {
    struct column_tile tile = {
        .first_column = row->first_column + (int64_t)first * row->stride,
        .pixel_count = min_size(row->pixel_count - first, most_pixels),
        .output_offset = first * row->output_stride,
    };
    if (shape.width != 0) {
        const int64_t span = (int64_t)tile_span(shape, tile.pixel_count);
        const int64_t begin = clamp_int(-tile.first_column, 0, span);
        const int64_t end = clamp_int(row->input_columns - tile.first_column, begin, span);
        tile.columns = (1U << end) - (1U << begin);
    }
    return tile;
}

static ALWAYS_INLINE struct column_tile column_tile_at(const struct sliding_row *row,
                                                       struct filter_shape shape, size_t first) {
    return narrow_tile_at(row, shape, first, TILE_PIXELS);
}

// Whether the tile takes a loop that tests no column. Cores that reorder gain too little from one
// to pay for its code.
static ALWAYS_INLINE bool is_inner_tile(const struct column_tile *tile, struct filter_shape shape,
                                        size_t most_pixels) {
#if defined(MAY_RUN_IN_ORDER)
    return shape.width != 0 && tile->columns == (1U << tile_span(shape, most_pixels)) - 1;
#else
    (void)tile;
    (void)shape;
    (void)most_pixels;
    return false;
#endif
}

// Hides a value's origin. Otherwise GCC works out each column's offset and test before the loop
// over the rows, and keeps them on the stack, which takes more code and more time.
static ALWAYS_INLINE size_t unhoisted(size_t value) {
#if defined(__GNUC__)
    __asm__ volatile("" : "+r"(value));
#endif
    return value;
}

static ALWAYS_INLINE const unsigned char *unhoisted_row(const unsigned char *row) {
#if defined(__GNUC__)
    __asm__ volatile("" : "+r"(row));
#endif
    return row;
}

// The pixel that has `column` of the tile's span under `tap`, or TILE_PIXELS if none has.
static ALWAYS_INLINE size_t pixel_over(struct filter_shape shape, size_t column, size_t tap) {
    const bool has_pixel = tap <= column && (column - tap) % shape.stride == 0;
    return has_pixel ? min_size((column - tap) / shape.stride, TILE_PIXELS) : TILE_PIXELS;
}

// Training's images outgrow the caches, and processors do not foresee a walk across a tile for each
// vector of channels. So the vector at `offset` fetches its share of the `pixels` that follow those
// from `first`, in order.
static ALWAYS_INLINE void fetch_next_pixels(const unsigned char *row, size_t first, size_t pixels,
                                            size_t pixel_stride, size_t offset) {
    const size_t start = (first + pixels) * pixel_stride + LOOKAHEAD_BYTES + offset * pixels;
    UNROLL
    for (size_t line = 0; line < pixels * sizeof(floats); line += CACHE_LINE_BYTES) {
        fetch_early(row, start + line);
    }
}

// For the rows that the last output row did not read.
static ALWAYS_INLINE void fetch_next_inputs(const struct sliding_row *row,
                                            struct filter_shape shape,
                                            const struct column_tile *tile, size_t offset) {
    UNROLL
    for (size_t back = 1; back <= shape.stride; back++) {
        if (back <= row->row_count) {
            fetch_next_pixels(row->rows[row->row_count - back], (size_t)tile->first_column,
                              TILE_PIXELS * shape.stride, row->input_stride, offset);
        }
    }
}

// The loops for fixed shapes take the leading channels: all, or those in whole vectors.
static ALWAYS_INLINE size_t leading_channels(const struct sliding_row *row) {
    return parts_are_free() ? row->channel_count : row->channel_count / LANES * LANES;
}

static ALWAYS_INLINE struct lanes leading_lanes(const struct sliding_row *row, size_t first) {
    return parts_are_free() ? some_lanes(min_size(row->channel_count - first, LANES)) : all_lanes();
}

static ALWAYS_INLINE bool has_rest(const struct sliding_row *row) {
    return leading_channels(row) != row->channel_count;
}

static ALWAYS_INLINE bool has_shape(const struct sliding_row *row, int64_t filter_width,
                                    int64_t stride) {
#if defined(VECTORS_ARE_ARRAYS)
    // Unrolled over arrays, these would take more room than all the other kernels together.
    if (filter_width != 3) {
        return false;
    }
#endif
    return row->filter_width == filter_width && row->stride == stride && row->dilation == 1;
}

#endif
