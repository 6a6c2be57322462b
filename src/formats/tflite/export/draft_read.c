// Reads a FlatBuffer into drafts. No schema refers to itself, which bounds the recursion.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/stream.h"
#include "formats/tflite/export/draft.h"

enum {
    OFFSET_BYTES = sizeof(uint32_t),
    VTABLE_HEADER_BYTES = 2 * sizeof(uint16_t),
    // Once a page has been skipped, what has been mapped so far is unlikely to be read again.
    SKIPPED_BYTES = 4096,
};

struct reader {
    struct drafter *drafter;
    struct flatbuffer *file;
    size_t lowest; // of the tables and vtables under the table being read
    size_t most_fields;
};

static struct draft *read_table(struct reader *reader, struct flatbuffer_table table,
                                const struct draft_schema *schema);

static struct draft *read_vector(const struct reader *reader, struct flatbuffer_table table,
                                 size_t field, size_t element_bytes) {
    const struct flatbuffer_vector vector = flatbuffer_vector(table, field, element_bytes);
    if (vector.count >= SKIPPED_BYTES) {
        stream_release(reader->drafter->mapping, vector.bytes);
    }
    return draft_vector(reader->drafter, vector.bytes, vector.count, element_bytes);
}

static struct draft *read_text(const struct reader *reader, struct flatbuffer_table table,
                               size_t field) {
    struct draft *text = read_vector(reader, table, field, 1);
    if (text != NULL) {
        text->kind = DRAFT_TEXT;
        text->bytes = text->bytes != NULL ? text->bytes : (const unsigned char *)"";
    }
    return text;
}

static struct draft *read_text_at(const struct reader *reader, struct flatbuffer_vector texts,
                                  size_t index) {
    const uint64_t start = (uint64_t)(texts.bytes - reader->file->bytes) + index * OFFSET_BYTES +
                           (uint32_t)flatbuffer_int32_at(texts, index);
    const struct flatbuffer_vector prefix = {
        reader->file, flatbuffer_range(reader->file, start, OFFSET_BYTES), 1};
    const uint32_t length = prefix.bytes != NULL ? (uint32_t)flatbuffer_int32_at(prefix, 0) : 0;
    const unsigned char *bytes = flatbuffer_range(reader->file, start + OFFSET_BYTES, length);
    struct draft *text = draft_text(reader->drafter, "");
    if (text != NULL && bytes != NULL && flatbuffer_spend(reader->file, length)) {
        text->bytes = bytes;
        text->count = length;
    }
    return text;
}

// NULL if out of memory.
static struct draft *make_room(struct draft *draft, size_t count) {
    if (draft == NULL) {
        return NULL;
    }
    draft->fields = draft_allocate(draft->owner, count, sizeof(*draft->fields));
    draft->count = count;
    draft->capacity = count;
    return draft->fields != NULL ? draft : NULL;
}

static void attach(struct draft *parent, size_t index, struct draft *child) {
    parent->fields[index].child = child;
    if (child != NULL) {
        child->parent = parent;
    }
}

// Of strings, if there is no schema.
static struct draft *read_list(struct reader *reader, struct flatbuffer_vector items,
                               const struct draft_schema *schema) {
    struct draft *list = make_room(draft_list(reader->drafter), items.count);
    for (size_t index = 0; list != NULL && index < items.count; index++) {
        attach(list, index,
               schema != NULL ? read_table(reader, flatbuffer_table_at(items, index), schema)
                              : read_text_at(reader, items, index));
    }
    return list;
}

static const struct draft_schema *union_member(const struct draft_schema *members, uint8_t type) {
    static const struct draft_schema unknown = {.fields = ""};
    while (members->fields != NULL && members->type != type) {
        members++;
    }
    return members->fields != NULL ? members : &unknown;
}

static struct draft *read_child(struct reader *reader, struct flatbuffer_table table,
                                const struct draft_schema *schema, size_t field) {
    size_t child = 0;
    for (size_t earlier = 0; earlier < field; earlier++) {
        child += strchr("tTu", schema->fields[earlier]) != NULL;
    }
    switch (schema->fields[field]) {
    case 's':
        return read_text(reader, table, field);
    case 'S':
        return read_list(reader, flatbuffer_tables(table, field), NULL);
    case 'T':
        return read_list(reader, flatbuffer_tables(table, field), schema->children[child]);
    case 't':
        return read_table(reader, flatbuffer_table(table, field), schema->children[child]);
    case 'u':
        return read_table(
            reader, flatbuffer_table(table, field),
            union_member(schema->children[child], (uint8_t)flatbuffer_int8(table, field - 1)));
    default:
        return read_vector(reader, table, field, (size_t)(schema->fields[field] - '0'));
    }
}

// A scalar's size is not stored. What lies before the next field is the scalar and perhaps some
// padding, which does no harm above it in a little-endian number.
static uint8_t room_of(struct flatbuffer_table table, size_t field) {
    const struct flatbuffer *file = table.buffer;
    const uint64_t position = flatbuffer_position(table, field);
    uint16_t table_bytes = 0;
    memcpy(&table_bytes, file->bytes + table.field_offsets - sizeof(table_bytes),
           sizeof(table_bytes));
    uint64_t end = table.position + table_bytes;
    end = min_count(end > position ? end : file->size, file->size);
    for (size_t other = 0; other < table.field_count; other++) {
        const uint64_t start = flatbuffer_position(table, other);
        end = start > position ? min_count(end, start) : end;
    }
    uint8_t bytes = sizeof(uint64_t);
    while (bytes > 1 && position + bytes > end) {
        bytes /= 2;
    }
    return bytes;
}

// Fields may overlap in a file that no builder wrote. So four bytes are taken even if there is less
// room, and the copy then reads as the original does.
static struct draft_field read_scalar(struct flatbuffer *file, uint64_t position, uint8_t room) {
    struct draft_field scalar = {.bytes = room > sizeof(uint32_t) ? room : sizeof(uint32_t)};
    const unsigned char *bytes = flatbuffer_range(file, position, room);
    if (bytes != NULL) {
        memcpy(&scalar.bits, bytes, (size_t)min_count(scalar.bytes, file->size - position));
    }
    return scalar;
}

static bool may_be_offset(const struct flatbuffer *file, uint64_t position,
                          struct draft_field scalar) {
    const uint32_t distance = (uint32_t)scalar.bits;
    return distance != 0 && distance % OFFSET_BYTES == 0 &&
           position + distance + OFFSET_BYTES <= file->size;
}

static void read_field(struct reader *reader, struct flatbuffer_table table,
                       const struct draft_schema *schema, size_t field, struct draft *draft) {
    const bool is_known = field < strlen(schema->fields);
    if (is_known && schema->fields[field] != '.') {
        attach(draft, field, read_child(reader, table, schema, field));
        return;
    }
    const uint64_t position = flatbuffer_position(table, field);
    const uint8_t room = room_of(table, field);
    draft->fields[field] = read_scalar(reader->file, position, room);
    reader->drafter->has_unknown_fields |= !is_known;
    if (!is_known && room >= OFFSET_BYTES &&
        may_be_offset(reader->file, position, draft->fields[field])) {
        draft->fields[field] =
            (struct draft_field){.pinned_offset = (uint16_t)(position - table.position)};
        draft->bytes = reader->file->bytes + table.position;
    }
}

static struct draft *read_table(struct reader *reader, struct flatbuffer_table table,
                                const struct draft_schema *schema) {
    reader->most_fields = max_size(reader->most_fields, table.field_count);
    if (reader->most_fields > DRAFT_MOST_FIELDS ||
        !flatbuffer_spend(reader->file, 1 + table.field_count / 2) ||
        reader->file->damage != FLATBUFFER_INTACT) {
        return NULL;
    }
    struct draft *draft = make_room(draft_table(reader->drafter), table.field_count);
    const size_t outer_lowest = reader->lowest;
    reader->lowest = min_size(table.position, table.field_offsets - VTABLE_HEADER_BYTES);
    for (size_t field = 0; draft != NULL && field < table.field_count; field++) {
        if (flatbuffer_has(table, field)) {
            read_field(reader, table, schema, field, draft);
        }
    }
    if (draft != NULL) {
        draft->lowest = reader->file->bytes + reader->lowest;
    }
    reader->lowest = min_size(reader->lowest, outer_lowest);
    return draft;
}

tarsia_status draft_read(struct drafter *drafter, struct flatbuffer *file,
                         const struct draft_schema *schema, struct draft **root,
                         tarsia_error *error) {
    struct reader reader = {drafter, file, SIZE_MAX, 0};
    *root = read_table(&reader, flatbuffer_root(file), schema);
    TRY(flatbuffer_check(file, error));
    if (reader.most_fields > DRAFT_MOST_FIELDS) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected at most %d fields in a table, found %zu",
                    DRAFT_MOST_FIELDS, reader.most_fields);
    }
    return drafter->is_out_of_memory ? FAIL_OUT_OF_MEMORY(error) : TARSIA_OK;
}
