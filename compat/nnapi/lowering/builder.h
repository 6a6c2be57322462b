// Writes a graph as expressions over tensor numbers.
//
// The first failure is kept. Every later call does nothing and gives TARSIA_NONE or 0, so that a
// formula needs no checks between its steps. Formulas are written for any dimensions: sizes are
// computed by nodes, which Tarsia folds away once it knows the shapes.
#ifndef NNAPI_BUILDER_H
#define NNAPI_BUILDER_H

#include "lowering/lower.h"

struct builder {
    tarsia_graph *graph;
    tarsia_status status;
    tarsia_error *error;

    // For operands.h.
    const ANeuralNetworksModel *model;
    const struct binding *inputs; // NULL before any execution
    const struct operation *operation;
    struct lowered *lowered;
    int32_t *tensors;      // for each operand, once it has one
    int32_t *graph_inputs; // for each of lowered->sources
    bool needs_execution;  // why it stopped
};

// A tensor's type, with the scale and zero point of a quantised one.
struct encoding {
    tarsia_type type;
    float scale;
    int32_t zero_point;
};

#define FLOAT_ENCODING ((struct encoding){.type = TARSIA_FLOAT32})
#define INTEGER_ENCODING ((struct encoding){.type = TARSIA_INT32})
#define BOOLEAN_ENCODING ((struct encoding){.type = TARSIA_BOOL})

// Tensor numbers, or the values of a constant.
#define LIST(...)                                                                                  \
    ((tarsia_id_list){(const int32_t[]){__VA_ARGS__},                                              \
                      sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t)})

enum {
    MOST_ATTRIBUTES = 12 // a pool with explicit padding has ten
};

// Unused items have no name.
struct attributes {
    tarsia_attribute items[MOST_ATTRIBUTES];
};

#define ATTRIBUTES(...) (&(const struct attributes){{__VA_ARGS__}})

tarsia_attribute integer_attribute(const char *name, int32_t value);
tarsia_attribute real_attribute(const char *name, float value);
tarsia_attribute choice_attribute(const char *name, const char *choice);
void add_attribute(struct attributes *attributes, tarsia_attribute attribute);

// Fails unless `condition` holds, and returns whether the builder is still sound.
bool require(struct builder *builder, bool condition, const char *expectation);

// As allocate_array; NULL also after a failure.
void *allocate(struct builder *builder, size_t count, size_t item_bytes);

// ---- Tensors and nodes ----

// The result points into `encoding`.
tarsia_tensor describe(const struct encoding *encoding);
int32_t add_tensor(struct builder *builder, const tarsia_tensor *tensor);
int32_t new_tensor(struct builder *builder, struct encoding encoding);
struct encoding encoding_of(const struct builder *builder, int32_t tensor);
bool encodings_equal(struct encoding first, struct encoding second);

int32_t integer_constant(struct builder *builder, int32_t value);
int32_t real_constant(struct builder *builder, float value);
int32_t vector_constant(struct builder *builder, tarsia_id_list values);

// `attributes` may be NULL. Returns the node.
int32_t add_node(struct builder *builder, const char *name, tarsia_id_list inputs,
                 const struct attributes *attributes, tarsia_id_list outputs);
void add_ordering(struct builder *builder, int32_t before, int32_t after);

// These return the node's one output. That of `apply` is encoded like its first input.
int32_t emit(struct builder *builder, const char *name, tarsia_id_list inputs,
             const struct attributes *attributes, struct encoding encoding);
int32_t apply(struct builder *builder, const char *name, tarsia_id_list inputs);

// The inputs of the node that writes the tensor, if it is this operator; else none.
tarsia_id_list sources_of(const struct builder *builder, int32_t tensor, const char *name);

// ---- Common formulas ----

// By stored value.
int32_t cast(struct builder *builder, int32_t tensor, struct encoding encoding);

// By real value. It adds no node if the tensor has that encoding.
int32_t convert(struct builder *builder, int32_t tensor, struct encoding encoding);

int32_t reshape(struct builder *builder, int32_t tensor, tarsia_id_list dimensions);
int32_t transpose(struct builder *builder, int32_t tensor, tarsia_id_list permutation);
int32_t concatenate(struct builder *builder, tarsia_id_list tensors, int32_t axis);

// A scalar. A negative axis counts from the end.
int32_t size_along(struct builder *builder, int32_t tensor, int32_t axis);

// A vector of `count` dimensions.
int32_t sizes_from(struct builder *builder, int32_t tensor, int32_t first, int32_t count);

// A scalar.
int32_t rank_of(struct builder *builder, int32_t tensor);

// The vector 0, 1, ... with as many elements as the tensor `count` says.
int32_t count_up(struct builder *builder, int32_t count);

#endif
