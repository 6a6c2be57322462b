// Convolutions and fully connected layers as matrix products: pixels by depth, times depth by
// channels. matrix.c prepares them, matrix_pack.c packs their weights and matrix_run.c runs them.
// matrix_batched.c and matrix_transposed.c make their operators out of several such products.
#ifndef TARSIA_BACKENDS_CPU_MATRIX_H
#define TARSIA_BACKENDS_CPU_MATRIX_H

#include "backends/cpu/gather.h"
#include "backends/cpu/weights.h"

// All but the first run on the integer GEMM.
enum product_mode {
    PRODUCT_FLOATS,
    PRODUCT_BYTES,
    // The results are floats, and so is each pixel's input, which is then quantised, unless it is
    // int8. A panel is its float biases, and then for each block of the depth an integer panel
    // whose biases are the sums of its weights.
    PRODUCT_HYBRID,
    // Each pixel's int16 values make a row of low bytes and one of high bytes. A panel is its
    // double biases, its double scales, and an integer panel with biases of 0.
    PRODUCT_WIDE,
};

// Where weights lie in the filter, in elements. A channel's come in runs, and the runs in rows.
// Steps wrap around to go backwards.
struct filter_layout {
    size_t channel_step;
    size_t depth_step;
    size_t run_length;
    size_t runs_per_row;
    size_t run_step;
    size_t row_step;
};

struct matrix_product {
    // Whoever makes a product sets these, and the gatherer's geometry and tap length.
    struct gatherer gatherer;
    struct weights weights;
    struct filter_layout layout;
    size_t groups;
    size_t depth; // weights for each output channel
    struct extent output;
    int32_t activation;
    // A fully connected layer's input is cut into pixels of `depth` elements, whatever its shape.
    bool reshapes_input;
    bool is_convolution; // with the plain layout
    bool is_symmetric;   // how a hybrid product quantises

    // The rest is set by matrix_plan.
    enum product_mode mode;
    const struct float_gemm *float_gemm; // one of these two is NULL
    const struct integer_gemm *integer_gemm;
    const struct mixed *mixed;
    const struct float_moves *float_moves;
    struct panel_shape panel;
    size_t group_channels; // output channels
    size_t packed_depth;   // the depth, rounded up to the GEMM's kr
    size_t block_depth;    // the part of that with one scale
    size_t slice_depth;    // for floats, the part of it that is multiplied at a time
    size_t packed_channel_bytes;
    struct output_coding output_coding;
    bool is_unpacked; // weights are packed during a run, a panel at a time

    // For integers. Operands are the input's bytes xored with `operand_flip`.
    uint8_t operand_flip;
    // The zero point of the packed int8 weights. Unless it is 0, each row needs a term.
    int32_t weight_zero_point;
    size_t operand_stride;
    // With strips, the weights of one filter row rounded up to the GEMM's kr. Otherwise 0.
    size_t segment_depth;
};

enum {
    // What a channel of an integer panel has before its weights.
    INTEGER_HEADER_BYTES = sizeof(int32_t) + sizeof(float)
};

// ---- matrix.c ----

// A product of rows of `depth` elements, one for each pixel of `output`.
struct matrix_product matrix_of_rows(const struct cpu_request *request, struct extent output,
                                     size_t depth, bool has_channels_last);

static inline size_t matrix_result_bytes(const struct matrix_product *product) {
    return product->mode == PRODUCT_HYBRID ? sizeof(float) : product->gatherer.element_bytes;
}

// False if no microkernel covers the product.
bool matrix_plan(const struct cpu_request *request, struct matrix_product *product);

// Fills in all but the kernel's parameters, as if the whole output were made by this product.
void matrix_describe(const struct cpu_request *request, const struct matrix_product *product,
                     struct kernel *kernel);

// ---- matrix_pack.c ----

// Where a group's panels start among the packed weights.
static inline size_t matrix_group_offset(const struct matrix_product *product, size_t group) {
    const size_t channels = round_up(product->group_channels, product->panel.lanes);
    return saturating_multiply(saturating_multiply(group, channels), product->packed_channel_bytes);
}

// The weights of one product, with their data.
struct matrix_source {
    struct weights weights;
    size_t first; // the element of the filter from which its layout counts
};

// Packs the panel that starts at channel `first` of a group.
void matrix_pack_panel(const struct matrix_product *product, const struct matrix_source *source,
                       size_t group, size_t first, void *packed);

// Returns the end of the packed weights.
void *matrix_pack_all(const struct matrix_product *product, const struct matrix_source *source,
                      void *packed);

// ---- matrix_strip.c ----

bool matrix_suits_strips(const struct matrix_product *product);

size_t matrix_strip_bytes(const struct matrix_product *product, size_t block_pixels);

// For a block within one row.
struct operand_rows matrix_make_strip(const struct matrix_product *product,
                                      const struct image *input, struct pixel_block block,
                                      unsigned char *strip);

// ---- matrix_slices.c ----

void matrix_multiply_floats(const struct matrix_product *product,
                            const struct gathered_pixels *pixels, const float *panel,
                            const struct panel_output *output);

// ---- matrix_run.c ----

size_t matrix_scratch_bytes(const void *product, size_t block_pixels);

// The call's parameters are the product, and its first input the activation.
void matrix_multiply(const struct kernel_call *call, const struct matrix_source *source);

#endif
