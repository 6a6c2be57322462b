// Times the groups of a run, and tells the observer of their steps.
#include "base/error.h"
#include "runtime/executor.h"
#include "runtime/session.h"

void times_start(struct frame *frame) {
    const size_t threads = frame->program->settings.target.thread_count;
    memset(frame->times, 0, frame->schedule.step_count * sizeof(*frame->times));
    memset(frame->thread_times, 0, frame->schedule.group_count * threads * sizeof(*frame->times));
    frame->origin = platform_nanoseconds();
}

// An end of 0 stands for no work.
static tarsia_step_time *thread_time(const struct frame *frame, size_t group, size_t thread) {
    return &frame->thread_times[thread * frame->schedule.group_count + group];
}

void times_add_work(const struct frame *frame, size_t group, size_t thread, uint64_t start) {
    tarsia_step_time *time = thread_time(frame, group, thread);
    time->start = time->end != 0 ? time->start : start - frame->origin;
    time->end = max_count(platform_nanoseconds() - frame->origin, 1);
}

// Lays a group's steps end to end, each with its share of the group's time.
static void divide_time(const struct group *group, tarsia_step_time span, tarsia_step_time *times) {
    tarsia_step_time *steps = &times[group->description.first_step];
    const size_t count = group->description.step_count;
    uint64_t total = 1;
    for (size_t step = 0; step < count; step++) {
        total += steps[step].end;
    }
    uint64_t sum = 0;
    for (size_t step = 0; step < count; step++) {
        sum += steps[step].end;
        const double share = step + 1 == count ? 1 : (double)sum / (double)total;
        steps[step].start = step == 0 ? span.start : steps[step - 1].end;
        steps[step].end = span.start + (uint64_t)(share * (double)(span.end - span.start));
    }
}

static void announce(const struct frame *frame, const struct group *group, bool has_ended) {
    const tarsia_observer *observer = &frame->program->settings.observer;
    for (size_t step = group->description.first_step;
         observer->step != NULL && step <= group_last_step(group); step++) {
        observer->step(observer->context,
                       &(tarsia_step_event){step, has_ended, frame->times[step]});
    }
}

tarsia_status group_run_timed(struct frame *frame, size_t number, size_t thread,
                              tarsia_error *error) {
    const struct group *group = &frame->schedule.groups[number];
    announce(frame, group, false);
    const uint64_t start = platform_nanoseconds() - frame->origin;
    TRY(group_run(frame, group, thread, error));
    const tarsia_step_time span = {start, max_count(platform_nanoseconds() - frame->origin, 1)};
    divide_time(group, span, frame->times);
    if (frame->schedule.steps[group->description.first_step].offload == NULL) {
        *thread_time(frame, number, thread) = span;
    }
    announce(frame, group, true);
    return TARSIA_OK;
}

const tarsia_step_time *tarsia_session_step_time(const tarsia_session *session, size_t step) {
    const struct frame *frame = session->program->frames;
    return frame->times != NULL && step < frame->schedule.step_count ? &frame->times[step] : NULL;
}

const tarsia_step_time *tarsia_session_thread_time(const tarsia_session *session, size_t group,
                                                   int32_t thread) {
    const struct frame *frame = session->program->frames;
    if (frame->times == NULL || group >= frame->schedule.group_count || thread < 0 ||
        thread >= tarsia_program_threads(session->program)) {
        return NULL;
    }
    const tarsia_step_time *time = thread_time(frame, group, (size_t)thread);
    return time->end != 0 ? time : NULL;
}
