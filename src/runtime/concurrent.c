// The dataflow and parallel executors, which start a task once all that it waits for has ended.
//
// All their state is a cursor for each stream: the number of its next task, and whether a thread
// has claimed that. Tasks of a stream rise in number, so a task has ended once its stream's cursor
// is past it.
#include "base/error.h"
#include "base/event.h"
#include "runtime/executor.h"
#include "runtime/session.h"

enum {
    CLAIMED = 1,
    TASK_SHIFT = 1,
};

struct cursor {
    alignas(BLOCK_ALIGNMENT) atomic_uint value;
};

struct dispatch {
    struct event progress; // signalled when a cursor's move may concern another thread
    struct cursor cursors[MOST_STREAMS];
    struct frame *frame;
    const struct task_graph *graph;
    unsigned task_count;
    atomic_bool has_failed;
    // Written by whichever thread sets has_failed.
    tarsia_status status;
    tarsia_error *error;
};

static void dispatch_start(struct dispatch *dispatch, struct frame *frame, tarsia_error *error) {
    dispatch->frame = frame;
    dispatch->graph = &frame->schedule.task_graph;
    dispatch->task_count = (unsigned)frame->schedule.group_count;
    atomic_init(&dispatch->has_failed, false);
    dispatch->status = TARSIA_OK;
    dispatch->error = error;
    for (size_t stream = 0; stream < dispatch->graph->stream_count; stream++) {
        atomic_init(&dispatch->cursors[stream].value, dispatch->graph->heads[stream] << TASK_SHIFT);
    }
}

static unsigned read_cursor(const struct dispatch *dispatch, size_t stream) {
    return atomic_load_explicit(&dispatch->cursors[stream].value, memory_order_acquire);
}

static bool is_ready(const struct dispatch *dispatch, unsigned number) {
    if (number == dispatch->task_count) {
        return false;
    }
    const struct task *tasks = dispatch->graph->tasks;
    for (size_t index = 0; index < tasks[number].waits.count; index++) {
        const size_t awaited = tasks[number].waits.items[index];
        if (read_cursor(dispatch, tasks[awaited].stream) >> TASK_SHIFT <= awaited) {
            return false;
        }
    }
    return true;
}

// ---- Dataflow: one thread ----

enum urgency {
    FEEDS_DEVICE,
    KEEPS_HOST_BUSY,
    WAITS_FOR_DEVICE,
    NOT_READY,
};

static enum urgency urgency_of(const struct dispatch *dispatch, unsigned number) {
    if (!is_ready(dispatch, number)) {
        return NOT_READY;
    }
    const struct schedule *schedule = &dispatch->frame->schedule;
    const struct offload *offload =
        schedule->steps[schedule->groups[number].description.first_step].offload;
    if (offload == NULL) {
        return KEEPS_HOST_BUSY;
    }
    // A device that cannot tell may be busy after any of its work.
    const struct plugin *plugin = offload->device->plugin;
    const bool may_wait =
        plugin->calls.is_busy != NULL
            ? offload->kind != OFFLOAD_COMPUTE && plugin->calls.is_busy(plugin->device)
            : offload->kind == OFFLOAD_DOWNLOAD && plugin->calls.finish != NULL;
    return may_wait ? WAITS_FOR_DEVICE : FEEDS_DEVICE;
}

// The lowest task that has not run is always ready.
static unsigned most_urgent(const struct dispatch *dispatch) {
    unsigned chosen = dispatch->task_count;
    enum urgency most = NOT_READY;
    for (size_t stream = 0; stream < dispatch->graph->stream_count; stream++) {
        const unsigned number = read_cursor(dispatch, stream) >> TASK_SHIFT;
        const enum urgency urgency = urgency_of(dispatch, number);
        if (urgency < most || (urgency == most && number < chosen)) {
            most = urgency;
            chosen = number;
        }
    }
    return chosen;
}

tarsia_status run_dataflow(struct frame *frame, tarsia_error *error) {
    struct dispatch dispatch;
    dispatch_start(&dispatch, frame, error);
    for (unsigned left = dispatch.task_count; left > 0; left--) {
        const unsigned number = most_urgent(&dispatch);
        const struct task *task = &dispatch.graph->tasks[number];
        TRY(task_run(frame, number, 0, error));
        atomic_store_explicit(&dispatch.cursors[task->stream].value, task->next << TASK_SHIFT,
                              memory_order_relaxed);
    }
    return TARSIA_OK;
}

// ---- Parallel: the host's threads, and one for each device ----

static bool has_failed(const struct dispatch *dispatch) {
    return atomic_load_explicit(&dispatch->has_failed, memory_order_relaxed);
}

static bool claim(struct dispatch *dispatch, unsigned number) {
    unsigned unclaimed = number << TASK_SHIFT;
    return atomic_compare_exchange_strong(
        &dispatch->cursors[dispatch->graph->tasks[number].stream].value, &unclaimed,
        unclaimed | CLAIMED);
}

// Runs a task that no other thread can start. If `goes_on`, it keeps the stream for a next task
// that reads this one's results, and tells so.
static bool perform(struct dispatch *dispatch, unsigned number, size_t thread, bool goes_on) {
    const struct task *tasks = dispatch->graph->tasks;
    const unsigned next = tasks[number].next;
    tarsia_error cause;
    const tarsia_status status = task_run(dispatch->frame, number, thread, &cause);
    if (status == TARSIA_OK) {
        goes_on = goes_on && is_ready(dispatch, next) && tasks[next].reads_former &&
                  !tasks[next].is_exclusive && !has_failed(dispatch);
        atomic_store_explicit(&dispatch->cursors[tasks[number].stream].value,
                              next << TASK_SHIFT | (goes_on ? CLAIMED : 0), memory_order_release);
    } else if (!atomic_exchange(&dispatch->has_failed, true)) {
        dispatch->status = FAIL(dispatch->error, status, "%s", cause.message);
    }
    goes_on = goes_on && status == TARSIA_OK;
    if (!goes_on || tasks[number].is_awaited) {
        event_signal(&dispatch->progress);
    }
    return goes_on;
}

// What the host's streams offer. Lower tasks come first, as that is the order of least memory.
struct survey {
    unsigned first;        // that is ready, or the task count
    unsigned first_shared; // the same, of those that are not exclusive
    size_t shared_count;
    bool is_running;
    bool is_over;
};

static struct survey survey_host(const struct dispatch *dispatch) {
    struct survey survey = {dispatch->task_count, dispatch->task_count, .is_over = true};
    for (size_t stream = 0; stream < dispatch->graph->host_streams; stream++) {
        const unsigned cursor = read_cursor(dispatch, stream);
        const unsigned number = cursor >> TASK_SHIFT;
        survey.is_over = survey.is_over && number == dispatch->task_count;
        survey.is_running |= (cursor & CLAIMED) != 0;
        if ((cursor & CLAIMED) != 0 || !is_ready(dispatch, number)) {
            continue;
        }
        survey.first = (unsigned)min_size(survey.first, number);
        if (!dispatch->graph->tasks[number].is_exclusive) {
            survey.first_shared = (unsigned)min_size(survey.first_shared, number);
            survey.shared_count++;
        }
    }
    return survey;
}

// Each of the host's threads does this, until none has a task that could make another ready.
static void run_side_by_side(void *context, size_t task, size_t thread) {
    (void)task;
    struct dispatch *dispatch = context;
    for (;;) {
        const unsigned seen = atomic_load(&dispatch->progress.count);
        const struct survey survey = survey_host(dispatch);
        if (has_failed(dispatch) || (survey.shared_count == 0 && !survey.is_running)) {
            return;
        }
        unsigned number = survey.first_shared;
        if (survey.shared_count == 0) {
            event_wait(&dispatch->progress, seen);
        } else if (claim(dispatch, number)) {
            while (perform(dispatch, number, thread, true)) {
                number = dispatch->graph->tasks[number].next;
            }
        }
    }
}

static void lead_host(struct dispatch *dispatch) {
    struct thread_pool *threads = dispatch->frame->session->threads;
    for (;;) {
        const unsigned seen = atomic_load(&dispatch->progress.count);
        const struct survey survey = survey_host(dispatch);
        if (has_failed(dispatch) || survey.is_over) {
            return;
        }
        if (survey.first == dispatch->task_count) {
            event_wait(&dispatch->progress, seen);
        } else if (survey.shared_count > 1 && survey.first == survey.first_shared) {
            thread_pool_run_on_each(threads, run_side_by_side, dispatch);
        } else {
            perform(dispatch, survey.first, 0, false);
        }
    }
}

static void serve_device(struct dispatch *dispatch, size_t stream) {
    for (;;) {
        const unsigned seen = atomic_load(&dispatch->progress.count);
        const unsigned number = read_cursor(dispatch, stream) >> TASK_SHIFT;
        if (has_failed(dispatch) || number == dispatch->task_count) {
            return;
        }
        if (is_ready(dispatch, number)) {
            perform(dispatch, number, 0, false);
        } else {
            event_wait(&dispatch->progress, seen);
        }
    }
}

// There is a thread for each lane, so they may wait for one another.
static void run_lane(void *context, size_t lane, size_t thread) {
    (void)thread;
    struct dispatch *dispatch = context;
    if (lane == 0) {
        lead_host(dispatch);
    } else {
        serve_device(dispatch, dispatch->graph->host_streams + lane - 1);
    }
}

tarsia_status run_parallel(struct frame *frame, tarsia_error *error) {
    struct dispatch dispatch;
    memset(&dispatch.progress, 0, sizeof(dispatch.progress));
    event_create(&dispatch.progress);
    dispatch_start(&dispatch, frame, error);
    thread_pool_run_on_each(frame->schedule.has_offloads ? frame->session->lanes : NULL, run_lane,
                            &dispatch);
    event_destroy(&dispatch.progress);
    return dispatch.status;
}
