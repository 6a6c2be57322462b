// max_pool_choices: which tap of each window has the largest value.
#include "backends/cpu/sliding.h"
#include "backends/cpu/training_microkernels.h"

struct chooser {
    struct sliding_window window;
    const struct choices *microkernel;
};

static void run_choices(const struct kernel_call *call) {
    const struct chooser *chooser = call->parameters;
    const struct window *window = &call->window;
    struct sliding_row row = sliding_begin(&chooser->window, call);
    const int32_t width = (int32_t)row.filter_width;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t index = window->rows.begin; index < window->rows.end; index++) {
            const struct row_position position = {batch, index, window->channels.begin};
            const size_t first_row = sliding_find_rows(&chooser->window, call, position, &row);
            row.output = window_row(&call->output, window, batch, index, 1);
            chooser->microkernel->choose(
                &row, (struct tap_numbers){(int32_t)first_row * width, width, 1});
        }
    }
}

static bool has_empty_window(const struct axis_geometry *axis) {
    const int64_t last_origin = (int64_t)(axis->output_size - 1) * axis->stride - axis->pad_before;
    return axis->pad_before >= axis->filter_size || last_origin >= axis->input_size;
}

tarsia_status prepare_pool_choices(const struct cpu_request *request, struct kernel *kernel,
                                   tarsia_error *error) {
    const struct spatial_geometry geometry = spatial_geometry(request->node);
    if (request->output->type != TARSIA_UINT8 || has_empty_window(&geometry.rows) ||
        has_empty_window(&geometry.columns)) {
        return TARSIA_OK;
    }
    const struct chooser chooser = {
        .window = {.geometry = geometry, .kind = ELEMENTS_FLOAT, .element_bytes = sizeof(float)},
        .microkernel = request->microkernels.choices,
    };
    const int32_t taps = geometry.rows.filter_size * geometry.columns.filter_size;
    kernel->name = request->descriptor->name;
    kernel->run_window = run_choices;
    kernel->scratch_bytes = sliding_scratch_bytes(&chooser.window);
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = streaming_cycles(request, 2 * (uint64_t)taps + 4);
    return keep_parameters(request, &chooser, sizeof(chooser), kernel, error);
}
