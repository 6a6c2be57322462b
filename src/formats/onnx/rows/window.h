// The attributes that convolutions and pools share.
#ifndef TARSIA_FORMATS_ONNX_ROWS_WINDOW_H
#define TARSIA_FORMATS_ONNX_ROWS_WINDOW_H

#include "formats/onnx/node.h"

enum {
    MOST_WINDOW_AXES = 3
};

enum auto_pad {
    PADS_STATED,
    PADS_SAME_UPPER,
    PADS_SAME_LOWER,
    PADS_VALID,
};

// Every number fits an int32_t. Strides and dilations are positive, and pads are not negative.
struct onnx_window {
    size_t axis_count;
    enum auto_pad auto_pad;
    int64_t strides[MOST_WINDOW_AXES];
    int64_t dilations[MOST_WINDOW_AXES];
    int64_t pads[2 * MOST_WINDOW_AXES]; // before each axis, and then after each
};

// Reads a list of integers from `least`, which is also their default, to INT32_MAX.
void read_amounts(struct onnx_node *node, const char *name, size_t count, int64_t least,
                  int64_t *amounts);

// For operands of this rank, which has the batch and the channels too. False after a failure.
bool read_window(struct onnx_node *node, int32_t rank, struct onnx_window *window);

bool is_dilated(const struct onnx_window *window);

// The padding on each spatial axis of `input`, which is channels first, for a kernel of these
// sizes.
struct window_pads {
    struct value *before;
    struct value *after;
};

struct window_pads window_pads(const struct onnx_window *window, struct value *input,
                               struct value *kernel_sizes);

// From a kernel's first tap to its last, inclusive.
struct value *window_spans(const struct onnx_window *window, struct value *kernel_sizes);

// Where the windows lie in a flattened image of these sizes, padding included: a row for each tap,
// and a column for each window.
struct value *window_places(const struct onnx_window *window, struct value *sizes,
                            struct value *kernel_sizes);

// Pad the spatial axes of a tensor that is channels first, or last. A NULL `filler` is zero.
struct value *padded_planes(struct value *input, struct window_pads pads, struct value *filler);
struct value *padded_pixels(struct value *pixels, struct window_pads pads, struct value *filler);

// Adds a number to each channel of a tensor that is channels first, unless `bias` is NULL.
struct value *plus_channels(const struct onnx_window *window, struct value *planes,
                            struct value *bias);

// Between a tensor that is channels first and one that is channels last, in which a lone spatial
// axis is one row of an image.
struct value *as_pixels(const struct onnx_window *window, struct value *input);
struct value *from_pixels(const struct onnx_window *window, struct value *pixels);

// Of a window of one or two axes, along the rows (0) or columns (1) of as_pixels.
static inline double image_entry(const struct onnx_window *window, const int64_t *list, size_t axis,
                                 double otherwise) {
    return axis + window->axis_count < 2 ? otherwise : (double)list[axis + window->axis_count - 2];
}

// Emits a 2-D operator with the window's strides, `pads` in the order of the window's own, and the
// further settings. With no `pads` its padding is "same".
struct value *emit_windowed(const struct onnx_window *window, const int64_t *pads,
                            struct step_request request);

#endif
