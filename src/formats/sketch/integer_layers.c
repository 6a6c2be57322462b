// The integer forms of convolutions and products.
#include <string.h>

#include "formats/sketch/integers.h"
#include "ops/attributes.h"
#include "ops/quantized.h"

enum {
    STORED,
    ZERO_POINT,
    SCALE,
    PARTS,
    LONGEST_WAY = 4,
};

static struct value *before_cast(struct value *value) {
    return made_by(value, &operator_cast) != NULL ? value->step->inputs.items[0] : value;
}

// Takes apart what `decoded` made, and moves the parts as the weights were moved since.
static bool find_parts(struct value *real, struct value *parts[PARTS], size_t depth_left) {
    const struct step *step = real->step;
    if (step == NULL || !real->is_constant || depth_left == 0) {
        return false;
    }
    if (step->descriptor == &operator_transpose || step->descriptor == &operator_expand_dims) {
        const bool has_parts = find_parts(step->inputs.items[0], parts, depth_left - 1);
        for (size_t part = 0; has_parts && part < PARTS; part++) {
            parts[part] = binary(step->descriptor, parts[part], step->inputs.items[1]);
        }
        return has_parts;
    }
    const struct step *difference =
        step->descriptor == &operator_mul ? made_by(step->inputs.items[0], &operator_sub) : NULL;
    if (difference == NULL) {
        return false;
    }
    parts[STORED] = before_cast(difference->inputs.items[0]);
    parts[ZERO_POINT] = difference->inputs.items[1];
    parts[SCALE] = step->inputs.items[1];
    return is_8_bit(parts[STORED]->tensor.type) && parts[STORED]->rank == real->rank &&
           parts[ZERO_POINT]->rank == real->rank && parts[SCALE]->rank == real->rank &&
           tarsia_shape_elements(&parts[STORED]->tensor.shape) ==
               tarsia_shape_elements(&real->tensor.shape);
}

static bool read_extreme(const struct operator_descriptor *descriptor, struct value *values,
                         double *extreme) {
    return value_number(reduced(descriptor, flattened(values), INTEGERS(values, 0), false),
                        extreme);
}

// As int8. Our kernels take a scale for each channel, or one zero point, but not both. NULL if the
// weights are not such.
static struct value *integer_weights(struct value *parts[PARTS], int32_t channel_axis) {
    struct value *stored = parts[STORED];
    const tarsia_shape *scales = &parts[SCALE]->tensor.shape;
    const size_t count = tarsia_shape_elements(scales);
    const int32_t shift = stored->tensor.type == TARSIA_UINT8 ? -INT8_MIN : 0;
    double least_zero = 0;
    double most_zero = 0;
    double least_scale = 0;
    if (!read_extreme(&operator_reduce_min, parts[ZERO_POINT], &least_zero) ||
        !read_extreme(&operator_reduce_max, parts[ZERO_POINT], &most_zero) ||
        !read_extreme(&operator_reduce_min, parts[SCALE], &least_scale) ||
        least_zero != most_zero ||
        !(least_zero - shift >= INT8_MIN && least_zero - shift <= INT8_MAX) ||
        least_zero != (int32_t)least_zero || !(least_scale > 1e-30) ||
        (count != 1 &&
         (count != (size_t)scales->dimensions[channel_axis] || least_zero != shift))) {
        return NULL;
    }
    int32_t *zero_points = sketch_allocate(stored->sketch, count, sizeof(*zero_points));
    const float *values = value_data(parts[SCALE]);
    if (zero_points == NULL || values == NULL) {
        return NULL;
    }
    zero_points[0] = (int32_t)least_zero - shift;
    if (shift != 0) {
        stored = cast(with_number(&operator_sub, cast(stored, TARSIA_INT16), shift), TARSIA_INT8);
    }
    return labelled(stored,
                    (tarsia_quantization){(int32_t)count, channel_axis, values, zero_points});
}

struct layer {
    const struct step *step;
    struct value *weights;
    struct value *bias; // real, or NULL
};

static bool is_layer(const struct step *step) {
    return step != NULL && (step->descriptor == &operator_conv_2d ||
                            step->descriptor == &operator_depthwise_conv_2d ||
                            step->descriptor == &operator_fully_connected);
}

// A product with a constant matrix is a fully_connected, and the sum after it may be its bias.
static bool find_layer(struct value *real, struct layer *layer) {
    const struct step *step = real->step;
    if (is_layer(step)) {
        *layer = (struct layer){step, step->inputs.items[1],
                                .bias = step->inputs.count > 2 ? step->inputs.items[2] : NULL};
        return layer->bias == NULL || layer->bias->is_constant;
    }
    *layer = (struct layer){0};
    if (step->descriptor == &operator_add) {
        const size_t side = step->inputs.items[0]->is_constant;
        real = step->inputs.items[side];
        layer->bias = step->inputs.items[1 - side];
    }
    layer->step = made_by(real, &operator_batch_matmul);
    struct value *matrix = layer->step != NULL ? layer->step->inputs.items[1] : NULL;
    if (matrix == NULL || !matrix->is_constant || matrix->rank != 2 || real->reader_count > 1) {
        return false;
    }
    layer->weights = transposed(matrix, INTEGERS(real, 1, 0));
    return layer->bias == NULL ||
           (layer->bias->is_constant && layer->bias->rank == 1 &&
            layer->bias->tensor.shape.dimensions[0] == matrix->tensor.shape.dimensions[1]);
}

// In steps of the sums, with room left for those. A channel whose weights are all but zero has tiny
// steps, and its bias may not fit. NULL if cutting that would show on the output's grid.
static struct value *integer_bias(struct value *bias, struct value *scales, float input_scale,
                                  struct grid grid) {
    const double limit = 0x1p30;
    struct value *units =
        with_number(&operator_mul, cast(flattened(scales), TARSIA_FLOAT64), input_scale);
    struct value *exact =
        unary(&operator_round, divided(cast(flattened(bias), TARSIA_FLOAT64), units));
    struct value *steps =
        with_number(&operator_maximum, with_number(&operator_minimum, exact, limit), -limit);
    double largest_cut = 0;
    read_extreme(&operator_reduce_max, unary(&operator_abs, times(minus(exact, steps), units)),
                 &largest_cut);
    return largest_cut <= grid.scale / 100 ? cast(steps, TARSIA_INT32) : NULL;
}

struct value *integer_layer(struct value *real, struct grid grid) {
    struct layer layer;
    struct value *parts[PARTS];
    if (!find_layer(real, &layer) || !find_parts(layer.weights, parts, LONGEST_WAY)) {
        return NULL;
    }
    const struct operator_descriptor *descriptor = layer.step->descriptor;
    struct value *input = exact_steps(layer.step->inputs.items[0]);
    struct value *weights =
        integer_weights(parts, descriptor == &operator_depthwise_conv_2d ? 3 : 0);
    if (input == NULL || weights == NULL) {
        return NULL;
    }
    struct value *bias = layer.bias != NULL
                             ? integer_bias(layer.bias, parts[SCALE], grid_of(input).scale, grid)
                             : NULL;
    if (bias == NULL && layer.bias != NULL) {
        return NULL;
    }
    // A convolution whose weights have a zero point exists for uint8 alone.
    const bool is_matrix = weights->rank == 2;
    const tarsia_type type =
        is_matrix || grid_of(weights).zero_point == 0 ? TARSIA_INT8 : TARSIA_UINT8;
    if (type == TARSIA_UINT8) {
        input = converted(input, type, grid_of(input));
        weights = converted(weights, type, grid_of(weights));
    }
    const struct fully_connected_attributes keeps_rank = {.keep_dimensions = 1};
    const tarsia_tensor output = tensor_on(real, type, grid);
    struct value *result = emit_step(&(struct step_request){
        is_matrix ? &operator_fully_connected : descriptor, VALUES(input, weights, bias), NULL,
        is_matrix ? (const void *)&keeps_rank : layer.step->attributes, .outputs = &output});
    if (result->step != NULL) {
        result->step->real_form = layer.step;
    }
    return converted(result, TARSIA_INT8, grid);
}

// Our pool keeps its input's grid. Without padding, a filter of ones does the same onto any.
struct value *integer_average(const struct step *pool, struct grid grid) {
    const struct spatial_attributes *window = pool->attributes;
    struct value *input = exact_steps(pool->inputs.items[0]);
    if (input == NULL || window->padding == PADDING_SAME ||
        (window->pad_top | window->pad_bottom | window->pad_left | window->pad_right) != 0) {
        return NULL;
    }
    struct value *ones = filled(
        LIST(INTEGERS(input, 1, window->filter_height, window->filter_width), size_of(input, 3)),
        number_like(input, 1));
    const struct grid share = {1 / ((float)window->filter_height * (float)window->filter_width), 0};
    const tarsia_tensor output = tensor_on(input, TARSIA_INT8, grid);
    return emit_step(&(struct step_request){
        &operator_depthwise_conv_2d, VALUES(input, labelled(ones, quantization_of(input, share))),
        SETTINGS({"dilation_height", 1}, {"dilation_width", 1}), window, .outputs = &output});
}

static struct value *remake_on_steps(struct value *real, size_t depth_left) {
    const struct step *step = real->step;
    if (step == NULL || step->descriptor == NULL || step->inputs.count > 3 || depth_left == 0) {
        return real;
    }
    struct value *inputs[3] = {0};
    memcpy((void *)inputs, (const void *)step->inputs.items,
           step->inputs.count * sizeof(struct value *));
    if (is_layer(step) || step->descriptor == &operator_batch_matmul) {
        inputs[0] = exact_steps(inputs[0]);
        inputs[1] = exact_steps(inputs[1]);
    } else {
        inputs[0] = remake_on_steps(inputs[0], depth_left - 1);
    }
    if (inputs[0] == NULL || (inputs[1] == NULL && step->inputs.count > 1)) {
        return real;
    }
    return with_rank(emit_step(&(struct step_request){step->descriptor,
                                                      {inputs, step->inputs.count},
                                                      NULL,
                                                      step->attributes,
                                                      .outputs = &real->tensor}),
                     real->rank);
}

struct value *layer_on_steps(struct value *real) {
    return remake_on_steps(real, LONGEST_WAY);
}
