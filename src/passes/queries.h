// What several passes ask of a verified graph.
#ifndef TARSIA_PASSES_QUERIES_H
#define TARSIA_PASSES_QUERIES_H

#include "graph/graph.h"

// Whether it is planned ahead, and has one float32 output. It may have a fused activation.
bool is_plain_arithmetic(const tarsia_graph *graph, const struct graph_node *node);

// The plain arithmetic that makes a tensor other than an output, and could as well run in a
// reader's place. NULL if there is none.
const struct graph_node *find_movable_producer(const tarsia_graph *graph, int32_t id);

// The same, if the tensor has one reader. If it is kept, its producer stays and runs as well, so
// that keeping a tensor changes no result.
const struct graph_node *find_private_producer(const tarsia_graph *graph, int32_t id);

bool is_unclamped_sum_or_product(const struct graph_node *node);

// False unless the tensor is one known float32.
bool read_scalar(const tarsia_graph *graph, int32_t tensor, float *value);

// An entry of a verified, known list of integers; and of axes, counted from the first of `rank`.
int64_t read_integer(const tarsia_graph *graph, int32_t list, size_t index);
int32_t read_axis(const tarsia_graph *graph, int32_t list, int32_t index, int32_t rank);

bool graph_has_operator(const tarsia_graph *graph, const struct operator_descriptor *descriptor);

// A tensor's description without its flags and data, for one that a node is to write.
tarsia_tensor blank_copy(const tarsia_graph *graph, int32_t tensor);

#endif
