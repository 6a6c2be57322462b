#include "formats/formats.h"

#include "base/error.h"
#include "formats/flatbuffer.h"
#include "formats/foreign.h"
#include "formats/onnx/file.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite.h"
#include "graph/graph.h"

static tarsia_status refuse_foreign(const unsigned char *bytes, size_t size, tarsia_error *error) {
    error_format(error, TARSIA_INVALID_MODEL, "expected a .tflite, .circle or .onnx model, found ");
    const char *description = describe_foreign(bytes, size, NULL);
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
        if (data_files == NULL) {
            return FAIL(error, TARSIA_UNSUPPORTED,
                        "expected a .tflite or .circle model, found an .onnx one: load it alone");
        }
        return onnx_read(file, graph, data_files, error);
    }
    return refuse_foreign(bytes, size, error);
}
