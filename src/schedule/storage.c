#include "schedule/storage.h"

#include "schedule/lines.h"

static void make_groups(struct storage *storage, const struct grouping *grouping) {
    struct schedule *schedule = storage->flow->schedule;
    schedule->group_count = grouping->count;
    for (size_t group = 0; group < grouping->count; group++) {
        const struct choice *choice = &grouping->choices[group];
        storage->loads[group] = choice_bytes(choice);
        schedule->groups[group] = group_make(storage->flow, (size_t)choice->first_step,
                                             (size_t)choice->last_step, choice->pace);
        for (int32_t step = choice->first_step; step <= choice->last_step; step++) {
            schedule->steps[step].description.group = group;
            schedule->steps[step].is_idle = false;
        }
    }
}

static int32_t group_of_step(const struct schedule *schedule, int32_t step) {
    const size_t last = schedule->step_count - 1;
    return step == TARSIA_NONE
               ? 0
               : (int32_t)schedule->steps[min_size((size_t)step, last)].description.group;
}

// Every tensor starts dense, and as its own host.
static void reset_homes(struct storage *storage) {
    const struct flow *flow = storage->flow;
    for (int32_t id = 0; graph_has_tensor(flow->graph, id); id++) {
        const struct value *value = &flow->values[id];
        const bool is_written = value->writer != TARSIA_NONE;
        storage->homes[id] = (struct home){
            .host = id,
            .block = value->block,
            .buffer = TARSIA_NONE,
            .first_group = group_of_step(flow->schedule, value->writer),
            .last_group = is_written ? group_of_step(flow->schedule, value->last_reader) : 0,
            .is_kept = value->is_kept,
            .is_shared =
                value->reader_count > 1 && group_of_step(flow->schedule, value->first_reader) !=
                                               group_of_step(flow->schedule, value->last_reader),
            .overwrites = TARSIA_NONE,
        };
        struct placement *placement = &flow->schedule->placements[id];
        const tarsia_tensor *tensor = flow_tensor(flow, id);
        if (placement->block != BLOCK_TILE) {
            const struct image dense =
                dense_image(NULL, extent_of(&tensor->shape), tarsia_type_bytes(tensor->type));
            *placement = (struct placement){
                .block = BLOCK_NONE,
                .batch_stride = dense.batch_stride,
                .row_stride = dense.row_stride,
                .pixel_stride = dense.pixel_stride,
            };
        }
    }
}

static void lay_out_group(const struct storage *storage, struct group *group) {
    const struct flow *flow = storage->flow;
    struct step *steps = &flow->schedule->steps[group->description.first_step];
    uint64_t virtual_steps = group_inner_steps(flow, group);
    for (size_t number = 0; number < group->description.step_count; number++) {
        struct step *step = &steps[number];
        const int32_t output = step->outputs.ids[0];
        if (storage->homes[output].host != output) {
            virtual_steps &= ~(UINT64_C(1) << number);
        } else if (!step->is_sink) {
            storage->homes[output].block = BLOCK_LINES;
        }
        const size_t copies = step->tiling.scratch_copies * partition_task_count(&group->parts);
        step->description.scratch_bytes = saturating_multiply(step->tiling.scratch_stride, copies);
        step->description.band_rows = step->tiling.band_rows;
        step->description.kernel = step->is_idle ? "in place" : step->main->kernel.name;
    }
    group_lay_out(flow, group, virtual_steps);
}

static tarsia_arena_buffer *add_buffer(struct schedule *schedule, int32_t first_group,
                                       int32_t last_group, size_t bytes) {
    tarsia_arena_buffer *buffer = &schedule->buffers[schedule->buffer_count++];
    *buffer = (tarsia_arena_buffer){
        .storage = TARSIA_STORAGE_SCRATCH,
        .tensor = TARSIA_NONE,
        .bytes = bytes,
        .first_step = schedule->groups[first_group].description.first_step,
        .last_step = group_last_step(&schedule->groups[last_group]),
        .overwrites = TARSIA_NONE,
    };
    return buffer;
}

static void list_host(const struct storage *storage, struct home *host) {
    struct schedule *schedule = storage->flow->schedule;
    if (host->block != BLOCK_ARENA || host->buffer != TARSIA_NONE) {
        return;
    }
    host->buffer = (int32_t)schedule->buffer_count;
    tarsia_arena_buffer *buffer =
        add_buffer(schedule, host->first_group, host->last_group, host_bytes(storage, host));
    buffer->storage = TARSIA_STORAGE_AUXILIARY;
    buffer->tensor = (int32_t)(host - storage->homes);
    if (host->overwrites != TARSIA_NONE) {
        buffer->overwrites = storage->homes[host->overwrites].buffer;
    }
}

// In order of birth.
static void list_buffers(const struct storage *storage) {
    struct schedule *schedule = storage->flow->schedule;
    schedule->buffer_count = 0;
    for (int32_t number = 0; number < (int32_t)schedule->group_count; number++) {
        const struct group *group = &schedule->groups[number];
        for (size_t step = group->description.first_step; step <= group_last_step(group); step++) {
            const tarsia_id_list outputs = schedule->steps[step].outputs;
            for (size_t index = 0; index < outputs.count; index++) {
                list_host(storage, host_of(storage, outputs.ids[index]));
            }
        }
        if (group->description.scratch_bytes != 0) {
            add_buffer(schedule, number, number, group->description.scratch_bytes);
        }
    }
}

static tarsia_storage storage_of(const struct storage *storage, int32_t id) {
    const struct graph_tensor *tensor = &storage->flow->graph->tensors[id];
    const struct home *host = host_of(storage, id);
    if (host->block == BLOCK_NONE) {
        const bool is_read = tensor_known_value(tensor) != NULL && tensor_is_needed(tensor);
        return is_read ? TARSIA_STORAGE_CONSTANT : TARSIA_STORAGE_NONE;
    }
    if (host->block == BLOCK_STATE || host->block == BLOCK_POOL) {
        return host->block == BLOCK_STATE ? TARSIA_STORAGE_STATE : TARSIA_STORAGE_DYNAMIC;
    }
    if (tensor->is_input || tensor->is_output) {
        return TARSIA_STORAGE_USER;
    }
    const bool owns_buffer =
        host == &storage->homes[id] && (host->block == BLOCK_ARENA || host->block == BLOCK_DEVICE);
    return owns_buffer ? TARSIA_STORAGE_AUXILIARY : TARSIA_STORAGE_VIEW;
}

static void place_stored_tensors(const struct storage *storage) {
    const struct flow *flow = storage->flow;
    for (int32_t id = 0; graph_has_tensor(flow->graph, id); id++) {
        struct placement *placement = &flow->schedule->placements[id];
        if (placement->storage != TARSIA_STORAGE_VIRTUAL) {
            placement->storage = storage_of(storage, id);
            placement->block = host_of(storage, id)->block;
            placement->buffer = host_of(storage, id)->buffer;
            placement->offset = value_of(flow, id)->offset + shift_of(storage, id);
            placement->last_step =
                flow->graph->tensors[id].is_output ? TARSIA_NONE : value_of(flow, id)->last_reader;
        }
    }
}

static void name_groups(const struct flow *flow) {
    const struct schedule *schedule = flow->schedule;
    for (size_t tensor = 0; tensor < flow->graph->tensor_count; tensor++) {
        schedule->placements[tensor].group = TARSIA_NONE;
    }
    for (size_t number = 0; number < schedule->step_count; number++) {
        const tarsia_step *step = &schedule->steps[number].description;
        for (size_t link = 0; link < step->nodes.count; link++) {
            const tarsia_id_list outputs =
                flow->graph->nodes[step->nodes.ids[link]].description.outputs;
            for (size_t index = 0; index < outputs.count; index++) {
                schedule->placements[outputs.ids[index]].group = (int32_t)step->group;
            }
        }
    }
}

void storage_assign(struct storage *storage, const struct grouping *grouping) {
    struct schedule *schedule = storage->flow->schedule;
    make_groups(storage, grouping);
    reset_homes(storage);
    if (storage->flow->request->fusion != TARSIA_FUSION_NONE) {
        join_parts(storage, grouping);
    }
    for (size_t group = 0; group < schedule->group_count; group++) {
        lay_out_group(storage, &schedule->groups[group]);
        overwrite_input(storage, group);
    }
    list_buffers(storage);
    place_stored_tensors(storage);
    name_groups(storage->flow);
}
