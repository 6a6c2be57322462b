// The gradients of convolutions and pools. Each visits the pairs of pixels that a tap joins.
#include <string.h>

#include "ops/backward.h"
#include "ops/check.h"
#include "ops/operators.h"
#include "ops/spatial.h"

struct spatial_geometry gradient_geometry(const struct operator_call *call) {
    const struct window_gradient_attributes *window = call->attributes;
    const int32_t *output = call->inputs[0].tensor->shape.dimensions;
    return (struct spatial_geometry){
        {window->input_height, output[1], window->filter_height, window->stride_height,
         window->dilation_height, window->pad_top},
        {window->input_width, output[2], window->filter_width, window->stride_width,
         window->dilation_width, window->pad_left},
    };
}

// ---- Shapes ----

static tarsia_status check_reach(const struct axis_geometry *axis, tarsia_error *error) {
    const int64_t steps = (int64_t)axis->output_size * axis->stride;
    const int64_t span = (int64_t)axis->filter_size * axis->dilation;
    if (steps > INT32_MAX || span > INT32_MAX ||
        steps + span + axis->input_size + axis->pad_before > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the windows' positions to be at most %d, found larger ones",
                    (int)INT32_MAX);
    }
    return TARSIA_OK;
}

// The first `real_count` inputs are float32.
static tarsia_status check_window(const struct operator_call *call, size_t real_count,
                                  tarsia_error *error) {
    const struct window_gradient_attributes *window = call->attributes;
    TRY(check_uniform_type(call, real_count, TYPE_BIT(TARSIA_FLOAT32), error));
    for (size_t input = 0; input < call->input_count; input++) {
        TRY(check_rank(call->inputs[input].tensor, "each input", 4, error));
    }
    const int32_t channels = call->inputs[0].tensor->shape.dimensions[3];
    if (channels % window->groups != 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected channels for %d groups, found %d",
                    (int)window->groups, (int)channels);
    }
    const struct spatial_geometry geometry = gradient_geometry(call);
    TRY(check_reach(&geometry.rows, error));
    return check_reach(&geometry.columns, error);
}

static tarsia_status check_second_input(const struct operator_call *call, tarsia_shape expected,
                                        tarsia_error *error) {
    const tarsia_shape *found = &call->inputs[1].tensor->shape;
    if (!shape_equal(found, &expected)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected input 1 to be %s, found %s",
                    shape_text(&expected).text, shape_text(found).text);
    }
    return TARSIA_OK;
}

static int32_t dimension(const struct operator_call *call, size_t input, size_t axis) {
    return call->inputs[input].tensor->shape.dimensions[axis];
}

static tarsia_shape image_shape(const struct operator_call *call, int32_t channels) {
    const struct window_gradient_attributes *window = call->attributes;
    return (tarsia_shape){
        4, {dimension(call, 0, 0), window->input_height, window->input_width, channels}};
}

static tarsia_shape filter_shape(const struct operator_call *call, int32_t first, int32_t last) {
    const struct window_gradient_attributes *window = call->attributes;
    return (tarsia_shape){4, {first, window->filter_height, window->filter_width, last}};
}

static int32_t group_count(const struct operator_call *call) {
    return ((const struct window_gradient_attributes *)call->attributes)->groups;
}

static tarsia_status infer_input(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    TRY(check_window(call, 2, error));
    const int32_t depth = dimension(call, 1, 3);
    TRY(check_second_input(call, filter_shape(call, dimension(call, 0, 3), depth), error));
    shapes[0] = image_shape(call, 0);
    return set_dimension(&shapes[0], 3, (int64_t)depth * group_count(call), error);
}

static tarsia_status infer_filter(const struct operator_call *call, tarsia_shape *shapes,
                                  tarsia_error *error) {
    TRY(check_window(call, 2, error));
    const int32_t depth = dimension(call, 1, 3) / group_count(call);
    TRY(check_second_input(call, image_shape(call, depth * group_count(call)), error));
    const tarsia_shape filter = filter_shape(call, dimension(call, 0, 3), depth);
    TRY(shape_check(&filter, error));
    shapes[0] = (tarsia_shape){2, {filter.dimensions[0], (int32_t)shape_product(&filter, 1, 4)}};
    return TARSIA_OK;
}

static tarsia_status infer_depthwise_input(const struct operator_call *call, tarsia_shape *shapes,
                                           tarsia_error *error) {
    TRY(check_window(call, 2, error));
    shapes[0] = image_shape(call, group_count(call));
    return check_second_input(call, filter_shape(call, 1, dimension(call, 0, 3)), error);
}

static tarsia_status infer_depthwise_filter(const struct operator_call *call, tarsia_shape *shapes,
                                            tarsia_error *error) {
    TRY(check_window(call, 2, error));
    TRY(check_second_input(call, image_shape(call, group_count(call)), error));
    const tarsia_shape filter = filter_shape(call, 1, dimension(call, 0, 3));
    TRY(shape_check(&filter, error));
    shapes[0] = (tarsia_shape){2, {(int32_t)shape_product(&filter, 1, 3), filter.dimensions[3]}};
    return TARSIA_OK;
}

static tarsia_status infer_sum_pool(const struct operator_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    TRY(check_window(call, 1, error));
    shapes[0] = image_shape(call, dimension(call, 0, 3));
    return TARSIA_OK;
}

static const enum type_set choice_types = TYPE_BIT(TARSIA_UINT8) | TYPE_BIT(TARSIA_INT32);

static tarsia_status infer_max_pool(const struct operator_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    TRY(infer_sum_pool(call, shapes, error));
    if (!has_type(call->inputs[1].tensor, choice_types)) {
        return fail_unsupported_types(call, error);
    }
    return check_second_input(call, call->inputs[0].tensor->shape, error);
}

static uint64_t convolution_macs(const struct operator_call *call, uint64_t depth) {
    const struct window_gradient_attributes *window = call->attributes;
    return tarsia_shape_elements(&call->inputs[0].tensor->shape) * depth *
           (uint64_t)window->filter_height * (uint64_t)window->filter_width;
}

static uint64_t input_macs(const struct operator_call *call) {
    return convolution_macs(call, (uint64_t)dimension(call, 1, 3));
}

static uint64_t filter_macs(const struct operator_call *call) {
    return convolution_macs(call, (uint64_t)(dimension(call, 1, 3) / group_count(call)));
}

static uint64_t depthwise_macs(const struct operator_call *call) {
    return convolution_macs(call, 1);
}

// ---- Kernels ----

// One tap of one pixel of the forward output. Pixels are numbered through the whole batch.
struct contact {
    const float *gradients; // that pixel's
    size_t channels;
    size_t output_pixel;
    size_t input_pixel;
    size_t tap;
    size_t tap_count;
    size_t groups;
    const struct operand *second;
    float *result;
};

static tarsia_status visit_contacts(const struct operator_call *call,
                                    void (*visit)(const struct contact *contact)) {
    const struct spatial_geometry geometry = gradient_geometry(call);
    const tarsia_shape *shape = &call->inputs[0].tensor->shape;
    const size_t width = (size_t)geometry.columns.filter_size;
    struct contact contact = {
        .channels = (size_t)shape->dimensions[3],
        .tap_count = (size_t)geometry.rows.filter_size * width,
        .groups = (size_t)group_count(call),
        .second = &call->inputs[call->input_count - 1],
        .result = memset(call->outputs[0].data, 0, tarsia_tensor_bytes(call->outputs[0].tensor)),
    };
    const size_t pixels = contact.channels == 0 ? 0 : shape_product(shape, 0, 3);
    for (; contact.output_pixel < pixels; contact.output_pixel++) {
        const struct footprint window = footprint_of(&geometry, contact.output_pixel);
        contact.gradients =
            (const float *)call->inputs[0].data + contact.output_pixel * contact.channels;
        for (int32_t row = window.rows.begin; row < window.rows.end; row++) {
            for (int32_t column = window.columns.begin; column < window.columns.end; column++) {
                contact.input_pixel = footprint_pixel(&geometry, &window, row, column);
                contact.tap = (size_t)row * width + (size_t)column;
                visit(&contact);
            }
        }
    }
    return TARSIA_OK;
}

static size_t group_of(const struct contact *contact, size_t channel) {
    return contact->input_pixel * contact->groups + channel / (contact->channels / contact->groups);
}

static void add_to_input(const struct contact *contact) {
    const size_t depth = (size_t)contact->second->tensor->shape.dimensions[3];
    for (size_t channel = 0; channel < contact->channels; channel++) {
        const float *weights = contact->second->data;
        weights += (channel * contact->tap_count + contact->tap) * depth;
        float *results = contact->result + group_of(contact, channel) * depth;
        for (size_t index = 0; index < depth; index++) {
            results[index] += contact->gradients[channel] * weights[index];
        }
    }
}

static void add_to_filter(const struct contact *contact) {
    const size_t depth = (size_t)contact->second->tensor->shape.dimensions[3] / contact->groups;
    for (size_t channel = 0; channel < contact->channels; channel++) {
        const float *inputs = contact->second->data;
        inputs += group_of(contact, channel) * depth;
        float *results = contact->result + (channel * contact->tap_count + contact->tap) * depth;
        for (size_t index = 0; index < depth; index++) {
            results[index] += contact->gradients[channel] * inputs[index];
        }
    }
}

static void add_to_depthwise_input(const struct contact *contact) {
    const float *weights = (const float *)contact->second->data + contact->tap * contact->channels;
    for (size_t channel = 0; channel < contact->channels; channel++) {
        contact->result[group_of(contact, channel)] +=
            contact->gradients[channel] * weights[channel];
    }
}

static void add_to_depthwise_filter(const struct contact *contact) {
    const float *inputs = contact->second->data;
    for (size_t channel = 0; channel < contact->channels; channel++) {
        contact->result[contact->tap * contact->channels + channel] +=
            contact->gradients[channel] * inputs[group_of(contact, channel)];
    }
}

static void add_to_every_tap(const struct contact *contact) {
    for (size_t channel = 0; channel < contact->channels; channel++) {
        contact->result[contact->input_pixel * contact->channels + channel] +=
            contact->gradients[channel];
    }
}

static void add_to_chosen_tap(const struct contact *contact) {
    const struct operand *choices = contact->second;
    for (size_t channel = 0; channel < contact->channels; channel++) {
        const size_t element = contact->output_pixel * contact->channels + channel;
        const int64_t choice = choices->tensor->type == TARSIA_UINT8
                                   ? ((const uint8_t *)choices->data)[element]
                                   : operand_integer(choices, element);
        if ((uint64_t)choice == contact->tap) {
            contact->result[contact->input_pixel * contact->channels + channel] +=
                contact->gradients[channel];
        }
    }
}

#define WINDOW_FIELD(member, least)                                                                \
    INTEGER_FIELD(window_gradient_attributes, member, least, INT32_MAX, least)

static const struct attribute_field fields[] = {
    WINDOW_FIELD(input_height, 1),    WINDOW_FIELD(input_width, 1),
    WINDOW_FIELD(filter_height, 1),   WINDOW_FIELD(filter_width, 1),
    WINDOW_FIELD(stride_height, 1),   WINDOW_FIELD(stride_width, 1),
    WINDOW_FIELD(dilation_height, 1), WINDOW_FIELD(dilation_width, 1),
    WINDOW_FIELD(pad_top, 0),         WINDOW_FIELD(pad_left, 0),
    WINDOW_FIELD(groups, 1),          END_OF_FIELDS,
};

// The last arguments are further members.
#define WINDOW_GRADIENT(word, input_count, visit, ...)                                             \
    static tarsia_status run_##word(const struct operator_call *call, tarsia_error *error) {       \
        (void)error;                                                                               \
        return visit_contacts(call, visit);                                                        \
    }                                                                                              \
    const struct operator_descriptor operator_##word = {                                           \
        .name = #word,                                                                             \
        .min_inputs = (input_count),                                                               \
        .max_inputs = (input_count),                                                               \
        .output_count = 1,                                                                         \
        .fields = fields,                                                                          \
        .attribute_bytes = sizeof(struct window_gradient_attributes),                              \
        .run = run_##word,                                                                         \
        __VA_ARGS__}

WINDOW_GRADIENT(conv_2d_input_gradient, 2, add_to_input, .infer = infer_input, .macs = input_macs,
                .manual = {"gradient, filter OHWI", "float32"});
WINDOW_GRADIENT(conv_2d_filter_gradient, 2, add_to_filter, .infer = infer_filter,
                .macs = filter_macs,
                .manual = {"gradient, input", "float32; a row for each output channel"});
WINDOW_GRADIENT(depthwise_input_gradient, 2, add_to_depthwise_input, .infer = infer_depthwise_input,
                .macs = depthwise_macs, .manual = {"gradient, filter 1HWO", "float32"});
WINDOW_GRADIENT(depthwise_filter_gradient, 2, add_to_depthwise_filter,
                .infer = infer_depthwise_filter, .macs = depthwise_macs,
                .manual = {"gradient, input", "float32; a row for each tap"});
WINDOW_GRADIENT(sum_pool_gradient, 1, add_to_every_tap, .infer = infer_sum_pool,
                .manual = {"gradient", "float32"});
WINDOW_GRADIENT(max_pool_gradient, 2, add_to_chosen_tap, .infer = infer_max_pool,
                .manual = {"gradient, choices", "float32; the choices are uint8 or int32"});
