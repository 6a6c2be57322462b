// Verifies a plan before it is used.
#ifndef TARSIA_PLAN_CHECK_H
#define TARSIA_PLAN_CHECK_H

#include "plan/problem.h"

// tarsia_plan_check, for a problem that has been read.
tarsia_status plan_check(const struct problem *problem, const uint64_t *offsets,
                         uint64_t arena_bytes, const tarsia_allocator *allocator,
                         tarsia_error *error);

#endif
