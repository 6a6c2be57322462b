// tarsia plan, for a problem in a file
#include <inttypes.h>
#include <stdlib.h>

#include "commands/plan/picture.h"
#include "commands/plan/plan.h"
#include "commands/plan/problem.h"
#include "common/meters.h"

struct solution {
    const struct arguments *arguments;
    struct problem_file file;
    tarsia_plan *plan;
    double solve_ms;
};

static bool solve(struct solution *solution) {
    tarsia_error error;
    const double start = now_ms();
    const tarsia_status status = tarsia_plan_solve(
        &solution->file.problem, &solution->arguments->problem.solving, &solution->plan, &error);
    solution->solve_ms = now_ms() - start;
    return status == TARSIA_OK || FAIL("%s: %s", solution->file.path, error.message);
}

static bool fits(const struct solution *solution) {
    const uint64_t capacity = solution->arguments->problem.solving.capacity;
    return capacity == 0 || solution->plan->arena_bytes <= capacity;
}

static bool refuse_capacity(const struct solution *solution) {
    const tarsia_plan *plan = solution->plan;
    const uint64_t capacity = solution->arguments->problem.solving.capacity;
    struct phrase figures = {""};
    phrase_append(&figures, "the lower bound is %" PRIu64, plan->lower_bound_bytes);
    if (plan->proven_bytes > plan->lower_bound_bytes) {
        phrase_append(&figures, ", the search rules out less than %" PRIu64, plan->proven_bytes);
    }
    phrase_append(&figures, ", and the best plan found takes %" PRIu64, plan->arena_bytes);
    if (capacity < plan->proven_bytes) {
        return FAIL("%s: a capacity of %" PRIu64 " bytes is proven too small: %s",
                    solution->file.path, capacity, figures.text);
    }
    return FAIL("%s: a capacity of %" PRIu64 " bytes was not met, but is not proven too small: %s; "
                "a longer --time-limit or another --solver may meet it",
                solution->file.path, capacity, figures.text);
}

static void print_json(const struct solution *solution) {
    const tarsia_plan *plan = solution->plan;
    const tarsia_plan_problem *problem = &solution->file.problem;
    struct json json = {.stream = stdout};
    json_begin_object(&json, NULL);
    json_count(&json, "arena_bytes", plan->arena_bytes);
    json_count(&json, "lower_bound_bytes", plan->lower_bound_bytes);
    json_count(&json, "proven_bytes", plan->proven_bytes);
    json_bool(&json, "optimal", plan->optimal);
    json_bool(&json, "fits", fits(solution));
    json_string(&json, "solver", plan->solver);
    json_count(&json, "steps", plan->steps);
    json_real(&json, "solve_ms", solution->solve_ms);
    json_count(&json, "buffer_count", problem->buffer_count);
    json_count(&json, "original_bytes", plan->original_bytes);
    json_count(&json, "aligned_bytes", plan->aligned_bytes);
    json_begin_object(&json, "peak");
    json_count(&json, "time", plan->peak_time);
    json_count(&json, "bytes", plan->peak_bytes);
    json_begin_array(&json, "buffers");
    for (size_t index = 0; index < plan->peak_buffers.count; index++) {
        json_string(&json, NULL, problem->buffers[plan->peak_buffers.items[index]].name);
    }
    json_end_array(&json);
    json_end_object(&json);
    json_notes(&json);
    json_end_object(&json);
}

static void print_text(const struct solution *solution) {
    const tarsia_plan *plan = solution->plan;
    const size_t count = solution->file.problem.buffer_count;
    printf("%zu buffer%s, placed by %s in %.1f ms\n\n%29s\n", count, plural(count), plan->solver,
           solution->solve_ms, "bytes");
    struct phrase quality = {""};
    if (plan->optimal) {
        phrase_append(&quality, "proven optimal");
    } else {
        const double excess = (double)(plan->arena_bytes - plan->proven_bytes);
        phrase_append(&quality, "at most %.3g%% above the optimum",
                      100 * excess / (double)plan->proven_bytes);
    }
    print_size_row("arena", plan->arena_bytes, quality.text);
    print_size_row("lower bound", plan->lower_bound_bytes, "no arena for these buffers is smaller");
    print_size_row("sum of sizes", plan->aligned_bytes, "the arena if nothing were reused");
}

static void write_solved(FILE *stream, const void *context) {
    const struct solution *solution = context;
    solution->file.write(stream, &solution->file, solution->plan);
}

// A plan that exceeds the capacity is not written back. Its page is, to show what is in the way.
static bool report(const struct solution *solution) {
    const struct arguments *arguments = solution->arguments;
    const struct picture picture =
        picture_of_plan(solution->file.path, &solution->file.problem, solution->plan);
    const bool done =
        write_plan_files(arguments, &picture, fits(solution) ? write_solved : NULL, solution);
    if (done && arguments->json) {
        print_json(solution);
    } else if (done && fits(solution)) {
        print_text(solution);
        print_peak(&picture);
    }
    free(picture.buffers);
    return done && (fits(solution) || refuse_capacity(solution));
}

bool plan_problem(const struct arguments *arguments) {
    struct solution solution = {.arguments = arguments};
    const bool done =
        problem_open(arguments, &solution.file) && solve(&solution) && report(&solution);
    tarsia_plan_destroy(solution.plan);
    problem_close(&solution.file);
    return done;
}
