// Convolutions, pools and the other operations on images, and fully connected layers.
#include "lowering/families.h"
#include "lowering/operands.h"

enum {
    IMAGE,
    FILTER,
    BIAS,
    AFTER_WEIGHTS,

    SIGN_OFFSET = 128, // from an int8 zero point to the uint8 one
};

// The API gives a width before a height. Each of these returns the position of the next parameter.
static size_t read_pair(struct builder *builder, size_t position, const char *width,
                        const char *height, struct attributes *attributes) {
    add_attribute(attributes, integer_attribute(width, optional_parameter(builder, position, 1)));
    add_attribute(attributes,
                  integer_attribute(height, optional_parameter(builder, position + 1, 1)));
    return position + 2;
}

static bool has_explicit_padding(const struct builder *builder) {
    return builder->operation->form == 1;
}

static size_t read_padding(struct builder *builder, size_t position,
                           struct attributes *attributes) {
    if (has_explicit_padding(builder)) {
        add_attribute(attributes, choice_attribute("padding", "explicit"));
        position = read_pair(builder, position, "pad_left", "pad_right", attributes);
        return read_pair(builder, position, "pad_top", "pad_bottom", attributes);
    }
    const int32_t code = integer_parameter(builder, position);
    const bool is_same = code == ANEURALNETWORKS_PADDING_SAME;
    require(builder, is_same || code == ANEURALNETWORKS_PADDING_VALID, "a PaddingCode");
    add_attribute(attributes, choice_attribute("padding", is_same ? "same" : "valid"));
    return position + 1;
}

static size_t read_padding_and_strides(struct builder *builder, size_t position,
                                       struct attributes *attributes) {
    position = read_padding(builder, position, attributes);
    return read_pair(builder, position, "stride_width", "stride_height", attributes);
}

// Adds a node whose first input is the operation's image, and whose output is the operation's.
static void finish_image(struct builder *builder, const char *name, tarsia_id_list others,
                         const struct attributes *attributes, size_t layout) {
    int32_t inputs[AFTER_WEIGHTS] = {to_channels_last(builder, input(builder, IMAGE), layout)};
    for (size_t index = 0; index < others.count; index++) {
        inputs[1 + index] = others.ids[index];
    }
    const int32_t result = emit(builder, name, (tarsia_id_list){inputs, 1 + others.count},
                                attributes, output_encoding(builder, 0));
    set_output(builder, 0, from_channels_last(builder, result, layout));
}

// ---- Layers with weights ----

// Tarsia pairs a per-channel filter with int8 images, and the API also with uint8 ones.
static bool changes_sign(const struct builder *builder) {
    return input_type(builder, IMAGE)->code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM &&
           input_type(builder, FILTER)->code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL;
}

static struct encoding layer_encoding(const struct builder *builder, struct encoding encoding) {
    if (!changes_sign(builder)) {
        return encoding;
    }
    return (struct encoding){TARSIA_INT8, encoding.scale, encoding.zero_point - SIGN_OFFSET};
}

// A run of such layers stays in int8: conversions that nothing reads are simplified away.
static int32_t layer_input(struct builder *builder, size_t layout) {
    const int32_t image = input(builder, IMAGE);
    const struct encoding encoding = layer_encoding(builder, encoding_of(builder, image));
    const tarsia_id_list sources = sources_of(builder, image, "quantize");
    const bool has_twin =
        sources.count != 0 && encodings_equal(encoding_of(builder, sources.ids[0]), encoding);
    return to_channels_last(builder, has_twin ? sources.ids[0] : convert(builder, image, encoding),
                            layout);
}

static void finish_layer(struct builder *builder, const char *name, tarsia_id_list inputs,
                         const struct attributes *attributes, size_t layout) {
    const struct encoding encoding = layer_encoding(builder, output_encoding(builder, 0));
    const int32_t result = emit(builder, name, inputs, attributes, encoding);
    set_output(builder, 0, from_channels_last(builder, result, layout));
}

// `skipped` parameters lie between the strides and the activation.
static void convolve(struct builder *builder, const char *name, size_t skipped) {
    struct attributes attributes = {0};
    const size_t activation =
        read_padding_and_strides(builder, AFTER_WEIGHTS, &attributes) + skipped;
    const size_t layout = activation + 1;
    add_attribute(&attributes, fused_activation(builder, activation));
    read_pair(builder, layout + 1, "dilation_width", "dilation_height", &attributes);
    const int32_t image = layer_input(builder, layout);
    const int32_t filter = input(builder, FILTER);
    const int32_t bias = input(builder, BIAS);
    finish_layer(builder, name, LIST(image, filter, bias), &attributes, layout);
}

void lower_convolution(struct builder *builder) {
    convolve(builder, "conv_2d", 0);
}

// The depth multiplier, or the number of groups, follows from the shapes.
void lower_split_convolution(struct builder *builder) {
    convolve(builder, operator_name(builder), 1);
}

void lower_transposed_convolution(struct builder *builder) {
    const bool is_explicit = has_explicit_padding(builder);
    struct attributes attributes = {0};
    const size_t activation = read_padding_and_strides(
        builder, is_explicit ? AFTER_WEIGHTS : AFTER_WEIGHTS + 1, &attributes);
    const size_t layout = activation + 1;
    add_attribute(&attributes, fused_activation(builder, activation));
    const int32_t image = layer_input(builder, layout);
    const int32_t filter = input(builder, FILTER);
    const int32_t bias = input(builder, BIAS);
    if (is_explicit) {
        finish_layer(builder, "transpose_conv_bias", LIST(image, filter, bias), &attributes,
                     layout);
        return;
    }
    // As on Android, only the height and the width of the stated shape count.
    const int32_t axes =
        vector_constant(builder, integer_parameter(builder, layout) != 0 ? LIST(2, 3) : LIST(1, 2));
    const int32_t sizes = apply(builder, "gather", LIST(input(builder, AFTER_WEIGHTS), axes));
    const int32_t batches = sizes_from(builder, image, 0, 1);
    const int32_t channels = sizes_from(builder, filter, 0, 1);
    const int32_t shape = concatenate(builder, LIST(batches, sizes, channels), 0);
    finish_layer(builder, "transpose_conv", LIST(shape, filter, image, bias), &attributes, layout);
}

// Its inputs are those of Tarsia's operator: the output's shape, the filter and the image.
void lower_extended_transposed_convolution(struct builder *builder) {
    struct attributes attributes = {0};
    read_padding_and_strides(builder, AFTER_WEIGHTS, &attributes);
    int32_t *inputs = leading_inputs(builder, AFTER_WEIGHTS);
    finish_with(builder, "transpose_conv", (tarsia_id_list){inputs, AFTER_WEIGHTS}, &attributes);
    free(inputs);
}

// ONE lets a model leave out the bias.
void lower_fully_connected(struct builder *builder) {
    const int32_t values = input(builder, IMAGE);
    const int32_t weights = input(builder, FILTER);
    const int32_t bias = optional_input(builder, BIAS);
    finish_with(builder, "fully_connected", LIST(values, weights, bias),
                ATTRIBUTES(fused_activation(builder, AFTER_WEIGHTS)));
}

// ---- Without weights ----

void lower_pool(struct builder *builder) {
    struct attributes attributes = {0};
    const size_t window = read_padding_and_strides(builder, 1, &attributes);
    const size_t activation =
        read_pair(builder, window, "filter_width", "filter_height", &attributes);
    add_attribute(&attributes, fused_activation(builder, activation));
    finish_image(builder, operator_name(builder), (tarsia_id_list){0}, &attributes, activation + 1);
}

void lower_resize(struct builder *builder) {
    enum {
        WIDTH = 1,
        HEIGHT,
        LAYOUT,
        ALIGN_CORNERS,
        HALF_PIXEL_CENTERS
    };
    const int32_t width = input(builder, WIDTH);
    const int32_t height = input(builder, HEIGHT);
    int32_t sizes = apply(builder, "pack", LIST(height, width));
    if (encoding_of(builder, sizes).type == TARSIA_FLOAT32) {
        const int32_t first_axis = optional_parameter(builder, LAYOUT, 0) != 0 ? 2 : 1;
        const int32_t old_sizes = sizes_from(builder, input(builder, IMAGE), first_axis, 2);
        const int32_t scaled =
            apply(builder, "mul", LIST(cast(builder, old_sizes, FLOAT_ENCODING), sizes));
        sizes = cast(builder, scaled, INTEGER_ENCODING);
    }
    const struct attributes attributes = {{
        integer_attribute("align_corners", optional_parameter(builder, ALIGN_CORNERS, 0)),
        integer_attribute("half_pixel_centers", optional_parameter(builder, HALF_PIXEL_CENTERS, 0)),
    }};
    finish_image(builder, operator_name(builder), LIST(sizes), &attributes, LAYOUT);
}

void lower_blocks(struct builder *builder) {
    enum {
        BLOCK_SIZE = 1,
        LAYOUT
    };
    const struct attributes attributes = {
        {integer_attribute("block_size", integer_parameter(builder, BLOCK_SIZE))}};
    finish_image(builder, operator_name(builder), (tarsia_id_list){0}, &attributes, LAYOUT);
}

void lower_batch_to_space(struct builder *builder) {
    enum {
        BLOCK_SIZES = 1,
        LAYOUT
    };
    const int32_t sizes = input(builder, BLOCK_SIZES);
    const int32_t crops = reshape(builder, vector_constant(builder, LIST(0, 0, 0, 0)), LIST(2, 2));
    finish_image(builder, "batch_to_space", LIST(sizes, crops), NULL, LAYOUT);
}

void lower_space_to_batch(struct builder *builder) {
    enum {
        BLOCK_SIZES = 1,
        PADDINGS,
        LAYOUT
    };
    const int32_t sizes = input(builder, BLOCK_SIZES);
    const int32_t paddings = input(builder, PADDINGS);
    finish_image(builder, "space_to_batch", LIST(sizes, paddings), NULL, LAYOUT);
}

void lower_instance_norm(struct builder *builder) {
    enum {
        GAMMA = 1,
        BETA,
        EPSILON,
        LAYOUT
    };
    const int32_t gamma = reshape(builder, input(builder, GAMMA), LIST(1));
    const int32_t beta = reshape(builder, input(builder, BETA), LIST(1));
    const struct attributes attributes = {
        {real_attribute("epsilon", real_parameter(builder, EPSILON))}};
    finish_image(builder, "instance_norm", LIST(gamma, beta), &attributes, LAYOUT);
}
