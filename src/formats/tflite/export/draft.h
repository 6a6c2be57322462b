// A FlatBuffer as a tree that can be edited and written anew. Large vectors are only pointed to.
//
// Every function accepts NULL for a draft, as an absent and empty one. Running out of memory gives
// NULL too, and is reported when the tree is laid out.
//
// A field that the schema lacks may be a scalar or an offset. If its value could be either, its
// table is "pinned": it is written with all of the old file that follows it, which suits both.
#ifndef TARSIA_FORMATS_TFLITE_EXPORT_DRAFT_H
#define TARSIA_FORMATS_TFLITE_EXPORT_DRAFT_H

#include "base/platform.h"
#include "base/region.h"
#include "formats/flatbuffer.h"

struct draft_schema {
    // A letter for each field: '.' a scalar, 's' a string, 'S' strings, a digit a vector with
    // elements of that size, 't' a table, 'T' tables, 'u' a union's table. NULL ends a union.
    const char *fields;
    uint8_t type; // in a union
    // For each 't' and 'T' a schema, and for each 'u' an array of them.
    const struct draft_schema *const *children;
};

// clang-format off
#define DRAFT_SCHEMA(letters, ...) {(letters), 0, (const struct draft_schema *const[]){__VA_ARGS__}}
// clang-format on

enum {
    // Several times what any schema has in a table.
    DRAFT_MOST_FIELDS = 64
};

// Starts zeroed but for the first two members.
struct drafter {
    struct region *region;
    const struct mapped_file *mapping; // its pages are released after use; may be NULL
    bool is_out_of_memory;
    bool has_unknown_fields;
};

enum draft_kind {
    DRAFT_TABLE,
    DRAFT_LIST, // of tables or strings
    DRAFT_VECTOR,
    DRAFT_TEXT,
};

// At most one of `child`, `bytes` and `pinned_offset` is set.
struct draft_field {
    struct draft *child;
    uint64_t bits;
    uint8_t bytes;
    uint16_t pinned_offset; // in the old table
};

struct draft {
    struct drafter *owner;
    struct draft *parent;
    enum draft_kind kind;
    uint8_t element_bytes;
    bool is_changed; // since it was read; a change counts for its ancestors too
    size_t count;    // of fields, items or elements
    size_t capacity;
    struct draft_field *fields; // or items
    const unsigned char *bytes; // a vector's or text's, of any alignment; a pinned table's old self
    // For a pinned table: the lowest old byte that it or its descendants need.
    const unsigned char *lowest;

    // While it is laid out: the next to place, and the position of the offset that leads to it.
    struct draft *next;
    size_t reference;
};

// ---- draft.c ----

struct draft *draft_table(struct drafter *drafter);
struct draft *draft_list(struct drafter *drafter);
// These two borrow their contents.
struct draft *draft_vector(struct drafter *drafter, const void *bytes, size_t count,
                           size_t element_bytes);
struct draft *draft_text(struct drafter *drafter, const char *text);

void *draft_allocate(struct drafter *drafter, size_t count, size_t element_bytes);

static inline size_t draft_count(const struct draft *draft) {
    return draft != NULL ? draft->count : 0;
}

// A table's field, or a list's item.
struct draft *draft_child(const struct draft *draft, size_t index);
// An absent one is 0.
uint64_t draft_bits(const struct draft *table, size_t field);
int32_t draft_int32(const struct draft *table, size_t field);
int32_t draft_int8(const struct draft *table, size_t field);
bool draft_has(const struct draft *table, size_t field);
bool draft_is_text(const struct draft *draft, const char *text, size_t length);

// NULL makes a field absent, whatever it was. A child has one parent.
void draft_set_child(struct draft *draft, size_t index, struct draft *child);
void draft_set_int32(struct draft *table, size_t field, int32_t value);
void draft_set_int8(struct draft *table, size_t field, int32_t value);
void draft_set_float(struct draft *table, size_t field, float value);
// Gives the union a new, empty table.
struct draft *draft_set_union(struct draft *table, size_t field, uint8_t type);

// The list in a field, which is made if it is absent.
struct draft *draft_list_in(struct draft *table, size_t field);
// Gives the new, empty item.
struct draft *draft_append_table(struct draft *list);
// Closes the gaps that items set to NULL have left.
void draft_close_gaps(struct draft *list);

// For a vector of int32. Past its end an element is -1.
int32_t draft_number_at(const struct draft *vector, size_t index);
// Copies the numbers.
void draft_set_numbers(struct draft *table, size_t field, const int32_t *numbers, size_t count);
// Lengthens the vector with -1 if it has to.
void draft_set_number_at(struct draft *table, size_t field, size_t index, int32_t value);

// ---- draft_read.c ----

tarsia_status draft_read(struct drafter *drafter, struct flatbuffer *file,
                         const struct draft_schema *schema, struct draft **root,
                         tarsia_error *error);

// ---- draft_write.c ----

// A file is its head, its large vectors, and what pinned tables need of the old file.
struct draft_layout {
    const struct drafter *owner;
    unsigned char *head;
    size_t head_bytes;
    const struct draft *large_vectors; // linked by `next`
    const unsigned char *tail;
    size_t tail_padding;
    size_t tail_bytes;
    size_t total_bytes;
};

// `old` is the FlatBuffer that any pinned tables were read from. Vectors of bytes are aligned
// to 16.
tarsia_status draft_lay_out(struct draft *root, const char *identifier, struct mapped_file old,
                            struct draft_layout *layout, tarsia_error *error);

// False if `write` stopped.
bool draft_write(const struct draft_layout *layout, tarsia_write_function write, void *context);

// Lays out and writes a FlatBuffer, as a vector of bytes for another.
tarsia_status draft_nest(struct draft *root, const char *identifier, struct mapped_file old,
                         struct draft **vector, tarsia_error *error);

#endif
