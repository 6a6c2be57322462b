#include "formats/tflite/rewrite.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/sort.h"

tarsia_status rewrite_replace(struct rewrite *rewrite, uint64_t position, const void *bytes,
                              size_t size) {
    if (flatbuffer_range(&rewrite->file, position, size) == NULL) {
        return flatbuffer_check(&rewrite->file, rewrite->error);
    }
    rewrite->patches = region_grow(rewrite->region, rewrite->patches, &rewrite->patch_capacity,
                                   rewrite->patch_count + 1, sizeof(*rewrite->patches));
    if (rewrite->patches == NULL) {
        return FAIL_OUT_OF_MEMORY(rewrite->error);
    }
    rewrite->patches[rewrite->patch_count++] =
        (struct rewrite_patch){(size_t)position, bytes, size};
    return TARSIA_OK;
}

tarsia_status rewrite_shift(struct rewrite *rewrite, uint64_t position, size_t size) {
    const unsigned char *old = flatbuffer_range(&rewrite->file, position, size);
    if (old == NULL) {
        return flatbuffer_check(&rewrite->file, rewrite->error);
    }
    uint64_t *number = region_allocate(rewrite->region, 1, sizeof(*number));
    if (number == NULL) {
        return FAIL_OUT_OF_MEMORY(rewrite->error);
    }
    memcpy(number, old, size);
    const uint64_t limit = size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
    if (rewrite->head_bytes >= limit - *number) {
        return FAIL(rewrite->error, TARSIA_UNSUPPORTED,
                    "expected the offset at byte %" PRIu64
                    " to have room to grow by %zu, found %" PRIu64,
                    position, rewrite->head_bytes, *number);
    }
    *number += rewrite->head_bytes;
    return rewrite_replace(rewrite, position, number, size);
}

// A file may lead to one object twice, which gives the same patch twice.
static bool is_repeat(const struct rewrite_patch *first, const struct rewrite_patch *second) {
    return first->position == second->position && first->size == second->size &&
           memcmp(first->bytes, second->bytes, first->size) == 0;
}

// Leaves the patches in the file's order, and each only once.
static tarsia_status order_patches(struct rewrite *rewrite) {
    struct keyed *order = keyed_allocate(rewrite->region, rewrite->patch_count);
    struct rewrite_patch *ordered =
        region_allocate(rewrite->region, rewrite->patch_count, sizeof(*ordered));
    if (order == NULL || ordered == NULL) {
        return FAIL_OUT_OF_MEMORY(rewrite->error);
    }
    for (size_t index = 0; index < rewrite->patch_count; index++) {
        order[index] = (struct keyed){rewrite->patches[index].position, (uint32_t)index};
    }
    keyed_sort(order, rewrite->patch_count);
    size_t count = 0;
    size_t end = 0;
    for (size_t index = 0; index < rewrite->patch_count; index++) {
        const struct rewrite_patch *patch = &rewrite->patches[order[index].index];
        if (patch->position >= end) {
            ordered[count++] = *patch;
            end = patch->position + patch->size;
        } else if (!is_repeat(&ordered[count - 1], patch)) {
            return FAIL(rewrite->error, TARSIA_INVALID_MODEL,
                        "damaged: expected one object at byte %zu, found two", patch->position);
        }
    }
    rewrite->patches = ordered;
    rewrite->patch_count = count;
    rewrite->patch_capacity = count;
    return TARSIA_OK;
}

static bool put(tarsia_write_function write, void *context, const void *bytes, size_t size) {
    return size == 0 || write(context, bytes, size);
}

tarsia_status rewrite_finish(struct rewrite *rewrite, tarsia_write_function write, void *context) {
    TRY(flatbuffer_check(&rewrite->file, rewrite->error));
    TRY(order_patches(rewrite));
    if (write == NULL) {
        return TARSIA_OK;
    }
    const unsigned char *old = rewrite->file.bytes;
    bool going = put(write, context, rewrite->head, rewrite->head_bytes);
    size_t done = 0;
    for (size_t index = 0; going && index < rewrite->patch_count; index++) {
        const struct rewrite_patch *patch = &rewrite->patches[index];
        going = put(write, context, old + done, patch->position - done) &&
                put(write, context, patch->bytes, patch->size);
        done = patch->position + patch->size;
    }
    if (!going || !put(write, context, old + done, rewrite->file.size - done)) {
        return FAIL(rewrite->error, TARSIA_SYSTEM_ERROR, "the writer stopped");
    }
    return TARSIA_OK;
}
