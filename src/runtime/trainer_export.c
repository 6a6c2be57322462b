// Writes the trained model.
#include "base/error.h"
#include "formats/export/export.h"
#include "runtime/trainer_files.h"

static const float *learned_values(const void *trainer, int32_t tensor) {
    return trainer_state(trainer, tensor);
}

static tarsia_status export_trainer(const tarsia_trainer *trainer,
                                    const tarsia_export_options *options,
                                    tarsia_write_function write, void *context,
                                    tarsia_error *error) {
    const tarsia_model *model = trainer->source;
    TRY(model_require_file(model, error));
    const struct mapped_file *mapping = trainer_source_mapping(trainer);
    const struct export_request request = {
        .file = {model->bytes, model->size},
        .mapping = mapping,
        .original = tarsia_graph_subgraph(model->graph, trainer->trainee.graph->number),
        .graph = trainer->trainee.graph,
        .output = trainer->options.output != TARSIA_ALL_OUTPUTS ? trainer->options.output : 0,
        .learned_values = learned_values,
        .owner = trainer,
        .options = options != NULL ? *options : (tarsia_export_options){0},
        .training = &trainer->options,
    };
    struct region temporary = region_make(session_allocator(trainer->session));
    const tarsia_status status = export_model(&request, &temporary, write, context, error);
    region_release(&temporary);
    platform_evict(mapping, mapping->bytes, mapping->size);
    return status;
}

tarsia_status tarsia_trainer_export(const tarsia_trainer *trainer,
                                    const tarsia_export_options *options,
                                    tarsia_write_function write, void *context,
                                    tarsia_error *error) {
    TRY(trainer_require_memory(trainer, error));
    REQUIRE_ARGUMENT(write, error);
    if (options != NULL && options->label_count != 0 && trainer->trainee.outputs.count > 1) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected one trained output for the labels, found %zu",
                    trainer->trainee.outputs.count);
    }
    TRY(trainer_require_finite(trainer, false, error));
    const tarsia_status status = export_trainer(trainer, options, write, context, error);
    if (status != TARSIA_OK && status != TARSIA_SYSTEM_ERROR) {
        model_add_context(trainer->source, error);
    }
    return status;
}
