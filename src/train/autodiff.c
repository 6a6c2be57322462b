// Assembles the graphs that train and evaluate. Their nodes run in the order in which they are
// added, since they use state.
#include <string.h>

#include "base/error.h"
#include "train/sweep.h"

void mark_varying(const tarsia_graph *forward, bool *varies) {
    for (int32_t id = 0; graph_has_tensor(forward, id); id++) {
        varies[id] = tensor_is_learned(&forward->tensors[id]);
    }
    mark_downstream(forward, varies);
}

static void copy_tensors(struct sweep *sweep) {
    for (int32_t id = 0; graph_has_tensor(sweep->forward, id); id++) {
        tarsia_tensor tensor = sweep->forward->tensors[id].description;
        if (sweep->forward->tensors[id].is_derived) {
            tensor.data = NULL;
            tensor.data_bytes = 0;
        }
        tape_tensor(&sweep->tape, tensor);
    }
}

static void copy_forward(struct sweep *sweep, bool trains) {
    const tarsia_graph *forward = sweep->forward;
    copy_tensors(sweep);
    for (size_t position = 0; position < forward->order.count; position++) {
        const int32_t id = forward->order.ids[position];
        const struct graph_node *node = &forward->nodes[id];
        if (!node->is_removed) {
            tape_copy(&sweep->tape, node->descriptor, node->description, node->attributes);
        }
        if (trains) {
            summarise_node(sweep, id);
        }
    }
}

static tarsia_status reserve_interface(struct sweep *sweep) {
    struct tape *tape = &sweep->tape;
    const tarsia_id_list own = sweep->forward->inputs;
    const size_t losses = sweep->request->trainee->outputs.count;
    sweep->inputs = tape_borrow(tape, own.count + losses + TRAINING_INPUTS, sizeof(int32_t));
    sweep->outputs = tape_borrow(tape, losses * TRAINING_RESULTS + 1, sizeof(int32_t));
    sweep->result->classes = tape_allocate(tape, losses, sizeof(int32_t));
    TRY(tape->status);
    memcpy(sweep->inputs, own.ids, own.count * sizeof(int32_t));
    sweep->targets = sweep->inputs + own.count;
    sweep->steering = sweep->targets + losses;
    sweep->control = sweep->outputs + losses * TRAINING_RESULTS;
    return TARSIA_OK;
}

static tarsia_status set_interface(struct sweep *sweep, bool trains) {
    TRY(sweep->tape.status);
    const size_t inputs = (size_t)(sweep->steering - sweep->inputs) + TRAINING_SETTINGS + trains;
    const size_t outputs = (size_t)(sweep->control - sweep->outputs) + trains;
    return tarsia_graph_set_interface(sweep->tape.graph, (tarsia_id_list){sweep->inputs, inputs},
                                      (tarsia_id_list){sweep->outputs, outputs}, sweep->tape.error);
}

static tarsia_status equip(struct sweep *sweep) {
    const tarsia_graph *forward = sweep->forward;
    const struct trainee *trainee = sweep->request->trainee;
    sweep->varies = tape_borrow(&sweep->tape, forward->tensor_count, sizeof(bool));
    sweep->adjoints = tape_borrow(&sweep->tape, forward->tensor_count, sizeof(struct adjoint));
    sweep->stack = tape_borrow(&sweep->tape, forward->node_count, sizeof(int32_t));
    TRY(sweep->tape.status);
    mark_varying(forward, sweep->varies);
    for (size_t id = 0; id < forward->tensor_count; id++) {
        sweep->adjoints[id] =
            (struct adjoint){TARSIA_NONE, TARSIA_NONE, TARSIA_NONE, .parameter = TARSIA_NONE};
    }
    for (size_t number = 0; number < trainee->parameter_count; number++) {
        sweep->adjoints[trainee->parameters[number].tensor].parameter = (int32_t)number;
    }
    return TARSIA_OK;
}

static tarsia_status make_training(struct sweep *sweep) {
    TRY(equip(sweep));
    TRY(reserve_interface(sweep));
    TRY(plan_backward(sweep));
    copy_forward(sweep, true);
    add_losses(sweep, true);
    begin_updates(sweep);
    add_backward(sweep);
    end_updates(sweep);
    return set_interface(sweep, true);
}

// They keep their numbers. The root stands in for the first, which nothing calls.
static tarsia_status copy_callees(const tarsia_graph *forward, tarsia_graph *root,
                                  tarsia_error *error) {
    const struct graph_family *model = graph_model_family(forward);
    bool has_calls = false;
    for (int32_t node = 0; graph_has_node(forward, node); node++) {
        has_calls |= forward->nodes[node].descriptor->control != CONTROL_NONE;
    }
    for (size_t number = 1; has_calls && number < model->subgraph_count; number++) {
        tarsia_graph *copy = NULL;
        TRY(tarsia_graph_add_subgraph(root, &copy, error));
        TRY(graph_copy_into(model->subgraphs[number], copy, error));
    }
    return TARSIA_OK;
}

static tarsia_status make_both(struct sweep *sweep) {
    tarsia_graph *root = sweep->tape.graph;
    TRY(make_training(sweep));
    TRY(copy_callees(sweep->forward, root, sweep->tape.error));
    TRY(tarsia_graph_add_subgraph(root, &sweep->tape.graph, sweep->tape.error));
    sweep->result->evaluation = sweep->tape.graph->number;
    copy_forward(sweep, false);
    add_losses(sweep, false);
    return set_interface(sweep, false);
}

tarsia_status training_graph_make(const struct training_request *request,
                                  struct training_graph *result, tarsia_error *error) {
    *result = (struct training_graph){0};
    TRY(tarsia_graph_create(&request->forward->family->region.allocator, &result->root, error));
    struct region temporary = graph_temporary_region(result->root);
    struct sweep sweep = {
        .tape = {result->root, &temporary, .error = error},
        .request = request,
        .forward = request->forward,
        .result = result,
    };
    const tarsia_status status = make_both(&sweep);
    region_release(&temporary);
    return status;
}
