#include "commands/run/pipe.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/allocation.h"

static const char path[] = "standard input";

enum {
    // The magic, the version and a length of two bytes.
    NPY_PREFIX_BYTES = 10,
    NPY_VERSION_OFFSET = 6,
    // A name, then a length.
    CHUNK_NAME_BYTES = 4,
    CHUNK_HEADER_BYTES = 8,
    // The places in a "fmt " chunk.
    FORMAT_CHANNELS = 2,
    FORMAT_RATE = 4,
    FORMAT_BITS = 14,
    FORMAT_BYTES = 16,
    TAG_PCM = 1,
    TAG_EXTENSIBLE = 0xFFFE,
    SAMPLE_BITS = 16,
    // A writer that cannot seek back states a length of 0, or one of about 2 GiB or more.
    UNKNOWN_LENGTH = 0x7FFF0000,
};

bool pipe_check_whole(const struct pipe_reader *pipe) {
    return !pipe->is_array || pipe->bytes_left == 0 || feof(stdin) == 0 ||
           FAIL("%s: truncated: expected %" PRIu64 " more bytes of the array, found the end", path,
                pipe->bytes_left);
}

bool pipe_check(void) {
    return ferror(stdin) == 0 || errno == EINTR ||
           FAIL("cannot read %s: %s", path, strerror(errno));
}

size_t pipe_read(struct pipe_reader *pipe, unsigned char *bytes, size_t size) {
    size = size < pipe->bytes_left ? size : (size_t)pipe->bytes_left;
    size_t count = size < pipe->start_bytes ? size : pipe->start_bytes;
    memcpy(bytes, pipe->start, count);
    pipe->start_bytes -= count;
    memmove(pipe->start, pipe->start + count, pipe->start_bytes);
    count += fread(bytes + count, 1, size - count, stdin);
    pipe->bytes_left -= count;
    return count;
}

bool pipe_read_sample(struct pipe_reader *pipe, double *sample) {
    double sum = 0;
    for (size_t channel = 0; channel < pipe->channels; channel++) {
        unsigned char bytes[sizeof(int16_t)];
        if (pipe_read(pipe, bytes, sizeof(bytes)) < sizeof(bytes)) {
            return false;
        }
        sum += (int16_t)load_unsigned(bytes, sizeof(bytes), false);
    }
    *sample = sum / (double)pipe->channels / -INT16_MIN;
    return true;
}

static bool read_header(unsigned char *bytes, size_t size) {
    return fread(bytes, 1, size, stdin) == size ||
           FAIL("%s: truncated: expected the rest of a header, found the end", path);
}

static bool open_array(struct pipe_reader *pipe, struct npy_array *array) {
    struct contents file = {path, allocate(NPY_PREFIX_BYTES + UINT16_MAX, 1), NPY_PREFIX_BYTES};
    memcpy(file.bytes, NPY_MAGIC, NPY_VERSION_OFFSET);
    bool done =
        read_header(file.bytes + NPY_VERSION_OFFSET, NPY_PREFIX_BYTES - NPY_VERSION_OFFSET) &&
        (file.bytes[NPY_VERSION_OFFSET] == 1 ||
         FAIL("%s: expected .npy version 1, found %d; give the file's path", path,
              file.bytes[NPY_VERSION_OFFSET]));
    file.size += load_unsigned(file.bytes + NPY_VERSION_OFFSET + 2, sizeof(uint16_t), false);
    done = done && read_header(file.bytes + NPY_PREFIX_BYTES, file.size - NPY_PREFIX_BYTES) &&
           npy_parse_header(&file, false, array);
    free(file.bytes);
    if (!done) {
        return false;
    }
    array->data = NULL;
    pipe->is_array = true;
    pipe->bytes_left = tarsia_shape_elements(&array->shape) * tarsia_type_bytes(array->type);
    return (!array->big_endian && !array->fortran_order) ||
           FAIL("%s: expected a little-endian array in C's order, found another; give the file's "
                "path",
                path);
}

static bool skip_header(uint64_t size) {
    unsigned char byte = 0;
    bool done = true;
    for (uint64_t count = 0; done && count < size; count++) {
        done = read_header(&byte, 1);
    }
    return done;
}

static bool open_sound(struct pipe_reader *pipe, struct sound *sound) {
    unsigned char chunk[CHUNK_HEADER_BYTES];
    unsigned char format[FORMAT_BYTES] = {0};
    uint64_t length = 0;
    // The container's length, and "WAVE".
    bool done = skip_header(CHUNK_HEADER_BYTES);
    while (done && (done = read_header(chunk, sizeof(chunk)))) {
        length = load_unsigned(chunk + CHUNK_NAME_BYTES, sizeof(uint32_t), false);
        if (memcmp(chunk, "data", CHUNK_NAME_BYTES) == 0) {
            break;
        }
        const bool is_format = memcmp(chunk, "fmt ", CHUNK_NAME_BYTES) == 0;
        const size_t used = is_format && length >= FORMAT_BYTES ? FORMAT_BYTES : 0;
        done = read_header(format, used) && skip_header(length + length % 2 - used);
    }
    const uint32_t tag = load_unsigned(format, sizeof(uint16_t), false);
    const uint32_t bits = load_unsigned(format + FORMAT_BITS, sizeof(uint16_t), false);
    const uint32_t rate = load_unsigned(format + FORMAT_RATE, sizeof(uint32_t), false);
    pipe->channels = load_unsigned(format + FORMAT_CHANNELS, sizeof(uint16_t), false);
    pipe->bytes_left = length == 0 || length >= UNKNOWN_LENGTH ? UINT64_MAX : length;
    *sound = (struct sound){path, .rate = (int32_t)rate, .file_channels = (int32_t)pipe->channels};
    return done && (((tag == TAG_PCM || tag == TAG_EXTENSIBLE) && bits == SAMPLE_BITS &&
                     pipe->channels > 0 && sound->rate > 0) ||
                    FAIL("%s: expected a WAV sound of 16-bit samples, found another encoding; give "
                         "the file's path",
                         path));
}

// Reads no more than matches, since a writer may wait for the result of a very short frame.
static bool take_magic(struct pipe_reader *pipe, const char *magic) {
    while (memcmp(pipe->start, magic, pipe->start_bytes) == 0) {
        if (pipe->start_bytes == strlen(magic)) {
            pipe->start_bytes = 0;
            return true;
        }
        const int byte = getchar();
        if (byte == EOF) {
            break;
        }
        pipe->start[pipe->start_bytes++] = (unsigned char)byte;
    }
    return false;
}

bool pipe_open(struct pipe_reader *pipe, struct input *input) {
    *pipe = (struct pipe_reader){.bytes_left = UINT64_MAX};
    input->file.path = path;
    if (take_magic(pipe, "RIFF")) {
        input->kind = INPUT_SOUND;
        return open_sound(pipe, &input->sound);
    }
    if (take_magic(pipe, NPY_MAGIC)) {
        input->kind = INPUT_ARRAY;
        return open_array(pipe, &input->array);
    }
    input->kind = INPUT_RAW;
    return pipe_check();
}
