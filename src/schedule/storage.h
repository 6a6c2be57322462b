// Decides, for one grouping, which tensors share bytes and which buffers the arena has.
#ifndef TARSIA_SCHEDULE_STORAGE_H
#define TARSIA_SCHEDULE_STORAGE_H

#include "schedule/grouping.h"

// One for each tensor; it counts only for roots. A host's bytes hold its guests: the inputs of a
// concatenation, and results that are made in place.
struct home {
    int32_t host; // itself, if it is no guest
    size_t shift; // from the host's first byte

    // For a host:
    int32_t block;
    int32_t buffer;
    int32_t first_group;
    int32_t last_group;
    bool is_kept;
    bool has_parts;
    bool is_shared; // several groups read what it holds
    // The host that it may overlap if it starts `distance` bytes below; or TARSIA_NONE.
    int32_t overwrites;
    size_t distance;
};

struct storage {
    const struct flow *flow;
    struct home *homes;
    uint64_t *loads; // the estimated bytes of each group
    size_t effort;   // that is left for joining parts
};

static inline struct home *host_of(const struct storage *storage, int32_t tensor) {
    return &storage->homes[storage->homes[storage->flow->values[tensor].root].host];
}

static inline size_t shift_of(const struct storage *storage, int32_t tensor) {
    return storage->homes[storage->flow->values[tensor].root].shift;
}

static inline size_t host_bytes(const struct storage *storage, const struct home *host) {
    return tarsia_tensor_bytes(flow_tensor(storage->flow, (int32_t)(host - storage->homes)));
}

// Sets the schedule's groups, tilings, placements and buffers, but for offsets in the arena.
void storage_assign(struct storage *storage, const struct grouping *grouping);

// Lets producers write straight into the outputs of copying steps, where no group's load then
// exceeds the peak.
void join_parts(struct storage *storage, const struct grouping *grouping);

// Lets a group's output replace, or overlap, an input that dies in it.
void overwrite_input(struct storage *storage, size_t number);

// Turns a problem with the schedule's buffers and their lifetimes into one with its tasks. The
// first buffers stay the same ones.
tarsia_status arena_restate(const struct storage *storage, struct region *region,
                            tarsia_plan_problem *problem, tarsia_error *error);

// Gives the buffers their offsets. A run takes about `cycles`.
tarsia_status arena_plan(const struct storage *storage, double cycles, tarsia_error *error);

#endif
