// Turns the needed steps of a sketch into a graph, with a subgraph for each body.
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "formats/sketch/folding.h"
#include "formats/sketch/needs.h"
#include "graph/control.h"

// ---- Tensors ----

static const char *keep_text(struct sketch *sketch, const char *text) {
    return text != NULL ? sketch_keep(sketch, text, strlen(text) + 1, 1) : NULL;
}

// A changed constant keeps the name that it has in the file, and so does one that the file's own
// nodes only rearrange, unless it is an output.
static const char *keep_name(const struct value *value) {
    struct sketch *sketch = value->sketch;
    const struct value *named = value;
    for (size_t depth = 0;
         depth < UINT8_MAX && named->is_constant && named->step != NULL &&
         (named->tensor.name == NULL || (is_move(named->step) && value->listed_by == NULL));
         depth++) {
        named = named->step->inputs.items[0];
    }
    if (named->tensor.name != NULL || named->step == NULL || named->is_constant) {
        return keep_text(sketch, named->tensor.name);
    }
    const struct step *step = value->step;
    char name[256];
    snprintf(name, sizeof(name), "%.200s/%s", step->name,
             step->descriptor != NULL ? step->descriptor->name : "");
    return keep_text(sketch, name);
}

static tarsia_tensor describe(struct value *value) {
    struct sketch *sketch = value->sketch;
    if (value->is_constant) {
        settle_constant(value);
    }
    tarsia_tensor tensor = value->tensor;
    tensor.name = keep_name(value);
    tarsia_quantization *steps = &tensor.quantization;
    if (steps->count != 0) {
        steps->scales = sketch_keep(sketch, steps->scales, (size_t)steps->count, sizeof(float));
        steps->zero_points =
            sketch_keep(sketch, steps->zero_points, (size_t)steps->count, sizeof(int32_t));
    }
    for (; !value->has_shape && tensor.shape.rank < value->rank; tensor.shape.rank++) {
        tensor.shape.dimensions[tensor.shape.rank] = 1;
        tensor.dynamic_axes |= 1U << tensor.shape.rank;
    }
    return tensor;
}

static int32_t add_tensor(struct sketch *sketch, tarsia_graph *graph, const tarsia_tensor *tensor) {
    if (sketch->status == TARSIA_OK) {
        sketch_check(sketch, graph_add_tensor(graph, tensor, TARSIA_NONE, &sketch->error));
    }
    return (int32_t)graph->tensor_count - 1;
}

static int32_t tensor_of(tarsia_graph *graph, struct value *value) {
    if (value == NULL) {
        return TARSIA_NONE;
    }
    if (value->graph != graph) {
        const tarsia_tensor tensor = describe(value);
        value->graph = graph;
        value->id = add_tensor(value->sketch, graph, &tensor);
    }
    return value->id;
}

// Empty after a failure.
static tarsia_id_list tensors_of(struct sketch *sketch, tarsia_graph *graph, struct values values,
                                 struct values further) {
    const size_t count = values.count + further.count;
    int32_t *ids = sketch_allocate(sketch, count, sizeof(*ids));
    for (size_t index = 0; ids != NULL && index < count; index++) {
        ids[index] = tensor_of(graph, index < values.count ? values.items[index]
                                                           : further.items[index - values.count]);
    }
    return (tarsia_id_list){ids, sketch->status == TARSIA_OK ? count : 0};
}

// ---- Nodes ----

// A loop hands all its arguments on, so it gets an unread output for each one that it captures.
static tarsia_id_list outputs_of(struct sketch *sketch, tarsia_graph *graph,
                                 const struct step *step) {
    const struct values passed =
        step->descriptor == &operator_while ? step->captures : (struct values){0};
    const tarsia_id_list outputs = tensors_of(sketch, graph, step->outputs, passed);
    for (size_t index = step->outputs.count; index < outputs.count; index++) {
        tarsia_tensor tensor = graph->tensors[outputs.ids[index]].description;
        tensor.name = NULL;
        ((int32_t *)outputs.ids)[index] = add_tensor(sketch, graph, &tensor);
    }
    return outputs;
}

static void add_node(struct sketch *sketch, tarsia_graph *graph, struct step *step) {
    tarsia_node node = {keep_text(sketch, step->operator_name),
                        .inputs = tensors_of(sketch, graph, step->inputs, step->captures)};
    node.outputs = outputs_of(sketch, graph, step);
    if (sketch->status != TARSIA_OK ||
        !sketch_check(sketch, graph_add_node(graph, step->descriptor, &node, &sketch->error))) {
        return;
    }
    step->node = (int32_t)graph->node_count - 1;
    struct graph_node *added = &graph->nodes[step->node];
    added->unsupported = keep_text(sketch, step->unsupported);
    if (step->descriptor != NULL) {
        memcpy(added->attributes, step->attributes, step->descriptor->attribute_bytes);
    }
}

// A graph does not get back the room that it outgrows. Inputs that are constants may be counted
// twice.
static void reserve(struct sketch *sketch, tarsia_graph *graph, const struct body *body,
                    size_t capture_count) {
    size_t tensors = body->inputs.count + body->outputs.count + capture_count;
    size_t nodes = 0;
    for (const struct step *step = body->first_needed; step != NULL; step = step->next_needed) {
        nodes++;
        tensors += step->outputs.count + step->captures.count;
        for (size_t index = 0; index < step->inputs.count; index++) {
            tensors += step->inputs.items[index] != NULL && step->inputs.items[index]->is_constant;
        }
    }
    sketch_check(sketch, graph_reserve(graph, tensors, nodes, &sketch->error));
}

static void add_body(struct sketch *sketch, tarsia_graph *graph, const struct body *body,
                     struct values captures, bool returns_captures);

static void add_callees(struct sketch *sketch, tarsia_graph *graph, const struct step *call) {
    for (size_t place = 0; place < MOST_CALLEES && call->callees[place] != NULL; place++) {
        tarsia_graph *callee = NULL;
        if (sketch->status != TARSIA_OK ||
            !sketch_check(sketch, tarsia_graph_add_subgraph(graph, &callee, &sketch->error))) {
            return;
        }
        struct call_attributes *attributes = graph->nodes[call->node].attributes;
        attributes->subgraphs[place] = (int32_t)callee->number;
        add_body(sketch, callee, call->callees[place], call->captures,
                 call->descriptor == &operator_while && place == CALLEE_BODY);
    }
}

// A value knows its number in one graph only, so callees come after their caller is complete.
static void add_body(struct sketch *sketch, tarsia_graph *graph, const struct body *body,
                     struct values captures, bool returns_captures) {
    reserve(sketch, graph, body, captures.count);
    const tarsia_id_list inputs = tensors_of(sketch, graph, body->inputs, captures);
    for (struct step *step = body->first_needed; step != NULL; step = step->next_needed) {
        add_node(sketch, graph, step);
    }
    const tarsia_id_list outputs =
        tensors_of(sketch, graph, body->outputs, returns_captures ? captures : (struct values){0});
    if (sketch->status == TARSIA_OK) {
        sketch_check(sketch, tarsia_graph_set_interface(graph, inputs, outputs, &sketch->error));
    }
    for (const struct step *step = body->first_needed; step != NULL; step = step->next_needed) {
        add_callees(sketch, graph, step);
    }
}

void sketch_find_needed(struct sketch *sketch) {
    if (sketch->status == TARSIA_OK) {
        find_needed(&sketch->root);
    }
}

void sketch_finish(struct sketch *sketch) {
    sketch_find_needed(sketch);
    if (sketch->status == TARSIA_OK) {
        add_body(sketch, sketch->graph, &sketch->root, (struct values){0}, false);
    }
}
