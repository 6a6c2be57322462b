#include "backends/cpu/elementwise.h"

#include <stdalign.h>
#include <string.h>

#include "base/allocator.h"
#include "ops/products.h"

enum {
    REPEATED_BYTES = 512,
    LONGEST_REPEATED_PIXEL = 128,
};

struct element_map {
    const struct operator_call *node;
    element_function *function;
    struct element_parameters parameters;
    size_t input_count;
    struct extent output;
    struct extent inputs[MOST_RULE_INPUTS];
    bool is_scalar[MOST_RULE_INPUTS];
    size_t input_bytes[MOST_RULE_INPUTS]; // of an element
    size_t output_bytes;
};

// From rank 5 a batch is several axes, and an input may be broadcast along only some of them.
static int32_t input_batch(const struct element_map *map, size_t index, int32_t batch) {
    const struct extent *extent = &map->inputs[index];
    if (extent->batches == 1 || extent->batches == map->output.batches) {
        return extent->batches == 1 ? 0 : batch;
    }
    const size_t first_row = broadcast_matrix(&map->node->inputs[index].tensor->shape,
                                              &map->node->outputs[0].tensor->shape,
                                              (size_t)batch * (size_t)map->output.rows);
    return (int32_t)(first_row / (size_t)extent->rows);
}

// Where an input's part of an output row starts. It stands still along broadcast axes.
static const unsigned char *input_row(const struct kernel_call *call, size_t index, int32_t batch,
                                      int32_t row) {
    const struct element_map *map = call->parameters;
    const struct extent *extent = &map->inputs[index];
    const size_t channel = map->is_scalar[index] ? 0 : (size_t)call->window.channels.begin;
    return image_element(
        &call->inputs[index], input_batch(map, index, batch), extent->rows == 1 ? 0 : row,
        extent->columns == 1 ? 0 : call->window.columns.begin, channel * map->input_bytes[index]);
}

static int32_t joined_input_rows(const struct kernel_call *call, size_t index, struct range rows) {
    const struct element_map *map = call->parameters;
    const struct extent *extent = &map->inputs[index];
    if (extent->rows == 1 || extent->columns == 1) {
        return extent->rows == extent->columns ? rows.end - rows.begin : 1;
    }
    return image_joined_rows(&call->inputs[index], rows, range_size(call->window.columns));
}

// Whether the block's pixels can be taken as one long pixel.
static bool pixels_join(const struct element_map *map, const struct element_block *block) {
    bool join = block->output_stride == block->channel_count * map->output_bytes;
    for (size_t index = 0; index < map->input_count; index++) {
        const struct element_input *input = &block->inputs[index];
        const size_t pixel_bytes =
            input->is_scalar ? 0 : block->channel_count * map->input_bytes[index];
        join = join && input->pixel_stride == pixel_bytes;
    }
    return join;
}

// The input that repeats one short pixel while all else is dense, as a channel's slope or gate
// does; or NULL.
static struct element_input *find_repeated(const struct element_map *map,
                                           struct element_block *block) {
    const size_t bytes = block->channel_count * map->output_bytes;
    if (map->input_count != 2 || bytes > LONGEST_REPEATED_PIXEL || block->output_stride != bytes ||
        block->pixel_count * bytes < (size_t)2 * REPEATED_BYTES) {
        return NULL;
    }
    for (size_t index = 0; index < map->input_count; index++) {
        if (block->inputs[index].is_scalar || map->input_bytes[index] != map->output_bytes) {
            return NULL;
        }
    }
    const size_t repeated = block->inputs[0].pixel_stride == 0 ? 0 : 1;
    const bool suits = block->inputs[repeated].pixel_stride == 0 &&
                       block->inputs[1 - repeated].pixel_stride == bytes;
    return suits ? &block->inputs[repeated] : NULL;
}

// Short pixels cost more to start than to compute, so several are taken as one, against as many
// copies of the repeated input.
static void run_repeated(const struct element_map *map, struct element_block *block,
                         struct element_input *repeated) {
    alignas(BLOCK_ALIGNMENT) unsigned char copies[REPEATED_BYTES];
    struct element_input *dense = &block->inputs[repeated == block->inputs ? 1 : 0];
    size_t bytes = block->output_stride;
    const size_t total = block->pixel_count * bytes;
    memcpy(copies, repeated->data, bytes);
    for (; 2 * bytes <= REPEATED_BYTES; bytes *= 2) {
        memcpy(copies + bytes, copies, bytes);
    }
    repeated->data = copies;
    dense->pixel_stride = bytes;
    block->output_stride = bytes;
    block->pixel_count = total / bytes;
    block->channel_count = bytes / map->output_bytes;
    map->function(block, &map->parameters);
    const size_t done = block->pixel_count * bytes;
    if (done != total) {
        dense->data += done;
        block->output += done;
        block->pixel_count = 1;
        block->channel_count = (total - done) / map->output_bytes;
        map->function(block, &map->parameters);
    }
}

// Computes as many of `rows` as lie evenly spaced in every image, and returns their number.
static int32_t run_rows(const struct kernel_call *call, int32_t batch, struct range rows) {
    const struct element_map *map = call->parameters;
    const struct window *window = &call->window;
    const size_t columns = range_size(window->columns);
    int32_t count = image_joined_rows(&call->output, rows, columns);
    struct element_block block = {
        .output = window_row(&call->output, window, batch, rows.begin, map->output_bytes),
        .output_stride = call->output.pixel_stride,
        .channel_count = range_size(window->channels),
    };
    for (size_t index = 0; index < map->input_count; index++) {
        struct element_input *input = &block.inputs[index];
        input->data = input_row(call, index, batch, rows.begin);
        input->pixel_stride =
            map->inputs[index].columns == 1 ? 0 : call->inputs[index].pixel_stride;
        input->is_scalar = map->is_scalar[index];
        count = (int32_t)min_int(count, joined_input_rows(call, index, rows));
    }
    block.pixel_count = columns * (size_t)count;
    if (pixels_join(map, &block)) {
        block.channel_count *= block.pixel_count;
        block.pixel_count = 1;
    }
    struct element_input *repeated = find_repeated(map, &block);
    if (repeated != NULL) {
        run_repeated(map, &block, repeated);
    } else {
        map->function(&block, &map->parameters);
    }
    return count;
}

static void run(const struct kernel_call *call) {
    const struct window *window = &call->window;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (struct range rows = window->rows; rows.begin < rows.end;) {
            rows.begin += run_rows(call, batch, rows);
        }
    }
}

tarsia_status prepare_elementwise(const struct cpu_request *request,
                                  const struct element_kernel *element, struct kernel *kernel,
                                  tarsia_error *error) {
    const struct extent output = extent_of(&request->output->shape);
    struct element_map map = {
        .node = request->node,
        .output = output,
        .function = element->function,
        .parameters = element->parameters,
        .input_count = request->node->input_count,
        .output_bytes = tarsia_type_bytes(request->output->type),
    };
    for (size_t index = 0; index < map.input_count; index++) {
        const tarsia_shape *shape = &request->node->inputs[index].tensor->shape;
        const struct extent extent = extent_of(shape);
        map.inputs[index] = extent;
        map.input_bytes[index] = tarsia_type_bytes(request->node->inputs[index].tensor->type);
        // With one output channel either answer is right; this one lets the pixels join.
        map.is_scalar[index] = extent.channels == 1 && map.input_count > 1 &&
                               (output.channels > 1 || extent.columns == 1);
    }
    kernel->name = element->name;
    kernel->run_window = run;
    kernel->channel_step = CACHE_LINE_CHANNELS;
    kernel->cycles = streaming_cycles(request, element->cycles_per_vector);
    return keep_parameters(request, &map, sizeof(map), kernel, error);
}
