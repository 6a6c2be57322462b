// Writes the quantised model.
#include "base/error.h"
#include "runtime/model.h"
#include "runtime/ranges.h"

// Passes bytes on, and counts them.
struct counter {
    tarsia_write_function write;
    void *context;
    size_t *bytes;
};

static bool write_and_count(void *context, const char *bytes, size_t size) {
    const struct counter *counter = context;
    *counter->bytes += size;
    return counter->write(counter->context, bytes, size);
}

static tarsia_status check_options(const tarsia_model *model,
                                   const tarsia_quantize_options *options, tarsia_error *error) {
    if ((unsigned)options->kind > TARSIA_QUANTIZE_WEIGHTS_INT16) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a tarsia_quantize_kind, found %d",
                    (int)options->kind);
    }
    const unsigned last =
        options->kind == TARSIA_QUANTIZE_INT16 ? TARSIA_PORTS_INTEGER : TARSIA_PORTS_UINT8;
    if ((unsigned)options->inputs > last || (unsigned)options->outputs > last) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected inputs and outputs that are float, integer, or for an 8-bit kind "
                    "uint8, found others");
    }
    const tarsia_id_list nodes = options->float_nodes;
    for (size_t index = 0; index < nodes.count; index++) {
        REQUIRE_ARGUMENT(options->float_nodes.ids, error);
        if (!graph_has_node(model->graph, nodes.ids[index])) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected a node below %zu to stay float, found %d",
                        model->graph->node_count, (int)nodes.ids[index]);
        }
    }
    return TARSIA_OK;
}

static tarsia_status find_spans(const tarsia_model *model, const tarsia_ranges *ranges,
                                const struct span *const **spans, tarsia_error *error) {
    if (ranges == NULL || ranges->model != model || ranges->run_count == 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the ranges of at least one run of this model, found none");
    }
    *spans = (const struct span *const *)ranges->first_spans;
    return TARSIA_OK;
}

static tarsia_status write_model(const tarsia_model *model, const tarsia_ranges *ranges,
                                 const tarsia_quantize_options *options, struct counter *counter,
                                 tarsia_quantize_summary *summary, struct export *export) {
    const struct span *const *spans = NULL;
    TRY(model_require_file(model, export->error));
    TRY(check_options(model, options, export->error));
    if (!quantizes_only_weights(options)) {
        TRY(find_spans(model, ranges, &spans, export->error));
    }
    TRY(export_open(export));
    TRY(quantize_draft(export, model->graph, spans, options, summary));
    return export_write(export, write_and_count, counter);
}

tarsia_status tarsia_quantize(const tarsia_model *model, const tarsia_ranges *ranges,
                              const tarsia_quantize_options *options, tarsia_write_function write,
                              void *context, tarsia_quantize_summary *summary,
                              tarsia_error *error) {
    static const tarsia_quantize_options defaults;
    REQUIRE_ARGUMENT(model, error);
    REQUIRE_ARGUMENT(write, error);
    options = options != NULL ? options : &defaults;
    tarsia_quantize_summary counts = {0};
    struct counter counter = {write, context, &counts.file_bytes};
    const struct export_request request = {
        .file = {model->bytes, model->size},
        .graph = model->graph,
        .options.format = options->format,
    };
    struct region temporary = region_make(&graph_region(model->graph)->allocator);
    struct export export = {&request, .drafter.region = &temporary, .error = error};
    const tarsia_status status = write_model(model, ranges, options, &counter, &counts, &export);
    region_release(&temporary);
    if (status == TARSIA_OK && summary != NULL) {
        *summary = counts;
    } else if (status != TARSIA_OK && status != TARSIA_SYSTEM_ERROR) {
        model_add_context(model, error);
    }
    return status;
}

tarsia_status tarsia_quantize_to_file(const tarsia_model *model, const tarsia_ranges *ranges,
                                      const tarsia_quantize_options *options, const char *path,
                                      tarsia_quantize_summary *summary, tarsia_error *error) {
    REQUIRE_ARGUMENT(model, error);
    REQUIRE_ARGUMENT(path, error);
    struct region temporary = region_make(&graph_region(model->graph)->allocator);
    struct lazy_file file = lazy_file_make(path, &temporary, error);
    tarsia_status status =
        tarsia_quantize(model, ranges, options, lazy_file_write, &file, summary, error);
    if (status == TARSIA_OK) {
        status = lazy_file_finish(&file);
    }
    region_release(&temporary);
    return status;
}
