// Checks a caller's options and turns their names into things.
#ifndef TARSIA_RUNTIME_OPTIONS_H
#define TARSIA_RUNTIME_OPTIONS_H

#include "runtime/roster.h"

struct settings {
    tarsia_options options; // without the names and shapes
    struct target target;
    struct backend_list backends;
    struct roster *roster; // or NULL
    tarsia_observer observer;
    size_t first_subgraph; // which the options' tensor numbers are for
    const tarsia_signature
        *first_signature; // which the names of their port forms are from, or NULL
};

// They still point to what the options do, until settings_keep copies that. Each program that
// is compiled with them shares their roster, so they may then be released.
tarsia_status settings_make(const tarsia_model *model, const tarsia_options *options,
                            struct settings *settings, tarsia_error *error);
void settings_release(const struct settings *settings);
tarsia_status settings_keep(struct settings *settings, struct region *region, tarsia_error *error);

tarsia_status settings_mark_kept(const struct settings *settings, tarsia_graph *graph,
                                 tarsia_error *error);

tarsia_status settings_convert_interface(const struct settings *settings, tarsia_graph *graph,
                                         struct region *temporary, tarsia_error *error);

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
