#include "passes/editor.h"

#include <string.h>

#include "base/error.h"
#include "ops/attributes.h"
#include "ops/operators.h"

static int32_t add_tensor(struct editor *editor, const tarsia_tensor *tensor) {
    if (editor->status == TARSIA_OK) {
        editor->status = graph_add_tensor(editor->graph, tensor, TARSIA_NONE, editor->error);
    }
    return (int32_t)editor->graph->tensor_count - 1;
}

int32_t edit_tensor(struct editor *editor, int32_t like, tarsia_shape shape) {
    const tarsia_tensor *model = &editor->graph->tensors[like].description;
    return add_tensor(editor, &(tarsia_tensor){model->name, model->type, shape,
                                               .quantization = model->quantization});
}

int32_t edit_constant(struct editor *editor, tarsia_shape shape, const int32_t *values) {
    tarsia_tensor tensor = {.type = TARSIA_INT32, .shape = shape};
    tensor.data_bytes = tarsia_tensor_bytes(&tensor);
    tensor.data = region_copy(graph_region(editor->graph), values, tensor.data_bytes, 1);
    if (tensor.data == NULL && editor->status == TARSIA_OK) {
        editor->status = FAIL_OUT_OF_MEMORY(editor->error);
    }
    return add_tensor(editor, &tensor);
}

static void make_by(struct editor *editor, const struct operator_descriptor *descriptor,
                    tarsia_id_list inputs, const void *attributes, int32_t output) {
    tarsia_graph *graph = editor->graph;
    editor->has_changed = true;
    if (editor->status == TARSIA_OK && graph->tensors[output].producer == TARSIA_NONE) {
        const tarsia_node node = {.inputs = inputs, .outputs = {&output, 1}};
        editor->status = graph_add_node(graph, descriptor, &node, editor->error);
    }
    if (editor->status == TARSIA_OK) {
        editor->status = graph_replace_operator(graph, graph->tensors[output].producer, descriptor,
                                                inputs, attributes, editor->error);
    }
}

int32_t edit_reshape(struct editor *editor, int32_t input, int32_t output) {
    const tarsia_shape *shape = &editor->graph->tensors[output].description.shape;
    struct reshape_attributes attributes = {.new_shape.count = shape->rank};
    memcpy(attributes.new_shape.values, shape->dimensions, sizeof(shape->dimensions));
    make_by(editor, &operator_reshape, (tarsia_id_list){&input, 1}, &attributes, output);
    return output;
}

int32_t edit_transpose(struct editor *editor, int32_t input, const struct permutation *permutation,
                       int32_t output) {
    const int32_t inputs[] = {
        input, edit_constant(editor, (tarsia_shape){1, {permutation->rank}}, permutation->axes)};
    // A transpose has no attributes, so any address will do for them.
    make_by(editor, &operator_transpose, (tarsia_id_list){inputs, 2}, inputs, output);
    return output;
}
