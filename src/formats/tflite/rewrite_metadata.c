// A FlatBuffer's offsets are relative and lead forward. So a head with a new root table can list
// new objects beside the old ones, which stay where they are.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/rewrite.h"

enum {
    // An offset, a vector's length, and each field that is written here.
    WORD_BYTES = sizeof(uint32_t),
    // What the schema asks of a buffer's data.
    DATA_ALIGNMENT = 16,
    // The old buffers keep their alignment, up to a cache line always and up to the largest page
    // size if they all have it.
    LEAST_SHIFT = 64,
    LARGEST_SHIFT = 65536,
    // Bounds the head's header, four tables with their vtables, lengths and padding.
    HEAD_FIXED_BYTES = 192,
};

struct edit {
    struct rewrite *rewrite;
    struct flatbuffer_table model;
    struct flatbuffer_vector subgraphs;
    struct flatbuffer_vector buffers;
    struct flatbuffer_vector entries;
    const char *name;
    const void *bytes;
    size_t size;
    size_t used; // of the head
};

static bool is_replaced(const struct edit *edit, struct flatbuffer_table entry) {
    return strcmp(flatbuffer_string(entry, METADATA_NAME), edit->name) == 0;
}

static struct tflite_buffer buffer_of(const struct edit *edit, struct flatbuffer_table user,
                                      size_t field) {
    return tflite_read_buffer(flatbuffer_table_at(edit->buffers, flatbuffer_uint32(user, field)));
}

// ---- Replacing in place ----

static size_t count_users(const struct edit *edit, struct flatbuffer_vector users, size_t field,
                          const unsigned char *data) {
    size_t count = 0;
    for (size_t index = 0; index < users.count; index++) {
        count += buffer_of(edit, flatbuffer_table_at(users, index), field).bytes == data;
    }
    return count;
}

// Converters store equal contents only once.
static bool is_shared(const struct edit *edit, const unsigned char *data) {
    size_t users = count_users(edit, edit->entries, METADATA_BUFFER, data);
    for (size_t index = 0; index < edit->subgraphs.count; index++) {
        const struct flatbuffer_table subgraph = flatbuffer_table_at(edit->subgraphs, index);
        users +=
            count_users(edit, flatbuffer_tables(subgraph, SUBGRAPH_TENSORS), TENSOR_BUFFER, data);
    }
    return users > 1;
}

// The position of the old entry's data if the new can take its place, or 0.
static size_t find_reusable_data(const struct edit *edit) {
    size_t matches = 0;
    struct flatbuffer_vector data = {0};
    for (size_t index = 0; index < edit->entries.count; index++) {
        const struct flatbuffer_table entry = flatbuffer_table_at(edit->entries, index);
        if (is_replaced(edit, entry)) {
            const size_t buffer = flatbuffer_uint32(entry, METADATA_BUFFER);
            data = flatbuffer_blob(flatbuffer_table_at(edit->buffers, buffer), BUFFER_DATA);
            matches++;
        }
    }
    if (matches != 1 || data.bytes == NULL || data.count != edit->size ||
        is_shared(edit, data.bytes)) {
        return 0;
    }
    const size_t position = (size_t)(data.bytes - edit->rewrite->file.bytes);
    return position % WORD_BYTES == 0 ? position : 0;
}

// ---- The head. Positions count from the start of the new file. ----

static size_t reserve(struct edit *edit, size_t bytes) {
    const size_t position = edit->used;
    edit->used += round_up(bytes, WORD_BYTES);
    return position;
}

static void store(struct edit *edit, size_t position, uint64_t value) {
    const uint32_t word = (uint32_t)value;
    memcpy(edit->rewrite->head + position, &word, sizeof(word));
}

static void link_to(struct edit *edit, size_t reference, uint64_t target) {
    store(edit, reference, target - reference);
}

static void link_to_old(struct edit *edit, size_t reference, uint64_t old_target) {
    link_to(edit, reference, edit->rewrite->head_bytes + old_target);
}

// Adds a table that `reference` leads to, and gives the position of field 0. Each field takes a
// word, and is present if its bit in `present` is set.
static size_t add_table(struct edit *edit, size_t reference, size_t field_count, unsigned present) {
    uint16_t vtable[2 + MODEL_FIELD_COUNT] = {(uint16_t)((2 + field_count) * sizeof(uint16_t)),
                                              (uint16_t)((1 + field_count) * WORD_BYTES)};
    for (size_t field = 0; field < field_count; field++) {
        vtable[2 + field] = (uint16_t)((present >> field & 1U) * (1 + field) * WORD_BYTES);
    }
    const size_t vtable_position = reserve(edit, vtable[0]);
    memcpy(edit->rewrite->head + vtable_position, vtable, vtable[0]);
    const size_t table = reserve(edit, vtable[1]);
    store(edit, table, table - vtable_position);
    link_to(edit, reference, table);
    return table + WORD_BYTES;
}

// Adds a vector that `reference` leads to, and gives the position of its zeroed contents.
static size_t add_vector(struct edit *edit, size_t reference, size_t count, size_t bytes) {
    const size_t vector = reserve(edit, WORD_BYTES + bytes);
    store(edit, vector, count);
    link_to(edit, reference, vector);
    return vector + WORD_BYTES;
}

static size_t word_at(size_t start, size_t index) {
    return start + index * WORD_BYTES;
}

// Gives the new buffer's number.
static size_t add_buffers(struct edit *edit, size_t reference) {
    // Number 0 stands for no data.
    const size_t number = max_size(edit->buffers.count, 1);
    const size_t list = add_vector(edit, reference, number + 1, (number + 1) * WORD_BYTES);
    for (size_t index = 0; index < edit->buffers.count; index++) {
        link_to_old(edit, word_at(list, index), flatbuffer_table_at(edit->buffers, index).position);
    }
    if (edit->buffers.count == 0) {
        add_table(edit, list, 0, 0);
    }
    const size_t data_field = add_table(edit, word_at(list, number), 1, 1U << BUFFER_DATA);
    edit->used = round_up(edit->used + WORD_BYTES, DATA_ALIGNMENT) - WORD_BYTES;
    const size_t data = add_vector(edit, data_field, edit->size, edit->size);
    memcpy(edit->rewrite->head + data, edit->bytes, edit->size);
    return number;
}

static void add_entries(struct edit *edit, size_t reference, size_t buffer) {
    const size_t list = add_vector(edit, reference, 0, (edit->entries.count + 1) * WORD_BYTES);
    size_t kept = 0;
    for (size_t index = 0; index < edit->entries.count; index++) {
        const struct flatbuffer_table entry = flatbuffer_table_at(edit->entries, index);
        if (!is_replaced(edit, entry)) {
            link_to_old(edit, word_at(list, kept++), entry.position);
        }
    }
    store(edit, list - WORD_BYTES, kept + 1);
    const size_t fields =
        add_table(edit, word_at(list, kept), 2, 1U << METADATA_NAME | 1U << METADATA_BUFFER);
    store(edit, word_at(fields, METADATA_BUFFER), buffer);
    const size_t length = strlen(edit->name);
    const size_t name = add_vector(edit, word_at(fields, METADATA_NAME), length, length + 1);
    memcpy(edit->rewrite->head + name, edit->name, length + 1);
}

static void fill_head(struct edit *edit) {
    const size_t header = reserve(edit, FLATBUFFER_HEADER_BYTES);
    memcpy(edit->rewrite->head, edit->rewrite->file.bytes, FLATBUFFER_HEADER_BYTES);
    unsigned present = 1U << MODEL_BUFFERS | 1U << MODEL_METADATA;
    for (size_t field = 0; field < MODEL_FIELD_COUNT; field++) {
        present |= (unsigned)flatbuffer_has(edit->model, field) << field;
    }
    const size_t fields = add_table(edit, header, MODEL_FIELD_COUNT, present);
    store(edit, word_at(fields, MODEL_VERSION), flatbuffer_uint32(edit->model, MODEL_VERSION));
    // Every other field is an offset.
    for (size_t field = MODEL_VERSION + 1; field < MODEL_FIELD_COUNT; field++) {
        const uint64_t position = flatbuffer_position(edit->model, field);
        if (position != 0) {
            link_to_old(edit, word_at(fields, field),
                        position + flatbuffer_uint32(edit->model, field));
        }
    }
    const size_t buffer = add_buffers(edit, word_at(fields, MODEL_BUFFERS));
    add_entries(edit, word_at(fields, MODEL_METADATA), buffer);
}

// What the head's size must be a multiple of.
static size_t find_shift_unit(const struct edit *edit) {
    size_t positions = 0;
    for (size_t index = 0; index < edit->buffers.count; index++) {
        const unsigned char *data =
            tflite_read_buffer(flatbuffer_table_at(edit->buffers, index)).bytes;
        positions |= data == NULL ? 0 : (size_t)(data - edit->rewrite->file.bytes);
    }
    size_t unit = LEAST_SHIFT;
    while (positions != 0 && unit < LARGEST_SHIFT && positions % (2 * unit) == 0) {
        unit *= 2;
    }
    return unit;
}

static tarsia_status add_head(struct edit *edit) {
    struct rewrite *rewrite = edit->rewrite;
    for (size_t field = MODEL_FIELD_COUNT; field < edit->model.field_count; field++) {
        if (flatbuffer_has(edit->model, field)) {
            return FAIL(
                rewrite->error, TARSIA_UNSUPPORTED,
                "expected the %d known fields of a model, found field %zu of a newer schema",
                MODEL_FIELD_COUNT, field);
        }
    }
    const size_t lists = (edit->buffers.count + edit->entries.count) * WORD_BYTES;
    const size_t needed = saturating_add(HEAD_FIXED_BYTES + lists + strlen(edit->name), edit->size);
    rewrite->head_bytes = round_up(needed, find_shift_unit(edit));
    // A larger file already keeps its data outside the FlatBuffer.
    if (rewrite->file.size <= INT32_MAX && rewrite->head_bytes > INT32_MAX - rewrite->file.size) {
        return FAIL(rewrite->error, TARSIA_UNSUPPORTED,
                    "expected the new file to fit a FlatBuffer's 2 GiB, found %zu + %zu bytes",
                    rewrite->file.size, rewrite->head_bytes);
    }
    rewrite->head = region_allocate(rewrite->region, rewrite->head_bytes, 1);
    if (rewrite->head == NULL) {
        return FAIL_OUT_OF_MEMORY(rewrite->error);
    }
    fill_head(edit);
    return TARSIA_OK;
}

// ---- Data outside the FlatBuffer, which is found from the start of the file ----

static tarsia_status shift_fields(struct rewrite *rewrite, struct flatbuffer_vector tables,
                                  size_t field) {
    for (size_t index = 0; index < tables.count; index++) {
        const struct flatbuffer_table table = flatbuffer_table_at(tables, index);
        const uint64_t offset = flatbuffer_uint64(table, field);
        // One that leads out of the file marks it as damaged, even if the loader had no use for it.
        if (offset >= FIRST_REAL_OFFSET && flatbuffer_range(&rewrite->file, offset, 0) != NULL) {
            TRY(rewrite_shift(rewrite, flatbuffer_position(table, field), sizeof(uint64_t)));
        }
    }
    return TARSIA_OK;
}

static tarsia_status shift_outside_data(const struct edit *edit) {
    TRY(shift_fields(edit->rewrite, edit->buffers, BUFFER_OFFSET));
    for (size_t index = 0; index < edit->subgraphs.count; index++) {
        const struct flatbuffer_table subgraph = flatbuffer_table_at(edit->subgraphs, index);
        TRY(shift_fields(edit->rewrite, flatbuffer_tables(subgraph, SUBGRAPH_OPERATORS),
                         OPERATOR_LARGE_OPTIONS_OFFSET));
    }
    return rewrite_shift_zip(edit->rewrite);
}

tarsia_status rewrite_set_metadata(struct rewrite *rewrite, const char *name, const void *bytes,
                                   size_t size) {
    const struct flatbuffer_table model = flatbuffer_root(&rewrite->file);
    struct edit edit = {
        .rewrite = rewrite,
        .model = model,
        .subgraphs = flatbuffer_tables(model, MODEL_SUBGRAPHS),
        .buffers = flatbuffer_tables(model, MODEL_BUFFERS),
        .entries = flatbuffer_tables(model, MODEL_METADATA),
        .name = name,
        .bytes = bytes,
        .size = size,
    };
    const size_t position = find_reusable_data(&edit);
    if (position != 0) {
        return rewrite_replace(rewrite, position, bytes, size);
    }
    TRY(add_head(&edit));
    return shift_outside_data(&edit);
}
