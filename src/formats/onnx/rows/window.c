#include "formats/onnx/rows/window.h"

#include <inttypes.h>

static void read_amounts(struct onnx_node *node, const char *name, size_t count, int64_t least,
                         int64_t *amounts) {
    list_attribute(node, name, count, least, amounts);
    for (size_t index = 0; index < count; index++) {
        if (amounts[index] < least || amounts[index] > INT32_MAX) {
            INVALID(node, "expected %s from %d to %d, found %" PRId64, name, (int)least, INT32_MAX,
                    amounts[index]);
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
    struct value *reach = times(with_number(&operator_sub, kernel_sizes, 1),
                                integers(input, count, window->dilations));
    struct value *total = with_number(&operator_maximum, minus(reach, left), 0);
    struct value *less = with_number(&operator_div, total, 2);
    struct value *more = minus(total, less);
    return window->auto_pad == PADS_SAME_UPPER ? (struct window_pads){less, more}
                                               : (struct window_pads){more, less};
}

struct value *padded_pixels(struct value *pixels, struct window_pads pads, struct value *filler) {
    struct value *zero = integer(pixels, 0);
    struct value *leading = length_of(pads.before) + 2 < pixels->rank ? LIST(zero, zero) : zero;
    return padded(pixels, LIST(leading, pads.before, zero), LIST(leading, pads.after, zero),
                  filler);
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
