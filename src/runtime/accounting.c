// States, before a session exists, every byte that the model, the program and a session will take.
#include "base/arithmetic.h"
#include "base/block_allocator.h"
#include "base/error.h"
#include "graph/control.h"
#include "runtime/session.h"

struct counted_weights {
    struct tree_node node;
    struct weight_key key;
};

struct weight_tally {
    struct counted_weights *room; // for one from each link
    struct tree_node *tree;
};

// Nodes that share packed weights count them once.
static void count_weights(const struct frame *frame, struct weight_tally *tally,
                          tarsia_memory *memory) {
    for (size_t link = 0; link < frame->schedule.link_count; link++) {
        const struct weight_key key = weight_key_of(frame->graph, &frame->schedule.links[link]);
        struct tree_node **place = tree_find(&tally->tree, &key, WEIGHT_KEY_BYTES);
        if (key.bytes != 0 && *place == NULL) {
            tally->room->key = key;
            *place = &tally->room++->node;
            memory->weight_bytes = saturating_add(memory->weight_bytes, key.bytes);
            memory->bookkeeping_bytes += allocation_padding(key.bytes) + weight_entry_overhead();
        }
    }
}

// A dynamic tensor that nothing needs is never given any memory.
static bool uses_pool(const struct frame *frame) {
    for (int32_t id = 0; graph_has_tensor(frame->graph, id); id++) {
        if (frame_value(frame, id) != NULL && tensor_is_needed(&frame->graph->tensors[id])) {
            return true;
        }
    }
    return false;
}

static bool has_pooled_variable(const struct graph_family *model) {
    for (size_t index = 0; index < model->variable_count; index++) {
        if (model->variables[index].fixed == NULL) {
            return true;
        }
    }
    return false;
}

tarsia_status program_count_companion(const tarsia_program *program,
                                      const tarsia_program *companion, tarsia_memory *memory,
                                      tarsia_error *error) {
    struct region region = region_make(&graph_region(program->graph)->allocator);
    const size_t links = program_link_count(program) + program_link_count(companion);
    struct weight_tally tally = {region_allocate(&region, links, sizeof(struct counted_weights)),
                                 NULL};
    if (tally.room == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    tarsia_memory counted = {0};
    for (size_t frame = 0; frame < program_frame_count(program); frame++) {
        count_weights(&program->frames[frame], &tally, &counted);
    }
    for (size_t frame = 0; frame < program_frame_count(companion); frame++) {
        count_weights(&companion->frames[frame], &tally, memory);
    }
    region_release(&region);
    memory->bookkeeping_bytes += graph_region(companion->graph)->allocated_bytes;
    memory->arena_bytes = max_size(memory->arena_bytes, companion->memory.arena_bytes);
    return TARSIA_OK;
}

tarsia_status program_count_memory(tarsia_program *program, struct region *temporary,
                                   tarsia_error *error) {
    tarsia_memory *memory = &program->memory;
    struct weight_tally tally = {
        region_allocate(temporary, program_link_count(program), sizeof(struct counted_weights)),
        NULL};
    if (tally.room == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    memory->uses_pool = has_pooled_variable(program->model->graph->family);
    for (size_t frame = 0; frame < program_frame_count(program); frame++) {
        count_weights(&program->frames[frame], &tally, memory);
        memory->uses_pool |= uses_pool(&program->frames[frame]);
    }

    const struct schedule *schedule = &program->frames->schedule;
    memory->arena_bytes = schedule->arena_bytes;
    memory->lower_bound_bytes = schedule->lower_bound_bytes;
    memory->optimal = schedule->optimal;
    memory->peak_step = schedule->peak_step;
    memory->state_bytes = program->model->graph->family->state_bytes;
    for (size_t index = 0; index < program_user_count(program); index++) {
        memory->io_bytes = saturating_add(memory->io_bytes, program->buffers[index].bytes);
        memory->bookkeeping_bytes += allocation_padding(program->buffers[index].bytes);
    }
    program_count_total(program);
    return TARSIA_OK;
}
