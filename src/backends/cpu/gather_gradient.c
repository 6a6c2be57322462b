// gather_gradient: adds each row of the gradient to the rows that it was gathered from.
#include "backends/cpu/cpu.h"
#include "backends/cpu/training_microkernels.h"
#include "base/compiler.h"

enum {
    // Shorter rows are added without a call.
    LEAST_VECTOR_LENGTH = 4,
    ENTRY_CYCLES = 3,
};

struct scatter {
    const struct float_moves *moves;
    const tarsia_tensor *indices;
    bool has_shares;
};

static int64_t target_of(const struct kernel_call *call, size_t entry) {
    const struct scatter *scatter = call->parameters;
    const void *indices = call->inputs[1].data;
    if (LIKELY(scatter->indices->type == TARSIA_INT32)) {
        return ((const int32_t *)indices)[entry];
    }
    return operand_integer(&(struct operand){scatter->indices, call->inputs[1].data}, entry);
}

static void add_row(const struct kernel_call *call, const struct float_rows *row, size_t entry) {
    const struct scatter *scatter = call->parameters;
    const float share =
        scatter->has_shares ? ((const float *)(void *)call->inputs[2].data)[entry] : 1;
    // By the whole row's length, so that every window rounds in the same way.
    if (call->inputs[0].pixel_stride >= LEAST_VECTOR_LENGTH * sizeof(float)) {
        scatter->moves->add(row, share);
        return;
    }
    for (size_t index = 0; index < row->length; index++) {
        ((float *)(void *)row->destination)[index] +=
            share * ((const float *)(const void *)row->source)[index];
    }
}

// Every window goes through all the indices, and takes those that fall into its columns.
static void scatter_slice(const struct kernel_call *call, int32_t slice) {
    const struct scatter *scatter = call->parameters;
    const struct window *window = &call->window;
    const int32_t *sizes = scatter->indices->shape.dimensions;
    unsigned char *first = window_row(&call->output, window, 0, slice, sizeof(float));
    struct float_rows row = {.destination = first,
                             .destination_stride = call->output.pixel_stride,
                             .row_count = range_size(window->columns),
                             .length = range_size(window->channels)};
    scatter->moves->clear(&row);
    row.row_count = 1;
    size_t entry = 0;
    for (int32_t place = 0; place < sizes[0]; place++) {
        row.source = image_element(&call->inputs[0], 0, slice, place,
                                   (size_t)window->channels.begin * sizeof(float));
        for (const size_t end = entry + (size_t)sizes[1]; entry < end; entry++) {
            const int64_t target = target_of(call, entry);
            if (target >= window->columns.begin && target < window->columns.end) {
                row.destination =
                    first + (size_t)(target - window->columns.begin) * row.destination_stride;
                add_row(call, &row, entry);
            }
        }
    }
}

static void run_scatter(const struct kernel_call *call) {
    for (int32_t slice = call->window.rows.begin; slice < call->window.rows.end; slice++) {
        scatter_slice(call, slice);
    }
}

tarsia_status prepare_gather_gradient(const struct cpu_request *request, struct kernel *kernel,
                                      tarsia_error *error) {
    const struct scatter scatter = {
        .moves = request->microkernels.float_moves,
        .indices = request->node->inputs[1].tensor,
        .has_shares = request->node->inputs[2].tensor != NULL,
    };
    const struct extent source = extent_of(&request->input->shape);
    const uint64_t entries = tarsia_shape_elements(&scatter.indices->shape);
    const uint64_t vectors =
        divide_up((size_t)source.channels, request->microkernels.depthwise->lanes);
    kernel->name = request->descriptor->name;
    kernel->run_window = run_scatter;
    kernel->needs_dense_input = true;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = streaming_cycles(request, 1) +
                     (uint64_t)source.rows * entries * (2 * vectors + 3 * (uint64_t)ENTRY_CYCLES);
    kernel->call_cycles = entries * ENTRY_CYCLES;
    return keep_parameters(request, &scatter, sizeof(scatter), kernel, error);
}
