// Errors, allocators and the version: what every other header builds on.
//
// The library never prints, exits or aborts, and has no global settings. A function that can
// fail returns a status and takes a `tarsia_error *` last, which may be NULL. On failure it has
// released whatever it allocated, and has set any handle it was to return to NULL.
#ifndef TARSIA_BASE_H
#define TARSIA_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define TARSIA_API __attribute__((visibility("default")))
#else
#define TARSIA_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TARSIA_VERSION "0.1.0"

typedef enum tarsia_status {
    TARSIA_OK = 0,
    TARSIA_INVALID_ARGUMENT = 1, // the request is wrong: a name, a size, an option
    TARSIA_INVALID_MODEL = 2,    // the file or graph is damaged or contradicts itself
    TARSIA_UNSUPPORTED = 3,      // valid, but this build cannot run it
    TARSIA_OUT_OF_MEMORY = 4,
    TARSIA_SYSTEM_ERROR = 5,   // the operating system refused a file or a thread
    TARSIA_INTERNAL_ERROR = 6, // a self-check failed: a fault in Tarsia
    TARSIA_CANCELLED = 7,      // by tarsia_session_cancel
    TARSIA_DIVERGED = 8,       // training met a value that is not finite
} tarsia_status;

// Long enough for a path, a node, and a list of unsupported operators.
#define TARSIA_ERROR_CAPACITY 1024

// Owned by the caller, and written only on failure.
typedef struct tarsia_error {
    tarsia_status status;
    char message[TARSIA_ERROR_CAPACITY];
} tarsia_error;

// Replaces malloc. The struct is copied; `context` must outlive every object that uses it. Sessions
// that are created or destroyed on several threads call it from those threads.
typedef struct tarsia_allocator {
    // Returns NULL on failure. `bytes` is not zero; `alignment` is a power of two, at most 64.
    void *(*allocate)(void *context, size_t bytes, size_t alignment);
    // `bytes` is the size that `pointer` was allocated with.
    void (*release)(void *context, void *pointer, size_t bytes);
    void *context;
} tarsia_allocator;

// Makes an allocator that takes everything from `block`, which is aligned to 64 bytes and also
// holds the allocator's state. A model and one session at a time fit in the total_bytes of
// tarsia_memory; with one thread they never call malloc. It is safe from many threads, and needs no
// clean-up.
TARSIA_API tarsia_status tarsia_allocator_from_block(void *block, size_t bytes,
                                                     tarsia_allocator *allocator,
                                                     tarsia_error *error);

// Receives text in pieces that are not NUL-terminated. Returns false to stop the writer.
typedef bool (*tarsia_write_function)(void *context, const char *text, size_t length);

// The version of the linked library, as "major.minor.patch".
TARSIA_API const char *tarsia_version(void);

// A short phrase such as "invalid model".
TARSIA_API const char *tarsia_status_name(tarsia_status status);

#ifdef __cplusplus
}
#endif

#endif
