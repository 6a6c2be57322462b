#include "buffers.h"

#include <stdlib.h>
#include <string.h>

#include "session.h"

static bool is_aligned(const struct port *port, const tarsia_tensor *tensor) {
    const size_t alignment = tarsia_type_bytes(tensor->type);
    return alignment == 0 || (uintptr_t)port->buffer % alignment == 0;
}

static bool overlaps(const struct port *first, size_t bytes, const struct port *second) {
    const uintptr_t start = (uintptr_t)first->buffer;
    const uintptr_t other = (uintptr_t)second->buffer;
    return start <= other ? other - start < bytes : start - other < second->length;
}

static bool overlaps_another(const struct entry *entry, const struct port *port, size_t bytes) {
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (size_t index = 0; index < entry->counts[side]; index++) {
            const struct port *other = &entry->ports[side][index];
            if (other != port && overlaps(port, bytes, other)) {
                return true;
            }
        }
    }
    return false;
}

static NNFW_STATUS reserve_copy(nnfw_session *session, struct port *port, size_t bytes) {
    if (bytes <= port->copy_capacity) {
        return NNFW_STATUS_NO_ERROR;
    }
    free(port->copy);
    port->copy = malloc(bytes);
    port->copy_capacity = port->copy != NULL ? bytes : 0;
    return port->copy != NULL ? NNFW_STATUS_NO_ERROR : FAIL_OUT_OF_MEMORY(session);
}

NNFW_STATUS buffer_to_read(nnfw_session *session, struct reading reading, const void **data) {
    struct port *port = reading.port;
    const size_t bytes = tarsia_tensor_bytes(reading.tensor);
    if (port->length < bytes) {
        return FAIL(session, NNFW_STATUS_ERROR, "%s %zu: expected %zu bytes, found %zu",
                    reading.role, reading.index, bytes, port->length);
    }
    if (is_aligned(port, reading.tensor)) {
        *data = port->buffer;
        return NNFW_STATUS_NO_ERROR;
    }
    TRY(reserve_copy(session, port, bytes));
    *data = bytes != 0 ? memcpy(port->copy, port->buffer, bytes) : NULL;
    return NNFW_STATUS_NO_ERROR;
}

static bool has_room(const struct port *port, size_t bytes) {
    return port->buffer != NULL && port->length >= bytes;
}

// A session that owns its outputs needs no buffer, and leaves a short one alone.
static NNFW_STATUS check_room(nnfw_session *session, size_t index, size_t bytes) {
    const struct port *port = &session->entry->ports[SIDE_OUTPUT][index];
    if (session->owns_outputs) {
        return NNFW_STATUS_NO_ERROR;
    }
    if (port->buffer == NULL && bytes != 0) {
        return FAIL(session, NNFW_STATUS_ERROR, "output %zu: expected a buffer, found none", index);
    }
    if (port->buffer != NULL && port->length < bytes) {
        return FAIL(session, NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE,
                    "output %zu: expected room for %zu bytes, found %zu", index, bytes,
                    port->length);
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS buffer_to_write(nnfw_session *session, size_t index, const tarsia_tensor *tensor,
                            void **data) {
    struct port *port = &session->entry->ports[SIDE_OUTPUT][index];
    const size_t bytes = tarsia_tensor_bytes(tensor);
    TRY(check_room(session, index, bytes));
    if (has_room(port, bytes) && is_aligned(port, tensor) &&
        !overlaps_another(session->entry, port, bytes)) {
        *data = port->buffer;
        return NNFW_STATUS_NO_ERROR;
    }
    TRY(reserve_copy(session, port, bytes));
    *data = port->copy;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS buffer_deliver(nnfw_session *session, size_t index, const void *data, size_t bytes) {
    const struct port *port = &session->entry->ports[SIDE_OUTPUT][index];
    TRY(check_room(session, index, bytes));
    if (has_room(port, bytes) && port->buffer != data && bytes != 0) {
        memmove(port->buffer, data, bytes);
    }
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS buffer_set(nnfw_session *session, struct port *port, const void *buffer,
                       size_t length) {
    if (buffer == NULL && length != 0) {
        return FAIL(session, NNFW_STATUS_ERROR, "expected a buffer of %zu bytes, found NULL",
                    length);
    }
    // An input's buffer is only ever read.
    port->buffer = (void *)buffer;
    port->length = length;
    return NNFW_STATUS_NO_ERROR;
}
