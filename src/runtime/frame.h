// What changes while one graph of a program runs: its addresses, and its dynamic tensors. Frames
// are made with the program, so that its stated memory includes them, but only its session uses
// them.
#ifndef TARSIA_RUNTIME_FRAME_H
#define TARSIA_RUNTIME_FRAME_H

#include "runtime/pool.h"
#include "schedule/schedule.h"

struct dynamic_kernel;

// Where a callee's result goes: into `value`, or else to `address`. With neither it is dropped.
struct sink {
    struct dynamic_value *value;
    void *address;
};

struct frame {
    tarsia_session *session;
    const tarsia_program *program;
    const tarsia_graph *graph;
    struct schedule schedule;
    unsigned char **blocks;         // indexed by enum block; NULL while one is unbound, or empty
    const void **packed;            // for each link
    tarsia_step_time *times;        // for each step, if profiled
    tarsia_step_time *thread_times; // then also for each thread and group
    uint64_t origin;                // the clock at the start of the run
    // These describe the current node, and have room for any.
    struct operand *operands; // with the parallel executor each thread's, as for the images
    tarsia_shape *shapes;
    struct sink *sinks;
    struct dynamic_value *spares; // a loop's second set of values
    struct image *images;         // each thread's are `image_stride` apart
    size_t image_stride;

    struct dynamic_value *values;    // for each tensor in BLOCK_POOL, by its offset
    struct dynamic_kernel **kernels; // for each link, once it has been prepared
};

// Allocates the arrays, from the graph's region, once the frame has its schedule.
tarsia_status frame_equip(struct frame *frame, tarsia_graph *graph, bool is_profiled,
                          tarsia_error *error);

// Gives back whatever it has of the session's pool.
void frame_release(struct frame *frame);

// Not NULL, even for an empty tensor, once every block is bound.
void *frame_address(const struct frame *frame, int32_t tensor);

// With the present shape of a dynamic tensor.
struct operand frame_operand(const struct frame *frame, int32_t tensor);

// NULL unless the tensor is dynamic.
static inline struct dynamic_value *frame_value(const struct frame *frame, int32_t tensor) {
    const struct placement *placement = &frame->schedule.placements[tensor];
    return placement->block == BLOCK_POOL ? &frame->values[placement->offset] : NULL;
}

struct sink frame_sink(const struct frame *frame, int32_t tensor);

// Copies a tensor of the sink's type. An address has room for it.
tarsia_status sink_store(struct pool *pool, struct sink sink, struct operand source,
                         tarsia_error *error);

// Describes a node in a thread's frame->operands.
struct operator_call frame_node_call(const struct frame *frame, int32_t id, size_t thread);

// Runs the steps, and leaves each output that is not dynamic in its block.
tarsia_status frame_run(struct frame *frame, tarsia_error *error);

// The two kinds of step that are not planned ahead. `scratch` is the step's.
tarsia_status run_dynamic_node(struct frame *frame, const struct link *link, tarsia_error *error);
tarsia_status run_control_node(struct frame *frame, int32_t node, unsigned char *scratch,
                               tarsia_error *error);

void dynamic_kernel_release(struct dynamic_kernel *kernel);

// What a control node needs of its graph's arena, once its callees are scheduled.
size_t control_scratch_bytes(const tarsia_program *program, const tarsia_graph *graph, int32_t id);

#endif
