// Comparisons, extremes, logic and bit operations.
#include <string.h>

#include "ops/elementwise.h"
#include "ops/fields.h"

// ---- Comparisons ----

// A comparison holds for some of these outcomes.
enum outcome {
    BELOW = 1 << 0,
    SAME = 1 << 1,
    ABOVE = 1 << 2,
    UNORDERED = 1 << 3,
};

// Quantised values are compared as real values with this many fractional bits.
enum {
    COMPARED_BITS = 8
};

static double compare_reals(const struct element_rule *rule, double first, double second) {
    const unsigned outcome =
        (first < second) * BELOW | (first == second) * SAME | (first > second) * ABOVE;
    return (rule->outcomes & (outcome == 0 ? UNORDERED : outcome)) != 0;
}

static bool is_below(const struct element_rule *rule, int64_t first, int64_t second) {
    return rule_is_unsigned(rule) ? (uint64_t)first < (uint64_t)second : first < second;
}

static int64_t compare_integers(const struct element_rule *rule, int64_t first, int64_t second) {
    const unsigned outcome =
        first == second ? SAME : (is_below(rule, first, second) ? BELOW : ABOVE);
    return (rule->outcomes & outcome) != 0;
}

static int64_t compare_bytes(const struct element_rule *rule, int64_t first, int64_t second) {
    return compare_integers(
        rule, multiplier_apply(rule->input_multipliers[0], first * (1 << COMPARED_BITS)),
        multiplier_apply(rule->input_multipliers[1], second * (1 << COMPARED_BITS)));
}

static int64_t compare_exactly(const struct element_rule *rule, int64_t first, int64_t second) {
    return (int64_t)compare_reals(rule, (double)first * rule->inputs[0].scale,
                                  (double)second * rule->inputs[1].scale);
}

// Masks and one-hot tables are large, so the two common types have loops that become vectors.
union word {
    float real;
    int32_t integer;
};

static void load_words(struct strand strand, size_t count, union word words[NUMBER_BATCH]) {
    if (strand.stride == 1 && count == NUMBER_BATCH) {
        memcpy(words, strand.data, NUMBER_BATCH * sizeof(*words));
        return;
    }
    const union word *source = strand.data;
    const union word first = source[0];
    for (size_t index = 0; index < NUMBER_BATCH; index++) {
        words[index] = first;
    }
    for (size_t index = 1; strand.stride != 0 && index < count; index++) {
        words[index] = source[index * strand.stride];
    }
}

static void compare_words(const struct element_rule *rule, const struct element_run *run) {
    union word first[NUMBER_BATCH];
    union word second[NUMBER_BATCH];
    int32_t outcomes[NUMBER_BATCH];
    uint8_t results[NUMBER_BATCH];
    load_words(run->inputs[0], run->count, first);
    load_words(run->inputs[1], run->count, second);
    if (rule->input_types[0] == TARSIA_FLOAT32) {
        for (size_t index = 0; index < NUMBER_BATCH; index++) {
            const float left = first[index].real;
            const float right = second[index].real;
            const int32_t outcome =
                (left < right) * BELOW | (left == right) * SAME | (left > right) * ABOVE;
            outcomes[index] = outcome == 0 ? UNORDERED : outcome;
        }
    } else {
        for (size_t index = 0; index < NUMBER_BATCH; index++) {
            const int32_t left = first[index].integer;
            const int32_t right = second[index].integer;
            outcomes[index] = left < right ? BELOW : (left > right ? ABOVE : SAME);
        }
    }
    for (size_t index = 0; index < NUMBER_BATCH; index++) {
        results[index] = (outcomes[index] & (int32_t)rule->outcomes) != 0;
    }
    memcpy(run->output, results, run->count);
}

static void bind_comparison(const struct operator_call *call, struct element_rule *rule) {
    if (rule->input_types[0] == TARSIA_FLOAT32 || rule->input_types[0] == TARSIA_INT32) {
        rule->batch = compare_words;
    }
    if (!holds_steps(call->inputs[0].tensor)) {
        return;
    }
    if (call->inputs[0].tensor->type == TARSIA_INT16) {
        rule->integer = compare_exactly;
    }
    rule->input_multipliers[0] = multiplier_of(rule->inputs[0].scale);
    rule->input_multipliers[1] = multiplier_of(rule->inputs[1].scale);
}

// ---- logical_and and logical_or, which make attention's large masks and so stay in bytes ----

static void load_truths(struct strand strand, size_t count, uint8_t truths[NUMBER_BATCH]) {
    if (strand.stride == 1 && count == NUMBER_BATCH) {
        memcpy(truths, strand.data, NUMBER_BATCH);
        return;
    }
    for (size_t index = 0; index < NUMBER_BATCH; index++) {
        truths[index] = index < count ? ((const uint8_t *)strand.data)[index * strand.stride] : 0;
    }
}

static void count_truths(const struct element_run *run, uint8_t needed) {
    uint8_t truths[2][NUMBER_BATCH];
    load_truths(run->inputs[0], run->count, truths[0]);
    load_truths(run->inputs[1], run->count, truths[1]);
    for (size_t index = 0; index < NUMBER_BATCH; index++) {
        truths[0][index] = (uint8_t)((truths[0][index] != 0) + (truths[1][index] != 0)) >= needed;
    }
    memcpy(run->output, truths[0], run->count);
}

static void both(const struct element_rule *rule, const struct element_run *run) {
    (void)rule;
    count_truths(run, 2);
}

static void either(const struct element_rule *rule, const struct element_run *run) {
    (void)rule;
    count_truths(run, 1);
}

static void bind_both(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    rule->batch = both;
}

static void bind_either(const struct operator_call *call, struct element_rule *rule) {
    (void)call;
    rule->batch = either;
}

// ---- Extremes, negation and bits, all of which work on stored values ----

static double maximum_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first > second ? first : second;
}

static int64_t maximum_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    return is_below(rule, first, second) ? second : first;
}

static double minimum_real(const struct element_rule *rule, double first, double second) {
    (void)rule;
    return first < second ? first : second;
}

static int64_t minimum_integer(const struct element_rule *rule, int64_t first, int64_t second) {
    return is_below(rule, first, second) ? first : second;
}

static int64_t opposite(const struct element_rule *rule, int64_t value, int64_t unused) {
    (void)rule;
    (void)unused;
    return value == 0;
}

static int64_t differing_bits(const struct element_rule *rule, int64_t first, int64_t second) {
    (void)rule;
    return first ^ second;
}

static int64_t shifted_right(const struct element_rule *rule, int64_t first, int64_t second) {
    return first >>
           clamp_int(second, 0, (int64_t)tarsia_type_bytes(rule->output_type) * CHAR_BIT - 1);
}

struct bitwise_attributes {
    int32_t function;
};

static int64_t combined_bits(const struct element_rule *rule, int64_t first, int64_t second) {
    const struct bitwise_attributes *attributes = rule->attributes;
    const bool keeps_bits = (uint64_t)second < tarsia_type_bytes(rule->output_type) * CHAR_BIT;
    switch (attributes->function) {
    case BITS_AND:
        return first & second;
    case BITS_OR:
        return first | second;
    case BITS_XOR:
        return first ^ second;
    case BITS_LEFT:
        return keeps_bits ? (int64_t)((uint64_t)first << second) : 0;
    default:
        if (first < 0 && !rule_is_unsigned(rule)) {
            return keeps_bits ? first >> second : -1;
        }
        return keeps_bits ? (int64_t)((uint64_t)first >> second) : 0;
    }
}

// ---- Descriptors ----

static const char *const bitwise_choices[] = {"and", "or", "xor", "left", "right", NULL};

static const struct attribute_field bitwise_fields[] = {
    CHOICE_FIELD(bitwise_attributes, function, bitwise_choices),
    END_OF_FIELDS,
};

#define COMPARISON(holding)                                                                        \
    {                                                                                              \
        .real = compare_reals, .integer = compare_integers, .quantized = compare_bytes,            \
        .other_types = NUMBERS_UINT64 | NUMBERS_BOOL, .outcomes = (holding),                       \
        .bind = bind_comparison                                                                    \
    }

static const struct element_operation equal_operation = COMPARISON(SAME);
static const struct element_operation not_equal_operation = COMPARISON(BELOW | ABOVE | UNORDERED);
static const struct element_operation less_operation = COMPARISON(BELOW);
static const struct element_operation less_equal_operation = COMPARISON(BELOW | SAME);
static const struct element_operation greater_operation = COMPARISON(ABOVE);
static const struct element_operation greater_equal_operation = COMPARISON(ABOVE | SAME);
static const struct element_operation logical_and_operation = {.other_types = NUMBERS_BOOL,
                                                               .bind = bind_both};
static const struct element_operation logical_or_operation = {.other_types = NUMBERS_BOOL,
                                                              .bind = bind_either};
static const struct element_operation logical_not_operation = {
    .integer = opposite, .other_types = NUMBERS_BOOL, .refused_types = NUMBERS_INTEGER};
static const struct element_operation maximum_operation = {
    .real = maximum_real, .integer = maximum_integer, .other_types = NUMBERS_UINT64};
static const struct element_operation minimum_operation = {
    .real = minimum_real, .integer = minimum_integer, .other_types = NUMBERS_UINT64};
static const struct element_operation bitwise_xor_operation = {.integer = differing_bits};
static const struct element_operation right_shift_operation = {.integer = shifted_right};
static const struct element_operation bitwise_operation = {.integer = combined_bits,
                                                           .other_types = NUMBERS_UINT64};

ELEMENTWISE_OPERATOR(equal, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(not_equal, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(less, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(less_equal, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(greater, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(greater_equal, 2,
                     .manual = {"two that broadcast",
                                "floats, integers, uint64, quantised or bool, to bool"});
ELEMENTWISE_OPERATOR(logical_and, 2, .manual = {"two that broadcast", "bool"});
ELEMENTWISE_OPERATOR(logical_or, 2, .manual = {"two that broadcast", "bool"});
ELEMENTWISE_OPERATOR(logical_not, 1, .manual = {"input", "bool"});
ELEMENTWISE_OPERATOR(maximum, 2, .manual = {"two that broadcast", "floats, integers, uint64"});
ELEMENTWISE_OPERATOR(minimum, 2, .manual = {"two that broadcast", "floats, integers, uint64"});
ELEMENTWISE_OPERATOR(bitwise_xor, 2, .manual = {"two that broadcast", "integers"});
ELEMENTWISE_OPERATOR(right_shift, 2,
                     .manual = {"two that broadcast",
                                "integers; a shift is clamped to the width of the type"});
ELEMENTWISE_OPERATOR(
    bitwise, 2,
    .manual =
        {"two that broadcast",
         "integers, uint64; a shift that is negative or as wide as the type moves every bit out"},
    .fields = bitwise_fields, .attribute_bytes = sizeof(struct bitwise_attributes));
