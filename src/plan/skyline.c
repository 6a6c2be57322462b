#include "plan/skyline.h"

#include <string.h>

#include "plan/fit.h"
#include "plan/waiting.h"

enum ranking {
    RANK_BY_LENGTH,
    RANK_BY_LOAD, // the highest over the block's life; then by length
    RANK_BY_AREA,
    RANKING_COUNT,
};

// Restarts soon stop paying, so they get a tenth of the effort at most, and none on a large
// problem.
enum {
    MOST_RESTARTS = 30,
    MOST_RESTARTED_BLOCKS = 60 * 1000,
    EFFORT_PER_RESTARTED_BLOCK = 5000,
};

// A promoted block's rank counts up to this many times more.
static const float boost_per_restart = 2;

// Above every ratio of lengths, and far from overflow.
static const float most_boost = 1e9F;

struct segment {
    uint32_t end;
    uint32_t previous; // where the segment before it begins
    int64_t height;
};

struct skyline {
    struct contest *contest;
    struct waiting waiting;
    struct segment *segments; // each at the section where it begins
    struct keyed *ranking;
    float *peak_loads; // for each seat
    float *boosts[RANKING_COUNT];
    int64_t *tops; // for each seat, in the last pass
};

// ---- One pass ----

static void cut_segment(struct segment *segments, uint32_t begin, uint32_t at) {
    if (begin < at && at < segments[begin].end) {
        segments[at] = (struct segment){segments[begin].end, begin, segments[begin].height};
        segments[segments[at].end].previous = at;
        segments[begin].end = at;
    }
}

static void join_next(struct segment *segments, uint32_t begin) {
    const struct segment *next = &segments[segments[begin].end];
    if (next->height == segments[begin].height) {
        segments[begin].end = next->end;
        segments[next->end].previous = begin;
    }
}

// Returns where to go on looking for a valley: all segments before that one descend to it.
static uint32_t set_height(struct segment *segments, uint32_t begin, int64_t height) {
    segments[begin].height = height;
    join_next(segments, begin);
    if (begin == 0) {
        return 0;
    }
    join_next(segments, segments[begin].previous);
    return segments[begin].previous;
}

static uint32_t place(struct skyline *skyline, uint32_t valley, uint32_t number) {
    const struct seat *seat = &skyline->waiting.seats[number];
    skyline->tops[number] = skyline->segments[valley].height + seat->bytes;
    cut_segment(skyline->segments, valley, seat->span.end);
    cut_segment(skyline->segments, valley, seat->span.begin);
    return set_height(skyline->segments, seat->span.begin, skyline->tops[number]);
}

// Valleys do not affect each other, so it takes the leftmost and needs no heap. False if late.
static bool fill(struct skyline *skyline) {
    struct contest *contest = skyline->contest;
    struct segment *segments = skyline->segments;
    const uint32_t end = (uint32_t)contest->layout->section_count;
    segments[0] = (struct segment){.end = end};
    segments[end] = (struct segment){.height = INT64_MAX};
    uint32_t valley = 0;
    for (size_t left = skyline->waiting.count; left > 0;) {
        while (segments[segments[valley].end].height < segments[valley].height) {
            valley = segments[valley].end;
        }
        const struct segment segment = segments[valley];
        const uint32_t seat = waiting_take(&skyline->waiting, (struct span){valley, segment.end});
        if (seat != NO_SEAT) {
            valley = place(skyline, valley, seat);
            left--;
        } else {
            const int64_t before = valley > 0 ? segments[segment.previous].height : INT64_MAX;
            valley = set_height(segments, valley, min_int(before, segments[segment.end].height));
        }
        contest_spend(contest, skyline->waiting.steps + 20);
        skyline->waiting.steps = 0;
        if (contest->is_late && contest->winner != NULL) {
            return false;
        }
    }
    return true;
}

// ---- Rankings ----

// Positive floats are ordered as their bits are.
static uint64_t descending_key(float first, float second) {
    uint32_t bits[2];
    memcpy(&bits[0], &first, sizeof(float));
    memcpy(&bits[1], &second, sizeof(float));
    return ~((uint64_t)bits[0] << 32 | bits[1]);
}

static void rank_blocks(struct skyline *skyline, enum ranking ranking) {
    for (uint32_t seat = 0; seat < skyline->waiting.count; seat++) {
        const struct seat *block = &skyline->waiting.seats[seat];
        const float length = (float)(block->span.end - block->span.begin);
        const float bytes = (float)block->bytes;
        const float boost = 1 + skyline->boosts[ranking][seat];
        uint64_t key = descending_key(length * boost, bytes);
        if (ranking == RANK_BY_LOAD) {
            key = descending_key(skyline->peak_loads[seat] * boost, length);
        } else if (ranking == RANK_BY_AREA) {
            key = descending_key(length * bytes * boost, length);
        }
        skyline->ranking[seat] = (struct keyed){key, seat};
    }
    keyed_sort(skyline->ranking, skyline->waiting.count);
    waiting_reset(&skyline->waiting, skyline->ranking);
    contest_spend(skyline->contest, 30 * (uint64_t)skyline->waiting.count);
}

// Going backwards, `stack` holds the sections whose load exceeds all before them from here on.
static void find_peak_loads(struct skyline *skyline, uint32_t *stack) {
    const struct layout *layout = skyline->contest->layout;
    size_t depth = 0;
    for (size_t section = layout->section_count; section-- > 0;) {
        while (depth > 0 && layout->loads[stack[depth - 1]] <= layout->loads[section]) {
            depth--;
        }
        stack[depth++] = (uint32_t)section;
        for (size_t seat = skyline->waiting.first_seats[section];
             seat < skyline->waiting.first_seats[section + 1]; seat++) {
            size_t highest = 0;
            for (size_t inside = depth - 1; highest < inside;) {
                const size_t middle = highest + (inside - highest) / 2;
                if (stack[middle] < skyline->waiting.seats[seat].span.end) {
                    inside = middle;
                } else {
                    highest = middle + 1;
                }
            }
            skyline->peak_loads[seat] = (float)layout->loads[stack[highest]];
        }
    }
}

// Writes the trial, and promotes the blocks that ended too high.
static void review_pass(struct skyline *skyline, enum ranking ranking) {
    for (size_t seat = 0; seat < skyline->waiting.count; seat++) {
        const struct seat *placed = &skyline->waiting.seats[seat];
        skyline->contest->trial[placed->block] = skyline->tops[seat] - placed->bytes;
        float *boost = &skyline->boosts[ranking][seat];
        if (skyline->tops[seat] > contest_goal(skyline->contest) && *boost < most_boost) {
            *boost += (1 + *boost) * boost_per_restart * contest_random(skyline->contest);
        }
    }
}

static tarsia_status run_passes(struct skyline *skyline, tarsia_error *error) {
    struct contest *contest = skyline->contest;
    const uint64_t affordable =
        min_count(contest->effort / EFFORT_PER_RESTARTED_BLOCK, MOST_RESTARTED_BLOCKS);
    const uint64_t restarts =
        min_count(affordable / max_size(skyline->waiting.count, 1), MOST_RESTARTS);
    for (size_t pass = 0; pass < RANKING_COUNT + restarts && !contest_is_won(contest); pass++) {
        const enum ranking ranking = (enum ranking)(pass % RANKING_COUNT);
        rank_blocks(skyline, ranking);
        if (!fill(skyline)) {
            break;
        }
        review_pass(skyline, ranking);
        // The skyline knows only each block's outline, and nothing of pins or alignments.
        if (contest->layout->is_plain) {
            contest_offer(contest, "skyline");
        } else {
            TRY(refit_trial(contest, "skyline", error));
        }
    }
    return TARSIA_OK;
}

static bool equip(struct skyline *skyline, struct region *region) {
    const struct layout *layout = skyline->contest->layout;
    if (!waiting_make(&skyline->waiting, layout, region)) {
        return false;
    }
    const size_t count = skyline->waiting.count;
    skyline->segments = region_allocate(region, layout->section_count + 1, sizeof(struct segment));
    skyline->ranking = keyed_allocate(region, count);
    skyline->peak_loads = region_allocate(region, count, sizeof(float));
    skyline->tops = region_allocate(region, count, sizeof(int64_t));
    float *boosts = region_allocate(region, count, RANKING_COUNT * sizeof(float));
    uint32_t *stack = region_allocate(region, layout->section_count, sizeof(uint32_t));
    if (skyline->segments == NULL || skyline->ranking == NULL || skyline->peak_loads == NULL ||
        skyline->tops == NULL || boosts == NULL || stack == NULL) {
        return false;
    }
    for (size_t ranking = 0; ranking < RANKING_COUNT; ranking++) {
        skyline->boosts[ranking] = boosts + ranking * count;
    }
    find_peak_loads(skyline, stack);
    return true;
}

tarsia_status solve_skyline(struct contest *contest, tarsia_error *error) {
    if (contest_is_won(contest)) {
        return TARSIA_OK;
    }
    struct skyline skyline = {.contest = contest};
    struct region region = region_make(&contest->allocator);
    const tarsia_status status =
        equip(&skyline, &region) ? run_passes(&skyline, error) : FAIL_OUT_OF_MEMORY(error);
    region_release(&region);
    return status;
}
