// Reads the wire format of protocol buffers in place. Nothing outside the message is touched.
#ifndef TARSIA_FORMATS_PROTOBUF_H
#define TARSIA_FORMATS_PROTOBUF_H

#include <string.h>

#include "tarsia/base.h"

// A message, a string or packed numbers, within a file.
struct span {
    const unsigned char *bytes;
    size_t size;
};

// The arguments for "%.*s".
#define SPAN_TEXT(span) (int)((span).size < 100 ? (span).size : 100), span_characters(span)

static inline const char *span_characters(struct span span) {
    return span.size != 0 ? (const char *)span.bytes : "";
}

static inline struct span span_of(const char *text) {
    return (struct span){(const unsigned char *)text, strlen(text)};
}

bool spans_equal(struct span first, struct span second);
bool span_is(struct span span, const char *text);

enum {
    LONGEST_VARINT = 10
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct protobuf_field {
    uint32_t number;
    enum wire_type type;
    uint64_t integer;    // the bits of any type but WIRE_BYTES
    struct span content; // of WIRE_BYTES; otherwise empty
    struct span whole;   // with its tag
};

// Takes the first field off `message`. False at the end; or at damage, which it leaves there.
bool protobuf_next(struct span *message, struct protobuf_field *field);

// The same for the next field of this number.
bool protobuf_find(struct span *message, uint32_t number, struct protobuf_field *field);

// Why protobuf_next stopped short of the end, in words that follow "found".
const char *protobuf_damage(struct span rest);

size_t protobuf_count(struct span message, uint32_t number);

// The last field of this number, which is the one that counts; all zeros if there is none.
struct protobuf_field protobuf_last(struct span message, uint32_t number);

// Goes through a repeated field of numbers, which may be packed or not.
struct protobuf_numbers {
    struct span message;
    uint32_t number;
    enum wire_type type;
    struct span packed; // not empty after the last number, if that was cut short
};

bool protobuf_next_number(struct protobuf_numbers *numbers, uint64_t *bits);

#endif
