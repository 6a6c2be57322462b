// The steps that plug-ins run, and a program's side of each plug-in.
#ifndef TARSIA_SCHEDULE_OFFLOAD_H
#define TARSIA_SCHEDULE_OFFLOAD_H

#include "schedule/place.h"

struct device {
    tarsia_device description;
    const struct plugin *plugin;
    tarsia_backend_group *groups;
    size_t group_count;

    // The rest is the session's.
    void *arena;
    void *prepared;
    bool has_arena;
    bool is_prepared;
};

enum offload_kind {
    OFFLOAD_COMPUTE,
    OFFLOAD_UPLOAD,
    OFFLOAD_DOWNLOAD,
};

struct offload {
    enum offload_kind kind;
    struct device *device;
    // The rest is for computing.
    struct plugin_group group;
    size_t number;              // among the device's groups
    size_t scratch_offset;      // in the device's arena, if it has one
    tarsia_location *locations; // filled in for each run
};

struct schedule;
struct schedule_request;
struct step;

static inline enum offload_kind offload_kind_of(const struct operator_descriptor *descriptor) {
    if (descriptor == &operator_upload) {
        return OFFLOAD_UPLOAD;
    }
    return descriptor == &operator_download ? OFFLOAD_DOWNLOAD : OFFLOAD_COMPUTE;
}

// Gives the schedule a device for each plug-in of the request.
tarsia_status devices_make(const struct schedule_request *request, struct schedule *schedule,
                           tarsia_error *error);

// Describes a step whose nodes are placed on `plugin`.
tarsia_status offload_make(const struct schedule_request *request, struct schedule *schedule,
                           const struct plugin *plugin, struct step *step, tarsia_error *error);

#endif
