// The allocator over a caller's block. Lasting allocations pile up from the bottom and temporary
// ones from the top, so that loading leaves no holes in what stays. Each takes the fitting hole
// that is nearest to its own end, and has no header.
#ifndef TARSIA_BASE_BLOCK_ALLOCATOR_H
#define TARSIA_BASE_BLOCK_ALLOCATOR_H

#include "base/allocator.h"

enum {
    // The allocator's own state, at the start of the block.
    BLOCK_ALLOCATOR_BYTES = BLOCK_ALIGNMENT
};

// What an allocation of `bytes` takes of a block beyond them.
static inline size_t allocation_padding(size_t bytes) {
    return (BLOCK_ALIGNMENT - bytes % BLOCK_ALIGNMENT) % BLOCK_ALIGNMENT;
}

bool allocator_is_block(const tarsia_allocator *allocator);

// The top of the same block, or `allocator` itself if it is of another kind.
tarsia_allocator allocator_for_temporaries(const tarsia_allocator *allocator);

// Adds the block's size, or the limit that was met, to an out-of-memory error, which may be NULL.
void allocator_add_context(const tarsia_allocator *allocator, tarsia_error *error);

#endif
