// The names of a graph or function, and the order in which its nodes are taken.
#include <inttypes.h>

#include "base/error.h"
#include "formats/onnx/importer.h"
#include "graph/limits.h"

// ---- Opening ----

static struct binding *binding_of(struct scope *scope, struct span name) {
    struct sketch *sketch = &scope->importer->sketch;
    struct binding *binding = names_find(&scope->bindings, name);
    if (binding == NULL && sketch_spend(sketch, name.size)) {
        binding = sketch_allocate(sketch, 1, sizeof(*binding));
        if (binding != NULL) {
            names_add(sketch, &scope->bindings, name, binding);
        }
    }
    return sketch->status == TARSIA_OK ? binding : NULL;
}

static struct binding *define(struct scope *scope, struct span name) {
    struct binding *binding = binding_of(scope, name);
    if (binding != NULL && binding->is_defined) {
        sketch_fail(&scope->importer->sketch, TARSIA_INVALID_MODEL,
                    "expected one definition of '%.*s', found two", SPAN_TEXT(name));
        return NULL;
    }
    if (binding != NULL) {
        binding->is_defined = true;
    }
    return binding;
}

void scope_count_reader(struct scope *scope, struct span name) {
    struct binding *binding = binding_of(scope, name);
    if (binding != NULL) {
        binding->reader_count++;
    }
}

// A graph's own names are counted too, which only marks them as taken.
static void count_inner_readers(struct scope *scope, struct span node) {
    struct protobuf_field attribute;
    struct protobuf_field inner;
    struct protobuf_field name;
    while (protobuf_find(&node, NODE_ATTRIBUTE, &attribute)) {
        struct span graph = protobuf_last(attribute.content, ATTRIBUTE_GRAPH).content;
        while (protobuf_next(&graph, &inner)) {
            if (inner.number == GRAPH_OUTPUT) {
                scope_count_reader(scope, protobuf_last(inner.content, VALUE_NAME).content);
            } else if (inner.number == GRAPH_NODE) {
                count_inner_readers(scope, inner.content);
                while (protobuf_find(&inner.content, NODE_INPUT, &name)) {
                    scope_count_reader(scope, name.content);
                }
            }
        }
    }
}

static void add_node(struct scope *scope, struct span message) {
    struct sketch *sketch = &scope->importer->sketch;
    struct onnx_node *node = &scope->nodes[scope->node_count++];
    *node = (struct onnx_node){scope, sketch, &sketch->failed, message, .opset = scope->opset};
    node_parse(node);
    for (size_t index = 0; index < node->output_count; index++) {
        struct binding *binding =
            node->output_names[index].size != 0 ? define(scope, node->output_names[index]) : NULL;
        if (binding != NULL) {
            binding->producer = node;
        }
    }
    for (size_t index = 0; index < node->input_count; index++) {
        scope_count_reader(scope, node->input_names[index]);
    }
    count_inner_readers(scope, message);
}

static void add_initializer(struct scope *scope, struct span message, bool is_sparse) {
    const struct span named = is_sparse ? protobuf_last(message, SPARSE_VALUES).content : message;
    struct binding *binding = define(scope, protobuf_last(named, TENSOR_NAME).content);
    if (binding != NULL) {
        binding->stored = message;
        binding->is_sparse = is_sparse;
    }
}

// An input that has an initializer is taken as that constant.
static void add_port(struct scope *scope, struct span name, bool is_output) {
    struct binding *binding = binding_of(scope, name);
    if (binding != NULL && is_output) {
        binding->reader_count++;
        scope->output_names[scope->output_count++] = name;
    } else if (binding != NULL && binding->stored.bytes == NULL && define(scope, name) != NULL) {
        scope->input_names[scope->input_count++] = name;
    }
}

static void add_declaration(struct scope *scope, const struct protobuf_field *field) {
    const struct span name = protobuf_last(field->content, VALUE_NAME).content;
    struct binding *binding = binding_of(scope, name);
    if (binding != NULL && (field->number != GRAPH_VALUE_INFO || binding->declaration.size == 0) &&
        (field->number != GRAPH_OUTPUT || binding->producer != NULL || !binding->is_defined)) {
        binding->declaration = field->content;
    }
    if (field->number != GRAPH_VALUE_INFO) {
        add_port(scope, name, field->number == GRAPH_OUTPUT);
    }
}

// Where a GraphProto or a FunctionProto has its lists.
struct list_fields {
    uint8_t nodes;
    uint8_t inputs;
    uint8_t outputs;
};

static struct scope *open_scope(struct importer *importer, const struct onnx_node *user,
                                struct span message, struct list_fields fields) {
    struct sketch *sketch = &importer->sketch;
    const size_t depth = user != NULL ? user->scope->depth + 1 : 0;
    if (depth > DEEPEST_NESTING) {
        sketch_fail(sketch, TARSIA_INVALID_MODEL,
                    "expected graphs and functions nested at most %d deep, found more or a "
                    "recursion",
                    DEEPEST_NESTING);
    }
    struct scope *scope = sketch_allocate(sketch, 1, sizeof(*scope));
    // A body is read anew for each use, so reading it must count.
    if (scope == NULL || !sketch_spend(sketch, user != NULL ? message.size : 0)) {
        return NULL;
    }
    *scope = (struct scope){importer, .depth = depth};
    const size_t node_count = protobuf_count(message, fields.nodes);
    sketch_check(sketch, check_limit(node_count, MOST_GRAPH_NODES, "nodes", &sketch->error));
    scope->nodes = sketch_allocate(sketch, node_count, sizeof(struct onnx_node));
    scope->input_names =
        sketch_allocate(sketch, protobuf_count(message, fields.inputs), sizeof(struct span));
    scope->output_names =
        sketch_allocate(sketch, protobuf_count(message, fields.outputs), sizeof(struct span));
    return sketch->status == TARSIA_OK ? scope : NULL;
}

int64_t read_opset(struct sketch *sketch, struct span message, uint32_t field, int64_t otherwise) {
    int64_t version = otherwise;
    struct protobuf_field opset;
    while (protobuf_find(&message, field, &opset)) {
        if (is_default_domain(protobuf_last(opset.content, OPSET_DOMAIN).content)) {
            version = (int64_t)protobuf_last(opset.content, OPSET_VERSION).integer;
        }
    }
    if (version < OLDEST_OPSET || version > NEWEST_OPSET) {
        sketch_fail(
            sketch, TARSIA_UNSUPPORTED,
            "expected an ONNX opset from %d to %d, found %" PRId64
            "; export the model for one of those, or convert it with onnx.version_converter",
            OLDEST_OPSET, NEWEST_OPSET, version);
    }
    return version;
}

struct scope *scope_of_graph(struct importer *importer, struct onnx_node *user, struct span graph) {
    struct scope *scope = open_scope(importer, user, graph,
                                     (struct list_fields){GRAPH_NODE, GRAPH_INPUT, GRAPH_OUTPUT});
    if (scope == NULL) {
        return NULL;
    }
    scope->opset = user != NULL ? user->opset : importer->opset;
    if (user != NULL) {
        scope->outer = user->scope;
        scope->call = user->scope->call;
        scope->function = user->scope->function;
    }
    struct protobuf_field field;
    for (struct span rest = graph; protobuf_next(&rest, &field);) {
        if (field.number == GRAPH_NODE) {
            add_node(scope, field.content);
        } else if (field.number == GRAPH_INITIALIZER || field.number == GRAPH_SPARSE_INITIALIZER) {
            add_initializer(scope, field.content, field.number == GRAPH_SPARSE_INITIALIZER);
        }
    }
    for (struct span rest = graph; protobuf_next(&rest, &field);) {
        if (field.number >= GRAPH_INPUT && field.number <= GRAPH_VALUE_INFO) {
            add_declaration(scope, &field);
        }
    }
    return importer->sketch.status == TARSIA_OK ? scope : NULL;
}

struct scope *scope_of_function(struct onnx_node *user, struct span function) {
    struct scope *scope =
        open_scope(user->scope->importer, user, function,
                   (struct list_fields){FUNCTION_NODE, FUNCTION_INPUT, FUNCTION_OUTPUT});
    if (scope == NULL) {
        return NULL;
    }
    scope->opset = read_opset(user->sketch, function, FUNCTION_OPSET, user->opset);
    scope->call = user;
    scope->function = function;
    struct protobuf_field field;
    while (protobuf_next(&function, &field)) {
        if (field.number == FUNCTION_NODE) {
            add_node(scope, field.content);
        } else if (field.number == FUNCTION_INPUT || field.number == FUNCTION_OUTPUT) {
            add_port(scope, field.content, field.number == FUNCTION_OUTPUT);
        }
    }
    return user->sketch->status == TARSIA_OK ? scope : NULL;
}

// ---- Values ----

struct binding *scope_find(const struct scope *scope, struct span name) {
    for (; scope != NULL; scope = scope->outer) {
        struct binding *binding = names_find(&scope->bindings, name);
        if (binding != NULL && binding->is_defined) {
            return binding;
        }
    }
    return NULL;
}

static void give_value(struct binding *binding, struct span name, struct value *value) {
    binding->value = value;
    binding->is_given = true;
    if (value == NULL || value->sketch->status != TARSIA_OK) {
        return;
    }
    // A value that goes by several names has the readers of all.
    for (struct value *form = value; form != NULL; form = form == value ? value->twin : NULL) {
        form->reader_count += binding->reader_count;
        form->tensor.name =
            form->tensor.name != NULL ? form->tensor.name : text_of(value->sketch, name);
    }
}

void scope_bind(struct scope *scope, struct span name, struct value *value) {
    give_value(scope_find(scope, name), name, value);
}

struct value *scope_value(struct scope *scope, struct span name) {
    struct importer *importer = scope->importer;
    struct sketch *sketch = &importer->sketch;
    struct binding *binding = scope_find(scope, name);
    if (binding != NULL && !binding->is_given && binding->stored.bytes != NULL &&
        sketch->status == TARSIA_OK) {
        struct value *value =
            (binding->is_sparse ? read_sparse_tensor : read_tensor)(importer, binding->stored);
        if (sketch->status != TARSIA_OK) {
            error_add_context(&sketch->error, "initializer '%.*s'", SPAN_TEXT(name));
            return value;
        }
        // A sparse one may be a step of the current body, which others cannot read.
        give_value(binding, name, value);
        binding->is_given = value->is_constant;
        return value;
    }
    if (binding == NULL || !binding->is_given) {
        return sketch_fail(sketch, TARSIA_INVALID_MODEL,
                           "expected '%.*s' to be an input, an initializer or an earlier node's "
                           "output, found %s",
                           SPAN_TEXT(name), binding == NULL ? "no such name" : "a cycle");
    }
    return binding->value;
}

// ---- Lowering ----

// A node of the same scope that this one still waits for, or NULL.
static struct onnx_node *next_awaited(struct onnx_node *node) {
    while (node->inputs_seen < node->input_count) {
        const struct binding *binding =
            names_find(&node->scope->bindings, node->input_names[node->inputs_seen++]);
        if (binding != NULL && binding->producer != NULL && !binding->producer->is_started) {
            return binding->producer;
        }
    }
    return NULL;
}

// Some tools write nodes out of order. This does not recurse, since the file decides the depth.
static void lower_with_awaited(struct onnx_node *node) {
    while (node != NULL && node->sketch->status == TARSIA_OK) {
        node->is_started = true;
        struct onnx_node *awaited = next_awaited(node);
        if (awaited != NULL) {
            awaited->waiting = node;
        } else {
            node_lower(node);
        }
        node = awaited != NULL ? awaited : node->waiting;
    }
}

struct values scope_lower(struct scope *scope, struct values arguments) {
    struct sketch *sketch = &scope->importer->sketch;
    for (size_t index = 0; index < scope->input_count; index++) {
        scope_bind(scope, scope->input_names[index],
                   index < arguments.count ? arguments.items[index] : NULL);
    }
    for (size_t index = 0; index < scope->node_count; index++) {
        if (!scope->nodes[index].is_started) {
            lower_with_awaited(&scope->nodes[index]);
        }
    }
    struct value **outputs = sketch_allocate(sketch, scope->output_count, sizeof(struct value *));
    for (size_t index = 0; outputs != NULL && index < scope->output_count; index++) {
        outputs[index] = scope_value(scope, scope->output_names[index]);
        if (outputs[index] == NULL) {
            sketch_fail(sketch, TARSIA_INVALID_MODEL,
                        "expected a value for the output '%.*s', found an input that is left out",
                        SPAN_TEXT(scope->output_names[index]));
        }
    }
    return (struct values){outputs, sketch->status == TARSIA_OK ? scope->output_count : 0};
}
