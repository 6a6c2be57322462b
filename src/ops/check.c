#include "ops/check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "ops/quantized.h"

// A larger factor would take even a sum of 1 out of 32 bits.
static const double largest_rescaling = 0x1p30;

// Enough to tell the case, however many inputs a node joins.
enum {
    MOST_TYPES_NAMED = 4
};

tarsia_status fail_unsupported_types(const struct operator_call *call, tarsia_error *error) {
    error_format(error, TARSIA_UNSUPPORTED, "no kernel from %s",
                 tarsia_type_name(call->inputs[0].tensor->type));
    for (size_t index = 1; index < min_size(call->input_count, MOST_TYPES_NAMED); index++) {
        if (call->inputs[index].tensor != NULL) {
            error_append(error, ", %s", tarsia_type_name(call->inputs[index].tensor->type));
        }
    }
    error_append(error, " to %s", tarsia_type_name(call->outputs[0].tensor->type));
    return TARSIA_UNSUPPORTED;
}

tarsia_status check_same_type(const tarsia_tensor *tensor, const char *role,
                              const tarsia_tensor *input, tarsia_error *error) {
    if (tensor->type != input->type) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be %s like the input, found %s",
                    role, tarsia_type_name(input->type), tarsia_type_name(tensor->type));
    }
    return TARSIA_OK;
}

tarsia_status check_uniform_type(const struct operator_call *call, size_t input_count,
                                 enum type_set types, tarsia_error *error) {
    const tarsia_tensor *first = call->inputs[0].tensor;
    if (!has_type(first, types)) {
        return fail_unsupported_types(call, error);
    }
    for (size_t index = 1; index < input_count; index++) {
        TRY(check_same_type(call->inputs[index].tensor, "each further input", first, error));
    }
    return check_same_type(call->outputs[0].tensor, "the output", first, error);
}

tarsia_status check_arithmetic_type(const struct operator_call *call, size_t input_count,
                                    enum type_set types, tarsia_error *error) {
    TRY(check_uniform_type(call, input_count, types, error));
    for (size_t index = 0; index < input_count; index++) {
        const char *role = index == 0 ? "the input" : "each further input";
        TRY(check_encoding(call->inputs[index].tensor, role, error));
    }
    return check_encoding(call->outputs[0].tensor, "the output", error);
}

tarsia_status check_index_type(const tarsia_tensor *tensor, const char *role, tarsia_error *error) {
    if (!has_type(tensor, TYPES_INDEX)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be int32 or int64, found %s", role,
                    tarsia_type_name(tensor->type));
    }
    return TARSIA_OK;
}

tarsia_status check_indices(const tarsia_tensor *tensor, const char *role, size_t count,
                            tarsia_error *error) {
    TRY(check_index_type(tensor, role, error));
    const size_t found = tarsia_shape_elements(&tensor->shape);
    if (found != count) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to have %zu value%s, found %zu", role,
                    count, count == 1 ? "" : "s", found);
    }
    return TARSIA_OK;
}

tarsia_status check_rank(const tarsia_tensor *tensor, const char *role, int32_t rank,
                         tarsia_error *error) {
    if (tensor->shape.rank != rank) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to have rank %d, found %s", role,
                    (int)rank, shape_text(&tensor->shape).text);
    }
    return TARSIA_OK;
}

tarsia_status set_dimension(tarsia_shape *shape, int32_t axis, int64_t dimension,
                            tarsia_error *error) {
    if (dimension < 0 || dimension > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected dimension %d of the output to be from 0 to %d, found %" PRId64,
                    (int)axis, (int)INT32_MAX, dimension);
    }
    shape->dimensions[axis] = (int32_t)dimension;
    return TARSIA_OK;
}

tarsia_status append_dimension(tarsia_shape *shape, int64_t dimension, tarsia_error *error) {
    if (shape->rank == TARSIA_MAX_RANK) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected an output of rank at most %d, found more",
                    TARSIA_MAX_RANK);
    }
    shape->rank++;
    return set_dimension(shape, shape->rank - 1, dimension, error);
}

tarsia_status insert_dimension(tarsia_shape *shape, int64_t axis, int64_t dimension,
                               tarsia_error *error) {
    TRY(append_dimension(shape, dimension, error));
    TRY(check_axis(axis, shape->rank, error));
    const int32_t position = positive_axis(axis, shape->rank);
    for (int32_t later = shape->rank - 1; later > position; later--) {
        shape->dimensions[later] = shape->dimensions[later - 1];
    }
    shape->dimensions[position] = (int32_t)dimension;
    return TARSIA_OK;
}

tarsia_status check_axis(int64_t axis, int32_t rank, tarsia_error *error) {
    if (rank == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected an input with axis %" PRId64 ", found a scalar", axis);
    }
    if (axis < -rank || axis >= rank) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected an axis from %d to %d, found %" PRId64,
                    (int)-rank, (int)rank - 1, axis);
    }
    return TARSIA_OK;
}

tarsia_status check_encoding_range(struct encoding encoding, const char *role, float least_scale,
                                   tarsia_error *error) {
    if (!isfinite(encoding.scale) || encoding.scale < least_scale) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have a finite scale of at least %g, found %g", role,
                    least_scale, encoding.scale);
    }
    if (encoding.zero_point < encoding.lowest || encoding.zero_point > encoding.highest) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have a zero point from %d to %d, found %d", role,
                    (int)encoding.lowest, (int)encoding.highest, (int)encoding.zero_point);
    }
    return TARSIA_OK;
}

static tarsia_status check_encoding_values(const tarsia_tensor *tensor, const char *role,
                                           float least_scale, tarsia_error *error) {
    for (size_t channel = 0; channel < (size_t)tensor->quantization.count; channel++) {
        TRY(check_encoding_range(channel_encoding(tensor, channel), role, least_scale, error));
    }
    return TARSIA_OK;
}

tarsia_status check_encoding(const tarsia_tensor *tensor, const char *role, tarsia_error *error) {
    if (!is_8_bit(tensor->type)) {
        return TARSIA_OK;
    }
    if (tensor->quantization.count != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to have one scale, found %d", role,
                    (int)tensor->quantization.count);
    }
    // Kernels take the reciprocal, which a subnormal scale does not have.
    return check_encoding_values(tensor, role, FLT_MIN, error);
}

tarsia_status check_channel_encodings(const tarsia_tensor *tensor, const char *role, int32_t axis,
                                      tarsia_error *error) {
    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 0) {
        return check_encoding(tensor, role, error);
    }
    const bool fits_axis = quantization->axis == axis && axis >= 0 && axis < tensor->shape.rank &&
                           quantization->count == tensor->shape.dimensions[axis];
    if (quantization->count > 1 && !fits_axis) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have one scale, or one for each index of axis %d of %s, found "
                    "%d along axis %d",
                    role, (int)axis, shape_text(&tensor->shape).text, (int)quantization->count,
                    (int)quantization->axis);
    }
    // A dead channel's weights, and so its scale, can be arbitrarily small.
    return check_encoding_values(tensor, role, FLT_TRUE_MIN, error);
}

tarsia_status check_rescaling(double factor, tarsia_error *error) {
    if (factor >= largest_rescaling) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the inputs' scales over the output's to be below %g, found %g",
                    largest_rescaling, factor);
    }
    return TARSIA_OK;
}

tarsia_status check_finite(float value, const char *role, tarsia_error *error) {
    if (!isfinite(value)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be finite, found %g", role, value);
    }
    return TARSIA_OK;
}
