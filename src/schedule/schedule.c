// Tries groupings until the memory goal is met. A grouping's peak is only a lower bound, so each
// that is tried goes to the planner for its true arena.
#include "schedule/schedule.h"

#include "base/error.h"
#include "base/platform.h"
#include "schedule/storage.h"

enum {
    // Each try moves the limit by up to this fraction.
    LIMIT_STEP = 24,
    MOST_TRIES = 12,
};

struct scheduler {
    struct flow flow;
    struct estimator *estimator;
    struct storage storage;
    struct grouping tried;
    struct grouping best;
    size_t best_arena_bytes;
};

static tarsia_status realise(struct scheduler *scheduler, const struct grouping *grouping,
                             tarsia_error *error) {
    storage_assign(&scheduler->storage, grouping);
    TRY(tasks_assign(&scheduler->flow, grouping, error));
    return arena_plan(&scheduler->storage, grouping->cycles, error);
}

static void keep_tried(struct scheduler *scheduler) {
    const struct grouping former = scheduler->best;
    scheduler->best = scheduler->tried;
    scheduler->tried = former;
    scheduler->best_arena_bytes = scheduler->flow.schedule->arena_bytes;
}

static tarsia_status find_balanced(struct scheduler *scheduler, size_t threads,
                                   struct grouping *grouping, tarsia_error *error) {
    struct region region = region_make(&scheduler->flow.request->temporary->allocator);
    struct menu menu;
    const tarsia_status status =
        menu_make(&scheduler->flow, scheduler->estimator, threads, true, &region, &menu, error);
    if (status == TARSIA_OK) {
        menu_balanced(&menu, grouping);
    }
    region_release(&region);
    return status;
}

// The leanest groups need not give the least arena: outputs that overlap their inputs each start
// lower than the last, and a long run of them adds up.
static tarsia_status find_least_arena(struct scheduler *scheduler, struct menu *menu,
                                      tarsia_error *error) {
    TRY(find_balanced(scheduler, 1, &scheduler->tried, error));
    TRY(realise(scheduler, &scheduler->tried, error));
    keep_tried(scheduler);
    menu_smallest(menu, &scheduler->tried);
    uint64_t limit = scheduler->tried.peak_bytes;
    for (size_t tries = 0; tries < MOST_TRIES; tries++) {
        TRY(realise(scheduler, &scheduler->tried, error));
        if (scheduler->flow.schedule->arena_bytes < scheduler->best_arena_bytes) {
            keep_tried(scheduler);
        }
        limit += limit / LIMIT_STEP;
        if (limit >= scheduler->best_arena_bytes || !menu_fastest(menu, limit, &scheduler->tried)) {
            break;
        }
    }
    return TARSIA_OK;
}

// Leaves the best grouping alone if none is found that fits.
static tarsia_status speed_up_within(struct scheduler *scheduler, struct menu *menu, size_t budget,
                                     tarsia_error *error) {
    uint64_t limit = budget;
    for (size_t tries = 0; tries < MOST_TRIES && menu_fastest(menu, limit, &scheduler->tried) &&
                           scheduler->tried.cycles < scheduler->best.cycles;
         tries++) {
        TRY(realise(scheduler, &scheduler->tried, error));
        const size_t arena_bytes = scheduler->flow.schedule->arena_bytes;
        if (arena_bytes <= budget) {
            keep_tried(scheduler);
            break;
        }
        const uint64_t peak = scheduler->tried.peak_bytes;
        limit = peak - min_count(arena_bytes - budget, peak / LIMIT_STEP);
    }
    return TARSIA_OK;
}

// The least arena is found for one thread, so that more threads are never the reason for a refusal.
// `menu` is left with the choices for all threads.
static tarsia_status find_leanest(struct scheduler *scheduler, struct menu *menu,
                                  tarsia_error *error) {
    const struct flow *flow = &scheduler->flow;
    const struct schedule_request *request = flow->request;
    const size_t threads = request->target.thread_count;
    TRY(menu_make(flow, scheduler->estimator, 1, false, request->temporary, menu, error));
    TRY(find_least_arena(scheduler, menu, error));
    TRY(speed_up_within(scheduler, menu, scheduler->best_arena_bytes, error));
    if (threads > 1) {
        TRY(menu_make(flow, scheduler->estimator, threads, false, request->temporary, menu, error));
        TRY(speed_up_within(scheduler, menu, scheduler->best_arena_bytes, error));
    }
    return TARSIA_OK;
}

static tarsia_status choose_for_memory(struct scheduler *scheduler, tarsia_error *error) {
    const struct schedule_request *request = scheduler->flow.request;
    struct menu menu;
    TRY(find_leanest(scheduler, &menu, error));
    if (request->goal == TARSIA_MEMORY_MIN) {
        return TARSIA_OK;
    }
    // Nor is an executor a reason for a refusal.
    if (request->arena_budget < scheduler->best_arena_bytes &&
        flow_is_concurrent(&scheduler->flow)) {
        tasks_drop(scheduler->flow.schedule);
        TRY(find_leanest(scheduler, &menu, error));
    }
    if (request->arena_budget < scheduler->best_arena_bytes) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY,
                    "an arena budget of %zu bytes cannot be met; the least that would do is %zu",
                    request->arena_budget, scheduler->best_arena_bytes);
    }
    return speed_up_within(scheduler, &menu, request->arena_budget, error);
}

static tarsia_group_end explain_end(const struct scheduler *scheduler, const struct group *group) {
    const struct schedule *schedule = scheduler->flow.schedule;
    const int32_t first = (int32_t)group->description.first_step;
    const int32_t next = (int32_t)group_last_step(group) + 1;
    if (next == (int32_t)schedule->step_count) {
        return TARSIA_GROUP_END_LAST;
    }
    if (scheduler->flow.request->fusion != TARSIA_FUSION_ALL) {
        return TARSIA_GROUP_END_FUSION_OFF;
    }
    const tarsia_group_end obstacle = estimator_obstacle(scheduler->estimator, first, next);
    if (obstacle != TARSIA_GROUP_END_SPEED) {
        return obstacle;
    }
    struct choice longer = {.first_step = next + 1};
    estimator_start(scheduler->estimator, next);
    while (longer.first_step > first && estimator_grow(scheduler->estimator, &longer)) {
    }
    return choice_bytes(&longer) > schedule->arena_bytes ? TARSIA_GROUP_END_MEMORY
                                                         : TARSIA_GROUP_END_SPEED;
}

// Moves the groups and buffers, which were made with room to spare, to the program's region.
static tarsia_status finish(struct scheduler *scheduler, tarsia_error *error) {
    struct schedule *schedule = scheduler->flow.schedule;
    struct region *region = graph_region(scheduler->flow.request->graph);
    estimator_set_pace(scheduler->estimator, slowest_pace());
    for (struct group *group = schedule->groups; group < schedule->groups + schedule->group_count;
         group++) {
        group->description.end = explain_end(scheduler, group);
    }
    schedule->groups =
        region_copy(region, schedule->groups, schedule->group_count, sizeof(struct group));
    schedule->buffers =
        region_copy(region, schedule->buffers, schedule->buffer_count, sizeof(*schedule->buffers));
    return schedule->groups == NULL || schedule->buffers == NULL || !tasks_keep(schedule, region)
               ? FAIL_OUT_OF_MEMORY(error)
               : TARSIA_OK;
}

static tarsia_status equip(struct scheduler *scheduler, tarsia_error *error) {
    const struct flow *flow = &scheduler->flow;
    struct schedule *schedule = flow->schedule;
    struct region *region = flow->request->temporary;
    const size_t steps = schedule->step_count;
    size_t outputs = 0;
    for (size_t step = 0; step < steps; step++) {
        outputs += schedule->steps[step].outputs.count;
    }
    scheduler->estimator = estimator_make(flow, region);
    scheduler->storage = (struct storage){
        .flow = flow,
        .homes = region_allocate(region, flow->graph->tensor_count, sizeof(struct home)),
        .loads = region_allocate(region, steps, sizeof(uint64_t)),
    };
    scheduler->tried.choices = region_allocate(region, steps, sizeof(struct choice));
    scheduler->best.choices = region_allocate(region, steps, sizeof(struct choice));
    schedule->groups = region_allocate(region, steps, sizeof(struct group));
    schedule->buffers = region_allocate(region, outputs + steps, sizeof(tarsia_arena_buffer));
    if (scheduler->estimator == NULL || scheduler->storage.homes == NULL ||
        scheduler->storage.loads == NULL || scheduler->tried.choices == NULL ||
        scheduler->best.choices == NULL || schedule->groups == NULL || schedule->buffers == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    return TARSIA_OK;
}

tarsia_status schedule_build(const struct schedule_request *request, struct schedule *schedule,
                             tarsia_error *error) {
    *schedule = (struct schedule){0};
    struct scheduler scheduler = {0};
    TRY(devices_make(request, schedule, error));
    TRY(steps_make(request, schedule, error));
    const uint64_t start = platform_nanoseconds();
    TRY(flow_make(request, schedule, &scheduler.flow, error));
    TRY(steps_order(&scheduler.flow, error));
    TRY(devices_plan(&scheduler.flow, error));
    TRY(branches_choose(&scheduler.flow, error));
    TRY(tasks_reserve(&scheduler.flow, error));
    TRY(equip(&scheduler, error));
    TRY(request->goal == TARSIA_MEMORY_FAST
            ? find_balanced(&scheduler, request->target.thread_count, &scheduler.best, error)
            : choose_for_memory(&scheduler, error));
    TRY(realise(&scheduler, &scheduler.best, error));
    TRY(finish(&scheduler, error));
    schedule->planning_nanoseconds = platform_nanoseconds() - start;
    return TARSIA_OK;
}
