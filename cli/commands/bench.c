// tarsia bench
#include <stdlib.h>

#include "commands/commands.h"
#include "commands/trace.h"
#include "common/allocation.h"
#include "common/meters.h"
#include "model/overview.h"
#include "model/profile.h"
#include "model/runner.h"
#include "model/steps.h"

struct timings {
    size_t runs;
    double cold_start_ms;
    double min_ms;
    double median_ms;
    double p90_ms;
    size_t peak_rss_bytes;
};

static bool measure(const struct runner *runner, struct profile *profile, struct trace *trace,
                    struct timings *timings) {
    const struct arguments *arguments = runner->entry.arguments;
    double milliseconds = 0;
    bool done = runner_run(runner, &milliseconds);
    timings->cold_start_ms = runner->load_ms + milliseconds;
    for (int32_t run = 0; done && run < arguments->warmup_runs; run++) {
        done = runner_run(runner, &milliseconds);
    }
    timings->runs = (size_t)arguments->runs;
    double *times = allocate(timings->runs, sizeof(*times));
    for (size_t run = 0; done && run < timings->runs; run++) {
        done = runner_run(runner, &times[run]);
        if (done && arguments->profile) {
            profile_record(profile, runner->session);
        }
        if (done && arguments->output_file != NULL) {
            trace_record(trace, runner->session);
        }
    }
    timings->peak_rss_bytes = peak_resident_bytes();
    timings->min_ms = percentile(times, timings->runs, 0);
    timings->median_ms = percentile(times, timings->runs, 0.5);
    timings->p90_ms = percentile(times, timings->runs, 0.9);
    free(times);
    return done;
}

static void print_text(const struct runner *runner, const struct timings *timings,
                       const struct profile *profile) {
    if (runner->entry.arguments->profile) {
        profile_print(profile);
    }
    const uint64_t macs = program_macs(runner->program);
    printf("median      %.3f ms (min %.3f, p90 %.3f) over %zu run%s (%s)\n", timings->median_ms,
           timings->min_ms, timings->p90_ms, timings->runs, plural(timings->runs),
           target_phrase(runner->program).text);
    printf("speed       %.1f GMAC/s on %s MACs\n", gmacs_per_second(macs, timings->median_ms),
           count_phrase(macs).text);
    printf("cold start  %.3f ms from opening the model to the first result\n",
           timings->cold_start_ms);
    printf("memory      %s; the process peaked at %s\n", memory_phrase(runner).text,
           bytes_phrase(timings->peak_rss_bytes).text);
    print_devices(runner->program, (int)sizeof("cold start "));
}

static void print_json(const struct runner *runner, const struct timings *timings,
                       const struct profile *profile) {
    const uint64_t macs = program_macs(runner->program);
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_count(&json, "runs", timings->runs);
    json_real(&json, "median_ms", timings->median_ms);
    json_real(&json, "min_ms", timings->min_ms);
    json_real(&json, "p90_ms", timings->p90_ms);
    json_real(&json, "cold_start_ms", timings->cold_start_ms);
    json_real(&json, "planning_ms", (double)tarsia_program_planning_time(runner->program) / 1e6);
    json_count(&json, "macs", macs);
    json_real(&json, "gmacs_per_second", gmacs_per_second(macs, timings->median_ms));
    json_count(&json, "peak_rss_bytes", timings->peak_rss_bytes);
    json_session_members(&json, runner);
    if (runner->entry.arguments->profile) {
        profile_write_members(profile, &json);
    }
    json_notes(&json);
    json_end_object(&json);
}

bool command_bench(const struct arguments *arguments) {
    const char *trace_file = arguments->output_file;
    struct runner runner;
    struct profile profile = {0};
    struct trace trace = {0};
    struct timings timings = {0};
    bool done = runner_open(arguments, arguments->profile || trace_file != NULL, &runner);
    if (done && arguments->profile) {
        profile = profile_make(runner.program);
    }
    done = done && measure(&runner, &profile, &trace, &timings) &&
           (trace_file == NULL || trace_write(&trace, trace_file));
    if (done && arguments->json) {
        print_json(&runner, &timings, &profile);
    } else if (done) {
        print_text(&runner, &timings, &profile);
    }
    trace_release(&trace);
    profile_release(&profile);
    runner_close(&runner);
    return done;
}
