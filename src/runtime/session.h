// A session: the state, memory and threads that programs run with.
#ifndef TARSIA_RUNTIME_SESSION_H
#define TARSIA_RUNTIME_SESSION_H

#include <stdatomic.h>

#include "base/thread_pool.h"
#include "runtime/program.h"

// A run on a thread of its own.
struct background_run {
    bool is_started; // and not yet waited for
    struct platform_thread thread;
    struct platform_lock lock;
    struct platform_condition finished;
    bool is_finished; // under the lock
    tarsia_error outcome;
};

struct tarsia_session {
    tarsia_model *model;
    // The one in use, and then the others that were used recently. The first of each subgraph has
    // the inputs' and outputs' buffers.
    tarsia_program *program;
    struct thread_pool *threads; // NULL with one thread
    // For the parallel executor: a thread to lead the host, and one for each device; or NULL.
    struct thread_pool *lanes;
    struct user_buffer arena; // `bytes` is the size of the session's own
    size_t bound_arena_bytes; // of the caller's, if `arena.data` is that
    unsigned char *state;
    const char *weight_file; // only while the session is being made
    struct pool pool;
    atomic_bool is_cancelled;
    struct background_run background;
    struct dynamic_value variables[]; // for each of the model's; used if it is not fixed
};

// What a session allocates for itself and its threads.
size_t session_bookkeeping_bytes(const tarsia_program *program);

static inline const tarsia_allocator *session_allocator(const tarsia_session *session) {
    return &graph_region(session->model->graph)->allocator;
}

// Takes the program, also if it fails. `weight_file` may be NULL.
tarsia_status session_of_program(tarsia_model *model, tarsia_program *program,
                                 const char *weight_file, tarsia_session **session,
                                 tarsia_error *error);

// Fails for NULL, and during a run in the background.
tarsia_status session_require_idle(const tarsia_session *session, tarsia_error *error);

// As tarsia_session_run, but the message does not name the model.
tarsia_status session_run_plainly(tarsia_session *session, tarsia_error *error);

// Makes a program the one in use, and gives it memory and packed weights. If this fails the session
// is as it was, and a new program is destroyed.
tarsia_status session_adopt(tarsia_session *session, tarsia_program *program, tarsia_error *error);

// Releases all the session's programs, and their memory.
void session_drop_programs(tarsia_session *session);

// Finds or packs a program's weights, on all the session's threads.
tarsia_status pack_program(tarsia_session *session, tarsia_program *program, tarsia_error *error);

// Finds or packs a link's weights, if it has any.
tarsia_status pack_link(const struct frame *frame, const struct link *link, const void **packed,
                        tarsia_error *error);

void state_reset(tarsia_session *session);
// Resets all but what is learned.
void state_forget(tarsia_session *session);
tarsia_status variable_read(const struct frame *frame, struct operand handle, int32_t output,
                            tarsia_error *error);
tarsia_status variable_assign(tarsia_session *session, struct operand handle, struct operand value,
                              tarsia_error *error);

#endif
