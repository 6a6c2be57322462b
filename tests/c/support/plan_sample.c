#include "support/plan_sample.h"

#include "base/arithmetic.h"

static size_t below(struct random *random, size_t limit) {
    return (size_t)random_between(random, 0, (int32_t)limit - 1);
}

// ---- The rules ----

static int64_t rounded(const struct sample *sample, uint64_t bytes) {
    return (int64_t)round_up((size_t)bytes, max_size((size_t)sample->problem.alignment, 1));
}

int64_t sample_bytes(const struct sample *sample, size_t buffer) {
    const tarsia_plan_buffer *given = &sample->buffers[buffer];
    return given->kind == TARSIA_PLAN_CONTROL ? 0 : rounded(sample, given->bytes);
}

static bool lasts_to_end(const tarsia_plan_buffer *buffer) {
    return buffer->lifelong == TARSIA_PLAN_LIFELONG_END ||
           buffer->lifelong == TARSIA_PLAN_LIFELONG_ALL ||
           buffer->kind == TARSIA_PLAN_SUMMARY_INPUT || buffer->kind == TARSIA_PLAN_GRAPH_OUTPUT;
}

static bool lasts_from_start(const tarsia_plan_buffer *buffer) {
    return buffer->lifelong == TARSIA_PLAN_LIFELONG_START ||
           buffer->lifelong == TARSIA_PLAN_LIFELONG_ALL;
}

// Whether every user of `first` is an ancestor of the producer of `second`, or may be that itself.
static bool is_done_before(const struct sample *sample, size_t first, size_t second, bool or_same) {
    const tarsia_plan_buffer *earlier = &sample->buffers[first];
    const size_t producer = sample->buffers[second].producer;
    bool is_done = !lasts_to_end(earlier) && !lasts_from_start(&sample->buffers[second]) &&
                   sample->precedes[earlier->producer][producer];
    for (size_t index = 0; index < earlier->consumers.count; index++) {
        const size_t consumer = earlier->consumers.items[index];
        is_done &= sample->precedes[consumer][producer] || (or_same && consumer == producer);
    }
    return is_done;
}

struct extent {
    int64_t low;
    int64_t high;
};

static struct extent outline(const struct sample *sample, const uint64_t *offsets, size_t buffer) {
    const tarsia_plan_list list = sample->contiguous.buffers;
    const int64_t margin = rounded(sample, sample->contiguous.margin);
    const int64_t offset = (int64_t)offsets[buffer];
    const bool is_first = list.count != 0 && list.items[0] == buffer;
    const bool is_last = list.count != 0 && list.items[list.count - 1] == buffer;
    return (struct extent){offset - (is_first ? margin : 0),
                           offset + sample_bytes(sample, buffer) + (is_last ? margin : 0)};
}

static struct extent held_at(const struct sample *sample, const uint64_t *offsets, size_t buffer,
                             uint64_t time) {
    const tarsia_plan_buffer *given = &sample->buffers[buffer];
    if (given->gap_count != 0 && given->gaps->begin <= time && time < given->gaps->end) {
        return (struct extent){(int64_t)(offsets[buffer] + given->gaps->held_begin),
                               (int64_t)(offsets[buffer] + given->gaps->held_end)};
    }
    const bool is_live = given->begin <= time && time < given->end;
    return is_live ? outline(sample, offsets, buffer) : (struct extent){0};
}

static bool extents_meet(struct extent first, struct extent second) {
    return max_int(first.low, second.low) < min_int(first.high, second.high);
}

static bool is_excused(const struct sample *sample, const uint64_t *offsets, size_t buffer,
                       size_t other) {
    bool excused = sample->problem.union_count != 0 && sample->united[0] == buffer &&
                   sample->united[1] == other;
    for (size_t index = 0; index < sample->problem.overlap_count; index++) {
        const tarsia_plan_overlap *overlap = &sample->overlaps[index];
        excused |= overlap->buffer == buffer && overlap->dying == other &&
                   offsets[buffer] + overlap->distance <= offsets[other];
    }
    return excused ||
           (sample->problem.node_count != 0 && is_done_before(sample, buffer, other, false));
}

static bool collide(const struct sample *sample, const uint64_t *offsets, size_t first,
                    size_t second) {
    if (!extents_meet(outline(sample, offsets, first), outline(sample, offsets, second)) ||
        is_excused(sample, offsets, first, second) || is_excused(sample, offsets, second, first)) {
        return false;
    }
    bool meet = sample->problem.node_count != 0;
    for (uint64_t time = sample->buffers[first].begin; time < sample->buffers[first].end; time++) {
        meet |= extents_meet(held_at(sample, offsets, first, time),
                             held_at(sample, offsets, second, time));
    }
    return meet;
}

static bool keeps_ties(const struct sample *sample, const uint64_t *offsets, size_t buffer) {
    const size_t *united = sample->united;
    bool keeps = sample->problem.union_count == 0 || max_size(united[0], united[1]) != buffer ||
                 offsets[united[0]] == offsets[united[1]];
    for (size_t index = 1; index < sample->contiguous.buffers.count; index++) {
        const size_t *pair = &sample->listed[index - 1];
        keeps &= max_size(pair[0], pair[1]) != buffer ||
                 offsets[pair[1]] == offsets[pair[0]] + (uint64_t)sample_bytes(sample, pair[0]);
    }
    return keeps;
}

// Whether the buffer keeps every rule, on its own and towards the buffers before it.
static bool sample_allows(const struct sample *sample, const uint64_t *offsets, size_t buffer,
                          uint64_t arena_bytes) {
    const tarsia_plan_buffer *given = &sample->buffers[buffer];
    const struct extent extent = outline(sample, offsets, buffer);
    bool allows = extent.low >= 0 && extent.high <= (int64_t)arena_bytes &&
                  offsets[buffer] % max_size((size_t)given->alignment, 1) == 0 &&
                  offsets[buffer] % max_size((size_t)sample->problem.alignment, 1) == 0 &&
                  (!given->is_pinned || offsets[buffer] == given->pinned_offset) &&
                  keeps_ties(sample, offsets, buffer);
    for (size_t earlier = 0; allows && earlier < buffer; earlier++) {
        allows = !collide(sample, offsets, earlier, buffer);
    }
    return allows;
}

bool sample_allows_plan(const struct sample *sample, const uint64_t *offsets,
                        uint64_t arena_bytes) {
    bool allows = true;
    for (size_t buffer = 0; buffer < sample->problem.buffer_count; buffer++) {
        allows &= sample_allows(sample, offsets, buffer, arena_bytes);
    }
    return allows;
}

static bool rest_fits(const struct sample *sample, uint64_t *offsets, size_t buffer,
                      uint64_t arena_bytes) {
    if (buffer == sample->problem.buffer_count) {
        return true;
    }
    for (offsets[buffer] = 0; offsets[buffer] <= arena_bytes; offsets[buffer]++) {
        if (sample_allows(sample, offsets, buffer, arena_bytes) &&
            rest_fits(sample, offsets, buffer + 1, arena_bytes)) {
            return true;
        }
    }
    return false;
}

bool sample_fits(const struct sample *sample, uint64_t arena_bytes) {
    uint64_t offsets[SAMPLE_MOST_BUFFERS] = {0};
    return rest_fits(sample, offsets, 0, arena_bytes);
}

// ---- Making one ----

static void choose_times(struct sample *sample, struct random *random, size_t index,
                         unsigned features) {
    tarsia_plan_buffer *buffer = &sample->buffers[index];
    buffer->begin = below(random, 2 + sample->problem.buffer_count / 2);
    buffer->end = buffer->begin + 1 + below(random, 4);
    if ((features & WITH_GAPS) != 0 && random_chance(random, 2)) {
        tarsia_plan_gap *gap = &sample->gaps[index];
        gap->begin = buffer->begin + below(random, (size_t)(buffer->end - buffer->begin));
        gap->end = gap->begin + 1 + below(random, (size_t)(buffer->end - gap->begin));
        gap->held_end = below(random, (size_t)buffer->bytes + 1);
        gap->held_begin = below(random, (size_t)gap->held_end + 1);
        buffer->gaps = gap;
        buffer->gap_count = 1;
    }
}

static void choose_nodes(struct sample *sample, struct random *random) {
    sample->problem.node_count = min_size(2 + sample->problem.buffer_count, SAMPLE_MOST_NODES);
    const size_t stream_count = 1 + below(random, 3);
    for (size_t node = 0; node < sample->problem.node_count; node++) {
        sample->nodes[node].stream = below(random, stream_count);
        if (node > 0 && random_chance(random, 3)) {
            sample->predecessors[node] = below(random, node);
            sample->nodes[node].after = (tarsia_plan_list){&sample->predecessors[node], 1};
            sample->precedes[sample->predecessors[node]][node] = true;
        }
        for (size_t earlier = 0; earlier < node; earlier++) {
            sample->precedes[earlier][node] |=
                sample->nodes[earlier].stream == sample->nodes[node].stream;
        }
    }
}

static void choose_users(struct sample *sample, struct random *random, size_t index,
                         unsigned features) {
    tarsia_plan_buffer *buffer = &sample->buffers[index];
    buffer->producer = below(random, sample->problem.node_count);
    const size_t later = min_size(sample->problem.node_count - buffer->producer - 1, 4);
    buffer->consumers.items = sample->consumers[index];
    buffer->consumers.count = later == 0 ? 0 : below(random, SAMPLE_MOST_LINKS);
    for (size_t link = 0; link < buffer->consumers.count; link++) {
        sample->consumers[index][link] = buffer->producer + 1 + below(random, later);
        sample->precedes[buffer->producer][sample->consumers[index][link]] = true;
    }
    if ((features & WITH_GAPS) != 0 && random_chance(random, 3)) {
        static const tarsia_plan_kind kinds[] = {TARSIA_PLAN_COMMON, TARSIA_PLAN_GRAPH_OUTPUT,
                                                 TARSIA_PLAN_SUMMARY_INPUT, TARSIA_PLAN_CONTROL};
        buffer->kind = kinds[below(random, 4)];
        buffer->lifelong = (tarsia_plan_lifelong)below(random, 4);
    }
}

static void close_paths(struct sample *sample) {
    const size_t count = sample->problem.node_count;
    for (size_t middle = 0; middle < count; middle++) {
        for (size_t first = 0; first < count; first++) {
            for (size_t last = 0; last < count; last++) {
                sample->precedes[first][last] |=
                    sample->precedes[first][middle] && sample->precedes[middle][last];
            }
        }
    }
}

static bool hands_over(const struct sample *sample, size_t buffer, size_t dying) {
    const tarsia_plan_buffer *old = &sample->buffers[dying];
    const tarsia_plan_buffer *young = &sample->buffers[buffer];
    if (sample->problem.node_count != 0) {
        return is_done_before(sample, dying, buffer, true) &&
               !is_done_before(sample, dying, buffer, false);
    }
    return old->begin < young->begin && old->end == young->begin + 1 &&
           old->gap_count + young->gap_count == 0;
}

static void choose_ties(struct sample *sample, struct random *random, unsigned features) {
    tarsia_plan_problem *problem = &sample->problem;
    const size_t count = problem->buffer_count;
    if ((features & WITH_UNIONS) != 0) {
        sample->united[0] = below(random, count);
        sample->united[1] = (sample->united[0] + 1 + below(random, count - 1)) % count;
        sample->union_list = (tarsia_plan_list){sample->united, 2};
        problem->union_count = 1;
    }
    if ((features & WITH_LISTS) != 0) {
        const size_t last = below(random, count);
        for (size_t index = 0; index < SAMPLE_MOST_LINKS; index++) {
            sample->listed[index] = (last + count - index) % count;
        }
        sample->contiguous.buffers = (tarsia_plan_list){sample->listed, 2 + below(random, 2)};
        sample->contiguous.margin = random_chance(random, 3);
        problem->contiguous_count = 1;
    }
    for (size_t pair = 0; (features & WITH_OVERLAPS) != 0 && pair < count * count; pair++) {
        if (problem->overlap_count < count && hands_over(sample, pair / count, pair % count)) {
            sample->overlaps[problem->overlap_count++] = (tarsia_plan_overlap){
                pair / count, pair % count, random_chance(random, 8) ? 0 : 1 + below(random, 2)};
        }
    }
}

void sample_make(struct sample *sample, struct random *random, size_t buffer_count,
                 unsigned features) {
    const bool aligns = (features & WITH_ALIGNMENTS) != 0;
    *sample = (struct sample){.problem = {.buffers = sample->buffers,
                                          .buffer_count = buffer_count,
                                          .nodes = sample->nodes,
                                          .contiguous_lists = &sample->contiguous,
                                          .unions = &sample->union_list,
                                          .overlaps = sample->overlaps,
                                          .alignment = aligns && random_chance(random, 4) ? 2 : 0,
                                          .holds_interface = true}};
    if ((features & WITH_STREAMS) != 0) {
        choose_nodes(sample, random);
    }
    for (size_t index = 0; index < buffer_count; index++) {
        tarsia_plan_buffer *buffer = &sample->buffers[index];
        buffer->bytes = random_chance(random, 20) ? 0 : 1 + below(random, 1 + buffer_count / 2);
        buffer->alignment = aligns && random_chance(random, 2) ? 1 + below(random, 4) : 0;
        buffer->is_pinned = (features & WITH_PINS) != 0 && below(random, buffer_count) == 0;
        buffer->pinned_offset = below(random, 3) * max_size((size_t)buffer->alignment, 2);
        ((features & WITH_STREAMS) != 0 ? choose_users : choose_times)(sample, random, index,
                                                                       features);
    }
    close_paths(sample);
    choose_ties(sample, random, features);
}
