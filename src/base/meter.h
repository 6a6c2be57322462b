// Serves the temporary memory that goes into building a lasting region, and measures how much of a
// block the two need together. Under any allocator, it places each temporary allocation where the
// top of a block would have it, so the figure includes the holes between them.
#ifndef TARSIA_BASE_METER_H
#define TARSIA_BASE_METER_H

#include "base/region.h"

struct lease;

// For one thread at a time.
struct meter {
    const struct region *lasting; // only grows; its allocator serves the meter too
    struct lease *lowest;         // of the live allocations
    struct lease *under_holes;    // those with a hole above them, from the block's top down
    size_t earlier_peak;
};

// Allocations may be released in any order. The meter must not move while there are any.
tarsia_allocator meter_allocator(struct meter *meter);

// The most that the lasting region and the temporary memory have spanned at once.
size_t meter_peak(const struct meter *meter);

#endif
