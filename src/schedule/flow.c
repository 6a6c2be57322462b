#include "schedule/flow.h"

#include "base/allocator.h"
#include "base/error.h"

// A view of state would change under its readers, and one of a constant or a dynamic tensor has no
// block to join.
static bool can_share(const struct graph_tensor *tensor) {
    return !tensor_is_state(tensor) && tensor_known_value(tensor) == NULL &&
           !tensor_is_dynamic(tensor);
}

bool node_is_view(const tarsia_graph *graph, int32_t node) {
    const tarsia_node *description = &graph->nodes[node].description;
    return (graph->nodes[node].descriptor->traits & OPERATOR_VIEW) != 0 &&
           can_share(&graph->tensors[description->inputs.ids[0]]) &&
           can_share(&graph->tensors[description->outputs.ids[0]]);
}

bool node_is_serial(const tarsia_graph *graph, int32_t id) {
    const struct graph_node *node = &graph->nodes[id];
    const uint32_t changing = TARSIA_TENSOR_STATE | TARSIA_TENSOR_DYNAMIC;
    return node->is_dynamic || node->descriptor->control != CONTROL_NONE ||
           (node->descriptor->traits & OPERATOR_IMPURE) != 0 ||
           any_tensor_has(graph, node->description.inputs, changing) ||
           any_tensor_has(graph, node->description.outputs, changing);
}

static void find_roots(struct flow *flow) {
    const tarsia_graph *graph = flow->graph;
    for (int32_t tensor = 0; graph_has_tensor(graph, tensor); tensor++) {
        flow->values[tensor] =
            (struct value){.root = tensor, .block = BLOCK_NONE, .writer = TARSIA_NONE};
    }
    for (size_t position = 0; position < graph->order.count; position++) {
        const int32_t node = graph->order.ids[position];
        if (!graph->nodes[node].is_removed && node_is_view(graph, node)) {
            const tarsia_node *view = &graph->nodes[node].description;
            flow->values[view->outputs.ids[0]].root = flow->values[view->inputs.ids[0]].root;
            value_of(flow, view->inputs.ids[0])->is_viewed = true;
        }
    }
    for (int32_t tensor = 0; graph_has_tensor(graph, tensor); tensor++) {
        value_of(flow, tensor)->is_kept |= graph->tensors[tensor].is_kept;
    }
}

// A callee's input may have become a constant.
static bool can_be_bound(const struct graph_tensor *input) {
    return input->is_input && !tensor_is_dynamic(input);
}

// An output whose bytes already have a home (an input, another output, state or a constant) is
// copied to its buffer at the end of a run.
static void place_interface(struct flow *flow) {
    const tarsia_graph *graph = flow->graph;
    int32_t block = BLOCK_FIRST_USER;
    for (size_t index = 0; index < graph->inputs.count; index++, block++) {
        if (can_be_bound(&graph->tensors[graph->inputs.ids[index]])) {
            value_of(flow, graph->inputs.ids[index])->block = block;
        }
    }
    for (size_t index = 0; index < graph->outputs.count; index++, block++) {
        const int32_t output = graph->outputs.ids[index];
        struct value *value = value_of(flow, output);
        if (value->block == BLOCK_NONE && can_share(&graph->tensors[output])) {
            value->block = block;
        }
    }
}

static void place_state_and_pool(struct flow *flow) {
    const tarsia_graph *graph = flow->graph;
    flow->schedule->dynamic_count = 0;
    for (int32_t id = 0; graph_has_tensor(graph, id); id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        struct value *value = &flow->values[id];
        if (tensor_is_in_state(tensor)) {
            value->block = BLOCK_STATE;
            value->offset = tensor->state_offset;
        } else if (tensor_is_dynamic(tensor) &&
                   (tensor->producer != TARSIA_NONE || tensor->is_input)) {
            value->block = BLOCK_POOL;
            value->offset = flow->schedule->dynamic_count++;
        }
    }
}

static void place_results(struct flow *flow) {
    for (size_t step = 0; step < flow->schedule->step_count; step++) {
        const tarsia_id_list outputs = flow->schedule->steps[step].outputs;
        for (size_t index = 0; index < outputs.count; index++) {
            struct value *value = value_of(flow, outputs.ids[index]);
            const size_t bytes = tarsia_tensor_bytes(flow_tensor(flow, outputs.ids[index]));
            if (flow->graph->tensors[outputs.ids[index]].device != 0) {
                value->block = BLOCK_DEVICE;
            } else if (value->block == BLOCK_NONE && bytes != 0) {
                value->block = BLOCK_ARENA;
                value->arena_bytes = round_up(bytes, BLOCK_ALIGNMENT);
            }
        }
    }
}

static void trace_reads(struct flow *flow, int32_t number) {
    const struct step *step = &flow->schedule->steps[number];
    for (size_t index = 0; index < step->read_count; index++) {
        struct read read = step->reads[index];
        struct value *value = value_of(flow, read.tensor);
        read.writer = value->writer;
        value->reader_count += value->last_reader != number;
        value->first_reader = value->first_reader != TARSIA_NONE ? value->first_reader : number;
        value->last_reader = number;
        size_t place = index;
        for (; place > 0 && step->reads[place - 1].writer < read.writer && step->has_bands;
             place--) {
            step->reads[place] = step->reads[place - 1];
        }
        step->reads[place] = read;
    }
}

void flow_trace(struct flow *flow) {
    const int32_t step_count = (int32_t)flow->schedule->step_count;
    for (size_t tensor = 0; tensor < flow->graph->tensor_count; tensor++) {
        struct value *value = &flow->values[tensor];
        value->writer = TARSIA_NONE;
        value->first_reader = TARSIA_NONE;
        value->last_reader = TARSIA_NONE;
        value->reader_count = 0;
    }
    for (int32_t step = 0; step < step_count; step++) {
        trace_reads(flow, step);
        const tarsia_id_list outputs = flow->schedule->steps[step].outputs;
        for (size_t index = 0; index < outputs.count; index++) {
            value_of(flow, outputs.ids[index])->writer = step;
            value_of(flow, outputs.ids[index])->last_reader = step;
        }
    }
    for (size_t tensor = 0; tensor < flow->graph->tensor_count; tensor++) {
        if (flow->values[tensor].is_kept) {
            flow->values[tensor].last_reader = step_count;
        }
    }
}

tarsia_status flow_make(const struct schedule_request *request, struct schedule *schedule,
                        struct flow *flow, tarsia_error *error) {
    const tarsia_graph *graph = request->graph;
    *flow = (struct flow){
        .request = request,
        .graph = graph,
        .schedule = schedule,
        .values = region_allocate(request->temporary, graph->tensor_count, sizeof(struct value)),
    };
    if (flow->values == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    find_roots(flow);
    place_interface(flow);
    place_state_and_pool(flow);
    place_results(flow);
    flow_trace(flow);
    return TARSIA_OK;
}
