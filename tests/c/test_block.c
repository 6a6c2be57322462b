// Models in read-only memory, run in one block of exactly total_bytes with no call to malloc.
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/platform.h"
#include "interposed/malloc_watch.h"
#include "support/check.h"
#include "support/random_model.h"
#include "support/sketch.h"
#include "support/trial.h"

enum {
    UNIT = 64, // a block's alignment, and the step of its useful sizes
    ARRAY_ALIGNMENT = 16,
    MODELS = 40,
    // So small a model is also tried in every block that is too small.
    MOST_BYTES_TO_SWEEP = 64 * 1024,
};

static const char *const example_path = PROJECT_FOLDER "/examples/fashion-mnist/model.tflite";
static const tarsia_options one_thread = {.threads = 1};

static bool is_malloc_watched;

// A model in read-only memory, and what an ordinary session of its file does.
struct subject {
    const char *path;
    struct guarded array;
    size_t size;
    tarsia_model *model;
    tarsia_options options;
    tarsia_memory memory;
    struct trial expected;
    bool runs;
};

// Aligned as the manual asks, and no better.
static const unsigned char *array_of(const struct subject *subject) {
    return subject->array.data + ARRAY_ALIGNMENT;
}

static void read_array(struct subject *subject) {
    struct mapped_file file;
    ASSERT_OK(platform_map_file(subject->path, &file, &error));
    subject->size = file.size;
    subject->array = guarded_make(ARRAY_ALIGNMENT + file.size, GUARD_BEFORE);
    memcpy(subject->array.data + ARRAY_ALIGNMENT, file.bytes, file.size);
    guarded_make_read_only(&subject->array);
    platform_unmap_file(&file);
}

// False for a model that cannot be run at all.
static bool subject_make(const char *path, tarsia_options options, struct subject *subject) {
    *subject = (struct subject){.path = path, .options = options};
    tarsia_program *program = NULL;
    if (tarsia_model_open_file(path, NULL, &subject->model, NULL) != TARSIA_OK ||
        tarsia_program_compile(subject->model, &options, &program, NULL) != TARSIA_OK) {
        tarsia_model_close(subject->model);
        return false;
    }
    subject->memory = *tarsia_program_memory(program);
    uint64_t macs = 0;
    for (size_t step = 0; step < tarsia_program_step_count(program); step++) {
        macs += tarsia_program_step(program, step)->macs;
    }
    tarsia_program_destroy(program);
    // A pool comes on top of the total.
    subject->runs = macs <= MOST_MACS && !subject->memory.uses_pool;
    if (subject->runs) {
        subject->expected = trial_of(subject->model, options);
    }
    read_array(subject);
    return true;
}

static void subject_release(struct subject *subject) {
    if (subject->runs) {
        trial_release(&subject->expected);
    }
    tarsia_model_close(subject->model);
    guarded_release(&subject->array);
}

static bool runs_as_expected(tarsia_session *session, const struct trial *expected) {
    for (size_t index = 0; index < tarsia_program_input_count(expected->program); index++) {
        const struct guarded *input = &expected->inputs[index];
        memcpy(tarsia_session_input_data(session, index), input->data, input->bytes);
    }
    bool agrees = tarsia_session_run(session, NULL) == TARSIA_OK;
    for (size_t index = 0; index < tarsia_program_output_count(expected->program); index++) {
        const struct guarded *output = &expected->outputs[index];
        const void *found = tarsia_session_output_data(session, index);
        agrees = agrees && memcmp(found, output->data, output->bytes) == 0;
    }
    return agrees;
}

static size_t total_of(const tarsia_session *session) {
    return tarsia_program_memory(tarsia_session_program(session))->total_bytes;
}

static tarsia_status use_model(const struct subject *subject, const tarsia_allocator *allocator,
                               tarsia_error *error) {
    const tarsia_model_options options = {.allocator = allocator};
    tarsia_model *model = NULL;
    tarsia_status status =
        tarsia_model_open_buffer(array_of(subject), subject->size, &options, &model, error);
    for (int turn = 0; turn < 2 && status == TARSIA_OK; turn++) {
        tarsia_session *session = NULL;
        status = tarsia_session_create(model, &subject->options, &session, error);
        if (status == TARSIA_OK) {
            assert_int_equal(total_of(session), subject->memory.total_bytes);
            assert_true(!subject->runs || runs_as_expected(session, &subject->expected));
        }
        tarsia_session_destroy(session);
    }
    tarsia_model_close(model);
    return status;
}

// Asserts that malloc is not called and that the block ends up empty, whatever the status.
static tarsia_status use_block(const struct subject *subject, size_t bytes, enum guarded_side side,
                               tarsia_error *error) {
    struct guarded block = guarded_make(bytes, side);
    memset(block.data, 0xFF, bytes);
    const size_t calls = malloc_watch_calls();
    tarsia_allocator allocator;
    tarsia_status status = tarsia_allocator_from_block(block.data, bytes, &allocator, error);
    if (status == TARSIA_OK) {
        status = use_model(subject, &allocator, error);
        assert_non_null(allocator.allocate(allocator.context, bytes - UNIT, UNIT));
    }
    assert_int_equal(malloc_watch_calls(), calls);
    guarded_release(&block);
    return status;
}

static void check_too_small(const struct subject *subject, size_t bytes) {
    char phrase[64];
    snprintf(phrase, sizeof(phrase), " in a block of %zu bytes", bytes);
    ASSERT_FAILS(use_block(subject, bytes, GUARD_AFTER, &error), TARSIA_OUT_OF_MEMORY, phrase);
}

static void check_subject(const struct subject *subject, bool sweeps) {
    const size_t total = subject->memory.total_bytes;
    ASSERT_OK(use_block(subject, total, GUARD_AFTER, &error));
    check_too_small(subject, total - UNIT);
    if (sweeps) {
        ASSERT_OK(use_block(subject, total, GUARD_BEFORE, &error));
        for (size_t bytes = 0; bytes < total; bytes += UNIT) {
            check_too_small(subject, bytes);
        }
    }
}

static void the_watch_sees_malloc(void **state) {
    (void)state;
    if (!is_malloc_watched) {
        print_message("malloc cannot be watched here, so the other tests do not rule it out\n");
        skip();
    }
    size_t calls = malloc_watch_calls();
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, NULL, &model, &error));
    assert_true(malloc_watch_calls() > calls);
    tarsia_model_close(model);

    calls = malloc_watch_calls();
    FILE *file = fopen(example_path, "rb");
    assert_true(malloc_watch_calls() > calls);
    assert_int_equal(fclose(file), 0);
}

static void the_example_needs_exactly_its_total(void **state) {
    (void)state;
    const tarsia_options settings[] = {
        {.threads = 1},
        {.threads = 1, .backends = "reference"},
        {.threads = 1, .unpacked_weights = true, .memory = TARSIA_MEMORY_MIN},
    };
    for (size_t index = 0; index < sizeof(settings) / sizeof(settings[0]); index++) {
        struct subject subject;
        assert_true(subject_make(example_path, settings[index], &subject));
        assert_int_equal(subject.memory.weight_bytes == 0, index != 0);
        check_subject(&subject, true);
        subject_release(&subject);
    }
}

// Gives the number of models that can be run.
static size_t check_files(const char *pattern) {
    glob_t paths = {0};
    if (glob(pattern, 0, NULL, &paths) != 0) {
        skip_without(pattern);
    }
    size_t count = 0;
    for (size_t index = 0; index < paths.gl_pathc; index++) {
        struct subject subject;
        if (subject_make(paths.gl_pathv[index], one_thread, &subject)) {
            check_subject(&subject, subject.memory.total_bytes <= MOST_BYTES_TO_SWEEP);
            subject_release(&subject);
            count++;
        }
    }
    print_message("checked %zu of %zu models\n", count, paths.gl_pathc);
    globfree(&paths);
    return count;
}

static void corpus_models_need_exactly_their_total(void **state) {
    (void)state;
    assert_true(check_files(PROJECT_FOLDER "/../shared/corpus/models/*/*.tflite") >= 10);
}

static void zoo_models_need_exactly_their_total(void **state) {
    (void)state;
    const char *folder = getenv("TARSIA_ZOO");
    if (folder == NULL) {
        skip();
    }
    char pattern[1024];
    snprintf(pattern, sizeof(pattern), "%s/*.tflite", folder);
    assert_true(check_files(pattern) > 0);
}

typedef tarsia_model *model_maker(uint64_t seed, const tarsia_allocator *allocator);

// Gives the model's loading bytes.
static size_t check_built(model_maker *make, uint64_t seed, tarsia_options options) {
    tarsia_model *ordinary = make(seed, NULL);
    struct trial expected = trial_of(ordinary, options);
    const tarsia_memory memory = *tarsia_program_memory(expected.program);
    for (size_t bytes = memory.total_bytes - UNIT; bytes <= memory.total_bytes; bytes += UNIT) {
        struct guarded block = guarded_make(bytes, GUARD_AFTER);
        tarsia_allocator allocator;
        ASSERT_OK(tarsia_allocator_from_block(block.data, bytes, &allocator, &error));
        tarsia_model *model = make(seed, &allocator);
        const size_t calls = malloc_watch_calls();
        tarsia_session *session = NULL;
        assert_int_equal(tarsia_session_create(model, &options, &session, NULL),
                         bytes == memory.total_bytes ? TARSIA_OK : TARSIA_OUT_OF_MEMORY);
        assert_true(session == NULL || runs_as_expected(session, &expected));
        assert_true(options.threads > 1 || malloc_watch_calls() == calls);
        tarsia_session_destroy(session);
        tarsia_model_close(model);
        guarded_release(&block);
    }
    trial_release(&expected);
    tarsia_model_close(ordinary);
    return memory.loading_bytes;
}

static void random_models_need_exactly_their_total(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(MODELS); seed++) {
        const tarsia_options options = {.threads = (int32_t)(1 + seed % 2),
                                        .profile = seed % 5 == 0,
                                        .unpacked_weights = seed % 3 == 0,
                                        .memory =
                                            seed % 7 < 3 ? TARSIA_MEMORY_MIN : TARSIA_MEMORY_FAST};
        check_built(random_model, seed, options);
    }
}

// Additions of three numbers, each of which reads the two results before it. Gives the last.
static int32_t add_sums(tarsia_graph *graph, int32_t input, uint64_t length) {
    int32_t earlier = input;
    int32_t latest = input;
    for (uint64_t index = 0; index < length; index++) {
        const int32_t sum = sketch_apply(graph, "add", IDS(earlier, latest));
        earlier = latest;
        latest = sum;
    }
    return latest;
}

static tarsia_model *tiny_model(uint64_t length, const tarsia_allocator *allocator) {
    tarsia_graph *graph = sketch_graph(allocator);
    const int32_t input = sketch_floats(graph, SHAPE(3), NULL);
    return sketch_model(graph, IDS(input), IDS(add_sums(graph, input, length)));
}

// The sums are in a second subgraph, which is verified but never compiled.
static tarsia_model *lopsided_model(uint64_t length, const tarsia_allocator *allocator) {
    tarsia_graph *graph = sketch_graph(allocator);
    tarsia_graph *other = NULL;
    ASSERT_OK(tarsia_graph_add_subgraph(graph, &other, &error));
    const int32_t first = sketch_floats(other, SHAPE(3), NULL);
    const int32_t last = add_sums(other, first, length);
    ASSERT_OK(tarsia_graph_set_interface(other, IDS(first), IDS(last), &error));
    const int32_t input = sketch_floats(graph, SHAPE(3), NULL);
    return sketch_model(graph, IDS(input), IDS(add_sums(graph, input, 1)));
}

static void opening_may_need_more_than_compiling(void **state) {
    (void)state;
    const uint64_t length = 2000;
    tarsia_model *model = lopsided_model(length, NULL);
    tarsia_program *program = NULL;
    ASSERT_OK(tarsia_program_compile(model, &one_thread, &program, &error));
    const tarsia_memory memory = *tarsia_program_memory(program);
    tarsia_program_destroy(program);
    tarsia_model_close(model);
    assert_true(memory.loading_bytes > check_built(tiny_model, 1, one_thread));

    struct guarded block = guarded_make(memory.total_bytes, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, block.bytes, &allocator, &error));
    tarsia_model_close(lopsided_model(length, &allocator));
    guarded_release(&block);
}

static void loading_decides_the_total_of_tiny_models(void **state) {
    (void)state;
    for (uint64_t length = 1; length <= MODELS; length++) {
        assert_true(check_built(tiny_model, length, one_thread) > 0);
    }
}

// The weights that one session packed must not be in the way of the next.
static void sessions_of_any_kind_follow_each_other(void **state) {
    (void)state;
    const tarsia_options kinds[] = {
        one_thread, {.threads = 1, .isa = "generic"}, {.threads = 1, .backends = "reference"}};
    struct subject subjects[3];
    size_t bytes = 0;
    for (size_t kind = 0; kind < 3; kind++) {
        assert_true(subject_make(example_path, kinds[kind], &subjects[kind]));
        bytes = max_size(bytes, subjects[kind].memory.total_bytes);
    }
    struct guarded block = guarded_make(bytes, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, bytes, &allocator, &error));
    const tarsia_model_options options = {.allocator = &allocator};
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_model_open_file(example_path, &options, &model, &error));
    for (size_t turn = 0; turn < 30; turn++) {
        const struct subject *subject = &subjects[turn % 3];
        tarsia_session *session = NULL;
        ASSERT_OK(tarsia_session_create(model, &subject->options, &session, &error));
        assert_true(runs_as_expected(session, &subject->expected));
        tarsia_session_destroy(session);
    }
    tarsia_model_close(model);
    guarded_release(&block);
    for (size_t kind = 0; kind < 3; kind++) {
        subject_release(&subjects[kind]);
    }
}

struct visitor {
    pthread_t thread;
    tarsia_model *model;
    const struct trial *expected;
    bool agrees;
};

// cmocka's assertions work only on the main thread.
static void *visit(void *argument) {
    struct visitor *visitor = argument;
    visitor->agrees = true;
    for (int turn = 0; turn < 20 && visitor->agrees; turn++) {
        tarsia_session *session = NULL;
        visitor->agrees =
            tarsia_session_create(visitor->model, &one_thread, &session, NULL) == TARSIA_OK &&
            runs_as_expected(session, visitor->expected);
        tarsia_session_destroy(session);
    }
    return NULL;
}

static void threads_share_a_model_in_a_block(void **state) {
    (void)state;
    struct subject subject;
    assert_true(subject_make(example_path, one_thread, &subject));
    struct visitor visitors[4];
    // Twice what the visitors hold at once, for the holes that they leave each other.
    struct guarded block = guarded_make(8 * subject.memory.total_bytes, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, block.bytes, &allocator, &error));
    const tarsia_model_options options = {.allocator = &allocator};
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_model_open_buffer(array_of(&subject), subject.size, &options, &model, &error));
    for (size_t index = 0; index < 4; index++) {
        struct visitor *visitor = &visitors[index];
        *visitor = (struct visitor){.model = model, .expected = &subject.expected};
        assert_int_equal(pthread_create(&visitor->thread, NULL, visit, visitor), 0);
    }
    for (size_t index = 0; index < 4; index++) {
        assert_int_equal(pthread_join(visitors[index].thread, NULL), 0);
        assert_true(visitors[index].agrees);
    }
    tarsia_model_close(model);
    assert_non_null(allocator.allocate(allocator.context, block.bytes - UNIT, UNIT));
    guarded_release(&block);
    subject_release(&subject);
}

int main(void) {
    is_malloc_watched = malloc_watch_start();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_watch_sees_malloc),
        cmocka_unit_test(the_example_needs_exactly_its_total),
        cmocka_unit_test(corpus_models_need_exactly_their_total),
        cmocka_unit_test(zoo_models_need_exactly_their_total),
        cmocka_unit_test(random_models_need_exactly_their_total),
        cmocka_unit_test(loading_decides_the_total_of_tiny_models),
        cmocka_unit_test(opening_may_need_more_than_compiling),
        cmocka_unit_test(sessions_of_any_kind_follow_each_other),
        cmocka_unit_test(threads_share_a_model_in_a_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
