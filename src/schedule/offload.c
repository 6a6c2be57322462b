#include "schedule/offload.h"

#include "base/error.h"
#include "schedule/schedule.h"

tarsia_status devices_make(const struct schedule_request *request, struct schedule *schedule,
                           tarsia_error *error) {
    const struct roster *roster = request->roster;
    if (roster == NULL) {
        return TARSIA_OK;
    }
    schedule->devices =
        region_allocate(graph_region(request->graph), roster->count, sizeof(struct device));
    if (schedule->devices == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t index = 0; index < roster->count; index++) {
        const struct plugin *plugin = roster->backends[index].plugin;
        if (plugin != NULL) {
            schedule->devices[schedule->device_count++] = (struct device){
                .description = {plugin->calls.name, .description = plugin->traits.description},
                .plugin = plugin,
            };
        }
    }
    return TARSIA_OK;
}

static tarsia_status describe_group(const struct schedule_request *request, struct step *step,
                                    struct kernel *kernel, tarsia_error *error) {
    struct region *region = graph_region(request->graph);
    const struct plugin *plugin = step->offload->device->plugin;
    struct plugin_group *group = &step->offload->group;
    TRY(plugin_ask(plugin, request->graph, step->description.nodes, region, group, error));
    if (!group->is_supported) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "backend '%s': expected the same answer about node %d, found a refusal",
                    plugin->calls.name, (int)step->description.node);
    }
    kernel->name = group->needs.kernel != NULL ? group->needs.kernel : kernel->name;
    kernel->scratch_bytes = plugin_has_memory(plugin) ? 0 : group->needs.scratch_bytes;
    step->offload->locations =
        region_allocate(region, group->description.stored_count, sizeof(tarsia_location));
    return step->offload->locations != NULL ? TARSIA_OK : FAIL_OUT_OF_MEMORY(error);
}

tarsia_status offload_make(const struct schedule_request *request, struct schedule *schedule,
                           const struct plugin *plugin, struct step *step, tarsia_error *error) {
    struct offload *offload = region_allocate(graph_region(request->graph), 1, sizeof(*offload));
    if (offload == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    offload->kind = offload_kind_of(step->main->descriptor);
    offload->device = schedule->devices;
    while (offload->device->plugin != plugin) {
        offload->device++;
    }
    step->offload = offload;
    schedule->has_offloads = true;
    struct kernel *kernel = &schedule->links[step->main - schedule->links].kernel;
    return offload->kind == OFFLOAD_COMPUTE ? describe_group(request, step, kernel, error)
                                            : TARSIA_OK;
}
