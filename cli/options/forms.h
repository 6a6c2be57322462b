// The inputs and outputs as --layout and --float make the caller see them.
#ifndef TARSIA_CLI_FORMS_H
#define TARSIA_CLI_FORMS_H

#include "tarsia/program.h"

// One use of --layout or --float that names an input or output.
struct form_argument {
    const char *text;
    size_t name_length; // of the name at the start of `text`
    bool sets_float;    // or else the layout
    tarsia_layout layout;
};

struct form_options {
    tarsia_form all;
    struct form_argument *named;
    size_t named_count;
};

struct port_view {
    const tarsia_tensor *original; // as the model has it
    tarsia_tensor seen;
    tarsia_form form; // what makes the difference
};

struct forms {
    struct port_view *inputs;
    struct port_view *outputs;
    tarsia_port_form *named; // for tarsia_options
    size_t named_count;
};

// "nchw" or "image=nchw"
bool parse_layout(const char *option, const char *text, struct form_options *options);

// `signature` may be NULL. Release the forms even if this fails.
bool forms_choose(const struct form_options *options, const tarsia_graph *graph,
                  const tarsia_signature *signature, struct forms *forms);
void forms_release(struct forms *forms);

// A shape in the model's layout, in that of the form.
tarsia_shape shape_in_form(const tarsia_shape *shape, tarsia_form form);

// Writes data for the model's own tensor in the form, so that the model's conversion restores it.
void copy_in_form(const tarsia_tensor *original, const void *source, tarsia_form form, void *data);

#endif
