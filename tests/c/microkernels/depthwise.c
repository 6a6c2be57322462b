// Depthwise rows, and their gradients.
#include <string.h>

#include "arguments.h"
#include "backends/cpu/training_microkernels.h"
#include "base/arithmetic.h"
#include "checks.h"

enum {
    MOST_ROWS = 5,
    // Blocks are one vector wide, so a few of the widest are enough.
    MOST_DEPTHWISE_CHANNELS = 50,
};

// For a row that has its filter's shape.
static void choose_extent(struct trial *trial, struct sliding_row *row) {
    row->pixel_count = trial_count(trial, "pixels", MOST_PIXELS, TYPICAL_PIXELS);
    row->channel_count = trial_count(trial, "channels", MOST_DEPTHWISE_CHANNELS, TYPICAL_CHANNELS);

    // Whole windows may lie outside the image, on either side.
    const int32_t window = (int32_t)((row->filter_width - 1) * row->dilation + 1);
    row->first_column = trial_choose(trial, "first column", -window - 2, 3, -1);
    const int64_t end = row->first_column + ((int64_t)row->pixel_count - 1) * row->stride + window;
    const int32_t overhang = trial_choose(trial, "columns past the image", -3, window + 2, 1);
    row->input_columns = max_int(end - overhang, 1);
}

static void choose_geometry(struct trial *trial, struct sliding_row *row) {
    // Narrow odd filters without dilation have loops of their own.
    if (trial_chance(trial, "has any shape", 3)) {
        row->filter_width = trial_choose(trial, "filter width", 1, MOST_FILTER_SIDE, 3);
        row->stride = trial_choose(trial, "stride", 1, 4, 1);
        row->dilation = trial_choose(trial, "dilation", 1, 3, 1);
    } else {
        row->filter_width = 2 * (int64_t)trial_choose(trial, "filter radius", 1, 3, 1) + 1;
        row->stride = trial_choose(trial, "stride", 1, 2, 1);
        row->dilation = 1;
    }
    row->row_count = (size_t)trial_choose(trial, "rows", 0, MOST_ROWS, 3);
    choose_extent(trial, row);
}

struct filter {
    struct depthwise_weights weights;
    float *blocks;
    size_t lanes;
    size_t header_vectors;
    size_t tap_count;
};

// Vector 0 of a block is the biases.
static float *filter_entry(const struct filter *filter, size_t vector, size_t channel) {
    return filter->blocks + channel / filter->lanes * filter->weights.block_length +
           vector * filter->lanes + channel % filter->lanes;
}

static float choose_tap(struct trial *trial) {
    if (trial->kind == ELEMENTS_FLOAT) {
        return (float)random_between(&trial->random, -8, 8);
    }
    if (random_chance(&trial->random, 4)) {
        return random_chance(&trial->random, 2) ? UINT8_MAX : -UINT8_MAX;
    }
    return (float)random_between(&trial->random, -UINT8_MAX, UINT8_MAX);
}

// Leaves the biases and scales at zero.
static struct filter choose_filter(struct trial *trial, const struct sliding_row *row) {
    const size_t rows_above = (size_t)trial_choose(trial, "filter rows above the image", 0, 2, 0);
    const size_t rows_below = (size_t)trial_choose(trial, "filter rows below the image", 0, 1, 0);
    struct filter filter = {
        .lanes = trial->kernels->depthwise->lanes,
        .header_vectors = trial->kind == ELEMENTS_BYTE ? 2 : 1,
        .tap_count = (rows_above + row->row_count + rows_below) * (size_t)row->filter_width,
    };
    const size_t block_length = (filter.header_vectors + filter.tap_count) * filter.lanes;
    const size_t length = divide_up(row->channel_count, filter.lanes) * block_length;
    filter.blocks =
        memset(grid_vector(trial, ELEMENTS_FLOAT, length).data, 0, length * sizeof(float));
    filter.weights = (struct depthwise_weights){filter.blocks, block_length,
                                                rows_above * (size_t)row->filter_width};
    for (size_t channel = 0; channel < row->channel_count; channel++) {
        for (size_t tap = 0; tap < filter.tap_count; tap++) {
            *filter_entry(&filter, filter.header_vectors + tap, channel) = choose_tap(trial);
        }
    }
    return filter;
}

// Without the bias.
static double naive_sum(const struct sliding_case *sliding, const struct filter *filter,
                        size_t pixel, size_t channel) {
    const struct sliding_row *row = &sliding->row;
    size_t vector = filter->header_vectors + filter->weights.first_tap;
    double sum = 0;
    for (size_t index = 0; index < row->row_count; index++) {
        for (int64_t tap = 0; tap < row->filter_width; tap++) {
            const double weight = *filter_entry(filter, vector++, channel);
            size_t column = 0;
            if (find_column(row, pixel, tap, &column)) {
                sum +=
                    weight * grid_load(&sliding->inputs[index], column, channel, row->input_coding);
            }
        }
    }
    return sum;
}

// Also chooses the channel's bias and scale, to suit its sums.
static void expect_channel(struct trial *trial, const struct sliding_case *sliding,
                           const struct filter *filter, size_t channel,
                           const struct grid *expected) {
    const struct sliding_row *row = &sliding->row;
    double sums[MOST_PIXELS];
    int32_t whole_sums[MOST_PIXELS];
    const size_t pixel_count = row->pixel_count;
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        sums[pixel] = naive_sum(sliding, filter, pixel, channel);
        whole_sums[pixel] = (int32_t)sums[pixel];
    }
    struct rescaling rescaling = {random_between(&trial->random, -8, 8), 1};
    if (trial->kind == ELEMENTS_BYTE) {
        rescaling = choose_rescaling(trial, whole_sums, pixel_count);
        *filter_entry(filter, 1, channel) = rescaling.scale;
    }
    *filter_entry(filter, 0, channel) = (float)rescaling.bias;
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        const float result = (float)(sums[pixel] + rescaling.bias) * rescaling.scale;
        grid_store(expected, pixel, channel, result, row->output_coding);
    }
}

void check_depthwise(struct trial *trial) {
    struct sliding_case sliding = {0};
    struct sliding_row *row = &sliding.row;
    choose_geometry(trial, row);
    complete_sliding_case(trial, &sliding);
    const struct filter filter = choose_filter(trial, row);

    const struct grid expected = grid_copy(trial, &sliding.output);
    for (size_t channel = 0; channel < row->channel_count; channel++) {
        expect_channel(trial, &sliding, &filter, channel, &expected);
    }
    while (trial_repeats(trial, row->pixel_count * row->channel_count * filter.tap_count)) {
        trial->kernels->depthwise->convolve[trial->kind](row, &filter.weights);
    }
    assert_grids_equal(&sliding.output, &expected);
}

// ---- Dot products ----

struct dot_case {
    struct sliding_case sliding;
    struct dot_filter filter;
    unsigned char *blocks;
    size_t side;
    size_t lanes;
};

static unsigned char *dot_lane(const struct dot_case *dots, size_t vector, size_t channel) {
    const size_t first = channel / dots->lanes * dot_block_vectors(dots->side, dots->filter.planes);
    return dots->blocks +
           ((first + vector) * dots->lanes + channel % dots->lanes) * sizeof(int32_t);
}

// Draws one channel's weights, adds their products to `sums`, and returns their own sum.
static int32_t choose_dot_weights(struct trial *trial, const struct dot_case *dots, size_t channel,
                                  int32_t *sums) {
    const struct sliding_row *row = &dots->sliding.row;
    const size_t taps_per_row = dots->side * dots->filter.planes;
    int32_t total = 0;
    for (size_t tap = 0; tap < dots->side * taps_per_row; tap++) {
        const size_t filter_row = tap / taps_per_row;
        const size_t input_row = filter_row - dots->filter.first_row;
        const size_t vector = filter_row / STACKED_ROWS * taps_per_row + tap % taps_per_row;
        const int32_t weight = random_between(&trial->random, INT8_MIN, INT8_MAX);
        dot_lane(dots, DOT_HEADER_VECTORS + vector, channel)[filter_row % STACKED_ROWS] =
            (uint8_t)weight;
        total += weight;
        for (size_t pixel = 0; input_row < row->row_count && pixel < row->pixel_count; pixel++) {
            size_t column = 0;
            if (find_column(row, pixel, (int64_t)(tap % taps_per_row / dots->filter.planes),
                            &column)) {
                sums[pixel] += weight * (int32_t)grid_load(&dots->sliding.inputs[input_row], column,
                                                           channel, row->input_coding);
            }
        }
    }
    return total;
}

static void expect_dot_channel(struct trial *trial, const struct dot_case *dots, size_t channel,
                               const struct grid *expected) {
    const struct sliding_row *row = &dots->sliding.row;
    const int32_t zero_point = row->input_coding.zero_point +
                               (trial->kernels->integer_gemm->operands_are_signed ? INT8_MIN : 0);
    int32_t sums[MOST_PIXELS] = {0};
    const int32_t start = -zero_point * choose_dot_weights(trial, dots, channel, sums);
    const struct rescaling rescaling = choose_rescaling(trial, sums, row->pixel_count);
    const float bias = (float)rescaling.bias;
    memcpy(dot_lane(dots, 0, channel), &start, sizeof(start));
    memcpy(dot_lane(dots, 1, channel), &bias, sizeof(bias));
    memcpy(dot_lane(dots, 2, channel), &rescaling.scale, sizeof(rescaling.scale));
    for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
        grid_store(expected, pixel, channel, ((float)sums[pixel] + bias) * rescaling.scale,
                   row->output_coding);
    }
}

void check_dot_depthwise(struct trial *trial) {
    const int32_t side = trial_chance(trial, "is wide", 2) ? WIDEST_DOT_FILTER : STACKED_ROWS;
    const int32_t most_planes = side == STACKED_ROWS ? MOST_DOT_PLANES : 1;
    const int32_t first_row = trial_choose(trial, "filter rows above the image", 0, side - 1, 0);
    struct dot_case dots = {.side = (size_t)side, .lanes = trial->kernels->dot_depthwise->lanes};
    struct sliding_row *row = &dots.sliding.row;
    row->filter_width = side;
    row->stride = trial_choose(trial, "stride", 1, 2, 1);
    row->dilation = 1;
    row->row_count = (size_t)trial_choose(trial, "rows", 1, side - first_row, side);
    choose_extent(trial, row);
    complete_sliding_case(trial, &dots.sliding);
    const size_t planes = (size_t)trial_choose(trial, "planes", 1, most_planes, 1);
    const size_t length =
        round_up(row->channel_count, dots.lanes) * dot_block_vectors(dots.side, planes);
    dots.blocks =
        memset(grid_vector(trial, ELEMENTS_FLOAT, length).data, 0, length * sizeof(float));
    dots.filter = (struct dot_filter){dots.blocks, planes, (size_t)first_row};

    const struct grid expected = grid_copy(trial, &dots.sliding.output);
    for (size_t channel = 0; channel < row->channel_count; channel++) {
        expect_dot_channel(trial, &dots, channel, &expected);
    }
    while (trial_repeats(trial, row->pixel_count * row->channel_count * dots.side * dots.side)) {
        trial->kernels->dot_depthwise->convolve(row, &dots.filter);
    }
    assert_grids_equal(&dots.sliding.output, &expected);
}

// ---- Weights where they lie, and their gradients ----

// One tap of one pixel, with the input under it.
struct contact {
    size_t pixel;
    size_t tap; // in row-major order
    const float *inputs;
};

// False if contact `number`, counted through the pixels' windows, lies outside the image.
static bool find_contact(const struct sliding_case *sliding, size_t number,
                         struct contact *contact) {
    const struct sliding_row *row = &sliding->row;
    const size_t width = (size_t)row->filter_width;
    size_t column = 0;
    contact->pixel = number % row->pixel_count;
    contact->tap = number / row->pixel_count;
    if (!find_column(row, contact->pixel, (int64_t)(contact->tap % width), &column)) {
        return false;
    }
    contact->inputs = grid_at(&sliding->inputs[contact->tap / width], column, 0);
    return true;
}

// Completes the case, and gives a grid with a pixel for each tap and one more.
static struct grid choose_taps(struct trial *trial, struct sliding_case *sliding) {
    struct sliding_row *row = &sliding->row;
    choose_geometry(trial, row);
    complete_sliding_case(trial, sliding);
    return grid_make(trial, ELEMENTS_FLOAT, row->row_count * (size_t)row->filter_width + 1,
                     row->channel_count);
}

// The taps go backwards from the grid's last pixel, and its first has the biases.
void check_plain_depthwise(struct trial *trial) {
    struct sliding_case sliding = {0};
    const struct grid weights = choose_taps(trial, &sliding);
    const struct sliding_row *row = &sliding.row;
    const size_t taps = weights.pixel_count - 1;
    const ptrdiff_t step = -(ptrdiff_t)(weights.stride / sizeof(float));
    const struct plain_filter filter = {
        trial_chance(trial, "has no biases", 2) ? NULL : grid_at(&weights, 0, 0),
        grid_at(&weights, taps, 0), step, step * row->filter_width};

    const struct grid expected = grid_copy(trial, &sliding.output);
    for (size_t channel = 0; channel < row->channel_count; channel++) {
        float sums[MOST_PIXELS] = {0};
        struct contact contact;
        for (size_t number = 0; number < taps * row->pixel_count; number++) {
            if (find_contact(&sliding, number, &contact)) {
                const float *weight = grid_at(&weights, taps - contact.tap, channel);
                sums[contact.pixel] += *weight * contact.inputs[channel];
            }
        }
        const float bias = filter.biases != NULL ? filter.biases[channel] : 0;
        for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
            grid_store(&expected, pixel, channel, sums[pixel] + bias, row->output_coding);
        }
    }
    while (trial_repeats(trial, row->pixel_count * row->channel_count * taps)) {
        trial->kernels->depthwise->convolve_plain(row, &filter);
    }
    assert_grids_equal(&sliding.output, &expected);
}

void check_correlation(struct trial *trial) {
    struct sliding_case sliding = {0};
    const struct grid found = choose_taps(trial, &sliding);
    const struct sliding_row *row = &sliding.row;
    const size_t contacts = (found.pixel_count - 1) * row->pixel_count;
    const struct tap_sums sums = {found.data, found.stride};

    const struct grid expected = grid_copy(trial, &found);
    for (size_t number = 0; number < contacts; number++) {
        struct contact contact;
        const bool is_inside = find_contact(&sliding, number, &contact);
        for (size_t channel = 0; is_inside && channel < row->channel_count; channel++) {
            const float *gradient = grid_at(&sliding.output, contact.pixel, channel);
            *(float *)grid_at(&expected, contact.tap, channel) +=
                *gradient * contact.inputs[channel];
        }
    }
    while (trial_repeats(trial, contacts * row->channel_count)) {
        trial->kernels->backward->correlate(row, &sums);
    }
    if (!trial->is_timed) {
        assert_grids_equal(&found, &expected);
    }
}
