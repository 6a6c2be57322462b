// The times of a session's steps over several runs.
#ifndef TARSIA_CLI_PROFILE_H
#define TARSIA_CLI_PROFILE_H

#include "common/json.h"
#include "tarsia/train.h"

struct profile {
    const tarsia_program *program;
    size_t step_count;
    size_t run_count;
    tarsia_step_time *times; // by run, then step
    tarsia_core_limit limit;
};

struct profile profile_make(const tarsia_program *program);
void profile_release(struct profile *profile);

// Adds the session's last run, unless there are enough for a steady median.
void profile_record(struct profile *profile, const tarsia_session *session);

// The same for a trainer's last micro-batch.
void profile_record_training(struct profile *profile, const tarsia_trainer *trainer);

// The rest need at least one run. Times are medians.

void profile_print(const struct profile *profile);

// The members "steps" and "kernels".
void profile_write_members(const struct profile *profile, struct json *json);

#endif
