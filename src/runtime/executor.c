// Runs a frame's groups with the executor that its schedule was made for.
#include "runtime/executor.h"

#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/session.h"

static tarsia_status check_not_cancelled(const struct frame *frame, tarsia_error *error) {
    return atomic_load_explicit(&frame->session->is_cancelled, memory_order_relaxed)
               ? FAIL(error, TARSIA_CANCELLED, "the run was cancelled")
               : TARSIA_OK;
}

tarsia_status task_run(struct frame *frame, size_t number, size_t thread, tarsia_error *error) {
    TRY(frame->times != NULL ? group_run_timed(frame, number, thread, error)
                             : group_run(frame, &frame->schedule.groups[number], thread, error));
    return check_not_cancelled(frame, error);
}

static tarsia_status run_linear(struct frame *frame, tarsia_error *error) {
    for (size_t number = 0; number < frame->schedule.group_count; number++) {
        TRY(task_run(frame, number, 0, error));
    }
    return TARSIA_OK;
}

static tarsia_status run_groups(struct frame *frame, tarsia_error *error) {
    if (frame->schedule.task_graph.tasks == NULL) {
        return run_linear(frame, error);
    }
    return frame->program->settings.options.executor == TARSIA_EXECUTOR_PARALLEL
               ? run_parallel(frame, error)
               : run_dataflow(frame, error);
}

// Most outputs were computed in their blocks. The rest are also something else: see flow.c.
static void copy_outputs(const struct frame *frame) {
    const tarsia_graph *graph = frame->graph;
    unsigned char *const *blocks = &frame->blocks[BLOCK_FIRST_USER + graph->inputs.count];
    for (size_t index = 0; index < graph->outputs.count; index++) {
        const int32_t output = graph->outputs.ids[index];
        const void *value = frame_address(frame, output);
        if (blocks[index] != NULL && value != blocks[index]) {
            memmove(blocks[index], value, tarsia_tensor_bytes(&graph->tensors[output].description));
        }
    }
}

tarsia_status frame_run(struct frame *frame, tarsia_error *error) {
    // Also before the first group, since an endless loop may have no steps at all.
    TRY(check_not_cancelled(frame, error));
    if (frame->times != NULL) {
        times_start(frame);
    }
    const tarsia_status status = run_groups(frame, error);
    TRY(frame->schedule.has_offloads ? devices_finish(&frame->schedule, status, error) : status);
    copy_outputs(frame);
    return TARSIA_OK;
}
