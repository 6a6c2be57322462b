#include "support/product_node.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/compiler.h"
#include "graph/shape.h"
#include "support/sketch.h"

const char *const product_names[] = {
    "conv_2d",      "depthwise_conv_2d", "fully_connected",
    "batch_matmul", "transpose_conv",    "transpose_conv_bias",
    "conv_3d",      "conv_3d_transpose", NULL,
};

bool is_product(const char *operator_name) {
    for (size_t index = 0; product_names[index] != NULL; index++) {
        if (strcmp(product_names[index], operator_name) == 0) {
            return true;
        }
    }
    return false;
}

struct form {
    tarsia_type input;
    tarsia_type filter;
    tarsia_type bias;
    tarsia_type output;
};

static const struct form forms[] = {
    {TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_FLOAT32, TARSIA_INT8, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_FLOAT32, TARSIA_UINT8, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_FLOAT32, TARSIA_INT4, TARSIA_FLOAT32, TARSIA_FLOAT32},
    {TARSIA_INT8, TARSIA_INT8, TARSIA_INT32, TARSIA_INT8},
    {TARSIA_INT8, TARSIA_INT2, TARSIA_INT32, TARSIA_INT8},
    {TARSIA_INT8, TARSIA_INT8, TARSIA_INT32, TARSIA_INT32},
    {TARSIA_UINT8, TARSIA_UINT8, TARSIA_INT32, TARSIA_UINT8},
    {TARSIA_UINT8, TARSIA_UINT8, TARSIA_INT32, TARSIA_INT16},
    {TARSIA_INT16, TARSIA_INT8, TARSIA_INT64, TARSIA_INT16},
    {TARSIA_INT16, TARSIA_INT4, TARSIA_INT32, TARSIA_INT16},
    {TARSIA_INT16, TARSIA_INT16, TARSIA_INT64, TARSIA_INT16},
};

enum {
    BLOCK_SIZE = 8
};

struct drawing {
    struct lone_node *node;
    struct random *random;
    bool is_wild;
    struct form form;
    int32_t strides[2];
};

static int32_t between(const struct drawing *drawing, int32_t lowest, int32_t highest) {
    return random_between(drawing->random, lowest, highest);
}

static bool goes_wrong(const struct drawing *drawing) {
    return drawing->is_wild && random_chance(drawing->random, 12);
}

static int32_t size_up_to(const struct drawing *drawing, int32_t most) {
    return between(drawing, 1, drawing->is_wild && most > 3 ? 3 : most);
}

static void encode(const struct drawing *drawing, tarsia_tensor *tensor, size_t scale) {
    static const float scales[] = {0.002F, 0.03F, 0,     FLT_TRUE_MIN, FLT_MIN,
                                   1e-9F,  1e4F,  1e11F, NAN};
    static const int32_t zero_points[] = {0, 5, 255, INT16_MIN, INT32_MAX};
    scale = goes_wrong(drawing) ? (size_t)between(drawing, 0, COUNT_OF(scales) - 1) : scale;
    const int32_t zero_point = goes_wrong(drawing) ? between(drawing, 0, COUNT_OF(zero_points) - 1)
                                                   : between(drawing, 0, 5) == 0;
    const bool is_quantized = tensor->type != TARSIA_FLOAT32 && !goes_wrong(drawing);
    tensor->quantization =
        (tarsia_quantization){is_quantized, 0, &scales[scale], &zero_points[zero_point]};
}

static tarsia_tensor *add_operand(const struct drawing *drawing, tarsia_type type,
                                  tarsia_shape shape) {
    if (goes_wrong(drawing)) {
        const int32_t axis = between(drawing, 0, shape.rank - 1);
        shape.dimensions[axis] = between(drawing, 0, 3);
    }
    tarsia_tensor *tensor = &drawing->node->input_tensors[drawing->node->call.input_count];
    void *data = lone_node_add_input(drawing->node, type, shape);
    random_bytes(drawing->random, data, tarsia_tensor_bytes(tensor));
    for (size_t index = 0; index < tarsia_shape_elements(&shape) && !drawing->is_wild; index++) {
        if (type == TARSIA_FLOAT32) {
            ((float *)data)[index] = random_real(drawing->random, -2, 2);
        } else if (type == TARSIA_INT32) {
            ((int32_t *)data)[index] %= 1000;
        } else if (type == TARSIA_INT64) {
            ((int64_t *)data)[index] %= 100000;
        }
    }
    encode(drawing, tensor, 0);
    return tensor;
}

static void set_integer(const struct drawing *drawing, const char *name, int32_t value) {
    const tarsia_attribute attribute =
        named_integer(name, goes_wrong(drawing) ? INT32_MAX >> between(drawing, 0, 30) : value);
    // A name that the operator lacks, or a value that it refuses, changes nothing.
    attributes_set(drawing->node->descriptor, drawing->node->attributes, &attribute, NULL);
}

static void draw_attributes(struct drawing *drawing) {
    static const char *const paddings[] = {"same", "same", "valid", "explicit"};
    static const char *const amounts[] = {"pad_top",          "pad_bottom",      "pad_left",
                                          "pad_right",        "dilation_height", "dilation_width",
                                          "asymmetric_inputs"};
    const tarsia_attribute padding = named_choice("padding", paddings[between(drawing, 0, 3)]);
    attributes_set(drawing->node->descriptor, drawing->node->attributes, &padding, NULL);
    for (size_t index = 0; index < COUNT_OF(amounts); index++) {
        set_integer(drawing, amounts[index], between(drawing, 0, 2));
    }
    drawing->strides[0] = between(drawing, 1, 3);
    drawing->strides[1] = between(drawing, 1, 2);
    set_integer(drawing, "stride_height", drawing->strides[0]);
    set_integer(drawing, "stride_width", drawing->strides[1]);
}

static void draw_batch_matmul(const struct drawing *drawing, int32_t depth, int32_t channels) {
    const int32_t transposes_left = between(drawing, 0, 1);
    const int32_t transposes_right = between(drawing, 0, 1);
    const int32_t rows = size_up_to(drawing, 70);
    tarsia_shape left = transposes_left ? SHAPE(2, 1, depth, rows) : SHAPE(2, 1, rows, depth);
    tarsia_shape right = transposes_right ? SHAPE(1, channels, depth) : SHAPE(1, depth, channels);
    left.dimensions[0] = between(drawing, 1, 2);
    right.dimensions[0] = between(drawing, 1, 2);
    set_integer(drawing, "transpose_left", transposes_left);
    set_integer(drawing, "transpose_right", transposes_right);
    add_operand(drawing, drawing->form.input, left);
    add_operand(drawing, drawing->form.filter, right);
}

static void draw_fully_connected(const struct drawing *drawing, int32_t depth, int32_t channels) {
    static const uint16_t halves[1024] = {0x2E66, 0x3C00, 0x2000, 0x3555, 0x3000, 0x3800, 0x2400};
    const bool has_blocks = is_packed(drawing->form.filter) && random_chance(drawing->random, 2);
    depth = has_blocks ? BLOCK_SIZE * between(drawing, 1, 4) : depth;
    add_operand(drawing, drawing->form.input, SHAPE(size_up_to(drawing, 70), depth));
    tarsia_tensor *filter = add_operand(drawing, drawing->form.filter, SHAPE(channels, depth));
    if (has_blocks && filter->shape.dimensions[1] == depth) {
        filter->quantization.count = 0;
        filter->blocks = (tarsia_blocks){BLOCK_SIZE, halves};
    }
}

// The shape that a transposed convolution is told.
static void add_output_shape(const struct drawing *drawing, tarsia_shape shape, int32_t channels) {
    shape.dimensions[shape.rank - 1] = channels;
    for (int32_t axis = 0; axis < 2; axis++) {
        int32_t *size = &shape.dimensions[shape.rank - 3 + axis];
        *size =
            *size * drawing->strides[axis] + between(drawing, -1, 2) / 2 * between(drawing, 0, 4);
        *size = goes_wrong(drawing) ? between(drawing, -1, 9) : *size;
    }
    lone_node_add_indices(drawing->node, shape.dimensions, shape.rank);
}

static void draw_convolution(const struct drawing *drawing, int32_t depth, int32_t channels) {
    const struct operator_descriptor *descriptor = drawing->node->descriptor;
    const bool is_told_shape = descriptor->static_inputs != 0;
    const int32_t batches = between(drawing, 1, 2);
    const int32_t rows = size_up_to(drawing, 6);
    const int32_t columns = size_up_to(drawing, 12);
    const int32_t height = size_up_to(drawing, 4);
    const int32_t width = size_up_to(drawing, 4);
    tarsia_shape input = SHAPE(batches, rows, columns, depth);
    tarsia_shape filter = SHAPE(channels, height, width, depth);
    if (strstr(descriptor->name, "depthwise") != NULL) {
        input.dimensions[3] = channels % 4 == 0 ? channels / 2 : channels;
        filter = SHAPE(1, height, width, channels);
    } else if (strstr(descriptor->name, "3d") != NULL) {
        input = SHAPE(batches, 2, rows, columns, depth);
        filter = is_told_shape ? SHAPE(2, height, width, channels, depth)
                               : SHAPE(2, height, width, depth, channels);
    }
    if (is_told_shape) {
        add_output_shape(drawing, input, channels);
        add_operand(drawing, drawing->form.filter, filter);
    }
    add_operand(drawing, drawing->form.input, input);
    if (!is_told_shape) {
        add_operand(drawing, drawing->form.filter, filter);
    }
}

struct lone_node *product_node(const char *operator_name, struct random *random, bool is_wild) {
    struct drawing drawing = {
        .node = lone_node_create(operator_name), .random = random, .is_wild = is_wild};
    drawing.form = forms[between(&drawing, 0, COUNT_OF(forms) - 1)];
    draw_attributes(&drawing);
    const int32_t depth = size_up_to(&drawing, 40);
    const int32_t channels = size_up_to(&drawing, random_chance(random, 4) ? 150 : 20);
    if (strcmp(operator_name, "batch_matmul") == 0) {
        draw_batch_matmul(&drawing, depth, channels);
    } else if (strcmp(operator_name, "fully_connected") == 0) {
        draw_fully_connected(&drawing, depth, channels);
    } else {
        draw_convolution(&drawing, depth, channels);
    }
    if (drawing.node->call.input_count < drawing.node->descriptor->max_inputs &&
        !random_chance(random, 4)) {
        add_operand(&drawing, drawing.form.bias, SHAPE(channels));
    }
    drawing.node->output_tensor.type = drawing.form.output;
    encode(&drawing, &drawing.node->output_tensor, random_chance(random, 2));
    return drawing.node;
}
