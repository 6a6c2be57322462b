// Counts the nodes of all of a model's subgraphs, by operator.
#ifndef TARSIA_CLI_CENSUS_H
#define TARSIA_CLI_CENSUS_H

#include "model/entry.h"

// The nodes of one operator that can be run, or those that cannot.
struct census_row {
    const char *name;
    const char *unsupported; // why the first of them cannot be run, or NULL
    size_t count;
    uint64_t macs; // in the entry's subgraph only
};

// By name, with the unsupported rows last. Release the rows with free.
struct census {
    struct census_row *rows;
    size_t count;
    size_t supported_count;
    uint64_t macs;
};

struct census take_census(const struct entry *entry);

#endif
