#include "model/entry.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/allocation.h"
#include "model/package.h"
#include "model/recording.h"

static bool choose_signature(struct entry *entry) {
    const char *wanted = entry->arguments->signature;
    struct phrase names = {""};
    for (size_t index = 0; index < tarsia_model_signature_count(entry->model); index++) {
        const tarsia_signature *signature = tarsia_model_signature(entry->model, index);
        if (wanted == NULL ? signature->subgraph == 0 : strcmp(signature->name, wanted) == 0) {
            entry->signature = signature;
            entry->subgraph = signature->subgraph;
            return true;
        }
        phrase_append(&names, "%s'%s'", index == 0 ? "" : ", ", signature->name);
    }
    return wanted == NULL ||
           FAIL("%s: expected one of its signatures (%s), found '%s'", entry->arguments->model,
                names.text[0] == '\0' ? "it has none" : names.text, wanted);
}

// Reports that entry_find_input found nothing.
static bool refuse_name(const struct entry *entry, const char *name, size_t length) {
    return FAIL("%s: expected the name of an input (%s), found '%.*s'", entry->arguments->model,
                entry_inputs_phrase(entry).text, (int)length, name);
}

static bool apply_shape(struct entry *entry, const struct shape_argument *argument) {
    size_t index = 0;
    if (argument->name_length > 0) {
        index = entry_find_input(entry, argument->text, argument->name_length);
    } else if (entry->input_count != 1) {
        return FAIL("--shape: expected NAME=SHAPE for a model of %zu inputs (%s), found '%s'",
                    entry->input_count, entry_inputs_phrase(entry).text, argument->text);
    }
    if (index == NO_INPUT) {
        return refuse_name(entry, argument->text, argument->name_length);
    }
    if (entry_has_shape(entry, index)) {
        return FAIL("--shape: expected one shape for input '%s', found two",
                    entry_input(entry, index)->name);
    }
    entry_set_shape(entry, index, &argument->shape);
    return true;
}

bool entry_open(const struct arguments *arguments, struct entry *entry) {
    *entry = (struct entry){.arguments = arguments};
    if (!open_model(arguments, &entry->model) || !choose_signature(entry)) {
        return false;
    }
    entry->graph = tarsia_graph_subgraph(tarsia_model_graph(entry->model), entry->subgraph);
    entry->input_count = tarsia_graph_inputs(entry->graph).count;
    entry->shapes = allocate(entry->input_count, sizeof(*entry->shapes));
    if (arguments->keeps_tensors) {
        entry->kept_count = list_recorded_tensors(entry->graph, &entry->kept);
    }
    if (!forms_choose(&arguments->forms, entry->graph, entry->signature, &entry->forms)) {
        return false;
    }
    for (size_t index = 0; index < arguments->shape_count; index++) {
        if (!apply_shape(entry, &arguments->shapes[index])) {
            return false;
        }
    }
    return true;
}

void entry_close(struct entry *entry) {
    free(entry->shapes);
    free(entry->kept);
    forms_release(&entry->forms);
    tarsia_model_close(entry->model);
}

const tarsia_tensor *entry_input(const struct entry *entry, size_t index) {
    return &entry->forms.inputs[index].seen;
}

// An entry's inputs, or its outputs.
struct ports {
    const struct port_view *views;
    size_t count;
    const char *const *signature_names; // NULL without a signature
};

static size_t find_port(struct ports ports, const char *name, size_t length) {
    for (size_t index = 0; ports.signature_names != NULL && index < ports.count; index++) {
        if (is_spelled(ports.signature_names[index], name, length)) {
            return index;
        }
    }
    for (size_t index = 0; index < ports.count; index++) {
        if (is_spelled(ports.views[index].seen.name, name, length)) {
            return index;
        }
    }
    const bool is_number = length > 0 && strspn(name, "0123456789") == length;
    const unsigned long long number = strtoull(name, NULL, 10);
    return is_number && number < ports.count ? (size_t)number : SIZE_MAX;
}

size_t entry_find_input(const struct entry *entry, const char *name, size_t length) {
    const struct ports inputs = {entry->forms.inputs, entry->input_count,
                                 entry->signature == NULL ? NULL : entry->signature->input_names};
    return find_port(inputs, name, length);
}

size_t entry_find_output(const struct entry *entry, const char *name, size_t length) {
    const struct ports outputs = {entry->forms.outputs, tarsia_graph_outputs(entry->graph).count,
                                  entry->signature == NULL ? NULL : entry->signature->output_names};
    return find_port(outputs, name, length);
}

struct phrase entry_inputs_phrase(const struct entry *entry) {
    struct phrase phrase = {""};
    for (size_t index = 0; index < entry->input_count; index++) {
        const tarsia_tensor *input = entry_input(entry, index);
        const char *name =
            entry->signature == NULL ? input->name : entry->signature->input_names[index];
        phrase_append(&phrase, "%s'%s' %s %s", index == 0 ? "" : ", ", name,
                      tarsia_type_name(input->type),
                      shape_phrase(&input->shape, input->dynamic_axes).text);
    }
    return entry->input_count == 0 ? (struct phrase){"it has none"} : phrase;
}

// Names and paths may both hold '='. The path is what follows the first one that ends a name.
static size_t split_name(const struct entry *entry, const char *text, const char **path) {
    *path = text;
    for (const char *equals = strchr(text, '='); equals != NULL; equals = strchr(equals + 1, '=')) {
        const size_t index = entry_find_input(entry, text, (size_t)(equals - text));
        if (index != NO_INPUT) {
            *path = equals + 1;
            return index;
        }
    }
    return NO_INPUT;
}

bool entry_refuse_count(const struct entry *entry, size_t count) {
    return FAIL("%s: expected %zu input%s (%s), found %zu", entry->arguments->model,
                entry->input_count, plural(entry->input_count), entry_inputs_phrase(entry).text,
                count);
}

bool entry_check_inputs_given(const struct entry *entry) {
    return entry->arguments->input_count == entry->input_count ||
           FAIL("%s: expected %zu input%s (%s), found %zu; give each with -i FILE",
                entry->arguments->model, entry->input_count, plural(entry->input_count),
                entry_inputs_phrase(entry).text, entry->arguments->input_count);
}

bool entry_assign_files(const struct entry *entry, const char *const *texts, size_t count,
                        const char **paths) {
    return entry_assign_around(entry, texts, count, NULL, paths);
}

bool entry_assign_around(const struct entry *entry, const char *const *texts, size_t count,
                         const bool *is_reserved, const char **paths) {
    if (count > entry->input_count) {
        return entry_refuse_count(entry, count);
    }
    const char *path = NULL;
    for (size_t given = 0; given < count; given++) {
        const size_t index = split_name(entry, texts[given], &path);
        if (index != NO_INPUT && paths[index] != NULL) {
            return FAIL("expected one file for input '%s', found %s and %s",
                        entry_input(entry, index)->name, paths[index], path);
        }
        if (index != NO_INPUT) {
            paths[index] = path;
        } else if (strchr(path, '=') != NULL && access(path, F_OK) != 0) {
            return refuse_name(entry, path, strcspn(path, "="));
        }
    }
    size_t next = 0;
    for (size_t given = 0; given < count; given++) {
        if (split_name(entry, texts[given], &path) == NO_INPUT) {
            while (next < entry->input_count &&
                   (paths[next] != NULL || (is_reserved != NULL && is_reserved[next]))) {
                next++;
            }
            if (next == entry->input_count) {
                return FAIL(
                    "%s: expected an input that is free for %s, found none; give it as NAME=FILE",
                    entry->arguments->model, path);
            }
            paths[next] = path;
        }
    }
    return true;
}

tarsia_normalization entry_normalization(const struct entry *entry, size_t index) {
    tarsia_tensor_info info;
    tarsia_error error;
    if (tarsia_model_describe_input(entry->model, entry->subgraph, index, &info, &error) !=
        TARSIA_OK) {
        note("the model's normalisation is not used: %s", error.message);
        return (tarsia_normalization){0};
    }
    return info.normalization;
}

bool entry_has_shape(const struct entry *entry, size_t index) {
    for (size_t place = 0; place < entry->shape_count; place++) {
        if (entry->shapes[place].index == index) {
            return true;
        }
    }
    return false;
}

void entry_set_shape(struct entry *entry, size_t index, const tarsia_shape *shape) {
    entry->shapes[entry->shape_count++] = (tarsia_input_shape){.index = index, .shape = *shape};
}

tarsia_options entry_options(const struct entry *entry) {
    const struct arguments *arguments = entry->arguments;
    tarsia_options options = {
        .threads = arguments->threads,
        .backends = arguments->backends,
        .isa = arguments->isa,
        .signature = arguments->signature,
        .shapes = entry->shapes,
        .shape_count = entry->shape_count,
        .form = arguments->forms.all,
        .port_forms = entry->forms.named,
        .port_form_count = entry->forms.named_count,
        .kept_tensors = {entry->kept, entry->kept_count},
        .weight_file = arguments->tuning.weight_file,
        .unpacked_weights = arguments->tuning.unpacked_weights,
        .memory = arguments->tuning.memory,
        .arena_budget = arguments->tuning.arena_budget,
        .pool_limit = arguments->tuning.pool_limit,
        .fusion = arguments->tuning.fusion,
        .cache_bytes = arguments->tuning.cache_bytes,
    };
    apply_placement(&arguments->placement, &options);
    return options;
}
