// The OpenCL backend, as tarsia/backend.h sees it. docs/opencl.md is the guide.
#include <stdlib.h>

#include "buffers.h"
#include "generator/generate.h"
#include "launch.h"
#include "programs.h"

enum {
    // A GPU's widest transaction, so a tensor's first vectors do not straddle two.
    ARENA_ALIGNMENT = 128
};

// ---- Devices ----

static void close_device(void *device) {
    programs_release(device);
    device_close(device);
    free(device);
}

static tarsia_status open_device(const tarsia_device_request *request, void **opened,
                                 tarsia_device_traits *traits, tarsia_error *error) {
    struct device *device = calloc(1, sizeof(*device));
    if (device == NULL) {
        return FAIL_ON_HOST_MEMORY(error);
    }
    const tarsia_status status = device_open(device, request, error);
    if (status != TARSIA_OK) {
        close_device(device);
        return status;
    }
    traits->description = device->description.characters;
    traits->alignment = ARENA_ALIGNMENT;
    traits->fuses = true;
    *opened = device;
    return TARSIA_OK;
}

// ---- Groups ----

struct prepared {
    size_t count;
    struct launch launches[];
};

static bool supports(void *opened, const tarsia_backend_group *group, tarsia_group_needs *needs) {
    const struct device *device = opened;
    return find_needs(&device->target, group, needs);
}

static void discard(void *device, void *handle) {
    struct prepared *prepared = handle;
    for (size_t index = 0; index < prepared->count; index++) {
        launch_release(device, &prepared->launches[index]);
    }
    free(prepared);
}

static tarsia_status finish(void *opened, tarsia_error *error) {
    struct device *device = opened;
    device->unflushed_launches = 0;
    device->has_unmarked_work = false;
    return check_queued(device, clFinish(device->queue), "finish the queued work", error);
}

static tarsia_status prepare(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **handle, tarsia_error *error) {
    struct prepared *prepared = calloc(1, sizeof(*prepared) + group_count * sizeof(struct launch));
    if (prepared == NULL) {
        return FAIL_ON_HOST_MEMORY(error);
    }
    prepared->count = group_count;
    tarsia_status status = TARSIA_OK;
    for (size_t index = 0; index < group_count && status == TARSIA_OK; index++) {
        status = launch_prepare(device, &groups[index], &prepared->launches[index], error);
    }
    programs_report(device);
    if (status == TARSIA_OK) {
        status = finish(device, error);
    }
    if (status != TARSIA_OK) {
        discard(device, prepared);
        return status;
    }
    *handle = prepared;
    return TARSIA_OK;
}

static tarsia_status run(void *device, const tarsia_backend_run *request, tarsia_error *error) {
    const struct prepared *prepared = request->prepared;
    return launch_queue(device, &prepared->launches[request->group], request->locations, error);
}

// Only a caller that asks pays for an event. A failure counts as idle, and `finish` reports it.
static bool is_busy(void *opened) {
    struct device *device = opened;
    if (device->has_unmarked_work) {
        if (device->marker != NULL) {
            clReleaseEvent(device->marker);
        }
        device->marker = NULL;
        device->has_unmarked_work = false;
        clEnqueueMarkerWithWaitList(device->queue, 0, NULL, &device->marker);
        clFlush(device->queue);
    }
    cl_int state = CL_COMPLETE;
    if (device->marker != NULL) {
        clGetEventInfo(device->marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state), &state,
                       NULL);
    }
    return state > CL_COMPLETE;
}

// ---- Memory ----

static tarsia_status allocate(void *device, size_t bytes, void **memory, tarsia_error *error) {
    cl_mem arena = NULL;
    TRY(arena_create(device, bytes, &arena, error));
    *memory = arena;
    return TARSIA_OK;
}

static void release(void *device, void *memory) {
    buffer_release(device, memory);
}

static tarsia_status upload(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    return tensor_upload(device, tensor, source, target, error);
}

static tarsia_status download(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error) {
    return tensor_download(device, tensor, source, target, error);
}

static size_t stored_bytes(void *opened, const tarsia_tensor *tensor) {
    const struct device *device = opened;
    return stored_size(&device->target, tensor);
}

const tarsia_backend tarsia_plugin = {
    .version = TARSIA_BACKEND_VERSION,
    .name = "opencl",
    .open = open_device,
    .close = close_device,
    .supports = supports,
    .prepare = prepare,
    .discard = discard,
    .run = run,
    .finish = finish,
    .is_busy = is_busy,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .stored_bytes = stored_bytes,
};
