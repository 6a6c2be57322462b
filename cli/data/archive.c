#include "data/archive.h"

#include <string.h>

#include "common/allocation.h"
#include "common/report.h"

static bool give_up(const char *name, const char *cause) {
    note("cannot read %s, which the model's metadata names: %s", name, cause);
    return false;
}

#ifdef HAVE_LIBZIP

#include <zip.h>

enum {
    // Far above any list of labels, and a bound on what a few compressed bytes can unpack to.
    LARGEST_FILE_BYTES = 64 << 20
};

static bool read_member(zip_t *archive, const char *name, struct contents *contents) {
    zip_stat_t status;
    if (zip_stat(archive, name, 0, &status) != 0) {
        return give_up(name, zip_strerror(archive));
    }
    if (status.size > LARGEST_FILE_BYTES) {
        return give_up(name, "it is too large");
    }
    zip_file_t *file = zip_fopen_index(archive, status.index, 0);
    if (file == NULL) {
        return give_up(name, zip_strerror(archive));
    }
    contents->size = (size_t)status.size;
    contents->bytes = allocate(contents->size + 1, 1);
    // The checksum is compared only by a read that meets the end.
    unsigned char beyond = 0;
    const bool whole = zip_fread(file, contents->bytes, status.size) == (zip_int64_t)status.size &&
                       zip_fread(file, &beyond, 1) == 0;
    zip_fclose(file);
    return whole || give_up(name, "it is damaged");
}

static bool read_zip(const tarsia_model *model, const char *name, struct contents *contents) {
    size_t size = 0;
    const void *bytes = tarsia_model_bytes(model, &size);
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(bytes, size, 0, &error);
    zip_t *archive = source == NULL ? NULL : zip_open_from_source(source, ZIP_RDONLY, &error);
    bool done = false;
    if (archive == NULL) {
        give_up(name, zip_error_strerror(&error));
        zip_source_free(source);
    } else {
        done = read_member(archive, name, contents);
        zip_discard(archive);
    }
    zip_error_fini(&error);
    return done;
}

#else

static bool read_zip(const tarsia_model *model, const char *name, struct contents *contents) {
    (void)model;
    (void)contents;
    return give_up(name, "this build has no libzip");
}

#endif

bool archive_read(const tarsia_model *model, const char *name, struct contents *contents) {
    *contents = (struct contents){.path = name};
    if (strcmp(tarsia_model_format(model), "onnx") != 0) {
        return read_zip(model, name, contents);
    }
    const void *entry = tarsia_model_metadata(model, name, &contents->size);
    contents->bytes = allocate(contents->size + 1, 1);
    memcpy(contents->bytes, entry != NULL ? entry : "", contents->size);
    return true;
}
