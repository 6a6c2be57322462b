// All that the library needs from an operating system: files, pages, libraries, a clock and
// threads. A port replaces platform_posix.c and the three handles here, as platform_bare.c does.
#ifndef TARSIA_BASE_PLATFORM_H
#define TARSIA_BASE_PLATFORM_H

#include "tarsia/base.h"

#if defined(TARSIA_NO_OS)
typedef char thread_handle;
typedef char lock_handle;
typedef char condition_handle;
#else
#include <pthread.h>
typedef pthread_t thread_handle;
typedef pthread_mutex_t lock_handle;
typedef pthread_cond_t condition_handle;
#endif

// Read-only. An empty file has NULL bytes.
struct mapped_file {
    const unsigned char *bytes;
    size_t size;
};

tarsia_status platform_map_file(const char *path, struct mapped_file *file, tarsia_error *error);

enum {
    SEAL_COUNT = 1000 * 1000 * 1000
};

struct file_marks {
    uint64_t identity; // differs for another file, and once this one has been changed
    uint32_t seal;     // what its writer set, unless it has been written to since
};

tarsia_status platform_map_marked(const char *path, struct mapped_file *file,
                                  struct file_marks *marks, tarsia_error *error);

// As platform_map_file, for a relative path with no "..". Fails if any part of it is a symbolic
// link.
tarsia_status platform_map_file_inside(const char *folder, const char *path,
                                       struct mapped_file *file, tarsia_error *error);

bool platform_exists(const char *path);
bool platform_is_folder(const char *path);

void platform_unmap_file(struct mapped_file *file);

// Lets the system drop the pages of a range that will not be read again soon. The contents stay
// readable. Does nothing for a range outside the file.
void platform_evict(const struct mapped_file *file, const void *start, size_t bytes);

// Says that a range is about to be read, or written, so that its pages can be mapped in one go.
void platform_prefault(const void *start, size_t bytes, bool is_written);

// The default allocator's memory. NULL when there is none.
void *platform_allocate(size_t bytes, size_t alignment);
void platform_release(void *block);

enum {
    TEMPORARY_SUFFIX_BYTES = 32
};

// Replaces a file whole or not at all. The caller sets the first two members.
struct file_writer {
    const char *path;
    char *temporary_path; // room for the path and TEMPORARY_SUFFIX_BYTES
    int descriptor;
    int failure;
};

// Once begun it must be finished, which reports any failure to write. A file gets its seal, which
// is below SEAL_COUNT, only when all of it is on the disk; some file systems do not keep one.
tarsia_status platform_begin_writing(struct file_writer *writer, tarsia_error *error);
void platform_write(struct file_writer *writer, const void *bytes, size_t size);
tarsia_status platform_finish_writing(struct file_writer *writer, uint32_t seal,
                                      tarsia_error *error);

// Loads a shared library, which then stays: a driver may have started threads in it. NULL on
// failure, with the system's reason in `error`. A name with no slash is searched for.
void *platform_load_library(const char *path, tarsia_error *error);
// NULL if it has none of that name.
const void *platform_find_symbol(void *library, const char *name);

// Monotonic.
uint64_t platform_nanoseconds(void);

// The cores that this process may use; at least 1.
int32_t platform_usable_cores(void);

// The largest cache that a core has to itself, or 0 if that is not known.
size_t platform_cache_bytes(void);

struct platform_thread {
    thread_handle handle;
};

enum thread_stack {
    KERNEL_STACK, // for our own kernels, which keep little on it
    USUAL_STACK,  // for a thread that may call a plug-in, a custom operator or an observer
};

tarsia_status platform_thread_start(struct platform_thread *thread, enum thread_stack stack,
                                    void *(*function)(void *), void *argument, tarsia_error *error);
void platform_thread_join(struct platform_thread *thread);
// Offers the core to another thread.
void platform_thread_yield(void);

struct platform_lock {
    lock_handle handle;
};

void platform_lock_create(struct platform_lock *lock);
void platform_lock_destroy(struct platform_lock *lock);
void platform_lock_acquire(struct platform_lock *lock);
void platform_lock_release(struct platform_lock *lock);

// Between these two, which do not nest, a fork by another thread waits. They surround the use of a
// lock that a child may need.
void platform_hold_off_forks(void);
void platform_allow_forks(void);

struct platform_condition {
    condition_handle handle;
};

void platform_condition_create(struct platform_condition *condition);
void platform_condition_destroy(struct platform_condition *condition);
void platform_condition_wait(struct platform_condition *condition, struct platform_lock *lock);
// It may also return early, or if the system's clock is set back, late.
void platform_condition_wait_for(struct platform_condition *condition, struct platform_lock *lock,
                                 uint64_t nanoseconds);
void platform_condition_wake_all(struct platform_condition *condition);

#endif
