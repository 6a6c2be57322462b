// Splits a graph among backends. docs/backends.md describes the method.
#ifndef TARSIA_SCHEDULE_PLACE_H
#define TARSIA_SCHEDULE_PLACE_H

#include "backends/backend.h"
#include "backends/plugin/plugin.h"
#include "schedule/costs.h"

enum {
    // The host's memory is place 0, and a backend's is 1 + its number.
    PLACE_COUNT = 1 + TARSIA_MAX_BACKENDS
};

// Either built in or a plug-in.
struct roster_entry {
    const char *name;
    const struct backend *built_in;
    struct plugin *plugin;
};

struct place_rule {
    const char *operator_name; // NULL for a rule about nodes
    int32_t first_node;
    int32_t last_node;
    uint8_t backend;
    bool is_silent; // it causes no notes
};

// What a session may place nodes on, and how it chooses. Its programs share it.
struct roster {
    struct region region; // holds this, too
    size_t user_count;
    tarsia_observer observer;
    // The listed ones come first, in order of preference; the rest are named only by rules.
    struct roster_entry backends[TARSIA_MAX_BACKENDS];
    size_t count;
    size_t listed_count;
    uint8_t host; // the first that is built in, which is always among the listed
    struct place_rule *rules;
    size_t rule_count;
    struct cost_table costs;
    bool has_costs;
};

// The plug-in that a node's `backend` or a tensor's `device` stands for, or NULL.
static inline struct plugin *roster_plugin(const struct roster *roster, uint8_t mark) {
    return mark == 0 ? NULL : roster->backends[mark - 1].plugin;
}

// The most preferred of a set that has a bit for each backend, and is not empty.
static inline size_t first_backend(unsigned set) {
    size_t backend = 0;
    while ((set >> backend & 1U) == 0) {
        backend++;
    }
    return backend;
}

struct place_request {
    tarsia_graph *graph; // simplified
    const struct roster *roster;
    tarsia_executor executor;
    bool takes_node_rules; // their numbers are this graph's
    struct region *temporary;
};

// Sets each node's backend, and adds what must stand between backends.
tarsia_status graph_place(const struct place_request *request, tarsia_error *error);

// Chooses each node's backend from its `options`, which are sets. The graph's order may then lie in
// the temporary region.
tarsia_status place_by_costs(const struct place_request *request, const uint8_t *options,
                             bool may_reorder, tarsia_error *error);

// Gives each node its inputs in the memory and layout of its backend.
tarsia_status insert_borders(const struct place_request *request, tarsia_error *error);

// Only placed graphs have these.
extern const struct operator_descriptor operator_upload;
extern const struct operator_descriptor operator_download;

#endif
