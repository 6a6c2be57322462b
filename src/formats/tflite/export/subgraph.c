// Makes the file's subgraph what the edited graph is.
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "formats/tflite/export/export.h"
#include "formats/tflite/loader.h"
#include "graph/shape.h"
#include "ops/operators.h"

enum {
    TYPE_FLOAT32 = 0,
    TYPE_INT32 = 2,
    UNKNOWN_DIMENSION = -1,
};

struct editor {
    struct export *export;
    const tarsia_graph *graph;
    const tarsia_graph *original;
    struct draft *tensors;
    struct draft *operators;
    struct census census;
    int32_t *numbers; // in the file, of each of the graph's tensors; TARSIA_NONE until it has one
    // The file takes the graph's shapes, where it would otherwise keep its own.
    bool takes_shapes;
};

static bool is_free(const struct editor *editor, int32_t id) {
    const struct graph_tensor *tensor = &editor->graph->tensors[id];
    return editor->numbers[id] == id && !tensor_is_needed(tensor);
}

static void set_shape(struct draft *table, size_t field, const tarsia_shape *shape) {
    draft_set_numbers(table, field, shape->dimensions, (size_t)shape->rank);
}

static tarsia_status make_tensor(struct editor *editor, const tarsia_tensor *tensor,
                                 struct draft **table) {
    struct drafter *drafter = &editor->export->drafter;
    if (tensor->type != TARSIA_FLOAT32 && tensor->type != TARSIA_INT32) {
        return FAIL(editor->export->error, TARSIA_INTERNAL_ERROR,
                    "expected the new tensor '%s' to be float32 or int32, found %s", tensor->name,
                    tarsia_type_name(tensor->type));
    }
    *table = draft_table(drafter);
    set_shape(*table, TENSOR_SHAPE, &tensor->shape);
    draft_set_int8(*table, TENSOR_TYPE, tensor->type == TARSIA_INT32 ? TYPE_INT32 : TYPE_FLOAT32);
    draft_set_child(*table, TENSOR_NAME, draft_text(drafter, tensor->name));
    editor->export->is_restructured = true;
    return TARSIA_OK;
}

static void append_tensor(struct editor *editor, int32_t id, struct draft *table) {
    editor->numbers[id] = (int32_t)draft_count(editor->tensors);
    draft_set_child(editor->tensors, draft_count(editor->tensors), table);
}

// ---- Constants ----

// Converters store equal contents only once, so the old buffer may have other users.
static void set_contents(struct editor *editor, struct draft *table, int32_t old_buffer,
                         struct draft *contents) {
    const struct uses *buffers = &editor->census.buffers;
    const size_t index = (size_t)old_buffer;
    if (index != 0 && index < buffers->length && --buffers->counts[index] == 0) {
        draft_set_child(draft_child(draft_child(editor->export->model, MODEL_BUFFERS), index),
                        BUFFER_DATA, contents);
        draft_set_int32(table, TENSOR_BUFFER, old_buffer);
    } else {
        draft_set_int32(table, TENSOR_BUFFER, export_add_buffer(editor->export, contents));
    }
}

// For a parameter that has the name of a constant which stays.
static void rename_copy(struct editor *editor, struct draft *table, const char *name) {
    const size_t size = strlen(name) + sizeof("/trained");
    char *longer = draft_allocate(&editor->export->drafter, size, 1);
    if (longer != NULL) {
        snprintf(longer, size, "%s/trained", name);
        draft_set_child(table, TENSOR_NAME, draft_text(&editor->export->drafter, longer));
    }
}

// A parameter takes the place of the constant that it came from, if nothing else reads that.
static tarsia_status add_constant(struct editor *editor, int32_t id, const void *values) {
    const struct graph_tensor *tensor = &editor->graph->tensors[id];
    const tarsia_tensor *description = &tensor->description;
    const int32_t source = tensor->origin.source;
    const bool replaces = source != TARSIA_NONE && is_free(editor, source);
    struct draft *table = replaces ? draft_child(editor->tensors, (size_t)source) : NULL;
    const int32_t old_buffer = draft_int32(table, TENSOR_BUFFER);
    if (!replaces || draft_int8(table, TENSOR_TYPE) != TYPE_FLOAT32 ||
        draft_has(table, TENSOR_SPARSITY)) {
        TRY(make_tensor(editor, description, &table));
    }
    if (replaces) {
        editor->numbers[source] = TARSIA_NONE;
        editor->numbers[id] = source;
        draft_set_child(editor->tensors, (size_t)source, table);
    } else {
        append_tensor(editor, id, table);
    }
    if (!replaces && source != TARSIA_NONE &&
        strcmp(description->name, editor->graph->tensors[source].description.name) == 0) {
        rename_copy(editor, table, description->name);
    }
    set_contents(
        editor, table, old_buffer,
        draft_vector(&editor->export->drafter, values, tarsia_tensor_bytes(description), 1));
    return TARSIA_OK;
}

static tarsia_status add_constants(struct editor *editor) {
    const struct export_request *request = editor->export->request;
    const tarsia_graph *graph = editor->graph;
    for (int32_t id = (int32_t)editor->original->tensor_count; graph_has_tensor(graph, id); id++) {
        const struct graph_tensor *tensor = &graph->tensors[id];
        if (tensor->producer == TARSIA_NONE && tensor_is_needed(tensor)) {
            TRY(add_constant(editor, id,
                             tensor_is_learned(tensor) ? request->learned_values(request->owner, id)
                                                       : tensor->description.data));
        }
    }
    return TARSIA_OK;
}

static void rewire(const struct editor *editor, int32_t node) {
    const tarsia_id_list inputs = editor->graph->nodes[node].description.inputs;
    for (size_t index = 0; index < inputs.count; index++) {
        if (inputs.ids[index] >= (int32_t)editor->original->tensor_count) {
            draft_set_number_at(draft_child(editor->operators, (size_t)node), OPERATOR_INPUTS,
                                index, editor->numbers[inputs.ids[index]]);
            export_update_version(editor->export, node);
        }
    }
}

// ---- New nodes ----

static const tarsia_tensor *first_input(const tarsia_graph *graph) {
    return &graph->tensors[graph->inputs.ids[0]].description;
}

// Whether the new nodes would not fit the file's own shapes: they do if only the batch differs, or
// if they pool the other axes that do.
static bool needs_graph_shapes(const struct editor *editor) {
    const tarsia_graph *graph = editor->graph;
    const size_t first = editor->original->node_count;
    if (graph->node_count == first) {
        return false;
    }
    bool pools = false;
    for (size_t node = first; node < graph->node_count; node++) {
        pools |= graph->nodes[node].descriptor == &operator_mean;
    }
    const int32_t features = graph->nodes[first].description.inputs.ids[0];
    const tarsia_shape *shape = &graph->tensors[features].description.shape;
    const tarsia_shape *old = &editor->original->tensors[features].description.shape;
    const int32_t from = pools ? shape->rank - 1 : 1;
    return shape->rank != old->rank ||
           shape_product(shape, from, shape->rank) != shape_product(old, from, old->rank);
}

static void take_shapes(const struct editor *editor) {
    for (int32_t id = 0; graph_has_tensor(editor->original, id); id++) {
        const struct graph_tensor *tensor = &editor->graph->tensors[id];
        if ((tensor->is_input || tensor->producer != TARSIA_NONE) && !tensor_is_dynamic(tensor)) {
            struct draft *table = draft_child(editor->tensors, (size_t)id);
            struct draft *signature = draft_child(table, TENSOR_SHAPE_SIGNATURE);
            const tarsia_shape *shape = &tensor->description.shape;
            set_shape(table, TENSOR_SHAPE, shape);
            for (size_t axis = 0; signature != NULL && axis < (size_t)shape->rank; axis++) {
                if (draft_number_at(signature, axis) != UNKNOWN_DIMENSION) {
                    draft_set_number_at(table, TENSOR_SHAPE_SIGNATURE, axis,
                                        shape->dimensions[axis]);
                }
            }
        }
    }
}

// The description of a new node's output, with the file's sizes in place of the graph's.
static tarsia_tensor result_in_file(const struct editor *editor, const tarsia_node *node) {
    const struct graph_tensor *tensors = editor->graph->tensors;
    const tarsia_graph *sizes = editor->takes_shapes ? editor->graph : editor->original;
    tarsia_tensor result = tensors[node->outputs.ids[0]].description;
    const int32_t input = node->inputs.ids[0];
    const tarsia_shape *old_input = &first_input(editor->graph)->shape;
    result.dynamic_axes = 0;
    if (graph_has_tensor(editor->original, input) &&
        shape_equal(&result.shape, &tensors[input].description.shape)) {
        result.shape = sizes->tensors[input].description.shape;
        result.dynamic_axes = editor->original->tensors[input].description.dynamic_axes;
    }
    if (old_input->rank > 1 && result.shape.rank > 1 &&
        tensors[node->outputs.ids[0]].description.shape.dimensions[0] == old_input->dimensions[0]) {
        result.shape.dimensions[0] = first_input(sizes)->shape.dimensions[0];
        result.dynamic_axes |= first_input(editor->original)->dynamic_axes & 1U;
    }
    return result;
}

static tarsia_status add_node(struct editor *editor, int32_t id) {
    const tarsia_node *node = &editor->graph->nodes[id].description;
    tarsia_tensor result = result_in_file(editor, node);
    struct draft *table = NULL;
    TRY(make_tensor(editor, &result, &table));
    append_tensor(editor, node->outputs.ids[0], table);
    for (int32_t axis = 0; axis < result.shape.rank; axis++) {
        if ((result.dynamic_axes >> axis & 1U) != 0) {
            result.shape.dimensions[axis] = UNKNOWN_DIMENSION;
        }
    }
    if (result.dynamic_axes != 0) {
        set_shape(table, TENSOR_SHAPE_SIGNATURE, &result.shape);
    }
    TRY(export_add_operator(editor->export, id, &table));
    for (size_t index = 0; index < node->inputs.count; index++) {
        const int32_t input = node->inputs.ids[index];
        draft_set_number_at(table, OPERATOR_INPUTS, index,
                            input != TARSIA_NONE ? editor->numbers[input] : TARSIA_NONE);
    }
    draft_set_number_at(table, OPERATOR_OUTPUTS, 0, editor->numbers[node->outputs.ids[0]]);
    return TARSIA_OK;
}

// ---- The whole ----

static void replace_output(const struct editor *editor) {
    const struct export *export = editor->export;
    const size_t output = export->request->output;
    const int32_t old = editor->original->outputs.ids[output];
    const int32_t number = editor->numbers[editor->graph->outputs.ids[output]];
    draft_set_number_at(export->subgraph, SUBGRAPH_OUTPUTS, output, number);
    const struct draft *signatures = draft_child(export->model, MODEL_SIGNATURES);
    for (size_t index = 0; index < draft_count(signatures); index++) {
        const struct draft *signature = draft_child(signatures, index);
        const struct draft *maps = draft_child(signature, SIGNATURE_OUTPUTS);
        bool is_open = draft_int32(signature, SIGNATURE_SUBGRAPH) == (int32_t)editor->graph->number;
        for (size_t place = 0; is_open && place < draft_count(maps); place++) {
            if (draft_int32(draft_child(maps, place), TENSOR_MAP_TENSOR) == old) {
                draft_set_int32(draft_child(maps, place), TENSOR_MAP_TENSOR, number);
                // If it is another of the outputs too, that keeps its name.
                is_open = !editor->graph->tensors[old].is_output;
            }
        }
    }
}

static tarsia_status edit_nodes(struct editor *editor) {
    struct export *export = editor->export;
    for (int32_t node = 0; graph_has_node(editor->graph, node); node++) {
        const bool is_old = graph_has_node(editor->original, node);
        const bool is_removed = editor->graph->nodes[node].is_removed;
        export->has_other_nodes |= is_old == is_removed;
        if (is_old && is_removed) {
            draft_set_child(editor->operators, (size_t)node, NULL);
        } else if (is_old) {
            rewire(editor, node);
        } else if (!is_removed) {
            TRY(add_node(editor, node));
        }
    }
    draft_close_gaps(editor->operators);
    export->is_restructured |= export->has_other_nodes;
    return TARSIA_OK;
}

tarsia_status export_edit_subgraph(struct export *export) {
    const struct export_request *request = export->request;
    struct editor editor = {
        .export = export,
        .graph = request->graph,
        .original = request->original,
        .tensors = draft_list_in(export->subgraph, SUBGRAPH_TENSORS),
        .operators = draft_list_in(export->subgraph, SUBGRAPH_OPERATORS),
        .census = export_take_census(export),
        .numbers = draft_allocate(&export->drafter, request->graph->tensor_count, sizeof(int32_t)),
    };
    if (export->drafter.is_out_of_memory) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    for (int32_t id = 0; graph_has_tensor(editor.graph, id); id++) {
        editor.numbers[id] = graph_has_tensor(editor.original, id) ? id : TARSIA_NONE;
    }
    editor.takes_shapes = needs_graph_shapes(&editor);
    if (editor.takes_shapes) {
        take_shapes(&editor);
    }
    TRY(add_constants(&editor));
    TRY(edit_nodes(&editor));
    if (export_replaces_output(request)) {
        replace_output(&editor);
    }
    return TARSIA_OK;
}
