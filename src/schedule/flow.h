// What the stages of scheduling share: which step writes each tensor's bytes, and which reads them
// last.
#ifndef TARSIA_SCHEDULE_FLOW_H
#define TARSIA_SCHEDULE_FLOW_H

#include "schedule/schedule.h"

enum {
    // Planning is part of every cold start, so an arena's search gets about a fifth of a
    // millisecond.
    PLANNING_EFFORT = 100000
};

// One for each tensor. All but `root` counts only for a tensor that is its own root.
struct value {
    int32_t root; // the tensor of which this one is a reshape, or itself
    int32_t block;
    size_t offset;      // in the state, the pool or a device's arena
    size_t arena_bytes; // rounded up; 0 in any other block
    int32_t writer;
    int32_t first_reader; // or TARSIA_NONE
    int32_t last_reader;  // the writer if there is none; past the last step if it is kept
    int32_t reader_count; // of steps
    bool is_kept;
    bool is_viewed;
};

struct flow {
    const struct schedule_request *request;
    const tarsia_graph *graph;
    struct schedule *schedule;
    struct value *values;
};

// Whether the node's output is its input's bytes, so that it needs no step.
bool node_is_view(const tarsia_graph *graph, int32_t node);

// Whether the node has effects that its tensors do not show, or shapes that only a run knows. It
// then stays on the host and in its order, as does one with an ordering edge.
bool node_is_serial(const tarsia_graph *graph, int32_t id);

// Chooses kernels, and joins element-wise nodes to them.
tarsia_status steps_make(const struct schedule_request *request, struct schedule *schedule,
                         tarsia_error *error);

// Puts the steps in an order with a low peak of live bytes, and traces them.
tarsia_status steps_order(struct flow *flow, tarsia_error *error);

// Marks the steps that are to have one thread.
tarsia_status branches_choose(const struct flow *flow, tarsia_error *error);

// Gives the tensors on devices their offsets, and each device its groups.
tarsia_status devices_plan(const struct flow *flow, tarsia_error *error);

// Finds the roots and their blocks, and traces the steps.
tarsia_status flow_make(const struct schedule_request *request, struct schedule *schedule,
                        struct flow *flow, tarsia_error *error);

// Sets the writers and readers, in values and in reads, for the present order of the steps.
void flow_trace(struct flow *flow);

// Whether steps may run in another order than that of their numbers.
static inline bool flow_is_concurrent(const struct flow *flow) {
    return flow->schedule->task_graph.tasks != NULL;
}

static inline struct value *value_of(const struct flow *flow, int32_t tensor) {
    return &flow->values[flow->values[tensor].root];
}

static inline const tarsia_tensor *flow_tensor(const struct flow *flow, int32_t tensor) {
    return &flow->graph->tensors[tensor].description;
}

// Whether something other than the steps up to `last_step` needs all of a step's output.
static inline bool outlives(const struct flow *flow, const struct step *step, size_t last_step) {
    const struct value *value = value_of(flow, step->outputs.ids[0]);
    return value->block != BLOCK_ARENA || value->is_viewed || step->outputs.count > 1 ||
           value->last_reader > (int32_t)last_step;
}

// Whether a band of the step reads only some rows of the input, and only in its own batch.
static inline bool reads_by_rows(const struct flow *flow, const struct step *step,
                                 const struct read *read) {
    return read->link->descriptor->input_rows != NULL &&
           extent_of(&flow_tensor(flow, read->tensor)->shape).batches == step->extent.batches;
}

// Whether each element is read only for the output element that would replace it.
static inline bool reads_in_place(const struct flow *flow, const struct step *step,
                                  const struct read *read) {
    const tarsia_tensor *input = flow_tensor(flow, read->tensor);
    const tarsia_tensor *output = flow_tensor(flow, step->outputs.ids[0]);
    return link_is_elementwise(read->link) && step->offload == NULL &&
           tarsia_type_bytes(input->type) == tarsia_type_bytes(output->type) &&
           tarsia_shape_elements(&input->shape) == tarsia_shape_elements(&output->shape);
}

#endif
