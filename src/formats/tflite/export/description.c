// Puts labels and normalisation into TFLITE_METADATA, and takes out what described an old head.
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "formats/metadata_schema.h"
#include "formats/tflite/export/export.h"

static const struct draft_schema file_schema = {.fields = "ss.ss"};
static const struct draft_schema two_scalars = {.fields = ".."};
static const struct draft_schema two_vectors = {.fields = "44"};
static const struct draft_schema *const files[] = {&file_schema, &file_schema};
static const struct draft_schema *const image_size[] = {&two_scalars};
static const struct draft_schema properties[] = {
    {".t", PROPERTIES_IMAGE, image_size}, {"4..", 3, NULL}, {"..", PROPERTIES_AUDIO, NULL}, {0}};
static const struct draft_schema content = DRAFT_SCHEMA(".ut", properties, &two_scalars);
// After the normalisation: calibration, a threshold and three tokenisers.
static const struct draft_schema unit_options[] = {
    {"44", OPTIONS_NORMALIZATION, NULL},
    {"..", 2, NULL},
    {".", 3, NULL},
    {"T", 4, files},
    {"TT", 5, files},
    {"sT", 6, files},
    {0},
};
static const struct draft_schema unit = DRAFT_SCHEMA(".u", unit_options);
static const struct draft_schema tensor_schema =
    DRAFT_SCHEMA("ssStTtT", &content, &unit, &two_vectors, &file_schema);
static const struct draft_schema group = {.fields = "sS"};
static const struct draft_schema custom = {.fields = "s1"};
static const struct draft_schema subgraph_schema =
    DRAFT_SCHEMA("ssTTTTTTTT", &tensor_schema, &tensor_schema, &file_schema, &unit, &unit, &group,
                 &group, &custom);
static const struct draft_schema model_schema =
    DRAFT_SCHEMA("sssTssTs", &subgraph_schema, &file_schema);

// ---- Files ----

static bool mentions(const struct draft *draft, const char *text, size_t length) {
    bool is_found = draft_is_text(draft, text, length);
    for (size_t index = 0; draft != NULL && draft->fields != NULL && index < draft->count;
         index++) {
        is_found = is_found || mentions(draft_child(draft, index), text, length);
    }
    return is_found;
}

// Marks every file that is mentioned, before the edit. After it, unmarks those that still are.
static void mark_files(const struct export *export, const struct draft *root, bool is_before) {
    for (size_t index = 0; index < export->archive.count; index++) {
        struct archive_member *member = &export->archive.members[index];
        if (mentions(root, member->name, member->name_bytes)) {
            member->is_dropped = is_before;
        }
    }
}

static bool is_taken(const struct export *export, const struct draft *root, const char *name) {
    for (size_t index = 0; index < export->archive.count; index++) {
        const struct archive_member *member = &export->archive.members[index];
        if (!member->is_dropped && member->name_bytes == strlen(name) &&
            memcmp(member->name, name, member->name_bytes) == 0) {
            return true;
        }
    }
    return mentions(root, name, strlen(name));
}

static tarsia_status add_labels(struct export *export, const struct draft *root,
                                struct draft *output) {
    const tarsia_export_options *options = &export->request->options;
    const size_t name_size = sizeof("labels_18446744073709551615.txt");
    size_t size = 0;
    for (size_t index = 0; index < options->label_count; index++) {
        size += strlen(options->labels[index]) + 1;
    }
    char *name = draft_allocate(&export->drafter, name_size, 1);
    char *text = draft_allocate(&export->drafter, size + 1, 1);
    if (name == NULL || text == NULL) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    for (size_t index = 0, used = 0; index < options->label_count; index++) {
        used += (size_t)snprintf(text + used, size + 1 - used, "%s\n", options->labels[index]);
    }
    snprintf(name, name_size, "labels.txt");
    for (size_t number = 2; is_taken(export, root, name); number++) {
        snprintf(name, name_size, "labels_%zu.txt", number);
    }
    struct draft *file = draft_append_table(draft_list_in(output, TENSOR_FILES));
    draft_set_child(file, FILE_NAME, draft_text(&export->drafter, name));
    draft_set_int8(file, FILE_TYPE, FILE_OF_AXIS_LABELS);
    return archive_add(export, name, text, size);
}

// ---- Tensors ----

// Readers want an entry for each tensor of a side.
static struct draft *complete_side(struct export *export, struct draft *subgraph, size_t side) {
    const tarsia_graph *graph = export->request->graph;
    const tarsia_id_list ids = side == SUBGRAPH_INPUTS ? graph->inputs : graph->outputs;
    struct draft *tensors = draft_list_in(subgraph, side);
    for (size_t index = draft_count(tensors); index < ids.count; index++) {
        const char *name = graph->tensors[ids.ids[index]].description.name;
        draft_set_child(draft_append_table(tensors), TENSOR_NAME,
                        draft_text(&export->drafter, name));
    }
    return tensors;
}

// Gives the new properties, or NULL if the tensor has its own.
static struct draft *suggest_content(struct export *export, struct draft *tensor, uint8_t type) {
    if (draft_has(tensor, TENSOR_CONTENT)) {
        return NULL;
    }
    draft_set_child(tensor, TENSOR_CONTENT, draft_table(&export->drafter));
    return draft_set_union(draft_child(tensor, TENSOR_CONTENT), CONTENT_PROPERTIES, type);
}

static void set_normalization(struct export *export, struct draft *input) {
    const tarsia_normalization *normalization = &export->request->options.normalization;
    struct draft *units = draft_list_in(input, TENSOR_PROCESS_UNITS);
    for (size_t index = 0; index < draft_count(units); index++) {
        if (draft_int8(draft_child(units, index), PROCESS_UNIT_OPTIONS) == OPTIONS_NORMALIZATION) {
            draft_set_child(units, index, NULL);
        }
    }
    draft_close_gaps(units);
    struct drafter *drafter = &export->drafter;
    struct draft *options =
        draft_set_union(draft_append_table(units), PROCESS_UNIT_OPTIONS, OPTIONS_NORMALIZATION);
    draft_set_child(
        options, NORMALIZATION_MEANS,
        draft_vector(drafter, normalization->means, normalization->count, sizeof(float)));
    draft_set_child(
        options, NORMALIZATION_DEVIATIONS,
        draft_vector(drafter, normalization->deviations, normalization->count, sizeof(float)));

    const tarsia_graph *graph = export->request->graph;
    const tarsia_shape *shape = &graph->tensors[graph->inputs.ids[0]].description.shape;
    const int32_t channels = shape->rank == 4 ? shape->dimensions[3] : 0;
    if (channels == 1 || channels == 3) {
        draft_set_int8(suggest_content(export, input, PROPERTIES_IMAGE), IMAGE_COLOR_SPACE,
                       channels == 1 ? COLOR_SPACE_GRAY : COLOR_SPACE_RGB);
    }
}

// Nothing that was said of an old head holds for a fresh one. A group finds its tensors by name.
static void start_afresh(struct export *export, const struct draft *subgraph,
                         struct draft *outputs) {
    const tarsia_graph *graph = export->request->graph;
    const size_t index = export->request->output;
    struct draft *name = draft_child(draft_child(outputs, index), TENSOR_NAME);
    if (draft_count(draft_child(subgraph, SUBGRAPH_OUTPUT_GROUPS)) == 0) {
        name = draft_text(&export->drafter,
                          graph->tensors[graph->outputs.ids[index]].description.name);
    }
    draft_set_child(outputs, index, draft_table(&export->drafter));
    draft_set_child(draft_child(outputs, index), TENSOR_NAME, name);
}

// Translations go too.
static void drop_labels(const struct draft *output) {
    struct draft *list = draft_child(output, TENSOR_FILES);
    for (size_t index = 0; index < draft_count(list); index++) {
        const int32_t type = draft_int8(draft_child(list, index), FILE_TYPE);
        if (type == FILE_OF_AXIS_LABELS || type == FILE_OF_VALUE_LABELS) {
            draft_set_child(list, index, NULL);
        }
    }
    draft_close_gaps(list);
}

static tarsia_status edit_description(struct export *export, struct draft *root) {
    const struct export_request *request = export->request;
    struct draft *subgraphs = draft_list_in(root, MODEL_SUBGRAPHS);
    for (size_t index = draft_count(subgraphs); index <= request->graph->number; index++) {
        draft_append_table(subgraphs);
    }
    struct draft *subgraph = draft_child(subgraphs, request->graph->number);
    struct draft *inputs = complete_side(export, subgraph, SUBGRAPH_INPUTS);
    struct draft *outputs = complete_side(export, subgraph, SUBGRAPH_OUTPUTS);
    if (request->options.normalization.count != 0) {
        set_normalization(export, draft_child(inputs, 0));
    }
    mark_files(export, root, true);
    if (export_replaces_output(request)) {
        start_afresh(export, subgraph, outputs);
    }
    struct draft *output = draft_child(outputs, request->output);
    const bool has_labels = request->options.label_count != 0;
    if (has_labels) {
        drop_labels(output);
    }
    if (has_labels || export_replaces_output(request)) {
        suggest_content(export, output, PROPERTIES_FEATURES);
    }
    mark_files(export, root, false);
    return has_labels ? add_labels(export, root, output) : TARSIA_OK;
}

static tarsia_status read_description(struct export *export, struct mapped_file old,
                                      struct draft **root) {
    if (old.size == 0) {
        *root = draft_table(&export->drafter);
        draft_set_child(*root, MODEL_PARSER_VERSION, draft_text(&export->drafter, "1.0.0"));
        return TARSIA_OK;
    }
    if (!flatbuffer_has_identifier(old.bytes, old.size, METADATA_IDENTIFIER)) {
        return FAIL(export->error, TARSIA_INVALID_MODEL,
                    "expected the identifier " METADATA_IDENTIFIER ", found another");
    }
    // Its fields cannot refer to the model's lists, nor differ between the two formats.
    const bool has_unknown_fields = export->drafter.has_unknown_fields;
    struct flatbuffer file = flatbuffer_make(old.bytes, old.size);
    TRY(draft_read(&export->drafter, &file, &model_schema, root, export->error));
    export->drafter.has_unknown_fields = has_unknown_fields;
    return TARSIA_OK;
}

tarsia_status export_describe(struct export *export) {
    const tarsia_export_options *options = &export->request->options;
    const struct mapped_file old = export_entry(export, METADATA_ENTRY_NAME);
    if (options->label_count == 0 && options->normalization.count == 0 &&
        (old.size == 0 || !export_replaces_output(export->request))) {
        return TARSIA_OK;
    }
    TRY(export_check_description(export->request, export->error));
    struct draft *root = NULL;
    const tarsia_status status = read_description(export, old, &root);
    if (status != TARSIA_OK) {
        error_add_context(export->error, METADATA_ENTRY_NAME);
        return status;
    }
    TRY(edit_description(export, root));
    struct draft *contents = NULL;
    TRY(draft_nest(root, METADATA_IDENTIFIER, old, &contents, export->error));
    export_set_entry(export, METADATA_ENTRY_NAME, contents);
    return TARSIA_OK;
}
