// An ANeuralNetworksExecution: the buffers of one run, and its outcome.
#ifndef NNAPI_EXECUTION_H
#define NNAPI_EXECUTION_H

#include "compilation.h"

enum progress {
    PROGRESS_PREPARING,
    PROGRESS_RUNNING,
    PROGRESS_ENDED, // stored last, so that another thread which sees it may read the outcome
};

struct ANeuralNetworksExecution {
    atomic_int references;
    ANeuralNetworksCompilation *compilation;
    _Atomic(enum progress) progress;
    struct binding *inputs;
    struct binding *outputs;
    bool measures_timing;
    int result;
    uint64_t durations[ANEURALNETWORKS_DURATION_IN_DRIVER + 1];
};

// Checks that the execution is ready, and marks it as running.
int execution_begin(ANeuralNetworksExecution *execution);

// Runs an execution that has begun, and records and returns the outcome.
int execution_run(ANeuralNetworksExecution *execution);

#endif
