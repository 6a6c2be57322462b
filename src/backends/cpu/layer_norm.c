// layer_norm, a pixel at a time.
#include "backends/cpu/cpu.h"

struct layer_norm {
    void (*compute)(const struct norm_row *row);
    struct norm_row row;
    bool has_scales;
    bool has_shifts;
};

static void run(const struct kernel_call *call) {
    const struct layer_norm *norm = call->parameters;
    const struct window *window = &call->window;
    struct norm_row pixel = norm->row;
    pixel.scales = norm->has_scales ? (const void *)call->inputs[1].data : NULL;
    pixel.shifts = norm->has_shifts ? (const void *)call->inputs[2].data : NULL;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            for (int32_t column = window->columns.begin; column < window->columns.end; column++) {
                pixel.input = (const void *)image_pixel(&call->inputs[0], batch, row, column);
                pixel.output = (void *)image_pixel(&call->output, batch, row, column);
                norm->compute(&pixel);
            }
        }
    }
}

tarsia_status prepare_layer_norm(const struct cpu_request *request, struct kernel *kernel,
                                 tarsia_error *error) {
    const struct layer_norm_attributes *attributes = request->node->attributes;
    const int32_t channels = extent_of(&request->input->shape).channels;
    const struct layer_norm norm = {
        .compute = request->microkernels.reducing->layer_norm,
        .row = {.count = (size_t)channels,
                .epsilon = attributes->epsilon,
                .centers = attributes->centers != 0},
        .has_scales = request->node->inputs[1].tensor != NULL,
        .has_shifts = request->node->inputs[2].tensor != NULL,
    };
    kernel->name = request->descriptor->name;
    kernel->run_window = run;
    kernel->channel_step = channels;
    kernel->cycles =
        streaming_cycles(request, 8) +
        60 * (uint64_t)(tarsia_shape_elements(&request->input->shape) / (size_t)channels);
    return keep_parameters(request, &norm, sizeof(norm), kernel, error);
}
