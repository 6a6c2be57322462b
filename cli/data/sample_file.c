#include "data/sample_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_ZLIB
#include <zlib.h>
#endif

#include "common/allocation.h"
#include "common/elements.h"
#include "common/foreign.h"
#include "common/report.h"
#include "common/text.h"
#include "data/image.h"

#define GZIP_MAGIC "\x1f\x8b"

enum {
    // More than the header of any array of numbers.
    START_BYTES = 1 << 17,
    COPY_BYTES = 1 << 16,

    // An IDX file starts with two zeros, a type and a rank. All that follows is big-endian.
    IDX_TYPE_POSITION = 2,
    IDX_RANK_POSITION = 3,
    IDX_WORD_BYTES = 4,
};

static const tarsia_type idx_types[] = {
    [0x08] = TARSIA_UINT8, [0x09] = TARSIA_INT8,    [0x0B] = TARSIA_INT16,
    [0x0C] = TARSIA_INT32, [0x0D] = TARSIA_FLOAT32, [0x0E] = TARSIA_FLOAT64,
};

static bool read_at(const struct sample_file *file, uint64_t offset, unsigned char *bytes,
                    size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t got =
            pread(fileno(file->stream), bytes + done, count - done, (off_t)(offset + done));
        if (got <= 0) {
            return FAIL("cannot read %s: %s", file->path,
                        got == 0 ? "it has become shorter" : strerror(errno));
        }
        done += (size_t)got;
    }
    return true;
}

// ---- Files that cannot be read at any place ----

#ifdef HAVE_ZLIB

// zlib passes on what is not compressed as it is.
static bool copy_unpacked(const char *path, gzFile source, FILE *copy) {
    unsigned char *bytes = allocate(COPY_BYTES, 1);
    bool is_written = copy != NULL;
    for (int count = 0; is_written && (count = gzread(source, bytes, COPY_BYTES)) > 0;) {
        is_written = fwrite(bytes, 1, (size_t)count, copy) == (size_t)count;
    }
    is_written = is_written && fflush(copy) == 0;
    const int cause = errno;
    free(bytes);
    int status = Z_OK;
    gzerror(source, &status);
    if (!is_written) {
        return FAIL("cannot unpack %s into %s: %s; TMPDIR sets that folder", path,
                    temporary_folder(), strerror(cause));
    }
    return status == Z_OK ||
           FAIL("%s: expected a whole gzip file, found a truncated or damaged one", path);
}

static bool unpack(struct sample_file *file) {
    gzFile source = gzdopen(dup(fileno(file->stream)), "rb");
    if (source == NULL) {
        return FAIL("cannot read %s: %s", file->path, strerror(errno));
    }
    fclose(file->stream);
    file->stream = open_temporary();
    const bool done = copy_unpacked(file->path, source, file->stream);
    gzclose(source);
    return done;
}

#else

static bool unpack(struct sample_file *file) {
    return FAIL("%s: this build cannot read gzipped files or pipes: install zlib1g-dev and rebuild",
                file->path);
}

#endif

static bool open_seekable(struct sample_file *file, uint64_t *size) {
    file->stream = fopen(file->path, "rb");
    if (file->stream == NULL || is_folder(file->path)) {
        return FAIL("cannot read %s: %s", file->path,
                    strerror(file->stream == NULL ? errno : EISDIR));
    }
    char magic[sizeof(GZIP_MAGIC)] = "";
    const bool is_plain = pread(fileno(file->stream), magic, strlen(GZIP_MAGIC), 0) >= 0 &&
                          strcmp(magic, GZIP_MAGIC) != 0;
    if (!is_plain && !unpack(file)) {
        return false;
    }
    struct stat status;
    if (fstat(fileno(file->stream), &status) != 0) {
        return FAIL("cannot read %s: %s", file->path, strerror(errno));
    }
    *size = (uint64_t)status.st_size;
    return true;
}

// ---- Headers ----

static bool is_idx(const struct contents *start) {
    return start->size >= IDX_WORD_BYTES &&
           load_unsigned(start->bytes, IDX_TYPE_POSITION, true) == 0 &&
           start->bytes[IDX_TYPE_POSITION] < COUNT_OF(idx_types) &&
           idx_types[start->bytes[IDX_TYPE_POSITION]] != TARSIA_TYPE_OPAQUE;
}

static bool parse_idx(const struct contents *start, struct npy_array *array) {
    const size_t rank = start->bytes[IDX_RANK_POSITION];
    if (rank > TARSIA_MAX_RANK || start->size < (rank + 1) * IDX_WORD_BYTES) {
        return FAIL(
            "%s: expected a whole IDX header with up to %d axes, found %zu axes in %zu bytes",
            start->path, TARSIA_MAX_RANK, rank, start->size);
    }
    *array = (struct npy_array){
        .type = idx_types[start->bytes[IDX_TYPE_POSITION]],
        .shape.rank = (int32_t)rank,
        .big_endian = true,
        .data = start->bytes + (rank + 1) * IDX_WORD_BYTES,
    };
    uint32_t elements = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        const uint32_t size =
            load_unsigned(start->bytes + (axis + 1) * IDX_WORD_BYTES, IDX_WORD_BYTES, true);
        if (size > INT32_MAX / elements) {
            return FAIL("%s: expected up to %d samples of up to as many elements, found more",
                        start->path, INT32_MAX);
        }
        elements *= axis == 0 || size == 0 ? 1 : size;
        array->shape.dimensions[axis] = (int32_t)size;
    }
    return true;
}

static bool parse_start(const struct contents *start, struct npy_array *array) {
    if (starts_with(start, NPY_MAGIC)) {
        return npy_parse_header(start, true, array);
    }
    if (is_idx(start)) {
        return parse_idx(start, array);
    }
    return FAIL("%s: expected a .npy or IDX array, found %s", start->path,
                is_image(start)
                    ? "one image; give a folder with a sub-folder of images for each class"
                    : name_foreign(start));
}

static bool take_array(struct sample_file *file, const struct npy_array *array, uint64_t size) {
    const tarsia_shape *shape = &array->shape;
    tarsia_tensor *sample = &file->sample;
    *sample = (tarsia_tensor){"", array->type, .shape.rank = shape->rank > 0 ? shape->rank - 1 : 0};
    memcpy(sample->shape.dimensions, shape->dimensions + 1,
           (size_t)sample->shape.rank * sizeof(int32_t));
    file->count = (size_t)shape->dimensions[0];
    file->big_endian = array->big_endian;
    file->fortran_order = array->fortran_order;
    const size_t bytes = tarsia_tensor_bytes(sample);
    if (file->count == 0 || bytes == 0 || is_complex_type(array->type)) {
        return FAIL("%s: expected samples of real numbers along the first axis, found %s %s",
                    file->path, tarsia_type_name(array->type), shape_phrase(shape, 0).text);
    }
    const uint64_t found = size - file->data_offset;
    if (found / bytes < file->count) {
        return FAIL("%s: truncated at sample %" PRIu64 ": expected %zu samples of %s", file->path,
                    found / bytes, file->count, tensor_phrase(sample).text);
    }
    if (found > (uint64_t)file->count * bytes) {
        return FAIL("%s: too long: expected %zu samples of %s, found %" PRIu64 " bytes more",
                    file->path, file->count, tensor_phrase(sample).text,
                    found - (uint64_t)file->count * bytes);
    }
    file->stored = allocate(bytes, 1);
    file->values = file->big_endian ? allocate(bytes, 1) : file->stored;
    return true;
}

bool sample_file_open(const char *path, struct sample_file *file) {
    *file = (struct sample_file){.path = path};
    uint64_t size = 0;
    if (!open_seekable(file, &size)) {
        return false;
    }
    const struct contents start = {path, allocate(START_BYTES + 1, 1),
                                   size < START_BYTES ? (size_t)size : START_BYTES};
    struct npy_array array;
    const bool done = read_at(file, 0, start.bytes, start.size) && parse_start(&start, &array);
    file->data_offset = done ? (uint64_t)(array.data - start.bytes) : 0;
    free(start.bytes);
    return done && take_array(file, &array, size);
}

void sample_file_close(struct sample_file *file) {
    if (file->stream != NULL) {
        fclose(file->stream);
    }
    if (file->values != file->stored) {
        free(file->values);
    }
    free(file->stored);
}

// ---- Samples ----

// In column-major order, a sample's elements lie all over the file.
static bool gather(const struct sample_file *file, size_t number) {
    const tarsia_shape *shape = &file->sample.shape;
    const size_t width = tarsia_type_bytes(file->sample.type);
    const size_t elements = tarsia_shape_elements(shape);
    bool done = true;
    for (size_t index = 0; done && index < elements; index++) {
        const uint64_t place = (uint64_t)column_major_index(shape, index) * file->count + number;
        done =
            read_at(file, file->data_offset + place * width, file->stored + index * width, width);
    }
    return done;
}

bool sample_file_read(const struct sample_file *file, size_t number) {
    const size_t bytes = tarsia_tensor_bytes(&file->sample);
    const bool done =
        file->fortran_order
            ? gather(file, number)
            : read_at(file, file->data_offset + (uint64_t)number * bytes, file->stored, bytes);
    if (done && file->big_endian) {
        const struct npy_array array = {file->sample.type, file->sample.shape, true,
                                        .data = file->stored};
        npy_copy(&array, file->values);
    }
    return done;
}
