// Stands in for train/ and the trainer in a build without training. No trainer ever exists.
#include "base/error.h"
#include "tarsia/train.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED,
                "to train, build with TARSIA_TRAINING=ON and every operator");
}

tarsia_status tarsia_trainer_create(tarsia_model *model, const tarsia_train_options *options,
                                    tarsia_trainer **trainer, tarsia_error *error) {
    REQUIRE_ARGUMENT(trainer, error);
    *trainer = NULL;
    return refuse(error);
}

void tarsia_trainer_destroy(tarsia_trainer *trainer) {
}

const tarsia_train_options *tarsia_trainer_options(const tarsia_trainer *trainer) {
    return NULL;
}

size_t tarsia_trainer_input_count(const tarsia_trainer *trainer) {
    return 0;
}

const tarsia_tensor *tarsia_trainer_input(const tarsia_trainer *trainer, size_t index) {
    return NULL;
}

const tarsia_tensor *tarsia_trainer_target(const tarsia_trainer *trainer) {
    return NULL;
}

const tarsia_tensor *tarsia_trainer_prediction(const tarsia_trainer *trainer) {
    return NULL;
}

size_t tarsia_trainer_output_count(const tarsia_trainer *trainer) {
    return 0;
}

const tarsia_tensor *tarsia_trainer_output_target(const tarsia_trainer *trainer, size_t index) {
    return NULL;
}

const tarsia_tensor *tarsia_trainer_output_prediction(const tarsia_trainer *trainer, size_t index) {
    return NULL;
}

const tarsia_program *tarsia_trainer_program(const tarsia_trainer *trainer) {
    return NULL;
}

const tarsia_memory *tarsia_trainer_memory(const tarsia_trainer *trainer) {
    return NULL;
}

size_t tarsia_trainer_recomputed_nodes(const tarsia_trainer *trainer) {
    return 0;
}

const tarsia_step_time *tarsia_trainer_step_time(const tarsia_trainer *trainer, size_t step) {
    return NULL;
}

size_t tarsia_trainer_parameter_count(const tarsia_trainer *trainer) {
    return 0;
}

const tarsia_parameter *tarsia_trainer_parameter(const tarsia_trainer *trainer, size_t index) {
    return NULL;
}

tarsia_status tarsia_trainer_step(tarsia_trainer *trainer, const tarsia_batch *batch, double *loss,
                                  tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_evaluate(tarsia_trainer *trainer, const tarsia_batch *batch,
                                      double *loss, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_step_outputs(tarsia_trainer *trainer, const tarsia_batch *batch,
                                          tarsia_batch_output *outputs, double *loss,
                                          tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_evaluate_outputs(tarsia_trainer *trainer, const tarsia_batch *batch,
                                              tarsia_batch_output *outputs, double *loss,
                                              tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_set_learning_rate(tarsia_trainer *trainer, float rate,
                                               tarsia_error *error) {
    return refuse(error);
}

uint64_t tarsia_trainer_step_count(const tarsia_trainer *trainer) {
    return 0;
}

const float *tarsia_trainer_values(const tarsia_trainer *trainer, size_t parameter) {
    return NULL;
}

tarsia_status tarsia_trainer_set_values(tarsia_trainer *trainer, size_t parameter,
                                        const float *values, size_t count, tarsia_error *error) {
    return refuse(error);
}

const float *tarsia_trainer_gradient(const tarsia_trainer *trainer, size_t parameter) {
    return NULL;
}

tarsia_status tarsia_trainer_save(const tarsia_trainer *trainer, const tarsia_data_order *order,
                                  tarsia_write_function write, void *context, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_restore_file(tarsia_trainer *trainer, const char *path,
                                          tarsia_data_order *order, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_restore_buffer(tarsia_trainer *trainer, const void *bytes, size_t size,
                                            tarsia_data_order *order, tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_trainer_export(const tarsia_trainer *trainer,
                                    const tarsia_export_options *options,
                                    tarsia_write_function write, void *context,
                                    tarsia_error *error) {
    return refuse(error);
}

tarsia_status tarsia_model_train_options(const tarsia_model *model, tarsia_train_options *options,
                                         int32_t *epochs, bool *is_found, tarsia_error *error) {
    return refuse(error);
}

// NOLINTEND(misc-unused-parameters)
