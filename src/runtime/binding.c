// The caller's side of a session's memory: binding buffers, and reading results.
#include "base/error.h"
#include "graph/shape.h"
#include "runtime/session.h"

static tarsia_status check_alignment(const void *data, size_t alignment, tarsia_error *error) {
    const size_t excess = (uintptr_t)data % alignment;
    if (excess != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected an address aligned to %zu bytes, found one that is %zu past that",
                    alignment, excess);
    }
    return TARSIA_OK;
}

tarsia_status tarsia_session_bind_arena(tarsia_session *session, void *arena, size_t bytes,
                                        tarsia_error *error) {
    TRY(session_require_idle(session, error));
    const size_t needed = session->program->memory.arena_bytes;
    if (bytes < needed) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected an arena of at least %zu bytes, found %zu", needed, bytes);
    }
    if (needed != 0) {
        REQUIRE_ARGUMENT(arena, error);
    }
    TRY(check_alignment(arena, TARSIA_ARENA_ALIGNMENT, error));
    session->arena.data = arena;
    session->bound_arena_bytes = arena != NULL ? bytes : 0;
    return TARSIA_OK;
}

static tarsia_status check_buffer(const tarsia_tensor *tensor, const void *data, size_t bytes,
                                  tarsia_error *error) {
    if ((tensor->flags & TARSIA_TENSOR_DYNAMIC) != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a tensor of a known shape, found a dynamic one, which lies in the "
                    "session's pool");
    }
    if (bytes != tarsia_tensor_bytes(tensor)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected %zu bytes for %s %s, found %zu",
                    tarsia_tensor_bytes(tensor), tarsia_type_name(tensor->type),
                    shape_text(&tensor->shape).text, bytes);
    }
    if (bytes != 0) {
        REQUIRE_ARGUMENT(data, error);
    }
    return check_alignment(data, tarsia_type_bytes(tensor->type), error);
}

// The inputs or the outputs.
struct side {
    const char *role;
    size_t first; // among the program's user tensors
    size_t count;
};

static struct side input_side(const tarsia_session *session) {
    return (struct side){"input", 0, session->program->graph->inputs.count};
}

static struct side output_side(const tarsia_session *session) {
    const tarsia_graph *graph = session->program->graph;
    return (struct side){"output", graph->inputs.count, graph->outputs.count};
}

static struct user_buffer *side_buffer(const tarsia_session *session, struct side side,
                                       size_t index) {
    return index < side.count ? &session->program->buffers[side.first + index] : NULL;
}

static tarsia_status bind(tarsia_session *session, struct side side, size_t index,
                          const struct user_buffer *given, tarsia_error *error) {
    struct user_buffer *buffer = side_buffer(session, side, index);
    if (buffer == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected one of the %zu %ss, found index %zu",
                    side.count, side.role, index);
    }
    const tarsia_tensor *tensor = program_user_tensor(session->program, side.first + index);
    const tarsia_status status = check_buffer(tensor, given->data, given->bytes, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "%s %zu ('%s')", side.role, index, tensor->name);
        return status;
    }
    buffer->data = given->data;
    return TARSIA_OK;
}

tarsia_status tarsia_session_bind_input(tarsia_session *session, size_t index, const void *data,
                                        size_t bytes, tarsia_error *error) {
    TRY(session_require_idle(session, error));
    const struct user_buffer buffer = {.data = (void *)data, .bytes = bytes};
    return bind(session, input_side(session), index, &buffer, error);
}

tarsia_status tarsia_session_bind_output(tarsia_session *session, size_t index, void *data,
                                         size_t bytes, tarsia_error *error) {
    TRY(session_require_idle(session, error));
    const struct user_buffer buffer = {.data = data, .bytes = bytes};
    return bind(session, output_side(session), index, &buffer, error);
}

void *tarsia_session_input_data(tarsia_session *session, size_t index) {
    const struct user_buffer *buffer = side_buffer(session, input_side(session), index);
    if (buffer == NULL) {
        return NULL;
    }
    if (buffer->bytes == 0) {
        return frame_address(session->program->frames, session->program->graph->inputs.ids[index]);
    }
    return buffer->data == buffer->owned ? buffer->data : NULL;
}

const tarsia_tensor *tarsia_session_output(const tarsia_session *session, size_t index) {
    const tarsia_id_list outputs = session->program->graph->outputs;
    return index < outputs.count
               ? frame_operand(session->program->frames, outputs.ids[index]).tensor
               : NULL;
}

const void *tarsia_session_output_data(const tarsia_session *session, size_t index) {
    const struct user_buffer *buffer = side_buffer(session, output_side(session), index);
    if (buffer == NULL) {
        return NULL;
    }
    return buffer->bytes != 0 ? buffer->data
                              : frame_address(session->program->frames,
                                              session->program->graph->outputs.ids[index]);
}

static bool is_readable(const tarsia_program *program, int32_t tensor) {
    return tarsia_program_tensor_storage(program, tensor) != TARSIA_STORAGE_NONE &&
           program->graph->tensors[tensor].is_kept;
}

const tarsia_tensor *tarsia_session_tensor(const tarsia_session *session, int32_t tensor) {
    return is_readable(session->program, tensor)
               ? frame_operand(session->program->frames, tensor).tensor
               : NULL;
}

const void *tarsia_session_tensor_data(const tarsia_session *session, int32_t tensor) {
    return is_readable(session->program, tensor) ? frame_address(session->program->frames, tensor)
                                                 : NULL;
}
