// Turns a simplified graph into steps and groups of steps, and gives every tensor its place.
// docs/memory.md describes the method.
#ifndef TARSIA_SCHEDULE_SCHEDULE_H
#define TARSIA_SCHEDULE_SCHEDULE_H

#include "backends/backend.h"
#include "graph/graph.h"
#include "schedule/offload.h"
#include "schedule/partition.h"
#include "schedule/tasks.h"
#include "tarsia/program.h"

enum {
    // Bounds the search, and the state of a run, which is on the stack.
    MOST_GROUP_STEPS = 64
};

// The blocks of memory that a session has. Input i is BLOCK_FIRST_USER + i, and the outputs follow.
enum block {
    BLOCK_DEVICE = -5, // in the arena of the tensor's device
    BLOCK_POOL = -4,   // a dynamic tensor
    BLOCK_TILE = -3,   // in its step's scratch
    BLOCK_LINES = -2,  // in its group's scratch
    BLOCK_NONE = -1,   // a constant, or not stored at all
    BLOCK_ARENA,
    BLOCK_STATE,
    BLOCK_FIRST_USER,
};

struct placement {
    tarsia_storage storage;
    int32_t block;
    int32_t buffer; // of the arena, or TARSIA_NONE
    int32_t group;  // that computes it, or TARSIA_NONE
    // In BLOCK_LINES: the rows held, or 0 for just the band that was last computed.
    int32_t ring_rows;
    int32_t last_step; // in BLOCK_POOL: after which it is released, or TARSIA_NONE
    // In BLOCK_TILE this is the tile's number, from 1; 0 stands for the step's own output. In
    // BLOCK_POOL it numbers the dynamic tensors.
    size_t offset;
    size_t batch_stride;
    size_t row_stride;
    size_t pixel_stride; // in BLOCK_TILE, of one channel
};

// One node of a step.
struct link {
    int32_t node;
    const struct operator_descriptor *descriptor;
    const struct operator_call *call; // with the values of constants only
    struct kernel kernel;
};

// An input of a link that is neither a constant nor computed in the same step.
struct read {
    const struct link *link;
    size_t input;
    int32_t tensor;
    int32_t writer; // the step that computes its bytes, or TARSIA_NONE
};

// How a step's output is cut: into bands, each band among threads, and each share into tiles.
struct tiling {
    int32_t band_rows;
    struct partition shares;
    struct extent tile;
    size_t block_pixels;
    // A thread's scratch holds the main kernel's, and then the tiles.
    size_t tiles_offset;
    size_t tile_stride;
    size_t scratch_stride;
    size_t scratch_copies;
};

// A kernel and the element-wise kernels around it, which all have outputs of one shape.
struct step {
    tarsia_step description;
    const struct link *links; // as many as the description has nodes
    const struct link *main;
    struct read *reads; // latest writer first
    size_t read_count;
    tarsia_id_list outputs;
    struct extent extent; // of the first output
    size_t tile_count;
    size_t tile_element_bytes;
    bool has_bands; // it may run in a group, some rows at a time
    // It has effects that no tensor shows, so such steps keep their order under every executor.
    bool is_serial;
    bool has_one_thread;     // since others run beside it
    struct offload *offload; // NULL unless a plug-in runs it

    // The rest depends on the grouping.
    struct tiling tiling;
    size_t scratch_offset; // in its group's scratch
    bool is_sink;          // all of its output is wanted, whatever its group reads
    bool is_idle;          // it copies, and every input is in place already
};

struct group {
    tarsia_group description;
    bool is_banded; // otherwise its one step computes its whole output at once
    // Of the last step's output: a part for each thread with private bands, and otherwise one.
    struct partition parts;
    size_t scratch_offset; // in the arena
    size_t scratch_stride; // from one part's scratch to the next
};

struct schedule {
    struct link *links;
    size_t link_count;
    struct step *steps;
    size_t step_count;
    struct group *groups;
    size_t group_count;
    struct placement *placements; // one per tensor
    tarsia_arena_buffer *buffers;
    size_t buffer_count;
    size_t arena_bytes;
    size_t lower_bound_bytes;
    bool optimal;
    size_t peak_step;
    size_t dynamic_count;
    bool is_ordered; // some step uses state, so the steps keep their order
    bool has_offloads;
    struct device *devices;
    size_t device_count;
    struct task_graph task_graph;
    uint64_t planning_nanoseconds;
};

struct schedule_request {
    tarsia_graph *graph; // not changed, but its region holds the schedule
    struct target target;
    const struct backend *const *backends; // in order of preference; the last takes every node
    tarsia_fusion fusion;
    tarsia_memory_goal goal;
    size_t arena_budget;
    struct region *temporary;
    const struct roster *roster; // if the graph has been placed
    tarsia_executor executor;
};

tarsia_status schedule_build(const struct schedule_request *request, struct schedule *schedule,
                             tarsia_error *error);

// The most activation bytes live at once if the nodes of a verified graph run one at a time in
// order, with no views and nothing in place: the yardstick for our arenas.
tarsia_status layerwise_bound(const tarsia_graph *graph, struct region *temporary, size_t *bytes,
                              tarsia_error *error);

static inline bool link_is_elementwise(const struct link *link) {
    return (link->descriptor->traits & OPERATOR_ELEMENTWISE) != 0;
}

// Its bands and tiles had better start at multiples of this.
static inline int32_t step_row_unit(const struct step *step) {
    return step->main->kernel.pairs_rows ? 2 : 1;
}

static inline size_t group_last_step(const struct group *group) {
    return group->description.first_step + group->description.step_count - 1;
}

#endif
