// Ranges and quantising under failing allocators and writers, misuse, and damaged models.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/written.h"
#include "tarsia/tarsia.h"

// test_quantize_graphs.py has its recipe.
#define MODEL_PATH PROJECT_FOLDER "/tests/python/data/mixed_network.tflite"

enum {
    MUTANTS = 1000,
    // A changed dimension can ask for gigabytes.
    MOST_BYTES = 1 << 22,
    KIND_COUNT = TARSIA_QUANTIZE_WEIGHTS_INT16 + 1,
};

static struct allocation_counts counts;
static tarsia_model *model;
static tarsia_ranges *ranges;
static tarsia_session *session;

static tarsia_options recording_options(const tarsia_ranges *recorder) {
    return (tarsia_options){.threads = 1, .kept_tensors = tarsia_ranges_tensors(recorder, 0)};
}

static tarsia_status run_on_noise(tarsia_session *runner, tarsia_error *error) {
    const tarsia_tensor *input = tarsia_program_input(tarsia_session_program(runner), 0);
    float *values = tarsia_session_input_data(runner, 0);
    const bool is_float = input != NULL && input->type == TARSIA_FLOAT32;
    struct random random = {1};
    for (size_t index = 0; is_float && index < tarsia_shape_elements(&input->shape); index++) {
        values[index] = random_real(&random, 0, 1);
    }
    return tarsia_session_run(runner, error);
}

static int record_a_run(void **state) {
    (void)state;
    const tarsia_allocator allocator = counting_allocator(&counts);
    ASSERT_OK(tarsia_model_open_file(MODEL_PATH, &(tarsia_model_options){.allocator = &allocator},
                                     &model, &error));
    ASSERT_OK(tarsia_ranges_create(model, &ranges, &error));
    const tarsia_options options = recording_options(ranges);
    ASSERT_OK(tarsia_session_create(model, &options, &session, &error));
    ASSERT_OK(run_on_noise(session, &error));
    const size_t calls = counts.calls;
    ASSERT_OK(tarsia_ranges_record(ranges, session, &error));
    assert_int_equal(counts.calls, calls);
    return 0;
}

static int close_model(void **state) {
    (void)state;
    tarsia_session_destroy(session);
    tarsia_ranges_destroy(ranges);
    tarsia_model_close(model);
    return counts.live_bytes == 0 ? 0 : -1;
}

static void only_sound_runs_of_the_same_model_are_recorded(void **state) {
    (void)state;
    *(float *)tarsia_session_input_data(session, 0) = NAN;
    ASSERT_OK(tarsia_session_run(session, &error));
    ASSERT_FAILS(tarsia_ranges_record(ranges, session, &error), TARSIA_INVALID_ARGUMENT, "finite");

    tarsia_model *other = NULL;
    ASSERT_OK(tarsia_model_open_file(MODEL_PATH, NULL, &other, &error));
    tarsia_model *const models[] = {model, other};
    const char *const messages[] = {"keeps the tensors", "another"};
    for (size_t index = 0; index < 2; index++) {
        tarsia_session *plain = NULL;
        ASSERT_OK(
            tarsia_session_create(models[index], &(tarsia_options){.threads = 1}, &plain, &error));
        ASSERT_FAILS(tarsia_ranges_record(ranges, plain, &error), TARSIA_INVALID_ARGUMENT,
                     messages[index]);
        tarsia_session_destroy(plain);
    }
    ASSERT_FAILS(tarsia_quantize(other, ranges, NULL, written_append, NULL, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "of this model");
    tarsia_model_close(other);
    assert_int_equal(tarsia_ranges_run_count(ranges), 1);
    tarsia_ranges_clear(ranges);
    ASSERT_FAILS(tarsia_quantize(model, ranges, NULL, written_append, NULL, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "at least one run");
}

static void wrong_options_are_refused(void **state) {
    (void)state;
    const struct {
        tarsia_quantize_options options;
        const char *message;
    } cases[] = {
        {{.kind = (tarsia_quantize_kind)KIND_COUNT}, "tarsia_quantize_kind"},
        {{.kind = TARSIA_QUANTIZE_INT16, .outputs = TARSIA_PORTS_UINT8}, "8-bit kind"},
        {{.format = "onnx"}, "tflite or circle"},
        {{.float_nodes = {NULL, 1}}, "NULL"},
    };
    for (size_t index = 0; index < sizeof(cases) / sizeof(*cases); index++) {
        ASSERT_FAILS(tarsia_quantize(model, ranges, &cases[index].options, written_append, NULL,
                                     NULL, &error),
                     TARSIA_INVALID_ARGUMENT, cases[index].message);
    }
    ASSERT_FAILS(tarsia_quantize(model, ranges, NULL, written_append,
                                 &(struct written){.failing_call = 1}, NULL, &error),
                 TARSIA_SYSTEM_ERROR, "stopped");
}

static void a_file_is_written_whole_or_not_at_all(void **state) {
    (void)state;
    char folder[] = "quantize-XXXXXX";
    char path[sizeof(folder) + sizeof("/model")];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/model", folder);
    tarsia_quantize_summary summary;
    ASSERT_OK(tarsia_quantize_to_file(model, ranges, NULL, path, &summary, &error));
    ASSERT_FAILS(tarsia_quantize_to_file(model, NULL, NULL, path, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "ranges");

    tarsia_model *quantized = NULL;
    size_t size = 0;
    ASSERT_OK(tarsia_model_open_file(path, NULL, &quantized, &error));
    tarsia_model_bytes(quantized, &size);
    assert_int_equal(size, summary.file_bytes);
    assert_int_equal(tarsia_graph_node_count(tarsia_model_graph(quantized)),
                     summary.quantized_nodes + summary.float_nodes + summary.conversions);
    tarsia_model_close(quantized);
    // No temporary file is left either.
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(folder), 0);
    ASSERT_FAILS(tarsia_quantize_to_file(model, ranges, NULL, path, NULL, &error),
                 TARSIA_SYSTEM_ERROR, path);
    ASSERT_FAILS(tarsia_ranges_save(ranges, path, &error), TARSIA_SYSTEM_ERROR, path);
    ASSERT_FAILS(tarsia_ranges_load(ranges, path, &error), TARSIA_SYSTEM_ERROR, path);
}

static tarsia_status use_kind(int kind, struct written *written, tarsia_error *error) {
    const tarsia_quantize_options options = {.kind = (tarsia_quantize_kind)kind};
    tarsia_ranges *fresh = NULL;
    const tarsia_status status = tarsia_ranges_create(model, &fresh, error);
    tarsia_ranges_destroy(fresh);
    return status != TARSIA_OK
               ? status
               : tarsia_quantize(model, ranges, &options, written_append, written, NULL, error);
}

static void each_failed_allocation_is_survived(void **state) {
    (void)state;
    const int kinds[] = {TARSIA_QUANTIZE_INT8, TARSIA_QUANTIZE_WEIGHTS_INT8};
    for (size_t index = 0; index < 2; index++) {
        struct written whole = {0};
        const size_t before = counts.allocations;
        ASSERT_OK(use_kind(kinds[index], &whole, &error));
        free(whole.bytes);
        const size_t allocations = counts.allocations - before;
        const size_t live_bytes = counts.live_bytes;
        for (size_t failing = 1; failing <= allocations; failing++) {
            struct written written = {0};
            counts.failing_allocation = counts.allocations + failing;
            ASSERT_FAILS(use_kind(kinds[index], &written, &error), TARSIA_OUT_OF_MEMORY, "memory");
            assert_int_equal(written.size, 0);
            assert_int_equal(counts.live_bytes, live_bytes);
        }
        counts.failing_allocation = 0;
    }
}

// Whether the model is small and runs, in which case it may be recorded.
static bool try_run(tarsia_model *source, tarsia_ranges *recorder) {
    const tarsia_options options =
        recorder != NULL ? recording_options(recorder) : (tarsia_options){.threads = 1};
    tarsia_program *program = NULL;
    tarsia_session *runner = NULL;
    const bool runs =
        tarsia_program_compile(source, &options, &program, NULL) == TARSIA_OK &&
        tarsia_program_memory(program)->total_bytes <= MOST_BYTES &&
        tarsia_session_create(source, &options, &runner, NULL) == TARSIA_OK &&
        run_on_noise(runner, NULL) == TARSIA_OK &&
        (recorder == NULL || tarsia_ranges_record(recorder, runner, NULL) == TARSIA_OK);
    tarsia_session_destroy(runner);
    tarsia_program_destroy(program);
    return runs;
}

// Whether it was quantised, in which case the result runs if the model does.
static bool try_quantizing(tarsia_model *source, int kind) {
    tarsia_ranges *recorder = NULL;
    ASSERT_OK(tarsia_ranges_create(source, &recorder, &error));
    const bool runs = try_run(source, recorder);
    struct written written = {0};
    const tarsia_quantize_options options = {.kind = (tarsia_quantize_kind)kind};
    const bool is_written = tarsia_quantize(source, recorder, &options, written_append, &written,
                                            NULL, NULL) == TARSIA_OK;
    if (is_written && runs) {
        tarsia_model *quantized = NULL;
        ASSERT_OK(tarsia_model_open_buffer(written.bytes, written.size, NULL, &quantized, &error));
        assert_true(try_run(quantized, NULL));
        tarsia_model_close(quantized);
    }
    assert_true(is_written || written.size == 0);
    free(written.bytes);
    tarsia_ranges_destroy(recorder);
    return is_written;
}

static void mutants_are_quantised_or_refused(void **state) {
    (void)state;
    size_t size = 0;
    const void *original = tarsia_model_bytes(model, &size);
    unsigned char *bytes = memcpy(checked_allocate(size), original, size);
    struct random random = {1};
    size_t quantized = 0;
    for (int mutant = 0; mutant < MUTANTS; mutant++) {
        unsigned char *byte = &bytes[random_between(&random, 0, (int32_t)size - 1)];
        const unsigned char kept = *byte;
        const unsigned choices[] = {kept + 1U, kept + 4U, kept - 4U, 0, 0xFF, random_bits(&random)};
        *byte = (unsigned char)choices[random_between(&random, 0, 5)];
        tarsia_model *source = NULL;
        if (tarsia_model_open_buffer(bytes, size, NULL, &source, NULL) == TARSIA_OK) {
            quantized += try_quantizing(source, mutant % KIND_COUNT);
        }
        tarsia_model_close(source);
        *byte = kept;
    }
    free(bytes);
    assert_in_range(quantized, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

#define WITH_A_RUN(test) cmocka_unit_test_setup_teardown(test, record_a_run, close_model)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_A_RUN(only_sound_runs_of_the_same_model_are_recorded),
        WITH_A_RUN(wrong_options_are_refused),
        WITH_A_RUN(a_file_is_written_whole_or_not_at_all),
        WITH_A_RUN(each_failed_allocation_is_survived),
        WITH_A_RUN(mutants_are_quantised_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
