// A tensor's meaning here is a stage in normalising some tensor x along its last axis.
#include <math.h>

#include "base/compiler.h"
#include "base/error.h"
#include "graph/shape.h"
#include "ops/attributes.h"
#include "ops/operators.h"
#include "passes/patterns.h"
#include "passes/queries.h"

// "Centered" is x less its mean, or for an RMS normalisation x itself.
enum stage {
    STAGE_NONE,
    // These have one number for each row of x.
    STAGE_MEAN,
    STAGE_NOTHING, // the mean of what is centered, or its square: zero but for rounding
    STAGE_VARIANCE,
    STAGE_DEVIATION,
    STAGE_LARGEST,
    STAGE_TOTAL, // of the exponentials
    // These may also have been multiplied by the scales.
    STAGE_INVERSE,     // of the deviation
    STAGE_SCALED_MEAN, // the mean times that
    STAGE_OFFSET,      // the shifts less that
    // These have the shape of x.
    STAGE_ROOT,
    STAGE_CENTERED,
    STAGE_SQUARES, // of what is centered
    STAGE_SCALED_ROOT,
    STAGE_LOWERED, // x less its largest
    STAGE_EXPONENTIALS,
    // These are the ends.
    STAGE_NORMALIZED,
    STAGE_SOFTMAX,
    // These stand for constants in the rules.
    STAGE_SCALAR,
    STAGE_VECTOR,
};

struct meaning {
    enum stage stage;
    int32_t root;
    bool is_uncentered;
    float multiple; // of a mean or a variance, as a sum is
    float epsilon;  // added to a variance
    int32_t scales;
    int32_t shifts;
};

// The stage that an operator makes of its inputs' stages. Products and sums also match swapped.
static const struct rule {
    const struct operator_descriptor *descriptor;
    enum stage first;
    enum stage second;
    enum stage result;
} rules[] = {
    {&operator_mean, STAGE_CENTERED, STAGE_NONE, STAGE_NOTHING},
    {&operator_mean, STAGE_SQUARES, STAGE_NONE, STAGE_VARIANCE},
    {&operator_mean, STAGE_ROOT, STAGE_NONE, STAGE_MEAN},
    {&operator_sum, STAGE_EXPONENTIALS, STAGE_NONE, STAGE_TOTAL},
    {&operator_sum, STAGE_CENTERED, STAGE_NONE, STAGE_NOTHING},
    {&operator_sum, STAGE_SQUARES, STAGE_NONE, STAGE_VARIANCE},
    {&operator_sum, STAGE_ROOT, STAGE_NONE, STAGE_MEAN},
    {&operator_reduce_max, STAGE_ROOT, STAGE_NONE, STAGE_LARGEST},
    {&operator_square, STAGE_NOTHING, STAGE_NONE, STAGE_NOTHING},
    {&operator_square, STAGE_CENTERED, STAGE_NONE, STAGE_SQUARES},
    {&operator_square, STAGE_ROOT, STAGE_NONE, STAGE_SQUARES},
    {&operator_relu, STAGE_VARIANCE, STAGE_NONE, STAGE_VARIANCE},
    {&operator_sqrt, STAGE_VARIANCE, STAGE_NONE, STAGE_DEVIATION},
    {&operator_rsqrt, STAGE_VARIANCE, STAGE_NONE, STAGE_INVERSE},
    {&operator_exp, STAGE_LOWERED, STAGE_NONE, STAGE_EXPONENTIALS},
    {&operator_squared_difference, STAGE_CENTERED, STAGE_NOTHING, STAGE_SQUARES},
    {&operator_squared_difference, STAGE_ROOT, STAGE_MEAN, STAGE_SQUARES},
    {&operator_sub, STAGE_VARIANCE, STAGE_NOTHING, STAGE_VARIANCE},
    {&operator_sub, STAGE_VECTOR, STAGE_SCALED_MEAN, STAGE_OFFSET},
    {&operator_sub, STAGE_SCALED_ROOT, STAGE_SCALED_MEAN, STAGE_NORMALIZED},
    {&operator_sub, STAGE_ROOT, STAGE_MEAN, STAGE_CENTERED},
    {&operator_sub, STAGE_ROOT, STAGE_LARGEST, STAGE_LOWERED},
    {&operator_add, STAGE_VARIANCE, STAGE_SCALAR, STAGE_VARIANCE},
    {&operator_add, STAGE_SCALED_ROOT, STAGE_OFFSET, STAGE_NORMALIZED},
    {&operator_mul, STAGE_MEAN, STAGE_SCALAR, STAGE_MEAN},
    {&operator_mul, STAGE_VARIANCE, STAGE_SCALAR, STAGE_VARIANCE},
    {&operator_mul, STAGE_INVERSE, STAGE_VECTOR, STAGE_INVERSE},
    {&operator_mul, STAGE_MEAN, STAGE_INVERSE, STAGE_SCALED_MEAN},
    {&operator_mul, STAGE_CENTERED, STAGE_INVERSE, STAGE_NORMALIZED},
    {&operator_mul, STAGE_ROOT, STAGE_INVERSE, STAGE_SCALED_ROOT},
    {&operator_div, STAGE_NOTHING, STAGE_SCALAR, STAGE_NOTHING},
    {&operator_div, STAGE_MEAN, STAGE_SCALAR, STAGE_MEAN},
    {&operator_div, STAGE_VARIANCE, STAGE_SCALAR, STAGE_VARIANCE},
    {&operator_div, STAGE_CENTERED, STAGE_DEVIATION, STAGE_NORMALIZED},
    {&operator_div, STAGE_ROOT, STAGE_DEVIATION, STAGE_SCALED_ROOT},
    {&operator_div, STAGE_EXPONENTIALS, STAGE_TOTAL, STAGE_SOFTMAX},
};

// Of a count and the inverse of it that a file holds.
static const float multiple_tolerance = 1e-6F;

struct finder {
    tarsia_graph *graph;
    struct meaning *meanings; // for each tensor
};

static const tarsia_tensor *tensor_of(const struct finder *finder, int32_t id) {
    return &finder->graph->tensors[id].description;
}

static struct meaning root_meaning(int32_t tensor) {
    return (struct meaning){STAGE_ROOT, tensor, .multiple = 1, .scales = TARSIA_NONE,
                            .shifts = TARSIA_NONE};
}

// Whether an operand is at a stage of normalising `root`, in a shape that lines up with it.
static bool is_at(const struct finder *finder, int32_t tensor, enum stage stage, int32_t root) {
    const struct meaning *meaning = &finder->meanings[tensor];
    float scalar = 0;
    switch (stage) {
    case STAGE_ROOT:
        return tensor == root;
    case STAGE_SCALAR:
        return read_scalar(finder->graph, tensor, &scalar);
    case STAGE_VECTOR:
        return tensor_known_value(&finder->graph->tensors[tensor]) != NULL &&
               is_channel_vector(tensor_of(finder, tensor), &tensor_of(finder, root)->shape);
    default:
        return meaning->stage == stage && meaning->root == root;
    }
}

// With the root's rank, a number for each row lines up with those rows.
static bool lines_up(const struct finder *finder, int32_t tensor, int32_t root) {
    tarsia_shape shape = tensor_of(finder, tensor)->shape;
    const tarsia_shape *rows = &tensor_of(finder, root)->shape;
    if (shape.rank != rows->rank) {
        return false;
    }
    shape.dimensions[shape.rank - 1] = rows->dimensions[shape.rank - 1];
    return shape_equal(&shape, rows);
}

static bool is_whole(const struct meaning *meaning) {
    return fabsf(meaning->multiple - 1) <= multiple_tolerance;
}

// A rule's operands, in its order. The second may be TARSIA_NONE.
struct operands {
    int32_t first;
    int32_t second;
};

// Applies a scalar to a mean or a variance.
static void apply_scalar(const struct finder *finder, const struct rule *rule, int32_t tensor,
                         struct meaning *meaning) {
    float value = 0;
    read_scalar(finder->graph, tensor, &value);
    if (rule->descriptor == &operator_add) {
        meaning->epsilon += value;
        return;
    }
    const float factor = rule->descriptor == &operator_div ? 1 / value : value;
    meaning->multiple *= factor;
    meaning->epsilon *= factor;
}

// Joins two meanings of one root. False if they do not belong together.
static bool join(const struct rule *rule, const struct meaning *second, struct meaning *meaning) {
    const struct meaning first = *meaning;
    if (rule->second == STAGE_INVERSE || rule->second == STAGE_DEVIATION ||
        rule->second == STAGE_OFFSET) {
        *meaning = *second;
    }
    if (rule->first == STAGE_SCALED_ROOT) {
        return first.scales == second->scales && first.epsilon == second->epsilon &&
               !first.is_uncentered;
    }
    return is_whole(&first) && is_whole(second) &&
           (rule->first == STAGE_ROOT || first.is_uncentered == second->is_uncentered);
}

static bool apply_rule(const struct finder *finder, const struct rule *rule,
                       struct operands operands, int32_t root, struct meaning *meaning) {
    const tarsia_shape *shape = &tensor_of(finder, root)->shape;
    const int32_t subject = rule->first == STAGE_VECTOR ? operands.second : operands.first;
    *meaning = rule->first == STAGE_ROOT ? root_meaning(root) : finder->meanings[subject];
    bool holds = true;
    if (rule->second == STAGE_NONE) {
        holds = is_whole(meaning);
        meaning->is_uncentered |= rule->first == STAGE_ROOT && rule->result == STAGE_SQUARES;
        if (rule->descriptor == &operator_sum && rule->result != STAGE_TOTAL) {
            meaning->multiple = (float)shape->dimensions[shape->rank - 1];
        }
    } else if (rule->second == STAGE_SCALAR) {
        apply_scalar(finder, rule, operands.second, meaning);
    } else if (rule->second == STAGE_VECTOR) {
        holds = meaning->scales == TARSIA_NONE && lines_up(finder, subject, root);
        meaning->scales = operands.second;
    } else if (rule->first == STAGE_VECTOR) {
        holds = lines_up(finder, subject, root);
        meaning->shifts = operands.first;
    } else {
        holds = lines_up(finder, operands.first, root) && lines_up(finder, operands.second, root) &&
                join(rule, &finder->meanings[operands.second], meaning);
    }
    const bool is_rms = rule->result == STAGE_SCALED_ROOT && meaning->is_uncentered;
    meaning->stage = is_rms ? STAGE_NORMALIZED : rule->result;
    return holds;
}

static bool match_rule(const struct finder *finder, const struct rule *rule,
                       struct operands operands, struct meaning *meaning) {
    const int32_t subject = rule->first == STAGE_VECTOR ? operands.second : operands.first;
    if (subject == TARSIA_NONE ||
        (rule->second == STAGE_NONE) != (operands.second == TARSIA_NONE)) {
        return false;
    }
    const int32_t root = rule->first == STAGE_ROOT ? subject : finder->meanings[subject].root;
    const struct graph_tensor *tensor = &finder->graph->tensors[root];
    return tensor->description.shape.rank > 0 && !tensor_is_state(tensor) &&
           tensor->description.type == TARSIA_FLOAT32 &&
           is_at(finder, operands.first, rule->first, root) &&
           (rule->second == STAGE_NONE || is_at(finder, operands.second, rule->second, root)) &&
           apply_rule(finder, rule, operands, root, meaning);
}

static bool reduces_last_axis(const struct finder *finder, struct operands operands) {
    const tarsia_tensor *listed = tensor_of(finder, operands.second);
    const int32_t rank = tensor_of(finder, operands.first)->shape.rank;
    return tarsia_shape_elements(&listed->shape) == 1 &&
           read_axis(finder->graph, operands.second, 0, rank) == rank - 1;
}

// Gives the operator that the rules know the node as, or NULL.
static const struct operator_descriptor *
read_node(const struct finder *finder, const struct graph_node *node, struct operands *operands) {
    const struct operator_descriptor *descriptor = node->descriptor;
    const tarsia_id_list inputs = node->description.inputs;
    float exponent = 0;
    *operands = (struct operands){inputs.ids[0], inputs.count == 2 ? inputs.ids[1] : TARSIA_NONE};
    if (descriptor == &operator_mean || descriptor == &operator_sum ||
        descriptor == &operator_reduce_max) {
        descriptor = reduces_last_axis(finder, *operands) ? descriptor : NULL;
        operands->second = TARSIA_NONE;
    } else if ((descriptor == &operator_mul && operands->first == operands->second) ||
               (descriptor == &operator_pow &&
                read_scalar(finder->graph, operands->second, &exponent) && exponent == 2)) {
        descriptor = &operator_square;
        operands->second = TARSIA_NONE;
    }
    return descriptor;
}

static bool interpret(const struct finder *finder, const struct graph_node *node,
                      struct meaning *meaning) {
    struct operands operands;
    const struct operator_descriptor *descriptor = read_node(finder, node, &operands);
    // A reduction's result is often given its last axis back by a reshape.
    if ((node->descriptor->traits & OPERATOR_VIEW) != 0) {
        *meaning = finder->meanings[operands.first];
        return meaning->stage <= STAGE_INVERSE && meaning->scales == TARSIA_NONE;
    }
    const bool commutes = descriptor == &operator_mul || descriptor == &operator_add ||
                          descriptor == &operator_squared_difference;
    const struct operands swapped = {operands.second, operands.first};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->descriptor == descriptor &&
            (match_rule(finder, rule, operands, meaning) ||
             (commutes && match_rule(finder, rule, swapped, meaning)))) {
            return true;
        }
    }
    return false;
}

// A variance that is a difference is often kept from falling below zero, which a true one cannot.
static bool survives_activation(const struct graph_node *node, const struct meaning *meaning) {
    const int32_t activation =
        node->descriptor == &operator_relu ? ACTIVATION_RELU : node_integer(node, "activation");
    return activation == ACTIVATION_NONE ||
           (activation == ACTIVATION_RELU && meaning->stage == STAGE_VARIANCE &&
            meaning->epsilon >= 0 && meaning->multiple > 0);
}

static tarsia_status rewrite(const struct finder *finder, int32_t node,
                             const struct meaning *meaning, tarsia_error *error) {
    const int32_t inputs[] = {meaning->root, meaning->scales, meaning->shifts};
    if (meaning->stage == STAGE_SOFTMAX) {
        return graph_replace_operator(finder->graph, node, &operator_softmax,
                                      (tarsia_id_list){inputs, 1},
                                      &(struct softmax_attributes){.beta = 1}, error);
    }
    const struct layer_norm_attributes attributes = {meaning->epsilon, !meaning->is_uncentered};
    return graph_replace_operator(finder->graph, node, &operator_layer_norm,
                                  (tarsia_id_list){inputs, COUNT_OF(inputs)}, &attributes, error);
}

// Whether a product or a sum gives the normalisation in one of its inputs the scales or the shifts
// that it lacks. If so, `meaning` is the whole.
static bool completes_norm(const struct finder *finder, const struct graph_node *node, size_t input,
                           struct meaning *meaning) {
    const int32_t *inputs = node->description.inputs.ids;
    *meaning = finder->meanings[inputs[input]];
    int32_t *vector = node->descriptor == &operator_mul ? &meaning->scales : &meaning->shifts;
    const bool completes = meaning->stage == STAGE_NORMALIZED && *vector == TARSIA_NONE &&
                           meaning->shifts == TARSIA_NONE &&
                           find_private_producer(finder->graph, inputs[input]) != NULL &&
                           is_at(finder, inputs[1 - input], STAGE_VECTOR, meaning->root);
    *vector = inputs[1 - input];
    return completes;
}

static bool find_meaning(const struct finder *finder, const struct graph_node *node,
                         struct meaning *meaning) {
    if (!is_plain_arithmetic(finder->graph, node)) {
        return false;
    }
    if (is_unclamped_sum_or_product(node) &&
        (completes_norm(finder, node, 0, meaning) || completes_norm(finder, node, 1, meaning))) {
        return true;
    }
    return interpret(finder, node, meaning) && survives_activation(node, meaning);
}

tarsia_status graph_find_norms(tarsia_graph *graph, struct region *temporary, tarsia_error *error) {
    if (!graph_has_operator(graph, &operator_rsqrt) && !graph_has_operator(graph, &operator_div)) {
        return TARSIA_OK;
    }
    const struct finder finder = {
        graph, region_allocate(temporary, graph->tensor_count, sizeof(struct meaning))};
    if (finder.meanings == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        finder.meanings[id] = root_meaning(id);
    }
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t id = graph->order.ids[position];
        const struct graph_node *node = &graph->nodes[id];
        struct meaning meaning;
        if (!find_meaning(&finder, node, &meaning)) {
            continue;
        }
        const int32_t output = node->description.outputs.ids[0];
        if (meaning.stage < STAGE_NORMALIZED) {
            finder.meanings[output] = meaning;
        } else if (isfinite(meaning.epsilon) &&
                   shape_equal(&tensor_of(&finder, output)->shape,
                               &tensor_of(&finder, meaning.root)->shape)) {
            TRY(rewrite(&finder, id, &meaning, error));
            finder.meanings[output] = meaning;
        }
    }
    return TARSIA_OK;
}
