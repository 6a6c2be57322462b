// The planner against brute force and naive rules, on seeded problems with every constraint.
#include <inttypes.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/plan_sample.h"
#include "support/random_model.h"

static uint64_t *offsets_of(const tarsia_plan *plan, size_t count) {
    uint64_t *offsets = checked_allocate(count * sizeof(*offsets));
    for (size_t buffer = 0; buffer < count; buffer++) {
        offsets[buffer] = plan->placements[buffer].offset;
    }
    return offsets;
}

// NULL if the constraints contradict each other.
static tarsia_plan *solve(const struct sample *sample, tarsia_plan_options options, uint64_t seed) {
    tarsia_plan *plan = NULL;
    tarsia_error error;
    const tarsia_status status = tarsia_plan_solve(&sample->problem, &options, &plan, &error);
    if (status == TARSIA_INVALID_ARGUMENT) {
        return NULL;
    }
    if (status != TARSIA_OK) {
        fail_msg("seed %" PRIu64 ": %s", seed, error.message);
        return NULL;
    }
    uint64_t *offsets = offsets_of(plan, sample->problem.buffer_count);
    if (!sample_allows_plan(sample, offsets, plan->arena_bytes)) {
        fail_msg("seed %" PRIu64 ": the plan by %s breaks a rule", seed, plan->solver);
    }
    free(offsets);
    assert_true(plan->lower_bound_bytes <= plan->proven_bytes);
    assert_true(plan->proven_bytes <= plan->arena_bytes);
    return plan;
}

static void every_solver_keeps_the_rules_and_none_beats_the_portfolio(void **state) {
    (void)state;
    size_t solved = 0;
    const uint64_t seeds = seed_count(2 * (uint64_t)FEATURE_COMBINATIONS);
    for (uint64_t seed = 0; seed < seeds; seed++) {
        struct random random = {seed};
        struct sample sample;
        sample_make(&sample, &random, (size_t)random_between(&random, 3, SAMPLE_MOST_BUFFERS),
                    seed % FEATURE_COMBINATIONS);
        tarsia_plan_options options = {.effort = 500000};
        tarsia_plan *best = solve(&sample, options, seed);
        for (size_t index = 1; best != NULL && tarsia_plan_solver_name(index) != NULL; index++) {
            options.solver = tarsia_plan_solver_name(index);
            tarsia_plan *plan = solve(&sample, options, seed);
            assert_true(best->proven_bytes <= plan->arena_bytes);
            // The exact solver, which comes last, is not one of the simple ones.
            assert_true(best->arena_bytes <= plan->arena_bytes ||
                        tarsia_plan_solver_name(index + 1) == NULL);
            tarsia_plan_destroy(plan);
        }
        solved += best != NULL;
        tarsia_plan_destroy(best);
    }
    assert_true(solved > seeds / 2);
}

static void exact_search_equals_brute_force(void **state) {
    (void)state;
    size_t above_bound = 0;
    for (uint64_t seed = 0; seed < seed_count(6 * (uint64_t)FEATURE_COMBINATIONS); seed++) {
        struct random random = {seed};
        struct sample sample;
        sample_make(&sample, &random, (size_t)random_between(&random, 3, 5),
                    seed % FEATURE_COMBINATIONS);
        tarsia_plan *plan = solve(&sample, (tarsia_plan_options){.solver = "exact"}, seed);
        // Any arena that these few buffers could need is smaller than 20.
        const uint64_t too_small = plan == NULL ? 20 : plan->arena_bytes - 1;
        if (too_small != UINT64_MAX && sample_fits(&sample, too_small)) {
            fail_msg("seed %" PRIu64 ": brute force fits %" PRIu64, seed, too_small);
        }
        if (plan != NULL) {
            assert_true(plan->optimal);
            above_bound += plan->arena_bytes > plan->lower_bound_bytes;
        }
        tarsia_plan_destroy(plan);
    }
    assert_true(above_bound > 0);
}

// Cuts a full rectangle of time and bytes into buffers, so a plan without waste is known to exist.
static size_t cut_into_buffers(tarsia_plan_buffer *buffers, size_t count, struct random *random,
                               uint64_t duration, uint64_t bytes) {
    uint64_t heights[64] = {0};
    size_t made = 0;
    while (made < count) {
        size_t begin = 0;
        for (size_t time = 0; time < duration; time++) {
            begin = heights[time] < heights[begin] ? time : begin;
        }
        const uint64_t floor = heights[begin];
        if (floor == bytes) {
            break;
        }
        uint64_t size = (uint64_t)random_between(random, 1, (int32_t)bytes / 3);
        size = floor + size > bytes ? bytes - floor : size;
        size_t end = begin;
        do {
            heights[end++] += size;
        } while (end < duration && heights[end] == floor && !random_chance(random, 5));
        buffers[made++] = (tarsia_plan_buffer){.bytes = size, .begin = begin, .end = end};
    }
    return made;
}

static void exact_search_finds_hidden_tilings(void **state) {
    (void)state;
    size_t searched = 0;
    for (uint64_t seed = 0; tries_seed(seed, 150, searched > 0); seed++) {
        struct random random = {seed};
        tarsia_plan_buffer buffers[120];
        const uint64_t bytes = (uint64_t)random_between(&random, 6, 400);
        const tarsia_plan_problem problem = {
            .buffers = buffers, .buffer_count = cut_into_buffers(buffers, 120, &random, 40, bytes)};
        const tarsia_plan_options options = {.solver = "exact", .capacity = bytes};
        tarsia_plan *plan = NULL;
        ASSERT_OK(tarsia_plan_solve(&problem, &options, &plan, &error));
        assert_true(plan->arena_bytes <= bytes);
        searched += plan->solver[0] == 'e';
        tarsia_plan_destroy(plan);
    }
    assert_true(searched > 0);
}

static void the_checker_agrees_with_the_rules(void **state) {
    (void)state;
    size_t verdicts[2] = {0};
    for (uint64_t seed = 0; seed < seed_count(4 * (uint64_t)FEATURE_COMBINATIONS); seed++) {
        struct random random = {seed};
        struct sample sample;
        const int32_t count = random_between(&random, 3, 12);
        sample_make(&sample, &random, (size_t)count, seed % FEATURE_COMBINATIONS);
        tarsia_plan *plan = solve(&sample, (tarsia_plan_options){.solver = "wic"}, seed);
        for (int change = 0; plan != NULL && change < 20; change++) {
            uint64_t *offsets = offsets_of(plan, (size_t)count);
            const int32_t moved = random_between(&random, 0, count - 1);
            offsets[moved] = (uint64_t)random_between(&random, 0, (int32_t)plan->arena_bytes);
            const bool is_valid = sample_allows_plan(&sample, offsets, plan->arena_bytes);
            assert_int_equal(
                tarsia_plan_check(&sample.problem, offsets, plan->arena_bytes, NULL, NULL),
                is_valid ? TARSIA_OK : TARSIA_INVALID_ARGUMENT);
            verdicts[is_valid]++;
            free(offsets);
        }
        tarsia_plan_destroy(plan);
    }
    assert_true(verdicts[false] > 0 && verdicts[true] > 0);
}

// ---- Running the streams ----

enum progress {
    WAITING,
    RUNNING,
    FINISHED,
};

struct machine {
    const struct sample *sample;
    const tarsia_plan *plan;
    enum progress nodes[SAMPLE_MOST_NODES];
    size_t owners[SAMPLE_MOST_BUFFERS * SAMPLE_MOST_BUFFERS]; // of each byte
};

static bool consumes(const tarsia_plan_buffer *buffer, size_t node) {
    bool found = false;
    for (size_t index = 0; index < buffer->consumers.count; index++) {
        found |= buffer->consumers.items[index] == node;
    }
    return found;
}

static bool can_start(const struct machine *machine, size_t node) {
    const struct sample *sample = machine->sample;
    bool can = true;
    for (size_t earlier = 0; earlier < node; earlier++) {
        const bool is_awaited =
            sample->nodes[earlier].stream == sample->nodes[node].stream ||
            (sample->nodes[node].after.count != 0 && sample->predecessors[node] == earlier);
        can &= !is_awaited || machine->nodes[earlier] == FINISHED;
    }
    for (size_t index = 0; index < sample->problem.buffer_count; index++) {
        const tarsia_plan_buffer *buffer = &sample->buffers[index];
        can &= !consumes(buffer, node) || machine->nodes[buffer->producer] == FINISHED;
    }
    return can;
}

// A node writes its outputs as it starts, and needs them and its inputs intact as it finishes.
static void advance(struct machine *machine, size_t node) {
    const bool starts = machine->nodes[node] == WAITING;
    for (size_t index = 0; index < machine->sample->problem.buffer_count; index++) {
        const tarsia_plan_buffer *buffer = &machine->sample->buffers[index];
        size_t *owners = machine->owners + machine->plan->placements[index].offset;
        for (size_t byte = 0; byte < buffer->bytes; byte++) {
            if (starts && buffer->producer == node) {
                owners[byte] = index;
            } else if (buffer->producer == node || consumes(buffer, node)) {
                assert_int_equal(owners[byte], index);
            }
        }
    }
    machine->nodes[node] = starts ? RUNNING : FINISHED;
}

static void plans_survive_random_interleavings(void **state) {
    (void)state;
    uint64_t saved_bytes = 0;
    for (uint64_t seed = 0; seed < seed_count(60); seed++) {
        struct random random = {seed};
        struct sample sample;
        sample_make(&sample, &random, 30, WITH_STREAMS);
        tarsia_plan *plan = solve(&sample, (tarsia_plan_options){.effort = 200000}, seed);
        saved_bytes += plan->aligned_bytes - plan->arena_bytes;
        const size_t node_count = sample.problem.node_count;
        for (int run = 0; run < 10; run++) {
            struct machine machine = {.sample = &sample, .plan = plan};
            // One stream lags, as drifting far apart is what breaks a careless plan.
            const size_t slow_stream = (size_t)random_between(&random, 0, 3);
            for (size_t events = 2 * node_count; events > 0;) {
                const size_t node = (size_t)random_between(&random, 0, (int32_t)node_count - 1);
                if (machine.nodes[node] != FINISHED &&
                    (sample.nodes[node].stream != slow_stream || random_chance(&random, 8)) &&
                    can_start(&machine, node)) {
                    advance(&machine, node);
                    events--;
                }
            }
        }
        tarsia_plan_destroy(plan);
    }
    assert_true(saved_bytes > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_solver_keeps_the_rules_and_none_beats_the_portfolio),
        cmocka_unit_test(exact_search_equals_brute_force),
        cmocka_unit_test(exact_search_finds_hidden_tilings),
        cmocka_unit_test(the_checker_agrees_with_the_rules),
        cmocka_unit_test(plans_survive_random_interleavings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
