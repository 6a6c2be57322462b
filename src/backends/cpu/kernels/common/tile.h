// A register tile of a matrix product: some pixels by some vectors of output channels.
#ifndef TARSIA_KERNELS_TILE_H
#define TARSIA_KERNELS_TILE_H

#include <math.h>

#include "backends/cpu/kernels/common/elements.h"

enum {
    // Each row takes a general register for its address.
    MOST_TILE_ROWS = 8,
    SHARE_BITS = 8,
};

struct tile {
    size_t rows;
    size_t vectors;
};

static ALWAYS_INLINE size_t tile_rows(size_t vectors) {
    return min_size(TILE_ACCUMULATORS / vectors, MOST_TILE_ROWS);
}

// Writing results takes most of a tile's code, and short tiles come in many sizes but only end a
// block. So they share a loop that writes their rows, unless a core would have to wait for it.
static ALWAYS_INLINE bool shares_ending(struct tile tile) {
#if defined(MAY_RUN_IN_ORDER)
    (void)tile;
    return false;
#else
    return tile.rows < tile_rows(tile.vectors);
#endif
}

// With eight lanes a step is so short that counting it would take a fifth of the instructions, and
// a core that runs two threads decodes only just enough. So a full tile takes four at a time.
static ALWAYS_INLINE size_t unrolled_steps(struct tile tile) {
    return LANES == 8 && tile.vectors == TILE_VECTORS && tile.rows == tile_rows(TILE_VECTORS) ? 4
                                                                                              : 1;
}

// A panel's first tile would wait for main memory, which is slower than the multipliers. So the
// tiles of the panel before it each fetch a part of it, a little in each step.
struct lookahead {
    uintptr_t next_panel;
    size_t steps; // of a tile
    size_t share; // the bytes for each step and row, with SHARE_BITS of fraction
};

struct fetcher {
    uintptr_t address;
    size_t stride;
};

// Panels lie in the order of their use. After the last, whatever follows is fetched.
static ALWAYS_INLINE struct lookahead lookahead_of(const void *panel, size_t header_bytes,
                                                   size_t steps, size_t step_bytes, size_t rows) {
    const uint32_t share = (uint32_t)(step_bytes << SHARE_BITS) / (uint32_t)rows;
    return (struct lookahead){(uintptr_t)panel + header_bytes + steps * step_bytes, steps, share};
}

static ALWAYS_INLINE struct fetcher fetcher_of(struct lookahead ahead, size_t first_row,
                                               struct tile tile) {
    return (struct fetcher){ahead.next_panel +
                                (ahead.share * first_row * ahead.steps >> SHARE_BITS),
                            divide_up(ahead.share * tile.rows, 1U << SHARE_BITS)};
}

// Narrow tiles have no registers to spare, and their panels are small.
static ALWAYS_INLINE void fetch_steps(struct fetcher *fetcher, struct tile tile, size_t steps) {
    if (2 * tile.vectors <= TILE_VECTORS) {
        return;
    }
    PREFETCH_FAR((const void *)fetcher->address); // NOLINT(performance-no-int-to-ptr)
    fetcher->address += steps * fetcher->stride;
}

// An array whose address goes to a function would stay in memory throughout, so it gets a copy.
static ALWAYS_INLINE void spill_tile(floats spilled[][TILE_VECTORS], struct tile tile,
                                     floats sums[][TILE_VECTORS]) {
    UNROLL
    for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
        spilled[index / tile.vectors][index % tile.vectors] =
            sums[index / tile.vectors][index % tile.vectors];
    }
}

// Stores vectors `first` to `end` of each row.
static ALWAYS_INLINE void store_vectors(const struct panel_output *output, enum element_kind kind,
                                        struct tile tile, floats encoded[][TILE_VECTORS],
                                        size_t first, size_t end, struct lanes lanes) {
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        unsigned char *pixel = output->data + row * output->pixel_stride;
        UNROLL
        for (size_t vector = first; vector < end; vector++) {
            store_encoded(kind, pixel + vector * LANES * element_bytes(kind), encoded[row][vector],
                          lanes);
        }
    }
}

// Stores a tile of bytes a row at a time, if the set can and every vector is whole.
static ALWAYS_INLINE bool store_joined(const struct panel_output *output, struct tile tile,
                                       floats encoded[][TILE_VECTORS]) {
#if defined(JOINS_BYTES)
    if (output->channel_count != tile.vectors * LANES) {
        return false;
    }
    UNROLL
    for (size_t row = 0; row < tile.rows; row++) {
        ints values[TILE_VECTORS];
        UNROLL
        for (size_t vector = 0; vector < tile.vectors; vector++) {
            values[vector] = floats_as_bits(encoded[row][vector]);
        }
        ints_store_joined_bytes(output->data + row * output->pixel_stride, values, tile.vectors);
    }
    return true;
#else
    (void)output;
    (void)tile;
    (void)encoded;
    return false;
#endif
}

static ALWAYS_INLINE void store_tile(const struct panel_output *shared_output,
                                     enum element_kind kind, size_t first_row, struct tile tile,
                                     floats results[][TILE_VECTORS]) {
    // A copy that no store can alias.
    struct panel_output output = *shared_output;
    output.data += first_row * output.pixel_stride;
    // Clamps take the multipliers' time on some cores, and many layers have no activation.
    if (kind == ELEMENTS_BYTE || output.coding.lowest > -INFINITY ||
        output.coding.highest < INFINITY) {
        const struct encoder encoder = encoder_of(kind, &output.coding);
        UNROLL
        for (size_t index = 0; index < tile.rows * tile.vectors; index++) {
            floats *result = &results[index / tile.vectors][index % tile.vectors];
            *result = encode(&encoder, *result);
        }
    }
    if (kind == ELEMENTS_BYTE && store_joined(&output, tile, results)) {
        return;
    }
    const size_t last = tile.vectors - 1;
    const size_t last_count = output.channel_count - last * LANES;
    store_vectors(&output, kind, tile, results, 0, last, all_lanes());
    if (!parts_are_free() && last_count == LANES) {
        store_vectors(&output, kind, tile, results, last, tile.vectors, all_lanes());
    } else {
        store_vectors(&output, kind, tile, results, last, tile.vectors, some_lanes(last_count));
    }
}

#endif
