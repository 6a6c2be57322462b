// Depthwise convolution of bytes for NEON and dotprod: eight channels of a tile of adjacent pixels
// at a time, so that each input is loaded and converted once for all the taps that use it.
#include "backends/cpu/kernels/common/column_tile.h"
// With quotes, this folder's would be found first.
#include <column_products.h>

enum {
    HALVES = 2,
    BLOCK_CHANNELS = HALVES * LANES,
    BLOCK_VECTOR_BYTES = HALVES * sizeof(ints),
    // In whole stacks.
    MOST_FILTER_ROWS = 2 * STACKED_ROWS,
};

// What is constant in one version of the loops.
struct variant {
    struct filter_shape shape;
    size_t planes;
    bool is_inner;
    bool has_all_channels;
};

// A row outside the image is one pixel of padding, which its `mask` of zero keeps every offset on.
struct input_row {
    const unsigned char *data;
    size_t mask;
};

struct walk {
    struct sliding_row row;
    struct dot_filter filter;
    const struct input_row *inputs;
    uint8x16_t flips; // make operands signed
    uint8x8_t padding;
};

struct channel_block {
    size_t offset; // within a pixel
    size_t count;
    const unsigned char *weights;
};

typedef int32x4_t tile_sums[TILE_PIXELS][HALVES];

static ALWAYS_INLINE size_t tile_pixels(struct variant variant) {
    return variant.shape.width * variant.planes <= MOST_WIDE_TILE_TAPS ? TILE_PIXELS
                                                                       : TILE_PIXELS / 2;
}

// Moves along a group's rows, in one block of channels.
struct cursor {
    struct input_row inputs[GROUP_ROWS];
    size_t offset;  // left of the image it wraps around, and comes back before it is used
    size_t columns; // as in a tile
    size_t count;
};

static ALWAYS_INLINE channel_vector load_column(const struct walk *walk, struct variant variant,
                                                struct cursor *cursor, size_t column) {
    uint8x8_t bytes[GROUP_ROWS];
    const size_t offset = cursor->offset;
    cursor->offset += walk->row.input_stride;
    if (!variant.is_inner && !LIKELY((cursor->columns >> column & 1U) != 0)) {
        UNROLL
        for (size_t index = 0; index < GROUP_ROWS; index++) {
            bytes[index] = walk->padding;
        }
        return join_rows(bytes, walk->flips);
    }
    UNROLL
    for (size_t index = 0; index < GROUP_ROWS; index++) {
        const struct input_row input = cursor->inputs[index];
        const size_t mask = variant.is_inner ? SIZE_MAX : input.mask;
        bytes[index] = load_byte_vector(input.data + (offset & mask), cursor->count);
    }
    return join_rows(bytes, walk->flips);
}

// Otherwise Clang puts off all products until after the last column's test, and spills the inputs.
static ALWAYS_INLINE void settle(struct variant variant, int32x4_t sums[HALVES]) {
#if defined(__clang__)
    if (!variant.is_inner) {
        __asm__ volatile("" : "+w"(sums[0]), "+w"(sums[1]));
    }
#else
    (void)variant;
    (void)sums;
#endif
}

// The filter's GROUP_ROWS rows from `first_row`.
static ALWAYS_INLINE void add_group(const struct walk *walk, struct variant variant,
                                    const struct column_tile *tile, struct channel_block block,
                                    size_t first_row, tile_sums sums) {
    const size_t side = variant.shape.width;
    const size_t column_bytes = variant.planes * BLOCK_VECTOR_BYTES;
    const bool is_lower = first_row >= STACKED_ROWS;
    const int8_t *weights = (const int8_t *)block.weights +
                            (size_t)DOT_HEADER_VECTORS * BLOCK_VECTOR_BYTES +
                            (is_lower ? side * column_bytes : 0);
    const size_t level = is_lower ? first_row - STACKED_ROWS : first_row;
    column_taps taps[WIDEST_DOT_FILTER];
    UNROLL
    for (size_t tap = 0; tap < side; tap++) {
        taps[tap] = load_taps(weights + tap * column_bytes, variant.planes, level);
    }
    const size_t offset = (size_t)tile->first_column * walk->row.input_stride + block.offset;
    struct cursor cursor = {
        .offset = unhoisted(offset), .columns = unhoisted(tile->columns), .count = block.count};
    UNROLL
    for (size_t index = 0; index < GROUP_ROWS; index++) {
        cursor.inputs[index] = walk->inputs[first_row + index];
    }
    const size_t span = tile_span(variant.shape, tile_pixels(variant));
    // A column ahead, so that no product waits for its input.
    channel_vector next = load_column(walk, variant, &cursor, 0);
    UNROLL
    for (size_t column = 0; column < span; column++) {
        const channel_vector input = next;
        if (column + 1 < span) {
            next = load_column(walk, variant, &cursor, column + 1);
        }
        UNROLL
        for (size_t tap = 0; tap < side; tap++) {
            const size_t pixel = pixel_over(variant.shape, column, tap);
            if (pixel < tile_pixels(variant)) {
                add_column_products(sums[pixel], input, taps[tap], variant.planes);
                settle(variant, sums[pixel]);
            }
        }
    }
}

static ALWAYS_INLINE void store_sums(const struct sliding_row *row, struct variant variant,
                                     const struct column_tile *tile, struct channel_block block,
                                     tile_sums sums) {
    const struct encoder encoder = encoder_of(ELEMENTS_BYTE, &row->output_coding);
    floats biases[HALVES];
    floats scales[HALVES];
    UNROLL
    for (size_t half = 0; half < HALVES; half++) {
        biases[half] = floats_load(block.weights + (HALVES + half) * sizeof(floats));
        scales[half] = floats_load(block.weights + (2 * (size_t)HALVES + half) * sizeof(floats));
    }
    size_t offset = unhoisted(tile->output_offset + block.offset);
    UNROLL
    for (size_t pixel = 0; pixel < tile_pixels(variant); pixel++) {
        if (!variant.is_inner && pixel >= unhoisted(tile->pixel_count)) {
            break;
        }
        ints results[HALVES];
        UNROLL
        for (size_t half = 0; half < HALVES; half++) {
            const floats sum = floats_add(vcvtq_f32_s32(sums[pixel][half]), biases[half]);
            results[half] = floats_as_bits(encode(&encoder, floats_multiply(sum, scales[half])));
        }
        if (variant.has_all_channels) {
            ints_store_joined_bytes(row->output + offset, results, HALVES);
        } else {
            store_short_bytes(row->output + offset, low_bytes(results[0], results[1]), block.count);
        }
        offset += row->output_stride;
    }
}

static ALWAYS_INLINE void convolve_block(const struct walk *walk, struct variant variant,
                                         const struct column_tile *tile,
                                         struct channel_block block) {
    tile_sums sums;
    UNROLL
    for (size_t index = 0; index < tile_pixels(variant) * HALVES; index++) {
        const ints start = ints_load(block.weights + index % HALVES * sizeof(ints));
        sums[index / HALVES][index % HALVES] = vreinterpretq_s32_u32(start);
    }
    // Unrolled, the groups would take much code and save nothing.
    for (size_t row = 0; row < unhoisted(variant.shape.width); row += GROUP_ROWS) {
        add_group(walk, variant, tile, block, row, sums);
    }
    store_sums(&walk->row, variant, tile, block, sums);
}

// The channels from `begin` to `end`, which are whole blocks or less than one.
static ALWAYS_INLINE void convolve_channels(const struct walk *walk, struct variant variant,
                                            const struct column_tile *tile, size_t begin,
                                            size_t end) {
    const size_t block_bytes =
        dot_block_vectors(variant.shape.width, variant.planes) * BLOCK_VECTOR_BYTES;
    struct channel_block block = {begin, variant.has_all_channels ? BLOCK_CHANNELS : end - begin,
                                  walk->filter.blocks + begin / BLOCK_CHANNELS * block_bytes};
    for (; block.offset < end; block.offset += BLOCK_CHANNELS, block.weights += block_bytes) {
        convolve_block(walk, variant, tile, block);
    }
}

static ALWAYS_INLINE void convolve_shape(const struct walk *shared_walk, struct filter_shape shape,
                                         size_t planes) {
    // A copy that no store can alias, so its members stay in registers.
    const struct walk walk = *shared_walk;
    const struct variant inner = {shape, planes, true, true};
    const struct variant outer = {shape, planes, false, true};
    const struct variant rest = {shape, planes, false, false};
    const size_t pixels = tile_pixels(inner);
    const size_t whole = walk.row.channel_count / BLOCK_CHANNELS * BLOCK_CHANNELS;
    for (size_t first = 0; first < walk.row.pixel_count; first += pixels) {
        const struct column_tile tile = narrow_tile_at(&walk.row, shape, first, pixels);
        if (walk.row.row_count == shape.width && is_inner_tile(&tile, shape, pixels)) {
            convolve_channels(&walk, inner, &tile, 0, whole);
        } else {
            convolve_channels(&walk, outer, &tile, 0, whole);
        }
        convolve_channels(&walk, rest, &tile, whole, walk.row.channel_count);
    }
}

// These are apart, or compilers would share out the registers among all their loops.

static NEVER_INLINE void convolve_3x3(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){3, 1}, 1);
}

static NEVER_INLINE void convolve_3x3_strided(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){3, 2}, 1);
}

static NEVER_INLINE void convolve_planes(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){3, 1}, MOST_DOT_PLANES);
}

static NEVER_INLINE void convolve_planes_strided(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){3, 2}, MOST_DOT_PLANES);
}

static NEVER_INLINE void convolve_5x5(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){5, 1}, 1);
}

static NEVER_INLINE void convolve_5x5_strided(const struct walk *walk) {
    convolve_shape(walk, (struct filter_shape){5, 2}, 1);
}

static void convolve(const struct sliding_row *row, const struct dot_filter *filter) {
    const struct input_coding coding = row->input_coding;
    unsigned char padding[BLOCK_CHANNELS];
    memset(padding, coding.zero_point ^ coding.flip, sizeof(padding));
    struct input_row inputs[MOST_FILTER_ROWS];
    for (size_t index = 0; index < MOST_FILTER_ROWS; index++) {
        const size_t number = index - filter->first_row;
        inputs[index] = number < row->row_count ? (struct input_row){row->rows[number], SIZE_MAX}
                                                : (struct input_row){padding, 0};
    }
    // The row that fills up the last stack has weights of zero, but inner tiles read it unmasked.
    inputs[MOST_FILTER_ROWS - 1] = (struct input_row){row->rows[0], SIZE_MAX};
    const struct walk walk = {*row, *filter, inputs, vdupq_n_u8((uint8_t)(coding.flip ^ 0x80)),
                              vld1_u8(padding)};
    const bool is_strided = row->stride != 1;
    if (row->filter_width == WIDEST_DOT_FILTER) {
        (is_strided ? convolve_5x5_strided : convolve_5x5)(&walk);
    } else if (filter->planes == 1) {
        (is_strided ? convolve_3x3_strided : convolve_3x3)(&walk);
    } else {
        (is_strided ? convolve_planes_strided : convolve_planes)(&walk);
    }
}

const struct dot_depthwise ISA_SYMBOL(dot_depthwise) = {
    .name = ISA_LABEL("dot depthwise"),
    .lanes = BLOCK_CHANNELS,
    .convolve = convolve,
};
