// Results must not depend on where nodes are placed, on the executor, or on who is late.
#include <inttypes.h>
#include <stdatomic.h>

#include "base/compiler.h"
#include "base/platform.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random_layers.h"
#include "support/random_model.h"
#include "support/scatter.h"
#include "support/trial.h"

enum {
    MODELS = 60,
    MOST_STEPS = 2048,
    LONGEST_DELAY_NANOSECONDS = 200 * 1000,
};

static const tarsia_executor executors[] = {TARSIA_EXECUTOR_LINEAR, TARSIA_EXECUTOR_DATAFLOW,
                                            TARSIA_EXECUTOR_PARALLEL};

// ---- Random graphs ----

// Its atomics are relaxed, so that they hide no race from ThreadSanitizer.
struct delayer {
    uint64_t seed;
    atomic_int running;
    atomic_int most_running;
    atomic_int events;
};

static void delay(void *context, const tarsia_step_event *event) {
    struct delayer *delayer = context;
    struct random random = {delayer->seed * MOST_STEPS + event->step * 2 + event->has_ended};
    atomic_fetch_add_explicit(&delayer->events, 1, memory_order_relaxed);
    if (random_chance(&random, 3)) {
        const int others = atomic_fetch_add_explicit(&delayer->running, 1, memory_order_relaxed);
        atomic_fetch_or_explicit(&delayer->most_running, others, memory_order_relaxed);
        sleep_nanoseconds((uint64_t)random_between(&random, 1, LONGEST_DELAY_NANOSECONDS));
        atomic_fetch_sub_explicit(&delayer->running, 1, memory_order_relaxed);
    }
}

static tarsia_model *some_model(uint64_t seed) {
    return seed % 2 == 0 ? random_branching_model(seed, NULL) : random_model(seed, NULL);
}

static tarsia_options some_options(struct random *random) {
    const bool has_budget = random_chance(random, 4);
    return (tarsia_options){
        .threads = random_between(random, 1, 4),
        .memory = has_budget ? TARSIA_MEMORY_BUDGET : TARSIA_MEMORY_FAST,
        .arena_budget = has_budget ? INT32_MAX : 0,
        .form.layout = random_chance(random, 3) ? TARSIA_LAYOUT_NCHW : TARSIA_LAYOUT_NHWC,
    };
}

// Each executor runs with delays and without, since an observer makes a device finish each step.
// Tells whether two steps were ever seen at once.
static bool try_executors(tarsia_model *model, tarsia_options options, const struct trial *expected,
                          float tolerance, uint64_t seed) {
    bool has_overlapped = false;
    for (size_t index = 0; index < 2 * COUNT_OF(executors); index++) {
        struct delayer delayer = {.seed = seed};
        const tarsia_observer observer = {delay, .context = &delayer};
        options.executor = executors[index / 2];
        options.observer = index % 2 == 0 ? &observer : NULL;
        struct trial trial = trial_of(model, options);
        delayer.seed++;
        trial_run(&trial);
        if (!trials_agree(&trial, expected, tolerance)) {
            fail_msg("seed %" PRIu64 ", %s", seed, tarsia_executor_name(options.executor));
        }
        const size_t steps = tarsia_program_step_count(trial.program);
        assert_int_equal(delayer.events, options.observer != NULL ? 4 * steps : 0);
        assert_true(delayer.most_running == 0 || options.executor == TARSIA_EXECUTOR_PARALLEL);
        has_overlapped |= delayer.most_running != 0;
        trial_release(&trial);
    }
    return has_overlapped;
}

// The mocks compute as the reference does, so not a bit may differ.
static void any_placement_gives_the_references_results(void **state) {
    (void)state;
    size_t overlapped = 0;
    size_t fused = 0;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        struct random random = {seed};
        struct scatter scatter;
        tarsia_model *model = some_model(seed);
        tarsia_options options = some_options(&random);
        options.backends = "reference";
        struct trial reference = trial_of(model, options);
        scatter_nodes(&scatter, model, "reference", &random);
        options.placement = &scatter.placement;
        overlapped += try_executors(model, options, &reference, 0, seed);
        for (size_t index = 0; index < MOCK_COUNT; index++) {
            assert_int_equal(scatter.mocks[index].live_objects, 0);
            fused += scatter.mocks[index].fused_groups;
        }
        trial_release(&reference);
        tarsia_model_close(model);
    }
    assert_true(overlapped > 0 && fused > 0);
}

// The CPU rounds integers its own way, so those are compared with the plainest run of the split.
static void the_cpu_shares_a_graph_with_devices(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        struct random random = {seed};
        struct scatter scatter;
        tarsia_model *model = some_model(seed);
        tarsia_options options = some_options(&random);
        scatter_nodes(&scatter, model, "cpu", &random);
        options.placement = &scatter.placement;
        const bool is_float = seed % 3 == 0;
        const tarsia_options plainest = {.threads = 1,
                                         .backends = is_float ? "reference" : "cpu",
                                         .form = options.form,
                                         .placement = is_float ? NULL : options.placement};
        struct trial expected = trial_of(model, plainest);
        try_executors(model, options, &expected, 1e-3F, seed);
        trial_release(&expected);
        tarsia_model_close(model);
    }
}

static void parallel_branches_change_no_bit(void **state) {
    (void)state;
    size_t overlapped = 0;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        struct random random = {seed};
        tarsia_model *model =
            seed % 4 == 0 ? random_tall_model(seed, NULL) : random_branching_model(seed, NULL);
        tarsia_options options = some_options(&random);
        struct trial linear = trial_of(model, options);
        options.threads = random_between(&random, 2, 5);
        overlapped += try_executors(model, options, &linear, 0, seed);
        trial_release(&linear);
        tarsia_model_close(model);
    }
    assert_true(overlapped > 0);
}

static void kept_tensors_come_back_from_devices(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS) / 3; seed++) {
        struct random random = {seed};
        struct scatter scatter;
        tarsia_model *model = some_model(seed);
        const tarsia_graph *graph = tarsia_model_graph(model);
        tarsia_options options = {3, "reference", .executor = executors[seed / 3 % 3]};
        struct trial reference = trial_keeping_all(model, options);
        scatter_nodes(&scatter, model, "reference", &random);
        options.placement = &scatter.placement;
        struct trial placed = trial_keeping_all(model, options);
        for (int32_t id = 0; tarsia_graph_tensor(graph, id) != NULL; id++) {
            const void *expected = tarsia_session_tensor_data(reference.session, id);
            const void *found = tarsia_session_tensor_data(placed.session, id);
            assert_true((found == NULL) == (expected == NULL));
            assert_true(found == NULL || values_agree(tarsia_session_tensor(reference.session, id),
                                                      found, expected, 0));
        }
        trial_release(&placed);
        trial_release(&reference);
        tarsia_model_close(model);
    }
}

// ---- Memory ----

static tarsia_status plan_arena(tarsia_model *model, tarsia_options options, size_t *bytes,
                                tarsia_error *error) {
    tarsia_program *program = NULL;
    const tarsia_status status = tarsia_program_compile(model, &options, &program, error);
    *bytes = status == TARSIA_OK ? tarsia_program_memory(program)->arena_bytes : 0;
    tarsia_program_destroy(program);
    return status;
}

static size_t arena_of_summed_branches(size_t count) {
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(16, 16), NULL);
    int32_t sum = input;
    for (size_t branch = 0; branch < count; branch++) {
        const int32_t product = sketch_apply(graph, "batch_matmul", IDS(input, input));
        sum = sketch_apply(graph, "add", IDS(sum, sketch_apply(graph, "softmax", IDS(product))));
    }
    tarsia_model *model = sketch_model(graph, IDS(input), IDS(sum));
    size_t bytes = 0;
    ASSERT_OK(plan_arena(model,
                         (tarsia_options){3, "reference", .executor = TARSIA_EXECUTOR_PARALLEL},
                         &bytes, &error));
    tarsia_model_close(model);
    return bytes;
}

static void the_arena_does_not_grow_with_the_width_of_a_graph(void **state) {
    (void)state;
    assert_in_range(arena_of_summed_branches(500), 1, 2 * arena_of_summed_branches(50));
}

static void no_executor_raises_the_least_arena(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS) / 3; seed++) {
        tarsia_model *model = random_branching_model(seed, NULL);
        tarsia_options options = {.threads = 2, .memory = TARSIA_MEMORY_MIN};
        size_t least = 0;
        size_t found = 0;
        ASSERT_OK(plan_arena(model, options, &least, &error));
        options.executor = TARSIA_EXECUTOR_PARALLEL;
        ASSERT_OK(plan_arena(model, options, &found, &error));
        assert_int_equal(found, least);
        options.memory = TARSIA_MEMORY_BUDGET;
        options.arena_budget = least;
        ASSERT_OK(plan_arena(model, options, &found, &error));
        assert_in_range(found, 0, least);
        tarsia_model_close(model);
    }
}

// ---- Two branches: node 0 is one, nodes 1 and 2 are the other, and node 3 joins them ----

static tarsia_model *forked_model(const tarsia_allocator *allocator) {
    tarsia_graph *graph = sketch_graph(allocator);
    const int32_t input = sketch_floats(graph, SHAPE(64, 64), NULL);
    const int32_t left = sketch_apply(graph, "softmax", IDS(input));
    const int32_t middle = sketch_apply(graph, "log_softmax", IDS(input));
    const int32_t right = sketch_apply(graph, "softmax", IDS(middle));
    return sketch_model(graph, IDS(input),
                        IDS(sketch_apply(graph, "batch_matmul", IDS(left, right))));
}

struct meeting {
    const tarsia_program *program;
    atomic_int arrivals;
    atomic_int met;
};

// Nodes 0 and 1 each wait for the other to start, which in turn they never would.
static void meet(void *context, const tarsia_step_event *event) {
    // Whatever thread calls the caller's code has the stack that such code expects.
    volatile unsigned char deep[1 << 20];
    for (size_t place = sizeof(deep); place > 0; place -= 1024) {
        deep[place - 1] = 0;
    }
    struct meeting *meeting = context;
    if (event->has_ended || tarsia_program_step(meeting->program, event->step)->node > 1) {
        return;
    }
    meeting->arrivals++;
    const uint64_t deadline = platform_nanoseconds() + UINT64_C(60000000000);
    while (meeting->arrivals < 2 && platform_nanoseconds() < deadline) {
        sleep_nanoseconds(LONGEST_DELAY_NANOSECONDS);
    }
    meeting->met += meeting->arrivals == 2;
}

static void branches_and_backends_run_at_once(void **state) {
    (void)state;
    tarsia_model *model = forked_model(NULL);
    struct mock_device mock = {.name = "mock"};
    const tarsia_backend backend = mock_backend(&mock);
    const tarsia_placement placement = {&(tarsia_placement_rule){"mock", NULL, 0, 0}, 1,
                                        .custom_backends = &backend, .custom_backend_count = 1};
    const tarsia_options choices[] = {{2, .backends = "reference"}, {1, .placement = &placement}};
    for (size_t index = 0; index < COUNT_OF(choices); index++) {
        struct meeting meeting = {0};
        tarsia_options options = choices[index];
        options.executor = TARSIA_EXECUTOR_PARALLEL;
        options.observer = &(tarsia_observer){meet, .context = &meeting};
        struct trial trial = trial_prepare(model, options, GUARD_AFTER);
        meeting.program = trial.program;
        trial_run(&trial);
        assert_int_equal(meeting.met, 2);
        trial_release(&trial);
    }
    tarsia_model_close(model);
}

struct witness {
    struct mock_device *mock;
    size_t downloads; // when the host's branch ran
};

static tarsia_status infer_copy(const tarsia_custom_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    (void)error;
    shapes[0] = tarsia_custom_input(call, 0).tensor->shape;
    return TARSIA_OK;
}

static tarsia_status run_witness(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    struct witness *witness = call->context;
    const tarsia_operand output = tarsia_custom_output(call, 0);
    assert_int_equal(witness->mock->calls[MOCK_RUN], 1);
    witness->downloads = witness->mock->calls[MOCK_DOWNLOAD];
    memset(output.data, 0, tarsia_tensor_bytes(output.tensor));
    return TARSIA_OK;
}

static void dataflow_works_while_a_device_is_busy(void **state) {
    (void)state;
    for (size_t index = 0; index < 2; index++) {
        struct mock_device mock = {"mock", .only_operator = "softmax"};
        struct witness witness = {.mock = &mock};
        const tarsia_custom_operator custom = {"witness",           &witness,          1, 1, 1,
                                               .infer = infer_copy, .run = run_witness};
        tarsia_graph *graph = sketch_graph(NULL);
        ASSERT_OK(tarsia_graph_add_operator(graph, &custom, &error));
        const int32_t input = sketch_floats(graph, SHAPE(4, 4), NULL);
        const int32_t left = sketch_apply(graph, "softmax", IDS(input));
        const int32_t right = sketch_apply(graph, "witness", IDS(input));
        tarsia_model *model = sketch_model(graph, IDS(input), IDS(left, right));
        const tarsia_backend backend = mock_backend(&mock);
        const tarsia_placement placement = {.custom_backends = &backend, .custom_backend_count = 1};
        struct trial trial = trial_of(model, (tarsia_options){1, "mock", .placement = &placement,
                                                              .executor = executors[index]});
        assert_int_equal(witness.downloads, executors[index] == TARSIA_EXECUTOR_LINEAR);
        trial_release(&trial);
        tarsia_model_close(model);
    }
}

static void cancel_at_once(void *context, const tarsia_step_event *event) {
    (void)event;
    tarsia_session *const *victim = context;
    if (*victim != NULL) {
        tarsia_session_cancel(*victim);
    }
}

static void a_run_that_fails_or_is_cancelled_leaves_the_session_usable(void **state) {
    (void)state;
    static const enum mock_call calls[] = {MOCK_UPLOAD, MOCK_RUN, MOCK_FINISH, MOCK_DOWNLOAD};
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    tarsia_model *model = forked_model(&allocator);
    struct trial reference = trial_of(model, (tarsia_options){.backends = "reference"});
    for (size_t index = 0; index < 2 * COUNT_OF(executors); index++) {
        struct mock_device mock = {"mock", .only_operator = "softmax",
                                   .failure = TARSIA_SYSTEM_ERROR};
        const tarsia_backend backend = mock_backend(&mock);
        const tarsia_placement placement = {.custom_backends = &backend, .custom_backend_count = 1};
        tarsia_session *victim = NULL;
        const tarsia_observer observer = {index % 2 == 0 ? cancel_at_once : NULL,
                                          .context = &victim};
        struct trial trial =
            trial_prepare(model,
                          (tarsia_options){2, "mock,reference", .placement = &placement, &observer,
                                           executors[index / 2]},
                          GUARD_AFTER);
        const size_t allocator_calls = counts.calls;
        for (size_t call = 0; call < COUNT_OF(calls); call++) {
            mock.failing_call = calls[call];
            ASSERT_FAILS(tarsia_session_run(trial.session, &error), TARSIA_SYSTEM_ERROR,
                         "backend 'mock': call");
        }
        mock.failing_call = MOCK_NOTHING;
        if (observer.step != NULL) {
            victim = trial.session;
            ASSERT_FAILS(tarsia_session_run(trial.session, &error), TARSIA_CANCELLED, "cancelled");
            victim = NULL;
        }
        trial_run(&trial);
        assert_true(trials_agree(&trial, &reference, 0));
        assert_int_equal(counts.calls, allocator_calls);
        trial_release(&trial);
    }
    trial_release(&reference);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_placement_gives_the_references_results),
        cmocka_unit_test(the_cpu_shares_a_graph_with_devices),
        cmocka_unit_test(parallel_branches_change_no_bit),
        cmocka_unit_test(kept_tensors_come_back_from_devices),
        cmocka_unit_test(the_arena_does_not_grow_with_the_width_of_a_graph),
        cmocka_unit_test(no_executor_raises_the_least_arena),
        cmocka_unit_test(branches_and_backends_run_at_once),
        cmocka_unit_test(dataflow_works_while_a_device_is_busy),
        cmocka_unit_test(a_run_that_fails_or_is_cancelled_leaves_the_session_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
