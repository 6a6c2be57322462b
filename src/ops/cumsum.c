// cumsum and scan: running totals along one axis.
#include <math.h>

#include "ops/attributes.h"
#include "ops/fields.h"
#include "ops/numbers.h"
#include "ops/operators.h"

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct cumsum_attributes *attributes = call->attributes;
    const unsigned types = TYPE_BIT(TARSIA_FLOAT32) | TYPE_BIT(TARSIA_FLOAT64) |
                           (attributes->function != SCAN_LOG_SUM_EXP ? TYPES_INDEX : 0U);
    TRY(check_uniform_type(call, 1, (enum type_set)types, error));
    TRY(check_indices(call->inputs[1].tensor, "the axis", 1, error));
    shapes[0] = call->inputs[0].tensor->shape;
    return check_axis(operand_integer(&call->inputs[1], 0), shapes[0].rank, error);
}

// The places of one line along the axis, in the order of summing.
struct line {
    int64_t first;
    int64_t stride;
    int64_t count;
    bool is_exclusive;
    enum scan_function function;
};

static double log_add_exp(double first, double second) {
    // Equal infinities have no difference.
    const double gap = first == second ? 0 : fabs(first - second);
    return fmax(first, second) + log1p(exp(-gap));
}

static void scan_reals(const struct operator_call *call, const struct line *line) {
    static const double starts[] = {[SCAN_PRODUCT] = 1, [SCAN_LOG_SUM_EXP] = -INFINITY};
    const bool is_narrow = call->inputs[0].tensor->type == TARSIA_FLOAT32;
    const void *values = call->inputs[0].data;
    void *results = call->outputs[0].data;
    double total = starts[line->function];
    for (int64_t step = 0; step < line->count; step++) {
        const int64_t place = line->first + step * line->stride;
        const double term =
            is_narrow ? ((const float *)values)[place] : ((const double *)values)[place];
        const double before = total;
        if (line->function == SCAN_SUM) {
            total += term;
        } else {
            total = line->function == SCAN_PRODUCT ? total * term : log_add_exp(total, term);
        }
        const double result = line->is_exclusive ? before : total;
        if (is_narrow) {
            ((float *)results)[place] = (float)result;
        } else {
            ((double *)results)[place] = result;
        }
    }
}

// They wrap.
static void scan_integers(const struct operator_call *call, const struct line *line) {
    uint64_t total = line->function == SCAN_PRODUCT;
    for (int64_t step = 0; step < line->count; step++) {
        const size_t place = (size_t)(line->first + step * line->stride);
        const uint64_t term = (uint64_t)operand_integer(&call->inputs[0], place);
        const uint64_t before = total;
        total = line->function == SCAN_PRODUCT ? total * term : total + term;
        store_integer(&call->outputs[0], place, (int64_t)(line->is_exclusive ? before : total));
    }
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct cumsum_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    const int32_t axis = positive_axis(operand_integer(&call->inputs[1], 0), input->shape.rank);
    const int64_t count = input->shape.dimensions[axis];
    const int64_t inner = (int64_t)shape_product(&input->shape, axis + 1, input->shape.rank);
    const int64_t lines = (int64_t)shape_product(&input->shape, 0, axis) * inner;
    const bool is_reversed = attributes->reverse != 0;
    for (int64_t number = 0; number < lines; number++) {
        const struct line line = {
            .first =
                (number / inner * count + (is_reversed ? count - 1 : 0)) * inner + number % inner,
            .stride = is_reversed ? -inner : inner,
            .count = count,
            .is_exclusive = attributes->exclusive != 0,
            .function = (enum scan_function)attributes->function,
        };
        if (is_among(input->type, NUMBERS_FLOAT)) {
            scan_reals(call, &line);
        } else {
            scan_integers(call, &line);
        }
    }
    return TARSIA_OK;
}

static const struct attribute_field fields[] = {
    FLAG_FIELD(cumsum_attributes, exclusive),
    FLAG_FIELD(cumsum_attributes, reverse),
    END_OF_FIELDS,
};

static const char *const function_choices[] = {"sum", "product", "log_sum_exp", NULL};

static const struct attribute_field scan_fields[] = {
    FLAG_FIELD(cumsum_attributes, exclusive),
    FLAG_FIELD(cumsum_attributes, reverse),
    CHOICE_FIELD(cumsum_attributes, function, function_choices),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_cumsum = {
    .name = "cumsum",
    .manual = {"input, **axis**", "float32, float64, int32, int64"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .fields = fields,
    .attribute_bytes = sizeof(struct cumsum_attributes),
    .infer = infer,
    .run = run,
};

const struct operator_descriptor operator_scan = {
    .name = "scan",
    .manual = {"input, **axis**",
               "as `cumsum`, whose sum it replaces by `function`; `log_sum_exp` takes no integers"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .fields = scan_fields,
    .attribute_bytes = sizeof(struct cumsum_attributes),
    .infer = infer,
    .run = run,
};
