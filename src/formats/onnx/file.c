#include "formats/onnx/file.h"

#include "base/error.h"
#include "graph/shape.h"

// ---- Checking ----

// The messages, and then what else a field may hold.
enum content {
    MODEL,
    OPSET,
    ENTRY,
    GRAPH,
    FUNCTION,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE,
    VALUE,
    TYPE,
    TENSOR_OF,
    SHAPE,
    DIMENSION,
    TEXT,
    INTEGER,
    FLOAT,
    INTEGERS,
    FLOATS,
    DOUBLES,
};

static const char message_names[][sizeof("sparse tensor")] = {
    "model",  "opset",         "entry", "graph", "function", "node",  "attribute",
    "tensor", "sparse tensor", "value", "type",  "type",     "shape", "dimension"};

static const struct {
    uint8_t message;
    uint8_t number;
    uint8_t content;
} schema[] = {
    {MODEL, MODEL_GRAPH, GRAPH},
    {MODEL, MODEL_OPSET, OPSET},
    {MODEL, MODEL_METADATA, ENTRY},
    {MODEL, MODEL_FUNCTION, FUNCTION},
    {OPSET, OPSET_DOMAIN, TEXT},
    {OPSET, OPSET_VERSION, INTEGER},
    {ENTRY, ENTRY_KEY, TEXT},
    {ENTRY, ENTRY_VALUE, TEXT},
    {GRAPH, GRAPH_NODE, NODE},
    {GRAPH, GRAPH_INITIALIZER, TENSOR},
    {GRAPH, GRAPH_INPUT, VALUE},
    {GRAPH, GRAPH_OUTPUT, VALUE},
    {GRAPH, GRAPH_VALUE_INFO, VALUE},
    {GRAPH, GRAPH_SPARSE_INITIALIZER, SPARSE},
    {FUNCTION, FUNCTION_NAME, TEXT},
    {FUNCTION, FUNCTION_INPUT, TEXT},
    {FUNCTION, FUNCTION_OUTPUT, TEXT},
    {FUNCTION, FUNCTION_NODE, NODE},
    {FUNCTION, FUNCTION_OPSET, OPSET},
    {FUNCTION, FUNCTION_DEFAULT, ATTRIBUTE},
    {NODE, NODE_INPUT, TEXT},
    {NODE, NODE_OUTPUT, TEXT},
    {NODE, NODE_OPERATOR, TEXT},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {NODE, NODE_DOMAIN, TEXT},
    {ATTRIBUTE, ATTRIBUTE_NAME, TEXT},
    {ATTRIBUTE, ATTRIBUTE_REAL, FLOAT},
    {ATTRIBUTE, ATTRIBUTE_INTEGER, INTEGER},
    {ATTRIBUTE, ATTRIBUTE_TEXT, TEXT},
    {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH},
    {ATTRIBUTE, ATTRIBUTE_REALS, FLOATS},
    {ATTRIBUTE, ATTRIBUTE_INTEGERS, INTEGERS},
    {ATTRIBUTE, ATTRIBUTE_TEXTS, TEXT},
    {ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, SPARSE},
    {TENSOR, TENSOR_DIMENSIONS, INTEGERS},
    {TENSOR, TENSOR_TYPE, INTEGER},
    {TENSOR, TENSOR_FLOATS, FLOATS},
    {TENSOR, TENSOR_INT32S, INTEGERS},
    {TENSOR, TENSOR_INT64S, INTEGERS},
    {TENSOR, TENSOR_NAME, TEXT},
    {TENSOR, TENSOR_RAW, TEXT},
    {TENSOR, TENSOR_DOUBLES, DOUBLES},
    {TENSOR, TENSOR_UINT64S, INTEGERS},
    {TENSOR, TENSOR_EXTERNAL, ENTRY},
    {SPARSE, SPARSE_VALUES, TENSOR},
    {SPARSE, SPARSE_INDICES, TENSOR},
    {SPARSE, SPARSE_DIMENSIONS, INTEGERS},
    {VALUE, VALUE_NAME, TEXT},
    {VALUE, VALUE_TYPE, TYPE},
    {TYPE, TYPE_TENSOR, TENSOR_OF},
    {TENSOR_OF, TYPE_ELEMENT, INTEGER},
    {TENSOR_OF, TYPE_SHAPE, SHAPE},
    {SHAPE, SHAPE_DIMENSION, DIMENSION},
    {DIMENSION, DIMENSION_SIZE, INTEGER},
};

struct checker {
    const unsigned char *start;
    size_t graph_depth;
    tarsia_error *error;
};

static tarsia_status fail_at(const struct checker *checker, enum content message,
                             const unsigned char *place, const char *finding) {
    return FAIL(checker->error, TARSIA_INVALID_MODEL,
                "expected a whole ONNX %s, found %s at byte %zu", message_names[message], finding,
                (size_t)(place - checker->start));
}

static bool holds(const struct protobuf_field *field, enum content content) {
    const enum wire_type number_type = content == FLOAT || content == FLOATS ? WIRE_FIXED32
                                       : content == DOUBLES                  ? WIRE_FIXED64
                                                                             : WIRE_VARINT;
    if (field->type != WIRE_BYTES) {
        return content > TEXT && field->type == number_type;
    }
    if (content < INTEGERS) {
        return content <= TEXT;
    }
    if (content != INTEGERS) {
        return field->content.size % (content == FLOATS ? sizeof(float) : sizeof(double)) == 0;
    }
    struct protobuf_numbers numbers = {.packed = field->content};
    uint64_t bits = 0;
    while (protobuf_next_number(&numbers, &bits)) {
    }
    return numbers.packed.size == 0;
}

static tarsia_status check_message(struct checker *checker, enum content kind,
                                   struct span message) {
    if (kind == GRAPH && checker->graph_depth++ > DEEPEST_NESTING) {
        return FAIL(checker->error, TARSIA_INVALID_MODEL,
                    "expected graphs nested at most %d deep, found more", DEEPEST_NESTING);
    }
    struct protobuf_field field;
    while (protobuf_next(&message, &field)) {
        for (size_t row = 0; row < COUNT_OF(schema); row++) {
            const enum content content = schema[row].content;
            if (schema[row].message != kind || schema[row].number != field.number) {
                continue;
            }
            if (!holds(&field, content)) {
                return fail_at(checker, kind, field.whole.bytes, "a field of the wrong form");
            }
            TRY(content < TEXT ? check_message(checker, content, field.content) : TARSIA_OK);
        }
    }
    checker->graph_depth -= kind == GRAPH;
    return message.size == 0 ? TARSIA_OK
                             : fail_at(checker, kind, message.bytes, protobuf_damage(message));
}

tarsia_status onnx_check_file(struct span file, tarsia_error *error) {
    TRY(check_message(&(struct checker){file.bytes, .error = error}, MODEL, file));
    const size_t count = protobuf_count(file, MODEL_GRAPH);
    return count == 1 ? TARSIA_OK
                      : FAIL(error, TARSIA_INVALID_MODEL,
                             "expected an ONNX model with one graph, found %zu", count);
}

// ---- Types ----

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
