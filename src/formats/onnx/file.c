// Element types, and the declarations of values.
#include "formats/onnx/file.h"

#include "base/compiler.h"
#include "graph/shape.h"

static const uint8_t element_types[] = {
    TARSIA_TYPE_OPAQUE, TARSIA_FLOAT32, TARSIA_UINT8,  TARSIA_INT8,        TARSIA_UINT16,
    TARSIA_INT16,       TARSIA_INT32,   TARSIA_INT64,  TARSIA_TYPE_OPAQUE, TARSIA_BOOL,
    TARSIA_FLOAT16,     TARSIA_FLOAT64, TARSIA_UINT32, TARSIA_UINT64,      TARSIA_COMPLEX64,
    TARSIA_COMPLEX128,  TARSIA_BFLOAT16};

tarsia_type onnx_element_type(int64_t code) {
    return (uint64_t)code < COUNT_OF(element_types) ? (tarsia_type)element_types[code]
                                                    : TARSIA_TYPE_OPAQUE;
}

int64_t onnx_type_code(tarsia_type type) {
    const uint8_t *found = memchr(element_types, (int)type, sizeof(element_types));
    return found != NULL ? found - element_types : 0;
}

const char *onnx_type_name(int64_t code) {
    static const char later_names[][sizeof("float8e4m3fnuz")] = {
        "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
        "uint4",        "int4",           "float4e2m1", "float8e8m0",
        "uint2",        "int2",           "float6e2m3", "float6e3m2"};
    const uint64_t later = (uint64_t)code - COUNT_OF(element_types);
    if (onnx_element_type(code) != TARSIA_TYPE_OPAQUE) {
        return tarsia_type_name(onnx_element_type(code));
    }
    if (later < COUNT_OF(later_names)) {
        return later_names[later];
    }
    return code == CODE_STRING ? "string" : "an unknown type";
}

static bool read_shape(struct span message, tarsia_tensor *tensor) {
    struct protobuf_field dimension;
    while (protobuf_find(&message, SHAPE_DIMENSION, &dimension)) {
        const struct protobuf_field size = protobuf_last(dimension.content, DIMENSION_SIZE);
        const bool is_symbolic = size.number == 0 || (int64_t)size.integer < 0;
        if (tensor->shape.rank == TARSIA_MAX_RANK || (!is_symbolic && size.integer > INT32_MAX)) {
            return false;
        }
        tensor->dynamic_axes |= (uint32_t)is_symbolic << tensor->shape.rank;
        tensor->shape.dimensions[tensor->shape.rank++] = is_symbolic ? 1 : (int32_t)size.integer;
    }
    return shape_check(&tensor->shape, NULL) == TARSIA_OK;
}

struct declaration onnx_declaration(struct span message) {
    const struct span type = protobuf_last(message, VALUE_TYPE).content;
    const struct protobuf_field tensor = protobuf_last(type, TYPE_TENSOR);
    const struct protobuf_field shape = protobuf_last(tensor.content, TYPE_SHAPE);
    const int64_t code = (int64_t)protobuf_last(tensor.content, TYPE_ELEMENT).integer;
    struct declaration declaration = {protobuf_last(message, VALUE_NAME).content,
                                      .tensor.type = onnx_element_type(code)};
    if (declaration.tensor.type == TARSIA_TYPE_OPAQUE) {
        declaration.foreign_type = tensor.number != 0                         ? onnx_type_name(code)
                                   : protobuf_count(type, TYPE_SEQUENCE) != 0 ? "a sequence"
                                   : protobuf_count(type, TYPE_OPTIONAL) != 0 ? "an optional"
                                                                              : "no tensor";
    }
    declaration.has_shape = shape.number != 0 && read_shape(shape.content, &declaration.tensor);
    if (!declaration.has_shape) {
        declaration.tensor = (tarsia_tensor){.type = declaration.tensor.type};
    }
    return declaration;
}
