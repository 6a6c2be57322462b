// A region hands out small objects that are all released together. Graphs and programs live in
// regions, so they have one clean-up path and know their exact size.
#ifndef TARSIA_BASE_REGION_H
#define TARSIA_BASE_REGION_H

#include "tarsia/base.h"

struct region_chunk;

struct region {
    tarsia_allocator allocator;
    struct region_chunk *chunks;
    unsigned char *next;
    size_t room;
    size_t allocated_bytes; // taken from the allocator so far, with alignment padding
    bool grows;             // its chunks do, so that a large one has few
};

// Allocates nothing. `allocator` may be NULL, for malloc.
struct region region_make(const tarsia_allocator *allocator);

// `region` may itself lie in memory that it handed out.
void region_release(struct region *region);

// These give memory that is aligned for any type, and NULL only when out of memory: an empty
// request succeeds.

// Zeroed.
void *region_allocate(struct region *region, size_t count, size_t element_bytes);
void *region_copy(struct region *region, const void *source, size_t count, size_t element_bytes);
// Adds the terminating NUL.
char *region_copy_text(struct region *region, const char *text, size_t length);

// Gives an array with room for `needed` elements and the contents of `array`: the array itself if
// `*capacity` suffices. The old one is not reclaimed, so growth at least doubles.
void *region_grow(struct region *region, void *array, size_t *capacity, size_t needed,
                  size_t element_bytes);

#endif
