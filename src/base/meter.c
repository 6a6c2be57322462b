#include "base/meter.h"

#include <stdalign.h>

#include "base/arithmetic.h"
#include "base/block_allocator.h"

// Precedes each allocation. Offsets count down from the block's top.
struct lease {
    alignas(BLOCK_ALIGNMENT) struct lease *above;
    struct lease *below;
    struct lease *next_under_hole;
    size_t offset;
    size_t bytes; // with this header and the padding
};

// Accepts NULL, for the top.
static size_t end_of(const struct lease *lease) {
    return lease != NULL ? lease->offset + lease->bytes : 0;
}

static size_t hole_above(const struct lease *lease) {
    return lease->offset - end_of(lease->above);
}

// Either may be NULL.
static void link_pair(struct meter *meter, struct lease *above, struct lease *below) {
    if (above != NULL) {
        above->below = below;
    }
    *(below != NULL ? &below->above : &meter->lowest) = above;
}

static void *allocate(void *context, size_t bytes, size_t alignment) {
    (void)alignment;
    struct meter *meter = context;
    const tarsia_allocator source = allocator_for_temporaries(&meter->lasting->allocator);
    const size_t whole = round_up(saturating_add(sizeof(struct lease), bytes), BLOCK_ALIGNMENT);
    struct lease *lease = allocator_allocate(&source, whole);
    if (lease == NULL) {
        return NULL;
    }
    struct lease **link = &meter->under_holes;
    while (*link != NULL && hole_above(*link) < whole) {
        link = &(*link)->next_under_hole;
    }
    struct lease *below = *link;
    struct lease *above = below != NULL ? below->above : meter->lowest;
    *lease = (struct lease){.offset = end_of(above), .bytes = whole};
    link_pair(meter, above, lease);
    link_pair(meter, lease, below);
    if (below != NULL && hole_above(below) == 0) {
        *link = below->next_under_hole;
    }
    return lease + 1;
}

static void release(void *context, void *pointer, size_t bytes) {
    (void)bytes;
    struct meter *meter = context;
    // Nothing else makes the span shrink, so every peak ends here.
    meter->earlier_peak = meter_peak(meter);

    struct lease *lease = (struct lease *)pointer - 1;
    struct lease **link = &meter->under_holes;
    while (*link != NULL && (*link)->offset < lease->offset) {
        link = &(*link)->next_under_hole;
    }
    if (*link == lease) {
        *link = lease->next_under_hole;
    }
    if (lease->below != NULL && *link != lease->below) {
        lease->below->next_under_hole = *link;
        *link = lease->below;
    }
    link_pair(meter, lease->above, lease->below);
    const tarsia_allocator source = allocator_for_temporaries(&meter->lasting->allocator);
    allocator_release(&source, lease, lease->bytes);
}

tarsia_allocator meter_allocator(struct meter *meter) {
#ifdef TARSIA_SEPARATE_ALLOCATIONS
    // See region.c. Padding would hide an object's end, and there are too many to place.
    return allocator_for_temporaries(&meter->lasting->allocator);
#endif
    return (tarsia_allocator){allocate, release, meter};
}

size_t meter_peak(const struct meter *meter) {
    return max_size(meter->earlier_peak, meter->lasting->allocated_bytes + end_of(meter->lowest));
}
