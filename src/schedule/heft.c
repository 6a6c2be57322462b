// Places nodes by their measured times: Heterogeneous Earliest Finish Time. Nodes are ranked by
// their longest way to the end, and each in turn goes where it would finish first.
//
// Alone, that never pays for a transfer that only later nodes gain from. So a second pass adds to
// each choice the least that could follow it, which is exact on a chain. These two are simulated
// beside each backend on its own, and the quickest is improved by moving runs of nodes.
#include <math.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/sort.h"
#include "schedule/place.h"

enum {
    // Simulated nodes: some tens of milliseconds.
    IMPROVING_EFFORT = 1000 * 1000,
    LONGEST_MOVE = 16,
};

// A smaller gain is rounding, and the order of preference then stands.
static const double least_gain = 1e-9;

// One for each node. Times are in nanoseconds.
struct task {
    double time[TARSIA_MAX_BACKENDS];  // infinite where it cannot run
    double later[TARSIA_MAX_BACKENDS]; // the least that the way from there to the end takes
    double rank;
    uint8_t backend;
    uint8_t best;
};

// One for each tensor.
struct parcel {
    double upload[TARSIA_MAX_BACKENDS];
    double download[TARSIA_MAX_BACKENDS];
    double arrival[PLACE_COUNT]; // negative if it has not been brought there
    size_t home;                 // the backend that computed it
};

struct heft {
    const tarsia_graph *graph;
    const struct roster *roster;
    struct task *tasks;
    struct parcel *parcels;
    int32_t *order; // the nodes that are there, by rank
    size_t count;
    size_t places[TARSIA_MAX_BACKENDS];
    size_t workers[TARSIA_MAX_BACKENDS]; // backends with the same one take turns
    double free_at[PLACE_COUNT];         // for each worker
    double best_time;
    size_t effort;
};

// ---- Times ----

// A backend with no times for the operator gets the node only if no other has any.
static void estimate_task(const struct heft *heft, int32_t node, unsigned options) {
    const struct roster *roster = heft->roster;
    const bool is_view = (heft->graph->nodes[node].descriptor->traits & OPERATOR_VIEW) != 0;
    const double size = node_cost_size(heft->graph, node);
    struct task *task = &heft->tasks[node];
    bool has_time = false;
    for (size_t backend = 0; backend < roster->count; backend++) {
        const struct cost_key key =
            node_cost_key(roster->backends[backend].name, heft->graph, node);
        const double time = is_view ? 0 : costs_estimate(&roster->costs, key, size);
        const bool is_known = (options >> backend & 1U) != 0 && time >= 0;
        task->time[backend] = is_known ? time : INFINITY;
        has_time |= is_known;
    }
    if (!has_time) {
        task->time[first_backend(options)] = 0;
    }
}

static void estimate_parcel(const struct heft *heft, int32_t id) {
    const tarsia_tensor *tensor = &heft->graph->tensors[id].description;
    const double bytes = (double)tarsia_tensor_bytes(tensor);
    for (size_t backend = 0; backend < heft->roster->count; backend++) {
        struct cost_key key = {heft->roster->backends[backend].name, operator_upload.name,
                               tarsia_type_name(tensor->type)};
        if (heft->places[backend] != 0) {
            heft->parcels[id].upload[backend] =
                fmax(costs_estimate(&heft->roster->costs, key, bytes), 0);
            key.operator_name = operator_download.name;
            heft->parcels[id].download[backend] =
                fmax(costs_estimate(&heft->roster->costs, key, bytes), 0);
        }
    }
}

static double transfer_time(const struct heft *heft, int32_t tensor, size_t from, size_t to) {
    const struct parcel *parcel = &heft->parcels[tensor];
    return heft->places[from] == heft->places[to] ? 0 : parcel->download[from] + parcel->upload[to];
}

static double finite_mean(const double *times, size_t count) {
    double sum = 0;
    double terms = 0;
    for (size_t index = 0; index < count; index++) {
        sum += isfinite(times[index]) ? times[index] : 0;
        terms += isfinite(times[index]) ? 1 : 0;
    }
    return sum / terms;
}

// ---- Ranks, from the last node to the first ----

static void look_at_reader(const struct heft *heft, struct task *task, int32_t tensor,
                           const struct task *reader) {
    const size_t count = heft->roster->count;
    double transfers = 0;
    for (size_t from = 0; from < count; from++) {
        double least = INFINITY;
        for (size_t to = 0; to < count; to++) {
            const double transfer = transfer_time(heft, tensor, from, to);
            least = fmin(least, transfer + reader->time[to] + reader->later[to]);
            transfers += transfer;
        }
        task->later[from] = fmax(task->later[from], least);
    }
    task->rank = fmax(task->rank, transfers / (double)(count * count) + reader->rank);
}

static void rank_task(const struct heft *heft, int32_t node) {
    const tarsia_id_list outputs = heft->graph->nodes[node].description.outputs;
    struct task *task = &heft->tasks[node];
    struct task caller = {0};
    for (size_t backend = 0; backend < heft->roster->count; backend++) {
        caller.time[backend] = backend == heft->roster->host ? 0 : INFINITY;
    }
    for (size_t index = 0; index < outputs.count; index++) {
        const struct graph_tensor *tensor = &heft->graph->tensors[outputs.ids[index]];
        for (const struct tensor_use *use = tensor->uses; use != NULL; use = use->next) {
            look_at_reader(heft, task, outputs.ids[index], &heft->tasks[use->node]);
        }
        if (tensor->is_output || tensor->is_kept) {
            look_at_reader(heft, task, outputs.ids[index], &caller);
        }
    }
    task->rank += finite_mean(task->time, heft->roster->count);
}

// No node ranks below its readers and the sort is stable, so the order stays valid.
static bool sort_by_rank(struct heft *heft, struct region *region) {
    struct keyed *entries = keyed_allocate(region, heft->count);
    if (entries == NULL) {
        return false;
    }
    for (size_t index = 0; index < heft->count; index++) {
        const double rank = fmin(heft->tasks[heft->order[index]].rank, (double)INT64_MAX);
        entries[index] = (struct keyed){~(uint64_t)rank, (uint32_t)heft->order[index]};
    }
    keyed_sort(entries, heft->count);
    for (size_t index = 0; index < heft->count; index++) {
        heft->order[index] = (int32_t)entries[index].index;
    }
    return true;
}

// ---- Simulating a run ----

// A download follows its producer at once. It holds up others only if they have the same worker.
static double bring_to_host(const struct heft *heft, const struct parcel *parcel, double *start) {
    if (parcel->arrival[0] >= 0) {
        return parcel->arrival[0];
    }
    const double download = parcel->download[parcel->home];
    const double made = parcel->arrival[heft->places[parcel->home]];
    return (heft->workers[parcel->home] == 0 ? fmax(made, *start) : made) + download;
}

// Moves `start` on to when the backend has the tensor.
static void bring(const struct heft *heft, int32_t tensor, size_t backend, bool commits,
                  double *start) {
    struct parcel *parcel = &heft->parcels[tensor];
    const size_t place = heft->places[backend];
    if (parcel->arrival[place] >= 0) {
        *start = fmax(*start, parcel->arrival[place]);
        return;
    }
    const double on_host = bring_to_host(heft, parcel, start);
    *start = fmax(*start, on_host) + parcel->upload[backend];
    if (commits) {
        parcel->arrival[place] = *start;
        parcel->arrival[0] = on_host;
    }
}

static void make_parcel(struct parcel *parcel, size_t backend, size_t place, double time) {
    parcel->home = backend;
    for (size_t other = 0; other < PLACE_COUNT; other++) {
        parcel->arrival[other] = other == place ? time : -1;
    }
}

static double finish_time(struct heft *heft, int32_t node, size_t backend, bool commits) {
    const tarsia_node *description = &heft->graph->nodes[node].description;
    double time = heft->free_at[heft->workers[backend]];
    for (size_t index = 0; index < description->inputs.count; index++) {
        const int32_t input = description->inputs.ids[index];
        if (input != TARSIA_NONE && tensor_known_value(&heft->graph->tensors[input]) == NULL) {
            bring(heft, input, backend, commits, &time);
        }
    }
    time += heft->tasks[node].time[backend];
    for (size_t index = 0; commits && index < description->outputs.count; index++) {
        make_parcel(&heft->parcels[description->outputs.ids[index]], backend, heft->places[backend],
                    time);
        heft->free_at[heft->workers[backend]] = time;
    }
    return time;
}

enum policy {
    KEEP_BACKENDS,
    FINISH_FIRST,
    LOOK_AHEAD,
};

static uint8_t choose(struct heft *heft, int32_t node, enum policy policy) {
    const struct task *task = &heft->tasks[node];
    size_t chosen = 0;
    double least = INFINITY;
    for (size_t backend = 0; backend < heft->roster->count; backend++) {
        const double time = finish_time(heft, node, backend, false) +
                            (policy == LOOK_AHEAD ? task->later[backend] : 0);
        if (time < least) {
            least = time;
            chosen = backend;
        }
    }
    return (uint8_t)chosen;
}

// Gives the time of the whole run.
static double simulate(struct heft *heft, enum policy policy) {
    const tarsia_graph *graph = heft->graph;
    const size_t host = heft->roster->host;
    memset(heft->free_at, 0, sizeof(heft->free_at));
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        if (graph->tensors[id].producer == TARSIA_NONE) {
            make_parcel(&heft->parcels[id], host, 0, 0);
        }
    }
    double end = 0;
    for (size_t index = 0; index < heft->count; index++) {
        struct task *task = &heft->tasks[heft->order[index]];
        if (policy != KEEP_BACKENDS) {
            task->backend = choose(heft, heft->order[index], policy);
        }
        end = fmax(end, finish_time(heft, heft->order[index], task->backend, true));
    }
    double delivered = heft->free_at[0];
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        if (graph->tensors[id].is_output || graph->tensors[id].is_kept) {
            bring(heft, id, host, true, &delivered);
        }
    }
    heft->effort += heft->count;
    return fmax(end, delivered);
}

// ---- The search ----

// Keeps the placement if it is the quickest so far.
static bool try_placement(struct heft *heft, enum policy policy) {
    const double time = simulate(heft, policy);
    const bool is_better = time < heft->best_time * (1 - least_gain);
    heft->best_time = is_better ? time : heft->best_time;
    for (size_t index = 0; is_better && index < heft->count; index++) {
        heft->tasks[heft->order[index]].best = heft->tasks[heft->order[index]].backend;
    }
    return is_better;
}

static void return_to_best(const struct heft *heft) {
    for (size_t index = 0; index < heft->count; index++) {
        heft->tasks[heft->order[index]].backend = heft->tasks[heft->order[index]].best;
    }
}

static void try_one_backend(struct heft *heft, size_t backend) {
    for (size_t index = 0; index < heft->count; index++) {
        struct task *task = &heft->tasks[heft->order[index]];
        size_t chosen = backend;
        for (size_t other = 0; !isfinite(task->time[chosen]); other++) {
            chosen = other;
        }
        task->backend = (uint8_t)chosen;
    }
    try_placement(heft, KEEP_BACKENDS);
}

// Moves a node, and then ever more of those that follow it in a chain, until that gains.
static bool try_moving(struct heft *heft, int32_t node, size_t backend) {
    const tarsia_graph *graph = heft->graph;
    bool has_gained = false;
    for (size_t length = 0;
         length < LONGEST_MOVE && !has_gained && isfinite(heft->tasks[node].time[backend]);
         length++) {
        heft->tasks[node].backend = (uint8_t)backend;
        has_gained = try_placement(heft, KEEP_BACKENDS);
        const struct tensor_use *use =
            graph->tensors[graph->nodes[node].description.outputs.ids[0]].uses;
        if (use == NULL) {
            break;
        }
        node = use->node;
    }
    return_to_best(heft);
    return has_gained;
}

static void search(struct heft *heft) {
    const size_t backends = heft->roster->count;
    for (size_t backend = 0; backend < backends; backend++) {
        try_one_backend(heft, backend);
    }
    try_placement(heft, FINISH_FIRST);
    try_placement(heft, LOOK_AHEAD);
    return_to_best(heft);
    const size_t moves = heft->count * backends;
    for (size_t move = 0, misses = 0; misses < moves && heft->effort < IMPROVING_EFFORT; move++) {
        const int32_t node = heft->order[move % moves / backends];
        const size_t backend = move % backends;
        const bool gains = heft->tasks[node].best != backend && try_moving(heft, node, backend);
        misses = gains ? 0 : misses + 1;
    }
}

static void describe_backends(struct heft *heft, tarsia_executor executor) {
    for (size_t backend = 0; backend < heft->roster->count; backend++) {
        const struct plugin *plugin = heft->roster->backends[backend].plugin;
        const bool has_memory = plugin != NULL && plugin_has_memory(plugin);
        const bool queues = has_memory && plugin->calls.finish != NULL;
        const bool works_alone = (executor == TARSIA_EXECUTOR_PARALLEL && plugin != NULL) ||
                                 (executor == TARSIA_EXECUTOR_DATAFLOW && queues);
        heft->places[backend] = has_memory ? 1 + backend : 0;
        heft->workers[backend] = works_alone ? 1 + backend : 0;
    }
}

static void estimate_all(struct heft *heft, const uint8_t *options) {
    const tarsia_graph *graph = heft->graph;
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        estimate_parcel(heft, id);
    }
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t node = graph->order.ids[position];
        if (!graph->nodes[node].is_removed) {
            estimate_task(heft, node, options[node]);
            heft->order[heft->count++] = node;
        }
    }
    for (size_t left = heft->count; left > 0; left--) {
        rank_task(heft, heft->order[left - 1]);
    }
}

tarsia_status place_by_costs(const struct place_request *request, const uint8_t *options,
                             bool may_reorder, tarsia_error *error) {
    tarsia_graph *graph = request->graph;
    struct region *region = request->temporary;
    struct heft heft = {
        .graph = graph,
        .roster = request->roster,
        .tasks = region_allocate(region, graph->node_count, sizeof(struct task)),
        .parcels = region_allocate(region, graph->tensor_count, sizeof(struct parcel)),
        .order = region_allocate(region, graph->node_count, sizeof(int32_t)),
        .best_time = INFINITY,
    };
    if (heft.tasks == NULL || heft.parcels == NULL || heft.order == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    describe_backends(&heft, request->executor);
    estimate_all(&heft, options);
    if (may_reorder && !sort_by_rank(&heft, region)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    search(&heft);
    bool overlaps = false;
    for (size_t index = 0; index < heft.count; index++) {
        const uint8_t backend = heft.tasks[heft.order[index]].best;
        graph->nodes[heft.order[index]].backend = (uint8_t)(1 + backend);
        overlaps |= heft.workers[backend] != 0;
    }
    // Otherwise the order changes no time, and the file's needs less memory.
    if (overlaps) {
        graph->order = (tarsia_id_list){heft.order, heft.count};
    }
    return TARSIA_OK;
}
