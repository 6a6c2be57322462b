// A tensor's formula here is p(x) * (a + b f(q(x))), with polynomials p and q of some tensor x,
// where f is tanh or erf.
#include <math.h>

#include "base/error.h"
#include "graph/shape.h"
#include "ops/attributes.h"
#include "ops/operators.h"
#include "passes/patterns.h"
#include "passes/queries.h"

enum {
    TERMS = 4
};

// Programs write these constants with five digits or more.
static const float tolerance = 2e-5F;

struct polynomial {
    float terms[TERMS];
};

struct formula {
    int32_t root; // TARSIA_NONE for a constant
    struct polynomial factor;
    float base;
    float gain; // 0 if there is no f
    struct polynomial argument;
    bool has_erf;
};

static struct formula polynomial_formula(int32_t root, struct polynomial factor) {
    return (struct formula){root, factor, .base = 1};
}

// False unless the first is a multiple of the second, which is not zero.
static bool find_ratio(const struct polynomial *first, const struct polynomial *second,
                       float *ratio) {
    size_t leading = TERMS - 1;
    while (leading > 0 && second->terms[leading] == 0) {
        leading--;
    }
    bool is_multiple = second->terms[leading] != 0;
    *ratio = is_multiple ? first->terms[leading] / second->terms[leading] : 0;
    for (size_t term = 0; term < TERMS; term++) {
        is_multiple &= term == leading || first->terms[term] == *ratio * second->terms[term];
    }
    return is_multiple;
}

static bool multiply(const struct formula *first, const struct formula *second,
                     struct formula *result) {
    struct polynomial product = {0};
    for (size_t left = 0; left < TERMS; left++) {
        for (size_t right = 0; right < TERMS; right++) {
            const float term = first->factor.terms[left] * second->factor.terms[right];
            if (left + right >= TERMS && term != 0) {
                return false;
            }
            product.terms[(left + right) % TERMS] += term;
        }
    }
    *result = first->gain != 0 ? *first : *second;
    result->factor = product;
    return first->gain == 0 || second->gain == 0;
}

static bool add(const struct formula *first, const struct formula *second, struct formula *result) {
    const struct formula *plain = first->gain == 0 ? first : second;
    *result = first->gain == 0 ? *second : *first;
    if (result->gain == 0) {
        for (size_t term = 0; term < TERMS; term++) {
            result->factor.terms[term] += plain->factor.terms[term];
        }
        return true;
    }
    float ratio = 0;
    const bool is_multiple = find_ratio(&plain->factor, &result->factor, &ratio);
    result->base += ratio;
    return plain->gain == 0 && is_multiple;
}

static bool combine(const struct operator_descriptor *descriptor, const struct formula *first,
                    const struct formula *second, struct formula *result) {
    if (descriptor == &operator_add) {
        return add(first, second, result);
    }
    if (descriptor == &operator_mul || descriptor == &operator_square) {
        return multiply(first, second, result);
    }
    if (descriptor == &operator_pow) {
        struct formula square;
        return second->root == TARSIA_NONE && second->factor.terms[0] == 3 &&
               multiply(first, first, &square) && multiply(&square, first, result);
    }
    if (descriptor == &operator_div) {
        if (second->root != TARSIA_NONE || second->factor.terms[0] == 0) {
            return false;
        }
        const struct formula inverse =
            polynomial_formula(TARSIA_NONE, (struct polynomial){{1 / second->factor.terms[0]}});
        return multiply(first, &inverse, result);
    }
    const bool is_erf = descriptor == &operator_erf;
    *result = (struct formula){first->root, {{1}}, 0, 1, first->factor, is_erf};
    return (is_erf || descriptor == &operator_tanh) && first->gain == 0;
}

static struct formula formula_of(const tarsia_graph *graph, const struct formula *formulas,
                                 int32_t tensor) {
    float value = 0;
    return read_scalar(graph, tensor, &value)
               ? polynomial_formula(TARSIA_NONE, (struct polynomial){{value}})
               : formulas[tensor];
}

static bool derive(const tarsia_graph *graph, const struct formula *formulas,
                   const struct graph_node *node, struct formula *result) {
    const tarsia_id_list inputs = node->description.inputs;
    if (!is_plain_arithmetic(graph, node) || node_integer(node, "activation") != ACTIVATION_NONE ||
        (node->descriptor->traits & OPERATOR_ELEMENTWISE) == 0) {
        return false;
    }
    const struct formula first = formula_of(graph, formulas, inputs.ids[0]);
    const struct formula second = formula_of(graph, formulas, inputs.ids[inputs.count - 1]);
    const int32_t root = first.root != TARSIA_NONE ? first.root : second.root;
    if (root == TARSIA_NONE || (second.root != TARSIA_NONE && second.root != root) ||
        tensor_is_state(&graph->tensors[root]) ||
        !combine(node->descriptor, &first, &second, result)) {
        return false;
    }
    result->root = root;
    return shape_equal(&graph->tensors[root].description.shape,
                       &graph->tensors[node->description.outputs.ids[0]].description.shape);
}

static bool is_near(struct polynomial found, float scale, struct polynomial expected) {
    bool is_close = true;
    for (size_t term = 0; term < TERMS; term++) {
        is_close &= fabsf(found.terms[term] * scale - expected.terms[term]) <=
                    tolerance * expected.terms[term];
    }
    return is_close;
}

static bool is_gelu(const struct formula *formula) {
    const float root_of_two_over_pi = 0.7978845608F;
    const struct polynomial half = {{0, 0.5F}};
    const struct polynomial erf_argument = {{0, 0.7071067812F}};
    const struct polynomial tanh_argument = {
        {0, root_of_two_over_pi, 0, 0.044715F * root_of_two_over_pi}};
    return is_near(formula->factor, formula->base, half) &&
           is_near(formula->factor, formula->gain, half) &&
           is_near(formula->argument, 1, formula->has_erf ? erf_argument : tanh_argument);
}

tarsia_status graph_find_gelus(tarsia_graph *graph, struct region *temporary, tarsia_error *error) {
    if (!graph_has_operator(graph, &operator_tanh) && !graph_has_operator(graph, &operator_erf)) {
        return TARSIA_OK;
    }
    struct formula *formulas = region_allocate(temporary, graph->tensor_count, sizeof(*formulas));
    if (formulas == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        formulas[id] = polynomial_formula(id, (struct polynomial){{0, 1}});
    }
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t id = graph->order.ids[position];
        struct formula formula;
        if (!derive(graph, formulas, &graph->nodes[id], &formula)) {
            continue;
        }
        if (is_gelu(&formula)) {
            const struct gelu_attributes attributes = {.approximate = !formula.has_erf};
            TRY(graph_replace_operator(graph, id, &operator_gelu,
                                       (tarsia_id_list){&formula.root, 1}, &attributes, error));
        } else {
            formulas[graph->nodes[id].description.outputs.ids[0]] = formula;
        }
    }
    return TARSIA_OK;
}
