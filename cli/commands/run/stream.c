// tarsia run --stream: runs one session on frame after frame.
#include "commands/run/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/run/frames.h"
#include "common/allocation.h"
#include "common/elements.h"
#include "common/likeness.h"

// Where an input's values come from. With neither frames nor an output, it stays as it is.
struct source {
    bool has_frames;
    struct frames frames;
    size_t output;
};

struct stream {
    struct runner runner;
    struct input *inputs;
    struct source *sources;
    bool *is_carried; // for each output
    struct pipe_reader pipe;
};

static volatile sig_atomic_t is_interrupted;

// A signal just before a read would not end its wait, so the input is made to end as well.
static void interrupt(int number) {
    (void)number;
    is_interrupted = 1;
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
}

// ---- Carrying ----

static struct phrase output_names_phrase(const struct entry *entry) {
    struct phrase phrase = {""};
    for (size_t index = 0; index < tarsia_graph_outputs(entry->graph).count; index++) {
        phrase_append(&phrase, "%s'%s'", index == 0 ? "" : ", ",
                      entry->forms.outputs[index].seen.name);
    }
    return phrase;
}

// Names may hold '=' themselves.
static bool add_carry(struct stream *stream, const char *text) {
    const struct entry *entry = &stream->runner.entry;
    for (const char *equals = strchr(text, '='); equals != NULL; equals = strchr(equals + 1, '=')) {
        const size_t output = entry_find_output(entry, text, (size_t)(equals - text));
        const size_t input = entry_find_input(entry, equals + 1, strlen(equals + 1));
        if (output == NO_OUTPUT || input == NO_INPUT) {
            continue;
        }
        if (stream->sources[input].output != NO_OUTPUT) {
            return FAIL("--carry: expected one output for input '%s', found two",
                        entry_input(entry, input)->name);
        }
        stream->sources[input].output = output;
        stream->is_carried[output] = true;
        return true;
    }
    return FAIL("--carry: expected OUTPUT=INPUT, from the outputs (%s) and the inputs (%s), found "
                "'%s'",
                output_names_phrase(entry).text, entry_inputs_phrase(entry).text, text);
}

static bool carry(const struct runner *runner, size_t output, size_t input) {
    tarsia_tensor from = *tarsia_session_output(runner->session, output);
    const tarsia_tensor *to = tarsia_program_input(runner->program, input);
    if (tarsia_shape_elements(&from.shape) != tarsia_shape_elements(&to->shape)) {
        return FAIL("--carry: expected output '%s' to have the size of input '%s', %s, found %s",
                    from.name, to->name, shape_phrase(&to->shape, 0).text,
                    shape_phrase(&from.shape, 0).text);
    }
    from.data = tarsia_session_output_data(runner->session, output);
    convert_values(&from, NO_TURN, to, tarsia_session_input_data(runner->session, input));
    return true;
}

// ---- Opening ----

// Files without a name go to the inputs that are not carried.
static bool assign_paths(struct stream *stream) {
    const struct entry *entry = &stream->runner.entry;
    const struct arguments *arguments = entry->arguments;
    const char **paths = allocate(entry->input_count, sizeof(*paths));
    bool *is_reserved = allocate(entry->input_count, sizeof(*is_reserved));
    for (size_t index = 0; index < entry->input_count; index++) {
        is_reserved[index] = stream->sources[index].output != NO_OUTPUT &&
                             arguments->input_count < entry->input_count;
    }
    bool done =
        entry_assign_around(entry, arguments->inputs, arguments->input_count, is_reserved, paths);
    for (size_t index = 0; done && index < entry->input_count; index++) {
        stream->inputs[index].file.path = paths[index];
        done = paths[index] != NULL || stream->sources[index].output != NO_OUTPUT ||
               FAIL("%s: expected a file or a carried output for input '%s', found neither; give "
                    "-i FILE, or --carry OUTPUT=%s with one of %s",
                    arguments->model, entry_input(entry, index)->name,
                    entry_input(entry, index)->name, output_names_phrase(entry).text);
    }
    free(is_reserved);
    free(paths);
    return done;
}

static bool read_inputs(struct stream *stream) {
    struct entry *entry = &stream->runner.entry;
    bool has_pipe = false;
    for (size_t index = 0; index < entry->input_count; index++) {
        struct input *input = &stream->inputs[index];
        struct source *source = &stream->sources[index];
        if (input->file.path == NULL) {
            continue;
        }
        const bool is_piped = strcmp(input->file.path, "-") == 0;
        if (is_piped && (has_pipe || source->output != NO_OUTPUT)) {
            return FAIL("input '%s': expected a file, found standard input, which can feed one "
                        "input that is not carried",
                        entry_input(entry, index)->name);
        }
        has_pipe |= is_piped;
        source->frames.pipe = is_piped ? &stream->pipe : NULL;
        if (!(is_piped ? pipe_open(&stream->pipe, input) : input_read_file(input)) ||
            !(source->output != NO_OUTPUT || input->kind == INPUT_NUMBER
                  ? input_take_shape(entry, index, input)
                  : frames_take_shape(entry, index, input))) {
            return false;
        }
    }
    return true;
}

static bool open_source(struct stream *stream, size_t index) {
    const struct runner *runner = &stream->runner;
    const struct input *input = &stream->inputs[index];
    const tarsia_tensor *tensor = tarsia_program_input(runner->program, index);
    struct source *source = &stream->sources[index];
    source->has_frames =
        source->frames.pipe != NULL || (source->output == NO_OUTPUT && holds_frames(input, tensor));
    if (source->has_frames) {
        return frames_open(&runner->entry, index, input, tensor, &source->frames);
    }
    const struct input zero = {.kind = INPUT_NUMBER};
    return input_fill(&runner->entry, index, input->file.path == NULL ? &zero : input,
                      runner->session);
}

static bool open_stream(const struct arguments *arguments, struct stream *stream) {
    struct runner *runner = &stream->runner;
    if (!runner_open_model(arguments, runner)) {
        return false;
    }
    const size_t count = runner->entry.input_count;
    stream->inputs = allocate(count, sizeof(*stream->inputs));
    stream->sources = allocate(count, sizeof(*stream->sources));
    stream->is_carried = allocate(tarsia_graph_outputs(runner->entry.graph).count, sizeof(bool));
    for (size_t index = 0; index < count; index++) {
        stream->sources[index].output = NO_OUTPUT;
    }
    bool done = true;
    for (size_t index = 0; done && index < arguments->carry_count; index++) {
        done = add_carry(stream, arguments->carries[index]);
    }
    done = done && assign_paths(stream) && read_inputs(stream) && runner_compile(runner, false);
    for (size_t index = 0; done && index < count; index++) {
        done = open_source(stream, index);
    }
    return done && (arguments->output_folder == NULL || make_folder(arguments->output_folder));
}

static void close_stream(struct stream *stream) {
    const size_t count = stream->sources == NULL ? 0 : stream->runner.entry.input_count;
    for (size_t index = 0; index < count; index++) {
        frames_close(&stream->sources[index].frames);
    }
    inputs_release(stream->inputs, count);
    free(stream->sources);
    free(stream->is_carried);
    runner_close(&stream->runner);
}

// ---- Running ----

// The stream ends with its shortest source. If every input has one value, that is its one frame.
static bool feed_frame(struct stream *stream, struct stream_report *report, bool *has_ended) {
    const struct frames *ended = NULL;
    size_t fed = 0;
    for (size_t index = 0; index < stream->runner.entry.input_count; index++) {
        struct frames *frames = &stream->sources[index].frames;
        if (!stream->sources[index].has_frames) {
            continue;
        }
        if (!frames_next(frames)) {
            return false;
        }
        ended = frames->has_ended ? frames : ended;
        fed += !frames->has_ended;
        report->seconds_apart = frames->is_sound ? frames->seconds_apart : report->seconds_apart;
        memcpy(tarsia_session_input_data(stream->runner.session, index), frames->frame,
               frames->frame_bytes);
    }
    if (ended != NULL && fed > 0) {
        note("%s ends after %zu frame%s, before another input", ended->path, ended->count,
             plural(ended->count));
    }
    *has_ended = ended != NULL || (fed == 0 && report->frame_count > 0);
    return true;
}

static bool run_frame(struct stream *stream, struct stream_report *report) {
    double run_ms = 0;
    bool done = runner_run(&stream->runner, &run_ms);
    report->run_ms += run_ms;
    for (size_t index = 0; done && index < stream->runner.entry.input_count; index++) {
        const size_t output = stream->sources[index].output;
        done = output == NO_OUTPUT || carry(&stream->runner, output, index);
    }
    return done && report_frame(report);
}

bool run_stream(const struct arguments *arguments) {
    struct stream stream = {0};
    bool done = open_stream(arguments, &stream);
    struct stream_report report = {&stream.runner, stream.is_carried, .json.stream = stdout};
    // A live stream has no end but Ctrl-C, which must not lose what -o has gathered. Without
    // SA_RESTART it also ends a wait for input.
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    bool has_ended = false;
    while (done && !has_ended && is_interrupted == 0) {
        done =
            feed_frame(&stream, &report, &has_ended) && (has_ended || run_frame(&stream, &report));
    }
    // Ctrl-C also ends the writer of a pipe.
    done = done && (is_interrupted != 0 || pipe_check_whole(&stream.pipe));
    done = finish_stream_report(&report, done);
    close_stream(&stream);
    return done;
}
