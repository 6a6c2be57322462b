// The two ends of Winograd's F(2x4, 3x3), one tile at a time. Along a row its points are 0, 1, -1,
// 2, -2 and infinity, and down a column 0, 1, -1 and infinity.
#include "backends/cpu/kernels/common/elements.h"

static ALWAYS_INLINE floats add_multiple(floats sum, float factor, floats value) {
    return floats_multiply_add(sum, floats_splat(factor), value);
}

static ALWAYS_INLINE void spread_row(const floats in[WINOGRAD_INPUT_COLUMNS], unsigned char *points,
                                     size_t stride, struct lanes lanes) {
    const floats even_by_four = add_multiple(in[4], -4, in[2]);
    const floats odd_by_four = add_multiple(in[3], -4, in[1]);
    const floats even = floats_subtract(in[4], in[2]);
    const floats odd = floats_subtract(in[3], in[1]);
    store_floats(points, add_multiple(add_multiple(in[4], -5, in[2]), 4, in[0]), lanes);
    store_floats(points + stride, floats_add(even_by_four, odd_by_four), lanes);
    store_floats(points + 2 * stride, floats_subtract(even_by_four, odd_by_four), lanes);
    store_floats(points + 3 * stride, add_multiple(even, 2, odd), lanes);
    store_floats(points + 4 * stride, add_multiple(even, -2, odd), lanes);
    store_floats(points + 5 * stride, add_multiple(add_multiple(in[5], -5, in[3]), 4, in[1]),
                 lanes);
}

static ALWAYS_INLINE void spread_lanes(const struct winograd_inputs *tile, size_t channel,
                                       struct lanes lanes) {
    // The two input rows that make each row of points; all but the second are subtracted.
    static const size_t terms[WINOGRAD_INPUT_ROWS][2] = {{0, 2}, {1, 2}, {2, 1}, {1, 3}};
    const size_t stride = tile->point_stride;
    unsigned char *points = (unsigned char *)(tile->points + channel);
    UNROLL
    for (size_t row = 0; row < WINOGRAD_INPUT_ROWS; row++) {
        floats combined[WINOGRAD_INPUT_COLUMNS];
        UNROLL
        for (size_t column = 0; column < WINOGRAD_INPUT_COLUMNS; column++) {
            const floats first = load_floats(tile->pixels[terms[row][0]][column] + channel, lanes);
            const floats second = load_floats(tile->pixels[terms[row][1]][column] + channel, lanes);
            combined[column] =
                row == 1 ? floats_add(first, second) : floats_subtract(first, second);
        }
        spread_row(combined, points + row * WINOGRAD_INPUT_COLUMNS * stride, stride, lanes);
    }
}

static void spread(const struct winograd_inputs *tile) {
    const size_t count = tile->channel_count;
    size_t channel = 0;
    for (; channel + LANES <= count; channel += LANES) {
        spread_lanes(tile, channel, all_lanes());
    }
    if (channel < count) {
        spread_lanes(tile, channel, some_lanes(count - channel));
    }
}

static ALWAYS_INLINE void collect_row(const floats in[WINOGRAD_INPUT_COLUMNS],
                                      floats out[WINOGRAD_COLUMNS]) {
    const floats near_sum = floats_add(in[1], in[2]);
    const floats near_difference = floats_subtract(in[1], in[2]);
    const floats far_sum = floats_add(in[3], in[4]);
    const floats far_difference = floats_subtract(in[3], in[4]);
    out[0] = floats_add(floats_add(in[0], near_sum), far_sum);
    out[1] = add_multiple(near_difference, 2, far_difference);
    out[2] = add_multiple(near_sum, 4, far_sum);
    out[3] = floats_add(add_multiple(near_difference, 8, far_difference), in[5]);
}

// Output row 0 is made of the first three rows of points, and row 1 of the last three.
static ALWAYS_INLINE void collect_lanes(const struct winograd_outputs *tile, size_t row,
                                        size_t channel, struct lanes lanes) {
    const struct encoder encoder = encoder_of(ELEMENTS_FLOAT, &tile->coding);
    const size_t row_stride = WINOGRAD_INPUT_COLUMNS * tile->point_stride;
    const unsigned char *points =
        (const unsigned char *)(tile->points + channel) + row * row_stride;
    floats combined[WINOGRAD_INPUT_COLUMNS];
    UNROLL
    for (size_t column = 0; column < WINOGRAD_INPUT_COLUMNS; column++) {
        const floats first = floats_load(points);
        const floats rest =
            floats_add(floats_load(points + row_stride), floats_load(points + 2 * row_stride));
        combined[column] = row == 0 ? floats_add(first, rest) : floats_subtract(first, rest);
        points += tile->point_stride;
    }
    floats results[WINOGRAD_COLUMNS];
    collect_row(combined, results);
    UNROLL
    for (size_t column = 0; column < WINOGRAD_COLUMNS; column++) {
        if (LIKELY(tile->pixels[row][column] != NULL)) {
            store_elements(&encoder, (unsigned char *)(tile->pixels[row][column] + channel),
                           results[column], lanes);
        }
    }
}

static void collect(const struct winograd_outputs *tile) {
    const size_t count = tile->channel_count;
    UNROLL
    for (size_t row = 0; row < WINOGRAD_ROWS; row++) {
        size_t channel = 0;
        for (; channel + LANES <= count; channel += LANES) {
            collect_lanes(tile, row, channel, all_lanes());
        }
        if (channel < count) {
            collect_lanes(tile, row, channel, some_lanes(count - channel));
        }
    }
}

static ALWAYS_INLINE void spread_taps(const floats in[WINOGRAD_TAPS], float *points,
                                      size_t stride) {
    const floats ends = floats_add(in[0], in[2]);
    const floats far_ends = add_multiple(in[0], 4, in[2]);
    floats_store(points, floats_multiply(in[0], floats_splat(1.0F / 4)));
    floats_store(points + stride,
                 floats_multiply(floats_add(ends, in[1]), floats_splat(-1.0F / 6)));
    floats_store(points + 2 * stride,
                 floats_multiply(floats_subtract(ends, in[1]), floats_splat(-1.0F / 6)));
    floats_store(points + 3 * stride,
                 floats_multiply(add_multiple(far_ends, 2, in[1]), floats_splat(1.0F / 24)));
    floats_store(points + 4 * stride,
                 floats_multiply(add_multiple(far_ends, -2, in[1]), floats_splat(1.0F / 24)));
    floats_store(points + 5 * stride, in[2]);
}

static void spread_filter(const float *taps, size_t tap_stride, size_t count, float *points,
                          size_t point_stride) {
    const floats half = floats_splat(0.5F);
    for (size_t index = 0; index < count; index += LANES) {
        floats rows[WINOGRAD_INPUT_ROWS][WINOGRAD_TAPS];
        UNROLL
        for (size_t column = 0; column < WINOGRAD_TAPS; column++) {
            const float *top = taps + column * tap_stride + index;
            const floats middle = floats_load(top + WINOGRAD_TAPS * tap_stride);
            rows[0][column] = floats_load(top);
            rows[3][column] = floats_load(top + (size_t)2 * WINOGRAD_TAPS * tap_stride);
            const floats ends = floats_add(rows[0][column], rows[3][column]);
            rows[1][column] = floats_multiply(floats_add(ends, middle), half);
            rows[2][column] = floats_multiply(floats_subtract(ends, middle), half);
        }
        UNROLL
        for (size_t row = 0; row < WINOGRAD_INPUT_ROWS; row++) {
            spread_taps(rows[row], points + row * WINOGRAD_INPUT_COLUMNS * point_stride + index,
                        point_stride);
        }
    }
}

const struct winograd ISA_SYMBOL(winograd) = {
    .name = ISA_LABEL("winograd"),
    .spread_filter = spread_filter,
    .spread = spread,
    .collect = collect,
};
