// A part of a layout to be solved anew: some blocks, and which of them must avoid each other.
#ifndef TARSIA_PLAN_PUZZLE_H
#define TARSIA_PLAN_PUZZLE_H

#include "plan/layout.h"

struct neighbour {
    uint32_t item;
    int64_t lag;      // if the neighbour is above the item: how far at least
    int64_t back_lag; // if it is beneath
};

struct puzzle_item {
    uint32_t block;
    struct span span; // in the puzzle's own sections
    int64_t bytes;
    // Where it may lie. puzzle_make leaves room for every plan; the caller narrows these.
    int64_t lowest;
    int64_t highest;
    // The next item's are where this one's end.
    uint32_t first_neighbour;
    uint32_t first_claim;
};

struct puzzle {
    const struct layout *layout;
    struct puzzle_item *items; // by their beginnings; and one more, for its firsts
    size_t item_count;
    struct neighbour *neighbours;
    struct claim *claims;
    size_t section_count;
    // The items that claim each section.
    uint32_t *claimants;
    uint32_t *first_claimants;
    uint64_t steps; // that making it took
};

// `blocks` have pieces. If they are too entangled to search, the puzzle gets no items.
tarsia_status puzzle_make(const struct layout *layout, const uint32_t *blocks, size_t count,
                          struct region *region, struct puzzle *puzzle, tarsia_error *error);

enum verdict {
    VERDICT_SOLVED,
    VERDICT_IMPOSSIBLE,
    VERDICT_UNKNOWN,
};

#endif
