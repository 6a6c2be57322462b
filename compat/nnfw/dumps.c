#include "dumps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "session.h"

enum {
    // After those of the threads.
    DEVICE_LANE = TARSIA_MAX_THREADS
};

static void dump(nnfw_session *session, const char *name, file_producer produce,
                 const void *subject) {
    char *path = workspace_path(session, name);
    if (path != NULL) {
        file_replace(session, path, produce, subject);
    }
    free(path);
}

// ---- Graphs ----

static tarsia_status produce_graph(const void *graph, tarsia_write_function write, void *context,
                                   tarsia_error *error) {
    return tarsia_graph_write_dot(graph, write, context, error);
}

static tarsia_status produce_program(const void *program, tarsia_write_function write,
                                     void *context, tarsia_error *error) {
    return tarsia_program_write_dot(program, write, context, error);
}

void dump_graphs(nnfw_session *session, const tarsia_program *program) {
    if (setting_is_on(&session->settings, "GRAPH_DOT_DUMP")) {
        dump(session, "before_lower_subg-0.dot", produce_graph,
             tarsia_model_graph(session->source.model));
        dump(session, "after_lower_subg-0.dot", produce_program, program);
    }
}

// ---- The trace ----

void trace_begin_run(struct trace *trace) {
    struct timespec now;
    if (trace->is_on && clock_gettime(CLOCK_MONOTONIC, &now) == 0) {
        trace->run_start = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    }
}

// A custom operator's name may hold any bytes.
static void put_name(FILE *stream, const char *name) {
    for (; *name != '\0'; name++) {
        const bool is_plain = *name >= ' ' && *name <= '~' && *name != '"' && *name != '\\';
        fputc(is_plain ? *name : '?', stream);
    }
}

// In microseconds, and with a point whatever the program's locale.
static void put_time(FILE *stream, const char *key, uint64_t nanoseconds) {
    fprintf(stream, ", \"%s\": %" PRIu64 ".%03u", key, nanoseconds / 1000,
            (unsigned)(nanoseconds % 1000));
}

static void add_event(struct trace *trace, const tarsia_program *program, size_t number,
                      const tarsia_step_time *time, int32_t lane) {
    const char *separator = trace->stream != NULL ? ",\n" : "";
    if (trace->stream == NULL) {
        trace->stream = open_memstream(&trace->text, &trace->length);
    }
    if (trace->stream == NULL) {
        return;
    }
    const tarsia_step *step = tarsia_program_step(program, number);
    fprintf(trace->stream, "%s{\"name\": \"", separator);
    put_name(trace->stream,
             tarsia_graph_node(tarsia_program_graph(program), step->node)->operator_name);
    fprintf(trace->stream, "\", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": %d",
            step->backend, (int)lane + 1);
    put_time(trace->stream, "ts", trace->run_start + time->start);
    put_time(trace->stream, "dur", time->end - time->start);
    fprintf(trace->stream, ", \"args\": {\"step\": %zu, \"node\": %d}}", number, (int)step->node);
}

// That of the first thread that worked on the group.
static int32_t lane_of(const tarsia_session *engine, size_t group) {
    const int32_t threads = tarsia_program_threads(tarsia_session_program(engine));
    for (int32_t thread = 0; thread < threads; thread++) {
        if (tarsia_session_thread_time(engine, group, thread) != NULL) {
            return thread;
        }
    }
    return DEVICE_LANE;
}

void trace_add_run(struct trace *trace, const tarsia_session *engine) {
    const tarsia_program *program = tarsia_session_program(engine);
    for (size_t step = 0; trace->is_on && tarsia_session_step_time(engine, step) != NULL; step++) {
        add_event(trace, program, step, tarsia_session_step_time(engine, step),
                  lane_of(engine, tarsia_program_step(program, step)->group));
    }
}

void trace_add_training_step(struct trace *trace, const tarsia_trainer *trainer) {
    const tarsia_program *program = tarsia_trainer_program(trainer);
    for (size_t step = 0; trace->is_on && tarsia_trainer_step_time(trainer, step) != NULL; step++) {
        add_event(trace, program, step, tarsia_trainer_step_time(trainer, step), 0);
    }
}

// A failure to write is noticed on the stream.
static tarsia_status produce_trace(const void *subject, tarsia_write_function write, void *context,
                                   tarsia_error *error) {
    static const char head[] = "{\"traceEvents\": [\n";
    static const char tail[] = "\n]}\n";
    const struct trace *trace = subject;
    (void)error;
    write(context, head, strlen(head));
    write(context, trace->text, trace->length);
    write(context, tail, strlen(tail));
    return TARSIA_OK;
}

void trace_finish(nnfw_session *session) {
    struct trace *trace = &session->trace;
    if (trace->stream != NULL && fclose(trace->stream) == 0) {
        dump(session, "trace.chrome.json", produce_trace, trace);
    }
    free(trace->text);
}
