// Checkpoint files, whose layout is in docs/training-files.md.
#ifndef TARSIA_FORMATS_CHECKPOINT_H
#define TARSIA_FORMATS_CHECKPOINT_H

#include "base/crc.h"
#include "base/platform.h"
#include "tarsia/train.h"

// ---- The layout. Like the models' formats it is little-endian, as every host is. ----

#define CHECKPOINT_MAGIC "\x89TCKP\r\n\x1a"

enum {
    CHECKPOINT_VERSION = 1,
    CHECKPOINT_MAGIC_BYTES = 8,
    CHECKPOINT_TAG_BYTES = 4,
    // Of records, and of a parameter's values.
    CHECKPOINT_ALIGNMENT = 8,
    // The values, and two moments.
    CHECKPOINT_MOST_ARRAYS = 3,
};

struct checkpoint_header {
    char magic[CHECKPOINT_MAGIC_BYTES];
    uint32_t version;
    uint32_t zero;
    uint64_t file_bytes;
};

struct checkpoint_record {
    char tag[CHECKPOINT_TAG_BYTES];
    uint32_t zero;
    uint64_t bytes; // of the contents, without their padding
};

// "MODL"
struct checkpoint_model {
    uint64_t bytes;
    uint32_t crc;
    uint32_t subgraph;
};

// "OPTM"
struct checkpoint_optimizer {
    uint32_t kind; // a tarsia_optimizer
    uint32_t moment_count;
    uint64_t step_count;
};

// "ORDR"
struct checkpoint_order {
    uint64_t sample_count;
    uint64_t fingerprint;
    uint64_t seed;
    uint64_t epoch;
    uint64_t position;
};

// "PARM" starts with this, the dimensions and the name.
struct checkpoint_parameter_header {
    uint32_t rank;
    uint32_t name_bytes;
};

// ---- Writing and reading ----

struct checkpoint_parameter {
    const char *name;
    tarsia_shape shape;
    float *arrays[CHECKPOINT_MOST_ARRAYS];
};

struct checkpoint {
    struct checkpoint_model model;
    struct checkpoint_optimizer optimizer;
    struct checkpoint_order order;
    size_t parameter_count;
    struct checkpoint_parameter (*parameter)(const void *owner, size_t index);
    const void *owner;
};

// A running CRC. checksum_add is a tarsia_write_function for one.
struct checksum {
    const struct crc_tables *tables;
    uint32_t crc;
    uint64_t bytes;
};

bool checksum_add(void *checksum, const char *bytes, size_t size);

// A checkpoint holds no others. It is a tarsia_write_function that needs no context.
bool floats_are_finite(void *context, const char *bytes, size_t size);

tarsia_status checkpoint_write(const struct checkpoint *checkpoint, const struct crc_tables *tables,
                               tarsia_write_function write, void *context, tarsia_error *error);

// If the file is whole and agrees with `checkpoint` in all else, this replaces its step count, its
// order and the contents of its arrays. Pages are released if the file `is_mapped`.
tarsia_status checkpoint_read(struct mapped_file file, bool is_mapped,
                              const struct crc_tables *tables, struct checkpoint *checkpoint,
                              tarsia_error *error);

#endif
