// The memory that a graph would need if it ran a layer at a time.
#include "base/arithmetic.h"
#include "base/error.h"
#include "schedule/schedule.h"

// From `begin` up to `end`, counted in nodes. A tensor that is no activation has an `end` of 0.
struct life {
    size_t begin;
    size_t end;
};

// Extends the lives of a node's inputs, and tells whether any of them is an activation.
static bool note_reads(struct life *lives, tarsia_id_list inputs, size_t time) {
    bool reads_activation = false;
    for (size_t index = 0; index < inputs.count; index++) {
        if (inputs.ids[index] != TARSIA_NONE && lives[inputs.ids[index]].end != 0) {
            lives[inputs.ids[index]].end = time + 1;
            reads_activation = true;
        }
    }
    return reads_activation;
}

static void note_writes(struct life *lives, tarsia_id_list tensors, size_t time) {
    for (size_t index = 0; index < tensors.count; index++) {
        lives[tensors.ids[index]] = (struct life){time, time + 1};
    }
}

tarsia_status layerwise_bound(const tarsia_graph *graph, struct region *temporary, size_t *bytes,
                              tarsia_error *error) {
    const size_t duration = max_size(graph->order.count, 1);
    struct life *lives = region_allocate(temporary, graph->tensor_count, sizeof(*lives));
    uint64_t *changes = region_allocate(temporary, duration + 1, sizeof(*changes));
    if (lives == NULL || changes == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    note_writes(lives, graph->inputs, 0);
    for (size_t time = 0; time < graph->order.count; time++) {
        const tarsia_node *node = &graph->nodes[graph->order.ids[time]].description;
        if (note_reads(lives, node->inputs, time)) {
            note_writes(lives, node->outputs, time);
        }
    }
    note_reads(lives, graph->outputs, duration - 1);

    for (size_t tensor = 0; tensor < graph->tensor_count; tensor++) {
        const size_t size = tarsia_tensor_bytes(&graph->tensors[tensor].description);
        changes[lives[tensor].begin] += size;
        changes[lives[tensor].end] -= size;
    }
    *bytes = 0;
    uint64_t live = 0;
    for (size_t time = 0; time < duration; time++) {
        live += changes[time];
        *bytes = max_size(*bytes, live > SIZE_MAX ? SIZE_MAX : (size_t)live);
    }
    return TARSIA_OK;
}
