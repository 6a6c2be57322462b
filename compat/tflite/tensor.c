// Tensors in TensorFlow Lite's own layout, which many programs read directly.
#include <stdlib.h>
#include <string.h>

#include "handles.h"

enum {
    NO_BUFFER_HANDLE = -1
};

static const struct {
    const char *name;
    tarsia_type type;
} types[] = {
    [kTfLiteNoType] = {"NOTYPE", TARSIA_TYPE_OPAQUE},
    [kTfLiteFloat32] = {"FLOAT32", TARSIA_FLOAT32},
    [kTfLiteInt32] = {"INT32", TARSIA_INT32},
    [kTfLiteUInt8] = {"UINT8", TARSIA_UINT8},
    [kTfLiteInt64] = {"INT64", TARSIA_INT64},
    [kTfLiteString] = {"STRING", TARSIA_TYPE_OPAQUE},
    [kTfLiteBool] = {"BOOL", TARSIA_BOOL},
    [kTfLiteInt16] = {"INT16", TARSIA_INT16},
    [kTfLiteComplex64] = {"COMPLEX64", TARSIA_COMPLEX64},
    [kTfLiteInt8] = {"INT8", TARSIA_INT8},
    [kTfLiteFloat16] = {"FLOAT16", TARSIA_FLOAT16},
    [kTfLiteFloat64] = {"FLOAT64", TARSIA_FLOAT64},
    [kTfLiteComplex128] = {"COMPLEX128", TARSIA_COMPLEX128},
    [kTfLiteUInt64] = {"UINT64", TARSIA_UINT64},
    [kTfLiteResource] = {"RESOURCE", TARSIA_TYPE_OPAQUE},
    [kTfLiteVariant] = {"VARIANT", TARSIA_TYPE_OPAQUE},
    [kTfLiteUInt32] = {"UINT32", TARSIA_UINT32},
    [kTfLiteUInt16] = {"UINT16", TARSIA_UINT16},
    [kTfLiteInt4] = {"INT4", TARSIA_INT4},
    [kTfLiteBFloat16] = {"BFLOAT16", TARSIA_BFLOAT16},
    [kTfLiteInt2] = {"INT2", TARSIA_INT2},
};

static const size_t type_count = sizeof(types) / sizeof(types[0]);

const char *TfLiteTypeGetName(TfLiteType type) {
    return (size_t)type < type_count ? types[type].name : "Unknown type";
}

static TfLiteType type_of(tarsia_type type) {
    for (size_t index = 0; index < type_count; index++) {
        if (types[index].type == type) {
            return (TfLiteType)index;
        }
    }
    return kTfLiteNoType;
}

// ---- Making one ----

// Its arrays follow it, each a count and then the elements.
struct tensor_block {
    TfLiteTensor tensor;
    TfLiteAffineQuantization affine;
};

_Static_assert(sizeof(float) == sizeof(int), "both kinds of array have the same size");

static size_t array_bytes(int32_t capacity) {
    return (1 + (size_t)capacity) * sizeof(int);
}

static void *take_array(unsigned char **cursor, int32_t capacity) {
    void *array = *cursor;
    *cursor += array_bytes(capacity);
    return array;
}

static void describe_quantization(struct tensor_block *block, const tarsia_quantization *given,
                                  unsigned char **cursor) {
    TfLiteAffineQuantization *affine = &block->affine;
    affine->scale = take_array(cursor, given->count);
    affine->zero_point = take_array(cursor, given->count);
    affine->scale->size = given->count;
    affine->zero_point->size = given->count;
    affine->quantized_dimension = given->axis;
    for (int32_t index = 0; index < given->count; index++) {
        affine->scale->data[index] = given->scales[index];
        affine->zero_point->data[index] = given->zero_points[index];
    }
    if (given->count != 0) {
        block->tensor.quantization = (TfLiteQuantization){kTfLiteAffineQuantization, affine};
    }
    if (given->count == 1) {
        block->tensor.params = (TfLiteQuantizationParams){given->scales[0], given->zero_points[0]};
    }
}

static void describe_signature(TfLiteIntArray *signature, const tarsia_tensor *description) {
    signature->size = description->dynamic_axes != 0 ? description->shape.rank : 0;
    for (int axis = 0; axis < signature->size; axis++) {
        const bool is_dynamic = (description->dynamic_axes >> axis & 1U) != 0;
        signature->data[axis] = is_dynamic ? -1 : description->shape.dimensions[axis];
    }
}

TfLiteTensor *tensor_create(const tarsia_tensor *description) {
    struct tensor_block *block = calloc(1, sizeof(*block) + 2 * array_bytes(TARSIA_MAX_RANK) +
                                               2 * array_bytes(description->quantization.count));
    if (block == NULL) {
        return NULL;
    }
    unsigned char *cursor = (unsigned char *)(block + 1);
    TfLiteIntArray *signature = take_array(&cursor, TARSIA_MAX_RANK);
    TfLiteTensor *tensor = &block->tensor;
    tensor->type = type_of(description->type);
    tensor->dims = take_array(&cursor, TARSIA_MAX_RANK);
    tensor->dims_signature = signature;
    tensor->name = description->name;
    tensor->buffer_handle = NO_BUFFER_HANDLE;
    tensor->is_variable = (description->flags & TARSIA_TENSOR_STATE) != 0;
    describe_signature(signature, description);
    describe_quantization(block, &description->quantization, &cursor);
    tensor_update(tensor, description, tensor->is_variable ? NULL : description->data);
    if (tensor->data.data != NULL) {
        tensor->allocation_type = kTfLiteMmapRo;
    }
    return tensor;
}

void tensor_update(TfLiteTensor *tensor, const tarsia_tensor *description, const void *data) {
    const bool is_dynamic = (description->flags & TARSIA_TENSOR_DYNAMIC) != 0;
    tensor->allocation_type = tensor->is_variable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
    tensor->allocation_type = is_dynamic ? kTfLiteDynamic : tensor->allocation_type;
    tensor->data.data = (void *)data;
    tensor->bytes = tarsia_tensor_bytes(description);
    tensor->dims->size = description->shape.rank;
    for (int axis = 0; axis < tensor->dims->size; axis++) {
        tensor->dims->data[axis] = description->shape.dimensions[axis];
    }
}

// ---- Reading one ----

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor) {
    return tensor != NULL ? tensor->type : kTfLiteNoType;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor) {
    return tensor != NULL && tensor->dims != NULL ? tensor->dims->size : -1;
}

int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t dim_index) {
    const bool exists = dim_index >= 0 && dim_index < TfLiteTensorNumDims(tensor);
    return exists ? tensor->dims->data[dim_index] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor *tensor) {
    return tensor != NULL ? tensor->bytes : 0;
}

void *TfLiteTensorData(const TfLiteTensor *tensor) {
    return tensor != NULL ? tensor->data.data : NULL;
}

const char *TfLiteTensorName(const TfLiteTensor *tensor) {
    return tensor != NULL ? tensor->name : NULL;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor) {
    return tensor != NULL ? tensor->params : (TfLiteQuantizationParams){0};
}

static TfLiteStatus copy(void *target, const void *source, size_t bytes) {
    if (bytes == 0) {
        return kTfLiteOk;
    }
    if (target == NULL || source == NULL) {
        return kTfLiteError;
    }
    memmove(target, source, bytes);
    return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *input_data,
                                        size_t input_data_size) {
    const bool fits = tensor != NULL && tensor->bytes == input_data_size &&
                      tensor->allocation_type != kTfLiteMmapRo;
    return fits ? copy(tensor->data.data, input_data, input_data_size) : kTfLiteError;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *output_data,
                                      size_t output_data_size) {
    const bool fits = tensor != NULL && tensor->bytes == output_data_size;
    return fits ? copy(output_data, tensor->data.data, output_data_size) : kTfLiteError;
}
