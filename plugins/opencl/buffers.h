// Device memory, and transfers.
#ifndef TARSIA_OPENCL_BUFFERS_H
#define TARSIA_OPENCL_BUFFERS_H

#include "device.h"

// Drivers put off an allocation until its first use, so this makes one.
tarsia_status arena_create(struct device *device, size_t bytes, cl_mem *buffer,
                           tarsia_error *error);
tarsia_status constant_create(struct device *device, const struct constant *constant,
                              cl_mem *buffer, tarsia_error *error);
// Accepts NULL.
void buffer_release(struct device *device, cl_mem buffer);

tarsia_status tensor_upload(struct device *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error);
tarsia_status tensor_download(struct device *device, const tarsia_tensor *tensor,
                              tarsia_location source, void *target, tarsia_error *error);

#endif
