#include "ops/combine.h"

#include <string.h>

#include "base/arithmetic.h"
#include "ops/copying.h"
#include "ops/numbers.h"

int64_t stored_integer(const struct operand *operand, size_t index) {
    int64_t value = 0;
    load_integers((struct strand){operand->tensor->type, operand_element(operand, index), 1}, 1,
                  &value);
    return value;
}

static uint64_t combine_integers(enum combiner combiner, int64_t total, int64_t term) {
    switch (combiner) {
    case COMBINE_SUM:
        return (uint64_t)total + (uint64_t)term;
    case COMBINE_PRODUCT:
        return (uint64_t)total * (uint64_t)term;
    case COMBINE_MINIMUM:
        return (uint64_t)min_int(total, term);
    case COMBINE_MAXIMUM:
        return (uint64_t)max_int(total, term);
    case COMBINE_ALL:
        return total != 0 && term != 0;
    default:
        return total != 0 || term != 0;
    }
}

// Rounding the result to float32 gives what float32 arithmetic would.
static double combine_reals(enum combiner combiner, double total, double term) {
    switch (combiner) {
    case COMBINE_SUM:
        return total + term;
    case COMBINE_PRODUCT:
        return total * term;
    case COMBINE_MINIMUM:
        return term < total ? term : total;
    case COMBINE_MAXIMUM:
        return term > total ? term : total;
    case COMBINE_ALL:
        return total != 0 && term != 0;
    default:
        return total != 0 || term != 0;
    }
}

static void combine_floats(const struct combination *combination) {
    float *totals = (float *)combination->totals->data + combination->first_total;
    const float *terms = (const float *)combination->terms->data + combination->first_term;
    if (combination->combiner == COMBINE_SUM && combination->term_stride == 1) {
        for (size_t index = 0; index < combination->count; index++) {
            totals[index] += terms[index];
        }
        return;
    }
    for (size_t index = 0; index < combination->count; index++) {
        totals[index] = (float)combine_reals(combination->combiner, totals[index],
                                             terms[index * combination->term_stride]);
    }
}

void combine_elements(const struct combination *combination) {
    const struct operand *totals = combination->totals;
    const struct operand *terms = combination->terms;
    if (totals->tensor->type == TARSIA_FLOAT32) {
        combine_floats(combination);
        return;
    }
    for (size_t index = 0; index < combination->count; index++) {
        const size_t total = combination->first_total + index;
        const size_t term = combination->first_term + index * combination->term_stride;
        if (totals->tensor->type == TARSIA_FLOAT64) {
            double *result = (double *)totals->data + total;
            *result = combine_reals(combination->combiner, *result, ((double *)terms->data)[term]);
        } else {
            const int64_t result = (int64_t)combine_integers(
                combination->combiner, stored_integer(totals, total), stored_integer(terms, term));
            store_integers(totals->tensor->type, operand_element(totals, total), 1, &result);
        }
    }
}

// By the bits, so that the order does not depend on whether subnormal numbers are flushed.
static uint64_t real_key(bool is_negative, uint64_t magnitude, uint64_t infinity) {
    if (magnitude > infinity) {
        return 2 * infinity + 1;
    }
    return is_negative ? infinity - magnitude : infinity + magnitude;
}

uint64_t order_key(const struct operand *operand, size_t index) {
    if (operand->tensor->type == TARSIA_FLOAT32) {
        int32_t bits = 0;
        memcpy(&bits, (const float *)operand->data + index, sizeof(bits));
        return real_key(bits < 0, (uint64_t)(bits & INT32_MAX), UINT64_C(0xFF) << 23);
    }
    if (operand->tensor->type == TARSIA_FLOAT64) {
        int64_t bits = 0;
        memcpy(&bits, (const double *)operand->data + index, sizeof(bits));
        return real_key(bits < 0, (uint64_t)(bits & INT64_MAX), UINT64_C(0x7FF) << 52);
    }
    const uint64_t sign = operand->tensor->type == TARSIA_UINT64 ? 0 : UINT64_C(1) << 63;
    return (uint64_t)stored_integer(operand, index) ^ sign;
}
