// A session's use of its plug-ins: their memory and kernels, and the steps that they run.
#ifndef TARSIA_RUNTIME_DEVICES_H
#define TARSIA_RUNTIME_DEVICES_H

#include "runtime/frame.h"

// Allocates the arenas and prepares the groups, unless that has been done. After a failure, too,
// they are to be unloaded.
tarsia_status devices_load(const struct schedule *schedule, tarsia_error *error);
void devices_unload(const struct schedule *schedule);

// Waits for every device, and gives `status` or else the first failure.
tarsia_status devices_finish(const struct schedule *schedule, tarsia_status status,
                             tarsia_error *error);

struct transfer {
    bool is_upload;
    const tarsia_tensor *tensor;
    void *host;
    tarsia_location location;
};

tarsia_status device_transfer(const struct plugin *plugin, const struct transfer *transfer,
                              tarsia_error *error);

// The work may only be queued, if the device has its own memory and the frame is not timed.
// `scratch` is the step's in the host's arena.
tarsia_status device_run_step(const struct frame *frame, const struct step *step, void *scratch,
                              tarsia_error *error);

#endif
