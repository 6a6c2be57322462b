// The memory and threads of sessions that resize, loop, and run in the background.
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/sketch.h"

enum {
    WIDTH = 16
};

static int32_t add_input(tarsia_graph *graph, tarsia_type type, tarsia_shape shape) {
    return sketch_tensor(graph, (tarsia_tensor){.type = type, .shape = shape});
}

static int32_t add_product(tarsia_graph *graph, int32_t input) {
    float doubling[WIDTH][WIDTH] = {0};
    for (size_t index = 0; index < WIDTH; index++) {
        doubling[index][index] = 2;
    }
    return sketch_apply(graph, "fully_connected",
                        IDS(input, sketch_floats(graph, SHAPE(WIDTH, WIDTH), doubling[0])));
}

static tarsia_graph *add_subgraph(tarsia_graph *root) {
    tarsia_graph *graph = NULL;
    ASSERT_OK(tarsia_graph_add_subgraph(root, &graph, &error));
    return graph;
}

// Takes a flag and some rows. While the flag is set, doubles the rows and, with `grows`, repeats
// them. With `ends`, the body clears the flag.
static tarsia_model *loop_model(bool grows, bool ends, const tarsia_allocator *allocator) {
    tarsia_graph *graphs[3] = {sketch_graph(allocator)};
    graphs[1] = add_subgraph(graphs[0]);
    graphs[2] = add_subgraph(graphs[0]);
    const int32_t flag = 0;
    const int32_t rows = 1;
    for (size_t index = 0; index < 3; index++) {
        add_input(graphs[index], TARSIA_BOOL, (tarsia_shape){0});
        add_input(graphs[index], TARSIA_FLOAT32, SHAPE(1, WIDTH));
    }
    ASSERT_OK(tarsia_graph_set_interface(graphs[1], IDS(flag, rows), IDS(flag), &error));
    const int32_t cleared =
        sketch_tensor(graphs[2], (tarsia_tensor){.type = TARSIA_BOOL, .data = "", .data_bytes = 1});
    int32_t result = add_product(graphs[2], rows);
    result = grows ? sketch_apply(graphs[2], "concatenation", IDS(result, result)) : result;
    ASSERT_OK(tarsia_graph_set_interface(graphs[2], IDS(flag, rows),
                                         IDS(ends ? cleared : flag, result), &error));

    const int32_t last_flag = add_input(graphs[0], TARSIA_BOOL, (tarsia_shape){0});
    const int32_t last_rows = add_input(graphs[0], TARSIA_FLOAT32, (tarsia_shape){0});
    const tarsia_node loop = {"while", IDS(flag, rows), IDS(last_flag, last_rows)};
    const tarsia_attribute callees[] = {named_integer("condition", 1), named_integer("body", 2)};
    ASSERT_OK(tarsia_graph_add_node(graphs[0], &loop, callees, 2, NULL, &error));
    return sketch_model(graphs[0], IDS(flag, rows), IDS(last_rows));
}

static void set_inputs(tarsia_session *session, bool flag) {
    *(bool *)tarsia_session_input_data(session, 0) = flag;
    *(float *)tarsia_session_input_data(session, 1) = 3;
}

static tarsia_status resize(tarsia_session *session, int32_t rows, tarsia_error *error) {
    const tarsia_input_shape shape = {.index = 1, .shape = SHAPE(rows, WIDTH)};
    return tarsia_session_resize(session, &shape, 1, error);
}

static float first_result(const tarsia_session *session) {
    return *(const float *)tarsia_session_output_data(session, 0);
}

static const tarsia_options one_thread = {.threads = 1};

static void dynamic_runs_soon_stop_allocating(void **state) {
    (void)state;
    for (int grows = 0; grows < 2; grows++) {
        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_model *model = loop_model(grows, true, &allocator);
        tarsia_session *session = NULL;
        ASSERT_OK(tarsia_session_create(model, &one_thread, &session, &error));
        assert_int_equal(tarsia_program_memory(tarsia_session_program(session))->uses_pool, grows);
        set_inputs(session, true);
        for (int run = 0; run < 3; run++) {
            const size_t calls = counts.calls;
            ASSERT_OK(tarsia_session_run(session, &error));
            // The kernels that the first run prepares keep some of the blocks that it used.
            assert_true(run == 1 || (counts.calls != calls) == (grows && run == 0));
            assert_int_equal(tarsia_session_output(session, 0)->shape.dimensions[0], 1 + grows);
            assert_true(first_result(session) == 6);
        }
        assert_int_equal(tarsia_session_pool_usage(session).bytes != 0, grows);
        float buffer[WIDTH];
        assert_int_equal(tarsia_session_bind_output(session, 0, buffer, sizeof(buffer), NULL) !=
                             TARSIA_OK,
                         grows);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
        assert_int_equal(counts.live_bytes, 0);
    }
}

static void resizing_reuses_weights_and_recent_plans(void **state) {
    (void)state;
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    tarsia_model *model = loop_model(false, true, &allocator);
    tarsia_session *session = NULL;
    const size_t model_bytes = counts.live_bytes;
    ASSERT_OK(tarsia_session_create(model, &one_thread, &session, &error));
    tarsia_session_destroy(session);
    const size_t packed_bytes = counts.live_bytes - model_bytes;
    assert_true(packed_bytes > sizeof(float) * WIDTH * WIDTH);

    ASSERT_OK(tarsia_session_create(model, &one_thread, &session, &error));
    const tarsia_program *first = tarsia_session_program(session);
    const void *flag = tarsia_session_input_data(session, 0);
    for (int32_t rows = 2; rows <= 8; rows++) {
        ASSERT_OK(resize(session, rows, &error));
    }
    ASSERT_OK(resize(session, 1, &error));
    assert_ptr_equal(tarsia_session_program(session), first);
    assert_ptr_equal(tarsia_session_input_data(session, 0), flag);
    const size_t bytes_with_eight_plans = counts.live_bytes;
    for (int32_t rows = 60; rows > 0; rows--) {
        ASSERT_OK(resize(session, rows, &error));
        set_inputs(session, true);
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_true(first_result(session) == 6);
    }
    assert_true(counts.live_bytes < bytes_with_eight_plans * 5 / 4);
    tarsia_session_destroy(session);
    assert_int_equal(counts.live_bytes, model_bytes + packed_bytes);
    tarsia_model_close(model);
}

static void any_allocation_of_a_resize_or_run_may_fail(void **state) {
    (void)state;
    bool has_failed = true;
    for (size_t failing = 1; has_failed; failing++) {
        struct allocation_counts counts = {0};
        const tarsia_allocator allocator = counting_allocator(&counts);
        tarsia_model *model = loop_model(true, true, &allocator);
        tarsia_session *session = NULL;
        ASSERT_OK(tarsia_session_create(model, &one_thread, &session, &error));
        set_inputs(session, true);
        counts.failing_allocation = counts.allocations + failing;
        const tarsia_status resized = resize(session, 50, NULL);
        set_inputs(session, true);
        const tarsia_status ran = tarsia_session_run(session, NULL);
        has_failed = resized == TARSIA_OUT_OF_MEMORY || ran == TARSIA_OUT_OF_MEMORY;
        assert_true(has_failed || (resized == TARSIA_OK && ran == TARSIA_OK && failing > 10));
        counts.failing_allocation = 0;
        ASSERT_OK(tarsia_session_run(session, &error));
        assert_int_equal(tarsia_session_output(session, 0)->shape.dimensions[0],
                         resized == TARSIA_OK ? 100 : 2);
        assert_true(first_result(session) == 6);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
        assert_int_equal(counts.live_bytes, 0);
    }
}

static void a_background_run_can_be_awaited_or_cancelled(void **state) {
    (void)state;
    tarsia_model *model = loop_model(false, false, NULL);
    tarsia_session *session = NULL;
    ASSERT_OK(tarsia_session_create(model, &(tarsia_options){.threads = 2}, &session, &error));
    ASSERT_FAILS(tarsia_session_wait(session, &error), TARSIA_INVALID_ARGUMENT, "found none");

    set_inputs(session, true);
    ASSERT_OK(tarsia_session_start(session, &error));
    assert_false(tarsia_session_poll(session, 0.01));
    ASSERT_FAILS(tarsia_session_run(session, &error), TARSIA_INVALID_ARGUMENT, "not waited for");
    ASSERT_FAILS(resize(session, 2, &error), TARSIA_INVALID_ARGUMENT, "not waited for");
    tarsia_session_cancel(session);
    ASSERT_FAILS(tarsia_session_wait(session, &error), TARSIA_CANCELLED, "(while");

    set_inputs(session, false);
    ASSERT_OK(tarsia_session_start(session, &error));
    assert_true(tarsia_session_poll(session, 1e30));
    ASSERT_OK(tarsia_session_wait(session, &error));
    assert_true(first_result(session) == 3);

    // Destroying ends a run that would not end by itself.
    set_inputs(session, true);
    ASSERT_OK(tarsia_session_start(session, &error));
    tarsia_session_destroy(session);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dynamic_runs_soon_stop_allocating),
        cmocka_unit_test(resizing_reuses_weights_and_recent_plans),
        cmocka_unit_test(any_allocation_of_a_resize_or_run_may_fail),
        cmocka_unit_test(a_background_run_can_be_awaited_or_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
