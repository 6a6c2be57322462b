#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"

// ---- Writing ----

struct product {
    const char *path; // for messages
    file_producer produce;
    const void *subject;
};

static bool write_to_stream(void *context, const char *text, size_t length) {
    return length == 0 || fwrite(text, 1, length, context) == length;
}

static NNFW_STATUS refuse(nnfw_session *session, const struct product *product) {
    return FAIL(session, NNFW_STATUS_ERROR, "cannot write %s: %s", product->path, strerror(errno));
}

// Closes the stream, which may be NULL for one that did not open.
static NNFW_STATUS fill(nnfw_session *session, FILE *stream, const struct product *product) {
    if (stream == NULL) {
        return refuse(session, product);
    }
    const tarsia_status produced =
        product->produce(product->subject, write_to_stream, stream, &session->error);
    const bool is_written = ferror(stream) == 0 && fflush(stream) == 0;
    // A device or a pipe has nothing to make durable, and says so with EINVAL.
    const bool is_durable = is_written && (fsync(fileno(stream)) == 0 || errno == EINVAL);
    const NNFW_STATUS status =
        is_durable ? session_outcome(session, produced) : refuse(session, product);
    if (fclose(stream) != 0 && status == NNFW_STATUS_NO_ERROR) {
        return refuse(session, product);
    }
    return status;
}

static NNFW_STATUS swap_in(nnfw_session *session, const char *target,
                           const struct product *product) {
    // No other writer has this process and this session.
    char *draft = NULL;
    if (asprintf(&draft, "%s.%ld-%p", target, (long)getpid(), (void *)session) < 0) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    NNFW_STATUS status = fill(session, fopen(draft, "wbxe"), product);
    if (status == NNFW_STATUS_NO_ERROR && rename(draft, target) != 0) {
        status = refuse(session, product);
    }
    if (status != NNFW_STATUS_NO_ERROR) {
        unlink(draft);
    }
    free(draft);
    return status;
}

NNFW_STATUS file_replace(nnfw_session *session, const char *path, file_producer produce,
                         const void *subject) {
    const struct product product = {path, produce, subject};
    struct stat found;
    if (stat(path, &found) == 0 && !S_ISREG(found.st_mode)) {
        return fill(session, fopen(path, "wbe"), &product);
    }
    // A symbolic link stays, and its target is replaced.
    char *target = realpath(path, NULL);
    const NNFW_STATUS status = swap_in(session, target != NULL ? target : path, &product);
    free(target);
    return status;
}

// ---- The workspace ----

bool workspace_exists(const nnfw_session *session) {
    return setting_text(&session->settings, "WORKSPACE_DIR")[0] != '\0';
}

NNFW_STATUS workspace_require(nnfw_session *session) {
    return workspace_exists(session)
               ? NNFW_STATUS_NO_ERROR
               : FAIL(session, NNFW_STATUS_ERROR, "expected a workspace, found it set to none");
}

char *workspace_path(const nnfw_session *session, const char *name) {
    const char *folder = setting_text(&session->settings, "WORKSPACE_DIR");
    char *path = NULL;
    return workspace_exists(session) && asprintf(&path, "%s/%s", folder, name) >= 0 ? path : NULL;
}
