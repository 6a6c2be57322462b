#include "device.h"

#include <inttypes.h>
#include <stdio.h>

#include "cache.h"

enum {
    // A whole number of warps or waves on every GPU, and few enough for a mobile one's registers.
    GROUP_SIZE = 64,
    // The most that a kernel takes: a convolution's eight vectors of sums.
    LOCAL_BYTES_FOR_AN_ITEM = 128,
};

void device_notify(const struct device *device, const char *format, ...) {
    char line[TARSIA_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    device->notify(device->notify_context, line);
}

tarsia_status check_queued(const struct device *device, cl_int code, const char *action,
                           tarsia_error *error) {
    if (!is_out_of_memory(code)) {
        return check_code(code, action, error);
    }
    char sized[128];
    snprintf(sized, sizeof(sized), "%s with %" PRIu64 " bytes of buffers on the device", action,
             device->held_bytes);
    return check_code(code, sized, error);
}

// ---- Settings ----

struct settings {
    const char *precision;
    const char *device;
    const char *cache;
};

static const char **find_setting(struct settings *settings, const char *key) {
    if (strcmp(key, "precision") == 0) {
        return &settings->precision;
    }
    if (strcmp(key, "device") == 0) {
        return &settings->device;
    }
    return strcmp(key, "cache") == 0 ? &settings->cache : NULL;
}

static tarsia_status read_settings(const tarsia_device_request *request, struct settings *settings,
                                   tarsia_error *error) {
    *settings = (struct settings){.precision = "float32"};
    for (size_t index = 0; index < request->setting_count; index++) {
        const tarsia_backend_setting *setting = &request->settings[index];
        const char **value = find_setting(settings, setting->key);
        if (value == NULL) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected the setting precision, device or cache, found '%s'",
                        setting->key);
        }
        if (setting->value[0] == '\0') {
            return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a value for %s", setting->key);
        }
        *value = setting->value;
    }
    if (strcmp(settings->precision, "float32") != 0 &&
        strcmp(settings->precision, "float16") != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a precision of float32 or float16, found '%s'", settings->precision);
    }
    return TARSIA_OK;
}

static void choose_cache(struct device *device, const char *setting) {
    if (setting == NULL) {
        if (!cache_default_folder(&device->cache_folder)) {
            device_notify(device, "kernels are not cached, as neither XDG_CACHE_HOME nor HOME is "
                                  "set; the setting opencl.cache names a folder");
        }
    } else if (strcmp(setting, "off") != 0) {
        text_print(&device->cache_folder, "%s", setting);
    }
}

// ---- The device's properties ----

struct limits {
    size_t group_size;
    size_t item_sizes[16]; // of which three are needed
    size_t parameter_bytes;
    cl_ulong local_bytes;
    cl_ulong buffer_bytes;
    cl_uint compute_units;
    cl_platform_id platform;
};

static tarsia_status read_limits(cl_device_id id, struct limits *limits, tarsia_error *error) {
    const struct {
        cl_device_info property;
        void *value;
        size_t bytes;
    } queries[] = {
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, &limits->group_size, sizeof(limits->group_size)},
        {CL_DEVICE_MAX_WORK_ITEM_SIZES, limits->item_sizes, sizeof(limits->item_sizes)},
        {CL_DEVICE_MAX_PARAMETER_SIZE, &limits->parameter_bytes, sizeof(limits->parameter_bytes)},
        {CL_DEVICE_LOCAL_MEM_SIZE, &limits->local_bytes, sizeof(limits->local_bytes)},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, &limits->buffer_bytes, sizeof(limits->buffer_bytes)},
        {CL_DEVICE_MAX_COMPUTE_UNITS, &limits->compute_units, sizeof(limits->compute_units)},
        {CL_DEVICE_PLATFORM, &limits->platform, sizeof(cl_platform_id)},
    };
    for (size_t index = 0; index < COUNT_OF(queries); index++) {
        const cl_int code = clGetDeviceInfo(id, queries[index].property, queries[index].bytes,
                                            queries[index].value, NULL);
        TRY(check_code(code, "read the device's limits", error));
    }
    return TARSIA_OK;
}

static void adopt_limits(struct device *device, const struct limits *limits) {
    size_t size = GROUP_SIZE;
    while (size > 1 && (size > limits->group_size || size > limits->item_sizes[0] ||
                        size * LOCAL_BYTES_FOR_AN_ITEM > limits->local_bytes)) {
        size /= 2;
    }
    const uint64_t addressable = (uint64_t)UINT32_MAX * OFFSET_UNIT_BYTES;
    device->target.group_size = (int32_t)size;
    device->target.compute_units = (int32_t)limits->compute_units;
    device->target.parameter_bytes =
        (size_t)least_of((int64_t)limits->parameter_bytes, MOST_PARAMETER_BYTES);
    device->largest_buffer =
        limits->buffer_bytes < addressable ? limits->buffer_bytes : addressable;
}

static void identify(struct device *device, cl_platform_id platform, const char *precision) {
    static const cl_device_info properties[] = {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
                                                CL_DRIVER_VERSION};
    for (size_t index = 0; index < COUNT_OF(properties); index++) {
        text_print(&device->identity, "%s\n", device_text(device->id, properties[index]).text);
    }
    struct device_text version = {{0}};
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof(version.text) - 1, version.text, NULL);
    text_print(&device->identity, "%s\n%zu-bit host\n", version.text, 8 * sizeof(void *));
    text_print(&device->description, "%s, %s", device_text(device->id, CL_DEVICE_NAME).text,
               precision);
}

// ---- Opening and closing ----

tarsia_status device_open(struct device *device, const tarsia_device_request *request,
                          tarsia_error *error) {
    struct settings settings;
    struct limits limits = {0};
    device->notify = request->notify;
    device->notify_context = request->notify_context;
    TRY(read_settings(request, &settings, error));
    TRY(choose_device(settings.device, &device->id, error));
    TRY(read_limits(device->id, &limits, error));
    adopt_limits(device, &limits);
    device->target.stores_halves = strcmp(settings.precision, "float16") == 0;
    identify(device, limits.platform, settings.precision);
    choose_cache(device, settings.cache);
    if (device->identity.has_failed || device->description.has_failed ||
        device->cache_folder.has_failed) {
        return FAIL_ON_HOST_MEMORY(error);
    }

    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)limits.platform, 0};
    cl_int code = CL_SUCCESS;
    device->context = clCreateContext(properties, 1, &device->id, NULL, NULL, &code);
    TRY(check_code(code, "make a context", error));
    device->queue = clCreateCommandQueue(device->context, device->id, 0, &code);
    return check_code(code, "make a command queue", error);
}

void device_close(struct device *device) {
    if (device->marker != NULL) {
        clReleaseEvent(device->marker);
    }
    if (device->queue != NULL) {
        clFinish(device->queue);
        clReleaseCommandQueue(device->queue);
    }
    if (device->context != NULL) {
        clReleaseContext(device->context);
    }
    text_release(&device->description);
    text_release(&device->identity);
    text_release(&device->cache_folder);
}
