// fill, range and one_hot, which make a tensor from a few values.
#include <math.h>
#include <string.h>

#include "ops/attributes.h"
#include "ops/copying.h"
#include "ops/fields.h"
#include "ops/indices.h"
#include "ops/operators.h"

static tarsia_status check_value(const struct operator_call *call, size_t input, const char *role,
                                 tarsia_error *error) {
    if (!has_type(call->inputs[input].tensor, TYPES_SIZED)) {
        return fail_unsupported_types(call, error);
    }
    return check_one_value(call->inputs[input].tensor, role, call->outputs[0].tensor, error);
}

// ---- fill ----

static tarsia_status infer_fill(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    TRY(check_value(call, 1, "the value", error));
    return read_shape(&call->inputs[0], &shapes[0], error);
}

static tarsia_status run_fill(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    fill_operand(&call->outputs[0], call->inputs[1].data);
    return TARSIA_OK;
}

// ---- range ----

enum range_input {
    START,
    LIMIT,
    DELTA,
};

// Negative if the delta leads away from the limit, or nowhere.
static double count_integers(const struct operand *inputs) {
    const int64_t start = operand_integer(&inputs[START], 0);
    const int64_t limit = operand_integer(&inputs[LIMIT], 0);
    const int64_t delta = operand_integer(&inputs[DELTA], 0);
    if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
        return -1;
    }
    const uint64_t span =
        delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    const uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    const uint64_t count = span / step + (span % step != 0);
    return (double)count;
}

static double count_reals(const struct operand *inputs) {
    const float span = operand_real(&inputs[LIMIT], 0) - operand_real(&inputs[START], 0);
    const float delta = operand_real(&inputs[DELTA], 0);
    const float steps = delta == 0 ? -1 : span / delta;
    return steps >= 0 ? ceilf(steps) : -1;
}

static tarsia_status infer_range(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    TRY(check_uniform_type(call, 3, TYPES_INDEX | TYPE_BIT(TARSIA_FLOAT32), error));
    TRY(check_value(call, START, "the start", error));
    TRY(check_value(call, LIMIT, "the limit", error));
    TRY(check_value(call, DELTA, "the delta", error));
    const bool is_real = call->outputs[0].tensor->type == TARSIA_FLOAT32;
    const double count = is_real ? count_reals(call->inputs) : count_integers(call->inputs);
    if (count < 0) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a delta that leads from the start to the limit, found %g",
                    is_real ? operand_real(&call->inputs[DELTA], 0)
                            : (double)operand_integer(&call->inputs[DELTA], 0));
    }
    if (count > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected at most %d elements, found %g",
                    (int)INT32_MAX, count);
    }
    shapes[0] = (tarsia_shape){1, {(int32_t)count}};
    return TARSIA_OK;
}

static tarsia_status run_range(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct operand *output = &call->outputs[0];
    memcpy(output->data, call->inputs[START].data, tarsia_type_bytes(output->tensor->type));
    for (size_t index = 1; index < (size_t)output->tensor->shape.dimensions[0]; index++) {
        if (output->tensor->type == TARSIA_FLOAT32) {
            float *values = output->data;
            values[index] = values[index - 1] + operand_real(&call->inputs[DELTA], 0);
        } else {
            store_integer(output, index,
                          operand_integer(output, index - 1) +
                              operand_integer(&call->inputs[DELTA], 0));
        }
    }
    return TARSIA_OK;
}

// ---- one_hot ----

struct one_hot_attributes {
    int32_t axis;
};

static tarsia_status infer_one_hot(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const struct one_hot_attributes *attributes = call->attributes;
    int32_t depth = 0;
    TRY(check_index_type(call->inputs[0].tensor, "the indices", error));
    TRY(check_indices(call->inputs[1].tensor, "the depth", 1, error));
    TRY(check_value(call, 2, "the on value", error));
    TRY(check_value(call, 3, "the off value", error));
    TRY(read_amount(&call->inputs[1], 0, "a depth", 0, &depth, error));
    shapes[0] = call->inputs[0].tensor->shape;
    return insert_dimension(&shapes[0], attributes->axis, depth, error);
}

static tarsia_status run_one_hot(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct one_hot_attributes *attributes = call->attributes;
    const struct operand *output = &call->outputs[0];
    const tarsia_shape *shape = &output->tensor->shape;
    const int32_t axis = positive_axis(attributes->axis, shape->rank);
    const size_t depth = (size_t)shape->dimensions[axis];
    const size_t inner = shape_product(shape, axis + 1, shape->rank);
    const size_t count = tarsia_shape_elements(&call->inputs[0].tensor->shape);
    fill_operand(output, call->inputs[3].data);
    for (size_t index = 0; index < count; index++) {
        const int64_t hot = position_at(&call->inputs[0], index);
        if (hot >= 0 && hot < (int64_t)depth) {
            const size_t element = (index / inner * depth + (size_t)hot) * inner + index % inner;
            memcpy(operand_element(output, element), call->inputs[2].data,
                   tarsia_type_bytes(output->tensor->type));
        }
    }
    return TARSIA_OK;
}

// ---- Descriptors ----

static const struct attribute_field one_hot_fields[] = {
    ANY_INTEGER_FIELD(one_hot_attributes, axis),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_fill = {
    .name = "fill",
    .manual = {"**shape**, value", "any"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .static_inputs = INPUT_BIT(0),
    .infer = infer_fill,
    .run = run_fill,
};

const struct operator_descriptor operator_range = {
    .name = "range",
    .manual = {"**start**, **limit**, **delta**", "float32, int32, int64"},
    .min_inputs = 3,
    .max_inputs = 3,
    .output_count = 1,
    .static_inputs = INPUT_BIT(START) | INPUT_BIT(LIMIT) | INPUT_BIT(DELTA),
    .infer = infer_range,
    .run = run_range,
};

const struct operator_descriptor operator_one_hot = {
    .name = "one_hot",
    .manual = {"indices, **depth**, on value, off value",
               "any; an index outside the depth turns nothing on"},
    .min_inputs = 4,
    .max_inputs = 4,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .fields = one_hot_fields,
    .attribute_bytes = sizeof(struct one_hot_attributes),
    .infer = infer_one_hot,
    .run = run_one_hot,
};
