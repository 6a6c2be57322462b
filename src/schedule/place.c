// Finds the backends that may take each node, by the rules and by asking them.
#include "schedule/place.h"

#include "base/error.h"
#include "schedule/flow.h"

_Static_assert(TARSIA_MAX_BACKENDS <= 8, "a set of backends is a byte");

struct placer {
    const struct place_request *request;
    tarsia_graph *graph;
    const struct roster *roster;
    bool *is_ordered; // for each node: it depends on more than its tensors show
    uint8_t *options; // for each node
    bool *is_noted;   // for each rule: a node has been refused
    bool has_ordered_nodes;
};

static bool has_empty_operand(const tarsia_graph *graph, tarsia_id_list tensors) {
    for (size_t index = 0; index < tensors.count; index++) {
        const int32_t id = tensors.ids[index];
        if (id != TARSIA_NONE && tarsia_tensor_bytes(&graph->tensors[id].description) == 0) {
            return true;
        }
    }
    return false;
}

static void find_ordered_nodes(struct placer *placer) {
    const tarsia_graph *graph = placer->graph;
    for (size_t edge = 0; edge < graph->ordering_count; edge++) {
        placer->is_ordered[graph->orderings[edge].before] = true;
        placer->is_ordered[graph->orderings[edge].after] = true;
    }
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        if (!graph->nodes[id].is_removed) {
            placer->is_ordered[id] |= node_is_serial(graph, id);
            placer->has_ordered_nodes |= placer->is_ordered[id];
        }
    }
}

// Adds the backend to the node's options if it can run it.
static tarsia_status offer(const struct placer *placer, int32_t id, size_t backend,
                           tarsia_error *error) {
    const struct plugin *plugin = placer->roster->backends[backend].plugin;
    const tarsia_node *node = &placer->graph->nodes[id].description;
    bool is_supported = plugin == NULL;
    if (plugin != NULL && !placer->is_ordered[id] &&
        !has_empty_operand(placer->graph, node->inputs) &&
        !has_empty_operand(placer->graph, node->outputs)) {
        TRY(plugin_supports(plugin, placer->graph, (tarsia_id_list){&id, 1},
                            &placer->request->temporary->allocator, &is_supported, error));
    }
    placer->options[id] |= (uint8_t)((unsigned)is_supported << backend);
    return TARSIA_OK;
}

static bool is_view(const tarsia_graph *graph, int32_t id) {
    return (graph->nodes[id].descriptor->traits & OPERATOR_VIEW) != 0;
}

static bool applies(const struct placer *placer, const struct place_rule *rule, int32_t id) {
    if (rule->operator_name != NULL) {
        return strcmp(rule->operator_name, placer->graph->nodes[id].description.operator_name) == 0;
    }
    return placer->request->takes_node_rules && rule->first_node <= id && id <= rule->last_node;
}

static void note_refusal(const struct placer *placer, int32_t id, size_t rule) {
    const struct roster *roster = placer->roster;
    if (!placer->is_noted[rule] && !roster->rules[rule].is_silent) {
        tarsia_error note;
        error_format(&note, TARSIA_UNSUPPORTED,
                     "backend '%s' cannot run node %d (%s); such nodes are placed without the rule",
                     roster->backends[roster->rules[rule].backend].name, (int)id,
                     placer->graph->nodes[id].description.operator_name);
        observer_note(&roster->observer, &note);
    }
    placer->is_noted[rule] = true;
}

static tarsia_status follow_rules(const struct placer *placer, int32_t id, bool are_for_nodes,
                                  tarsia_error *error) {
    const struct roster *roster = placer->roster;
    for (size_t count = roster->rule_count; count > 0 && placer->options[id] == 0; count--) {
        const struct place_rule *rule = &roster->rules[count - 1];
        if ((rule->operator_name == NULL) == are_for_nodes && applies(placer, rule, id)) {
            TRY(offer(placer, id, rule->backend, error));
            if (placer->options[id] == 0) {
                note_refusal(placer, id, count - 1);
            }
        }
    }
    return TARSIA_OK;
}

// A view costs nothing where its input is, so it stays there if it can.
static tarsia_status follow_input(const struct placer *placer, int32_t id, tarsia_error *error) {
    const tarsia_graph *graph = placer->graph;
    const int32_t producer = graph->tensors[graph->nodes[id].description.inputs.ids[0]].producer;
    const unsigned wanted = producer != TARSIA_NONE ? placer->options[producer] : 0;
    for (size_t backend = 0; backend < placer->roster->count; backend++) {
        if ((wanted >> backend & 1U) != 0 && placer->roster->backends[backend].plugin != NULL) {
            TRY(offer(placer, id, backend, error));
        }
    }
    const bool needs_host = placer->options[id] == 0 || placer->roster->has_costs;
    return needs_host ? offer(placer, id, placer->roster->host, error) : TARSIA_OK;
}

static tarsia_status find_options(const struct placer *placer, int32_t id, tarsia_error *error) {
    const struct roster *roster = placer->roster;
    if (is_view(placer->graph, id)) {
        return follow_input(placer, id, error);
    }
    TRY(follow_rules(placer, id, true, error));
    TRY(follow_rules(placer, id, false, error));
    const bool wants_all = roster->has_costs && placer->options[id] == 0;
    for (size_t backend = 0;
         backend < roster->listed_count && (wants_all || placer->options[id] == 0); backend++) {
        TRY(offer(placer, id, backend, error));
    }
    return TARSIA_OK;
}

static void note_if_idle(const struct placer *placer, const struct place_rule *rule) {
    const tarsia_graph *graph = placer->graph;
    if (rule->is_silent || (rule->operator_name == NULL && !placer->request->takes_node_rules)) {
        return;
    }
    for (int32_t id = 0; graph_has_node(graph, id); id++) {
        if (!graph->nodes[id].is_removed && !is_view(graph, id) && applies(placer, rule, id)) {
            return;
        }
    }
    tarsia_error note;
    if (rule->operator_name != NULL) {
        error_format(&note, TARSIA_OK, "the rule for %s", rule->operator_name);
    } else {
        error_format(&note, TARSIA_OK, "the rule for nodes %d to %d", (int)rule->first_node,
                     (int)rule->last_node);
    }
    error_append(&note, " places nothing: the simplified graph computes no such node");
    observer_note(&placer->roster->observer, &note);
}

tarsia_status graph_place(const struct place_request *request, tarsia_error *error) {
    tarsia_graph *graph = request->graph;
    struct placer placer = {
        .request = request,
        .graph = graph,
        .roster = request->roster,
        .is_ordered = region_allocate(request->temporary, graph->node_count, sizeof(bool)),
        .options = region_allocate(request->temporary, graph->node_count, sizeof(uint8_t)),
        .is_noted = region_allocate(request->temporary, request->roster->rule_count, sizeof(bool)),
    };
    if (placer.is_ordered == NULL || placer.options == NULL || placer.is_noted == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    for (size_t rule = 0; rule < placer.roster->rule_count; rule++) {
        note_if_idle(&placer, &placer.roster->rules[rule]);
    }
    find_ordered_nodes(&placer);
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t id = graph->order.ids[position];
        if (!graph->nodes[id].is_removed) {
            TRY(find_options(&placer, id, error));
            graph->nodes[id].backend = (uint8_t)(1 + first_backend(placer.options[id]));
        }
    }
    if (placer.roster->has_costs) {
        TRY(place_by_costs(request, placer.options, !placer.has_ordered_nodes, error));
    }
    return insert_borders(request, error);
}
