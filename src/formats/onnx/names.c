// A hash table with open addressing, at most half full.
#include "base/hash.h"
#include "formats/onnx/importer.h"

enum {
    LEAST_CAPACITY = 16
};

static struct named *slot_of(const struct names *names, struct span name) {
    // Starting from an address, so that a file cannot choose names that all meet in one place.
    const uint64_t hash = hash_bytes(HASH_START ^ (uintptr_t)names->slots, name.bytes, name.size);
    size_t place = (size_t)(hash ^ hash >> 32) & (names->capacity - 1);
    while (names->slots[place].item != NULL && !spans_equal(names->slots[place].name, name)) {
        place = (place + 1) & (names->capacity - 1);
    }
    return &names->slots[place];
}

void *names_find(const struct names *names, struct span name) {
    return names->count != 0 ? slot_of(names, name)->item : NULL;
}

void names_add(struct sketch *sketch, struct names *names, struct span name, void *item) {
    if (2 * names->count >= names->capacity) {
        struct names grown = {.capacity = max_size(2 * names->capacity, LEAST_CAPACITY),
                              .count = names->count};
        grown.slots = sketch_allocate(sketch, grown.capacity, sizeof(*grown.slots));
        if (grown.slots == NULL) {
            return;
        }
        for (size_t index = 0; index < names->capacity; index++) {
            if (names->slots[index].item != NULL) {
                *slot_of(&grown, names->slots[index].name) = names->slots[index];
            }
        }
        *names = grown;
    }
    *slot_of(names, name) = (struct named){name, item};
    names->count++;
}

const char *text_of(struct sketch *sketch, struct span span) {
    char *text = sketch_allocate(sketch, span.size + 1, 1);
    return text != NULL ? memcpy(text, span_characters(span), span.size) : "";
}
