// What every file of the library shares.
#ifndef NNAPI_SUPPORT_H
#define NNAPI_SUPPORT_H

#include <stdatomic.h>
#include <stdlib.h>

#include "nnapi/NeuralNetworksEx.h"
#include "tarsia/tarsia.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Passes on a ResultCode other than NO_ERROR.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const int tried = (call);                                                                  \
        if (tried != ANEURALNETWORKS_NO_ERROR) {                                                   \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

// The same for a tarsia_status.
#define TRY_STATUS(call)                                                                           \
    do {                                                                                           \
        const tarsia_status tried = (call);                                                        \
        if (tried != TARSIA_OK) {                                                                  \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

// Zeroed, and NULL only for lack of memory, even if `count` is 0.
static inline void *allocate_array(size_t count, size_t item_bytes) {
    return calloc(count == 0 ? 1 : count, item_bytes);
}

// Objects count their owners, so that a program may free them in any order. True for the last.
static inline bool drop_reference(atomic_int *references) {
    return atomic_fetch_sub(references, 1) == 1;
}

// Writes the message, and returns `status`.
tarsia_status fail(tarsia_error *error, tarsia_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline tarsia_status fail_out_of_memory(tarsia_error *error) {
    fail(error, TARSIA_OUT_OF_MEMORY, "an allocation failed");
    return TARSIA_OUT_OF_MEMORY;
}

// The ResultCode for a status; `otherwise` for any failure but lack of memory. The API has no place
// for a message, so that goes to standard error if TARSIA_NNAPI_LOG is set.
int result_of(tarsia_status status, const tarsia_error *error, int otherwise);

#endif
