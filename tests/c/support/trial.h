// Runs a model on seeded inputs, with its arena, inputs and outputs at guard pages.
#ifndef TARSIA_TESTS_TRIAL_H
#define TARSIA_TESTS_TRIAL_H

#include "support/guarded.h"
#include "tarsia/tarsia.h"

struct trial {
    tarsia_session *session;
    const tarsia_program *program;
    struct guarded arena;   // of exactly arena_bytes
    struct guarded *inputs; // read-only
    struct guarded *outputs;
};

// Only floats and bytes are set, since other types may be indices.
void fill_input(const tarsia_tensor *tensor, void *data, uint64_t seed);

// Makes a session with `options`, and binds its memory. Every trial of a model has the same inputs.
struct trial trial_prepare(tarsia_model *model, tarsia_options options, enum guarded_side side);

// Fills the arena and the outputs with rubbish, and runs.
void trial_run(const struct trial *trial);

// The two above.
struct trial trial_of(tarsia_model *model, tarsia_options options);

// With every tensor kept, so that none shares its bytes with another.
struct trial trial_keeping_all(tarsia_model *model, tarsia_options options);

void trial_release(struct trial *trial);

// Floats may differ by `tolerance` times the largest expected magnitude; other types not at all.
// Prints the first difference.
bool values_agree(const tarsia_tensor *tensor, const void *found, const void *expected,
                  float tolerance);

bool trials_agree(const struct trial *found, const struct trial *expected, float tolerance);

#endif
