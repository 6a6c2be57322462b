// The public readers of a trainer, and the setters.
#include <float.h>
#include <string.h>

#include "base/error.h"
#include "runtime/trainer.h"

tarsia_status trainer_require_memory(const tarsia_trainer *trainer, tarsia_error *error) {
    REQUIRE_ARGUMENT(trainer, error);
    return trainer->session != NULL
               ? TARSIA_OK
               : FAIL(error, TARSIA_INVALID_ARGUMENT,
                      "expected a trainer with memory, found one that is only planned");
}

float *trainer_state(const tarsia_trainer *trainer, int32_t tensor) {
    if (trainer->session == NULL || tensor == TARSIA_NONE) {
        return NULL;
    }
    return (void *)(trainer->session->state +
                    trainer->plan.graph.root->tensors[tensor].state_offset);
}

const tarsia_train_options *tarsia_trainer_options(const tarsia_trainer *trainer) {
    return &trainer->options;
}

size_t tarsia_trainer_input_count(const tarsia_trainer *trainer) {
    return trainer->trainee.graph->inputs.count;
}

const tarsia_tensor *tarsia_trainer_input(const tarsia_trainer *trainer, size_t index) {
    return index < tarsia_trainer_input_count(trainer) ? &trainer->samples[index] : NULL;
}

size_t tarsia_trainer_output_count(const tarsia_trainer *trainer) {
    return trainer->trainee.outputs.count;
}

const tarsia_tensor *tarsia_trainer_output_target(const tarsia_trainer *trainer, size_t index) {
    return index < tarsia_trainer_output_count(trainer)
               ? &trainer->samples[tarsia_trainer_input_count(trainer) + index]
               : NULL;
}

const tarsia_tensor *tarsia_trainer_output_prediction(const tarsia_trainer *trainer, size_t index) {
    const tarsia_tensor *target = tarsia_trainer_output_target(trainer, index);
    return target != NULL ? target + tarsia_trainer_output_count(trainer) : NULL;
}

const tarsia_tensor *tarsia_trainer_target(const tarsia_trainer *trainer) {
    return tarsia_trainer_output_target(trainer, 0);
}

const tarsia_tensor *tarsia_trainer_prediction(const tarsia_trainer *trainer) {
    return tarsia_trainer_output_prediction(trainer, 0);
}

const tarsia_program *tarsia_trainer_program(const tarsia_trainer *trainer) {
    return trainer->plan.program;
}

const tarsia_memory *tarsia_trainer_memory(const tarsia_trainer *trainer) {
    return &trainer->memory;
}

size_t tarsia_trainer_recomputed_nodes(const tarsia_trainer *trainer) {
    return trainer->plan.graph.recomputed_nodes;
}

const tarsia_step_time *tarsia_trainer_step_time(const tarsia_trainer *trainer, size_t step) {
    const struct frame *frame = trainer->plan.program->frames;
    return frame->times != NULL && step < frame->schedule.step_count ? &frame->times[step] : NULL;
}

size_t tarsia_trainer_parameter_count(const tarsia_trainer *trainer) {
    return trainer->trainee.parameter_count;
}

const tarsia_parameter *tarsia_trainer_parameter(const tarsia_trainer *trainer, size_t index) {
    return index < trainer->trainee.parameter_count
               ? &trainer->trainee.parameters[index].description
               : NULL;
}

uint64_t tarsia_trainer_step_count(const tarsia_trainer *trainer) {
    return trainer->step_count;
}

const float *tarsia_trainer_values(const tarsia_trainer *trainer, size_t parameter) {
    return parameter < trainer->trainee.parameter_count
               ? trainer_state(trainer, trainer->trainee.parameters[parameter].tensor)
               : NULL;
}

const float *tarsia_trainer_gradient(const tarsia_trainer *trainer, size_t parameter) {
    return parameter < trainer->trainee.parameter_count && trainer->options.keep_gradients
               ? trainer_state(trainer, trainer->plan.graph.companions[parameter].total)
               : NULL;
}

tarsia_status tarsia_trainer_set_values(tarsia_trainer *trainer, size_t parameter,
                                        const float *values, size_t count, tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(values, error);
    const tarsia_parameter *description = tarsia_trainer_parameter(trainer, parameter);
    if (description == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a parameter below %zu, found %zu",
                    trainer->trainee.parameter_count, parameter);
    }
    if (count != tarsia_shape_elements(&description->shape)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected %zu values for '%.200s', found %zu",
                    tarsia_shape_elements(&description->shape), description->name, count);
    }
    memmove(trainer_state(trainer, trainer->trainee.parameters[parameter].tensor), values,
            count * sizeof(float));
    return TARSIA_OK;
}

tarsia_status tarsia_trainer_set_learning_rate(tarsia_trainer *trainer, float rate,
                                               tarsia_error *error) {
    REQUIRE_ARGUMENT(trainer, error);
    if (!(rate >= 0 && rate <= FLT_MAX)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a learning rate that is finite and not negative, found %g",
                    (double)rate);
    }
    trainer->options.learning_rate = rate;
    return TARSIA_OK;
}
