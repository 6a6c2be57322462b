// LiteRT-Micro's own planner: largest first, each in the lowest gap that holds it, after those
// whose offsets the model states. Ours cannot stand in for it, since the order of equals changes
// the size.
#include <string.h>

#include "base/sort.h"
#include "formats/tflite/micro_arena.h"

struct placed {
    uint64_t offset;
    const struct micro_buffer *buffer;
};

// `placed` is in order of offset.
static uint64_t lowest_gap(const struct placed *placed, size_t count,
                           const struct micro_buffer *buffer) {
    uint64_t offset = 0;
    for (size_t index = 0; index < count && placed[index].offset < offset + buffer->bytes;
         index++) {
        const uint64_t end = placed[index].offset + placed[index].buffer->bytes;
        if (end > offset && micro_spans_meet(placed[index].buffer->life, buffer->life)) {
            offset = end;
        }
    }
    return offset;
}

static void insert(struct placed *placed, size_t count, struct placed added) {
    size_t position = count;
    while (position > 0 && placed[position - 1].offset > added.offset) {
        position--;
    }
    memmove(placed + position + 1, placed + position, (count - position) * sizeof(*placed));
    placed[position] = added;
}

bool micro_lay_out(const struct micro_buffer *buffers, size_t count, struct region *region,
                   uint64_t *offsets, uint64_t *arena_bytes) {
    struct keyed *order = keyed_allocate(region, count);
    struct placed *placed = region_allocate(region, count, sizeof(*placed));
    if (order == NULL || placed == NULL) {
        return false;
    }
    // Among equals, the last goes first.
    for (size_t index = 0; index < count; index++) {
        const uint64_t key = offsets[index] == MICRO_UNPLACED ? ~buffers[index].bytes : 0;
        order[count - 1 - index] = (struct keyed){key, (uint32_t)index};
    }
    keyed_sort(order, count);
    *arena_bytes = 0;
    for (size_t done = 0; done < count; done++) {
        const struct micro_buffer *buffer = &buffers[order[done].index];
        uint64_t *offset = &offsets[order[done].index];
        if (*offset == MICRO_UNPLACED) {
            *offset = lowest_gap(placed, done, buffer);
        }
        insert(placed, done, (struct placed){*offset, buffer});
        if (*offset + buffer->bytes > *arena_bytes) {
            *arena_bytes = *offset + buffer->bytes;
        }
    }
    return true;
}
