// Gives the model's graph its learned values and any fresh head, and drops what only the old ones
// needed.
#include <stdio.h>

#include "formats/onnx/export/exporter.h"

// The largest float16. A bfloat16 has the range of a float32.
static const double largest_half = 65504;

// ---- Names ----

// One whose definition has been dropped can be had again.
static struct span take_name(struct exporter *exporter, struct span wanted) {
    struct scope *scope = exporter->importer.scope;
    struct span name = wanted;
    struct binding *binding = names_find(&scope->bindings, name);
    for (size_t number = 2; binding != NULL && (!binding->is_dropped || binding->reader_count != 0);
         number++) {
        char text[128];
        snprintf(text, sizeof(text), "%.*s_%zu", SPAN_TEXT(wanted), number);
        name = span_of(text_of(&exporter->importer.sketch, span_of(text)));
        binding = name.size != 0 ? names_find(&scope->bindings, name) : NULL;
    }
    scope_count_reader(scope, name);
    return name;
}

static bool has_readers(const struct onnx_node *node) {
    bool has_any = false;
    for (size_t index = 0; index < node->output_count; index++) {
        has_any |= has_output(node, index) &&
                   scope_find(node->scope, node->output_names[index])->reader_count != 0;
    }
    return has_any;
}

// Takes one reader from a name, and adds a node that nobody reads any more to the list.
static void lose_reader(struct scope *scope, struct span name, struct onnx_node **unread) {
    struct binding *binding = scope_find(scope, name);
    if (binding == NULL || --binding->reader_count != 0) {
        return;
    }
    struct onnx_node *producer = binding->producer;
    binding->is_dropped = binding->stored.bytes != NULL;
    if (producer != NULL && !has_readers(producer)) {
        producer->waiting = *unread;
        *unread = producer;
    }
}

// This does not recurse, since the file decides the depth.
static void release(struct scope *scope, struct span name) {
    struct onnx_node *unread = NULL;
    lose_reader(scope, name, &unread);
    while (unread != NULL) {
        struct onnx_node *node = unread;
        unread = node->waiting;
        node->is_dropped = true;
        for (size_t index = 0; index < node->output_count; index++) {
            if (has_output(node, index)) {
                scope_find(scope, node->output_names[index])->is_dropped = true;
            }
        }
        for (size_t index = 0; index < node->input_count; index++) {
            lose_reader(scope, node->input_names[index], &unread);
        }
    }
}

// Gives the name that it got.
static struct span add(struct exporter *exporter, struct addition addition) {
    struct addition *added = sketch_allocate(&exporter->importer.sketch, 1, sizeof(*added));
    addition.name = take_name(exporter, addition.name);
    if (added != NULL) {
        *added = addition;
        *exporter->last_addition = added;
        exporter->last_addition = &added->next;
    }
    return addition.name;
}

// ---- Parameters ----

struct edit {
    struct place place;
    struct value *values;
    const char *name; // of the parameter; NULL for what is only written with one
    struct edit *earlier;
};

static struct value *learned_values(struct exporter *exporter, int32_t id) {
    const struct export_request *request = exporter->request;
    const tarsia_tensor *learned = &request->graph->tensors[id].description;
    const tarsia_tensor tensor = {learned->name, TARSIA_FLOAT32, learned->shape,
                                  .data = request->learned_values(request->owner, id),
                                  .data_bytes = tarsia_tensor_bytes(learned)};
    return sketch_value(&exporter->importer.sketch, &tensor);
}

// The place's edit, which is made if there is none. Those of one node lie together.
static struct edit *edit_of(struct place place, struct edit **edits) {
    struct edit *edit = *edits;
    for (size_t count = 0; edit != NULL && count < MOST_PLACES; count++, edit = edit->earlier) {
        if (edit->place.node == place.node && edit->place.input == place.input) {
            return edit;
        }
    }
    edit = sketch_allocate(place.node->sketch, 1, sizeof(*edit));
    if (edit != NULL) {
        *edit = (struct edit){place, place.value, .earlier = *edits};
        *edits = edit;
    }
    return edit;
}

static void list_edits(struct exporter *exporter, size_t step, size_t input, int32_t tensor,
                       struct edit **edits) {
    struct place places[MOST_PLACES];
    const size_t count = find_places(exporter, step, input, places);
    struct edit *own = count != 0 ? edit_of(places[0], edits) : NULL;
    struct value *values = learned_values(exporter, tensor);
    if (own == NULL) {
        sketch_fail(values->sketch, TARSIA_UNSUPPORTED,
                    "expected a place in the file for each parameter, found none");
        return;
    }
    own->name = values->tensor.name;
    own->values =
        places[0].value != NULL
            ? rearranged(values, exporter->steps[step]->inputs.items[input], places[0].value)
            : values;
    for (size_t index = 1; index < count; index++) {
        edit_of(places[index], edits);
    }
}

// A node takes all its real inputs in one type.
static struct value *narrowed(struct value *values, tarsia_type type, struct span name) {
    double largest = 0;
    if (type == TARSIA_FLOAT16 &&
        value_number(reduced(&operator_reduce_max, flattened(unary(&operator_abs, values)),
                             INTEGERS(values, 0), false),
                     &largest) &&
        largest > largest_half) {
        sketch_fail(values->sketch, TARSIA_UNSUPPORTED,
                    "expected values that fit float16 in '%.*s', found one of %g", SPAN_TEXT(name),
                    largest);
    }
    return cast(values, type);
}

static void add_bias(struct exporter *exporter, const struct edit *edit) {
    struct onnx_node *node = edit->place.node;
    struct span *names = sketch_allocate(node->sketch, 3, sizeof(*names));
    if (names != NULL) {
        const struct span name = span_of(edit->name);
        struct value *bias = narrowed(edit->values, node->inputs[1]->tensor.type, name);
        memcpy(names, node->input_names, 2 * sizeof(*names));
        names[2] = add(exporter, (struct addition){name, .value = bias});
        node->input_names = names;
        node->input_count = 3;
    }
}

// Of the edits up to this one, those that write the same parameter to the same name.
static size_t count_tied(const struct edit *edit, struct span name) {
    size_t count = 0;
    for (const struct edit *other = edit; other != NULL; other = other->earlier) {
        const struct place *place = &other->place;
        count += edit->name != NULL && other->name == edit->name &&
                 place->node->scope->depth == 0 &&
                 spans_equal(place->node->input_names[place->input], name);
    }
    return count;
}

// An initializer that only this parameter reads is replaced where it is. One that is shared stays
// for the others.
static void apply_edit(struct exporter *exporter, const struct edit *edit) {
    struct scope *scope = exporter->importer.scope;
    struct place place = edit->place;
    struct value *form = place.node->inputs[place.input];
    trace_back(&place);
    struct span *name = &place.node->input_names[place.input];
    struct binding *binding = scope_find(scope, *name);
    struct value *values = narrowed(rearranged(edit->values, form, binding->value),
                                    binding->value->tensor.type, *name);
    if (binding->stored.bytes != NULL && !binding->is_sparse &&
        (binding->reader_count == 1 || binding->replacement != NULL ||
         binding->reader_count == count_tied(edit, *name))) {
        binding->replacement = values;
        return;
    }
    release(scope, *name);
    const bool is_renamed = !binding->is_dropped && edit->name != NULL;
    *name =
        add(exporter, (struct addition){is_renamed ? span_of(edit->name) : *name, .value = values});
}

static void replace_parameters(struct exporter *exporter) {
    const tarsia_graph *graph = exporter->request->graph;
    const struct sketch *sketch = &exporter->importer.sketch;
    struct edit *edits = NULL;
    for (size_t step = 0; step < exporter->step_count; step++) {
        const tarsia_id_list inputs = graph->nodes[step].description.inputs;
        for (size_t input = 0; input < inputs.count; input++) {
            const int32_t id = inputs.ids[input];
            if (id != TARSIA_NONE && tensor_is_learned(&graph->tensors[id])) {
                list_edits(exporter, step, input, id, &edits);
            }
        }
    }
    // From the last to the first, so that a shared constant's first use keeps its name.
    for (; edits != NULL && sketch->status == TARSIA_OK; edits = edits->earlier) {
        (edits->place.value != NULL ? apply_edit : add_bias)(exporter, edits);
    }
}

// ---- A fresh head ----

static struct span add_constant(struct exporter *exporter, int32_t tensor) {
    struct value *values = learned_values(exporter, tensor);
    const char *name = exporter->request->graph->tensors[tensor].description.name;
    return add(exporter, (struct addition){span_of(name), .value = values});
}

// Drops what only the old output needed, and gives the name of the features in float32.
static struct span take_features(struct exporter *exporter, int32_t layer, struct span output) {
    struct scope *scope = exporter->importer.scope;
    const struct span *names = &output;
    const size_t count = layer != TARSIA_NONE ? find_features(exporter->steps[layer], &names) : 1;
    struct addition decoding = {span_of("head/decoded"), .operator_name = "DequantizeLinear"};
    for (size_t index = 0; index < count; index++) {
        decoding.inputs[index] = names[index];
        scope_count_reader(scope, names[index]);
    }
    release(scope, output);
    const struct span name = count > 1 ? add(exporter, decoding) : names[0];
    if (scope_find(scope, names[count > 1])->value->tensor.type == TARSIA_FLOAT32) {
        return name;
    }
    return add(exporter, (struct addition){span_of("head/features"),
                                           NULL,
                                           "Cast",
                                           {name},
                                           "to",
                                           .setting = onnx_type_code(TARSIA_FLOAT32)});
}

// The nodes of train/head.c, in ONNX's layout. Its output has the old one's name if that is free.
static void add_head(struct exporter *exporter, int32_t replaced_layer) {
    const struct export_request *request = exporter->request;
    const tarsia_graph *graph = request->graph;
    struct scope *scope = exporter->importer.scope;
    const struct span old_name = scope->output_names[request->output];
    struct span name = take_features(exporter, replaced_layer, old_name);
    const struct graph_node *node = &graph->nodes[exporter->step_count];
    for (; node->descriptor != &operator_fully_connected; node++) {
        if (node->descriptor == &operator_mean) {
            name = add(exporter, (struct addition){span_of("head/pooled"), NULL,
                                                   "GlobalAveragePool", .inputs = {name}});
        }
    }
    const int32_t *inputs = node->description.inputs.ids;
    const tarsia_shape *shape = &graph->tensors[inputs[1]].description.shape;
    struct value *sizes = INTEGERS(&exporter->importer.sketch.failed, -1, shape->dimensions[1]);
    struct addition added = {span_of("head/vectors"), NULL, "Reshape", .inputs = {name}};
    added.inputs[1] = add(exporter, (struct addition){span_of("head/shape"), .value = sizes});
    name = add(exporter, added);
    added = (struct addition){span_of("head/logits"), NULL, "Gemm", {name}, "transB", .setting = 1};
    added.inputs[1] = add_constant(exporter, inputs[1]);
    added.inputs[2] = add_constant(exporter, inputs[2]);
    name = add(exporter, added);
    const bool is_free = scope_find(scope, old_name)->is_dropped;
    exporter->head_name =
        add(exporter, (struct addition){is_free ? old_name : span_of("probabilities"), NULL,
                                        "Softmax", .inputs = {name}});
}

void edit_graph(struct exporter *exporter, int32_t replaced_layer) {
    if (export_replaces_output(exporter->request)) {
        add_head(exporter, replaced_layer);
    }
    replace_parameters(exporter);
}
