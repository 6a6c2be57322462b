// Which operators this build has. All of them, unless cmake/operators.cmake has chosen some.
//
// One that is left out keeps a descriptor with only its name, so that tables and passes can mention
// it. No node is made of it. A pass or table asks HAS_OPERATOR, which is a constant, so that the
// linker can drop the code that serves only that operator.
#ifndef TARSIA_OPS_CHOSEN_H
#define TARSIA_OPS_CHOSEN_H

#include "graph/operator.h"

#if defined(TARSIA_CHOSEN_OPERATORS)

#include TARSIA_CHOSEN_OPERATORS
#define HAS_OPERATOR(name) HAS_OPERATOR_##name

// Why the operator cannot be used; NULL if the build has it.
const char *operator_absence(const struct operator_descriptor *descriptor);

#else

#define HAS_OPERATOR(name) 1

static inline const char *operator_absence(const struct operator_descriptor *descriptor) {
    (void)descriptor;
    return NULL;
}

#endif

// A build has all of the operators for training, or none.
#define HAS_TRAINING_OPERATORS HAS_OPERATOR(sgd)

#endif
