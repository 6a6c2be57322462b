// The error function, and the C library's rarer functions of one number, which share an operator.
#include <math.h>

#include "ops/elementwise.h"
#include "ops/fields.h"

struct math_attributes {
    int32_t function;
};

static double erf_real(const struct element_rule *rule, double value, double unused) {
    (void)rule;
    (void)unused;
    return erf(value);
}

// In the order of enum math_function, as are the functions.
static const char *const function_choices[] = {"tan",   "asin",  "acos",  "atan",  "sinh",  "cosh",
                                               "asinh", "acosh", "atanh", "expm1", "log1p", NULL};

static double math_real(const struct element_rule *rule, double value, double unused) {
    static double (*const functions[])(double) = {tan,   asin,  acos,  atan,  sinh, cosh,
                                                  asinh, acosh, atanh, expm1, log1p};
    (void)unused;
    const struct math_attributes *attributes = rule->attributes;
    return functions[attributes->function](value);
}

static const struct element_operation erf_operation = {.real = erf_real};
static const struct element_operation math_operation = {.real = math_real};

static const struct attribute_field math_fields[] = {
    CHOICE_FIELD(math_attributes, function, function_choices),
    END_OF_FIELDS,
};

ELEMENTWISE_OPERATOR(erf, 1, .manual = {"input", "floats"});
ELEMENTWISE_OPERATOR(math, 1, .manual = {"input", "floats; the function of that name in C"},
                     .fields = math_fields, .attribute_bytes = sizeof(struct math_attributes));
