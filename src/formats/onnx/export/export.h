// Writes a copy of an .onnx file with learned values. docs/training-files.md describes the result.
#ifndef TARSIA_FORMATS_ONNX_EXPORT_EXPORT_H
#define TARSIA_FORMATS_ONNX_EXPORT_EXPORT_H

#include "formats/export_request.h"
#include "formats/formats.h"

// A file that has been loaded without fault.
struct onnx_source {
    struct model_file file;
    struct data_file *data_files; // those that loading it opened
    const tarsia_graph *graph;    // its root
};

// Fills in `open_inputs` of struct trainee, which has an entry for each of the graph's nodes.
tarsia_status onnx_find_open_inputs(const struct onnx_source *source, uint8_t *open_inputs,
                                    tarsia_error *error);

// As export_model, for a request that changes only open inputs. `replaced_layer` is as a trainee's.
// Once it has begun to write, only the writer and the allocator can fail.
tarsia_status onnx_export(const struct onnx_source *source, const struct export_request *request,
                          int32_t replaced_layer, tarsia_write_function write, void *context,
                          tarsia_error *error);

#endif
