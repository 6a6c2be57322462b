// The uses that end in a new file, which must open in its turn.
#include <stdlib.h>

#include "exercise.h"
#include "tarsia/micro.h"
#include "tarsia/quantize.h"

enum {
    MOST_INPUTS = 8,
    BATCH_SIZE = 2,
    MOST_POOL_BYTES = 1 << 20,
};

static void reopen(tarsia_status status, const tarsia_error *cause, struct written *file) {
    if (accepted(status, cause)) {
        tarsia_error error = {0};
        tarsia_model *model = NULL;
        status = tarsia_model_open_buffer(file->bytes, file->size, NULL, &model, &error);
        require(status == TARSIA_OK, error.message);
        tarsia_model_close(model);
    }
    free(file->bytes);
}

// ---- Training ----

static tarsia_train_options draw_train_options(struct random *choices, const tarsia_model *model) {
    tarsia_train_options options = {.run.threads = 1};
    tarsia_error error = {0};
    int32_t epochs = 0;
    bool is_found = false;
    accepted(tarsia_model_train_options(model, &options, &epochs, &is_found, &error), &error);
    options.batch_size = BATCH_SIZE;
    if (is_found) {
        return options;
    }
    options.run.memory = random_chance(choices, 4) ? TARSIA_MEMORY_MIN : TARSIA_MEMORY_FAST;
    draw_backends(choices, &options.run);
    options.optimizer = random_chance(choices, 2) ? TARSIA_OPTIMIZER_ADAM : TARSIA_OPTIMIZER_SGD;
    options.loss = random_chance(choices, 3) ? TARSIA_LOSS_SPARSE_CROSS_ENTROPY : TARSIA_LOSS_MSE;
    options.classes = random_chance(choices, 4) ? 3 : 0;
    options.trainable.all = random_chance(choices, 2);
    options.clip_norm = random_chance(choices, 8) ? 1 : 0;
    options.from_scratch = random_chance(choices, 8);
    return options;
}

static void take_step(struct random *choices, tarsia_trainer *trainer) {
    const size_t input_count = tarsia_trainer_input_count(trainer);
    if (input_count > MOST_INPUTS || !is_quick(tarsia_trainer_program(trainer))) {
        return;
    }
    const size_t samples = (size_t)random_between(choices, 1, BATCH_SIZE);
    void *inputs[MOST_INPUTS];
    for (size_t index = 0; index < input_count; index++) {
        inputs[index] = draw_values(choices, tarsia_trainer_input(trainer, index), samples);
    }
    void *targets = draw_values(choices, tarsia_trainer_target(trainer), samples);
    float *predictions = draw_values(choices, tarsia_trainer_prediction(trainer), samples);
    const tarsia_batch batch = {samples, (const void *const *)inputs, targets, predictions, NULL};
    tarsia_error error = {0};
    accepted(tarsia_trainer_step(trainer, &batch, NULL, &error), &error);
    accepted(tarsia_trainer_evaluate(trainer, &batch, NULL, &error), &error);
    for (size_t index = 0; index < input_count; index++) {
        free(inputs[index]);
    }
    free(targets);
    free(predictions);
}

static void save_and_restore(tarsia_trainer *trainer) {
    tarsia_error error = {0};
    struct written checkpoint = {0};
    if (accepted(tarsia_trainer_save(trainer, NULL, written_append, &checkpoint, &error), &error)) {
        const tarsia_status status =
            tarsia_trainer_restore_buffer(trainer, checkpoint.bytes, checkpoint.size, NULL, &error);
        require(status == TARSIA_OK, error.message);
    }
    free(checkpoint.bytes);
}

void exercise_training(struct random *choices, tarsia_model *model) {
    const tarsia_train_options options = draw_train_options(choices, model);
    tarsia_error error = {0};
    tarsia_trainer *trainer = NULL;
    if (!accepted(tarsia_trainer_create(model, &options, &trainer, &error), &error)) {
        return;
    }
    take_step(choices, trainer);
    save_and_restore(trainer);
    static const char *const labels[] = {"cat", "dog", "eel"};
    const tarsia_export_options export = {.labels = labels, .label_count = (size_t)options.classes};
    struct written file = {0};
    reopen(tarsia_trainer_export(trainer, &export, written_append, &file, &error), &error, &file);
    tarsia_trainer_destroy(trainer);
}

// ---- Quantising ----

static void record_run(struct random *choices, tarsia_model *model, tarsia_ranges *ranges) {
    const tarsia_options options = {.threads = 1,
                                    .kept_tensors = tarsia_ranges_tensors(ranges, 0),
                                    .pool_limit = MOST_POOL_BYTES};
    tarsia_error error = {0};
    tarsia_session *session = NULL;
    if (accepted(tarsia_session_create(model, &options, &session, &error), &error) &&
        run_session(choices, session)) {
        accepted(tarsia_ranges_record(ranges, session, &error), &error);
    }
    tarsia_session_destroy(session);
}

void exercise_quantizing(struct random *choices, tarsia_model *model) {
    tarsia_error error = {0};
    tarsia_ranges *ranges = NULL;
    if (!accepted(tarsia_ranges_create(model, &ranges, &error), &error)) {
        return;
    }
    record_run(choices, model, ranges);
    tarsia_quantize_options options = {0};
    options.kind = (tarsia_quantize_kind)random_between(choices, 0, TARSIA_QUANTIZE_WEIGHTS_INT16);
    options.inputs = random_chance(choices, 2) ? TARSIA_PORTS_INTEGER : TARSIA_PORTS_FLOAT;
    options.outputs = options.inputs;
    options.format = random_chance(choices, 4) ? "circle" : NULL;
    struct written file = {0};
    reopen(tarsia_quantize(model, ranges, &options, written_append, &file, NULL, &error), &error,
           &file);
    tarsia_ranges_destroy(ranges);
}

void exercise_micro_plan(const tarsia_model *model) {
    const tarsia_plan_options options = {.effort = 1};
    tarsia_error error = {0};
    struct written file = {0};
    reopen(tarsia_micro_write_plan(model, &options, written_append, &file, NULL, &error), &error,
           &file);
}
