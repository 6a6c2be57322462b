// A .npy or IDX file whose first axis counts samples. They are read one at a time, so the file may
// be larger than memory.
#ifndef TARSIA_CLI_SAMPLE_FILE_H
#define TARSIA_CLI_SAMPLE_FILE_H

#include "data/npy.h"

struct sample_file {
    const char *path;
    FILE *stream;
    size_t count;
    tarsia_tensor sample; // its type and shape
    uint64_t data_offset;
    bool big_endian;
    bool fortran_order;
    unsigned char *stored; // the last sample that was read, as in the file
    void *values;          // and in row-major order and the machine's byte order
};

// A gzipped file or a pipe is first copied to a temporary file. Close it even if this fails.
bool sample_file_open(const char *path, struct sample_file *file);

// Accepts all zeros.
void sample_file_close(struct sample_file *file);

// Sets `values`.
bool sample_file_read(const struct sample_file *file, size_t number);

#endif
