// Offsets must lead forward, so drafts are placed breadth first, each after its parent.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/stream.h"
#include "formats/tflite/export/draft.h"

enum {
    WORD_BYTES = sizeof(uint32_t),
    DATA_ALIGNMENT = 16,
    // From this size on, a vector is streamed and not copied into the head.
    LARGE_VECTOR_BYTES = 256,
    // Tables of one kind are placed one after another, and have few forms among them.
    RECENT_VTABLES = 32,
    VTABLE_HEADER_ENTRIES = 2,
};

struct queue {
    struct draft *first;
    struct draft *last;
};

struct placer {
    struct drafter *drafter;
    struct mapped_file old;
    unsigned char *head;
    size_t capacity;
    size_t used;
    bool is_too_large;
    struct queue waiting;
    struct queue large_vectors;
    struct queue pinned; // those that have not changed, and so share one copy of the old file
    size_t vtables[RECENT_VTABLES];
    size_t vtable_count;
};

static void enqueue(struct queue *queue, struct draft *draft) {
    draft->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = draft;
    queue->last = draft;
}

static bool has_failed(const struct placer *placer) {
    return placer->drafter->is_out_of_memory || placer->is_too_large;
}

// The first position from `position` on that is `prefix` bytes before a multiple of `alignment`.
static size_t align(size_t position, size_t prefix, size_t alignment) {
    return round_up(saturating_add(position, prefix), alignment) - prefix;
}

// Gives the position of zeroed bytes.
static size_t reserve(struct placer *placer, size_t prefix, size_t alignment, size_t bytes) {
    const size_t position = align(placer->used, prefix, alignment);
    placer->used = saturating_add(position, bytes);
    placer->is_too_large |= placer->used > INT32_MAX;
    if (!has_failed(placer)) {
        placer->head =
            region_grow(placer->drafter->region, placer->head, &placer->capacity, placer->used, 1);
        placer->drafter->is_out_of_memory |= placer->head == NULL;
    }
    return position;
}

static void store(const struct placer *placer, size_t position, const void *bytes, size_t size) {
    if (!has_failed(placer) && size != 0) {
        memcpy(placer->head + position, bytes, size);
    }
}

static void store_word(const struct placer *placer, size_t position, size_t value) {
    const uint32_t word = (uint32_t)value;
    store(placer, position, &word, sizeof(word));
}

static void link(const struct placer *placer, const struct draft *draft, size_t position) {
    store_word(placer, draft->reference, position - draft->reference);
}

static void refer(struct placer *placer, struct draft *child, size_t reference) {
    child->reference = reference;
    enqueue(&placer->waiting, child);
}

// ---- Tables ----

static size_t place_vtable(struct placer *placer, const uint16_t *vtable) {
    for (size_t index = 0; index < min_size(placer->vtable_count, RECENT_VTABLES); index++) {
        const size_t position = placer->vtables[index];
        if (position + vtable[0] <= placer->used &&
            memcmp(placer->head + position, vtable, vtable[0]) == 0) {
            return position;
        }
    }
    const size_t position = reserve(placer, 0, sizeof(*vtable), vtable[0]);
    store(placer, position, vtable, vtable[0]);
    placer->vtables[placer->vtable_count++ % RECENT_VTABLES] = position;
    return position;
}

static size_t field_bytes(const struct draft_field *field) {
    return field->child != NULL ? WORD_BYTES : field->bytes;
}

// The widest fields come first, so that none needs padding. Gives the table's size.
static size_t arrange_fields(const struct draft *table, uint16_t *offsets) {
    size_t offset = WORD_BYTES;
    for (size_t bytes = sizeof(uint64_t); bytes != 0; bytes /= 2) {
        for (size_t field = 0; field < table->count; field++) {
            if (field_bytes(&table->fields[field]) == bytes) {
                offsets[field] = (uint16_t)offset;
                offset += bytes;
            }
        }
    }
    return offset;
}

// A pinned table's old self follows its new fields, aligned as it was if the table starts one word
// before a multiple of DATA_ALIGNMENT. Gives the offset of that.
static size_t arrange_pinned(struct placer *placer, const struct draft *table, uint16_t *vtable) {
    const size_t phase = (size_t)(table->bytes - placer->old.bytes) % DATA_ALIGNMENT;
    const size_t start = round_up(vtable[1], DATA_ALIGNMENT) + WORD_BYTES + phase;
    for (size_t field = 0; field < table->count; field++) {
        const size_t offset = start + table->fields[field].pinned_offset;
        if (offset != start) {
            placer->is_too_large |= offset + sizeof(uint64_t) > UINT16_MAX;
            vtable[VTABLE_HEADER_ENTRIES + field] = (uint16_t)offset;
            vtable[1] = (uint16_t)max_size(vtable[1], offset + sizeof(uint64_t));
        }
    }
    return start;
}

static void place_table(struct placer *placer, struct draft *table) {
    uint16_t vtable[VTABLE_HEADER_ENTRIES + DRAFT_MOST_FIELDS] = {0};
    uint16_t *offsets = vtable + VTABLE_HEADER_ENTRIES;
    size_t count = table->count;
    while (count > 0 && !draft_has(table, count - 1)) {
        count--;
    }
    vtable[0] = (uint16_t)((VTABLE_HEADER_ENTRIES + count) * sizeof(*vtable));
    vtable[1] = (uint16_t)arrange_fields(table, offsets);
    const bool is_pinned = table->bytes != NULL;
    const size_t own_bytes = is_pinned ? arrange_pinned(placer, table, vtable) : vtable[1];
    const size_t old_bytes =
        is_pinned ? placer->old.size - (size_t)(table->bytes - placer->old.bytes) : 0;
    const size_t vtable_position = place_vtable(placer, vtable);
    const size_t position = reserve(
        placer, WORD_BYTES, is_pinned ? DATA_ALIGNMENT : sizeof(uint64_t), own_bytes + old_bytes);
    link(placer, table, position);
    store_word(placer, position, position - vtable_position);
    store(placer, position + own_bytes, table->bytes, old_bytes);
    for (size_t field = 0; field < count; field++) {
        const struct draft_field *value = &table->fields[field];
        store(placer, position + offsets[field], &value->bits, value->bytes);
        if (value->child != NULL) {
            refer(placer, value->child, position + offsets[field]);
        }
    }
}

// ---- Vectors ----

static void place_list(struct placer *placer, const struct draft *list) {
    const size_t position = reserve(placer, 0, WORD_BYTES, (1 + list->count) * WORD_BYTES);
    link(placer, list, position);
    store_word(placer, position, list->count);
    for (size_t index = 0; index < list->count; index++) {
        refer(placer, list->fields[index].child, position + (1 + index) * WORD_BYTES);
    }
}

static size_t vector_bytes(const struct draft *vector) {
    return vector->count * vector->element_bytes;
}

static void place_vector(struct placer *placer, const struct draft *vector) {
    const bool is_text = vector->kind == DRAFT_TEXT;
    const size_t alignment = !is_text && vector->element_bytes == 1
                                 ? DATA_ALIGNMENT
                                 : max_size(vector->element_bytes, WORD_BYTES);
    const size_t position =
        reserve(placer, WORD_BYTES, alignment, WORD_BYTES + vector_bytes(vector) + is_text);
    link(placer, vector, position);
    store_word(placer, position, vector->count);
    store(placer, position + WORD_BYTES, vector->bytes, vector_bytes(vector));
    // Small buffers lie scattered among the weights.
    if (alignment == DATA_ALIGNMENT) {
        stream_release(placer->drafter->mapping, vector->bytes);
    }
}

// ---- The file ----

static void place(struct placer *placer, struct draft *draft) {
    if (draft->kind == DRAFT_TABLE && draft->bytes != NULL && !draft->is_changed) {
        enqueue(&placer->pinned, draft);
    } else if (draft->kind == DRAFT_TABLE) {
        place_table(placer, draft);
    } else if (draft->kind == DRAFT_LIST) {
        place_list(placer, draft);
    } else if (draft->kind == DRAFT_VECTOR && vector_bytes(draft) >= LARGE_VECTOR_BYTES) {
        enqueue(&placer->large_vectors, draft);
    } else {
        place_vector(placer, draft);
    }
}

static void place_after_head(const struct placer *placer, struct draft_layout *layout) {
    size_t position = placer->used;
    for (const struct draft *vector = layout->large_vectors; vector != NULL;
         vector = vector->next) {
        position = align(position, WORD_BYTES, DATA_ALIGNMENT);
        link(placer, vector, position);
        position = saturating_add(position, WORD_BYTES + vector_bytes(vector));
    }
    size_t start = placer->old.size;
    for (const struct draft *table = placer->pinned.first; table != NULL; table = table->next) {
        start = min_size(start, (size_t)(table->lowest - placer->old.bytes));
    }
    if (placer->pinned.first != NULL) {
        layout->tail = placer->old.bytes + start;
        layout->tail_bytes = placer->old.size - start;
        layout->tail_padding = (start - position) % DATA_ALIGNMENT;
    }
    position = saturating_add(position, layout->tail_padding);
    for (const struct draft *table = placer->pinned.first; table != NULL; table = table->next) {
        link(placer, table, position + (size_t)(table->bytes - layout->tail));
    }
    layout->total_bytes = saturating_add(position, layout->tail_bytes);
}

tarsia_status draft_lay_out(struct draft *root, const char *identifier, struct mapped_file old,
                            struct draft_layout *layout, tarsia_error *error) {
    if (root == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    struct placer placer = {.drafter = root->owner, .old = old};
    reserve(&placer, 0, WORD_BYTES, FLATBUFFER_HEADER_BYTES);
    store(&placer, WORD_BYTES, identifier, FLATBUFFER_HEADER_BYTES - WORD_BYTES);
    refer(&placer, root, 0);
    while (placer.waiting.first != NULL && !has_failed(&placer)) {
        struct draft *draft = placer.waiting.first;
        placer.waiting.first = draft->next;
        place(&placer, draft);
    }
    *layout = (struct draft_layout){root->owner, placer.head, placer.used,
                                    .large_vectors = placer.large_vectors.first};
    place_after_head(&placer, layout);
    if (placer.is_too_large || layout->total_bytes > INT32_MAX) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected the new file to fit a FlatBuffer's 2 GiB, found a larger one");
    }
    return has_failed(&placer) ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}

bool draft_write(const struct draft_layout *layout, tarsia_write_function write, void *context) {
    const struct mapped_file *mapping = layout->owner->mapping;
    bool is_going = stream_bytes(NULL, layout->head, layout->head_bytes, write, context);
    size_t position = layout->head_bytes;
    for (const struct draft *vector = layout->large_vectors; is_going && vector != NULL;
         vector = vector->next) {
        char prefix[DATA_ALIGNMENT + WORD_BYTES] = {0};
        const size_t padding = align(position, WORD_BYTES, DATA_ALIGNMENT) - position;
        const uint32_t count = (uint32_t)vector->count;
        memcpy(prefix + padding, &count, sizeof(count));
        is_going = write(context, prefix, padding + WORD_BYTES) &&
                   stream_bytes(mapping, vector->bytes, vector_bytes(vector), write, context);
        position += padding + WORD_BYTES + vector_bytes(vector);
    }
    static const char zeros[DATA_ALIGNMENT] = {0};
    return is_going && stream_bytes(NULL, zeros, layout->tail_padding, write, context) &&
           stream_bytes(mapping, layout->tail, layout->tail_bytes, write, context);
}

tarsia_status draft_nest(struct draft *root, const char *identifier, struct mapped_file old,
                         struct draft **vector, tarsia_error *error) {
    struct draft_layout layout;
    TRY(draft_lay_out(root, identifier, old, &layout, error));
    unsigned char *bytes = draft_allocate(root->owner, layout.total_bytes, 1);
    *vector = draft_vector(root->owner, bytes, layout.total_bytes, 1);
    if (bytes == NULL || *vector == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    draft_write(&layout, stream_to_memory, &bytes);
    return TARSIA_OK;
}
