// Runs an element-wise microkernel over a window, with broadcasting.
#ifndef TARSIA_BACKENDS_CPU_ELEMENTWISE_H
#define TARSIA_BACKENDS_CPU_ELEMENTWISE_H

#include "backends/cpu/cpu.h"
#include "ops/elementwise.h"

struct element_kernel {
    const char *name;
    element_function *function;
    struct element_parameters parameters;
    uint64_t cycles_per_vector;
};

// Takes every node of up to MOST_RULE_INPUTS inputs, however they broadcast.
tarsia_status prepare_elementwise(const struct cpu_request *request,
                                  const struct element_kernel *element, struct kernel *kernel,
                                  tarsia_error *error);

#endif
