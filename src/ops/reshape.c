// reshape, squeeze and expand_dims, which change only the shape.
#include <string.h>

#include "ops/attributes.h"
#include "ops/check.h"
#include "ops/fields.h"
#include "ops/operators.h"

// In a requested shape: the dimension that takes the remaining elements.
enum {
    REMAINDER = -1
};

// Appends a requested dimension, with 1 in place of the remainder.
static tarsia_status append_requested(tarsia_shape *shape, int64_t dimension,
                                      int32_t *remainder_axis, tarsia_error *error) {
    if (dimension != REMAINDER) {
        return append_dimension(shape, dimension, error);
    }
    if (*remainder_axis != TARSIA_NONE) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected at most one -1 in the new shape, found it on axes %d and %d",
                    (int)*remainder_axis, (int)shape->rank);
    }
    *remainder_axis = shape->rank;
    return append_dimension(shape, 1, error);
}

static tarsia_status read_requested(const struct operator_call *call, tarsia_shape *shape,
                                    int32_t *remainder_axis, tarsia_error *error) {
    const struct attribute_list *list =
        &((const struct reshape_attributes *)call->attributes)->new_shape;
    const tarsia_tensor *tensor = call->inputs[1].tensor;
    *shape = (tarsia_shape){0};
    // Old converters leave a shape input that is not a vector beside the attribute that counts.
    if (tensor != NULL && (tensor->shape.rank == 1 || list->count < 0)) {
        TRY(check_index_type(tensor, "the new shape", error));
        for (size_t index = 0; index < tarsia_shape_elements(&tensor->shape); index++) {
            const int64_t dimension = operand_integer(&call->inputs[1], index);
            TRY(append_requested(shape, dimension, remainder_axis, error));
        }
        return TARSIA_OK;
    }
    // They also write a scalar's shape as [0].
    if (list->count == 1 && list->values[0] == 0 &&
        tarsia_shape_elements(&call->inputs[0].tensor->shape) == 1) {
        return TARSIA_OK;
    }
    for (int32_t index = 0; index < list->count; index++) {
        TRY(append_requested(shape, list->values[index], remainder_axis, error));
    }
    return TARSIA_OK;
}

static size_t nonzero_product(const tarsia_shape *shape) {
    size_t product = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        product *= shape->dimensions[axis] == 0 ? 1 : (size_t)shape->dimensions[axis];
    }
    return product;
}

static tarsia_status infer_reshape(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const tarsia_shape *input = &call->inputs[0].tensor->shape;
    int32_t remainder_axis = TARSIA_NONE;
    TRY(check_uniform_type(call, 1, TYPES_SIZED, error));
    TRY(read_requested(call, &shapes[0], &remainder_axis, error));
    TRY(shape_check(&shapes[0], error));
    const size_t elements = tarsia_shape_elements(input);
    tarsia_shape requested = shapes[0];
    if (remainder_axis != TARSIA_NONE) {
        // If the other dimensions already make the output empty, zeros are left out on both sides.
        const bool is_empty = tarsia_shape_elements(&requested) == 0;
        shapes[0].dimensions[remainder_axis] =
            (int32_t)((is_empty ? nonzero_product(input) : elements) / nonzero_product(&requested));
        requested.dimensions[remainder_axis] = REMAINDER;
    }
    if (tarsia_shape_elements(&shapes[0]) != elements) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a new shape for the %zu elements of %s, found %s", elements,
                    shape_text(input).text, shape_text(&requested).text);
    }
    return TARSIA_OK;
}

static tarsia_status infer_squeeze(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const struct attribute_list *axes =
        &((const struct squeeze_attributes *)call->attributes)->axes;
    const tarsia_shape *input = &call->inputs[0].tensor->shape;
    TRY(check_uniform_type(call, 1, TYPES_SIZED, error));
    uint32_t listed = axes->count > 0 ? 0 : UINT32_MAX;
    for (int32_t index = 0; index < axes->count; index++) {
        TRY(check_axis(axes->values[index], input->rank, error));
        const int32_t axis = positive_axis(axes->values[index], input->rank);
        if (input->dimensions[axis] != 1) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected a dimension of 1 to squeeze on axis %d, found %s", (int)axis,
                        shape_text(input).text);
        }
        listed |= 1U << axis;
    }
    shapes[0] = (tarsia_shape){0};
    for (int32_t axis = 0; axis < input->rank; axis++) {
        if (input->dimensions[axis] != 1 || (listed >> axis & 1U) == 0) {
            shapes[0].dimensions[shapes[0].rank++] = input->dimensions[axis];
        }
    }
    return TARSIA_OK;
}

static tarsia_status infer_expand_dims(const struct operator_call *call, tarsia_shape *shapes,
                                       tarsia_error *error) {
    TRY(check_uniform_type(call, 1, TYPES_SIZED, error));
    TRY(check_indices(call->inputs[1].tensor, "the axis", 1, error));
    shapes[0] = call->inputs[0].tensor->shape;
    return insert_dimension(&shapes[0], operand_integer(&call->inputs[1], 0), 1, error);
}

static tarsia_status run_view(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    if (call->outputs[0].data != call->inputs[0].data) {
        memcpy(call->outputs[0].data, call->inputs[0].data,
               tarsia_tensor_bytes(call->inputs[0].tensor));
    }
    return TARSIA_OK;
}

static const struct attribute_field reshape_fields[] = {
    LIST_FIELD(reshape_attributes, new_shape),
    END_OF_FIELDS,
};

static const struct attribute_field squeeze_fields[] = {
    LIST_FIELD(squeeze_attributes, axes),
    END_OF_FIELDS,
};

#define VIEW_MEMBERS .output_count = 1, .traits = OPERATOR_VIEW, .run = run_view

const struct operator_descriptor operator_reshape = {
    .name = "reshape",
    .manual = {"input, [**shape**]", "any"},
    VIEW_MEMBERS,
    .min_inputs = 1,
    .max_inputs = 2,
    .static_inputs = INPUT_BIT(1),
    .fields = reshape_fields,
    .attribute_bytes = sizeof(struct reshape_attributes),
    .infer = infer_reshape,
};

const struct operator_descriptor operator_squeeze = {
    .name = "squeeze",
    .manual = {"input", "any"},
    VIEW_MEMBERS,
    .min_inputs = 1,
    .max_inputs = 1,
    .fields = squeeze_fields,
    .attribute_bytes = sizeof(struct squeeze_attributes),
    .infer = infer_squeeze,
};

const struct operator_descriptor operator_expand_dims = {
    .name = "expand_dims",
    .manual = {"input, **axis**", "any"},
    VIEW_MEMBERS,
    .min_inputs = 2,
    .max_inputs = 2,
    .static_inputs = INPUT_BIT(1),
    .infer = infer_expand_dims,
};
