#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"
#include "signals.h"

enum {
    FIRST_READ_BYTES = 1 << 16,
    // Both are narrowed by the umask.
    NEW_FILE_MODE = 0666,
    NEW_FOLDER_MODE = 0777,
    PERMISSION_BITS = 0777,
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

bool is_same_place(const char *first, const char *second) {
    char *one = join(first, folder_length(first), ".");
    char *other = join(second, folder_length(second), ".");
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

struct pending_file {
    bool reuses_temporary;
    // Both are NULL for a file that is written directly.
    char *destination;
    char *temporary;
};

static mode_t new_file_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return NEW_FILE_MODE & ~mask;
}

// A descriptor, or -1 with errno set. Signals are held from here on, until the file is gone.
static int make_temporary(struct pending_file *file) {
    hold_signals();
    const char *destination = file->destination;
    char *temporary = NULL;
    int descriptor = -1;
    if (file->reuses_temporary) {
        temporary = join(destination, strlen(destination), ".tarsia-partial");
        unlink(temporary);
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    } else {
        temporary = join(destination, folder_length(destination), ".tarsia-XXXXXX");
        descriptor = mkstemp(temporary);
    }
    if (descriptor < 0) {
        free(temporary);
    } else {
        file->temporary = temporary;
    }
    return descriptor;
}

// NULL, with errno set, on failure.
static FILE *open_pending(const char *path, struct pending_file *file) {
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        return fopen(path, "wb");
    }
    // A symbolic link stays, and the file that it leads to is replaced.
    file->destination = exists ? realpath(path, NULL) : join("", 0, path);
    if (file->destination == NULL || (exists && access(path, W_OK) != 0)) {
        return NULL;
    }
    const int descriptor = make_temporary(file);
    if (descriptor < 0) {
        return NULL;
    }
    // Some file systems have no permissions, so this may fail.
    fchmod(descriptor, exists ? status.st_mode & PERMISSION_BITS : new_file_mode());
    FILE *stream = fdopen(descriptor, "wb");
    if (stream == NULL) {
        close(descriptor);
    }
    return stream;
}

// Gives the cause of the stream's failure, or 0.
static int close_pending(FILE *stream, const struct pending_file *file) {
    int cause = 0;
    // EINVAL means that the file system has nothing to synchronise.
    if (fflush(stream) != 0 || ferror(stream) != 0 ||
        (file->temporary != NULL && fsync(fileno(stream)) != 0 && errno != EINVAL)) {
        cause = errno == 0 ? EIO : errno;
    }
    return fclose(stream) != 0 && cause == 0 ? errno : cause;
}

static bool write_pending(const char *const *paths, struct pending_file *files, size_t count,
                          content_writer write, const void *context) {
    bool done = true;
    for (size_t index = 0; done && index < count; index++) {
        FILE *stream = open_pending(paths[index], &files[index]);
        done = stream == NULL || write(stream, index, context);
        const int cause = stream == NULL ? errno : close_pending(stream, &files[index]);
        if (done && cause != 0) {
            done = FAIL("cannot write %s: %s", paths[index], strerror(cause));
        }
        done = done && !is_signal_held();
    }
    for (size_t index = 0; index < count; index++) {
        const struct pending_file *file = &files[index];
        if (file->temporary != NULL && done && rename(file->temporary, file->destination) != 0) {
            done = FAIL("cannot write %s: %s", paths[index], strerror(errno));
        }
        if (file->temporary != NULL && !done) {
            unlink(file->temporary);
        }
        free(file->temporary);
        free(file->destination);
    }
    release_signals();
    return done;
}

bool write_files(const char *const *paths, size_t count, content_writer write,
                 const void *context) {
    struct pending_file *files = allocate(count, sizeof(*files));
    const bool done = write_pending(paths, files, count, write, context);
    free(files);
    return done;
}

bool rewrite_file(const char *path, content_writer write, const void *context) {
    struct pending_file file = {.reuses_temporary = true};
    return write_pending(&path, &file, 1, write, context);
}

bool check_writable(const char *path) {
    struct stat status;
    // Opening a pipe would wait for its reader, and closing it would end the reading.
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        return access(path, W_OK) == 0 || FAIL("cannot write %s: %s", path, strerror(errno));
    }
    struct pending_file file = {0};
    FILE *stream = open_pending(path, &file);
    const bool done = stream != NULL || FAIL("cannot write %s: %s", path, strerror(errno));
    if (stream != NULL) {
        fclose(stream);
    }
    if (file.temporary != NULL) {
        unlink(file.temporary);
    }
    free(file.temporary);
    free(file.destination);
    release_signals();
    return done;
}

bool write_to_stream(void *stream, const char *bytes, size_t length) {
    if (stream != NULL && ferror(stream) == 0) {
        fwrite(bytes, 1, length, stream);
    }
    return true;
}
