// A session: a program with its memory and threads, ready to run.
//
// One thread at a time may use a session. Sessions of one model share its packed weights, and may
// be created, run and destroyed on different threads at once. A run calls no allocator unless
// shapes depend on data, and an idle session uses no CPU.
#ifndef TARSIA_SESSION_H
#define TARSIA_SESSION_H

#include "tarsia/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tarsia_session tarsia_session;

// A cache line, and the widest vector.
#define TARSIA_ARENA_ALIGNMENT 64

// Compiles the model, packs the weights that no earlier session has, and starts the threads.
TARSIA_API tarsia_status tarsia_session_create(tarsia_model *model, const tarsia_options *options,
                                               tarsia_session **session, tarsia_error *error);

// Accepts NULL.
TARSIA_API void tarsia_session_destroy(tarsia_session *session);

// Describes the session's inputs, outputs, steps and memory. The session owns it, and it is valid
// until the next resize or select.
TARSIA_API const tarsia_program *tarsia_session_program(const tarsia_session *session);

// Gives inputs new shapes; the others keep theirs. This plans again, unless the shapes were used
// recently, and packs no weights again, but a plug-in prepares its groups anew. State is kept, and
// so is each buffer, with its contents or its binding, whose size stays the same. A caller's arena
// that is now too small is unbound. After a failure the session is as it was.
TARSIA_API tarsia_status tarsia_session_resize(tarsia_session *session,
                                               const tarsia_input_shape *shapes, size_t shape_count,
                                               tarsia_error *error);

// Makes runs use another signature, or with NULL subgraph 0. Signatures share the session's state
// and its arena, and each keeps its own inputs, outputs and shapes.
TARSIA_API tarsia_status tarsia_session_select(tarsia_session *session, const char *signature,
                                               tarsia_error *error);

// Sets the state to that of a new session, so that initialisers also run again.
TARSIA_API tarsia_status tarsia_session_reset(tarsia_session *session, tarsia_error *error);

// Gives a session the state of another session of the same model, whatever their options. Neither
// may be running. If memory runs out, the state is that of a new session.
TARSIA_API tarsia_status tarsia_session_copy_state(tarsia_session *session,
                                                   const tarsia_session *source,
                                                   tarsia_error *error);

// Makes runs use the caller's arena: at least arena_bytes, aligned to TARSIA_ARENA_ALIGNMENT. Only
// kept tensors outlive a run in it, so sessions that never run at once may share one.
TARSIA_API tarsia_status tarsia_session_bind_arena(tarsia_session *session, void *arena,
                                                   size_t bytes, tarsia_error *error);

// Make runs use the caller's buffer in place. It has exactly the tensor's size, is aligned to its
// element size, and overlaps no output. No byte outside it is touched, and inputs are not written.
// A dynamic output cannot be bound.
TARSIA_API tarsia_status tarsia_session_bind_input(tarsia_session *session, size_t index,
                                                   const void *data, size_t bytes,
                                                   tarsia_error *error);
TARSIA_API tarsia_status tarsia_session_bind_output(tarsia_session *session, size_t index,
                                                    void *data, size_t bytes, tarsia_error *error);

// The session's own buffer for an input, at first all zeros. NULL if the index is out of range or
// the caller supplies the buffer.
TARSIA_API void *tarsia_session_input_data(tarsia_session *session, size_t index);

// As tarsia_program_output, but a dynamic output has its shape from the last run.
TARSIA_API const tarsia_tensor *tarsia_session_output(const tarsia_session *session, size_t index);

// Where runs write an output; a dynamic one may move with each run. NULL if the index is out of
// range or no buffer is bound yet.
TARSIA_API const void *tarsia_session_output_data(const tarsia_session *session, size_t index);

// A run that fails or is cancelled leaves the outputs undefined, and the state partly updated.
TARSIA_API tarsia_status tarsia_session_run(tarsia_session *session, tarsia_error *error);

// Starts a run on a thread of its own. Until tarsia_session_wait has given its outcome, the session
// and its buffers must be left alone, but for polling, cancelling and destroying it.
TARSIA_API tarsia_status tarsia_session_start(tarsia_session *session, tarsia_error *error);
TARSIA_API tarsia_status tarsia_session_wait(tarsia_session *session, tarsia_error *error);

// Whether the started run has ended, after waiting up to that long for it.
TARSIA_API bool tarsia_session_poll(tarsia_session *session, double seconds);

// Makes the run in progress, if any, end with TARSIA_CANCELLED before its next group or iteration.
// Safe from any thread, and in a signal handler.
TARSIA_API void tarsia_session_cancel(tarsia_session *session);

// After a run: the shape and the value of one of the options' kept_tensors. NULL for any other.
TARSIA_API const tarsia_tensor *tarsia_session_tensor(const tarsia_session *session,
                                                      int32_t tensor);
TARSIA_API const void *tarsia_session_tensor_data(const tarsia_session *session, int32_t tensor);

// What the pool of dynamic tensors has taken from the allocator.
typedef struct tarsia_pool_usage {
    size_t bytes;
    size_t peak_bytes;
} tarsia_pool_usage;

TARSIA_API tarsia_pool_usage tarsia_session_pool_usage(const tarsia_session *session);

// The times of a step in the last run. NULL without the `profile` option, or out of range.
TARSIA_API const tarsia_step_time *tarsia_session_step_time(const tarsia_session *session,
                                                            size_t step);

// When one of the session's threads worked on a group in the last run. NULL if it did not, for a
// plug-in's group, and as above.
TARSIA_API const tarsia_step_time *tarsia_session_thread_time(const tarsia_session *session,
                                                              size_t group, int32_t thread);

// Runs the model on each of the options' backends, and adds the times of its nodes and of transfers
// to the placement's cost_file, which is made if it is missing. The inputs are zeros.
TARSIA_API tarsia_status tarsia_model_measure_costs(tarsia_model *model,
                                                    const tarsia_options *options,
                                                    tarsia_error *error);

#ifdef __cplusplus
}
#endif

#endif
