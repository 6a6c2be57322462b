// The command's own readers of data: .npy, IDX, BMP, EXIF, labels, and the headers of a pipe. Each
// is given every input.
#include <stdlib.h>
#include <string.h>

#include "commands/run/pipe.h"
#include "common/allocation.h"
#include "common/report.h"
#include "data/labels.h"
#include "data/sample_file.h"
#include "harness.h"

static void read_array(const struct contents *file) {
    struct npy_array array;
    if (starts_with(file, NPY_MAGIC) && npy_parse(file, &array)) {
        const tarsia_tensor tensor = {.type = array.type, .shape = array.shape};
        void *values = allocate(tarsia_tensor_bytes(&tensor), 1);
        npy_copy(&array, values);
        free(values);
    }
}

static void read_samples(const char *path) {
    struct sample_file file = {0};
    if (sample_file_open(path, &file) && file.count != 0) {
        require(sample_file_read(&file, 0) && sample_file_read(&file, file.count - 1),
                "the samples of a file that opens can be read");
    }
    sample_file_close(&file);
}

static void read_image(const struct contents *file) {
    struct image image = {0};
    if (starts_with(file, "BM") && decode_bmp(file, &image)) {
        require(image.pixels != NULL, "a decoded image has pixels");
    }
    free(image.pixels);
    // In a JPEG, the block follows this.
    static const char introduction[] = "Exif\0";
    const uint8_t *found = memmem(file->bytes, file->size, introduction, sizeof(introduction));
    const size_t start = found != NULL ? (size_t)(found - file->bytes) + sizeof(introduction) : 0;
    uint8_t *block = exact_copy(file->bytes + start, file->size - start);
    exif_orientation(block, file->size - start);
    free(block);
}

static void read_labels(const struct contents *file) {
    struct labels labels = {0};
    if (labels_parse(file, &labels) == NULL) {
        const struct class_names names = labels_align(&labels, labels.count, "output");
        for (size_t number = 0; number < labels.count; number++) {
            const char *name = class_name(names, number);
            discard(NULL, name, name != NULL ? strlen(name) : 0);
        }
    }
    labels_release(&labels);
}

static void read_pipe(const char *path) {
    require(freopen(path, "rb", stdin) != NULL, "a file can stand for standard input");
    struct pipe_reader pipe = {0};
    struct input input = {0};
    if (pipe_open(&pipe, &input)) {
        double sample = 0;
        unsigned char bytes[BUFSIZ];
        while (pipe.channels != 0 ? pipe_read_sample(&pipe, &sample)
                                  : pipe_read(&pipe, bytes, sizeof(bytes)) != 0) {
        }
        pipe_check_whole(&pipe);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *path = write_scratch_file("input", bytes, size);
    // As read_file gives it, but with no room to spare.
    const struct contents file = {path, memcpy(allocate(size + 1, 1), bytes, size), size};
    read_array(&file);
    read_samples(path);
    read_image(&file);
    read_labels(&file);
    read_pipe(path);
    free(file.bytes);
    finish_notes(false);
    return 0;
}
