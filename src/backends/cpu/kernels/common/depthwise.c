// Depthwise convolution, a tile of adjacent pixels at a time, so that each input is loaded and
// converted once for all the taps that use it.
//
// Bytes are multiplied as floats, which is as fast as 16-bit arithmetic and is exact: a product has
// at most 16 bits, so fused and unfused sums agree.
#include "backends/cpu/kernels/common/column_tile.h"
#include "backends/cpu/kernels/common/depthwise_pixel.h"

// What is constant in one version of the loops.
struct variant {
    enum element_kind kind;
    bool is_packed;
    struct filter_shape shape;
};

// Packed weights are a plain filter too, whose vectors of channels lie further apart.
struct filter {
    struct plain_filter plain;
    size_t block_length;
};

// One row of the filter over one row of the input.
struct filter_row {
    const unsigned char *input; // column 0
    const float *taps;
    ptrdiff_t tap_step;
    const struct decoder *decoder;
    struct lanes lanes;
};

static ALWAYS_INLINE floats load_weights(struct variant variant, const float *weights,
                                         struct lanes lanes) {
    return load_floats(weights, variant.is_packed ? all_lanes() : lanes);
}

static ALWAYS_INLINE void add_fixed_row(const struct sliding_row *row, struct variant variant,
                                        const struct column_tile *tile, struct filter_row source,
                                        floats sums[TILE_PIXELS]) {
    floats taps[WIDEST_FIXED_FILTER];
    UNROLL
    for (size_t tap = 0; tap < variant.shape.width; tap++) {
        taps[tap] =
            load_weights(variant, source.taps + (ptrdiff_t)tap * source.tap_step, source.lanes);
    }
    // Left of the image this wraps around, and comes back before it is used.
    size_t offset = unhoisted((size_t)tile->first_column * row->input_stride);
    const uint32_t columns = (uint32_t)unhoisted(tile->columns);
    UNROLL
    for (size_t column = 0; column < tile_span(variant.shape, TILE_PIXELS); column++) {
        if (LIKELY((columns >> column & 1U) != 0)) {
            const floats input = load_elements(source.decoder, source.input + offset, source.lanes);
            UNROLL
            for (size_t tap = 0; tap < variant.shape.width; tap++) {
                const size_t pixel = pixel_over(variant.shape, column, tap);
                if (pixel < TILE_PIXELS) {
                    sums[pixel] = floats_multiply_add(sums[pixel], input, taps[tap]);
                }
            }
        }
        offset += row->input_stride;
    }
}

// The same sums in the same order, but a tap at a time, so that none waits for its last term.
static ALWAYS_INLINE void add_inner_row(const struct sliding_row *row, struct variant variant,
                                        const struct column_tile *tile, struct filter_row source,
                                        floats sums[TILE_PIXELS]) {
    floats inputs[WIDEST_TILE_SPAN];
    const size_t stride = row->input_stride;
    const size_t pair_stride = unhoisted(2 * stride);
    // One address for two columns, or those of a strided tile would take every general register.
    const unsigned char *pair = source.input + (size_t)tile->first_column * stride;
    size_t loaded = 0;
    UNROLL
    for (size_t tap = 0; tap < variant.shape.width; tap++) {
        const floats weights =
            load_weights(variant, source.taps + (ptrdiff_t)tap * source.tap_step, source.lanes);
        UNROLL
        for (; loaded <= (TILE_PIXELS - 1) * variant.shape.stride + tap; loaded++) {
            pair += loaded != 0 && loaded % 2 == 0 ? pair_stride : 0;
            inputs[loaded] =
                load_elements(source.decoder, pair + loaded % 2 * stride, source.lanes);
        }
        UNROLL
        for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
            const floats input = inputs[pixel * variant.shape.stride + tap];
            sums[pixel] = floats_multiply_add(sums[pixel], input, weights);
        }
    }
}

static ALWAYS_INLINE void add_any_row(const struct sliding_row *row, struct variant variant,
                                      const struct column_tile *tile, struct filter_row source,
                                      floats sums[TILE_PIXELS]) {
    for (int64_t tap = 0; tap < row->filter_width; tap++) {
        const floats weights =
            load_weights(variant, source.taps + tap * source.tap_step, source.lanes);
        int64_t column = tile->first_column + tap * row->dilation;
        UNROLL
        for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
            if (pixel < tile->pixel_count && column >= 0 && column < row->input_columns) {
                const unsigned char *input = source.input + (size_t)column * row->input_stride;
                sums[pixel] = floats_multiply_add(
                    sums[pixel], load_elements(source.decoder, input, source.lanes), weights);
            }
            column += row->stride;
        }
    }
}

// One vector of channels.
struct channel_block {
    size_t offset; // in bytes, within a pixel
    size_t first_weight;
    struct lanes lanes;
    bool is_inner;
};

static ALWAYS_INLINE void convolve_block(const struct sliding_row *row,
                                         const struct plain_filter *filter, struct variant variant,
                                         const struct column_tile *tile,
                                         struct channel_block block) {
    const floats bias =
        variant.is_packed || filter->biases != NULL
            ? load_weights(variant, filter->biases + block.first_weight, block.lanes)
            : floats_splat(0);
    if (!variant.is_packed) {
        fetch_next_inputs(row, variant.shape, tile, block.offset);
        fetch_next_pixels(row->output + tile->output_offset, 0, TILE_PIXELS, row->output_stride,
                          block.offset);
    }
    floats sums[TILE_PIXELS];
    UNROLL
    for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
        sums[pixel] = variant.kind == ELEMENTS_BYTE ? floats_splat(0) : bias;
    }
    const struct decoder decoder = decoder_of(variant.kind, row->input_coding);
    for (size_t index = 0; index < row->row_count; index++) {
        const struct filter_row source = {
            unhoisted_row(row->rows[index] + block.offset),
            filter->taps + block.first_weight + (ptrdiff_t)index * filter->row_step,
            variant.is_packed ? LANES : filter->tap_step, &decoder, block.lanes};
        if (block.is_inner) {
            add_inner_row(row, variant, tile, source, sums);
        } else if (variant.shape.width != 0) {
            add_fixed_row(row, variant, tile, source, sums);
        } else {
            add_any_row(row, variant, tile, source, sums);
        }
    }

    const struct encoder encoder = encoder_of(variant.kind, &row->output_coding);
    unsigned char *output = row->output + tile->output_offset + block.offset;
    const size_t output_stride = unhoisted(row->output_stride);
    UNROLL
    for (size_t pixel = 0; pixel < TILE_PIXELS; pixel++) {
        if (variant.kind == ELEMENTS_BYTE) {
            sums[pixel] = floats_multiply(floats_add(sums[pixel], bias),
                                          floats_load(filter->biases + block.first_weight + LANES));
        }
        if (block.is_inner || LIKELY(pixel < tile->pixel_count)) {
            store_elements(&encoder, output + pixel * output_stride, sums[pixel], block.lanes);
        }
    }
}

// The channels that do not fill a vector. They are rare enough for one loop to serve every shape.
static ALWAYS_INLINE void convolve_rest(const struct sliding_row *row, struct filter filter,
                                        enum element_kind kind, bool is_packed) {
    const struct variant variant = {kind, is_packed, {0, 0}};
    const size_t vectors = row->channel_count / LANES;
    const struct channel_block block = {vectors * LANES * element_bytes(kind),
                                        vectors * filter.block_length,
                                        some_lanes(row->channel_count % LANES), false};
    for (size_t first = 0; has_rest(row) && first < row->pixel_count; first += TILE_PIXELS) {
        const struct column_tile tile = column_tile_at(row, variant.shape, first);
        convolve_block(row, &filter.plain, variant, &tile, block);
    }
}

static ALWAYS_INLINE void convolve_tile(const struct sliding_row *row, const struct filter *filter,
                                        struct variant variant, const struct column_tile *tile,
                                        bool is_inner) {
    struct channel_block block = {.is_inner = is_inner};
    for (size_t done = 0; done < leading_channels(row); done += LANES) {
        block.lanes = leading_lanes(row, done);
        convolve_block(row, &filter->plain, variant, tile, block);
        block.offset += LANES * element_bytes(variant.kind);
        block.first_weight += filter->block_length;
    }
}

static ALWAYS_INLINE void convolve_variant(const struct sliding_row *shared_row,
                                           struct filter filter, struct variant variant) {
    // A copy that no store can alias, so its members stay in registers.
    const struct sliding_row row = *shared_row;
    for (size_t first = 0; first < row.pixel_count; first += TILE_PIXELS) {
        const struct column_tile tile = column_tile_at(&row, variant.shape, first);
        // Where there are inner tiles, dot_depthwise takes most bytes.
        if (variant.kind == ELEMENTS_FLOAT && is_inner_tile(&tile, variant.shape, TILE_PIXELS)) {
            convolve_tile(&row, &filter, variant, &tile, true);
        } else {
            convolve_tile(&row, &filter, variant, &tile, false);
        }
    }
}

static ALWAYS_INLINE void convolve(const struct sliding_row *row, struct filter filter,
                                   enum element_kind kind, bool is_packed) {
    if (has_shape(row, 3, 1)) {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {3, 1}});
    } else if (has_shape(row, 3, 2)) {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {3, 2}});
    } else if (has_shape(row, 5, 1)) {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {5, 1}});
    } else if (has_shape(row, 5, 2)) {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {5, 2}});
    } else if (is_packed && has_shape(row, 7, 1)) {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {7, 1}});
    } else {
        convolve_variant(row, filter, (struct variant){kind, is_packed, {0, 0}});
    }
}

static ALWAYS_INLINE void convolve_packed(const struct sliding_row *row,
                                          const struct depthwise_weights *weights,
                                          enum element_kind kind) {
    if (row->pixel_count == 1) {
        convolve_pixel(row, weights, kind);
        return;
    }
    const size_t header_vectors = kind == ELEMENTS_BYTE ? 2 : 1;
    const struct plain_filter plain = {
        .biases = weights->blocks,
        .taps = weights->blocks + (header_vectors + weights->first_tap) * LANES,
        .row_step = (ptrdiff_t)row->filter_width * LANES,
    };
    const struct filter filter = {plain, weights->block_length};
    convolve(row, filter, kind, true);
    convolve_rest(row, filter, kind, true);
}

static void convolve_floats(const struct sliding_row *row,
                            const struct depthwise_weights *weights) {
    convolve_packed(row, weights, ELEMENTS_FLOAT);
}

static void convolve_bytes(const struct sliding_row *row, const struct depthwise_weights *weights) {
    convolve_packed(row, weights, ELEMENTS_BYTE);
}

// The narrow shapes are the phases of a strided convolution's gradient.
static void convolve_plain(const struct sliding_row *row, const struct plain_filter *plain) {
    const struct filter filter = {*plain, LANES};
#if defined(KERNELS_ARE_FALLBACK)
    convolve_variant(row, filter, (struct variant){ELEMENTS_FLOAT, false, {0, 0}});
#else
    if (has_shape(row, 1, 1)) {
        convolve_variant(row, filter, (struct variant){ELEMENTS_FLOAT, false, {1, 1}});
    } else if (has_shape(row, 2, 1)) {
        convolve_variant(row, filter, (struct variant){ELEMENTS_FLOAT, false, {2, 1}});
    } else {
        convolve(row, filter, ELEMENTS_FLOAT, false);
    }
#endif
    convolve_rest(row, filter, ELEMENTS_FLOAT, false);
}

const struct depthwise ISA_SYMBOL(depthwise) = {
    .name = ISA_LABEL("depthwise"),
    .lanes = LANES,
    .convolve = {[ELEMENTS_FLOAT] = convolve_floats, [ELEMENTS_BYTE] = convolve_bytes},
    .convolve_plain = convolve_plain,
};
