// What `run`, `bench` and `compare` share: a session with its inputs filled, and its timed runs.
#ifndef TARSIA_CLI_RUNNER_H
#define TARSIA_CLI_RUNNER_H

#include "common/json.h"
#include "model/entry.h"

struct runner {
    struct entry entry;
    tarsia_session *session;
    const tarsia_program *program;
    // Opening the model and making the session. Reading and converting inputs does not count.
    double load_ms;
};

// Inputs without a file get seeded values. Close the runner even if this fails.
bool runner_open(const struct arguments *arguments, bool profile, struct runner *runner);
void runner_close(struct runner *runner);

// The first and the middle step of runner_open, for those who see to the inputs themselves.
bool runner_open_model(const struct arguments *arguments, struct runner *runner);
bool runner_compile(struct runner *runner, bool profile);

bool runner_run(const struct runner *runner, double *milliseconds);

// "1 MiB of arena, 5 MiB in all"
struct phrase memory_phrase(const struct runner *runner);

// The program's, and "pool_bytes".
void json_session_members(struct json *json, const struct runner *runner);

#endif
