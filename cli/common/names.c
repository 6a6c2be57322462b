#include "common/names.h"

#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"

struct name_table name_table_make(size_t most_names) {
    // At most half full, and a power of two.
    size_t slot_count = 2;
    while (slot_count / 2 < most_names) {
        slot_count *= 2;
    }
    return (struct name_table){
        .names = allocate(most_names, sizeof(const char *)),
        .slots = allocate(slot_count, sizeof(size_t)),
        .slot_count = slot_count,
    };
}

void name_table_release(struct name_table *table) {
    free(table->names);
    free(table->slots);
}

// FNV-1a, with its better-mixed high half folded into the low one.
static size_t hash_name(const char *name) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *name != '\0'; name++) {
        hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    }
    return (size_t)(hash ^ hash >> 32);
}

// The name's slot, or the empty one that it would take.
static size_t *find_slot(const struct name_table *table, const char *name) {
    for (size_t place = hash_name(name);; place++) {
        size_t *slot = &table->slots[place & (table->slot_count - 1)];
        if (*slot == 0 || strcmp(table->names[*slot - 1], name) == 0) {
            return slot;
        }
    }
}

size_t name_table_add(struct name_table *table, const char *name) {
    size_t *slot = find_slot(table, name);
    if (*slot != 0) {
        return *slot - 1;
    }
    table->names[table->count++] = name;
    *slot = table->count;
    return NO_NAME;
}

size_t name_table_find(const struct name_table *table, const char *name) {
    const size_t slot = *find_slot(table, name);
    return slot == 0 ? NO_NAME : slot - 1;
}
