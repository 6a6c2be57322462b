// Depthwise convolution of bytes on dot products, for the common square filters.
#include <string.h>

#include "backends/cpu/sliding.h"
#include "backends/cpu/weights.h"

struct dot_convolution {
    struct sliding_window window;
    const struct dot_depthwise *microkernel;
    struct weights weights;
    size_t channels;
    size_t side;
    size_t planes;
    size_t block_bytes;
    int32_t weight_zero_point;  // of the weights as int8
    int32_t operand_zero_point; // of what the instruction set multiplies
};

// `lane` is the channel's place in the first vector of its block.
static void pack_channel(const struct dot_convolution *convolution, const struct weights *weights,
                         size_t channel, unsigned char *lane) {
    const size_t vector_bytes = convolution->microkernel->lanes * sizeof(int32_t);
    const size_t side = convolution->side;
    int32_t sum = 0;
    for (size_t row = 0; row < side; row++) {
        const size_t first = DOT_HEADER_VECTORS + row / STACKED_ROWS * side * convolution->planes;
        int8_t *tap = (int8_t *)lane + first * vector_bytes + row % STACKED_ROWS;
        for (size_t column = 0; column < side; column++) {
            const size_t index = (row * side + column) * convolution->channels + channel;
            int32_t rest = weights_signed_value(weights, index) - convolution->weight_zero_point;
            sum += rest;
            for (size_t plane = 0; plane < convolution->planes; plane++, tap += vector_bytes) {
                *tap = (int8_t)clamp_int(rest, INT8_MIN, INT8_MAX);
                rest -= *tap;
            }
        }
    }
    const int32_t start = -convolution->operand_zero_point * sum;
    const float bias =
        weights->bias.tensor == NULL ? 0 : (float)operand_integer(&weights->bias, channel);
    const float scale = (float)weights_scale(weights, channel);
    memcpy(lane, &start, sizeof(start));
    memcpy(lane + vector_bytes, &bias, sizeof(bias));
    memcpy(lane + 2 * vector_bytes, &scale, sizeof(scale));
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct dot_convolution *convolution = parameters;
    const struct weights weights = weights_in_node(&convolution->weights, node);
    const size_t lanes = convolution->microkernel->lanes;
    unsigned char *block = packed;
    for (size_t first = 0; first < convolution->channels; first += lanes) {
        memset(block, 0, convolution->block_bytes);
        for (size_t lane = 0; lane < min_size(convolution->channels - first, lanes); lane++) {
            pack_channel(convolution, &weights, first + lane, block + lane * sizeof(int32_t));
        }
        block += convolution->block_bytes;
    }
}

static void convolve_row(const struct kernel_call *call, const struct sliding_row *row,
                         const struct dot_filter *filter) {
    const struct dot_convolution *convolution = call->parameters;
    if (row->dilation == 1) {
        convolution->microkernel->convolve(row, filter);
        return;
    }
    struct dilation_walk walk = {.row = row, .rows = call->scratch};
    while (dilation_walk_next(&walk)) {
        convolution->microkernel->convolve(&walk.phase, filter);
    }
}

static void run(const struct kernel_call *call) {
    const struct dot_convolution *convolution = call->parameters;
    const struct window *window = &call->window;
    const size_t first_block = (size_t)window->channels.begin / convolution->microkernel->lanes;
    struct dot_filter filter = {
        .blocks = (const unsigned char *)call->packed + first_block * convolution->block_bytes,
        .planes = convolution->planes,
    };
    struct sliding_row row = sliding_begin(&convolution->window, call);
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t index = window->rows.begin; index < window->rows.end; index++) {
            const struct row_position position = {batch, index, window->channels.begin};
            filter.first_row = sliding_find_rows(&convolution->window, call, position, &row);
            row.output = window_row(&call->output, window, batch, index, 1);
            convolve_row(call, &row, &filter);
        }
    }
}

// Whether every output row has an input row under its filter.
static bool rows_reach_input(const struct axis_geometry *rows) {
    const int64_t last_start = (int64_t)(rows->output_size - 1) * rows->stride - rows->pad_before;
    return rows->dilation <= rows->input_size && last_start < rows->input_size &&
           rows->pad_before <= (int64_t)(rows->filter_size - 1) * rows->dilation;
}

static bool suits_shape(const struct dot_convolution *convolution) {
    const struct axis_geometry *rows = &convolution->window.geometry.rows;
    const struct axis_geometry *columns = &convolution->window.geometry.columns;
    const bool has_loop = convolution->side == STACKED_ROWS ||
                          (convolution->side == WIDEST_DOT_FILTER && convolution->planes == 1);
    const bool has_phases = columns->stride == 1 && columns->dilation <= columns->input_size;
    return has_loop && rows->filter_size == columns->filter_size && rows_reach_input(rows) &&
           columns->stride <= 2 && (columns->dilation == 1 || has_phases);
}

tarsia_status prepare_dot_depthwise(const struct cpu_request *request, struct kernel *kernel,
                                    tarsia_error *error) {
    const struct spatial_attributes *attributes = request->node->attributes;
    const struct weights weights = weights_of(request->node);
    const int32_t *filter = weights.filter.tensor->shape.dimensions;
    if (request->microkernels.dot_depthwise == NULL || !is_8_bit(request->output->type) ||
        request->leaves_weights_unpacked || !weights_are_constant(&weights) ||
        filter[3] != request->input->shape.dimensions[3]) {
        return TARSIA_OK;
    }
    struct dot_convolution convolution = {
        .window =
            sliding_window_of(request, spatial_geometry(request->node), attributes->activation),
        .microkernel = request->microkernels.dot_depthwise,
        .weights = weights,
        .channels = (size_t)filter[3],
        .side = (size_t)filter[2],
        .weight_zero_point = encoding_of(weights.filter.tensor).zero_point - weights_flip(&weights),
        .operand_zero_point =
            input_coding_of(request->input).zero_point +
            (request->microkernels.integer_gemm->operands_are_signed ? INT8_MIN : 0),
    };
    convolution.planes = convolution.weight_zero_point == 0 ? 1 : MOST_DOT_PLANES;
    // Two int8 values cannot add up to 255.
    if (!suits_shape(&convolution) || convolution.weight_zero_point == INT8_MIN) {
        return TARSIA_OK;
    }
    const size_t lanes = convolution.microkernel->lanes;
    const size_t vectors = dot_block_vectors(convolution.side, convolution.planes);
    convolution.block_bytes = vectors * lanes * sizeof(int32_t);
    kernel->name = convolution.microkernel->name;
    kernel->run_window = run;
    kernel->scratch_bytes = sliding_scratch_bytes(&convolution.window);
    kernel->packing = weights_packing(&weights, kernel->name, 0);
    kernel->packing.bytes =
        saturating_multiply(divide_up(convolution.channels, lanes), convolution.block_bytes);
    kernel->packing.pack = pack;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = streaming_cycles(request, vectors + 2);
    return keep_parameters(request, &convolution, sizeof(convolution), kernel, error);
}
