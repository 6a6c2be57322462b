// What LiteRT-Micro puts in the head of its arena for a model, and how it lays that out.
#ifndef TARSIA_FORMATS_TFLITE_MICRO_ARENA_H
#define TARSIA_FORMATS_TFLITE_MICRO_ARENA_H

#include "base/region.h"
#include "formats/flatbuffer.h"
#include "tarsia/model.h"

enum {
    // Of every offset and size.
    MICRO_ALIGNMENT = 16,
    // That one reference kernel asks for.
    MICRO_MOST_SCRATCH_BUFFERS = 4,
};

// In place of an offset: the runtime chooses it.
#define MICRO_UNPLACED UINT64_MAX

// From `begin` up to but not including `end`, by the runtime's own clock plus one.
struct micro_span {
    uint64_t begin;
    uint64_t end;
};

enum micro_kind {
    MICRO_TENSOR,
    MICRO_UNSIZED_TENSOR, // its kernel may give it a larger shape than the file states
    MICRO_SCRATCH,
};

struct micro_buffer {
    enum micro_kind kind;
    size_t source; // the number of the tensor, or of the scratch's operator, over all subgraphs
    uint64_t bytes;
    struct micro_span life;
};

struct micro_arena {
    // In the runtime's order, which settles its ties: tensors, then scratch.
    struct micro_buffer *buffers;
    size_t buffer_count;
    // When each custom operator runs.
    struct micro_span *custom_spans;
    size_t custom_count;
    // Over all subgraphs, constants included.
    size_t tensor_count;
    size_t subgraph_count;
};

static inline bool micro_spans_meet(struct micro_span first, struct micro_span second) {
    return first.begin < second.end && second.begin < first.end;
}

// ---- micro_arena.c ----

// `model` is a .tflite one.
tarsia_status micro_read_arena(const tarsia_model *model, struct region *region,
                               struct micro_arena *arena, tarsia_error *error);

// ---- micro_sizes.c ----

// By the shape and type in the file; saturates. 0 for a type that the runtime has no size for.
size_t micro_tensor_bytes(struct flatbuffer_table tensor);

bool micro_knows_type(struct flatbuffer_table tensor);

// The sizes in the order they are asked for. Any may be 0.
struct micro_scratch {
    size_t bytes[MICRO_MOST_SCRATCH_BUFFERS];
};

// What the reference kernel asks for. `tensors` are those of the operator's subgraph.
struct micro_scratch micro_operator_scratch(int32_t code, struct flatbuffer_table node,
                                            struct flatbuffer_vector tensors);

// ---- micro_greedy.c ----

// Replaces each MICRO_UNPLACED with the offset that the runtime would choose, and gives the size
// of the whole. False if out of memory.
bool micro_lay_out(const struct micro_buffer *buffers, size_t count, struct region *region,
                   uint64_t *offsets, uint64_t *arena_bytes);

#endif
