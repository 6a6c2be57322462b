// Orders the steps for the least peak of live bytes, by dynamic programming over the sets of steps
// that have run. Only the most promising sets of each size are kept, the file's own among them, so
// the result is never worse than the file's order.
#include "base/error.h"
#include "schedule/flow.h"

enum {
    BEAM_WIDTH = 6,
    // A step runs at most this far ahead of its place in the file.
    HORIZON = 64,
};

// How a set was reached.
struct move {
    int32_t step;
    int32_t parent; // among the sets of one step fewer
};

struct progress {
    int32_t first_waiting;
    uint64_t ahead; // bit n: step first_waiting + n has run
    uint64_t live_bytes;
    uint64_t peak_bytes;
    struct move move;
};

struct beam {
    struct progress sets[BEAM_WIDTH]; // the first is the file's
    size_t count;
    size_t worst; // of the others, once the beam is full
};

struct reader {
    int32_t step;
    const struct reader *next;
};

struct orderer {
    const struct flow *flow;
    const struct reader **readers; // for each tensor, with no step twice
    int32_t *counted_by;           // for each tensor: the last count that has seen it
    int32_t count_number;
    uint64_t *needs;     // for each step
    struct beam *beams;  // two, used in turn
    struct move **moves; // for each size of set
};

static bool has_run(const struct progress *set, int32_t step) {
    const int32_t distance = step - set->first_waiting;
    return distance < 0 || (distance < HORIZON && (set->ahead >> distance & 1U) != 0);
}

// The steps within the horizon that must run before this one. The top bit stands for itself, and
// each lower bit for one step earlier.
static uint64_t needs_of(const struct schedule *schedule, int32_t number) {
    const struct step *step = &schedule->steps[number];
    uint64_t needs = 0;
    for (size_t index = 0; index < step->read_count; index++) {
        const int32_t writer = step->reads[index].writer;
        if (writer >= 0 && number - writer < HORIZON) {
            needs |= UINT64_C(1) << (HORIZON - 1 - (number - writer));
        }
    }
    return needs;
}

// Bit n: step first_waiting + n has not run, and all that it needs has.
static uint64_t ready_steps(const struct orderer *orderer, const struct progress *set) {
    const size_t left = orderer->flow->schedule->step_count - (size_t)set->first_waiting;
    const uint64_t *needs = orderer->needs + set->first_waiting;
    const uint64_t waiting = ~set->ahead;
    uint64_t ready = 0;
    for (size_t offset = 0; offset < min_size(left, HORIZON); offset++) {
        const bool is_free = (needs[offset] >> (HORIZON - 1 - offset) & waiting) == 0;
        ready |= (uint64_t)is_free << offset;
    }
    return ready & waiting;
}

static bool is_finished(const struct orderer *orderer, const struct progress *set, int32_t root) {
    const struct reader *reader = orderer->readers[root];
    while (reader != NULL && has_run(set, reader->step)) {
        reader = reader->next;
    }
    return reader == NULL && !orderer->flow->values[root].is_kept;
}

static void release(struct orderer *orderer, struct progress *set, int32_t tensor) {
    const int32_t root = orderer->flow->values[tensor].root;
    if (orderer->counted_by[root] != orderer->count_number && is_finished(orderer, set, root)) {
        set->live_bytes -= orderer->flow->values[root].arena_bytes;
    }
    orderer->counted_by[root] = orderer->count_number;
}

static struct progress advance(struct orderer *orderer, struct progress set, struct move move) {
    const struct step *step = &orderer->flow->schedule->steps[move.step];
    set.move = move;
    set.ahead |= UINT64_C(1) << (move.step - set.first_waiting);
    for (; (set.ahead & 1U) != 0; set.ahead >>= 1) {
        set.first_waiting++;
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        set.live_bytes += value_of(orderer->flow, step->outputs.ids[index])->arena_bytes;
    }
    set.peak_bytes = max_count(set.peak_bytes, set.live_bytes);
    orderer->count_number = orderer->count_number % INT32_MAX + 1;
    for (size_t index = 0; index < step->read_count; index++) {
        release(orderer, &set, step->reads[index].tensor);
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        release(orderer, &set, step->outputs.ids[index]);
    }
    return set;
}

static bool is_better(const struct progress *first, const struct progress *second) {
    if (first->peak_bytes != second->peak_bytes) {
        return first->peak_bytes < second->peak_bytes;
    }
    return first->live_bytes < second->live_bytes;
}

static bool is_same_set(const struct progress *first, const struct progress *second) {
    return first->first_waiting == second->first_waiting && first->ahead == second->ahead;
}

static size_t find_worst(const struct beam *beam) {
    size_t worst = 1;
    for (size_t index = 2; index < BEAM_WIDTH; index++) {
        worst = is_better(&beam->sets[worst], &beam->sets[index]) ? index : worst;
    }
    return worst;
}

static void offer(struct beam *beam, const struct progress *set) {
    if (beam->count == BEAM_WIDTH && !is_better(set, &beam->sets[beam->worst]) &&
        !is_same_set(set, &beam->sets[0])) {
        return;
    }
    size_t place = 0;
    while (place < beam->count && !is_same_set(set, &beam->sets[place])) {
        place++;
    }
    if (place < beam->count && !is_better(set, &beam->sets[place])) {
        return;
    }
    beam->sets[place < BEAM_WIDTH ? place : beam->worst] = *set;
    beam->count = min_size(max_size(beam->count, place + 1), BEAM_WIDTH);
    if (beam->count == BEAM_WIDTH) {
        beam->worst = find_worst(beam);
    }
}

static void extend(struct orderer *orderer, const struct beam *beam, struct beam *next) {
    next->count = 0;
    for (int32_t parent = 0; parent < (int32_t)beam->count; parent++) {
        const struct progress *set = &beam->sets[parent];
        uint64_t ready = ready_steps(orderer, set);
        for (int32_t step = set->first_waiting; ready != 0; step++, ready >>= 1) {
            if ((ready & 1U) != 0) {
                const struct progress longer = advance(orderer, *set, (struct move){step, parent});
                offer(next, &longer);
            }
        }
    }
    // Where all orders meet, what follows is a problem of its own. Its peak matters even if it is
    // the lower, since fusion may remove the other.
    if (next->count == 1) {
        next->sets[0].peak_bytes = 0;
    }
}

static bool list_dependencies(struct orderer *orderer, struct region *region) {
    const struct flow *flow = orderer->flow;
    for (int32_t number = 0; number < (int32_t)flow->schedule->step_count; number++) {
        const struct step *step = &flow->schedule->steps[number];
        orderer->needs[number] = needs_of(flow->schedule, number);
        struct reader *reader = region_allocate(region, step->read_count, sizeof(*reader));
        if (reader == NULL) {
            return false;
        }
        for (size_t index = 0; index < step->read_count; index++, reader++) {
            const struct reader **list =
                &orderer->readers[flow->values[step->reads[index].tensor].root];
            if (*list == NULL || (*list)->step != number) {
                *reader = (struct reader){number, *list};
                *list = reader;
            }
        }
    }
    return true;
}

static bool search(struct orderer *orderer, struct region *region) {
    orderer->beams[0].count = 1;
    for (size_t size = 0; size < orderer->flow->schedule->step_count; size++) {
        struct beam *next = &orderer->beams[(size + 1) % 2];
        extend(orderer, &orderer->beams[size % 2], next);
        orderer->moves[size] = region_allocate(region, next->count, sizeof(struct move));
        if (orderer->moves[size] == NULL) {
            return false;
        }
        for (size_t index = 0; index < next->count; index++) {
            orderer->moves[size][index] = next->sets[index].move;
        }
    }
    return true;
}

static bool reorder(const struct flow *flow, struct region *region) {
    struct schedule *schedule = flow->schedule;
    const size_t tensor_count = flow->graph->tensor_count;
    struct orderer orderer = {
        .flow = flow,
        .readers = region_allocate(region, tensor_count, sizeof(const struct reader *)),
        .counted_by = region_allocate(region, tensor_count, sizeof(int32_t)),
        .needs = region_allocate(region, schedule->step_count, sizeof(uint64_t)),
        .beams = region_allocate(region, 2, sizeof(struct beam)),
        .moves = region_allocate(region, schedule->step_count, sizeof(struct move *)),
    };
    const struct step *old =
        region_copy(region, schedule->steps, schedule->step_count, sizeof(struct step));
    if (orderer.readers == NULL || orderer.counted_by == NULL || orderer.needs == NULL ||
        orderer.beams == NULL || orderer.moves == NULL || old == NULL ||
        !list_dependencies(&orderer, region) || !search(&orderer, region)) {
        return false;
    }
    int32_t set = 0;
    for (size_t size = schedule->step_count; size > 0; size--) {
        const struct move move = orderer.moves[size - 1][set];
        schedule->steps[size - 1] = old[move.step];
        set = move.parent;
    }
    return true;
}

// Whether each step reads the one before, which leaves no choice.
static bool is_chain(const struct schedule *schedule) {
    for (size_t number = 1; number < schedule->step_count; number++) {
        if ((needs_of(schedule, (int32_t)number) >> (HORIZON - 2) & 1U) == 0) {
            return false;
        }
    }
    return true;
}

tarsia_status steps_order(struct flow *flow, tarsia_error *error) {
    if (flow->request->fusion == TARSIA_FUSION_NONE || flow->schedule->is_ordered ||
        flow->schedule->has_offloads || flow->graph->ordering_count != 0 ||
        is_chain(flow->schedule)) {
        return TARSIA_OK;
    }
    struct region region = region_make(&flow->request->temporary->allocator);
    const bool done = reorder(flow, &region);
    region_release(&region);
    flow_trace(flow);
    return done ? TARSIA_OK : FAIL_OUT_OF_MEMORY(error);
}
