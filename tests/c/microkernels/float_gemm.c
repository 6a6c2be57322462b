// The float matrix product.
#include "arguments.h"
#include "base/arithmetic.h"
#include "checks.h"

// Row 0 holds the biases, and row 1 + n the weights of input element n.
static struct grid choose_panel(struct trial *trial, size_t depth, size_t channel_count) {
    const size_t width = round_up(channel_count, trial->kernels->float_gemm->panel.lanes);
    const struct grid panel =
        grid_with_stride(trial, ELEMENTS_FLOAT, 1 + depth, width, width * sizeof(float));
    for (size_t row = 0; row < panel.pixel_count; row++) {
        for (size_t channel = channel_count; channel < width; channel++) {
            grid_store(&panel, row, channel, 0, unbounded);
        }
    }
    return panel;
}

static float naive_sum(const struct gathered_pixels *pixels, const struct grid *panel, size_t pixel,
                       size_t channel) {
    float sum = 0;
    for (size_t index = 0; index + 1 < panel->pixel_count; index++) {
        const float *input = gathered_element(pixels, ELEMENTS_FLOAT, pixel, index);
        const float *weight = grid_at(panel, 1 + index, channel);
        sum += *input * *weight;
    }
    return sum;
}

void check_float_gemm(struct trial *trial) {
    const struct float_gemm *gemm = trial->kernels->float_gemm;
    struct gathered_pixels pixels = choose_gathered_pixels(trial, ELEMENTS_FLOAT);
    pixels.skipped =
        (size_t)trial_choose(trial, "skipped", 0, (int32_t)pixels.segment_length - 1, 0);
    pixels.segment_length -= pixels.skipped;
    const size_t depth = pixels.segment_count * pixels.segment_length;
    const size_t channel_count = trial_count(trial, "channels", gemm->panel.nr, gemm->panel.nr);
    const struct grid panel = choose_panel(trial, depth, channel_count);
    const struct grid found = grid_make(trial, ELEMENTS_FLOAT, pixels.pixel_count, channel_count);
    const bool resumes = trial_chance(trial, "resumes", 3);
    const struct panel_output output = {found.data,    found.stride,
                                        channel_count, choose_output_coding(trial, ELEMENTS_FLOAT),
                                        false,         resumes};

    const struct grid expected = grid_copy(trial, &found);
    for (size_t pixel = 0; pixel < pixels.pixel_count; pixel++) {
        for (size_t channel = 0; channel < channel_count; channel++) {
            const float *start = grid_at(resumes ? &found : &panel, resumes ? pixel : 0, channel);
            const float sum = *start + naive_sum(&pixels, &panel, pixel, channel);
            grid_store(&expected, pixel, channel, sum, output.coding);
        }
    }
    while (trial_repeats(trial, pixels.pixel_count * channel_count * depth)) {
        gemm->multiply(&pixels, grid_at(&panel, 0, 0), &output);
    }
    assert_grids_equal(&found, &expected);
}
