// The order among groups that the dataflow and parallel executors keep, and the arena relies on.
// Each group is a task in a stream. A stream runs its tasks one at a time, in the order of their
// numbers, and each also waits for some of other streams.
#ifndef TARSIA_SCHEDULE_TASKS_H
#define TARSIA_SCHEDULE_TASKS_H

#include "tarsia/placement.h"
#include "tarsia/plan.h"

enum {
    MOST_HOST_STREAMS = 32,
    MOST_STREAMS = MOST_HOST_STREAMS + TARSIA_MAX_BACKENDS,
};

struct task {
    tarsia_plan_list waits; // for tasks of other streams
    uint32_t stream;
    uint32_t next;     // in its stream, or the number of groups
    bool reads_former; // of its stream, whose results are then in the same core's cache
    // It needs all the host's threads, or what only one task may use at a time.
    bool is_exclusive;
    bool is_awaited; // by a task of another stream
};

// The host's streams come first, and then one for each device.
struct task_graph {
    struct task *tasks; // NULL if the groups run in order
    size_t *waits;      // holds all their lists, until they are kept
    uint32_t *heads;    // each stream's first task
    size_t host_streams;
    size_t stream_count;
};

struct flow;
struct grouping;
struct region;
struct schedule;

// Makes temporary room for the tasks of any grouping.
tarsia_status tasks_reserve(const struct flow *flow, tarsia_error *error);

// For the schedule's groups, which are those of `grouping`.
tarsia_status tasks_assign(const struct flow *flow, const struct grouping *grouping,
                           tarsia_error *error);

// Goes back to the linear order.
void tasks_drop(struct schedule *schedule);

// Moves them to a lasting region. False when out of memory.
bool tasks_keep(struct schedule *schedule, struct region *region);

#endif
