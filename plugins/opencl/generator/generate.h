// From a group to one kernel.
#ifndef TARSIA_OPENCL_GENERATE_H
#define TARSIA_OPENCL_GENERATE_H

#include "recipe.h"

// False if no kernel computes the group. Unless `source` is NULL, the kernel's whole text is
// appended to it; otherwise nothing is allocated.
bool generate(const struct target *target, const tarsia_backend_group *group, struct recipe *recipe,
              struct text *source);

// The name of the kernel function.
const char *body_name(enum body body);

// The backend's `supports`.
bool find_needs(const struct target *target, const tarsia_backend_group *group,
                tarsia_group_needs *needs);

#endif
