// Turns onert's settings into Tarsia's options.
#ifndef TARSIA_NNFW_REQUEST_H
#define TARSIA_NNFW_REQUEST_H

#include "placement.h"
#include "session.h"

enum request_kind {
    REQUEST_INFERENCE,
    REQUEST_TRAINING,
};

// Options, with all that they point to, so it must not be moved.
struct request {
    tarsia_options options;
    struct placement placement;
    tarsia_observer observer;
    tarsia_input_shape *shapes;
    tarsia_port_form *forms; // room for every port, but none is listed
    char *cost_file;
};

// For the entry that calls refer to. The request must be released even after a failure.
NNFW_STATUS request_make(nnfw_session *session, enum request_kind kind, struct request *request);

// Measures and places by costs, if the settings say so. Where that fails, the list's order decides.
void request_add_costs(nnfw_session *session, struct request *request);

void request_release(struct request *request);

// The shape of each input, in memory from malloc; NULL if there is none.
tarsia_input_shape *request_list_shapes(const struct entry *entry);

#endif
