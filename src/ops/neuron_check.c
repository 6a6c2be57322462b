// Which types and quantisations a layer of neurons may have.
#include <math.h>

#include "ops/check.h"
#include "ops/neuron.h"

#define REALS (TYPE_BIT(TARSIA_FLOAT32) | TYPE_BIT(TARSIA_FLOAT16))
#define NARROW (TYPE_BIT(TARSIA_INT8) | TYPES_PACKED)

static const struct {
    tarsia_type input;
    unsigned filters;
    unsigned biases;
    tarsia_type output;
    bool needs_matrix;
} forms[] = {
    // Old dynamic-range files call their int8 weights uint8.
    {TARSIA_FLOAT32, REALS | NARROW | TYPE_BIT(TARSIA_UINT8), REALS, TARSIA_FLOAT32, false},
    {TARSIA_INT8, NARROW, TYPE_BIT(TARSIA_INT32), TARSIA_INT8, false},
    {TARSIA_UINT8, TYPE_BIT(TARSIA_UINT8), TYPE_BIT(TARSIA_INT32), TARSIA_UINT8, false},
    {TARSIA_INT16, NARROW, TYPES_INDEX, TARSIA_INT16, false},
    {TARSIA_INT16, TYPE_BIT(TARSIA_INT16), TYPES_INDEX, TARSIA_INT16, true},
    {TARSIA_INT8, NARROW, TYPE_BIT(TARSIA_INT32), TARSIA_INT16, true},
    {TARSIA_UINT8, TYPE_BIT(TARSIA_UINT8), TYPE_BIT(TARSIA_INT32), TARSIA_INT16, true},
    {TARSIA_INT8, TYPE_BIT(TARSIA_INT8), 0, TARSIA_INT32, true},
    {TARSIA_INT8, TYPE_BIT(TARSIA_INT8), 0, TARSIA_FLOAT32, false},
};

static bool has_supported_types(const struct operator_call *call) {
    const tarsia_tensor *filter = call->inputs[1].tensor;
    const tarsia_tensor *bias = call->inputs[2].tensor;
    for (size_t index = 0; index < COUNT_OF(forms); index++) {
        if (forms[index].input == call->inputs[0].tensor->type &&
            forms[index].output == call->outputs[0].tensor->type &&
            (forms[index].filters & TYPE_BIT(filter->type)) != 0 &&
            (bias == NULL || (forms[index].biases & TYPE_BIT(bias->type)) != 0)) {
            return filter->shape.rank == 2 || !forms[index].needs_matrix;
        }
    }
    return false;
}

double channel_rescaling(const tarsia_tensor *input, const tarsia_tensor *filter,
                         const tarsia_tensor *output, size_t channel) {
    return (double)encoding_of(input).scale * channel_encoding(filter, channel).scale /
           encoding_of(output).scale;
}

struct activation_bounds neuron_bounds(enum activation activation, const tarsia_tensor *output) {
    const struct activation_bounds bounds = activation_bounds(activation, output);
    if (output->type != TARSIA_INT16) {
        return bounds;
    }
    const struct encoding encoding = {encoding_of(output).scale, encoding_of(output).zero_point,
                                      INT16_MIN, INT16_MAX};
    return (struct activation_bounds){(float)quantize_real(&encoding, bounds.lowest),
                                      (float)quantize_real(&encoding, bounds.highest)};
}

static tarsia_status check_activation(const tarsia_tensor *tensor, const char *role,
                                      tarsia_error *error) {
    if (tensor->type != TARSIA_INT16) {
        return check_encoding(tensor, role, error);
    }
    const struct encoding encoding = encoding_of(tensor);
    if (tensor->quantization.count != 1 || !isnormal(encoding.scale) || encoding.scale < 0 ||
        encoding.zero_point < INT16_MIN || encoding.zero_point > INT16_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have one positive scale and an int16 zero point, found %d, "
                    "starting with %g and %d",
                    role, (int)tensor->quantization.count, encoding.scale,
                    (int)encoding.zero_point);
    }
    return TARSIA_OK;
}

static tarsia_status check_filter(const struct operator_call *call, int32_t channel_axis,
                                  tarsia_error *error) {
    const tarsia_tensor *filter = call->inputs[1].tensor;
    const size_t scale_count = (size_t)filter->quantization.count;
    if (scale_count == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected the filter to have one scale, found 0");
    }
    TRY(check_channel_encodings(filter, "the filter", channel_axis, error));
    if (filter->type == TARSIA_UINT8 && scale_count > 1) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected a uint8 filter to have one scale, found %zu", scale_count);
    }
    // An int8 matrix is not symmetric if it is another node's output.
    const bool is_matrix =
        filter->type == TARSIA_INT8 && filter->shape.rank == 2 && scale_count == 1;
    if (call->inputs[0].tensor->type != TARSIA_FLOAT32 &&
        (is_matrix || filter->type == TARSIA_UINT8)) {
        return TARSIA_OK;
    }
    for (size_t channel = 0; channel < scale_count; channel++) {
        const int32_t zero_point = filter->quantization.zero_points[channel];
        if (zero_point != 0) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected %s %s filter to have a zero point of 0, found %d",
                        filter->type == TARSIA_UINT8 ? "a dynamic-range" : "an",
                        tarsia_type_name(filter->type), (int)zero_point);
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_quantization(const struct operator_call *call, int32_t channel_axis,
                                        tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    const tarsia_tensor *filter = call->inputs[1].tensor;
    const tarsia_tensor *output = call->outputs[0].tensor;
    const enum neuron_kind kind = neuron_kind_of(input, filter);
    if (filter->blocks.size != 0 && (kind != NEURON_HYBRID || filter->shape.rank != 2)) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected a scale per tensor or channel, found blocks, which only a float32 "
                    "fully_connected takes");
    }
    if (kind == NEURON_REAL || filter->blocks.size != 0 || output->type == TARSIA_INT32) {
        return TARSIA_OK;
    }
    if (kind == NEURON_HYBRID) {
        return check_filter(call, channel_axis, error);
    }
    TRY(check_activation(input, "the input", error));
    TRY(check_activation(output, "the output", error));
    TRY(check_filter(call, channel_axis, error));
    const float *scales = filter->quantization.scales;
    size_t largest = 0;
    for (size_t channel = 1; channel < (size_t)filter->quantization.count; channel++) {
        largest = scales[channel] > scales[largest] ? channel : largest;
    }
    return check_rescaling(channel_rescaling(input, filter, output, largest), error);
}

tarsia_status neurons_check(const struct operator_call *call, int32_t channel_axis,
                            tarsia_error *error) {
    const tarsia_tensor *filter = call->inputs[1].tensor;
    const tarsia_tensor *bias = call->inputs[2].tensor;
    if (!has_supported_types(call)) {
        return fail_unsupported_types(call, error);
    }
    if (tarsia_shape_elements(&filter->shape) == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a filter that is not empty, found %s",
                    shape_text(&filter->shape).text);
    }
    const size_t channels = (size_t)filter->shape.dimensions[channel_axis];
    if (bias != NULL && tarsia_shape_elements(&bias->shape) != channels) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a bias of %zu values, found %s",
                    channels, shape_text(&bias->shape).text);
    }
    return check_quantization(call, channel_axis, error);
}
