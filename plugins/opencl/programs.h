// Compiled programs. Each has one kernel, so that any model and any shape can use it again.
#ifndef TARSIA_OPENCL_PROGRAMS_H
#define TARSIA_OPENCL_PROGRAMS_H

#include "device.h"

// Finds the source's program in the device or in the cache, or else compiles it. The device keeps
// it until `programs_release`.
tarsia_status program_for(struct device *device, const struct text *source, cl_program *program,
                          tarsia_error *error);

// Tells the user of cached programs that had to be compiled again.
void programs_report(struct device *device);

void programs_release(struct device *device);

#endif
