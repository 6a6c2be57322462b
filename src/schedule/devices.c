// Lays out each device's arena. A device keeps the order of its steps under any executor, so plain
// lifetimes will do.
#include "base/error.h"
#include "schedule/flow.h"
#include "tarsia/plan.h"

struct device_planner {
    const struct flow *flow;
    const struct plugin *plugin;
    tarsia_plan_buffer *buffers;
    size_t **offsets; // where each buffer's goes
    size_t count;
};

static void add_buffer(struct device_planner *planner, size_t bytes, struct range steps,
                       size_t *offset) {
    planner->offsets[planner->count] = offset;
    planner->buffers[planner->count++] = (tarsia_plan_buffer){
        .bytes = bytes, .begin = (uint64_t)steps.begin, .end = (uint64_t)steps.end};
}

static void list_step(struct device_planner *planner, int32_t number) {
    const struct flow *flow = planner->flow;
    const struct step *step = &flow->schedule->steps[number];
    struct offload *offload = step->offload;
    if (offload->group.needs.scratch_bytes != 0) {
        add_buffer(planner, offload->group.needs.scratch_bytes, (struct range){number, number + 1},
                   &offload->scratch_offset);
    }
    for (size_t index = 0; index < step->outputs.count; index++) {
        const int32_t output = step->outputs.ids[index];
        struct value *value = value_of(flow, output);
        if (value->block == BLOCK_DEVICE) {
            add_buffer(planner, plugin_stored_bytes(planner->plugin, flow_tensor(flow, output)),
                       (struct range){number, value->last_reader + 1}, &value->offset);
        }
    }
}

static tarsia_status lay_out(const struct device_planner *planner, tarsia_device *device,
                             tarsia_error *error) {
    const tarsia_plan_problem problem = {.buffers = planner->buffers,
                                         .buffer_count = planner->count,
                                         .alignment = planner->plugin->traits.alignment};
    const tarsia_plan_options options = {
        .effort = PLANNING_EFFORT, .allocator = &planner->flow->request->temporary->allocator};
    tarsia_plan *plan = NULL;
    TRY(tarsia_plan_solve(&problem, &options, &plan, error));
    for (size_t index = 0; index < planner->count; index++) {
        *planner->offsets[index] = (size_t)plan->placements[index].offset;
    }
    const uint64_t bytes = plan->arena_bytes;
    tarsia_plan_destroy(plan);
    device->arena_bytes = (size_t)bytes;
    return bytes <= PTRDIFF_MAX
               ? TARSIA_OK
               : FAIL(error, TARSIA_OUT_OF_MEMORY, "the tensors exceed the address space");
}

static tarsia_status plan_device(struct device_planner planner, struct device *device,
                                 tarsia_error *error) {
    const struct schedule *schedule = planner.flow->schedule;
    planner.plugin = device->plugin;
    for (size_t number = 0; number < schedule->step_count; number++) {
        struct offload *offload = schedule->steps[number].offload;
        if (offload == NULL || offload->device != device) {
            continue;
        }
        device->description.step_count++;
        device->description.weight_bytes =
            saturating_add(device->description.weight_bytes, offload->group.needs.weight_bytes);
        offload->number = device->group_count;
        device->group_count += offload->kind == OFFLOAD_COMPUTE;
        if (plugin_has_memory(device->plugin)) {
            list_step(&planner, (int32_t)number);
        }
    }
    return planner.count == 0 ? TARSIA_OK : lay_out(&planner, &device->description, error);
}

static tarsia_status list_groups(const struct flow *flow, tarsia_error *error) {
    const struct schedule *schedule = flow->schedule;
    for (size_t index = 0; index < schedule->device_count; index++) {
        struct device *device = &schedule->devices[index];
        device->groups = region_allocate(graph_region(flow->request->graph), device->group_count,
                                         sizeof(*device->groups));
        if (device->groups == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
    }
    for (size_t number = 0; number < schedule->step_count; number++) {
        const struct offload *offload = schedule->steps[number].offload;
        if (offload != NULL && offload->kind == OFFLOAD_COMPUTE) {
            offload->device->groups[offload->number] = offload->group.description;
        }
    }
    return TARSIA_OK;
}

tarsia_status devices_plan(const struct flow *flow, tarsia_error *error) {
    const struct schedule *schedule = flow->schedule;
    if (!schedule->has_offloads) {
        return TARSIA_OK;
    }
    const size_t most = flow->graph->tensor_count + schedule->step_count;
    const struct device_planner planner = {
        .flow = flow,
        .buffers = region_allocate(flow->request->temporary, most, sizeof(tarsia_plan_buffer)),
        .offsets = region_allocate(flow->request->temporary, most, sizeof(size_t *)),
    };
    if (planner.buffers == NULL || planner.offsets == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < schedule->device_count; index++) {
        TRY(plan_device(planner, &schedule->devices[index], error));
    }
    return list_groups(flow, error);
}
