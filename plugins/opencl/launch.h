// A group, ready to be queued as one kernel.
#ifndef TARSIA_OPENCL_LAUNCH_H
#define TARSIA_OPENCL_LAUNCH_H

#include "device.h"

// A buffer that a kernel takes.
struct binding {
    cl_uint parameter;
    size_t location; // of a stored operand
    cl_mem constant; // NULL for a stored operand
};

// Launches share programs, but each has its own kernel object, which keeps the arguments that do
// not change.
struct launch {
    cl_kernel kernel;
    size_t items[3];
    size_t group_size;
    size_t binding_count;
    struct binding *bindings;
};

// `launch` comes zeroed, and is to be released on failure too.
tarsia_status launch_prepare(struct device *device, const tarsia_backend_group *group,
                             struct launch *launch, tarsia_error *error);
void launch_release(struct device *device, struct launch *launch);

tarsia_status launch_queue(struct device *device, const struct launch *launch,
                           const tarsia_location *locations, tarsia_error *error);

#endif
