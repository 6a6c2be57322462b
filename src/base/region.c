#include "base/region.h"

#include <stdalign.h>
#include <string.h>

#include "base/allocator.h"
#include "base/arithmetic.h"

enum {
    // Small, since the unused end of the last chunk counts towards a model's memory.
    CHUNK_BYTES = 4096,
    // A larger request gets a chunk of its own rather than abandon the end of the current one.
    LARGEST_SHARED_REQUEST = CHUNK_BYTES / 8,
};

struct region_chunk {
    alignas(max_align_t) struct region_chunk *previous;
    size_t bytes;
};

struct region region_make(const tarsia_allocator *allocator) {
    return (struct region){.allocator = allocator_or_default(allocator)};
}

void region_release(struct region *region) {
    const struct region released = *region;
    *region = region_make(&released.allocator);
    struct region_chunk *chunk = released.chunks;
    while (chunk != NULL) {
        struct region_chunk *previous = chunk->previous;
        allocator_release(&released.allocator, chunk, chunk->bytes);
        chunk = previous;
    }
}

static unsigned char *add_chunk(struct region *region, size_t payload_bytes) {
    const size_t bytes = saturating_add(sizeof(struct region_chunk), payload_bytes);
    struct region_chunk *chunk = allocator_allocate(&region->allocator, bytes);
    if (chunk == NULL) {
        return NULL;
    }
    *chunk = (struct region_chunk){.previous = region->chunks, .bytes = bytes};
    region->chunks = chunk;
    region->allocated_bytes += round_up(bytes, BLOCK_ALIGNMENT);
    return (unsigned char *)(chunk + 1);
}

static void *take(struct region *region, size_t requested_bytes) {
    if (requested_bytes > PTRDIFF_MAX) {
        return NULL;
    }
#ifdef TARSIA_SEPARATE_ALLOCATIONS
    // For testing: a sanitizer then sees each object's end, and each request can be made to fail.
    return add_chunk(region, requested_bytes);
#endif
    const size_t bytes = round_up(max_size(requested_bytes, 1), alignof(max_align_t));
    if (bytes > region->room) {
        if (bytes > LARGEST_SHARED_REQUEST) {
            return add_chunk(region, bytes);
        }
        const size_t grown = region->grows ? region->allocated_bytes / 4 : 0;
        const size_t room = round_up(max_size(grown, 1), CHUNK_BYTES) - sizeof(struct region_chunk);
        unsigned char *payload = add_chunk(region, room);
        if (payload == NULL) {
            return NULL;
        }
        region->next = payload;
        region->room = room;
    }
    void *memory = region->next;
    region->next += bytes;
    region->room -= bytes;
    return memory;
}

void *region_allocate(struct region *region, size_t count, size_t element_bytes) {
    const size_t bytes = saturating_multiply(count, element_bytes);
    void *memory = take(region, bytes);
    if (memory != NULL) {
        memset(memory, 0, bytes);
    }
    return memory;
}

void *region_copy(struct region *region, const void *source, size_t count, size_t element_bytes) {
    const size_t bytes = saturating_multiply(count, element_bytes);
    void *memory = take(region, bytes);
    if (memory != NULL && bytes != 0) {
        memcpy(memory, source, bytes);
    }
    return memory;
}

char *region_copy_text(struct region *region, const char *text, size_t length) {
    char *copy = region_allocate(region, saturating_add(length, 1), 1);
    if (copy != NULL && length != 0) {
        memcpy(copy, text, length);
    }
    return copy;
}

void *region_grow(struct region *region, void *array, size_t *capacity, size_t needed,
                  size_t element_bytes) {
    if (array != NULL && needed <= *capacity) {
        return array;
    }
    const size_t new_capacity = max_size(needed, saturating_multiply(*capacity, 2));
    void *grown = region_allocate(region, new_capacity, element_bytes);
    if (grown == NULL) {
        return NULL;
    }
    if (array != NULL) {
        memcpy(grown, array, *capacity * element_bytes);
    }
    *capacity = new_capacity;
    return grown;
}
