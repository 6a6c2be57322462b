// Checks a file against the part of the schema that is read.
#include "base/error.h"
#include "formats/onnx/file.h"

// The messages, and then what else a field may hold. The checks compare these: messages lie below
// TEXT, and lists from INTEGERS on.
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
