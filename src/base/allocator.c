#include "base/allocator.h"

#include "base/platform.h"

static void *system_allocate(void *context, size_t bytes, size_t alignment) {
    (void)context;
    return platform_allocate(bytes, alignment);
}

static void system_release(void *context, void *pointer, size_t bytes) {
    (void)context;
    (void)bytes;
    platform_release(pointer);
}

tarsia_allocator allocator_or_default(const tarsia_allocator *allocator) {
    if (allocator != NULL) {
        return *allocator;
    }
    return (tarsia_allocator){.allocate = system_allocate, .release = system_release};
}

void *allocator_allocate(const tarsia_allocator *allocator, size_t bytes) {
    // No object is this large, so the size has saturated on its way here.
    if (bytes > PTRDIFF_MAX) {
        return NULL;
    }
    return allocator->allocate(allocator->context, bytes, BLOCK_ALIGNMENT);
}

void allocator_release(const tarsia_allocator *allocator, void *pointer, size_t bytes) {
    if (pointer != NULL) {
        allocator->release(allocator->context, pointer, bytes);
    }
}
