// The inputs and intermediate tensors of one run, from a session or from a dump's folder.
#ifndef TARSIA_CLI_RECORDING_H
#define TARSIA_CLI_RECORDING_H

#include "model/runner.h"

#define NO_RECORD SIZE_MAX

struct record {
    tarsia_tensor tensor;      // with its data
    const char *operator_name; // "input" for one of the model's inputs
    int32_t node;              // TARSIA_NONE for an input
    int32_t id;                // in the model's graph; TARSIA_NONE in a dump
    // The most convolutions and matrix products on a way from the inputs. Converters fuse and
    // split other operators, but seldom change this.
    size_t depth;
    bool is_output;
};

struct recording {
    struct record *records; // inputs first, then in the order of the nodes
    size_t count;
    // Of a session, and NULL for a dump: the graph, and each of its tensors' record or NO_RECORD.
    const tarsia_graph *graph;
    size_t *record_of;
    // Of a dump: all that its records point to.
    void **blocks;
    size_t block_count;
    size_t block_capacity;
};

// The tensors for a session to keep: inputs, and the results that depend on them or on state. The
// caller frees `*ids`.
size_t list_recorded_tensors(const tarsia_graph *graph, int32_t **ids);

// After a run that kept them. The records point into the session.
struct recording record_run(const struct runner *runner);

void recording_release(struct recording *recording);

bool is_input_record(const struct record *record);

// Whether the operator is a convolution or a matrix product.
bool is_weighted_operator(const char *name);

// ---- Dumps: a .npy file for each record, and index.json ----

bool write_dump(const struct runner *runner, const char *folder);

bool is_dump(const char *path);

// Release the recording even if this fails.
bool read_dump(const char *folder, struct recording *recording);

#endif
