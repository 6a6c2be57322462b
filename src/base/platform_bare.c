// Stands in for platform_posix.c where there is no operating system: one thread, no files, no heap
// and a clock that stands still.
#include "base/error.h"
#include "base/platform.h"

// NOLINTBEGIN(misc-unused-parameters)

static tarsia_status refuse(const char *action, tarsia_error *error) {
    return FAIL(error, TARSIA_UNSUPPORTED, "to %s, build with TARSIA_OS=ON", action);
}

tarsia_status platform_map_file(const char *path, struct mapped_file *file, tarsia_error *error) {
    *file = (struct mapped_file){0};
    return refuse("read a file", error);
}

tarsia_status platform_map_marked(const char *path, struct mapped_file *file,
                                  struct file_marks *marks, tarsia_error *error) {
    *file = (struct mapped_file){0};
    return refuse("read a file", error);
}

tarsia_status platform_map_file_inside(const char *folder, const char *path,
                                       struct mapped_file *file, tarsia_error *error) {
    *file = (struct mapped_file){0};
    return refuse("read a file", error);
}

bool platform_exists(const char *path) {
    return false;
}

bool platform_is_folder(const char *path) {
    return false;
}

void platform_unmap_file(struct mapped_file *file) {
}

void platform_evict(const struct mapped_file *file, const void *start, size_t bytes) {
}

void platform_prefault(const void *start, size_t bytes, bool is_written) {
}

void *platform_allocate(size_t bytes, size_t alignment) {
    return NULL;
}

void platform_release(void *block) {
}

tarsia_status platform_begin_writing(struct file_writer *writer, tarsia_error *error) {
    return refuse("write a file", error);
}

void platform_write(struct file_writer *writer, const void *bytes, size_t size) {
}

tarsia_status platform_finish_writing(struct file_writer *writer, uint32_t seal,
                                      tarsia_error *error) {
    return refuse("write a file", error);
}

void *platform_load_library(const char *path, tarsia_error *error) {
    refuse("load a library", error);
    return NULL;
}

const void *platform_find_symbol(void *library, const char *name) {
    return NULL;
}

uint64_t platform_nanoseconds(void) {
    return 0;
}

int32_t platform_usable_cores(void) {
    return 1;
}

size_t platform_cache_bytes(void) {
    return 0;
}

tarsia_status platform_thread_start(struct platform_thread *thread, enum thread_stack stack,
                                    void *(*function)(void *), void *argument,
                                    tarsia_error *error) {
    return refuse("start a thread", error);
}

void platform_thread_join(struct platform_thread *thread) {
}

void platform_thread_yield(void) {
}

void platform_lock_create(struct platform_lock *lock) {
}

void platform_lock_destroy(struct platform_lock *lock) {
}

void platform_lock_acquire(struct platform_lock *lock) {
}

void platform_lock_release(struct platform_lock *lock) {
}

void platform_hold_off_forks(void) {
}

void platform_allow_forks(void) {
}

void platform_condition_create(struct platform_condition *condition) {
}

void platform_condition_destroy(struct platform_condition *condition) {
}

void platform_condition_wait(struct platform_condition *condition, struct platform_lock *lock) {
}

void platform_condition_wait_for(struct platform_condition *condition, struct platform_lock *lock,
                                 uint64_t nanoseconds) {
}

void platform_condition_wake_all(struct platform_condition *condition) {
}

// NOLINTEND(misc-unused-parameters)
