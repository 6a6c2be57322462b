// The parts of a run: one group, the same with its times and its observer, and the orders in which
// all groups may run.
#ifndef TARSIA_RUNTIME_EXECUTOR_H
#define TARSIA_RUNTIME_EXECUTOR_H

#include "runtime/frame.h"

// `thread` is 0 for a group that has several, or that is otherwise exclusive.
tarsia_status group_run(struct frame *frame, const struct group *group, size_t thread,
                        tarsia_error *error);

// For a frame that has times.
void times_start(struct frame *frame);
tarsia_status group_run_timed(struct frame *frame, size_t number, size_t thread,
                              tarsia_error *error);
// A thread has worked on a group since the clock showed `start`.
void times_add_work(const struct frame *frame, size_t group, size_t thread, uint64_t start);

// Whichever of the two suits, and then a check that the run is not cancelled.
tarsia_status task_run(struct frame *frame, size_t number, size_t thread, tarsia_error *error);

tarsia_status run_dataflow(struct frame *frame, tarsia_error *error);
tarsia_status run_parallel(struct frame *frame, tarsia_error *error);

#endif
