// The ports of each subgraph, and the choice among them by signature.
#include <stdlib.h>
#include <string.h>

#include "engine.h"

tarsia_id_list side_tensors(const tarsia_graph *graph, enum side side) {
    return side == SIDE_INPUT ? tarsia_graph_inputs(graph) : tarsia_graph_outputs(graph);
}

static bool fill_side(struct entry *entry, const tarsia_graph *graph, enum side side) {
    const tarsia_id_list tensors = side_tensors(graph, side);
    // One more, since calloc may give NULL for none.
    entry->ports[side] = calloc(tensors.count + 1, sizeof(struct port));
    if (entry->ports[side] == NULL) {
        return false;
    }
    entry->counts[side] = tensors.count;
    for (size_t index = 0; index < tensors.count; index++) {
        const tarsia_tensor *tensor = tarsia_graph_tensor(graph, tensors.ids[index]);
        const bool is_narrow = tensor->type == TARSIA_INT8 || tensor->type == TARSIA_UINT8 ||
                               tensor->type == TARSIA_INT16;
        entry->ports[side][index] = (struct port){
            .type = tensor->type,
            .is_quantized = is_narrow && tensor->quantization.count != 0,
            .shape = tensor->shape,
            .unknown_axes = tensor->dynamic_axes,
        };
    }
    return true;
}

struct entry *entries_create(const tarsia_model *model) {
    const tarsia_graph *root = tarsia_model_graph(model);
    const size_t count = tarsia_graph_subgraph_count(root);
    struct entry *entries = calloc(count, sizeof(*entries));
    for (size_t number = 0; entries != NULL && number < count; number++) {
        const tarsia_graph *graph = tarsia_graph_subgraph(root, number);
        entries[number].subgraph = number;
        if (!fill_side(&entries[number], graph, SIDE_INPUT) ||
            !fill_side(&entries[number], graph, SIDE_OUTPUT)) {
            entries_release(entries, count);
            return NULL;
        }
    }
    return entries;
}

bool entries_suit(const struct entry *entries, size_t count, const tarsia_model *model) {
    const tarsia_graph *root = tarsia_model_graph(model);
    bool suits = tarsia_graph_subgraph_count(root) == count;
    for (size_t number = 0; suits && number < count; number++) {
        const tarsia_graph *graph = tarsia_graph_subgraph(root, number);
        suits = tarsia_graph_inputs(graph).count == entries[number].counts[SIDE_INPUT] &&
                tarsia_graph_outputs(graph).count == entries[number].counts[SIDE_OUTPUT];
    }
    return suits;
}

void entries_release(struct entry *entries, size_t count) {
    for (size_t number = 0; entries != NULL && number < count; number++) {
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            for (size_t index = 0; index < entries[number].counts[side]; index++) {
                free(entries[number].ports[side][index].copy);
            }
            free(entries[number].ports[side]);
        }
    }
    free(entries);
}

const tarsia_signature *entry_signature(const struct entry *entry, const tarsia_model *model) {
    for (size_t index = 0; index < tarsia_model_signature_count(model); index++) {
        if (tarsia_model_signature(model, index)->subgraph == entry->subgraph) {
            return tarsia_model_signature(model, index);
        }
    }
    return NULL;
}

static NNFW_STATUS choose_entry(nnfw_session *session, const char *name) {
    const tarsia_model *model = session->source.model;
    for (size_t index = 0; index < tarsia_model_signature_count(model); index++) {
        const tarsia_signature *signature = tarsia_model_signature(model, index);
        if (strcmp(signature->name, name) == 0) {
            session->entry = &session->entries[signature->subgraph];
            return NNFW_STATUS_NO_ERROR;
        }
    }
    return FAIL(session, NNFW_STATUS_ERROR, "found no signature '%s'", name);
}

NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *signature) {
    REQUIRE_ARGUMENT(session, signature);
    REQUIRE_STATE(session, STATE_LOADED);
    return choose_entry(session, signature);
}

NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *signature) {
    REQUIRE_ARGUMENT(session, signature);
    REQUIRE_STATE(session, STATES_READY);
    struct entry *former = session->entry;
    TRY(choose_entry(session, signature));
    const NNFW_STATUS status = engine_update_or_wait(session);
    if (status != NNFW_STATUS_NO_ERROR) {
        session->entry = former;
        return status;
    }
    // No run has left outputs for it.
    session->state = STATE_PREPARED;
    return NNFW_STATUS_NO_ERROR;
}
