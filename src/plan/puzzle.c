#include "plan/puzzle.h"

#include "base/sort.h"

// Pairs of neighbours plus claimed sections. A search of more would hardly get to the bottom once,
// and this many take about 100 MB.
static const size_t most_links = 1500000;

// Whether the blocks must avoid each other. If so, sets the lags of `second` as `first`'s
// neighbour.
static bool blocks_meet(const struct layout *layout, size_t first, size_t second,
                        struct neighbour *neighbour) {
    const struct block *blocks = layout->blocks;
    neighbour->lag = INT64_MIN;
    neighbour->back_lag = INT64_MIN;
    for (size_t own = blocks[first].first_piece; own < blocks[first + 1].first_piece; own++) {
        for (size_t other = blocks[second].first_piece; other < blocks[second + 1].first_piece;
             other++) {
            const struct piece *one = &layout->pieces[own];
            const struct piece *another = &layout->pieces[other];
            if (pieces_meet(layout, one, another)) {
                neighbour->lag = max_int(neighbour->lag, piece_lag(layout, one, another));
                neighbour->back_lag = max_int(neighbour->back_lag, piece_lag(layout, another, one));
            }
        }
    }
    return neighbour->lag != INT64_MIN;
}

static void list_items(struct puzzle *puzzle, const uint32_t *blocks, struct keyed *order) {
    const struct layout *layout = puzzle->layout;
    for (size_t index = 0; index < puzzle->item_count; index++) {
        order[index] = (struct keyed){layout->blocks[blocks[index]].span.begin, blocks[index]};
    }
    keyed_sort(order, puzzle->item_count);
    size_t claim_count = 0;
    for (size_t index = 0; index < puzzle->item_count; index++) {
        const struct block *block = &layout->blocks[order[index].index];
        puzzle->items[index] = (struct puzzle_item){
            .block = order[index].index,
            .span = block->span,
            .bytes = block->bytes,
            .lowest = block_lowest(block),
            .highest = block->pinned_offset != NOT_PINNED ? block->pinned_offset : INT64_MAX / 2,
            .first_claim = (uint32_t)claim_count,
        };
        for (size_t claim = block->first_claim; claim < block[1].first_claim; claim++) {
            puzzle->claims[claim_count++] = layout->claims[claim];
        }
    }
    puzzle->items[puzzle->item_count].first_claim = (uint32_t)claim_count;
}

static struct span *span_number(const struct puzzle *puzzle, size_t number) {
    return number < puzzle->item_count ? &puzzle->items[number].span
                                       : &puzzle->claims[number - puzzle->item_count].span;
}

// Joins the sections that only other blocks tell apart.
static void cut_sections(struct puzzle *puzzle, struct keyed *events) {
    const size_t count = puzzle->item_count + puzzle->items[puzzle->item_count].first_claim;
    for (size_t number = 0; number < count; number++) {
        const struct span *span = span_number(puzzle, number);
        events[number] = (struct keyed){span->end, (uint32_t)number};
        events[count + number] = (struct keyed){span->begin, (uint32_t)(count + number)};
    }
    keyed_sort(events, 2 * count);
    bool follows_death = true;
    for (const struct keyed *event = events; event < events + 2 * count; event++) {
        if (event->index < count) {
            span_number(puzzle, event->index)->end = (uint32_t)puzzle->section_count;
        } else {
            puzzle->section_count += follows_death;
            span_number(puzzle, event->index - count)->begin = (uint32_t)puzzle->section_count - 1;
        }
        follows_death = event->index < count;
    }
}

// Counts each item's candidates for neighbours in `counts`, and each section's claimants in
// first_claimants. False if there are too many.
static bool count_links(struct puzzle *puzzle, uint32_t *counts) {
    const struct puzzle_item *items = puzzle->items;
    for (size_t index = 0; index < puzzle->item_count && puzzle->steps <= most_links; index++) {
        for (size_t later = index + 1;
             later < puzzle->item_count && items[later].span.begin < items[index].span.end;
             later++) {
            counts[index]++;
            counts[later]++;
            puzzle->steps++;
        }
        for (size_t claim = items[index].first_claim; claim < items[index + 1].first_claim;
             claim++) {
            const struct span span = puzzle->claims[claim].span;
            for (size_t section = span.begin; section < span.end; section++) {
                puzzle->first_claimants[section + 2]++;
            }
            puzzle->steps += span.end - span.begin;
        }
    }
    return puzzle->steps <= most_links;
}

// `ends` has where each item's room starts. Streams and gaps leave some of it unused.
static void list_neighbours(struct puzzle *puzzle, uint32_t *ends) {
    struct puzzle_item *items = puzzle->items;
    uint32_t packed = 0;
    for (size_t index = 0; index < puzzle->item_count; index++) {
        for (size_t later = index + 1;
             later < puzzle->item_count && items[later].span.begin < items[index].span.end;
             later++) {
            struct neighbour found = {.item = (uint32_t)later};
            if (blocks_meet(puzzle->layout, items[index].block, items[later].block, &found)) {
                puzzle->neighbours[ends[index]++] = found;
                puzzle->neighbours[ends[later]++] =
                    (struct neighbour){(uint32_t)index, found.back_lag, found.lag};
            }
        }
        const uint32_t first = items[index].first_neighbour;
        items[index].first_neighbour = packed;
        for (uint32_t neighbour = first; neighbour < ends[index]; neighbour++) {
            puzzle->neighbours[packed++] = puzzle->neighbours[neighbour];
        }
    }
    items[puzzle->item_count].first_neighbour = packed;
}

// A counting sort, which leaves each section's start one entry earlier than it began.
static void list_claimants(struct puzzle *puzzle) {
    for (size_t index = 0; index < puzzle->item_count; index++) {
        const struct puzzle_item *item = &puzzle->items[index];
        for (size_t claim = item->first_claim; claim < item[1].first_claim; claim++) {
            const struct span span = puzzle->claims[claim].span;
            for (size_t section = span.begin; section < span.end; section++) {
                puzzle->claimants[puzzle->first_claimants[section + 1]++] = (uint32_t)index;
            }
        }
    }
}

static tarsia_status link_items(struct puzzle *puzzle, struct region *region, tarsia_error *error) {
    uint32_t *counts = region_allocate(region, puzzle->item_count, sizeof(uint32_t));
    puzzle->first_claimants = region_allocate(region, puzzle->section_count + 2, sizeof(uint32_t));
    if (counts == NULL || puzzle->first_claimants == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    if (!count_links(puzzle, counts)) {
        puzzle->item_count = 0;
        return TARSIA_OK;
    }
    uint32_t total = 0;
    for (size_t index = 0; index < puzzle->item_count; index++) {
        puzzle->items[index].first_neighbour = total;
        total += counts[index];
        counts[index] = puzzle->items[index].first_neighbour;
    }
    for (size_t section = 0; section < puzzle->section_count; section++) {
        puzzle->first_claimants[section + 2] += puzzle->first_claimants[section + 1];
    }
    puzzle->neighbours = region_allocate(region, total, sizeof(struct neighbour));
    puzzle->claimants = region_allocate(region, puzzle->first_claimants[puzzle->section_count + 1],
                                        sizeof(uint32_t));
    if (puzzle->neighbours == NULL || puzzle->claimants == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    list_neighbours(puzzle, counts);
    list_claimants(puzzle);
    puzzle->steps = 8 * puzzle->steps + 60 * puzzle->item_count;
    return TARSIA_OK;
}

tarsia_status puzzle_make(const struct layout *layout, const uint32_t *blocks, size_t count,
                          struct region *region, struct puzzle *puzzle, tarsia_error *error) {
    *puzzle = (struct puzzle){.layout = layout, .item_count = count};
    size_t claim_count = 0;
    for (size_t index = 0; index < count; index++) {
        const struct block *block = &layout->blocks[blocks[index]];
        claim_count += block[1].first_claim - block->first_claim;
    }
    puzzle->items = region_allocate(region, count + 1, sizeof(struct puzzle_item));
    puzzle->claims = region_allocate(region, claim_count, sizeof(struct claim));
    struct keyed *keys = keyed_allocate(region, 2 * (count + claim_count));
    if (puzzle->items == NULL || puzzle->claims == NULL || keys == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    list_items(puzzle, blocks, keys);
    cut_sections(puzzle, keys);
    return link_items(puzzle, region, error);
}
