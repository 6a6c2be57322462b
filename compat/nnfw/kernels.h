// The caller's custom operators.
#ifndef TARSIA_NNFW_KERNELS_H
#define TARSIA_NNFW_KERNELS_H

#include "exported.h"

struct kernel {
    struct kernel *next;
    nnfw_custom_eval evaluate;
    char name[];
};

struct kernels {
    struct kernel *first;
    size_t count;
};

// Gives the session a model that has the kernels that its file needs. Tarsia takes them when it
// opens a model, and with their numbers of operands, so this opens it a second time.
NNFW_STATUS kernels_bind(nnfw_session *session);

void kernels_release(struct kernels *kernels);

#endif
