#include "graph/shape.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/error.h"

static const struct {
    const char *name;
    size_t bytes;
} types[] = {
    [TARSIA_TYPE_OPAQUE] = {"opaque", 0},  [TARSIA_FLOAT32] = {"float32", 4},
    [TARSIA_FLOAT16] = {"float16", 2},     [TARSIA_FLOAT64] = {"float64", 8},
    [TARSIA_INT8] = {"int8", 1},           [TARSIA_UINT8] = {"uint8", 1},
    [TARSIA_INT16] = {"int16", 2},         [TARSIA_UINT16] = {"uint16", 2},
    [TARSIA_INT32] = {"int32", 4},         [TARSIA_UINT32] = {"uint32", 4},
    [TARSIA_INT64] = {"int64", 8},         [TARSIA_UINT64] = {"uint64", 8},
    [TARSIA_BOOL] = {"bool", 1},           [TARSIA_BFLOAT16] = {"bfloat16", 2},
    [TARSIA_COMPLEX64] = {"complex64", 8}, [TARSIA_COMPLEX128] = {"complex128", 16},
    [TARSIA_INT4] = {"int4", 0},           [TARSIA_INT2] = {"int2", 0},
};

static bool is_type(tarsia_type type) {
    return (size_t)type < COUNT_OF(types);
}

const char *tarsia_type_name(tarsia_type type) {
    return is_type(type) ? types[type].name : "unknown";
}

size_t tarsia_type_bytes(tarsia_type type) {
    return is_type(type) ? types[type].bytes : 0;
}

bool shape_broadcast(const tarsia_shape *first, const tarsia_shape *second, int32_t own_axes,
                     tarsia_shape *result) {
    tarsia_shape shape = {.rank = (int32_t)max_int(first->rank, second->rank)};
    for (int32_t distance = own_axes + 1; distance <= shape.rank; distance++) {
        const int32_t size = axis_from_end(first, distance);
        const int32_t other = axis_from_end(second, distance);
        if (size != other && size != 1 && other != 1) {
            return false;
        }
        shape.dimensions[shape.rank - distance] = size == 1 ? other : size;
    }
    *result = shape;
    return true;
}

size_t shape_product(const tarsia_shape *shape, int32_t begin, int32_t end) {
    size_t product = 1;
    for (int32_t axis = begin; axis < end; axis++) {
        product *= (size_t)shape->dimensions[axis];
    }
    return product;
}

size_t tarsia_shape_elements(const tarsia_shape *shape) {
    return shape_product(shape, 0, (int32_t)min_int(shape->rank, TARSIA_MAX_RANK));
}

size_t tarsia_tensor_bytes(const tarsia_tensor *tensor) {
    if (is_packed(tensor->type)) {
        return divide_up(tarsia_shape_elements(&tensor->shape),
                         CHAR_BIT / packed_bits(tensor->type));
    }
    return saturating_multiply(tarsia_shape_elements(&tensor->shape),
                               tarsia_type_bytes(tensor->type));
}

struct shape_text shape_text(const tarsia_shape *shape) {
    struct shape_text result = {"scalar"};
    size_t length = 0;
    for (int32_t axis = 0; axis < shape->rank && axis < TARSIA_MAX_RANK; axis++) {
        length += (size_t)snprintf(result.text + length, sizeof(result.text) - length, "%s%d",
                                   axis == 0 ? "" : "x", (int)shape->dimensions[axis]);
    }
    return result;
}

bool shape_equal(const tarsia_shape *first, const tarsia_shape *second) {
    if (first->rank != second->rank) {
        return false;
    }
    for (int32_t axis = 0; axis < first->rank; axis++) {
        if (first->dimensions[axis] != second->dimensions[axis]) {
            return false;
        }
    }
    return true;
}

tarsia_status shape_check(const tarsia_shape *shape, tarsia_error *error) {
    if (shape->rank < 0 || shape->rank > TARSIA_MAX_RANK) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a rank from 0 to %d, found %d",
                    TARSIA_MAX_RANK, (int)shape->rank);
    }
    int64_t product = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (shape->dimensions[axis] < 0) {
            return FAIL(error, TARSIA_INVALID_MODEL, "expected no negative dimension, found %s",
                        shape_text(shape).text);
        }
        product *= max_int(shape->dimensions[axis], 1);
        if (product > INT32_MAX) {
            return FAIL(error, TARSIA_INVALID_MODEL, "expected at most %d elements, found %s",
                        (int)INT32_MAX, shape_text(shape).text);
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_quantization(const tarsia_tensor *tensor, tarsia_error *error) {
    const tarsia_quantization *quantization = &tensor->quantization;
    if (quantization->count == 0) {
        return TARSIA_OK;
    }
    if (quantization->count < 0 || quantization->scales == NULL ||
        quantization->zero_points == NULL) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %d scales and zero points, found none",
                    (int)quantization->count);
    }
    if (quantization->count == 1) {
        return TARSIA_OK;
    }
    const int32_t axis = quantization->axis;
    if (axis < 0 || axis >= tensor->shape.rank ||
        tensor->shape.dimensions[axis] != quantization->count) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected one scale, or one for each index of axis %d of %s, found %d",
                    (int)axis, shape_text(&tensor->shape).text, (int)quantization->count);
    }
    return TARSIA_OK;
}

static tarsia_status check_blocks(const tarsia_tensor *tensor, tarsia_error *error) {
    const int32_t size = tensor->blocks.size;
    const tarsia_shape *shape = &tensor->shape;
    if (size == 0) {
        return TARSIA_OK;
    }
    if (!is_packed(tensor->type) || tensor->quantization.count != 0 ||
        tensor->blocks.scales == NULL) {
        return FAIL(
            error, TARSIA_INVALID_MODEL,
            "expected a tensor in blocks to be int4 or int2, with their scales and no others");
    }
    if (size < 0 || shape->rank == 0 || shape->dimensions[shape->rank - 1] % size != 0 ||
        tensor->data == NULL) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected blocks that divide the last dimension of a constant, found %d for %s",
                    (int)size, shape_text(shape).text);
    }
    return TARSIA_OK;
}

tarsia_status tensor_check(const tarsia_tensor *tensor, tarsia_error *error) {
    if (!is_type(tensor->type)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a tarsia_type, found %d",
                    (int)tensor->type);
    }
    TRY(shape_check(&tensor->shape, error));
    const size_t bytes = tarsia_tensor_bytes(tensor);
    if (tensor->data != NULL && tensor->type != TARSIA_TYPE_OPAQUE && tensor->data_bytes != bytes) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %zu bytes of data for %s %s, found %zu",
                    bytes, tarsia_type_name(tensor->type), shape_text(&tensor->shape).text,
                    tensor->data_bytes);
    }
    TRY(check_blocks(tensor, error));
    return check_quantization(tensor, error);
}
