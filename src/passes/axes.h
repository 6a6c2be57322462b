// The nodes that work in any order of axes, and how to tell one of another order.
#ifndef TARSIA_PASSES_AXES_H
#define TARSIA_PASSES_AXES_H

#include "passes/editor.h"

// The number of axes that the node works in if it is such a node, and otherwise 0.
int32_t free_rank(const tarsia_graph *graph, int32_t id);

// Whether this input of it holds elements, and not axes or amounts. It may have a lower rank and be
// broadcast.
bool is_data_input(const tarsia_graph *graph, int32_t node, size_t input);

// How its outputs are permuted if its inputs are. A reduction may drop axes.
struct permutation output_permutation(const tarsia_graph *graph, int32_t id,
                                      const struct permutation *permutation);

// Rewrites its axes and amounts for permuted inputs.
void permute_parameters(struct editor *editor, int32_t id, const struct permutation *permutation);

#endif
