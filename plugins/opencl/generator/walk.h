// A walk maps a position in one dense box to an index in another tensor, with a stride for each
// axis. It serves broadcasts, transposes, slices and reductions of any rank.
#ifndef TARSIA_OPENCL_WALK_H
#define TARSIA_OPENCL_WALK_H

#include "recipe.h"

// It starts zeroed.
struct walk {
    int32_t count;
    struct {
        int32_t extent;
        int64_t stride;
    } axes[2 * TARSIA_MAX_RANK]; // `tile` has two for each of a tensor's
};

// Appends an inner axis. Axes that need no arithmetic of their own are merged or left out.
void walk_add(struct walk *walk, int32_t extent, int64_t stride);

// Over the first `axes` axes of `output`, in an operand that is broadcast to it.
struct walk broadcast_walk(const tarsia_shape *operand, const tarsia_shape *output, int32_t axes);

// Defines the macro NAME(position).
void add_walk(struct recipe *recipe, const char *name, const struct walk *walk);

#endif
