// Short ways to build graphs through the public API. Each asserts that it succeeds.
#ifndef TARSIA_TESTS_SKETCH_H
#define TARSIA_TESTS_SKETCH_H

#include "tarsia/tarsia.h"

#define IDS(...)                                                                                   \
    ((tarsia_id_list){(const int32_t[]){__VA_ARGS__},                                              \
                      sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t)})

#define SHAPE(...) ((tarsia_shape){(int32_t)IDS(__VA_ARGS__).count, {__VA_ARGS__}})

struct attribute_set {
    const tarsia_attribute *attributes;
    size_t count;
};

#define ATTRIBUTES(...)                                                                            \
    ((struct attribute_set){(const tarsia_attribute[]){__VA_ARGS__},                               \
                            sizeof((const tarsia_attribute[]){__VA_ARGS__}) /                      \
                                sizeof(tarsia_attribute)})

#define NO_ATTRIBUTES ((struct attribute_set){0})

tarsia_attribute named_integer(const char *name, int32_t value);
tarsia_attribute named_choice(const char *name, const char *choice);

tarsia_graph *sketch_graph(const tarsia_allocator *allocator);

int32_t sketch_tensor(tarsia_graph *graph, tarsia_tensor tensor);

// A float32 tensor; a constant unless `values` is NULL.
int32_t sketch_floats(tarsia_graph *graph, tarsia_shape shape, const float *values);

// An int32 constant.
int32_t sketch_integers(tarsia_graph *graph, tarsia_shape shape, const int32_t *values);

// Returns the node.
int32_t sketch_node(tarsia_graph *graph, const char *operator_name, tarsia_id_list inputs,
                    int32_t output, struct attribute_set attributes);

// Adds a node with default attributes, and returns its new float32 output.
int32_t sketch_apply(tarsia_graph *graph, const char *operator_name, tarsia_id_list inputs);

tarsia_model *sketch_model(tarsia_graph *graph, tarsia_id_list inputs, tarsia_id_list outputs);

#endif
