// The file of ranges, which docs/quantizing.md describes: a header, the spans, and their CRC-32.
#include <string.h>

#include "base/error.h"
#include "formats/foreign.h"
#include "runtime/model.h"
#include "runtime/ranges.h"

#define RANGES_MAGIC "TARSRNGS"

enum {
    RANGES_VERSION = 1
};

struct ranges_header {
    char magic[sizeof(RANGES_MAGIC) - 1];
    uint32_t version;
    uint32_t model_crc;
    uint64_t model_bytes;
    uint64_t run_count;
};

// ---- Writing ----

struct lazy_file lazy_file_make(const char *path, struct region *region, tarsia_error *error) {
    char *temporary_path = region_allocate(region, strlen(path) + TEMPORARY_SUFFIX_BYTES, 1);
    return (struct lazy_file){
        .writer = {.path = path, .temporary_path = temporary_path},
        .status = temporary_path != NULL ? TARSIA_OK : FAIL_OUT_OF_MEMORY(error),
        .error = error,
    };
}

bool lazy_file_write(void *file, const char *bytes, size_t size) {
    struct lazy_file *lazy = file;
    if (lazy->status == TARSIA_OK && !lazy->is_begun) {
        lazy->status = platform_begin_writing(&lazy->writer, lazy->error);
        lazy->is_begun = true;
    }
    if (lazy->status == TARSIA_OK) {
        platform_write(&lazy->writer, bytes, size);
    }
    // Stopping would replace the system's reason, which finishing reports.
    return true;
}

tarsia_status lazy_file_finish(struct lazy_file *file) {
    if (file->status == TARSIA_OK) {
        file->status = platform_finish_writing(&file->writer, 0, file->error);
    }
    if (file->status != TARSIA_OK) {
        error_add_context(file->error, "%s", file->writer.path);
    }
    return file->status;
}

tarsia_status tarsia_ranges_save(const tarsia_ranges *ranges, const char *path,
                                 tarsia_error *error) {
    REQUIRE_ARGUMENT(ranges, error);
    REQUIRE_ARGUMENT(path, error);
    struct ranges_header header = {.version = RANGES_VERSION,
                                   .model_crc = ranges->model_crc,
                                   .model_bytes = ranges->model->size,
                                   .run_count = ranges->run_count};
    memcpy(header.magic, RANGES_MAGIC, sizeof(header.magic));
    const size_t span_bytes = ranges->span_count * sizeof(*ranges->spans);
    const uint32_t crc =
        crc_extend(&ranges->tables, crc_extend(&ranges->tables, 0, &header, sizeof(header)),
                   ranges->spans, span_bytes);
    struct region temporary = region_make(&ranges->region.allocator);
    struct lazy_file file = lazy_file_make(path, &temporary, error);
    lazy_file_write(&file, (const char *)&header, sizeof(header));
    lazy_file_write(&file, (const char *)ranges->spans, span_bytes);
    lazy_file_write(&file, (const char *)&crc, sizeof(crc));
    const tarsia_status status = lazy_file_finish(&file);
    region_release(&temporary);
    return status;
}

// ---- Reading ----

static tarsia_status read_ranges(tarsia_ranges *ranges, struct mapped_file file,
                                 tarsia_error *error) {
    struct ranges_header header;
    uint32_t crc = 0;
    if (file.size < sizeof(header) + sizeof(crc) ||
        memcmp(file.bytes, RANGES_MAGIC, sizeof(header.magic)) != 0) {
        return FAIL(
            error, TARSIA_INVALID_ARGUMENT, "expected a file of ranges, found %s",
            describe_foreign(file.bytes, file.size, "another kind, or one that is cut short"));
    }
    memcpy(&header, file.bytes, sizeof(header));
    const size_t checked_bytes = file.size - sizeof(crc);
    memcpy(&crc, file.bytes + checked_bytes, sizeof(crc));
    if (header.version > RANGES_VERSION) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected ranges of version %d, found version %u",
                    RANGES_VERSION, (unsigned)header.version);
    }
    if (crc != crc_extend(&ranges->tables, 0, file.bytes, checked_bytes)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected ranges that match their checksum, found damaged ones");
    }
    if (header.model_crc != ranges->model_crc || header.model_bytes != ranges->model->size ||
        checked_bytes != sizeof(header) + ranges->span_count * sizeof(struct span)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected the ranges of this model, found those of another");
    }
    for (size_t index = 0; index < ranges->span_count; index++) {
        struct span span;
        memcpy(&span, file.bytes + sizeof(header) + index * sizeof(span), sizeof(span));
        span_widen(&ranges->spans[index], span);
    }
    ranges->run_count += header.run_count;
    return TARSIA_OK;
}

tarsia_status tarsia_ranges_load(tarsia_ranges *ranges, const char *path, tarsia_error *error) {
    REQUIRE_ARGUMENT(ranges, error);
    REQUIRE_ARGUMENT(path, error);
    struct mapped_file file;
    tarsia_status status = platform_map_file(path, &file, error);
    if (status == TARSIA_OK) {
        status = read_ranges(ranges, file, error);
        platform_unmap_file(&file);
    }
    if (status != TARSIA_OK) {
        error_add_context(error, "%s", path);
    }
    return status;
}
