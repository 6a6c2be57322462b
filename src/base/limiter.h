// An allocator that passes requests on to another while their sum stays under a limit.
#ifndef TARSIA_BASE_LIMITER_H
#define TARSIA_BASE_LIMITER_H

#include "base/allocator.h"

// `source` may be NULL, for malloc. With a limit of 0 the result is the source itself. It is safe
// from many threads, and lasts until limiter_leave and the release of all that it gave.
tarsia_status limiter_create(const tarsia_allocator *source, size_t limit,
                             tarsia_allocator *allocator, tarsia_error *error);

// These accept an allocator of any kind.

void limiter_leave(const tarsia_allocator *allocator);

// Whether `bytes` more would be under the limit now. If not, that counts as a refusal.
bool limiter_has_room(const tarsia_allocator *allocator, size_t bytes);

// The allocator under the limit, or `allocator` itself.
const tarsia_allocator *limiter_source(const tarsia_allocator *allocator);

// The same limit over allocator_for_temporaries of the source; or `allocator` itself.
tarsia_allocator limiter_for_temporaries(const tarsia_allocator *allocator);

// Adds the latest refusal, if it has not been told yet, to the message. `error` may be NULL.
void limiter_add_context(const tarsia_allocator *allocator, tarsia_error *error);

#endif
