// libzip brings OpenSSL with it, which would add 1.5 MB to every process. So the command has its
// own functions of these names, which load libzip when a zip is read.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include <zip.h>

#include "common/report.h"

typedef void (*any_function)(void);

static any_function find(const char *name) {
    static void *library;
    if (library == NULL) {
        library = dlopen(LIBZIP_NAME, RTLD_LAZY);
    }
    void *address = library != NULL ? dlsym(library, name) : NULL;
    if (address == NULL) {
        report_failure("a zip archive needs libzip: %s", dlerror());
        exit(EXIT_FAILURE);
    }
    any_function function = NULL;
    memcpy(&function, &address, sizeof(address));
    return function;
}

#define REAL(name) ((__typeof__(&(name)))find(#name))

// ---- Errors ----

void zip_error_init(zip_error_t *error) {
    REAL(zip_error_init)(error);
}

void zip_error_fini(zip_error_t *error) {
    REAL(zip_error_fini)(error);
}

int zip_error_code_zip(const zip_error_t *error) {
    return REAL(zip_error_code_zip)(error);
}

const char *zip_error_strerror(zip_error_t *error) {
    return REAL(zip_error_strerror)(error);
}

zip_error_t *zip_get_error(zip_t *archive) {
    return REAL(zip_get_error)(archive);
}

const char *zip_strerror(zip_t *archive) {
    return REAL(zip_strerror)(archive);
}

// ---- Archives ----

zip_source_t *zip_source_buffer_create(const void *bytes, zip_uint64_t size, int frees,
                                       zip_error_t *error) {
    return REAL(zip_source_buffer_create)(bytes, size, frees, error);
}

void zip_source_free(zip_source_t *source) {
    REAL(zip_source_free)(source);
}

zip_t *zip_open_from_source(zip_source_t *source, int flags, zip_error_t *error) {
    return REAL(zip_open_from_source)(source, flags, error);
}

void zip_discard(zip_t *archive) {
    REAL(zip_discard)(archive);
}

// ---- Entries ----

zip_int64_t zip_get_num_entries(zip_t *archive, zip_flags_t flags) {
    return REAL(zip_get_num_entries)(archive, flags);
}

const char *zip_get_name(zip_t *archive, zip_uint64_t entry, zip_flags_t flags) {
    return REAL(zip_get_name)(archive, entry, flags);
}

int zip_stat(zip_t *archive, const char *name, zip_flags_t flags, zip_stat_t *details) {
    return REAL(zip_stat)(archive, name, flags, details);
}

int zip_stat_index(zip_t *archive, zip_uint64_t entry, zip_flags_t flags, zip_stat_t *details) {
    return REAL(zip_stat_index)(archive, entry, flags, details);
}

int zip_file_get_external_attributes(zip_t *archive, zip_uint64_t entry, zip_flags_t flags,
                                     zip_uint8_t *system, zip_uint32_t *attributes) {
    return REAL(zip_file_get_external_attributes)(archive, entry, flags, system, attributes);
}

zip_file_t *zip_fopen_index(zip_t *archive, zip_uint64_t entry, zip_flags_t flags) {
    return REAL(zip_fopen_index)(archive, entry, flags);
}

zip_int64_t zip_fread(zip_file_t *file, void *bytes, zip_uint64_t size) {
    return REAL(zip_fread)(file, bytes, size);
}

int zip_fclose(zip_file_t *file) {
    return REAL(zip_fclose)(file);
}
