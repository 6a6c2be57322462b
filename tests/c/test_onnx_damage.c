// The corpus's small ONNX models: whole, damaged and short of memory. Each copy of a file is an
// exact allocation, so that a sanitizer sees any access outside it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/platform.h"
#include "formats/protobuf.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/random_model.h"
#include "support/trial.h"

enum {
    UNIT = 64, // the step of a block's useful sizes
    MUTANTS = 600,
    MOST_CHANGES = 3,
    // Running is far slower than opening.
    RUN_EVERY = 10,
    // A changed dimension can ask for gigabytes, which is valid but no use to test.
    MOST_BYTES_TO_RUN = 1 << 21,
    // Shorter fields are names, shapes and axes, which are worth mutating.
    SMALLEST_WEIGHTS = 128,
};

// The first two are small enough to be opened many times.
static const char *const names[] = {"winml/mnist", "mlonmcu/micro_kws_m_static_qdq", "dtln/model_1",
                                    "silero-vad/silero_vad"};
static const size_t small_count = 2;

static const tarsia_options one_thread = {.threads = 1};

struct file {
    unsigned char *bytes;
    size_t size;
};

static struct file copy_of(const unsigned char *bytes, size_t size) {
    return (struct file){memcpy(checked_allocate(size), bytes, size), size};
}

static struct file read_model(size_t index) {
    char path[1024];
    snprintf(path, sizeof(path), PROJECT_FOLDER "/../shared/corpus/models/%s.onnx", names[index]);
    struct mapped_file mapping;
    if (platform_map_file(path, &mapping, NULL) != TARSIA_OK) {
        skip_without(path);
    }
    const struct file file = copy_of(mapping.bytes, mapping.size);
    platform_unmap_file(&mapping);
    return file;
}

// Opens, compiles and perhaps runs. Gives the first failure, and sets `total` if it compiles.
static tarsia_status use_file(struct file file, const tarsia_allocator *allocator, bool runs,
                              size_t *total) {
    const tarsia_model_options options = {.allocator = allocator};
    tarsia_model *model = NULL;
    tarsia_program *program = NULL;
    tarsia_session *session = NULL;
    tarsia_status status = tarsia_model_open_buffer(file.bytes, file.size, &options, &model, NULL);
    if (status == TARSIA_OK) {
        status = tarsia_program_compile(model, &one_thread, &program, NULL);
    }
    *total = status == TARSIA_OK ? tarsia_program_memory(program)->total_bytes : SIZE_MAX;
    tarsia_program_destroy(program);
    if (runs && *total <= MOST_BYTES_TO_RUN) {
        status = tarsia_session_create(model, &one_thread, &session, NULL);
    }
    if (session != NULL) {
        status = tarsia_session_run(session, NULL);
    }
    tarsia_session_destroy(session);
    tarsia_model_close(model);
    return status;
}

// ---- Whole ----

static void backends_agree(void **state) {
    (void)state;
    // The quantised model's probabilities come in steps of 1/255.
    const float tolerances[] = {1e-3F, 5e-2F, 1e-3F};
    for (size_t index = 0; index < COUNT_OF(tolerances); index++) {
        const struct file file = read_model(index);
        tarsia_model *model = NULL;
        ASSERT_OK(tarsia_model_open_buffer(file.bytes, file.size, NULL, &model, &error));
        struct trial expected = trial_of(model, (tarsia_options){.backends = "reference"});
        struct trial found = trial_of(model, (tarsia_options){.threads = 2});
        if (!trials_agree(&found, &expected, tolerances[index])) {
            fail_msg("%s", names[index]);
        }
        trial_release(&found);
        trial_release(&expected);
        tarsia_model_close(model);
        free(file.bytes);
    }
}

static tarsia_status use_block(struct file file, size_t bytes) {
    struct guarded block = guarded_make(bytes, GUARD_AFTER);
    tarsia_allocator allocator;
    ASSERT_OK(tarsia_allocator_from_block(block.data, bytes, &allocator, &error));
    size_t total = 0;
    const tarsia_status status = use_file(file, &allocator, true, &total);
    assert_non_null(allocator.allocate(allocator.context, bytes - UNIT, UNIT));
    guarded_release(&block);
    return status;
}

static void models_need_exactly_their_total(void **state) {
    (void)state;
    for (size_t index = 0; index < small_count; index++) {
        const struct file file = read_model(index);
        size_t total = 0;
        assert_int_equal(use_file(file, NULL, false, &total), TARSIA_OK);
        assert_in_range(total, UNIT, MOST_BYTES_TO_RUN);
        assert_int_equal(use_block(file, total), TARSIA_OK);
        assert_int_equal(use_block(file, total - UNIT), TARSIA_OUT_OF_MEMORY);
        free(file.bytes);
    }
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    for (size_t index = 0; index < small_count; index++) {
        const struct file file = read_model(index);
        bool has_failed = true;
        for (size_t failing = 1; has_failed; failing++) {
            struct allocation_counts counts = {.failing_allocation = failing};
            const tarsia_allocator allocator = counting_allocator(&counts);
            size_t total = 0;
            const tarsia_status status = use_file(file, &allocator, false, &total);
            has_failed = counts.allocations >= failing;
            assert_int_equal(status, has_failed ? TARSIA_OUT_OF_MEMORY : TARSIA_OK);
            assert_int_equal(counts.live_bytes, 0);
        }
        free(file.bytes);
    }
}

// ---- Damaged ----

struct positions {
    size_t *items;
    size_t count;
};

static bool is_message(struct span span) {
    struct protobuf_field field;
    while (protobuf_next(&span, &field)) {
    }
    return span.size == 0;
}

// Lists all bytes but the weights', which are the long fields that are no messages.
static void list_structure(const unsigned char *start, struct span message,
                           struct positions *positions) {
    struct protobuf_field field;
    while (protobuf_next(&message, &field)) {
        const size_t skipped = field.content.size >= SMALLEST_WEIGHTS ? field.content.size : 0;
        for (size_t index = 0; index < field.whole.size - skipped; index++) {
            positions->items[positions->count++] = (size_t)(field.whole.bytes - start) + index;
        }
        if (skipped != 0 && is_message(field.content)) {
            list_structure(start, field.content, positions);
        }
    }
}

// Small steps and extreme bytes get past the first checks more often than random ones.
static unsigned char mutate(struct random *random, unsigned char byte) {
    const uint32_t choices[] = {byte + 1U, byte - 1U, byte + 8U,          0,
                                0x7F,      0xFF,      random_bits(random)};
    return (unsigned char)choices[random_between(random, 0, COUNT_OF(choices) - 1)];
}

// Gives how many were accepted.
static size_t try_mutants(size_t index, size_t count) {
    const struct file file = read_model(index);
    struct positions positions = {.items = checked_allocate(file.size * sizeof(size_t))};
    list_structure(file.bytes, (struct span){file.bytes, file.size}, &positions);
    struct random random = {index};
    size_t accepted = 0;
    for (size_t mutant = 0; mutant < count; mutant++) {
        const struct file copy = copy_of(file.bytes, file.size);
        for (size_t change = 0; change <= mutant % MOST_CHANGES; change++) {
            const int32_t place = random_between(&random, 0, (int32_t)positions.count - 1);
            unsigned char *byte = &copy.bytes[positions.items[place]];
            *byte = mutate(&random, *byte);
        }
        size_t total = 0;
        const tarsia_status status = use_file(copy, NULL, accepted % RUN_EVERY == 0, &total);
        if (status != TARSIA_OK && status != TARSIA_INVALID_MODEL && status != TARSIA_UNSUPPORTED) {
            fail_msg("%s, mutant %zu: %s", names[index], mutant, tarsia_status_name(status));
        }
        accepted += status == TARSIA_OK;
        free(copy.bytes);
    }
    free(positions.items);
    free(file.bytes);
    return accepted;
}

static void mutants_run_or_are_refused(void **state) {
    (void)state;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const size_t count = seed_count(index < small_count ? MUTANTS : MUTANTS / 10);
        const size_t accepted = try_mutants(index, count);
        // Both outcomes were exercised.
        assert_true(index >= small_count || (accepted != 0 && accepted != count));
    }
}

// A file may end after any of the model's fields, but its graph and its opset are needed.
static void truncated_files_are_refused(void **state) {
    (void)state;
    const struct file file = read_model(0);
    for (size_t size = 1; size < file.size; size += 1 + size / 100) {
        const struct file copy = copy_of(file.bytes, size);
        size_t total = 0;
        const tarsia_status status = use_file(copy, NULL, false, &total);
        assert_true(status == TARSIA_INVALID_MODEL || status == TARSIA_UNSUPPORTED);
        free(copy.bytes);
    }
    free(file.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backends_agree),
        cmocka_unit_test(models_need_exactly_their_total),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(mutants_run_or_are_refused),
        cmocka_unit_test(truncated_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
