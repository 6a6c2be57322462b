// Reads an .onnx file. docs/onnx.md describes what it takes.
#ifndef TARSIA_FORMATS_ONNX_ONNX_H
#define TARSIA_FORMATS_ONNX_ONNX_H

#include "formats/formats.h"
#include "graph/graph.h"

// As format_read.
tarsia_status onnx_read(const struct model_file *source, tarsia_graph *graph,
                        struct data_file **files, tarsia_error *error);

#endif
