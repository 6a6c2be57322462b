// Preloaded by the Python tests, to stand between the OpenCL backend and the driver.
//
//   WATCH_LOG=FILE              gets a line for each call below; sources go to FILE.sources
//   WATCH_FAIL="NAME N CODE"    call number N of the function NAME, from 1, fails with CODE
//   WATCH_KERNEL_ITEMS=N        every kernel allows work-groups of at most N items
//   WATCH_DRIVER=TEXT           is the driver's version
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Declares `next`, the function that this one hides.
#define FIND_NEXT(name)                                                                            \
    __typeof__(name) *next = NULL;                                                                 \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

static FILE *open_log(const char *suffix) {
    char path[4096];
    snprintf(path, sizeof(path), "%s%s", getenv("WATCH_LOG"), suffix);
    FILE *log = fopen(path, "a");
    if (log == NULL) {
        abort();
    }
    return log;
}

// Logs a call, and gives the code that it is to fail with.
static cl_int note_call(const char *name, size_t detail) {
    static long count;
    const char *failure = getenv("WATCH_FAIL");
    cl_int code = CL_SUCCESS;
    if (failure != NULL && strncmp(failure, name, strlen(name)) == 0) {
        char *rest = NULL;
        if (++count == strtol(failure + strlen(name), &rest, 10)) {
            code = (cl_int)strtol(rest, NULL, 10);
        }
    }
    FILE *log = open_log("");
    fprintf(log, "%s%s %zu\n", code == CL_SUCCESS ? "" : "failed:", name, detail);
    fclose(log);
    return code;
}

static void *refuse(cl_int code, cl_int *result) {
    if (result != NULL) {
        *result = code;
    }
    return NULL;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret) {
    FIND_NEXT(clCreateBuffer);
    const cl_int code = note_call(__func__, size);
    return code != CL_SUCCESS ? refuse(code, errcode_ret)
                              : next(context, flags, size, host_ptr, errcode_ret);
}

cl_int clReleaseMemObject(cl_mem memobj) {
    FIND_NEXT(clReleaseMemObject);
    note_call(__func__, 0);
    return next(memobj);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                         size_t offset, size_t size, cl_uint wait_count, const cl_event *waits,
                         cl_event *event, cl_int *result) {
    FIND_NEXT(clEnqueueMapBuffer);
    const cl_int code = note_call(__func__, size);
    return code != CL_SUCCESS
               ? refuse(code, result)
               : next(queue, buffer, blocks, flags, offset, size, wait_count, waits, event, result);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void *source, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    FIND_NEXT(clEnqueueWriteBuffer);
    const cl_int code = note_call(__func__, size);
    return code != CL_SUCCESS
               ? code
               : next(queue, buffer, blocks, offset, size, source, wait_count, waits, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void *target, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    FIND_NEXT(clEnqueueReadBuffer);
    const cl_int code = note_call(__func__, size);
    return code != CL_SUCCESS
               ? code
               : next(queue, buffer, blocks, offset, size, target, wait_count, waits, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offsets, const size_t *items, const size_t *group,
                              cl_uint wait_count, const cl_event *waits, cl_event *event) {
    FIND_NEXT(clEnqueueNDRangeKernel);
    const cl_int code = note_call(__func__, group[0] * group[1] * group[2]);
    return code != CL_SUCCESS
               ? code
               : next(queue, kernel, rank, offsets, items, group, wait_count, waits, event);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret) {
    FIND_NEXT(clCreateProgramWithSource);
    FILE *sources = open_log(".sources");
    for (cl_uint index = 0; index < count; index++) {
        fwrite(strings[index], 1, lengths[index], sources);
    }
    fclose(sources);
    const cl_int code = note_call(__func__, 0);
    return code != CL_SUCCESS ? refuse(code, errcode_ret)
                              : next(context, count, strings, lengths, errcode_ret);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *result) {
    FIND_NEXT(clCreateProgramWithBinary);
    const cl_int code = note_call(__func__, lengths[0]);
    return code != CL_SUCCESS ? refuse(code, result)
                              : next(context, count, devices, lengths, binaries, statuses, result);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info property, size_t size, void *value,
                                size_t *written) {
    FIND_NEXT(clGetKernelWorkGroupInfo);
    const char *limit = getenv("WATCH_KERNEL_ITEMS");
    if (property != CL_KERNEL_WORK_GROUP_SIZE || limit == NULL) {
        return next(kernel, device, property, size, value, written);
    }
    *(size_t *)value = strtoul(limit, NULL, 10);
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info property, size_t size, void *value,
                       size_t *written) {
    FIND_NEXT(clGetDeviceInfo);
    const char *version = getenv("WATCH_DRIVER");
    if (property != CL_DRIVER_VERSION || version == NULL) {
        return next(device, property, size, value, written);
    }
    snprintf(value, size, "%s", version);
    return CL_SUCCESS;
}
