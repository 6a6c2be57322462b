// Conv, over one to three axes.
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

// The slices that a window meets lie side by side in each group's channels, so that each slice of
// the result is an image's convolution, which has fast kernels.
static struct value *convolve_volume(const struct convolution *volume) {
    const struct onnx_window *window = &volume->window;
    struct value *pixels = padded_pixels(volume->pixels, volume->pads, NULL);
    struct value *filter = volume->filter;
    struct value *taps = size_of(filter, 2);
    const struct onnx_window depth = {1, .strides = {window->strides[0]},
                                      .dilations = {window->dilations[0]}};
    struct value *places = window_places(&depth, size_of(pixels, 1), taps);
    struct value *batch = size_of(pixels, 0);
    struct value *slices = size_of(places, 1);
    struct value *sizes = sizes_of(pixels, 2, 4);
    struct value *channels = size_of(filter, 1);
    struct value *stacks =
        reshaped(gathered(pixels, places, 1), LIST(batch, taps, slices, product_of(sizes),
                                                   integer(pixels, volume->groups), channels));
    struct value *zeros = INTEGERS(pixels, 0, 0);
    const struct convolution image = {
        .window = {2, .strides = {window->strides[1], window->strides[2]},
                   .dilations = {window->dilations[1], window->dilations[2]}},
        .pads = {zeros, zeros},
        .groups = volume->groups,
        .pixels = reshaped(moved_axis(stacks, 1, 4),
                           LIST(times(batch, slices), sizes, times(size_of(pixels, 4), taps))),
        .filter = reshaped(moved_axis(filter, 2, 1),
                           LIST(size_of(filter, 0), times(taps, channels), sizes_of(filter, 3, 5))),
        .bias = volume->bias};
    struct value *result = convolve_image(&image);
    return reshaped(result, LIST(batch, slices, sizes_of(result, 1, 4)));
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

static struct value *lower_convolution(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *filter = input_at(node, 1);
    struct convolution convolution = {
        .groups = integer_attribute(node, "group", 1), .filter = filter, .bias = input_at(node, 2)};
    accept_attribute(node, "kernel_shape");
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

const struct onnx_row onnx_convolution_rows[] = {
    ROW("Conv", lower_convolution, 2, 3),
    END_OF_ROWS,
};
