#include "plan/problem.h"

#include "plan/numbers.h"

static bool is_interface(const tarsia_plan_buffer *buffer) {
    return buffer->kind == TARSIA_PLAN_GRAPH_INPUT || buffer->kind == TARSIA_PLAN_GRAPH_OUTPUT;
}

static bool lives_from_start(const tarsia_plan_buffer *buffer) {
    return (buffer->lifelong & TARSIA_PLAN_LIFELONG_START) != 0 ||
           buffer->kind == TARSIA_PLAN_GRAPH_INPUT;
}

static bool lives_to_end(const tarsia_plan_buffer *buffer) {
    return (buffer->lifelong & TARSIA_PLAN_LIFELONG_END) != 0 ||
           buffer->kind == TARSIA_PLAN_GRAPH_OUTPUT || buffer->kind == TARSIA_PLAN_SUMMARY_INPUT;
}

// The nodes after which a buffer is free.
static tarsia_plan_list last_users(const tarsia_plan_buffer *buffer) {
    return buffer->consumers.count != 0
               ? buffer->consumers
               : (tarsia_plan_list){&buffer->producer, has_producer(buffer)};
}

bool buffer_is_outside(const struct problem *problem, size_t buffer) {
    if (problem->ties != NULL) {
        return problem->ties[problem->ties[buffer].leader].is_outside;
    }
    return !problem->given.holds_interface && is_interface(&problem->given.buffers[buffer]);
}

int64_t buffer_bytes(const struct problem *problem, size_t buffer) {
    const tarsia_plan_buffer *given = &problem->given.buffers[buffer];
    if (given->kind == TARSIA_PLAN_CONTROL || buffer_is_outside(problem, buffer)) {
        return 0;
    }
    return round_up_to((int64_t)given->bytes, (int64_t)problem->given.alignment);
}

static struct lifetime lifetime_among_nodes(const struct streams *streams,
                                            const tarsia_plan_buffer *buffer) {
    // An input that nothing reads is still written before the run, while all other inputs are live.
    struct lifetime lifetime = {.end = 1, .settled = 1};
    lifetime.begin = has_producer(buffer) ? streams->nodes[buffer->producer].time : 0;
    const tarsia_plan_list users = last_users(buffer);
    for (size_t index = 0; index < users.count; index++) {
        const struct stream_node *node = &streams->nodes[users.items[index]];
        lifetime.end = max_count(lifetime.end, node->time + 1);
        lifetime.settled = max_count(lifetime.settled, node->settled);
    }
    return lifetime;
}

struct lifetime buffer_lifetime(const struct problem *problem, size_t buffer) {
    const tarsia_plan_buffer *given = &problem->given.buffers[buffer];
    struct lifetime lifetime = {given->begin, given->end, given->end};
    if (problem->given.node_count != 0) {
        lifetime = lifetime_among_nodes(&problem->streams, given);
    }
    if (lives_from_start(given)) {
        lifetime.begin = problem->begin_time;
    }
    if (lives_to_end(given)) {
        lifetime.end = problem->end_time;
        lifetime.settled = problem->end_time;
    }
    return lifetime;
}

struct rectangle buffer_outline(const struct problem *problem, size_t buffer) {
    struct rectangle outline = {buffer_lifetime(problem, buffer), 0, buffer_bytes(problem, buffer)};
    if (problem->ties != NULL) {
        outline.low -= problem->ties[buffer].margin_before;
        outline.high += problem->ties[buffer].margin_after;
    }
    return outline;
}

struct rectangle buffer_rectangle(const struct problem *problem, size_t buffer, size_t index) {
    const tarsia_plan_buffer *given = &problem->given.buffers[buffer];
    const size_t gap = index / 2;
    if (index % 2 == 1) {
        const tarsia_plan_gap *held = &given->gaps[gap];
        return (struct rectangle){{held->begin, held->end, held->end},
                                  (int64_t)held->held_begin,
                                  min_int((int64_t)held->held_end, buffer_bytes(problem, buffer))};
    }
    struct rectangle rectangle = buffer_outline(problem, buffer);
    if (gap > 0) {
        rectangle.time.begin = given->gaps[gap - 1].end;
    }
    if (gap < given->gap_count) {
        rectangle.time.end = given->gaps[gap].begin;
        rectangle.time.settled = rectangle.time.end;
    }
    return rectangle;
}

// Whether all of `first`'s users but the node `exception` finish before `second` is produced.
static bool finishes_before(const struct problem *problem, const tarsia_plan_buffer *first,
                            const tarsia_plan_buffer *second, size_t exception) {
    const tarsia_plan_list users = last_users(first);
    if (lives_to_end(first) || lives_from_start(second) || users.count == 0) {
        return false;
    }
    // The last is the likeliest not to.
    for (size_t count = users.count; count > 0; count--) {
        const size_t user = users.items[count - 1];
        if (user != exception && !node_precedes(&problem->streams, user, second->producer)) {
            return false;
        }
    }
    return true;
}

bool buffers_are_ordered(const struct problem *problem, size_t first, size_t second) {
    const tarsia_plan_buffer *buffers = problem->given.buffers;
    return problem->streams.count > 1 &&
           (finishes_before(problem, &buffers[first], &buffers[second], SIZE_MAX) ||
            finishes_before(problem, &buffers[second], &buffers[first], SIZE_MAX));
}

int64_t overlap_distance(const struct problem *problem, size_t buffer, size_t dying) {
    int64_t least = -1;
    uint32_t link = problem->ties != NULL ? problem->ties[buffer].first_overlap : 0;
    for (; link != 0; link = problem->next_overlaps[link - 1]) {
        const tarsia_plan_overlap *overlap = &problem->given.overlaps[link - 1];
        if (overlap->dying == dying && (least < 0 || (int64_t)overlap->distance < least)) {
            least = (int64_t)overlap->distance;
        }
    }
    return least;
}

// ---- Reading ----

static uint32_t find_leader(struct ties *ties, size_t buffer) {
    while (ties[buffer].leader != buffer) {
        ties[buffer].leader = ties[ties[buffer].leader].leader;
        buffer = ties[buffer].leader;
    }
    return (uint32_t)buffer;
}

static void read_unions(struct problem *problem) {
    const tarsia_plan_problem *given = &problem->given;
    struct ties *ties = problem->ties;
    for (size_t buffer = 0; buffer < given->buffer_count; buffer++) {
        ties[buffer].leader = (uint32_t)buffer;
    }
    for (size_t index = 0; index < given->union_count; index++) {
        const tarsia_plan_list members = given->unions[index];
        for (size_t member = 1; member < members.count; member++) {
            const uint32_t leader = find_leader(ties, members.items[0]);
            ties[find_leader(ties, members.items[member])].leader = leader;
        }
    }
    for (size_t buffer = 0; buffer < given->buffer_count; buffer++) {
        const uint32_t leader = find_leader(ties, buffer);
        ties[buffer].leader = leader;
        ties[leader].is_outside |= !given->holds_interface && is_interface(&given->buffers[buffer]);
    }
}

static tarsia_status read_list(struct problem *problem, const tarsia_plan_contiguous *list,
                               tarsia_error *error) {
    const tarsia_plan_list members = list->buffers;
    for (size_t index = 0; index < members.count; index++) {
        if (buffer_is_outside(problem, members.items[index])) {
            return FAIL_PROBLEM(error, "buffer %s is in a contiguous list, but outside the arena",
                                buffer_label(&problem->given, members.items[index]).text);
        }
    }
    if (members.count != 0) {
        const int64_t margin =
            round_up_to((int64_t)list->margin, (int64_t)problem->given.alignment);
        struct ties *first = &problem->ties[members.items[0]];
        struct ties *last = &problem->ties[members.items[members.count - 1]];
        first->margin_before = max_int(first->margin_before, margin);
        last->margin_after = max_int(last->margin_after, margin);
    }
    return TARSIA_OK;
}

static tarsia_status read_overlap(struct problem *problem, size_t index, tarsia_error *error) {
    const tarsia_plan_problem *given = &problem->given;
    const tarsia_plan_overlap *overlap = &given->overlaps[index];
    const tarsia_plan_buffer *buffer = &given->buffers[overlap->buffer];
    const tarsia_plan_buffer *dying = &given->buffers[overlap->dying];
    const struct lifetime new_life = buffer_lifetime(problem, overlap->buffer);
    const struct lifetime old_life = buffer_lifetime(problem, overlap->dying);
    const bool hands_over =
        old_life.end == new_life.begin + 1 && old_life.begin < new_life.begin &&
        !lives_to_end(dying) &&
        (given->node_count == 0 || finishes_before(problem, dying, buffer, buffer->producer));
    if (!hands_over || buffer->gap_count != 0 || dying->gap_count != 0) {
        return FAIL_PROBLEM(
            error, "buffer %s cannot overlap %s: %s", buffer_label(given, overlap->buffer).text,
            buffer_label(given, overlap->dying).text,
            hands_over ? "one has gaps" : "that must be older, and last used where this is first");
    }
    problem->next_overlaps[index] = problem->ties[overlap->buffer].first_overlap;
    problem->ties[overlap->buffer].first_overlap = (uint32_t)index + 1;
    problem->ties[overlap->dying].is_dying = true;
    return TARSIA_OK;
}

static tarsia_status read_constraints(struct problem *problem, struct region *region,
                                      tarsia_error *error) {
    const tarsia_plan_problem *given = &problem->given;
    problem->ties = region_allocate(region, given->buffer_count, sizeof(struct ties));
    problem->next_overlaps = region_allocate(region, given->overlap_count, sizeof(uint32_t));
    if (problem->ties == NULL || problem->next_overlaps == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    read_unions(problem);
    for (size_t index = 0; index < given->contiguous_count; index++) {
        TRY(read_list(problem, &given->contiguous_lists[index], error));
    }
    for (size_t index = 0; index < given->overlap_count; index++) {
        TRY(read_overlap(problem, index, error));
    }
    return TARSIA_OK;
}

static void find_time_span(struct problem *problem) {
    problem->begin_time = problem->given.buffer_count != 0 ? problem->given.buffers[0].begin : 0;
    problem->end_time = problem->streams.end_time;
    for (size_t buffer = 0; buffer < problem->given.buffer_count; buffer++) {
        problem->begin_time = min_count(problem->begin_time, problem->given.buffers[buffer].begin);
        problem->end_time = max_count(problem->end_time, problem->given.buffers[buffer].end);
    }
}

tarsia_status problem_read(const tarsia_plan_problem *given, struct region *region,
                           struct problem *problem, tarsia_error *error) {
    TRY(problem_validate(given, error));
    *problem = (struct problem){.given = *given};
    problem->given.alignment = max_count(given->alignment, 1);
    if (given->node_count != 0) {
        TRY(streams_order(given, region, &problem->streams, error));
    }
    find_time_span(problem);
    if (given->contiguous_count != 0 || given->union_count != 0 || given->overlap_count != 0) {
        TRY(read_constraints(problem, region, error));
    }
    return TARSIA_OK;
}
