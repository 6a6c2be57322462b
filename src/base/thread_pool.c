#include "base/thread_pool.h"

#include <string.h>

#include "base/allocator.h"
#include "base/error.h"
#include "base/event.h"

enum {
    // A cursor holds the next task in its low half, and the end of the run in its high half.
    CURSOR_SHIFT = 16,
};

struct worker {
    alignas(BLOCK_ALIGNMENT) atomic_uint_least32_t cursor;
    struct thread_pool *pool;
    struct platform_thread thread;
};

struct thread_pool {
    struct event job_posted;
    struct event job_done;
    // A worker reads these only after it has claimed a task, and the job cannot end while it holds
    // one. So a worker that wakes late is harmless, and nobody waits for it.
    task_function *function;
    void *context;
    atomic_size_t unfinished_tasks;
    atomic_bool is_stopping;
    tarsia_allocator allocator;
    size_t thread_count;
    size_t started_count; // thread 0 included
    struct worker workers[];
};

// The owner takes tasks from the front of its run and helpers from the back, so that each keeps to
// neighbouring data.
static bool claim_task(struct worker *owner, bool is_owner, size_t *task) {
    uint_least32_t cursor = atomic_load_explicit(&owner->cursor, memory_order_relaxed);
    for (;;) {
        const uint_least32_t next = cursor & MOST_POOL_TASKS;
        const uint_least32_t end = cursor >> CURSOR_SHIFT;
        if (next == end) {
            return false;
        }
        const uint_least32_t claimed = is_owner ? cursor + 1 : cursor - (1U << CURSOR_SHIFT);
        if (atomic_compare_exchange_weak_explicit(&owner->cursor, &cursor, claimed,
                                                  memory_order_acquire, memory_order_relaxed)) {
            *task = is_owner ? next : end - 1;
            return true;
        }
    }
}

static void run_tasks(struct thread_pool *pool, size_t thread) {
    for (size_t step = 0; step < pool->thread_count; step++) {
        struct worker *owner = &pool->workers[(thread + step) % pool->thread_count];
        size_t task = 0;
        while (claim_task(owner, step == 0, &task)) {
            pool->function(pool->context, task, thread);
            if (atomic_fetch_sub(&pool->unfinished_tasks, 1) == 1) {
                event_signal(&pool->job_done);
            }
        }
    }
}

static void *worker_main(void *argument) {
    struct worker *worker = argument;
    struct thread_pool *pool = worker->pool;
    for (;;) {
        const unsigned seen = atomic_load(&pool->job_posted.count);
        if (atomic_load(&pool->is_stopping)) {
            return NULL;
        }
        run_tasks(pool, (size_t)(worker - pool->workers));
        event_wait(&pool->job_posted, seen);
    }
}

void thread_pool_run(struct thread_pool *pool, task_function *function, void *context,
                     size_t task_count) {
    if (task_count == 0) {
        return;
    }
    const unsigned jobs_done = atomic_load(&pool->job_done.count);
    pool->function = function;
    pool->context = context;
    atomic_store_explicit(&pool->unfinished_tasks, task_count, memory_order_relaxed);
    for (size_t thread = 0; thread < pool->thread_count; thread++) {
        const size_t begin = task_count * thread / pool->thread_count;
        const size_t end = task_count * (thread + 1) / pool->thread_count;
        atomic_store_explicit(&pool->workers[thread].cursor,
                              (uint_least32_t)(end << CURSOR_SHIFT | begin), memory_order_release);
    }
    event_signal(&pool->job_posted);
    run_tasks(pool, 0);
    event_wait(&pool->job_done, jobs_done);
}

size_t thread_pool_bytes(size_t thread_count) {
    return sizeof(struct thread_pool) + thread_count * sizeof(struct worker);
}

tarsia_status thread_pool_create(const tarsia_allocator *allocator, size_t thread_count,
                                 enum thread_stack stack, struct thread_pool **pool,
                                 tarsia_error *error) {
    *pool = NULL;
    struct thread_pool *created = allocator_allocate(allocator, thread_pool_bytes(thread_count));
    if (created == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    memset(created, 0, thread_pool_bytes(thread_count));
    event_create(&created->job_posted);
    event_create(&created->job_done);
    created->allocator = *allocator;
    created->thread_count = thread_count;
    for (created->started_count = 1; created->started_count < thread_count;
         created->started_count++) {
        struct worker *worker = &created->workers[created->started_count];
        worker->pool = created;
        const tarsia_status status =
            platform_thread_start(&worker->thread, stack, worker_main, worker, error);
        if (status != TARSIA_OK) {
            thread_pool_destroy(created);
            return status;
        }
    }
    *pool = created;
    return TARSIA_OK;
}

void thread_pool_destroy(struct thread_pool *pool) {
    if (pool == NULL) {
        return;
    }
    atomic_store(&pool->is_stopping, true);
    event_signal(&pool->job_posted);
    for (size_t thread = 1; thread < pool->started_count; thread++) {
        platform_thread_join(&pool->workers[thread].thread);
    }
    event_destroy(&pool->job_posted);
    event_destroy(&pool->job_done);
    const tarsia_allocator allocator = pool->allocator;
    allocator_release(&allocator, pool, thread_pool_bytes(pool->thread_count));
}

void thread_pool_run_on_each(struct thread_pool *pool, task_function *function, void *context) {
    if (pool == NULL) {
        function(context, 0, 0);
    } else {
        thread_pool_run(pool, function, context, pool->thread_count);
    }
}
