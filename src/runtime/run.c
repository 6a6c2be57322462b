// Starts a run, on the caller's thread or on one of its own, and stops it.
#include "base/error.h"
#include "runtime/session.h"

// A day, which keeps a deadline far from overflow.
static const double longest_wait_seconds = 24 * 60 * 60;

tarsia_status session_require_idle(const tarsia_session *session, tarsia_error *error) {
    REQUIRE_ARGUMENT(session, error);
    if (session->background.is_started) {
        return FAIL(
            error, TARSIA_INVALID_ARGUMENT,
            "expected an idle session, found a run that has been started and not waited for");
    }
    return TARSIA_OK;
}

static tarsia_status bind_blocks(tarsia_session *session, tarsia_error *error) {
    const tarsia_program *program = session->program;
    if (session->arena.data == NULL && program->memory.arena_bytes != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the caller's arena of %zu bytes, found none bound",
                    program->memory.arena_bytes);
    }
    program->frames->blocks[BLOCK_ARENA] = session->arena.data;
    for (size_t index = 0; index < program_user_count(program); index++) {
        const struct user_buffer *buffer = &program->buffers[index];
        if (buffer->data == NULL && buffer->bytes != 0) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected the caller's buffer for %s '%s', found none bound",
                        index < program->graph->inputs.count ? "input" : "output",
                        program_user_tensor(program, index)->name);
        }
        program->frames->blocks[BLOCK_FIRST_USER + index] = buffer->data;
    }
    return TARSIA_OK;
}

static tarsia_status begin(tarsia_session *session, tarsia_error *error) {
    TRY(session_require_idle(session, error));
    atomic_store(&session->is_cancelled, false);
    return bind_blocks(session, error);
}

static tarsia_status run_frame(tarsia_session *session, tarsia_error *error) {
    struct frame *frame = session->program->frames;
    for (size_t index = 0; index < frame->schedule.dynamic_count; index++) {
        value_release(&session->pool, &frame->values[index]);
    }
    return frame_run(frame, error);
}

static tarsia_status run(tarsia_session *session, tarsia_error *error) {
    const tarsia_status status = run_frame(session, error);
    if (status != TARSIA_OK) {
        model_add_context(session->model, error);
    }
    return status;
}

tarsia_status session_run_plainly(tarsia_session *session, tarsia_error *error) {
    TRY(begin(session, error));
    return run_frame(session, error);
}

tarsia_status tarsia_session_run(tarsia_session *session, tarsia_error *error) {
    TRY(begin(session, error));
    return run(session, error);
}

static void *run_in_background(void *context) {
    tarsia_session *session = context;
    struct background_run *background = &session->background;
    background->outcome.status = run(session, &background->outcome);
    platform_lock_acquire(&background->lock);
    background->is_finished = true;
    platform_condition_wake_all(&background->finished);
    platform_lock_release(&background->lock);
    return NULL;
}

tarsia_status tarsia_session_start(tarsia_session *session, tarsia_error *error) {
    TRY(begin(session, error));
    session->background.is_finished = false;
    TRY(platform_thread_start(&session->background.thread, USUAL_STACK, run_in_background, session,
                              error));
    session->background.is_started = true;
    return TARSIA_OK;
}

bool tarsia_session_poll(tarsia_session *session, double seconds) {
    struct background_run *background = &session->background;
    if (!background->is_started) {
        return true;
    }
    const double nanoseconds = seconds > 0 ? seconds * 1e9 : 0;
    const double most = longest_wait_seconds * 1e9;
    const uint64_t start = platform_nanoseconds();
    double left = nanoseconds;
    platform_lock_acquire(&background->lock);
    while (!background->is_finished && left > 0) {
        platform_condition_wait_for(&background->finished, &background->lock,
                                    (uint64_t)(left < most ? left : most));
        left = nanoseconds - (double)(platform_nanoseconds() - start);
    }
    const bool is_finished = background->is_finished;
    platform_lock_release(&background->lock);
    return is_finished;
}

tarsia_status tarsia_session_wait(tarsia_session *session, tarsia_error *error) {
    REQUIRE_ARGUMENT(session, error);
    struct background_run *background = &session->background;
    if (!background->is_started) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a run that has been started, found none");
    }
    platform_thread_join(&background->thread);
    background->is_started = false;
    if (background->outcome.status != TARSIA_OK && error != NULL) {
        *error = background->outcome;
    }
    return background->outcome.status;
}

void tarsia_session_cancel(tarsia_session *session) {
    atomic_store(&session->is_cancelled, true);
}
