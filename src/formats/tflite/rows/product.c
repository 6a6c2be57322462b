// The codes and options of convolutions and matrix products.
#include <string.h>

#include "base/error.h"
#include "formats/flexbuffer.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/operators.h"

static const struct tflite_option conv_2d_options[] = {
    {"padding", 0, OPTION_PADDING},
    {"stride_width", 1, OPTION_INTEGER},
    {"stride_height", 2, OPTION_INTEGER},
    {"activation", 3, OPTION_ACTIVATION},
    {"dilation_width", 4, OPTION_DILATION},
    {"dilation_height", 5, OPTION_DILATION},
    {0},
};

// Field 3, the depth multiplier, follows from the shapes and is wrong in some files.
static const struct tflite_option depthwise_options[] = {
    {"padding", 0, OPTION_PADDING},
    {"stride_width", 1, OPTION_INTEGER},
    {"stride_height", 2, OPTION_INTEGER},
    {"activation", 4, OPTION_ACTIVATION},
    {"dilation_width", 5, OPTION_DILATION},
    {"dilation_height", 6, OPTION_DILATION},
    {0},
};

static const struct tflite_option fully_connected_options[] = {
    {"activation", 0, OPTION_ACTIVATION},
    {"weights_format", 1, OPTION_WEIGHTS_FORMAT},
    {"keep_dimensions", 2, OPTION_FLAG},
    {"asymmetric_inputs", 3, OPTION_FLAG},
    {0},
};

static const struct tflite_option batch_matmul_options[] = {
    {"transpose_left", 0, OPTION_FLAG},
    {"transpose_right", 1, OPTION_FLAG},
    {"asymmetric_inputs", 2, OPTION_FLAG},
    {0},
};

static const struct tflite_option transpose_conv_options[] = {
    {"padding", 0, OPTION_PADDING},
    {"stride_width", 1, OPTION_INTEGER},
    {"stride_height", 2, OPTION_INTEGER},
    {"activation", 3, OPTION_ACTIVATION},
    {0},
};

static const struct tflite_option conv_3d_options[] = {
    {"padding", 0, OPTION_PADDING},
    {"stride_depth", 1, OPTION_INTEGER},
    {"stride_width", 2, OPTION_INTEGER},
    {"stride_height", 3, OPTION_INTEGER},
    {"activation", 4, OPTION_ACTIVATION},
    {"dilation_depth", 5, OPTION_DILATION},
    {"dilation_width", 6, OPTION_DILATION},
    {"dilation_height", 7, OPTION_DILATION},
    {0},
};

static tarsia_status set_integer(struct tflite_loader *loader, const char *name, int32_t value) {
    return tflite_set_attribute(
        loader,
        (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_INTEGER, .integer = value});
}

static tarsia_status read_adjoints(struct tflite_loader *loader,
                                   struct flatbuffer_table operator_table,
                                   struct flatbuffer_table options) {
    (void)options;
    const struct tflite_buffer buffer = tflite_custom_options(operator_table);
    struct flexbuffer_map map;
    bool left = false;
    bool right = false;
    TRY(flexbuffer_open(buffer.bytes, buffer.size, &map, loader->error));
    TRY(flexbuffer_flag(&map, "adj_x", &left, loader->error));
    TRY(flexbuffer_flag(&map, "adj_y", &right, loader->error));
    TRY(set_integer(loader, "transpose_left", left));
    return set_integer(loader, "transpose_right", right);
}

// The options are the start of LiteRT's own struct.
static tarsia_status read_transposed_struct(struct tflite_loader *loader,
                                            struct flatbuffer_table operator_table,
                                            struct flatbuffer_table options) {
    (void)options;
    const int32_t same_padding = 1;
    const struct tflite_buffer buffer = tflite_custom_options(operator_table);
    struct {
        int32_t padding;
        int32_t stride_width;
        int32_t stride_height;
    } raw;
    if (buffer.size < sizeof(raw)) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL, "expected %zu bytes of options, found %zu",
                    sizeof(raw), buffer.size);
    }
    memcpy(&raw, buffer.bytes, sizeof(raw));
    TRY(set_integer(loader, "stride_width", raw.stride_width));
    TRY(set_integer(loader, "stride_height", raw.stride_height));
    return tflite_set_attribute(
        loader, (tarsia_attribute){.name = "padding",
                                   .kind = TARSIA_ATTRIBUTE_CHOICE,
                                   .choice = raw.padding == same_padding ? "same" : "valid"});
}

const struct tflite_operator tflite_product_operators[] = {
    {3, 1, &operator_conv_2d, .options = conv_2d_options},
    {4, 2, &operator_depthwise_conv_2d, .options = depthwise_options},
    {9, 8, &operator_fully_connected, .options = fully_connected_options},
    {67, 49, &operator_transpose_conv, .options = transpose_conv_options},
    {124, 99, &operator_densify, .options = NULL},
    {126, 101, &operator_batch_matmul, .options = batch_matmul_options},
    {132, 106, &operator_conv_3d, .options = conv_3d_options},
    {141, 106, &operator_conv_3d_transpose, .options = conv_3d_options},
    {CUSTOM_CODE, 0, &operator_batch_matmul, .custom_name = "BatchMatMulV2",
     .read_rest = read_adjoints},
    {CUSTOM_CODE, 0, &operator_transpose_conv_bias, .custom_name = "Convolution2DTransposeBias",
     .read_rest = read_transposed_struct},
    {0},
};
