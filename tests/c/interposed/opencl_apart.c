// The OpenCL backend at $APART_PLUGIN, but with a buffer of exactly its size for each tensor of the
// arena. A memory checker then sees any access past a tensor, which an arena would hide.
#include <dlfcn.h>
#include <stdlib.h>

#include "tarsia/backend.h"

enum {
    MOST_BUFFERS = 1 << 14,
    MOST_LOCATIONS = 256,
};

// Tensors with the same place and size share a buffer, as a view and its parent must.
struct arena {
    size_t count;
    struct {
        size_t offset;
        size_t bytes;
        void *memory;
    } buffers[MOST_BUFFERS];
};

struct prepared {
    void *inner;
    const tarsia_backend_group *groups;
};

static const tarsia_backend *inner;

// The header declares it constant, but it is filled in when the library is loaded.
tarsia_backend outer __asm__("tarsia_plugin");

static tarsia_location set_apart(void *device, tarsia_location location,
                                 const tarsia_tensor *tensor) {
    struct arena *arena = location.memory;
    const size_t bytes = inner->stored_bytes(device, tensor);
    size_t index = 0;
    while (index < arena->count && (arena->buffers[index].offset != location.offset ||
                                    arena->buffers[index].bytes != bytes)) {
        index++;
    }
    if (index == arena->count) {
        tarsia_error error;
        if (arena->count++ == MOST_BUFFERS ||
            inner->allocate(device, bytes, &arena->buffers[index].memory, &error) != TARSIA_OK) {
            abort();
        }
        arena->buffers[index].offset = location.offset;
        arena->buffers[index].bytes = bytes;
    }
    return (tarsia_location){arena->buffers[index].memory, 0};
}

static tarsia_status allocate(void *device, size_t bytes, void **memory, tarsia_error *error) {
    (void)device;
    (void)bytes;
    (void)error;
    *memory = calloc(1, sizeof(struct arena));
    return *memory != NULL ? TARSIA_OK : TARSIA_OUT_OF_MEMORY;
}

static void release(void *device, void *memory) {
    struct arena *arena = memory;
    for (size_t index = 0; index < arena->count; index++) {
        inner->release(device, arena->buffers[index].memory);
    }
    free(arena);
}

static tarsia_status upload(void *device, const tarsia_tensor *tensor, const void *source,
                            tarsia_location target, tarsia_error *error) {
    return inner->upload(device, tensor, source, set_apart(device, target, tensor), error);
}

static tarsia_status download(void *device, const tarsia_tensor *tensor, tarsia_location source,
                              void *target, tarsia_error *error) {
    return inner->download(device, tensor, set_apart(device, source, tensor), target, error);
}

static tarsia_status prepare(void *device, const tarsia_backend_group *groups, size_t group_count,
                             void **handle, tarsia_error *error) {
    struct prepared *prepared = calloc(1, sizeof(*prepared));
    if (prepared == NULL ||
        inner->prepare(device, groups, group_count, &prepared->inner, error) != TARSIA_OK) {
        free(prepared);
        return TARSIA_SYSTEM_ERROR;
    }
    prepared->groups = groups;
    *handle = prepared;
    return TARSIA_OK;
}

static void discard(void *device, void *handle) {
    struct prepared *prepared = handle;
    inner->discard(device, prepared->inner);
    free(prepared);
}

static tarsia_status run(void *device, const tarsia_backend_run *request, tarsia_error *error) {
    const struct prepared *prepared = request->prepared;
    const tarsia_backend_group *group = &prepared->groups[request->group];
    tarsia_location locations[MOST_LOCATIONS];
    for (size_t index = 0; index < group->node_count; index++) {
        const tarsia_backend_node *node = &group->nodes[index];
        for (size_t use = 0; use < node->input_count + node->output_count; use++) {
            const tarsia_backend_operand *operand = use < node->input_count
                                                        ? &node->inputs[use]
                                                        : &node->outputs[use - node->input_count];
            if (operand->kind == TARSIA_OPERAND_STORED) {
                locations[operand->index] =
                    set_apart(device, request->locations[operand->index], operand->tensor);
            }
        }
    }
    const tarsia_backend_run moved = {prepared->inner, request->group, locations, {0}};
    return inner->run(device, &moved, error);
}

__attribute__((constructor)) static void wrap(void) {
    void *library = dlopen(getenv("APART_PLUGIN"), RTLD_NOW);
    inner = library == NULL ? NULL : dlsym(library, "tarsia_plugin");
    if (inner == NULL) {
        abort();
    }
    outer = *inner;
    outer.allocate = allocate;
    outer.release = release;
    outer.upload = upload;
    outer.download = download;
    outer.prepare = prepare;
    outer.discard = discard;
    outer.run = run;
}
