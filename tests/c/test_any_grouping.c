// The cost model picks few of the groupings that are valid, and another machine's would pick
// others. So this gives sessions random ones, at random paces, and compares them with the unfused
// backend.
#include <inttypes.h>

#include "runtime/session.h"
#include "schedule/storage.h"
#include "support/check.h"
#include "support/random.h"
#include "support/random_model.h"
#include "support/trial.h"

enum {
    MODELS = 200,
    GROUPINGS = 4,
    // Makes every band seem worth sharing among threads.
    HEAVY_CYCLES = 1000 * 1000 * 1000,
};

struct tally {
    size_t shared_groups;
    size_t private_groups;
    size_t overlaps;
};

static struct pace some_pace(struct random *random, int32_t threads) {
    const struct pace pace = {
        .pixels = (uint16_t)random_between(random, 1,
                                           random_chance(random, 2) ? 30 : 2 * MOST_PACE_PIXELS),
        .threads = (uint16_t)random_between(random, 1, threads),
        .is_banded = !random_chance(random, 5),
    };
    return (struct pace){pace.pixels, pace.threads, pace.is_banded,
                         pace.is_banded && random_chance(random, 3)};
}

static struct choice some_choice(struct estimator *estimator, int32_t last_step, int32_t threads,
                                 struct random *random) {
    struct choice choice = {.first_step = TARSIA_NONE};
    while (choice.first_step == TARSIA_NONE) {
        estimator_set_pace(estimator, some_pace(random, threads));
        estimator_start(estimator, last_step);
        int32_t length = random_between(random, 1, last_step + 1);
        while (length > 0 && estimator_grow(estimator, &choice)) {
            length--;
        }
    }
    return choice;
}

static struct grouping some_grouping(const struct flow *flow, struct region *region,
                                     struct random *random) {
    const size_t step_count = flow->schedule->step_count;
    struct estimator *estimator = estimator_make(flow, region);
    struct choice *end =
        (struct choice *)region_allocate(region, step_count, sizeof(*end)) + step_count;
    // No load is then too high for an input to be written in place.
    struct grouping grouping = {end, .peak_bytes = random_chance(random, 4) ? 0 : UINT32_MAX};
    for (int32_t last = (int32_t)step_count - 1; last >= 0;
         last = grouping.choices->first_step - 1) {
        *--grouping.choices =
            some_choice(estimator, last, (int32_t)flow->request->target.thread_count, random);
        grouping.count++;
    }
    return grouping;
}

// The schedule then points into `region`.
static void regroup(tarsia_program *program, struct region *region, struct random *random) {
    struct schedule *schedule = &program->frames->schedule;
    const struct schedule_request request = {program->graph, program->settings.target,
                                             .temporary = region};
    const size_t tensor_count = program->graph->tensor_count;
    struct flow flow;
    ASSERT_OK(flow_make(&request, schedule, &flow, &error));
    schedule->groups = region_allocate(region, schedule->step_count, sizeof(struct group));
    schedule->buffers = region_allocate(region, 2 * tensor_count, sizeof(tarsia_arena_buffer));
    struct storage storage = {&flow, region_allocate(region, tensor_count, sizeof(struct home)),
                              .loads =
                                  region_allocate(region, schedule->step_count, sizeof(uint64_t))};
    for (size_t link = 0; link < schedule->link_count; link++) {
        schedule->links[link].kernel.cycles = random_chance(random, 4) ? 0 : HEAVY_CYCLES;
    }
    const struct grouping grouping = some_grouping(&flow, region, random);
    storage_assign(&storage, &grouping);
    ASSERT_OK(arena_plan(&storage, random_chance(random, 2) ? 0 : HEAVY_CYCLES, &error));
}

static void count(const struct schedule *schedule, struct tally *tally) {
    for (size_t index = 0; index < schedule->group_count; index++) {
        const tarsia_group *group = &schedule->groups[index].description;
        if (group->step_count > 2 && group->threads > 1) {
            tally->private_groups += group->has_private_bands;
            tally->shared_groups += !group->has_private_bands;
        }
    }
    for (size_t index = 0; index < schedule->buffer_count; index++) {
        tally->overlaps += schedule->buffers[index].overwrites != TARSIA_NONE;
    }
}

static void try_groupings(uint64_t seed, struct tally *tally) {
    struct random random = {seed};
    tarsia_model *model = seed % 4 == 0 ? random_tall_model(seed, NULL) : random_model(seed, NULL);
    struct trial unfused =
        trial_of(model, (tarsia_options){.threads = 1, .fusion = TARSIA_FUSION_NONE});
    const tarsia_options options = {.threads = random_between(&random, 1, 5)};
    struct trial trial = trial_prepare(model, options, GUARD_AFTER);
    struct region region = region_make(NULL);
    for (size_t attempt = 0; attempt < GROUPINGS; attempt++) {
        const struct schedule *schedule = &trial.session->program->frames->schedule;
        regroup(trial.session->program, &region, &random);
        guarded_release(&trial.arena);
        trial.arena =
            guarded_make(schedule->arena_bytes, attempt % 2 == 0 ? GUARD_AFTER : GUARD_BEFORE);
        trial.session->program->memory.arena_bytes = trial.arena.bytes;
        ASSERT_OK(
            tarsia_session_bind_arena(trial.session, trial.arena.data, trial.arena.bytes, &error));
        trial_run(&trial);
        if (!trials_agree(&trial, &unfused, 0)) {
            fail_msg("seed %" PRIu64 ", grouping %zu", seed, attempt);
        }
        count(schedule, tally);
    }
    trial_release(&trial);
    trial_release(&unfused);
    region_release(&region);
    tarsia_model_close(model);
}

static bool is_varied(const struct tally *tally) {
    return tally->shared_groups > 20 && tally->private_groups > 20 && tally->overlaps > 20;
}

static void no_grouping_changes_a_result(void **state) {
    (void)state;
    struct tally tally = {0};
    for (uint64_t seed = 0; tries_seed(seed, MODELS, is_varied(&tally)); seed++) {
        try_groupings(seed, &tally);
    }
    assert_true(is_varied(&tally));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_grouping_changes_a_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
