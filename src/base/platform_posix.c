// platform.h for Linux and other POSIX systems.
#include "base/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/hash.h"

// The usual size would only use up address space in a thread for kernels.
static const size_t stack_bytes[] = {
    [KERNEL_STACK] = (size_t)256 << 10, [USUAL_STACK] = (size_t)8 << 20};

static const size_t huge_page_bytes = (size_t)2 * 1024 * 1024;

// A few faults cost less than the call that would save them.
enum {
    LEAST_PREFAULTED_BYTES = 16 * 1024
};

static tarsia_status fail_with_errno(tarsia_error *error, const char *action, int number) {
    char buffer[128] = "";
#if defined(__GLIBC__) && defined(_GNU_SOURCE)
    const char *reason = strerror_r(number, buffer, sizeof(buffer));
#else
    const char *reason = strerror_r(number, buffer, sizeof(buffer)) == 0 ? buffer : "failed";
#endif
    return FAIL(error, TARSIA_SYSTEM_ERROR, "cannot %s: %s", action, reason);
}

static tarsia_status map_descriptor(int descriptor, struct mapped_file *file,
                                    struct file_marks *marks, tarsia_error *error) {
    struct stat details;
    if (fstat(descriptor, &details) != 0) {
        return fail_with_errno(error, "read the file", errno);
    }
    if (!S_ISREG(details.st_mode)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a regular file, found %s",
                    S_ISDIR(details.st_mode) ? "a folder" : "a pipe or device");
    }
    if (details.st_size == 0) {
        return TARSIA_OK;
    }
    if ((uintmax_t)details.st_size > PTRDIFF_MAX) {
        return fail_with_errno(error, "map the file", EFBIG);
    }
    const size_t size = (size_t)details.st_size;
    const void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return fail_with_errno(error, "map the file", errno);
    }
    const int64_t facts[] = {(int64_t)details.st_dev, (int64_t)details.st_ino,
                             details.st_size,         details.st_mtim.tv_sec,
                             details.st_mtim.tv_nsec, details.st_ctim.tv_sec,
                             details.st_ctim.tv_nsec};
    *marks = (struct file_marks){hash_long(HASH_START, facts, sizeof(facts)),
                                 (uint32_t)details.st_mtim.tv_nsec};
    *file = (struct mapped_file){bytes, size};
    return TARSIA_OK;
}

tarsia_status platform_map_file(const char *path, struct mapped_file *file, tarsia_error *error) {
    return platform_map_marked(path, file, &(struct file_marks){0}, error);
}

tarsia_status platform_map_marked(const char *path, struct mapped_file *file,
                                  struct file_marks *marks, tarsia_error *error) {
    *file = (struct mapped_file){0};
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return fail_with_errno(error, "open the file", errno);
    }
    const tarsia_status status = map_descriptor(descriptor, file, marks, error);
    close(descriptor);
    return status;
}

// Replaces a folder's descriptor by that of one of its entries, or by -1 on failure.
static tarsia_status descend(int *descriptor, const char *name, tarsia_error *error) {
    const int folder = *descriptor;
    *descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    const int cause = errno;
    close(folder);
    if (*descriptor < 0 && cause == ELOOP) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected '%s' to be a file or folder, found a symbolic link", name);
    }
    return *descriptor < 0 ? fail_with_errno(error, "open the file", cause) : TARSIA_OK;
}

// One part at a time, since O_NOFOLLOW guards only the last part of a path.
tarsia_status platform_map_file_inside(const char *folder, const char *path,
                                       struct mapped_file *file, tarsia_error *error) {
    *file = (struct mapped_file){0};
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (descriptor < 0) {
        return fail_with_errno(error, "open the folder", errno);
    }
    for (; *path != '\0'; path += strspn(path, "/")) {
        // A longer name is cut to one that is still too long for the system.
        char name[NAME_MAX + 2] = "";
        const size_t length = strcspn(path, "/");
        memcpy(name, path, min_size(length, sizeof(name) - 1));
        TRY(descend(&descriptor, name, error));
        path += length;
    }
    const tarsia_status status = map_descriptor(descriptor, file, &(struct file_marks){0}, error);
    close(descriptor);
    return status;
}

bool platform_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool platform_is_folder(const char *path) {
    struct stat details;
    return stat(path, &details) == 0 && S_ISDIR(details.st_mode);
}

void platform_unmap_file(struct mapped_file *file) {
    if (file->bytes != NULL) {
        munmap((void *)file->bytes, file->size);
    }
    *file = (struct mapped_file){0};
}

// Advice is only ever a help, so its failure is ignored. It covers the whole units in the range.
static void advise(const void *start, size_t bytes, size_t unit, int advice) {
    const size_t skipped = (unit - (uintptr_t)start % unit) % unit;
    if (bytes >= skipped + unit) {
        madvise((unsigned char *)start + skipped, (bytes - skipped) / unit * unit, advice);
    }
}

void platform_evict(const struct mapped_file *file, const void *start, size_t bytes) {
    const size_t offset = (uintptr_t)start - (uintptr_t)file->bytes;
    if (offset < file->size && bytes <= file->size - offset) {
        advise(start, bytes, (size_t)sysconf(_SC_PAGESIZE), MADV_DONTNEED);
    }
}

void platform_prefault(const void *start, size_t bytes, bool is_written) {
#if defined(MADV_POPULATE_WRITE)
    if (bytes >= LEAST_PREFAULTED_BYTES) {
        advise(start, bytes, (size_t)sysconf(_SC_PAGESIZE),
               is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    }
#else
    (void)start;
    (void)bytes;
    (void)is_written;
#endif
}

// Huge pages take fewer faults and fewer entries of the TLB. Only those that a block fills are
// asked for, so that it takes no more memory.
void *platform_allocate(size_t bytes, size_t alignment) {
    void *block = NULL;
    const size_t least = bytes >= huge_page_bytes ? huge_page_bytes : sizeof(void *);
    if (posix_memalign(&block, max_size(alignment, least), bytes) != 0) {
        return NULL;
    }
#if defined(MADV_HUGEPAGE)
    advise(block, bytes, huge_page_bytes, MADV_HUGEPAGE);
#endif
    return block;
}

void platform_release(void *block) {
    free(block);
}

// A device or a pipe cannot be replaced, so it is written directly, and has no temporary path.
tarsia_status platform_begin_writing(struct file_writer *writer, tarsia_error *error) {
    struct stat details;
    const bool exists = stat(writer->path, &details) == 0;
    if (exists && !S_ISREG(details.st_mode)) {
        writer->temporary_path = NULL;
        writer->descriptor = open(writer->path, O_WRONLY | O_CLOEXEC);
    } else {
        snprintf(writer->temporary_path, strlen(writer->path) + TEMPORARY_SUFFIX_BYTES,
                 "%s.%x-%llx", writer->path, (unsigned)getpid(),
                 (unsigned long long)platform_nanoseconds());
        writer->descriptor = open(writer->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                  exists ? details.st_mode & 0777 : 0666);
    }
    return writer->descriptor >= 0 ? TARSIA_OK : fail_with_errno(error, "write the file", errno);
}

void platform_write(struct file_writer *writer, const void *bytes, size_t size) {
    for (size_t done = 0; done < size && writer->failure == 0;) {
        const ssize_t count = write(writer->descriptor, (const char *)bytes + done, size - done);
        writer->failure = count < 0 && errno != EINTR ? errno : 0;
        done += count > 0 ? (size_t)count : 0;
    }
}

// The seal is the fraction of a second in the file's time of modification, which any write
// replaces. Some file systems report a full disk only here; EINVAL means that they do not
// synchronise.
static void make_durable(struct file_writer *writer, uint32_t seal) {
    if (fsync(writer->descriptor) == 0) {
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {time(NULL) - 1, (long)seal}};
        futimens(writer->descriptor, times);
    } else if (errno != EINVAL) {
        writer->failure = errno;
    }
}

tarsia_status platform_finish_writing(struct file_writer *writer, uint32_t seal,
                                      tarsia_error *error) {
    const char *temporary = writer->temporary_path;
    if (temporary != NULL && writer->failure == 0) {
        make_durable(writer, seal);
    }
    if (close(writer->descriptor) != 0 && writer->failure == 0) {
        writer->failure = errno;
    }
    if (temporary != NULL && writer->failure == 0 && rename(temporary, writer->path) != 0) {
        writer->failure = errno;
    }
    if (temporary != NULL && writer->failure != 0) {
        unlink(temporary);
    }
    return writer->failure == 0 ? TARSIA_OK
                                : fail_with_errno(error, "write the file", writer->failure);
}

void *platform_load_library(const char *path, tarsia_error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
        error_format(error, TARSIA_SYSTEM_ERROR, "%s", dlerror());
    }
    return library;
}

const void *platform_find_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

uint64_t platform_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

int32_t platform_usable_cores(void) {
#if defined(__linux__)
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
        return CPU_COUNT(&allowed);
    }
#endif
    return (int32_t)clamp_int(sysconf(_SC_NPROCESSORS_ONLN), 1, INT32_MAX);
}

size_t platform_cache_bytes(void) {
#if defined(_SC_LEVEL2_CACHE_SIZE)
    return (size_t)max_int(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
    return 0;
#endif
}

tarsia_status platform_thread_start(struct platform_thread *thread, enum thread_stack stack,
                                    void *(*function)(void *), void *argument,
                                    tarsia_error *error) {
    pthread_attr_t attributes;
    int result = pthread_attr_init(&attributes);
    if (result == 0) {
        pthread_attr_setstacksize(&attributes, stack_bytes[stack]);
        result = pthread_create(&thread->handle, &attributes, function, argument);
        pthread_attr_destroy(&attributes);
    }
    if (result == EINVAL) {
        // The host program's thread-local storage is taken from the stack, and did not fit.
        result = pthread_create(&thread->handle, NULL, function, argument);
    }
    return result == 0 ? TARSIA_OK : fail_with_errno(error, "start a thread", result);
}

void platform_thread_join(struct platform_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void platform_thread_yield(void) {
    sched_yield();
}

void platform_lock_create(struct platform_lock *lock) {
    pthread_mutex_init(&lock->handle, NULL);
}

void platform_lock_destroy(struct platform_lock *lock) {
    pthread_mutex_destroy(&lock->handle);
}

void platform_lock_acquire(struct platform_lock *lock) {
    pthread_mutex_lock(&lock->handle);
}

void platform_lock_release(struct platform_lock *lock) {
    pthread_mutex_unlock(&lock->handle);
}

// Threads share it, and a fork has it alone.
static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;

static void close_fork_gate(void) {
    pthread_rwlock_wrlock(&fork_gate);
}

// The child's thread is not the one that closed it, and so may not unlock it.
static void renew_fork_gate(void) {
    pthread_rwlock_init(&fork_gate, NULL);
}

static void watch_forks(void) {
    pthread_atfork(close_fork_gate, platform_allow_forks, renew_fork_gate);
}

void platform_hold_off_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_rwlock_rdlock(&fork_gate);
}

void platform_allow_forks(void) {
    pthread_rwlock_unlock(&fork_gate);
}

void platform_condition_create(struct platform_condition *condition) {
    pthread_cond_init(&condition->handle, NULL);
}

void platform_condition_destroy(struct platform_condition *condition) {
    pthread_cond_destroy(&condition->handle);
}

void platform_condition_wait(struct platform_condition *condition, struct platform_lock *lock) {
    pthread_cond_wait(&condition->handle, &lock->handle);
}

void platform_condition_wait_for(struct platform_condition *condition, struct platform_lock *lock,
                                 uint64_t nanoseconds) {
    const uint64_t second = 1000000000;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    nanoseconds += (uint64_t)deadline.tv_nsec;
    deadline.tv_sec += (time_t)(nanoseconds / second);
    deadline.tv_nsec = (long)(nanoseconds % second);
    pthread_cond_timedwait(&condition->handle, &lock->handle, &deadline);
}

void platform_condition_wake_all(struct platform_condition *condition) {
    pthread_cond_broadcast(&condition->handle);
}
