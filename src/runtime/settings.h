// The options that a program keeps, so that its session can plan again.
#ifndef TARSIA_RUNTIME_SETTINGS_H
#define TARSIA_RUNTIME_SETTINGS_H

#include "runtime/options.h"
#include "runtime/roster.h"

struct settings {
    tarsia_options options; // without the names and shapes
    struct target target;
    struct backend_list backends;
    struct roster *roster; // or NULL
    tarsia_observer observer;
    // The options' tensor numbers are for this subgraph, and the names of their port forms are from
    // this signature, which may be NULL.
    size_t first_subgraph;
    const tarsia_signature *first_signature;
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

#endif
