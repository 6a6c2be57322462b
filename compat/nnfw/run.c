// Inference: the caller's buffers, and runs in the foreground and the background.
#include "buffers.h"
#include "engine.h"

// ---- Buffers ----

// Earlier releases convert for a float buffer, and later ones ignore the type, so that their
// callers may pass any. The length tells the two apart.
static NNFW_STATUS set_buffer(nnfw_session *session, struct port *port, NNFW_TYPE type,
                              const void *buffer, size_t length) {
    TRY(buffer_set(session, port, buffer, length));
    const bool holds_floats = type == NNFW_TYPE_TENSOR_FLOAT32 && port->is_quantized &&
                              !port->is_float && length != 0 &&
                              length / sizeof(float) >= tarsia_shape_elements(&port->shape);
    session->engine.is_outdated |= holds_floats != port->has_float_buffer;
    port->has_float_buffer = holds_floats;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type,
                           const void *buffer, size_t length) {
    REQUIRE_STATE(session, STATES_READY);
    struct port *port = NULL;
    TRY(port_find(session, SIDE_INPUT, index, &port));
    return set_buffer(session, port, type, buffer, length);
}

NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer,
                            size_t length) {
    REQUIRE_STATE(session, STATES_READY);
    struct port *port = NULL;
    TRY(port_find(session, SIDE_OUTPUT, index, &port));
    return set_buffer(session, port, type, buffer, length);
}

static NNFW_STATUS bind_input(nnfw_session *session, size_t index) {
    tarsia_session *engine = session->engine.session;
    const tarsia_tensor *tensor = tarsia_program_input(tarsia_session_program(engine), index);
    struct port *port = &session->entry->ports[SIDE_INPUT][index];
    const void *data = NULL;
    TRY(buffer_to_read(session, (struct reading){"input", index, port, tensor}, &data));
    return session_outcome(session,
                           tarsia_session_bind_input(engine, index, data,
                                                     tarsia_tensor_bytes(tensor), &session->error));
}

// One whose shape depends on data stays in Tarsia's memory until the run has ended.
static NNFW_STATUS bind_output(nnfw_session *session, size_t index) {
    tarsia_session *engine = session->engine.session;
    const tarsia_tensor *tensor = tarsia_program_output(tarsia_session_program(engine), index);
    if ((tensor->flags & TARSIA_TENSOR_DYNAMIC) != 0) {
        return NNFW_STATUS_NO_ERROR;
    }
    void *data = NULL;
    TRY(buffer_to_write(session, index, tensor, &data));
    return session_outcome(session, tarsia_session_bind_output(engine, index, data,
                                                               tarsia_tensor_bytes(tensor),
                                                               &session->error));
}

// ---- Runs ----

static NNFW_STATUS begin(nnfw_session *session) {
    // The last run's outputs are gone, whatever becomes of this one.
    session->state = STATE_PREPARED;
    TRY(engine_update(session));
    for (size_t index = 0; index < session->entry->counts[SIDE_INPUT]; index++) {
        TRY(bind_input(session, index));
    }
    for (size_t index = 0; index < session->entry->counts[SIDE_OUTPUT]; index++) {
        TRY(bind_output(session, index));
    }
    trace_begin_run(&session->trace);
    return NNFW_STATUS_NO_ERROR;
}

// Every shape is known, and the inputs are recorded, before any output is delivered: a buffer may
// be too short, or lie over an input.
static NNFW_STATUS end(nnfw_session *session) {
    const tarsia_session *engine = session->engine.session;
    const size_t count = session->entry->counts[SIDE_OUTPUT];
    for (size_t index = 0; index < count; index++) {
        session->entry->ports[SIDE_OUTPUT][index].shape =
            tarsia_session_output(engine, index)->shape;
    }
    trace_add_run(&session->trace, engine);
    if (session->quantization.is_recording) {
        TRY(quantization_record(session));
    }
    for (size_t index = 0; index < count; index++) {
        TRY(buffer_deliver(session, index, tarsia_session_output_data(engine, index),
                           tarsia_tensor_bytes(tarsia_session_output(engine, index))));
    }
    session->state = STATE_FINISHED_RUN;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_run(nnfw_session *session) {
    REQUIRE_STATE(session, STATES_READY);
    TRY(begin(session));
    TRY(session_outcome(session, tarsia_session_run(session->engine.session, &session->error)));
    return end(session);
}

NNFW_STATUS nnfw_run_async(nnfw_session *session) {
    REQUIRE_STATE(session, STATES_READY);
    TRY(begin(session));
    TRY(session_outcome(session, tarsia_session_start(session->engine.session, &session->error)));
    session->state = STATE_RUNNING;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_await(nnfw_session *session) {
    REQUIRE_STATE(session, STATES_ALL);
    if (session->state != STATE_RUNNING) {
        return FAIL(session, NNFW_STATUS_ERROR, "nnfw_await: expected a run, found none started");
    }
    session->state = STATE_PREPARED;
    TRY(session_outcome(session, tarsia_session_wait(session->engine.session, &session->error)));
    return end(session);
}

NNFW_STATUS nnfw_get_output(nnfw_session *session, uint32_t index, nnfw_tensorinfo *out_info,
                            const void **out_buffer) {
    REQUIRE_ARGUMENT(session, out_info);
    REQUIRE_ARGUMENT(session, out_buffer);
    REQUIRE_STATE(session, STATE_FINISHED_RUN);
    if (!session->owns_outputs) {
        return FAIL(session, NNFW_STATUS_ERROR,
                    "nnfw_get_output: expected NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC before preparing");
    }
    TRY(port_describe(session, SIDE_OUTPUT, index, out_info));
    if (session->entry->ports[SIDE_OUTPUT][index].has_float_buffer) {
        out_info->dtype = NNFW_TYPE_TENSOR_FLOAT32;
    }
    *out_buffer = tarsia_session_output_data(session->engine.session, index);
    return NNFW_STATUS_NO_ERROR;
}
