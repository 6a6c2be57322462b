#include "formats/protobuf_writer.h"

#include "base/arithmetic.h"
#include "formats/stream.h"

enum {
    // Releasing a file's pages after anything smaller would cost more than it saves.
    LEAST_RELEASED_BYTES = 64 * 1024
};

void protobuf_put_raw(struct protobuf_writer *writer, struct span bytes) {
    writer->size = saturating_add(writer->size, bytes.size);
    if (writer->write != NULL && !writer->has_stopped) {
        writer->has_stopped =
            !stream_bytes(bytes.size >= LEAST_RELEASED_BYTES ? writer->mapping : NULL, bytes.bytes,
                          bytes.size, writer->write, writer->context);
    }
}

static size_t store_varint(uint64_t value, unsigned char *bytes) {
    size_t count = 0;
    for (; value >= 0x80U; value >>= 7) {
        bytes[count++] = (unsigned char)(value | 0x80U);
    }
    bytes[count] = (unsigned char)value;
    return count + 1;
}

// A tag, and the integer or length that follows it.
static void put_head(struct protobuf_writer *writer, uint32_t number, enum wire_type type,
                     uint64_t value) {
    unsigned char bytes[2 * LONGEST_VARINT];
    size_t count = store_varint((uint64_t)number << 3 | type, bytes);
    count += store_varint(value, bytes + count);
    protobuf_put_raw(writer, (struct span){bytes, count});
}

void protobuf_put_integer(struct protobuf_writer *writer, uint32_t number, uint64_t integer) {
    put_head(writer, number, WIRE_VARINT, integer);
}

void protobuf_put_bytes(struct protobuf_writer *writer, uint32_t number, struct span bytes) {
    put_head(writer, number, WIRE_BYTES, bytes.size);
    protobuf_put_raw(writer, bytes);
}

// Counting goes through a message only once, so nesting does not multiply the work.
void protobuf_put_message(struct protobuf_writer *writer, uint32_t number,
                          void (*put_fields)(struct protobuf_writer *writer, const void *subject),
                          const void *subject) {
    struct protobuf_writer counter = {.owner = writer->owner};
    put_fields(&counter, subject);
    put_head(writer, number, WIRE_BYTES, counter.size);
    if (writer->write != NULL && !writer->has_stopped) {
        put_fields(writer, subject);
    } else {
        writer->size = saturating_add(writer->size, counter.size);
    }
}
