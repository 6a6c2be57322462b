// Fusion changes no result. Every setting is compared with the unfused CPU backend on random
// graphs, in an arena of exactly arena_bytes at a guard page.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"
#include "support/check.h"
#include "support/random.h"
#include "support/random_model.h"
#include "support/trial.h"

enum {
    MODELS = 240
};

// What the test has met, so that it cannot pass by fusing nothing.
enum sight {
    SIGHT_EPILOGUE,
    SIGHT_LONG_GROUP,
    SIGHT_BATCHED_GROUP,
    SIGHT_GROUP_OF_TWO_SINKS,
    SIGHT_PRIVATE_BANDS,
    SIGHT_SHARED_BANDS,
    SIGHT_OVERLAP,
    SIGHT_CONCATENATION_IN_PLACE,
    SIGHT_FOLDED_PAD,
    SIGHT_NEW_ORDER,
    SIGHTS,
};

static int32_t last_node(const tarsia_step *step) {
    return step->nodes.ids[step->nodes.count - 1];
}

static int32_t output_of(const tarsia_program *program, size_t step) {
    const int32_t node = last_node(tarsia_program_step(program, step));
    return tarsia_graph_node(tarsia_program_graph(program), node)->outputs.ids[0];
}

static void watch_group(const tarsia_program *program, const tarsia_group *group, size_t *sights) {
    const tarsia_tensor *output =
        tarsia_graph_tensor(tarsia_program_graph(program), output_of(program, group->first_step));
    size_t stored = 0;
    for (size_t step = group->first_step; step < group->first_step + group->step_count; step++) {
        stored += tarsia_program_tensor_storage(program, output_of(program, step)) !=
                  TARSIA_STORAGE_VIRTUAL;
    }
    const bool has_lines = stored < group->step_count;
    sights[SIGHT_LONG_GROUP] += has_lines && group->step_count > 3;
    sights[SIGHT_BATCHED_GROUP] += has_lines && output->shape.dimensions[0] > 1;
    sights[SIGHT_GROUP_OF_TWO_SINKS] += has_lines && stored > 1;
    sights[SIGHT_PRIVATE_BANDS] += has_lines && group->has_private_bands;
    sights[SIGHT_SHARED_BANDS] += has_lines && !group->has_private_bands && group->threads > 1;
}

static size_t count_nodes(const tarsia_program *program) {
    size_t count = 0;
    for (size_t step = 0; step < tarsia_program_step_count(program); step++) {
        count += tarsia_program_step(program, step)->nodes.count;
    }
    return count;
}

static void watch(const tarsia_program *program, const tarsia_program *unfused, size_t *sights) {
    for (size_t index = 0; index < tarsia_program_step_count(program); index++) {
        const tarsia_step *step = tarsia_program_step(program, index);
        sights[SIGHT_EPILOGUE] += step->nodes.count > 2;
        sights[SIGHT_CONCATENATION_IN_PLACE] += strcmp(step->kernel, "in place") == 0;
        sights[SIGHT_NEW_ORDER] +=
            index > 0 && last_node(step) < last_node(tarsia_program_step(program, index - 1));
    }
    for (size_t index = 0; index < tarsia_program_group_count(program); index++) {
        watch_group(program, tarsia_program_group(program, index), sights);
    }
    for (size_t index = 0; index < tarsia_program_buffer_count(program); index++) {
        sights[SIGHT_OVERLAP] += tarsia_program_buffer(program, index)->overwrites != TARSIA_NONE;
    }
    sights[SIGHT_FOLDED_PAD] += count_nodes(program) < count_nodes(unfused);
}

static size_t arena_of(const tarsia_model *model, tarsia_options options) {
    tarsia_program *program = NULL;
    ASSERT_OK(tarsia_program_compile(model, &options, &program, &error));
    const size_t bytes = tarsia_program_memory(program)->arena_bytes;
    tarsia_program_destroy(program);
    return bytes;
}

// A small cache makes fusion pay even on small graphs.
static tarsia_options some_target(struct random *random) {
    return (tarsia_options){
        .threads = random_chance(random, 3) ? 1 : random_between(random, 2, 5),
        .cache_bytes = (size_t)1 << random_between(random, 10, 20),
        .unpacked_weights = random_chance(random, 6),
    };
}

static tarsia_options some_budget(const tarsia_model *model, struct random *random) {
    tarsia_options options = some_target(random);
    options.memory = TARSIA_MEMORY_MIN;
    const size_t least = arena_of(model, options);
    options.memory = TARSIA_MEMORY_BUDGET;
    options.arena_budget = least + least * (size_t)random_between(random, 0, 150) / 100;
    return options;
}

static void compare_settings(uint64_t seed, size_t *sights) {
    struct random random = {seed};
    tarsia_model *model = seed % 2 == 0 ? random_model(seed, NULL) : random_tall_model(seed, NULL);
    tarsia_options settings[5];
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        settings[index] = index < 3 ? some_target(&random) : some_budget(model, &random);
    }
    settings[1].fusion = TARSIA_FUSION_EPILOGUES;
    settings[2].memory = TARSIA_MEMORY_MIN;
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        // Winograd needs packed weights, so unpacked ones change the kernels.
        struct trial unfused =
            trial_of(model, (tarsia_options){.threads = 1,
                                             .fusion = TARSIA_FUSION_NONE,
                                             .unpacked_weights = settings[index].unpacked_weights});
        struct trial fused =
            trial_prepare(model, settings[index], index % 2 == 0 ? GUARD_AFTER : GUARD_BEFORE);
        trial_run(&fused);
        // The same kernels add the same terms in the same order, so even floats are equal.
        if (!trials_agree(&fused, &unfused, 0)) {
            fail_msg("seed %" PRIu64 ", setting %zu", seed, index);
        }
        assert_true(settings[index].memory != TARSIA_MEMORY_BUDGET ||
                    fused.arena.bytes <= settings[index].arena_budget);
        watch(fused.program, unfused.program, sights);
        trial_release(&fused);
        trial_release(&unfused);
    }
    tarsia_model_close(model);
}

static void no_setting_changes_a_result(void **state) {
    (void)state;
    size_t sights[SIGHTS] = {0};
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        compare_settings(seed, sights);
    }
    for (size_t sight = 0; sight < SIGHTS; sight++) {
        if (sights[sight] == 0) {
            fail_msg("enum sight %zu was met %zu times", sight, sights[sight]);
        }
    }
}

static void a_refusal_names_the_least_budget(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS) / 3; seed++) {
        tarsia_model *model = random_tall_model(seed, NULL);
        tarsia_options options = {.threads = 1, .memory = TARSIA_MEMORY_MIN};
        const size_t for_one_thread = arena_of(model, options);
        assert_true(for_one_thread <= arena_of(model, (tarsia_options){.threads = 1}));
        options.threads = (int32_t)(1 + seed % 8);
        const size_t least = arena_of(model, options);
        assert_true(least <= for_one_thread);

        options.memory = TARSIA_MEMORY_BUDGET;
        options.arena_budget = least;
        assert_true(arena_of(model, options) <= least);
        if (least != 0) {
            char text[64];
            snprintf(text, sizeof(text), "the least that would do is %zu", least);
            options.arena_budget = least - 1;
            tarsia_session *session = NULL;
            ASSERT_FAILS(tarsia_session_create(model, &options, &session, &error),
                         TARSIA_OUT_OF_MEMORY, text);
        }
        tarsia_model_close(model);
    }
}

// With a kept tensor in the middle of what would be fused.
static void any_tensor_can_be_kept(void **state) {
    (void)state;
    size_t virtual_count = 0;
    for (uint64_t seed = 0; tries_seed(seed, MODELS / 3, virtual_count > 3); seed++) {
        struct random random = {seed};
        tarsia_model *model = random_tall_model(seed, NULL);
        tarsia_options options = {.threads = 2, .memory = TARSIA_MEMORY_MIN};
        struct trial all = trial_keeping_all(model, (tarsia_options){.fusion = TARSIA_FUSION_NONE});
        struct trial plain = trial_prepare(model, options, GUARD_AFTER);
        const int32_t last = (int32_t)tarsia_program_step_count(all.program) - 1;
        const int32_t kept =
            last < 0 ? 0 : output_of(all.program, (size_t)random_between(&random, 0, last));
        virtual_count +=
            tarsia_program_tensor_storage(plain.program, kept) == TARSIA_STORAGE_VIRTUAL;
        options.kept_tensors = (tarsia_id_list){&kept, 1};
        struct trial keeping = trial_of(model, options);
        assert_true(values_agree(tarsia_graph_tensor(tarsia_program_graph(all.program), kept),
                                 tarsia_session_tensor_data(keeping.session, kept),
                                 tarsia_session_tensor_data(all.session, kept), 0));
        assert_true(trials_agree(&keeping, &all, 0));
        trial_release(&keeping);
        trial_release(&plain);
        trial_release(&all);
        tarsia_model_close(model);
    }
    assert_true(virtual_count > 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_setting_changes_a_result),
        cmocka_unit_test(a_refusal_names_the_least_budget),
        cmocka_unit_test(any_tensor_can_be_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
