#include "mutant.h"

enum {
    // A constant that an edit has made larger than this keeps its old bytes, and so is refused.
    MOST_ELEMENTS = 1 << 16
};

void *mutant_allocate(struct mutant *mutant, size_t count, size_t element_bytes) {
    void *memory = region_allocate(&mutant->region, count, element_bytes);
    require(memory != NULL, "there is memory for a mutant");
    return memory;
}

static void copy_node(const tarsia_graph *graph, int32_t id, struct mutant_node *copy) {
    copy->node = *tarsia_graph_node(graph, id);
    tarsia_attribute *attribute = copy->attributes;
    for (size_t index = 0;
         index < MUTANT_MOST_ATTRIBUTES && tarsia_graph_node_attribute(graph, id, index, attribute);
         index++) {
        attribute += attribute->kind != TARSIA_ATTRIBUTE_LIST || attribute->list != NULL;
    }
    copy->attribute_count = (size_t)(attribute - copy->attributes);
}

static struct mutant_graph copy_graph(struct mutant *mutant, const tarsia_graph *graph) {
    const size_t tensor_count = tarsia_graph_tensor_count(graph);
    const size_t node_count = tarsia_graph_node_count(graph);
    const struct mutant_graph copy = {
        .tensors = mutant_allocate(mutant, tensor_count, sizeof(*copy.tensors)),
        .nodes = mutant_allocate(mutant, node_count, sizeof(*copy.nodes)),
        .tensor_count = (int32_t)tensor_count,
        .node_count = (int32_t)node_count,
        .inputs = tarsia_graph_inputs(graph),
        .outputs = tarsia_graph_outputs(graph),
    };
    for (int32_t id = 0; id < copy.tensor_count; id++) {
        tarsia_tensor *tensor = &copy.tensors[id];
        *tensor = *tarsia_graph_tensor(graph, id);
        tensor->flags &= ~(uint32_t)TARSIA_TENSOR_DYNAMIC;
        // What verifying has worked out is left for it to work out again.
        if (tarsia_graph_tensor_producer(graph, id) != TARSIA_NONE) {
            tensor->data = NULL;
            tensor->data_bytes = 0;
        }
    }
    for (int32_t id = 0; id < copy.node_count; id++) {
        copy_node(graph, id, &copy.nodes[id]);
    }
    return copy;
}

struct mutant mutant_of(const tarsia_graph *root) {
    const size_t count = tarsia_graph_subgraph_count(root);
    struct mutant mutant = {.region = region_make(NULL), .graph_count = (int32_t)count};
    mutant.graphs = mutant_allocate(&mutant, count, sizeof(*mutant.graphs));
    for (size_t number = 0; number < count; number++) {
        mutant.graphs[number] = copy_graph(&mutant, tarsia_graph_subgraph(root, number));
    }
    return mutant;
}

void mutant_release(struct mutant *mutant) {
    region_release(&mutant->region);
}

// ---- Building ----

static const void *repeat(struct mutant *mutant, const void *source, size_t source_bytes,
                          size_t bytes) {
    uint8_t *copy = mutant_allocate(mutant, bytes, 1);
    for (size_t index = 0; source_bytes != 0 && index < bytes; index++) {
        copy[index] = ((const uint8_t *)source)[index % source_bytes];
    }
    return copy;
}

static bool is_small(const tarsia_shape *shape) {
    double elements = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const int32_t length = shape->dimensions[axis];
        elements *= length < 0 ? MOST_ELEMENTS + 1 : length + 0.01;
    }
    return elements <= MOST_ELEMENTS;
}

// Repeats or cuts the values and scales to suit a new shape or type.
static void fit_contents(struct mutant *mutant, tarsia_tensor *tensor) {
    if (!is_small(&tensor->shape)) {
        return;
    }
    if (tensor->data != NULL) {
        const size_t bytes = tarsia_tensor_bytes(tensor);
        tensor->data = repeat(mutant, tensor->data, tensor->data_bytes, bytes);
        tensor->data_bytes = bytes;
    }
    tarsia_quantization *encoding = &tensor->quantization;
    if (encoding->count > 1 && encoding->axis >= 0 && encoding->axis < tensor->shape.rank &&
        tensor->shape.dimensions[encoding->axis] <= MOST_ELEMENTS) {
        const size_t former = (size_t)encoding->count * sizeof(float);
        encoding->count = tensor->shape.dimensions[encoding->axis];
        const size_t bytes = (size_t)encoding->count * sizeof(float);
        encoding->scales = repeat(mutant, encoding->scales, former, bytes);
        encoding->zero_points = repeat(mutant, encoding->zero_points, former, bytes);
    }
}

static bool fill_graph(struct mutant *mutant, const struct mutant_graph *source,
                       tarsia_graph *graph) {
    tarsia_error error = {0};
    bool is_built = true;
    for (int32_t id = 0; is_built && id < source->tensor_count; id++) {
        tarsia_tensor *tensor = &source->tensors[id];
        fit_contents(mutant, tensor);
        int32_t added = 0;
        is_built = accepted(tarsia_graph_add_tensor(graph, tensor, &added, &error), &error);
    }
    for (int32_t id = 0; is_built && id < source->node_count; id++) {
        const struct mutant_node *node = &source->nodes[id];
        is_built = accepted(tarsia_graph_add_node(graph, &node->node, node->attributes,
                                                  node->attribute_count, NULL, &error),
                            &error);
    }
    return is_built &&
           accepted(tarsia_graph_set_interface(graph, source->inputs, source->outputs, &error),
                    &error);
}

tarsia_model *mutant_build(struct mutant *mutant, const tarsia_allocator *allocator) {
    tarsia_error error = {0};
    tarsia_graph *root = NULL;
    bool is_built = accepted(tarsia_graph_create(allocator, &root, &error), &error) &&
                    fill_graph(mutant, &mutant->graphs[0], root);
    for (int32_t number = 1; is_built && number < mutant->graph_count; number++) {
        tarsia_graph *graph = NULL;
        is_built = accepted(tarsia_graph_add_subgraph(root, &graph, &error), &error) &&
                   fill_graph(mutant, &mutant->graphs[number], graph);
    }
    tarsia_model *model = NULL;
    if (!is_built || !accepted(tarsia_model_from_graph(root, &model, &error), &error)) {
        tarsia_graph_destroy(root);
    }
    return model;
}
