// Measures each pair of tensors, and decides which layers are wrong.
#include <math.h>
#include <string.h>

#include "commands/compare/compare.h"
#include "common/elements.h"
#include "common/progress.h"

// Converters round a bias's scale, but never by this much.
static const double scale_slack = 1.05;

// Two kernels may round differently, and a table of a softmax or a sigmoid twice.
static const double rounding_steps = 2;

// Calibration cannot foresee every input, so a sound layer may clip this share of its values.
static const double outlier_share = 0.005;

// An error that is this many times another stands out from it.
static const double sudden_growth = 4;

static double step_of(const struct record *record) {
    return record->tensor.quantization.count == 1 ? record->tensor.quantization.scales[0] : 0;
}

// The step of an operator whose scale is set by the format, and so cannot be badly chosen.
static double fixed_step_of(const struct side *side, const struct record *record) {
    if (strcmp(record->operator_name, "dequantize") == 0 && record > side->recording.records) {
        record--;
    }
    const char *name = record->operator_name;
    const bool is_fixed = strstr(name, "softmax") != NULL || strcmp(name, "logistic") == 0 ||
                          strcmp(name, "tanh") == 0;
    return is_fixed ? step_of(record) : 0;
}

// Small values have a large relative error from rounding alone.
static double rounding_of(const struct layer_comparison *comparison, size_t layer) {
    const struct record *one = layer_record(comparison, layer, BASELINE);
    const struct record *other = layer_record(comparison, layer, CANDIDATE);
    const double fixed = fmax(fixed_step_of(&comparison->sides[BASELINE], one),
                              fixed_step_of(&comparison->sides[CANDIDATE], other));
    return rounding_steps * fmax(fixed, fmin(step_of(one), step_of(other)));
}

// ---- Scales ----

// A layer's operand, if the side has a graph and the layer has weights.
static const tarsia_tensor *operand_of(const struct side *side, const struct record *record,
                                       size_t index) {
    const tarsia_graph *graph = side->recording.graph;
    const tarsia_node *node = graph == NULL ? NULL : tarsia_graph_node(graph, record->node);
    return node != NULL && is_weighted_operator(node->operator_name) && index < node->inputs.count
               ? tarsia_graph_tensor(graph, node->inputs.ids[index])
               : NULL;
}

static bool is_quantized(const tarsia_tensor *tensor) {
    return tensor != NULL && tensor->quantization.count > 0;
}

// A bias's scale is the input's times the weights'. Gives that product over the bias's scale, in
// the channel where it is nearest to 1.
static double scale_mismatch(const struct side *side, const struct record *record) {
    const tarsia_tensor *input = operand_of(side, record, 0);
    const tarsia_tensor *weights = operand_of(side, record, 1);
    const tarsia_tensor *bias = operand_of(side, record, 2);
    if (!is_quantized(input) || !is_quantized(weights) || !is_quantized(bias) ||
        weights->quantization.count != bias->quantization.count) {
        return 1;
    }
    double nearest = 1;
    for (int32_t channel = 0; channel < bias->quantization.count; channel++) {
        const double ratio = (double)input->quantization.scales[0] *
                             weights->quantization.scales[channel] /
                             bias->quantization.scales[channel];
        nearest = channel == 0 || fabs(log(ratio)) < fabs(log(nearest)) ? ratio : nearest;
    }
    return isnormal(nearest) ? nearest : 1;
}

// NaN if the weights are not at hand.
static double weights_norm(const struct side *side, const struct record *record) {
    const tarsia_tensor *weights = operand_of(side, record, 1);
    if (weights == NULL || weights->data == NULL || tarsia_type_bytes(weights->type) == 0) {
        return NAN;
    }
    double sum = 0;
    const size_t count = tarsia_shape_elements(&weights->shape);
    for (size_t index = 0; index < count; index++) {
        const double value = element_real(weights, weights->data, index);
        sum += value * value;
    }
    return sqrt(sum);
}

// The layer that wrote a layer's first input, or NO_RECORD if it is not paired.
static size_t source_layer(const struct layer_comparison *comparison, size_t side,
                           const struct record *record) {
    const struct recording *recording = &comparison->sides[side].recording;
    const tarsia_node *node = tarsia_graph_node(recording->graph, record->node);
    const size_t number = recording->record_of[node->inputs.ids[0]];
    const size_t partner =
        number == NO_RECORD ? NO_RECORD : comparison->sides[side].partners[number];
    return side == CANDIDATE && partner != NO_RECORD ? number : partner;
}

// An output's scale that is too large harms its own layer little, but ruins the next one's bias.
// The other side's weights tell whether the weights' scale or the input's is the wrong one.
static void check_scales(struct layer_comparison *comparison, size_t layer, size_t side) {
    const struct side *own = &comparison->sides[side];
    const struct side *other = &comparison->sides[!side];
    const struct record *record = layer_record(comparison, layer, side);
    const struct record *partner = layer_record(comparison, layer, !side);
    const double mismatch = scale_mismatch(own, record);
    if (fabs(log(mismatch / scale_mismatch(other, partner))) < log(scale_slack) ||
        fabs(log(mismatch)) < log(scale_slack)) {
        return;
    }
    const double growth = weights_norm(own, record) / weights_norm(other, partner);
    if (isnan(growth)) {
        return;
    }
    const bool are_weights_right = fabs(log(growth)) < fabs(log(growth / mismatch));
    const size_t culprit = are_weights_right ? source_layer(comparison, side, record) : layer;
    if (culprit != NO_RECORD) {
        comparison->layers[culprit].fault =
            are_weights_right ? FAULT_OUTPUT_SCALE : FAULT_WEIGHT_SCALE;
        comparison->layers[culprit].scale_factor = mismatch;
    }
}

static bool keeps_scale(const struct record *record) {
    const char *name = record->operator_name;
    return strcmp(name, "average_pool_2d") == 0 || strcmp(name, "max_pool_2d") == 0 ||
           strcmp(name, "reshape") == 0;
}

// Such a layer takes its input's scale to be its output's. If they differ and the layer after it
// agrees with the output's, the input's is the wrong one.
static void check_kept_scale(struct layer_comparison *comparison, size_t layer, size_t side) {
    const struct record *record = layer_record(comparison, layer, side);
    if (comparison->sides[side].is_dump || !keeps_scale(record) || step_of(record) == 0 ||
        layer + 1 == comparison->sides[CANDIDATE].recording.count ||
        comparison->layers[layer + 1].own.relative > comparison->tolerance / sudden_growth) {
        return;
    }
    const size_t source = source_layer(comparison, side, record);
    const double factor =
        source == NO_RECORD ? 0 : step_of(layer_record(comparison, source, side)) / step_of(record);
    if (factor > 0 && fabs(log(factor)) > log(scale_slack)) {
        comparison->layers[source].fault = FAULT_OUTPUT_SCALE;
        comparison->layers[source].scale_factor = factor;
    }
}

// ---- Layers ----

static void judge_layer(struct layer_comparison *comparison, size_t number, double earlier_gap) {
    struct layer *layer = &comparison->layers[number];
    const struct record *record = layer_record(comparison, number, CANDIDATE);
    layer->saturated = saturated_share(&record->tensor);
    if (isnan(layer->saturated)) {
        layer->saturated = saturated_share(&layer_record(comparison, number, BASELINE)->tensor);
    }
    if (comparison->replayed == SIDES || !replay_layer(comparison, number, &layer->own)) {
        layer->own = (struct gap){NAN, NAN, NAN};
    }
    const bool has_own = !isnan(layer->own.relative);
    const struct gap gap = has_own ? layer->own : layer->accumulated;
    const double error = layer->saturated <= outlier_share ? gap.unsaturated : gap.relative;
    if (fmin(error, layer->accumulated.relative) > comparison->tolerance &&
        gap.largest > rounding_of(comparison, number) &&
        (has_own || gap.relative > sudden_growth * earlier_gap)) {
        layer->fault = FAULT_ERROR;
    }
    check_scales(comparison, number, BASELINE);
    check_scales(comparison, number, CANDIDATE);
}

void judge_layers(struct layer_comparison *comparison) {
    const size_t count = comparison->sides[CANDIDATE].recording.count;
    struct progress progress = progress_make();
    double earlier_gap = 0;
    for (size_t number = 0; number < count; number++) {
        if (layer_record(comparison, number, CANDIDATE) != NULL) {
            progress_show(&progress, "comparing", (double)number / (double)count, "");
            judge_layer(comparison, number, earlier_gap);
            earlier_gap = fmax(earlier_gap, comparison->layers[number].accumulated.relative);
        }
    }
    clear_status_line();
    for (size_t number = 0; number < count; number++) {
        if (comparison->layers[number].fault == FAULT_ERROR) {
            check_kept_scale(comparison, number, BASELINE);
            check_kept_scale(comparison, number, CANDIDATE);
        }
    }
    comparison->first_wrong = NO_RECORD;
    for (size_t number = count; number-- > 0;) {
        if (comparison->layers[number].fault != FAULT_NONE) {
            comparison->first_wrong = number;
        }
    }
}
