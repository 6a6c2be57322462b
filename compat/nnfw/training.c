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
    for (size_t index = 0; index <= inputs; index++) {
        const bool is_input = index < inputs;
        struct port *port = is_input ? &session->entry->ports[SIDE_INPUT][index]
                                     : &session->entry->ports[SIDE_OUTPUT][0];
        const tarsia_tensor *sample =
            is_input ? tarsia_trainer_input(trainer, index) : tarsia_trainer_prediction(trainer);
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
        status = session_outcome(session, tarsia_trainer_create(session->source.model, &options,
                                                                &trainer, &session->error));
    }
    request_release(&request);
    TRY(status);
    if (!shape_batches(session, trainer, false)) {
        tarsia_trainer_destroy(trainer);
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected tensors of 1 to %d elements in a batch of %d, found others",
                    INT32_MAX, (int)options.batch_size);
    }
    shape_batches(session, trainer, true);
    session->training.trainer = trainer;
    return NNFW_STATUS_NO_ERROR;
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
    tarsia_trainer_destroy(training->trainer);
    free(training->expected.copy);
    *training = (struct training){0};
}

// ---- Buffers ----

static tarsia_tensor batch_of(const struct port *port) {
    return (tarsia_tensor){.type = port->type, .shape = port->shape};
}

static tarsia_tensor expected_batch(const nnfw_session *session) {
    return (tarsia_tensor){.type = tarsia_trainer_target(session->training.trainer)->type,
                           .shape = session->entry->ports[SIDE_OUTPUT][0].shape};
}

static NNFW_STATUS check_output(nnfw_session *session, uint32_t index) {
    if (index != 0) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "expected output 0, which alone is trained, found index %zu", (size_t)index);
    }
    return NNFW_STATUS_NO_ERROR;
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
    TRY(check_output(session, index));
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
    TRY(check_output(session, index));
    return set_batch(session, &session->training.expected, expected_batch(session), expected,
                     expected_info);
}

NNFW_STATUS nnfw_train_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type,
                                  void *buffer, size_t length) {
    REQUIRE_STATE(session, STATES_TRAINING);
    (void)type;
    TRY(check_output(session, index));
    return buffer_set(session, &session->entry->ports[SIDE_OUTPUT][0], buffer, length);
}

// ---- Steps ----

static NNFW_STATUS gather_batch(nnfw_session *session, bool needs_targets, const void **inputs,
                                tarsia_batch *batch) {
    struct training *training = &session->training;
    *batch = (tarsia_batch){.count = (size_t)tarsia_trainer_options(training->trainer)->batch_size,
                            .inputs = inputs};
    for (size_t index = 0; index < session->entry->counts[SIDE_INPUT]; index++) {
        struct port *port = &session->entry->ports[SIDE_INPUT][index];
        const tarsia_tensor input = batch_of(port);
        TRY(buffer_to_read(session, (struct reading){"input", index, port, &input},
                           &inputs[index]));
    }
    if (needs_targets || training->expected.buffer != NULL) {
        const tarsia_tensor targets = expected_batch(session);
        const struct reading reading = {"target", 0, &training->expected, &targets};
        TRY(buffer_to_read(session, reading, &batch->targets));
    }
    const struct port *output = &session->entry->ports[SIDE_OUTPUT][0];
    if (output->buffer != NULL) {
        const tarsia_tensor predictions = batch_of(output);
        void *data = NULL;
        TRY(buffer_to_write(session, 0, &predictions, &data));
        batch->predictions = data;
    }
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS step(nnfw_session *session, bool updates, const void **inputs) {
    struct training *training = &session->training;
    tarsia_batch batch;
    double loss = 0;
    TRY(gather_batch(session, updates, inputs, &batch));
    if (updates && !training->is_frozen) {
        trace_begin_run(&session->trace);
        TRY(session_outcome(
            session, tarsia_trainer_step(training->trainer, &batch, &loss, &session->error)));
        trace_add_training_step(&session->trace, training->trainer);
    } else {
        TRY(session_outcome(
            session, tarsia_trainer_evaluate(training->trainer, &batch, &loss, &session->error)));
    }
    training->has_loss = batch.targets != NULL;
    training->loss = (float)loss;
    session->state = STATE_FINISHED_TRAINING;
    const tarsia_tensor predictions = batch_of(&session->entry->ports[SIDE_OUTPUT][0]);
    return batch.predictions != NULL
               ? buffer_deliver(session, 0, batch.predictions, tarsia_tensor_bytes(&predictions))
               : NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train(nnfw_session *session, bool update_weights) {
    REQUIRE_STATE(session, STATES_TRAINING);
    const void **inputs = calloc(session->entry->counts[SIDE_INPUT] + 1, sizeof(void *));
    if (inputs == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    const NNFW_STATUS status = step(session, update_weights, inputs);
    free(inputs);
    return status;
}

NNFW_STATUS nnfw_train_get_loss(nnfw_session *session, uint32_t index, float *loss) {
    REQUIRE_ARGUMENT(session, loss);
    REQUIRE_STATE(session, STATE_FINISHED_TRAINING);
    TRY(check_output(session, index));
    if (!session->training.has_loss) {
        return FAIL(session, NNFW_STATUS_ERROR, "found no loss, as no expected output was set");
    }
    *loss = session->training.loss;
    return NNFW_STATUS_NO_ERROR;
}
