#include "support/sketch.h"

#include "support/check.h"

tarsia_attribute named_integer(const char *name, int32_t value) {
    return (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_INTEGER, .integer = value};
}

tarsia_attribute named_choice(const char *name, const char *choice) {
    return (tarsia_attribute){.name = name, .kind = TARSIA_ATTRIBUTE_CHOICE, .choice = choice};
}

tarsia_graph *sketch_graph(const tarsia_allocator *allocator) {
    tarsia_graph *graph = NULL;
    ASSERT_OK(tarsia_graph_create(allocator, &graph, &error));
    return graph;
}

int32_t sketch_tensor(tarsia_graph *graph, tarsia_tensor tensor) {
    int32_t id = TARSIA_NONE;
    tensor.data_bytes = tensor.data != NULL ? tarsia_tensor_bytes(&tensor) : 0;
    ASSERT_OK(tarsia_graph_add_tensor(graph, &tensor, &id, &error));
    return id;
}

int32_t sketch_floats(tarsia_graph *graph, tarsia_shape shape, const float *values) {
    return sketch_tensor(graph,
                         (tarsia_tensor){.type = TARSIA_FLOAT32, .shape = shape, .data = values});
}

int32_t sketch_integers(tarsia_graph *graph, tarsia_shape shape, const int32_t *values) {
    return sketch_tensor(graph,
                         (tarsia_tensor){.type = TARSIA_INT32, .shape = shape, .data = values});
}

int32_t sketch_node(tarsia_graph *graph, const char *operator_name, tarsia_id_list inputs,
                    int32_t output, struct attribute_set attributes) {
    const tarsia_node node = {operator_name, inputs, {&output, 1}};
    int32_t id = TARSIA_NONE;
    ASSERT_OK(
        tarsia_graph_add_node(graph, &node, attributes.attributes, attributes.count, &id, &error));
    return id;
}

int32_t sketch_apply(tarsia_graph *graph, const char *operator_name, tarsia_id_list inputs) {
    const int32_t output = sketch_floats(graph, (tarsia_shape){0}, NULL);
    sketch_node(graph, operator_name, inputs, output, NO_ATTRIBUTES);
    return output;
}

tarsia_model *sketch_model(tarsia_graph *graph, tarsia_id_list inputs, tarsia_id_list outputs) {
    tarsia_model *model = NULL;
    ASSERT_OK(tarsia_graph_set_interface(graph, inputs, outputs, &error));
    ASSERT_OK(tarsia_model_from_graph(graph, &model, &error));
    return model;
}
