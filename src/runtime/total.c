// The size of the one block that holds a model and a session from opening to running.
#include "base/arithmetic.h"
#include "base/block_allocator.h"
#include "base/compiler.h"
#include "runtime/session.h"

static size_t roster_bytes(const tarsia_program *program) {
    return program->settings.roster != NULL ? program->settings.roster->region.allocated_bytes : 0;
}

// The most of the block in use before the session's own memory and weights are allocated.
static size_t loading_peak(const tarsia_program *program) {
    const struct graph_family *model = program->model->graph->family;
    const size_t opening = meter_peak(&model->meter);
    const size_t compiling = model->region.allocated_bytes + roster_bytes(program) +
                             meter_peak(&program->graph->family->meter);
    return BLOCK_ALLOCATOR_BYTES + max_size(opening, compiling);
}

void program_count_total(tarsia_program *program) {
    tarsia_memory *memory = &program->memory;
    // A thread pool is whole cache lines, so this pads the session alone.
    const size_t session_bytes = round_up(session_bookkeeping_bytes(program), BLOCK_ALIGNMENT);
    memory->bookkeeping_bytes +=
        BLOCK_ALLOCATOR_BYTES + graph_region(program->model->graph)->allocated_bytes +
        graph_region(program->graph)->allocated_bytes + roster_bytes(program) + session_bytes +
        allocation_padding(memory->arena_bytes) + allocation_padding(memory->state_bytes);
    const size_t converted_bytes = program->model->graph->family->converted_bytes;
    memory->bookkeeping_bytes -= converted_bytes;
    memory->weight_bytes = saturating_add(memory->weight_bytes, converted_bytes);

    const size_t parts[] = {memory->arena_bytes, memory->io_bytes, memory->state_bytes,
                            memory->weight_bytes, memory->bookkeeping_bytes};
    size_t steady_bytes = 0;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        steady_bytes = saturating_add(steady_bytes, parts[index]);
    }
    memory->total_bytes = max_size(steady_bytes, loading_peak(program));
    memory->loading_bytes = memory->total_bytes - steady_bytes;
}
