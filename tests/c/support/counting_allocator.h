// An allocator that keeps accounts, and fails when it is told to. Safe from many threads.
#ifndef TARSIA_TESTS_COUNTING_ALLOCATOR_H
#define TARSIA_TESTS_COUNTING_ALLOCATOR_H

#include <stdatomic.h>

#include "tarsia/base.h"

struct allocation_counts {
    atomic_size_t calls; // to allocate or release
    atomic_size_t allocations;
    atomic_size_t live_bytes;
    atomic_size_t padded_bytes; // the same, with each allocation rounded up to 64
    size_t failing_allocation;  // counted from 1; 0 for none
    size_t most_bytes;          // that may be live; 0 for no limit
};

tarsia_allocator counting_allocator(struct allocation_counts *counts);

#endif
