// Dynamic fusion. Every kernel hands its results to one generated function,
//
//     void store(PARAMETERS, float4 root, int row, int column, int count)
//
// which applies the group's element-wise nodes and writes the last one's value. Virtual tensors are
// its local variables.
#ifndef TARSIA_OPENCL_STORE_H
#define TARSIA_OPENCL_STORE_H

#include "recipe.h"

// For a group with no root: how many of the last axes can be taken as one, because every operand
// either has all of them or is broadcast along all.
int32_t mergeable_axes(const tarsia_backend_group *group);

// After the root has settled the output's form.
void add_store(struct recipe *recipe, const tarsia_backend_group *group);

#endif
