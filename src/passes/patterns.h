// Finds operators that converters have spelled out, and puts them in place of each formula's
// last node. Results change only by rounding. What is left unread is for the caller to remove.
//
// Converters order the same arithmetic in many ways, so there are no lists of node sequences. Each
// pass goes through the graph once and works out what every tensor is in terms of an earlier one.
#ifndef TARSIA_PASSES_PATTERNS_H
#define TARSIA_PASSES_PATTERNS_H

#include "graph/graph.h"

// Layer and RMS normalisation, and softmax.
tarsia_status graph_find_norms(tarsia_graph *graph, struct region *temporary, tarsia_error *error);

// GELU in its forms with erf and with tanh.
tarsia_status graph_find_gelus(tarsia_graph *graph, struct region *temporary, tarsia_error *error);

// x * logistic(x).
tarsia_status graph_find_swishes(tarsia_graph *graph, tarsia_error *error);

// Makes a relu or relu6 the activation of the layer, sum or product before it.
tarsia_status graph_fold_activations(tarsia_graph *graph, tarsia_error *error);

// Element-wise operators on bytes that follow each other, or have a constant operand.
tarsia_status graph_find_tables(tarsia_graph *graph, tarsia_error *error);

// Lets a batch_matmul read its input as it is before a transpose of the last two axes.
void graph_fold_transposes(tarsia_graph *graph);

// Scaled dot-product attention in float32, from 16 queries.
tarsia_status graph_find_attention(tarsia_graph *graph, struct region *temporary,
                                   tarsia_error *error);

// ---- For those ----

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

#endif
