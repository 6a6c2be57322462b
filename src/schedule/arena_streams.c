// Restates the arena's problem for tasks that run in any order that their streams allow.
//
// The planner's buffers have one producer each. So every tensor that lies in another's buffer is a
// buffer too, with its own producer and consumers, in a union with its host.
#include "base/error.h"
#include "schedule/storage.h"

struct restater {
    const struct storage *storage;
    const struct schedule *schedule;
    struct region *region;
    tarsia_plan_buffer *buffers;
    size_t buffer_count;
    int32_t *buffer_of;       // for each tensor that is a root; TARSIA_NONE outside the arena
    tarsia_plan_list *unions; // for each of the schedule's buffers
};

// Lists are filled twice: the first time, with no items, only counts.
static void append(tarsia_plan_list *list, size_t item) {
    if (list->items != NULL) {
        ((size_t *)list->items)[list->count] = item;
    }
    list->count++;
}

static bool make_room(tarsia_plan_list *list, struct region *region) {
    *list = (tarsia_plan_list){region_allocate(region, list->count, sizeof(size_t)), 0};
    return list->items != NULL;
}

static void number_buffers(struct restater *restater) {
    const struct flow *flow = restater->storage->flow;
    for (int32_t id = 0; graph_has_tensor(flow->graph, id); id++) {
        const struct value *value = &flow->values[id];
        const struct home *host = host_of(restater->storage, id);
        restater->buffer_of[id] = TARSIA_NONE;
        if (value->root != id || value->writer == TARSIA_NONE || host->block != BLOCK_ARENA) {
            continue;
        }
        const bool is_host = host == &restater->storage->homes[id];
        restater->buffer_of[id] = is_host ? host->buffer : (int32_t)restater->buffer_count++;
        restater->buffers[restater->buffer_of[id]] = (tarsia_plan_buffer){
            .bytes = host_bytes(restater->storage, host),
            .lifelong = value->is_kept ? TARSIA_PLAN_LIFELONG_END : TARSIA_PLAN_LIFELONG_NONE,
            .producer = restater->schedule->steps[value->writer].description.group,
        };
    }
}

static void list_users(const struct restater *restater) {
    const struct flow *flow = restater->storage->flow;
    for (size_t number = 0; number < restater->schedule->step_count; number++) {
        const struct step *step = &restater->schedule->steps[number];
        for (size_t index = 0; index < step->read_count; index++) {
            const int32_t buffer =
                restater->buffer_of[flow->values[step->reads[index].tensor].root];
            if (buffer != TARSIA_NONE &&
                restater->buffers[buffer].producer != step->description.group) {
                append(&restater->buffers[buffer].consumers, step->description.group);
            }
        }
    }
    for (int32_t id = 0; graph_has_tensor(flow->graph, id); id++) {
        if (restater->buffer_of[id] != TARSIA_NONE) {
            append(&restater->unions[host_of(restater->storage, id)->buffer],
                   (size_t)restater->buffer_of[id]);
        }
    }
}

static bool fill_lists(const struct restater *restater) {
    bool has_room = true;
    list_users(restater);
    for (size_t index = 0; has_room && index < restater->buffer_count; index++) {
        has_room = make_room(&restater->buffers[index].consumers, restater->region) &&
                   (index >= restater->schedule->buffer_count ||
                    make_room(&restater->unions[index], restater->region));
    }
    if (has_room) {
        list_users(restater);
    }
    return has_room;
}

static void describe_tasks(const struct schedule *schedule, tarsia_plan_node *nodes) {
    for (size_t number = 0; number < schedule->group_count; number++) {
        const struct task *task = &schedule->task_graph.tasks[number];
        nodes[number] = (tarsia_plan_node){.stream = task->stream, .after = task->waits};
    }
}

tarsia_status arena_restate(const struct storage *storage, struct region *region,
                            tarsia_plan_problem *problem, tarsia_error *error) {
    const struct schedule *schedule = storage->flow->schedule;
    const size_t tensors = storage->flow->graph->tensor_count;
    const size_t count = schedule->buffer_count;
    tarsia_plan_node *nodes = region_allocate(region, schedule->group_count, sizeof(*nodes));
    struct restater restater = {
        .storage = storage,
        .schedule = schedule,
        .region = region,
        .buffers = region_allocate(region, count + tensors, sizeof(tarsia_plan_buffer)),
        .buffer_count = count,
        .buffer_of = region_allocate(region, tensors, sizeof(int32_t)),
        .unions = region_allocate(region, count, sizeof(tarsia_plan_list)),
    };
    if (nodes == NULL || restater.buffers == NULL || restater.buffer_of == NULL ||
        restater.unions == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    // Scratch stays like this.
    for (size_t index = 0; index < count; index++) {
        restater.buffers[index] =
            (tarsia_plan_buffer){.bytes = problem->buffers[index].bytes,
                                 .producer = (size_t)problem->buffers[index].begin};
    }
    number_buffers(&restater);
    if (!fill_lists(&restater)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    describe_tasks(schedule, nodes);
    *problem = (tarsia_plan_problem){
        restater.buffers,      restater.buffer_count,     nodes,
        schedule->group_count, .unions = restater.unions, .alignment = problem->alignment};
    for (size_t index = 0; index < count; index++) {
        if (restater.unions[index].count > 1) {
            restater.unions[problem->union_count++] = restater.unions[index];
        }
    }
    return TARSIA_OK;
}
