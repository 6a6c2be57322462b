// conv_2d_filter_gradient: a sum of outer products over the batch's pixels, a block at a time. The
// inputs under some adjacent weights make a panel. Gradients that meet many panels are first
// transposed, and others are read where they lie.
#include "backends/cpu/cpu.h"
#include "backends/cpu/training_microkernels.h"
#include "base/allocator.h"
#include "graph/shape.h"

enum {
    // A panel stays in the first-level cache while every output channel passes it.
    PANEL_BYTES = 24 * 1024,
    MOST_BLOCK_PIXELS = 256,
    // The transposed gradients of this many output channels stay in the second-level cache.
    CHUNK_CHANNELS = 192,
    CHUNK_STEP = 24, // a multiple of most tiles' rows
    LEAST_PANELS_TO_TRANSPOSE = 6,
    COPY_CYCLES_PER_VECTOR = 2,
};

struct filter_gradient {
    struct spatial_geometry geometry;
    const struct backward *microkernel;
    const struct float_moves *moves;
    struct panel_shape panel;
    size_t input_channels;
    size_t depth;          // a group's input channels
    size_t group_channels; // and its output channels
    bool joins_taps;
    size_t pixel_count;
    size_t block_pixels; // the same for every window, as it decides the order of the sums
    size_t larger_input;
    size_t larger_pixel_bytes; // its bytes for each pixel of the gradient
    size_t transposed_offset;  // in the scratch, after the panel
    size_t transposed_stride;  // 0 if gradients are not transposed
};

// Pixels of the gradient, numbered through the batch.
struct block {
    size_t first;
    size_t count;
};

// Weights whose inputs are adjacent: some of a tap's, or of a row of taps.
struct piece {
    const struct filter_gradient *gradient;
    int32_t tap_row;
    int64_t first_element;  // in an input row, for output column 0; it may be negative
    struct range inside;    // the output columns at which the whole piece is inside the input
    struct float_rows rows; // the destination moves down the panel
};

static struct piece piece_at(const struct filter_gradient *gradient, size_t group, size_t weight,
                             size_t most) {
    const struct axis_geometry *axis = &gradient->geometry.columns;
    const size_t row_length = gradient->depth * (size_t)axis->filter_size;
    const size_t run_length = gradient->joins_taps ? row_length : gradient->depth;
    const size_t length = min_size(most, run_length - weight % run_length);
    const int64_t channels = (int64_t)gradient->input_channels;
    const int64_t tap = (int64_t)(weight % row_length / gradient->depth);
    const int64_t first = (tap * axis->dilation - axis->pad_before) * channels +
                          (int64_t)(group * gradient->depth + weight % gradient->depth);
    const int64_t step = axis->stride * channels;
    const int64_t room = axis->input_size * channels - first - (int64_t)length;
    const int64_t begin = (max_int(-first, 0) + step - 1) / step;
    return (struct piece){
        .gradient = gradient,
        .tap_row = (int32_t)(weight / row_length),
        .first_element = first,
        .inside = {(int32_t)begin, (int32_t)max_int(begin, room < 0 ? 0 : room / step + 1)},
        .rows = {.source_stride = (size_t)step * sizeof(float), .length = length},
    };
}

// For columns at which the piece sticks out of the input. `line` is NULL above and below that.
static void pack_edge(struct piece *piece, const float *line, struct range columns) {
    const struct filter_gradient *gradient = piece->gradient;
    const struct axis_geometry *axis = &gradient->geometry.columns;
    const int64_t channels = (int64_t)gradient->input_channels;
    piece->rows.row_count = range_size(columns);
    if (piece->rows.row_count != 0) {
        gradient->moves->clear(&piece->rows);
    }
    for (int64_t column = columns.begin; column < columns.end; column++) {
        const int64_t first = piece->first_element + column * axis->stride * channels;
        const int64_t end =
            min_int((int64_t)piece->rows.length, axis->input_size * channels - first);
        for (int64_t index = max_int(-first, 0); line != NULL && index < end; index++) {
            ((float *)(void *)piece->rows.destination)[index] = line[first + index];
        }
        piece->rows.destination += piece->rows.destination_stride;
    }
}

static void pack_line(struct piece *piece, const float *line, struct range columns) {
    const struct range inside =
        range_intersect(line != NULL ? piece->inside : (struct range){0}, columns);
    pack_edge(piece, line, (struct range){columns.begin, inside.begin});
    if (inside.begin < inside.end) {
        const int64_t step = (int64_t)(piece->rows.source_stride / sizeof(float));
        piece->rows.source = (const void *)(line + (piece->first_element + inside.begin * step));
        piece->rows.row_count = range_size(inside);
        piece->gradient->moves->copy(&piece->rows);
        piece->rows.destination += range_size(inside) * piece->rows.destination_stride;
    }
    pack_edge(piece, line, (struct range){inside.end, columns.end});
}

static void pack_piece(const float *input, struct block block, struct piece *piece) {
    const struct axis_geometry *rows = &piece->gradient->geometry.rows;
    const struct axis_geometry *columns = &piece->gradient->geometry.columns;
    const size_t line_length = (size_t)columns->input_size * piece->gradient->input_channels;
    const size_t first_line = block.first / (size_t)columns->output_size;
    size_t batch = first_line / (size_t)rows->output_size;
    int32_t row = (int32_t)(first_line % (size_t)rows->output_size);
    struct range span = {(int32_t)(block.first % (size_t)columns->output_size), 0};
    for (size_t left = block.count; left > 0; span.begin = 0) {
        span.end = (int32_t)min_int(columns->output_size, span.begin + (int64_t)left);
        left -= range_size(span);
        const int32_t y = row * rows->stride + piece->tap_row * rows->dilation - rows->pad_before;
        const size_t line = batch * (size_t)rows->input_size + (size_t)y;
        pack_line(piece, y >= 0 && y < rows->input_size ? input + line * line_length : NULL, span);
        row = row + 1 < rows->output_size ? row + 1 : 0;
        batch += row == 0;
    }
}

// `weights` are of one output channel's.
static void pack_panel(const struct kernel_call *call, struct block block, size_t group,
                       struct range weights) {
    const struct filter_gradient *gradient = call->parameters;
    const size_t count = range_size(weights);
    for (size_t done = 0; done < count;) {
        struct piece piece = piece_at(gradient, group, (size_t)weights.begin + done, count - done);
        piece.rows.destination = (unsigned char *)call->scratch + done * sizeof(float);
        piece.rows.destination_stride = round_up(count, gradient->panel.lanes) * sizeof(float);
        pack_piece((const void *)call->inputs[1].data, block, &piece);
        done += piece.rows.length;
    }
}

// The larger operand's part for the block after this one.
static void look_ahead(const struct kernel_call *call, struct block block,
                       struct outer_products *products) {
    const struct filter_gradient *gradient = call->parameters;
    const size_t next = block.first + block.count;
    products->ahead =
        call->inputs[gradient->larger_input].data + next * gradient->larger_pixel_bytes;
    products->ahead_bytes =
        min_size(gradient->pixel_count - next, block.count) * gradient->larger_pixel_bytes;
}

// `outputs` are output channels of the one group.
static void add_chunk(const struct kernel_call *call, struct block block, size_t group,
                      struct range outputs) {
    const struct filter_gradient *gradient = call->parameters;
    const struct range all = call->window.channels;
    const size_t stride = call->inputs[0].pixel_stride;
    struct outer_products products = {
        .left = call->inputs[0].data + block.first * stride + (size_t)outputs.begin * sizeof(float),
        .left_term_stride = stride,
        .left_row_stride = sizeof(float),
        .panel = call->scratch,
        .term_count = block.count,
        .output_stride = call->output.pixel_stride,
        .row_count = range_size(outputs),
        .adds = block.first != 0,
    };
    if (gradient->transposed_stride != 0) {
        unsigned char *rows = (unsigned char *)call->scratch + gradient->transposed_offset;
        gradient->moves->transpose(&(struct float_rows){products.left, stride, rows,
                                                        gradient->transposed_stride, block.count,
                                                        products.row_count});
        products.left = rows;
        products.left_term_stride = sizeof(float);
        products.left_row_stride = gradient->transposed_stride;
    }
    look_ahead(call, block, &products);
    const size_t share = products.ahead_bytes / divide_up(range_size(all), gradient->panel.nr);
    products.ahead_bytes = outputs.end == call->window.columns.end ? share : 0;
    for (struct range weights = all; weights.begin < all.end; weights.begin = weights.end) {
        weights.end = (int32_t)min_int(weights.begin + (int64_t)gradient->panel.nr, all.end);
        pack_panel(call, block, group, weights);
        products.output = image_element(&call->output, 0, 0, outputs.begin,
                                        (size_t)weights.begin * sizeof(float));
        products.channel_count = range_size(weights);
        gradient->microkernel->multiply(&products);
        products.ahead += products.ahead_bytes;
    }
}

static void add_block(const struct kernel_call *call, struct block block, size_t group,
                      struct range outputs) {
    const size_t size =
        divide_up(range_size(outputs), (range_size(outputs) - 1) / CHUNK_CHANNELS + 1);
    for (struct range chunk = outputs; chunk.begin < outputs.end; chunk.begin = chunk.end) {
        chunk.end =
            (int32_t)min_int(chunk.begin + (int64_t)round_up(size, CHUNK_STEP), outputs.end);
        add_chunk(call, block, group, chunk);
    }
}

static void run(const struct kernel_call *call) {
    const struct filter_gradient *gradient = call->parameters;
    const struct range outputs = call->window.columns;
    const int32_t size = (int32_t)gradient->group_channels;
    for (struct block block = {0}; block.first < gradient->pixel_count;
         block.first += block.count) {
        block.count = min_size(gradient->pixel_count - block.first, gradient->block_pixels);
        for (int32_t group = outputs.begin / size; group * size < outputs.end; group++) {
            add_block(call, block, (size_t)group,
                      range_intersect(outputs, (struct range){group * size, (group + 1) * size}));
        }
    }
}

// Returns the bytes of scratch.
static size_t plan_blocks(const struct cpu_request *request, struct filter_gradient *gradient) {
    const struct panel_shape panel = gradient->panel;
    const size_t weights = (size_t)request->output->shape.dimensions[1];
    const size_t row_bytes = min_size(round_up(weights, panel.lanes), panel.nr) * sizeof(float);
    const size_t most = min_size(PANEL_BYTES / row_bytes, MOST_BLOCK_PIXELS);
    // Rather blocks a little too long than one more.
    const size_t blocks = max_size((gradient->pixel_count + most / 2) / most, 1);
    gradient->block_pixels = divide_up(gradient->pixel_count, blocks);
    const tarsia_tensor *input = request->node->inputs[1].tensor;
    gradient->larger_input = tarsia_tensor_bytes(input) > tarsia_tensor_bytes(request->input);
    gradient->larger_pixel_bytes =
        tarsia_tensor_bytes(request->node->inputs[gradient->larger_input].tensor) /
        gradient->pixel_count;
    gradient->transposed_offset = round_up(gradient->block_pixels * row_bytes, BLOCK_ALIGNMENT);
    if (weights >= LEAST_PANELS_TO_TRANSPOSE * panel.nr) {
        // An odd number of cache lines spreads the rows over the cache's sets.
        const size_t lines = divide_up(gradient->block_pixels * sizeof(float), BLOCK_ALIGNMENT);
        gradient->transposed_stride = (lines | 1U) * BLOCK_ALIGNMENT;
    }
    return gradient->transposed_offset +
           min_size(gradient->group_channels, CHUNK_CHANNELS) * gradient->transposed_stride;
}

tarsia_status prepare_filter_gradient(const struct cpu_request *request, struct kernel *kernel,
                                      tarsia_error *error) {
    const struct window_gradient_attributes *attributes = request->node->attributes;
    const struct extent output = extent_of(&request->output->shape);
    const int32_t input_channels = request->node->inputs[1].tensor->shape.dimensions[3];
    struct filter_gradient gradient = {
        .geometry = gradient_geometry(request->node),
        .microkernel = request->microkernels.backward,
        .moves = request->microkernels.float_moves,
        .panel = request->microkernels.float_gemm->panel,
        .input_channels = (size_t)input_channels,
        .depth = (size_t)(input_channels / attributes->groups),
        .group_channels = (size_t)(output.columns / attributes->groups),
        .joins_taps = attributes->groups == 1 && attributes->dilation_width == 1,
        .pixel_count = shape_product(&request->input->shape, 0, 3),
    };
    // As one long row, a block is copied in one piece.
    if (is_pointwise(&gradient.geometry.rows) && is_pointwise(&gradient.geometry.columns)) {
        const int32_t count = (int32_t)gradient.pixel_count;
        gradient.geometry =
            (struct spatial_geometry){{1, 1, 1, 1, 1, 0}, {count, count, 1, 1, 1, 0}};
    }
    const uint64_t vectors = divide_up((size_t)output.channels, gradient.panel.lanes);
    kernel->scratch_bytes = plan_blocks(request, &gradient);
    kernel->name = gradient.microkernel->filter_name;
    kernel->run_window = run;
    kernel->needs_dense_input = true;
    kernel->channel_step = (int32_t)gradient.panel.lanes;
    kernel->prefers_channel_split =
        output.channels > output.columns && (size_t)output.channels > gradient.panel.nr;
    kernel->cycles =
        vectors * gradient.pixel_count *
            ((uint64_t)output.columns / 2 + (uint64_t)attributes->groups * COPY_CYCLES_PER_VECTOR) +
        streaming_cycles(request, 2 * divide_up(gradient.pixel_count, gradient.block_pixels));
    return keep_parameters(request, &gradient, sizeof(gradient), kernel, error);
}
