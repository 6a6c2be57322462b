// The gradients of pools and resizes.
#include "graph/shape.h"
#include "ops/moving.h"
#include "ops/spatial.h"
#include "train/rules.h"

// About the root of the least normal float: a smaller one is of squares that count as 0.
static const float least_root = 1e-19F;

static struct window_gradient_attributes pool_window(const struct derivation *derivation) {
    return window_of(spatial_geometry(&derivation->call), input_shape(derivation, 0).dimensions[3]);
}

static float tap_count(const struct axis_geometry *axis, int32_t position) {
    const struct taps taps = taps_inside(axis, (size_t)position);
    return (float)(taps.end - taps.begin);
}

// One over the number of pixels that each average is of.
static int32_t pixel_shares(const struct derivation *derivation) {
    const struct spatial_geometry geometry = spatial_geometry(&derivation->call);
    const tarsia_shape shape = {3, {geometry.rows.output_size, geometry.columns.output_size, 1}};
    float *shares = tape_allocate(derivation->tape, tarsia_shape_elements(&shape), sizeof(float));
    float *share = shares;
    for (int32_t row = 0; shares != NULL && row < shape.dimensions[0]; row++) {
        for (int32_t column = 0; column < shape.dimensions[1]; column++) {
            *share++ = 1 / (tap_count(&geometry.rows, row) * tap_count(&geometry.columns, column));
        }
    }
    return tape_constant(derivation->tape, TARSIA_FLOAT32, shape, shares);
}

static int32_t spread_average(const struct derivation *derivation, int32_t gradient) {
    const struct window_gradient_attributes window = pool_window(derivation);
    const int32_t shared = tape_multiply(derivation->tape, gradient, pixel_shares(derivation));
    return tape_apply(derivation->tape, &operator_sum_pool_gradient, IDS(shared), &window);
}

static int32_t derive_average_pool(const struct derivation *derivation, size_t input) {
    (void)input;
    return spread_average(derivation, derivation->gradients[0]);
}

// A window of zeros takes no gradient.
static int32_t derive_l2_pool(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    const int32_t output = saved_output(derivation);
    const int32_t least = tape_scalar(tape, least_root);
    const int32_t divisor = tape_apply(tape, &operator_maximum, IDS(output, least), NULL);
    const int32_t spread =
        spread_average(derivation, tape_divide(tape, derivation->gradients[0], divisor));
    return tape_multiply(tape, spread, saved_input(derivation, input));
}

static int32_t choose_taps(const struct derivation *derivation, int32_t input) {
    const struct spatial_attributes *attributes = derivation->call.attributes;
    const int64_t taps = (int64_t)attributes->filter_height * attributes->filter_width;
    return tape_apply_as(derivation->tape, taps <= MOST_BYTE_CHOICES ? TARSIA_UINT8 : TARSIA_INT32,
                         &operator_max_pool_choices, IDS(input), attributes);
}

static int32_t derive_max_pool(const struct derivation *derivation, size_t input) {
    (void)input;
    const struct window_gradient_attributes window = pool_window(derivation);
    const int32_t choices = saved_summary(derivation);
    return tape_apply(derivation->tape, &operator_max_pool_gradient,
                      IDS(derivation->gradients[0], choices), &window);
}

// Otherwise values overwrite each other, or fall outside.
static bool has_tiling_windows(const struct graph_node *node) {
    const struct spatial_attributes *window = node->attributes;
    return window->stride_height == window->filter_height &&
           window->stride_width == window->filter_width;
}

// Marks the places that were written, and sums the gradient there over each window.
static int32_t derive_unpool(const struct derivation *derivation, size_t input) {
    struct tape *tape = derivation->tape;
    struct spatial_attributes window =
        *(const struct spatial_attributes *)derivation->call.attributes;
    const int32_t positions = saved_input(derivation, 1);
    const int32_t taps = tape_filled(tape, input_shape(derivation, input),
                                     (float)(window.filter_height * window.filter_width));
    const int32_t marks = tape_apply(tape, &operator_max_unpool, IDS(taps, positions), &window);
    const int32_t chosen = tape_multiply(tape, derivation->gradients[0], marks);
    window.dilation_height = 1;
    window.dilation_width = 1;
    return tape_apply(tape, &operator_average_pool_2d, IDS(chosen), &window);
}

// A resize treats each axis on its own. `shape` is the gradient's, and becomes the result's.
static int32_t undo_resize(const struct derivation *derivation, int32_t gradient, int32_t axis,
                           tarsia_shape *shape) {
    struct tape *tape = derivation->tape;
    const bool blends = derivation->node->descriptor == &operator_resize_bilinear;
    const tarsia_shape table = {2, {shape->dimensions[axis], blends ? 2 : 1}};
    int32_t *sources = tape_allocate(tape, tarsia_shape_elements(&table), sizeof(int32_t));
    float *shares = tape_allocate(tape, blends ? tarsia_shape_elements(&table) : 0, sizeof(float));
    for (size_t place = 0; shares != NULL && place < (size_t)table.dimensions[0]; place++) {
        if (!blends) {
            sources[place] = resize_nearest_source(&derivation->call, (size_t)axis, (int32_t)place);
            continue;
        }
        const struct blend blend = resize_blend(&derivation->call, (size_t)axis, (int32_t)place);
        sources[2 * place] = blend.sources[0];
        sources[2 * place + 1] = blend.sources[1];
        shares[2 * place] = 1 - blend.weight;
        shares[2 * place + 1] = blend.weight;
    }
    const tarsia_shape slices = {3,
                                 {(int32_t)shape_product(shape, 0, axis), shape->dimensions[axis],
                                  (int32_t)shape_product(shape, axis + 1, shape->rank)}};
    shape->dimensions[axis] = input_shape(derivation, 0).dimensions[axis];
    const struct gather_gradient_attributes attributes = {shape->dimensions[axis]};
    const int32_t indices = tape_constant(tape, TARSIA_INT32, table, sources);
    const int32_t factors =
        blends ? tape_constant(tape, TARSIA_FLOAT32, table, shares) : TARSIA_NONE;
    gradient = tape_reshape(tape, gradient, slices);
    return tape_apply(tape, &operator_gather_gradient, IDS(gradient, indices, factors),
                      &attributes);
}

static int32_t derive_resize(const struct derivation *derivation, size_t input) {
    tarsia_shape shape = derivation->call.outputs[0].tensor->shape;
    int32_t gradient = undo_resize(derivation, derivation->gradients[0], 1, &shape);
    gradient = undo_resize(derivation, gradient, 2, &shape);
    return tape_reshape(derivation->tape, gradient, input_shape(derivation, input));
}

const struct gradient_rule image_rules[] = {
    FIRST_INPUT_RULE(average_pool_2d, derive_average_pool),
    {&operator_max_pool_2d, derive_max_pool, INPUT_BIT(0), .summarise = choose_taps},
    {&operator_max_pool_with_argmax, derive_max_pool, INPUT_BIT(0), .summarise = choose_taps},
    {&operator_max_unpool, derive_unpool, INPUT_BIT(0), .covers = has_tiling_windows},
    FIRST_INPUT_RULE(l2_pool_2d, derive_l2_pool),
    FIRST_INPUT_RULE(resize_bilinear, derive_resize),
    FIRST_INPUT_RULE(resize_nearest_neighbor, derive_resize),
    {0},
};
