#include "formats/tflite/export/draft.h"

#include <string.h>

#include "base/arithmetic.h"

void *draft_allocate(struct drafter *drafter, size_t count, size_t element_bytes) {
    void *memory = region_allocate(drafter->region, count, element_bytes);
    drafter->is_out_of_memory |= memory == NULL;
    return memory;
}

static struct draft *create(struct draft contents) {
    struct draft *draft = draft_allocate(contents.owner, 1, sizeof(*draft));
    if (draft != NULL) {
        *draft = contents;
    }
    return draft;
}

struct draft *draft_table(struct drafter *drafter) {
    return create((struct draft){drafter, .kind = DRAFT_TABLE});
}

struct draft *draft_list(struct drafter *drafter) {
    return create((struct draft){drafter, .kind = DRAFT_LIST});
}

struct draft *draft_vector(struct drafter *drafter, const void *bytes, size_t count,
                           size_t element_bytes) {
    return create((struct draft){drafter, .kind = DRAFT_VECTOR,
                                 .element_bytes = (uint8_t)element_bytes, .count = count,
                                 .bytes = bytes});
}

struct draft *draft_text(struct drafter *drafter, const char *text) {
    return create((struct draft){drafter, .kind = DRAFT_TEXT, .element_bytes = 1,
                                 .count = strlen(text), .bytes = (const unsigned char *)text});
}

// ---- Reading ----

static struct draft_field field_of(const struct draft *draft, size_t index) {
    return index < draft_count(draft) && draft->fields != NULL ? draft->fields[index]
                                                               : (struct draft_field){0};
}

struct draft *draft_child(const struct draft *draft, size_t index) {
    return field_of(draft, index).child;
}

uint64_t draft_bits(const struct draft *table, size_t field) {
    return field_of(table, field).bits;
}

int32_t draft_int32(const struct draft *table, size_t field) {
    return (int32_t)(uint32_t)draft_bits(table, field);
}

int32_t draft_int8(const struct draft *table, size_t field) {
    return (int32_t)((draft_bits(table, field) & UINT8_MAX) ^ 0x80U) - 0x80;
}

bool draft_has(const struct draft *table, size_t field) {
    const struct draft_field value = field_of(table, field);
    return value.child != NULL || value.bytes != 0 || value.pinned_offset != 0;
}

bool draft_is_text(const struct draft *draft, const char *text, size_t length) {
    return draft != NULL && draft->kind == DRAFT_TEXT && draft->count == length &&
           memcmp(draft->bytes, text, length) == 0;
}

int32_t draft_number_at(const struct draft *vector, size_t index) {
    int32_t number = -1;
    if (index < draft_count(vector)) {
        memcpy(&number, vector->bytes + index * sizeof(number), sizeof(number));
    }
    return number;
}

// ---- Editing. Setting what is there already is no change. ----

static void mark_changed(struct draft *draft) {
    for (; draft != NULL; draft = draft->parent) {
        draft->is_changed = true;
    }
}

static void set_field(struct draft *draft, size_t index, struct draft_field value) {
    if (draft == NULL) {
        return;
    }
    struct draft_field *fields = region_grow(draft->owner->region, draft->fields, &draft->capacity,
                                             index + 1, sizeof(*fields));
    if (fields == NULL) {
        draft->owner->is_out_of_memory = true;
        return;
    }
    fields[index] = value;
    draft->fields = fields;
    draft->count = max_size(draft->count, index + 1);
    mark_changed(draft);
}

void draft_set_child(struct draft *draft, size_t index, struct draft *child) {
    if (child != NULL) {
        child->parent = draft;
    }
    if (child != NULL || draft_has(draft, index)) {
        set_field(draft, index, (struct draft_field){.child = child});
    }
}

void draft_set_int32(struct draft *table, size_t field, int32_t value) {
    if (draft_int32(table, field) != value) {
        set_field(table, field,
                  (struct draft_field){.bits = (uint32_t)value, .bytes = sizeof(int32_t)});
    }
}

void draft_set_int8(struct draft *table, size_t field, int32_t value) {
    if (draft_int8(table, field) != value) {
        set_field(table, field, (struct draft_field){.bits = (uint8_t)value, .bytes = 1});
    }
}

void draft_set_float(struct draft *table, size_t field, float value) {
    int32_t bits = 0;
    memcpy(&bits, &value, sizeof(bits));
    draft_set_int32(table, field, bits);
}

struct draft *draft_set_union(struct draft *table, size_t field, uint8_t type) {
    struct draft *member = table != NULL ? draft_table(table->owner) : NULL;
    draft_set_int8(table, field, type);
    draft_set_child(table, field + 1, member);
    return member;
}

struct draft *draft_list_in(struct draft *table, size_t field) {
    if (table != NULL && draft_child(table, field) == NULL) {
        draft_set_child(table, field, draft_list(table->owner));
    }
    return draft_child(table, field);
}

struct draft *draft_append_table(struct draft *list) {
    struct draft *table = list != NULL ? draft_table(list->owner) : NULL;
    draft_set_child(list, draft_count(list), table);
    return table;
}

void draft_close_gaps(struct draft *list) {
    size_t kept = 0;
    for (size_t index = 0; index < draft_count(list); index++) {
        const struct draft_field item = list->fields[index];
        list->fields[index] = (struct draft_field){0};
        if (item.child != NULL) {
            list->fields[kept++] = item;
        }
    }
    if (list != NULL) {
        list->count = kept;
    }
}

// NULL if out of memory.
static int32_t *replace_numbers(struct draft *table, size_t field, size_t count) {
    int32_t *numbers = table != NULL ? draft_allocate(table->owner, count, sizeof(*numbers)) : NULL;
    if (numbers != NULL) {
        draft_set_child(table, field, draft_vector(table->owner, numbers, count, sizeof(*numbers)));
    }
    return numbers;
}

void draft_set_numbers(struct draft *table, size_t field, const int32_t *numbers, size_t count) {
    int32_t *copy = replace_numbers(table, field, count);
    for (size_t index = 0; copy != NULL && index < count; index++) {
        copy[index] = numbers[index];
    }
}

void draft_set_number_at(struct draft *table, size_t field, size_t index, int32_t value) {
    const struct draft *old = draft_child(table, field);
    if (index < draft_count(old) && draft_number_at(old, index) == value) {
        return;
    }
    const size_t count = max_size(draft_count(old), index + 1);
    // A vector with a capacity is a copy that was made here, so it can change in place.
    if (old != NULL && count <= old->capacity) {
        memcpy((void *)(old->bytes + index * sizeof(value)), &value, sizeof(value));
        return;
    }
    int32_t *copy = replace_numbers(table, field, count);
    for (size_t place = 0; copy != NULL && place < count; place++) {
        copy[place] = place == index ? value : draft_number_at(old, place);
    }
    struct draft *vector = draft_child(table, field);
    if (vector != old && vector != NULL) {
        vector->capacity = count;
    }
}
