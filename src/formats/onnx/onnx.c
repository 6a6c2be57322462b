// The model as a whole: its tables, its interface and its metadata.
#include "base/error.h"
#include "formats/onnx/importer.h"
#include "formats/onnx/rows/rows.h"

// What a small file may unfold to, through its functions and loops.
static const size_t least_budget = (size_t)64 * 1024 * 1024;

static void list_rows(struct importer *importer) {
    static const struct onnx_row *const families[] = {
#define FAMILY(name) onnx_##name##_rows,
#include "formats/onnx/rows/list.h"
#undef FAMILY
    };
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        for (const struct onnx_row *row = families[family]; row->name != NULL; row++) {
            names_add(&importer->sketch, &importer->rows, span_of(row->name), (void *)row);
        }
    }
}

static void list_functions(struct importer *importer, struct span model) {
    struct sketch *sketch = &importer->sketch;
    struct protobuf_field field;
    while (protobuf_find(&model, MODEL_FUNCTION, &field)) {
        struct function *function = sketch_allocate(sketch, 1, sizeof(*function));
        if (function == NULL) {
            return;
        }
        *function =
            (struct function){field.content, protobuf_last(field.content, FUNCTION_DOMAIN).content,
                              .overload = protobuf_last(field.content, FUNCTION_OVERLOAD).content};
        const struct span name = protobuf_last(field.content, FUNCTION_NAME).content;
        struct function *first = names_find(&importer->functions, name);
        if (first == NULL) {
            names_add(sketch, &importer->functions, name, function);
        } else {
            function->namesake = first->namesake;
            first->namesake = function;
        }
    }
}

static struct value *make_input(struct scope *scope, struct span name) {
    struct sketch *sketch = &scope->importer->sketch;
    const struct declaration declared = onnx_declaration(scope_find(scope, name)->declaration);
    if (!declared.has_shape && declared.foreign_type == NULL) {
        return sketch_fail(sketch, TARSIA_INVALID_MODEL,
                           "expected the input '%.*s' to state a shape of at most %d axes and %d "
                           "elements, found none such",
                           SPAN_TEXT(name), TARSIA_MAX_RANK, (int)INT32_MAX);
    }
    return with_foreign_type(sketch_value(sketch, &declared.tensor), declared.foreign_type);
}

// Each output needs a tensor of its own, for its name.
static struct value *make_output(struct scope *scope, struct span name, struct value *value) {
    struct sketch *sketch = value->sketch;
    const struct declaration declared = onnx_declaration(scope_find(scope, name)->declaration);
    if (value->foreign_type != NULL) {
        return sketch_fail(sketch, TARSIA_UNSUPPORTED,
                           "expected a type that Tarsia has, found %s in the output '%.*s'",
                           value->foreign_type, SPAN_TEXT(name));
    }
    if (value->step == NULL || value->listed_by == scope) {
        value = with_rank(binary(&operator_reshape, value, shape_of(value)), value->rank);
    }
    if (sketch->status != TARSIA_OK) {
        return value;
    }
    value->listed_by = scope;
    value->tensor.name = text_of(sketch, name);
    if (!value->has_shape && declared.has_shape) {
        value->tensor.shape = declared.tensor.shape;
        value->tensor.dynamic_axes = declared.tensor.dynamic_axes;
    }
    return value;
}

static void lower_graph(struct importer *importer, struct span graph) {
    struct sketch *sketch = &importer->sketch;
    struct scope *scope = scope_of_graph(importer, NULL, graph);
    struct value **inputs =
        sketch_allocate(sketch, scope != NULL ? scope->input_count : 0, sizeof(struct value *));
    if (scope == NULL || inputs == NULL) {
        return;
    }
    importer->scope = scope;
    for (size_t index = 0; index < scope->input_count; index++) {
        inputs[index] = make_input(scope, scope->input_names[index]);
    }
    sketch->root.inputs = (struct values){inputs, scope->input_count};
    sketch->root.outputs = scope_lower(scope, sketch->root.inputs);
    struct value **outputs = (struct value **)sketch->root.outputs.items;
    for (size_t index = 0; index < sketch->root.outputs.count; index++) {
        outputs[index] = make_output(scope, scope->output_names[index], outputs[index]);
    }
}

void importer_run(struct importer *importer, const struct model_file *source, tarsia_graph *graph,
                  struct data_file **files) {
    const struct span model = {source->bytes, source->size};
    struct sketch *sketch = &importer->sketch;
    *importer = (struct importer){.source = source, .files = files};
    sketch_begin(
        sketch, graph,
        saturating_add(least_budget, saturating_multiply(model.size, BYTES_PER_FILE_BYTE)));
    if (!sketch_check(sketch, onnx_check_file(model, &sketch->error))) {
        return;
    }
    // A model of other domains alone needs no default one, and its nodes are then listed.
    importer->opset = read_opset(sketch, model, MODEL_OPSET,
                                 protobuf_count(model, MODEL_OPSET) != 0 ? NEWEST_OPSET : 0);
    for (struct data_file *file = *files; file != NULL; file = file->next) {
        add_data_file(importer, file);
    }
    list_rows(importer);
    list_functions(importer, model);
    lower_graph(importer, protobuf_last(model, MODEL_GRAPH).content);
}

static tarsia_status read_metadata(struct span model, tarsia_graph *graph, tarsia_error *error) {
    struct region *region = graph_region(graph);
    struct metadata_entry *entries =
        region_allocate(region, protobuf_count(model, MODEL_METADATA), sizeof(*entries));
    if (entries == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    graph->family->metadata = entries;
    struct protobuf_field field;
    while (protobuf_find(&model, MODEL_METADATA, &field)) {
        const struct span key = protobuf_last(field.content, ENTRY_KEY).content;
        const struct span value = protobuf_last(field.content, ENTRY_VALUE).content;
        const char *name = region_copy_text(region, span_characters(key), key.size);
        if (name == NULL) {
            return FAIL_OUT_OF_MEMORY(error);
        }
        entries[graph->family->metadata_count++] =
            (struct metadata_entry){name, span_characters(value), value.size};
    }
    return TARSIA_OK;
}

tarsia_status onnx_read(const struct model_file *source, tarsia_graph *graph,
                        struct data_file **files, tarsia_error *error) {
    struct importer importer;
    importer_run(&importer, source, graph, files);
    sketch_finish(&importer.sketch);
    region_release(&importer.sketch.region);
    if (importer.sketch.status != TARSIA_OK) {
        return FAIL(error, importer.sketch.status, "%s", importer.sketch.error.message);
    }
    graph->family->has_symbolic_shapes = true;
    return read_metadata((struct span){source->bytes, source->size}, graph, error);
}
