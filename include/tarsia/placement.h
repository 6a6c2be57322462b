// Which backend runs which node. docs/backends.md is the guide.
#ifndef TARSIA_PLACEMENT_H
#define TARSIA_PLACEMENT_H

#include "tarsia/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

// Built-in ones included.
#define TARSIA_MAX_BACKENDS 8

// A rule for nodes overrides one for their operator, and a later rule an earlier one of its kind. A
// node that the backend cannot run is placed as if the rule were not there. A reshape stays with
// its input, whatever the rules.
typedef struct tarsia_placement_rule {
    const char *backend;       // as in the options' list, though it need not be there
    const char *operator_name; // NULL for a rule about nodes
    int32_t first_node;        // in the graph of the options' signature
    int32_t last_node;         // inclusive
} tarsia_placement_rule;

// All zeros gives each node to the first of the options' backends that can run it.
typedef struct tarsia_placement {
    const tarsia_placement_rule *rules;
    size_t rule_count;
    // A file from tarsia_model_measure_costs. Nodes without a rule then go to whichever of the
    // options' backends ends the run soonest.
    const char *cost_file;
    // Each key is a plug-in's name, a dot and a key of its own, such as "opencl.precision".
    const tarsia_backend_setting *settings;
    size_t setting_count;
    // Backends that are linked into the program, which lists and rules can then name. The structs
    // are copied; their names and contexts must outlive the program or session.
    const tarsia_backend *custom_backends;
    size_t custom_backend_count;
    void *reserved[8]; // zero: room for later options
} tarsia_placement;

#ifdef __cplusplus
}
#endif

#endif
