// Does with a model whatever an app might: describes, compiles, runs, trains and writes it.
#ifndef TARSIA_FUZZ_EXERCISE_H
#define TARSIA_FUZZ_EXERCISE_H

#include "harness.h"
#include "support/counting_allocator.h"
#include "tarsia/tarsia.h"

// One input's turn. It must not move.
struct exercise {
    struct random choices;
    struct allocation_counts counts;
    tarsia_allocator allocator; // now and then fails once
    tarsia_model_options model_options;
};

void exercise_begin(struct exercise *exercise, const uint8_t *bytes, size_t size);

// Closes the model, which may be NULL, and requires that nothing has leaked.
void exercise_finish(struct exercise *exercise, tarsia_model *model);

// The two together, for a model in a buffer.
void exercise_bytes(const uint8_t *bytes, size_t size);

// ---- The parts ----

// Whether a run is short enough to be worth a fuzzer's time.
bool is_quick(const tarsia_program *program);

// Mostly small numbers, which are valid indices. Release the result with free.
void *draw_values(struct random *choices, const tarsia_tensor *tensor, size_t copies);

// Sets the backends, and a placement that is valid until the next call.
void draw_backends(struct random *choices, tarsia_options *options);

// Runs on drawn inputs, and cancels a loop that does not end. Gives whether the run succeeded.
bool run_session(struct random *choices, tarsia_session *session);

// With drawn options. Gives whether the model ran.
bool exercise_running(struct random *choices, tarsia_model *model);

void exercise_training(struct random *choices, tarsia_model *model);
void exercise_quantizing(struct random *choices, tarsia_model *model);
void exercise_micro_plan(const tarsia_model *model);

#endif
