// The nodes that are not element-wise. Each function chooses a body from kernels/, gives it the
// definitions and arguments that it names, and sets the range; or it refuses the recipe.
//
// The output's form starts with the last axis as its columns.
#ifndef TARSIA_OPENCL_ROOTS_H
#define TARSIA_OPENCL_ROOTS_H

#include "recipe.h"

typedef void root_function(struct recipe *recipe, const tarsia_backend_node *node);

// products.c
root_function root_convolution;
root_function root_transposed_convolution;
root_function root_fully_connected;
root_function root_batch_matmul;

// windows.c
root_function root_depthwise;
root_function root_pool;
root_function root_resize;

// The geometry of a filter that slides over an image. Each pair is for rows and columns.
struct window {
    int32_t filter[2];
    int32_t stride[2];
    int32_t dilation[2];
    int32_t pad[2]; // before
};

// With the padding that takes `input` to `output`. A pool has no `filter`.
struct window window_of(const tarsia_backend_node *node, const tarsia_shape *input,
                        const tarsia_shape *filter, const tarsia_shape *output);
void add_window(struct recipe *recipe, const struct window *window, const tarsia_shape *input,
                const tarsia_shape *output);

// reductions.c
root_function root_reduction;
root_function root_global_pool;
root_function root_softmax;
root_function root_normalization;

// attention.c
root_function root_attention;

// views.c
root_function root_transpose;
root_function root_slice;
root_function root_strided_slice;
root_function root_reverse;
root_function root_tile;
root_function root_depth_to_space;
root_function root_space_to_depth;

// joins.c
root_function root_pad;
root_function root_concatenation;
root_function root_split; // it writes its outputs itself

#endif
