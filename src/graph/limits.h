// The most that a graph may have, whatever it is read from. docs/limits.md lists all limits.
#ifndef TARSIA_GRAPH_LIMITS_H
#define TARSIA_GRAPH_LIMITS_H

#include "tarsia/base.h"

enum {
    MOST_SUBGRAPHS = 1 << 20,
    // In each subgraph:
    MOST_GRAPH_NODES = 1 << 22,
    MOST_GRAPH_TENSORS = 1 << 24,
    // In any one list of inputs or outputs, a node's or a subgraph's.
    MOST_LISTED_TENSORS = 1 << 20,
    // Converters join the names of all that they fuse, which makes some thousands of bytes.
    MOST_TENSOR_NAME_BYTES = 1 << 20,
};

// Fails with TARSIA_UNSUPPORTED if `count` is above `most`. `things` is a plural.
tarsia_status check_limit(size_t count, size_t most, const char *things, tarsia_error *error);

#endif
