#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// It is followed by the key, and then by the binary.
struct header {
    char magic[8];
    uint64_t key_bytes;
    uint64_t binary_bytes;
    uint64_t checksum; // of the binary
};

// Far more than one kernel compiles to, and little enough to read.
static const uint64_t most_binary_bytes = UINT64_C(1) << 28;

// FNV-1a.
static uint64_t hash_of(const void *bytes, size_t count) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t index = 0; index < count; index++) {
        hash = (hash ^ ((const unsigned char *)bytes)[index]) * UINT64_C(0x100000001B3);
    }
    return hash;
}

static struct header header_of(const struct text *key, struct binary binary) {
    return (struct header){"TRSCL01", key->length, binary.size, hash_of(binary.bytes, binary.size)};
}

static struct text path_of(const char *folder, const struct text *key, const char *suffix) {
    struct text path = {0};
    text_print(&path, "%s/%016" PRIx64 ".kernel%s", folder, hash_of(key->characters, key->length),
               suffix);
    return path;
}

bool cache_default_folder(struct text *folder) {
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    // The XDG specification says to ignore a relative path.
    if (caches != NULL && caches[0] == '/') {
        text_print(folder, "%s/tarsia/opencl", caches);
        return true;
    }
    if (home != NULL && home[0] == '/') {
        text_print(folder, "%s/.cache/tarsia/opencl", home);
        return true;
    }
    return false;
}

// ---- Reading ----

static bool read_fully(int file, void *target, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t step = read(file, (char *)target + done, count - done);
        if (step == 0 || (step < 0 && errno != EINTR)) {
            return false;
        }
        done += step > 0 ? (size_t)step : 0;
    }
    return true;
}

static enum cache_outcome read_entry(int file, const struct text *key, struct binary *binary) {
    struct stat status;
    struct header found;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        !read_fully(file, &found, sizeof(found)) || found.binary_bytes > most_binary_bytes ||
        (uint64_t)status.st_size != sizeof(found) + key->length + found.binary_bytes) {
        return CACHE_DAMAGED;
    }
    binary->size = (size_t)found.binary_bytes;
    binary->bytes = malloc(key->length + binary->size);
    if (binary->bytes == NULL) {
        return CACHE_MISSING;
    }
    if (!read_fully(file, binary->bytes, key->length) ||
        memcmp(binary->bytes, key->characters, key->length) != 0 ||
        !read_fully(file, binary->bytes, binary->size)) {
        return CACHE_DAMAGED;
    }
    const struct header expected = header_of(key, *binary);
    return memcmp(&found, &expected, sizeof(found)) == 0 ? CACHE_FOUND : CACHE_DAMAGED;
}

enum cache_outcome cache_load(const char *folder, const struct text *key, struct binary *binary) {
    *binary = (struct binary){0};
    struct text path = path_of(folder, key, "");
    // Opening a pipe would wait for a writer.
    const int file =
        path.has_failed ? -1 : open(path.characters, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    text_release(&path);
    if (file < 0) {
        return CACHE_MISSING;
    }
    const enum cache_outcome outcome = read_entry(file, key, binary);
    close(file);
    if (outcome != CACHE_FOUND) {
        free(binary->bytes);
        *binary = (struct binary){0};
    }
    return outcome;
}

// ---- Writing ----

// The files are code that will be run, so new folders are the user's alone. Whatever fails here
// fails again, with its reason, when the file is made.
static void make_folders_above(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_fully(int file, const void *source, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t step = write(file, (const char *)source + done, count - done);
        if (step < 0 && errno != EINTR) {
            return false;
        }
        done += step > 0 ? (size_t)step : 0;
    }
    return true;
}

// There is no fsync: the checksum catches what a power cut leaves.
static int write_entry(char *temporary, const char *path, const struct text *key,
                       struct binary binary) {
    make_folders_above(temporary);
    const int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0) {
        return errno;
    }
    const struct header header = header_of(key, binary);
    const bool is_written = write_fully(file, &header, sizeof(header)) &&
                            write_fully(file, key->characters, key->length) &&
                            write_fully(file, binary.bytes, binary.size);
    int reason = is_written ? 0 : errno;
    if (close(file) != 0 && reason == 0) {
        reason = errno;
    }
    if (reason == 0 && rename(temporary, path) != 0) {
        reason = errno;
    }
    if (reason != 0) {
        unlink(temporary);
    }
    return reason;
}

int cache_store(const char *folder, const struct text *key, struct binary binary) {
    struct text path = path_of(folder, key, "");
    struct text temporary = path_of(folder, key, ".XXXXXX");
    const int reason = path.has_failed || temporary.has_failed
                           ? ENOMEM
                           : write_entry(temporary.characters, path.characters, key, binary);
    text_release(&path);
    text_release(&temporary);
    return reason;
}
