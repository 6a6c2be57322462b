#include "model/runner.h"

#include "common/allocation.h"
#include "common/meters.h"
#include "model/inputs.h"
#include "model/overview.h"

bool runner_compile(struct runner *runner, bool profile) {
    tarsia_options options = entry_options(&runner->entry);
    options.profile = profile;
    tarsia_error error;
    const double start = now_ms();
    const tarsia_status status =
        tarsia_session_create(runner->entry.model, &options, &runner->session, &error);
    runner->load_ms += now_ms() - start;
    if (!succeeded(status, &error)) {
        return false;
    }
    runner->program = tarsia_session_program(runner->session);
    return true;
}

bool runner_open_model(const struct arguments *arguments, struct runner *runner) {
    *runner = (struct runner){0};
    const double start = now_ms();
    const bool done = entry_open(arguments, &runner->entry);
    runner->load_ms = now_ms() - start;
    return done;
}

bool runner_open(const struct arguments *arguments, bool profile, struct runner *runner) {
    if (!runner_open_model(arguments, runner)) {
        return false;
    }
    struct entry *entry = &runner->entry;
    struct input *inputs = allocate(entry->input_count, sizeof(*inputs));
    const bool done = inputs_read(entry, inputs) && runner_compile(runner, profile) &&
                      inputs_fill(entry, inputs, runner->session);
    inputs_release(inputs, entry->input_count);
    return done;
}

void runner_close(struct runner *runner) {
    tarsia_session_destroy(runner->session);
    entry_close(&runner->entry);
}

static bool run_with_timeout(const struct runner *runner, double seconds) {
    tarsia_error error;
    if (!succeeded(tarsia_session_start(runner->session, &error), &error)) {
        return false;
    }
    if (!tarsia_session_poll(runner->session, seconds)) {
        tarsia_session_cancel(runner->session);
    }
    const tarsia_status status = tarsia_session_wait(runner->session, &error);
    return status == TARSIA_CANCELLED
               ? FAIL("%s after the --timeout of %g s", error.message, seconds)
               : succeeded(status, &error);
}

bool runner_run(const struct runner *runner, double *milliseconds) {
    const double seconds = runner->entry.arguments->timeout_seconds;
    tarsia_error error;
    const double start = now_ms();
    const bool done = seconds > 0 ? run_with_timeout(runner, seconds)
                                  : succeeded(tarsia_session_run(runner->session, &error), &error);
    *milliseconds = now_ms() - start;
    return done;
}

struct phrase memory_phrase(const struct runner *runner) {
    const tarsia_memory *memory = tarsia_program_memory(runner->program);
    struct phrase phrase = {""};
    phrase_append(&phrase, "%s of arena, %s in all", bytes_phrase(memory->arena_bytes).text,
                  bytes_phrase(memory->total_bytes).text);
    if (memory->uses_pool) {
        phrase_append(&phrase, ", and a pool of up to %s",
                      bytes_phrase(tarsia_session_pool_usage(runner->session).peak_bytes).text);
    }
    return phrase;
}

void json_session_members(struct json *json, const struct runner *runner) {
    json_program_members(json, runner->program);
    json_count(json, "pool_bytes", tarsia_session_pool_usage(runner->session).peak_bytes);
}
