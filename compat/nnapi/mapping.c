#include "mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ANeuralNetworksMemory {
    atomic_int references;
    unsigned char *pages;
    size_t skipped; // from the start of the first page to the caller's offset
    size_t size;
    int protection;
};

// A mapping may reach past the end of a file, but touching that part raises SIGBUS.
static bool has_range(int descriptor, size_t offset, size_t size) {
    struct stat file;
    if (fstat(descriptor, &file) != 0 || size == 0 || size > SIZE_MAX - offset) {
        return false;
    }
    return !S_ISREG(file.st_mode) || offset + size <= (uint64_t)file.st_size;
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protection, int descriptor, size_t offset,
                                       ANeuralNetworksMemory **memory) {
    if (memory == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *memory = NULL;
    if (!has_range(descriptor, offset, size)) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    ANeuralNetworksMemory *made = malloc(sizeof(*made));
    if (made == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    atomic_init(&made->references, 1);
    made->skipped = offset % (size_t)sysconf(_SC_PAGESIZE);
    made->size = size;
    made->protection = protection;
    made->pages = mmap(NULL, made->skipped + size, protection, MAP_SHARED, descriptor,
                       (off_t)(offset - made->skipped));
    if (made->pages == MAP_FAILED) {
        free(made);
        return ANEURALNETWORKS_UNMAPPABLE;
    }
    *memory = made;
    return ANEURALNETWORKS_NO_ERROR;
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory *memory) {
    if (memory != NULL && drop_reference(&memory->references)) {
        munmap(memory->pages, memory->skipped + memory->size);
        free(memory);
    }
}

int memory_locate(const ANeuralNetworksMemory *memory, size_t offset, size_t length, int access,
                  void **bytes) {
    if (memory == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    if (offset > memory->size || length > memory->size - offset ||
        (memory->protection & access) == 0) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    *bytes = memory->pages + memory->skipped + offset;
    return ANEURALNETWORKS_NO_ERROR;
}

void memory_hold(ANeuralNetworksMemory **holder, const ANeuralNetworksMemory *memory) {
    ANeuralNetworksMemory *held = (ANeuralNetworksMemory *)memory;
    if (held != NULL) {
        atomic_fetch_add(&held->references, 1);
    }
    ANeuralNetworksMemory_free(*holder);
    *holder = held;
}
