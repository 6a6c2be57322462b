// Writes the edited model. Every field that no edit concerns is copied as it is.
#include "base/error.h"
#include "formats/onnx/description.h"
#include "formats/onnx/export/exporter.h"
#include "formats/protobuf_writer.h"

enum {
    // Before it, every initializer had to be listed as an input too.
    IR_WITH_PLAIN_INITIALIZERS = 4,
    ATTRIBUTE_TYPE_INTEGER = 2,
};

// ---- Tensors ----

struct initializer {
    struct span old; // the message that it replaces; may be empty
    struct span name;
    struct value *value;
};

static bool holds_data(uint32_t number) {
    return (number >= TENSOR_FLOATS && number <= TENSOR_UINT64S && number != TENSOR_NAME) ||
           number == TENSOR_EXTERNAL || number == TENSOR_LOCATION;
}

static void put_all_but_data(struct protobuf_writer *writer, struct span tensor) {
    struct protobuf_field field;
    while (protobuf_next(&tensor, &field)) {
        if (!holds_data(field.number)) {
            protobuf_put_raw(writer, field.whole);
        }
    }
}

static void put_initializer(struct protobuf_writer *writer, const void *subject) {
    const struct initializer *initializer = subject;
    const tarsia_tensor *tensor = &initializer->value->tensor;
    put_all_but_data(writer, initializer->old);
    if (initializer->old.size == 0) {
        for (int32_t axis = 0; axis < tensor->shape.rank; axis++) {
            protobuf_put_integer(writer, TENSOR_DIMENSIONS,
                                 (uint64_t)tensor->shape.dimensions[axis]);
        }
        protobuf_put_integer(writer, TENSOR_TYPE, (uint64_t)onnx_type_code(tensor->type));
        protobuf_put_bytes(writer, TENSOR_NAME, initializer->name);
    }
    struct region region = graph_temporary_region(initializer->value->sketch->graph);
    struct span data = {.size = tarsia_tensor_bytes(tensor)};
    if (writer->write != NULL) {
        data.bytes = value_data_in(initializer->value, &region);
        writer->has_stopped |= data.bytes == NULL;
    }
    protobuf_put_bytes(writer, TENSOR_RAW, data);
    region_release(&region);
}

// ---- Copies, with external data brought inside ----

enum kind {
    KIND_MODEL,
    KIND_FUNCTION,
    KIND_GRAPH,
    KIND_NODE,
    KIND_ATTRIBUTE,
    KIND_SPARSE,
    KIND_TENSOR,
};

// The fields that lead to tensors.
static const struct {
    uint8_t outer;
    uint8_t number;
    uint8_t inner;
} paths[] = {
    {KIND_MODEL, MODEL_FUNCTION, KIND_FUNCTION},
    {KIND_FUNCTION, FUNCTION_NODE, KIND_NODE},
    {KIND_FUNCTION, FUNCTION_DEFAULT, KIND_ATTRIBUTE},
    {KIND_GRAPH, GRAPH_NODE, KIND_NODE},
    {KIND_GRAPH, GRAPH_INITIALIZER, KIND_TENSOR},
    {KIND_GRAPH, GRAPH_SPARSE_INITIALIZER, KIND_SPARSE},
    {KIND_NODE, NODE_ATTRIBUTE, KIND_ATTRIBUTE},
    {KIND_ATTRIBUTE, ATTRIBUTE_TENSOR, KIND_TENSOR},
    {KIND_ATTRIBUTE, ATTRIBUTE_GRAPH, KIND_GRAPH},
    {KIND_ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, KIND_SPARSE},
    {KIND_SPARSE, SPARSE_VALUES, KIND_TENSOR},
    {KIND_SPARSE, SPARSE_INDICES, KIND_TENSOR},
};

struct copy {
    enum kind kind;
    struct span message;
};

static void copy_field(struct protobuf_writer *writer, enum kind outer,
                       const struct protobuf_field *field);

static void put_copy(struct protobuf_writer *writer, const void *subject) {
    const struct copy *copy = subject;
    struct exporter *exporter = writer->owner;
    if (copy->kind == KIND_TENSOR && protobuf_last(copy->message, TENSOR_LOCATION).integer != 0) {
        const struct span data = read_raw_data(&exporter->importer, copy->message);
        put_all_but_data(writer, copy->message);
        protobuf_put_bytes(writer, TENSOR_RAW, data);
        for (struct data_file *file = exporter->data_files; file != NULL; file = file->next) {
            platform_evict(&file->mapping, data.bytes, data.size);
        }
        return;
    }
    struct protobuf_field field;
    for (struct span rest = copy->message; protobuf_next(&rest, &field);) {
        copy_field(writer, copy->kind, &field);
    }
}

static void copy_field(struct protobuf_writer *writer, enum kind outer,
                       const struct protobuf_field *field) {
    for (size_t row = 0; row < COUNT_OF(paths); row++) {
        if (paths[row].outer == outer && paths[row].number == field->number) {
            protobuf_put_message(writer, field->number, put_copy,
                                 &(struct copy){(enum kind)paths[row].inner, field->content});
            return;
        }
    }
    protobuf_put_raw(writer, field->whole);
}

// ---- Declarations ----

struct port {
    struct span name;
    tarsia_tensor tensor;
    struct span batch; // if not empty, the message of the first dimension
};

static void put_dimension(struct protobuf_writer *writer, const void *size) {
    protobuf_put_integer(writer, DIMENSION_SIZE, (uint64_t) * (const int32_t *)size);
}

static void put_shape(struct protobuf_writer *writer, const void *subject) {
    const struct port *port = subject;
    protobuf_put_raw(writer, port->batch);
    for (int32_t axis = port->batch.size != 0; axis < port->tensor.shape.rank; axis++) {
        protobuf_put_message(writer, SHAPE_DIMENSION, put_dimension,
                             &port->tensor.shape.dimensions[axis]);
    }
}

static void put_tensor_type(struct protobuf_writer *writer, const void *subject) {
    const struct port *port = subject;
    protobuf_put_integer(writer, TYPE_ELEMENT, (uint64_t)onnx_type_code(port->tensor.type));
    protobuf_put_message(writer, TYPE_SHAPE, put_shape, port);
}

static void put_type(struct protobuf_writer *writer, const void *port) {
    protobuf_put_message(writer, TYPE_TENSOR, put_tensor_type, port);
}

static void put_port(struct protobuf_writer *writer, const void *port) {
    protobuf_put_bytes(writer, VALUE_NAME, ((const struct port *)port)->name);
    protobuf_put_message(writer, VALUE_TYPE, put_type, port);
}

// Its batch is the first input's, by name if that is symbolic.
static void put_head_output(struct protobuf_writer *writer) {
    const struct exporter *exporter = writer->owner;
    const struct export_request *request = exporter->request;
    const struct scope *scope = exporter->importer.scope;
    const tarsia_graph *graph = request->graph;
    const tarsia_shape *input = &graph->tensors[graph->inputs.ids[0]].description.shape;
    struct port port = {exporter->head_name,
                        .tensor = graph->tensors[graph->outputs.ids[request->output]].description};
    struct span message = scope_find(scope, scope->input_names[0])->declaration;
    static const uint8_t fields[] = {VALUE_TYPE, TYPE_TENSOR, TYPE_SHAPE};
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        message = protobuf_last(message, fields[index]).content;
    }
    struct protobuf_field first;
    if (input->rank > 1 && input->dimensions[0] == port.tensor.shape.dimensions[0] &&
        protobuf_find(&message, SHAPE_DIMENSION, &first)) {
        port.batch = first.whole;
    }
    protobuf_put_message(writer, GRAPH_OUTPUT, put_port, &port);
}

// ---- The graph ----

static void put_node(struct protobuf_writer *writer, const void *subject) {
    const struct onnx_node *node = subject;
    for (size_t index = 0; index < node->input_count; index++) {
        protobuf_put_bytes(writer, NODE_INPUT, node->input_names[index]);
    }
    struct protobuf_field field;
    for (struct span rest = node->message; protobuf_next(&rest, &field);) {
        if (field.number != NODE_INPUT) {
            copy_field(writer, KIND_NODE, &field);
        }
    }
}

static void put_attribute(struct protobuf_writer *writer, const void *subject) {
    const struct addition *node = subject;
    protobuf_put_bytes(writer, ATTRIBUTE_NAME, span_of(node->attribute));
    protobuf_put_integer(writer, ATTRIBUTE_INTEGER, (uint64_t)node->setting);
    protobuf_put_integer(writer, ATTRIBUTE_TYPE, ATTRIBUTE_TYPE_INTEGER);
}

static void put_new_node(struct protobuf_writer *writer, const void *subject) {
    const struct addition *node = subject;
    for (size_t index = 0; index < COUNT_OF(node->inputs) && node->inputs[index].size != 0;
         index++) {
        protobuf_put_bytes(writer, NODE_INPUT, node->inputs[index]);
    }
    protobuf_put_bytes(writer, NODE_OUTPUT, node->name);
    protobuf_put_bytes(writer, NODE_OPERATOR, span_of(node->operator_name));
    if (node->attribute != NULL) {
        protobuf_put_message(writer, NODE_ATTRIBUTE, put_attribute, node);
    }
}

static void put_addition(struct protobuf_writer *writer, const struct addition *added,
                         bool declares) {
    if (added->operator_name != NULL) {
        protobuf_put_message(writer, GRAPH_NODE, put_new_node, added);
        return;
    }
    protobuf_put_message(writer, GRAPH_INITIALIZER, put_initializer,
                         &(struct initializer){.name = added->name, .value = added->value});
    if (declares) {
        protobuf_put_message(writer, GRAPH_INPUT, put_port,
                             &(struct port){added->name, .tensor = added->value->tensor});
    }
}

// What an initializer or a declaration is about; NULL for any other field.
static const struct binding *subject_of(const struct scope *scope,
                                        const struct protobuf_field *field) {
    struct span message = field->content;
    if (field->number == GRAPH_SPARSE_INITIALIZER) {
        message = protobuf_last(message, SPARSE_VALUES).content;
    } else if (field->number == GRAPH_INPUT || field->number == GRAPH_VALUE_INFO) {
        return scope_find(scope, protobuf_last(message, VALUE_NAME).content);
    } else if (field->number != GRAPH_INITIALIZER) {
        return NULL;
    }
    return scope_find(scope, protobuf_last(message, TENSOR_NAME).content);
}

static void put_graph(struct protobuf_writer *writer, const void *message) {
    const struct exporter *exporter = writer->owner;
    const struct scope *scope = exporter->importer.scope;
    const struct onnx_node *node = scope->nodes;
    size_t output = 0;
    struct protobuf_field field;
    for (struct span rest = *(const struct span *)message; protobuf_next(&rest, &field);) {
        const struct binding *binding = subject_of(scope, &field);
        if (field.number == GRAPH_NODE) {
            if (!node->is_dropped) {
                protobuf_put_message(writer, GRAPH_NODE, put_node, node);
            }
            node++;
        } else if (field.number == GRAPH_OUTPUT && output++ == exporter->request->output &&
                   exporter->head_name.size != 0) {
            put_head_output(writer);
        } else if (field.number == GRAPH_INITIALIZER && binding->replacement != NULL) {
            protobuf_put_message(
                writer, GRAPH_INITIALIZER, put_initializer,
                &(struct initializer){field.content, .value = binding->replacement});
        } else if (binding == NULL || !binding->is_dropped) {
            copy_field(writer, KIND_GRAPH, &field);
        }
    }
    const struct span model = {exporter->source->file.bytes, exporter->source->file.size};
    const bool declares =
        protobuf_last(model, MODEL_IR_VERSION).integer < IR_WITH_PLAIN_INITIALIZERS;
    for (const struct addition *added = exporter->additions; added != NULL; added = added->next) {
        put_addition(writer, added, declares);
    }
}

// ---- The model ----

static void put_model(struct protobuf_writer *writer) {
    const struct exporter *exporter = writer->owner;
    const struct export_request *request = exporter->request;
    struct protobuf_field field;
    for (struct span rest = {exporter->source->file.bytes, exporter->source->file.size};
         protobuf_next(&rest, &field);) {
        if (field.number == MODEL_GRAPH) {
            protobuf_put_message(writer, MODEL_GRAPH, put_graph, &field.content);
        } else if (field.number != MODEL_METADATA || !onnx_entry_is_stale(request, field.content)) {
            copy_field(writer, KIND_MODEL, &field);
        }
    }
    onnx_put_description(writer, request);
}

void write_model(struct exporter *exporter, tarsia_write_function write, void *context) {
    struct sketch *sketch = &exporter->importer.sketch;
    if (sketch->status != TARSIA_OK) {
        return;
    }
    struct protobuf_writer writer = {.owner = exporter};
    put_model(&writer);
    if (writer.size > INT32_MAX) {
        sketch_fail(sketch, TARSIA_UNSUPPORTED,
                    "expected a model that fits the 2 GiB of one .onnx file, found %zu bytes",
                    writer.size);
    }
    writer =
        (struct protobuf_writer){write, context, exporter->request->mapping, .owner = exporter};
    if (sketch->status == TARSIA_OK) {
        put_model(&writer);
    }
    if (writer.has_stopped) {
        sketch_fail(sketch, TARSIA_SYSTEM_ERROR, "the writer stopped");
    }
}
