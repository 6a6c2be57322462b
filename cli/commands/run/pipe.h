// Reads standard input as it comes: raw data, a .npy array, or a WAV sound of 16-bit samples.
#ifndef TARSIA_CLI_PIPE_H
#define TARSIA_CLI_PIPE_H

#include "model/inputs.h"

struct pipe_reader {
    // The start of raw data, which was read to tell its kind.
    unsigned char start[sizeof(NPY_MAGIC)];
    size_t start_bytes;
    uint64_t bytes_left; // by the header
    size_t channels;     // of a sound; else 0
    bool is_array;
};

// Reads any header, and describes what follows in `input`, without its data.
bool pipe_open(struct pipe_reader *pipe, struct input *input);

// Waits for `size` bytes, and gives fewer only at the end or after an interruption.
size_t pipe_read(struct pipe_reader *pipe, unsigned char *bytes, size_t size);

// The same for one sample of a sound, mixed to mono, from -1 to 1.
bool pipe_read_sample(struct pipe_reader *pipe, double *sample);

// Fails if reading ended for another cause than those.
bool pipe_check(void);

// Fails if the input ended within an array.
bool pipe_check_whole(const struct pipe_reader *pipe);

#endif
