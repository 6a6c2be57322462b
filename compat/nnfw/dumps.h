// Diagnostics in the workspace: graphs, and a trace. One that cannot be written fails no call.
#ifndef TARSIA_NNFW_DUMPS_H
#define TARSIA_NNFW_DUMPS_H

#include <stdio.h>

#include "exported.h"
#include "tarsia/train.h"

// Chrome's trace events, kept in memory until the session closes.
struct trace {
    bool is_on;
    FILE *stream; // NULL until there is an event
    char *text;
    size_t length;
    uint64_t run_start; // nanoseconds on the monotonic clock
};

// These do nothing unless the trace is on.
void trace_begin_run(struct trace *trace);
void trace_add_run(struct trace *trace, const tarsia_session *engine);
void trace_add_training_step(struct trace *trace, const tarsia_trainer *trainer);

// Writes the events, if there are any, and releases them.
void trace_finish(nnfw_session *session);

// Under GRAPH_DOT_DUMP, writes the model's graph and the program's.
void dump_graphs(nnfw_session *session, const tarsia_program *program);

#endif
