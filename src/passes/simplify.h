// Graph rewrites that keep every integer result as it is, and every float one but for rounding.
#ifndef TARSIA_PASSES_SIMPLIFY_H
#define TARSIA_PASSES_SIMPLIFY_H

#include "graph/graph.h"

// Takes a verified graph whose nodes are all supported, and leaves it so.
tarsia_status graph_simplify(tarsia_graph *graph, bool folds_pads, struct region *temporary,
                             tarsia_error *error);

// Its last rewrite, which leaves the pads that it bypasses in the graph.
tarsia_status graph_fold_pads(tarsia_graph *graph, struct region *temporary, tarsia_error *error);

// Removes the nodes whose results nothing needs.
void graph_remove_dead_nodes(tarsia_graph *graph);

#endif
