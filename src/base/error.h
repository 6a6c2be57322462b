// Making errors, and adding context to them as they rise.
#ifndef TARSIA_BASE_ERROR_H
#define TARSIA_BASE_ERROR_H

#include "base/compiler.h"
#include "tarsia/base.h"

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const tarsia_status try_status = (call);                                                   \
        if (try_status != TARSIA_OK) {                                                             \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

// Fills in `error`, which may be NULL, and gives `status`. It is a macro so that static analysis
// sees which status comes back; `status` is evaluated twice.
#define FAIL(error, status, ...) (error_format((error), (status), __VA_ARGS__), (status))

#define FAIL_OUT_OF_MEMORY(error) FAIL((error), TARSIA_OUT_OF_MEMORY, "out of memory")

// Returns from a public function if a pointer that it needs is NULL.
#define REQUIRE_ARGUMENT(pointer, error)                                                           \
    do {                                                                                           \
        if ((pointer) == NULL) {                                                                   \
            return FAIL((error), TARSIA_INVALID_ARGUMENT, "%s is NULL", #pointer);                 \
        }                                                                                          \
    } while (0)

RARELY_CALLED void error_format(tarsia_error *error, tarsia_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

// Puts "context: " before the message of a failure.
RARELY_CALLED void error_add_context(tarsia_error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

// Adds text after the message of a failure.
RARELY_CALLED void error_append(tarsia_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
