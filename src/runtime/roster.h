// Opens the backends that options name, and keeps their rules and costs for a session's programs.
#ifndef TARSIA_RUNTIME_ROSTER_H
#define TARSIA_RUNTIME_ROSTER_H

#include "runtime/model.h"
#include "schedule/place.h"

enum {
    BUILT_IN_COUNT = 2
};

// What runs the nodes that are not placed: all of them, if there is no roster.
struct backend_list {
    const struct backend *backends[BUILT_IN_COUNT]; // it ends with the reference backend
};

struct roster_request {
    const tarsia_model *model;
    size_t subgraph;                   // which the rules' nodes are of
    const char *names;                 // comma-separated
    const tarsia_placement *placement; // may be NULL
    tarsia_observer observer;
};

// `*roster` is NULL if the built-in backends' order says it all. Otherwise it has one user.
tarsia_status roster_make(const struct roster_request *request, struct backend_list *list,
                          struct roster **roster, tarsia_error *error);

// Both accept NULL. The last user's release closes the devices.
void roster_retain(struct roster *roster);
void roster_release(struct roster *roster);

#endif
