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

#endif
