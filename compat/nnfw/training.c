// Prepares a trainer, and feeds it batch by batch.
#include "training.h"

#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "request.h"

// ---- Preparing ----

// A sample lacks the batch axis of the port's shape, unless the model has none to tell apart.
static bool shape_batch(const tarsia_tensor *sample, int32_t count, const tarsia_shape *whole,
                        tarsia_shape *shape) {
    *shape = sample->shape;
    if (shape->rank < whole->rank || shape->rank == 0) {
        memmove(shape->dimensions + 1, shape->dimensions, (size_t)shape->rank * sizeof(int32_t));
        shape->dimensions[0] = 1;
        shape->rank++;
    }
    const uint64_t elements = (uint64_t)tarsia_shape_elements(shape) * (uint64_t)count;
    if (elements == 0 || elements > INT32_MAX || elements > SIZE_MAX / sizeof(double)) {
        return false;
    }
    shape->dimensions[0] *= count;
    return true;
}

// Without `applies` it only tells whether every batch is a possible tensor.
static bool shape_batches(nnfw_session *session, const tarsia_trainer *trainer, bool applies) {
    const int32_t count = tarsia_trainer_options(trainer)->batch_size;
    const size_t inputs = session->entry->counts[SIDE_INPUT];
    for (size_t index = 0; index < inputs + session->entry->counts[SIDE_OUTPUT]; index++) {
        const bool is_input = index < inputs;
        struct port *port = is_input ? &session->entry->ports[SIDE_INPUT][index]
                                     : &session->entry->ports[SIDE_OUTPUT][index - inputs];
        const tarsia_tensor *sample =
            is_input ? tarsia_trainer_input(trainer, index)
                     : tarsia_trainer_output_prediction(trainer, index - inputs);
        tarsia_shape shape;
        if (!shape_batch(sample, count, &port->shape, &shape)) {
            return false;
        }
        if (applies) {
            port->shape = shape;
            port->type = sample->type;
        }
    }
    return true;
}

// A failure leaves the trainer to the caller, and the session as it was.
static NNFW_STATUS adopt_trainer(nnfw_session *session, tarsia_trainer *trainer) {
    if (!shape_batches(session, trainer, false)) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected tensors of 1 to %d elements in a batch of %d, found others",
                    INT32_MAX, (int)tarsia_trainer_options(trainer)->batch_size);
    }
    struct port *expected = calloc(tarsia_trainer_output_count(trainer), sizeof(*expected));
    tarsia_batch_output *outputs = calloc(tarsia_trainer_output_count(trainer), sizeof(*outputs));
    if (expected == NULL || outputs == NULL) {
        free(expected);
        free(outputs);
        return FAIL_OUT_OF_MEMORY(session);
    }
    shape_batches(session, trainer, true);
    session->training.trainer = trainer;
    session->training.expected = expected;
    session->training.outputs = outputs;
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS create_trainer(nnfw_session *session, tarsia_train_options options) {
    if (!options.trainable.all && options.trainable.last_operators == 0 &&
        options.trainable.nodes.count == 0) {
        options.trainable.last_operators = 1;
    }
    tarsia_trainer *trainer = NULL;
    struct request request;
    NNFW_STATUS status = request_make(session, REQUEST_TRAINING, &request);
    if (status == NNFW_STATUS_NO_ERROR) {
        options.run = request.options;
        options.output = TARSIA_ALL_OUTPUTS;
        options.no_added_biases = true;
        status = session_outcome(session, tarsia_trainer_create(session->source.model, &options,
                                                                &trainer, &session->error));
    }
    request_release(&request);
    TRY(status);
    status = adopt_trainer(session, trainer);
    if (status != NNFW_STATUS_NO_ERROR) {
        tarsia_trainer_destroy(trainer);
    }
    return status;
}

static NNFW_STATUS refuse_forms(nnfw_session *session) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < session->entry->counts[side]; index++) {
            const struct port *port = &session->entry->ports[side][index];
            if (port->is_channels_first || (port->is_float && port->is_quantized)) {
                return FAIL(session, NNFW_STATUS_ERROR,
                            "%s %zu: expected training in the model's layout and type",
                            side_name(side), index);
            }
        }
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train_prepare(nnfw_session *session) {
    REQUIRE_STATE(session, STATE_LOADED);
    session->entry = session->entries;
    session->owns_outputs = false;
    session->trace.is_on =
        workspace_exists(session) && setting_is_on(&session->settings, "TRACING_MODE");
    tarsia_train_options options;
    TRY(refuse_forms(session));
    TRY(kernels_bind(session));
    TRY(training_choose_options(session, &options));
    TRY(create_trainer(session, options));
    session->training.is_frozen = !training_has_chosen_parameters(session, &options);
    session->state = STATE_PREPARED_TRAINING;
    dump_graphs(session, tarsia_trainer_program(session->training.trainer));
    return NNFW_STATUS_NO_ERROR;
}

void training_release(struct training *training) {
    const size_t count =
        training->trainer != NULL ? tarsia_trainer_output_count(training->trainer) : 0;
    for (size_t index = 0; index < count; index++) {
        free(training->expected[index].copy);
    }
    free(training->expected);
    free(training->outputs);
    tarsia_trainer_destroy(training->trainer);
    *training = (struct training){0};
}

// ---- Buffers ----

static tarsia_tensor batch_of(const struct port *port) {
    return (tarsia_tensor){.type = port->type, .shape = port->shape};
}

// In a double, which cannot overflow and is exact for every size that could match.
static double described_bytes(const nnfw_tensorinfo *info) {
    static const uint8_t element_bytes[] = {
        [NNFW_TYPE_TENSOR_FLOAT32] = 4,
        [NNFW_TYPE_TENSOR_INT32] = 4,
        [NNFW_TYPE_TENSOR_QUANT8_ASYMM] = 1,
        [NNFW_TYPE_TENSOR_BOOL] = 1,
        [NNFW_TYPE_TENSOR_UINT8] = 1,
        [NNFW_TYPE_TENSOR_INT64] = 8,
        [NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED] = 1,
        [NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED] = 2,
    };
    if ((size_t)info->dtype >= COUNT_OF(element_bytes) || (uint32_t)info->rank > NNFW_MAX_RANK) {
        return 0;
    }
    double bytes = element_bytes[info->dtype];
    for (int32_t axis = 0; axis < info->rank; axis++) {
        bytes *= info->dims[axis] > 0 ? info->dims[axis] : 0;
    }
    return bytes;
}

static NNFW_STATUS set_batch(nnfw_session *session, struct port *port, tarsia_tensor batch,
                             const void *buffer, const nnfw_tensorinfo *info) {
    const size_t bytes = tarsia_tensor_bytes(&batch);
    if (info != NULL && described_bytes(info) != (double)bytes) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected a batch of %zu bytes, found one described as %.0f", bytes,
                    described_bytes(info));
    }
    return buffer_set(session, port, buffer, bytes);
}

NNFW_STATUS nnfw_train_input_tensorinfo(nnfw_session *session, uint32_t index,
                                        nnfw_tensorinfo *info) {
    REQUIRE_STATE(session, STATES_TRAINING);
    REQUIRE_ARGUMENT(session, info);
    return port_describe(session, SIDE_INPUT, index, info);
}

NNFW_STATUS nnfw_train_expected_tensorinfo(nnfw_session *session, uint32_t index,
                                           nnfw_tensorinfo *info) {
    REQUIRE_STATE(session, STATES_TRAINING);
    REQUIRE_ARGUMENT(session, info);
    return port_describe(session, SIDE_OUTPUT, index, info);
}

NNFW_STATUS nnfw_train_set_input(nnfw_session *session, uint32_t index, const void *input,
                                 const nnfw_tensorinfo *input_info) {
    REQUIRE_ARGUMENT(session, input);
    REQUIRE_STATE(session, STATES_TRAINING);
    struct port *port = NULL;
    TRY(port_find(session, SIDE_INPUT, index, &port));
    return set_batch(session, port, batch_of(port), input, input_info);
}

NNFW_STATUS nnfw_train_set_expected(nnfw_session *session, uint32_t index, const void *expected,
                                    const nnfw_tensorinfo *expected_info) {
    REQUIRE_ARGUMENT(session, expected);
    REQUIRE_STATE(session, STATES_TRAINING);
    struct port *output = NULL;
    TRY(port_find(session, SIDE_OUTPUT, index, &output));
    return set_batch(session, &session->training.expected[index], batch_of(output), expected,
                     expected_info);
}

NNFW_STATUS nnfw_train_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type,
                                  void *buffer, size_t length) {
    REQUIRE_STATE(session, STATES_TRAINING);
    (void)type;
    struct port *port = NULL;
    TRY(port_find(session, SIDE_OUTPUT, index, &port));
    return buffer_set(session, port, buffer, length);
}

// ---- Steps ----

// The interface's losses all take targets of the output's own type and shape.
static NNFW_STATUS gather_output(nnfw_session *session, size_t index, bool needs_targets,
                                 tarsia_batch_output *output) {
    const struct port *port = &session->entry->ports[SIDE_OUTPUT][index];
    struct port *expected = &session->training.expected[index];
    const tarsia_tensor batch = batch_of(port);
    if (needs_targets || expected->buffer != NULL) {
        TRY(buffer_to_read(session, (struct reading){"target", index, expected, &batch},
                           &output->targets));
    }
    if (port->buffer != NULL) {
        void *data = NULL;
        TRY(buffer_to_write(session, index, &batch, &data));
        output->predictions = data;
    }
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS gather_batch(nnfw_session *session, bool needs_targets, const void **inputs,
                                tarsia_batch_output *outputs) {
    for (size_t index = 0; index < session->entry->counts[SIDE_INPUT]; index++) {
        struct port *port = &session->entry->ports[SIDE_INPUT][index];
        const tarsia_tensor input = batch_of(port);
        TRY(buffer_to_read(session, (struct reading){"input", index, port, &input},
                           &inputs[index]));
    }
    for (size_t index = 0; index < session->entry->counts[SIDE_OUTPUT]; index++) {
        TRY(gather_output(session, index, needs_targets, &outputs[index]));
    }
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS deliver_outputs(nnfw_session *session, const tarsia_batch_output *outputs) {
    const size_t count = session->entry->counts[SIDE_OUTPUT];
    memcpy(session->training.outputs, outputs, count * sizeof(*outputs));
    session->state = STATE_FINISHED_TRAINING;
    for (size_t index = 0; index < count; index++) {
        const tarsia_tensor batch = batch_of(&session->entry->ports[SIDE_OUTPUT][index]);
        if (outputs[index].predictions != NULL) {
            TRY(buffer_deliver(session, index, outputs[index].predictions,
                               tarsia_tensor_bytes(&batch)));
        }
    }
    return NNFW_STATUS_NO_ERROR;
}

// `outputs` are this step's own, so that a failure leaves the losses of the last one.
static NNFW_STATUS step(nnfw_session *session, bool updates, const void **inputs,
                        tarsia_batch_output *outputs) {
    tarsia_trainer *trainer = session->training.trainer;
    const tarsia_batch batch = {.count = (size_t)tarsia_trainer_options(trainer)->batch_size,
                                .inputs = inputs};
    TRY(gather_batch(session, updates, inputs, outputs));
    if (updates && !session->training.is_frozen) {
        trace_begin_run(&session->trace);
        TRY(session_outcome(
            session, tarsia_trainer_step_outputs(trainer, &batch, outputs, NULL, &session->error)));
        trace_add_training_step(&session->trace, trainer);
    } else {
        TRY(session_outcome(session, tarsia_trainer_evaluate_outputs(trainer, &batch, outputs, NULL,
                                                                     &session->error)));
    }
    return deliver_outputs(session, outputs);
}

NNFW_STATUS nnfw_train(nnfw_session *session, bool update_weights) {
    REQUIRE_STATE(session, STATES_TRAINING);
    const void **inputs = calloc(session->entry->counts[SIDE_INPUT], sizeof(*inputs));
    tarsia_batch_output *outputs = calloc(session->entry->counts[SIDE_OUTPUT], sizeof(*outputs));
    const NNFW_STATUS status = inputs != NULL && outputs != NULL
                                   ? step(session, update_weights, inputs, outputs)
                                   : FAIL_OUT_OF_MEMORY(session);
    free(inputs);
    free(outputs);
    return status;
}

NNFW_STATUS nnfw_train_get_loss(nnfw_session *session, uint32_t index, float *loss) {
    REQUIRE_ARGUMENT(session, loss);
    REQUIRE_STATE(session, STATE_FINISHED_TRAINING);
    struct port *port = NULL;
    TRY(port_find(session, SIDE_OUTPUT, index, &port));
    const tarsia_batch_output *output = &session->training.outputs[index];
    if (output->targets == NULL) {
        return FAIL(session, NNFW_STATUS_ERROR, "found no loss, as no expected output was set");
    }
    *loss = (float)output->loss;
    return NNFW_STATUS_NO_ERROR;
}
