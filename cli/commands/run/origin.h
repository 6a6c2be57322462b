// Traces a tensor's values back to the operator that computed them.
#ifndef TARSIA_CLI_ORIGIN_H
#define TARSIA_CLI_ORIGIN_H

#include "tarsia/graph.h"

struct origin {
    const char *operator_name; // "" for an input or a constant
    int32_t node;
    int32_t tensor; // the node's output
};

// Passes the operators that change only a type or a shape.
struct origin find_origin(const tarsia_graph *graph, int32_t tensor);

// These two also pass those that move values about, and follow the first of several inputs.
bool comes_from(const tarsia_graph *graph, int32_t tensor, const char *operator_name);
bool comes_from_convolution(const tarsia_graph *graph, int32_t tensor);

// What a concatenation made the tensor of; none if it has another origin.
tarsia_id_list find_pieces(const tarsia_graph *graph, int32_t tensor);

// 0 if the node has none of that name.
int32_t integer_attribute(const tarsia_graph *graph, int32_t node, const char *name);

#endif
