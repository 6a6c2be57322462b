// Finds a tensor's bytes in another file, which must lie within the model's folder.
#include "base/error.h"
#include "formats/foreign.h"
#include "formats/onnx/importer.h"

static struct span entry_of(struct span tensor, const char *key) {
    struct protobuf_field entry;
    while (protobuf_find(&tensor, TENSOR_EXTERNAL, &entry)) {
        if (span_is(protobuf_last(entry.content, ENTRY_KEY).content, key)) {
            return protobuf_last(entry.content, ENTRY_VALUE).content;
        }
    }
    return (struct span){0};
}

static size_t number_of(struct sketch *sketch, struct span tensor, const char *key,
                        size_t otherwise) {
    const struct span text = entry_of(tensor, key);
    size_t number = text.size == 0 ? otherwise : 0;
    for (size_t index = 0; index < text.size; index++) {
        const size_t digit = (size_t)text.bytes[index] - '0';
        if (digit > 9) {
            sketch_fail(sketch, TARSIA_INVALID_MODEL,
                        "expected a number as the %s of external data, found '%.*s'", key,
                        SPAN_TEXT(text));
        }
        number = saturating_add(saturating_multiply(number, 10), digit);
    }
    return number;
}

static bool stays_inside(const char *location) {
    if (*location == '/' || *location == '\0') {
        return false;
    }
    for (; *location != '\0'; location += strspn(location, "/")) {
        const size_t length = strcspn(location, "/");
        if (length == 2 && strncmp(location, "..", 2) == 0) {
            return false;
        }
        location += length;
    }
    return true;
}

static const char *folder_of(struct sketch *sketch, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash == NULL ? "."
                         : text_of(sketch, (struct span){(const unsigned char *)path,
                                                         (size_t)(slash - path) + 1});
}

// The weights may be far larger than the file that describes them.
void add_data_file(struct importer *importer, struct data_file *file) {
    struct sketch *sketch = &importer->sketch;
    sketch->bytes_left = saturating_add(
        sketch->bytes_left, saturating_multiply(file->mapping.size, BYTES_PER_FILE_BYTE));
    names_add(sketch, &importer->files_by_location, span_of(file->location), file);
}

static tarsia_status open_file(struct importer *importer, struct span location,
                               struct data_file **opened, tarsia_error *error) {
    struct sketch *sketch = &importer->sketch;
    const char *path = text_of(sketch, location);
    if (strlen(path) != location.size || !stays_inside(path)) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected a path within the model's folder, found another");
    }
    if (importer->source->path == NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected a model that is opened by its path, found one in memory");
    }
    struct data_file *file = region_allocate(graph_region(sketch->graph), 1, sizeof(*file));
    const char *name = region_copy_text(graph_region(sketch->graph), path, location.size);
    if (file == NULL || name == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(platform_map_file_inside(folder_of(sketch, importer->source->path), path, &file->mapping,
                                 error));
    file->location = name;
    file->next = *importer->files;
    *importer->files = file;
    *opened = file;
    add_data_file(importer, file);
    const char *download = describe_failed_download(file->mapping.bytes, file->mapping.size);
    return download == NULL
               ? TARSIA_OK
               : FAIL(error, TARSIA_INVALID_MODEL, "expected weights, found %s", download);
}

struct span read_external_data(struct importer *importer, struct span tensor, size_t size) {
    struct sketch *sketch = &importer->sketch;
    const struct span location = entry_of(tensor, "location");
    const size_t offset = number_of(sketch, tensor, "offset", 0);
    const size_t length = number_of(sketch, tensor, "length", size);
    struct data_file *file = names_find(&importer->files_by_location, location);
    tarsia_error error;
    const tarsia_status status =
        file != NULL ? TARSIA_OK : open_file(importer, location, &file, &error);
    if (status != TARSIA_OK) {
        sketch_fail(sketch, status, "external data '%.*s': %s", SPAN_TEXT(location), error.message);
        return (struct span){0};
    }
    if (saturating_add(offset, length) > file->mapping.size) {
        sketch_fail(sketch, TARSIA_INVALID_MODEL,
                    "external data '%.*s': expected %zu bytes at offset %zu, found a file of %zu",
                    SPAN_TEXT(location), length, offset, file->mapping.size);
    }
    if (sketch->status != TARSIA_OK || length == 0) {
        return (struct span){0};
    }
    return (struct span){file->mapping.bytes + offset, length};
}

void data_files_close(struct data_file *files) {
    for (; files != NULL; files = files->next) {
        platform_unmap_file(&files->mapping);
    }
}
