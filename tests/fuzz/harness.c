#include "harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <sanitizer/common_interface_defs.h>

#include "base/hash.h"
#include "read_through.h"

enum {
    COPY_BYTES = 4096,
    MOST_OPEN_FOLDERS = 4,
};

// Standard error may have been closed, but the sanitizer keeps its own.
void report_broken(const char *promise) {
    __sanitizer_report_error_summary(promise);
    abort();
}

bool accepted(tarsia_status status, const tarsia_error *error) {
    if (status != TARSIA_OK) {
        require(error->status == status && error->message[0] != '\0', "a failure has a message");
        require(status != TARSIA_INTERNAL_ERROR, error->message);
    }
    return status == TARSIA_OK;
}

struct random choices_for(const uint8_t *bytes, size_t size) {
    return (struct random){hash_bytes(HASH_START, bytes, size)};
}

uint8_t *exact_zeros(size_t size) {
    uint8_t *zeros = calloc(size != 0 ? size : 1, 1);
    require(zeros != NULL, "the fuzzer has memory");
    return zeros;
}

uint8_t *exact_copy(const void *bytes, size_t size) {
    uint8_t *copy = exact_zeros(size);
    return size != 0 ? memcpy(copy, bytes, size) : copy;
}

bool discard(void *context, const char *bytes, size_t size) {
    (void)context;
    read_through(bytes, size);
    return true;
}

// ---- Files ----

static char scratch_folder[PATH_MAX / 2];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_scratch_folder(void) {
    nftw(scratch_folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    if (scratch_folder[0] == '\0') {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, sizeof(scratch_folder), "%s/tarsia-fuzz-XXXXXX",
                 parent != NULL ? parent : "/tmp");
        require(mkdtemp(scratch_folder) != NULL, "a temporary folder can be made");
        atexit(remove_scratch_folder);
    }
    static char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", scratch_folder, name);
    return path;
}

// Emptying a file that has contents makes some file systems flush it, so the old one is removed.
static void write_file(const char *path, const void *bytes, size_t size) {
    remove(path);
    FILE *stream = fopen(path, "wb");
    require(stream != NULL, "a file can be made");
    const bool is_written = size == 0 || fwrite(bytes, 1, size, stream) == size;
    require(fclose(stream) == 0 && is_written, "a file can be written");
}

const char *write_scratch_file(const char *name, const void *bytes, size_t size) {
    for (const char *slash = strchr(name, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        char folder[NAME_MAX];
        snprintf(folder, sizeof(folder), "%.*s", (int)(slash - name), name);
        mkdir(scratch_path(folder), S_IRWXU);
    }
    const char *path = scratch_path(name);
    write_file(path, bytes, size);
    return path;
}

struct written read_whole_file(const char *path) {
    FILE *stream = fopen(path, "rb");
    require(stream != NULL, "a file can be read");
    struct written whole = {0};
    char piece[COPY_BYTES];
    for (size_t count = sizeof(piece); count == sizeof(piece);) {
        count = fread(piece, 1, sizeof(piece), stream);
        written_append(&whole, piece, count);
    }
    fclose(stream);
    return whole;
}

void offer_seed(struct written seed) {
    static int count;
    const char *corpus = getenv("TARSIA_CORPUS");
    if (corpus != NULL) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/seed-%d", corpus, count++);
        write_file(path, seed.bytes, seed.size);
    }
}
