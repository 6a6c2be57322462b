#include "base/event.h"

#include "base/cpu.h"

enum {
    // Waking a thread costs tens of microseconds, so spinning outlasts most steps that one thread
    // runs alone.
    SPIN_NANOSECONDS = 500 * 1000,
    // Past this, the awaited thread may be waiting for our core, so we offer it between looks.
    YIELD_NANOSECONDS = 20 * 1000,
    SPINS_PER_CLOCK_READING = 32,
};

void event_create(struct event *event) {
    platform_lock_create(&event->lock);
    platform_condition_create(&event->condition);
}

void event_destroy(struct event *event) {
    platform_condition_destroy(&event->condition);
    platform_lock_destroy(&event->lock);
}

// Both sides use sequentially consistent operations: either the sleeper sees the new count, or the
// signaller sees the sleeper.
void event_signal(struct event *event) {
    atomic_fetch_add(&event->count, 1);
    if (atomic_load(&event->sleepers) != 0) {
        platform_lock_acquire(&event->lock);
        platform_condition_wake_all(&event->condition);
        platform_lock_release(&event->lock);
    }
}

static bool event_spin(struct event *event, unsigned seen) {
    const uint64_t start = platform_nanoseconds();
    for (uint64_t waited = 0; waited < SPIN_NANOSECONDS; waited = platform_nanoseconds() - start) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READING; spin++) {
            if (atomic_load_explicit(&event->count, memory_order_acquire) != seen) {
                return true;
            }
            cpu_pause();
        }
        if (waited > YIELD_NANOSECONDS) {
            platform_thread_yield();
        }
    }
    return false;
}

void event_wait(struct event *event, unsigned seen) {
    if (event_spin(event, seen)) {
        return;
    }
    platform_lock_acquire(&event->lock);
    atomic_fetch_add(&event->sleepers, 1);
    while (atomic_load(&event->count) == seen) {
        platform_condition_wait(&event->condition, &event->lock);
    }
    atomic_fetch_sub(&event->sleepers, 1);
    platform_lock_release(&event->lock);
}
