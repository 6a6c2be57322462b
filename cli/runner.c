#include "runner.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "inputs.h"

double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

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

struct phrase target_phrase(const tarsia_program *program) {
    const size_t threads = (size_t)tarsia_program_threads(program);
    struct phrase phrase = {""};
    phrase_append(&phrase, "%zu thread%s, %s", threads, plural(threads),
                  tarsia_program_isa(program));
    if (tarsia_program_executor(program) != TARSIA_EXECUTOR_LINEAR) {
        phrase_append(&phrase, ", %s", tarsia_executor_name(tarsia_program_executor(program)));
    }
    return phrase;
}

void json_program_members(struct json *json, const tarsia_program *program) {
    json_memory_members(json, program, tarsia_program_memory(program));
}

void json_memory_members(struct json *json, const tarsia_program *program,
                         const tarsia_memory *memory) {
    json_integer(json, "threads", tarsia_program_threads(program));
    json_string(json, "isa", tarsia_program_isa(program));
    json_count(json, "arena_bytes", memory->arena_bytes);
    json_count(json, "io_bytes", memory->io_bytes);
    json_count(json, "state_bytes", memory->state_bytes);
    json_count(json, "weight_bytes", memory->weight_bytes);
    json_count(json, "bookkeeping_bytes", memory->bookkeeping_bytes);
    json_count(json, "loading_bytes", memory->loading_bytes);
    json_count(json, "total_bytes", memory->total_bytes);
    json_count(json, "lower_bound_bytes", memory->lower_bound_bytes);
    json_count(json, "layerwise_bound_bytes", memory->layerwise_bound_bytes);
    json_bool(json, "uses_pool", memory->uses_pool);
    json_count(json, "peak_step", memory->peak_step);
    json_bool(json, "optimal", memory->optimal);
    json_placement_members(json, program);
}

// Linux's getrusage also counts what the parent held when it started us, so it is the second
// choice.
size_t peak_resident_bytes(void) {
    static const char key[] = "VmHWM:";
    size_t kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (status != NULL) {
        struct phrase line;
        while (kibibytes == 0 && fgets(line.text, sizeof(line.text), status) != NULL) {
            if (strncmp(line.text, key, strlen(key)) == 0) {
                kibibytes = strtoul(line.text + strlen(key), NULL, 10);
            }
        }
        fclose(status);
    }
    struct rusage usage;
    if (kibibytes == 0 && getrusage(RUSAGE_SELF, &usage) == 0) {
        kibibytes = (size_t)usage.ru_maxrss;
    }
    return kibibytes * 1024;
}
