// What every fuzz target shares.
#ifndef TARSIA_FUZZ_HARNESS_H
#define TARSIA_FUZZ_HARNESS_H

#include "support/random.h"
#include "support/written.h"
#include "tarsia/base.h"

// The names are libFuzzer's.
// NOLINTBEGIN(readability-identifier-naming)
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
// NOLINTEND(readability-identifier-naming)

// Aborts, which is a finding.
_Noreturn void report_broken(const char *promise);

static inline void require(bool condition, const char *promise) {
    if (!condition) {
        report_broken(promise);
    }
}

// Whether the call succeeded. A failure must have its message, and not be the library's own fault.
bool accepted(tarsia_status status, const tarsia_error *error);

// Choices that depend on the input alone, so that a finding repeats.
struct random choices_for(const uint8_t *bytes, size_t size);

// Exact allocations, so that the sanitizer sees any access beyond them. Release them with free.
uint8_t *exact_zeros(size_t size);
uint8_t *exact_copy(const void *bytes, size_t size);

// A tarsia_write_function.
bool discard(void *context, const char *bytes, size_t size);

// A place in a private folder that goes with the process. It is valid until the next call.
const char *scratch_path(const char *name);

// Makes missing folders, and gives the path.
const char *write_scratch_file(const char *name, const void *bytes, size_t size);

struct written read_whole_file(const char *path);

// Stores a valid input where $TARSIA_CORPUS says, if it is set. It is for formats that are tied to
// one model, whose files the tests cannot supply.
void offer_seed(struct written seed);

#endif
