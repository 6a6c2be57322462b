// Measured times of operators and transfers on each backend, and what lies between them.
#ifndef TARSIA_SCHEDULE_COSTS_H
#define TARSIA_SCHEDULE_COSTS_H

#include "graph/graph.h"

struct cost_point {
    double size;
    double nanoseconds;
};

struct cost_key {
    const char *backend;
    const char *operator_name; // or "upload", or "download"
    const char *type;
};

struct cost_series {
    struct cost_key key;
    struct cost_point *points; // at least one, by rising size
    size_t count;
    size_t capacity;
};

struct cost_table {
    struct cost_series *series;
    size_t count;
    size_t capacity;
};

// The key has the type of the node's first input.
struct cost_key node_cost_key(const char *backend, const tarsia_graph *graph, int32_t node);

// Its multiply-accumulates and the bytes of its operands, added up. A transfer's size is its bytes.
double node_cost_size(const tarsia_graph *graph, int32_t node);

// Replaces any point of the same size. It copies the key's strings.
tarsia_status costs_record(struct cost_table *table, struct cost_key key, struct cost_point point,
                           struct region *region, tarsia_error *error);

// Linear between two points, level below the first, and in proportion above the last. Negative if
// the table has no such key.
double costs_estimate(const struct cost_table *table, struct cost_key key, double size);

#endif
