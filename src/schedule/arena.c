// Hands the arena's buffers to the planner. Its unit of time is the group.
#include "base/allocator.h"
#include "base/error.h"
#include "schedule/storage.h"
#include "tarsia/plan.h"

// A model that runs for less than this, a few milliseconds, gets the one quickest solver.
static const double fewest_cycles_for_portfolio = 20e6;

static size_t find_peak_step(const struct flow *flow, const tarsia_plan *plan) {
    const struct schedule *schedule = flow->schedule;
    if (!flow_is_concurrent(flow)) {
        return schedule->group_count == 0
                   ? 0
                   : schedule->groups[plan->peak_time].description.first_step;
    }
    // Times are not groups then, so this takes the youngest buffer's.
    size_t step = 0;
    for (size_t index = 0; index < plan->peak_buffers.count; index++) {
        const size_t buffer = plan->peak_buffers.items[index];
        step = max_size(step,
                        buffer < schedule->buffer_count ? schedule->buffers[buffer].first_step : 0);
    }
    return step;
}

static void apply_plan(const struct flow *flow, const tarsia_plan *plan) {
    struct schedule *schedule = flow->schedule;
    for (size_t index = 0; index < schedule->buffer_count; index++) {
        tarsia_arena_buffer *buffer = &schedule->buffers[index];
        buffer->offset = (size_t)plan->placements[index].offset;
        if (buffer->storage == TARSIA_STORAGE_SCRATCH) {
            schedule->groups[schedule->steps[buffer->first_step].description.group].scratch_offset =
                buffer->offset;
        }
    }
    for (size_t tensor = 0; tensor < flow->graph->tensor_count; tensor++) {
        struct placement *placement = &schedule->placements[tensor];
        if (placement->block == BLOCK_ARENA) {
            placement->offset += schedule->buffers[placement->buffer].offset;
        }
    }
    schedule->arena_bytes = (size_t)plan->arena_bytes;
    schedule->lower_bound_bytes = (size_t)plan->lower_bound_bytes;
    schedule->optimal = plan->optimal;
    schedule->peak_step = find_peak_step(flow, plan);
}

static tarsia_status describe(const struct storage *storage, struct region *region,
                              tarsia_plan_problem *problem, tarsia_error *error) {
    const struct schedule *schedule = storage->flow->schedule;
    const size_t count = schedule->buffer_count;
    tarsia_plan_buffer *buffers = region_allocate(region, count, sizeof(*buffers));
    tarsia_plan_overlap *overlaps = region_allocate(region, count, sizeof(*overlaps));
    if (buffers == NULL || overlaps == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    *problem = (tarsia_plan_problem){.buffers = buffers,
                                     .buffer_count = count,
                                     .overlaps = overlaps,
                                     .alignment = BLOCK_ALIGNMENT};
    size_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        const tarsia_arena_buffer *buffer = &schedule->buffers[index];
        buffers[index] = (tarsia_plan_buffer){
            .bytes = buffer->bytes,
            .begin = schedule->steps[buffer->first_step].description.group,
            .end = schedule->steps[buffer->last_step].description.group + 1,
        };
        if (buffer->overwrites != TARSIA_NONE) {
            const size_t distance =
                round_up(storage->homes[buffer->tensor].distance, BLOCK_ALIGNMENT);
            overlaps[problem->overlap_count++] =
                (tarsia_plan_overlap){index, (size_t)buffer->overwrites, distance};
        }
        sum = saturating_add(sum, round_up(buffer->bytes, BLOCK_ALIGNMENT));
    }
    const uint64_t wide_sum = sum;
    if (sum > PTRDIFF_MAX || wide_sum > TARSIA_PLAN_LIMIT / 2) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "the tensors exceed the address space");
    }
    return flow_is_concurrent(storage->flow) ? arena_restate(storage, region, problem, error)
                                             : TARSIA_OK;
}

tarsia_status arena_plan(const struct storage *storage, double cycles, tarsia_error *error) {
    const tarsia_allocator *allocator = &storage->flow->request->temporary->allocator;
    const bool is_hasty =
        cycles < fewest_cycles_for_portfolio && !flow_is_concurrent(storage->flow);
    const tarsia_plan_options options = {
        .solver = is_hasty ? "sweep" : NULL, .effort = PLANNING_EFFORT, .allocator = allocator};
    struct region region = region_make(allocator);
    tarsia_plan_problem problem;
    tarsia_plan *plan = NULL;
    tarsia_status status = describe(storage, &region, &problem, error);
    if (status == TARSIA_OK) {
        status = tarsia_plan_solve(&problem, &options, &plan, error);
    }
    if (status == TARSIA_OK) {
        apply_plan(storage->flow, plan);
    }
    tarsia_plan_destroy(plan);
    region_release(&region);
    return status;
}
