#include "base/error.h"
#include "formats/onnx/export/exporter.h"

// The steps come in the order in which they became nodes.
static void list_steps(struct exporter *exporter) {
    struct sketch *sketch = &exporter->importer.sketch;
    const tarsia_graph *graph = exporter->source->graph;
    exporter->steps = sketch_allocate(sketch, graph->node_count, sizeof(struct step *));
    struct step *step = sketch->root.first_needed;
    for (;
         sketch->status == TARSIA_OK && step != NULL && exporter->step_count < graph->node_count &&
         step->descriptor == graph->nodes[exporter->step_count].descriptor;
         step = step->next_needed) {
        exporter->steps[exporter->step_count++] = step;
    }
    if (step != NULL || exporter->step_count != graph->node_count) {
        sketch_fail(sketch, TARSIA_INVALID_MODEL,
                    "expected the file as it was opened, found that it has changed");
    }
}

// Tells whether all is well. The caller closes it in any case.
static bool open_exporter(struct exporter *exporter, const struct onnx_source *source) {
    struct sketch *sketch = &exporter->importer.sketch;
    *exporter = (struct exporter){.source = source, .data_files = source->data_files};
    exporter->last_addition = &exporter->additions;
    if (!sketch_check(sketch, tarsia_graph_create(&source->graph->family->region.allocator,
                                                  &exporter->scratch, &sketch->error))) {
        return false;
    }
    importer_run(&exporter->importer, &source->file, exporter->scratch, &exporter->data_files);
    sketch_find_needed(sketch);
    list_steps(exporter);
    return sketch->status == TARSIA_OK;
}

static tarsia_status close_exporter(struct exporter *exporter, tarsia_error *error) {
    struct sketch *sketch = &exporter->importer.sketch;
    for (struct data_file *file = exporter->data_files; file != exporter->source->data_files;
         file = file->next) {
        platform_unmap_file(&file->mapping);
    }
    if (exporter->scratch != NULL) {
        region_release(&sketch->region);
        tarsia_graph_destroy(exporter->scratch);
    }
    return sketch->status == TARSIA_OK ? TARSIA_OK
                                       : FAIL(error, sketch->status, "%s", sketch->error.message);
}

static uint8_t open_inputs_of(const struct exporter *exporter, size_t step) {
    const struct span *names = NULL;
    unsigned inputs = find_features(exporter->steps[step], &names) != 0;
    for (size_t input = 0; input < CHAR_BIT; input++) {
        struct place places[MOST_PLACES];
        const size_t count = find_places(exporter, step, input, places);
        bool is_open = count != 0;
        for (size_t index = 0; index < count; index++) {
            is_open &= trace_back(&places[index]);
        }
        inputs |= (unsigned)is_open << input;
    }
    return (uint8_t)inputs;
}

tarsia_status onnx_find_open_inputs(const struct onnx_source *source, uint8_t *open_inputs,
                                    tarsia_error *error) {
    struct exporter exporter;
    const bool is_open = open_exporter(&exporter, source);
    for (size_t step = 0; is_open && step < exporter.step_count; step++) {
        open_inputs[step] = open_inputs_of(&exporter, step);
    }
    return close_exporter(&exporter, error);
}

tarsia_status onnx_export(const struct onnx_source *source, const struct export_request *request,
                          int32_t replaced_layer, tarsia_write_function write, void *context,
                          tarsia_error *error) {
    if (request->options.with_training_options) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected a .circle file to store training options in, found an ONNX model");
    }
    TRY(export_check_description(request, error));
    struct exporter exporter;
    if (open_exporter(&exporter, source)) {
        // The budget is against a file that unfolds, and a head may be larger than the file.
        exporter.importer.sketch.bytes_left = SIZE_MAX;
        exporter.request = request;
        edit_graph(&exporter, replaced_layer);
        write_model(&exporter, write, context);
    }
    return close_exporter(&exporter, error);
}
