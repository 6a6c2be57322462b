// Labels and normalisation, as entries of an ONNX file's metadata_props. docs/training-files.md
// states their keys and forms.
#ifndef TARSIA_FORMATS_ONNX_DESCRIPTION_H
#define TARSIA_FORMATS_ONNX_DESCRIPTION_H

#include "formats/export_request.h"
#include "formats/protobuf_writer.h"

// Fills in what the entries say of an input or an output, and leaves the rest of `info`.
tarsia_status onnx_describe(const tarsia_graph *graph, bool is_output, size_t index,
                            tarsia_tensor_info *info, tarsia_error *error);

// Whether an export replaces or outdates this entry.
bool onnx_entry_is_stale(const struct export_request *request, struct span entry);

// Puts the entries for an export's options.
void onnx_put_description(struct protobuf_writer *writer, const struct export_request *request);

#endif
