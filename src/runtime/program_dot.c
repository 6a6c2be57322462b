// A program in Graphviz's language: a box around each group, in its backend's colour, and one
// around each fused step.
#include "base/error.h"
#include "graph/dot.h"
#include "runtime/program.h"

// Light enough for black text.
static const char *colour_of(const struct schedule *schedule, const struct step *step) {
    static const char *const device_colours[TARSIA_MAX_BACKENDS] = {
        "#d3efcb", "#ffe0b8", "#e8d5f5", "#fbd3d8", "#fff4b3", "#c7f0ec", "#e6d8c8", "#f7d4ee"};
    if (step->offload != NULL) {
        return device_colours[step->offload->device - schedule->devices];
    }
    return step->description.backend == reference_backend.name ? "#e4e4e4" : "#e8f0fa";
}

static void put_step(struct dot_writer *writer, const struct step *step, size_t number) {
    const tarsia_id_list nodes = step->description.nodes;
    if (nodes.count > 1) {
        dot_put(writer,
                "      subgraph cluster_step_%zu { label=\"\"; tooltip=\"step %zu\"; "
                "fillcolor=white;\n",
                number, number);
    }
    for (size_t index = 0; index < nodes.count; index++) {
        dot_put(writer, "      ");
        dot_put_node_name(writer, nodes.ids[index]);
        dot_put(writer, ";\n");
    }
    if (nodes.count > 1) {
        dot_put(writer, "      }\n");
    }
}

static void put_groups(struct dot_writer *writer, const void *context) {
    const struct schedule *schedule = &((const tarsia_program *)context)->frames->schedule;
    for (size_t index = 0; index < schedule->group_count; index++) {
        const struct group *group = &schedule->groups[index];
        const struct step *first = &schedule->steps[group->description.first_step];
        dot_put(writer,
                "    subgraph cluster_group_%zu {\n      style=\"rounded,filled\"; color=gray; "
                "fillcolor=\"%s\"; fontsize=9; labeljust=l;\n",
                index, colour_of(schedule, first));
        dot_put(writer, "      label=\"group %zu, %zu bytes of scratch, on %s\\lends: %s\\l\";\n",
                index, group->description.scratch_bytes, first->description.backend,
                tarsia_group_end_text(group->description.end));
        for (size_t step = group->description.first_step; step <= group_last_step(group); step++) {
            put_step(writer, &schedule->steps[step], step);
        }
        dot_put(writer, "    }\n");
    }
}

static const char *describe_tensor(const void *program, int32_t tensor, bool *is_faint) {
    const tarsia_storage storage = tarsia_program_tensor_storage(program, tensor);
    *is_faint = storage == TARSIA_STORAGE_VIRTUAL;
    return tarsia_storage_name(storage);
}

tarsia_status tarsia_program_write_dot(const tarsia_program *program, tarsia_write_function write,
                                       void *context, tarsia_error *error) {
    REQUIRE_ARGUMENT(program, error);
    const struct dot_notes notes = {program->graph->number, program->graph, program, put_groups,
                                    describe_tensor};
    return dot_write(program->model->graph, &notes, write, context, error);
}
