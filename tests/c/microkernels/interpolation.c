// The two passes of bilinear interpolation.
#include "arguments.h"
#include "checks.h"
#include "ops/attributes.h"

enum {
    // Blends take one pixel and one vector at a time.
    MOST_BLENDED_PIXELS = 8,
    MOST_BLENDED_CHANNELS = 50,
};

static float naive_blend(float first, float second, float weight) {
    return first + (second - first) * weight;
}

static float choose_weight(struct trial *trial) {
    return random_chance(&trial->random, 8) ? 0 : choose_factor(trial, 1);
}

static struct grid dense_floats(struct trial *trial, size_t pixel_count, size_t channel_count) {
    return grid_with_stride(trial, ELEMENTS_FLOAT, pixel_count, channel_count,
                            channel_count * sizeof(float));
}

void check_blend_rows(struct trial *trial) {
    const size_t pixel_count = trial_count(trial, "pixels", MOST_BLENDED_PIXELS, TYPICAL_PIXELS);
    const size_t channel_count =
        trial_count(trial, "channels", MOST_BLENDED_CHANNELS, TYPICAL_CHANNELS);
    const struct grid upper = grid_make(trial, trial->kind, pixel_count, channel_count);
    const struct grid lower =
        grid_with_stride(trial, trial->kind, pixel_count, channel_count, upper.stride);
    const struct grid found = dense_floats(trial, pixel_count, channel_count);
    struct row_blend blend = {
        .rows = {upper.data, lower.data},
        .pixel_stride = upper.stride,
        .pixel_count = pixel_count,
        .channel_count = channel_count,
        .result = grid_at(&found, 0, 0),
    };
    blend.weight = choose_weight(trial);
    blend.coding = choose_input_coding(trial);

    const struct grid expected = grid_copy(trial, &found);
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        for (size_t channel = 0; channel < channel_count; channel++) {
            const float result =
                naive_blend(grid_load(&upper, pixel, channel, blend.coding),
                            grid_load(&lower, pixel, channel, blend.coding), blend.weight);
            grid_store(&expected, pixel, channel, result, unbounded);
        }
    }
    while (trial_repeats(trial, pixel_count * channel_count)) {
        trial->kernels->interpolation->blend_rows[trial->kind](&blend);
    }
    assert_grids_equal(&found, &expected);
}

// What blending rows of bytes gives: up to 255 steps of either sign, often whole.
static struct grid choose_source(struct trial *trial, size_t channel_count) {
    const size_t count = trial_count(trial, "source pixels", MOST_BLENDED_PIXELS, 8);
    const struct grid source = dense_floats(trial, count, channel_count);
    const bool is_whole = trial_chance(trial, "has whole steps", 2);
    float *values = grid_at(&source, 0, 0);
    for (size_t index = 0; index < count * channel_count; index++) {
        const float value = random_real(&trial->random, -UINT8_MAX, UINT8_MAX);
        values[index] = is_whole ? (float)(int32_t)value : value;
    }
    return source;
}

static const struct blend *choose_blends(struct trial *trial, size_t count, size_t source_count) {
    struct blend *blends = trial_buffer(trial, count * sizeof(*blends), GUARD_AFTER);
    for (size_t index = 0; index < count; index++) {
        blends[index].sources[0] = (int32_t)trial_index(trial, source_count);
        blends[index].sources[1] = (int32_t)trial_index(trial, source_count);
        blends[index].weight = choose_weight(trial);
    }
    return blends;
}

void check_blend_columns(struct trial *trial) {
    const size_t pixel_count = trial_count(trial, "pixels", MOST_BLENDED_PIXELS, TYPICAL_PIXELS);
    const size_t channel_count =
        trial_count(trial, "channels", MOST_BLENDED_CHANNELS, TYPICAL_CHANNELS);
    const struct grid source = choose_source(trial, channel_count);
    const struct grid found = grid_make(trial, trial->kind, pixel_count, channel_count);
    struct column_blend blend = {
        .source = grid_at(&source, 0, 0),
        .blends = choose_blends(trial, pixel_count, source.pixel_count),
        .pixel_count = pixel_count,
        .channel_count = channel_count,
        .output = found.data,
        .output_stride = found.stride,
    };
    // A resize has no activation, so floats are never clamped.
    blend.coding =
        trial->kind == ELEMENTS_BYTE ? choose_output_coding(trial, ELEMENTS_BYTE) : unbounded;

    const struct grid expected = grid_copy(trial, &found);
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        const struct blend *position = &blend.blends[pixel];
        const float *left = grid_at(&source, (size_t)position->sources[0], 0);
        const float *right = grid_at(&source, (size_t)position->sources[1], 0);
        for (size_t channel = 0; channel < channel_count; channel++) {
            const float result = naive_blend(left[channel], right[channel], position->weight);
            grid_store(&expected, pixel, channel, result, blend.coding);
        }
    }
    while (trial_repeats(trial, pixel_count * channel_count)) {
        trial->kernels->interpolation->blend_columns[trial->kind](&blend);
    }
    assert_grids_equal(&found, &expected);
}
