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

// Whether the group is a lone reshape, or the like, of a tensor that the device can store.
bool is_view(const tarsia_backend_group *group);

#endif
