// Inputs and outputs as the caller sees them.
#ifndef TARSIA_NNFW_PORTS_H
#define TARSIA_NNFW_PORTS_H

#include "exported.h"
#include "tarsia/model.h"

enum side {
    SIDE_INPUT,
    SIDE_OUTPUT,
    SIDE_COUNT,
};

struct port {
    tarsia_type type; // the model's
    bool is_quantized;
    tarsia_shape shape;    // in the model's layout until the session is prepared
    uint32_t unknown_axes; // the file's dynamic ones, until the caller sets a shape
    bool is_channels_first;
    bool is_float;         // by nnfw_set_input_type or nnfw_set_output_type
    bool has_float_buffer; // by the type that came with the buffer
    void *buffer;          // the caller's
    size_t length;
    // What a run uses in place of a buffer that is absent, short, misaligned, or overlaps another.
    void *copy;
    size_t copy_capacity;
};

// The ports of one subgraph.
struct entry {
    size_t subgraph;
    struct port *ports[SIDE_COUNT];
    size_t counts[SIDE_COUNT];
};

// One for each of the model's subgraphs; NULL if out of memory.
struct entry *entries_create(const tarsia_model *model);

// Whether another model has as many subgraphs, and each as many inputs and outputs.
bool entries_suit(const struct entry *entries, size_t count, const tarsia_model *model);

// Accepts NULL.
void entries_release(struct entry *entries, size_t count);

// NULL for a subgraph that has none.
const tarsia_signature *entry_signature(const struct entry *entry, const tarsia_model *model);

tarsia_id_list side_tensors(const tarsia_graph *graph, enum side side);

// "input" or "output".
const char *side_name(enum side side);

// One of the ports that calls now refer to.
NNFW_STATUS port_find(nnfw_session *session, enum side side, uint32_t index, struct port **port);

NNFW_STATUS port_describe(nnfw_session *session, enum side side, uint32_t index,
                          nnfw_tensorinfo *info);

// False for a type or a rank that the interface cannot express.
bool tensor_describe(const tarsia_tensor *tensor, nnfw_tensorinfo *info);

#endif
