// ONNX files. A changed length spoils all of a protocol buffer, so most mutations go down to one
// field and then mend the lengths around it.
#include <stdlib.h>
#include <string.h>

#include "exercise.h"
#include "formats/protobuf_writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    exercise_bytes(bytes, size);
    return 0;
}

enum {
    MOST_DEPTH = 16,
    // What the mutation of a string or of packed numbers may add.
    SPARE_BYTES = 16,
};

// 0 if the bytes are no whole message, but text or numbers.
static int32_t count_fields(struct span message) {
    int32_t count = 0;
    struct protobuf_field field;
    while (protobuf_next(&message, &field)) {
        count++;
    }
    return message.size == 0 ? count : 0;
}

// A field's chance grows with its size, so that most ways lead into the graph.
static struct protobuf_field draw_field(struct random *random, struct span message) {
    const unsigned char *place =
        message.bytes + random_between(random, 0, (int32_t)message.size - 1);
    const bool is_by_size = !random_chance(random, 3);
    int32_t skipped = random_between(random, 0, count_fields(message) - 1);
    struct protobuf_field field = {0};
    while (protobuf_next(&message, &field) &&
           (is_by_size ? message.bytes <= place : skipped-- > 0)) {
    }
    return field;
}

static uint64_t draw_integer(struct random *random, uint64_t former) {
    static const int64_t extremes[] = {INT32_MAX, INT32_MIN, INT64_MAX,       INT64_MIN,
                                       1 << 16,   1 << 30,   INT64_C(1) << 32};
    const int32_t last = (int32_t)(sizeof(extremes) / sizeof(extremes[0])) - 1;
    if (random_chance(random, 6)) {
        return (uint64_t)extremes[random_between(random, 0, last)];
    }
    const uint64_t base = random_chance(random, 2) ? former : 0;
    return base + (uint64_t)(int64_t)random_between(random, -3, random_chance(random, 4) ? 24 : 4);
}

static void put_mutated_bytes(struct protobuf_writer *writer, const struct protobuf_field *field) {
    const size_t capacity = field->content.size + SPARE_BYTES;
    uint8_t *bytes = exact_zeros(capacity);
    memcpy(bytes, field->content.bytes, field->content.size);
    const size_t size = LLVMFuzzerMutate(bytes, field->content.size, capacity);
    protobuf_put_bytes(writer, field->number, (struct span){bytes, size});
    free(bytes);
}

// Only the number, which is the field's last four bytes or more, and not its tag.
static void put_mutated_fixed(struct protobuf_writer *writer, const struct protobuf_field *field) {
    uint8_t *bytes = exact_copy(field->whole.bytes, field->whole.size);
    LLVMFuzzerMutate(bytes + field->whole.size - sizeof(float), sizeof(float), sizeof(float));
    protobuf_put_raw(writer, (struct span){bytes, field->whole.size});
    free(bytes);
}

static struct written mutate_message(struct random *random, struct span message, int depth);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_DEPTH
static void put_mutated(struct random *random, struct protobuf_writer *writer,
                        const struct protobuf_field *field, int depth) {
    if (random_chance(random, 12)) {
        // It is dropped, or repeated.
        for (int32_t count = 2 * random_between(random, 0, 1); count > 0; count--) {
            protobuf_put_raw(writer, field->whole);
        }
    } else if (field->type == WIRE_VARINT) {
        protobuf_put_integer(writer, field->number, draw_integer(random, field->integer));
    } else if (field->type != WIRE_BYTES) {
        put_mutated_fixed(writer, field);
    } else if (depth < MOST_DEPTH && count_fields(field->content) != 0) {
        const struct written inner = mutate_message(random, field->content, depth + 1);
        protobuf_put_bytes(writer, field->number, (struct span){inner.bytes, inner.size});
        free(inner.bytes);
    } else {
        put_mutated_bytes(writer, field);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_DEPTH
static struct written mutate_message(struct random *random, struct span message, int depth) {
    const struct protobuf_field field = draw_field(random, message);
    const size_t before = (size_t)(field.whole.bytes - message.bytes);
    const size_t after = before + field.whole.size;
    struct written mutant = {0};
    struct protobuf_writer writer = {.write = written_append, .context = &mutant};
    protobuf_put_raw(&writer, (struct span){message.bytes, before});
    put_mutated(random, &writer, &field, depth);
    protobuf_put_raw(&writer, (struct span){message.bytes + after, message.size - after});
    return mutant;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    struct random random = {seed};
    const struct span message = {bytes, size};
    if (count_fields(message) == 0 || random_chance(&random, 5)) {
        return LLVMFuzzerMutate(bytes, size, capacity);
    }
    const struct written mutant = mutate_message(&random, message, 0);
    const bool fits = mutant.size != 0 && mutant.size <= capacity;
    if (fits) {
        memcpy(bytes, mutant.bytes, mutant.size);
    }
    free(mutant.bytes);
    return fits ? mutant.size : size;
}
