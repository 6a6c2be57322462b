// Float 3x3 convolutions by Winograd's F(2x4, 3x3), with a third of the multiplications: a matrix
// product for each of a tile's 24 points.
//
// Tiles are 2 rows high because each of those, even in its rounding, then depends only on its own
// three input rows. Tiles lie on a fixed grid, so any window gives the same bits, also from a line
// buffer.
#include <math.h>
#include <string.h>

#include "backends/cpu/weights.h"
#include "base/allocator.h"

enum {
    TILE_PIXELS = WINOGRAD_ROWS * WINOGRAD_COLUMNS,
    // Below these the transforms cost what they save, or the weights, which are 8/3 as many, cannot
    // be fetched as fast as they are used.
    LEAST_CHANNELS = 16,
    LEAST_TILES = 16,
    // Weights that stay in cache need only enough tiles for two register tiles of the GEMM.
    CACHED_WEIGHT_BYTES = 256 * 1024,
    SMALL_BLOCK_TILES = 12,
    LARGE_BLOCK_TILES = 24,
    // The point whose product counts once in every output, and so carries the bias.
    BIAS_POINT = WINOGRAD_INPUT_COLUMNS + 1,
    // The input channels whose taps are gathered at a time while packing.
    PACKED_DEPTH = 4,
    SPREAD_CYCLES = 45,
    COLLECT_CYCLES = 35,
    POINT_CALL_CYCLES = 40,
};

struct winograd_convolution {
    const struct winograd *transforms;
    const struct float_gemm *gemm;
    struct spatial_geometry geometry;
    struct weights weights;
    struct output_coding coding;
    size_t depth;
    size_t channels;
};

// ---- Packing: each panel of output channels has a GEMM panel for each point ----

static size_t panel_width(const struct winograd_convolution *convolution, size_t first) {
    const struct panel_shape *panel = &convolution->gemm->panel;
    return round_up(min_size(convolution->channels - first, panel->nr), panel->lanes);
}

static size_t panel_offset(const struct winograd_convolution *convolution, size_t first) {
    return saturating_multiply(first, (convolution->depth + 1) * WINOGRAD_POINTS);
}

struct gathered_taps {
    float values[WINOGRAD_TAPS * WINOGRAD_TAPS][PACKED_DEPTH * MOST_WIDE_CHANNELS];
};

static void gather_taps(const struct winograd_convolution *convolution,
                        const struct operand *filter, size_t first, struct range depths,
                        struct gathered_taps *taps) {
    const size_t width = panel_width(convolution, first);
    const size_t count = min_size(convolution->channels - first, width);
    const float *floats = filter->tensor->type == TARSIA_FLOAT32 ? filter->data : NULL;
    for (size_t lane = 0; lane < count; lane++) {
        for (size_t tap = 0; tap < COUNT_OF(taps->values); tap++) {
            const size_t start =
                ((first + lane) * COUNT_OF(taps->values) + tap) * convolution->depth +
                (size_t)depths.begin;
            for (size_t index = 0; index < range_size(depths); index++) {
                taps->values[tap][index * width + lane] =
                    floats != NULL ? floats[start + index] : operand_real(filter, start + index);
            }
        }
    }
}

static void pack_panel(const struct winograd_convolution *convolution,
                       const struct weights *weights, size_t first, float *panel) {
    const size_t width = panel_width(convolution, first);
    const size_t point_stride = (convolution->depth + 1) * width;
    for (size_t point = 0; point < WINOGRAD_POINTS; point++) {
        memset(panel + point * point_stride, 0, width * sizeof(float));
    }
    for (size_t lane = 0;
         weights->bias.tensor != NULL && lane < min_size(convolution->channels - first, width);
         lane++) {
        panel[BIAS_POINT * point_stride + lane] = operand_real(&weights->bias, first + lane);
    }
    struct gathered_taps taps = {0};
    for (size_t depth = 0; depth < convolution->depth; depth += PACKED_DEPTH) {
        const struct range depths = {(int32_t)depth,
                                     (int32_t)min_size(depth + PACKED_DEPTH, convolution->depth)};
        gather_taps(convolution, &weights->filter, first, depths, &taps);
        convolution->transforms->spread_filter(taps.values[0], COUNT_OF(taps.values[0]),
                                               range_size(depths) * width,
                                               panel + (1 + depth) * width, point_stride);
    }
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct winograd_convolution *convolution = parameters;
    const struct weights weights = weights_in_node(&convolution->weights, node);
    for (size_t first = 0; first < convolution->channels; first += convolution->gemm->panel.nr) {
        pack_panel(convolution, &weights, first,
                   (float *)packed + panel_offset(convolution, first));
    }
}

// ---- Running ----

// Scratch holds a pixel of zeros, the input points, the output points of one panel, and a pointer
// for each tile. Points lie an odd number of cache lines apart, so that they share no sets.
struct layout {
    size_t tiles;
    size_t input_stride; // from a point to the next
    size_t output_stride;
    size_t inputs_offset;
    size_t outputs_offset;
    size_t pointers_offset;
    size_t bytes;
};

static size_t odd_lines(size_t bytes) {
    return round_up(bytes, BLOCK_ALIGNMENT) | BLOCK_ALIGNMENT;
}

static struct layout lay_out(const struct winograd_convolution *convolution, size_t block_pixels) {
    struct layout layout = {.tiles = divide_up(block_pixels, TILE_PIXELS)};
    const size_t pixel_bytes = convolution->depth * sizeof(float);
    layout.input_stride = odd_lines(saturating_multiply(layout.tiles, pixel_bytes));
    layout.output_stride = odd_lines(layout.tiles * panel_width(convolution, 0) * sizeof(float));
    layout.inputs_offset = round_up(pixel_bytes, BLOCK_ALIGNMENT);
    layout.outputs_offset = saturating_add(
        layout.inputs_offset, saturating_multiply(layout.input_stride, WINOGRAD_POINTS));
    layout.pointers_offset =
        saturating_add(layout.outputs_offset, layout.output_stride * WINOGRAD_POINTS);
    layout.bytes = saturating_add(layout.pointers_offset, layout.tiles * sizeof(void *));
    return layout;
}

static size_t scratch_bytes(const void *convolution, size_t block_pixels) {
    return lay_out(convolution, block_pixels).bytes;
}

// Some tiles that a window touches, numbered through it in row-major order.
struct block {
    const struct kernel_call *call;
    const struct winograd_convolution *convolution;
    struct layout layout;
    unsigned char *scratch;
    int32_t batch;
    struct range tile_rows;
    struct range tile_columns;
    size_t first;
    size_t count;
};

struct corner {
    int32_t row;
    int32_t column;
};

static struct corner corner_of(const struct block *block, size_t tile) {
    const uint32_t number = (uint32_t)(block->first + tile);
    const uint32_t width = (uint32_t)range_size(block->tile_columns);
    return (struct corner){(block->tile_rows.begin + (int32_t)(number / width)) * WINOGRAD_ROWS,
                           (block->tile_columns.begin + (int32_t)(number % width)) *
                               WINOGRAD_COLUMNS};
}

// Input rows that only outputs outside the window need may not be there, and count as zeros.
static void spread_tile(const struct block *block, size_t tile) {
    const struct spatial_geometry *geometry = &block->convolution->geometry;
    const struct image *input = &block->call->inputs[0];
    const struct range rows = block->call->window.rows;
    const struct range needed =
        range_intersect((struct range){rows.begin - geometry->rows.pad_before,
                                       rows.end + WINOGRAD_TAPS - 1 - geometry->rows.pad_before},
                        (struct range){0, geometry->rows.input_size});
    const struct corner corner = corner_of(block, tile);
    struct winograd_inputs inputs;
    inputs.channel_count = block->convolution->depth;
    inputs.points =
        (float *)(block->scratch + block->layout.inputs_offset) + tile * inputs.channel_count;
    inputs.point_stride = block->layout.input_stride;
    for (int32_t down = 0; down < WINOGRAD_INPUT_ROWS; down++) {
        const int32_t row = corner.row + down - geometry->rows.pad_before;
        const unsigned char *pixels =
            range_contains(needed, row) ? image_row(input, block->batch, row) : NULL;
        for (int32_t along = 0; along < WINOGRAD_INPUT_COLUMNS; along++) {
            const int32_t column = corner.column + along - geometry->columns.pad_before;
            const bool is_inside =
                pixels != NULL && column >= 0 && column < geometry->columns.input_size;
            inputs.pixels[down][along] =
                (const void *)(is_inside ? pixels + (size_t)column * input->pixel_stride
                                         : block->scratch);
        }
    }
    block->convolution->transforms->spread(&inputs);
}

static void collect_tile(const struct block *block, size_t tile, struct range channels) {
    const struct kernel_call *call = block->call;
    const struct corner corner = corner_of(block, tile);
    struct winograd_outputs outputs;
    outputs.points = (const float *)(block->scratch + block->layout.outputs_offset) +
                     tile * panel_width(block->convolution, (size_t)channels.begin);
    outputs.point_stride = block->layout.output_stride;
    outputs.channel_count = range_size(channels);
    outputs.coding = block->convolution->coding;
    for (int32_t down = 0; down < WINOGRAD_ROWS; down++) {
        const int32_t row = corner.row + down;
        unsigned char *pixels =
            range_contains(call->window.rows, row)
                ? image_element(&call->output, block->batch, row, call->window.columns.begin,
                                (size_t)channels.begin * sizeof(float))
                : NULL;
        for (int32_t along = 0; along < WINOGRAD_COLUMNS; along++) {
            const int32_t column = corner.column + along;
            const size_t offset =
                (size_t)(column - call->window.columns.begin) * call->output.pixel_stride;
            outputs.pixels[down][along] =
                pixels != NULL && range_contains(call->window.columns, column)
                    ? (void *)(pixels + offset)
                    : NULL;
        }
    }
    block->convolution->transforms->collect(&outputs);
}

static void multiply_points(const struct block *block, size_t first_channel) {
    const struct winograd_convolution *convolution = block->convolution;
    const struct layout *layout = &block->layout;
    const size_t width = panel_width(convolution, first_channel);
    const unsigned char **pointers = (void *)(block->scratch + layout->pointers_offset);
    const struct gathered_pixels tiles = {pointers, layout->tiles,      block->count,
                                          1,        convolution->depth, 0};
    const float *panel =
        (const float *)block->call->packed + panel_offset(convolution, first_channel);
    struct panel_output output = {block->scratch + layout->outputs_offset, width * sizeof(float),
                                  width, .coding = {-INFINITY, INFINITY, 0}};
    for (size_t point = 0; point < WINOGRAD_POINTS; point++) {
        const unsigned char *inputs =
            block->scratch + layout->inputs_offset + point * layout->input_stride;
        for (size_t tile = 0; tile < tiles.pixel_count; tile++) {
            pointers[tile] = inputs + tile * tiles.segment_length * sizeof(float);
        }
        convolution->gemm->multiply(&tiles, panel, &output);
        panel += (convolution->depth + 1) * width;
        output.data += layout->output_stride;
    }
}

static void run_block(const struct block *block) {
    const struct range channels = block->call->window.channels;
    const int32_t step = (int32_t)block->convolution->gemm->panel.nr;
    for (size_t tile = 0; tile < block->count; tile++) {
        spread_tile(block, tile);
    }
    for (int32_t first = channels.begin; first < channels.end;) {
        const struct range panel = {first, (int32_t)min_int((int64_t)first + step, channels.end)};
        multiply_points(block, (size_t)first);
        for (size_t tile = 0; tile < block->count; tile++) {
            collect_tile(block, tile, panel);
        }
        first = panel.end;
    }
}

static struct range tiles_over(struct range positions, int32_t size) {
    return (struct range){positions.begin / size, (positions.end - 1) / size + 1};
}

static void run(const struct kernel_call *call) {
    const struct window *window = &call->window;
    struct block block = {
        .call = call,
        .convolution = call->parameters,
        .layout = lay_out(call->parameters, call->block_pixels),
        .scratch = call->scratch,
        .tile_rows = tiles_over(window->rows, WINOGRAD_ROWS),
        .tile_columns = tiles_over(window->columns, WINOGRAD_COLUMNS),
    };
    const size_t tiles = range_size(block.tile_rows) * range_size(block.tile_columns);
    const size_t most = block.layout.tiles;
    memset(call->scratch, 0, block.layout.inputs_offset);
    for (block.batch = window->batches.begin; block.batch < window->batches.end; block.batch++) {
        for (block.first = 0; block.first < tiles; block.first += block.count) {
            // The last two blocks share their tiles, since a very short one would be inefficient.
            const size_t left = tiles - block.first;
            block.count = left > most && left < most + most / 2 ? left / 2 : min_size(left, most);
            run_block(&block);
        }
    }
}

// ---- Preparing ----

static size_t tile_count(const struct spatial_geometry *geometry) {
    return divide_up((size_t)geometry->rows.output_size, WINOGRAD_ROWS) *
           divide_up((size_t)geometry->columns.output_size, WINOGRAD_COLUMNS);
}

static bool suits_axis(const struct axis_geometry *axis) {
    return axis->filter_size == WINOGRAD_TAPS && axis->stride == 1 && axis->dilation == 1;
}

static bool suits(const struct cpu_request *request,
                  const struct winograd_convolution *convolution) {
    const struct spatial_geometry *geometry = &convolution->geometry;
    const tarsia_tensor *filter = convolution->weights.filter.tensor;
    const size_t pixels =
        (size_t)geometry->rows.output_size * (size_t)geometry->columns.output_size;
    const size_t tiles = tile_count(geometry);
    return neuron_kind_of(request->input, filter) == NEURON_REAL &&
           !request->leaves_weights_unpacked && weights_are_constant(&convolution->weights) &&
           suits_axis(&geometry->rows) && suits_axis(&geometry->columns) &&
           (size_t)filter->shape.dimensions[3] == convolution->depth &&
           min_size(convolution->depth, convolution->channels) >= LEAST_CHANNELS &&
           tiles >= LEAST_TILES && 3 * pixels >= (size_t)2 * TILE_PIXELS * tiles;
}

static void estimate_cycles(const struct cpu_request *request,
                            const struct winograd_convolution *convolution, struct kernel *kernel) {
    const struct panel_shape *panel = &convolution->gemm->panel;
    const uint64_t tiles =
        tile_count(&convolution->geometry) * (size_t)request->output->shape.dimensions[0];
    const uint64_t vectors = divide_up(convolution->channels, panel->lanes);
    const uint64_t products = vectors * WINOGRAD_POINTS * (convolution->depth / 2 + 2);
    kernel->cycles = tiles * (divide_up(convolution->depth, panel->lanes) * SPREAD_CYCLES +
                              products + vectors * COLLECT_CYCLES);
    // A block's last register tile is short by about two tiles.
    kernel->block_cycles = 2 * products + divide_up(convolution->channels, panel->nr) *
                                              WINOGRAD_POINTS * POINT_CALL_CYCLES;
}

tarsia_status prepare_winograd(const struct cpu_request *request, struct kernel *kernel,
                               tarsia_error *error) {
    const struct spatial_attributes *attributes = request->node->attributes;
    struct winograd_convolution convolution = {
        .transforms = request->microkernels.winograd,
        .gemm = request->microkernels.float_gemm,
        .geometry = spatial_geometry(request->node),
        .weights = weights_of(request->node),
        .depth = (size_t)request->input->shape.dimensions[3],
        .channels = (size_t)request->output->shape.dimensions[3],
    };
    if (!suits(request, &convolution)) {
        return TARSIA_OK;
    }
    convolution.coding = weights_output_coding(&convolution.weights, attributes->activation);
    const size_t channels = round_up(convolution.channels, convolution.gemm->panel.lanes);
    kernel->name = convolution.transforms->name;
    kernel->run_window = run;
    kernel->packing = weights_packing(&convolution.weights, kernel->name, 0);
    kernel->packing.bytes =
        saturating_multiply(panel_offset(&convolution, channels), sizeof(float));
    kernel->packing.pack = pack;
    kernel->channel_step = (int32_t)convolution.gemm->panel.nr;
    kernel->pairs_rows = true;
    kernel->prefers_channel_split =
        tile_count(&convolution.geometry) < (size_t)2 * LARGE_BLOCK_TILES &&
        kernel->packing.bytes > CACHED_WEIGHT_BYTES;
    kernel->block_pixels =
        (size_t)TILE_PIXELS *
        (kernel->packing.bytes <= CACHED_WEIGHT_BYTES ? SMALL_BLOCK_TILES : LARGE_BLOCK_TILES);
    kernel->block_scratch_bytes = scratch_bytes;
    estimate_cycles(request, &convolution, kernel);
    return keep_parameters(request, &convolution, sizeof(convolution), kernel, error);
}
