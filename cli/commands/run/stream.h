// The parts of `tarsia run --stream`.
#ifndef TARSIA_CLI_STREAM_H
#define TARSIA_CLI_STREAM_H

#include "commands/run/classes.h"

bool run_stream(const struct arguments *arguments);

// An output's values of every frame so far, for -o.
struct stack {
    FILE *stream;
    tarsia_tensor tensor; // of one frame
};

// What is shown and saved of a stream's outputs.
struct stream_report {
    const struct runner *runner;
    const bool *is_carried; // for each output; these are saved, but not shown
    double seconds_apart;   // 0 if unknown
    struct json json;
    struct rankings rankings;
    struct stack *stacks;
    size_t frame_count;
    double run_ms; // of all frames
};

// Takes the outputs of the run that has just ended.
bool report_frame(struct stream_report *report);

// Saves the outputs and ends the report if the stream is `done`, and releases it in either case.
bool finish_stream_report(struct stream_report *report, bool done);

#endif
