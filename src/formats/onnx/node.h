// What a row of the operator table sees of one ONNX node. A row turns the node into a formula of
// our operators, in the node's own layout and for every opset; passes cancel the permutations
// later.
//
// Nothing is ignored by accident: a node is refused if it has an attribute that its row did not ask
// for, or an output that the row did not give.
#ifndef TARSIA_FORMATS_ONNX_NODE_H
#define TARSIA_FORMATS_ONNX_NODE_H

#include "formats/onnx/file.h"
#include "formats/sketch/formulas.h"

struct onnx_attribute {
    struct span name;
    struct span message;
    bool was_read;
};

// What a batch normalisation has become: the weights and bias of the layer before it, or with no
// layer a factor and a shift for each channel.
struct affine_form {
    struct onnx_node *layer;
    struct value *weights;
    struct value *bias;
};

struct onnx_node {
    struct scope *scope;
    struct sketch *sketch;
    struct value *near; // for making constants
    struct span message;
    struct span operator_name;
    struct span domain;
    int64_t opset; // of the default domain
    const struct onnx_row *row;
    struct span *input_names;
    size_t input_count;
    struct span *output_names;
    size_t output_count;
    struct onnx_attribute *attributes;
    size_t attribute_count;
    struct value **inputs; // NULL where one is left out
    struct value **outputs;
    // For taking the nodes in order.
    bool is_started;
    size_t inputs_seen;
    struct onnx_node *waiting;
    // For the exporter.
    struct affine_form affine;
    bool is_dropped;
};

enum {
    MANY_INPUTS = UINT8_MAX
};

struct onnx_row {
    const char *name; // after "com.microsoft:" for that domain; NULL ends a table
    // Gives output 0, unless it has set that itself and gives NULL.
    struct value *(*lower)(struct onnx_node *node);
    uint8_t min_inputs; // those are not left out
    uint8_t max_inputs;
    // For a function that serves several rows.
    uint8_t variant;
    const struct operator_descriptor *descriptor;
};

// ---- Inputs and outputs ----

// NULL if it is left out. Float16 and bfloat16 come as float32, and set_output narrows a float32 if
// the node's first real input is of those types. Nothing is rounded between two such nodes.
struct value *input_at(struct onnx_node *node, size_t index);
void set_output(struct onnx_node *node, size_t index, struct value *value);

// As input_at, and NULL too for the empty tensor that some exporters write for one left out.
struct value *given_input(struct onnx_node *node, size_t index);

// As input_at, for a node that leaves none out.
struct values all_inputs(struct onnx_node *node);

// As input_at and set_output, with no change of type.
struct value *exact_input(struct onnx_node *node, size_t index);
void set_exact_output(struct onnx_node *node, size_t index, struct value *value);

// A float16 or bfloat16 as float32, and any other value as it is.
struct value *widened(struct value *value);

bool has_output(const struct onnx_node *node, size_t index);

// The rank of a value, for a formula that cannot do without. If it is unknown, the node is refused
// and this gives 0.
int32_t required_rank(struct onnx_node *node, const struct value *value);

// A list that became an input in some opset: the attribute if the node has it, else the input. NULL
// if it has neither.
struct value *integers_or_input(struct onnx_node *node, const char *name, size_t index);

// What the row of this name makes of the node's attributes and these inputs, which are those that
// it needs. It has one output.
struct value *lower_as(const struct onnx_node *node, const char *name, struct values inputs);

// ---- Attributes. One of the wrong type makes the file invalid. ----

bool has_attribute(struct onnx_node *node, const char *name);

// For one that a formula has no use for, and that would otherwise refuse the node.
static inline void accept_attribute(struct onnx_node *node, const char *name) {
    has_attribute(node, name);
}

int64_t integer_attribute(struct onnx_node *node, const char *name, int64_t otherwise);
float real_attribute(struct onnx_node *node, const char *name, float otherwise);

// The number of the word among `choices`, which end in NULL; 0 if the attribute is absent. Any
// other word refuses the node.
size_t choice_attribute(struct onnx_node *node, const char *name, const char *const *choices);

// Entry `index` of a list of strings, or a lone string; its bytes are NULL if there is none.
struct span text_attribute(struct onnx_node *node, const char *name, size_t index);

// As constant int64 and float32 vectors and a constant tensor; NULL if absent.
struct value *integers_attribute(struct onnx_node *node, const char *name);
struct value *reals_attribute(struct onnx_node *node, const char *name);
struct value *tensor_attribute(struct onnx_node *node, const char *name);

// Reads exactly `count` integers. If the attribute is absent they are all `otherwise`, and this
// gives false.
bool list_attribute(struct onnx_node *node, const char *name, size_t count, int64_t otherwise,
                    int64_t *items);

// An entry of TensorProto.DataType. One that we do not have refuses the node.
tarsia_type type_attribute(struct onnx_node *node, const char *name, tarsia_type otherwise);

// The message of a graph or sparse tensor, by its field; its bytes are NULL if it is absent.
struct span message_attribute(struct onnx_node *node, const char *name, uint32_t field);

// ---- Failing. Both give the harmless value. ----

// The node is valid, but we cannot run it. The model still opens, and lists the node.
#define REFUSE(node, ...) sketch_fail((node)->sketch, TARSIA_UNSUPPORTED, __VA_ARGS__)
#define INVALID(node, ...) sketch_fail((node)->sketch, TARSIA_INVALID_MODEL, __VA_ARGS__)

#endif
