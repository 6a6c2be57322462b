#include "engine.h"

#include <stdlib.h>
#include <string.h>

#include "request.h"

enum {
    IMAGE_RANK = 4
};

// ---- Forms ----

static bool is_converted(const struct port *port) {
    return port->is_float || port->has_float_buffer;
}

// Where a layout cannot apply, onert ignores it.
static bool is_transposed(const struct port *port, const tarsia_graph *graph, int32_t tensor) {
    return port->is_channels_first && tarsia_graph_tensor(graph, tensor)->shape.rank == IMAGE_RANK;
}

static void move_channels_first(tarsia_shape *shape) {
    const int32_t *sizes = shape->dimensions;
    if (shape->rank == IMAGE_RANK) {
        *shape = (tarsia_shape){IMAGE_RANK, {sizes[0], sizes[3], sizes[1], sizes[2]}};
    }
}

static void move_channels_last(tarsia_shape *shape) {
    const int32_t *sizes = shape->dimensions;
    if (shape->rank == IMAGE_RANK) {
        *shape = (tarsia_shape){IMAGE_RANK, {sizes[0], sizes[2], sizes[3], sizes[1]}};
    }
}

static const tarsia_graph *entry_graph(const nnfw_session *session) {
    return tarsia_graph_subgraph(tarsia_model_graph(session->source.model),
                                 session->entry->subgraph);
}

// Without a program to read the shapes from, they are brought to the caller's layouts by hand.
static void transpose_shapes(nnfw_session *session) {
    const tarsia_graph *graph = entry_graph(session);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < session->entry->counts[side]; index++) {
            struct port *port = &session->entry->ports[side][index];
            if (is_transposed(port, graph, side_tensors(graph, side).ids[index])) {
                move_channels_first(&port->shape);
            }
        }
    }
}

void engine_set_layout(nnfw_session *session, enum side side, size_t index,
                       bool is_channels_first) {
    struct port *port = &session->entry->ports[side][index];
    const tarsia_graph *graph = entry_graph(session);
    const int32_t tensor = side_tensors(graph, side).ids[index];
    const bool was_transposed = is_transposed(port, graph, tensor);
    port->is_channels_first = is_channels_first;
    if (session->state == STATE_LOADED || is_transposed(port, graph, tensor) == was_transposed) {
        return;
    }
    if (is_channels_first) {
        move_channels_first(&port->shape);
    } else {
        move_channels_last(&port->shape);
    }
    session->engine.is_outdated = true;
    if (side == SIDE_OUTPUT) {
        // What the last run left is in the other layout.
        session->state = STATE_PREPARED;
    }
}

static void add_forms(const nnfw_session *session, struct request *request) {
    const struct entry *entry = session->entry;
    const tarsia_graph *graph = entry_graph(session);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < entry->counts[side]; index++) {
            const struct port *port = &entry->ports[side][index];
            const bool transposes =
                is_transposed(port, graph, side_tensors(graph, side).ids[index]);
            if (transposes || is_converted(port)) {
                request->forms[request->options.port_form_count++] = (tarsia_port_form){
                    .is_output = side == SIDE_OUTPUT,
                    .index = index,
                    .form = {transposes ? TARSIA_LAYOUT_NCHW : TARSIA_LAYOUT_NHWC,
                             is_converted(port)},
                };
            }
            if (transposes && side == SIDE_INPUT && session->state == STATE_LOADED) {
                move_channels_first(&request->shapes[index].shape);
            }
        }
    }
}

static bool has_forms(const struct entry *entry) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < entry->counts[side]; index++) {
            const struct port *port = &entry->ports[side][index];
            if (port->is_channels_first || is_converted(port)) {
                return true;
            }
        }
    }
    return false;
}

// ---- Making ----

// An output whose shape depends on data keeps the file's, or the last run's.
static void read_shapes(struct entry *entry, const tarsia_program *program) {
    for (size_t index = 0; index < entry->counts[SIDE_INPUT]; index++) {
        entry->ports[SIDE_INPUT][index].shape = tarsia_program_input(program, index)->shape;
    }
    for (size_t index = 0; index < entry->counts[SIDE_OUTPUT]; index++) {
        const tarsia_tensor *output = tarsia_program_output(program, index);
        if ((output->flags & TARSIA_TENSOR_DYNAMIC) == 0) {
            entry->ports[SIDE_OUTPUT][index].shape = output->shape;
        }
    }
}

// The caller knows nothing of compiling again, so the model's variables must go on. A failure
// releases the new engine.
static NNFW_STATUS take_over(nnfw_session *session, struct engine *engine) {
    const tarsia_session *former = session->engine.session;
    const tarsia_status status =
        former != NULL ? tarsia_session_copy_state(engine->session, former, &session->error)
                       : TARSIA_OK;
    if (status != TARSIA_OK) {
        engine_release(engine);
        return session_outcome(session, status);
    }
    if (former == NULL) {
        dump_graphs(session, tarsia_session_program(engine->session));
    }
    engine_release(&session->engine);
    session->engine = *engine;
    return NNFW_STATUS_NO_ERROR;
}

// The file has 1 for each dynamic axis, which need not be a size that the model can take.
static bool lacks_shapes(const struct entry *entry, tarsia_status status) {
    bool has_unknown_axes = false;
    for (size_t index = 0; index < entry->counts[SIDE_INPUT]; index++) {
        has_unknown_axes |= entry->ports[SIDE_INPUT][index].unknown_axes != 0;
    }
    return has_unknown_axes && status == TARSIA_INVALID_MODEL;
}

static NNFW_STATUS create_as_requested(nnfw_session *session, struct request *request,
                                       bool may_wait) {
    struct engine engine = {
        .first_entry = session->entry,
        .entry = session->entry,
        .has_times = session->trace.is_on,
        .keeps_tensors = session->quantization.is_recording,
    };
    add_forms(session, request);
    request->options.caller_buffers = true;
    if (engine.keeps_tensors) {
        TRY(quantization_list_tensors(session, &request->options.kept_tensors));
    }
    request_add_costs(session, request);
    const tarsia_status status = tarsia_session_create(session->source.model, &request->options,
                                                       &engine.session, &session->error);
    if (may_wait && lacks_shapes(session->entry, status)) {
        session_note(session, session->error.message);
        return NNFW_STATUS_NO_ERROR;
    }
    TRY(session_outcome(session, status));
    return take_over(session, &engine);
}

static NNFW_STATUS create(nnfw_session *session, bool may_wait) {
    struct request request;
    NNFW_STATUS status = request_make(session, REQUEST_INFERENCE, &request);
    if (status == NNFW_STATUS_NO_ERROR) {
        status = create_as_requested(session, &request, may_wait);
    }
    request_release(&request);
    return status;
}

void engine_release(struct engine *engine) {
    tarsia_session_destroy(engine->session);
    *engine = (struct engine){0};
}

// ---- Keeping up ----

static bool must_create(const nnfw_session *session) {
    const struct engine *engine = &session->engine;
    const bool is_first = session->entry == engine->first_entry;
    return engine->session == NULL || engine->is_outdated ||
           (session->trace.is_on && !engine->has_times) ||
           (session->quantization.is_recording && !(engine->keeps_tensors && is_first)) ||
           (!is_first && has_forms(session->entry));
}

static NNFW_STATUS select_entry(nnfw_session *session) {
    const tarsia_signature *signature = entry_signature(session->entry, session->source.model);
    const char *name = signature != NULL ? signature->name : NULL;
    TRY(session_outcome(session,
                        tarsia_session_select(session->engine.session, name, &session->error)));
    session->engine.entry = session->entry;
    return NNFW_STATUS_NO_ERROR;
}

static bool has_new_shapes(const struct entry *entry, const tarsia_program *program) {
    for (size_t index = 0; index < entry->counts[SIDE_INPUT]; index++) {
        const tarsia_shape *wanted = &entry->ports[SIDE_INPUT][index].shape;
        const tarsia_shape *present = &tarsia_program_input(program, index)->shape;
        if (wanted->rank != present->rank || memcmp(wanted->dimensions, present->dimensions,
                                                    (size_t)wanted->rank * sizeof(int32_t)) != 0) {
            return true;
        }
    }
    return false;
}

static NNFW_STATUS resize(nnfw_session *session) {
    tarsia_input_shape *shapes = request_list_shapes(session->entry);
    if (shapes == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    const tarsia_status status = tarsia_session_resize(
        session->engine.session, shapes, session->entry->counts[SIDE_INPUT], &session->error);
    free(shapes);
    return session_outcome(session, status);
}

NNFW_STATUS engine_update(nnfw_session *session) {
    const struct engine *engine = &session->engine;
    if (must_create(session)) {
        TRY(create(session, false));
    } else {
        if (engine->entry != session->entry) {
            TRY(select_entry(session));
        }
        if (has_new_shapes(session->entry, tarsia_session_program(engine->session))) {
            TRY(resize(session));
        }
    }
    read_shapes(session->entry, tarsia_session_program(engine->session));
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS engine_update_or_wait(nnfw_session *session) {
    if (session->engine.session != NULL) {
        return engine_update(session);
    }
    TRY(create(session, true));
    if (session->engine.session != NULL) {
        read_shapes(session->entry, tarsia_session_program(session->engine.session));
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_prepare(nnfw_session *session) {
    REQUIRE_STATE(session, STATE_LOADED);
    const struct settings *settings = &session->settings;
    const bool has_workspace = workspace_exists(session);
    session->trace.is_on = has_workspace && setting_is_on(settings, "TRACING_MODE");
    session->quantization.is_recording = has_workspace && setting_is_on(settings, "MINMAX_DUMP");
    session->owns_outputs = setting_is_on(settings, "INTERNAL_OUTPUT_ALLOC");
    session->entry = session->entries;
    TRY(kernels_bind(session));
    TRY(engine_update_or_wait(session));
    if (session->engine.session == NULL) {
        transpose_shapes(session);
    }
    session->state = STATE_PREPARED;
    return NNFW_STATUS_NO_ERROR;
}
