// Checks a caller's options and turns their names into things.
#ifndef TARSIA_RUNTIME_OPTIONS_H
#define TARSIA_RUNTIME_OPTIONS_H

#include "backends/backend.h"
#include "runtime/model.h"

tarsia_status options_target(const tarsia_model *model, const tarsia_options *options,
                             struct target *target, tarsia_error *error);

tarsia_status options_check_choices(const tarsia_options *options, tarsia_error *error);

// The named signature; without a name, one of subgraph 0, or NULL if it has none.
tarsia_status options_signature(const tarsia_model *model, const char *name,
                                const tarsia_signature **signature, tarsia_error *error);

// In these two, `signature` may be NULL.
tarsia_status options_find_input(const tarsia_input_shape *request,
                                 const tarsia_signature *signature, const tarsia_graph *graph,
                                 size_t *found, tarsia_error *error);
tarsia_status options_set_shapes(const tarsia_input_shape *shapes, size_t count,
                                 const tarsia_signature *signature, bool are_free,
                                 tarsia_graph *graph, tarsia_error *error);

#endif
