#include "plan/exact.h"

#include "base/sort.h"
#include "plan/search.h"

enum {
    // The first budget is this for each block: a few descents without failures.
    FIRST_STEPS_PER_BLOCK = 4000,
    // Searching by pairs gets nowhere with more.
    MOST_ITEMS_FOR_PAIRS = 64,
    // After this many searches that decide nothing, a round ends and the budget doubles.
    UNDECIDED_PER_ROUND = 2,
};

struct prover {
    struct contest *contest;
    uint32_t *blocks; // those with pieces, by their beginnings
    size_t count;
    uint64_t budget;
    uint64_t step_limit;
    bool is_hopeless;
};

static tarsia_status search_part(struct prover *prover, struct search_request request,
                                 int64_t target, enum verdict *verdict, tarsia_error *error) {
    const struct puzzle *puzzle = request.puzzle;
    for (struct puzzle_item *item = puzzle->items; item < puzzle->items + puzzle->item_count;
         item++) {
        item->highest = min_int(item->highest, target - item->bytes);
    }
    TRY(search_by_stacking(&request, verdict, error));
    if (*verdict == VERDICT_SOLVED || prover->contest->layout->is_stackable) {
        return TARSIA_OK;
    }
    *verdict = VERDICT_UNKNOWN;
    return puzzle->item_count <= MOST_ITEMS_FOR_PAIRS ? search_by_pairs(&request, verdict, error)
                                                      : TARSIA_OK;
}

// The blocks from `first` up to `end` meet no others.
static tarsia_status solve_part(struct prover *prover, size_t first, size_t end, int64_t target,
                                enum verdict *verdict, tarsia_error *error) {
    struct contest *contest = prover->contest;
    struct region region = region_make(&contest->allocator);
    struct puzzle puzzle;
    tarsia_status status =
        puzzle_make(contest->layout, prover->blocks + first, end - first, &region, &puzzle, error);
    contest_spend(contest, puzzle.steps);
    *verdict = VERDICT_UNKNOWN;
    prover->is_hopeless = puzzle.item_count == 0;
    if (status == TARSIA_OK && !prover->is_hopeless && contest->steps < prover->step_limit) {
        const uint64_t budget = min_count(prover->budget, prover->step_limit - contest->steps);
        const struct search_request request = {contest, &puzzle, &region, budget};
        status = search_part(prover, request, target, verdict, error);
    }
    region_release(&region);
    return status;
}

// Solves anew each part of the best plan that reaches above `target`.
static tarsia_status attempt(struct prover *prover, int64_t target, enum verdict *verdict,
                             tarsia_error *error) {
    struct contest *contest = prover->contest;
    const struct block *blocks = contest->layout->blocks;
    *verdict = VERDICT_SOLVED;
    for (size_t first = 0, end = 0; first < prover->count && *verdict == VERDICT_SOLVED;
         first = end) {
        int64_t top = 0;
        size_t last_section = 0;
        do {
            const uint32_t block = prover->blocks[end++];
            top = max_int(top, contest->offsets[block] + blocks[block].bytes);
            last_section = max_size(last_section, blocks[block].span.end);
        } while (end < prover->count && blocks[prover->blocks[end]].span.begin < last_section);
        if (top > target) {
            TRY(solve_part(prover, first, end, target, verdict, error));
        }
    }
    contest_recount(contest, "exact");
    if (*verdict == VERDICT_IMPOSSIBLE) {
        const int64_t granule = contest->layout->granule;
        contest->proven_bytes = max_int(contest->proven_bytes, (target / granule + 1) * granule);
    }
    return TARSIA_OK;
}

static bool may_go_on(const struct prover *prover) {
    const struct contest *contest = prover->contest;
    return contest_is_open(contest) && contest->steps < prover->step_limit && !prover->is_hopeless;
}

// First tries the goal itself, since a plan with no slack is often the easiest to find. Then it
// bisects, moving towards the best plan whenever a search decides nothing.
static tarsia_status run_round(struct prover *prover, int64_t *gain, tarsia_error *error) {
    struct contest *contest = prover->contest;
    const int64_t granule = contest->layout->granule;
    enum verdict verdict = VERDICT_UNKNOWN;
    TRY(attempt(prover, contest_goal(contest), &verdict, error));
    for (int undecided = 0; undecided < UNDECIDED_PER_ROUND && may_go_on(prover);) {
        *gain = min_int(*gain, (contest->arena_bytes - contest_goal(contest)) / 2);
        const int64_t target = contest->arena_bytes - max_int(*gain, granule);
        if (target < contest_goal(contest)) {
            break;
        }
        TRY(attempt(prover, target, &verdict, error));
        if (verdict == VERDICT_UNKNOWN) {
            undecided++;
            *gain /= 2;
        }
    }
    return TARSIA_OK;
}

static tarsia_status run_rounds(struct prover *prover, struct region *region, tarsia_error *error) {
    const struct layout *layout = prover->contest->layout;
    struct keyed *order = keyed_allocate(region, layout->block_count);
    prover->blocks = region_allocate(region, layout->block_count, sizeof(uint32_t));
    if (order == NULL || prover->blocks == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (uint32_t block = 0; block < layout->block_count; block++) {
        const struct span span = layout->blocks[block].span;
        if (span.begin < span.end) {
            order[prover->count++] = (struct keyed){span.begin, block};
        }
    }
    keyed_sort(order, prover->count);
    for (size_t index = 0; index < prover->count; index++) {
        prover->blocks[index] = order[index].index;
    }
    prover->budget = FIRST_STEPS_PER_BLOCK * (uint64_t)prover->count;
    for (int64_t gain = prover->contest->arena_bytes; may_go_on(prover);) {
        TRY(run_round(prover, &gain, error));
        prover->budget = min_count(prover->budget, UINT64_MAX / 8) * 2;
        gain = 4 * min_int(max_int(gain, 1), prover->contest->arena_bytes);
    }
    return TARSIA_OK;
}

tarsia_status solve_exact(struct contest *contest, uint64_t steps, tarsia_error *error) {
    struct prover prover = {.contest = contest, .step_limit = contest->steps + steps};
    struct region region = region_make(&contest->allocator);
    const tarsia_status status =
        may_go_on(&prover) ? run_rounds(&prover, &region, error) : TARSIA_OK;
    region_release(&region);
    return status;
}
