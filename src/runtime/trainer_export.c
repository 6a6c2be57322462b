// Writes the trained model.
#include <string.h>

#include "base/error.h"
#include "formats/onnx/export/export.h"
#include "formats/tflite/export/export.h"
#include "runtime/trainer_files.h"

static const float *learned_values(const void *trainer, int32_t tensor) {
    return trainer_state(trainer, tensor);
}

static bool is_onnx(const char *format) {
    return strcmp(format, "onnx") == 0;
}

// The path is needed only for external data that no node reads, and may have been cut short.
static struct onnx_source onnx_source_of(const tarsia_model *model) {
    const size_t length = strlen(model->path);
    const char *path = length != 0 && length + 1 < sizeof(model->path) ? model->path : NULL;
    return (struct onnx_source){{model->bytes, model->size, path}, model->data_files, model->graph};
}

tarsia_status trainer_find_open_inputs(tarsia_trainer *trainer, tarsia_error *error) {
    if (!is_onnx(trainer->source->format)) {
        return TARSIA_OK;
    }
    const struct onnx_source source = onnx_source_of(trainer->source);
    uint8_t *inputs =
        region_allocate(graph_region(trainer->trainee.graph), source.graph->node_count, 1);
    trainer->trainee.open_inputs = inputs;
    return inputs != NULL ? onnx_find_open_inputs(&source, inputs, error)
                          : FAIL_OUT_OF_MEMORY(error);
}

static tarsia_status check_format(const tarsia_model *model, const char *format,
                                  tarsia_error *error) {
    const bool is_from_onnx = is_onnx(model->format);
    TRY(is_from_onnx ? TARSIA_OK : model_require_file(model, error));
    if (format != NULL && is_onnx(format) != is_from_onnx) {
        return FAIL(
            error, TARSIA_UNSUPPORTED,
            "expected the format %s, found '%.200s'; Tarsia does not convert to or from ONNX",
            is_from_onnx ? "onnx" : "tflite or circle", format);
    }
    return TARSIA_OK;
}

static tarsia_status export_trainer(const tarsia_trainer *trainer,
                                    const tarsia_export_options *options,
                                    tarsia_write_function write, void *context,
                                    tarsia_error *error) {
    const tarsia_model *model = trainer->source;
    TRY(check_format(model, options != NULL ? options->format : NULL, error));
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
    const struct onnx_source source = onnx_source_of(model);
    const tarsia_status status =
        is_onnx(model->format)
            ? onnx_export(&source, &request, trainer->trainee.replaced_layer, write, context, error)
            : export_model(&request, &temporary, write, context, error);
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
