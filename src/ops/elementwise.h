// What element-wise operators share. Each is an operation on single numbers. Bound to a node's
// types, encodings and attributes it becomes a rule, which any kernel can apply to runs of
// elements.
#ifndef TARSIA_OPS_ELEMENTWISE_H
#define TARSIA_OPS_ELEMENTWISE_H

#include "ops/attributes.h"
#include "ops/numbers.h"
#include "ops/rows.h"

enum {
    MOST_RULE_INPUTS = 3,
    // The table of a rule with one int16 input: 512 intervals, and the end of the last.
    RULE_TABLE_ENTRIES = 513,
};

// The output is dense, and may be the very elements of an input. A lone input is dense too.
struct element_run {
    struct strand inputs[MOST_RULE_INPUTS];
    void *output;
    size_t count;
};

struct element_rule;

typedef void batch_function(const struct element_rule *rule, const struct element_run *run);
// An operator of one input gets a `second` of zero.
typedef double real_function(const struct element_rule *rule, double first, double second);
typedef int64_t integer_function(const struct element_rule *rule, int64_t first, int64_t second);

struct element_rule {
    batch_function *batch; // takes at most NUMBER_BATCH elements
    real_function *real;
    integer_function *integer;
    const void *attributes;
    size_t input_count;
    tarsia_type input_types[MOST_RULE_INPUTS];
    tarsia_type output_type;
    unsigned outcomes;
    struct activation_bounds bounds; // real values
    // The rest is for quantised tensors; `table` is for a rule with one int16 input.
    struct encoding inputs[2];
    struct encoding output; // with the activation's range
    struct multiplier input_multipliers[2];
    struct multiplier output_multiplier;
    int16_t *table;
};

// Each of the first three may be NULL, and the operator then lacks those types. Inputs and output
// have one type, but for a comparison's output.
struct element_operation {
    real_function *real;
    integer_function *integer;   // its result wraps to the type
    integer_function *quantized; // from steps of the inputs to steps of the output, which saturate
    unsigned other_types;        // TYPE_BITs of further types that it takes
    unsigned refused_types;
    unsigned outcomes;               // not 0 in a comparison: those for which it holds
    struct activation_bounds bounds; // if they differ, what results are clamped to
    bool takes_int8_factors;         // as input 1, if input 0 is int16
    bool has_activation;             // the attributes are binary_attributes

    // The rest may be NULL.

    // Further checks, after those of types and encodings.
    tarsia_status (*check)(const struct operator_call *call, tarsia_error *error);
    // Completes or changes a rule.
    void (*bind)(const struct operator_call *call, struct element_rule *rule);
    // Whether an integer of input 1, less its zero point, has a result; and such values in words.
    bool (*accepts)(int64_t second);
    const char *accepted;
};

// Whether the integers that the rule's function is given are the bits of uint64 values.
static inline bool rule_is_unsigned(const struct element_rule *rule) {
    return rule->input_types[0] == TARSIA_UINT64;
}

// Whether a rule needs RULE_TABLE_ENTRIES at `table`.
static inline bool rule_needs_table(const struct operator_call *call) {
    return call->input_count == 1 && call->inputs[0].tensor->type == TARSIA_INT16;
}

// For a verified node of at most MOST_RULE_INPUTS inputs. The rule points to its attributes.
struct element_rule rule_of(const struct element_operation *operation,
                            const struct operator_call *call, int16_t *table);

void rule_apply(const struct element_rule *rule, const struct element_run *run);

// Whether some values make a run of the node fail. If so, check_element_values reads input 1.
bool can_refuse_values(const struct element_operation *operation, const struct operator_call *call);
tarsia_status check_element_values(const struct element_operation *operation,
                                   const struct operator_call *call, tarsia_error *error);

// The shape of all the inputs together, as NumPy broadcasts them.
tarsia_status broadcast_inputs(const struct operator_call *call, tarsia_shape *shape,
                               tarsia_error *error);

// A descriptor's `infer` and `run`.
tarsia_status infer_elements(const struct element_operation *operation,
                             const struct operator_call *call, tarsia_shape *shapes,
                             tarsia_error *error);
tarsia_status run_elements(const struct element_operation *operation,
                           const struct operator_call *call, tarsia_error *error);

// Defines operator_<word> from <word>_operation. The last arguments are further members.
#define ELEMENTWISE_OPERATOR_WITH(word, input_count, infer_function, ...)                          \
    static tarsia_status run_##word(const struct operator_call *call, tarsia_error *error) {       \
        return run_elements(&word##_operation, call, error);                                       \
    }                                                                                              \
    const struct operator_descriptor operator_##word = {.name = #word,                             \
                                                        .min_inputs = (input_count),               \
                                                        .max_inputs = (input_count),               \
                                                        .output_count = 1,                         \
                                                        .infer = (infer_function),                 \
                                                        .run = run_##word,                         \
                                                        .input_rows = matching_rows,               \
                                                        .elements = &word##_operation,             \
                                                        __VA_ARGS__}

// The same, for an operator that needs no `infer` or traits of its own.
#define ELEMENTWISE_OPERATOR(word, input_count, ...)                                               \
    static tarsia_status infer_##word(const struct operator_call *call, tarsia_shape *shapes,      \
                                      tarsia_error *error) {                                       \
        return infer_elements(&word##_operation, call, shapes, error);                             \
    }                                                                                              \
    ELEMENTWISE_OPERATOR_WITH(word, input_count, infer_##word, .traits = OPERATOR_ELEMENTWISE,     \
                              __VA_ARGS__)

#endif
