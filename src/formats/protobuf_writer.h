// Writes the wire format of protocol buffers in a stream. A message is gone through twice: first to
// count its bytes, which come ahead of it.
#ifndef TARSIA_FORMATS_PROTOBUF_WRITER_H
#define TARSIA_FORMATS_PROTOBUF_WRITER_H

#include "base/platform.h"
#include "formats/protobuf.h"

struct protobuf_writer {
    tarsia_write_function write; // NULL while it only counts, and then no bytes are read
    void *context;
    const struct mapped_file *mapping; // see stream_bytes
    void *owner;                       // for the functions that put messages
    size_t size;                       // so far; it saturates
    bool has_stopped;                  // `write` has, and is not called again
};

// Bytes that are in the wire format already.
void protobuf_put_raw(struct protobuf_writer *writer, struct span bytes);

void protobuf_put_integer(struct protobuf_writer *writer, uint32_t number, uint64_t integer);
void protobuf_put_bytes(struct protobuf_writer *writer, uint32_t number, struct span bytes);

// `put_fields` must put the same each time that it is called.
void protobuf_put_message(struct protobuf_writer *writer, uint32_t number,
                          void (*put_fields)(struct protobuf_writer *writer, const void *subject),
                          const void *subject);

#endif
