#include "commands/trace.h"

#include <stdlib.h>

#include "common/allocation.h"
#include "common/writing.h"
#include "model/steps.h"

enum {
    MOST_TRACED_RUNS = 100,
    // The threads' lanes come first.
    LANE_COUNT = TARSIA_MAX_THREADS + TARSIA_MAX_BACKENDS,
};

struct trace_event {
    tarsia_step_time time;
    size_t run;
    size_t step;
    size_t lane;
    bool is_help; // a further thread's share of the group that begins with the step
};

static void add_event(struct trace *trace, struct trace_event event) {
    trace->events = make_room(trace->events, trace->count, &trace->capacity, sizeof(event));
    event.run = trace->run_count;
    event.time = (tarsia_step_time){trace->end + event.time.start, trace->end + event.time.end};
    trace->events[trace->count++] = event;
}

// The steps go on the lane of the first thread that worked on them.
static void record_group(struct trace *trace, const tarsia_session *session, size_t number) {
    const tarsia_group *group = tarsia_program_group(trace->program, number);
    const size_t device =
        device_of_step(trace->program, tarsia_program_step(trace->program, group->first_step));
    size_t lane = device != SIZE_MAX ? TARSIA_MAX_THREADS + device : LANE_COUNT;
    for (int32_t thread = 0; thread < tarsia_program_threads(trace->program); thread++) {
        const tarsia_step_time *time = tarsia_session_thread_time(session, number, thread);
        if (time != NULL && lane == LANE_COUNT) {
            lane = (size_t)thread;
        } else if (time != NULL) {
            add_event(trace,
                      (struct trace_event){*time, 0, group->first_step, (size_t)thread, true});
        }
    }
    for (size_t step = group->first_step; step < group->first_step + group->step_count; step++) {
        add_event(trace, (struct trace_event){*tarsia_session_step_time(session, step), 0, step,
                                              lane, false});
    }
}

void trace_record(struct trace *trace, const tarsia_session *session) {
    if (trace->run_count == MOST_TRACED_RUNS) {
        return;
    }
    const size_t first = trace->count;
    trace->program = tarsia_session_program(session);
    for (size_t group = 0; group < tarsia_program_group_count(trace->program); group++) {
        record_group(trace, session, group);
    }
    for (size_t index = first; index < trace->count; index++) {
        const uint64_t end = trace->events[index].time.end;
        trace->end = end > trace->end ? end : trace->end;
    }
    trace->run_count++;
}

// Every event has the same members, up to the `args` in which this leaves off. Times are in
// microseconds.
static void begin_event(struct json *json, const char *name, const char *phase,
                        const struct trace_event *event) {
    json_string(json, "name", name);
    json_string(json, "ph", phase);
    json_real(json, "ts", (double)event->time.start / 1e3);
    json_real(json, "dur", (double)(event->time.end - event->time.start) / 1e3);
    json_count(json, "pid", 1);
    json_count(json, "tid", 1 + event->lane);
    json_begin_object(json, "args");
    json_count(json, "run", event->run);
}

// Help has no step, so that sums by step count it once.
static void write_event(struct json *json, const tarsia_program *program,
                        const struct trace_event *event) {
    const struct step_view view = view_step(program, event->step);
    json_begin_object(json, NULL);
    json_string(json, "cat", event->is_help ? "help" : view.step->backend);
    begin_event(json, event->is_help ? "help" : view.operator_name, "X", event);
    if (event->is_help) {
        json_index(json, "step", TARSIA_NONE);
        json_count(json, "group", view.step->group);
    } else {
        json_step_members(json, program, event->step);
    }
    json_end_object(json);
    json_end_object(json);
}

static void write_lane_name(struct json *json, const tarsia_program *program, size_t lane) {
    struct phrase name = {""};
    if (lane < TARSIA_MAX_THREADS) {
        phrase_append(&name, "thread %zu", lane);
    } else {
        phrase_append(&name, "%s",
                      tarsia_program_device(program, lane - TARSIA_MAX_THREADS)->backend);
    }
    json_begin_object(json, NULL);
    begin_event(json, "thread_name", "M", &(struct trace_event){.lane = lane});
    json_index(json, "step", TARSIA_NONE);
    json_string(json, "name", name.text);
    json_end_object(json);
    json_end_object(json);
}

static bool write_trace(FILE *stream, size_t file, const void *context) {
    (void)file;
    const struct trace *trace = context;
    struct json json = {.stream = stream};
    bool is_used[LANE_COUNT] = {false};
    bool needs_names = false; // the first thread's lane alone does not
    json_begin_object(&json, NULL);
    json_begin_array(&json, "traceEvents");
    for (size_t index = 0; index < trace->count; index++) {
        write_event(&json, trace->program, &trace->events[index]);
        is_used[trace->events[index].lane] = true;
        needs_names |= trace->events[index].lane != 0;
    }
    for (size_t lane = 0; needs_names && lane < LANE_COUNT; lane++) {
        if (is_used[lane]) {
            write_lane_name(&json, trace->program, lane);
        }
    }
    json_end_array(&json);
    json_end_object(&json);
    return true;
}

bool trace_write(const struct trace *trace, const char *path) {
    return write_files(&path, 1, write_trace, trace);
}

void trace_release(struct trace *trace) {
    free(trace->events);
}
