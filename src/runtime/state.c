// A session's state: variables, state tensors, and which subgraphs have been called once.
#include <string.h>

#include "base/error.h"
#include "graph/control.h"
#include "graph/shape.h"
#include "runtime/session.h"

// State starts at its data if it has any, and otherwise at the real value 0.
static void reset_tensors(const tarsia_graph *graph, unsigned char *state, size_t end) {
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        const tarsia_tensor *description = &tensor->description;
        const size_t bytes = tarsia_tensor_bytes(description);
        if (!tensor_is_in_state(tensor) || bytes == 0 || tensor->state_offset >= end) {
            continue;
        }
        if (description->data != NULL) {
            memcpy(state + tensor->state_offset, description->data, bytes);
        } else if (description->quantization.count == 1 &&
                   tarsia_type_bytes(description->type) == 1) {
            memset(state + tensor->state_offset, description->quantization.zero_points[0], bytes);
        }
    }
}

static void reset_up_to(tarsia_session *session, size_t end) {
    const struct graph_family *model = session->model->graph->family;
    for (size_t index = 0; index < model->variable_count; index++) {
        value_release(&session->pool, &session->variables[index]);
    }
    if (end == 0) {
        return;
    }
    memset(session->state, 0, end);
    for (size_t index = 0; index < model->subgraph_count; index++) {
        reset_tensors(model->subgraphs[index], session->state, end);
    }
}

void state_reset(tarsia_session *session) {
    reset_up_to(session, session->model->graph->family->state_bytes);
}

void state_forget(tarsia_session *session) {
    reset_up_to(session, session->model->graph->family->unlearned_state_bytes);
}

tarsia_status tarsia_session_reset(tarsia_session *session, tarsia_error *error) {
    TRY(session_require_idle(session, error));
    state_reset(session);
    return TARSIA_OK;
}

// Those that are not fixed, and so lie outside the block of state.
static tarsia_status copy_variables(tarsia_session *session, const tarsia_session *source,
                                    tarsia_error *error) {
    for (size_t index = 0; index < session->model->graph->family->variable_count; index++) {
        const struct dynamic_value *value = &source->variables[index];
        struct dynamic_value *copy = &session->variables[index];
        if (value->data != NULL) {
            copy->tensor.type = value->tensor.type;
            TRY(sink_store(&session->pool, (struct sink){.value = copy},
                           (struct operand){&value->tensor, value->data}, error));
        }
    }
    return TARSIA_OK;
}

tarsia_status tarsia_session_copy_state(tarsia_session *session, const tarsia_session *source,
                                        tarsia_error *error) {
    TRY(session_require_idle(session, error));
    REQUIRE_ARGUMENT(source, error);
    TRY(session_require_idle(source, error));
    if (source == session || source->model != session->model) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected two sessions of one model");
    }
    state_reset(session);
    const tarsia_status status = copy_variables(session, source, error);
    if (status != TARSIA_OK) {
        state_reset(session);
    } else if (session->state != NULL) {
        memcpy(session->state, source->state, session->model->graph->family->state_bytes);
    }
    return status;
}

static tarsia_status find_by_handle(const tarsia_session *session, struct operand handle,
                                    size_t *number, tarsia_error *error) {
    const size_t count = session->model->graph->family->variable_count;
    *number = tarsia_shape_elements(&handle.tensor->shape) == 1
                  ? (size_t) * (const int32_t *)handle.data
                  : count;
    if (*number >= count) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the handle of one of the %zu variables, found another value", count);
    }
    return TARSIA_OK;
}

// Without `shape_matters`, only the type does.
static tarsia_status check_value(const struct variable *variable, const tarsia_tensor *held,
                                 const tarsia_tensor *used, bool shape_matters,
                                 tarsia_error *error) {
    if (held->type == used->type && (!shape_matters || shape_equal(&held->shape, &used->shape))) {
        return TARSIA_OK;
    }
    return FAIL(error, TARSIA_INVALID_ARGUMENT,
                "expected %s %s for the variable '%.*s', found %s %s", tarsia_type_name(held->type),
                shape_text(&held->shape).text, (int)min_size(variable->names.name.count, 100),
                (const char *)variable->names.name.bytes, tarsia_type_name(used->type),
                shape_text(&used->shape).text);
}

// Any address will do for an empty variable.
static void *fixed_address(tarsia_session *session, const struct variable *variable) {
    return session->state != NULL ? session->state + variable->offset : (void *)session;
}

tarsia_status variable_read(const struct frame *frame, struct operand handle, int32_t output,
                            tarsia_error *error) {
    tarsia_session *session = frame->session;
    size_t number = 0;
    TRY(find_by_handle(session, handle, &number, error));
    const struct variable *variable = &session->model->graph->family->variables[number];
    struct operand value = {&session->variables[number].tensor, session->variables[number].data};
    if (variable->fixed != NULL) {
        value = (struct operand){variable->fixed, fixed_address(session, variable)};
    } else if (value.data == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the variable '%.*s' to have been assigned, found it without a value",
                    (int)min_size(variable->names.name.count, 100),
                    (const char *)variable->names.name.bytes);
    }
    TRY(check_value(variable, value.tensor, &frame->graph->tensors[output].description, false,
                    error));
    return sink_store(&session->pool, frame_sink(frame, output), value, error);
}

tarsia_status variable_assign(tarsia_session *session, struct operand handle, struct operand value,
                              tarsia_error *error) {
    size_t number = 0;
    TRY(find_by_handle(session, handle, &number, error));
    const struct variable *variable = &session->model->graph->family->variables[number];
    if (variable->fixed == NULL) {
        session->variables[number].tensor.type = value.tensor->type;
        return sink_store(&session->pool, (struct sink){.value = &session->variables[number]},
                          value, error);
    }
    TRY(check_value(variable, variable->fixed, value.tensor, true, error));
    return sink_store(&session->pool, (struct sink){.address = fixed_address(session, variable)},
                      value, error);
}
