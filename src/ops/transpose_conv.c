// Transposed convolutions: each input pixel adds a weighted copy of the filter to the output.
// transpose_conv is told its output's shape; MediaPipe's transpose_conv_bias works it out.
#include <inttypes.h>

#include "ops/check.h"
#include "ops/operators.h"
#include "ops/products.h"
#include "ops/rows.h"
#include "ops/spatial.h"

enum {
    INPUTS_WITH_SHAPE = 4
};

static bool is_told_shape(const struct operator_call *call) {
    return call->input_count == INPUTS_WITH_SHAPE;
}

struct operator_call transposed_layer(const struct operator_call *call,
                                      struct operand operands[NEURON_INPUTS]) {
    operands[0] = call->inputs[is_told_shape(call) ? 2 : 0];
    operands[1] = call->inputs[1];
    operands[2] = call->inputs[call->input_count - 1];
    struct operator_call layer = *call;
    layer.inputs = operands;
    layer.input_count = NEURON_INPUTS;
    return layer;
}

// Axis 1 or 2, with no output size and any explicit padding.
static struct axis_geometry stated_axis(const struct operator_call *layer, size_t axis) {
    const struct spatial_attributes *attributes = layer->attributes;
    const int32_t before = axis == 1 ? attributes->pad_top : attributes->pad_left;
    return (struct axis_geometry){
        .input_size = layer->inputs[0].tensor->shape.dimensions[axis],
        .filter_size = layer->inputs[1].tensor->shape.dimensions[axis],
        .stride = axis == 1 ? attributes->stride_height : attributes->stride_width,
        .dilation = 1,
        .pad_before = attributes->padding == PADDING_EXPLICIT ? before : 0,
    };
}

// The size that a node takes if it is told none. MediaPipe's "same" cuts off what a convolution of
// the input would be padded by.
static int64_t natural_size(const struct operator_call *layer, size_t axis) {
    const struct spatial_attributes *attributes = layer->attributes;
    const struct axis_geometry stated = stated_axis(layer, axis);
    const int64_t full = (int64_t)stated.stride * (stated.input_size - 1) + stated.filter_size;
    if (attributes->padding == PADDING_EXPLICIT) {
        return full - stated.pad_before -
               (axis == 1 ? attributes->pad_bottom : attributes->pad_right);
    }
    const int64_t cut = stated.filter_size - 1 - max_int(stated.input_size - 1, 0) % stated.stride;
    return full - (attributes->padding == PADDING_SAME ? max_int(cut, 0) : 0);
}

static struct axis_geometry complete_axis(const struct operator_call *call, size_t axis) {
    struct operand operands[NEURON_INPUTS];
    const struct operator_call layer = transposed_layer(call, operands);
    const struct spatial_attributes *attributes = call->attributes;
    struct axis_geometry geometry = stated_axis(&layer, axis);
    geometry.output_size = call->outputs[0].tensor->shape.dimensions[axis];
    if (attributes->padding == PADDING_EXPLICIT) {
        return geometry;
    }
    if (is_told_shape(call)) {
        geometry.pad_before =
            (int32_t)padding_before((enum padding)attributes->padding, geometry.output_size,
                                    geometry.filter_size, geometry.stride);
    } else {
        const int32_t full = geometry.stride * (geometry.input_size - 1) + geometry.filter_size;
        geometry.pad_before = (full - geometry.output_size) / 2;
    }
    return geometry;
}

struct spatial_geometry transposed_geometry(const struct operator_call *call) {
    return (struct spatial_geometry){complete_axis(call, 1), complete_axis(call, 2)};
}

static tarsia_status check_reach(const struct operator_call *layer, size_t axis,
                                 int32_t output_size, tarsia_error *error) {
    const struct axis_geometry stated = stated_axis(layer, axis);
    const int64_t reach = ((int64_t)stated.input_size + 2) * stated.stride +
                          (int64_t)stated.filter_size * 2 + stated.pad_before + output_size;
    if (reach > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the strided input, window, padding and output to add up to at most "
                    "%d, found %" PRId64,
                    (int)INT32_MAX, reach);
    }
    return TARSIA_OK;
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    struct operand operands[NEURON_INPUTS];
    const struct operator_call layer = transposed_layer(call, operands);
    const tarsia_shape *input = &operands[0].tensor->shape;
    const tarsia_shape *filter = &operands[1].tensor->shape;
    TRY(check_rank(operands[0].tensor, "the input", 4, error));
    TRY(check_rank(operands[1].tensor, "the filter", 4, error));
    TRY(neurons_check(&layer, 0, error));
    if (input->dimensions[3] != filter->dimensions[3]) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the filter's %d input channels, found %d", (int)filter->dimensions[3],
                    (int)input->dimensions[3]);
    }
    shapes[0] = (tarsia_shape){4, {input->dimensions[0], 0, 0, filter->dimensions[0]}};
    if (is_told_shape(call)) {
        TRY(check_indices(call->inputs[0].tensor, "the output's shape", 4, error));
        const int64_t batches = operand_integer(&call->inputs[0], 0);
        const int64_t channels = operand_integer(&call->inputs[0], 3);
        if (batches != input->dimensions[0] || channels != filter->dimensions[0]) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected an output of %d images and %d channels, found %" PRId64
                        " and %" PRId64,
                        (int)input->dimensions[0], (int)filter->dimensions[0], batches, channels);
        }
    }
    for (size_t axis = 1; axis <= 2; axis++) {
        const int64_t size = is_told_shape(call) ? operand_integer(&call->inputs[0], axis)
                                                 : natural_size(&layer, axis);
        TRY(set_dimension(&shapes[0], (int32_t)axis, size, error));
        TRY(check_reach(&layer, axis, (int32_t)size, error));
    }
    return TARSIA_OK;
}

// The input positions that add to a range of output positions.
static struct range sources_of(const struct axis_geometry *axis, struct range outputs) {
    const int32_t lowest = outputs.begin + axis->pad_before - axis->filter_size + 1;
    const int64_t begin = (max_int(lowest, 0) + axis->stride - 1) / axis->stride;
    const int64_t end = (outputs.end - 1 + axis->pad_before) / axis->stride + 1;
    return (struct range){(int32_t)min_int(begin, axis->input_size),
                          (int32_t)min_int(max_int(end, begin), axis->input_size)};
}

static struct range input_rows(const struct operator_call *call, size_t input, struct range rows) {
    if (input != (is_told_shape(call) ? 2 : 0)) {
        return all_rows(call->inputs[input].tensor);
    }
    const struct axis_geometry axis = complete_axis(call, 1);
    return sources_of(&axis, rows);
}

static struct neuron_sum sum_pixel(const struct spatial_geometry *geometry,
                                   const struct neuron *neuron, size_t pixel) {
    const struct axis_geometry *rows = &geometry->rows;
    const struct axis_geometry *columns = &geometry->columns;
    const size_t depth = (size_t)neuron->layer->call->inputs[0].tensor->shape.dimensions[3];
    const int32_t x = (int32_t)pixel % columns->output_size;
    const int32_t y = (int32_t)pixel / columns->output_size % rows->output_size;
    const int32_t image = (int32_t)pixel / columns->output_size / rows->output_size;
    const struct range source_rows = sources_of(rows, (struct range){y, y + 1});
    const struct range source_columns = sources_of(columns, (struct range){x, x + 1});
    struct neuron_sum sum = {0};
    for (int32_t row = source_rows.begin; row < source_rows.end; row++) {
        for (int32_t column = source_columns.begin; column < source_columns.end; column++) {
            const int32_t source = (image * rows->input_size + row) * columns->input_size + column;
            const int32_t tap = (y + rows->pad_before - row * rows->stride) * columns->filter_size +
                                (x + columns->pad_before - column * columns->stride);
            neuron_accumulate(neuron, (size_t)source * depth, (size_t)tap * depth, depth, &sum);
        }
    }
    return sum;
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct spatial_attributes *attributes = call->attributes;
    struct operand operands[NEURON_INPUTS];
    const struct operator_call ordered = transposed_layer(call, operands);
    const struct neuron_layer layer = {&ordered, 0, (enum activation)attributes->activation,
                                       convolution_rounding(&ordered), true};
    const struct spatial_geometry geometry = transposed_geometry(call);
    const tarsia_shape *output = &call->outputs[0].tensor->shape;
    const size_t pixels = shape_product(output, 0, 3);
    const size_t channels = (size_t)output->dimensions[3];
    neurons_begin(&layer);
    for (size_t channel = 0; channel < channels; channel++) {
        const struct neuron neuron = neuron_load(&layer, channel);
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            neuron_store(&neuron, pixel * channels + channel, sum_pixel(&geometry, &neuron, pixel));
        }
    }
    return TARSIA_OK;
}

static size_t scratch_bytes(const struct operator_call *call) {
    struct operand operands[NEURON_INPUTS];
    const struct operator_call layer = transposed_layer(call, operands);
    return neurons_scratch_bytes(&layer);
}

static uint64_t macs(const struct operator_call *call) {
    const tarsia_shape *input = &call->inputs[is_told_shape(call) ? 2 : 0].tensor->shape;
    return (uint64_t)shape_product(input, 0, 3) *
           tarsia_shape_elements(&call->inputs[1].tensor->shape);
}

static const struct attribute_field fields[] = {SPATIAL_FIELDS, END_OF_FIELDS};

#define TRANSPOSED_MEMBERS                                                                         \
    .output_count = 1, .fields = fields, .attribute_bytes = sizeof(struct spatial_attributes),     \
    .infer = infer, .run = run, .scratch_bytes = scratch_bytes, .macs = macs,                      \
    .input_rows = input_rows

const struct operator_descriptor operator_transpose_conv = {
    .name = "transpose_conv",
    .manual = {"**output shape**, filter OHWI, input, [bias]",
               "see [Weights](#weights); padding is cut off the output"},
    .min_inputs = 3,
    .max_inputs = INPUTS_WITH_SHAPE,
    .static_inputs = INPUT_BIT(0),
    .float16_inputs = INPUT_BIT(1) | INPUT_BIT(3),
    TRANSPOSED_MEMBERS,
};

const struct operator_descriptor operator_transpose_conv_bias = {
    .name = "transpose_conv_bias",
    .manual = {"input, filter OHWI, [bias]",
               "as `transpose_conv`; MediaPipe's Convolution2DTransposeBias, whose shape follows "
               "from the padding"},
    .min_inputs = 2,
    .max_inputs = NEURON_INPUTS,
    .float16_inputs = INPUT_BIT(1) | INPUT_BIT(2),
    TRANSPOSED_MEMBERS,
};
