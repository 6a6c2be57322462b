// Runs the control nodes. A callee's arena is its step's scratch, and it works on its caller's
// tensors in place.
#include "base/allocator.h"
#include "base/error.h"
#include "graph/control.h"
#include "graph/shape.h"
#include "runtime/session.h"

struct call {
    struct frame *frame;
    const struct graph_node *node;
    unsigned char *scratch;
    const struct operand *arguments;
};

static size_t callee_arena_bytes(const tarsia_program *program, const struct graph_node *node) {
    size_t bytes = 0;
    for (size_t place = 0; place < callee_count(node->descriptor->control); place++) {
        if (node->callees[place] != 0) {
            bytes = max_size(bytes, program->frames[node->callees[place]].schedule.arena_bytes);
        }
    }
    return round_up(bytes, BLOCK_ALIGNMENT);
}

// What a loop needs to hold one more copy of a value. A dynamic value has no bytes here.
static size_t spare_bytes(const tarsia_graph *graph, const struct graph_node *node, size_t index) {
    if (is_loop_invariant(graph->family->subgraphs[node->callees[CALLEE_BODY]], index)) {
        return 0;
    }
    return round_up(
        tarsia_tensor_bytes(&graph->tensors[node->description.outputs.ids[index]].description),
        BLOCK_ALIGNMENT);
}

size_t control_scratch_bytes(const tarsia_program *program, const tarsia_graph *graph, int32_t id) {
    const struct graph_node *node = &graph->nodes[id];
    size_t bytes = callee_arena_bytes(program, node);
    for (size_t index = 0;
         node->descriptor->control == CONTROL_WHILE && index < node->description.inputs.count;
         index++) {
        bytes = saturating_add(bytes, spare_bytes(graph, node, index));
    }
    return bytes;
}

// ---- One call ----

static tarsia_status bind_arguments(struct frame *callee, const struct operand *arguments,
                                    tarsia_error *error) {
    const tarsia_id_list inputs = callee->graph->inputs;
    for (size_t index = 0; index < inputs.count; index++) {
        struct dynamic_value *value = frame_value(callee, inputs.ids[index]);
        callee->blocks[BLOCK_FIRST_USER + index] = arguments[index].data;
        if (value != NULL) {
            value->tensor.shape = arguments[index].tensor->shape;
            value->data = arguments[index].data;
            TRY(tensor_check(&value->tensor, error));
        }
    }
    return TARSIA_OK;
}

// A result of a known shape is computed where it is wanted.
static tarsia_status bind_results(struct frame *callee, const struct sink *sinks,
                                  tarsia_error *error) {
    const tarsia_graph *graph = callee->graph;
    for (size_t index = 0; index < graph->outputs.count; index++) {
        const struct graph_tensor *result = &graph->tensors[graph->outputs.ids[index]];
        void *address = sinks[index].address;
        if (sinks[index].value != NULL && !tensor_is_dynamic(result)) {
            TRY(value_resize(&callee->session->pool, sinks[index].value, &result->description.shape,
                             error));
            address = sinks[index].value->data;
        }
        callee->blocks[BLOCK_FIRST_USER + graph->inputs.count + index] = address;
    }
    return TARSIA_OK;
}

static tarsia_status collect_results(struct frame *callee, const struct sink *sinks,
                                     tarsia_error *error) {
    const tarsia_id_list outputs = callee->graph->outputs;
    for (size_t index = 0; index < outputs.count; index++) {
        if (frame_value(callee, outputs.ids[index]) != NULL) {
            TRY(sink_store(&callee->session->pool, sinks[index],
                           frame_operand(callee, outputs.ids[index]), error));
        }
    }
    return TARSIA_OK;
}

static tarsia_status enter(struct frame *callee, const struct call *call, const struct sink *sinks,
                           tarsia_error *error) {
    callee->blocks[BLOCK_ARENA] = call->scratch;
    TRY(bind_arguments(callee, call->arguments, error));
    TRY(bind_results(callee, sinks, error));
    TRY(frame_run(callee, error));
    return collect_results(callee, sinks, error);
}

static struct frame *callee_of(const struct call *call, size_t place) {
    return &call->frame->program->frames[call->node->callees[place]];
}

static tarsia_status run_callee(const struct call *call, size_t place, const struct sink *sinks,
                                tarsia_error *error) {
    struct frame *callee = callee_of(call, place);
    const tarsia_status status = enter(callee, call, sinks, error);
    for (size_t index = 0; index < callee->schedule.dynamic_count; index++) {
        value_release(&callee->session->pool, &callee->values[index]);
    }
    if (status != TARSIA_OK) {
        error_add_context(error, "subgraph %zu", callee->graph->number);
    }
    return status;
}

static tarsia_status run_into_outputs(const struct call *call, size_t place, tarsia_error *error) {
    const tarsia_id_list outputs = call->node->description.outputs;
    for (size_t index = 0; index < outputs.count; index++) {
        call->frame->sinks[index] = frame_sink(call->frame, outputs.ids[index]);
    }
    return run_callee(call, place, call->frame->sinks, error);
}

static tarsia_status read_condition(struct operand condition, bool *holds, tarsia_error *error) {
    if (tarsia_shape_elements(&condition.tensor->shape) != 1) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a condition of one element, found %s",
                    shape_text(&condition.tensor->shape).text);
    }
    *holds = *(const uint8_t *)condition.data != 0;
    return TARSIA_OK;
}

static tarsia_status run_if(struct call *call, tarsia_error *error) {
    bool holds = false;
    TRY(read_condition(*call->arguments++, &holds, error));
    const size_t place = holds ? CALLEE_THEN : CALLEE_ELSE;
    if (call->node->callees[place] == 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "the inputs choose a branch that does not suit their shapes: %s",
                    call->node->misfit);
    }
    return run_into_outputs(call, place, error);
}

static tarsia_status run_once(const struct call *call, tarsia_error *error) {
    unsigned char *has_run = &call->frame->blocks[BLOCK_STATE][callee_of(call, 0)->graph->number];
    if (*has_run == 0) {
        TRY(run_callee(call, 0, call->frame->sinks, error));
        *has_run = 1;
    }
    return TARSIA_OK;
}

// ---- Loops ----

static tarsia_status test_condition(const struct call *call, bool *holds, tarsia_error *error) {
    const struct frame *condition = callee_of(call, CALLEE_CONDITION);
    if (frame_value(condition, condition->graph->outputs.ids[0]) == NULL) {
        uint8_t byte = 0;
        const tarsia_status status =
            run_callee(call, CALLEE_CONDITION, &(struct sink){.address = &byte}, error);
        *holds = byte != 0;
        return status;
    }
    struct dynamic_value value = {.tensor.type = TARSIA_BOOL};
    tarsia_status status =
        run_callee(call, CALLEE_CONDITION, &(struct sink){.value = &value}, error);
    if (status == TARSIA_OK) {
        status = read_condition((struct operand){&value.tensor, value.data}, holds, error);
    }
    value_release(&call->frame->session->pool, &value);
    return status;
}

// Iterations write to the node's outputs and to spare copies in turn.
static void aim_sinks(const struct call *call, bool at_spares) {
    const struct frame *frame = call->frame;
    const tarsia_id_list outputs = call->node->description.outputs;
    const tarsia_graph *body = callee_of(call, CALLEE_BODY)->graph;
    unsigned char *spare = call->scratch + callee_arena_bytes(frame->program, call->node);
    for (size_t index = 0; index < body->outputs.count; index++) {
        struct sink sink = is_loop_invariant(body, index) ? (struct sink){0}
                                                          : frame_sink(frame, outputs.ids[index]);
        if (at_spares && sink.value != NULL) {
            frame->spares[index].tensor = sink.value->tensor;
            sink.value = &frame->spares[index];
        } else if (at_spares && sink.address != NULL) {
            sink.address = spare;
        }
        frame->sinks[index] = sink;
        spare += spare_bytes(frame->graph, call->node, index);
    }
}

static void advance_arguments(const struct call *call) {
    const struct frame *frame = call->frame;
    for (size_t index = 0; index < call->node->description.inputs.count; index++) {
        const struct sink sink = frame->sinks[index];
        if (sink.value != NULL) {
            frame->operands[index] = (struct operand){&sink.value->tensor, sink.value->data};
        } else if (sink.address != NULL) {
            frame->operands[index].data = sink.address;
        }
    }
}

static tarsia_status iterate(const struct call *call, tarsia_error *error) {
    struct frame *frame = call->frame;
    bool holds = false;
    TRY(test_condition(call, &holds, error));
    for (bool at_spares = false; holds; at_spares = !at_spares) {
        aim_sinks(call, at_spares);
        TRY(run_callee(call, CALLEE_BODY, frame->sinks, error));
        advance_arguments(call);
        TRY(test_condition(call, &holds, error));
    }
    for (size_t index = 0; index < call->node->description.inputs.count; index++) {
        const int32_t output = call->node->description.outputs.ids[index];
        if (tensor_is_needed(&frame->graph->tensors[output])) {
            TRY(sink_store(&frame->session->pool, frame_sink(frame, output), call->arguments[index],
                           error));
        }
    }
    return TARSIA_OK;
}

static tarsia_status run_while(const struct call *call, tarsia_error *error) {
    const tarsia_status status = iterate(call, error);
    for (size_t index = 0; index < call->node->description.inputs.count; index++) {
        value_release(&call->frame->session->pool, &call->frame->spares[index]);
    }
    return status;
}

tarsia_status run_control_node(struct frame *frame, int32_t node, unsigned char *scratch,
                               tarsia_error *error) {
    struct call call = {frame, &frame->graph->nodes[node], scratch,
                        frame_node_call(frame, node, 0).inputs};
    switch (call.node->descriptor->control) {
    case CONTROL_IF:
        return run_if(&call, error);
    case CONTROL_WHILE:
        return run_while(&call, error);
    case CONTROL_CALL_ONCE:
        return run_once(&call, error);
    case CONTROL_READ_VARIABLE:
        return variable_read(frame, call.arguments[0], call.node->description.outputs.ids[0],
                             error);
    case CONTROL_ASSIGN_VARIABLE:
        return variable_assign(frame->session, call.arguments[0], call.arguments[1], error);
    default:
        return run_into_outputs(&call, 0, error);
    }
}
