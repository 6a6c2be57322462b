// Brings the caller's buffers, which onert takes as they come, to what Tarsia requires of them.
#ifndef TARSIA_NNFW_BUFFERS_H
#define TARSIA_NNFW_BUFFERS_H

#include "ports.h"

struct reading {
    const char *role; // with `index`, for messages
    size_t index;
    struct port *port;
    const tarsia_tensor *tensor;
};

// The caller's values, aligned: in place, or else in the port's copy.
NNFW_STATUS buffer_to_read(nnfw_session *session, struct reading reading, const void **data);

// Where an output may be written: the caller's buffer, or else the port's copy.
NNFW_STATUS buffer_to_write(nnfw_session *session, size_t index, const tarsia_tensor *tensor,
                            void **data);

// Copies an output to the caller's buffer, if that has room and the output lies elsewhere.
NNFW_STATUS buffer_deliver(nnfw_session *session, size_t index, const void *data, size_t bytes);

// Notes a buffer that comes with its length.
NNFW_STATUS buffer_set(nnfw_session *session, struct port *port, const void *buffer, size_t length);

#endif
