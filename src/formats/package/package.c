// Reads a package's files in turn: the manifest, the config files and the models.
#include "formats/package.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/custom.h"
#include "formats/foreign.h"
#include "formats/formats.h"
#include "formats/package/config.h"
#include "formats/package/pipeline.h"
#include "formats/package/store.h"

enum {
    // A manifest is a few lines, and a parsed one takes tens of times its size.
    LARGEST_TEXT_BYTES = 1 << 20
};

struct reader {
    struct store store;
    struct manifest manifest;
    struct config_reader configs;
    struct package *package;
    const tarsia_model_options *options;
    tarsia_graph *root;
    struct region temporary;
    tarsia_error *error;
};

static tarsia_status blame(const char *path, tarsia_status status, tarsia_error *error) {
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", path);
    }
    return status;
}

// ---- Text files ----

static tarsia_status copy_text(struct reader *reader, const struct package_file *file,
                               const char **text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const size_t size = file->description.bytes;
    if (size > LARGEST_TEXT_BYTES) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL, "expected at most %d bytes, found %zu",
                    LARGEST_TEXT_BYTES, size);
    }
    const char *download = describe_failed_download(file->bytes, size);
    if (download != NULL) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL, "expected the file itself, found %s",
                    download);
    }
    *text = region_copy_text(&reader->temporary, size == 0 ? "" : (const char *)file->bytes, size);
    if (*text == NULL) {
        return FAIL_OUT_OF_MEMORY(reader->error);
    }
    if (strlen(*text) != size) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL,
                    "expected text in UTF-8, found a zero byte, as in UTF-16");
    }
    if (strncmp(*text, byte_order_mark, strlen(byte_order_mark)) == 0) {
        *text += strlen(byte_order_mark);
    }
    return TARSIA_OK;
}

static tarsia_status read_text(struct reader *reader, struct package_file *file,
                               const char **text) {
    TRY(store_read(&reader->store, &reader->temporary, file, reader->error));
    const tarsia_status status = copy_text(reader, file, text);
    platform_unmap_file(&file->mapping);
    file->bytes = NULL;
    return status;
}

static tarsia_status read_manifest(struct reader *reader) {
    struct package_file file = {.description = {.path = MANIFEST_PATH, .kind = "manifest"}};
    const struct manifest *manifest = &reader->manifest;
    const char *text = NULL;
    TRY(read_text(reader, &file, &text));
    TRY(manifest_parse(text, &reader->temporary, &reader->manifest, reader->error));
    struct package *package = reader->package;
    package->files =
        region_allocate(graph_region(reader->root),
                        1 + manifest->configs.count + manifest->models.count, sizeof(file));
    if (package->files == NULL) {
        return FAIL_OUT_OF_MEMORY(reader->error);
    }
    package->files[package->file_count++] = file;
    return TARSIA_OK;
}

// Adds a file that the manifest names to the package's list.
static tarsia_status list_file(struct reader *reader, const char *folder, const char *name,
                               struct package_file **file) {
    struct store_path path;
    TRY(blame(MANIFEST_PATH, store_resolve(folder, name, &path, reader->error), reader->error));
    *file = &reader->package->files[reader->package->file_count++];
    (*file)->description.path =
        region_copy_text(graph_region(reader->root), path.text, strlen(path.text));
    return (*file)->description.path == NULL ? FAIL_OUT_OF_MEMORY(reader->error) : TARSIA_OK;
}

static tarsia_status read_config(struct reader *reader, struct package_file *file) {
    const char *text = NULL;
    file->description.kind = "config";
    TRY(read_text(reader, file, &text));
    return config_parse(&reader->configs, text, reader->error);
}

static tarsia_status read_configs(struct reader *reader) {
    const struct name_list configs = reader->manifest.configs;
    for (size_t index = 0; index < configs.count; index++) {
        struct package_file *file = NULL;
        TRY(list_file(reader, "metadata/", configs.names[index], &file));
        TRY(blame(file->description.path, read_config(reader, file), reader->error));
    }
    return config_apply(reader->package, reader->error);
}

// ---- Models ----

static tarsia_status read_model(struct reader *reader, struct package_file *file,
                                tarsia_graph *graph) {
    TRY(store_read(&reader->store, graph_region(reader->root), file, reader->error));
    TRY(custom_add_all(graph, reader->options, reader->error));
    return format_read(&(struct model_file){file->bytes, .size = file->description.bytes}, graph,
                       &file->description.kind, NULL, reader->error);
}

// It keeps its signatures and its metadata.
static tarsia_status read_sole_model(struct reader *reader) {
    struct package_file *file = NULL;
    TRY(list_file(reader, "", reader->manifest.models.names[0], &file));
    reader->package->sole_model = file;
    return blame(file->description.path, read_model(reader, file, reader->root), reader->error);
}

// The joined graph borrows from its members' graphs. They are put in its own region, so that they
// last as long as it does and count in its size.
static void *allocate_in_region(void *region, size_t bytes, size_t alignment) {
    unsigned char *start = region_allocate(region, saturating_add(bytes, alignment), 1);
    return start == NULL ? NULL : start + (alignment - (uintptr_t)start % alignment) % alignment;
}

static void leave_in_region(void *region, void *pointer, size_t bytes) {
    (void)region;
    (void)pointer;
    (void)bytes;
}

static tarsia_status read_member(struct reader *reader, struct package_file *file,
                                 struct member *member) {
    const tarsia_allocator allocator = {allocate_in_region, leave_in_region,
                                        graph_region(reader->root)};
    TRY(tarsia_graph_create(&allocator, &member->graph, reader->error));
    TRY(read_model(reader, file, member->graph));
    return tarsia_graph_verify(member->graph, reader->error);
}

static tarsia_status read_pipeline(struct reader *reader) {
    const struct name_list models = reader->manifest.models;
    struct member *members = region_allocate(&reader->temporary, models.count, sizeof(*members));
    if (members == NULL) {
        return FAIL_OUT_OF_MEMORY(reader->error);
    }
    for (size_t index = 0; index < models.count; index++) {
        struct package_file *file = NULL;
        members[index].number = index;
        TRY(list_file(reader, "", models.names[index], &file));
        TRY(blame(file->description.path, read_member(reader, file, &members[index]),
                  reader->error));
    }
    const tarsia_status status =
        pipeline_join(&reader->manifest, members, reader->root, &reader->temporary, reader->error);
    return blame(MANIFEST_PATH, status, reader->error);
}

static tarsia_status read_all(struct reader *reader, const struct model_source *source) {
    const struct manifest *manifest = &reader->manifest;
    TRY(store_open(source, &reader->store, reader->error));
    const tarsia_status status = read_manifest(reader);
    if (status == TARSIA_SYSTEM_ERROR) {
        return blame(
            "expected a model or an nnpackage, found a folder with no readable " MANIFEST_PATH,
            status, reader->error);
    }
    TRY(blame(MANIFEST_PATH, status, reader->error));
    TRY(read_configs(reader));
    const bool is_pipeline = manifest->models.count > 1 || manifest->connection_count > 0 ||
                             manifest->inputs.count > 0 || manifest->outputs.count > 0;
    return is_pipeline ? read_pipeline(reader) : read_sole_model(reader);
}

tarsia_status package_read(const struct model_source *source, const tarsia_model_options *options,
                           tarsia_graph *graph, struct package *package, tarsia_error *error) {
    struct reader reader = {
        .configs = {.package = package, .region = graph_region(graph)},
        .package = package,
        .options = options,
        .root = graph,
        .temporary = graph_temporary_region(graph),
        .error = error,
    };
    const tarsia_status status = read_all(&reader, source);
    store_close(&reader.store);
    region_release(&reader.temporary);
    return status;
}
