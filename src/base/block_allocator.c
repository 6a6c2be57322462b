#include "base/block_allocator.h"

#include <assert.h>
#include <stdatomic.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limiter.h"
#include "base/platform.h"

// Lies at the start of the free bytes that it describes.
struct hole {
    struct hole *next; // at a higher address, and never adjacent
    size_t bytes;
};

struct heap {
    // A spin lock needs no destructor, so the caller may simply abandon the block.
    atomic_flag is_busy;
    struct hole *holes;
    // Lasting allocations lie below it, and temporary ones above.
    unsigned char *divide;
    size_t block_bytes;
};

static_assert(sizeof(struct heap) <= BLOCK_ALLOCATOR_BYTES, "the heap's state outgrew its room");

static void lock(struct heap *heap) {
    while (atomic_flag_test_and_set_explicit(&heap->is_busy, memory_order_acquire)) {
        platform_thread_yield();
    }
}

static void unlock(struct heap *heap) {
    atomic_flag_clear_explicit(&heap->is_busy, memory_order_release);
}

static unsigned char *start_of(struct hole *hole) {
    return (unsigned char *)hole;
}

static unsigned char *end_of(struct hole *hole) {
    return start_of(hole) + hole->bytes;
}

static struct hole *make_hole(void *start, size_t bytes, struct hole *next) {
    struct hole *hole = start;
    *hole = (struct hole){.next = next, .bytes = bytes};
    return hole;
}

static void *take_lowest(struct heap *heap, size_t bytes) {
    struct hole **link = &heap->holes;
    while (*link != NULL && (*link)->bytes < bytes) {
        link = &(*link)->next;
    }
    struct hole *hole = *link;
    if (hole == NULL || start_of(hole) > heap->divide) {
        return NULL;
    }
    unsigned char *end = start_of(hole) + bytes;
    *link = hole->bytes == bytes ? hole->next : make_hole(end, hole->bytes - bytes, hole->next);
    heap->divide = end > heap->divide ? end : heap->divide;
    return hole;
}

static void *take_highest(struct heap *heap, size_t bytes) {
    struct hole **found = NULL;
    for (struct hole **link = &heap->holes; *link != NULL; link = &(*link)->next) {
        found = (*link)->bytes >= bytes ? link : found;
    }
    if (found == NULL || end_of(*found) < heap->divide) {
        return NULL;
    }
    struct hole *hole = *found;
    hole->bytes -= bytes;
    if (hole->bytes == 0) {
        *found = hole->next;
    }
    unsigned char *start = end_of(hole);
    heap->divide = start < heap->divide ? start : heap->divide;
    return start;
}

static void merge_with_next(struct hole *hole) {
    if (hole->next != NULL && end_of(hole) == start_of(hole->next)) {
        hole->bytes += hole->next->bytes;
        hole->next = hole->next->next;
    }
}

static void *allocate_lasting(void *context, size_t bytes, size_t alignment) {
    (void)alignment;
    lock(context);
    void *pointer = take_lowest(context, round_up(bytes, BLOCK_ALIGNMENT));
    unlock(context);
    return pointer;
}

static void *allocate_temporary(void *context, size_t bytes, size_t alignment) {
    (void)alignment;
    lock(context);
    void *pointer = take_highest(context, round_up(bytes, BLOCK_ALIGNMENT));
    unlock(context);
    return pointer;
}

static void release(void *context, void *pointer, size_t bytes) {
    struct heap *heap = context;
    lock(heap);
    struct hole *below = NULL;
    struct hole **link = &heap->holes;
    while (*link != NULL && start_of(*link) < (unsigned char *)pointer) {
        below = *link;
        link = &below->next;
    }
    *link = make_hole(pointer, round_up(bytes, BLOCK_ALIGNMENT), *link);
    merge_with_next(*link);
    if (below != NULL) {
        merge_with_next(below);
    }
    unlock(heap);
}

tarsia_status tarsia_allocator_from_block(void *block, size_t bytes, tarsia_allocator *allocator,
                                          tarsia_error *error) {
    REQUIRE_ARGUMENT(allocator, error);
    *allocator = (tarsia_allocator){0};
    REQUIRE_ARGUMENT(block, error);
    const size_t excess = (uintptr_t)block % BLOCK_ALIGNMENT;
    if (excess != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a block aligned to %d bytes, found one that is %zu past that",
                    BLOCK_ALIGNMENT, excess);
    }
    const size_t usable_bytes = bytes - bytes % BLOCK_ALIGNMENT;
    if (usable_bytes <= BLOCK_ALLOCATOR_BYTES) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory in a block of %zu bytes", bytes);
    }
    struct heap *heap = block;
    unsigned char *start = (unsigned char *)block + BLOCK_ALLOCATOR_BYTES;
    *heap = (struct heap){
        .is_busy = ATOMIC_FLAG_INIT,
        .holes = make_hole(start, usable_bytes - BLOCK_ALLOCATOR_BYTES, NULL),
        .divide = start,
        .block_bytes = bytes,
    };
    *allocator = (tarsia_allocator){allocate_lasting, release, heap};
    return TARSIA_OK;
}

bool allocator_is_block(const tarsia_allocator *allocator) {
    return limiter_source(allocator)->allocate == allocate_lasting;
}

tarsia_allocator allocator_for_temporaries(const tarsia_allocator *allocator) {
    if (allocator->allocate != allocate_lasting) {
        return limiter_for_temporaries(allocator);
    }
    return (tarsia_allocator){allocate_temporary, release, allocator->context};
}

void allocator_add_context(const tarsia_allocator *allocator, tarsia_error *error) {
    if (error == NULL || error->status != TARSIA_OUT_OF_MEMORY) {
        return;
    }
    if (allocator_is_block(allocator)) {
        const struct heap *heap = limiter_source(allocator)->context;
        error_append(error, " in a block of %zu bytes", heap->block_bytes);
    }
    limiter_add_context(allocator, error);
}
