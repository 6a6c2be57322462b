#include "model/overview.h"

#include "options/placement.h"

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
