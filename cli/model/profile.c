#include "model/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"
#include "common/meters.h"
#include "common/text.h"
#include "model/steps.h"

enum {
    // Enough for a steady median.
    MOST_RECORDED_RUNS = 100
};

// The steps that one kernel runs.
struct kernel_total {
    const tarsia_step *first_step;
    size_t step_count;
    uint64_t macs;
    double milliseconds;
};

struct profile profile_make(const tarsia_program *program) {
    const size_t step_count = tarsia_program_step_count(program);
    tarsia_core_limit limit = {0};
    tarsia_measure_core_limit(tarsia_program_isa(program), &limit, NULL);
    return (struct profile){
        .limit = limit,
        .program = program,
        .step_count = step_count,
        .times = allocate(step_count, MOST_RECORDED_RUNS * sizeof(tarsia_step_time)),
    };
}

void profile_release(struct profile *profile) {
    free(profile->times);
}

// From whichever of the two is not NULL.
static void record(struct profile *profile, const tarsia_session *session,
                   const tarsia_trainer *trainer) {
    if (profile->run_count == MOST_RECORDED_RUNS) {
        return;
    }
    tarsia_step_time *times = profile->times + profile->run_count++ * profile->step_count;
    for (size_t step = 0; step < profile->step_count; step++) {
        times[step] = *(session != NULL ? tarsia_session_step_time(session, step)
                                        : tarsia_trainer_step_time(trainer, step));
    }
}

void profile_record(struct profile *profile, const tarsia_session *session) {
    record(profile, session, NULL);
}

void profile_record_training(struct profile *profile, const tarsia_trainer *trainer) {
    record(profile, NULL, trainer);
}

static double step_milliseconds(const struct profile *profile, size_t step) {
    double values[MOST_RECORDED_RUNS];
    for (size_t run = 0; run < profile->run_count; run++) {
        const tarsia_step_time *time = &profile->times[run * profile->step_count + step];
        values[run] = (double)(time->end - time->start) / 1e6;
    }
    return percentile(values, profile->run_count, 0.5);
}

static bool is_same_kernel(const tarsia_step *one, const tarsia_step *other) {
    return strcmp(one->kernel, other->kernel) == 0 && strcmp(one->backend, other->backend) == 0;
}

static int compare_totals(const void *first, const void *second) {
    const struct kernel_total *one = first;
    const struct kernel_total *other = second;
    return (one->milliseconds < other->milliseconds) - (one->milliseconds > other->milliseconds);
}

// The slowest first. Release them with free.
static struct kernel_total *total_kernels(const struct profile *profile, size_t *count) {
    struct kernel_total *totals = allocate(profile->step_count, sizeof(*totals));
    *count = 0;
    for (size_t index = 0; index < profile->step_count; index++) {
        const tarsia_step *step = tarsia_program_step(profile->program, index);
        size_t place = 0;
        while (place < *count && !is_same_kernel(totals[place].first_step, step)) {
            place++;
        }
        if (place == *count) {
            totals[(*count)++].first_step = step;
        }
        totals[place].step_count++;
        totals[place].macs += step->macs;
        totals[place].milliseconds += step_milliseconds(profile, index);
    }
    qsort(totals, *count, sizeof(*totals), compare_totals);
    return totals;
}

// Of what all the threads' cores could do, in the arithmetic of the step's weights. A device's
// limit is not known.
static double share_of_limit(const struct profile *profile, const tarsia_step *step, uint64_t macs,
                             double milliseconds) {
    const tarsia_graph *graph = tarsia_program_graph(profile->program);
    const tarsia_id_list inputs = tarsia_graph_node(graph, step->node)->inputs;
    const tarsia_tensor *weights =
        inputs.count > 1 ? tarsia_graph_tensor(graph, inputs.ids[1]) : NULL;
    const bool is_real =
        weights == NULL || weights->type == TARSIA_FLOAT32 || weights->type == TARSIA_FLOAT16;
    if (device_of_step(profile->program, step) != SIZE_MAX) {
        return NAN;
    }
    const double limit = is_real ? profile->limit.float32 : profile->limit.int8;
    return gmacs_per_second(macs, milliseconds) /
           (limit * tarsia_program_threads(profile->program));
}

// The columns that the two tables share.
static void print_cost(const struct profile *profile, const tarsia_step *step, uint64_t macs,
                       double milliseconds, double total) {
    struct phrase speed = {""};
    const double share = share_of_limit(profile, step, macs, milliseconds);
    if (macs > 0) {
        phrase_append(&speed, "%.1f ", gmacs_per_second(macs, milliseconds));
        if (isnan(share)) {
            phrase_append(&speed, "%8s", "");
        } else {
            phrase_append(&speed, "%7.0f%%", 100 * share);
        }
    }
    printf("%9.4f %5.1f%% %16s  %s:%s\n", milliseconds, total > 0 ? 100 * milliseconds / total : 0,
           speed.text, step->backend, step->kernel);
}

void profile_print(const struct profile *profile) {
    static const char cost_heading[] = "       ms  share  GMAC/s of limit  kernel";
    size_t kernel_count = 0;
    struct kernel_total *kernels = total_kernels(profile, &kernel_count);
    double total = 0;
    for (size_t index = 0; index < kernel_count; index++) {
        total += kernels[index].milliseconds;
    }
    printf("%5s  %-24s%-22s%s\n", "step", "operator", "output", cost_heading);
    for (size_t index = 0; index < profile->step_count; index++) {
        const struct step_view view = view_step(profile->program, index);
        printf("%5zu  %-24s%-22s", index, printable(view.operator_name).text,
               tensor_phrase(view.output).text);
        print_cost(profile, view.step, view.step->macs, step_milliseconds(profile, index), total);
    }
    printf("\nsteps%s\n", cost_heading);
    for (const struct kernel_total *kernel = kernels; kernel < kernels + kernel_count; kernel++) {
        printf("%5zu", kernel->step_count);
        print_cost(profile, kernel->first_step, kernel->macs, kernel->milliseconds, total);
    }
    printf("\nlimit       %.1f GMAC/s a core in float32, and %.1f in int8\n",
           profile->limit.float32, profile->limit.int8);
    free(kernels);
}

static void write_cost(const struct profile *profile, struct json *json, const tarsia_step *step,
                       uint64_t macs, double milliseconds) {
    json_real(json, "ms", milliseconds);
    json_real(json, "gmacs_per_second", gmacs_per_second(macs, milliseconds));
    json_real(json, "share_of_limit", share_of_limit(profile, step, macs, milliseconds));
}

void profile_write_members(const struct profile *profile, struct json *json) {
    json_begin_object(json, "limit_gmacs_per_second");
    json_real(json, "float32", profile->limit.float32);
    json_real(json, "int8", profile->limit.int8);
    json_end_object(json);
    json_begin_array(json, "steps");
    for (size_t index = 0; index < profile->step_count; index++) {
        json_begin_object(json, NULL);
        json_step_members(json, profile->program, index);
        const tarsia_step *step = tarsia_program_step(profile->program, index);
        write_cost(profile, json, step, step->macs, step_milliseconds(profile, index));
        json_end_object(json);
    }
    json_end_array(json);

    size_t kernel_count = 0;
    struct kernel_total *kernels = total_kernels(profile, &kernel_count);
    json_begin_array(json, "kernels");
    for (const struct kernel_total *kernel = kernels; kernel < kernels + kernel_count; kernel++) {
        json_begin_object(json, NULL);
        json_string(json, "backend", kernel->first_step->backend);
        json_string(json, "kernel", kernel->first_step->kernel);
        json_count(json, "steps", kernel->step_count);
        json_count(json, "macs", kernel->macs);
        write_cost(profile, json, kernel->first_step, kernel->macs, kernel->milliseconds);
        json_end_object(json);
    }
    json_end_array(json);
    free(kernels);
}
