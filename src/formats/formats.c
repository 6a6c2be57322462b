#include "formats/formats.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/flatbuffer.h"
#include "formats/onnx/file.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite.h"
#include "graph/graph.h"

#define MAGIC(text) text, sizeof(text) - 1

// Files that get mistaken for models, by how they start.
static const struct {
    const char *magic;
    size_t length;
    const char *description;
} foreign_files[] = {
    {MAGIC("version https://git-lfs"), "a Git LFS pointer; fetch the file with `git lfs pull`"},
    {MAGIC("PK\3\4"), "a zip archive"},
    {MAGIC("\x1f\x8b"), "a gzip archive"},
    {MAGIC("\xff\xd8\xff"), "a JPEG image"},
    {MAGIC("\x89PNG"), "a PNG image"},
    {MAGIC("GIF8"), "a GIF image"},
    {MAGIC("BM"), "a BMP image"},
    {MAGIC("\x93NUMPY"), "a NumPy array"},
    {MAGIC("\x89HDF"), "an HDF5 file, such as a Keras model"},
    {MAGIC("GGUF"), "a GGUF model"},
    {MAGIC("\177ELF"), "a program or library"},
};

// Enough of a file to tell text from anything else.
enum {
    TEXT_SAMPLE_BYTES = 256
};

static const char *describe_text(const unsigned char *bytes, size_t size) {
    unsigned char first_visible = 0;
    for (size_t index = 0; index < min_size(size, TEXT_SAMPLE_BYTES); index++) {
        if (bytes[index] < ' ' && !isspace(bytes[index])) {
            return NULL;
        }
        if (first_visible == 0 && bytes[index] > ' ' && bytes[index] <= '~') {
            first_visible = bytes[index];
        }
    }
    return first_visible == '<' ? "an HTML or XML page, such as a failed download leaves" : "text";
}

// NULL if it is nothing that we know.
static const char *describe_foreign(const unsigned char *bytes, size_t size) {
    if (size == 0) {
        return "an empty file";
    }
    for (size_t index = 0; index < COUNT_OF(foreign_files); index++) {
        if (size >= foreign_files[index].length &&
            memcmp(bytes, foreign_files[index].magic, foreign_files[index].length) == 0) {
            return foreign_files[index].description;
        }
    }
    return describe_text(bytes, size);
}

static tarsia_status refuse_foreign(const unsigned char *bytes, size_t size, tarsia_error *error) {
    error_format(error, TARSIA_INVALID_MODEL, "expected a .tflite, .circle or .onnx model, found ");
    const char *description = describe_foreign(bytes, size);
    if (description != NULL) {
        error_append(error, "%s", description);
    } else if (size < FLATBUFFER_HEADER_BYTES) {
        error_append(error, "a truncated file of %zu of the header's %d bytes", size,
                     FLATBUFFER_HEADER_BYTES);
    } else {
        error_append(error, "the identifier %02x %02x %02x %02x in place of TFL3 or CIR0", bytes[4],
                     bytes[5], bytes[6], bytes[7]);
    }
    return TARSIA_INVALID_MODEL;
}

bool format_is_flatbuffer(const unsigned char *bytes, size_t size) {
    return flatbuffer_has_identifier(bytes, size, "TFL3") ||
           flatbuffer_has_identifier(bytes, size, "CIR0");
}

tarsia_status format_read(const struct model_file *file, tarsia_graph *graph, const char **format,
                          struct data_file **data_files, tarsia_error *error) {
    const unsigned char *bytes = file->bytes;
    const size_t size = file->size;
    graph->family->file_bytes = size;
    if (flatbuffer_has_identifier(bytes, size, "TFL3")) {
        *format = "tflite";
        return tflite_read(bytes, size, DIALECT_TFLITE, graph, error);
    }
    if (flatbuffer_has_identifier(bytes, size, "CIR0")) {
        *format = "circle";
        return tflite_read(bytes, size, DIALECT_CIRCLE, graph, error);
    }
    if (onnx_recognize(bytes, size)) {
        *format = "onnx";
        return onnx_read(file, graph, data_files, error);
    }
    return refuse_foreign(bytes, size, error);
}
