#include "formats/protobuf.h"

enum {
    HIGHEST_FIELD_NUMBER = (1 << 29) - 1
};

bool spans_equal(struct span first, struct span second) {
    return first.size == second.size &&
           (first.size == 0 || memcmp(first.bytes, second.bytes, first.size) == 0);
}

bool span_is(struct span span, const char *text) {
    return spans_equal(span, span_of(text));
}

static void skip(struct span *span, size_t count) {
    span->bytes += count;
    span->size -= count;
}

static bool take_varint(struct span *span, uint64_t *value) {
    *value = 0;
    for (size_t index = 0; index < span->size && index < LONGEST_VARINT; index++) {
        *value |= (uint64_t)(span->bytes[index] & 0x7FU) << (7 * index);
        if ((span->bytes[index] & 0x80U) == 0) {
            skip(span, index + 1);
            return true;
        }
    }
    return false;
}

static bool take_number(struct span *span, enum wire_type type, uint64_t *value) {
    if (type != WIRE_FIXED32 && type != WIRE_FIXED64) {
        return take_varint(span, value);
    }
    const size_t bytes = type == WIRE_FIXED32 ? 4 : 8;
    if (span->size < bytes) {
        return false;
    }
    *value = 0;
    for (size_t index = 0; index < bytes; index++) {
        *value |= (uint64_t)span->bytes[index] << (8 * index);
    }
    skip(span, bytes);
    return true;
}

// Gives NULL, or what is wrong.
static const char *take_field(struct span *rest, struct protobuf_field *field) {
    uint64_t tag = 0;
    if (!take_varint(rest, &tag) || tag >> 3 == 0 || tag >> 3 > HIGHEST_FIELD_NUMBER) {
        return "no valid field number";
    }
    *field = (struct protobuf_field){(uint32_t)(tag >> 3), .type = (enum wire_type)(tag & 7U)};
    if (field->type > WIRE_BYTES && field->type != WIRE_FIXED32) {
        return "an unknown wire type";
    }
    if (!take_number(rest, field->type, &field->integer)) {
        return "a number that is cut short or too long";
    }
    if (field->type == WIRE_BYTES) {
        if (field->integer > rest->size) {
            return "a field that runs past the end, as in a truncated file";
        }
        field->content = (struct span){rest->bytes, (size_t)field->integer};
        field->integer = 0;
        skip(rest, field->content.size);
    }
    return NULL;
}

bool protobuf_next(struct span *message, struct protobuf_field *field) {
    struct span rest = *message;
    if (take_field(&rest, field) != NULL) {
        return false;
    }
    field->whole = (struct span){message->bytes, message->size - rest.size};
    *message = rest;
    return true;
}

const char *protobuf_damage(struct span rest) {
    struct protobuf_field field;
    return take_field(&rest, &field);
}

bool protobuf_find(struct span *message, uint32_t number, struct protobuf_field *field) {
    while (protobuf_next(message, field)) {
        if (field->number == number) {
            return true;
        }
    }
    return false;
}

size_t protobuf_count(struct span message, uint32_t number) {
    size_t count = 0;
    struct protobuf_field field;
    while (protobuf_find(&message, number, &field)) {
        count++;
    }
    return count;
}

struct protobuf_field protobuf_last(struct span message, uint32_t number) {
    struct protobuf_field last = {0};
    struct protobuf_field field;
    while (protobuf_find(&message, number, &field)) {
        last = field;
    }
    return last;
}

bool protobuf_next_number(struct protobuf_numbers *numbers, uint64_t *bits) {
    struct protobuf_field field;
    while (numbers->packed.size == 0) {
        if (!protobuf_find(&numbers->message, numbers->number, &field)) {
            return false;
        }
        if (field.type != WIRE_BYTES) {
            *bits = field.integer;
            return true;
        }
        numbers->packed = field.content;
    }
    return take_number(&numbers->packed, numbers->type, bits);
}
