// Checkpoints and exports under failing allocators and writers, and of damaged models.
#include <stdlib.h>
#include <string.h>

#include "base/platform.h"
#include "support/check.h"
#include "support/counting_allocator.h"
#include "support/random.h"
#include "support/written.h"
#include "tarsia/tarsia.h"

enum {
    MUTANTS = 1200,
    // An export's structure comes before its weights, and its archive after them.
    STRUCTURE_BYTES = 5000,
    ARCHIVE_BYTES = 130,
    // A changed dimension can ask for gigabytes.
    MOST_BYTES = 1 << 22,
};

static const char *const labels[] = {"cat", "dog", "eel"};
static const tarsia_export_options full_export = {.labels = labels,
                                                  .label_count = 3,
                                                  .normalization = {1, {2}, {3}},
                                                  .with_training_options = true};
static const tarsia_train_options fresh_head = {
    .run.threads = 1, .batch_size = 1, .optimizer = TARSIA_OPTIMIZER_ADAM, .classes = 3};

static struct allocation_counts counts;
static tarsia_model *model;
static tarsia_trainer *trainer;

static int open_trainer(void **state) {
    (void)state;
    const tarsia_allocator allocator = counting_allocator(&counts);
    ASSERT_OK(tarsia_model_open_file(PROJECT_FOLDER "/examples/fashion-mnist/model.tflite",
                                     &(tarsia_model_options){.allocator = &allocator}, &model,
                                     &error));
    ASSERT_OK(tarsia_trainer_create(model, &fresh_head, &trainer, &error));
    return 0;
}

static int close_trainer(void **state) {
    (void)state;
    tarsia_trainer_destroy(trainer);
    tarsia_model_close(model);
    return counts.live_bytes == 0 ? 0 : -1;
}

static tarsia_status write_file(bool is_export, struct written *written, tarsia_error *error) {
    return is_export ? tarsia_trainer_export(trainer, &full_export, written_append, written, error)
                     : tarsia_trainer_save(trainer, NULL, written_append, written, error);
}

static void a_writer_that_stops_is_not_called_again(void **state) {
    (void)state;
    for (int is_export = 0; is_export <= 1; is_export++) {
        struct written whole = {0};
        ASSERT_OK(write_file(is_export, &whole, &error));
        for (size_t call = 1; call <= whole.calls; call++) {
            struct written written = {.failing_call = call};
            ASSERT_FAILS(write_file(is_export, &written, &error), TARSIA_SYSTEM_ERROR, "stopped");
            free(written.bytes);
        }
        free(whole.bytes);
    }
}

static void checkpoints_allocate_nothing_and_may_be_misaligned(void **state) {
    (void)state;
    const size_t calls = counts.calls;
    struct written written = {0};
    written_append(&written, "", 1);
    ASSERT_OK(write_file(false, &written, &error));
    ASSERT_OK(
        tarsia_trainer_restore_buffer(trainer, written.bytes + 1, written.size - 1, NULL, &error));
    assert_int_equal(counts.calls, calls);
    free(written.bytes);
}

static void an_export_survives_each_failed_allocation(void **state) {
    (void)state;
    struct written whole = {0};
    const size_t before = counts.allocations;
    ASSERT_OK(write_file(true, &whole, &error));
    const size_t allocations = counts.allocations - before;
    const size_t live_bytes = counts.live_bytes;
    assert_true(allocations > 1);
    for (size_t failing = 1; failing <= allocations; failing++) {
        struct written written = {0};
        counts.failing_allocation = counts.allocations + failing;
        ASSERT_FAILS(write_file(true, &written, &error), TARSIA_OUT_OF_MEMORY, "memory");
        assert_int_equal(written.size, 0);
        assert_int_equal(counts.live_bytes, live_bytes);
    }
    counts.failing_allocation = 0;
    free(whole.bytes);
}

static void a_planned_trainer_has_nothing_to_write(void **state) {
    (void)state;
    tarsia_train_options options = fresh_head;
    options.plan_only = true;
    tarsia_trainer *planned = NULL;
    ASSERT_OK(tarsia_trainer_create(model, &options, &planned, &error));
    ASSERT_FAILS(tarsia_trainer_save(planned, NULL, written_append, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "only planned");
    ASSERT_FAILS(tarsia_trainer_export(planned, NULL, written_append, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "only planned");
    ASSERT_FAILS(tarsia_trainer_restore_buffer(planned, "", 1, NULL, &error),
                 TARSIA_INVALID_ARGUMENT, "only planned");
    tarsia_trainer_destroy(planned);
}

// NULL if the model cannot be trained.
static tarsia_trainer *small_trainer(tarsia_model *source) {
    tarsia_train_options options = fresh_head;
    options.plan_only = true;
    tarsia_trainer *made = NULL;
    const bool is_small = tarsia_trainer_create(source, &options, &made, NULL) == TARSIA_OK &&
                          tarsia_trainer_memory(made)->total_bytes <= MOST_BYTES;
    tarsia_trainer_destroy(made);
    made = NULL;
    if (is_small) {
        tarsia_trainer_create(source, &fresh_head, &made, NULL);
    }
    return made;
}

// Whether it was exported, in which case the export opens.
static bool try_export(const unsigned char *bytes, size_t size) {
    tarsia_model *source = NULL;
    tarsia_model_open_buffer(bytes, size, NULL, &source, NULL);
    tarsia_trainer *made = source != NULL ? small_trainer(source) : NULL;
    struct written written = {0};
    const tarsia_status status =
        made != NULL ? tarsia_trainer_export(made, &full_export, written_append, &written, NULL)
                     : TARSIA_INVALID_MODEL;
    if (status == TARSIA_OK) {
        tarsia_model *exported = NULL;
        ASSERT_OK(tarsia_model_open_buffer(written.bytes, written.size, NULL, &exported, &error));
        tarsia_model_close(exported);
    } else {
        assert_true(status == TARSIA_INVALID_MODEL || status == TARSIA_UNSUPPORTED);
        assert_int_equal(written.size, 0);
    }
    free(written.bytes);
    tarsia_trainer_destroy(made);
    tarsia_model_close(source);
    return status == TARSIA_OK;
}

static void mutants_are_exported_or_refused(void **state) {
    (void)state;
    struct written original = {0};
    ASSERT_OK(write_file(true, &original, &error));
    assert_true(original.size > STRUCTURE_BYTES);
    struct random random = {1};
    size_t exported = 0;
    for (size_t mutant = 0; mutant < MUTANTS; mutant++) {
        const size_t position =
            random_chance(&random, 8)
                ? original.size - (size_t)random_between(&random, 1, ARCHIVE_BYTES)
                : (size_t)random_between(&random, 0, STRUCTURE_BYTES);
        const unsigned char byte = original.bytes[position];
        const unsigned choices[] = {byte + 1U, byte + 4U, byte - 4U, 0, 0xFF, random_bits(&random)};
        original.bytes[position] = (unsigned char)choices[random_between(&random, 0, 5)];
        exported += try_export(original.bytes, original.size);
        original.bytes[position] = byte;
    }
    free(original.bytes);
    assert_in_range(exported, MUTANTS / 10, MUTANTS - MUTANTS / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_that_stops_is_not_called_again),
        cmocka_unit_test(checkpoints_allocate_nothing_and_may_be_misaligned),
        cmocka_unit_test(an_export_survives_each_failed_allocation),
        cmocka_unit_test(a_planned_trainer_has_nothing_to_write),
        cmocka_unit_test(mutants_are_exported_or_refused),
    };
    return cmocka_run_group_tests(tests, open_trainer, close_trainer);
}
