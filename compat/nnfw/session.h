// What an nnfw_session holds, and how its calls check their arguments and fail.
#ifndef TARSIA_NNFW_SESSION_H
#define TARSIA_NNFW_SESSION_H

#include "dumps.h"
#include "exported.h"
#include "files.h"
#include "kernels.h"
#include "ports.h"
#include "quantization.h"
#include "settings.h"
#include "tarsia/tarsia.h"
#include "training.h"

// Bits, so that a call can name all the states that it is allowed in.
enum state {
    STATE_CREATED = 1 << 0,
    STATE_LOADED = 1 << 1,
    STATE_PREPARED = 1 << 2,
    STATE_RUNNING = 1 << 3,
    STATE_FINISHED_RUN = 1 << 4,
    STATE_PREPARED_TRAINING = 1 << 5,
    STATE_FINISHED_TRAINING = 1 << 6,

    STATES_READY = STATE_PREPARED | STATE_FINISHED_RUN,
    STATES_TRAINING = STATE_PREPARED_TRAINING | STATE_FINISHED_TRAINING,
    STATES_IDLE = STATE_LOADED | STATES_READY | STATES_TRAINING, // with a model
    STATES_WITH_MODEL = STATES_IDLE | STATE_RUNNING,
    STATES_ALL = STATE_CREATED | STATES_WITH_MODEL,
};

// A model as it was loaded, and as it runs: the second differs once it has the custom operators.
struct source {
    char *path; // NULL for the caller's bytes
    tarsia_model *file;
    tarsia_model *model;
};

// Tarsia's session, with what it was made for.
struct engine {
    tarsia_session *session;         // may be NULL even when prepared: see engine_update_or_wait
    const struct entry *first_entry; // the only one that its forms and kept tensors apply to
    const struct entry *entry;       // the selected one
    bool has_times;
    bool keeps_tensors;
    bool is_outdated; // a form or the model has changed
};

struct nnfw_session {
    enum state state;
    tarsia_error error; // the last failure
    struct settings settings;
    struct kernels kernels;
    struct source source;
    struct entry *entries; // one for each subgraph
    size_t entry_count;
    struct entry *entry; // the one that calls refer to
    struct engine engine;
    struct training training;
    struct quantization quantization;
    struct trace trace;
    bool owns_outputs; // NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC
};

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const NNFW_STATUS tried = (call);                                                          \
        if (tried != NNFW_STATUS_NO_ERROR) {                                                       \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

// Keeps and prints a message. It is a macro so that the analyser sees which status comes back.
#define FAIL(session, status, ...) (session_complain((session), __VA_ARGS__), (status))

#define FAIL_OUT_OF_MEMORY(session) FAIL((session), NNFW_STATUS_OUT_OF_MEMORY, "out of memory")

#define REQUIRE_STATE(session, states)                                                             \
    do {                                                                                           \
        if ((session) == NULL) {                                                                   \
            return NNFW_STATUS_UNEXPECTED_NULL;                                                    \
        }                                                                                          \
        if (((session)->state & (states)) == 0) {                                                  \
            return FAIL((session), NNFW_STATUS_INVALID_STATE, "%s: the session %s", __func__,      \
                        state_phrase((session)->state));                                           \
        }                                                                                          \
    } while (0)

// onert checks some arguments before the state and some after, and so does each call here.
#define REQUIRE_ARGUMENT(session, pointer)                                                         \
    do {                                                                                           \
        if ((session) == NULL) {                                                                   \
            return NNFW_STATUS_UNEXPECTED_NULL;                                                    \
        }                                                                                          \
        if ((pointer) == NULL) {                                                                   \
            return FAIL((session), NNFW_STATUS_UNEXPECTED_NULL, "%s: expected %s, found NULL",     \
                        __func__, #pointer);                                                       \
        }                                                                                          \
    } while (0)

__attribute__((format(printf, 2, 3))) void session_complain(nnfw_session *session,
                                                            const char *format, ...);

// Prints a fallback under ENABLE_LOG. `context` is the session.
void session_note(void *context, const char *text);

// Translates the outcome of a call of Tarsia's that was given the session's `error`.
NNFW_STATUS session_outcome(const nnfw_session *session, tarsia_status status);

// Such as "is running".
const char *state_phrase(enum state state);

// Loads a file in the model's place, which leaves the session loaded. A failure changes nothing.
NNFW_STATUS session_load_file(nnfw_session *session, const char *path);

NNFW_STATUS source_open(nnfw_session *session, const char *path, struct source *source);
void source_close(struct source *source);

#endif
