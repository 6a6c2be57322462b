// What the parts of the ONNX reader share.
#ifndef TARSIA_FORMATS_ONNX_IMPORTER_H
#define TARSIA_FORMATS_ONNX_IMPORTER_H

#include "formats/onnx/node.h"
#include "formats/onnx/onnx.h"

// ---- Tables by name ----

struct named {
    struct span name;
    void *item;
};

struct names {
    struct named *slots;
    size_t capacity;
    size_t count;
};

// NULL if the name is absent.
void *names_find(const struct names *names, struct span name);
// The name is absent, and the item is not NULL.
void names_add(struct sketch *sketch, struct names *names, struct span name, void *item);

// A C string in the sketch.
const char *text_of(struct sketch *sketch, struct span span);

// ---- The importer ----

// What a sketch may spend on each byte of a file: a node of twenty bytes may make dozens of steps.
enum {
    BYTES_PER_FILE_BYTE = 512
};

struct importer {
    struct sketch sketch;
    const struct model_file *source;
    struct data_file **files;
    struct names files_by_location;
    struct names functions; // by name, each a list of struct function
    struct names rows;
    int64_t opset;
    struct scope *scope;    // of the model's graph
    bool is_failure_placed; // its message names a node
};

struct function {
    struct span message;
    struct span domain;
    struct span overload;
    struct function *namesake;
};

// Reads the model into a sketch of the graph, which has the status. The caller finishes it, and
// releases its region. `*files` may list some that are open already.
void importer_run(struct importer *importer, const struct model_file *source, tarsia_graph *graph,
                  struct data_file **files);

// ---- Scopes ----

// What a name stands for.
struct binding {
    struct value *value;
    struct onnx_node *producer;
    struct span stored; // an initializer, which is read when it is first used
    bool is_sparse;
    struct span declaration;
    size_t reader_count; // with those in the graphs of the scope's nodes
    bool is_defined;     // here, and not only read
    bool is_given;       // its value
    // For the exporter.
    bool is_dropped;
    struct value *replacement;
};

// One use of a graph or function.
struct scope {
    struct importer *importer;
    struct scope *outer;    // whose names it sees; NULL in a function
    struct onnx_node *call; // whose attributes a function's nodes may refer to
    struct span function;
    size_t depth;
    int64_t opset;
    struct names bindings;
    struct span *input_names; // without those that have an initializer
    size_t input_count;
    struct span *output_names;
    size_t output_count;
    struct onnx_node *nodes;
    size_t node_count;
};

// `user` is the node that has the graph or calls the function, or NULL for the model's graph. These
// give NULL after a failure.
struct scope *scope_of_graph(struct importer *importer, struct onnx_node *user, struct span graph);
struct scope *scope_of_function(struct onnx_node *user, struct span function);

// The version of the default domain that a model or function imports in this field, or `otherwise`.
// One that we do not read is a failure.
int64_t read_opset(struct sketch *sketch, struct span message, uint32_t field, int64_t otherwise);

// NULL if neither the scope nor one around it defines the name.
struct binding *scope_find(const struct scope *scope, struct span name);

// Of a name that has been given one; any other is a failure. An input of a function may stand for
// NULL.
struct value *scope_value(struct scope *scope, struct span name);

// Counts one more reader of a name, which need not be defined.
void scope_count_reader(struct scope *scope, struct span name);

// `name` is the scope's own.
void scope_bind(struct scope *scope, struct span name, struct value *value);

// Adds the formulas of all its nodes to the sketch's current body, and gives its outputs, of which
// there are none after a failure.
struct values scope_lower(struct scope *scope, struct values arguments);

// Fills in the node's names and attributes from its message.
void node_parse(struct onnx_node *node);

// Gives the node's outputs their values, once its inputs have theirs.
void node_lower(struct onnx_node *node);

// ---- Tensors ----

struct value *with_foreign_type(struct value *value, const char *foreign_type);

// Of a TensorProto or a SparseTensorProto. If its type is none of ours,
// integers of fewer than 8 bits are widened to bytes, and any other is opaque.
struct value *read_tensor(struct importer *importer, struct span message);
struct value *read_sparse_tensor(struct importer *importer, struct span message);

// The bytes of a TensorProto that has raw or external data, as the file has them.
struct span read_raw_data(struct importer *importer, struct span message);

// Makes an open file known by its location, and lets the sketch spend in proportion to it.
void add_data_file(struct importer *importer, struct data_file *file);

// The bytes that a TensorProto has in another file. `size` is what its shape needs.
struct span read_external_data(struct importer *importer, struct span tensor, size_t size);

#endif
