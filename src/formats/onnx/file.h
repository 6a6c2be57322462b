// The messages of an ONNX file. Everything points into the file.
#ifndef TARSIA_FORMATS_ONNX_FILE_H
#define TARSIA_FORMATS_ONNX_FILE_H

#include "base/region.h"
#include "formats/protobuf.h"
#include "tarsia/tensor.h"

// Field numbers, from onnx.proto.
enum {
    MODEL_IR_VERSION = 1,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    MODEL_FUNCTION = 25,

    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,

    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,

    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    GRAPH_SPARSE_INITIALIZER = 15,

    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,

    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OPERATOR = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,

    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_REAL = 2,
    ATTRIBUTE_INTEGER = 3,
    ATTRIBUTE_TEXT = 4,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_REALS = 7,
    ATTRIBUTE_INTEGERS = 8,
    ATTRIBUTE_TEXTS = 9,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_REFERENCE = 21,
    ATTRIBUTE_SPARSE_TENSOR = 22,

    TENSOR_DIMENSIONS = 1,
    TENSOR_TYPE = 2,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14,

    SPARSE_VALUES = 1,
    SPARSE_INDICES = 2,
    SPARSE_DIMENSIONS = 3,

    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TYPE_SEQUENCE = 4,
    TYPE_OPTIONAL = 9,
    TYPE_ELEMENT = 1,
    TYPE_SHAPE = 2,
    SHAPE_DIMENSION = 1,
    DIMENSION_SIZE = 1,
};

// Entries of TensorProto.DataType that are no tarsia_type.
enum {
    CODE_STRING = 8,
    CODE_UINT4 = 21,
    CODE_INT4 = 22,
    CODE_UINT2 = 25,
    CODE_INT2 = 26,
};

enum {
    OLDEST_OPSET = 7,
    NEWEST_OPSET = 29,
    // Of graphs and functions within each other. The verifier takes no deeper calls.
    DEEPEST_NESTING = 16,
};

static inline bool is_default_domain(struct span domain) {
    return domain.size == 0 || span_is(domain, "ai.onnx");
}

// Whether a file starts as a model does.
bool onnx_recognize(const unsigned char *bytes, size_t size);

// Checks that every message that we read is whole, and that its fields have their wire types. The
// readers below may then ignore damage.
tarsia_status onnx_check_file(struct span file, tarsia_error *error);

// Of an entry of TensorProto.DataType; TARSIA_TYPE_OPAQUE if we have no such type.
tarsia_type onnx_element_type(int64_t code);
int64_t onnx_type_code(tarsia_type type);
// For messages, such as "string" or "float8e4m3fn".
const char *onnx_type_name(int64_t code);

// What a ValueInfoProto says.
struct declaration {
    struct span name;
    const char *foreign_type; // in words, if it is none of ours
    bool has_shape;           // false too if it is beyond our limits
    tarsia_tensor tensor;     // without the name; a symbolic axis is dynamic, and of size 1
};

struct declaration onnx_declaration(struct span message);

#endif
