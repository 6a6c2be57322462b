// Runs one group. Threads either share each of its bands, or each take a part of the whole.
#include "base/error.h"
#include "runtime/devices.h"
#include "runtime/executor.h"
#include "runtime/session.h"
#include "runtime/tiles.h"
#include "schedule/bands.h"

struct band_job {
    struct step_work work;
    struct window band;
    bool has_scratch_per_task; // otherwise for each of the pool's threads
};

static void run_share(void *context, size_t task, size_t thread) {
    const struct band_job *job = context;
    const struct window share = partition_window(&job->work.step->tiling.shares, &job->band, task);
    const struct frame *frame = job->work.frame;
    if (!window_is_empty(&share)) {
        const uint64_t start = frame->times != NULL ? platform_nanoseconds() : 0;
        const uint64_t float_mode = cpu_flush_subnormals();
        run_step_window(&job->work, &share, job->has_scratch_per_task ? task : thread, thread);
        cpu_restore_float_mode(float_mode);
        if (frame->times != NULL) {
            times_add_work(frame, job->work.step->description.group, thread, start);
        }
    }
}

// One thread's part of a group.
struct part_job {
    const struct frame *frame;
    const struct group *group;
    unsigned char *lines;
    size_t thread;
    tarsia_step_time *times; // if not NULL, each step's `end` sums its bands' times
};

static void run_band(const struct part_job *part, size_t number, struct window band) {
    const struct step *step = &part->frame->schedule.steps[number];
    const size_t task_count = partition_task_count(&step->tiling.shares);
    struct band_job job = {
        .work = {part->frame, step, part->lines, band.rows.begin},
        .band = band,
        .has_scratch_per_task = task_count == step->tiling.scratch_copies,
    };
    if (step->is_idle) {
        return;
    }
    if (task_count == 1) {
        run_step_window(&job.work, &band, 0, part->thread);
    } else {
        thread_pool_run(part->frame->session->threads, run_share, &job, task_count);
    }
}

static void run_bands(const struct part_job *part, int32_t batch, struct range rows) {
    const struct schedule *schedule = &part->frame->schedule;
    uint64_t time = part->times != NULL ? platform_nanoseconds() : 0;
    struct band_walk walk;
    band_walk_start(&walk, schedule, part->group, rows);
    for (struct band band; band_walk_next(&walk, &band);) {
        struct window window = whole_window(schedule->steps[band.step].extent);
        window.batches = (struct range){batch, batch + 1};
        window.rows = band.rows;
        run_band(part, band.step, window);
        if (part->times != NULL) {
            const uint64_t start = time;
            time = platform_nanoseconds();
            part->times[band.step].end += time - start;
        }
    }
}

static void run_part(void *context, size_t task, size_t thread) {
    struct part_job part = *(const struct part_job *)context;
    const struct group *group = part.group;
    const struct window whole = whole_window(group->parts.output);
    const struct window window = partition_window(&group->parts, &whole, task);
    part.lines += task * group->scratch_stride;
    part.thread = thread;
    part.times = task == 0 ? part.times : NULL;
    const uint64_t start = part.frame->times != NULL ? platform_nanoseconds() : 0;
    const uint64_t float_mode = cpu_flush_subnormals();
    if (!group->is_banded) {
        run_band(&part, group->description.first_step, window);
    }
    for (int32_t batch = window.batches.begin; group->is_banded && batch < window.batches.end;
         batch++) {
        run_bands(&part, batch, window.rows);
    }
    cpu_restore_float_mode(float_mode);
    if (part.frame->times != NULL) {
        times_add_work(part.frame, (size_t)(group - part.frame->schedule.groups), thread, start);
    }
}

static void run_lone_step(const struct step_work *work, size_t thread) {
    const struct window whole = whole_window(work->step->extent);
    if (!work->step->is_idle) {
        const uint64_t float_mode = cpu_flush_subnormals();
        run_step_window(work, &whole, 0, thread);
        cpu_restore_float_mode(float_mode);
    }
}

// Gives back the dynamic tensors that a step was the last to use.
static void release_values(struct frame *frame, tarsia_id_list tensors, int32_t step) {
    for (size_t index = 0; index < tensors.count; index++) {
        const int32_t tensor = tensors.ids[index];
        if (tensor != TARSIA_NONE && frame_value(frame, tensor) != NULL &&
            frame->schedule.placements[tensor].last_step == step) {
            value_release(&frame->session->pool, frame_value(frame, tensor));
        }
    }
}

static tarsia_status run_link(struct frame *frame, const struct link *link, unsigned char *scratch,
                              size_t thread, tarsia_error *error) {
    if (link->descriptor->control != CONTROL_NONE) {
        return run_control_node(frame, link->node, scratch, error);
    }
    if (frame->graph->nodes[link->node].is_dynamic) {
        return run_dynamic_node(frame, link, error);
    }
    struct whole_call call = {link->kernel.parameters, frame->packed[link - frame->schedule.links],
                              frame_node_call(frame, link->node, thread)};
    call.node.scratch = scratch;
    return link->kernel.run_whole(&call, error);
}

static tarsia_status run_whole_node(struct frame *frame, size_t step, unsigned char *scratch,
                                    size_t thread, tarsia_error *error) {
    const struct link *link = frame->schedule.steps[step].main;
    const tarsia_status status = run_link(frame, link, scratch, thread, error);
    if (status != TARSIA_OK) {
        graph_add_node_context(frame->graph, link->node, error);
    } else if (frame->schedule.dynamic_count != 0) {
        const tarsia_node *node = &frame->graph->nodes[link->node].description;
        release_values(frame, node->inputs, (int32_t)step);
        release_values(frame, node->outputs, (int32_t)step);
    }
    return status;
}

tarsia_status group_run(struct frame *frame, const struct group *group, size_t thread,
                        tarsia_error *error) {
    const struct step *first = &frame->schedule.steps[group->description.first_step];
    // Without scratch any address will do, and there may be no arena.
    unsigned char *scratch = group->scratch_stride == 0
                                 ? (unsigned char *)frame
                                 : frame->blocks[BLOCK_ARENA] + group->scratch_offset;
    if (first->main->kernel.run_window == NULL) {
        return first->offload != NULL
                   ? device_run_step(frame, first, scratch, error)
                   : run_whole_node(frame, group->description.first_step, scratch, thread, error);
    }
    // Small models are mostly such steps, and so is what they cost beside their kernels.
    if (!group->is_banded && !group->description.has_private_bands &&
        partition_task_count(&first->tiling.shares) == 1) {
        run_lone_step(&(struct step_work){frame, first, scratch, 0}, thread);
        return TARSIA_OK;
    }
    struct part_job job = {frame, group, scratch, .times = frame->times};
    if (group->description.has_private_bands) {
        thread_pool_run(frame->session->threads, run_part, &job,
                        partition_task_count(&group->parts));
    } else {
        run_part(&job, 0, thread);
    }
    return TARSIA_OK;
}
