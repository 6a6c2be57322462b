// Runs numbered tasks on a fixed set of threads.
#ifndef TARSIA_BASE_THREAD_POOL_H
#define TARSIA_BASE_THREAD_POOL_H

#include "base/platform.h"

struct thread_pool;

enum {
    MOST_POOL_TASKS = UINT16_MAX
};

// `thread` is below the pool's thread count, and no two running tasks have the same.
typedef void task_function(void *context, size_t task, size_t thread);

// What thread_pool_create takes from the allocator.
size_t thread_pool_bytes(size_t thread_count);

// The caller of thread_pool_run counts as thread 0, so one thread fewer is started.
tarsia_status thread_pool_create(const tarsia_allocator *allocator, size_t thread_count,
                                 enum thread_stack stack, struct thread_pool **pool,
                                 tarsia_error *error);

// Accepts NULL.
void thread_pool_destroy(struct thread_pool *pool);

// Returns when all tasks are done. Each thread starts on its own run of consecutive tasks, so that
// from one job to the next it meets the data that it left in its cache, and then helps the others.
void thread_pool_run(struct thread_pool *pool, task_function *function, void *context,
                     size_t task_count);

// Runs a task for each thread, for work that shares itself out. Without a pool that is one.
void thread_pool_run_on_each(struct thread_pool *pool, task_function *function, void *context);

#endif
