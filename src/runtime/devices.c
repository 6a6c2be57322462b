#include "runtime/devices.h"

#include "base/error.h"

static tarsia_status allocate_arena(struct device *device, tarsia_error *error) {
    const struct plugin *plugin = device->plugin;
    const size_t bytes = device->description.arena_bytes;
    tarsia_error report = {0};
    const tarsia_status status =
        plugin->calls.allocate(plugin->device, bytes, &device->arena, &report);
    device->has_arena = status == TARSIA_OK;
    if (plugin_outcome(plugin, status, &report, error) != TARSIA_OK) {
        error_add_context(error, "a device's arena of %zu bytes", bytes);
    }
    return status;
}

static tarsia_status prepare_groups(struct device *device, tarsia_error *error) {
    const struct plugin *plugin = device->plugin;
    tarsia_error report = {0};
    const tarsia_status status = plugin->calls.prepare(
        plugin->device, device->groups, device->group_count, &device->prepared, &report);
    device->is_prepared = status == TARSIA_OK;
    return plugin_outcome(plugin, status, &report, error);
}

// The arena comes first: it fails sooner than compiling ends.
tarsia_status devices_load(const struct schedule *schedule, tarsia_error *error) {
    for (size_t index = 0; index < schedule->device_count; index++) {
        struct device *device = &schedule->devices[index];
        if (device->description.arena_bytes != 0 && !device->has_arena) {
            TRY(allocate_arena(device, error));
        }
        if (device->group_count != 0 && !device->is_prepared) {
            TRY(prepare_groups(device, error));
        }
    }
    return TARSIA_OK;
}

void devices_unload(const struct schedule *schedule) {
    for (size_t index = 0; index < schedule->device_count; index++) {
        struct device *device = &schedule->devices[index];
        if (device->is_prepared) {
            device->plugin->calls.discard(device->plugin->device, device->prepared);
        }
        if (device->has_arena) {
            device->plugin->calls.release(device->plugin->device, device->arena);
        }
        device->is_prepared = false;
        device->has_arena = false;
    }
}

tarsia_status devices_finish(const struct schedule *schedule, tarsia_status status,
                             tarsia_error *error) {
    for (size_t index = 0; index < schedule->device_count; index++) {
        const tarsia_status own =
            plugin_finish(schedule->devices[index].plugin, status == TARSIA_OK ? error : NULL);
        status = status == TARSIA_OK ? own : status;
    }
    return status;
}

tarsia_status device_transfer(const struct plugin *plugin, const struct transfer *transfer,
                              tarsia_error *error) {
    tarsia_error report;
    report.message[0] = '\0';
    const tarsia_status status =
        transfer->is_upload ? plugin->calls.upload(plugin->device, transfer->tensor, transfer->host,
                                                   transfer->location, &report)
                            : plugin->calls.download(plugin->device, transfer->tensor,
                                                     transfer->location, transfer->host, &report);
    return plugin_outcome(plugin, status, &report, error);
}

static tarsia_location locate(const struct frame *frame, const struct device *device,
                              int32_t tensor) {
    const struct placement *placement = &frame->schedule.placements[tensor];
    return placement->block == BLOCK_DEVICE ? (tarsia_location){device->arena, placement->offset}
                                            : (tarsia_location){frame_address(frame, tensor), 0};
}

static tarsia_status run_transfer(const struct frame *frame, const struct step *step,
                                  tarsia_error *error) {
    const tarsia_node *node = &frame->graph->nodes[step->main->node].description;
    const bool is_upload = step->offload->kind == OFFLOAD_UPLOAD;
    const int32_t near = is_upload ? node->inputs.ids[0] : node->outputs.ids[0];
    const int32_t far = is_upload ? node->outputs.ids[0] : node->inputs.ids[0];
    const struct transfer transfer = {is_upload, &frame->graph->tensors[far].description,
                                      frame_address(frame, near),
                                      locate(frame, step->offload->device, far)};
    return device_transfer(step->offload->device->plugin, &transfer, error);
}

static tarsia_status run_group(const struct frame *frame, const struct offload *offload,
                               void *scratch, tarsia_error *error) {
    const struct device *device = offload->device;
    const struct plugin *plugin = device->plugin;
    for (size_t index = 0; index < offload->group.description.stored_count; index++) {
        offload->locations[index] = locate(frame, device, offload->group.stored[index]);
    }
    const tarsia_backend_run run = {device->prepared, offload->number, offload->locations,
                                    plugin_has_memory(plugin)
                                        ? (tarsia_location){device->arena, offload->scratch_offset}
                                        : (tarsia_location){scratch, 0}};
    tarsia_error report;
    report.message[0] = '\0';
    return plugin_outcome(plugin, plugin->calls.run(plugin->device, &run, &report), &report, error);
}

tarsia_status device_run_step(const struct frame *frame, const struct step *step, void *scratch,
                              tarsia_error *error) {
    const struct plugin *plugin = step->offload->device->plugin;
    tarsia_status status = step->offload->kind == OFFLOAD_COMPUTE
                               ? run_group(frame, step->offload, scratch, error)
                               : run_transfer(frame, step, error);
    if (status == TARSIA_OK && (!plugin_has_memory(plugin) || frame->times != NULL)) {
        status = plugin_finish(plugin, error);
    }
    if (status != TARSIA_OK) {
        graph_add_node_context(frame->graph, step->main->node, error);
    }
    return status;
}
