// tarsia run
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/run/album.h"
#include "commands/run/findings.h"
#include "commands/run/outputs.h"
#include "commands/run/stream.h"
#include "common/allocation.h"
#include "model/overview.h"
#include "model/recording.h"

static void print_text(const struct runner *runner, const struct findings *findings,
                       double run_ms) {
    print_findings(runner, findings);
    printf("\ntime    %.2f ms to run, after %.2f ms to load (%s)\n", run_ms, runner->load_ms,
           target_phrase(runner->program).text);
    printf("memory  %s\n", memory_phrase(runner).text);
    print_devices(runner->program, (int)sizeof("memory "));
}

static void print_json(const struct runner *runner, const struct findings *findings,
                       double run_ms) {
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_findings(&json, runner, findings);
    json_real(&json, "load_ms", runner->load_ms);
    json_real(&json, "run_ms", run_ms);
    json_session_members(&json, runner);
    json_notes(&json);
    json_end_object(&json);
}

static bool check_drawing_file(const struct entry *entry, const char *const *paths) {
    const struct arguments *arguments = entry->arguments;
    const char *path = arguments->drawing;
    bool is_read = is_same_file(path, arguments->model) ||
                   (arguments->labels != NULL && is_same_file(path, arguments->labels));
    for (size_t index = 0; index < entry->input_count; index++) {
        is_read |= paths[index] != NULL && is_same_file(path, paths[index]);
    }
    if (is_read) {
        return FAIL("cannot write %s: it is one of the files being read", path);
    }
    // A name with no extension, as a pipe's is, promises no other format.
    const char *dot = strrchr(path, '.');
    return dot == NULL || strchr(dot, '/') != NULL || has_extension(path, "png") ||
           FAIL("--draw: expected the name of a PNG file, found %s", path);
}

// Missing inputs are reported after compiling: a model that cannot be run is the more useful news.
static bool run_once(struct runner *runner) {
    struct entry *entry = &runner->entry;
    const struct arguments *arguments = entry->arguments;
    struct input *inputs = allocate(entry->input_count, sizeof(*inputs));
    struct findings findings = {0};
    double run_ms = 0;
    const bool done =
        inputs_read(entry, inputs) && runner_compile(runner, false) &&
        inputs_fill(entry, inputs, runner->session) && entry_check_inputs_given(entry) &&
        runner_run(runner, &run_ms) && findings_read(runner, inputs, &findings) &&
        (arguments->dump_folder == NULL || write_dump(runner, arguments->dump_folder)) &&
        (arguments->output_folder == NULL || save_outputs(runner, arguments->output_folder)) &&
        (arguments->drawing == NULL || save_drawing(&findings, arguments->drawing));
    if (done && arguments->json) {
        print_json(runner, &findings, run_ms);
    } else if (done) {
        print_text(runner, &findings, run_ms);
    }
    findings_release(&findings);
    inputs_release(inputs, entry->input_count);
    return done;
}

static bool run_on_paths(struct runner *runner, const char *const *paths) {
    const struct entry *entry = &runner->entry;
    size_t folder = NO_INPUT;
    for (size_t index = 0; index < entry->input_count; index++) {
        if (paths[index] == NULL || !is_folder(paths[index])) {
            continue;
        }
        if (folder != NO_INPUT) {
            return FAIL("expected a folder for at most one input, found %s and %s", paths[folder],
                        paths[index]);
        }
        folder = index;
    }
    if (folder != NO_INPUT && entry->arguments->dump_folder != NULL) {
        return FAIL("--dump: expected a file for each input, found the folder %s", paths[folder]);
    }
    if (folder != NO_INPUT) {
        return entry_check_inputs_given(entry) && run_album(runner, paths, folder);
    }
    return (entry->arguments->drawing == NULL || check_drawing_file(entry, paths)) &&
           run_once(runner);
}

bool command_run(const struct arguments *arguments) {
    if (arguments->streams) {
        return run_stream(arguments);
    }
    struct runner runner;
    bool done = runner_open_model(arguments, &runner);
    const char **paths = allocate(runner.entry.input_count, sizeof(*paths));
    done = done &&
           entry_assign_files(&runner.entry, arguments->inputs, arguments->input_count, paths) &&
           run_on_paths(&runner, paths);
    free(paths);
    runner_close(&runner);
    return done;
}
