// The memory planner with no model: places the buffers of a camera pipeline in one arena.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tarsia/plan.h>

// Each is in use from stage `begin` up to, but not including, stage `end`.
static const tarsia_plan_buffer buffers[] = {
    {.name = "raw", .bytes = 614400, .begin = 0, .end = 2},
    {.name = "colour", .bytes = 921600, .begin = 1, .end = 4},
    {.name = "grey", .bytes = 307200, .begin = 2, .end = 5},
    {.name = "thumbnail", .bytes = 57600, .begin = 3, .end = 7},
    {.name = "edges", .bytes = 614400, .begin = 4, .end = 6},
    {.name = "packet", .bytes = 409600, .begin = 5, .end = 7},
};

int main(void) {
    const tarsia_plan_problem problem = {
        .buffers = buffers,
        .buffer_count = sizeof(buffers) / sizeof(*buffers),
        .alignment = 64,
    };
    tarsia_plan *plan = NULL;
    tarsia_error error;
    if (tarsia_plan_solve(&problem, NULL, &plan, &error) != TARSIA_OK) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    puts("buffer       bytes  begin  end   offset");
    for (size_t index = 0; index < problem.buffer_count; index++) {
        const tarsia_plan_buffer *buffer = &buffers[index];
        printf("%-10s %7" PRIu64 " %6" PRIu64 " %4" PRIu64 " %8" PRIu64 "\n", buffer->name,
               buffer->bytes, buffer->begin, buffer->end, plan->placements[index].offset);
    }
    printf("an arena of %" PRIu64 " bytes in place of %" PRIu64 "%s\n", plan->arena_bytes,
           plan->original_bytes, plan->optimal ? ", and none is smaller" : "");
    tarsia_plan_destroy(plan);
    return EXIT_SUCCESS;
}
