#include "common/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/report.h"

enum {
    FIRST_READ_BYTES = 1 << 16,
    // It is narrowed by the umask.
    NEW_FOLDER_MODE = 0777,
};

bool read_file(const char *path, struct contents *contents) {
    *contents = (struct contents){.path = path};
    FILE *stream = fopen(path, "rb");
    if (stream == NULL) {
        return FAIL("cannot read %s: %s", path, strerror(errno));
    }
    size_t capacity = 0;
    while (contents->size == capacity) {
        capacity = capacity == 0 ? FIRST_READ_BYTES : 2 * capacity;
        contents->bytes = reallocate(contents->bytes, capacity, 1);
        contents->size +=
            fread(contents->bytes + contents->size, 1, capacity - contents->size, stream);
    }
    const bool done = ferror(stream) == 0 || FAIL("cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    contents->bytes = reallocate(contents->bytes, contents->size + 1, 1);
    contents->bytes[contents->size] = '\0';
    return done;
}

bool starts_with(const struct contents *contents, const char *magic) {
    return contents->size >= strlen(magic) && memcmp(contents->bytes, magic, strlen(magic)) == 0;
}

uint32_t load_unsigned(const unsigned char *bytes, size_t count, bool big_endian) {
    uint32_t value = 0;
    for (size_t index = 0; index < count; index++) {
        value = value << 8 | bytes[big_endian ? index : count - 1 - index];
    }
    return value;
}

bool is_same_file(const char *first, const char *second) {
    struct stat one;
    struct stat other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot + 1, extension) == 0;
}

const char *model_format_of(const char *path) {
    static const char *const formats[] = {"tflite", "circle", "onnx", NULL};
    size_t index = 0;
    while (formats[index] != NULL && !has_extension(path, formats[index])) {
        index++;
    }
    return formats[index];
}

char *join_path(const char *folder, const char *name) {
    const size_t length = strlen(folder);
    const size_t capacity = length + strlen(name) + sizeof("/");
    char *path = allocate(capacity, 1);
    snprintf(path, capacity, "%s%s%s", folder, length > 0 && folder[length - 1] == '/' ? "" : "/",
             name);
    return path;
}

// A new string: the first `length` bytes of `start`, then `end`.
static char *join(const char *start, size_t length, const char *end) {
    char *text = allocate(length + strlen(end) + 1, 1);
    memcpy(text, start, length);
    memcpy(text + length, end, strlen(end) + 1);
    return text;
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash == NULL ? 0 : (size_t)(slash + 1 - path);
}

char *path_beside(const char *path, const char *name) {
    return join(path, folder_length(path), name);
}

char *append_to_path(const char *path, const char *suffix) {
    return join(path, strlen(path), suffix);
}

bool is_same_place(const char *first, const char *second) {
    char *one = path_beside(first, ".");
    char *other = path_beside(second, ".");
    const bool has_same_name =
        strcmp(first + folder_length(first), second + folder_length(second)) == 0;
    const bool is_same = is_same_file(first, second) || (has_same_name && is_same_file(one, other));
    free(one);
    free(other);
    return is_same;
}

bool make_folder(const char *path) {
    const size_t length = strlen(path);
    int cause = 0;
    for (size_t end = 1; end <= length && cause == 0; end++) {
        if (end == length || path[end] == '/') {
            char *parent = join(path, end, "");
            cause = mkdir(parent, NEW_FOLDER_MODE) == 0 || errno == EEXIST ? 0 : errno;
            free(parent);
        }
    }
    return is_folder(path) ||
           FAIL("cannot make the folder %s: %s", path, strerror(cause == 0 ? ENOTDIR : cause));
}

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

FILE *open_temporary(void) {
    char *path = join_path(temporary_folder(), "tarsia-XXXXXX");
    const int descriptor = mkstemp(path);
    if (descriptor >= 0) {
        unlink(path);
    }
    free(path);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
}
