// The operator descriptor: all that is known about an operator, in one place. Passes ask it and
// never switch over operators. The descriptors themselves are in ops/.
#ifndef TARSIA_GRAPH_OPERATOR_H
#define TARSIA_GRAPH_OPERATOR_H

#include "tarsia/graph.h"

// ---- Attributes ----

// The storage of a list attribute.
struct attribute_list {
    int32_t count; // -1 if the attribute was not given
    int32_t values[TARSIA_MAX_RANK];
};

// The storage of a bytes attribute, which points into the graph or its file.
struct attribute_bytes {
    const void *bytes;
    size_t count;
};

// One member of an operator's attribute struct: an int32_t (an integer, or the index of a choice),
// a float, an attribute_list or an attribute_bytes.
struct attribute_field {
    const char *name; // NULL ends an array of fields
    uint16_t kind;    // a tarsia_attribute_kind; there are hundreds of these rows
    uint16_t offset;
    int32_t lowest; // the range of an integer
    int32_t highest;
    int32_t default_integer;
    float default_real;
    const char *const *choices; // ends in NULL; the first is the default
};

// ---- What a descriptor's functions are given ----

struct operand {
    const tarsia_tensor *tensor; // NULL for an optional input that is left out
    // Dense, and aligned to the element size. Before a run only known values have data.
    void *data;
};

struct routines;

struct operator_call {
    const void *attributes;
    // Padded with absent operands up to the descriptor's max_inputs, unless that is ANY_COUNT.
    const struct operand *inputs;
    size_t input_count;
    const struct operand *outputs;
    size_t output_count;
    void *scratch;                   // during a run: aligned for any type, and not initialised
    const struct routines *routines; // a backend's inner loops, or NULL: see ops/routines.h
};

// Half-open.
struct range {
    int32_t begin;
    int32_t end;
};

// ---- The descriptor ----

enum operator_trait {
    // An output element depends only on the input elements at its own (broadcast) position, so the
    // output may overwrite an input of the same shape and element size. Every kernel allows that.
    OPERATOR_ELEMENTWISE = 1 << 0,
    // The output is the bytes of input 0 under another shape.
    OPERATOR_VIEW = 1 << 1,
    // Only the inputs' shapes are read, never their data.
    OPERATOR_READS_SHAPES_ONLY = 1 << 2,
    // Given a float16 input, the output is the same values in float32.
    OPERATOR_WIDENS_FLOAT16 = 1 << 3,
    // It has spatial_attributes, and its padding acts as real zeros would, or as the lowest value.
    OPERATOR_PADS_WITH_ZEROS = 1 << 4,
    OPERATOR_PADS_WITH_LOWEST = 1 << 5,
    // Equal inputs may give other outputs, so it is never computed before a run. It may write an
    // input that is state.
    OPERATOR_IMPURE = 1 << 6,
    // Its output is one of its inputs, a state tensor.
    OPERATOR_UPDATES_STATE = 1 << 7,
};

// See graph/control.h.
enum control_kind {
    CONTROL_NONE,
    CONTROL_IF,
    CONTROL_WHILE,
    CONTROL_CALL,
    CONTROL_CALL_ONCE,
    CONTROL_VARIABLE_HANDLE,
    CONTROL_READ_VARIABLE,
    CONTROL_ASSIGN_VARIABLE,
};

enum {
    ANY_COUNT = INT32_MAX
};

#define INPUT_BIT(index) (1U << (index))

// An operator's row in docs/operators.md, in Markdown. Its attributes follow from its fields.
struct operator_manual {
    // "input, **axes**, [bias]": bold for static inputs, brackets for optional ones.
    const char *inputs;
    // The types, the outputs if there are several, and whatever else a user must know.
    const char *types;
};

struct element_operation;

struct operator_descriptor {
    const char *name;
    struct operator_manual manual;
    // The verifier checks the counts, and that only inputs from min_inputs on are left out; with a
    // max_inputs of ANY_COUNT none may be.
    uint32_t min_inputs;
    uint32_t max_inputs;
    uint32_t output_count; // with ANY_COUNT, `infer` checks it
    unsigned traits;
    enum control_kind control;
    // INPUT_BITs of the inputs whose values `infer` reads; they have data if present. If one is
    // known only during a run, `infer` is called then, and the outputs are dynamic.
    uint32_t static_inputs;
    // INPUT_BITs of the float32 inputs that may be given as float16 constants instead.
    uint32_t float16_inputs;
    bool uses_routines; // `run` spends its time in call->routines

    uint16_t attribute_bytes;
    const struct attribute_field *fields; // NULL if there are no attributes

    // Checks types, ranks, dimensions, quantisation and attributes, and writes the outputs' shapes,
    // which the verifier then checks for size. Fails with TARSIA_UNSUPPORTED for a valid node that
    // `run` does not cover. Whatever passes is safe to run. The verifier adds the node's name.
    tarsia_status (*infer)(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error);

    // The plain kernel that defines the result. It is not called if every output is empty.
    tarsia_status (*run)(const struct operator_call *call, tarsia_error *error);

    // May be NULL. Further inputs that `infer` needs, for a node whose static inputs have data: a
    // slice needs its start only if a size is -1. It is called before `infer`, so it trusts
    // nothing.
    uint32_t (*further_static_inputs)(const struct operator_call *call);

    // The rest may be NULL, and is called only after `infer` has passed.

    // What `run` needs at call->scratch.
    size_t (*scratch_bytes)(const struct operator_call *call);
    uint64_t (*macs)(const struct operator_call *call);
    // For NHWC tensors: the rows of input `input` that a non-empty range of output rows depends on.
    // NULL means all rows.
    struct range (*input_rows)(const struct operator_call *call, size_t input, struct range rows);

    // What an element-wise operator does to each element, for kernels that run a part of a node.
    const struct element_operation *elements;
};

// Of a node whose `static_inputs` have data: those, and the further ones.
static inline uint32_t operator_static_inputs(const struct operator_descriptor *descriptor,
                                              const struct operator_call *call) {
    return descriptor->static_inputs |
           (descriptor->further_static_inputs != NULL ? descriptor->further_static_inputs(call)
                                                      : 0);
}

// Gives every attribute its default. `attributes` has the descriptor's attribute_bytes.
void attributes_reset(const struct operator_descriptor *descriptor, void *attributes);

// Sets one attribute by name, checking its kind and range. An integer may stand for a real.
// Bytes are borrowed.
tarsia_status attributes_set(const struct operator_descriptor *descriptor, void *attributes,
                             const tarsia_attribute *value, tarsia_error *error);

// Reads attribute number `index`; false after the last. Lists point into `attributes`.
bool attributes_get(const struct operator_descriptor *descriptor, const void *attributes,
                    size_t index, tarsia_attribute *value);

#endif
