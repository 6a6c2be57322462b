// Transposed convolutions. Output pixels that lie a stride apart use the same taps, so each such
// phase is a convolution with a stride of 1 and a part of the filter, back to front.
#include "backends/cpu/matrix.h"
#include "base/hash.h"
#include "ops/products.h"

enum {
    // Each has a product of its own among the kernel's parameters.
    MOST_PHASES = 256
};

struct phase {
    struct matrix_product product;
    size_t first_weight;
    size_t packed_offset;
};

// Phases are numbered by their first output pixel, in rows of the columns' stride.
struct transposed_convolution {
    int32_t row_stride;
    int32_t column_stride;
    size_t input; // which of the node's
    size_t phase_count;
    struct phase *phases;
};

struct phase_axis {
    struct axis_geometry geometry;
    size_t last_tap; // of the whole filter; the phase's first
};

static struct phase_axis phase_axis(const struct axis_geometry *whole, int32_t first_output) {
    const int32_t stride = whole->stride;
    const int32_t first_tap = (first_output + whole->pad_before) % stride;
    const int32_t taps = (whole->filter_size - first_tap + stride - 1) / stride;
    const int32_t last_tap = first_tap + (taps - 1) * stride;
    const struct axis_geometry geometry = {
        .input_size = whole->input_size,
        .output_size = (whole->output_size - first_output + stride - 1) / stride,
        .filter_size = taps,
        .stride = 1,
        .dilation = 1,
        .pad_before = taps - 1 - (first_output + whole->pad_before) / stride,
    };
    return (struct phase_axis){geometry, (size_t)last_tap};
}

static struct phase describe_phase(const struct cpu_request *request,
                                   const struct spatial_geometry *whole, int32_t number) {
    struct operand operands[NEURON_INPUTS];
    const struct operator_call layer = transposed_layer(request->node, operands);
    const struct spatial_attributes *attributes = layer.attributes;
    const struct phase_axis rows = phase_axis(&whole->rows, number / whole->columns.stride);
    const struct phase_axis columns = phase_axis(&whole->columns, number % whole->columns.stride);
    const int32_t *filter = operands[1].tensor->shape.dimensions;
    const size_t tap_length = (size_t)filter[3];
    const size_t filter_row = (size_t)filter[2] * tap_length;
    struct phase phase = {.first_weight =
                              rows.last_tap * filter_row + columns.last_tap * tap_length};
    phase.product = (struct matrix_product){
        .gatherer = {.geometry = {rows.geometry, columns.geometry}, .tap_length = tap_length},
        .weights = weights_of(&layer),
        .layout = {.channel_step = (size_t)filter[1] * filter_row,
                   .depth_step = 1,
                   .run_length = tap_length,
                   .runs_per_row = (size_t)columns.geometry.filter_size,
                   .run_step = 0 - (size_t)whole->columns.stride * tap_length,
                   .row_step = 0 - (size_t)whole->rows.stride * filter_row},
        .groups = 1,
        .depth =
            (size_t)rows.geometry.filter_size * (size_t)columns.geometry.filter_size * tap_length,
        .output = {request->output->shape.dimensions[0], rows.geometry.output_size,
                   columns.geometry.output_size, filter[0]},
        .activation = attributes->activation,
    };
    phase.product.weights.bias_input = request->node->input_count - 1;
    return phase;
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct transposed_convolution *convolution = parameters;
    for (size_t number = 0; number < convolution->phase_count; number++) {
        const struct phase *phase = &convolution->phases[number];
        const struct matrix_source source = {weights_in_node(&phase->product.weights, node),
                                             phase->first_weight};
        packed = matrix_pack_all(&phase->product, &source, packed);
    }
}

static size_t scratch_bytes(const void *parameters, size_t block_pixels) {
    const struct transposed_convolution *convolution = parameters;
    size_t bytes = 0;
    for (size_t number = 0; number < convolution->phase_count; number++) {
        bytes = max_size(bytes,
                         matrix_scratch_bytes(&convolution->phases[number].product, block_pixels));
    }
    return bytes;
}

// The window's pixels in one output row, from `column` on, a stride apart.
static void run_phase(const struct kernel_call *call, int32_t batch, int32_t row, int32_t column) {
    const struct transposed_convolution *convolution = call->parameters;
    const int32_t stride = convolution->column_stride;
    const struct phase *phase =
        &convolution->phases[row % convolution->row_stride * stride + column % stride];
    const struct matrix_source source = {weights_in_run(&phase->product.weights, call),
                                         phase->first_weight};
    const size_t channel_bytes =
        (size_t)call->window.channels.begin * matrix_result_bytes(&phase->product);
    const int32_t count = (call->window.columns.end - column + stride - 1) / stride;
    struct kernel_call part = *call;
    part.parameters = &phase->product;
    part.inputs = &call->inputs[convolution->input];
    if (!phase->product.is_unpacked) {
        part.packed = (const unsigned char *)call->packed + phase->packed_offset;
    }
    part.window.batches = (struct range){batch, batch + 1};
    part.window.rows =
        (struct range){row / convolution->row_stride, row / convolution->row_stride + 1};
    part.window.columns = (struct range){column / stride, column / stride + count};
    part.output = (struct image){
        .data = image_element(&call->output, batch, row, column, channel_bytes),
        .pixel_stride = call->output.pixel_stride * (size_t)stride,
    };
    part.output.first_byte =
        (size_t)part.window.columns.begin * part.output.pixel_stride + channel_bytes;
    matrix_multiply(&part, &source);
}

static void run(const struct kernel_call *call) {
    const struct transposed_convolution *convolution = call->parameters;
    const struct window *window = &call->window;
    const int32_t end =
        (int32_t)min_int(window->columns.end, window->columns.begin + convolution->column_stride);
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            for (int32_t column = window->columns.begin; column < end; column++) {
                run_phase(call, batch, row, column);
            }
        }
    }
}

// Whether each phase has a tap and a pixel.
static bool fills_phases(const struct axis_geometry *axis) {
    return axis->stride <= axis->filter_size && axis->stride <= axis->output_size;
}

// What decides the taps of its phases.
static uint64_t hash_axis(uint64_t hash, const struct axis_geometry *axis) {
    hash = hash_bytes(hash, &axis->stride, sizeof(axis->stride));
    return hash_bytes(hash, &axis->pad_before, sizeof(axis->pad_before));
}

tarsia_status prepare_transposed(const struct cpu_request *request, struct kernel *kernel,
                                 tarsia_error *error) {
    const struct spatial_geometry whole = transposed_geometry(request->node);
    struct transposed_convolution convolution = {
        .row_stride = whole.rows.stride,
        .column_stride = whole.columns.stride,
        .input = request->descriptor == &operator_transpose_conv ? 2 : 0,
        .phase_count = saturating_multiply((size_t)whole.rows.stride, (size_t)whole.columns.stride),
    };
    if (!fills_phases(&whole.rows) || !fills_phases(&whole.columns) ||
        convolution.phase_count > MOST_PHASES) {
        return TARSIA_OK;
    }
    convolution.phases =
        region_allocate(request->region, convolution.phase_count, sizeof(struct phase));
    if (convolution.phases == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    struct kernel total = {0};
    for (size_t number = 0; number < convolution.phase_count; number++) {
        struct phase *phase = &convolution.phases[number];
        *phase = describe_phase(request, &whole, (int32_t)number);
        if (!matrix_plan(request, &phase->product)) {
            return TARSIA_OK;
        }
        const struct kernel earlier = total;
        matrix_describe(request, &phase->product, &total);
        phase->packed_offset = earlier.packing.bytes;
        total.packing.bytes = saturating_add(earlier.packing.bytes, total.packing.bytes);
        total.cycles = earlier.cycles + total.cycles / convolution.phase_count;
        total.needs_dense_input |= earlier.needs_dense_input;
    }
    *kernel = total;
    kernel->packing.format =
        hash_axis(hash_axis(total.packing.format, &whole.rows), &whole.columns);
    kernel->packing.pack = pack;
    kernel->run_window = run;
    kernel->block_scratch_bytes = scratch_bytes;
    return keep_parameters(request, &convolution, sizeof(convolution), kernel, error);
}
