// ConvTranspose and Col2Im, in which each input position adds to a window of the output.
#include "formats/onnx/rows/rows.h"
#include "formats/onnx/rows/window.h"

// Adds up columns, which are images x channels x (taps x windows), into planes of `sizes`.
static struct value *sum_columns(const struct onnx_window *window, struct value *columns,
                                 struct value *sizes, struct value *kernel_sizes) {
    struct value *leading = sizes_of(columns, 0, 2);
    struct value *places =
        reshaped(window_places(window, sizes, kernel_sizes), INTEGERS(columns, -1, 1));
    const struct step_request request = {
        &operator_scatter_nd,
        VALUES(places, moved_axis(columns, 2, 0), LIST(product_of(sizes), leading)),
        .outputs = &columns->tensor};
    struct value *planes = moved_axis(with_rank(emit_step(&request), 3), 0, 2);
    return with_rank(reshaped(planes, LIST(leading, sizes)), (int32_t)window->axis_count + 2);
}

static struct value *cropped(const struct onnx_window *window, struct value *planes,
                             struct value *begins, struct value *sizes) {
    return sliced(planes, integers(planes, window->axis_count, (int64_t[]){2, 3, 4}), begins,
                  plus(begins, sizes), NULL);
}

static struct value *lower_columns_to_image(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *sizes = input_at(node, 1);
    struct value *kernel_sizes = input_at(node, 2);
    struct onnx_window window;
    if (length_of(sizes) == UNKNOWN_RANK) {
        return REFUSE(node, "expected an image of a known rank, found one that depends on data");
    }
    if (!read_window(node, length_of(sizes) + 2, &window)) {
        return input;
    }
    struct value *before = integers(input, window.axis_count, window.pads);
    struct value *after = integers(input, window.axis_count, window.pads + window.axis_count);
    struct value *taps = product_of(kernel_sizes);
    struct value *columns =
        reshaped(input, LIST(size_of(input, 0), divided(size_of(input, 1), taps),
                             times(taps, size_of(input, 2))));
    struct value *planes =
        sum_columns(&window, columns, plus(sizes, plus(before, after)), kernel_sizes);
    return cropped(&window, planes, before, sizes);
}

// ---- ConvTranspose ----

struct transposed_layer {
    struct onnx_window window;
    int64_t groups;
    struct value *input;
    struct value *filter; // input channels, a group's output channels, and the kernel
    struct value *bias;
    // For each spatial axis: the size that the windows cover, how much of its start is cut off, and
    // the output's size, which may reach beyond it.
    struct value *covered;
    struct value *before;
    struct value *sizes;
};

static void find_extents(struct onnx_node *node, struct transposed_layer *layer) {
    const struct onnx_window *window = &layer->window;
    const size_t count = window->axis_count;
    struct value *input = layer->input;
    int64_t amounts[MOST_WINDOW_AXES];
    read_amounts(node, "output_padding", count, 0, amounts);
    struct value *extra = integers(input, count, amounts);
    struct value *strides = integers(input, count, window->strides);
    struct value *overlap =
        minus(window_spans(window, sizes_of(layer->filter, 2, INT64_MAX)), strides);
    struct value *stretched = times(sizes_of(input, 2, INT64_MAX), strides);
    layer->covered = plus(stretched, overlap);
    struct value *total = plus(overlap, extra);
    if (list_attribute(node, "output_shape", count, 0, amounts)) {
        read_amounts(node, "output_shape", count, 0, amounts);
        layer->sizes = integers(input, count, amounts);
        total = minus(plus(stretched, total), layer->sizes);
    } else if (window->auto_pad == PADS_SAME_UPPER || window->auto_pad == PADS_SAME_LOWER) {
        layer->sizes = stretched;
    } else {
        layer->before = integers(input, count, window->pads);
        layer->sizes = minus(plus(stretched, total),
                             plus(layer->before, integers(input, count, window->pads + count)));
        return;
    }
    total = with_number(&operator_maximum, total, 0);
    struct value *half = with_number(&operator_div, total, 2);
    layer->before = window->auto_pad == PADS_SAME_UPPER ? half : minus(total, half);
}

// NULL unless our operator for images can do it.
static struct value *spread_image(const struct transposed_layer *layer) {
    const struct onnx_window *window = &layer->window;
    struct value *input = layer->input;
    int64_t pads[2 * MOST_WINDOW_AXES] = {0};
    size_t count = 0;
    bool fits = window->axis_count <= 2 && layer->groups == 1 && !is_dilated(window) &&
                input->tensor.type == TARSIA_FLOAT32 &&
                value_integers(layer->before, MOST_WINDOW_AXES, pads, &count);
    for (size_t axis = 0; axis < window->axis_count; axis++) {
        fits &= pads[axis] <= INT32_MAX;
    }
    if (!fits) {
        return NULL;
    }
    struct value *rows = integers(input, 2 - window->axis_count, (int64_t[]){1});
    struct value *shape = LIST(size_of(input, 0), rows, layer->sizes, size_of(layer->filter, 1));
    struct value *filter = as_pixels(window, moved_axis(layer->filter, 0, 1));
    const struct step_request request = {
        &operator_transpose_conv, VALUES(shape, filter, as_pixels(window, input), layer->bias),
        .outputs = &input->tensor};
    return from_pixels(window, with_rank(emit_windowed(window, pads, request), 4));
}

// With one input channel in each group, as in learned upsampling, columns would be many times the
// output. Zeros go between the pixels instead, and the mirrored filter slides over them.
static struct value *spread_depthwise(const struct transposed_layer *layer) {
    const struct onnx_window *window = &layer->window;
    struct value *pixels = as_pixels(window, layer->input);
    const int64_t down = (int64_t)image_entry(window, window->strides, 0, 1);
    const int64_t across = (int64_t)image_entry(window, window->strides, 1, 1);
    struct value *spaced =
        padded(unsqueezed(pixels, INTEGERS(pixels, 2, 4)), INTEGERS(pixels, 0, 0, 0, 0, 0, 0),
               INTEGERS(pixels, 0, 0, down - 1, 0, across - 1, 0), NULL);
    // This fails unless the input has a channel for each group.
    spaced = reshaped(spaced, LIST(times(sizes_of(pixels, 0, 3), INTEGERS(pixels, 1, down, across)),
                                   integer(pixels, layer->groups)));
    struct value *kernel_sizes = sizes_of(layer->filter, 2, INT64_MAX);
    struct value *reach = with_number(&operator_sub, window_spans(window, kernel_sizes), 1);
    struct value *filter =
        as_pixels(window, reshaped(layer->filter, LIST(INTEGERS(pixels, 1, -1), kernel_sizes)));
    filter = emit(&operator_reverse, VALUES(filter, INTEGERS(pixels, 1, 2)), NULL);
    return from_pixels(
        window,
        emit(&operator_depthwise_conv_2d,
             VALUES(padded_pixels(spaced, (struct window_pads){reach, reach}, NULL), filter),
             SETTINGS({"padding", PADDING_VALID},
                      {"dilation_height", image_entry(window, window->dilations, 0, 1)},
                      {"dilation_width", image_entry(window, window->dilations, 1, 1)})));
}

// A product for each group gives the columns.
static struct value *spread_columns(const struct transposed_layer *layer) {
    const struct onnx_window *window = &layer->window;
    struct value *input = layer->input;
    struct value *filter = layer->filter;
    struct value *kernel_sizes = sizes_of(filter, 2, INT64_MAX);
    struct value *groups = integer(input, layer->groups);
    struct value *depth = divided(size_of(filter, 0), groups);
    struct value *area = product_of(sizes_of(input, 2, INT64_MAX));
    struct value *columns =
        matrix_product(moved_axis(reshaped(filter, LIST(groups, depth, integer(input, -1))), 1, 2),
                       reshaped(input, LIST(size_of(input, 0), groups, depth, area)));
    columns = reshaped(columns, LIST(size_of(input, 0), times(size_of(filter, 1), groups),
                                     times(product_of(kernel_sizes), area)));
    return sum_columns(window, columns, layer->covered, kernel_sizes);
}

// The output, from planes that have at least all that the windows cover.
static struct value *trimmed(const struct transposed_layer *layer, struct value *planes) {
    const struct onnx_window *window = &layer->window;
    struct value *beyond =
        with_number(&operator_maximum,
                    minus(plus(layer->before, layer->sizes), sizes_of(planes, 2, INT64_MAX)), 0);
    // Nothing goes before, but a negative size is an amount that fails.
    const struct window_pads pads = {with_number(&operator_minimum, layer->sizes, 0), beyond};
    planes = padded_planes(planes, pads, NULL);
    return plus_channels(window, cropped(window, planes, layer->before, layer->sizes), layer->bias);
}

static struct value *lower_transposed(struct onnx_node *node) {
    struct transposed_layer layer = {.groups = integer_attribute(node, "group", 1),
                                     .input = input_at(node, 0),
                                     .filter = input_at(node, 1),
                                     .bias = input_at(node, 2)};
    accept_attribute(node, "kernel_shape");
    if (layer.groups < 1 || layer.groups > INT32_MAX) {
        return INVALID(node, "expected a positive number of groups, found another");
    }
    if (!read_window(node, required_rank(node, layer.filter), &layer.window)) {
        return layer.input;
    }
    find_extents(node, &layer);
    struct value *image = spread_image(&layer);
    if (image != NULL) {
        return image;
    }
    double channels = 0;
    const bool is_depthwise =
        layer.window.axis_count <= 2 && layer.input->tensor.type == TARSIA_FLOAT32 &&
        value_number(size_of(layer.filter, 0), &channels) && channels == (double)layer.groups;
    return trimmed(&layer, is_depthwise ? spread_depthwise(&layer) : spread_columns(&layer));
}

const struct onnx_row onnx_unfolding_rows[] = {
    ROW("Col2Im", lower_columns_to_image, 3, 3),
    ROW("ConvTranspose", lower_transposed, 2, 3),
    END_OF_ROWS,
};
