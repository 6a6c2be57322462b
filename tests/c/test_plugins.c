// Opening plug-ins, placing nodes on them by hand, and what stands at the borders.
#include <stdio.h>
#include <stdlib.h>

#include "base/block_allocator.h"
#include "base/compiler.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/mock_device.h"
#include "support/random_model.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    MOCK_COUNT = 3,
    TEXT_BYTES = 1024,
};

struct bench {
    struct mock_device mocks[MOCK_COUNT];
    tarsia_backend backends[MOCK_COUNT];
    tarsia_placement placement;
    tarsia_observer observer;
    char notes[TEXT_BYTES];
    tarsia_model *model;
};

static void append(char *text, const char *separator, const char *word) {
    const size_t length = strlen(text);
    (void)snprintf(text + length, TEXT_BYTES - length, "%s%s", length == 0 ? "" : separator, word);
}

static void keep_note(void *context, const char *text) {
    append(context, "\n", text);
}

// Nodes 0 to 3 of a chain, on an image.
static tarsia_model *chain_model(const tarsia_allocator *allocator) {
    static const char *const names[] = {"softmax", "tanh", "softmax", "abs"};
    tarsia_graph *graph = sketch_graph(allocator);
    const int32_t input = sketch_floats(graph, SHAPE(2, 3, 4, 5), NULL);
    int32_t end = input;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        end = sketch_apply(graph, names[index], IDS(end));
    }
    return sketch_model(graph, IDS(input), IDS(end));
}

static int set_up(void **state) {
    struct bench *bench = checked_allocate(sizeof(*bench));
    *bench = (struct bench){
        .mocks = {{.name = "a"},
                  {"b", .is_channels_first = true},
                  {"c", .is_channels_first = true}},
        .placement = {.custom_backends = bench->backends, .custom_backend_count = MOCK_COUNT},
        .observer = {.note = keep_note, .context = bench->notes},
        .model = chain_model(NULL),
    };
    for (size_t index = 0; index < MOCK_COUNT; index++) {
        bench->backends[index] = mock_backend(&bench->mocks[index]);
    }
    *state = bench;
    return 0;
}

static int tear_down(void **state) {
    struct bench *bench = *state;
    int live_objects = 0;
    for (size_t index = 0; index < MOCK_COUNT; index++) {
        live_objects |= bench->mocks[index].live_objects;
    }
    tarsia_model_close(bench->model);
    free(bench);
    return live_objects;
}

static tarsia_options options_of(struct bench *bench, const char *backends) {
    return (tarsia_options){1, backends, .placement = &bench->placement, &bench->observer};
}

#define RULES(bench, ...)                                                                          \
    const tarsia_placement_rule rules[] = {__VA_ARGS__};                                           \
    (bench)->placement.rules = rules;                                                              \
    (bench)->placement.rule_count = COUNT_OF(rules)

// The steps are written as "softmax@a", and must also give the reference's results.
static void expect_steps(const struct bench *bench, tarsia_options options, const char *expected) {
    struct trial trial = trial_of(bench->model, options);
    struct trial reference =
        trial_of(bench->model, (tarsia_options){.backends = "reference", .form = options.form});
    char found[TEXT_BYTES] = "";
    for (size_t index = 0; index < tarsia_program_step_count(trial.program); index++) {
        const tarsia_step *step = tarsia_program_step(trial.program, index);
        for (size_t link = 0; link < step->nodes.count; link++) {
            const tarsia_graph *graph = tarsia_program_graph(trial.program);
            append(found, link == 0 ? " " : "+",
                   tarsia_graph_node(graph, step->nodes.ids[link])->operator_name);
        }
        if (strlen(step->backend) == 1) {
            append(found, "@", step->backend);
        }
    }
    assert_string_equal(found, expected);
    assert_true(trials_agree(&trial, &reference, 1e-5F));
    trial_release(&reference);
    trial_release(&trial);
}

static void expect_refusal(const struct bench *bench, tarsia_options options, tarsia_status status,
                           const char *text) {
    tarsia_session *session = NULL;
    ASSERT_FAILS(tarsia_session_create(bench->model, &options, &session, &error), status, text);
    assert_null(session);
}

// ---- Placing ----

static void the_first_backend_that_can_takes_a_node(void **state) {
    struct bench *bench = *state;
    expect_steps(bench, options_of(bench, "a"),
                 "upload@a softmax@a tanh@a softmax@a abs@a download@a");
    expect_steps(bench, options_of(bench, "cpu,a"), "softmax+tanh softmax+abs");
    bench->mocks[0].fuses = true;
    expect_steps(bench, options_of(bench, "a"), "upload@a softmax+tanh@a softmax+abs@a download@a");
    bench->mocks[0].only_operator = "tanh";
    expect_steps(bench, options_of(bench, "a"), "softmax upload@a tanh@a download@a softmax+abs");
    assert_string_equal(bench->notes, "");
}

static void a_node_overrides_an_operator_which_overrides_the_order(void **state) {
    struct bench *bench = *state;
    RULES(bench, {"a", NULL, 2, 3}, {"reference", .operator_name = "softmax"}, {"cpu", NULL, 3, 3});
    expect_steps(bench, options_of(bench, "a"), "softmax upload@a tanh@a softmax@a download@a abs");
    expect_steps(bench, options_of(bench, "cpu"), "softmax tanh upload@a softmax@a download@a abs");
}

static void a_rule_that_cannot_be_followed_is_noted_once(void **state) {
    struct bench *bench = *state;
    bench->mocks[0].only_operator = "abs";
    RULES(bench, {"a", NULL, 0, 3});
    expect_steps(bench, options_of(bench, NULL), "softmax+tanh softmax upload@a abs@a download@a");
    assert_string_equal(
        bench->notes,
        "backend 'a' cannot run node 0 (softmax); such nodes are placed without the rule");
}

static void permutations_stand_only_at_the_borders(void **state) {
    struct bench *bench = *state;
    expect_steps(bench, options_of(bench, "b"),
                 "transpose upload@b softmax@b tanh@b softmax@b abs@b download@b transpose");
    RULES(bench, {"a", NULL, 2, 3});
    expect_steps(bench, options_of(bench, "b"),
                 "transpose upload@b softmax@b tanh@b download@b transpose upload@a softmax@a "
                 "abs@a download@a");
}

static void permutations_cancel_in_pairs(void **state) {
    struct bench *bench = *state;
    RULES(bench, {"c", NULL, 2, 3}, {"cpu", .operator_name = "transpose"});
    tarsia_options options = options_of(bench, "b");
    options.form.layout = TARSIA_LAYOUT_NCHW;
    expect_steps(bench, options,
                 "upload@b softmax@b tanh@b download@b upload@c softmax@c abs@c download@c");
}

static void a_tensor_crosses_once_and_a_view_not_at_all(void **state) {
    struct bench *bench = *state;
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(6, 4), NULL);
    const int32_t first = sketch_apply(graph, "softmax", IDS(input));
    const int32_t sum = sketch_apply(graph, "add", IDS(first, input));
    const int32_t shape = sketch_integers(graph, SHAPE(2), (const int32_t[]){4, 6});
    const int32_t view = sketch_apply(graph, "reshape", IDS(sum, shape));
    const int32_t last = sketch_apply(graph, "softmax", IDS(view));
    tarsia_model_close(bench->model);
    bench->model = sketch_model(
        graph, IDS(input),
        IDS(last, sketch_apply(graph, "tanh", IDS(first)), sketch_apply(graph, "abs", IDS(first))));
    RULES(bench, {"cpu", NULL, 4, 5});
    struct trial trial = trial_of(bench->model, options_of(bench, "a"));
    assert_int_equal(bench->mocks[0].calls[MOCK_UPLOAD], 1);
    assert_int_equal(bench->mocks[0].calls[MOCK_RUN], 3);
    assert_int_equal(bench->mocks[0].calls[MOCK_DOWNLOAD], 2);
    assert_int_equal(tarsia_program_tensor_storage(trial.program, sum), TARSIA_STORAGE_AUXILIARY);
    assert_int_equal(tarsia_program_tensor_storage(trial.program, view), TARSIA_STORAGE_VIEW);
    trial_release(&trial);
}

// A trainable constant is not folded.
static void a_transposed_constant_is_no_inverse(void **state) {
    struct bench *bench = *state;
    static const float values[] = {1, 2, 3, 4, 5, 6};
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(1, 3, 1, 2), NULL);
    const int32_t weights = sketch_tensor(graph, (tarsia_tensor){.type = TARSIA_FLOAT32,
                                                                 SHAPE(1, 2, 3, 1),
                                                                 .flags = TARSIA_TENSOR_TRAINABLE,
                                                                 .data = values,
                                                                 sizeof(values)});
    const int32_t axes = sketch_integers(graph, SHAPE(4), (const int32_t[]){0, 2, 3, 1});
    const int32_t moved = sketch_apply(graph, "transpose", IDS(weights, axes));
    tarsia_model_close(bench->model);
    bench->model =
        sketch_model(graph, IDS(input), IDS(sketch_apply(graph, "add", IDS(input, moved))));
    bench->mocks[1].only_operator = "add";
    expect_steps(bench, options_of(bench, "b"),
                 "transpose transpose upload@b transpose upload@b add@b download@b transpose");
}

// ---- Memory ----

static void a_plan_states_the_devices_arena_and_allocates_none(void **state) {
    struct bench *bench = *state;
    const tarsia_options options = options_of(bench, "a");
    tarsia_program *program = NULL;
    ASSERT_OK(tarsia_program_compile(bench->model, &options, &program, &error));
    const tarsia_device *device = tarsia_program_device(program, 0);
    assert_null(tarsia_program_device(program, 1));
    assert_string_equal(device->description, "a mock");
    assert_int_equal(device->step_count, 6);
    // An input, an output and the scratch, with the mock's padding and alignment.
    assert_int_equal(device->arena_bytes, 2 * (120 * sizeof(float) + 24) + 104);
    assert_int_equal(tarsia_program_memory(program)->arena_bytes, 0);
    assert_int_equal(bench->mocks[0].calls[MOCK_ALLOCATE] + bench->mocks[0].calls[MOCK_PREPARE], 0);
    tarsia_program_destroy(program);
}

static void only_the_program_in_use_holds_device_memory(void **state) {
    struct bench *bench = *state;
    const tarsia_options options = options_of(bench, "a");
    tarsia_session *session = NULL;
    ASSERT_OK(tarsia_session_create(bench->model, &options, &session, &error));
    for (int32_t turn = 0; turn < 30; turn++) {
        const tarsia_input_shape shape = {.shape = SHAPE(1 + turn % (turn < 9 ? 3 : 11), 2, 2, 4)};
        const tarsia_input_shape other = {.shape = SHAPE(2, 2, 2, 2 + turn % 2)};
        ASSERT_OK(tarsia_session_resize(session, &shape, 1, &error));
        bench->mocks[0].failing_call = turn % 4 < 2 ? MOCK_ALLOCATE : MOCK_PREPARE;
        bench->mocks[0].failure = TARSIA_OUT_OF_MEMORY;
        ASSERT_FAILS(tarsia_session_resize(session, &other, 1, &error), TARSIA_OUT_OF_MEMORY,
                     "'a'");
        bench->mocks[0].failing_call = MOCK_NOTHING;
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_float_equal(*(const float *)tarsia_session_output_data(session, 0), 0.25F, 1e-6F);
        assert_int_equal(bench->mocks[0].live_objects, 3);
    }
    assert_int_equal(bench->mocks[0].calls[MOCK_OPEN], 1);
    tarsia_session_destroy(session);
}

static void a_placed_session_fits_the_stated_block(void **state) {
    struct bench *bench = *state;
    RULES(bench, {"b", .operator_name = "conv_2d"}, {"a", .operator_name = "add"});
    for (uint64_t seed = 0; seed < 12; seed++) {
        tarsia_options options = options_of(bench, NULL);
        options.threads = 2;
        options.executor = (tarsia_executor)(seed / 4);
        tarsia_model *model = random_branching_model(seed, NULL);
        tarsia_program *program = NULL;
        ASSERT_OK(tarsia_program_compile(model, &options, &program, &error));
        const tarsia_memory memory = *tarsia_program_memory(program);
        tarsia_program_destroy(program);
        tarsia_model_close(model);

        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_session *session = NULL;
        model = random_branching_model(seed, &allocator);
        ASSERT_OK(tarsia_session_create(model, &options, &session, &error));
        assert_int_equal(counts.padded_bytes + BLOCK_ALLOCATOR_BYTES,
                         memory.total_bytes - memory.loading_bytes);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
    }
}

static void any_allocation_may_fail(void **state) {
    struct bench *bench = *state;
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    RULES(bench, {"b", .operator_name = "conv_2d"}, {"a", .operator_name = "add"});
    tarsia_options options = options_of(bench, NULL);
    options.threads = 2;
    options.executor = TARSIA_EXECUTOR_PARALLEL;
    bench->mocks[1].fuses = true;
    tarsia_status status = TARSIA_OUT_OF_MEMORY;
    for (size_t ahead = 1; status != TARSIA_OK; ahead++) {
        tarsia_session *session = NULL;
        counts.failing_allocation = 0;
        tarsia_model *model = random_branching_model(3, &allocator);
        counts.failing_allocation = counts.allocations + ahead;
        status = tarsia_session_create(model, &options, &session, NULL);
        assert_true(status == TARSIA_OUT_OF_MEMORY || (status == TARSIA_OK && ahead > 20));
        tarsia_session_destroy(session);
        tarsia_model_close(model);
        assert_int_equal(counts.live_bytes, 0);
    }
}

// ---- Opening ----

static void a_missing_device_fails_alone_and_is_passed_over_in_a_list(void **state) {
    struct bench *bench = *state;
    bench->mocks[0].failing_call = MOCK_OPEN;
    bench->mocks[0].failure = TARSIA_UNSUPPORTED;
    RULES(bench, {"a", .operator_name = "abs"});
    expect_refusal(bench, options_of(bench, "a"), TARSIA_UNSUPPORTED, "backend 'a': call 1");
    expect_refusal(bench, options_of(bench, "cpu"), TARSIA_UNSUPPORTED, "backend 'a': call 1");
    assert_string_equal(bench->notes, "");
    expect_steps(bench, options_of(bench, "a,cpu"), "softmax+tanh softmax+abs");
    assert_string_equal(bench->notes,
                        "backend 'a': call 1 was told to fail; the other backends stand in");
    bench->mocks[0].failure = TARSIA_SYSTEM_ERROR;
    expect_refusal(bench, options_of(bench, "b,a,cpu"), TARSIA_SYSTEM_ERROR, "backend 'a'");
}

static void a_failed_allocation_or_compilation_is_named(void **state) {
    struct bench *bench = *state;
    bench->mocks[0].failure = TARSIA_OUT_OF_MEMORY;
    bench->mocks[0].failing_call = MOCK_ALLOCATE;
    expect_refusal(bench, options_of(bench, "a"), TARSIA_OUT_OF_MEMORY,
                   "arena of 1112 bytes: backend 'a': call 3");
    bench->mocks[0].failing_call = MOCK_PREPARE;
    expect_refusal(bench, options_of(bench, "a"), TARSIA_OUT_OF_MEMORY, "backend 'a': call 2");
}

static void a_faulty_table_is_refused(void **state) {
    struct bench *bench = *state;
    const tarsia_backend sound = bench->backends[0];
    const tarsia_options options = options_of(bench, "a");
    bench->backends[0].version++;
    expect_refusal(bench, options, TARSIA_INVALID_ARGUMENT,
                   "version 1 of the interface, found version 2");
    bench->backends[0] = sound;
    bench->backends[0].run = NULL;
    expect_refusal(bench, options, TARSIA_INVALID_ARGUMENT, "run is NULL");
    bench->backends[0] = sound;
    bench->backends[0].download = NULL;
    expect_refusal(bench, options, TARSIA_INVALID_ARGUMENT, "all or none");
    bench->backends[0] = sound;
    bench->backends[0].name = "a\"";
    expect_refusal(bench, options, TARSIA_INVALID_ARGUMENT, "expected a name");
}

static void each_plug_in_gets_its_own_settings(void **state) {
    struct bench *bench = *state;
    const tarsia_backend_setting settings[] = {{"b.mode", "quick"}, {"a.level", "3"}};
    bench->placement.settings = settings;
    bench->placement.setting_count = COUNT_OF(settings);
    expect_steps(bench, options_of(bench, "cpu,a,b"), "softmax+tanh softmax+abs");
    assert_string_equal(bench->notes, "backend 'a': level=3\nbackend 'b': mode=quick");
    expect_refusal(bench, options_of(bench, "a"), TARSIA_INVALID_ARGUMENT, "found 'b.mode'");
}

static void wrong_options_are_refused(void **state) {
    struct bench *bench = *state;
    static const struct {
        tarsia_placement_rule rule;
        const char *text;
    } cases[] = {
        {{"a", "conv", 0, 0}, "found 'conv'"},   {{"a", NULL, 0, 4}, "4 nodes to place"},
        {{"a", NULL, -1, 0}, "found -1 to 0"},   {{"a", NULL, 2, 1}, "found 2 to 1"},
        {{NULL, NULL, 0, 0}, "backend is NULL"}, {{"", NULL, 0, 0}, "an empty name"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        bench->placement.rules = &cases[index].rule;
        bench->placement.rule_count = 1;
        expect_refusal(bench, options_of(bench, "b"), TARSIA_INVALID_ARGUMENT, cases[index].text);
    }
    expect_refusal(bench, (tarsia_options){.executor = (tarsia_executor)3}, TARSIA_INVALID_ARGUMENT,
                   "tarsia_executor");
}

#define BENCH_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(the_first_backend_that_can_takes_a_node),
        BENCH_TEST(a_node_overrides_an_operator_which_overrides_the_order),
        BENCH_TEST(a_rule_that_cannot_be_followed_is_noted_once),
        BENCH_TEST(permutations_stand_only_at_the_borders),
        BENCH_TEST(permutations_cancel_in_pairs),
        BENCH_TEST(a_tensor_crosses_once_and_a_view_not_at_all),
        BENCH_TEST(a_transposed_constant_is_no_inverse),
        BENCH_TEST(a_plan_states_the_devices_arena_and_allocates_none),
        BENCH_TEST(only_the_program_in_use_holds_device_memory),
        BENCH_TEST(a_placed_session_fits_the_stated_block),
        BENCH_TEST(any_allocation_may_fail),
        BENCH_TEST(a_missing_device_fails_alone_and_is_passed_over_in_a_list),
        BENCH_TEST(a_failed_allocation_or_compilation_is_named),
        BENCH_TEST(a_faulty_table_is_refused),
        BENCH_TEST(each_plug_in_gets_its_own_settings),
        BENCH_TEST(wrong_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
