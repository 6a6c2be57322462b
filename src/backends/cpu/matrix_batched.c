// batch_matmul, a matrix at a time. Each row of the output's image is one product.
#include <string.h>

#include "backends/cpu/matrix.h"
#include "backends/cpu/training_microkernels.h"
#include "base/allocator.h"
#include "base/compiler.h"
#include "graph/shape.h"
#include "ops/products.h"

struct batched_product {
    struct matrix_product product;
    const struct operator_call *node;
    size_t right_count;
    struct extent output;
    bool transposes_left;
    const struct float_moves *moves;
};

static size_t right_elements(const struct matrix_product *product) {
    return product->depth * product->group_channels;
}

static void pack(const void *parameters, const struct operator_call *node, void *packed) {
    const struct batched_product *batched = parameters;
    struct matrix_source source = {weights_in_node(&batched->product.weights, node), 0};
    for (size_t matrix = 0; matrix < batched->right_count; matrix++) {
        packed = matrix_pack_all(&batched->product, &source, packed);
        source.first += right_elements(&batched->product);
    }
}

// A block of the left matrix, transposed, follows the product's own scratch.
static size_t transposed_offset(const struct batched_product *batched, size_t block_pixels) {
    return round_up(matrix_scratch_bytes(&batched->product, block_pixels), BLOCK_ALIGNMENT);
}

static size_t row_bytes(const struct matrix_product *product) {
    return product->depth * product->gatherer.element_bytes;
}

static size_t scratch_bytes(const void *parameters, size_t block_pixels) {
    const struct batched_product *batched = parameters;
    const size_t rows = batched->transposes_left ? block_pixels : 0;
    return saturating_add(transposed_offset(batched, block_pixels),
                          saturating_multiply(rows, row_bytes(&batched->product)));
}

static ALWAYS_INLINE void transpose_elements(const struct matrix_product *product,
                                             const unsigned char *source, size_t count,
                                             unsigned char *rows, size_t bytes) {
    const size_t depth = product->depth;
    const size_t step = (size_t)product->output.columns;
    for (size_t row = 0; row < count; row++) {
        for (size_t index = 0; index < depth; index++) {
            memcpy(rows + (row * depth + index) * bytes, source + (index * step + row) * bytes,
                   bytes);
        }
    }
}

// The rows of the left matrix from `first` on, as the call's window needs them.
static unsigned char *find_rows(const struct batched_product *batched,
                                const struct kernel_call *call, unsigned char *left, size_t first) {
    const struct matrix_product *product = &batched->product;
    const size_t bytes = product->gatherer.element_bytes;
    if (!batched->transposes_left) {
        return left + first * row_bytes(product);
    }
    unsigned char *rows =
        (unsigned char *)call->scratch + transposed_offset(batched, call->block_pixels);
    const size_t count = range_size(call->window.columns);
    if (bytes == sizeof(float)) {
        batched->moves->transpose(
            &(struct float_rows){left + first * bytes, (size_t)product->output.columns * bytes,
                                 rows, row_bytes(product), product->depth, count});
    } else if (bytes == sizeof(int16_t)) {
        transpose_elements(product, left + first * bytes, count, rows, sizeof(int16_t));
    } else {
        transpose_elements(product, left + first * bytes, count, rows, 1);
    }
    return rows;
}

// Of input 0 or 1. One with the output's batches may be in a line buffer, and any other is whole.
static unsigned char *find_matrix(const struct kernel_call *call, size_t input, int32_t batch,
                                  int32_t row) {
    const struct batched_product *batched = call->parameters;
    const struct image *image = &call->inputs[input];
    const struct extent extent = extent_of(&batched->node->inputs[input].tensor->shape);
    if (extent.batches == batched->output.batches) {
        return image_row(image, batch, extent.rows == 1 ? 0 : row);
    }
    const size_t matrix = (size_t)batch * (size_t)batched->output.rows + (size_t)row;
    return image->data + matmul_source(batched->node, input, matrix) * image->row_stride;
}

static void run_matrix(const struct kernel_call *call, int32_t batch, int32_t row) {
    const struct batched_product *batched = call->parameters;
    const struct matrix_product *product = &batched->product;
    const size_t matrix = (size_t)batch * (size_t)batched->output.rows + (size_t)row;
    const size_t right = matmul_source(batched->node, 1, matrix);
    struct matrix_source source = {product->weights, right * right_elements(product)};
    if (!weights_are_constant(&product->weights)) {
        source.weights.filter.data = find_matrix(call, 1, batch, row);
        source.first = 0;
    }
    unsigned char *left = find_matrix(call, 0, batch, row);
    const size_t channel_bytes = (size_t)call->window.channels.begin * matrix_result_bytes(product);
    struct image input = {0};
    struct kernel_call part = *call;
    part.parameters = product;
    part.inputs = &input;
    part.window = (struct window){{0, 1}, {0, 1}, {0, 0}, call->window.channels};
    if (!product->is_unpacked) {
        part.packed = (const unsigned char *)call->packed + matrix_group_offset(product, right);
    }
    const struct range columns = call->window.columns;
    const int64_t most = batched->transposes_left ? (int64_t)call->block_pixels : INT32_MAX;
    for (int32_t first = columns.begin; first < columns.end; first += part.window.columns.end) {
        part.window.columns.end = (int32_t)min_int(columns.end - first, most);
        part.output = (struct image){
            .data = image_element(&call->output, batch, row, first, channel_bytes),
            .pixel_stride = call->output.pixel_stride,
            .first_byte = channel_bytes,
        };
        input.data = find_rows(batched, &part, left, (size_t)first);
        matrix_multiply(&part, &source);
    }
}

static void run(const struct kernel_call *call) {
    const struct window *window = &call->window;
    for (int32_t batch = window->batches.begin; batch < window->batches.end; batch++) {
        for (int32_t row = window->rows.begin; row < window->rows.end; row++) {
            run_matrix(call, batch, row);
        }
    }
}

tarsia_status prepare_batch_matmul(const struct cpu_request *request, struct kernel *kernel,
                                   tarsia_error *error) {
    const struct batch_matmul_attributes *attributes = request->node->attributes;
    const tarsia_shape *right = &request->node->inputs[1].tensor->shape;
    const size_t depth =
        (size_t)right->dimensions[right->rank - (attributes->transpose_right ? 1 : 2)];
    const struct extent output = extent_of(&request->output->shape);
    struct batched_product batched = {
        .node = request->node,
        .right_count = shape_product(right, 0, right->rank - 2),
        .output = output,
        .transposes_left = attributes->transpose_left,
        .moves = request->microkernels.float_moves,
    };
    // With one right matrix it is a fully connected layer, whose blocks run on through the batch.
    const bool is_single = batched.right_count == 1 && !batched.transposes_left;
    const struct extent matrix = {1, 1, output.columns, output.channels};
    struct matrix_product *product = &batched.product;
    *product =
        matrix_of_rows(request, is_single ? output : matrix, depth, !attributes->transpose_right);
    product->is_symmetric = !attributes->asymmetric_inputs;
    product->reshapes_input = !is_single;
    if (!matrix_plan(request, product)) {
        return TARSIA_OK;
    }
    matrix_describe(request, product, kernel);
    if (is_single) {
        return keep_parameters(request, product, sizeof(*product), kernel, error);
    }
    kernel->run_window = run;
    kernel->block_scratch_bytes = scratch_bytes;
    kernel->packing.bytes = saturating_multiply(kernel->packing.bytes, batched.right_count);
    kernel->packing.pack = pack;
    kernel->prefers_channel_split &= output.batches == 1 && output.rows == 1;
    return keep_parameters(request, &batched, sizeof(batched), kernel, error);
}
