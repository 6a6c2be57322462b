// Adds views and transposes to a graph. The first failure sticks, after which nothing is changed.
#ifndef TARSIA_PASSES_EDITOR_H
#define TARSIA_PASSES_EDITOR_H

#include "passes/moves.h"

struct editor {
    tarsia_graph *graph;
    tarsia_status status;
    tarsia_error *error;
    bool has_changed;
};

// A tensor like another, but for its shape; and a constant of int32.
int32_t edit_tensor(struct editor *editor, int32_t like, tarsia_shape shape);
int32_t edit_constant(struct editor *editor, tarsia_shape shape, const int32_t *values);

// These make `output` from `input`, in place of any node that made it. They give `output`.
int32_t edit_reshape(struct editor *editor, int32_t input, int32_t output);
int32_t edit_transpose(struct editor *editor, int32_t input, const struct permutation *permutation,
                       int32_t output);

// Leaves each chain with at most one transpose, and lets readers share those that are equal.
void collapse_moves(struct editor *editor);

#endif
