// Goes before each file of descriptors in a build that leaves operators out. Those of
// operators_chosen.c then take their place, and the linker drops the kernels.
#ifndef TARSIA_OPS_WEAK_H
#define TARSIA_OPS_WEAK_H

#include "graph/operator.h"

#define OPERATOR(name)                                                                             \
    extern const struct operator_descriptor operator_##name __attribute__((weak));
#include "ops/list.h"
#undef OPERATOR

#endif
