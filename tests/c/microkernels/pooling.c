// Pools along a row, and their gradients.
#include <math.h>

#include "arguments.h"
#include "backends/cpu/training_microkernels.h"
#include "base/arithmetic.h"
#include "checks.h"

enum {
    // Pools take one pixel at a time.
    MOST_POOLED_PIXELS = 10,
    MOST_ROWS = 4,
};

// Every window reaches into the image.
static void choose_case(struct trial *trial, struct sliding_case *sliding) {
    struct sliding_row *row = &sliding->row;
    const int32_t width = trial_choose(trial, "filter width", 1, MOST_FILTER_SIDE, 3);
    row->filter_width = width;
    row->stride = trial_choose(trial, "stride", 1, 4, 2);
    row->dilation = 1;
    row->row_count = (size_t)trial_choose(trial, "rows", 1, MOST_ROWS, 3);
    row->pixel_count = trial_count(trial, "pixels", MOST_POOLED_PIXELS, MOST_POOLED_PIXELS);
    row->channel_count = trial_count(trial, "channels", MOST_CHANNELS, TYPICAL_CHANNELS);
    row->first_column = trial_choose(trial, "first column", 1 - width, 2, 0);
    const int64_t last = row->first_column + ((int64_t)row->pixel_count - 1) * row->stride;
    const int32_t inside = trial_choose(trial, "columns from the last window on", 1, width + 1, 3);
    row->input_columns = max_int(last + inside, 1);
    complete_sliding_case(trial, sliding);
}

struct summary {
    float maximum;
    float sum;
    float count;
};

static struct summary summarize(const struct sliding_case *sliding, size_t pixel, size_t channel) {
    const struct sliding_row *row = &sliding->row;
    struct summary summary = {.maximum = -INFINITY};
    for (size_t index = 0; index < row->row_count; index++) {
        for (int64_t tap = 0; tap < row->filter_width; tap++) {
            size_t column = 0;
            if (find_column(row, pixel, tap, &column)) {
                const float value =
                    grid_load(&sliding->inputs[index], column, channel, row->input_coding);
                summary.maximum = fmaxf(summary.maximum, value);
                summary.sum += value;
                summary.count += 1;
            }
        }
    }
    return summary;
}

static size_t operations_of(const struct sliding_row *row) {
    return row->pixel_count * row->channel_count * row->row_count * (size_t)row->filter_width;
}

// The maximum passes over these, as the reference kernel does.
static void add_nans(struct trial *trial, const struct sliding_case *sliding) {
    for (size_t index = 0; index < sliding->row.row_count; index++) {
        const struct grid *input = &sliding->inputs[index];
        for (size_t column = 0; column < input->pixel_count; column++) {
            grid_store(input, column, trial_index(trial, input->channel_count), NAN, unbounded);
        }
    }
}

void check_maximum(struct trial *trial) {
    struct sliding_case sliding = {0};
    choose_case(trial, &sliding);
    const struct sliding_row *row = &sliding.row;
    if (trial->kind == ELEMENTS_FLOAT && trial_chance(trial, "has NaNs", 4)) {
        add_nans(trial, &sliding);
    }

    const struct grid expected = grid_copy(trial, &sliding.output);
    for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
        for (size_t channel = 0; channel < row->channel_count; channel++) {
            const float maximum = summarize(&sliding, pixel, channel).maximum;
            grid_store(&expected, pixel, channel, maximum, row->output_coding);
        }
    }
    while (trial_repeats(trial, operations_of(row))) {
        trial->kernels->pooling->maximum[trial->kind](row);
    }
    assert_grids_equal(&sliding.output, &expected);
}

void check_average(struct trial *trial) {
    struct sliding_case sliding = {0};
    choose_case(trial, &sliding);
    const struct sliding_row *row = &sliding.row;
    const float scale = trial_chance(trial, "is scaled", 2) ? choose_factor(trial, 2) : 1;

    const struct grid expected = grid_copy(trial, &sliding.output);
    for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
        for (size_t channel = 0; channel < row->channel_count; channel++) {
            const struct summary summary = summarize(&sliding, pixel, channel);
            const float average = summary.sum * (scale / summary.count);
            grid_store(&expected, pixel, channel, average, row->output_coding);
        }
    }
    while (trial_repeats(trial, operations_of(row))) {
        trial->kernels->pooling->average[trial->kind](row, scale);
    }
    assert_grids_equal(&sliding.output, &expected);
}

// ---- A maximum's gradient ----

static const struct tap_numbers numbers = {200, -2 * MOST_FILTER_SIDE, 2};

static uint8_t number_of(size_t index, int64_t tap) {
    return (uint8_t)(numbers.first + (int64_t)index * numbers.row_step + tap * numbers.tap_step);
}

static uint8_t first_largest(const struct sliding_case *sliding, size_t pixel, size_t channel) {
    const struct sliding_row *row = &sliding->row;
    const float maximum = summarize(sliding, pixel, channel).maximum;
    for (size_t index = 0; index < row->row_count; index++) {
        for (int64_t tap = 0; tap < row->filter_width; tap++) {
            size_t column = 0;
            if (find_column(row, pixel, tap, &column) &&
                *(const float *)grid_at(&sliding->inputs[index], column, channel) == maximum) {
                return number_of(index, tap);
            }
        }
    }
    return 0;
}

void check_choices(struct trial *trial) {
    struct sliding_case sliding = {0};
    choose_case(trial, &sliding);
    struct sliding_row *row = &sliding.row;
    const struct grid found = grid_make(trial, ELEMENTS_BYTE, row->pixel_count, row->channel_count);
    row->output = found.data;
    row->output_stride = found.stride;

    const struct grid expected = grid_copy(trial, &found);
    for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
        for (size_t channel = 0; channel < row->channel_count; channel++) {
            *(uint8_t *)grid_at(&expected, pixel, channel) =
                first_largest(&sliding, pixel, channel);
        }
    }
    while (trial_repeats(trial, operations_of(row))) {
        trial->kernels->choices->choose(row, numbers);
    }
    assert_grids_equal(&found, &expected);
}

// All rows are the first, so that one grid of choices serves them.
static float routed_sum(const struct sliding_case *sliding, const struct grid *choices,
                        size_t pixel, size_t channel) {
    const struct sliding_row *row = &sliding->row;
    float sum = 0;
    for (size_t index = 0; index < row->row_count; index++) {
        for (int64_t tap = 0; tap < row->filter_width; tap++) {
            size_t column = 0;
            if (find_column(row, pixel, tap, &column) &&
                *(const uint8_t *)grid_at(choices, column, channel) == number_of(index, tap)) {
                sum += *(const float *)grid_at(sliding->inputs, column, channel);
            }
        }
    }
    return sum;
}

void check_routing(struct trial *trial) {
    struct sliding_case sliding = {0};
    choose_case(trial, &sliding);
    struct sliding_row *row = &sliding.row;
    const unsigned char *first = sliding.inputs[0].data;
    const unsigned char *const rows[MOST_ROWS] = {first, first, first, first};
    row->rows = rows;
    const struct grid choices =
        grid_with_stride(trial, ELEMENTS_BYTE, sliding.inputs[0].pixel_count, row->channel_count,
                         row->input_stride / sizeof(float));
    for (size_t index = 0; index < choices.pixel_count * row->channel_count; index++) {
        const size_t filter_row = trial_index(trial, row->row_count);
        *(uint8_t *)grid_at(&choices, index / row->channel_count, index % row->channel_count) =
            number_of(filter_row, (int64_t)trial_index(trial, (size_t)row->filter_width));
    }

    const struct grid expected = grid_copy(trial, &sliding.output);
    for (size_t pixel = 0; pixel < row->pixel_count; pixel++) {
        for (size_t channel = 0; channel < row->channel_count; channel++) {
            grid_store(&expected, pixel, channel, routed_sum(&sliding, &choices, pixel, channel),
                       unbounded);
        }
    }
    while (trial_repeats(trial, operations_of(row))) {
        trial->kernels->choices->route(row, numbers, (struct pool_choices){first, choices.data});
    }
    assert_grids_equal(&sliding.output, &expected);
}
