// The thread pool runs each task once, with a thread number of its own.
#include <stdatomic.h>
#include <time.h>

#include "base/allocator.h"
#include "base/platform.h"
#include "base/thread_pool.h"
#include "support/check.h"

enum {
    THREADS = 4,
    MOST_TASKS = 23,
    JOBS = 500,
};

struct tally {
    int runs[MOST_TASKS]; // not atomic: the pool orders these writes before its return
    atomic_bool is_busy[THREADS];
    atomic_int clashes;
    atomic_int arrivals;
};

static struct thread_pool *create_pool(void) {
    const tarsia_allocator allocator = allocator_or_default(NULL);
    struct thread_pool *pool = NULL;
    ASSERT_OK(thread_pool_create(&allocator, THREADS, KERNEL_STACK, &pool, &error));
    return pool;
}

static void count_task(void *context, size_t task, size_t thread) {
    struct tally *tally = context;
    tally->clashes += atomic_exchange(&tally->is_busy[thread], true);
    tally->runs[task]++;
    tally->is_busy[thread] = false;
}

static void every_task_runs_once(void **state) {
    (void)state;
    struct thread_pool *pool = create_pool();
    for (size_t job = 0; job < JOBS; job++) {
        struct tally tally = {0};
        const size_t task_count = job % (MOST_TASKS + 1);
        thread_pool_run(pool, count_task, &tally, task_count);
        for (size_t task = 0; task < MOST_TASKS; task++) {
            assert_int_equal(tally.runs[task], task < task_count);
        }
        assert_int_equal(tally.clashes, 0);
    }
    thread_pool_destroy(pool);
}

// Ends only if every thread holds a task at once.
static void meet_task(void *context, size_t task, size_t thread) {
    (void)task;
    struct tally *tally = context;
    tally->runs[thread]++;
    tally->arrivals++;
    while (tally->arrivals < THREADS) {
        platform_thread_yield();
    }
}

static void assert_all_threads_work(struct thread_pool *pool) {
    struct tally tally = {0};
    thread_pool_run(pool, meet_task, &tally, THREADS);
    for (size_t thread = 0; thread < THREADS; thread++) {
        assert_int_equal(tally.runs[thread], 1);
    }
}

// The CPU time that the process uses while this thread sleeps, as a share of the sleep.
static double load_while_sleeping(void) {
    const struct timespec pause = {.tv_nsec = 50L * 1000 * 1000};
    const clock_t before = clock();
    nanosleep(&pause, NULL);
    return (double)(clock() - before) / CLOCKS_PER_SEC / ((double)pause.tv_nsec * 1e-9);
}

static void idle_threads_sleep_and_wake(void **state) {
    (void)state;
    struct thread_pool *pool = create_pool();
    assert_all_threads_work(pool);
    // However slow the machine, they must come to rest. Three that spin never get this low.
    int patience = 200;
    while (load_while_sleeping() > 0.01) {
        assert_true(--patience > 0);
    }
    assert_all_threads_work(pool);
    thread_pool_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once),
        cmocka_unit_test(idle_threads_sleep_and_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
