// Writes a copy of a .tflite or .circle file in which one subgraph has been edited.
#ifndef TARSIA_FORMATS_TFLITE_EXPORT_EXPORT_H
#define TARSIA_FORMATS_TFLITE_EXPORT_EXPORT_H

#include "formats/export_request.h"
#include "formats/tflite.h"
#include "formats/tflite/export/draft.h"

// Writes nothing unless only the writer can still fail.
tarsia_status export_model(const struct export_request *request, struct region *temporary,
                           tarsia_write_function write, void *context, tarsia_error *error);

// ---- What its parts share ----

struct archive_member {
    struct mapped_file entry;    // in the directory
    struct mapped_file contents; // from the local header on
    const char *name;
    size_t name_bytes;
    bool is_dropped;
};

// The zip archive at the end of the file, which may have no members.
struct archive {
    size_t start;
    struct archive_member *members; // with room for one more
    size_t count;
    struct mapped_file comment;
};

struct export {
    const struct export_request *request;
    struct drafter drafter;
    tarsia_error *error;
    enum tflite_dialect dialect; // the old file's
    enum tflite_dialect new_dialect;
    struct draft *model;
    struct draft *subgraph;
    struct archive archive;
    // Whether more has changed than the values of constants, and whether the list of nodes has.
    bool is_restructured;
    bool has_other_nodes;
};

// ---- export.c ----

// The first and the last step of export_model, for edits of another kind. `export` starts with its
// request, its error and its drafter's region, and of the request these need only the file, the
// graph and the format.
tarsia_status export_open(struct export *export);
tarsia_status export_write(struct export *export, tarsia_write_function write, void *context);

// ---- model_schema.c ----

extern const struct draft_schema export_model_schema;

// ---- entries.c ----

// The contents of the first metadata entry of that name; empty if there is none.
struct mapped_file export_entry(const struct export *export, const char *name);

// Makes `contents` the only entry of that name. NULL leaves none.
void export_set_entry(struct export *export, const char *name, struct draft *contents);

// Gives the new buffer's number.
int32_t export_add_buffer(struct export *export, struct draft *contents);

// ---- subgraph.c ----

tarsia_status export_edit_subgraph(struct export *export);

// ---- operators.c ----

// Appends one of the graph's nodes, without its inputs and outputs.
tarsia_status export_add_operator(struct export *export, int32_t node, struct draft **added);

// The entry of an operator's table in the model's list of codes.
struct draft *export_code_of(const struct export *export, const struct draft *table);

// Gives the number in that list of a builtin code, which is added if need be.
int32_t export_find_code(const struct export *export, int32_t builtin, int32_t version);

int32_t export_dequantize_version(tarsia_type type, bool has_channels);

// Raises the version of one of the file's operators, if its inputs now call for that.
void export_update_version(struct export *export, int32_t node);

// ---- prune.c ----

// How many references each item of a list has.
struct uses {
    size_t *counts;
    size_t length;
};

struct census {
    struct uses tensors; // of the subgraph
    struct uses buffers;
    struct uses codes;
};

// Its lists are empty if memory runs out.
struct census export_take_census(struct export *export);

// Removes whatever had a use before and has none now.
void export_prune(struct export *export, const struct census *before);

// ---- dialect.c ----

tarsia_status export_translate(struct export *export, enum tflite_dialect dialect);

// ---- description.c ----

// Brings TFLITE_METADATA and its files up to date.
tarsia_status export_describe(struct export *export);

// ---- archive.c ----

tarsia_status archive_read(struct export *export);

// At most once. The name is borrowed.
tarsia_status archive_add(struct export *export, const char *name, const void *bytes, size_t size);

// The directory and the end record, for an archive that starts at `start`. Empty without members.
tarsia_status archive_make_directory(struct export *export, size_t start,
                                     struct mapped_file *directory);

// ---- training.c ----

// Writes the CIRCLE_TRAINING entry, or renumbers the nodes that it lists.
tarsia_status export_store_training(struct export *export);

#endif
