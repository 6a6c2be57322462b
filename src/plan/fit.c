#include "plan/fit.h"

#include "base/sort.h"
#include "plan/occupancy.h"

enum {
    // A probe reaches this share of the time to each side of the peak.
    PROBED_SHARE = 200
};

struct fit_rule {
    const char *solver;
    bool takes_tightest; // rather than the lowest hole
    // The arena is a row of slabs, each as large as the block that opened it, and no block lies
    // across two. A block takes the first slab with a hole for it.
    bool uses_slabs;
};

struct fitter {
    struct contest *contest;
    struct region region;
    struct occupancy occupancy;
    struct keyed *order; // of the free blocks
    size_t count;
    int64_t *slab_ends;
    size_t slab_count;
};

void solve_bump(struct contest *contest) {
    const struct layout *layout = contest->layout;
    int64_t top = 0;
    for (size_t index = 0; index < layout->block_count; index++) {
        const struct block *block = &layout->blocks[index];
        if (block->pinned_offset != NOT_PINNED) {
            top = max_int(top, block->pinned_offset + block->bytes);
        }
    }
    for (size_t index = 0; index < layout->block_count; index++) {
        const struct block *block = &layout->blocks[index];
        if (block_is_free(block)) {
            contest->trial[index] = block_align(block, top);
            top = contest->trial[index] + block->bytes;
        }
    }
    contest_offer(contest, "bump");
}

// Of the holes from `offset` on, which is one, up to `highest`. The open space above all is none.
static int64_t tightest_hole(struct occupancy *occupancy, int64_t offset, int64_t highest) {
    int64_t best = offset;
    int64_t least_room = INT64_MAX;
    while (offset <= highest && least_room != 0) {
        const int64_t ceiling = min_int(occupancy_ceiling(occupancy, offset), highest);
        if (ceiling == INT64_MAX) {
            break;
        }
        if (ceiling - offset < least_room) {
            least_room = ceiling - offset;
            best = offset;
        }
        offset = occupancy_next(occupancy, ceiling + 1);
    }
    return best;
}

// The first slab from `slab` on that ends above `offset`.
static size_t slab_at(const struct fitter *fitter, size_t slab, int64_t offset) {
    for (size_t end = fitter->slab_count; slab < end;) {
        const size_t middle = slab + (end - slab) / 2;
        if (fitter->slab_ends[middle] > offset) {
            end = middle;
        } else {
            slab = middle + 1;
        }
    }
    return slab;
}

static int64_t place_in_slab(struct fitter *fitter, int64_t bytes, bool takes_tightest) {
    int64_t offset = occupancy_next(&fitter->occupancy, 0);
    for (size_t slab = slab_at(fitter, 0, offset); slab < fitter->slab_count;
         slab = slab_at(fitter, slab, offset)) {
        const int64_t highest = fitter->slab_ends[slab] - bytes;
        if (offset <= highest) {
            return takes_tightest ? tightest_hole(&fitter->occupancy, offset, highest) : offset;
        }
        while (slab + 1 < fitter->slab_count &&
               fitter->slab_ends[slab + 1] - fitter->slab_ends[slab] < bytes) {
            slab++;
        }
        offset = occupancy_next(&fitter->occupancy, fitter->slab_ends[slab]);
    }
    fitter->slab_ends[fitter->slab_count++] = offset + bytes;
    return offset;
}

static int64_t place(struct fitter *fitter, size_t block, const struct fit_rule *rule) {
    occupancy_seek(&fitter->occupancy, block);
    if (rule->uses_slabs) {
        const int64_t bytes = fitter->contest->layout->blocks[block].bytes;
        return place_in_slab(fitter, bytes, rule->takes_tightest);
    }
    const int64_t lowest = occupancy_next(&fitter->occupancy, 0);
    return rule->takes_tightest ? tightest_hole(&fitter->occupancy, lowest, INT64_MAX) : lowest;
}

// False as soon as a block ends no lower than the best plan.
static bool place_all(struct fitter *fitter, const struct keyed *order, size_t count,
                      struct fit_rule rule) {
    struct contest *contest = fitter->contest;
    const struct layout *layout = contest->layout;
    struct occupancy *occupancy = &fitter->occupancy;
    occupancy_clear(occupancy);
    fitter->slab_count = 0;
    for (size_t block = 0; block < layout->block_count && layout->has_pins; block++) {
        if (layout->blocks[block].pinned_offset != NOT_PINNED) {
            occupancy_add(occupancy, block, layout->blocks[block].pinned_offset);
        }
    }
    for (size_t position = 0; position < count; position++) {
        const size_t block = order[position].index;
        const int64_t offset = place(fitter, block, &rule);
        occupancy_add(occupancy, block, offset);
        contest->trial[block] = offset;
        contest_spend(contest, occupancy->steps);
        occupancy->steps = 0;
        if (offset + layout->blocks[block].bytes >= contest->arena_bytes ||
            occupancy->is_out_of_memory || (contest->is_late && contest->winner != NULL)) {
            return false;
        }
    }
    return true;
}

// Without slabs, a block's place depends only on the earlier blocks that it meets, and on those
// that they meet. So placing just these for the blocks near the peak can show that a long pass will
// lose.
static bool loses_at_peak(struct fitter *fitter, struct fit_rule rule) {
    const struct layout *layout = fitter->contest->layout;
    const size_t reach = layout->section_count / PROBED_SHARE;
    struct span hull = {(uint32_t)(layout->peak_section - min_size(reach, layout->peak_section)),
                        (uint32_t)(layout->peak_section + reach + 1)};
    // The second half of the order is free between sorts.
    struct keyed *end = fitter->order + 2 * fitter->count;
    struct keyed *first = end;
    for (size_t position = fitter->count; position-- > 0;) {
        const struct span span = layout->blocks[fitter->order[position].index].span;
        if (spans_meet(span, hull)) {
            *--first = fitter->order[position];
            hull = span_around(hull, span);
        }
    }
    const size_t count = (size_t)(end - first);
    contest_spend(fitter->contest, fitter->count);
    return count < fitter->count / 4 && !place_all(fitter, first, count, rule);
}

static void run_pass(struct fitter *fitter, struct fit_rule rule) {
    struct contest *contest = fitter->contest;
    const bool can_probe = !rule.uses_slabs && contest->winner != NULL;
    if (contest_is_won(contest) || (can_probe && loses_at_peak(fitter, rule))) {
        return;
    }
    if (place_all(fitter, fitter->order, fitter->count, rule)) {
        contest_offer(contest, rule.solver);
    }
}

// ---- Orders ----

static void list_free_blocks(struct fitter *fitter) {
    const struct layout *layout = fitter->contest->layout;
    fitter->count = 0;
    for (size_t block = 0; block < layout->block_count; block++) {
        if (block_is_free(&layout->blocks[block])) {
            fitter->order[fitter->count++].index = (uint32_t)block;
        }
    }
}

static void order_by_birth(struct fitter *fitter) {
    const struct layout *layout = fitter->contest->layout;
    list_free_blocks(fitter);
    for (struct keyed *entry = fitter->order; entry < fitter->order + fitter->count; entry++) {
        const struct block *block = &layout->blocks[entry->index];
        entry->key = UINT64_MAX;
        for (size_t piece = block->first_piece; piece < block[1].first_piece; piece++) {
            const size_t buffer = layout->pieces[piece].buffer;
            entry->key = min_count(entry->key, buffer_lifetime(layout->problem, buffer).begin);
        }
    }
    keyed_sort(fitter->order, fitter->count);
}

static void order_by_size(struct fitter *fitter) {
    list_free_blocks(fitter);
    for (struct keyed *entry = fitter->order; entry < fitter->order + fitter->count; entry++) {
        entry->key = ~(uint64_t)fitter->contest->layout->blocks[entry->index].bytes;
    }
    keyed_sort(fitter->order, fitter->count);
}

// SOMAS's second order: first the blocks that can share with the fewest bytes of the peak.
static void reorder_by_peak_reuse(struct fitter *fitter, int64_t *shareable) {
    const struct layout *layout = fitter->contest->layout;
    const size_t peak = layout->peak_section;
    // Before the peak, the peak's bytes that begin after each section; after it, that have ended.
    for (size_t index = 0; index < layout->block_count; index++) {
        const struct block *block = &layout->blocks[index];
        if (block->span.begin <= peak && peak < block->span.end) {
            shareable[block->span.end] += block->bytes;
            shareable[max_size(block->span.begin, 1) - 1] +=
                block->span.begin > 0 ? block->bytes : 0;
        }
    }
    for (size_t section = peak + 1; section < layout->section_count; section++) {
        shareable[section] += shareable[section - 1];
    }
    for (size_t section = peak; section > 0; section--) {
        shareable[section - 1] += shareable[section];
    }
    for (struct keyed *entry = fitter->order; entry < fitter->order + fitter->count; entry++) {
        const struct span span = layout->blocks[entry->index].span;
        entry->key = (uint64_t)shareable[clamp_int((int64_t)peak, span.begin, span.end - 1)];
    }
    keyed_sort(fitter->order, fitter->count);
}

// ---- The solvers ----

static struct fitter fitter_make(struct contest *contest) {
    return (struct fitter){.contest = contest, .region = region_make(&contest->allocator)};
}

static bool fitter_equip(struct fitter *fitter) {
    const struct layout *layout = fitter->contest->layout;
    fitter->occupancy = occupancy_make(layout, &fitter->region);
    fitter->order = keyed_allocate(&fitter->region, layout->block_count);
    fitter->occupancy.is_out_of_memory |= fitter->order == NULL;
    return !fitter->occupancy.is_out_of_memory;
}

static tarsia_status fitter_finish(struct fitter *fitter, tarsia_error *error) {
    region_release(&fitter->region);
    return fitter->occupancy.is_out_of_memory ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}

// All but the pass that is WIC.
static void run_somas_passes(struct fitter *fitter) {
    const struct layout *layout = fitter->contest->layout;
    int64_t *shareable =
        region_allocate(&fitter->region, layout->section_count + 1, sizeof(int64_t));
    fitter->slab_ends = region_allocate(&fitter->region, fitter->count, sizeof(int64_t));
    if (shareable == NULL || fitter->slab_ends == NULL) {
        fitter->occupancy.is_out_of_memory = true;
        return;
    }
    for (unsigned pass = 1; pass < 8; pass++) {
        if (pass == 4) {
            reorder_by_peak_reuse(fitter, shareable);
        }
        run_pass(fitter, (struct fit_rule){"somas", (pass & 1) != 0, (pass & 2) != 0});
    }
}

tarsia_status solve_fit(struct contest *contest, unsigned methods, tarsia_error *error) {
    struct fitter fitter = fitter_make(contest);
    if (contest_is_won(contest) || !fitter_equip(&fitter)) {
        return fitter_finish(&fitter, error);
    }
    if ((methods & FIT_FIRST) != 0) {
        order_by_birth(&fitter);
        run_pass(&fitter, (struct fit_rule){.solver = "first-fit"});
    }
    if ((methods & (FIT_WIC | FIT_SOMAS)) != 0 && !contest_is_won(contest)) {
        order_by_size(&fitter);
        run_pass(&fitter, (struct fit_rule){.solver = (methods & FIT_WIC) != 0 ? "wic" : "somas"});
    }
    if ((methods & FIT_SOMAS) != 0 && !contest_is_won(contest)) {
        run_somas_passes(&fitter);
    }
    return fitter_finish(&fitter, error);
}

tarsia_status refit_trial(struct contest *contest, const char *solver, tarsia_error *error) {
    struct fitter fitter = fitter_make(contest);
    if (fitter_equip(&fitter)) {
        list_free_blocks(&fitter);
        for (size_t position = 0; position < fitter.count; position++) {
            fitter.order[position].key = (uint64_t)contest->trial[fitter.order[position].index];
        }
        keyed_sort(fitter.order, fitter.count);
        run_pass(&fitter, (struct fit_rule){.solver = solver});
    }
    return fitter_finish(&fitter, error);
}
