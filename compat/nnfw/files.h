// The files that a session writes.
#ifndef TARSIA_NNFW_FILES_H
#define TARSIA_NNFW_FILES_H

#include "exported.h"
#include "tarsia/base.h"

// Writes `subject` through `write`.
typedef tarsia_status (*file_producer)(const void *subject, tarsia_write_function write,
                                       void *context, tarsia_error *error);

// Replaces a regular file whole or not at all, so it may be the one that the model is mapped from.
NNFW_STATUS file_replace(nnfw_session *session, const char *path, file_producer produce,
                         const void *subject);

// A session has a workspace unless the caller gave "".
bool workspace_exists(const nnfw_session *session);
NNFW_STATUS workspace_require(nnfw_session *session);

// In memory from malloc; NULL without a workspace, or without memory.
char *workspace_path(const nnfw_session *session, const char *name);

#endif
