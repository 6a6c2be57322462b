// Depthwise convolutions, pools and resizes.
#include "roots.h"

enum {
    DEPTHWISE_PIXELS = 4,
    // Up to these, the 13 input vectors of a depthwise tile's row stay in registers.
    WIDEST_SLIDING_FILTER = 7,
    LONGEST_SLIDING_STRIDE = 2,
};

// Attributes and arguments have the same names.
static const char *const filter_names[] = {"filter_height", "filter_width"};
static const char *const stride_names[] = {"stride_height", "stride_width"};
static const char *const dilation_names[] = {"dilation_height", "dilation_width"};
static const char *const pad_names[] = {"pad_top", "pad_left"};

struct window window_of(const tarsia_backend_node *node, const tarsia_shape *input,
                        const tarsia_shape *filter, const tarsia_shape *output) {
    struct window window = {0};
    for (size_t axis = 0; axis < 2; axis++) {
        window.filter[axis] = filter != NULL ? filter->dimensions[1 + axis]
                                             : integer_attribute(node, filter_names[axis]);
        window.stride[axis] = integer_attribute(node, stride_names[axis]);
        window.dilation[axis] = (int32_t)most_of(integer_attribute(node, dilation_names[axis]), 1);
        if (has_choice(node, "padding", "explicit")) {
            window.pad[axis] = integer_attribute(node, pad_names[axis]);
        } else if (has_choice(node, "padding", "same")) {
            const int64_t reach = (output->dimensions[1 + axis] - 1LL) * window.stride[axis] +
                                  (window.filter[axis] - 1LL) * window.dilation[axis] + 1;
            window.pad[axis] = (int32_t)(most_of(reach - input->dimensions[1 + axis], 0) / 2);
        }
    }
    return window;
}

static void add_image_sizes(struct recipe *recipe, const tarsia_shape *input,
                            const tarsia_shape *output) {
    add_integer(recipe, "input_height", input->dimensions[1]);
    add_integer(recipe, "input_width", input->dimensions[2]);
    add_integer(recipe, "output_height", output->dimensions[1]);
    add_integer(recipe, "output_width", output->dimensions[2]);
}

void add_window(struct recipe *recipe, const struct window *window, const tarsia_shape *input,
                const tarsia_shape *output) {
    add_image_sizes(recipe, input, output);
    for (size_t axis = 0; axis < 2; axis++) {
        add_integer(recipe, filter_names[axis], window->filter[axis]);
        add_integer(recipe, stride_names[axis], window->stride[axis]);
        add_integer(recipe, dilation_names[axis], window->dilation[axis]);
        add_integer(recipe, pad_names[axis], window->pad[axis]);
    }
}

void root_depthwise(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    const struct window window = window_of(node, input, input_shape(node, 1), output);
    const int32_t multiplier = output->dimensions[3] / input->dimensions[3];
    const int32_t lines = shape_product(output, 0, 2);
    recipe->body = BODY_DEPTHWISE;
    cover_rows(recipe, lines * divide_up(output->dimensions[2], DEPTHWISE_PIXELS));
    define(recipe, "PIXELS", DEPTHWISE_PIXELS);
    define(recipe, "MULTIPLIES", multiplier > 1);
    if (window.dilation[1] == 1 && window.filter[1] <= WIDEST_SLIDING_FILTER &&
        window.stride[1] <= LONGEST_SLIDING_STRIDE) {
        define(recipe, "FILTER_WIDTH", window.filter[1]);
        define(recipe, "STRIDE", window.stride[1]);
    }
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(input->dimensions[3]));
    add_weights(recipe, "filter", &node->inputs[1], NULL);
    add_column_values(recipe, "bias", &node->inputs[2], 0);
    add_bounds(recipe, node);
    add_window(recipe, &window, input, output);
    add_integer(recipe, "lines", lines);
    add_integer(recipe, "input_channels", input->dimensions[3]);
    add_integer(recipe, "multiplier", multiplier);
}

static bool covers_image(const struct window *window, const tarsia_shape *input,
                         const tarsia_shape *output) {
    return shape_product(output, 1, 3) == 1 &&
           window->filter[0] - window->pad[0] >= input->dimensions[1] &&
           window->filter[1] - window->pad[1] >= input->dimensions[2];
}

void root_pool(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    const struct window window = window_of(node, input, NULL, output);
    const bool squares = is_operator(node, "l2_pool_2d");
    if (!squares && covers_image(&window, input, output)) {
        root_global_pool(recipe, node);
        return;
    }
    recipe->body = BODY_POOL;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "MAXIMUM", is_operator(node, "max_pool_2d"));
    define(recipe, "SQUARES", squares);
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(input->dimensions[3]));
    add_bounds(recipe, node);
    add_window(recipe, &window, input, output);
}

// Input pixels for each output pixel. The host divides, as a device need not round correctly.
static float resize_scale(const tarsia_backend_node *node, size_t axis) {
    const int32_t size = output_shape(node)->dimensions[axis];
    const int32_t inset = integer_attribute(node, "align_corners") && size > 1;
    return (float)(input_shape(node, 0)->dimensions[axis] - inset) / (float)(size - inset);
}

void root_resize(struct recipe *recipe, const tarsia_backend_node *node) {
    recipe->body = BODY_RESIZE;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "BILINEAR", is_operator(node, "resize_bilinear"));
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(recipe->form.columns));
    add_image_sizes(recipe, input_shape(node, 0), output_shape(node));
    add_integer(recipe, "aligns_corners", integer_attribute(node, "align_corners"));
    add_real(recipe, "center", integer_attribute(node, "half_pixel_centers") ? 0.5F : 0);
    add_real(recipe, "scale_y", resize_scale(node, 1));
    add_real(recipe, "scale_x", resize_scale(node, 2));
}
