#include "commands/plan/picture.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/allocation.h"
#include "common/text.h"
#include "model/steps.h"

enum {
    // Few enough to leave the totals on the same screen.
    PEAK_ROWS = 8,
    NAME_BYTES = 64,
};

const char *plan_kind_name(size_t kind) {
    static const char *const names[] = {
        [TARSIA_PLAN_COMMON] = "common",
        [TARSIA_PLAN_OUTPUT_ONLY] = "output-only",
        [TARSIA_PLAN_WORKSPACE] = "workspace",
        [TARSIA_PLAN_GRAPH_INPUT] = "graph-input",
        [TARSIA_PLAN_GRAPH_OUTPUT] = "graph-output",
        [TARSIA_PLAN_SUMMARY_INPUT] = "summary-input",
        [TARSIA_PLAN_CONTROL] = "control",
    };
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

struct picture picture_of_program(const char *path, const tarsia_program *program) {
    const tarsia_memory *memory = tarsia_program_memory(program);
    const size_t count = tarsia_program_buffer_count(program);
    struct picture_buffer *buffers = allocate(count, sizeof(*buffers));
    for (size_t index = 0; index < count; index++) {
        const tarsia_arena_buffer *buffer = tarsia_program_buffer(program, index);
        const tarsia_tensor *tensor =
            tarsia_graph_tensor(tarsia_program_graph(program), buffer->tensor);
        buffers[index] = (struct picture_buffer){
            .name = tensor != NULL ? tensor->name : "scratch",
            .storage = tarsia_storage_name(buffer->storage),
            .tensor = tensor,
            .offset = buffer->offset,
            .bytes = buffer->bytes,
            .begin = buffer->first_step,
            .end = buffer->last_step + 1,
            .is_at_peak =
                buffer->first_step <= memory->peak_step && memory->peak_step <= buffer->last_step,
        };
    }
    return (struct picture){
        .path = path,
        .program = program,
        .arena_bytes = memory->arena_bytes,
        .lower_bound_bytes = memory->lower_bound_bytes,
        .optimal = memory->optimal,
        .peak_time = memory->peak_step,
        .buffers = buffers,
        .buffer_count = count,
    };
}

struct picture picture_of_plan(const char *path, const tarsia_plan_problem *problem,
                               const tarsia_plan *plan) {
    struct picture_buffer *buffers = allocate(problem->buffer_count, sizeof(*buffers));
    for (size_t index = 0; index < problem->buffer_count; index++) {
        const tarsia_plan_buffer *buffer = &problem->buffers[index];
        const tarsia_plan_placement *placement = &plan->placements[index];
        buffers[index] = (struct picture_buffer){
            .name = buffer->name,
            .storage = plan_kind_name(buffer->kind),
            .offset = placement->offset,
            .bytes = placement->aligned_bytes,
            .begin = placement->begin,
            .end = placement->end,
            .gaps = buffer->gaps,
            .gap_count = buffer->gap_count,
        };
    }
    for (size_t index = 0; index < plan->peak_buffers.count; index++) {
        buffers[plan->peak_buffers.items[index]].is_at_peak = true;
    }
    // Those outside the arena, and those of no bytes, have nothing to show.
    size_t count = 0;
    for (size_t index = 0; index < problem->buffer_count; index++) {
        if (buffers[index].bytes != 0) {
            buffers[count++] = buffers[index];
        }
    }
    return (struct picture){
        .path = path,
        .arena_bytes = plan->arena_bytes,
        .lower_bound_bytes = plan->lower_bound_bytes,
        .optimal = plan->optimal,
        .peak_time = plan->peak_time,
        .buffers = buffers,
        .buffer_count = count,
    };
}

static int compare_largest_first(const void *first, const void *second) {
    const struct picture_buffer *one = first;
    const struct picture_buffer *other = second;
    if (one->bytes != other->bytes) {
        return one->bytes > other->bytes ? -1 : 1;
    }
    return (one->offset > other->offset) - (one->offset < other->offset);
}

static void print_peak_row(const struct picture *picture, const struct picture_buffer *buffer) {
    struct phrase life = {""};
    phrase_append(&life, "%" PRIu64 "-%" PRIu64, buffer->begin, buffer->end - 1);
    printf("%12" PRIu64 " %12" PRIu64 "  %-11s %-13s ", buffer->bytes, buffer->offset, life.text,
           buffer->storage);
    if (picture->program != NULL) {
        printf("%-22s ", buffer->tensor == NULL ? "" : tensor_phrase(buffer->tensor).text);
    }
    char name[NAME_BYTES];
    copy_printable(name, sizeof(name), buffer->name);
    printf("%s\n", name);
}

static void print_peak_heading(const struct picture *picture, size_t count) {
    if (picture->program != NULL) {
        const struct step_view view = view_step(picture->program, (size_t)picture->peak_time);
        printf("\nThe peak is in group %zu, from step %" PRIu64 " (%s)", view.step->group,
               picture->peak_time, printable(view.operator_name).text);
    } else {
        printf("\nThe peak is at time %" PRIu64, picture->peak_time);
    }
    printf(", with %zu buffer%s:\n%12s %12s  %-11s %-13s ", count, plural(count), "bytes", "offset",
           "live", picture->program != NULL ? "storage" : "kind");
    if (picture->program != NULL) {
        printf("%-22s ", "tensor");
    }
    printf("name\n");
}

void print_peak(const struct picture *picture) {
    size_t count = 0;
    for (size_t index = 0; index < picture->buffer_count; index++) {
        count += picture->buffers[index].is_at_peak;
    }
    if (count == 0) {
        return;
    }
    struct picture_buffer *peak = allocate(count, sizeof(*peak));
    for (size_t index = 0, filled = 0; index < picture->buffer_count; index++) {
        if (picture->buffers[index].is_at_peak) {
            peak[filled++] = picture->buffers[index];
        }
    }
    qsort(peak, count, sizeof(*peak), compare_largest_first);
    print_peak_heading(picture, count);
    uint64_t rest = 0;
    for (size_t index = 0; index < count; index++) {
        if (index < PEAK_ROWS) {
            print_peak_row(picture, &peak[index]);
        } else {
            rest += peak[index].bytes;
        }
    }
    if (count > PEAK_ROWS) {
        printf("%12" PRIu64 "  in %zu more\n", rest, count - PEAK_ROWS);
    }
    free(peak);
}
