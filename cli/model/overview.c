#include "model/overview.h"

struct phrase target_phrase(const tarsia_program *program) {
    const size_t threads = (size_t)tarsia_program_threads(program);
    struct phrase phrase = {""};
    phrase_append(&phrase, "%zu thread%s, %s", threads, plural(threads),
                  tarsia_program_isa(program));
    if (tarsia_program_executor(program) != TARSIA_EXECUTOR_LINEAR) {
        phrase_append(&phrase, ", %s", tarsia_executor_name(tarsia_program_executor(program)));
    }
    return phrase;
}

void print_devices(const tarsia_program *program, int width) {
    for (size_t index = 0; index < tarsia_program_device_count(program); index++) {
        const tarsia_device *device = tarsia_program_device(program, index);
        printf("%-*s %zu of %zu steps, with %s of arena and %s of weights, on %s\n", width - 1,
               device->backend, device->step_count, tarsia_program_step_count(program),
               bytes_phrase(device->arena_bytes).text, bytes_phrase(device->weight_bytes).text,
               device->description[0] != '\0' ? printable(device->description).text : "its device");
    }
}

static void json_placement_members(struct json *json, const tarsia_program *program) {
    json_string(json, "executor", tarsia_executor_name(tarsia_program_executor(program)));
    json_begin_array(json, "devices");
    for (size_t index = 0; index < tarsia_program_device_count(program); index++) {
        const tarsia_device *device = tarsia_program_device(program, index);
        json_begin_object(json, NULL);
        json_string(json, "backend", device->backend);
        json_string(json, "description", device->description);
        json_count(json, "steps", device->step_count);
        json_count(json, "arena_bytes", device->arena_bytes);
        json_count(json, "weight_bytes", device->weight_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_program_members(struct json *json, const tarsia_program *program) {
    json_memory_members(json, program, tarsia_program_memory(program));
}

void json_memory_members(struct json *json, const tarsia_program *program,
                         const tarsia_memory *memory) {
    json_integer(json, "threads", tarsia_program_threads(program));
    json_string(json, "isa", tarsia_program_isa(program));
    json_count(json, "arena_bytes", memory->arena_bytes);
    json_count(json, "io_bytes", memory->io_bytes);
    json_count(json, "state_bytes", memory->state_bytes);
    json_count(json, "weight_bytes", memory->weight_bytes);
    json_count(json, "bookkeeping_bytes", memory->bookkeeping_bytes);
    json_count(json, "loading_bytes", memory->loading_bytes);
    json_count(json, "total_bytes", memory->total_bytes);
    json_count(json, "lower_bound_bytes", memory->lower_bound_bytes);
    json_count(json, "layerwise_bound_bytes", memory->layerwise_bound_bytes);
    json_bool(json, "uses_pool", memory->uses_pool);
    json_count(json, "peak_step", memory->peak_step);
    json_bool(json, "optimal", memory->optimal);
    json_placement_members(json, program);
}
