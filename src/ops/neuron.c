#include "ops/neuron.h"

#include <math.h>

#include "ops/packed.h"

enum {
    // Independent partial sums let a compiler vectorise a float dot product without reordering it.
    LANES = 8,
    SHORT_MULTIPLIER_BITS = 15,
};

static enum neuron_kind call_kind(const struct operator_call *call) {
    return neuron_kind_of(call->inputs[0].tensor, call->inputs[1].tensor);
}

static size_t output_channels(const struct operator_call *call) {
    const tarsia_shape *output = &call->outputs[0].tensor->shape;
    return (size_t)output->dimensions[output->rank - 1];
}

static size_t weights_per_neuron(const struct operator_call *call) {
    return tarsia_shape_elements(&call->inputs[1].tensor->shape) / output_channels(call);
}

// How many parts of a hybrid layer's input have a scale of their own.
static size_t scaled_parts(const struct operator_call *call) {
    const tarsia_shape *output = &call->outputs[0].tensor->shape;
    return shape_product(output, 0, call->inputs[1].tensor->shape.rank == 2 ? output->rank - 1 : 1);
}

// Scratch holds a neuron's weights, and for a hybrid layer the input's scales and then its steps.
static size_t scales_offset(const struct operator_call *call) {
    const size_t bytes = call_kind(call) == NEURON_REAL ? sizeof(float) : sizeof(int16_t);
    return saturating_multiply(weights_per_neuron(call), bytes);
}

static float *input_scales(const struct operator_call *call) {
    return (float *)call->scratch + divide_up(scales_offset(call), sizeof(float));
}

size_t neurons_scratch_bytes(const struct operator_call *call) {
    if (call_kind(call) != NEURON_HYBRID) {
        return scales_offset(call);
    }
    const size_t inputs = tarsia_shape_elements(&call->inputs[0].tensor->shape);
    const size_t bytes = saturating_add(saturating_multiply(scaled_parts(call), sizeof(float)),
                                        saturating_multiply(inputs, sizeof(int16_t)));
    return saturating_add(round_up(scales_offset(call), sizeof(float)), bytes);
}

uint64_t neurons_macs(const struct operator_call *call) {
    return (uint64_t)tarsia_shape_elements(&call->outputs[0].tensor->shape) *
           weights_per_neuron(call);
}

enum neuron_rounding convolution_rounding(const struct operator_call *call) {
    const tarsia_tensor *bias = call->inputs[2].tensor;
    const bool is_wide = call->inputs[0].tensor->type == TARSIA_INT16 &&
                         (bias == NULL || bias->type == TARSIA_INT64);
    return is_wide ? ROUNDING_SHORT_MULTIPLIER : ROUNDING_FIXED_POINT;
}

// Gives each value's steps from the zero point, and returns the scale.
static float quantize_part(const float *values, size_t count, bool is_asymmetric, int16_t *steps) {
    float lowest = 0;
    float highest = 0;
    for (size_t index = 0; index < count; index++) {
        lowest = values[index] < lowest ? values[index] : lowest;
        highest = values[index] > highest ? values[index] : highest;
    }
    const float magnitude = fmaxf(highest, -lowest);
    const double scale =
        is_asymmetric ? ((double)highest - lowest) / UINT8_MAX : magnitude / INT8_MAX;
    const float reciprocal = is_asymmetric ? 1 / (float)scale : INT8_MAX / magnitude;
    const int32_t zero_point = is_asymmetric ? round_to_int32(INT8_MIN - lowest / scale) : 0;
    for (size_t index = 0; index < count; index++) {
        const int32_t stored = round_to_int32((float)zero_point + values[index] * reciprocal);
        steps[index] = (int16_t)(clamp_int(stored, INT8_MIN, INT8_MAX) - zero_point);
    }
    return (float)scale;
}

void neurons_begin(const struct neuron_layer *layer) {
    const struct operator_call *call = layer->call;
    if (call_kind(call) != NEURON_HYBRID) {
        return;
    }
    const size_t parts = scaled_parts(call);
    const size_t length = tarsia_shape_elements(&call->inputs[0].tensor->shape) / parts;
    float *scales = input_scales(call);
    int16_t *steps = (void *)(scales + parts);
    for (size_t part = 0; part < parts; part++) {
        scales[part] = length == 0
                           ? 0
                           : quantize_part((const float *)call->inputs[0].data + part * length,
                                           length, layer->is_asymmetric, steps + part * length);
    }
}

// An int32 output is the plain sum of the products of stored values.
static struct encoding operand_encoding(const struct operator_call *call, size_t input,
                                        size_t channel) {
    if (call->outputs[0].tensor->type == TARSIA_INT32 ||
        (input == 1 && call_kind(call) == NEURON_HYBRID)) {
        return (struct encoding){1, 0, INT8_MIN, INT8_MAX};
    }
    return channel_encoding(call->inputs[input].tensor, channel);
}

static void gather_weights(const struct neuron *neuron, size_t channel) {
    const struct operator_call *call = neuron->layer->call;
    const struct operand *filter = &call->inputs[1];
    const tarsia_type type = filter->tensor->type;
    const size_t count = weights_per_neuron(call);
    const size_t first = neuron->first_weight;
    const size_t stride = neuron->layer->channel_axis == 0 ? 1 : output_channels(call);
    int16_t *weights = call->scratch;
    if (neuron->kind == NEURON_REAL) {
        for (size_t index = 0; index < count; index++) {
            ((float *)call->scratch)[index] = operand_real(filter, first + index * stride);
        }
    } else if (is_8_bit(type)) {
        const struct encoding encoding = operand_encoding(call, 1, channel);
        const uint8_t *bytes = filter->data;
        for (size_t index = 0; index < count; index++) {
            weights[index] = (int16_t)centered_value(&encoding, bytes[first + index * stride]);
        }
    } else {
        for (size_t index = 0; index < count; index++) {
            const size_t source = first + index * stride;
            weights[index] = (int16_t)(is_packed(type) ? packed_value(type, filter->data, source)
                                                       : ((const int16_t *)filter->data)[source]);
        }
    }
}

struct neuron neuron_load(const struct neuron_layer *layer, size_t channel) {
    const struct operator_call *call = layer->call;
    const tarsia_tensor *input = call->inputs[0].tensor;
    const tarsia_tensor *filter = call->inputs[1].tensor;
    const tarsia_tensor *output = call->outputs[0].tensor;
    const struct operand *bias = &call->inputs[2];
    struct neuron neuron = {
        .layer = layer,
        .kind = call_kind(call),
        .input = call->inputs[0].data,
        .has_byte_input = is_8_bit(input->type),
        .weights = call->scratch,
        .first_weight = layer->channel_axis == 0 ? channel * weights_per_neuron(call) : channel,
        .bounds = neuron_bounds(layer->activation, output),
    };
    gather_weights(&neuron, channel);
    if (neuron.kind != NEURON_INTEGER) {
        neuron.bias.real = bias->tensor == NULL ? 0 : operand_real(bias, channel);
    } else {
        neuron.bias.integer = bias->tensor == NULL ? 0 : (uint64_t)operand_integer(bias, channel);
        neuron.input_encoding = operand_encoding(call, 0, 0);
    }
    if (neuron.kind == NEURON_HYBRID) {
        neuron.input_scales = input_scales(call);
        neuron.input = neuron.input_scales + scaled_parts(call);
        neuron.outputs_per_scale = tarsia_shape_elements(&output->shape) / scaled_parts(call);
        neuron.rescaling = channel_encoding(filter, channel).scale;
    } else if (neuron.kind == NEURON_INTEGER && output->type != TARSIA_INT32) {
        neuron.output_zero_point = encoding_of(output).zero_point;
        neuron.rescaling = channel_rescaling(input, filter, output, channel);
        neuron.multiplier = multiplier_of(neuron.rescaling);
    }
    return neuron;
}

static float real_dot_product(const float *inputs, const float *weights, size_t count) {
    float sum = 0;
    size_t index = 0;
    if (count >= LANES) {
        float lanes[LANES] = {0};
        for (; index + LANES <= count; index += LANES) {
            for (size_t lane = 0; lane < LANES; lane++) {
                lanes[lane] += inputs[index + lane] * weights[index + lane];
            }
        }
        for (size_t lane = 0; lane < LANES; lane++) {
            sum += lanes[lane];
        }
    }
    for (; index < count; index++) {
        sum += inputs[index] * weights[index];
    }
    return sum;
}

static uint32_t byte_dot_product(struct encoding encoding, const uint8_t *inputs,
                                 const int16_t *weights, size_t count) {
    uint32_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum += (uint32_t)((int16_t)centered_value(&encoding, inputs[index]) * weights[index]);
    }
    return sum;
}

static int64_t wide_dot_product(int64_t zero_point, const int16_t *inputs, const int16_t *weights,
                                size_t count) {
    int64_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum += (inputs[index] - zero_point) * weights[index];
    }
    return sum;
}

void neuron_accumulate(const struct neuron *neuron, size_t first_input, size_t first_weight,
                       size_t count, struct neuron_sum *sum) {
    if (neuron->kind == NEURON_REAL) {
        sum->real += real_dot_product((const float *)neuron->input + first_input,
                                      (const float *)neuron->weights + first_weight, count);
        return;
    }
    const int16_t *weights = (const int16_t *)neuron->weights + first_weight;
    if (neuron->has_byte_input) {
        sum->integer += byte_dot_product(
            neuron->input_encoding, (const uint8_t *)neuron->input + first_input, weights, count);
        return;
    }
    const int16_t *inputs = (const int16_t *)neuron->input + first_input;
    const tarsia_tensor *filter = neuron->layer->call->inputs[1].tensor;
    const size_t block = (size_t)filter->blocks.size;
    if (block == 0) {
        sum->integer +=
            (uint64_t)wide_dot_product(neuron->input_encoding.zero_point, inputs, weights, count);
        return;
    }
    for (size_t first = 0; first < count; first += block) {
        sum->real += (float)wide_dot_product(0, inputs + first, weights + first, block) *
                     block_scale(filter, neuron->first_weight + first_weight + first);
    }
}

static int64_t apply_short_multiplier(struct multiplier multiplier, int64_t sum) {
    const int64_t largest_sum = INT64_C(1) << 47;
    const int64_t fraction =
        min_int(rounding_shift(multiplier.fraction, 31 - SHORT_MULTIPLIER_BITS), INT16_MAX);
    const int32_t bits = SHORT_MULTIPLIER_BITS - multiplier.exponent;
    if (bits <= 0) {
        return saturating_shift(clamp_int(sum, INT16_MIN, INT16_MAX) * fraction, -bits);
    }
    return rounding_product(clamp_int(sum, -largest_sum, largest_sum), fraction, bits);
}

static int64_t steps_of(const struct neuron *neuron, int64_t sum) {
    if (neuron->layer->rounding == ROUNDING_DOUBLE) {
        return round_to_int32((double)sum * neuron->rescaling);
    }
    if (neuron->layer->rounding == ROUNDING_SHORT_MULTIPLIER || sum < INT32_MIN ||
        sum > INT32_MAX) {
        return apply_short_multiplier(neuron->multiplier, sum);
    }
    return multiplier_apply(neuron->multiplier, sum);
}

static void store_integer_sum(const struct neuron *neuron, size_t index, uint64_t total) {
    const struct operand *output = &neuron->layer->call->outputs[0];
    // Sums of bytes wrap at 32 bits, as vector instructions do.
    const int64_t sum = neuron->has_byte_input ? (int32_t)total : (int64_t)total;
    if (output->tensor->type == TARSIA_INT32) {
        store_integer(output, index, sum);
        return;
    }
    if (output->tensor->type == TARSIA_FLOAT32) {
        ((float *)output->data)[index] =
            clamp_real((float)((double)sum * neuron->rescaling), neuron->bounds);
        return;
    }
    const int64_t stored =
        clamp_int(steps_of(neuron, sum) + neuron->output_zero_point, (int64_t)neuron->bounds.lowest,
                  (int64_t)neuron->bounds.highest);
    if (output->tensor->type == TARSIA_INT16) {
        ((int16_t *)output->data)[index] = (int16_t)stored;
    } else {
        ((uint8_t *)output->data)[index] = (uint8_t)stored;
    }
}

void neuron_store(const struct neuron *neuron, size_t index, struct neuron_sum sum) {
    if (neuron->kind == NEURON_INTEGER) {
        store_integer_sum(neuron, index, sum.integer + neuron->bias.integer);
        return;
    }
    if (neuron->kind == NEURON_HYBRID) {
        sum.real += (float)(int64_t)sum.integer * (float)neuron->rescaling;
        sum.real *= neuron->input_scales[index / neuron->outputs_per_scale];
    }
    float *results = neuron->layer->call->outputs[0].data;
    results[index] = clamp_real(sum.real + neuron->bias.real, neuron->bounds);
}

void neurons_multiply(const struct neuron_layer *layer) {
    const size_t channels = output_channels(layer->call);
    const size_t depth = weights_per_neuron(layer->call);
    const size_t rows = scaled_parts(layer->call);
    neurons_begin(layer);
    for (size_t channel = 0; channel < channels; channel++) {
        const struct neuron neuron = neuron_load(layer, channel);
        for (size_t row = 0; row < rows; row++) {
            struct neuron_sum sum = {0};
            if (depth != 0) {
                neuron_accumulate(&neuron, row * depth, 0, depth, &sum);
            }
            neuron_store(&neuron, row * channels + channel, sum);
        }
    }
}
