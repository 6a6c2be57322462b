#include "common/writing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/files.h"
#include "common/report.h"
#include "common/signals.h"

enum {
    // It is narrowed by the umask.
    NEW_FILE_MODE = 0666,
    PERMISSION_BITS = 0777,
};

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
        temporary = append_to_path(destination, ".tarsia-partial");
        unlink(temporary);
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    } else {
        temporary = path_beside(destination, ".tarsia-XXXXXX");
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
    file->destination = exists ? realpath(path, NULL) : copy_text(path);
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
