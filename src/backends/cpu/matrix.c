#include "backends/cpu/matrix.h"

#include "base/allocator.h"

enum {
    // A multiple of every tile's rows, and enough to spread the cost of starting a block.
    BLOCK_PIXELS = 96,
    // Weights that outgrow the second-level cache come from afar once for each block, so their
    // blocks may take more room.
    CACHED_WEIGHT_BYTES = 256 * 1024,
    // Weights that are not constant are packed anew for each block.
    RUN_TIME_BLOCK_PIXELS = 192,
    // Operand rows are read once for each panel, so they must stay in a near cache.
    SMALL_OPERAND_BYTES = 16 * 1024,
    LARGE_OPERAND_BYTES = 128 * 1024,
    // A slice of weights may be twice this share of the cache, and is there with the next and with
    // the block's inputs.
    SLICES_IN_CACHE = 8,
    LEAST_SLICE_DEPTH = 16,
    BLOCK_START_CYCLES = 100,
    PACKING_CYCLES_PER_VECTOR = 6, // of float32 weights
    // Up to here a sum of products of bytes fits 32 bits. Only 8-bit results may wrap.
    DEEPEST_EXACT_SUM = 65536,
};

static size_t choose_block_pixels(const struct matrix_product *product) {
    const bool is_cached =
        !product->is_unpacked && matrix_group_offset(product, 1) <= CACHED_WEIGHT_BYTES;
    size_t pixels = weights_are_constant(&product->weights) ? BLOCK_PIXELS : RUN_TIME_BLOCK_PIXELS;
    if (product->integer_gemm != NULL) {
        const size_t room = (is_cached ? SMALL_OPERAND_BYTES : LARGE_OPERAND_BYTES) /
                            (product->mode == PRODUCT_WIDE ? 2 : 1);
        const size_t mr = product->integer_gemm->mr;
        const size_t fitting = room / max_size(product->operand_stride, 1) / mr;
        pixels = min_size(pixels, max_size(fitting, 1) * mr);
    }
    return pixels;
}

static void choose_float_gemm(const struct cpu_request *request, struct matrix_product *product) {
    product->float_gemm = request->microkernels.float_gemm;
    product->float_moves = request->microkernels.float_moves;
    product->panel = product->float_gemm->panel;
    product->packed_depth = product->depth;
    product->slice_depth =
        max_size(request->cache_bytes / SLICES_IN_CACHE / sizeof(float) / product->panel.nr,
                 LEAST_SLICE_DEPTH);
    product->packed_channel_bytes = saturating_multiply(product->depth + 1, sizeof(float));
}

// Each row of the filter becomes a segment of its own.
static void choose_strips(struct matrix_product *product) {
    const size_t height = (size_t)product->gatherer.geometry.rows.filter_size;
    product->layout.run_length = product->depth / height;
    product->layout.row_step = product->layout.run_length * product->layout.depth_step;
    product->segment_depth = round_up(product->layout.run_length, product->integer_gemm->kr);
    product->packed_depth = height * product->segment_depth;
    product->block_depth = product->packed_depth;
    product->packed_channel_bytes = product->packed_depth + INTEGER_HEADER_BYTES;
    product->operand_stride = 0;
}

static void choose_integer_gemm(const struct cpu_request *request, struct matrix_product *product) {
    const struct integer_gemm *gemm = request->microkernels.integer_gemm;
    const struct weights *weights = &product->weights;
    const size_t block_size = (size_t)weights->filter.tensor->blocks.size;
    product->integer_gemm = gemm;
    product->mixed = request->microkernels.mixed;
    product->panel = gemm->panel;
    product->packed_depth = round_up(product->depth, gemm->kr);
    product->block_depth = block_size != 0 ? block_size : product->packed_depth;
    product->packed_channel_bytes =
        product->packed_depth + product->packed_depth / product->block_depth * INTEGER_HEADER_BYTES;
    product->operand_flip =
        (weights->input->type == TARSIA_INT8) == gemm->operands_are_signed ? 0 : 0x80;
    product->operand_stride = saturating_multiply(product->packed_depth, gemm->operand_bytes);
    if (is_8_bit(weights->input->type)) {
        product->gatherer.padding_byte = (uint8_t)encoding_of(weights->input).zero_point;
    }
    if (product->mode != PRODUCT_BYTES) {
        product->packed_channel_bytes +=
            product->mode == PRODUCT_WIDE ? 2 * sizeof(double) : sizeof(float);
        return;
    }
    product->weight_zero_point =
        encoding_of(weights->filter.tensor).zero_point - weights_flip(weights);
    if (product->weight_zero_point != 0) {
        product->operand_stride = round_up(product->operand_stride, BLOCK_ALIGNMENT);
    }
    if (block_size == 0 && matrix_suits_strips(product)) {
        choose_strips(product);
    }
}

static bool choose_mode(const struct cpu_request *request, struct matrix_product *product) {
    const tarsia_tensor *input = product->weights.input;
    const tarsia_tensor *filter = product->weights.filter.tensor;
    const enum neuron_kind kind = neuron_kind_of(input, filter);
    const bool widens =
        input->type == TARSIA_INT8 && product->weights.output->type == TARSIA_FLOAT32;
    if (kind == NEURON_REAL || (is_8_bit(input->type) && !widens)) {
        product->mode = kind == NEURON_REAL ? PRODUCT_FLOATS : PRODUCT_BYTES;
        return product->weights.output->type == input->type;
    }
    product->mode = kind == NEURON_HYBRID || widens ? PRODUCT_HYBRID : PRODUCT_WIDE;
    return product->depth <= DEEPEST_EXACT_SUM && filter->type != TARSIA_INT16 &&
           (size_t)filter->blocks.size % request->microkernels.integer_gemm->kr == 0 &&
           encoding_of(filter).zero_point == 0 &&
           (product->mode == PRODUCT_HYBRID || encoding_of(input).zero_point == 0);
}

bool matrix_plan(const struct cpu_request *request, struct matrix_product *product) {
    if (!choose_mode(request, product)) {
        return false;
    }
    product->group_channels = (size_t)product->output.channels / product->groups;
    product->gatherer.element_bytes = tarsia_type_bytes(product->weights.input->type);
    product->output_coding = weights_output_coding(&product->weights, product->activation);
    if (product->mode == PRODUCT_FLOATS) {
        choose_float_gemm(request, product);
    } else {
        choose_integer_gemm(request, product);
    }
    product->is_unpacked =
        request->leaves_weights_unpacked || !weights_are_constant(&product->weights);
    gatherer_finish(&product->gatherer, product->groups == 1);
    return true;
}

static void estimate_cycles(const struct cpu_request *request, const struct matrix_product *product,
                            struct kernel *kernel) {
    const struct integer_gemm *gemm = product->integer_gemm;
    const uint64_t steps = gemm != NULL ? product->packed_depth / gemm->kr : product->depth;
    // Two multiply-adds a cycle, and about six cycles to finish and store a vector.
    const uint64_t row_cycles = steps / 2 + (gemm != NULL ? steps / 8 : 0) + 6;
    const uint64_t vector_cycles = product->mode == PRODUCT_WIDE ? 2 * row_cycles : row_cycles;
    kernel->cycles = streaming_cycles(request, vector_cycles);
    // A block's first tile waits for each panel, and its last is short: about half a pixel.
    const uint64_t vectors =
        product->groups * divide_up(product->group_channels, product->panel.lanes);
    kernel->block_cycles = vectors * vector_cycles / 2 + BLOCK_START_CYCLES;
    if (product->is_unpacked && product->weights.filter.tensor->type == TARSIA_FLOAT32) {
        kernel->block_cycles += PACKING_CYCLES_PER_VECTOR * product->depth * vectors;
    } else if (product->is_unpacked) {
        kernel->block_cycles +=
            (uint64_t)PACKING_CYCLES_PER_WEIGHT * product->depth * (size_t)product->output.channels;
    }
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct matrix_product *product = parameters;
    const struct matrix_source source = {weights_in_node(&product->weights, node), 0};
    matrix_pack_all(product, &source, packed);
}

static void run(const struct kernel_call *call) {
    const struct matrix_product *product = call->parameters;
    const struct matrix_source source = {weights_in_run(&product->weights, call), 0};
    matrix_multiply(call, &source);
}

void matrix_describe(const struct cpu_request *request, const struct matrix_product *product,
                     struct kernel *kernel) {
    kernel->name = product->float_gemm ? product->float_gemm->name : product->integer_gemm->name;
    kernel->run_window = run;
    kernel->block_pixels = choose_block_pixels(product);
    kernel->block_scratch_bytes = matrix_scratch_bytes;
    const bool has_strips = product->segment_depth != 0;
    const uint64_t layout =
        4 * product->groups + (has_strips ? 2 : 0) + (product->layout.depth_step != 1);
    kernel->packing = weights_packing(&product->weights, kernel->name, layout);
    const size_t packed_bytes = matrix_group_offset(product, product->groups);
    kernel->packing.bytes = product->is_unpacked ? 0 : packed_bytes;
    kernel->packing.pack = pack;
    kernel->channel_step =
        (int32_t)(product->groups == 1 ? product->panel.nr : product->group_channels);
    kernel->prefers_channel_split =
        product->is_unpacked || packed_bytes > 2 * tarsia_tensor_bytes(product->weights.input);
    kernel->needs_dense_input = product->reshapes_input || has_strips ||
                                product->gatherer.taps_per_segment > 1 ||
                                !weights_are_constant(&product->weights);
    estimate_cycles(request, product, kernel);
}

static tarsia_status prepare_product(const struct cpu_request *request,
                                     struct matrix_product *product, struct kernel *kernel,
                                     tarsia_error *error) {
    if (!matrix_plan(request, product)) {
        return TARSIA_OK;
    }
    matrix_describe(request, product, kernel);
    return keep_parameters(request, product, sizeof(*product), kernel, error);
}

// Of a filter whose channels are on its first axis, or its last.
static struct filter_layout plain_layout(size_t channels, size_t depth, bool has_channels_last) {
    return (struct filter_layout){
        .channel_step = has_channels_last ? 1 : depth,
        .depth_step = has_channels_last ? channels : 1,
        .run_length = depth,
        .runs_per_row = 1,
    };
}

// Also takes a depthwise convolution, as one with a group for each input channel.
tarsia_status prepare_convolution(const struct cpu_request *request, struct kernel *kernel,
                                  tarsia_error *error) {
    const struct spatial_attributes *attributes = request->node->attributes;
    const int32_t *filter = request->node->inputs[1].tensor->shape.dimensions;
    const bool is_depthwise = request->descriptor == &operator_depthwise_conv_2d;
    const size_t tap_length = is_depthwise ? 1 : (size_t)filter[3];
    struct matrix_product product = {
        .gatherer = {.geometry = spatial_geometry(request->node), .tap_length = tap_length},
        .weights = weights_of(request->node),
        .groups = (size_t)request->input->shape.dimensions[3] / tap_length,
        .depth = (size_t)filter[1] * (size_t)filter[2] * tap_length,
        .output = extent_of(&request->output->shape),
        .activation = attributes->activation,
        .is_convolution = true,
    };
    product.layout = plain_layout((size_t)product.output.channels, product.depth, is_depthwise);
    return prepare_product(request, &product, kernel, error);
}

static struct axis_geometry pointwise_axis(int32_t size) {
    return (struct axis_geometry){
        .input_size = size, .output_size = size, .filter_size = 1, .stride = 1, .dilation = 1};
}

struct matrix_product matrix_of_rows(const struct cpu_request *request, struct extent output,
                                     size_t depth, bool has_channels_last) {
    return (struct matrix_product){
        .gatherer.geometry = {pointwise_axis(output.rows), pointwise_axis(output.columns)},
        .gatherer.tap_length = depth,
        .weights = weights_of(request->node),
        .layout = plain_layout((size_t)output.channels, depth, has_channels_last),
        .groups = 1,
        .depth = depth,
        .output = output,
        .reshapes_input = true,
    };
}

tarsia_status prepare_fully_connected(const struct cpu_request *request, struct kernel *kernel,
                                      tarsia_error *error) {
    const struct fully_connected_attributes *attributes = request->node->attributes;
    const tarsia_tensor *filter = request->node->inputs[1].tensor;
    struct matrix_product product = matrix_of_rows(request, extent_of(&request->output->shape),
                                                   (size_t)filter->shape.dimensions[1], false);
    product.activation = attributes->activation;
    product.is_symmetric = !attributes->asymmetric_inputs && filter->blocks.size == 0;
    return prepare_product(request, &product, kernel, error);
}
