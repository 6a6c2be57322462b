// Shows the sanitizer that memory can be read.
#ifndef TARSIA_FUZZ_READ_THROUGH_H
#define TARSIA_FUZZ_READ_THROUGH_H

#include <stddef.h>

// The reads are volatile, as compilers drop a copy that nothing uses.
static inline void read_through(const void *memory, size_t size) {
    const volatile char *bytes = memory;
    for (size_t index = 0; index < size; index++) {
        (void)bytes[index];
    }
}

#endif
