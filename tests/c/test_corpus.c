// Real models, with the file, the inputs, the outputs and the arena all ending at guard pages, with
// no allocation and little stack during a run, and with the same results under every memory goal.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/platform.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/stack_gauge.h"
#include "support/trial.h"

static const size_t most_stack_bytes = (size_t)16 * 1024;

static struct guarded read_guarded(const char *path) {
    struct mapped_file file;
    ASSERT_OK(platform_map_file(path, &file, &error));
    const struct guarded copy = guarded_make(file.size, GUARD_AFTER);
    memcpy(copy.data, file.bytes, file.size);
    guarded_make_read_only(&copy);
    platform_unmap_file(&file);
    return copy;
}

static bool is_worth_running(const tarsia_model *model, uint64_t limit) {
    tarsia_program *program = NULL;
    if (tarsia_program_compile(model, NULL, &program, NULL) != TARSIA_OK) {
        return false;
    }
    uint64_t macs = 0;
    for (size_t step = 0; step < tarsia_program_step_count(program); step++) {
        macs += tarsia_program_step(program, step)->macs;
    }
    // With a pool, a run does allocate, and its outputs cannot be bound.
    const bool uses_pool = tarsia_program_memory(program)->uses_pool;
    tarsia_program_destroy(program);
    return macs <= limit && !uses_pool;
}

static void run_trial(const void *trial) {
    trial_run(trial);
}

static void compare_goals(const char *path, tarsia_model *model,
                          const struct allocation_counts *counts) {
    static const tarsia_options settings[] = {
        {.threads = 1},
        {.threads = 2},
        {.threads = 1, .memory = TARSIA_MEMORY_MIN},
        {.threads = 3, .memory = TARSIA_MEMORY_MIN},
    };
    struct trial unfused = trial_of(model, (tarsia_options){.fusion = TARSIA_FUSION_NONE});
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        struct trial trial =
            trial_prepare(model, settings[index], index % 2 == 0 ? GUARD_AFTER : GUARD_BEFORE);
        const size_t calls = counts->calls;
        assert_in_range(stack_used_by(run_trial, &trial), 0, most_stack_bytes);
        assert_int_equal(counts->calls, calls);
        if (!trials_agree(&trial, &unfused, 0)) {
            fail_msg("%s, setting %zu", path, index);
        }
        trial_release(&trial);
    }
    trial_release(&unfused);
}

static bool run_guarded(const char *path, uint64_t macs_limit) {
    struct guarded file = read_guarded(path);
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    const tarsia_model_options options = {.allocator = &allocator};
    tarsia_model *model = NULL;
    const bool runs =
        tarsia_model_open_buffer(file.data, file.bytes, &options, &model, NULL) == TARSIA_OK &&
        is_worth_running(model, macs_limit);
    if (runs) {
        compare_goals(path, model, &counts);
    }
    tarsia_model_close(model);
    assert_int_equal(counts.live_bytes, 0);
    guarded_release(&file);
    return runs;
}

static void the_example_stays_inside_its_memory(void **state) {
    (void)state;
    assert_true(run_guarded(PROJECT_FOLDER "/examples/fashion-mnist/model.tflite", MOST_MACS));
}

// Gives how many were run.
static size_t run_all(const char *pattern, uint64_t macs_limit) {
    glob_t paths = {0};
    if (glob(pattern, 0, NULL, &paths) != 0) {
        skip_without(pattern);
    }
    size_t count = 0;
    for (size_t index = 0; index < paths.gl_pathc; index++) {
        count += run_guarded(paths.gl_pathv[index], macs_limit);
    }
    print_message("ran %zu of %zu models\n", count, paths.gl_pathc);
    globfree(&paths);
    return count;
}

static void corpus_models_stay_inside_their_memory(void **state) {
    (void)state;
    // The corpus's share of the speed set.
    assert_true(run_all(PROJECT_FOLDER "/../shared/corpus/models/*/*.tflite", MOST_MACS) >= 10);
}

static void zoo_models_stay_inside_their_memory(void **state) {
    (void)state;
    const char *folder = getenv("TARSIA_ZOO");
    if (folder == NULL) {
        skip();
    }
    char pattern[1024];
    snprintf(pattern, sizeof(pattern), "%s/*.tflite", folder);
    assert_true(run_all(pattern, UINT64_MAX) > 0);
}

static void use_much_stack(const void *argument) {
    (void)argument;
    volatile unsigned char bytes[20 * 1024];
    for (size_t index = 0; index < sizeof(bytes); index++) {
        bytes[index] = 0;
    }
}

static void the_gauge_sees_a_deep_stack(void **state) {
    (void)state;
    if (IS_SANITIZED) {
        skip();
    }
    assert_true(stack_used_by(use_much_stack, NULL) > most_stack_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_stays_inside_its_memory),
        cmocka_unit_test(corpus_models_stay_inside_their_memory),
        cmocka_unit_test(zoo_models_stay_inside_their_memory),
        cmocka_unit_test(the_gauge_sees_a_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
