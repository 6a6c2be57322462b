#include "model/recording.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"

bool is_input_record(const struct record *record) {
    return strcmp(record->operator_name, "input") == 0;
}

bool is_weighted_operator(const char *name) {
    return strstr(name, "conv") != NULL || strstr(name, "matmul") != NULL ||
           strcmp(name, "fully_connected") == 0;
}

// Such as the widening of float16 weights. Keeping its result would copy them.
static bool has_constant_inputs(const tarsia_graph *graph, const tarsia_node *node,
                                const bool *is_constant) {
    for (size_t index = 0; index < node->inputs.count; index++) {
        const int32_t id = node->inputs.ids[index];
        const tarsia_tensor *input = tarsia_graph_tensor(graph, id);
        if (input != NULL && !is_constant[id] &&
            (input->data == NULL || (input->flags & TARSIA_TENSOR_STATE) != 0)) {
            return false;
        }
    }
    return node->inputs.count > 0;
}

size_t list_recorded_tensors(const tarsia_graph *graph, int32_t **ids) {
    const size_t tensor_count = tarsia_graph_tensor_count(graph);
    const tarsia_id_list inputs = tarsia_graph_inputs(graph);
    bool *is_constant = allocate(tensor_count, sizeof(*is_constant));
    size_t count = 0;
    *ids = allocate(inputs.count + tensor_count, sizeof(**ids));
    for (; count < inputs.count; count++) {
        (*ids)[count] = inputs.ids[count];
    }
    const tarsia_node *node = NULL;
    for (int32_t number = 0; (node = tarsia_graph_node(graph, number)) != NULL; number++) {
        const bool is_folded = has_constant_inputs(graph, node, is_constant);
        const bool is_handle = strcmp(node->operator_name, "var_handle") == 0;
        for (size_t index = 0; index < node->outputs.count; index++) {
            const int32_t id = node->outputs.ids[index];
            const tarsia_tensor *output = tarsia_graph_tensor(graph, id);
            if (output == NULL || (output->flags & TARSIA_TENSOR_STATE) != 0) {
                continue;
            }
            is_constant[id] = is_folded;
            if (!is_folded && !is_handle && tarsia_type_bytes(output->type) > 0) {
                (*ids)[count++] = id;
            }
        }
    }
    free(is_constant);
    return count;
}

static size_t depth_of(const struct recording *recording, const tarsia_node *node) {
    size_t depth = 0;
    for (size_t index = 0; index < node->inputs.count; index++) {
        const int32_t id = node->inputs.ids[index];
        const size_t source = id == TARSIA_NONE ? NO_RECORD : recording->record_of[id];
        if (source != NO_RECORD && recording->records[source].depth > depth) {
            depth = recording->records[source].depth;
        }
    }
    return depth + is_weighted_operator(node->operator_name);
}

static void add_record(struct recording *recording, const tarsia_session *session, int32_t id) {
    const tarsia_tensor *tensor = tarsia_session_tensor(session, id);
    const void *data = tarsia_session_tensor_data(session, id);
    if (tensor == NULL || (data == NULL && tarsia_tensor_bytes(tensor) > 0)) {
        return;
    }
    const int32_t producer = tarsia_graph_tensor_producer(recording->graph, id);
    const tarsia_node *node = tarsia_graph_node(recording->graph, producer);
    recording->records[recording->count] = (struct record){
        .tensor = {tarsia_graph_tensor(recording->graph, id)->name, tensor->type, tensor->shape,
                   .quantization = tensor->quantization, .data = data,
                   .data_bytes = tarsia_tensor_bytes(tensor)},
        .operator_name = node == NULL ? "input" : node->operator_name,
        .node = producer,
        .id = id,
        .depth = node == NULL ? 0 : depth_of(recording, node),
    };
    recording->record_of[id] = recording->count++;
}

struct recording record_run(const struct runner *runner) {
    const struct entry *entry = &runner->entry;
    const size_t tensor_count = tarsia_graph_tensor_count(entry->graph);
    struct recording recording = {
        .records = allocate(entry->kept_count, sizeof(*recording.records)),
        .graph = entry->graph,
        .record_of = allocate(tensor_count, sizeof(*recording.record_of)),
    };
    for (size_t id = 0; id < tensor_count; id++) {
        recording.record_of[id] = NO_RECORD;
    }
    for (size_t index = 0; index < entry->kept_count; index++) {
        add_record(&recording, runner->session, entry->kept[index]);
    }
    const tarsia_id_list outputs = tarsia_graph_outputs(entry->graph);
    for (size_t index = 0; index < outputs.count; index++) {
        const size_t number = recording.record_of[outputs.ids[index]];
        if (number != NO_RECORD) {
            recording.records[number].is_output = true;
        }
    }
    return recording;
}

void recording_release(struct recording *recording) {
    for (size_t index = 0; index < recording->block_count; index++) {
        free(recording->blocks[index]);
    }
    free(recording->blocks);
    free(recording->records);
    free(recording->record_of);
}
