// Normalisations, spelled out. So they have gradients, and a pass finds those that have a kernel.
#include "formats/onnx/rows/rows.h"

static struct value *mean_of(struct value *input, struct value *axes) {
    return reduced(&operator_mean, input, axes, true);
}

static struct value *inverse_deviation(struct onnx_node *node, struct value *variance) {
    const float usual = is_default_domain(node->domain) ? 1e-5F : 1e-12F;
    return unary(&operator_rsqrt,
                 with_number(&operator_add, variance, real_attribute(node, "epsilon", usual)));
}

static struct value *axes_from(struct value *input, int64_t first) {
    return part_of(counting(rank_of(input)), 0, first, INT64_MAX);
}

static struct value *scale_channels(struct value *input, struct value *factors,
                                    struct value *shifts) {
    return plus(times(input, along_axis(factors, input, 1)), along_axis(shifts, input, 1));
}

// ---- Batch normalisation ----

// The axis of a layer's weights that its output channels lie along; negative if it is no such
// layer.
static int64_t channel_axis_of(struct onnx_node *layer) {
    if (span_is(layer->operator_name, "Conv")) {
        return 0;
    }
    if (span_is(layer->operator_name, "ConvTranspose")) {
        return integer_attribute(layer, "group", 1) == 1 ? 1 : -1;
    }
    if (span_is(layer->operator_name, "Gemm") && real_attribute(layer, "beta", 1) == 1) {
        return integer_attribute(layer, "transB", 0) == 0;
    }
    return -1;
}

// Makes the layer before again, with the factors in its weights. NULL if there is none to be had.
static struct value *fold_into_layer(struct value *input, struct affine_form *form) {
    struct onnx_node *source = input->step != NULL ? (struct onnx_node *)input->step->source : NULL;
    struct value *factors = form->weights;
    struct value *shifts = form->bias;
    if (source == NULL || source->row == NULL || input->reader_count != 1 ||
        source->output_count != 1 || source->outputs[0] == NULL ||
        (source->outputs[0] != input && source->outputs[0]->twin != input)) {
        return NULL;
    }
    struct onnx_node layer = *source;
    const int64_t axis = channel_axis_of(&layer);
    struct value *weights = axis >= 0 ? input_at(&layer, 1) : NULL;
    if (weights == NULL || !weights->is_constant || !factors->is_constant || input->is_doubtful) {
        return NULL;
    }
    struct value *bias = input_at(&layer, 2);
    struct value *operands[] = {layer.inputs[0], times(weights, along_axis(factors, weights, axis)),
                                bias != NULL ? plus(times(bias, factors), shifts) : shifts};
    *form = (struct affine_form){source, operands[1], operands[2]};
    layer.inputs = operands;
    layer.input_count = COUNT_OF(operands);
    return layer.row->lower(&layer);
}

static struct value *running_value(struct onnx_node *node, size_t input, struct value *current) {
    const float momentum = real_attribute(node, "momentum", 0.9F);
    return plus(with_number(&operator_mul, input_at(node, input), momentum),
                with_number(&operator_mul, current, 1 - momentum));
}

static struct value *lower_batch_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *mean = input_at(node, 3);
    struct value *variance = input_at(node, 4);
    accept_attribute(node, "momentum");
    if (integer_attribute(node, "training_mode", 0) != 0) {
        struct value *axes = LIST(integer(input, 0), axes_from(input, 2));
        struct value *center = mean_of(input, axes);
        mean = flattened(center);
        variance = flattened(mean_of(unary(&operator_square, minus(input, center)), axes));
        set_output(node, 1, running_value(node, 3, mean));
        set_output(node, 2, running_value(node, 4, variance));
    }
    const tarsia_type type = input->tensor.type;
    struct value *factors =
        times(cast(input_at(node, 1), type), inverse_deviation(node, cast(variance, type)));
    struct value *shifts = minus(cast(input_at(node, 2), type), times(cast(mean, type), factors));
    node->affine = (struct affine_form){NULL, factors, shifts};
    // Until opset 9 there could be statistics for each place in a sample.
    if (integer_attribute(node, "spatial", 1) == 0 && factors->rank > 1) {
        return plus(times(input, factors), shifts);
    }
    struct value *folded = fold_into_layer(input, &node->affine);
    return folded != NULL ? folded : scale_channels(input, factors, shifts);
}

// ---- By a sample's own statistics ----

struct standardized {
    struct value *result;
    struct value *mean;
    struct value *factor;
};

static struct standardized standardize(struct onnx_node *node, struct value *input,
                                       struct value *axes, bool centers) {
    // The statistics are in float32 at least, whatever this asks for.
    accept_attribute(node, "stash_type");
    struct value *mean = mean_of(input, axes);
    struct value *centered = centers ? minus(input, mean) : input;
    struct value *factor =
        inverse_deviation(node, mean_of(unary(&operator_square, centered), axes));
    return (struct standardized){times(centered, factor), mean, factor};
}

enum {
    CENTERS = 1
};

static struct value *lower_layer_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const int64_t axis = integer_attribute(node, "axis", -1);
    // Moving the axis checks it.
    moved_axis(input, axis, axis);
    const struct standardized found =
        standardize(node, input, axis == -1 ? INTEGERS(input, -1) : axes_from(input, axis),
                    node->row->variant == CENTERS);
    const tarsia_type stash = type_attribute(node, "stash_type", TARSIA_FLOAT32);
    set_exact_output(node, 1,
                     cast(node->row->variant == CENTERS ? found.mean : found.factor, stash));
    set_exact_output(node, 2, cast(found.factor, stash));
    struct value *scales = input_at(node, 1);
    struct value *result = times(cast(found.result, scales->tensor.type), scales);
    return input_at(node, 2) != NULL ? plus(result, input_at(node, 2)) : result;
}

// Of the sum of the input, a residual and a bias.
static struct value *lower_skip_norm(struct onnx_node *node) {
    const bool centers = node->row->variant == CENTERS;
    struct value *bias = input_at(node, centers ? 4 : 3);
    struct value *sum = plus(input_at(node, 0), input_at(node, 1));
    sum = bias != NULL ? plus(sum, bias) : sum;
    set_output(node, 3, sum);
    const struct standardized found = standardize(node, sum, INTEGERS(sum, -1), centers);
    struct value *result = times(found.result, input_at(node, 2));
    return centers && input_at(node, 3) != NULL ? plus(result, input_at(node, 3)) : result;
}

static struct value *lower_instance_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    return scale_channels(standardize(node, input, axes_from(input, 2), true).result,
                          input_at(node, 1), input_at(node, 2));
}

// Until opset 21 the scales and shifts are those of groups, and not of channels.
static struct value *lower_group_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const int64_t count = integer_attribute(node, "num_groups", 0);
    if (count < 1) {
        return INVALID(node, "expected a positive num_groups, found another");
    }
    struct value *groups = reshaped(input, LIST(size_of(input, 0), INTEGERS(input, count, -1)));
    groups = standardize(node, groups, INTEGERS(input, -1), true).result;
    if (node->opset < 21) {
        return reshaped(scale_channels(groups, input_at(node, 1), input_at(node, 2)),
                        shape_of(input));
    }
    return scale_channels(reshaped(groups, shape_of(input)), input_at(node, 1), input_at(node, 2));
}

static struct value *lower_mean_variance_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *axes = integers_attribute(node, "axes");
    axes = axes != NULL ? axes : INTEGERS(input, 0, 2, 3);
    struct value *centered = minus(input, mean_of(input, axes));
    struct value *deviation =
        unary(&operator_sqrt, mean_of(unary(&operator_square, centered), axes));
    return divided(centered,
                   with_number(&operator_add, deviation, real_attribute(node, "epsilon", 1e-9F)));
}

// A vector of zeros stays as it is.
static struct value *lower_lp_norm(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const int64_t order = integer_attribute(node, "p", 2);
    if (order != 1 && order != 2) {
        return INVALID(node, "expected a p of 1 or 2, found another");
    }
    struct value *norm =
        reduced(&operator_sum, unary(order == 1 ? &operator_abs : &operator_square, input),
                INTEGERS(input, integer_attribute(node, "axis", -1)), true);
    norm = order == 1 ? norm : unary(&operator_sqrt, norm);
    return divided(input,
                   chosen(with_number(&operator_equal, norm, 0), number_like(norm, 1), norm));
}

static struct value *lower_response_norm(struct onnx_node *node) {
    const int64_t size = integer_attribute(node, "size", 0);
    if (size < 1 || size % 2 == 0) {
        return REFUSE(node, "expected an odd size, found another");
    }
    const int64_t radius = size / 2;
    return channels_first(
        emit(&operator_local_response_normalization, VALUES(channels_last(input_at(node, 0))),
             SETTINGS({"radius", (double)radius}, {"bias", real_attribute(node, "bias", 1)},
                      {"alpha", real_attribute(node, "alpha", 1e-4F) / (double)size},
                      {"beta", real_attribute(node, "beta", 0.75F)})));
}

const struct onnx_row onnx_normalizing_rows[] = {
    ROW("BatchNormalization", lower_batch_norm, 5, 5),
    ROW("GroupNormalization", lower_group_norm, 3, 3),
    ROW("InstanceNormalization", lower_instance_norm, 3, 3),
    VARIANT_ROW("LayerNormalization", lower_layer_norm, 2, 3, CENTERS),
    ROW("LpNormalization", lower_lp_norm, 1, 1),
    ROW("LRN", lower_response_norm, 1, 1),
    ROW("MeanVarianceNormalization", lower_mean_variance_norm, 1, 1),
    ROW("RMSNormalization", lower_layer_norm, 2, 2),
    ROW("SimplifiedLayerNormalization", lower_layer_norm, 2, 2),
    VARIANT_ROW("com.microsoft:SkipLayerNormalization", lower_skip_norm, 3, 5, CENTERS),
    ROW("com.microsoft:SkipSimplifiedLayerNormalization", lower_skip_norm, 3, 4),
    END_OF_ROWS,
};
