// Errors, and OpenCL's codes in words.
#ifndef TARSIA_OPENCL_FAILURE_H
#define TARSIA_OPENCL_FAILURE_H

#include <CL/cl.h>

#include "generator/text.h"
#include "tarsia/backend.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const tarsia_status tried = (call);                                                        \
        if (tried != TARSIA_OK) {                                                                  \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

void write_message(tarsia_error *error, const char *format, ...) PRINTF_LIKE(2);

// A macro, so that compilers see that the result is not TARSIA_OK.
#define FAIL(error, status, ...) (write_message(error, __VA_ARGS__), status)
#define FAIL_ON_HOST_MEMORY(error) FAIL(error, TARSIA_OUT_OF_MEMORY, "the host is out of memory")

// Whether the code means that memory ran out. Drivers differ in which one they give.
bool is_out_of_memory(cl_int code);

// Writes "cannot `action`", with the code.
void describe_code(tarsia_error *error, cl_int code, const char *action);

static inline tarsia_status check_code(cl_int code, const char *action, tarsia_error *error) {
    if (code == CL_SUCCESS) {
        return TARSIA_OK;
    }
    describe_code(error, code, action);
    return is_out_of_memory(code) ? TARSIA_OUT_OF_MEMORY : TARSIA_SYSTEM_ERROR;
}

#endif
