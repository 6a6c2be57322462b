// Removes the transposes that a model of another layout has around each of our operators. Only the
// order of a reduction's terms can change.
#ifndef TARSIA_PASSES_PERMUTATIONS_H
#define TARSIA_PASSES_PERMUTATIONS_H

#include "graph/graph.h"

// Takes a verified graph and leaves it so, with nodes to fold or remove if `has_changed`. One with
// ordering edges stays as it is, since new nodes would lack them.
tarsia_status graph_cancel_permutations(tarsia_graph *graph, struct region *temporary,
                                        bool *has_changed, tarsia_error *error);

#endif
