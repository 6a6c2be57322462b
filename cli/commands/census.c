#include "commands/census.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"

// 0 for nodes that share a row.
static int compare_kinds(const struct census_row *one, const struct census_row *other) {
    const int order = (one->unsupported != NULL) - (other->unsupported != NULL);
    return order != 0 ? order : strcmp(one->name, other->name);
}

// Before merging, `count` holds the node's place in the model, so that the first reason is kept.
static int compare_nodes(const void *first, const void *second) {
    const struct census_row *one = first;
    const struct census_row *other = second;
    const int order = compare_kinds(one, other);
    return order != 0 ? order : (one->count > other->count) - (one->count < other->count);
}

static struct census_row *list_nodes(const struct entry *entry, size_t *count) {
    const tarsia_graph *root = tarsia_model_graph(entry->model);
    size_t total = 0;
    for (size_t index = 0; index < tarsia_graph_subgraph_count(root); index++) {
        total += tarsia_graph_node_count(tarsia_graph_subgraph(root, index));
    }
    struct census_row *rows = allocate(total, sizeof(*rows));
    *count = 0;
    for (size_t index = 0; index < tarsia_graph_subgraph_count(root); index++) {
        const tarsia_graph *graph = tarsia_graph_subgraph(root, index);
        for (int32_t node = 0; (size_t)node < tarsia_graph_node_count(graph); node++, ++*count) {
            rows[*count] = (struct census_row){
                .name = tarsia_graph_node(graph, node)->operator_name,
                .unsupported = tarsia_graph_node_unsupported(graph, node),
                .count = *count,
                .macs = index == entry->subgraph ? tarsia_graph_node_macs(graph, node) : 0,
            };
        }
    }
    return rows;
}

struct census take_census(const struct entry *entry) {
    size_t node_count = 0;
    struct census census = {.rows = list_nodes(entry, &node_count)};
    qsort(census.rows, node_count, sizeof(*census.rows), compare_nodes);
    for (size_t index = 0; index < node_count; index++) {
        const struct census_row node = census.rows[index];
        if (census.count == 0 || compare_kinds(&census.rows[census.count - 1], &node) != 0) {
            census.rows[census.count++] = (struct census_row){node.name, node.unsupported, 0, 0};
            census.supported_count += node.unsupported == NULL;
        }
        census.rows[census.count - 1].count++;
        census.rows[census.count - 1].macs += node.macs;
        census.macs += node.macs;
    }
    return census;
}
