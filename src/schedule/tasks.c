// Deals the groups, in order, to the stream in which each could start first. More streams leave a
// run more freedom, and keep more tensors alive.
#include "schedule/tasks.h"

#include <math.h>

#include "base/error.h"
#include "schedule/grouping.h"

enum {
    // With spare streams, a thread that is ahead finds work, though estimates are rough.
    STREAMS_PER_THREAD = 2,
    // A chain of tasks starts only when all that came this many chains earlier has ended. Otherwise
    // all the results of a wide graph might be alive at once.
    LEAD_CHAINS_PER_STREAM = 3,
    // Planning for streams compares the live tensors in pairs. With more, steps keep their order.
    MOST_LIVE_TENSORS = 1024,
};

struct dealer {
    const struct schedule *schedule;
    struct task_graph *graph;
    double *finish; // of each task, in cycles
    size_t *next_wait;
    int32_t last_serial;
    int32_t tails[MOST_STREAMS]; // each stream's latest task
    // The latest of each stream that the present task depends on.
    int32_t needs[MOST_STREAMS];
    int32_t *chain_starts;
    size_t chain_count;
    int32_t settled_count;         // the tasks that a new chain must follow
    int32_t settled[MOST_STREAMS]; // each stream's latest of those
};

// Otherwise any order takes the same time, and the linear one the least memory.
static bool has_choice(const struct flow *flow) {
    const struct schedule *schedule = flow->schedule;
    bool has_branches = false;
    for (size_t step = 0; step < schedule->step_count; step++) {
        has_branches |= schedule->steps[step].has_one_thread;
    }
    return flow->request->executor != TARSIA_EXECUTOR_LINEAR &&
           (has_branches || schedule->has_offloads);
}

// `deaths` has a zero for each step, and one more.
static bool is_crowded(const struct flow *flow, uint32_t *deaths) {
    size_t live = 0;
    for (size_t step = 0; step < flow->schedule->step_count && live <= MOST_LIVE_TENSORS; step++) {
        const tarsia_id_list outputs = flow->schedule->steps[step].outputs;
        for (size_t index = 0; index < outputs.count; index++) {
            const struct value *value = value_of(flow, outputs.ids[index]);
            live += value->arena_bytes != 0;
            deaths[value->last_reader] += value->arena_bytes != 0;
        }
        live -= deaths[step];
    }
    return live > MOST_LIVE_TENSORS;
}

static size_t count_host_streams(const struct flow *flow) {
    const size_t threads = flow->request->executor == TARSIA_EXECUTOR_PARALLEL
                               ? flow->request->target.thread_count
                               : 1;
    return min_size(threads * STREAMS_PER_THREAD, MOST_HOST_STREAMS);
}

tarsia_status tasks_reserve(const struct flow *flow, tarsia_error *error) {
    struct schedule *schedule = flow->schedule;
    struct task_graph *graph = &schedule->task_graph;
    struct region *region = flow->request->temporary;
    if (!has_choice(flow)) {
        return TARSIA_OK;
    }
    uint32_t *deaths = region_allocate(region, schedule->step_count + 1, sizeof(*deaths));
    if (deaths == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    if (is_crowded(flow, deaths)) {
        tasks_drop(schedule);
        return TARSIA_OK;
    }
    graph->host_streams = count_host_streams(flow);
    graph->stream_count = graph->host_streams + schedule->device_count;
    graph->tasks = region_allocate(region, schedule->step_count, sizeof(*graph->tasks));
    graph->waits =
        region_allocate(region, schedule->step_count, graph->stream_count * sizeof(*graph->waits));
    graph->heads = region_allocate(region, graph->stream_count, sizeof(*graph->heads));
    return graph->tasks == NULL || graph->waits == NULL || graph->heads == NULL
               ? FAIL_OUT_OF_MEMORY(error)
               : TARSIA_OK;
}

static void need(struct dealer *dealer, int32_t task) {
    if (task != TARSIA_NONE) {
        int32_t *latest = &dealer->needs[dealer->graph->tasks[task].stream];
        *latest = (int32_t)max_int(*latest, task);
    }
}

static void find_needs(struct dealer *dealer, int32_t number) {
    const struct group *group = &dealer->schedule->groups[number];
    const struct step *steps = dealer->schedule->steps;
    const size_t first = group->description.first_step;
    for (size_t stream = 0; stream < dealer->graph->stream_count; stream++) {
        dealer->needs[stream] = TARSIA_NONE;
    }
    for (size_t step = first; step <= group_last_step(group); step++) {
        for (size_t index = 0; index < steps[step].read_count; index++) {
            const int32_t writer = steps[step].reads[index].writer;
            if (writer != TARSIA_NONE && (size_t)writer < first) {
                need(dealer, (int32_t)steps[writer].description.group);
            }
        }
        if (steps[step].is_serial && dealer->last_serial != number) {
            need(dealer, dealer->last_serial);
            dealer->last_serial = number;
        }
    }
}

static double finish_of(const struct dealer *dealer, int32_t task) {
    return task == TARSIA_NONE ? 0 : dealer->finish[task];
}

static bool continues(const struct dealer *dealer, size_t stream) {
    return dealer->tails[stream] != TARSIA_NONE && dealer->tails[stream] == dealer->needs[stream];
}

static size_t choose_host_stream(const struct dealer *dealer, double ready) {
    size_t chosen = 0;
    double earliest = INFINITY;
    for (size_t stream = 0; stream < dealer->graph->host_streams; stream++) {
        const double start = fmax(ready, finish_of(dealer, dealer->tails[stream]));
        const bool is_nearer = continues(dealer, stream) && !continues(dealer, chosen);
        if (start < earliest || (start == earliest && is_nearer)) {
            earliest = start;
            chosen = stream;
        }
    }
    return chosen;
}

static size_t choose_stream(const struct dealer *dealer, const struct step *step, bool is_exclusive,
                            double ready) {
    if (step->offload != NULL) {
        return dealer->graph->host_streams +
               (size_t)(step->offload->device - dealer->schedule->devices);
    }
    // Such tasks take turns anyway, and in one stream they share the most memory.
    return is_exclusive && !dealer->schedule->has_offloads ? 0 : choose_host_stream(dealer, ready);
}

static void start_chain(struct dealer *dealer, int32_t number) {
    const size_t lead = LEAD_CHAINS_PER_STREAM * dealer->graph->stream_count;
    dealer->chain_starts[dealer->chain_count++] = number;
    const int32_t end =
        dealer->chain_count > lead ? dealer->chain_starts[dealer->chain_count - lead] : 0;
    for (; dealer->settled_count < end; dealer->settled_count++) {
        dealer->settled[dealer->graph->tasks[dealer->settled_count].stream] = dealer->settled_count;
    }
    for (size_t stream = 0; stream < dealer->graph->stream_count; stream++) {
        need(dealer, dealer->settled[stream]);
    }
}

static void deal(struct dealer *dealer, int32_t number, double cycles) {
    const struct group *group = &dealer->schedule->groups[number];
    const struct step *first = &dealer->schedule->steps[group->description.first_step];
    struct task_graph *graph = dealer->graph;
    struct task *task = &graph->tasks[number];
    find_needs(dealer, number);
    double ready = 0;
    for (size_t stream = 0; stream < graph->stream_count; stream++) {
        ready = fmax(ready, finish_of(dealer, dealer->needs[stream]));
    }
    const bool is_exclusive = group->description.threads > 1 ||
                              (first->is_serial && first->main->kernel.run_window == NULL);
    const size_t own = choose_stream(dealer, first, is_exclusive, ready);
    *task = (struct task){{dealer->next_wait, 0},
                          (uint32_t)own,
                          (uint32_t)dealer->schedule->group_count,
                          continues(dealer, own),
                          .is_exclusive = is_exclusive};
    if (!task->reads_former) {
        start_chain(dealer, number);
    }
    for (size_t stream = 0; stream < graph->stream_count; stream++) {
        if (stream != own && dealer->needs[stream] != TARSIA_NONE) {
            *dealer->next_wait++ = (size_t)dealer->needs[stream];
            task->waits.count++;
            graph->tasks[dealer->needs[stream]].is_awaited = true;
        }
    }
    const int32_t former = dealer->tails[own];
    *(former == TARSIA_NONE ? &graph->heads[own] : &graph->tasks[former].next) = (uint32_t)number;
    dealer->finish[number] = fmax(ready, finish_of(dealer, former)) + cycles;
    dealer->tails[own] = number;
}

tarsia_status tasks_assign(const struct flow *flow, const struct grouping *grouping,
                           tarsia_error *error) {
    struct task_graph *graph = &flow->schedule->task_graph;
    if (graph->tasks == NULL) {
        return TARSIA_OK;
    }
    struct region region = region_make(&flow->request->temporary->allocator);
    struct dealer dealer = {flow->schedule, graph,
                            region_allocate(&region, grouping->count, sizeof(double)), graph->waits,
                            .last_serial = TARSIA_NONE};
    dealer.chain_starts = region_allocate(&region, grouping->count, sizeof(int32_t));
    if (dealer.finish == NULL || dealer.chain_starts == NULL) {
        region_release(&region);
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t stream = 0; stream < graph->stream_count; stream++) {
        dealer.tails[stream] = TARSIA_NONE;
        dealer.settled[stream] = TARSIA_NONE;
        graph->heads[stream] = (uint32_t)grouping->count;
    }
    for (size_t number = 0; number < grouping->count; number++) {
        deal(&dealer, (int32_t)number, grouping->choices[number].cycles);
    }
    region_release(&region);
    return TARSIA_OK;
}

void tasks_drop(struct schedule *schedule) {
    schedule->task_graph = (struct task_graph){0};
    for (size_t step = 0; step < schedule->step_count; step++) {
        schedule->steps[step].has_one_thread = false;
    }
}

bool tasks_keep(struct schedule *schedule, struct region *region) {
    struct task_graph *graph = &schedule->task_graph;
    if (graph->tasks == NULL) {
        return true;
    }
    graph->tasks = region_copy(region, graph->tasks, schedule->group_count, sizeof(*graph->tasks));
    graph->heads = region_copy(region, graph->heads, graph->stream_count, sizeof(*graph->heads));
    graph->waits = NULL;
    bool is_kept = graph->tasks != NULL && graph->heads != NULL;
    for (size_t number = 0; is_kept && number < schedule->group_count; number++) {
        tarsia_plan_list *waits = &graph->tasks[number].waits;
        waits->items = region_copy(region, waits->items, waits->count, sizeof(size_t));
        is_kept = waits->items != NULL;
    }
    return is_kept;
}
