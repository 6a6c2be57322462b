#include "options/forms.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/allocation.h"
#include "common/elements.h"
#include "common/text.h"

enum {
    IMAGE_RANK = 4
};

// Axis n in NCHW is axis [n] in NHWC.
static const int32_t channels_first[IMAGE_RANK] = {0, 3, 1, 2};

bool parse_layout(const char *option, const char *text, struct form_options *options) {
    const char *equals = strrchr(text, '=');
    const char *word = equals == NULL ? text : equals + 1;
    const bool is_nchw = strcasecmp(word, "nchw") == 0;
    if (equals == text || (!is_nchw && strcasecmp(word, "nhwc") != 0)) {
        return FAIL("%s: expected nchw or nhwc, alone or after NAME=, found '%s'", option, text);
    }
    const tarsia_layout layout = is_nchw ? TARSIA_LAYOUT_NCHW : TARSIA_LAYOUT_NHWC;
    if (equals == NULL) {
        options->all.layout = layout;
    } else {
        options->named[options->named_count++] = (struct form_argument){
            .text = text, .name_length = (size_t)(equals - text), .layout = layout};
    }
    return true;
}

// ---- Views ----

tarsia_shape shape_in_form(const tarsia_shape *shape, tarsia_form form) {
    tarsia_shape result = *shape;
    for (int32_t axis = 0; axis < IMAGE_RANK && form.layout == TARSIA_LAYOUT_NCHW; axis++) {
        result.dimensions[axis] = shape->dimensions[channels_first[axis]];
    }
    return result;
}

static bool is_quantized(const tarsia_tensor *tensor) {
    const tarsia_type type = tensor->type;
    return (type == TARSIA_INT8 || type == TARSIA_UINT8 || type == TARSIA_INT16) &&
           tensor->quantization.count > 0 && tensor->quantization.scales[0] != 0;
}

// It takes as much of the form as applies, as tarsia_options says.
static struct port_view make_view(const tarsia_tensor *original, tarsia_form form) {
    const bool is_state = (original->flags & TARSIA_TENSOR_STATE) != 0;
    struct port_view view = {.original = original, .seen = *original};
    if (form.layout == TARSIA_LAYOUT_NCHW && original->shape.rank == IMAGE_RANK && !is_state) {
        view.form.layout = form.layout;
        view.seen.shape = shape_in_form(&original->shape, form);
        view.seen.dynamic_axes = 0;
        for (int32_t axis = 0; axis < IMAGE_RANK; axis++) {
            const int32_t source = channels_first[axis];
            view.seen.dynamic_axes |= (uint32_t)is_dynamic(original->dynamic_axes, source) << axis;
            if (original->quantization.axis == source) {
                view.seen.quantization.axis = axis;
            }
        }
    }
    if (form.as_float && is_quantized(original) && !is_state) {
        view.form.as_float = true;
        view.seen.type = TARSIA_FLOAT32;
        view.seen.quantization = (tarsia_quantization){0};
    }
    return view;
}

// ---- Matching names with inputs and outputs ----

// Each goes by its name in the signature, its tensor's name, and its place, such as "output1".
struct port_names {
    const char *alias;
    const char *tensor;
    struct phrase place;
};

static bool is_meant(const struct form_argument *argument, const struct port_names *names) {
    const char *const candidates[] = {names->alias, names->tensor, names->place.text};
    for (size_t index = 0; index < COUNT_OF(candidates); index++) {
        if (is_spelled(candidates[index], argument->text, argument->name_length)) {
            return true;
        }
    }
    return false;
}

struct chooser {
    const struct form_options *options;
    const tarsia_graph *graph;
    const tarsia_signature *signature;
    struct forms *forms;
    bool *is_used; // for each named argument
    struct phrase known_names;
};

static struct port_view choose_view(struct chooser *chooser, bool is_output, size_t index,
                                    const tarsia_tensor *tensor) {
    const tarsia_signature *signature = chooser->signature;
    struct port_names names = {tensor->name, tensor->name, {""}};
    if (signature != NULL) {
        names.alias = (is_output ? signature->output_names : signature->input_names)[index];
    }
    phrase_append(&names.place, "%s%zu", is_output ? "output" : "input", index);
    phrase_append(&chooser->known_names, "%s%s '%s'",
                  chooser->known_names.text[0] == '\0' ? "" : ", ", names.place.text, names.alias);

    tarsia_form form = make_view(tensor, chooser->options->all).form;
    bool is_named = false;
    for (size_t place = 0; place < chooser->options->named_count; place++) {
        const struct form_argument *argument = &chooser->options->named[place];
        if (is_meant(argument, &names)) {
            form.as_float |= argument->sets_float;
            form.layout = argument->sets_float ? form.layout : argument->layout;
            chooser->is_used[place] = true;
            is_named = true;
        }
    }
    if (is_named) {
        chooser->forms->named[chooser->forms->named_count++] =
            (tarsia_port_form){.is_output = is_output, .index = index, .form = form};
    }
    return make_view(tensor, form);
}

static struct port_view *choose_side(struct chooser *chooser, bool is_output, tarsia_id_list ends) {
    struct port_view *views = allocate(ends.count, sizeof(*views));
    for (size_t index = 0; index < ends.count; index++) {
        views[index] = choose_view(chooser, is_output, index,
                                   tarsia_graph_tensor(chooser->graph, ends.ids[index]));
    }
    return views;
}

bool forms_choose(const struct form_options *options, const tarsia_graph *graph,
                  const tarsia_signature *signature, struct forms *forms) {
    const tarsia_id_list inputs = tarsia_graph_inputs(graph);
    const tarsia_id_list outputs = tarsia_graph_outputs(graph);
    *forms = (struct forms){.named = allocate(inputs.count + outputs.count, sizeof(*forms->named))};
    struct chooser chooser = {
        options, graph, signature, forms, allocate(options->named_count, sizeof(bool)), {""}};
    forms->inputs = choose_side(&chooser, false, inputs);
    forms->outputs = choose_side(&chooser, true, outputs);
    bool done = true;
    for (size_t place = 0; done && place < options->named_count; place++) {
        const struct form_argument *argument = &options->named[place];
        done = chooser.is_used[place] ||
               FAIL("--%s: expected the name of an input or output (%s), found '%.*s'",
                    argument->sets_float ? "float" : "layout", chooser.known_names.text,
                    (int)argument->name_length, argument->text);
    }
    free(chooser.is_used);
    return done;
}

void forms_release(struct forms *forms) {
    free(forms->inputs);
    free(forms->outputs);
    free(forms->named);
}

// ---- Data ----

void copy_in_form(const tarsia_tensor *original, const void *source, tarsia_form form, void *data) {
    const int32_t *sizes = original->shape.dimensions;
    const size_t bytes = tarsia_type_bytes(original->type);
    const bool is_planar = form.layout == TARSIA_LAYOUT_NCHW;
    const size_t channels = is_planar ? (size_t)sizes[3] : 1;
    const size_t pixels = is_planar ? (size_t)sizes[1] * (size_t)sizes[2] : 1;
    const size_t count = tarsia_shape_elements(&original->shape);
    for (size_t index = 0; index < count; index++) {
        const size_t pixel = index / channels;
        const size_t place =
            (pixel / pixels * channels + index % channels) * pixels + pixel % pixels;
        if (form.as_float) {
            ((float *)data)[place] = (float)element_real(original, source, index);
        } else {
            memcpy((char *)data + place * bytes, (const char *)source + index * bytes, bytes);
        }
    }
}
