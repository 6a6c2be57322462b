#include "support/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/random.h"

// As floats, these bytes are NaNs.
static const int rubbish_byte = 0xFF;

void fill_input(const tarsia_tensor *tensor, void *data, uint64_t seed) {
    struct random random = {seed};
    if (tensor->type == TARSIA_FLOAT32) {
        for (size_t index = 0; index < tarsia_shape_elements(&tensor->shape); index++) {
            ((float *)data)[index] = random_real(&random, -2, 2);
        }
    } else if (tensor->type == TARSIA_INT8 || tensor->type == TARSIA_UINT8) {
        random_bytes(&random, data, tarsia_tensor_bytes(tensor));
    }
}

static void bind_buffers(struct trial *trial, enum guarded_side side) {
    const size_t input_count = tarsia_program_input_count(trial->program);
    const size_t output_count = tarsia_program_output_count(trial->program);
    trial->inputs = checked_allocate(input_count * sizeof(struct guarded));
    trial->outputs = checked_allocate(output_count * sizeof(struct guarded));
    for (size_t index = 0; index < input_count; index++) {
        const tarsia_tensor *tensor = tarsia_program_input(trial->program, index);
        struct guarded *input = &trial->inputs[index];
        *input = guarded_make(tarsia_tensor_bytes(tensor), side);
        fill_input(tensor, input->data, index);
        guarded_make_read_only(input);
        ASSERT_OK(
            tarsia_session_bind_input(trial->session, index, input->data, input->bytes, &error));
    }
    for (size_t index = 0; index < output_count; index++) {
        struct guarded *output = &trial->outputs[index];
        *output =
            guarded_make(tarsia_tensor_bytes(tarsia_program_output(trial->program, index)), side);
        ASSERT_OK(
            tarsia_session_bind_output(trial->session, index, output->data, output->bytes, &error));
    }
}

struct trial trial_prepare(tarsia_model *model, tarsia_options options, enum guarded_side side) {
    struct trial trial = {0};
    options.caller_arena = true;
    options.caller_buffers = true;
    ASSERT_OK(tarsia_session_create(model, &options, &trial.session, &error));
    trial.program = tarsia_session_program(trial.session);
    trial.arena = guarded_make(tarsia_program_memory(trial.program)->arena_bytes, side);
    ASSERT_OK(
        tarsia_session_bind_arena(trial.session, trial.arena.data, trial.arena.bytes, &error));
    bind_buffers(&trial, side);
    return trial;
}

void trial_run(const struct trial *trial) {
    memset(trial->arena.data, rubbish_byte, trial->arena.bytes);
    for (size_t index = 0; index < tarsia_program_output_count(trial->program); index++) {
        memset(trial->outputs[index].data, rubbish_byte, trial->outputs[index].bytes);
    }
    ASSERT_OK(tarsia_session_run(trial->session, &error));
}

struct trial trial_of(tarsia_model *model, tarsia_options options) {
    const struct trial trial = trial_prepare(model, options, GUARD_AFTER);
    trial_run(&trial);
    return trial;
}

struct trial trial_keeping_all(tarsia_model *model, tarsia_options options) {
    const size_t count = tarsia_graph_tensor_count(tarsia_model_graph(model));
    int32_t *tensors = checked_allocate(count * sizeof(*tensors));
    for (size_t index = 0; index < count; index++) {
        tensors[index] = (int32_t)index;
    }
    options.kept_tensors = (tarsia_id_list){tensors, count};
    const struct trial trial = trial_of(model, options);
    free(tensors);
    return trial;
}

void trial_release(struct trial *trial) {
    for (size_t index = 0; index < tarsia_program_input_count(trial->program); index++) {
        guarded_release(&trial->inputs[index]);
    }
    for (size_t index = 0; index < tarsia_program_output_count(trial->program); index++) {
        guarded_release(&trial->outputs[index]);
    }
    free(trial->inputs);
    free(trial->outputs);
    guarded_release(&trial->arena);
    tarsia_session_destroy(trial->session);
    *trial = (struct trial){0};
}

static bool floats_agree(const float *found, const float *expected, size_t count, float tolerance) {
    float largest = 0;
    for (size_t index = 0; index < count; index++) {
        largest = fmaxf(largest, fabsf(expected[index]));
    }
    for (size_t index = 0; index < count; index++) {
        if (!(fabsf(found[index] - expected[index]) <= tolerance * largest)) {
            print_error("element %zu: expected %g, found %g\n", index, expected[index],
                        found[index]);
            return false;
        }
    }
    return true;
}

bool values_agree(const tarsia_tensor *tensor, const void *found, const void *expected,
                  float tolerance) {
    if (tensor->type == TARSIA_FLOAT32) {
        return floats_agree(found, expected, tarsia_shape_elements(&tensor->shape), tolerance);
    }
    const uint8_t *found_bytes = found;
    const uint8_t *expected_bytes = expected;
    const size_t bytes = tarsia_tensor_bytes(tensor);
    for (size_t index = 0; index < bytes; index++) {
        if (found_bytes[index] != expected_bytes[index]) {
            print_error("byte %zu: expected %d, found %d\n", index, expected_bytes[index],
                        found_bytes[index]);
            return false;
        }
    }
    return true;
}

bool trials_agree(const struct trial *found, const struct trial *expected, float tolerance) {
    for (size_t index = 0; index < tarsia_program_output_count(expected->program); index++) {
        if (!values_agree(tarsia_program_output(expected->program, index),
                          found->outputs[index].data, expected->outputs[index].data, tolerance)) {
            print_error("in output %zu\n", index);
            return false;
        }
    }
    return true;
}
