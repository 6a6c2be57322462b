// A model's memory_limit, checked against what its allocator really gives.
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "support/check.h"
#include "support/guarded.h"
#include "tarsia/tarsia.h"

enum {
    LIMITS_TRIED = 40
};

static const char *const example_path = PROJECT_FOLDER "/examples/fashion-mnist/model.tflite";
static const tarsia_options one_thread = {.threads = 1};

struct gauge {
    size_t held_bytes;
    size_t peak_bytes;
};

static void *allocate(void *context, size_t bytes, size_t alignment) {
    struct gauge *gauge = context;
    gauge->held_bytes += bytes;
    gauge->peak_bytes = max_size(gauge->peak_bytes, gauge->held_bytes);
    return aligned_alloc(alignment, round_up(bytes, alignment));
}

static void release(void *context, void *pointer, size_t bytes) {
    struct gauge *gauge = context;
    gauge->held_bytes -= bytes;
    free(pointer);
}

typedef tarsia_status use_function(tarsia_model *model, tarsia_error *error);

static tarsia_status run_once(tarsia_model *model, tarsia_error *error) {
    tarsia_session *session = NULL;
    tarsia_status status = tarsia_session_create(model, &one_thread, &session, error);
    if (status == TARSIA_OK) {
        status = tarsia_session_run(session, error);
    }
    tarsia_session_destroy(session);
    return status;
}

static tarsia_status make_trainer(tarsia_model *model, tarsia_error *error) {
    const tarsia_train_options options = {.run = one_thread, .batch_size = 2, .classes = 3};
    tarsia_trainer *trainer = NULL;
    const tarsia_status status = tarsia_trainer_create(model, &options, &trainer, error);
    tarsia_trainer_destroy(trainer);
    return status;
}

static tarsia_status use_under(size_t limit, const tarsia_allocator *allocator, use_function *use,
                               tarsia_error *error) {
    const tarsia_model_options options = {.allocator = allocator, .memory_limit = limit};
    tarsia_model *model = NULL;
    tarsia_status status = tarsia_model_open_file(example_path, &options, &model, error);
    if (status == TARSIA_OK) {
        status = use(model, error);
    }
    tarsia_model_close(model);
    return status;
}

static void check_limits_up_to_the_peak(use_function *use) {
    struct gauge gauge = {0};
    const tarsia_allocator allocator = {allocate, release, &gauge};
    ASSERT_OK(use_under(SIZE_MAX, &allocator, use, &error));
    const size_t peak = gauge.peak_bytes;
    ASSERT_OK(use_under(peak, &allocator, use, &error));
    // Closer together at the low end, where opening and compiling fail.
    for (size_t limit = peak - 1, tries = 0; tries < LIMITS_TRIED && limit > 64; tries++) {
        char phrase[64];
        snprintf(phrase, sizeof(phrase), "the memory limit of %zu bytes, found a need", limit);
        gauge.peak_bytes = 0;
        ASSERT_FAILS(use_under(limit, &allocator, use, &error), TARSIA_OUT_OF_MEMORY, phrase);
        assert_in_range(gauge.peak_bytes, 1, limit);
        assert_int_equal(gauge.held_bytes, 0);
        limit -= limit / 5;
    }
}

static void a_session_needs_exactly_its_peak(void **state) {
    (void)state;
    check_limits_up_to_the_peak(run_once);
}

static void a_trainer_needs_exactly_its_peak(void **state) {
    (void)state;
    check_limits_up_to_the_peak(make_trainer);
}

static size_t example_total(void) {
    tarsia_model *model = NULL;
    tarsia_program *program = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, NULL, &model, &error));
    ASSERT_OK(tarsia_program_compile(model, &one_thread, &program, &error));
    const size_t total = tarsia_program_memory(program)->total_bytes;
    tarsia_program_destroy(program);
    tarsia_model_close(model);
    return total;
}

static void sessions_share_the_limit(void **state) {
    (void)state;
    const tarsia_model_options options = {.memory_limit = example_total()};
    tarsia_model *model = NULL;
    tarsia_session *first = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, &options, &model, &error));
    ASSERT_OK(tarsia_session_create(model, &one_thread, &first, &error));
    ASSERT_FAILS(run_once(model, &error), TARSIA_OUT_OF_MEMORY, "the memory limit of");
    ASSERT_OK(tarsia_session_run(first, &error));
    tarsia_session_destroy(first);
    tarsia_model_close(model);
}

// The limiter's own state takes one unit of the block.
static void a_limit_may_lie_over_a_block(void **state) {
    (void)state;
    const size_t total = example_total();
    struct guarded block = guarded_make(total + 64, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, block.bytes, &allocator, &error));
    ASSERT_OK(use_under(total, &allocator, run_once, &error));
    ASSERT_FAILS(use_under(total / 2, &allocator, run_once, &error), TARSIA_OUT_OF_MEMORY,
                 "the memory limit of");
    ASSERT_OK(use_under(total, &allocator, run_once, &error));
    guarded_release(&block);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_needs_exactly_its_peak),
        cmocka_unit_test(a_trainer_needs_exactly_its_peak),
        cmocka_unit_test(sessions_share_the_limit),
        cmocka_unit_test(a_limit_may_lie_over_a_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
