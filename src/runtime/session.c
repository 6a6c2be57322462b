// A session's lifetime.
#include "runtime/session.h"

#include <string.h>

#include "base/allocator.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limiter.h"

static size_t own_bytes(const tarsia_model *model) {
    return sizeof(tarsia_session) +
           model->graph->family->variable_count * sizeof(struct dynamic_value);
}

static bool is_parallel(const tarsia_program *program) {
    return program->settings.options.executor == TARSIA_EXECUTOR_PARALLEL;
}

static size_t lane_count(const tarsia_program *program) {
    return 1 + (is_parallel(program) ? program->frames->schedule.device_count : 0);
}

static size_t pool_bytes(size_t threads) {
    return threads > 1 ? thread_pool_bytes(threads) : 0;
}

size_t session_bookkeeping_bytes(const tarsia_program *program) {
    return own_bytes(program->model) + pool_bytes(program->settings.target.thread_count) +
           pool_bytes(lane_count(program));
}

static tarsia_session *allocate_session(tarsia_model *model, size_t pool_limit) {
    const tarsia_allocator *allocator = &graph_region(model->graph)->allocator;
    tarsia_session *session = allocator_allocate(allocator, own_bytes(model));
    if (session == NULL) {
        return NULL;
    }
    memset(session, 0, own_bytes(model));
    session->model = model;
    session->pool = (struct pool){.allocator = allocator, .limit = pool_limit};
    platform_lock_create(&session->background.lock);
    platform_condition_create(&session->background.finished);
    weight_cache_join(&model->weights);
    return session;
}

// Asks for the tensors at once, so that a refusal comes before any of them has been touched.
static tarsia_status check_room(const tarsia_session *session, const tarsia_program *program,
                                tarsia_error *error) {
    const tarsia_options *options = &program->settings.options;
    size_t bytes = session->model->graph->family->state_bytes;
    bytes = saturating_add(bytes, options->caller_arena ? 0 : program->memory.arena_bytes);
    for (size_t index = 0; index < program_user_count(program) && !options->caller_buffers;
         index++) {
        bytes = saturating_add(bytes, program->buffers[index].bytes);
    }
    if (!limiter_has_room(session_allocator(session), bytes)) {
        return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory for %zu bytes of tensors", bytes);
    }
    return TARSIA_OK;
}

static tarsia_status allocate_state(tarsia_session *session, const tarsia_program *program,
                                    tarsia_error *error) {
    TRY(check_room(session, program, error));
    const size_t bytes = session->model->graph->family->state_bytes;
    if (bytes != 0) {
        session->state = allocator_allocate(session_allocator(session), bytes);
        if (session->state == NULL) {
            return FAIL(error, TARSIA_OUT_OF_MEMORY, "out of memory for %zu bytes of state", bytes);
        }
    }
    state_reset(session);
    return TARSIA_OK;
}

// Takes the program.
static tarsia_status equip(tarsia_session *session, tarsia_program *program,
                           const char *weight_file, tarsia_error *error) {
    const size_t threads = program->settings.target.thread_count;
    tarsia_status status =
        session == NULL ? FAIL_OUT_OF_MEMORY(error) : allocate_state(session, program, error);
    if (status == TARSIA_OK && threads > 1) {
        status = thread_pool_create(session_allocator(session), threads,
                                    is_parallel(program) ? USUAL_STACK : KERNEL_STACK,
                                    &session->threads, error);
    }
    if (status == TARSIA_OK && lane_count(program) > 1) {
        status = thread_pool_create(session_allocator(session), lane_count(program), USUAL_STACK,
                                    &session->lanes, error);
    }
    if (status != TARSIA_OK) {
        tarsia_program_destroy(program);
        return status;
    }
    session->weight_file = weight_file;
    status = session_adopt(session, program, error);
    session->weight_file = NULL;
    return status;
}

tarsia_status session_of_program(tarsia_model *model, tarsia_program *program,
                                 const char *weight_file, tarsia_session **session,
                                 tarsia_error *error) {
    tarsia_session *created = allocate_session(model, program->settings.options.pool_limit);
    const tarsia_status status = equip(created, program, weight_file, error);
    if (status != TARSIA_OK) {
        tarsia_session_destroy(created);
        return status;
    }
    *session = created;
    return TARSIA_OK;
}

tarsia_status tarsia_session_create(tarsia_model *model, const tarsia_options *options,
                                    tarsia_session **session, tarsia_error *error) {
    REQUIRE_ARGUMENT(session, error);
    *session = NULL;
    REQUIRE_ARGUMENT(model, error);
    tarsia_program *program = NULL;
    TRY(program_from_options(model, options, model->host_isas, &program, error));
    const tarsia_status status = session_of_program(
        model, program, options != NULL ? options->weight_file : NULL, session, error);
    if (status != TARSIA_OK) {
        model_add_context(model, error);
    }
    return status;
}

void tarsia_session_destroy(tarsia_session *session) {
    if (session == NULL) {
        return;
    }
    if (session->background.is_started) {
        tarsia_session_cancel(session);
        tarsia_session_wait(session, NULL);
    }
    const tarsia_allocator *allocator = session_allocator(session);
    const struct graph_family *model = session->model->graph->family;
    thread_pool_destroy(session->threads);
    thread_pool_destroy(session->lanes);
    session_drop_programs(session);
    for (size_t index = 0; index < model->variable_count; index++) {
        value_release(&session->pool, &session->variables[index]);
    }
    pool_trim(&session->pool);
    weight_cache_leave(&session->model->weights);
    platform_condition_destroy(&session->background.finished);
    platform_lock_destroy(&session->background.lock);
    allocator_release(allocator, session->state, model->state_bytes);
    allocator_release(allocator, session, own_bytes(session->model));
}

const tarsia_program *tarsia_session_program(const tarsia_session *session) {
    return session->program;
}

tarsia_pool_usage tarsia_session_pool_usage(const tarsia_session *session) {
    return (tarsia_pool_usage){session->pool.held_bytes, session->pool.peak_bytes};
}
