// A program: one entry point of a model, compiled for its shapes and a target.
#ifndef TARSIA_RUNTIME_PROGRAM_H
#define TARSIA_RUNTIME_PROGRAM_H

#include "runtime/frame.h"
#include "runtime/settings.h"

// An input's or output's memory, in a session.
struct user_buffer {
    unsigned char *data; // NULL while it is unbound, or empty
    // The session's own allocation. It outlives a binding, as the caller may still point to it.
    void *owned;
    size_t bytes;
};

// Lives in its graph's region, with everything that it points to but the model.
struct tarsia_program {
    const tarsia_model *model;
    struct settings settings;
    const tarsia_signature *signature; // may be NULL
    // The entry's graph. Its subgraphs are the copies that each call has, after their callers.
    tarsia_graph *graph;
    struct frame *frames; // one for each of those
    tarsia_memory memory;

    // The rest is its session's.
    tarsia_program *older; // in the list of those that were used recently
    struct user_buffer *buffers;
    struct weight_cache *private_weights; // of constants that were computed for this program
};

// What differs between the programs of one session.
struct entry_point {
    const tarsia_signature *signature; // NULL for subgraph 0
    const tarsia_input_shape *shapes;
    size_t shape_count;
};

tarsia_status program_compile(const tarsia_model *model, const struct settings *settings,
                              struct entry_point entry, tarsia_program **program,
                              tarsia_error *error);

// Uses no instruction set outside `allowed_isas`. `options` may be NULL.
tarsia_status program_from_options(const tarsia_model *model, const tarsia_options *options,
                                   isa_set allowed_isas, tarsia_program **program,
                                   tarsia_error *error);

// Fills in program->memory but for the layerwise bound. Nothing is added to the region afterwards.
tarsia_status program_count_memory(tarsia_program *program, struct region *temporary,
                                   tarsia_error *error);

// Adds to `memory`, which is a program's, what a second program takes in the same session, if it
// has no inputs or outputs of its own. It leaves the total alone.
tarsia_status program_count_companion(const tarsia_program *program,
                                      const tarsia_program *companion, tarsia_memory *memory,
                                      tarsia_error *error);

// The last step of program_count_memory: adds the rest of the bookkeeping, and what loading needs,
// and sums up.
void program_count_total(tarsia_program *program);

static inline size_t program_frame_count(const tarsia_program *program) {
    return program->graph->family->subgraph_count;
}

static inline size_t program_link_count(const tarsia_program *program) {
    size_t count = 0;
    for (size_t frame = 0; frame < program_frame_count(program); frame++) {
        count += program->frames[frame].schedule.link_count;
    }
    return count;
}

// Inputs and outputs together; each has a block, from BLOCK_FIRST_USER on.
static inline size_t program_user_count(const tarsia_program *program) {
    return program->graph->inputs.count + program->graph->outputs.count;
}

// Input `index`, or after the last of them an output.
const tarsia_tensor *program_user_tensor(const tarsia_program *program, size_t index);

#endif
