// Runs a batch through a trainer, one micro-batch at a time.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "ops/backward.h"
#include "runtime/trainer.h"

// The samples of a batch that one run takes.
struct slice {
    const tarsia_batch *batch;
    tarsia_batch_output *outputs;
    size_t first;
    size_t count;
};

// Of the buffers that follow the inputs and the targets.
static float *own_buffer(const tarsia_trainer *trainer, size_t index) {
    const size_t first = tarsia_trainer_input_count(trainer) + trainer->trainee.outputs.count;
    return (void *)trainer->plan.program->buffers[first + index].data;
}

static const float *result(const tarsia_trainer *trainer, size_t output, size_t kind) {
    return own_buffer(trainer, TRAINING_INPUTS + output * TRAINING_RESULTS + kind);
}

static const float *control(const tarsia_trainer *trainer) {
    return result(trainer, trainer->trainee.outputs.count, 0);
}

static size_t sample_number(const tarsia_batch *batch, size_t index) {
    return batch->sample_numbers != NULL ? batch->sample_numbers[index] : index;
}

static tarsia_status check_classes(const tarsia_trainer *trainer, const tarsia_batch *batch,
                                   size_t output, const int32_t *classes, tarsia_error *error) {
    const tarsia_tensor *target = tarsia_trainer_output_target(trainer, output);
    const size_t positions = tarsia_shape_elements(&target->shape);
    const int32_t count = trainer->plan.graph.classes[output];
    for (size_t index = 0;
         target->type == TARSIA_INT32 && classes != NULL && index < batch->count * positions;
         index++) {
        if (classes[index] < 0 || classes[index] >= count) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "sample %zu: expected a class from 0 to %d, found %d",
                        sample_number(batch, index / positions), (int)count - 1,
                        (int)classes[index]);
        }
    }
    return TARSIA_OK;
}

// Where there are several, a failure says which output it is about.
static tarsia_status about_output(const tarsia_trainer *trainer, size_t output,
                                  tarsia_status status, tarsia_error *error) {
    if (status != TARSIA_OK && trainer->trainee.outputs.count > 1) {
        error_add_context(error, "output %zu", output);
    }
    return status;
}

static tarsia_status check_targets(const tarsia_trainer *trainer, const tarsia_batch *batch,
                                   const tarsia_batch_output *outputs, bool updates,
                                   tarsia_error *error) {
    REQUIRE_ARGUMENT(outputs, error);
    for (size_t output = 0; output < trainer->trainee.outputs.count; output++) {
        const void *targets = outputs[output].targets;
        const tarsia_status status =
            updates && targets == NULL
                ? FAIL(error, TARSIA_INVALID_ARGUMENT, "expected targets, found NULL")
                : check_classes(trainer, batch, output, targets, error);
        TRY(about_output(trainer, output, status, error));
    }
    return TARSIA_OK;
}

static tarsia_status check_batch(const tarsia_trainer *trainer, const tarsia_batch *batch,
                                 tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(batch, error);
    REQUIRE_ARGUMENT(batch->inputs, error);
    for (size_t index = 0; index < tarsia_trainer_input_count(trainer); index++) {
        REQUIRE_ARGUMENT(batch->inputs[index], error);
    }
    if (batch->count == 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a batch with samples, found none");
    }
    return TARSIA_OK;
}

// A short micro-batch is filled up with copies of its first sample, which count for nothing.
static void load_samples(const tarsia_trainer *trainer, struct slice slice, size_t input,
                         const unsigned char *samples) {
    const struct user_buffer *buffer = &trainer->plan.program->buffers[input];
    const size_t bytes = tarsia_tensor_bytes(&trainer->samples[input]);
    if (samples == NULL) {
        memset(buffer->data, 0, buffer->bytes);
        return;
    }
    memcpy(buffer->data, samples + slice.first * bytes, slice.count * bytes);
    for (size_t place = slice.count; place < (size_t)trainer->plan.micro_batch_size; place++) {
        memcpy(buffer->data + place * bytes, buffer->data, bytes);
    }
}

static double sample_weight(const tarsia_trainer *trainer, const tarsia_batch *batch) {
    return trainer->options.reduction == TARSIA_REDUCTION_MEAN ? 1 / (double)batch->count : 1;
}

// Adds the slice's part of the output's loss, and copies its predictions.
static void collect_results(const tarsia_trainer *trainer, struct slice slice, size_t index) {
    tarsia_batch_output *output = &slice.outputs[index];
    const float *losses = result(trainer, index, TRAINING_LOSSES);
    output->loss = slice.first != 0 ? output->loss : 0;
    for (size_t place = 0; place < slice.count && output->targets != NULL; place++) {
        output->loss += losses[place] * sample_weight(trainer, slice.batch);
    }
    if (output->predictions != NULL) {
        const size_t length =
            tarsia_shape_elements(&tarsia_trainer_output_prediction(trainer, index)->shape);
        memcpy(output->predictions + slice.first * length,
               result(trainer, index, TRAINING_PREDICTIONS), slice.count * length * sizeof(float));
    }
}

static tarsia_status run_slice(tarsia_trainer *trainer, struct slice slice, tarsia_error *error) {
    const tarsia_batch *batch = slice.batch;
    const size_t input_count = tarsia_trainer_input_count(trainer);
    for (size_t input = 0; input < input_count + trainer->trainee.outputs.count; input++) {
        load_samples(trainer, slice, input,
                     input < input_count ? batch->inputs[input]
                                         : slice.outputs[input - input_count].targets);
    }
    float *weights = own_buffer(trainer, TRAINING_SAMPLE_WEIGHTS);
    for (size_t place = 0; place < (size_t)trainer->plan.micro_batch_size; place++) {
        weights[place] = place < slice.count ? (float)sample_weight(trainer, batch) : 0;
    }
    state_forget(trainer->session);
    const tarsia_status status = tarsia_session_run(trainer->session, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "%s %zu",
                          slice.count == 1 ? "sample" : "the micro-batch from sample",
                          sample_number(batch, slice.first));
        return status;
    }
    for (size_t output = 0; output < trainer->trainee.outputs.count; output++) {
        collect_results(trainer, slice, output);
    }
    return TARSIA_OK;
}

// By squaring, so that it is the same on every platform.
static double power(double base, uint64_t exponent) {
    double result = 1;
    for (; exponent != 0; exponent >>= 1) {
        result *= (exponent & 1U) != 0 ? base : 1;
        base *= base;
    }
    return result;
}

static void steer(const tarsia_trainer *trainer, struct slice slice) {
    const tarsia_train_options *options = &trainer->options;
    const uint64_t step = trainer->step_count + 1;
    float *settings = own_buffer(trainer, TRAINING_SETTINGS);
    settings[UPDATE_KEEPS_TOTALS] = (float)(slice.first != 0);
    settings[UPDATE_APPLIES] = (float)(slice.first + slice.count == slice.batch->count);
    settings[UPDATE_RATE] = options->learning_rate;
    settings[UPDATE_CORRECTION] =
        (float)(sqrt(1 - power(options->beta2, step)) / (1 - power(options->beta1, step)));
    settings[UPDATE_GRADIENT_SCALE] = 1;
}

static tarsia_status check_finite_losses(const tarsia_trainer *trainer, struct slice slice,
                                         size_t output, tarsia_error *error) {
    for (size_t place = 0; place < slice.count; place++) {
        const float loss = result(trainer, output, TRAINING_LOSSES)[place];
        if (!isfinite(loss)) {
            return FAIL(error, TARSIA_DIVERGED,
                        "step %" PRIu64 ", sample %zu: expected a finite loss, found %g; check the "
                        "data, or lower the learning rate",
                        trainer->step_count + 1, sample_number(slice.batch, slice.first + place),
                        fabs((double)loss));
        }
    }
    return TARSIA_OK;
}

static tarsia_status train_on_slice(tarsia_trainer *trainer, struct slice slice,
                                    tarsia_error *error) {
    steer(trainer, slice);
    TRY(run_slice(trainer, slice, error));
    for (size_t output = 0; output < trainer->trainee.outputs.count; output++) {
        TRY(about_output(trainer, output, check_finite_losses(trainer, slice, output, error),
                         error));
    }
    if (slice.first + slice.count < slice.batch->count) {
        return TARSIA_OK;
    }
    if (control(trainer)[UPDATE_APPLIES] == 0) {
        return FAIL(error, TARSIA_DIVERGED,
                    "step %" PRIu64 ": expected finite gradients, found a norm that is not",
                    trainer->step_count + 1);
    }
    trainer->step_count++;
    return TARSIA_OK;
}

static double total_loss(const tarsia_trainer *trainer, const tarsia_batch_output *outputs) {
    double sum = 0;
    for (size_t output = 0; output < trainer->trainee.outputs.count; output++) {
        sum += outputs[output].loss;
    }
    return sum;
}

static tarsia_status run_batch(tarsia_trainer *trainer, const tarsia_batch *batch,
                               tarsia_batch_output *outputs, bool updates, double *loss,
                               tarsia_error *error) {
    TRY(check_batch(trainer, batch, error));
    TRY(check_targets(trainer, batch, outputs, updates, error));
    if (updates && batch->count > (size_t)trainer->options.batch_size) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected at most %d samples in a step, found %zu",
                    (int)trainer->options.batch_size, batch->count);
    }
    TRY(session_adopt(trainer->session, updates ? trainer->plan.program : trainer->evaluation,
                      error));
    struct slice slice = {batch, outputs, .first = 0};
    for (; slice.first < batch->count; slice.first += slice.count) {
        slice.count = min_size(batch->count - slice.first, (size_t)trainer->plan.micro_batch_size);
        TRY(updates ? train_on_slice(trainer, slice, error) : run_slice(trainer, slice, error));
    }
    if (loss != NULL) {
        *loss = total_loss(trainer, outputs);
    }
    return TARSIA_OK;
}

// For a batch that has its own targets and predictions.
static tarsia_status run_sole_output(tarsia_trainer *trainer, const tarsia_batch *batch,
                                     bool updates, double *loss, tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(batch, error);
    if (trainer->trainee.outputs.count != 1) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a tarsia_batch_output for each of %zu outputs, found only a batch",
                    trainer->trainee.outputs.count);
    }
    tarsia_batch_output output = {batch->targets, batch->predictions, 0};
    return run_batch(trainer, batch, &output, updates, loss, error);
}

tarsia_status tarsia_trainer_step(tarsia_trainer *trainer, const tarsia_batch *batch, double *loss,
                                  tarsia_error *error) {
    return run_sole_output(trainer, batch, true, loss, error);
}

tarsia_status tarsia_trainer_evaluate(tarsia_trainer *trainer, const tarsia_batch *batch,
                                      double *loss, tarsia_error *error) {
    return run_sole_output(trainer, batch, false, loss, error);
}

tarsia_status tarsia_trainer_step_outputs(tarsia_trainer *trainer, const tarsia_batch *batch,
                                          tarsia_batch_output *outputs, double *loss,
                                          tarsia_error *error) {
    return run_batch(trainer, batch, outputs, true, loss, error);
}

tarsia_status tarsia_trainer_evaluate_outputs(tarsia_trainer *trainer, const tarsia_batch *batch,
                                              tarsia_batch_output *outputs, double *loss,
                                              tarsia_error *error) {
    return run_batch(trainer, batch, outputs, false, loss, error);
}
