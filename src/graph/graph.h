// The graph inside the library: its storage, and the edits that keep use-def chains consistent.
// The readers of tarsia/graph.h work on it too.
#ifndef TARSIA_GRAPH_GRAPH_H
#define TARSIA_GRAPH_GRAPH_H

#include "base/meter.h"
#include "base/region.h"
#include "graph/operator.h"
#include "tarsia/model.h"

// One input of one node, as a link in its tensor's chain of uses.
struct tensor_use {
    int32_t node;
    int32_t input;
    struct tensor_use *next;
    struct tensor_use *previous;
};

// Where a tensor came from, so that a changed constant can be written back to its file.
struct tensor_origin {
    int32_t source; // its number in the file's subgraph, or TARSIA_NONE
    // Axis n here is axis `axes[n]` there.
    uint8_t axes[TARSIA_MAX_RANK];
};

struct graph_tensor {
    tarsia_tensor description;
    int32_t producer;
    struct tensor_origin origin;
    struct tensor_use *uses;
    size_t state_offset; // if it is in the state
    bool is_input;
    bool is_output;
    bool is_kept; // the caller reads it after a run
    // The data was computed for this graph's shapes, and is not the model's.
    bool is_derived;
    uint8_t device; // 1 + the number of the backend in whose memory it lies; 0 for the host's
};

enum {
    MOST_CALLEES = 2
};

struct graph_node {
    tarsia_node description;
    const struct operator_descriptor *descriptor; // NULL for an operator that we do not have
    void *attributes;
    struct tensor_use *uses; // one per input
    const char *unsupported; // why the loader says that it cannot be run, or NULL
    const char *objection;   // the same from the verifier, which depends on the shapes
    uint64_t macs;
    bool is_removed;
    bool is_dynamic; // its shapes are inferred during a run
    uint8_t backend; // 1 + the number of the one that it is placed on; 0 leaves that open
    // For a control node of a program: its own copies of its callees, as subgraphs of the program,
    // or 0 for one that is never called; and the scratch that calling them takes.
    int32_t callees[MOST_CALLEES];
    size_t scratch_bytes;
    const char *misfit; // why a branch that a run may choose has no copy
};

struct ordering_edge {
    int32_t before;
    int32_t after;
};

struct metadata_entry {
    const char *name;
    const void *bytes;
    size_t size;
};

// What the subgraphs of one model share.
struct graph_family {
    struct region region; // holds all of them, and this struct
    struct meter meter;
    tarsia_graph **subgraphs;
    size_t subgraph_count;
    size_t subgraph_capacity;
    // Loaders set these, with arrays from the region.
    const tarsia_signature *signatures;
    size_t signature_count;
    const struct metadata_entry *metadata;
    size_t metadata_count;
    const struct custom_entry *custom_operators; // see formats/custom.h
    // Dynamic axes are symbols, with no size of their own, and all other sizes are built in.
    bool has_symbolic_shapes;
    size_t converted_bytes; // of weights in the region, which the file has in another form
    size_t file_bytes;      // that it was read from, with external data; 0 if it was built

    // For a model: see graph_lay_out_state.
    struct variable *variables;
    size_t variable_count;
    size_t state_bytes;
    size_t unlearned_state_bytes; // which come first

    // For a program, and otherwise zero:
    const struct graph_family *model;
    size_t copy_count;   // of callees, with those that were made again
    size_t folding_cost; // of the constants that have been folded so far
    bool is_resized;     // an input has a shape other than the model's
};

struct tarsia_graph {
    struct graph_family *family;
    size_t number; // among the model's subgraphs, even if this is a program's copy
    struct graph_tensor *tensors;
    size_t tensor_count;
    size_t tensor_capacity;
    struct graph_node *nodes;
    size_t node_count;
    size_t node_capacity;
    struct ordering_edge *orderings;
    size_t ordering_count;
    size_t ordering_capacity;
    tarsia_id_list inputs;
    tarsia_id_list outputs;
    // Set by verifying: every node, each after those it depends on, and otherwise in the order they
    // were added. It may list nodes that were removed since.
    tarsia_id_list order;
};

static inline struct region *graph_region(tarsia_graph *graph) {
    return &graph->family->region;
}

static inline const struct graph_family *graph_model_family(const tarsia_graph *graph) {
    return graph->family->model != NULL ? graph->family->model : graph->family;
}

// An empty region for what is needed only while working on the graph. It counts in the graph's
// meter, and so does all that is taken from its allocator.
static inline struct region graph_temporary_region(tarsia_graph *graph) {
    const tarsia_allocator allocator = meter_allocator(&graph->family->meter);
    return region_make(&allocator);
}

// Makes room for this many tensors and nodes in all, so that a loader wastes none on growth.
tarsia_status graph_reserve(tarsia_graph *graph, size_t tensor_count, size_t node_count,
                            tarsia_error *error);

// Checks and adds a tensor, numbered tensor_count - 1. Its name, quantisation and data are borrowed
// and must outlive the graph, except that misaligned data is copied. `source` is its origin.
tarsia_status graph_add_tensor(tarsia_graph *graph, const tarsia_tensor *tensor, int32_t source,
                               tarsia_error *error);

// `role` names the list's entries in the message.
tarsia_status graph_check_tensor_list(const tarsia_graph *graph, tarsia_id_list list,
                                      const char *role, bool allow_none, tarsia_error *error);

// Adds a node, numbered node_count - 1, with default attributes; set them with attributes_set. The
// lists are checked and copied. For an operator that we do not have, `descriptor` is NULL and the
// node's operator_name is borrowed. A loader may then set the node's `unsupported` to say more.
tarsia_status graph_add_node(tarsia_graph *graph, const struct operator_descriptor *descriptor,
                             const tarsia_node *node, tarsia_error *error);

void graph_replace_input(tarsia_graph *graph, int32_t node, size_t input, int32_t tensor);

// `tensor` has no producer, and the former output then has none.
void graph_replace_output(tarsia_graph *graph, int32_t node, size_t output, int32_t tensor);

// Gives the node at least `count` inputs, of which the new ones are left out.
tarsia_status graph_widen_inputs(tarsia_graph *graph, int32_t node, size_t count,
                                 tarsia_error *error);

// Makes a node compute its outputs another way. It keeps its number and its place in the order.
tarsia_status graph_replace_operator(tarsia_graph *graph, int32_t node,
                                     const struct operator_descriptor *descriptor,
                                     tarsia_id_list inputs, const void *attributes,
                                     tarsia_error *error);

// Leaves the node with no inputs or outputs, and its outputs with no producer.
void graph_remove_node(tarsia_graph *graph, int32_t node);

static inline bool tensor_is_state(const struct graph_tensor *tensor) {
    return (tensor->description.flags & TARSIA_TENSOR_STATE) != 0;
}

static inline bool tensor_is_in_state(const struct graph_tensor *tensor) {
    return tensor_is_state(tensor) && !tensor->is_input;
}

// A parameter under training, or what its optimizer keeps. In a subgraph it is the very state that
// the root's tensor of the same number is.
static inline bool tensor_is_learned(const struct graph_tensor *tensor) {
    return tensor_is_in_state(tensor) && (tensor->description.flags & TARSIA_TENSOR_TRAINABLE) != 0;
}

static inline bool tensor_is_dynamic(const struct graph_tensor *tensor) {
    return (tensor->description.flags & TARSIA_TENSOR_DYNAMIC) != 0;
}

// Whether any of the tensors has any of these tarsia_tensor_flag bits.
bool any_tensor_has(const tarsia_graph *graph, tarsia_id_list tensors, uint32_t flags);

// Whether anything reads the tensor: a node, or the caller.
static inline bool tensor_is_needed(const struct graph_tensor *tensor) {
    return tensor->uses != NULL || tensor->is_output || tensor->is_kept;
}

// The value of a constant, or one derived from constants and shapes; NULL for any other tensor.
static inline const void *tensor_known_value(const struct graph_tensor *tensor) {
    return tensor_is_state(tensor) || tensor->is_input ? NULL : tensor->description.data;
}

static inline bool graph_has_tensor(const tarsia_graph *graph, int32_t tensor) {
    return tensor >= 0 && (size_t)tensor < graph->tensor_count;
}

static inline bool graph_has_node(const tarsia_graph *graph, int32_t node) {
    return node >= 0 && (size_t)node < graph->node_count;
}

// Copies the tensors, nodes and orderings of `source` after those of `target`, borrowing as
// graph_clone does. `temporary` is used only if `target` has tensors already.
tarsia_status graph_append(const tarsia_graph *source, tarsia_graph *target,
                           struct region *temporary, tarsia_error *error);

// Copies one subgraph into a new root graph with the same numbering. The copy borrows names and
// constants from `source`, and has none of its derived values.
tarsia_status graph_clone(const tarsia_graph *source, tarsia_graph **clone, tarsia_error *error);

// The same, into an empty graph.
tarsia_status graph_copy_into(const tarsia_graph *source, tarsia_graph *clone, tarsia_error *error);

// An integer attribute of the node, or the number of a choice; 0 if it has none of that name.
int32_t node_integer(const struct graph_node *node, const char *name);
float node_real(const struct graph_node *node, const char *name);

// How many input operands the node's descriptor is given, absent ones included.
size_t node_input_slots(const struct graph_node *node);

// Describes a node to its descriptor, with operands from `region` that hold the known values. They
// point into the graph, so adding a tensor invalidates them.
tarsia_status graph_node_call(const tarsia_graph *graph, int32_t node, struct region *region,
                              struct operator_call *call, tarsia_error *error);

// Puts "node 3 (conv_2d, output 'name')" before the message.
void graph_add_node_context(const tarsia_graph *graph, int32_t node, tarsia_error *error);

#endif
