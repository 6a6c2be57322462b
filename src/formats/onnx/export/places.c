// Finds the inputs of ONNX nodes that the constants of steps came from. It knows no row's formula
// but that of a batch normalisation: a constant that was more than rearranged has no place.
#include "formats/onnx/export/exporter.h"
#include "graph/shape.h"
#include "ops/numbers.h"
#include "ops/quantized.h"

enum {
    // In a row, which bounds the recursion here.
    MOST_MOVES = 32,
    LAYER_WEIGHTS = 1,
    LAYER_BIAS = 2,
};

// Inputs of BatchNormalization.
enum {
    NORM_SCALE = 1,
    NORM_BIAS,
    NORM_MEAN,
    NORM_VARIANCE,
};

// ---- Forms of one constant ----

// Formulas join the moves of several nodes, so forms are compared by what they all come from.
static struct value *origin_of(struct value *value) {
    for (size_t count = 0; value != NULL && count < MOST_MOVES && is_move(value->step); count++) {
        value = value->step->inputs.items[0];
    }
    return value;
}

// Takes `values`, in the layout of a move's input or output, to the other side. They stay float32.
static struct value *moved(struct value *values, const struct step *step, bool is_backwards) {
    struct value *const *inputs = step->inputs.items;
    if (step->descriptor == &operator_reverse) {
        return binary(&operator_reverse, values, inputs[1]);
    }
    if (step->descriptor == &operator_transpose) {
        struct value *axes = LIST(inputs[1]);
        return transposed(values,
                          is_backwards ? placed(axes, axes, counting(shape_of(axes))) : axes);
    }
    return reshaped(values, shape_of(is_backwards ? inputs[0] : step->outputs.items[0]));
}

static struct value *moved_from(struct value *values, struct value *origin, struct value *to) {
    return to == origin
               ? values
               : moved(moved_from(values, origin, to->step->inputs.items[0]), to->step, false);
}

struct value *rearranged(struct value *values, struct value *from, struct value *to) {
    struct value *origin = origin_of(from);
    for (; from != origin; from = from->step->inputs.items[0]) {
        values = moved(values, from->step, true);
    }
    return moved_from(values, origin, to);
}

// ---- From a step to its node ----

static bool is_layer(const struct onnx_node *node) {
    return span_is(node->operator_name, "Conv") || span_is(node->operator_name, "ConvTranspose") ||
           span_is(node->operator_name, "Gemm");
}

static size_t count_reads(const struct step *step, struct value *origin) {
    size_t count = 0;
    for (size_t index = 0; index < step->inputs.count && sketch_spend(origin->sketch, 1); index++) {
        const struct value *input = origin_of(step->inputs.items[index]);
        if (input == origin) {
            count++;
        } else if (input != NULL && input->is_constant && input->step != NULL &&
                   input->step->source == step->source) {
            count += count_reads(input->step, origin);
        }
    }
    return count;
}

// Whether nothing else in the formula of the step's node depends on the constant. The steps of a
// node lie together.
static bool is_read_once(const struct exporter *exporter, size_t number, struct value *origin) {
    struct step *const *steps = exporter->steps;
    const void *node = steps[number]->source;
    while (number > 0 && steps[number - 1]->source == node) {
        number--;
    }
    size_t count = 0;
    for (; number < exporter->step_count && steps[number]->source == node; number++) {
        count += is_move(steps[number]) ? 0 : count_reads(steps[number], origin);
    }
    return count == 1;
}

// The real constants of a node that reads steps are their scales, which are not to be learned.
static bool find_input(struct onnx_node *node, const struct value *origin, struct place *place) {
    size_t count = 0;
    for (size_t index = 0; index < node->input_count; index++) {
        if (node->inputs[index] != NULL && is_8_bit(node->inputs[index]->tensor.type)) {
            return false;
        }
        if (origin_of(node->inputs[index]) == origin) {
            *place = (struct place){node, index, node->inputs[index]};
            count++;
        }
    }
    return count == 1 && place->value->has_shape &&
           is_among(place->value->tensor.type, NUMBERS_FLOAT);
}

// The step must be the node's last arithmetic, so that the two add a bias at the same point.
static bool find_missing_bias(const struct step *step, struct place *place) {
    struct onnx_node *node = (struct onnx_node *)step->source;
    *place = (struct place){node, LAYER_BIAS, NULL};
    return is_layer(node) && node->scope->depth == 0 && exact_input(node, LAYER_BIAS) == NULL &&
           real_attribute(node, "beta", 1) == 1 &&
           origin_of(node->outputs[0]) == step->outputs.items[0];
}

static struct place filled_place(struct onnx_node *node, size_t input, double number) {
    struct value *zeros = with_number(&operator_mul, cast(node->inputs[input], TARSIA_FLOAT32), 0);
    return (struct place){node, input, plus(zeros, number_like(zeros, number))};
}

static bool fits(struct place place) {
    return place.value->is_constant &&
           shape_equal(&place.value->tensor.shape, &place.node->inputs[place.input]->tensor.shape);
}

// What was learned has the statistics in it, so they are written as those that change nothing.
static size_t find_in_batch_norm(struct onnx_node *node, const struct value *origin,
                                 struct place places[MOST_PLACES]) {
    const struct affine_form *form = &node->affine;
    struct onnx_node *layer = form->layer;
    const bool has_bias = layer != NULL && exact_input(layer, LAYER_BIAS) != NULL;
    const bool is_bias = origin == origin_of(form->bias);
    places[is_bias] = layer != NULL ? (struct place){layer, LAYER_WEIGHTS, form->weights}
                                    : (struct place){node, NORM_SCALE, form->weights};
    places[!is_bias] = has_bias ? (struct place){layer, LAYER_BIAS, form->bias}
                                : (struct place){node, NORM_BIAS, form->bias};
    if (origin != origin_of(places[0].value) || !fits(places[0]) || !fits(places[1])) {
        return 0;
    }
    size_t count = 2;
    if (layer != NULL) {
        places[count++] = filled_place(node, NORM_SCALE, 1);
    }
    if (has_bias) {
        places[count++] = filled_place(node, NORM_BIAS, 0);
    }
    places[count++] = filled_place(node, NORM_MEAN, 0);
    places[count++] =
        filled_place(node, NORM_VARIANCE, 1 - (double)real_attribute(node, "epsilon", 1e-5F));
    return count;
}

size_t find_places(const struct exporter *exporter, size_t step, size_t input,
                   struct place places[MOST_PLACES]) {
    const struct step *reader = exporter->steps[step];
    struct onnx_node *node = (struct onnx_node *)reader->source;
    struct value *origin =
        input < reader->inputs.count ? origin_of(reader->inputs.items[input]) : NULL;
    if (node == NULL) {
        return 0;
    }
    if (origin == NULL) {
        return find_missing_bias(reader, places);
    }
    if (!origin->is_constant) {
        return 0;
    }
    if (node->affine.weights != NULL) {
        return find_in_batch_norm(node, origin, places);
    }
    return find_input(node, origin, places) && is_read_once(exporter, step, origin);
}

// ---- From a node to the model's graph ----

// Whether the name's producer makes it from another form of the same type, which only it reads.
static bool can_pass(const struct binding *binding) {
    struct onnx_node *node = binding->producer;
    struct value *input = node != NULL && node->row != NULL ? exact_input(node, 0) : NULL;
    return input != NULL && node->output_count == 1 && input->has_shape &&
           input->tensor.type == binding->value->tensor.type &&
           origin_of(input) == origin_of(binding->value) &&
           scope_find(node->scope, node->input_names[0])->reader_count == 1;
}

// From an input of a function to the same of its call.
static bool leave_function(struct place *place) {
    const struct scope *scope = place->node->scope;
    const struct span name = place->node->input_names[place->input];
    for (size_t index = 0; scope->outer == NULL && index < scope->input_count; index++) {
        if (spans_equal(scope->input_names[index], name)) {
            *place = (struct place){scope->call, index, place->value};
            return true;
        }
    }
    return false;
}

bool trace_back(struct place *place) {
    while (place->value != NULL) {
        const struct scope *scope = place->node->scope;
        const struct binding *binding = scope_find(scope, place->node->input_names[place->input]);
        const bool is_alone = binding->reader_count == 1;
        if (is_alone && can_pass(binding)) {
            *place = (struct place){binding->producer, 0, place->value};
        } else if (scope->depth == 0 || !is_alone || !leave_function(place)) {
            break;
        }
    }
    return place->node->scope->depth == 0;
}

// Each has the scale and the zero point of its first input after that.
static bool reads_steps(struct onnx_node *node) {
    return (span_is(node->operator_name, "QLinearConv") || span_is(node->operator_name, "QGemm") ||
            span_is(node->operator_name, "QLinearMatMul")) &&
           node->scope->depth == 0 && length_of(node->inputs[1]) == 1 &&
           integer_attribute(node, "channels_last", 0) == 0;
}

size_t find_features(const struct step *step, const struct span **names) {
    step = step->real_form != NULL ? step->real_form : step;
    struct onnx_node *node = (struct onnx_node *)step->source;
    node = node != NULL && node->affine.layer != NULL ? node->affine.layer : node;
    if (node == NULL || node->row == NULL || step->descriptor == NULL || step->inputs.count == 0 ||
        integer_attribute(node, "transA", 0) != 0) {
        return 0;
    }
    // Pads that are not in the step itself would count as features.
    const struct value *origin = origin_of(step->inputs.items[0]);
    bool is_named = !origin->is_constant && (made_by(origin, &operator_pad) == NULL ||
                                             origin->step->source != step->source);
    *names = node->input_names;
    if (is_named && reads_steps(node)) {
        return 3;
    }
    struct place place = {node, 0, NULL};
    is_named &= is_layer(node) || span_is(node->operator_name, "MatMul");
    while (is_named && place.node->scope->depth != 0) {
        is_named = leave_function(&place);
    }
    *names = place.node->input_names + place.input;
    return is_named;
}
