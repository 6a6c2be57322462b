// Writes a changed copy of a file without taking it apart, so that whatever we do not understand
// survives. The copy is a new head, then the old file with some of its bytes replaced.
#ifndef TARSIA_FORMATS_TFLITE_REWRITE_H
#define TARSIA_FORMATS_TFLITE_REWRITE_H

#include "base/region.h"
#include "formats/flatbuffer.h"

struct rewrite_patch {
    size_t position;
    const void *bytes;
    size_t size;
};

// Starts zeroed but for the first three members.
struct rewrite {
    struct flatbuffer file;
    struct region *region;
    tarsia_error *error;

    unsigned char *head;
    size_t head_bytes;
    struct rewrite_patch *patches;
    size_t patch_count;
    size_t patch_capacity;
};

// ---- rewrite.c ----

// Replaces `size` bytes of the old file. `bytes` is not copied.
tarsia_status rewrite_replace(struct rewrite *rewrite, uint64_t position, const void *bytes,
                              size_t size);

// Adds the head's size to a number of 4 or 8 bytes that counts from the start of the file.
tarsia_status rewrite_shift(struct rewrite *rewrite, uint64_t position, size_t size);

// Writes nothing if the file or the changes are at fault. `write` may be NULL, to learn only that.
tarsia_status rewrite_finish(struct rewrite *rewrite, tarsia_write_function write, void *context);

// ---- rewrite_zip.c ----

// Keeps a zip archive at the end of the file, if there is one, valid behind the head.
tarsia_status rewrite_shift_zip(struct rewrite *rewrite);

// ---- rewrite_metadata.c ----

// Makes `bytes`, which is not copied, the only metadata entry of that name. The file is a .tflite
// model that has been loaded without fault. Call it at most once.
tarsia_status rewrite_set_metadata(struct rewrite *rewrite, const char *name, const void *bytes,
                                   size_t size);

#endif
