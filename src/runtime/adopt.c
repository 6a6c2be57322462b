// Makes a program its session's, with memory and packed weights.
#include <string.h>

#include "base/allocator.h"
#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/session.h"

enum {
    // Besides the latest of each subgraph. They hold no memory but their bookkeeping.
    MOST_EARLIER_PROGRAMS = 7
};

// ---- Inputs and outputs ----

static void release_buffers(const tarsia_session *session, tarsia_program *program) {
    for (size_t index = 0; index < program_user_count(program); index++) {
        struct user_buffer *buffer = &program->buffers[index];
        allocator_release(session_allocator(session), buffer->owned, buffer->bytes);
        *buffer = (struct user_buffer){.bytes = buffer->bytes};
    }
}

// The program that has the buffers for the same subgraph, or NULL.
static tarsia_program *find_holder(const tarsia_session *session, const tarsia_program *program) {
    tarsia_program *holder = session->program;
    while (holder != NULL && holder->graph->number != program->graph->number) {
        holder = holder->older;
    }
    return holder;
}

static bool can_inherit(const tarsia_program *program, const tarsia_program *holder, size_t index) {
    return holder != NULL && holder->buffers[index].bytes == program->buffers[index].bytes;
}

static tarsia_status allocate_buffers(const tarsia_session *session, tarsia_program *program,
                                      const tarsia_program *holder, tarsia_error *error) {
    for (size_t index = 0;
         index < program_user_count(program) && !program->settings.options.caller_buffers;
         index++) {
        struct user_buffer *buffer = &program->buffers[index];
        if (buffer->bytes == 0 || can_inherit(program, holder, index)) {
            continue;
        }
        buffer->owned = allocator_allocate(session_allocator(session), buffer->bytes);
        if (buffer->owned == NULL) {
            return FAIL(error, TARSIA_OUT_OF_MEMORY,
                        "out of memory for %zu bytes of input or output", buffer->bytes);
        }
        buffer->data = memset(buffer->owned, 0, buffer->bytes);
    }
    return TARSIA_OK;
}

static void inherit_buffers(const tarsia_session *session, tarsia_program *program,
                            tarsia_program *holder) {
    for (size_t index = 0; index < program_user_count(program); index++) {
        if (can_inherit(program, holder, index)) {
            program->buffers[index] = holder->buffers[index];
            holder->buffers[index].owned = NULL;
        }
    }
    release_buffers(session, holder);
    devices_unload(&holder->frames->schedule);
    for (size_t frame = 0; frame < program_frame_count(holder); frame++) {
        frame_release(&holder->frames[frame]);
    }
}

// The arena only grows. A caller's that has become too small is unbound.
static tarsia_status provide_arena(tarsia_session *session, const tarsia_program *program,
                                   tarsia_error *error) {
    struct user_buffer *arena = &session->arena;
    const size_t bytes = program->memory.arena_bytes;
    if (arena->data != arena->owned && session->bound_arena_bytes >= bytes) {
        return TARSIA_OK;
    }
    if (arena->bytes < bytes && !program->settings.options.caller_arena) {
        void *larger = allocator_allocate(session_allocator(session), bytes);
        if (larger == NULL) {
            return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory for %zu bytes of arena", bytes);
        }
        allocator_release(session_allocator(session), arena->owned, arena->bytes);
        *arena = (struct user_buffer){.owned = larger, .bytes = bytes};
    }
    arena->data = arena->owned;
    return TARSIA_OK;
}

// ---- The list of programs ----

static void drop(tarsia_session *session, tarsia_program *program) {
    release_buffers(session, program);
    devices_unload(&program->frames->schedule);
    for (size_t frame = 0;
         frame < program_frame_count(program) && program->frames[frame].session != NULL; frame++) {
        frame_release(&program->frames[frame]);
    }
    weight_cache_destroy(program->private_weights);
    tarsia_program_destroy(program);
}

static void move_to_front(tarsia_session *session, tarsia_program *program) {
    tarsia_program **link = &session->program;
    while (*link != NULL && *link != program) {
        link = &(*link)->older;
    }
    if (*link != NULL) {
        *link = program->older;
    }
    program->older = session->program;
    session->program = program;
}

static void drop_oldest(tarsia_session *session) {
    size_t earlier = 0;
    for (tarsia_program **link = &session->program; *link != NULL;) {
        tarsia_program *program = *link;
        if (find_holder(session, program) != program && ++earlier > MOST_EARLIER_PROGRAMS) {
            *link = program->older;
            drop(session, program);
        } else {
            link = &program->older;
        }
    }
}

// The arena comes last, since the old one cannot be had back.
static tarsia_status provide(tarsia_session *session, tarsia_program *program,
                             tarsia_program *holder, bool is_new, tarsia_error *error) {
    if (is_new) {
        TRY(pack_program(session, program, error));
    }
    if (holder != program) {
        TRY(devices_load(&program->frames->schedule, error));
        TRY(allocate_buffers(session, program, holder, error));
    }
    return provide_arena(session, program, error);
}

tarsia_status session_adopt(tarsia_session *session, tarsia_program *program, tarsia_error *error) {
    tarsia_program *holder = find_holder(session, program);
    const bool is_new = program->frames->session == NULL;
    if (is_new) {
        weight_cache_create(program->private_weights, session_allocator(session));
    }
    const tarsia_status status = provide(session, program, holder, is_new, error);
    if (status != TARSIA_OK) {
        if (is_new) {
            drop(session, program);
        } else if (holder != program) {
            release_buffers(session, program);
            devices_unload(&program->frames->schedule);
        }
        return status;
    }
    if (holder != NULL && holder != program) {
        inherit_buffers(session, program, holder);
    }
    move_to_front(session, program);
    drop_oldest(session);
    return TARSIA_OK;
}

void session_drop_programs(tarsia_session *session) {
    while (session->program != NULL) {
        tarsia_program *program = session->program;
        session->program = program->older;
        drop(session, program);
    }
    allocator_release(session_allocator(session), session->arena.owned, session->arena.bytes);
}
