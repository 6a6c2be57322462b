#include "support/counting_allocator.h"

#include <stdlib.h>
#include <string.h>

// Shows up wherever fresh memory is taken for zeros.
static const int fresh_byte = 0xA5;

static size_t padded(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

static void *allocate(void *context, size_t bytes, size_t alignment) {
    struct allocation_counts *counts = context;
    counts->calls++;
    void *pointer = NULL;
    const bool fits = counts->most_bytes == 0 || bytes <= counts->most_bytes - counts->live_bytes;
    if (++counts->allocations == counts->failing_allocation || !fits ||
        posix_memalign(&pointer, alignment, bytes) != 0) {
        return NULL;
    }
    counts->live_bytes += bytes;
    counts->padded_bytes += padded(bytes);
    return memset(pointer, fresh_byte, bytes);
}

static void release(void *context, void *pointer, size_t bytes) {
    struct allocation_counts *counts = context;
    counts->calls++;
    counts->live_bytes -= bytes;
    counts->padded_bytes -= padded(bytes);
    free(pointer);
}

tarsia_allocator counting_allocator(struct allocation_counts *counts) {
    return (tarsia_allocator){allocate, release, counts};
}
