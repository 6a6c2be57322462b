#include "failure.h"

#include <stdio.h>

#include "generator/nodes.h"

#define CODE(name)                                                                                 \
    { name, #name }

// Those that a correct program can meet.
static const struct {
    cl_int code;
    const char *name;
} codes[] = {
    CODE(CL_DEVICE_NOT_AVAILABLE),  CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    CODE(CL_OUT_OF_RESOURCES),      CODE(CL_OUT_OF_HOST_MEMORY),
    CODE(CL_BUILD_PROGRAM_FAILURE), CODE(CL_MAP_FAILURE),
    CODE(CL_INVALID_BUFFER_SIZE),   CODE(CL_INVALID_WORK_GROUP_SIZE),
};

void write_message(tarsia_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

bool is_out_of_memory(cl_int code) {
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
           code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE ||
           code == CL_MAP_FAILURE;
}

void describe_code(tarsia_error *error, cl_int code, const char *action) {
    for (size_t index = 0; index < COUNT_OF(codes); index++) {
        if (codes[index].code == code) {
            write_message(error, "cannot %s: %s", action, codes[index].name);
            return;
        }
    }
    write_message(error, "cannot %s: OpenCL error %d", action, (int)code);
}
