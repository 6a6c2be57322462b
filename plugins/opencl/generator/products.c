// Convolutions and matrix products.
#include "roots.h"
#include "walk.h"

enum {
    // 32 sums, 16 inputs and 16 weights fit the 64 to 128 registers that keep a GPU busy.
    TILE_PIXELS = 4,
    TILE_VECTORS = 2,
    // Eight float4 are the 128 bytes that a GPU fetches at once.
    MOST_LANES = 8,
    // A compute unit needs some hundreds of items to hide the latency of memory.
    ITEMS_FOR_A_UNIT = 256,
    SPLITS = 8,
    // With fewer than four steps each, splits spend more on joining their sums than on making them.
    LEAST_SPLIT_DEPTH = 4 * 4 * SPLITS,
};

struct product {
    const tarsia_backend_operand *input;
    const tarsia_backend_operand *filter;
    const tarsia_backend_operand *bias; // may be NULL
    struct panels panels;               // all but the width
    int64_t pixels;
    int64_t phases;
    bool is_pointwise; // pixel n reads only the input's pixel n
    bool is_transposed;
};

static void add_product(struct recipe *recipe, const tarsia_backend_node *node,
                        struct product product) {
    const struct target *target = recipe->target;
    struct panels *panels = &product.panels;
    const int32_t tile_pixels = product.pixels >= TILE_PIXELS ? TILE_PIXELS : 1;
    const int32_t tile_vectors = panels->outputs > 4 ? TILE_VECTORS : 1;
    const int64_t tiles_across = divide_up(divide_up(panels->outputs, 4), tile_vectors);
    const int64_t panel_count = divide_up(tiles_across, MOST_LANES);
    const int64_t lanes = divide_up(tiles_across, panel_count);
    const int64_t tiles = divide_up(product.pixels, tile_pixels) * lanes;
    const int64_t parts = panels->groups * product.phases;
    const bool is_split =
        tiles * panel_count * parts < (int64_t)target->compute_units * ITEMS_FOR_A_UNIT &&
        panels->depth >= LEAST_SPLIT_DEPTH;
    const int32_t splits = is_split ? (int32_t)least_of(SPLITS, target->group_size) : 1;
    panels->width = (int32_t)lanes * tile_vectors * 4;

    recipe->body = BODY_CONVOLUTION;
    recipe->form.is_whole = panels->outputs % 4 == 0;
    recipe->items[0] = tiles * splits;
    recipe->items[1] = divide_up(panels->outputs, panels->width);
    recipe->items[2] = parts;
    define(recipe, "PIXELS", tile_pixels);
    define(recipe, "VECTORS", tile_vectors);
    define(recipe, "SPLITS", splits);
    define(recipe, "POINTWISE", product.is_pointwise);
    define(recipe, "TRANSPOSED", product.is_transposed);
    add_operand(recipe, "input", product.input, access_of_runs(panels->depth));
    add_weights(recipe, "filter", product.filter, panels);
    add_column_values(recipe, "bias", product.bias, 0);
    add_bounds(recipe, node);
    add_integer(recipe, "pixels", product.pixels);
    add_integer(recipe, "lanes", lanes);
    add_integer(recipe, "depth", panels->depth);
    add_integer(recipe, "input_channels", (int64_t)panels->depth * panels->groups);
    add_integer(recipe, "group_outputs", panels->outputs);
}

// ---- Images ----

static struct panels panels_of_filter(const tarsia_shape *filter, int32_t groups) {
    return (struct panels){
        .groups = groups,
        .outputs = filter->dimensions[0] / groups,
        .taps = shape_product(filter, 1, filter->rank - 1),
        .depth = axis_from_end(filter, 1),
        .output_step = shape_stride(filter, 0),
        .depth_step = 1,
    };
}

void root_convolution(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *filter = input_shape(node, 1);
    const tarsia_shape *output = output_shape(node);
    const struct window window = window_of(node, input, filter, output);
    struct product product = {
        .input = &node->inputs[0],
        .filter = &node->inputs[1],
        .bias = &node->inputs[2],
        .panels = panels_of_filter(filter, input->dimensions[3] / filter->dimensions[3]),
        .pixels = recipe->form.rows,
        .phases = 1,
        .is_pointwise = true,
    };
    for (size_t axis = 0; axis < 2; axis++) {
        product.is_pointwise &= window.filter[axis] == 1 && window.stride[axis] == 1 &&
                                input->dimensions[1 + axis] == output->dimensions[1 + axis];
    }
    add_product(recipe, node, product);
    if (!product.is_pointwise) {
        add_window(recipe, &window, input, output);
        add_integer(recipe, "grid_height", output->dimensions[1]);
        add_integer(recipe, "grid_width", output->dimensions[2]);
    }
}

// What is cut off the start of an axis of the full output. With a stated shape, that is what a
// convolution of the output would be padded by.
static int32_t transposed_padding(const tarsia_backend_node *node, const struct window *window,
                                  size_t axis) {
    const int64_t stride = window->stride[axis];
    const int64_t filter = window->filter[axis];
    const int64_t size = output_shape(node)->dimensions[1 + axis];
    const int64_t positions =
        is_operator(node, "transpose_conv")
            ? (size + stride - (has_choice(node, "padding", "same") ? 1 : filter)) / stride
            : input_shape(node, 0)->dimensions[1 + axis];
    return (int32_t)(most_of((positions - 1) * stride + filter - size, 0) / 2);
}

void root_transposed_convolution(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_backend_operand *image =
        &node->inputs[is_operator(node, "transpose_conv") ? 2 : 0];
    const tarsia_shape *input = &image->tensor->shape;
    const tarsia_shape *filter = input_shape(node, 1);
    const tarsia_shape *output = output_shape(node);
    struct window window = window_of(node, input, filter, output);
    int64_t grid[2];
    int64_t phases[2];
    for (size_t axis = 0; axis < 2; axis++) {
        const int32_t size = output->dimensions[1 + axis];
        grid[axis] = divide_up(size, window.stride[axis]);
        phases[axis] = least_of(size, window.stride[axis]);
        if (!has_choice(node, "padding", "explicit")) {
            window.pad[axis] = transposed_padding(node, &window, axis);
        }
    }
    const struct product product = {
        .input = image,
        .filter = &node->inputs[1],
        .bias = &node->inputs[node->input_count - 1],
        .panels = panels_of_filter(filter, 1),
        .pixels = output->dimensions[0] * grid[0] * grid[1],
        .phases = phases[0] * phases[1],
        .is_transposed = true,
    };
    add_product(recipe, node, product);
    add_window(recipe, &window, input, output);
    add_integer(recipe, "grid_height", grid[0]);
    add_integer(recipe, "grid_width", grid[1]);
    add_integer(recipe, "phases_across", phases[1]);
}

// ---- Matrices ----

struct matrices {
    const tarsia_backend_operand *bias; // may be NULL
    bool transposes_left;
    bool transposes_right;
    int32_t height;
    int32_t depth;
    struct walk left_matrices;
    struct walk right_matrices;
};

// One constant matrix on the right is a pointwise convolution.
static void add_constant_product(struct recipe *recipe, const tarsia_backend_node *node,
                                 const struct matrices *matrices) {
    const int32_t columns = recipe->form.columns;
    const struct product product = {
        .input = &node->inputs[0],
        .filter = &node->inputs[1],
        .bias = matrices->bias,
        .panels = {.groups = 1,
                   .outputs = columns,
                   .taps = 1,
                   .depth = matrices->depth,
                   .output_step = matrices->transposes_right ? matrices->depth : 1,
                   .depth_step = matrices->transposes_right ? 1 : columns},
        .pixels = recipe->form.rows,
        .phases = 1,
        .is_pointwise = true,
    };
    add_product(recipe, node, product);
}

static void add_matrices(struct recipe *recipe, const tarsia_backend_node *node,
                         const struct matrices *matrices) {
    const tarsia_shape *right = input_shape(node, 1);
    if (is_constant(&node->inputs[1]) && !matrices->transposes_left &&
        shape_product(right, 0, right->rank - 2) == 1) {
        add_constant_product(recipe, node, matrices);
        return;
    }
    recipe->body = BODY_MATRIX_PRODUCT;
    cover_rows(recipe, divide_up(matrices->height, 4));
    recipe->items[1] = recipe->form.rows / matrices->height;
    define(recipe, "TRANSPOSE_LEFT", matrices->transposes_left);
    define(recipe, "TRANSPOSE_RIGHT", matrices->transposes_right);
    add_operand(recipe, "left", &node->inputs[0],
                access_of_runs(matrices->transposes_left ? matrices->height : matrices->depth));
    add_weights(recipe, "right", &node->inputs[1], NULL);
    add_column_values(recipe, "bias", matrices->bias, 0);
    add_walk(recipe, "left_matrix", &matrices->left_matrices);
    add_walk(recipe, "right_matrix", &matrices->right_matrices);
    add_bounds(recipe, node);
    add_integer(recipe, "height", matrices->height);
    add_integer(recipe, "depth", matrices->depth);
}

void root_fully_connected(struct recipe *recipe, const tarsia_backend_node *node) {
    const struct matrices matrices = {
        .bias = &node->inputs[2],
        .transposes_right = true,
        .height = recipe->form.rows,
        .depth = input_shape(node, 1)->dimensions[1],
    };
    add_matrices(recipe, node, &matrices);
}

void root_batch_matmul(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *output = output_shape(node);
    const bool transposes_left = integer_attribute(node, "transpose_left") != 0;
    const struct matrices matrices = {
        .transposes_left = transposes_left,
        .transposes_right = integer_attribute(node, "transpose_right") != 0,
        .height = axis_from_end(output, 2),
        .depth = axis_from_end(input_shape(node, 0), transposes_left ? 2 : 1),
        .left_matrices = broadcast_walk(input_shape(node, 0), output, output->rank - 2),
        .right_matrices = broadcast_walk(input_shape(node, 1), output, output->rank - 2),
    };
    add_matrices(recipe, node, &matrices);
}
