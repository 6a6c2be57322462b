// Eight threads with a session each on one model, for many runs: the outputs stay the same, and
// memory stays flat.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    THREADS = 8,
    WIDTH = 4,
    // Each thread goes round this many inputs, so that a run which did nothing would show.
    INPUTS = 3,
    // A leak of malloc's smallest block in every tenth run would be twice this.
    MOST_GROWTH_KIB = 1536,
};

// Under an emulator or ThreadSanitizer.
#if defined(RUNS_SLOWLY)
static const size_t thinning = 50;
#else
static const size_t thinning = 1;
#endif

struct worker {
    pthread_t thread;
    tarsia_session *session;
    size_t input_bytes;
    size_t output_bytes[INPUTS];
    void *inputs[INPUTS];
    void *expected[INPUTS];
    size_t runs;
    size_t right_runs;
};

static bool run_on(const struct worker *worker, tarsia_session *session, size_t input) {
    memcpy(tarsia_session_input_data(session, 0), worker->inputs[input], worker->input_bytes);
    return tarsia_session_run(session, NULL) == TARSIA_OK;
}

// cmocka's assertions work only on the main thread.
static void *work(void *argument) {
    struct worker *worker = argument;
    worker->right_runs = 0;
    for (size_t run = 0; run < worker->runs; run++) {
        const size_t input = run % INPUTS;
        const size_t bytes = worker->output_bytes[input];
        worker->right_runs +=
            run_on(worker, worker->session, input) &&
            tarsia_tensor_bytes(tarsia_session_output(worker->session, 0)) == bytes &&
            memcmp(tarsia_session_output_data(worker->session, 0), worker->expected[input],
                   bytes) == 0;
    }
    return NULL;
}

// Each has inputs of its own. What it expects is the first result of a session that is alone.
static struct worker make_worker(tarsia_model *model, size_t number) {
    const tarsia_options options = {.threads = 1};
    struct worker worker = {0};
    ASSERT_OK(tarsia_session_create(model, &options, &worker.session, &error));
    const tarsia_tensor *input = tarsia_program_input(tarsia_session_program(worker.session), 0);
    worker.input_bytes = tarsia_tensor_bytes(input);
    for (size_t index = 0; index < INPUTS; index++) {
        worker.inputs[index] = checked_allocate(worker.input_bytes);
        fill_input(input, worker.inputs[index], number * INPUTS + index);
        tarsia_session *fresh = NULL;
        ASSERT_OK(tarsia_session_create(model, &options, &fresh, &error));
        assert_true(run_on(&worker, fresh, index));
        const size_t bytes = tarsia_tensor_bytes(tarsia_session_output(fresh, 0));
        worker.output_bytes[index] = bytes;
        worker.expected[index] =
            memcpy(checked_allocate(bytes + 1), tarsia_session_output_data(fresh, 0), bytes);
        tarsia_session_destroy(fresh);
    }
    return worker;
}

static void run_workers(struct worker *workers, size_t runs_each) {
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        worker->runs = runs_each;
        assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
    }
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        assert_int_equal(pthread_join(worker->thread, NULL), 0);
        assert_int_equal(worker->right_runs, runs_each);
    }
}

static long peak_kib(void) {
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static void endure(tarsia_model *model, const struct allocation_counts *counts, size_t runs) {
    struct worker workers[THREADS];
    for (size_t number = 0; number < THREADS; number++) {
        workers[number] = make_worker(model, number);
    }
    // The first runs fill the pool of dynamic tensors, and touch the stacks.
    run_workers(workers, (size_t)3 * INPUTS);
    const size_t calls = counts->calls;
    const long former_kib = peak_kib();
    run_workers(workers, runs / thinning / THREADS);
    assert_int_equal(counts->calls, calls);
    // A sanitizer or an emulator keeps records of its own.
    if (!IS_SANITIZED && thinning == 1) {
        assert_in_range(peak_kib() - former_kib, 0, MOST_GROWTH_KIB);
    }
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        tarsia_session_destroy(worker->session);
        for (size_t index = 0; index < INPUTS; index++) {
            free(worker->inputs[index]);
            free(worker->expected[index]);
        }
    }
    tarsia_model_close(model);
    assert_int_equal(counts->live_bytes, 0);
}

static void a_million_runs_of_a_tiny_model(void **state) {
    (void)state;
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    tarsia_graph *graph = sketch_graph(&allocator);
    const float weights[2][WIDTH] = {{1, -2, 3, -4}, {5, 6, -7, 8}};
    const int32_t input = sketch_floats(graph, SHAPE(1, WIDTH), NULL);
    const int32_t filter = sketch_floats(graph, SHAPE(2, WIDTH), weights[0]);
    const int32_t sums = sketch_apply(graph, "fully_connected", IDS(input, filter));
    const int32_t output = sketch_apply(graph, "softmax", IDS(sums));
    endure(sketch_model(graph, IDS(input), IDS(output)), &counts, (size_t)1000 * 1000);
}

static void runs_whose_shapes_depend_on_data(void **state) {
    (void)state;
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    tarsia_graph *graph = sketch_graph(&allocator);
    const int32_t input = sketch_floats(graph, SHAPE(WIDTH, WIDTH), NULL);
    const int32_t positive = sketch_apply(graph, "relu", IDS(input));
    const int32_t places = sketch_tensor(graph, (tarsia_tensor){.type = TARSIA_INT64});
    sketch_node(graph, "where", IDS(positive), places, NO_ATTRIBUTES);
    endure(sketch_model(graph, IDS(input), IDS(places)), &counts, (size_t)100 * 1000);
}

static void runs_of_a_real_model(void **state) {
    (void)state;
    struct allocation_counts counts = {0};
    const tarsia_allocator allocator = counting_allocator(&counts);
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_model_open_file(PROJECT_FOLDER "/examples/fashion-mnist/model.tflite",
                                     &(tarsia_model_options){.allocator = &allocator}, &model,
                                     &error));
    endure(model, &counts, 800);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_runs_of_a_tiny_model),
        cmocka_unit_test(runs_whose_shapes_depend_on_data),
        cmocka_unit_test(runs_of_a_real_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
