// Finds the devices, and chooses one.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "device.h"

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64,
};

struct device_list {
    size_t count;
    cl_device_id ids[MOST_DEVICES];
};

struct device_text device_text(cl_device_id id, cl_device_info property) {
    struct device_text result = {{0}};
    if (clGetDeviceInfo(id, property, sizeof(result.text) - 1, result.text, NULL) != CL_SUCCESS) {
        result.text[0] = '\0';
    }
    return result;
}

static bool has_flag(cl_device_id id, cl_device_info property) {
    cl_bool flag = CL_FALSE;
    return clGetDeviceInfo(id, property, sizeof(flag), &flag, NULL) == CL_SUCCESS && flag;
}

static bool is_usable(cl_device_id id) {
    const struct device_text version = device_text(id, CL_DEVICE_OPENCL_C_VERSION);
    const bool is_little_endian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    return has_flag(id, CL_DEVICE_AVAILABLE) && has_flag(id, CL_DEVICE_COMPILER_AVAILABLE) &&
           has_flag(id, CL_DEVICE_ENDIAN_LITTLE) == is_little_endian &&
           strcmp(version.text, "OpenCL C 1.2") >= 0;
}

static void list_platform(cl_platform_id platform, struct device_list *list) {
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count) != CL_SUCCESS) {
        return;
    }
    for (cl_uint index = 0; index < count && index < MOST_DEVICES; index++) {
        if (list->count < MOST_DEVICES && is_usable(ids[index])) {
            list->ids[list->count++] = ids[index];
        }
    }
}

static struct device_list list_devices(void) {
    struct device_list list = {0};
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) == CL_SUCCESS) {
        for (cl_uint index = 0; index < count && index < MOST_PLATFORMS; index++) {
            list_platform(platforms[index], &list);
        }
    }
    return list;
}

// Drivers set themselves up when first asked for devices, and PoCL crashes if another thread asks
// meanwhile. The process's own folder is a lock for all its threads that needs no global.
static struct device_list list_devices_in_turn(void) {
    const int lock = open("/proc/self", O_RDONLY | O_CLOEXEC);
    if (lock < 0) {
        return list_devices();
    }
    while (flock(lock, LOCK_EX) != 0 && errno == EINTR) {
    }
    const struct device_list list = list_devices();
    flock(lock, LOCK_UN);
    close(lock);
    return list;
}

static bool has_type(cl_device_id id, cl_device_type wanted) {
    cl_device_type type = 0;
    return clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof(type), &type, NULL) == CL_SUCCESS &&
           (type & wanted) != 0;
}

static bool matches(cl_device_id id, size_t number, const char *wanted) {
    if (strcmp(wanted, "gpu") == 0) {
        return has_type(id, CL_DEVICE_TYPE_GPU);
    }
    if (strcmp(wanted, "cpu") == 0) {
        return has_type(id, CL_DEVICE_TYPE_CPU);
    }
    if (strspn(wanted, "0123456789") == strlen(wanted)) {
        return strtoul(wanted, NULL, 10) == number;
    }
    return strcasestr(device_text(id, CL_DEVICE_NAME).text, wanted) != NULL;
}

static tarsia_status fail_on_choice(const struct device_list *list, const char *wanted,
                                    tarsia_error *error) {
    write_message(error, "no OpenCL device matches '%s'; this machine has", wanted);
    for (size_t number = 0; number < list->count; number++) {
        const size_t length = strlen(error->message);
        snprintf(error->message + length, sizeof(error->message) - length, "%s %zu (%s)",
                 number == 0 ? "" : ",", number,
                 device_text(list->ids[number], CL_DEVICE_NAME).text);
    }
    return TARSIA_UNSUPPORTED;
}

tarsia_status choose_device(const char *wanted, cl_device_id *id, tarsia_error *error) {
    const struct device_list list = list_devices_in_turn();
    if (list.count == 0) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "found no device with OpenCL 1.2 or later: install your GPU's OpenCL driver, "
                    "or pocl-opencl-icd to run kernels on the CPU");
    }
    for (size_t number = 0; number < list.count; number++) {
        if (matches(list.ids[number], number, wanted != NULL ? wanted : "gpu")) {
            *id = list.ids[number];
            return TARSIA_OK;
        }
    }
    *id = list.ids[0];
    return wanted == NULL ? TARSIA_OK : fail_on_choice(&list, wanted, error);
}
