// tarsia run
#include "commands.h"
#include "outputs.h"

static void print_text(const struct runner *runner, const struct rankings *rankings,
                       double run_ms) {
    print_outputs(runner, rankings);
    printf("\ntime    %.2f ms to run, after %.2f ms to load (%s)\n", run_ms, runner->load_ms,
           target_phrase(runner->program).text);
    printf("memory  %s\n", memory_phrase(runner).text);
    print_devices(runner->program, (int)sizeof("memory "));
}

static void print_json(const struct runner *runner, const struct rankings *rankings,
                       double run_ms) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_outputs(&json, runner, rankings);
    json_real(&json, "load_ms", runner->load_ms);
    json_real(&json, "run_ms", run_ms);
    json_session_members(&json, runner);
    json_notes(&json);
    json_end_object(&json);
}

// Checked after compiling, since a model that cannot be run is the more useful news.
static bool check_inputs_given(const struct entry *entry) {
    return entry->arguments->input_count == entry->input_count ||
           FAIL("%s: expected %zu input%s (%s), found %zu; give each with -i FILE",
                entry->arguments->model, entry->input_count, plural(entry->input_count),
                entry_inputs_phrase(entry).text, entry->arguments->input_count);
}

bool command_run(const struct arguments *arguments) {
    struct runner runner;
    struct rankings rankings = {0};
    double run_ms = 0;
    const bool done =
        runner_open(arguments, false, &runner) && check_inputs_given(&runner.entry) &&
        runner_run(&runner, &run_ms) && rank_outputs(&runner, &rankings) &&
        (arguments->output_folder == NULL || save_outputs(&runner, arguments->output_folder));
    if (done && arguments->json) {
        print_json(&runner, &rankings, run_ms);
    } else if (done) {
        print_text(&runner, &rankings, run_ms);
    }
    rankings_release(&rankings);
    runner_close(&runner);
    return done;
}
