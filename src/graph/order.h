// Sorts a graph's nodes by their dependencies.
#ifndef TARSIA_GRAPH_ORDER_H
#define TARSIA_GRAPH_ORDER_H

#include "graph/graph.h"

// Sets graph->order, or fails naming a node on a cycle.
tarsia_status graph_sort(tarsia_graph *graph, struct region *temporary, tarsia_error *error);

#endif
