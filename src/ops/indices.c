#include "ops/indices.h"

#include <inttypes.h>

tarsia_status check_position_type(const tarsia_tensor *tensor, const char *role,
                                  tarsia_error *error) {
    if (!has_type(tensor, TYPES_INDEX) && tensor->type != TARSIA_INT16) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to be int16, int32 or int64, found %s", role,
                    tarsia_type_name(tensor->type));
    }
    return TARSIA_OK;
}

tarsia_status check_one_value(const tarsia_tensor *tensor, const char *role,
                              const tarsia_tensor *like, tarsia_error *error) {
    if (tarsia_shape_elements(&tensor->shape) != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be one element, found %s", role,
                    shape_text(&tensor->shape).text);
    }
    return check_type(tensor, role, like->type, error);
}

tarsia_status check_least_rank(const tarsia_tensor *tensor, const char *role, int32_t rank,
                               tarsia_error *error) {
    if (tensor->shape.rank < rank) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have a rank of at least %d, found %s", role, (int)rank,
                    shape_text(&tensor->shape).text);
    }
    return TARSIA_OK;
}

tarsia_status check_shape(const tarsia_tensor *tensor, const char *role, const tarsia_shape *shape,
                          tarsia_error *error) {
    if (!shape_equal(&tensor->shape, shape)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be %s, found %s", role,
                    shape_text(shape).text, shape_text(&tensor->shape).text);
    }
    return TARSIA_OK;
}

tarsia_status check_type(const tarsia_tensor *tensor, const char *role, tarsia_type type,
                         tarsia_error *error) {
    if (tensor->type != type) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to be %s, found %s", role,
                    tarsia_type_name(type), tarsia_type_name(tensor->type));
    }
    return TARSIA_OK;
}

tarsia_status append_dimensions(tarsia_shape *shape, const tarsia_shape *source, int32_t begin,
                                int32_t end, tarsia_error *error) {
    for (int32_t axis = begin; axis < end; axis++) {
        TRY(append_dimension(shape, source->dimensions[axis], error));
    }
    return TARSIA_OK;
}

tarsia_status read_shape(const struct operand *operand, tarsia_shape *shape, tarsia_error *error) {
    TRY(check_index_type(operand->tensor, "the shape", error));
    *shape = (tarsia_shape){0};
    for (size_t index = 0; index < tarsia_shape_elements(&operand->tensor->shape); index++) {
        TRY(append_dimension(shape, position_at(operand, index), error));
    }
    return shape_check(shape, error);
}

tarsia_status read_amount(const struct operand *operand, size_t index, const char *role,
                          int32_t lowest, int32_t *amount, tarsia_error *error) {
    const int64_t stated = position_at(operand, index);
    if (stated < lowest || stated > INT32_MAX) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s from %d to %d, found %" PRId64, role,
                    (int)lowest, (int)INT32_MAX, stated);
    }
    *amount = (int32_t)stated;
    return TARSIA_OK;
}

tarsia_status fail_position(int64_t position, int64_t size, tarsia_error *error) {
    if (size == 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected no index into an empty axis, found %" PRId64, position);
    }
    return FAIL(error, TARSIA_INVALID_ARGUMENT,
                "expected an index from 0 to %" PRId64 ", found %" PRId64, size - 1, position);
}

tarsia_status read_coordinates(const struct operand *operand, size_t first, int32_t depth,
                               const tarsia_shape *shape, int32_t *position, tarsia_error *error) {
    *position = 0;
    for (int32_t axis = 0; axis < depth; axis++) {
        int32_t coordinate = 0;
        TRY(read_position(operand, first + (size_t)axis, shape->dimensions[axis], &coordinate,
                          error));
        *position = *position * shape->dimensions[axis] + coordinate;
    }
    return TARSIA_OK;
}
