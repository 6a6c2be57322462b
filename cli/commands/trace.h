// Runs in Chrome's trace event format, with a lane for each thread and each plug-in.
#ifndef TARSIA_CLI_TRACE_H
#define TARSIA_CLI_TRACE_H

#include "tarsia/session.h"

struct trace_event;

// It starts zeroed.
struct trace {
    const tarsia_program *program;
    struct trace_event *events;
    size_t count;
    size_t capacity;
    size_t run_count;
    uint64_t end; // each run is shown as if it began when the one before ended
};

// Adds a profiled session's last run, unless there are as many as a viewer wants.
void trace_record(struct trace *trace, const tarsia_session *session);

bool trace_write(const struct trace *trace, const char *path);
void trace_release(struct trace *trace);

#endif
