// A sketch is a graph in the making, for a format whose nodes become formulas of our operators.
//
// Formulas may compute with shapes freely, and so need not know them. What follows from constants
// and fixed shapes is folded at once, the rest when a program is compiled, and only what depends on
// data during a run. Steps that no output needs are dropped, so a reader may replace a value by a
// better formula and leave the first one behind.
//
// The first failure sticks. After it every function gives a harmless value, so that a formula can
// be one expression. No function gives NULL.
#ifndef TARSIA_FORMATS_SKETCH_SKETCH_H
#define TARSIA_FORMATS_SKETCH_SKETCH_H

#include "base/arithmetic.h"
#include "base/compiler.h"
#include "graph/graph.h"
#include "ops/operators.h"

enum {
    UNKNOWN_RANK = -1
};

struct values {
    struct value *const *items; // NULL for an optional input that is left out
    size_t count;
};

#define VALUES(...)                                                                                \
    ((struct values){(struct value *const[]){__VA_ARGS__},                                         \
                     sizeof((struct value *const[]){__VA_ARGS__}) / sizeof(struct value *)})

// The root graph, or one that a control step calls. Its steps may read the values of the bodies
// around it, which then become arguments of the call.
struct body {
    struct body *outer;
    struct values inputs;
    struct values outputs;
    struct step *last_step;
    struct step *first_needed; // once it is being finished
};

// Bytes that are not yet in the form of a tensor's data, such as misaligned ones.
struct encoded_data {
    void (*decode)(const struct encoded_data *encoded, const tarsia_tensor *tensor, void *data);
};

struct value {
    struct sketch *sketch;
    // Its dimensions count only with `has_shape`. Its name may be NULL; for data see value_data.
    tarsia_tensor tensor;
    int32_t rank;     // or UNKNOWN_RANK
    bool has_shape;   // which is the same in every run of every program
    bool is_constant; // it then has a shape, and belongs to every body
    // It comes from a node that cannot be run, so its type and rank are guesses.
    bool is_doubtful;
    struct step *step; // NULL for an input or a stored constant
    const struct encoded_data *encoded;
    struct body *body;
    // For the reader: another form of the same numbers, which some formulas prefer, and how many of
    // the file's nodes read it.
    struct value *twin;
    size_t reader_count;
    const char *foreign_type; // the file's name for its type, if that is none of ours

    // For the sketch's own files.
    uint8_t folding_depth;
    bool is_live;
    bool is_data_lasting;
    struct value *next_evaluated;
    const void *listed_by;
    const tarsia_graph *graph; // the last one that it was added to
    int32_t id;                // and its number there
};

struct step {
    const struct operator_descriptor *descriptor; // NULL for an operator that we do not have
    struct values inputs;
    struct values outputs;
    void *attributes;
    struct body *callees[MOST_CALLEES]; // in the order of graph/control.h
    const char *operator_name;          // these two are for a step with no descriptor
    const char *unsupported;
    const void *source;           // the sketch's, when the step was made
    const char *name;             // likewise
    const struct step *real_form; // for an integer layer: the one that it was made from
    struct step *earlier;
    // For putting those that are needed in order.
    struct step *later;
    struct step *next_needed;
    size_t operands_seen;
    bool is_listed;
    struct values captures; // what its callees read from outside, once it is known to be needed
    int32_t node;           // its number, once it has been added to a graph
};

struct sketch {
    tarsia_graph *graph;  // the root of what it becomes
    struct region region; // until then
    struct body root;
    struct body *body; // the one that new steps join
    // For new steps: the reader's node, and what their outputs are named after unless they have
    // names.
    const void *source;
    const char *name;
    size_t bytes_left; // a small file must not unfold without end
    size_t most_bytes; // what was left at first
    tarsia_status status;
    tarsia_error error;
    struct value failed;
};

// ---- The sketch ----

void sketch_begin(struct sketch *sketch, tarsia_graph *graph, size_t most_bytes);

// Lists the steps that the outputs need, for each body from its `first_needed`.
void sketch_find_needed(struct sketch *sketch);

// Does that, and adds what the root's outputs need to the graph. Constants are computed now,
// straight into its memory. The caller releases the region afterwards.
void sketch_finish(struct sketch *sketch);

// Gives the harmless value.
struct value *sketch_fail(struct sketch *sketch, tarsia_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

// Notes the status of a call that was given &sketch->error, and tells whether all is still well.
bool sketch_check(struct sketch *sketch, tarsia_status status);

// Counts work as if it took this much memory. False once anything has failed.
bool sketch_spend(struct sketch *sketch, size_t bytes);

// Zeroed, for as long as the sketch. NULL once anything has failed.
void *sketch_allocate(struct sketch *sketch, size_t count, size_t element_bytes);

// A copy for as long as the graph. Without memory it is NULL, and the sketch has failed.
void *sketch_keep(struct sketch *sketch, const void *source, size_t count, size_t element_bytes);

// ---- Values ----

// A constant if it has data, which is borrowed and aligned, and otherwise an input of the current
// body. The shape is fixed unless there are dynamic axes.
struct value *sketch_value(struct sketch *sketch, const tarsia_tensor *tensor);

// An input of the current body, of which nothing but this is known.
struct value *sketch_argument(struct sketch *sketch, tarsia_type type, int32_t rank);

// A constant whose data lies in the model's file, or is decoded from there when it is needed.
struct value *sketch_stored(struct sketch *sketch, const tarsia_tensor *tensor,
                            const struct encoded_data *encoded);

// The data of a constant; NULL for any other value, and for NULL.
const void *value_data(struct value *value);

// The same for a constant that is needed only once: data that must be computed lies in `region`.
const void *value_data_in(struct value *value, struct region *region);

// Reads a constant of an integer type or bool. False for any other value, and beyond `capacity`.
bool value_integers(struct value *value, size_t capacity, int64_t *integers, size_t *count);

// Reads a constant of one element, of any real or integer type.
bool value_number(struct value *value, double *number);

// Sets the twin of a value that has just been made, and gives that value.
struct value *with_twin(struct value *value, struct value *twin);

// The step that makes a value, if it has this operator; otherwise NULL.
const struct step *made_by(const struct value *value, const struct operator_descriptor *descriptor);

// Whether a step's output has each number of its first input once, perhaps in another type. False
// for NULL.
bool is_move(const struct step *step);

// ---- Steps ----

// An attribute by its public name. A choice is given by its number.
struct setting {
    const char *name;
    double value;
};

#define SETTINGS(...) ((const struct setting[]){__VA_ARGS__, {NULL, 0}})

struct step_request {
    const struct operator_descriptor *descriptor;
    struct values inputs;           // the first is not NULL
    const struct setting *settings; // may be NULL
    const void *attributes;         // the operator's whole struct, in place of the defaults
    // For each output its type and quantisation; NULL gives those of the first input.
    const tarsia_tensor *outputs;
    size_t output_count; // 0 stands for 1
};

// Adds a step and gives its first output; step_output gives the others. Shapes are inferred where
// they can be. Elsewhere an output is taken to have the first input's rank, or for an element-wise
// operator the highest, so any other operator's caller must say `with_rank`.
struct value *emit_step(const struct step_request *request);
struct value *step_output(struct value *first, size_t index);

// For a value that has just been made. A rank that has been inferred stands.
struct value *with_rank(struct value *value, int32_t rank);

// UNKNOWN_RANK if either is.
static inline int32_t rank_sum(int32_t first, int32_t second) {
    return first == UNKNOWN_RANK || second == UNKNOWN_RANK ? UNKNOWN_RANK : first + second;
}

static inline int32_t rank_less(int32_t first, int32_t second) {
    return second == UNKNOWN_RANK || first < second ? UNKNOWN_RANK : first - second;
}

// The usual cases of emit_step. A comparison gives bool.
struct value *emit(const struct operator_descriptor *descriptor, struct values inputs,
                   const struct setting *settings);
struct value *emit_as(tarsia_type type, const struct operator_descriptor *descriptor,
                      struct values inputs, const struct setting *settings);
struct value *unary(const struct operator_descriptor *descriptor, struct value *input);
struct value *binary(const struct operator_descriptor *descriptor, struct value *first,
                     struct value *second);

// Adds a step that is not inferred: a call, or one with no descriptor. Its outputs are float32 of
// unknown rank until the caller says otherwise. NULL after a failure.
struct step *add_opaque_step(struct sketch *sketch, const struct operator_descriptor *descriptor,
                             struct values inputs, size_t output_count);

#endif
