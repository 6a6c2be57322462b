// The checker. It goes through time, and looks for each new rectangle among the live ones.
#include "plan/check.h"

#include <inttypes.h>

#include "base/sort.h"
#include "plan/numbers.h"

struct checker {
    const struct problem *problem;
    const uint64_t *offsets;
    uint64_t arena_bytes;
    struct area *areas; // by rising start
    size_t area_count;
    // A binary tree over the areas: the highest end among the live ones below each node, or 0.
    uint64_t *ends;
    size_t leaf_count;
};

// A rectangle in its place.
struct area {
    uint64_t start;
    uint64_t end;
    uint64_t birth;
    uint64_t death;
    size_t buffer;
};

static struct label label(const struct checker *checker, size_t buffer) {
    return buffer_label(&checker->problem->given, buffer);
}

static tarsia_status check_buffer(const struct checker *checker, size_t buffer,
                                  tarsia_error *error) {
    const tarsia_plan_buffer *given = &checker->problem->given.buffers[buffer];
    const uint64_t offset = checker->offsets[buffer];
    const struct rectangle outline = buffer_outline(checker->problem, buffer);
    if (given->is_pinned && offset != given->pinned_offset) {
        return FAIL_PROBLEM(error, "buffer %s is pinned at %" PRIu64 ", but lies at %" PRIu64,
                            label(checker, buffer).text, given->pinned_offset, offset);
    }
    const uint64_t alignments[] = {checker->problem->given.alignment, given->alignment};
    for (size_t index = 0; index < COUNT_OF(alignments); index++) {
        if (alignments[index] > 1 && offset % alignments[index] != 0) {
            return FAIL_PROBLEM(error, "buffer %s at %" PRIu64 " is not aligned to %" PRIu64,
                                label(checker, buffer).text, offset, alignments[index]);
        }
    }
    if (offset < (uint64_t)-outline.low || offset > checker->arena_bytes ||
        (uint64_t)outline.high > checker->arena_bytes - offset) {
        return FAIL_PROBLEM(error,
                            "buffer %s at %" PRIu64 " is not inside the arena of %" PRIu64 " bytes",
                            label(checker, buffer).text, offset, checker->arena_bytes);
    }
    return TARSIA_OK;
}

static tarsia_status check_list(const struct checker *checker, tarsia_plan_list list, bool is_union,
                                tarsia_error *error) {
    for (size_t index = 1; index < list.count; index++) {
        const size_t previous = list.items[index - 1];
        const size_t buffer = list.items[index];
        const uint64_t step = is_union ? 0 : (uint64_t)buffer_bytes(checker->problem, previous);
        if (!buffer_is_outside(checker->problem, buffer) &&
            checker->offsets[buffer] != checker->offsets[previous] + step) {
            return FAIL_PROBLEM(error, "buffers %s and %s %s", label(checker, previous).text,
                                label(checker, buffer).text,
                                is_union ? "are in a union, but at different offsets"
                                         : "are in a contiguous list, but not adjacent");
        }
    }
    return TARSIA_OK;
}

static bool overlaps_as_allowed(const struct checker *checker, size_t buffer, size_t dying) {
    const int64_t distance = overlap_distance(checker->problem, buffer, dying);
    return distance >= 0 && checker->offsets[buffer] <= checker->offsets[dying] &&
           checker->offsets[dying] - checker->offsets[buffer] >= (uint64_t)distance;
}

static bool may_share(const struct checker *checker, size_t first, size_t second) {
    const struct ties *ties = checker->problem->ties;
    return (ties != NULL && ties[first].leader == ties[second].leader) ||
           overlaps_as_allowed(checker, first, second) ||
           overlaps_as_allowed(checker, second, first) ||
           buffers_are_ordered(checker->problem, first, second);
}

// The first live area from `from` on that ends above `start`, or area_count.
static size_t next_live(const struct checker *checker, size_t from, uint64_t start) {
    if (from == checker->area_count) {
        return from;
    }
    size_t node = from == 0 ? 1 : checker->leaf_count + from;
    while (checker->ends[node] <= start) {
        for (; node % 2 == 1; node /= 2) {
            if (node == 1) {
                return checker->area_count;
            }
        }
        node++;
    }
    while (node < checker->leaf_count) {
        node = 2 * node + (checker->ends[2 * node] <= start);
    }
    return node - checker->leaf_count;
}

static tarsia_status check_birth(const struct checker *checker, const struct area *area,
                                 tarsia_error *error) {
    for (size_t index = next_live(checker, 0, area->start);
         index < checker->area_count && checker->areas[index].start < area->end;
         index = next_live(checker, index + 1, area->start)) {
        const size_t other = checker->areas[index].buffer;
        if (!may_share(checker, other, area->buffer)) {
            return FAIL_PROBLEM(error, "buffers %s and %s overlap while both may be in use",
                                label(checker, other).text, label(checker, area->buffer).text);
        }
    }
    return TARSIA_OK;
}

static void set_end(struct checker *checker, size_t area, uint64_t end) {
    uint64_t *ends = checker->ends;
    for (size_t node = checker->leaf_count + area; node > 0 && ends[node] != end; node /= 2) {
        ends[node] = end;
        end = max_count(end, ends[node ^ 1]);
    }
}

static void list_areas(struct checker *checker, struct area *areas) {
    const struct problem *problem = checker->problem;
    for (size_t buffer = 0; buffer < problem->given.buffer_count; buffer++) {
        for (size_t index = 0; index < buffer_rectangle_count(problem, buffer); index++) {
            const struct rectangle held = buffer_rectangle(problem, buffer, index);
            const uint64_t offset = checker->offsets[buffer];
            if (!rectangle_is_empty(&held)) {
                areas[checker->area_count++] =
                    (struct area){offset + (uint64_t)held.low, offset + (uint64_t)held.high,
                                  held.time.begin, held.time.settled, buffer};
            }
        }
    }
}

static tarsia_status sweep(struct checker *checker, struct keyed *events, tarsia_error *error) {
    const size_t count = checker->area_count;
    // At one time deaths come first, since the sort is stable.
    for (size_t index = 0; index < count; index++) {
        events[index] = (struct keyed){checker->areas[index].death, (uint32_t)index};
        events[count + index] =
            (struct keyed){checker->areas[index].birth, (uint32_t)(count + index)};
    }
    keyed_sort(events, 2 * count);
    for (const struct keyed *event = events; event < events + 2 * count; event++) {
        if (event->index < count) {
            set_end(checker, event->index, 0);
        } else {
            const struct area *area = &checker->areas[event->index - count];
            TRY(check_birth(checker, area, error));
            set_end(checker, event->index - count, area->end);
        }
    }
    return TARSIA_OK;
}

static tarsia_status check_sharing(struct checker *checker, struct region *temporary,
                                   tarsia_error *error) {
    size_t most = 0;
    for (size_t buffer = 0; buffer < checker->problem->given.buffer_count; buffer++) {
        most += buffer_rectangle_count(checker->problem, buffer);
    }
    for (checker->leaf_count = 1; checker->leaf_count < most;) {
        checker->leaf_count *= 2;
    }
    struct area *unsorted = region_allocate(temporary, most, sizeof(struct area));
    struct keyed *keys = keyed_allocate(temporary, 2 * most);
    checker->areas = region_allocate(temporary, most, sizeof(struct area));
    checker->ends = region_allocate(temporary, checker->leaf_count, 2 * sizeof(uint64_t));
    if (unsorted == NULL || keys == NULL || checker->areas == NULL || checker->ends == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    list_areas(checker, unsorted);
    for (size_t index = 0; index < checker->area_count; index++) {
        keys[index] = (struct keyed){unsorted[index].start, (uint32_t)index};
    }
    keyed_sort(keys, checker->area_count);
    for (size_t index = 0; index < checker->area_count; index++) {
        checker->areas[index] = unsorted[keys[index].index];
    }
    return sweep(checker, keys, error);
}

tarsia_status plan_check(const struct problem *problem, const uint64_t *offsets,
                         uint64_t arena_bytes, const tarsia_allocator *allocator,
                         tarsia_error *error) {
    struct checker checker = {.problem = problem, .offsets = offsets, .arena_bytes = arena_bytes};
    const tarsia_plan_problem *given = &problem->given;
    for (size_t buffer = 0; buffer < given->buffer_count; buffer++) {
        if (!buffer_is_outside(problem, buffer)) {
            TRY(check_buffer(&checker, buffer, error));
        }
    }
    for (size_t index = 0; index < given->union_count; index++) {
        TRY(check_list(&checker, given->unions[index], true, error));
    }
    for (size_t index = 0; index < given->contiguous_count; index++) {
        TRY(check_list(&checker, given->contiguous_lists[index].buffers, false, error));
    }
    struct region temporary = region_make(allocator);
    const tarsia_status status = check_sharing(&checker, &temporary, error);
    region_release(&temporary);
    return status;
}

tarsia_status tarsia_plan_check(const tarsia_plan_problem *problem, const uint64_t *offsets,
                                uint64_t arena_bytes, const tarsia_allocator *allocator,
                                tarsia_error *error) {
    REQUIRE_ARGUMENT(problem, error);
    if (problem->buffer_count != 0) {
        REQUIRE_ARGUMENT(offsets, error);
    }
    struct region region = region_make(allocator);
    struct problem read;
    tarsia_status status = problem_read(problem, &region, &read, error);
    if (status == TARSIA_OK) {
        status = plan_check(&read, offsets, arena_bytes, allocator, error);
    }
    region_release(&region);
    return status;
}
