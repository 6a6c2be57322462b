// A counter that threads wait on. They spin for a bounded time, since what they wait for is usually
// microseconds away, and then sleep.
#ifndef TARSIA_BASE_EVENT_H
#define TARSIA_BASE_EVENT_H

#include <stdalign.h>
#include <stdatomic.h>

#include "base/allocator.h"
#include "base/platform.h"

struct event {
    alignas(BLOCK_ALIGNMENT) atomic_uint count;
    atomic_uint sleepers;
    struct platform_lock lock;
    struct platform_condition condition;
};

// `event` is zeroed.
void event_create(struct event *event);
void event_destroy(struct event *event);

void event_signal(struct event *event);

// Returns once the count is no longer `seen`.
void event_wait(struct event *event, unsigned seen);

#endif
