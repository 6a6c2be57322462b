// Stands in for the roster, placement and plug-ins in a build without them. One built-in backend
// runs every node, so no program has a roster or a device.
#include <string.h>

#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/roster.h"
#include "schedule/flow.h"
#include "tarsia/session.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to load a plug-in or place nodes, build with TARSIA_PLUGINS=ON, which needs "
                "TARSIA_OS=ON and every operator");
}

tarsia_status roster_make(const struct roster_request *request, struct backend_list *list,
                          struct roster **roster, tarsia_error *error) {
    *roster = NULL;
    const struct backend *first =
        strcmp(request->names, cpu_backend.name) == 0 ? &cpu_backend : &reference_backend;
    *list = (struct backend_list){{first, &reference_backend}};
    return strcmp(request->names, first->name) == 0 && request->placement == NULL ? TARSIA_OK
                                                                                  : refuse(error);
}

void roster_retain(struct roster *roster) {
}

void roster_release(struct roster *roster) {
}

tarsia_status tarsia_model_measure_costs(tarsia_model *model, const tarsia_options *options,
                                         tarsia_error *error) {
    return refuse(error);
}

// ---- What every program calls ----

tarsia_status devices_make(const struct schedule_request *request, struct schedule *schedule,
                           tarsia_error *error) {
    return TARSIA_OK;
}

tarsia_status devices_plan(const struct flow *flow, tarsia_error *error) {
    return TARSIA_OK;
}

tarsia_status devices_load(const struct schedule *schedule, tarsia_error *error) {
    return TARSIA_OK;
}

void devices_unload(const struct schedule *schedule) {
}

tarsia_status devices_finish(const struct schedule *schedule, tarsia_status status,
                             tarsia_error *error) {
    return status;
}

// ---- What only a roster leads to ----

const struct operator_descriptor operator_upload = {.name = "upload"};
const struct operator_descriptor operator_download = {.name = "download"};

tarsia_status graph_place(const struct place_request *request, tarsia_error *error) {
    return refuse(error);
}

tarsia_status offload_make(const struct schedule_request *request, struct schedule *schedule,
                           const struct plugin *plugin, struct step *step, tarsia_error *error) {
    return refuse(error);
}

tarsia_status plugin_supports(const struct plugin *plugin, const tarsia_graph *graph,
                              tarsia_id_list nodes, const tarsia_allocator *allocator,
                              bool *is_supported, tarsia_error *error) {
    return refuse(error);
}

tarsia_status device_run_step(const struct frame *frame, const struct step *step, void *scratch,
                              tarsia_error *error) {
    return refuse(error);
}

// NOLINTEND(misc-unused-parameters)
