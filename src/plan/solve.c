// From a caller's problem to a checked plan.
#include "base/allocator.h"
#include "base/platform.h"
#include "plan/check.h"
#include "plan/fit.h"
#include "plan/solvers.h"

// Under a second; and for the largest problems about as long as their first plans take.
static const uint64_t default_effort = 400ULL * 1000 * 1000;
static const uint64_t effort_per_block = 1500;
static const uint64_t most_effort = UINT64_MAX / 4;

// A caller who states a capacity needs an answer, and would rather wait for it.
static const uint64_t capacity_effort_factor = 30;

// A year, which keeps the deadline far from overflow.
static const double longest_time_limit = 365.0 * 24 * 60 * 60;

struct owned_plan {
    tarsia_plan plan;
    struct region region;
};

struct job {
    const tarsia_plan_options *options;
    const struct solver *solver;
    uint64_t start_time;
    struct problem problem;
    struct region region;
    uint64_t *offsets; // for each buffer
    tarsia_plan result;
};

static void spread_offsets(struct job *job, const struct contest *contest) {
    for (size_t buffer = 0; buffer < job->problem.given.buffer_count; buffer++) {
        const struct membership member = membership_of(contest->layout, buffer);
        job->offsets[buffer] = buffer_is_outside(&job->problem, buffer)
                                   ? TARSIA_PLAN_OUTSIDE
                                   : (uint64_t)(contest->offsets[member.block] + member.offset);
    }
}

// With every free block on its own, whatever the checker finds is the fault of the constraints.
static tarsia_status check_consistency(struct job *job, struct contest *contest,
                                       tarsia_error *error) {
    solve_bump(contest);
    spread_offsets(job, contest);
    const tarsia_status status = plan_check(
        &job->problem, job->offsets, (uint64_t)contest->arena_bytes, &contest->allocator, error);
    if (status == TARSIA_INVALID_ARGUMENT) {
        error_add_context(error, "the constraints contradict each other");
    }
    contest->arena_bytes = INT64_MAX;
    contest->winner = NULL;
    return status;
}

static void set_limits(const struct job *job, struct contest *contest) {
    const tarsia_plan_options *options = job->options;
    contest->capacity = (int64_t)min_count(options->capacity, INT64_MAX / 2);
    contest->effort = max_count(default_effort, effort_per_block * contest->layout->block_count);
    contest->effort *= options->capacity != 0 ? capacity_effort_factor : 1;
    if (options->time_limit > 0) {
        const double seconds =
            options->time_limit < longest_time_limit ? options->time_limit : longest_time_limit;
        contest->deadline = job->start_time + (uint64_t)(seconds * 1e9) + 1;
        contest->effort = most_effort;
    }
    if (options->effort != 0) {
        contest->effort = min_count(options->effort, most_effort);
    }
}

static tarsia_status hold_contest(struct job *job, struct region *temporary, tarsia_error *error) {
    struct layout layout;
    TRY(layout_make(&job->problem, temporary, &layout, error));
    struct contest contest = {
        .layout = &layout,
        .allocator = temporary->allocator,
        .offsets = region_allocate(temporary, layout.block_count, sizeof(int64_t)),
        .trial = region_allocate(temporary, layout.block_count, sizeof(int64_t)),
        .arena_bytes = INT64_MAX,
        .proven_bytes = round_up_to(layout.lower_bound, layout.granule),
    };
    if (contest.offsets == NULL || contest.trial == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t block = 0; block < layout.block_count; block++) {
        contest.offsets[block] = block_lowest(&layout.blocks[block]);
        contest.trial[block] = contest.offsets[block];
    }
    if (layout.has_pins || layout.block_count != job->problem.given.buffer_count) {
        TRY(check_consistency(job, &contest, error));
    }
    set_limits(job, &contest);
    TRY(job->solver->solve(&contest, error));
    spread_offsets(job, &contest);
    job->result = (tarsia_plan){
        .arena_bytes = (uint64_t)contest.arena_bytes,
        .lower_bound_bytes = (uint64_t)layout.lower_bound,
        .proven_bytes = (uint64_t)contest.proven_bytes,
        .optimal = contest.arena_bytes == contest.proven_bytes,
        .peak_time = layout.peak_time,
        .peak_bytes = (uint64_t)layout.loads[layout.peak_section],
        .solver = contest.winner,
        .steps = contest.steps,
    };
    return TARSIA_OK;
}

static bool holds_bytes_at(const struct problem *problem, size_t buffer, uint64_t time) {
    for (size_t index = 0; index < buffer_rectangle_count(problem, buffer); index++) {
        const struct rectangle held = buffer_rectangle(problem, buffer, index);
        if (held.low < held.high && held.time.begin <= time && time < held.time.end) {
            return true;
        }
    }
    return false;
}

static tarsia_status describe(struct job *job, struct region *region, tarsia_error *error) {
    const struct problem *problem = &job->problem;
    const size_t count = problem->given.buffer_count;
    tarsia_plan *plan = &job->result;
    size_t peak_count = 0;
    for (size_t buffer = 0; buffer < count; buffer++) {
        peak_count += holds_bytes_at(problem, buffer, plan->peak_time);
    }
    tarsia_plan_placement *placements = region_allocate(region, count, sizeof(*placements));
    size_t *peak_buffers = region_allocate(region, peak_count, sizeof(size_t));
    if (placements == NULL || peak_buffers == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    plan->placements = placements;
    plan->peak_buffers.items = peak_buffers;
    for (size_t buffer = 0; buffer < count; buffer++) {
        const struct lifetime lifetime = buffer_lifetime(problem, buffer);
        const uint64_t bytes = (uint64_t)buffer_bytes(problem, buffer);
        placements[buffer] =
            (tarsia_plan_placement){job->offsets[buffer], bytes, lifetime.begin, lifetime.end};
        plan->aligned_bytes += bytes;
        plan->original_bytes += bytes != 0 ? problem->given.buffers[buffer].bytes : 0;
        if (holds_bytes_at(problem, buffer, plan->peak_time)) {
            peak_buffers[plan->peak_buffers.count++] = buffer;
        }
    }
    return TARSIA_OK;
}

static tarsia_status solve(struct job *job, const tarsia_plan_problem *given, tarsia_error *error) {
    if (!(job->options->time_limit >= 0)) {
        return FAIL_PROBLEM(error, "expected a time limit of 0 or more, found %g",
                            job->options->time_limit);
    }
    TRY(solver_find(job->options->solver, &job->solver, error));
    TRY(problem_read(given, &job->region, &job->problem, error));
    job->offsets = region_allocate(&job->region, given->buffer_count, sizeof(uint64_t));
    if (job->offsets == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    struct region temporary = region_make(&job->region.allocator);
    tarsia_status status = hold_contest(job, &temporary, error);
    region_release(&temporary);
    TRY(status);

    tarsia_error finding;
    status = plan_check(&job->problem, job->offsets, job->result.arena_bytes,
                        &job->region.allocator, &finding);
    if (status == TARSIA_INVALID_ARGUMENT) {
        return FAIL(error, TARSIA_INTERNAL_ERROR, "the plan by %s is wrong: %s", job->result.solver,
                    finding.message);
    }
    return status == TARSIA_OK ? TARSIA_OK : FAIL_OUT_OF_MEMORY(error);
}

static tarsia_status hand_over(struct job *job, tarsia_plan **plan, tarsia_error *error) {
    struct region region = region_make(&job->region.allocator);
    struct owned_plan *owned = region_allocate(&region, 1, sizeof(*owned));
    if (owned == NULL || describe(job, &region, error) != TARSIA_OK) {
        region_release(&region);
        return FAIL_OUT_OF_MEMORY(error);
    }
    *owned = (struct owned_plan){job->result, region};
    *plan = &owned->plan;
    return TARSIA_OK;
}

tarsia_status tarsia_plan_solve(const tarsia_plan_problem *problem,
                                const tarsia_plan_options *options, tarsia_plan **plan,
                                tarsia_error *error) {
    REQUIRE_ARGUMENT(plan, error);
    *plan = NULL;
    REQUIRE_ARGUMENT(problem, error);
    const tarsia_plan_options defaults = {0};
    struct job job = {.options = options != NULL ? options : &defaults};
    job.start_time = job.options->time_limit > 0 ? platform_nanoseconds() : 0;
    job.region = region_make(job.options->allocator);
    tarsia_status status = solve(&job, problem, error);
    if (status == TARSIA_OK) {
        status = hand_over(&job, plan, error);
    }
    region_release(&job.region);
    return status;
}

void tarsia_plan_destroy(tarsia_plan *plan) {
    if (plan != NULL) {
        region_release(&((struct owned_plan *)plan)->region);
    }
}
