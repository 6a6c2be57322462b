#include "buffers.h"

#include <inttypes.h>
#include <stdio.h>

#include "generator/half.h"

// ---- Buffers ----

void buffer_release(struct device *device, cl_mem buffer) {
    size_t bytes = 0;
    if (buffer != NULL) {
        clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof(bytes), &bytes, NULL);
        device->held_bytes -= bytes;
        clReleaseMemObject(buffer);
    }
}

static cl_int touch(const struct device *device, cl_mem buffer) {
    const char zero = 0;
    return clEnqueueWriteBuffer(device->queue, buffer, CL_TRUE, 0, 1, &zero, 0, NULL, NULL);
}

// Packs straight into the driver's memory, so the host needs no copy of its own.
static cl_int fill(const struct device *device, cl_mem buffer, const struct constant *constant) {
    cl_int code = CL_SUCCESS;
    void *mapped =
        clEnqueueMapBuffer(device->queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0,
                           constant_bytes(constant), 0, NULL, NULL, &code);
    if (code != CL_SUCCESS) {
        return code;
    }
    constant_pack(constant, mapped);
    return clEnqueueUnmapMemObject(device->queue, buffer, mapped, 0, NULL, NULL);
}

// An arena, if `constant` is NULL.
static tarsia_status create(struct device *device, size_t bytes, const struct constant *constant,
                            cl_mem *buffer, tarsia_error *error) {
    char action[128];
    snprintf(action, sizeof(action), "allocate %zu bytes on the device for %s", bytes,
             constant != NULL ? "weights" : "the arena");
    *buffer = NULL;
    if (bytes > device->largest_buffer) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "cannot %s: its largest buffer has %" PRIu64,
                    action, device->largest_buffer);
    }
    const cl_mem_flags flags = constant != NULL ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_int code = CL_SUCCESS;
    cl_mem created = clCreateBuffer(device->context, flags, bytes, NULL, &code);
    TRY(check_code(code, action, error));
    device->held_bytes += bytes;
    code = constant != NULL ? fill(device, created, constant) : touch(device, created);
    if (code == CL_SUCCESS) {
        *buffer = created;
    } else {
        buffer_release(device, created);
    }
    return check_code(code, action, error);
}

tarsia_status arena_create(struct device *device, size_t bytes, cl_mem *buffer,
                           tarsia_error *error) {
    return create(device, bytes > 0 ? bytes : 1, NULL, buffer, error);
}

tarsia_status constant_create(struct device *device, const struct constant *constant,
                              cl_mem *buffer, tarsia_error *error) {
    return create(device, constant_bytes(constant), constant, buffer, error);
}

// ---- Transfers ----

// Halves are converted in mapped memory, which on most mobile devices is the buffer itself. One of
// `source` and `target` is NULL.
static cl_int convert_halves(const struct device *device, tarsia_location location, size_t bytes,
                             const float *source, float *target) {
    const cl_map_flags flags = source != NULL ? CL_MAP_WRITE_INVALIDATE_REGION : CL_MAP_READ;
    cl_int code = CL_SUCCESS;
    uint16_t *halves = clEnqueueMapBuffer(device->queue, location.memory, CL_TRUE, flags,
                                          location.offset, bytes, 0, NULL, NULL, &code);
    if (code != CL_SUCCESS) {
        return code;
    }
    const size_t count = bytes / sizeof(*halves);
    for (size_t index = 0; source != NULL && index < count; index++) {
        halves[index] = float_to_half(source[index]);
    }
    for (size_t index = 0; target != NULL && index < count; index++) {
        target[index] = half_to_float(halves[index]);
    }
    return clEnqueueUnmapMemObject(device->queue, location.memory, halves, 0, NULL, NULL);
}

tarsia_status tensor_upload(struct device *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    const size_t bytes = stored_size(&device->target, tensor);
    const cl_int code = stored_element(&device->target, tensor) == ELEMENT_HALF
                            ? convert_halves(device, target, bytes, source, NULL)
                            : clEnqueueWriteBuffer(device->queue, target.memory, CL_TRUE,
                                                   target.offset, bytes, source, 0, NULL, NULL);
    return check_queued(device, code, "upload a tensor", error);
}

tarsia_status tensor_download(struct device *device, const tarsia_tensor *tensor,
                              tarsia_location source, void *target, tarsia_error *error) {
    const size_t bytes = stored_size(&device->target, tensor);
    const cl_int code = stored_element(&device->target, tensor) == ELEMENT_HALF
                            ? convert_halves(device, source, bytes, NULL, target)
                            : clEnqueueReadBuffer(device->queue, source.memory, CL_TRUE,
                                                  source.offset, bytes, target, 0, NULL, NULL);
    return check_queued(device, code, "download a tensor", error);
}
