// Finds and measures the output that the loss is on.
#include <string.h>

#include "commands/train/training.h"

static bool find_output_index(const struct entry *entry, size_t *index) {
    const char *name = entry->arguments->train.loss_output;
    const tarsia_id_list outputs = tarsia_graph_outputs(entry->graph);
    struct phrase names = {""};
    for (*index = 0; *index < outputs.count; ++*index) {
        const char *own = tarsia_graph_tensor(entry->graph, outputs.ids[*index])->name;
        const char *shown = entry->signature != NULL ? entry->signature->output_names[*index] : own;
        struct phrase number = {""};
        phrase_append(&number, "%zu", *index);
        if (name == NULL || strcmp(name, own) == 0 || strcmp(name, shown) == 0 ||
            strcmp(name, number.text) == 0) {
            return true;
        }
        phrase_append(&names, "%s'%s'", *index == 0 ? "" : ", ", shown);
    }
    return FAIL("%s: expected the name or number of an output (%s), found '%s'",
                entry->arguments->model, outputs.count == 0 ? "it has none" : names.text,
                name == NULL ? "" : name);
}

// The loss of a float16 output is on what it is cast from.
static bool is_narrowing(const tarsia_graph *graph, const tarsia_node *node) {
    return strcmp(node->operator_name, "cast") == 0 &&
           tarsia_graph_tensor(graph, node->outputs.ids[0])->type == TARSIA_FLOAT16;
}

static bool keeps_values(const tarsia_graph *graph, const tarsia_node *node) {
    return is_narrowing(graph, node) || strcmp(node->operator_name, "reshape") == 0 ||
           strcmp(node->operator_name, "squeeze") == 0 ||
           strcmp(node->operator_name, "expand_dims") == 0;
}

static bool comes_from_softmax(const tarsia_graph *graph, int32_t tensor) {
    // A state tensor could lead round in a circle.
    for (size_t step = 0; step < tarsia_graph_node_count(graph); step++) {
        const tarsia_node *node =
            tarsia_graph_node(graph, tarsia_graph_tensor_producer(graph, tensor));
        if (node == NULL || !keeps_values(graph, node)) {
            return node != NULL && strcmp(node->operator_name, "softmax") == 0;
        }
        tensor = node->inputs.ids[0];
    }
    return false;
}

static void measure_output(const tarsia_tensor *input, const tarsia_tensor *tensor,
                           struct trained_output *output) {
    const tarsia_shape *shape = &tensor->shape;
    const int32_t samples = input->shape.rank > 1 ? input->shape.dimensions[0] : 0;
    const bool has_batch_axis =
        samples > 0 && shape->rank > 0 && shape->dimensions[0] % samples == 0;
    output->type = tensor->type;
    output->elements = tarsia_shape_elements(shape) / (has_batch_axis ? (size_t)samples : 1);
    output->last_axis =
        shape->rank > 1 ? (size_t)shape->dimensions[shape->rank - 1] : output->elements;
}

bool find_trained_output(const struct entry *entry, struct trained_output *output) {
    *output = (struct trained_output){0};
    if (!find_output_index(entry, &output->index)) {
        return false;
    }
    if (entry->input_count == 0) {
        return FAIL("%s: expected a model with an input, found none", entry->arguments->model);
    }
    const int32_t tensor = tarsia_graph_outputs(entry->graph).ids[output->index];
    output->is_softmax = comes_from_softmax(entry->graph, tensor);
    if (entry->shape_count == 0) {
        measure_output(entry_input(entry, 0), tarsia_graph_tensor(entry->graph, tensor), output);
        return true;
    }
    // Only compiling tells what other shapes lead to.
    const tarsia_options options = {.signature = entry->arguments->signature,
                                    .shapes = entry->shapes,
                                    .shape_count = entry->shape_count,
                                    .fusion = TARSIA_FUSION_NONE};
    tarsia_program *program = NULL;
    tarsia_error error;
    if (!succeeded(tarsia_program_compile(entry->model, &options, &program, &error), &error)) {
        return false;
    }
    measure_output(tarsia_program_input(program, 0), tarsia_program_output(program, output->index),
                   output);
    tarsia_program_destroy(program);
    return true;
}
