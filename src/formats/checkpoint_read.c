// Checks all of a checkpoint, and only then takes anything from it.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/foreign.h"
#include "formats/stream.h"
#include "graph/shape.h"

enum {
    FIRST_RECORD = sizeof(struct checkpoint_header),
    // So that a message has room for the rest.
    LONGEST_SHOWN_NAME = 200,
};

struct reader {
    const unsigned char *bytes;
    size_t end; // of the records
    const struct mapped_file *mapping;
    tarsia_error *error;
    struct checkpoint stored; // without its parameters, but with their count
};

struct record {
    const unsigned char *tag;
    const unsigned char *contents;
    size_t size;
    size_t next; // the following record's position
};

struct stored_parameter {
    const char *name;
    size_t name_bytes;
    tarsia_shape shape;
    const unsigned char *arrays;
    size_t arrays_bytes;
};

// ---- Is it whole? ----

static tarsia_status check_size(struct mapped_file file, tarsia_error *error) {
    struct checkpoint_header header;
    if (file.size == 0 ||
        memcmp(file.bytes, CHECKPOINT_MAGIC, min_size(file.size, sizeof(header.magic))) != 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a checkpoint, found %s",
                    describe_foreign(file.bytes, file.size, "another kind of file"));
    }
    if (file.size < sizeof(header) + sizeof(uint32_t)) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "truncated: expected a checkpoint's header, found only %zu bytes", file.size);
    }
    memcpy(&header, file.bytes, sizeof(header));
    if (header.file_bytes != file.size) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "%s: expected a checkpoint of %" PRIu64 " bytes, found %zu",
                    header.file_bytes > file.size ? "truncated" : "damaged", header.file_bytes,
                    file.size);
    }
    return TARSIA_OK;
}

// Every version has the same header and checksum, so damage is never taken for a newer one.
static tarsia_status check_sum(const struct reader *reader, const struct crc_tables *tables) {
    struct checksum sum = {.tables = tables};
    stream_bytes(reader->mapping, reader->bytes, reader->end, checksum_add, &sum);
    uint32_t crc = 0;
    memcpy(&crc, reader->bytes + reader->end, sizeof(crc));
    if (crc != sum.crc) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL,
                    "damaged: expected a checkpoint with the checksum %08" PRIx32
                    ", found %08" PRIx32,
                    crc, sum.crc);
    }
    struct checkpoint_header header;
    memcpy(&header, reader->bytes, sizeof(header));
    if (header.version != CHECKPOINT_VERSION) {
        return FAIL(reader->error, TARSIA_UNSUPPORTED,
                    "expected a checkpoint of version %d, found version %" PRIu32
                    ", which needs a newer Tarsia",
                    CHECKPOINT_VERSION, header.version);
    }
    return TARSIA_OK;
}

// Reading a record's header maps the pages around it.
static void release_record(const struct reader *reader, const struct record *record) {
    stream_release(reader->mapping, record->tag);
}

// False if it does not fit the file.
static bool read_record(const struct reader *reader, size_t position, struct record *record) {
    struct checkpoint_record header;
    if (reader->end - position < sizeof(header)) {
        return false;
    }
    memcpy(&header, reader->bytes + position, sizeof(header));
    const size_t start = position + sizeof(header);
    const size_t size = (size_t)min_count(header.bytes, SIZE_MAX);
    *record = (struct record){reader->bytes + position, reader->bytes + start, size,
                              saturating_add(start, round_up(size, CHECKPOINT_ALIGNMENT))};
    return record->next <= reader->end;
}

static bool has_tag(const struct record *record, const char *tag) {
    return memcmp(record->tag, tag, CHECKPOINT_TAG_BYTES) == 0;
}

// False if it is another record, or a damaged one.
static bool read_parameter(const struct record *record, struct stored_parameter *parameter) {
    struct checkpoint_parameter_header header;
    if (!has_tag(record, "PARM") || record->size < sizeof(header)) {
        return false;
    }
    memcpy(&header, record->contents, sizeof(header));
    const size_t name = sizeof(header) + header.rank * sizeof(int32_t);
    const size_t arrays = round_up(saturating_add(name, header.name_bytes), CHECKPOINT_ALIGNMENT);
    if (header.rank > TARSIA_MAX_RANK || arrays > record->size) {
        return false;
    }
    *parameter = (struct stored_parameter){(const char *)record->contents + name,
                                           header.name_bytes,
                                           {.rank = (int32_t)header.rank},
                                           record->contents + arrays,
                                           record->size - arrays};
    memcpy(parameter->shape.dimensions, record->contents + sizeof(header), name - sizeof(header));
    return true;
}

// A later release may lengthen a record.
static bool take(const struct record *record, const char *tag, void *target, size_t size) {
    if (!has_tag(record, tag) || record->size < size) {
        return false;
    }
    memcpy(target, record->contents, size);
    return true;
}

static tarsia_status refuse_record(const struct reader *reader, const struct record *record) {
    const size_t position = (size_t)(record->tag - reader->bytes);
    if (has_tag(record, "MODL") || has_tag(record, "OPTM") || has_tag(record, "ORDR") ||
        has_tag(record, "PARM")) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL,
                    "damaged: expected a whole %.4s record at byte %zu, found one of %zu bytes",
                    (const char *)record->tag, position, record->size);
    }
    return FAIL(reader->error, TARSIA_UNSUPPORTED,
                "expected a known record at byte %zu, found one that needs a newer Tarsia",
                position);
}

static tarsia_status read_records(struct reader *reader) {
    struct checkpoint *stored = &reader->stored;
    bool has_model = false;
    bool has_optimizer = false;
    struct record record;
    for (size_t position = FIRST_RECORD; position < reader->end; position = record.next) {
        struct stored_parameter parameter;
        if (!read_record(reader, position, &record)) {
            return FAIL(reader->error, TARSIA_INVALID_MODEL,
                        "damaged: expected the record at byte %zu to end in the checkpoint, found "
                        "a longer one",
                        position);
        }
        const bool is_optional = record.tag[0] >= 'a' && record.tag[0] <= 'z';
        if (take(&record, "MODL", &stored->model, sizeof(stored->model))) {
            has_model = true;
        } else if (take(&record, "OPTM", &stored->optimizer, sizeof(stored->optimizer))) {
            has_optimizer = true;
        } else if (read_parameter(&record, &parameter)) {
            stored->parameter_count++;
        } else if (!is_optional && !take(&record, "ORDR", &stored->order, sizeof(stored->order))) {
            return refuse_record(reader, &record);
        }
        release_record(reader, &record);
    }
    if (!has_model || !has_optimizer) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL,
                    "damaged: expected a checkpoint with a %s record, found none",
                    has_model ? "OPTM" : "MODL");
    }
    return TARSIA_OK;
}

// ---- Is it ours? ----

static const char *optimizer_name(struct checkpoint_optimizer optimizer) {
    if (optimizer.kind == TARSIA_OPTIMIZER_SGD && optimizer.moment_count <= 1) {
        return optimizer.moment_count == 0 ? "SGD without momentum" : "SGD with momentum";
    }
    return optimizer.kind == TARSIA_OPTIMIZER_ADAM && optimizer.moment_count == 2
               ? "Adam"
               : "an unknown optimizer";
}

static tarsia_status check_origin(const struct reader *reader, const struct checkpoint *wanted) {
    const struct checkpoint *stored = &reader->stored;
    if (stored->model.bytes != wanted->model.bytes || stored->model.crc != wanted->model.crc) {
        return FAIL(reader->error, TARSIA_INVALID_ARGUMENT,
                    "expected a checkpoint of this model (%" PRIu64 " bytes, CRC %08" PRIx32
                    "), found one of another model (%" PRIu64 " bytes, CRC %08" PRIx32 ")",
                    wanted->model.bytes, wanted->model.crc, stored->model.bytes, stored->model.crc);
    }
    if (stored->model.subgraph != wanted->model.subgraph) {
        return FAIL(reader->error, TARSIA_INVALID_ARGUMENT,
                    "expected a checkpoint of subgraph %" PRIu32 ", found one of subgraph %" PRIu32
                    ", which is another signature's",
                    wanted->model.subgraph, stored->model.subgraph);
    }
    if (stored->optimizer.kind != wanted->optimizer.kind ||
        stored->optimizer.moment_count != wanted->optimizer.moment_count) {
        return FAIL(reader->error, TARSIA_INVALID_ARGUMENT,
                    "expected a checkpoint of the optimizer %s, found one of %s",
                    optimizer_name(wanted->optimizer), optimizer_name(stored->optimizer));
    }
    return TARSIA_OK;
}

static bool is_named(const struct stored_parameter *parameter, const char *name) {
    return strlen(name) == parameter->name_bytes &&
           memcmp(name, parameter->name, parameter->name_bytes) == 0;
}

// Searches once around the file from `*position`, which it leaves after the match.
static bool find_parameter(const struct reader *reader, const char *name, size_t *position,
                           struct stored_parameter *parameter) {
    const size_t start = *position;
    struct record record;
    while (read_record(reader, *position, &record)) {
        *position = record.next < reader->end ? record.next : FIRST_RECORD;
        const bool is_found = read_parameter(&record, parameter) && is_named(parameter, name);
        release_record(reader, &record);
        if (is_found || *position == start) {
            return is_found;
        }
    }
    return false;
}

// On the bits, which compilers vectorise: only an exponent of all ones carries into the sign.
bool floats_are_finite(void *context, const char *bytes, size_t size) {
    (void)context;
    const uint32_t exponent = 0x7F800000U;
    const uint32_t lowest_exponent_bit = 0x00800000U;
    uint32_t carries = 0;
    for (size_t index = 0; index < size / sizeof(float); index++) {
        uint32_t bits = 0;
        memcpy(&bits, bytes + index * sizeof(float), sizeof(bits));
        carries |= (bits & exponent) + lowest_exponent_bit;
    }
    return carries <= INT32_MAX;
}

static tarsia_status check_parameter(const struct reader *reader,
                                     struct checkpoint_parameter wanted, size_t *position) {
    struct stored_parameter stored;
    if (!find_parameter(reader, wanted.name, position, &stored)) {
        return FAIL(reader->error, TARSIA_INVALID_ARGUMENT,
                    "expected the parameter '%.200s', found a checkpoint of another trainable set",
                    wanted.name);
    }
    if (!shape_equal(&stored.shape, &wanted.shape)) {
        return FAIL(reader->error, TARSIA_INVALID_ARGUMENT,
                    "expected the parameter '%.200s' to have the shape %s, found %s in the "
                    "checkpoint",
                    wanted.name, shape_text(&wanted.shape).text, shape_text(&stored.shape).text);
    }
    const size_t bytes = tarsia_shape_elements(&wanted.shape) * sizeof(float) *
                         (1 + reader->stored.optimizer.moment_count);
    if (stored.arrays_bytes < bytes) {
        return FAIL(reader->error, TARSIA_INVALID_MODEL,
                    "damaged: expected %zu bytes for the parameter '%.200s', found %zu", bytes,
                    wanted.name, stored.arrays_bytes);
    }
    if (!stream_bytes(reader->mapping, stored.arrays, bytes, floats_are_finite, NULL)) {
        return FAIL(
            reader->error, TARSIA_INVALID_MODEL,
            "damaged: expected finite numbers in the parameter '%.200s', found one that is not",
            wanted.name);
    }
    return TARSIA_OK;
}

static bool is_wanted(const struct checkpoint *wanted, const struct stored_parameter *parameter) {
    for (size_t index = 0; index < wanted->parameter_count; index++) {
        if (is_named(parameter, wanted->parameter(wanted->owner, index).name)) {
            return true;
        }
    }
    return false;
}

static tarsia_status refuse_surplus(const struct reader *reader, const struct checkpoint *wanted) {
    error_format(reader->error, TARSIA_INVALID_ARGUMENT,
                 "expected %zu parameters, found a checkpoint of another trainable set, with %zu",
                 wanted->parameter_count, reader->stored.parameter_count);
    struct record record;
    for (size_t position = FIRST_RECORD; read_record(reader, position, &record);
         position = record.next) {
        struct stored_parameter parameter;
        if (read_parameter(&record, &parameter) && !is_wanted(wanted, &parameter)) {
            error_append(reader->error, " including '%.*s'",
                         (int)min_size(parameter.name_bytes, LONGEST_SHOWN_NAME), parameter.name);
            break;
        }
    }
    return TARSIA_INVALID_ARGUMENT;
}

// ---- Taking it ----

static void copy_parameter(const struct reader *reader, struct checkpoint_parameter parameter,
                           size_t *position) {
    struct stored_parameter stored;
    const size_t bytes = tarsia_shape_elements(&parameter.shape) * sizeof(float);
    const bool is_found = find_parameter(reader, parameter.name, position, &stored);
    for (size_t index = 0; is_found && index <= reader->stored.optimizer.moment_count; index++) {
        unsigned char *target = (void *)parameter.arrays[index];
        stream_bytes(reader->mapping, stored.arrays + index * bytes, bytes, stream_to_memory,
                     &target);
    }
}

tarsia_status checkpoint_read(struct mapped_file file, bool is_mapped,
                              const struct crc_tables *tables, struct checkpoint *checkpoint,
                              tarsia_error *error) {
    TRY(check_size(file, error));
    struct reader reader = {file.bytes, file.size - sizeof(uint32_t), is_mapped ? &file : NULL,
                            .error = error};
    TRY(check_sum(&reader, tables));
    TRY(read_records(&reader));
    TRY(check_origin(&reader, checkpoint));
    size_t position = FIRST_RECORD;
    for (size_t index = 0; index < checkpoint->parameter_count; index++) {
        TRY(check_parameter(&reader, checkpoint->parameter(checkpoint->owner, index), &position));
    }
    if (reader.stored.parameter_count != checkpoint->parameter_count) {
        return refuse_surplus(&reader, checkpoint);
    }
    for (size_t index = 0; index < checkpoint->parameter_count; index++) {
        copy_parameter(&reader, checkpoint->parameter(checkpoint->owner, index), &position);
    }
    checkpoint->optimizer = reader.stored.optimizer;
    checkpoint->order = reader.stored.order;
    return TARSIA_OK;
}
