#include "common/allocation.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/report.h"

static void *exit_if_null(void *pointer, size_t count, size_t element_bytes) {
    if (pointer == NULL) {
        report_failure("out of memory: %.0f more bytes are needed",
                       (double)count * (double)element_bytes);
        exit(EXIT_FAILURE);
    }
    return pointer;
}

void *allocate(size_t count, size_t element_bytes) {
    const bool empty = count == 0 || element_bytes == 0;
    return exit_if_null(empty ? calloc(1, 1) : calloc(count, element_bytes), count, element_bytes);
}

void *reallocate(void *pointer, size_t count, size_t element_bytes) {
    const bool fits = element_bytes == 0 || count < SIZE_MAX / element_bytes;
    // One byte more, since realloc may answer an empty request with NULL.
    return exit_if_null(fits ? realloc(pointer, count * element_bytes + 1) : NULL, count,
                        element_bytes);
}

char *copy_text(const char *text) {
    return memcpy(allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
}

void *make_room(void *array, size_t count, size_t *capacity, size_t element_bytes) {
    if (count < *capacity) {
        return array;
    }
    *capacity = 2 * count + 1;
    return reallocate(array, *capacity, element_bytes);
}
