// A node's names and attributes.
#include <inttypes.h>

#include "formats/onnx/importer.h"

// ---- Parsing ----

static struct span *read_names(struct onnx_node *node, uint32_t number, size_t *count) {
    struct span *names =
        sketch_allocate(node->sketch, protobuf_count(node->message, number), sizeof(*names));
    struct protobuf_field field;
    for (struct span rest = node->message; names != NULL && protobuf_find(&rest, number, &field);) {
        names[(*count)++] = field.content;
    }
    return names;
}

// Within a function, what the call has for one of the function's attributes, or else its default.
static struct span resolve(const struct scope *scope, struct span name) {
    for (size_t index = 0; scope->call != NULL && index < scope->call->attribute_count; index++) {
        if (spans_equal(scope->call->attributes[index].name, name)) {
            return scope->call->attributes[index].message;
        }
    }
    sketch_spend(&scope->importer->sketch, scope->function.size);
    struct protobuf_field field;
    for (struct span rest = scope->function; protobuf_find(&rest, FUNCTION_DEFAULT, &field);) {
        if (spans_equal(protobuf_last(field.content, ATTRIBUTE_NAME).content, name)) {
            return field.content;
        }
    }
    return (struct span){0};
}

void node_parse(struct onnx_node *node) {
    node->operator_name = protobuf_last(node->message, NODE_OPERATOR).content;
    node->domain = protobuf_last(node->message, NODE_DOMAIN).content;
    node->input_names = read_names(node, NODE_INPUT, &node->input_count);
    node->output_names = read_names(node, NODE_OUTPUT, &node->output_count);
    node->attributes = sketch_allocate(node->sketch, protobuf_count(node->message, NODE_ATTRIBUTE),
                                       sizeof(*node->attributes));
    struct protobuf_field field;
    for (struct span rest = node->message;
         node->sketch->status == TARSIA_OK && protobuf_find(&rest, NODE_ATTRIBUTE, &field);) {
        const struct span reference = protobuf_last(field.content, ATTRIBUTE_REFERENCE).content;
        const struct span message =
            reference.size != 0 ? resolve(node->scope, reference) : field.content;
        if (message.size != 0) {
            node->attributes[node->attribute_count++] = (struct onnx_attribute){
                protobuf_last(field.content, ATTRIBUTE_NAME).content, .message = message};
        }
    }
}

// ---- Reading ----

static struct span find_attribute(struct onnx_node *node, const char *name) {
    for (size_t index = 0; index < node->attribute_count; index++) {
        if (span_is(node->attributes[index].name, name)) {
            node->attributes[index].was_read = true;
            return node->attributes[index].message;
        }
    }
    return (struct span){0};
}

// The field in which an attribute says that it has its value, or `otherwise` if it does not say.
static uint32_t stated_field(struct span attribute, uint32_t otherwise) {
    const uint64_t type = protobuf_last(attribute, ATTRIBUTE_TYPE).integer;
    const uint64_t sparse_tensor = 11;
    if (type == sparse_tensor) {
        return ATTRIBUTE_SPARSE_TENSOR;
    }
    // AttributeType has the order of the fields.
    return type == 0 ? otherwise : (uint32_t)min_count(type, sparse_tensor) + 1;
}

static struct span typed_attribute(struct onnx_node *node, const char *name, uint32_t field) {
    static const char kinds[][sizeof("a list of integers")] = {
        "a float", "an integer",       "a string",           "a tensor",
        "a graph", "a list of floats", "a list of integers", "a list of strings"};
    const struct span attribute = find_attribute(node, name);
    if (stated_field(attribute, field) == field) {
        return attribute;
    }
    INVALID(node, "expected %s as the attribute '%s', found another type",
            kinds[(field == ATTRIBUTE_SPARSE_TENSOR ? ATTRIBUTE_TENSOR : field) - ATTRIBUTE_REAL],
            name);
    return (struct span){0};
}

bool has_attribute(struct onnx_node *node, const char *name) {
    return find_attribute(node, name).size != 0;
}

int64_t integer_attribute(struct onnx_node *node, const char *name, int64_t otherwise) {
    const struct span attribute = typed_attribute(node, name, ATTRIBUTE_INTEGER);
    return attribute.size == 0 ? otherwise
                               : (int64_t)protobuf_last(attribute, ATTRIBUTE_INTEGER).integer;
}

float real_attribute(struct onnx_node *node, const char *name, float otherwise) {
    const struct span attribute = typed_attribute(node, name, ATTRIBUTE_REAL);
    const uint32_t bits = (uint32_t)protobuf_last(attribute, ATTRIBUTE_REAL).integer;
    float real = 0;
    memcpy(&real, &bits, sizeof(real));
    return attribute.size == 0 ? otherwise : real;
}

struct span text_attribute(struct onnx_node *node, const char *name, size_t index) {
    const uint32_t number =
        stated_field(find_attribute(node, name), ATTRIBUTE_TEXT) == ATTRIBUTE_TEXT
            ? ATTRIBUTE_TEXT
            : ATTRIBUTE_TEXTS;
    struct span rest = typed_attribute(node, name, number);
    struct protobuf_field field;
    while (protobuf_find(&rest, number, &field)) {
        if (index-- == 0) {
            return field.content;
        }
    }
    return (struct span){0};
}

size_t choice_attribute(struct onnx_node *node, const char *name, const char *const *choices) {
    const struct span word = text_attribute(node, name, 0);
    for (size_t index = 0; choices[index] != NULL; index++) {
        if (word.size == 0 || span_is(word, choices[index])) {
            return index;
        }
    }
    REFUSE(node, "expected a known %s, found '%.*s'", name, SPAN_TEXT(word));
    return 0;
}

static struct value *read_list(struct onnx_node *node, const char *name, uint32_t field) {
    const bool has_reals = field == ATTRIBUTE_REALS;
    const struct protobuf_numbers all = {typed_attribute(node, name, field), field,
                                         .type = has_reals ? WIRE_FIXED32 : WIRE_VARINT};
    if (all.message.size == 0) {
        return NULL;
    }
    tarsia_tensor tensor = {.type = has_reals ? TARSIA_FLOAT32 : TARSIA_INT64, .shape.rank = 1};
    const size_t bytes = tarsia_type_bytes(tensor.type);
    uint64_t bits = 0;
    for (struct protobuf_numbers numbers = all;
         tensor.shape.dimensions[0] < INT32_MAX && protobuf_next_number(&numbers, &bits);) {
        tensor.shape.dimensions[0]++;
    }
    tensor.data_bytes = tarsia_tensor_bytes(&tensor);
    unsigned char *data = sketch_allocate(node->sketch, tensor.data_bytes, 1);
    struct protobuf_numbers numbers = all;
    for (size_t offset = 0; data != NULL && offset < tensor.data_bytes; offset += bytes) {
        protobuf_next_number(&numbers, &bits);
        memcpy(data + offset, &bits, bytes);
    }
    tensor.data = data;
    return sketch_value(node->sketch, &tensor);
}

struct value *integers_attribute(struct onnx_node *node, const char *name) {
    return read_list(node, name, ATTRIBUTE_INTEGERS);
}

struct value *reals_attribute(struct onnx_node *node, const char *name) {
    return read_list(node, name, ATTRIBUTE_REALS);
}

bool list_attribute(struct onnx_node *node, const char *name, size_t count, int64_t otherwise,
                    int64_t *items) {
    struct value *list = integers_attribute(node, name);
    size_t found = 0;
    if (list != NULL && value_integers(list, count, items, &found) && found == count) {
        return true;
    }
    // Some exporters write an empty list for the default.
    if (list != NULL && tarsia_shape_elements(&list->tensor.shape) != 0) {
        INVALID(node, "expected %zu values in the attribute '%s', found %zu", count, name,
                tarsia_shape_elements(&list->tensor.shape));
    }
    for (size_t index = 0; index < count; index++) {
        items[index] = otherwise;
    }
    return false;
}

struct span message_attribute(struct onnx_node *node, const char *name, uint32_t field) {
    return protobuf_last(typed_attribute(node, name, field), field).content;
}

struct value *tensor_attribute(struct onnx_node *node, const char *name) {
    const bool is_sparse = stated_field(find_attribute(node, name), 0) == ATTRIBUTE_SPARSE_TENSOR;
    const struct span message =
        message_attribute(node, name, is_sparse ? ATTRIBUTE_SPARSE_TENSOR : ATTRIBUTE_TENSOR);
    if (message.bytes == NULL) {
        return NULL;
    }
    struct value *value =
        (is_sparse ? read_sparse_tensor : read_tensor)(node->scope->importer, message);
    return value->foreign_type == NULL
               ? value
               : REFUSE(node, "expected a type that Tarsia has, found %s in '%s'",
                        value->foreign_type, name);
}

tarsia_type type_attribute(struct onnx_node *node, const char *name, tarsia_type otherwise) {
    const int64_t code = integer_attribute(node, name, 0);
    if (code != 0 && onnx_element_type(code) == TARSIA_TYPE_OPAQUE) {
        REFUSE(node, "expected a type that Tarsia has, found %s in '%s'", onnx_type_name(code),
               name);
    }
    return onnx_element_type(code) != TARSIA_TYPE_OPAQUE ? onnx_element_type(code) : otherwise;
}
