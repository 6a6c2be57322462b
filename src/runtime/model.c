#include "runtime/model.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/block_allocator.h"
#include "base/error.h"
#include "base/limiter.h"
#include "formats/custom.h"
#include "graph/control.h"

tarsia_status tarsia_model_from_graph(tarsia_graph *graph, tarsia_model **model,
                                      tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    *model = NULL;
    REQUIRE_ARGUMENT(graph, error);
    if (graph != graph->family->subgraphs[0]) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a root graph, found a subgraph");
    }
    TRY(tarsia_graph_verify(graph, error));
    TRY(graph_lay_out_state(graph, error));
    tarsia_model *created = region_allocate(graph_region(graph), 1, sizeof(*created));
    if (created == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    created->graph = graph;
    created->format = "graph";
    created->host_isas = cpu_detect_isas();
    weight_cache_create(&created->weights, &graph_region(graph)->allocator);
    *model = created;
    return TARSIA_OK;
}

// These two leave the graph to the caller if they fail.
static tarsia_status read_package(const struct model_source *source,
                                  const tarsia_model_options *options, tarsia_graph *graph,
                                  tarsia_model **model, tarsia_error *error) {
    struct package package = {0};
    tarsia_status status = package_read(source, options, graph, &package, error);
    if (status == TARSIA_OK) {
        status = tarsia_model_from_graph(graph, model, error);
    }
    if (status != TARSIA_OK) {
        package_close(&package);
        return status;
    }
    (*model)->format = "nnpackage";
    (*model)->package = package;
    if (package.sole_model != NULL) {
        (*model)->bytes = package.sole_model->bytes;
        (*model)->size = package.sole_model->description.bytes;
    }
    return TARSIA_OK;
}

static tarsia_status read_file(const struct model_file *file, const tarsia_model_options *options,
                               tarsia_graph *graph, tarsia_model **model, tarsia_error *error) {
    const char *format = NULL;
    struct data_file *data_files = NULL;
    TRY(custom_add_all(graph, options, error));
    tarsia_status status = format_read(file, graph, &format, &data_files, error);
    if (status == TARSIA_OK) {
        status = tarsia_model_from_graph(graph, model, error);
    }
    if (status != TARSIA_OK) {
        data_files_close(data_files);
        return status;
    }
    (*model)->format = format;
    (*model)->bytes = file->bytes;
    (*model)->size = file->size;
    (*model)->data_files = data_files;
    for (const struct data_file *data = data_files; data != NULL; data = data->next) {
        graph->family->file_bytes = saturating_add(graph->family->file_bytes, data->mapping.size);
    }
    return TARSIA_OK;
}

// `path` is that of the source's file, or NULL.
static tarsia_status open_source(const struct model_source *source, const char *path,
                                 const tarsia_model_options *options, tarsia_model **model,
                                 tarsia_error *error) {
    static const tarsia_model_options defaults = {0};
    options = options != NULL ? options : &defaults;
    tarsia_allocator allocator;
    TRY(limiter_create(options->allocator, options->memory_limit, &allocator, error));
    tarsia_graph *graph = NULL;
    tarsia_status status = tarsia_graph_create(&allocator, &graph, error);
    if (status == TARSIA_OK) {
        const struct model_file file = {source->bytes, source->size, path};
        status = source_is_package(source) ? read_package(source, options, graph, model, error)
                                           : read_file(&file, options, graph, model, error);
    }
    if (status != TARSIA_OK) {
        tarsia_graph_destroy(graph);
        allocator_add_context(&allocator, error);
        limiter_leave(&allocator);
        return status;
    }
    (*model)->is_opened = true;
    return TARSIA_OK;
}

tarsia_status tarsia_model_open_buffer(const void *bytes, size_t size,
                                       const tarsia_model_options *options, tarsia_model **model,
                                       tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    *model = NULL;
    if (size != 0) {
        REQUIRE_ARGUMENT(bytes, error);
    }
    return open_source(&(struct model_source){.bytes = bytes, .size = size}, NULL, options, model,
                       error);
}

// Reading an ONNX file has copied what it touched of the weights.
static void evict_files(const tarsia_model *model) {
    platform_evict(&model->file, model->file.bytes, model->file.size);
    for (const struct data_file *file = model->data_files; file != NULL; file = file->next) {
        platform_evict(&file->mapping, file->mapping.bytes, file->mapping.size);
    }
}

static tarsia_status open_file(const char *path, const tarsia_model_options *options,
                               tarsia_model **model, tarsia_error *error) {
    if (platform_is_folder(path)) {
        return open_source(&(struct model_source){.folder = path}, NULL, options, model, error);
    }
    struct mapped_file file;
    struct file_marks marks = {0};
    TRY(platform_map_marked(path, &file, &marks, error));
    const tarsia_status status =
        open_source(&(struct model_source){.bytes = file.bytes, .size = file.size}, path, options,
                    model, error);
    // Nothing is borrowed from a zip.
    if (status != TARSIA_OK || (*model)->package.file_count != 0) {
        platform_unmap_file(&file);
        return status;
    }
    (*model)->file = file;
    (*model)->file_identity = marks.identity;
    if (!format_is_flatbuffer(file.bytes, file.size)) {
        evict_files(*model);
    }
    return TARSIA_OK;
}

tarsia_status tarsia_model_open_file(const char *path, const tarsia_model_options *options,
                                     tarsia_model **model, tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    *model = NULL;
    REQUIRE_ARGUMENT(path, error);
    const tarsia_status status = open_file(path, options, model, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", path);
        return status;
    }
    memcpy((*model)->path, path, min_size(strlen(path), MODEL_PATH_CAPACITY - 1));
    return TARSIA_OK;
}

void tarsia_model_close(tarsia_model *model) {
    if (model == NULL) {
        return;
    }
    weight_cache_destroy(&model->weights);
    platform_unmap_file(&model->file);
    package_close(&model->package);
    data_files_close(model->data_files);
    if (model->is_opened) {
        limiter_leave(&graph_region(model->graph)->allocator);
    }
    tarsia_graph_destroy(model->graph);
}

void model_evict(const tarsia_model *model, const tarsia_tensor *constant) {
    platform_evict(&model->file, constant->data, constant->data_bytes);
    for (size_t index = 0; index < model->package.file_count; index++) {
        platform_evict(&model->package.files[index].mapping, constant->data, constant->data_bytes);
    }
    for (const struct data_file *file = model->data_files; file != NULL; file = file->next) {
        platform_evict(&file->mapping, constant->data, constant->data_bytes);
    }
}

void model_add_context(const tarsia_model *model, tarsia_error *error) {
    allocator_add_context(&graph_region(model->graph)->allocator, error);
    if (model->path[0] != '\0') {
        error_add_context(error, "%s", model->path);
    }
}

const tarsia_graph *tarsia_model_graph(const tarsia_model *model) {
    return model->graph;
}

const char *tarsia_model_format(const tarsia_model *model) {
    return model->format;
}

const void *tarsia_model_bytes(const tarsia_model *model, size_t *size) {
    if (size != NULL) {
        *size = model->size;
    }
    return model->bytes;
}

const char *tarsia_model_data_file(const tarsia_model *model, size_t index, const void **bytes,
                                   size_t *size) {
    const struct data_file *file = model->data_files;
    for (; file != NULL && index != 0; index--) {
        file = file->next;
    }
    if (bytes != NULL) {
        *bytes = file != NULL ? file->mapping.bytes : NULL;
    }
    if (size != NULL) {
        *size = file != NULL ? file->mapping.size : 0;
    }
    return file != NULL ? file->location : NULL;
}

size_t tarsia_model_signature_count(const tarsia_model *model) {
    return model->graph->family->signature_count;
}

const tarsia_signature *tarsia_model_signature(const tarsia_model *model, size_t index) {
    const struct graph_family *family = model->graph->family;
    return index < family->signature_count ? &family->signatures[index] : NULL;
}

const void *tarsia_model_metadata(const tarsia_model *model, const char *name, size_t *size) {
    const struct graph_family *family = model->graph->family;
    struct metadata_entry found = {0};
    for (size_t index = 0; name != NULL && index < family->metadata_count; index++) {
        if (strcmp(family->metadata[index].name, name) == 0) {
            found = family->metadata[index];
            break;
        }
    }
    if (size != NULL) {
        *size = found.size;
    }
    return found.bytes;
}

const tarsia_package_file *tarsia_package_file_at(const tarsia_model *model, size_t index) {
    return index < model->package.file_count ? &model->package.files[index].description : NULL;
}

const tarsia_package_setting *tarsia_package_setting_at(const tarsia_model *model, size_t index) {
    return index < model->package.setting_count ? &model->package.settings[index] : NULL;
}

tarsia_status model_require_file(const tarsia_model *model, tarsia_error *error) {
    if (format_is_flatbuffer(model->bytes, model->size)) {
        return TARSIA_OK;
    }
    const char *found = model->package.file_count != 0 ? "a pipeline of models"
                                                       : "a model that was built from a graph";
    return FAIL(error, TARSIA_UNSUPPORTED,
                "expected a .tflite or .circle file to write a copy of, found %s",
                model->bytes != NULL ? "an ONNX model" : found);
}
