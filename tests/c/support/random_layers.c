#include "support/random_layers.h"

#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/compiler.h"
#include "support/check.h"

#define PICK(maker, array) (array)[random_between(&(maker)->random, 0, COUNT_OF(array) - 1)]

static int32_t between(struct layer_maker *maker, int32_t lowest, int32_t highest) {
    return random_between(&maker->random, lowest, highest);
}

static bool chance(struct layer_maker *maker, int32_t one_in) {
    return random_chance(&maker->random, one_in);
}

tarsia_shape layer_shape(const struct layer_maker *maker, int32_t tensor) {
    return tarsia_graph_tensor(maker->graph, tensor)->shape;
}

static int32_t channels_of(const struct layer_maker *maker, int32_t tensor) {
    return layer_shape(maker, tensor).dimensions[3];
}

static int32_t middle_value(const struct layer_maker *maker) {
    return maker->type == TARSIA_UINT8 ? 128 : 0;
}

static int32_t add_tensor(struct layer_maker *maker, tarsia_tensor tensor, float scale,
                          int32_t zero_point) {
    tensor.type = maker->type;
    tensor.quantization =
        (tarsia_quantization){maker->type != TARSIA_FLOAT32, 0, &scale, &zero_point};
    return sketch_tensor(maker->graph, tensor);
}

int32_t layer_input(struct layer_maker *maker, tarsia_shape shape) {
    const float scale = random_real(&maker->random, 0.015F, 0.03F);
    const int32_t zero_point = middle_value(maker) + between(maker, -30, 30);
    return add_tensor(maker, (tarsia_tensor){.shape = shape}, scale, zero_point);
}

static int32_t new_output(struct layer_maker *maker) {
    return layer_input(maker, (tarsia_shape){0});
}

// For operators that work on stored values.
static int32_t output_like(struct layer_maker *maker, int32_t input) {
    return sketch_tensor(maker->graph, *tarsia_graph_tensor(maker->graph, input));
}

static int32_t add_node(struct layer_maker *maker, const char *name, tarsia_id_list inputs,
                        int32_t output, struct attribute_set attributes) {
    sketch_node(maker->graph, name, inputs, output, attributes);
    ASSERT_OK(tarsia_graph_verify(maker->graph, &error));
    return output;
}

// Half of the int8 products that have no bias give real sums, which are then quantised.
static int32_t add_product(struct layer_maker *maker, const char *name, tarsia_id_list inputs,
                           int32_t output, struct attribute_set attributes) {
    const bool has_bias = inputs.count > 2 && inputs.ids[inputs.count - 1] != TARSIA_NONE;
    if (maker->type != TARSIA_INT8 || has_bias || output % 2 == 0) {
        return add_node(maker, name, inputs, output, attributes);
    }
    const int32_t sums = sketch_tensor(maker->graph, (tarsia_tensor){.type = TARSIA_FLOAT32});
    add_node(maker, name, inputs, sums, attributes);
    return add_node(maker, "quantize", IDS(sums), output, NO_ATTRIBUTES);
}

// Uniform between -bound and bound.
static int32_t add_constant(struct layer_maker *maker, tarsia_shape shape, float bound,
                            int32_t zero_point) {
    const size_t count = tarsia_shape_elements(&shape);
    float *values = checked_allocate(count * sizeof(float));
    for (size_t index = 0; index < count; index++) {
        if (maker->type == TARSIA_FLOAT32) {
            values[index] = random_real(&maker->random, -bound, bound);
        } else {
            ((uint8_t *)values)[index] = (uint8_t)(middle_value(maker) + between(maker, -127, 127));
        }
    }
    const tarsia_tensor tensor = {.shape = shape, .data = values};
    const int32_t constant = add_tensor(maker, tensor, bound / 127, zero_point);
    free(values);
    return constant;
}

static int32_t add_filter(struct layer_maker *maker, tarsia_shape shape, int32_t terms) {
    const int32_t shift = maker->type == TARSIA_UINT8 ? between(maker, -3, 3) : 0;
    return add_constant(maker, shape, sqrtf(4.0F / (float)terms), middle_value(maker) + shift);
}

static int32_t add_bias(struct layer_maker *maker, int32_t channels) {
    if (chance(maker, 6)) {
        return TARSIA_NONE;
    }
    if (maker->type == TARSIA_FLOAT32) {
        return add_constant(maker, SHAPE(channels), 0.3F, 0);
    }
    int32_t *values = checked_allocate((size_t)channels * sizeof(int32_t));
    for (int32_t index = 0; index < channels; index++) {
        values[index] = between(maker, -1000, 1000);
    }
    const int32_t bias = sketch_integers(maker->graph, SHAPE(channels), values);
    free(values);
    return bias;
}

static tarsia_attribute some_activation(struct layer_maker *maker) {
    static const char *const choices[] = {"none", "none", "none", "relu", "relu6", "relu_n1_to_1"};
    return named_choice("activation", PICK(maker, choices));
}

// Index 0 is for rows, and 1 for columns.
struct window_choice {
    int32_t sizes[2];
    int32_t strides[2];
    int32_t dilations[2];
    bool is_valid;
};

static struct window_choice choose_window(struct layer_maker *maker, int32_t input, bool dilates,
                                          bool keeps_size) {
    static const int32_t sizes[] = {1, 1, 2, 3, 3, 3, 3, 4, 5, 7};
    static const int32_t strides[] = {1, 1, 1, 1, 1, 2, 2, 3};
    static const int32_t dilations[] = {1, 1, 1, 1, 2, 3};
    struct window_choice window = {.is_valid = !keeps_size && chance(maker, 3)};
    const bool is_square = !chance(maker, 4);
    for (size_t axis = 0; axis < 2; axis++) {
        const bool repeats = axis == 1 && is_square;
        window.sizes[axis] = repeats ? window.sizes[0] : PICK(maker, sizes);
        window.strides[axis] = repeats ? window.strides[0] : PICK(maker, strides);
        window.dilations[axis] = repeats ? window.dilations[0] : PICK(maker, dilations);
        window.strides[axis] = keeps_size ? 1 : window.strides[axis];
        window.dilations[axis] = dilates ? window.dilations[axis] : 1;
        const int32_t reach = (window.sizes[axis] - 1) * window.dilations[axis];
        window.is_valid = window.is_valid && reach < layer_shape(maker, input).dimensions[1 + axis];
    }
    return window;
}

static int32_t add_windowed(struct layer_maker *maker, const char *name, tarsia_id_list inputs,
                            const struct window_choice *window) {
    const bool is_pool = inputs.count == 1;
    const int32_t *extra = is_pool ? window->sizes : window->dilations;
    const int32_t output = is_pool ? output_like(maker, inputs.ids[0]) : new_output(maker);
    return (is_pool ? add_node : add_product)(
        maker, name, inputs, output,
        ATTRIBUTES(named_choice("padding", window->is_valid ? "valid" : "same"),
                   named_integer("stride_height", window->strides[0]),
                   named_integer("stride_width", window->strides[1]),
                   named_integer(is_pool ? "filter_height" : "dilation_height", extra[0]),
                   named_integer(is_pool ? "filter_width" : "dilation_width", extra[1]),
                   some_activation(maker)));
}

static int32_t convolve(struct layer_maker *maker, int32_t input, int32_t channels,
                        bool keeps_size) {
    struct window_choice window = choose_window(maker, input, true, keeps_size);
    if (chance(maker, 2)) {
        window.sizes[0] = 1;
        window.sizes[1] = 1;
    }
    int32_t depth = channels_of(maker, input);
    depth /= depth % 2 == 0 && channels % 2 == 0 && chance(maker, 4) ? 2 : 1;
    const int32_t filter =
        add_filter(maker, SHAPE(channels, window.sizes[0], window.sizes[1], depth),
                   window.sizes[0] * window.sizes[1] * depth);
    const int32_t bias = add_bias(maker, channels);
    return add_windowed(maker, "conv_2d", IDS(input, filter, bias), &window);
}

static int32_t convolve_depthwise(struct layer_maker *maker, int32_t input, bool keeps_size) {
    const struct window_choice window = choose_window(maker, input, true, keeps_size);
    int32_t channels = channels_of(maker, input);
    if (!keeps_size && channels < maker->most_channels / 2 && chance(maker, 4)) {
        channels *= between(maker, 2, 3);
    }
    const int32_t filter = add_filter(maker, SHAPE(1, window.sizes[0], window.sizes[1], channels),
                                      window.sizes[0] * window.sizes[1]);
    const int32_t bias = add_bias(maker, channels);
    return add_windowed(maker, "depthwise_conv_2d", IDS(input, filter, bias), &window);
}

int32_t layer_convolution(struct layer_maker *maker, int32_t input) {
    return convolve(maker, input, between(maker, 1, maker->most_channels), false);
}

int32_t layer_wide_convolutions(struct layer_maker *maker, int32_t input) {
    int32_t result = convolve(maker, input, between(maker, 16, 24), true);
    for (int32_t count = between(maker, 1, 2); count > 0; count--) {
        const tarsia_shape shape = layer_shape(maker, result);
        const bool can_shrink = shape.dimensions[1] > 2 && shape.dimensions[2] > 2;
        const struct window_choice window = {
            {3, 3}, {1, 1}, {1, 1}, can_shrink && chance(maker, 3)};
        const int32_t channels = between(maker, 16, 40);
        const int32_t depth = shape.dimensions[3];
        const int32_t filter = add_filter(maker, SHAPE(channels, 3, 3, depth), 3 * 3 * depth);
        const int32_t bias = add_bias(maker, channels);
        result = add_windowed(maker, "conv_2d", IDS(result, filter, bias), &window);
    }
    return result;
}

int32_t layer_depthwise(struct layer_maker *maker, int32_t input) {
    return convolve_depthwise(maker, input, false);
}

int32_t layer_transposed(struct layer_maker *maker, int32_t input) {
    const tarsia_shape shape = layer_shape(maker, input);
    const int32_t *old = shape.dimensions;
    const int32_t stride = tarsia_shape_elements(&shape) < 8000 ? 2 : 1;
    const int32_t size = between(maker, stride, 4);
    const int32_t channels = between(maker, 1, maker->most_channels);
    const int32_t filter = add_filter(maker, SHAPE(channels, size, size, old[3]), size * old[3]);
    const int32_t bias = add_bias(maker, channels);
    const int32_t wanted = sketch_integers(
        maker->graph, SHAPE(4), IDS(old[0], old[1] * stride, old[2] * stride, channels).ids);
    const int32_t output = new_output(maker);
    return add_product(maker, "transpose_conv", IDS(wanted, filter, input, bias), output,
                       ATTRIBUTES(named_choice("padding", "same"),
                                  named_integer("stride_height", stride),
                                  named_integer("stride_width", stride), some_activation(maker)));
}

int32_t layer_batch_matmul(struct layer_maker *maker, int32_t input) {
    const int32_t channels = channels_of(maker, input);
    const int32_t right = layer_branch(maker, input, channels);
    const float scale = 0.02F * sqrtf((float)channels);
    const int32_t output = add_tensor(maker, (tarsia_tensor){0}, scale, middle_value(maker));
    return add_product(maker, "batch_matmul", IDS(input, right), output,
                       ATTRIBUTES(named_integer("transpose_right", 1)));
}

int32_t layer_branch(struct layer_maker *maker, int32_t input, int32_t channels) {
    if (chance(maker, 2)) {
        input = convolve(maker, input, between(maker, 1, maker->most_channels), true);
        input = convolve_depthwise(maker, input, true);
    }
    return convolve(maker, input, channels, true);
}

int32_t layer_halving(struct layer_maker *maker, int32_t input, int32_t channels) {
    const int32_t size = between(maker, 1, 3);
    const int32_t depth = channels_of(maker, input);
    const struct window_choice window = {{size, size}, {2, 2}, {1, 1}, false};
    const int32_t filter =
        add_filter(maker, SHAPE(channels, size, size, depth), size * size * depth);
    const int32_t bias = add_bias(maker, channels);
    return add_windowed(maker, "conv_2d", IDS(input, filter, bias), &window);
}

int32_t layer_pool(struct layer_maker *maker, int32_t input) {
    const struct window_choice window = choose_window(maker, input, false, false);
    const char *name = chance(maker, 2) ? "max_pool_2d" : "average_pool_2d";
    return add_windowed(maker, name, IDS(input), &window);
}

int32_t layer_pad(struct layer_maker *maker, int32_t input) {
    int32_t amounts[8] = {0};
    const bool pads_channels = chance(maker, 3);
    for (size_t index = pads_channels ? 6 : 2; index < (pads_channels ? 8 : 6); index++) {
        amounts[index] = between(maker, 0, 3);
    }
    const int32_t constant = sketch_integers(maker->graph, SHAPE(4, 2), amounts);
    return add_node(maker, "pad", IDS(input, constant), output_like(maker, input), NO_ATTRIBUTES);
}

int32_t layer_resize(struct layer_maker *maker, int32_t input) {
    int32_t size[2];
    for (size_t axis = 0; axis < 2; axis++) {
        const int32_t old_size = layer_shape(maker, input).dimensions[1 + axis];
        size[axis] = between(maker, (old_size + 1) / 2, (int32_t)max_int(old_size, 20));
    }
    const int32_t constant = sketch_integers(maker->graph, SHAPE(2), size);
    const char *name = chance(maker, 4) ? "resize_nearest_neighbor" : "resize_bilinear";
    const char *flag = chance(maker, 2) ? "align_corners" : "half_pixel_centers";
    const int32_t output = output_like(maker, input);
    return add_node(maker, name, IDS(input, constant), output,
                    ATTRIBUTES(named_integer(flag, chance(maker, 2))));
}

int32_t layer_slice(struct layer_maker *maker, int32_t input) {
    const bool is_strided = chance(maker, 2);
    int32_t begins[4];
    int32_t limits[4]; // ends or sizes
    int32_t steps[4];
    for (size_t axis = 0; axis < 4; axis++) {
        const int32_t size = layer_shape(maker, input).dimensions[axis];
        const bool is_cut = chance(maker, 2);
        begins[axis] = is_cut ? between(maker, 0, size / 2) : 0;
        const int32_t end = is_cut ? between(maker, size / 2 + 1, size) : size;
        limits[axis] = is_strided ? end : end - begins[axis];
        steps[axis] = chance(maker, 4) ? between(maker, 2, 3) : 1;
    }
    const int32_t inputs[] = {input, sketch_integers(maker->graph, SHAPE(4), begins),
                              sketch_integers(maker->graph, SHAPE(4), limits),
                              sketch_integers(maker->graph, SHAPE(4), steps)};
    return add_node(maker, is_strided ? "strided_slice" : "slice",
                    (tarsia_id_list){inputs, is_strided ? 4 : 3}, output_like(maker, input),
                    NO_ATTRIBUTES);
}

int32_t layer_mirror_pad(struct layer_maker *maker, int32_t input) {
    const bool reflects = chance(maker, 2);
    int32_t amounts[8] = {0};
    for (size_t index = 2; index < 6; index++) {
        const int32_t most = layer_shape(maker, input).dimensions[index / 2] - reflects;
        amounts[index] = between(maker, 0, (int32_t)min_int(most, 4));
    }
    const int32_t constant = sketch_integers(maker->graph, SHAPE(4, 2), amounts);
    return add_node(maker, "mirror_pad", IDS(input, constant), output_like(maker, input),
                    ATTRIBUTES(named_choice("mode", reflects ? "reflect" : "symmetric")));
}

int32_t layer_depth_move(struct layer_maker *maker, int32_t input) {
    const tarsia_shape shape = layer_shape(maker, input);
    const int32_t block = between(maker, 2, 3);
    const bool divides = shape.dimensions[1] % block == 0 && shape.dimensions[2] % block == 0;
    if (!divides) {
        input = convolve(maker, input, block * block * between(maker, 1, 4), true);
    }
    return add_node(maker, divides ? "space_to_depth" : "depth_to_space", IDS(input),
                    output_like(maker, input), ATTRIBUTES(named_integer("block_size", block)));
}

int32_t layer_transpose(struct layer_maker *maker, int32_t input) {
    static const int32_t orders[][4] = {{0, 2, 1, 3}, {0, 3, 1, 2}, {0, 2, 3, 1}, {2, 1, 0, 3}};
    const int32_t order = sketch_integers(maker->graph, SHAPE(4), PICK(maker, orders));
    return add_node(maker, "transpose", IDS(input, order), output_like(maker, input),
                    NO_ATTRIBUTES);
}

int32_t layer_fully_connected(struct layer_maker *maker, int32_t input) {
    const int32_t depth = channels_of(maker, input);
    const int32_t channels = between(maker, 1, maker->most_channels);
    const int32_t filter = add_filter(maker, SHAPE(channels, depth), depth);
    const int32_t bias = add_bias(maker, channels);
    return add_product(maker, "fully_connected", IDS(input, filter, bias), new_output(maker),
                       ATTRIBUTES(named_integer("keep_dimensions", 1)));
}

int32_t layer_mean(struct layer_maker *maker, int32_t input) {
    const int32_t axes = sketch_integers(maker->graph, SHAPE(2), IDS(1, 2).ids);
    return add_node(maker, "mean", IDS(input, axes), new_output(maker),
                    ATTRIBUTES(named_integer("keep_dimensions", 1)));
}

int32_t layer_reshape(struct layer_maker *maker, int32_t input) {
    const tarsia_shape shape = layer_shape(maker, input);
    const int32_t *old = shape.dimensions;
    const int32_t constant =
        sketch_integers(maker->graph, SHAPE(4), IDS(old[0], old[2], old[1], old[3]).ids);
    return add_node(maker, "reshape", IDS(input, constant), output_like(maker, input),
                    NO_ATTRIBUTES);
}

int32_t layer_activation(struct layer_maker *maker, int32_t input) {
    static const char *const names[] = {"relu",       "relu6",    "relu_n1_to_1", "elu",
                                        "hard_swish", "logistic", "tanh",         "leaky_relu",
                                        "gelu",       "abs",      "neg"};
    const char *name = PICK(maker, names);
    return add_node(maker, name, IDS(input), new_output(maker), NO_ATTRIBUTES);
}

static int32_t mean_of_channels(struct layer_maker *maker, int32_t input) {
    const int32_t axes = sketch_integers(maker->graph, SHAPE(1), IDS(3).ids);
    return add_node(maker, "mean", IDS(input, axes), new_output(maker),
                    ATTRIBUTES(named_integer("keep_dimensions", 1)));
}

static int32_t add_plain(struct layer_maker *maker, const char *name, tarsia_id_list inputs) {
    return add_node(maker, name, inputs, new_output(maker), NO_ATTRIBUTES);
}

// Spelled out as files have it. Inference finds the operator again, and training does not.
int32_t layer_normalization(struct layer_maker *maker, int32_t input) {
    static const float half = 0.5F;
    if (maker->type != TARSIA_FLOAT32) {
        return layer_softmax(maker, input);
    }
    const int32_t epsilon =
        add_tensor(maker, (tarsia_tensor){.type = TARSIA_FLOAT32, .data = &half}, 1, 0);
    const int32_t centered = add_plain(maker, "sub", IDS(input, mean_of_channels(maker, input)));
    const int32_t variance = mean_of_channels(maker, add_plain(maker, "square", IDS(centered)));
    const int32_t padded = add_plain(maker, "add", IDS(variance, epsilon));
    return add_plain(maker, "mul", IDS(centered, add_plain(maker, "rsqrt", IDS(padded))));
}

// Spelled out too. The heads are the rows or the columns, and the keys are the queries' pixels.
int32_t layer_attention(struct layer_maker *maker, int32_t input) {
    if (maker->type != TARSIA_FLOAT32) {
        return layer_batch_matmul(maker, input);
    }
    int32_t operands[] = {input, layer_branch(maker, input, channels_of(maker, input)),
                          layer_branch(maker, input, between(maker, 1, maker->most_channels))};
    const bool swaps = chance(maker, 2);
    for (size_t index = 0; swaps && index < COUNT_OF(operands); index++) {
        const int32_t order = sketch_integers(maker->graph, SHAPE(4), IDS(0, 2, 1, 3).ids);
        operands[index] = add_plain(maker, "transpose", IDS(operands[index], order));
    }
    const int32_t products =
        add_node(maker, "batch_matmul", IDS(operands[0], operands[1]), new_output(maker),
                 ATTRIBUTES(named_integer("transpose_right", 1)));
    const int32_t scale = add_constant(maker, SHAPE(1), 0.2F, 0);
    int32_t scores = add_plain(maker, "mul", IDS(products, scale));
    if (chance(maker, 2)) {
        const int32_t biases = layer_branch(maker, operands[0], channels_of(maker, scores));
        scores = add_plain(maker, "add", IDS(scores, biases));
    }
    return add_plain(maker, "batch_matmul", IDS(layer_softmax(maker, scores), operands[2]));
}

int32_t layer_softmax(struct layer_maker *maker, int32_t input) {
    const int32_t output =
        add_tensor(maker, (tarsia_tensor){0}, 1.0F / 256, middle_value(maker) - 128);
    return add_node(maker, "softmax", IDS(input), output, NO_ATTRIBUTES);
}

// Either the named extreme, or a comparison and a selection, whose elements differ in size.
static int32_t layer_choice(struct layer_maker *maker, const char *name, int32_t first,
                            int32_t second) {
    if (chance(maker, 2)) {
        return add_node(maker, name, IDS(first, second), new_output(maker), NO_ATTRIBUTES);
    }
    struct layer_maker flags = *maker;
    flags.type = TARSIA_BOOL;
    const int32_t is_less =
        add_node(maker, "less", IDS(first, second), new_output(&flags), NO_ATTRIBUTES);
    return add_node(maker, "select_v2", IDS(is_less, first, second), new_output(maker),
                    NO_ATTRIBUTES);
}

int32_t layer_arithmetic(struct layer_maker *maker, int32_t first, int32_t second) {
    static const char *const names[] = {"add", "add", "sub", "mul"};
    static const char *const plain_names[] = {"maximum", "minimum"};
    if (chance(maker, 6)) {
        return layer_choice(maker, PICK(maker, plain_names), first, second);
    }
    const char *name = PICK(maker, names);
    const int32_t output = new_output(maker);
    const bool swaps = chance(maker, 2);
    return add_node(maker, name, swaps ? IDS(second, first) : IDS(first, second), output,
                    ATTRIBUTES(some_activation(maker)));
}

int32_t layer_constant_arithmetic(struct layer_maker *maker, int32_t input) {
    tarsia_shape shape = layer_shape(maker, input);
    for (size_t axis = 0; axis < 4; axis++) {
        shape.dimensions[axis] = chance(maker, 4) == (axis == 3) ? 1 : shape.dimensions[axis];
    }
    const int32_t constant = add_constant(maker, shape, 1.5F, middle_value(maker));
    if (chance(maker, 3)) {
        return add_node(maker, "prelu", IDS(input, constant), new_output(maker), NO_ATTRIBUTES);
    }
    return layer_arithmetic(maker, input, constant);
}

int32_t layer_concatenation(struct layer_maker *maker, int32_t input) {
    const int32_t axis = chance(maker, 3) ? between(maker, 0, 2) : 3;
    const int32_t channels =
        axis == 3 ? between(maker, 1, maker->most_channels) : channels_of(maker, input);
    int32_t branch = layer_branch(maker, input, channels);
    if (maker->type != TARSIA_FLOAT32 && !chance(maker, 6)) {
        branch = add_node(maker, "quantize", IDS(branch), output_like(maker, input), NO_ATTRIBUTES);
    }
    const int32_t output = output_like(maker, input);
    return add_node(maker, "concatenation",
                    chance(maker, 2) ? IDS(input, branch) : IDS(branch, input), output,
                    ATTRIBUTES(named_integer("axis", axis)));
}
