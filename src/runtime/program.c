// The public readers of a program.
#include "runtime/program.h"

#include "base/compiler.h"

const tarsia_memory *tarsia_program_memory(const tarsia_program *program) {
    return &program->memory;
}

int32_t tarsia_program_threads(const tarsia_program *program) {
    return (int32_t)program->settings.target.thread_count;
}

const char *tarsia_program_isa(const tarsia_program *program) {
    return isa_name(isa_best(program->settings.target.isas));
}

tarsia_executor tarsia_program_executor(const tarsia_program *program) {
    return program->settings.options.executor;
}

uint64_t tarsia_program_planning_time(const tarsia_program *program) {
    uint64_t nanoseconds = 0;
    for (size_t frame = 0; frame < program_frame_count(program); frame++) {
        nanoseconds += program->frames[frame].schedule.planning_nanoseconds;
    }
    return nanoseconds;
}

const tarsia_graph *tarsia_program_graph(const tarsia_program *program) {
    return program->graph;
}

static const tarsia_tensor *listed_tensor(const tarsia_program *program, tarsia_id_list list,
                                          size_t index) {
    return index < list.count ? tarsia_graph_tensor(program->graph, list.ids[index]) : NULL;
}

size_t tarsia_program_input_count(const tarsia_program *program) {
    return program->graph->inputs.count;
}

const tarsia_tensor *tarsia_program_input(const tarsia_program *program, size_t index) {
    return listed_tensor(program, program->graph->inputs, index);
}

size_t tarsia_program_output_count(const tarsia_program *program) {
    return program->graph->outputs.count;
}

const tarsia_tensor *tarsia_program_output(const tarsia_program *program, size_t index) {
    return listed_tensor(program, program->graph->outputs, index);
}

const tarsia_tensor *program_user_tensor(const tarsia_program *program, size_t index) {
    const size_t input_count = program->graph->inputs.count;
    return index < input_count ? tarsia_program_input(program, index)
                               : tarsia_program_output(program, index - input_count);
}

size_t tarsia_program_step_count(const tarsia_program *program) {
    return program->frames->schedule.step_count;
}

const tarsia_step *tarsia_program_step(const tarsia_program *program, size_t index) {
    const struct schedule *schedule = &program->frames->schedule;
    return index < schedule->step_count ? &schedule->steps[index].description : NULL;
}

size_t tarsia_program_group_count(const tarsia_program *program) {
    return program->frames->schedule.group_count;
}

const tarsia_group *tarsia_program_group(const tarsia_program *program, size_t index) {
    const struct schedule *schedule = &program->frames->schedule;
    return index < schedule->group_count ? &schedule->groups[index].description : NULL;
}

size_t tarsia_program_buffer_count(const tarsia_program *program) {
    return program->frames->schedule.buffer_count;
}

const tarsia_arena_buffer *tarsia_program_buffer(const tarsia_program *program, size_t index) {
    return index < program->frames->schedule.buffer_count
               ? &program->frames->schedule.buffers[index]
               : NULL;
}

size_t tarsia_program_device_count(const tarsia_program *program) {
    return program->frames->schedule.device_count;
}

const tarsia_device *tarsia_program_device(const tarsia_program *program, size_t index) {
    const struct schedule *schedule = &program->frames->schedule;
    return index < schedule->device_count ? &schedule->devices[index].description : NULL;
}

tarsia_storage tarsia_program_tensor_storage(const tarsia_program *program, int32_t tensor) {
    return graph_has_tensor(program->graph, tensor)
               ? program->frames->schedule.placements[tensor].storage
               : TARSIA_STORAGE_NONE;
}

int32_t tarsia_program_tensor_buffer(const tarsia_program *program, int32_t tensor) {
    return graph_has_tensor(program->graph, tensor)
               ? program->frames->schedule.placements[tensor].buffer
               : TARSIA_NONE;
}

int32_t tarsia_program_tensor_group(const tarsia_program *program, int32_t tensor) {
    return graph_has_tensor(program->graph, tensor)
               ? program->frames->schedule.placements[tensor].group
               : TARSIA_NONE;
}

const char *tarsia_storage_name(tarsia_storage storage) {
    static const char *const names[] = {
        [TARSIA_STORAGE_NONE] = "none",           [TARSIA_STORAGE_USER] = "user",
        [TARSIA_STORAGE_CONSTANT] = "constant",   [TARSIA_STORAGE_STATE] = "state",
        [TARSIA_STORAGE_AUXILIARY] = "auxiliary", [TARSIA_STORAGE_SCRATCH] = "scratch",
        [TARSIA_STORAGE_VIEW] = "view",           [TARSIA_STORAGE_VIRTUAL] = "virtual",
        [TARSIA_STORAGE_DYNAMIC] = "dynamic",
    };
    return (size_t)storage < COUNT_OF(names) ? names[storage] : "unknown";
}

const char *tarsia_executor_name(tarsia_executor executor) {
    static const char *const names[] = {
        [TARSIA_EXECUTOR_LINEAR] = "linear",
        [TARSIA_EXECUTOR_DATAFLOW] = "dataflow",
        [TARSIA_EXECUTOR_PARALLEL] = "parallel",
    };
    return (size_t)executor < COUNT_OF(names) ? names[executor] : NULL;
}

static const struct {
    const char *name;
    const char *text;
} group_ends[] = {
    [TARSIA_GROUP_END_LAST] = {"last", "the run ends"},
    [TARSIA_GROUP_END_FUSION_OFF] = {"fusion-off", "depth-first fusion is off"},
    [TARSIA_GROUP_END_NO_BANDS] = {"no-bands", "this step or the next cannot run by rows"},
    [TARSIA_GROUP_END_WHOLE_INPUT] = {"whole-input", "the next step needs a whole result"},
    [TARSIA_GROUP_END_LENGTH] = {"length", "no group may be longer"},
    [TARSIA_GROUP_END_MEMORY] = {"memory", "a longer group would not fit the arena"},
    [TARSIA_GROUP_END_SPEED] = {"speed", "a longer group would be no faster"},
};

const char *tarsia_group_end_name(tarsia_group_end end) {
    return (size_t)end < COUNT_OF(group_ends) ? group_ends[end].name : "unknown";
}

const char *tarsia_group_end_text(tarsia_group_end end) {
    return (size_t)end < COUNT_OF(group_ends) ? group_ends[end].text : "unknown";
}
