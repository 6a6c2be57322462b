// Conv, over one to three axes.
#include "formats/onnx/rows/product.h"
#include "formats/onnx/rows/rows.h"
#include "formats/onnx/rows/window.h"

struct convolution {
    struct onnx_window window;
    struct window_pads pads;
    int64_t groups;
    struct value *pixels;
    struct value *filter; // as the file has it
    struct value *bias;
};

static struct value *convolve_image(const struct convolution *convolution) {
    const struct onnx_window *window = &convolution->window;
    struct value *pixels = convolution->pixels;
    struct value *filter = as_pixels(window, convolution->filter);
    const bool is_depthwise =
        convolution->groups > 1 && filter->has_shape && filter->tensor.shape.dimensions[3] == 1;
    if (is_depthwise) {
        filter = transposed(filter, INTEGERS(filter, 3, 1, 2, 0));
    }
    const bool is_same = window->auto_pad == PADS_SAME_UPPER;
    int64_t pads[2 * MOST_WINDOW_AXES] = {0};
    size_t count = 0;
    if (!is_same && !value_integers(LIST(convolution->pads.before, convolution->pads.after),
                                    COUNT_OF(pads), pads, &count)) {
        pixels = padded_pixels(pixels, convolution->pads, NULL);
    }
    const struct step_request request = {
        is_depthwise ? &operator_depthwise_conv_2d : &operator_conv_2d,
        VALUES(pixels, filter, convolution->bias),
        .settings = SETTINGS({"dilation_height", image_entry(window, window->dilations, 0, 1)},
                             {"dilation_width", image_entry(window, window->dilations, 1, 1)})};
    return emit_windowed(window, is_same ? NULL : pads, request);
}

static struct value *group_of(struct value *whole, int64_t axis, int64_t group, int64_t groups) {
    if (whole == NULL || groups == 1) {
        return whole;
    }
    struct value *size = with_number(&operator_div, size_of(whole, axis), (double)groups);
    struct value *begin = times(size, integer(whole, group));
    return sliced(whole, INTEGERS(whole, axis), begin, plus(begin, size), NULL);
}

// Our operator for volumes has no groups.
static struct value *convolve_volume(const struct convolution *convolution) {
    const struct onnx_window *window = &convolution->window;
    const int64_t groups = convolution->groups;
    struct value *pixels = padded_pixels(convolution->pixels, convolution->pads, NULL);
    struct value *filter = transposed(convolution->filter, INTEGERS(pixels, 2, 3, 4, 1, 0));
    struct value **parts = sketch_allocate(pixels->sketch, (size_t)groups, sizeof(struct value *));
    for (int64_t group = 0; parts != NULL && group < groups; group++) {
        parts[group] =
            emit(&operator_conv_3d,
                 VALUES(group_of(pixels, -1, group, groups), group_of(filter, -1, group, groups),
                        group_of(convolution->bias, 0, group, groups)),
                 SETTINGS({"stride_depth", (double)window->strides[0]},
                          {"stride_height", (double)window->strides[1]},
                          {"stride_width", (double)window->strides[2]},
                          {"dilation_depth", (double)window->dilations[0]},
                          {"dilation_height", (double)window->dilations[1]},
                          {"dilation_width", (double)window->dilations[2]}));
    }
    return parts != NULL ? joined((struct values){parts, (size_t)groups}, -1) : pixels;
}

// Our operators take the number of groups from the channels, so the file's must agree with those.
static bool check_groups(struct onnx_node *node, struct value *input, struct value *filter,
                         int64_t groups) {
    double channels = 0;
    double depth = 0;
    if (groups < 1 || groups > INT32_MAX) {
        INVALID(node, "expected a positive number of groups, found another");
    } else if (node->sketch->body == &node->sketch->root &&
               value_number(size_of(input, 1), &channels) &&
               value_number(size_of(filter, 1), &depth) && channels != depth * (double)groups) {
        INVALID(node, "expected %d groups of %g input channels, found %g channels", (int)groups,
                depth, channels);
    }
    return node->sketch->status == TARSIA_OK;
}

struct value *apply_convolution(struct onnx_node *node, struct value *input, struct value *filter,
                                struct value *bias) {
    struct convolution convolution = {
        .groups = integer_attribute(node, "group", 1), .filter = filter, .bias = bias};
    has_attribute(node, "kernel_shape");
    if (!read_window(node, required_rank(node, filter), &convolution.window) ||
        !check_groups(node, input, filter, convolution.groups)) {
        return input;
    }
    convolution.pads = window_pads(&convolution.window, input, sizes_of(filter, 2, INT64_MAX));
    convolution.pixels = as_pixels(&convolution.window, input);
    return from_pixels(&convolution.window, convolution.window.axis_count == MOST_WINDOW_AXES
                                                ? convolve_volume(&convolution)
                                                : convolve_image(&convolution));
}

static struct value *lower_convolution(struct onnx_node *node) {
    return apply_convolution(node, input_at(node, 0), input_at(node, 1), input_at(node, 2));
}

const struct onnx_row onnx_convolution_rows[] = {
    ROW("Conv", lower_convolution, 2, 3),
    END_OF_ROWS,
};
