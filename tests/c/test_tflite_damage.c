// Truncated, mutated and misaligned copies of a real model. Each copy is an exact allocation, so
// that a sanitizer sees any access outside it.
#include <stdlib.h>
#include <string.h>

#include "base/platform.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/written.h"
#include "tarsia/tarsia.h"

enum {
    MUTANTS = 4000,
    MOST_CHANGES = 3,
    // Running is far slower than opening, so only every so many of the mutants that compile are
    // run.
    RUN_EVERY = 40,
    // A changed dimension can ask for gigabytes, which is valid but no use to test.
    MOST_BYTES_TO_RUN = 1 << 20,
    // Shorter constants are shapes and axes, which are worth mutating.
    SMALLEST_WEIGHTS = 32,
};

static struct mapped_file original;

static int map_original(void **state) {
    (void)state;
    const char *path = PROJECT_FOLDER "/examples/fashion-mnist/model.tflite";
    return platform_map_file(path, &original, NULL) == TARSIA_OK ? 0 : -1;
}

static int unmap_original(void **state) {
    (void)state;
    platform_unmap_file(&original);
    return 0;
}

// The first `size` bytes of the original, after `shift` unused ones.
static unsigned char *copy_original(size_t size, size_t shift) {
    unsigned char *copy = malloc(size + shift == 0 ? 1 : size + shift);
    assert_non_null(copy);
    memcpy(copy + shift, original.bytes, size);
    return copy;
}

static tarsia_model *open_intact(const unsigned char *bytes, size_t size) {
    tarsia_model *model = NULL;
    assert_int_equal(tarsia_model_open_buffer(bytes, size, NULL, &model, NULL), TARSIA_OK);
    return model;
}

static void assert_same_tensors(const tarsia_model *model, const tarsia_model *expected) {
    const tarsia_graph *graph = tarsia_model_graph(model);
    const size_t count = tarsia_graph_tensor_count(tarsia_model_graph(expected));
    assert_int_equal(tarsia_graph_tensor_count(graph), count);
    for (int32_t id = 0; (size_t)id < count; id++) {
        const tarsia_tensor *found = tarsia_graph_tensor(graph, id);
        const tarsia_tensor *wanted = tarsia_graph_tensor(tarsia_model_graph(expected), id);
        assert_string_equal(found->name, wanted->name);
        assert_int_equal(found->data_bytes, wanted->data_bytes);
        assert_memory_equal(found->data, wanted->data, wanted->data_bytes);
        assert_int_equal((uintptr_t)found->data % tarsia_type_bytes(found->type), 0);
        assert_int_equal(found->quantization.count, wanted->quantization.count);
        for (int32_t index = 0; index < found->quantization.count; index++) {
            assert_true(found->quantization.scales[index] == wanted->quantization.scales[index]);
        }
    }
}

static void any_alignment_gives_the_same_tensors(void **state) {
    (void)state;
    tarsia_model *expected = open_intact(original.bytes, original.size);
    for (size_t shift = 1; shift < sizeof(uint64_t); shift++) {
        unsigned char *copy = copy_original(original.size, shift);
        tarsia_model *model = open_intact(copy + shift, original.size);
        assert_same_tensors(model, expected);
        tarsia_model_close(model);
        free(copy);
    }
    tarsia_model_close(expected);
}

// A cut that takes only bytes that the loader has no use for must leave the model as it was.
static void every_truncation_is_refused_or_harmless(void **state) {
    (void)state;
    tarsia_model *expected = open_intact(original.bytes, original.size);
    for (size_t size = 0; size < original.size; size++) {
        unsigned char *copy = copy_original(size, 0);
        tarsia_model *model = NULL;
        tarsia_error error;
        if (tarsia_model_open_buffer(copy, size, NULL, &model, &error) == TARSIA_OK) {
            assert_same_tensors(model, expected);
        } else {
            assert_int_equal(error.status, TARSIA_INVALID_MODEL);
            assert_non_null(strstr(error.message, "expected"));
            assert_non_null(strstr(error.message, "found"));
        }
        tarsia_model_close(model);
        free(copy);
    }
    tarsia_model_close(expected);
}

// The positions of all bytes but the weights', any values of which are valid.
static size_t *list_structure(size_t *count) {
    bool *is_weight = calloc(original.size, sizeof(*is_weight));
    size_t *positions = calloc(original.size, sizeof(*positions));
    assert_non_null(is_weight);
    assert_non_null(positions);
    tarsia_model *model = open_intact(original.bytes, original.size);
    const tarsia_graph *graph = tarsia_model_graph(model);
    for (int32_t id = 0; (size_t)id < tarsia_graph_tensor_count(graph); id++) {
        const tarsia_tensor *tensor = tarsia_graph_tensor(graph, id);
        if (tensor->data_bytes >= SMALLEST_WEIGHTS) {
            const size_t start = (size_t)((const unsigned char *)tensor->data - original.bytes);
            assert_true(start < original.size); // the constant was not copied
            memset(is_weight + start, true, tensor->data_bytes);
        }
    }
    tarsia_model_close(model);
    *count = 0;
    for (size_t position = 0; position < original.size; position++) {
        if (!is_weight[position]) {
            positions[(*count)++] = position;
        }
    }
    free(is_weight);
    return positions;
}

static size_t random_below(struct random *random, size_t limit) {
    return (size_t)random_between(random, 0, (int32_t)limit - 1);
}

// Small steps and extreme bytes get past the first checks more often than random ones.
static unsigned char mutate(struct random *random, unsigned char byte) {
    const size_t choices[] = {byte + 1U, byte - 1U, byte + 4U, 0,
                              0x7F,      0x80,      0xFF,      random_below(random, UINT8_MAX + 1)};
    return (unsigned char)choices[random_below(random, sizeof(choices) / sizeof(choices[0]))];
}

// Gives the first failure.
static tarsia_status try_mutant(const unsigned char *bytes, bool run, tarsia_error *error) {
    const tarsia_options options = {.threads = 1};
    tarsia_model *model = NULL;
    tarsia_program *program = NULL;
    tarsia_session *session = NULL;
    tarsia_status status = tarsia_model_open_buffer(bytes, original.size, NULL, &model, error);
    if (status == TARSIA_OK) {
        status = tarsia_program_compile(model, &options, &program, error);
    }
    if (status == TARSIA_OK && run &&
        tarsia_program_memory(program)->total_bytes <= MOST_BYTES_TO_RUN) {
        status = tarsia_session_create(model, &options, &session, error);
    }
    if (session != NULL) {
        status = tarsia_session_run(session, error);
    }
    tarsia_session_destroy(session);
    tarsia_program_destroy(program);
    tarsia_model_close(model);
    return status;
}

static void mutants_run_or_are_refused(void **state) {
    (void)state;
    size_t position_count = 0;
    size_t *positions = list_structure(&position_count);
    struct random random = {1};
    size_t accepted = 0;
    for (size_t mutant = 0; mutant < MUTANTS; mutant++) {
        unsigned char *copy = copy_original(original.size, 0);
        for (size_t change = 0; change <= mutant % MOST_CHANGES; change++) {
            unsigned char *byte = &copy[positions[random_below(&random, position_count)]];
            *byte = mutate(&random, *byte);
        }
        tarsia_error error;
        const tarsia_status status = try_mutant(copy, accepted % RUN_EVERY == 0, &error);
        if (status != TARSIA_OK && status != TARSIA_INVALID_MODEL && status != TARSIA_UNSUPPORTED) {
            fail_msg("mutant %zu: %s: %s", mutant, tarsia_status_name(status), error.message);
        }
        accepted += status == TARSIA_OK;
        free(copy);
    }
    free(positions);
    // Both outcomes were exercised.
    assert_in_range(accepted, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

// Whether the plan was written, in which case the new model opens too.
static bool try_micro_plan(const tarsia_model *model) {
    const tarsia_plan_options options = {.effort = 1};
    struct written written = {0};
    const tarsia_status status =
        tarsia_micro_write_plan(model, &options, written_append, &written, NULL, NULL);
    if (status == TARSIA_OK) {
        tarsia_model *planned = open_intact(written.bytes, written.size);
        assert_non_null(tarsia_model_metadata(planned, "OfflineMemoryAllocation", NULL));
        tarsia_model_close(planned);
    } else {
        assert_true(status == TARSIA_INVALID_MODEL || status == TARSIA_UNSUPPORTED);
        assert_int_equal(written.size, 0);
    }
    free(written.bytes);
    return status == TARSIA_OK;
}

static void mutants_get_a_micro_plan_or_are_refused(void **state) {
    (void)state;
    size_t position_count = 0;
    size_t *positions = list_structure(&position_count);
    struct random random = {2};
    size_t planned = 0;
    for (size_t mutant = 0; mutant < MUTANTS; mutant++) {
        unsigned char *copy = copy_original(original.size, 0);
        unsigned char *byte = &copy[positions[random_below(&random, position_count)]];
        *byte = mutate(&random, *byte);
        tarsia_model *model = NULL;
        if (tarsia_model_open_buffer(copy, original.size, NULL, &model, NULL) == TARSIA_OK) {
            planned += try_micro_plan(model);
        }
        tarsia_model_close(model);
        free(copy);
    }
    free(positions);
    assert_in_range(planned, MUTANTS / 10, MUTANTS - 1);
}

static void micro_plan_survives_each_failed_allocation(void **state) {
    (void)state;
    tarsia_model *model = open_intact(original.bytes, original.size);
    tarsia_status status = TARSIA_OUT_OF_MEMORY;
    for (size_t failing = 1; status == TARSIA_OUT_OF_MEMORY; failing++) {
        struct allocation_counts counts = {.failing_allocation = failing};
        const tarsia_allocator allocator = counting_allocator(&counts);
        const tarsia_plan_options options = {.allocator = &allocator};
        status = tarsia_micro_write_plan(model, &options, NULL, NULL, NULL, NULL);
        assert_int_equal(counts.live_bytes, 0);
        assert_true(counts.allocations > 0 || status != TARSIA_OK);
    }
    assert_int_equal(status, TARSIA_OK);
    tarsia_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_alignment_gives_the_same_tensors),
        cmocka_unit_test(every_truncation_is_refused_or_harmless),
        cmocka_unit_test(mutants_run_or_are_refused),
        cmocka_unit_test(mutants_get_a_micro_plan_or_are_refused),
        cmocka_unit_test(micro_plan_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, map_original, unmap_original);
}
