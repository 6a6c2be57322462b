// The promises of tarsia/program.h and tarsia/session.h.
#include <pthread.h>
#include <stdalign.h>
#include <string.h>

#include "base/block_allocator.h"
#include "base/compiler.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random_model.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    MODELS = 30,
    SESSIONS = 4,
};

static const char *const example_path = PROJECT_FOLDER "/examples/fashion-mnist/model.tflite";

static const tarsia_memory *memory_of(const tarsia_session *session) {
    return tarsia_program_memory(tarsia_session_program(session));
}

static tarsia_session *create_session(tarsia_model *model, tarsia_options options) {
    tarsia_session *session = NULL;
    ASSERT_OK(tarsia_session_create(model, &options, &session, &error));
    return session;
}

static void stated_bytes_are_the_allocated_bytes(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_model *model = random_model(seed, &allocator);
        const tarsia_options options = {.threads = (int32_t)(1 + seed % 2),
                                        .profile = seed % 5 == 0};
        tarsia_program *program = NULL;
        ASSERT_OK(tarsia_program_compile(model, &options, &program, &error));
        const tarsia_memory stated = *tarsia_program_memory(program);
        tarsia_program_destroy(program);

        tarsia_session *session = create_session(model, options);
        assert_int_equal(BLOCK_ALLOCATOR_BYTES + counts.padded_bytes,
                         stated.total_bytes - stated.loading_bytes);
        const size_t calls = counts.calls;
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_int_equal(counts.calls, calls);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
        assert_int_equal(counts.live_bytes, 0);
    }
}

static tarsia_status open_and_run(const tarsia_allocator *allocator, tarsia_error *error) {
    const tarsia_model_options model_options = {.allocator = allocator};
    const tarsia_options options = {.threads = 2};
    tarsia_model *model = NULL;
    tarsia_session *session = NULL;
    tarsia_status status = tarsia_model_open_file(example_path, &model_options, &model, error);
    if (status == TARSIA_OK) {
        status = tarsia_session_create(model, &options, &session, error);
    }
    if (status == TARSIA_OK) {
        status = tarsia_session_run(session, error);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    struct allocation_counts untroubled = {0};
    tarsia_allocator allocator = counting_allocator(&untroubled);
    ASSERT_OK(open_and_run(&allocator, &error));
    assert_true(untroubled.allocations > 0);
    for (size_t failing = 1; failing <= untroubled.allocations; failing++) {
        struct allocation_counts counts = {.failing_allocation = failing};
        allocator = counting_allocator(&counts);
        ASSERT_FAILS(open_and_run(&allocator, &error), TARSIA_OUT_OF_MEMORY, "out of memory");
        assert_int_equal(counts.live_bytes, 0);
    }
}

struct visitor {
    pthread_t thread;
    tarsia_model *model;
    const struct trial *expected;
    tarsia_session *session;
    bool agrees;
};

// cmocka's assertions work only on the main thread.
static void *visit(void *argument) {
    struct visitor *visitor = argument;
    const struct guarded *input = &visitor->expected->inputs[0];
    const struct guarded *output = &visitor->expected->outputs[0];
    const tarsia_options options = {.threads = 2};
    if (tarsia_session_create(visitor->model, &options, &visitor->session, NULL) != TARSIA_OK) {
        return NULL;
    }
    memcpy(tarsia_session_input_data(visitor->session, 0), input->data, input->bytes);
    visitor->agrees = true;
    for (int run = 0; run < 10 && visitor->agrees; run++) {
        visitor->agrees = tarsia_session_run(visitor->session, NULL) == TARSIA_OK &&
                          memcmp(tarsia_session_output_data(visitor->session, 0), output->data,
                                 output->bytes) == 0;
    }
    return NULL;
}

static void sessions_share_weights_across_threads(void **state) {
    (void)state;
    tarsia_model *oracle = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, NULL, &oracle, &error));
    struct trial expected = trial_of(oracle, (tarsia_options){.threads = 1});

    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    const tarsia_model_options options = {.allocator = &allocator};
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, &options, &model, &error));
    const size_t model_bytes = counts.live_bytes;
    struct visitor visitors[SESSIONS];
    for (size_t index = 0; index < SESSIONS; index++) {
        visitors[index] = (struct visitor){.model = model, .expected = &expected};
        assert_int_equal(pthread_create(&visitors[index].thread, NULL, visit, &visitors[index]), 0);
    }
    for (size_t index = 0; index < SESSIONS; index++) {
        assert_int_equal(pthread_join(visitors[index].thread, NULL), 0);
        assert_true(visitors[index].agrees);
    }
    const tarsia_memory memory = *memory_of(visitors[0].session);
    for (size_t index = 0; index < SESSIONS; index++) {
        tarsia_session_destroy(visitors[index].session);
    }
    // What stays with the model is one copy.
    assert_in_range(counts.live_bytes - model_bytes, memory.weight_bytes,
                    2 * memory.weight_bytes - 1);
    tarsia_model_close(model);
    trial_release(&expected);
    tarsia_model_close(oracle);
}

static const float ramp[] = {-2, -1, 1, 2};

// Gives relu(x) + x and x * x, through the tensor `*middle`, which is relu(x).
static tarsia_model *small_model(int32_t *middle) {
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(4), NULL);
    *middle = sketch_apply(graph, "relu", IDS(input));
    const int32_t sum = sketch_apply(graph, "add", IDS(*middle, input));
    return sketch_model(graph, IDS(input), IDS(sum, sketch_apply(graph, "mul", IDS(input, input))));
}

static void kept_tensors_are_readable(void **state) {
    (void)state;
    int32_t middle = 0;
    tarsia_model *model = small_model(&middle);
    tarsia_session *plain = create_session(model, (tarsia_options){0});
    tarsia_session *keeping = create_session(model, (tarsia_options){.kept_tensors = IDS(middle)});
    memcpy(tarsia_session_input_data(keeping, 0), ramp, sizeof(ramp));
    ASSERT_OK(tarsia_session_run(keeping, &error));
    const float rectified[] = {0, 0, 1, 2};
    const float sums[] = {-2, -1, 2, 4};
    assert_memory_equal(tarsia_session_tensor_data(keeping, middle), rectified, sizeof(rectified));
    assert_memory_equal(tarsia_session_output_data(keeping, 0), sums, sizeof(sums));
    assert_int_equal(tarsia_program_tensor_storage(tarsia_session_program(keeping), middle),
                     TARSIA_STORAGE_AUXILIARY);
    assert_null(tarsia_session_tensor_data(plain, middle));
    assert_int_equal(memory_of(plain)->arena_bytes, 0);
    tarsia_session_destroy(plain);
    tarsia_session_destroy(keeping);
    tarsia_model_close(model);
}

static void wrong_memory_is_refused(void **state) {
    (void)state;
    int32_t middle = 0;
    tarsia_model *model = small_model(&middle);
    tarsia_session *session = create_session(model, (tarsia_options){.kept_tensors = IDS(middle),
                                                                     .caller_arena = true,
                                                                     .caller_buffers = true});
    alignas(TARSIA_ARENA_ALIGNMENT) unsigned char arena[2 * TARSIA_ARENA_ALIGNMENT];
    const size_t bytes = memory_of(session)->arena_bytes;
    const tarsia_status invalid = TARSIA_INVALID_ARGUMENT;
    ASSERT_FAILS(tarsia_session_run(session, &error), invalid, "found none bound");
    ASSERT_FAILS(tarsia_session_bind_arena(session, arena, bytes - 1, &error), invalid,
                 "at least 64 bytes, found 63");
    ASSERT_FAILS(tarsia_session_bind_arena(session, arena + 8, bytes, &error), invalid, "aligned");
    ASSERT_OK(tarsia_session_bind_arena(session, arena, bytes, &error));
    ASSERT_FAILS(tarsia_session_run(session, &error), invalid, "buffer for input");
    ASSERT_FAILS(tarsia_session_bind_input(session, 0, ramp, 12, &error), invalid,
                 "expected 16 bytes for float32 4, found 12");
    ASSERT_FAILS(tarsia_session_bind_input(session, 1, ramp, 16, &error), invalid, "index 1");
    ASSERT_FAILS(tarsia_session_bind_output(session, 0, arena + 1, 16, &error), invalid, "aligned");
    ASSERT_FAILS(tarsia_session_bind_output(session, 0, NULL, 16, &error), invalid, "NULL");
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

static void wrong_options_are_refused(void **state) {
    (void)state;
    int32_t middle = 0;
    tarsia_model *model = small_model(&middle);
    const struct {
        tarsia_options options;
        const char *text;
    } cases[] = {
        {{.threads = -1}, "-1"},           {{.threads = TARSIA_MAX_THREADS + 1}, "257"},
        {{.isa = "mmx"}, "mmx"},           {{.backends = "cpu,abacus"}, "abacus"},
        {{.signature = "serve"}, "serve"}, {{.kept_tensors = IDS(99)}, "99"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        tarsia_session *session = NULL;
        ASSERT_FAILS(tarsia_session_create(model, &cases[index].options, &session, &error),
                     TARSIA_INVALID_ARGUMENT, cases[index].text);
        assert_null(session);
    }
    tarsia_model_close(model);
}

static void outputs_may_be_inputs_constants_or_repeated(void **state) {
    (void)state;
    const float constants[] = {5, 6, 7, 8};
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(4), NULL);
    const int32_t constant = sketch_floats(graph, SHAPE(4), constants);
    const int32_t sum = sketch_apply(graph, "add", IDS(input, constant));
    const int32_t view = sketch_apply(graph, "squeeze", IDS(input));
    tarsia_model *model = sketch_model(graph, IDS(input), IDS(input, view, constant, sum, sum));
    tarsia_session *session = create_session(model, (tarsia_options){0});
    memcpy(tarsia_session_input_data(session, 0), ramp, sizeof(ramp));
    ASSERT_OK(tarsia_session_run(session, &error));
    const float sums[] = {3, 5, 8, 10};
    const float *expected[] = {ramp, ramp, constants, sums, sums};
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_memory_equal(tarsia_session_output_data(session, index), expected[index],
                            sizeof(ramp));
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

static void state_lasts_and_orderings_decide_who_sees_it(void **state) {
    (void)state;
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(4), NULL);
    const int32_t total = sketch_tensor(
        graph,
        (tarsia_tensor){.type = TARSIA_FLOAT32, .shape = SHAPE(4), .flags = TARSIA_TENSOR_STATE});
    const int32_t after = sketch_apply(graph, "relu", IDS(total));
    const int32_t writer = sketch_node(graph, "add", IDS(total, input), total, NO_ATTRIBUTES);
    const int32_t before = sketch_apply(graph, "relu", IDS(total));
    ASSERT_OK(tarsia_graph_add_ordering(graph, tarsia_graph_tensor_producer(graph, before), writer,
                                        &error));
    ASSERT_OK(tarsia_graph_add_ordering(graph, writer, tarsia_graph_tensor_producer(graph, after),
                                        &error));
    tarsia_model *model = sketch_model(graph, IDS(input), IDS(before, after));
    tarsia_session *session = create_session(model, (tarsia_options){0});
    assert_int_equal(memory_of(session)->state_bytes, sizeof(ramp));
    memcpy(tarsia_session_input_data(session, 0), ramp, sizeof(ramp));
    for (int run = 0; run < 3; run++) {
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_int_equal(((const float *)tarsia_session_output_data(session, 0))[2], run);
        assert_int_equal(((const float *)tarsia_session_output_data(session, 1))[2], run + 1);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

static void a_cell_runs_for_its_state_alone(void **state) {
    (void)state;
    static const float one = 1;
    tarsia_graph *graph = sketch_graph(NULL);
    const int32_t input = sketch_floats(graph, SHAPE(1, 1), NULL);
    const int32_t weight = sketch_floats(graph, SHAPE(1, 1), &one);
    const int32_t bias = sketch_floats(graph, SHAPE(1), &one);
    const int32_t count = sketch_tensor(graph, (tarsia_tensor){.type = TARSIA_FLOAT32,
                                                               .shape = SHAPE(1, 1),
                                                               .flags = TARSIA_TENSOR_STATE});
    const int32_t unread = sketch_apply(graph, "rnn", IDS(input, weight, weight, bias, count));
    const int32_t after = sketch_apply(graph, "relu", IDS(count));
    ASSERT_OK(tarsia_graph_add_ordering(graph, tarsia_graph_tensor_producer(graph, unread),
                                        tarsia_graph_tensor_producer(graph, after), &error));
    tarsia_model *model = sketch_model(graph, IDS(input), IDS(after));
    tarsia_session *session = create_session(model, (tarsia_options){0});
    for (int run = 1; run <= 3; run++) {
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_int_equal(*(const float *)tarsia_session_output_data(session, 0), run);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stated_bytes_are_the_allocated_bytes),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(sessions_share_weights_across_threads),
        cmocka_unit_test(kept_tensors_are_readable),
        cmocka_unit_test(wrong_memory_is_refused),
        cmocka_unit_test(wrong_options_are_refused),
        cmocka_unit_test(outputs_may_be_inputs_constants_or_repeated),
        cmocka_unit_test(state_lasts_and_orderings_decide_who_sees_it),
        cmocka_unit_test(a_cell_runs_for_its_state_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
