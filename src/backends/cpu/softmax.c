// softmax and log_softmax, a pixel at a time.
#include "ops/softmax.h"

#include "backends/cpu/cpu.h"

// ---- Floats ----

struct float_softmax {
    void (*compute)(const struct softmax_row *row);
    struct softmax_row row;
};

static void run_floats(const struct kernel_call *call) {
    const struct float_softmax *softmax = call->parameters;
    const struct window *window = &call->window;
    struct softmax_row pixel = softmax->row;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            for (int32_t column = window->columns.begin; column < window->columns.end; column++) {
                pixel.input = (const void *)image_pixel(&call->inputs[0], batch, row, column);
                pixel.output = (void *)image_pixel(&call->output, batch, row, column);
                softmax->compute(&pixel);
            }
        }
    }
}

tarsia_status prepare_float_softmax(const struct cpu_request *request, struct kernel *kernel,
                                    tarsia_error *error) {
    const struct softmax_attributes *attributes = request->node->attributes;
    const bool is_logarithm = request->descriptor == &operator_log_softmax;
    const int32_t classes = extent_of(&request->input->shape).channels;
    const struct float_softmax softmax = {
        .compute = request->microkernels.reducing->softmax,
        .row = {.count = (size_t)classes,
                .beta = is_logarithm ? 1 : attributes->beta,
                .is_logarithm = is_logarithm},
    };
    if (request->input->type != TARSIA_FLOAT32 || softmax.row.beta <= 0) {
        return TARSIA_OK;
    }
    kernel->name = request->descriptor->name;
    kernel->run_window = run_floats;
    kernel->channel_step = classes;
    kernel->cycles =
        streaming_cycles(request, 12) +
        40 * (uint64_t)(tarsia_shape_elements(&request->input->shape) / (size_t)classes);
    return keep_parameters(request, &softmax, sizeof(softmax), kernel, error);
}

// ---- Bytes ----

struct byte_softmax {
    void (*compute)(const struct byte_softmax_row *row);
    struct byte_softmax_row row;
};

static void run_bytes(const struct kernel_call *call) {
    const struct byte_softmax *softmax = call->parameters;
    struct byte_softmax_row pixel = softmax->row;
    const struct window *window = &call->window;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            for (int32_t column = window->columns.begin; column < window->columns.end; column++) {
                pixel.input = image_pixel(&call->inputs[0], batch, row, column);
                pixel.output = image_pixel(&call->output, batch, row, column);
                softmax->compute(&pixel);
            }
        }
    }
}

// The reference drops terms below 2^-20 from its sum. With more classes than this, together they
// could move a result by a step.
static const int32_t most_softmax_classes = 2048;

tarsia_status prepare_softmax(const struct cpu_request *request, struct kernel *kernel,
                              tarsia_error *error) {
    const int32_t classes = extent_of(&request->input->shape).channels;
    if (!is_8_bit(request->output->type) || classes > most_softmax_classes) {
        return TARSIA_OK;
    }
    const struct softmax_attributes *attributes = request->node->attributes;
    // With more doublings than this, one step down already leaves nothing of a term.
    const double most_doublings = 64;
    const double log2_e = 0x1.71547652b82fep0;
    const double doublings = log2_e * attributes->beta * encoding_of(request->input).scale;
    const struct byte_softmax softmax = {
        .compute = request->microkernels.reducing->byte_softmax,
        .row = {.count = (size_t)classes,
                .doublings = (float)(doublings < most_doublings ? doublings : most_doublings),
                .flip = input_coding_of(request->input).flip},
    };
    kernel->name = request->descriptor->name;
    kernel->run_window = run_bytes;
    kernel->channel_step = classes;
    kernel->cycles =
        streaming_cycles(request, 16) +
        40 * (uint64_t)(tarsia_shape_elements(&request->input->shape) / (size_t)classes);
    return keep_parameters(request, &softmax, sizeof(softmax), kernel, error);
}

// ---- Any other quantised tensors ----

static tarsia_status run_tabulated(const struct whole_call *call, tarsia_error *error) {
    (void)error;
    softmax_run(call->parameters, &call->node);
    return TARSIA_OK;
}

// The reference's rows, without its making the tables anew in each run.
tarsia_status prepare_tabulated_softmax(const struct cpu_request *request, struct kernel *kernel,
                                        tarsia_error *error) {
    if (request->input->type == TARSIA_FLOAT32) {
        return TARSIA_OK;
    }
    struct softmax_rows softmax;
    softmax_prepare(request->node, request->descriptor == &operator_log_softmax, &softmax);
    kernel->name = "softmax by tables";
    kernel->run_whole = run_tabulated;
    return keep_parameters(request, &softmax, sizeof(softmax), kernel, error);
}
