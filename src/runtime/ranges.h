// What recording ranges, their file and quantising share.
#ifndef TARSIA_RUNTIME_RANGES_H
#define TARSIA_RUNTIME_RANGES_H

#include "base/crc.h"
#include "quantize/quantizer.h"

// Lives in its region.
struct tarsia_ranges {
    struct region region;
    const tarsia_model *model;
    uint64_t run_count;
    // One for every tensor, subgraph after subgraph.
    struct span *spans;
    size_t span_count;
    // For each subgraph:
    struct span **first_spans;
    tarsia_id_list *kept;

    uint32_t model_crc;
    struct crc_tables tables;
};

// Writes a file whole or not at all, and makes none until there is something to write.
struct lazy_file {
    struct file_writer writer;
    tarsia_status status;
    bool is_begun;
    tarsia_error *error;
};

// The temporary name comes from `region`.
struct lazy_file lazy_file_make(const char *path, struct region *region, tarsia_error *error);

// A tarsia_write_function.
bool lazy_file_write(void *file, const char *bytes, size_t size);

tarsia_status lazy_file_finish(struct lazy_file *file);

#endif
