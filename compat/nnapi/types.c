#include "types.h"

#include <math.h>
#include <string.h>

enum scaling {
    UNSCALED,
    MAY_BE_SCALED, // a bias; or booleans, which ONE's programs declare as they would bytes
    SCALED,
};

static const struct description {
    tarsia_type element;
    bool is_tensor;
    enum scaling scaling;
    int32_t lowest_zero_point;
    int32_t highest_zero_point;
} descriptions[] = {
    [ANEURALNETWORKS_FLOAT32] = {TARSIA_FLOAT32, false, UNSCALED, 0, 0},
    [ANEURALNETWORKS_INT32] = {TARSIA_INT32, false, UNSCALED, 0, 0},
    [ANEURALNETWORKS_UINT32] = {TARSIA_UINT32, false, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_FLOAT32] = {TARSIA_FLOAT32, true, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_INT32] = {TARSIA_INT32, true, MAY_BE_SCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_QUANT8_ASYMM] = {TARSIA_UINT8, true, SCALED, 0, UINT8_MAX},
    [ANEURALNETWORKS_BOOL] = {TARSIA_BOOL, false, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_QUANT16_SYMM] = {TARSIA_INT16, true, SCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_FLOAT16] = {TARSIA_FLOAT16, true, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_BOOL8] = {TARSIA_BOOL, true, MAY_BE_SCALED, 0, 0},
    [ANEURALNETWORKS_FLOAT16] = {TARSIA_FLOAT16, false, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL] = {TARSIA_INT8, true, UNSCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_QUANT16_ASYMM] = {TARSIA_UINT16, true, SCALED, 0, UINT16_MAX},
    [ANEURALNETWORKS_TENSOR_QUANT8_SYMM] = {TARSIA_INT8, true, SCALED, 0, 0},
    [ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED] = {TARSIA_INT8, true, SCALED, INT8_MIN, INT8_MAX},
};

static bool has_valid_encoding(const ANeuralNetworksOperandType *given) {
    const struct description *description = &descriptions[given->type];
    if (given->zeroPoint < description->lowest_zero_point ||
        given->zeroPoint > description->highest_zero_point) {
        return false;
    }
    if (given->scale == 0) {
        return description->scaling != SCALED;
    }
    return description->scaling != UNSCALED && given->scale > 0 && isfinite(given->scale);
}

// Sizes stay below 2^31 bytes, so that no later product of dimensions overflows.
static int read_shape(const ANeuralNetworksOperandType *given, tarsia_shape *shape) {
    const struct description *description = &descriptions[given->type];
    if (given->dimensionCount > (description->is_tensor ? TARSIA_MAX_RANK : 0)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    if (given->dimensionCount != 0 && given->dimensions == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *shape = (tarsia_shape){.rank = (int32_t)given->dimensionCount};
    uint64_t bytes = tarsia_type_bytes(description->element);
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        bytes *= given->dimensions[axis] == 0 ? 1 : given->dimensions[axis];
        if (bytes > INT32_MAX) {
            return ANEURALNETWORKS_BAD_DATA;
        }
        shape->dimensions[axis] = (int32_t)given->dimensions[axis];
    }
    return ANEURALNETWORKS_NO_ERROR;
}

int type_read(const ANeuralNetworksOperandType *given, struct operand_type *type) {
    if ((size_t)given->type >= COUNT_OF(descriptions) || !has_valid_encoding(given)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    type->code = given->type;
    type->scale = given->type == ANEURALNETWORKS_TENSOR_BOOL8 ? 0 : given->scale;
    type->zero_point = given->zeroPoint;
    return read_shape(given, &type->shape);
}

int type_refine(struct operand_type *type, const ANeuralNetworksOperandType *given) {
    struct operand_type refined;
    TRY(type_read(given, &refined));
    if (refined.code != type->code || refined.scale != type->scale ||
        refined.zero_point != type->zero_point || !shape_fits(&refined.shape, &type->shape)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    *type = refined;
    return ANEURALNETWORKS_NO_ERROR;
}

bool type_is_among(const struct operand_type *type, uint32_t codes) {
    return (codes >> type->code & 1U) != 0;
}

tarsia_type type_element(const struct operand_type *type) {
    return descriptions[type->code].element;
}

bool type_is_complete(const struct operand_type *type) {
    return !descriptions[type->code].is_tensor ||
           (type->shape.rank != 0 && tarsia_shape_elements(&type->shape) != 0);
}

bool type_has_size(const struct operand_type *type, size_t length) {
    const size_t element_bytes = tarsia_type_bytes(type_element(type));
    return length != 0 && length == tarsia_shape_elements(&type->shape) * element_bytes;
}

bool shape_fits(const tarsia_shape *shape, const tarsia_shape *declared) {
    if (declared->rank != 0 && declared->rank != shape->rank) {
        return false;
    }
    for (int32_t axis = 0; axis < declared->rank; axis++) {
        const int32_t size = declared->dimensions[axis];
        if (size != 0 && size != shape->dimensions[axis]) {
            return false;
        }
    }
    return true;
}

bool shapes_equal(const tarsia_shape *first, const tarsia_shape *second) {
    return first->rank == second->rank && memcmp(first->dimensions, second->dimensions,
                                                 (size_t)first->rank * sizeof(int32_t)) == 0;
}
