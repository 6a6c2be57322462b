// Puts the nodes of composite operators in place of their calls, so that gradients can pass.
#ifndef TARSIA_TRAIN_INLINING_H
#define TARSIA_TRAIN_INLINING_H

#include "train/tape.h"

// Whether a node of a verified graph is the call of a composite that gradients can pass.
bool call_is_inlined(const tarsia_graph *graph, const struct graph_node *node);

// Replaces each such call in the tape's graph, which is a clone of `model` that is yet to be
// verified.
tarsia_status inline_calls(const tarsia_graph *model, struct tape *tape);

#endif
