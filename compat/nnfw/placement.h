// Turns onert's choice of backends into Tarsia's.
#ifndef TARSIA_NNFW_PLACEMENT_H
#define TARSIA_NNFW_PLACEMENT_H

#include "exported.h"
#include "tarsia/placement.h"

struct placement {
    char backends[sizeof("reference,opencl,cpu")];
    tarsia_placement options;
    tarsia_placement_rule *rules;
    size_t rule_capacity;
};

// `placement` comes in as zeros, and must be released even after a failure.
NNFW_STATUS placement_make(nnfw_session *session, bool places_nodes, struct placement *placement);

void placement_release(struct placement *placement);

#endif
