// Depthwise convolution. With a depth multiplier it makes one pass for each of an input channel's
// outputs, and interleaves their results.
#include <string.h>

#include "backends/cpu/sliding.h"
#include "backends/cpu/weights.h"
#include "base/allocator.h"

enum {
    // The channels whose weights are packed at once during a run: a multiple of any vector's lanes.
    SLICE_CHANNELS = 32
};

// Sums of this many products of bytes are still exact in a float.
static const size_t most_byte_taps = 256;

// The pixels that one pass computes before they are interleaved: one tile of the microkernel.
static const size_t interleaved_pixels = 8;

struct depthwise_convolution {
    struct sliding_window window;
    const struct depthwise *microkernel;
    size_t input_channels;
    size_t multiplier;
    size_t taps;
    size_t block_length;
    size_t pass_length; // the packed floats of one pass
    struct weights weights;
    // In the scratch, if weights are packed during a run, a slice of channels at a time.
    size_t slice_offset;
};

static void pack_channel(const struct depthwise_convolution *convolution,
                         const struct weights *weights, size_t channel, float *lane) {
    const struct operand *filter = &weights->filter;
    const struct operand *bias = &weights->bias;
    const size_t lanes = convolution->microkernel->lanes;
    const size_t channels = convolution->input_channels * convolution->multiplier;
    const enum neuron_kind kind = neuron_kind_of(weights->input, filter->tensor);
    if (kind != NEURON_INTEGER) {
        // Too few products share an input for quantising it to pay, so hybrid weights are scaled.
        const float scale = kind == NEURON_HYBRID ? (float)weights_scale(weights, channel) : 1;
        lane[0] = bias->tensor == NULL ? 0 : operand_real(bias, channel);
        for (size_t tap = 0; tap < convolution->taps; tap++) {
            const size_t index = tap * channels + channel;
            lane[(1 + tap) * lanes] = kind == NEURON_HYBRID
                                          ? scale * (float)weights_signed_value(weights, index)
                                          : operand_real(filter, index);
        }
        return;
    }
    const int32_t zero_point = encoding_of(filter->tensor).zero_point - weights_flip(weights);
    lane[0] = bias->tensor == NULL ? 0 : (float)operand_integer(bias, channel);
    lane[lanes] = (float)weights_scale(weights, channel);
    for (size_t tap = 0; tap < convolution->taps; tap++) {
        lane[(2 + tap) * lanes] =
            (float)(weights_signed_value(weights, tap * channels + channel) - zero_point);
    }
}

// `channels` are the input's.
static void pack_channels(const struct depthwise_convolution *convolution,
                          const struct weights *weights, struct range channels, float *packed) {
    const size_t lanes = convolution->microkernel->lanes;
    memset(packed, 0, convolution->multiplier * convolution->pass_length * sizeof(float));
    for (size_t pass = 0; pass < convolution->multiplier; pass++) {
        float *blocks = packed + pass * convolution->pass_length;
        for (size_t index = 0; index < range_size(channels); index++) {
            const size_t channel = (size_t)channels.begin + index;
            float *lane = blocks + index / lanes * convolution->block_length + index % lanes;
            pack_channel(convolution, weights, channel * convolution->multiplier + pass, lane);
        }
    }
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct depthwise_convolution *convolution = parameters;
    const struct weights weights = weights_in_node(&convolution->weights, node);
    pack_channels(convolution, &weights, (struct range){0, (int32_t)convolution->input_channels},
                  packed);
}

static void convolve_in_phases(const struct depthwise_convolution *convolution,
                               const struct sliding_row *row,
                               const struct depthwise_weights *weights,
                               const unsigned char **rows) {
    struct dilation_walk walk = {.row = row, .rows = rows};
    while (dilation_walk_next(&walk)) {
        convolution->microkernel->convolve[convolution->window.kind](&walk.phase, weights);
    }
}

static void interleave(const struct depthwise_convolution *convolution,
                       const struct sliding_row *pass, unsigned char *output, size_t pixel_stride) {
    const size_t multiplier = convolution->multiplier;
    const size_t channel_count = pass->channel_count;
    for (size_t pixel = 0; pixel < pass->pixel_count; pixel++) {
        const void *source = pass->output + pixel * pass->output_stride;
        void *destination = output + pixel * pixel_stride;
        if (convolution->window.kind == ELEMENTS_FLOAT) {
            for (size_t channel = 0; channel < channel_count; channel++) {
                ((float *)destination)[channel * multiplier] = ((const float *)source)[channel];
            }
        } else {
            for (size_t channel = 0; channel < channel_count; channel++) {
                ((uint8_t *)destination)[channel * multiplier] = ((const uint8_t *)source)[channel];
            }
        }
    }
}

static void convolve_in_passes(const struct depthwise_convolution *convolution,
                               const struct sliding_row *row,
                               const struct depthwise_weights *weights, unsigned char *scratch) {
    const size_t element_bytes = convolution->window.element_bytes;
    struct sliding_row pass = *row;
    pass.channel_count /= convolution->multiplier;
    pass.output = scratch + sliding_scratch_bytes(&convolution->window);
    pass.output_stride = pass.channel_count * element_bytes;
    for (size_t first = 0; first < row->pixel_count; first += interleaved_pixels) {
        pass.first_column = row->first_column + (int64_t)first * row->stride;
        pass.pixel_count = min_size(row->pixel_count - first, interleaved_pixels);
        for (size_t index = 0; index < convolution->multiplier; index++) {
            struct depthwise_weights pass_weights = *weights;
            pass_weights.blocks += index * convolution->pass_length;
            convolution->microkernel->convolve[convolution->window.kind](&pass, &pass_weights);
            interleave(convolution, &pass,
                       row->output + first * row->output_stride + index * element_bytes,
                       row->output_stride);
        }
    }
}

static void convolve_row(const struct kernel_call *call, const struct sliding_row *row,
                         const struct depthwise_weights *weights) {
    const struct depthwise_convolution *convolution = call->parameters;
    if (convolution->multiplier > 1) {
        convolve_in_passes(convolution, row, weights, call->scratch);
    } else if (sliding_has_phases(row)) {
        convolve_in_phases(convolution, row, weights, call->scratch);
    } else {
        convolution->microkernel->convolve[convolution->window.kind](row, weights);
    }
}

// `blocks` has the weights from the window's first channel on.
static void convolve_window(const struct kernel_call *call, const float *blocks) {
    const struct depthwise_convolution *convolution = call->parameters;
    const struct sliding_window *sliding = &convolution->window;
    const struct window *window = &call->window;
    const int32_t channel = window->channels.begin / (int32_t)convolution->multiplier;
    struct depthwise_weights weights = {.blocks = blocks,
                                        .block_length = convolution->block_length};
    struct sliding_row row = sliding_begin(sliding, call);
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t index = window->rows.begin; index < window->rows.end; index++) {
            const struct row_position position = {batch, index, channel};
            weights.first_tap =
                sliding_find_rows(sliding, call, position, &row) * (size_t)row.filter_width;
            row.output = window_row(&call->output, window, batch, index, sliding->element_bytes);
            convolve_row(call, &row, &weights);
        }
    }
}

static void run_packed(const struct kernel_call *call) {
    const struct depthwise_convolution *convolution = call->parameters;
    const size_t channel = (size_t)call->window.channels.begin / convolution->multiplier;
    const size_t first_block = channel / convolution->microkernel->lanes;
    convolve_window(call, (const float *)call->packed + first_block * convolution->block_length);
}

static void run_unpacked(const struct kernel_call *call) {
    const struct depthwise_convolution *convolution = call->parameters;
    const int32_t multiplier = (int32_t)convolution->multiplier;
    const int32_t end = call->window.channels.end / multiplier;
    float *blocks = (void *)((unsigned char *)call->scratch + convolution->slice_offset);
    const struct weights weights = weights_in_run(&convolution->weights, call);
    struct kernel_call slice = *call;
    for (int32_t first = call->window.channels.begin / multiplier; first < end;) {
        const int32_t count = (int32_t)min_int(end - first, SLICE_CHANNELS);
        pack_channels(convolution, &weights, (struct range){first, first + count}, blocks);
        slice.window.channels = (struct range){first * multiplier, (first + count) * multiplier};
        convolve_window(&slice, blocks);
        first += count;
    }
}

static void lay_out_weights(const struct cpu_request *request,
                            struct depthwise_convolution *convolution, struct kernel *kernel) {
    const size_t lanes = convolution->microkernel->lanes;
    const size_t header_vectors = convolution->window.kind == ELEMENTS_BYTE ? 2 : 1;
    const bool is_constant = weights_are_constant(&convolution->weights);
    const bool is_unpacked = request->leaves_weights_unpacked || !is_constant;
    const size_t channels = is_unpacked ? min_size(convolution->input_channels, SLICE_CHANNELS)
                                        : convolution->input_channels;
    convolution->block_length = saturating_multiply(convolution->taps + header_vectors, lanes);
    convolution->pass_length =
        saturating_multiply(divide_up(channels, lanes), convolution->block_length);
    const size_t bytes =
        saturating_multiply(convolution->multiplier * sizeof(float), convolution->pass_length);
    kernel->packing = weights_packing(&convolution->weights, kernel->name, convolution->multiplier);
    kernel->needs_dense_input = !is_constant;
    if (is_unpacked) {
        convolution->slice_offset = round_up(kernel->scratch_bytes, BLOCK_ALIGNMENT);
        kernel->scratch_bytes = saturating_add(convolution->slice_offset, bytes);
        kernel->run_window = run_unpacked;
        kernel->call_cycles = (uint64_t)PACKING_CYCLES_PER_WEIGHT * convolution->block_length /
                              lanes * convolution->input_channels * convolution->multiplier;
    } else {
        kernel->packing.bytes = bytes;
        kernel->packing.pack = pack;
        kernel->run_window = run_packed;
    }
}

tarsia_status prepare_depthwise(const struct cpu_request *request, struct kernel *kernel,
                                tarsia_error *error) {
    const struct spatial_attributes *attributes = request->node->attributes;
    const int32_t *filter = request->node->inputs[1].tensor->shape.dimensions;
    struct depthwise_convolution convolution = {
        .window =
            sliding_window_of(request, spatial_geometry(request->node), attributes->activation),
        .microkernel = request->microkernels.depthwise,
        .weights = weights_of(request->node),
        .input_channels = (size_t)request->input->shape.dimensions[3],
        .multiplier = (size_t)(filter[3] / request->input->shape.dimensions[3]),
        .taps = (size_t)filter[1] * (size_t)filter[2],
    };
    const bool is_bytes = convolution.window.kind == ELEMENTS_BYTE;
    // With more outputs for each channel than channels, a matrix product fills its vectors better.
    if (request->input->type == TARSIA_INT16 || request->output->type != request->input->type ||
        (is_bytes && convolution.taps > most_byte_taps) ||
        convolution.multiplier > convolution.input_channels) {
        return TARSIA_OK;
    }
    kernel->name = convolution.microkernel->name;
    kernel->scratch_bytes = sliding_scratch_bytes(&convolution.window);
    if (convolution.multiplier > 1) {
        kernel->scratch_bytes +=
            interleaved_pixels * convolution.input_channels * convolution.window.element_bytes;
    }
    lay_out_weights(request, &convolution, kernel);
    kernel->channel_step = (int32_t)(CACHE_LINE_CHANNELS * convolution.multiplier);
    kernel->cycles = streaming_cycles(request, convolution.taps + 2);
    return keep_parameters(request, &convolution, sizeof(convolution), kernel, error);
}
