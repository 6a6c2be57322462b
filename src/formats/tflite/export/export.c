#include "formats/tflite/export/export.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/stream.h"
#include "formats/tflite/loader.h"

static const char *const identifiers[] = {[DIALECT_TFLITE] = "TFL3", [DIALECT_CIRCLE] = "CIR0"};

// A table's fields for its data, and for the offset and size of data that follows the FlatBuffer.
struct outside_fields {
    size_t data;
    size_t offset;
    size_t size;
};

// Such data is found from the start of the file, and is simpler to keep inside.
static void bring_inside(struct export *export, struct flatbuffer *file, struct draft *tables,
                         struct outside_fields fields) {
    for (size_t index = 0; index < draft_count(tables); index++) {
        struct draft *table = draft_child(tables, index);
        const uint64_t offset = draft_bits(table, fields.offset);
        const uint64_t size = draft_bits(table, fields.size);
        if (offset >= FIRST_REAL_OFFSET) {
            const unsigned char *bytes = flatbuffer_range(file, offset, size);
            draft_set_child(table, fields.data,
                            draft_vector(&export->drafter, bytes, (size_t)size, 1));
            draft_set_child(table, fields.offset, NULL);
            draft_set_child(table, fields.size, NULL);
        }
    }
}

static tarsia_status read_model(struct export *export) {
    const struct export_request *request = export->request;
    struct flatbuffer file = flatbuffer_make(request->file.bytes, request->file.size);
    TRY(draft_read(&export->drafter, &file, &export_model_schema, &export->model, export->error));
    bring_inside(export, &file, draft_child(export->model, MODEL_BUFFERS),
                 (struct outside_fields){BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE});
    const struct draft *subgraphs = draft_child(export->model, MODEL_SUBGRAPHS);
    for (size_t index = 0; index < draft_count(subgraphs); index++) {
        bring_inside(export, &file, draft_child(draft_child(subgraphs, index), SUBGRAPH_OPERATORS),
                     (struct outside_fields){OPERATOR_CUSTOM_OPTIONS, OPERATOR_LARGE_OPTIONS_OFFSET,
                                             OPERATOR_LARGE_OPTIONS_SIZE});
    }
    export->subgraph = draft_child(subgraphs, request->graph->number);
    TRY(flatbuffer_check(&file, export->error));
    return archive_read(export);
}

// These refer to tensors or nodes by number.
static void drop_stale_entries(struct export *export) {
    if (export->is_restructured) {
        export_set_entry(export, "OfflineMemoryAllocation", NULL);
    }
    if (export->has_other_nodes) {
        export_set_entry(export, "ONE_op_table", NULL);
    }
}

static tarsia_status edit_model(struct export *export) {
    const struct census before = export_take_census(export);
    TRY(export_edit_subgraph(export));
    drop_stale_entries(export);
    TRY(export_describe(export));
    TRY(export_store_training(export));
    export_prune(export, &before);
    return TARSIA_OK;
}

static tarsia_status choose_dialect(const struct export *export, enum tflite_dialect *dialect) {
    const char *format = export->request->options.format;
    *dialect = export->dialect;
    if (format == NULL) {
        return TARSIA_OK;
    }
    *dialect = strcmp(format, "circle") == 0 ? DIALECT_CIRCLE : DIALECT_TFLITE;
    if (*dialect == DIALECT_TFLITE && strcmp(format, "tflite") != 0) {
        return FAIL(export->error, TARSIA_INVALID_ARGUMENT,
                    "expected the format tflite or circle, found '%.200s'", format);
    }
    return TARSIA_OK;
}

tarsia_status export_open(struct export *export) {
    const struct mapped_file file = export->request->file;
    const bool is_circle =
        flatbuffer_has_identifier(file.bytes, file.size, identifiers[DIALECT_CIRCLE]);
    export->dialect = is_circle ? DIALECT_CIRCLE : DIALECT_TFLITE;
    TRY(choose_dialect(export, &export->new_dialect));
    return read_model(export);
}

tarsia_status export_write(struct export *export, tarsia_write_function write, void *context) {
    TRY(export_translate(export, export->new_dialect));
    const struct mapped_file old = {export->request->file.bytes, export->archive.start};
    struct draft_layout layout;
    struct mapped_file directory;
    TRY(draft_lay_out(export->model, identifiers[export->new_dialect], old, &layout,
                      export->error));
    TRY(archive_make_directory(export, layout.total_bytes, &directory));
    bool is_going = draft_write(&layout, write, context);
    for (size_t index = 0; is_going && index < export->archive.count; index++) {
        const struct archive_member *member = &export->archive.members[index];
        is_going =
            member->is_dropped || stream_bytes(export->drafter.mapping, member->contents.bytes,
                                               member->contents.size, write, context);
    }
    return is_going && stream_bytes(NULL, directory.bytes, directory.size, write, context)
               ? TARSIA_OK
               : FAIL(export->error, TARSIA_SYSTEM_ERROR, "the writer stopped");
}

tarsia_status export_model(const struct export_request *request, struct region *temporary,
                           tarsia_write_function write, void *context, tarsia_error *error) {
    struct export export = {
        .request = request,
        .drafter = {.region = temporary, .mapping = request->mapping},
        .error = error,
    };
    TRY(export_open(&export));
    TRY(edit_model(&export));
    return export_write(&export, write, context);
}
