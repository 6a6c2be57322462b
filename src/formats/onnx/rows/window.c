#include "formats/onnx/rows/window.h"

#include <inttypes.h>

#include "ops/attributes.h"

void read_amounts(struct onnx_node *node, const char *name, size_t count, int64_t least,
                  int64_t *amounts) {
    list_attribute(node, name, count, least, amounts);
    for (size_t index = 0; index < count; index++) {
        if (amounts[index] < least || amounts[index] > INT32_MAX) {
            INVALID(node, "expected %s from %d to %d, found %" PRId64, name, (int)least,
                    (int)INT32_MAX, amounts[index]);
        }
    }
}

bool read_window(struct onnx_node *node, int32_t rank, struct onnx_window *window) {
    static const char *const modes[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
    if (rank < 3 || rank > 2 + MOST_WINDOW_AXES) {
        REFUSE(node, "expected 1 to %d spatial axes, found %d", MOST_WINDOW_AXES, (int)rank - 2);
        return false;
    }
    *window = (struct onnx_window){
        (size_t)rank - 2, .auto_pad = (enum auto_pad)choice_attribute(node, "auto_pad", modes)};
    read_amounts(node, "strides", window->axis_count, 1, window->strides);
    read_amounts(node, "dilations", window->axis_count, 1, window->dilations);
    read_amounts(node, "pads", 2 * window->axis_count, 0, window->pads);
    if (window->auto_pad != PADS_STATED) {
        memset(window->pads, 0, sizeof(window->pads));
    }
    return node->sketch->status == TARSIA_OK;
}

bool is_dilated(const struct onnx_window *window) {
    bool has_gaps = false;
    for (size_t axis = 0; axis < window->axis_count; axis++) {
        has_gaps |= window->dilations[axis] != 1;
    }
    return has_gaps;
}

struct value *window_spans(const struct onnx_window *window, struct value *kernel_sizes) {
    struct value *dilations = integers(kernel_sizes, window->axis_count, window->dilations);
    return with_number(&operator_add, times(with_number(&operator_sub, kernel_sizes, 1), dilations),
                       1);
}

struct window_pads window_pads(const struct onnx_window *window, struct value *input,
                               struct value *kernel_sizes) {
    const size_t count = window->axis_count;
    if (window->auto_pad == PADS_STATED || window->auto_pad == PADS_VALID) {
        return (struct window_pads){integers(input, count, window->pads),
                                    integers(input, count, window->pads + count)};
    }
    // From the last window's first tap, the input has this many more.
    struct value *left =
        binary(&operator_floor_mod, with_number(&operator_sub, sizes_of(input, 2, INT64_MAX), 1),
               integers(input, count, window->strides));
    struct value *reach = with_number(&operator_sub, window_spans(window, kernel_sizes), 1);
    struct value *total = with_number(&operator_maximum, minus(reach, left), 0);
    struct value *less = with_number(&operator_div, total, 2);
    struct value *more = minus(total, less);
    return window->auto_pad == PADS_SAME_UPPER ? (struct window_pads){less, more}
                                               : (struct window_pads){more, less};
}

static struct value *lattice(struct value *grid, struct value *ends, const int64_t *steps,
                             size_t count) {
    return flattened(sliced(grid, counting(integer(grid, (int64_t)count)), for_each_axis(grid, 0),
                            ends, integers(grid, count, steps)));
}

struct value *window_places(const struct onnx_window *window, struct value *sizes,
                            struct value *kernel_sizes) {
    const size_t count = window->axis_count;
    struct value *grid = reshaped(counting(product_of(sizes)), sizes);
    struct value *spans = window_spans(window, kernel_sizes);
    struct value *ends = with_number(&operator_add, minus(sizes, spans), 1);
    return plus(unsqueezed(lattice(grid, spans, window->dilations, count), INTEGERS(grid, 1)),
                lattice(grid, with_number(&operator_maximum, ends, 0), window->strides, count));
}

struct value *padded_planes(struct value *input, struct window_pads pads, struct value *filler) {
    struct value *zeros = INTEGERS(input, 0, 0);
    return padded(input, LIST(zeros, pads.before), LIST(zeros, pads.after), filler);
}

struct value *padded_pixels(struct value *pixels, struct window_pads pads, struct value *filler) {
    struct value *zero = integer(pixels, 0);
    struct value *leading = length_of(pads.before) + 2 < pixels->rank ? LIST(zero, zero) : zero;
    return padded(pixels, LIST(leading, pads.before, zero), LIST(leading, pads.after, zero),
                  filler);
}

struct value *plus_channels(const struct onnx_window *window, struct value *planes,
                            struct value *bias) {
    struct value *shape = integers(planes, window->axis_count + 1, (int64_t[]){-1, 1, 1, 1});
    return bias != NULL ? plus(planes, reshaped(bias, shape)) : planes;
}

struct value *as_pixels(const struct onnx_window *window, struct value *input) {
    int64_t axes[TARSIA_MAX_RANK] = {0};
    for (size_t axis = 1; axis < window->axis_count + 2; axis++) {
        axes[axis] = axis <= window->axis_count ? (int64_t)axis + 1 : 1;
    }
    struct value *pixels = transposed(input, integers(input, window->axis_count + 2, axes));
    return window->axis_count == 1 ? unsqueezed(pixels, INTEGERS(input, 1)) : pixels;
}

struct value *from_pixels(const struct onnx_window *window, struct value *pixels) {
    return channels_first(window->axis_count == 1 ? squeezed(pixels, INTEGERS(pixels, 1)) : pixels);
}

struct value *emit_windowed(const struct onnx_window *window, const int64_t *pads,
                            struct step_request request) {
    struct spatial_attributes attributes = {
        .padding = pads != NULL ? PADDING_EXPLICIT : PADDING_SAME,
        .stride_height = (int32_t)image_entry(window, window->strides, 0, 1),
        .stride_width = (int32_t)image_entry(window, window->strides, 1, 1),
    };
    if (pads != NULL) {
        attributes.pad_top = (int32_t)image_entry(window, pads, 0, 0);
        attributes.pad_left = (int32_t)image_entry(window, pads, 1, 0);
        attributes.pad_bottom = (int32_t)image_entry(window, pads + window->axis_count, 0, 0);
        attributes.pad_right = (int32_t)image_entry(window, pads + window->axis_count, 1, 0);
    }
    request.attributes = &attributes;
    return emit_step(&request);
}
