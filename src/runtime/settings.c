#include "runtime/settings.h"

#include <string.h>

#include "backends/default.h"
#include "base/error.h"
#include "passes/interface.h"

static const char *backend_names(const tarsia_model *model, const tarsia_options *options) {
    const char *names = options->backends != NULL ? options->backends : model->package.backends;
    return names != NULL ? names : default_backend->name;
}

tarsia_status settings_make(const tarsia_model *model, const tarsia_options *options,
                            struct settings *settings, tarsia_error *error) {
    *settings = (struct settings){.options = *options};
    TRY(options_target(model, options, &settings->target, error));
    TRY(options_check_choices(options, error));
    if (options->kept_tensors.count != 0) {
        REQUIRE_ARGUMENT(options->kept_tensors.ids, error);
    }
    if (options->port_form_count != 0) {
        REQUIRE_ARGUMENT(options->port_forms, error);
    }
    TRY(options_signature(model, options->signature, &settings->first_signature, error));
    if (settings->first_signature != NULL) {
        settings->first_subgraph = settings->first_signature->subgraph;
    }
    if (options->observer != NULL) {
        settings->observer = *options->observer;
        settings->options.profile |= options->observer->step != NULL;
    }
    settings->options.backends = NULL;
    settings->options.isa = NULL;
    settings->options.weight_file = NULL;
    settings->options.signature = NULL;
    settings->options.shapes = NULL;
    settings->options.shape_count = 0;
    settings->options.placement = NULL;
    settings->options.observer = NULL;
    const struct roster_request request = {model, settings->first_subgraph,
                                           backend_names(model, options), options->placement,
                                           settings->observer};
    return roster_make(&request, &settings->backends, &settings->roster, error);
}

void settings_release(const struct settings *settings) {
    roster_release(settings->roster);
}

static bool keep_port_forms(tarsia_options *options, struct region *region) {
    tarsia_port_form *ports =
        region_copy(region, options->port_forms, options->port_form_count, sizeof(*ports));
    for (size_t index = 0; ports != NULL && index < options->port_form_count; index++) {
        const char *name = ports[index].name;
        ports[index].name = name != NULL ? region_copy_text(region, name, strlen(name)) : NULL;
        if (name != NULL && ports[index].name == NULL) {
            return false;
        }
    }
    options->port_forms = ports;
    return ports != NULL;
}

tarsia_status settings_keep(struct settings *settings, struct region *region, tarsia_error *error) {
    tarsia_id_list *kept = &settings->options.kept_tensors;
    kept->ids = region_copy(region, kept->ids, kept->count, sizeof(int32_t));
    const bool is_kept = kept->ids != NULL && keep_port_forms(&settings->options, region);
    return is_kept ? TARSIA_OK : FAIL_OUT_OF_MEMORY(error);
}

tarsia_status settings_mark_kept(const struct settings *settings, tarsia_graph *graph,
                                 tarsia_error *error) {
    const tarsia_id_list kept = settings->options.kept_tensors;
    if (graph->number != settings->first_subgraph) {
        return TARSIA_OK;
    }
    tarsia_error cause;
    if (graph_check_tensor_list(graph, kept, "kept tensor", false, &cause) != TARSIA_OK) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "%s", cause.message);
    }
    for (size_t index = 0; index < kept.count; index++) {
        graph->tensors[kept.ids[index]].is_kept = true;
    }
    return TARSIA_OK;
}

tarsia_status settings_convert_interface(const struct settings *settings, tarsia_graph *graph,
                                         struct region *temporary, tarsia_error *error) {
    const tarsia_options *options = &settings->options;
    const struct interface_request request = {
        .form = options->form,
        .ports = options->port_forms,
        .port_count = graph->number == settings->first_subgraph ? options->port_form_count : 0,
        .signature = settings->first_signature,
    };
    return graph_convert_interface(graph, &request, temporary, error);
}
