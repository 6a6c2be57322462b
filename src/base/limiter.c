#include "base/limiter.h"

#include <assert.h>
#include <stdatomic.h>

#include "base/arithmetic.h"
#include "base/block_allocator.h"
#include "base/error.h"

struct limiter {
    tarsia_allocator source;
    size_t limit;
    // With this struct, until limiter_leave. So it is also the count of references.
    atomic_size_t held_bytes;
    atomic_size_t refused_bytes; // the sum that the latest refusal would have made, or 0
};

// So a limit of total_bytes is enough, as a block of that size is.
static_assert(sizeof(struct limiter) <= BLOCK_ALLOCATOR_BYTES, "the limiter outgrew its room");

static bool allows(struct limiter *limiter, size_t held_bytes, size_t bytes) {
    const size_t sum = saturating_add(held_bytes, bytes);
    if (sum > limiter->limit) {
        atomic_store(&limiter->refused_bytes, sum);
    }
    return sum <= limiter->limit;
}

static void give_back(struct limiter *limiter, size_t bytes) {
    if (atomic_fetch_sub(&limiter->held_bytes, bytes) == bytes) {
        const tarsia_allocator source = limiter->source;
        allocator_release(&source, limiter, sizeof(*limiter));
    }
}

static void *take(struct limiter *limiter, const tarsia_allocator *source, size_t bytes) {
    size_t held_bytes = atomic_load(&limiter->held_bytes);
    do {
        if (!allows(limiter, held_bytes, bytes)) {
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&limiter->held_bytes, &held_bytes, held_bytes + bytes));
    void *pointer = allocator_allocate(source, bytes);
    if (pointer == NULL) {
        give_back(limiter, bytes);
    }
    return pointer;
}

static void *allocate_lasting(void *context, size_t bytes, size_t alignment) {
    (void)alignment;
    struct limiter *limiter = context;
    return take(limiter, &limiter->source, bytes);
}

static void *allocate_temporary(void *context, size_t bytes, size_t alignment) {
    (void)alignment;
    struct limiter *limiter = context;
    const tarsia_allocator source = allocator_for_temporaries(&limiter->source);
    return take(limiter, &source, bytes);
}

static void release(void *context, void *pointer, size_t bytes) {
    struct limiter *limiter = context;
    allocator_release(&limiter->source, pointer, bytes);
    give_back(limiter, bytes);
}

static struct limiter *limiter_of(const tarsia_allocator *allocator) {
    return allocator->release == release ? allocator->context : NULL;
}

tarsia_status limiter_create(const tarsia_allocator *source, size_t limit,
                             tarsia_allocator *allocator, tarsia_error *error) {
    *allocator = allocator_or_default(source);
    REQUIRE_ARGUMENT(allocator->allocate, error);
    REQUIRE_ARGUMENT(allocator->release, error);
    if (limit == 0) {
        return TARSIA_OK;
    }
    struct limiter *limiter = allocator_allocate(allocator, sizeof(*limiter));
    if (limiter == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    *limiter = (struct limiter){*allocator, limit, .held_bytes = sizeof(*limiter)};
    *allocator = (tarsia_allocator){allocate_lasting, release, limiter};
    return TARSIA_OK;
}

void limiter_leave(const tarsia_allocator *allocator) {
    struct limiter *limiter = limiter_of(allocator);
    if (limiter != NULL) {
        give_back(limiter, sizeof(*limiter));
    }
}

bool limiter_has_room(const tarsia_allocator *allocator, size_t bytes) {
    struct limiter *limiter = limiter_of(allocator);
    return limiter == NULL || allows(limiter, atomic_load(&limiter->held_bytes), bytes);
}

const tarsia_allocator *limiter_source(const tarsia_allocator *allocator) {
    const struct limiter *limiter = limiter_of(allocator);
    return limiter != NULL ? &limiter->source : allocator;
}

tarsia_allocator limiter_for_temporaries(const tarsia_allocator *allocator) {
    struct limiter *limiter = limiter_of(allocator);
    return limiter != NULL ? (tarsia_allocator){allocate_temporary, release, limiter} : *allocator;
}

void limiter_add_context(const tarsia_allocator *allocator, tarsia_error *error) {
    struct limiter *limiter = limiter_of(allocator);
    const size_t refused_bytes = limiter != NULL ? atomic_exchange(&limiter->refused_bytes, 0) : 0;
    if (refused_bytes != 0) {
        error_append(error,
                     ": expected to stay under the memory limit of %zu bytes, found a need for at "
                     "least %zu",
                     limiter->limit, refused_bytes);
    }
}
