// A session's lifetime, its model, and its messages.
#include "session.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "nnfw/nnfw_version.h"

// ---- Messages ----

// Programs from before nnfw_get_last_error_message have only stderr to tell what went wrong.
// A package's settings may hold any bytes, so only printable ASCII is shown.
static void print_line(const char *text) {
    char line[TARSIA_ERROR_CAPACITY] = "";
    for (size_t index = 0; index + 1 < sizeof(line) && text[index] != '\0'; index++) {
        line[index] = (char)(text[index] >= ' ' && text[index] <= '~' ? text[index] : '?');
    }
    fprintf(stderr, "tarsia: %s\n", line);
}

void session_complain(nnfw_session *session, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->error.message, sizeof(session->error.message), format, arguments);
    va_end(arguments);
    print_line(session->error.message);
}

void session_note(void *context, const char *text) {
    const nnfw_session *session = context;
    if (setting_is_on(&session->settings, "ENABLE_LOG")) {
        print_line(text);
    }
}

NNFW_STATUS session_outcome(const nnfw_session *session, tarsia_status status) {
    if (status == TARSIA_OK) {
        return NNFW_STATUS_NO_ERROR;
    }
    print_line(session->error.message);
    return status == TARSIA_OUT_OF_MEMORY ? NNFW_STATUS_OUT_OF_MEMORY : NNFW_STATUS_ERROR;
}

const char *state_phrase(enum state state) {
    switch (state) {
    case STATE_CREATED:
        return "has no model";
    case STATE_LOADED:
        return "is loaded, and not prepared";
    case STATE_PREPARED:
        return "is prepared, and has not run";
    case STATE_RUNNING:
        return "is running";
    case STATE_FINISHED_RUN:
        return "has run";
    case STATE_PREPARED_TRAINING:
        return "is prepared for training, and has not trained";
    default:
        return "has trained";
    }
}

NNFW_STATUS nnfw_get_last_error_message(nnfw_session *session, char *buffer, size_t length) {
    // These failures leave the message as it is, so that the caller can ask again.
    if (session == NULL || buffer == NULL) {
        return NNFW_STATUS_UNEXPECTED_NULL;
    }
    const size_t bytes = strlen(session->error.message) + 1;
    if (length < bytes) {
        return NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE;
    }
    memcpy(buffer, session->error.message, bytes);
    return NNFW_STATUS_NO_ERROR;
}

// ---- Models ----

NNFW_STATUS source_open(nnfw_session *session, const char *path, struct source *source) {
    tarsia_model *file = NULL;
    TRY(session_outcome(session, tarsia_model_open_file(path, NULL, &file, &session->error)));
    *source = (struct source){strdup(path), file, file};
    if (source->path == NULL) {
        source_close(source);
        return FAIL_OUT_OF_MEMORY(session);
    }
    return NNFW_STATUS_NO_ERROR;
}

void source_close(struct source *source) {
    if (source->model != source->file) {
        tarsia_model_close(source->model);
    }
    tarsia_model_close(source->file);
    free(source->path);
    *source = (struct source){0};
}

static void unload(nnfw_session *session) {
    engine_release(&session->engine);
    training_release(&session->training);
    quantization_forget_model(&session->quantization);
    entries_release(session->entries, session->entry_count);
    source_close(&session->source);
}

// Closes the source if it fails.
static NNFW_STATUS adopt(nnfw_session *session, struct source *source) {
    const size_t count = tarsia_graph_subgraph_count(tarsia_model_graph(source->file));
    struct entry *entries = entries_create(source->file);
    if (entries == NULL || !settings_take_package(&session->settings, source->file)) {
        entries_release(entries, count);
        source_close(source);
        return FAIL_OUT_OF_MEMORY(session);
    }
    unload(session);
    session->source = *source;
    session->entries = entries;
    session->entry_count = count;
    session->entry = entries;
    session->state = STATE_LOADED;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS session_load_file(nnfw_session *session, const char *path) {
    struct source source;
    TRY(source_open(session, path, &source));
    return adopt(session, &source);
}

NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path) {
    REQUIRE_STATE(session, STATE_CREATED);
    REQUIRE_ARGUMENT(session, path);
    return session_load_file(session, path);
}

NNFW_STATUS nnfw_load_model_from_modelfile(nnfw_session *session, const char *file_path) {
    return nnfw_load_model_from_file(session, file_path);
}

NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session *session, uint8_t *buffer, size_t size) {
    REQUIRE_STATE(session, STATE_CREATED);
    REQUIRE_ARGUMENT(session, buffer);
    tarsia_model *file = NULL;
    TRY(session_outcome(session,
                        tarsia_model_open_buffer(buffer, size, NULL, &file, &session->error)));
    return adopt(session, &(struct source){NULL, file, file});
}

// ---- Lifetime ----

NNFW_STATUS nnfw_create_session(nnfw_session **session) {
    if (session == NULL) {
        return NNFW_STATUS_UNEXPECTED_NULL;
    }
    *session = calloc(1, sizeof(**session));
    if (*session == NULL) {
        return NNFW_STATUS_OUT_OF_MEMORY;
    }
    (*session)->state = STATE_CREATED;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_close_session(nnfw_session *session) {
    if (session == NULL) {
        return NNFW_STATUS_NO_ERROR;
    }
    unload(session);
    trace_finish(session);
    free(session->quantization.path);
    kernels_release(&session->kernels);
    settings_release(&session->settings);
    free(session);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *val) {
    (void)session;
    if (id != NNFW_INFO_ID_VERSION || val == NULL) {
        return NNFW_STATUS_ERROR;
    }
    *val = NNFW_VERSION;
    return NNFW_STATUS_NO_ERROR;
}
