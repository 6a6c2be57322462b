// Checkpoints. Most inputs get their size and checksum mended, to reach the records behind them.
#include <stdlib.h>
#include <string.h>

#include "formats/checkpoint.h"
#include "harness.h"
#include "tarsia/tarsia.h"

static tarsia_trainer *trainer;
static struct crc_tables tables;

static struct written save(void) {
    struct written saved = {0};
    require(tarsia_trainer_save(trainer, NULL, written_append, &saved, NULL) == TARSIA_OK,
            "whatever was restored can be saved");
    return saved;
}

// libFuzzer lists the corpus before its first input, so the seed is made ahead of that.
__attribute__((constructor)) static void make_trainer(void) {
    const tarsia_train_options options = {.run.threads = 1, .optimizer = TARSIA_OPTIMIZER_ADAM};
    static tarsia_model *model;
    tarsia_model_open_file(PROJECT_FOLDER "/tests/python/data/version_1.tflite", NULL, &model,
                           NULL);
    require(tarsia_trainer_create(model, &options, &trainer, NULL) == TARSIA_OK,
            "the model can be trained");
    crc_make_tables(&tables);
    const struct written seed = save();
    offer_seed(seed);
    free(seed.bytes);
}

static void mend(uint8_t *bytes, size_t size) {
    uint32_t crc = 0;
    if (size >= sizeof(struct checkpoint_header) + sizeof(crc)) {
        const uint64_t file_bytes = size;
        memcpy(bytes + offsetof(struct checkpoint_header, file_bytes), &file_bytes,
               sizeof(file_bytes));
        crc = crc_extend(&tables, 0, bytes, size - sizeof(crc));
        memcpy(bytes + size - sizeof(crc), &crc, sizeof(crc));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct random choices = choices_for(bytes, size);
    uint8_t *file = exact_copy(bytes, size);
    if (!random_chance(&choices, 8)) {
        mend(file, size);
    }
    const struct written before = save();
    tarsia_error error = {0};
    tarsia_data_order order;
    const bool is_restored =
        accepted(tarsia_trainer_restore_buffer(trainer, file, size, &order, &error), &error);
    const struct written after = save();
    require(is_restored ||
                (after.size == before.size && memcmp(after.bytes, before.bytes, after.size) == 0),
            "a checkpoint that is refused changes nothing");
    free(before.bytes);
    free(after.bytes);
    free(file);
    return 0;
}
