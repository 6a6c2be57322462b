// Gradient rules. Each is a formula made of other operators, so they lie above the descriptors.
#ifndef TARSIA_TRAIN_RULES_H
#define TARSIA_TRAIN_RULES_H

#include <limits.h>

#include "ops/backward.h"
#include "ops/operators.h"
#include "train/tape.h"

struct sweep;

// A forward node whose outputs have their gradients. Any fused activation is already undone.
struct derivation {
    struct tape *tape;
    struct sweep *sweep;
    const struct graph_node *node;
    struct operator_call call; // with the values that are known before a run
    const int32_t *gradients;  // one for each output
};

// Gives the gradient of one input, in that input's shape.
typedef int32_t derive_function(const struct derivation *derivation, size_t input);

// What an operator's constant inputs are.
enum constants_kind {
    CONSTANTS_FIXED,
    CONSTANTS_WEIGHTS, // those that have gradients, but for a bias
    CONSTANTS_BIASES,
    CONSTANTS_SCALES,
};

#define ALL_INPUTS UINT32_MAX

struct gradient_rule {
    const struct operator_descriptor *descriptor; // NULL ends an array of rules
    derive_function *derive;
    uint32_t inputs; // INPUT_BITs of those that have a gradient
    enum constants_kind constants;
    size_t bias_input;    // 0 if there is none
    bool needs_constants; // the other inputs must be known before the run
    // May be NULL. Makes a smaller tensor for `derive` to use in place of input 0.
    int32_t (*summarise)(const struct derivation *derivation, int32_t input);
    // May be NULL. False for a node whose attributes `derive` cannot handle.
    bool (*covers)(const struct graph_node *node);
};

// The row of an operator whose other inputs, such as axes, have no gradient.
#define FIRST_INPUT_RULE(name, function)                                                           \
    { &operator_##name, (function), .inputs = INPUT_BIT(0) }

// NULL if the operator has none.
const struct gradient_rule *gradient_rule_of(const struct operator_descriptor *descriptor);

static inline bool rule_derives(const struct gradient_rule *rule, size_t input) {
    return rule->inputs == ALL_INPUTS ||
           (input < sizeof(rule->inputs) * CHAR_BIT && (rule->inputs & INPUT_BIT(input)) != 0);
}

// Whether a gradient goes on to this input, if it varies. `rule` may be NULL, for a node that has
// none. A truth value is a step, and has no slope.
bool input_has_gradient(const tarsia_graph *graph, const struct gradient_rule *rule,
                        const struct graph_node *node, size_t input);

// Whether the rule can give all the gradients that the varying inputs need. With `varies` NULL, any
// input but a known one may vary.
bool node_is_derivable(const tarsia_graph *graph, const struct gradient_rule *rule,
                       const struct graph_node *node, const bool *varies);

extern const struct gradient_rule product_rules[];
extern const struct gradient_rule image_rules[];
extern const struct gradient_rule arithmetic_rules[];
extern const struct gradient_rule reduction_rules[];
extern const struct gradient_rule normalization_rules[];
extern const struct gradient_rule moving_rules[];

// ---- For rules. Whatever they ask for is kept from the forward pass, or computed again. ----

int32_t saved_input(const struct derivation *derivation, size_t input);
int32_t saved_output(const struct derivation *derivation);
int32_t saved_summary(const struct derivation *derivation);

// As saved_input, but quantised weights come as float32.
int32_t saved_real_input(const struct derivation *derivation, size_t input);

static inline tarsia_shape input_shape(const struct derivation *derivation, size_t input) {
    return derivation->call.inputs[input].tensor->shape;
}

// The gradient where `values` is strictly between the bounds, and 0 elsewhere.
int32_t mask_gradient(struct tape *tape, int32_t gradient, int32_t values,
                      struct activation_bounds bounds);

struct window_gradient_attributes window_of(struct spatial_geometry geometry, int32_t groups);

#endif
