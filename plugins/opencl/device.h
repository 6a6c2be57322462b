// An open device, with its queue and settings.
#ifndef TARSIA_OPENCL_DEVICE_H
#define TARSIA_OPENCL_DEVICE_H

#include "failure.h"
#include "generator/recipe.h"

struct compiled;

struct device {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    struct target target;
    uint64_t largest_buffer;
    uint64_t held_bytes; // in all of its buffers

    struct text description;
    struct text identity;     // all that a compiled program depends on, but its source
    struct text cache_folder; // empty if there is no cache
    struct compiled *programs;
    size_t rebuilt_count; // of cached programs, since the user was last told
    bool is_cache_unwritable;

    size_t unflushed_launches;
    bool has_unmarked_work; // queued since `marker`
    cl_event marker;        // NULL, or the end of the queue when `is_busy` last looked

    void (*notify)(void *notify_context, const char *text);
    void *notify_context;
};

// On failure too, the caller closes the device, which comes zeroed.
tarsia_status device_open(struct device *device, const tarsia_device_request *request,
                          tarsia_error *error);
void device_close(struct device *device);

void device_notify(const struct device *device, const char *format, ...) PRINTF_LIKE(2);

// For a queued command. Drivers put off allocations until then, so the message has the size.
tarsia_status check_queued(const struct device *device, cl_int code, const char *action,
                           tarsia_error *error);

// ---- choice.c ----

struct device_text {
    char text[256];
};

// Empty if the driver does not say.
struct device_text device_text(cl_device_id id, cl_device_info property);

// `wanted` is the setting `device`, or NULL.
tarsia_status choose_device(const char *wanted, cl_device_id *id, tarsia_error *error);

#endif
