// Reads a model file of any known format into a graph.
#ifndef TARSIA_FORMATS_FORMATS_H
#define TARSIA_FORMATS_FORMATS_H

#include "base/platform.h"
#include "tarsia/graph.h"

struct model_file {
    const unsigned char *bytes; // untrusted, and of any alignment
    size_t size;
    const char *path; // beside which external data lies; NULL for a model in memory
};

// A file of external data. It lies in the graph's region, and the graph borrows from it.
struct data_file {
    struct data_file *next;
    struct mapped_file mapping;
    const char *location; // as the model's file names it
};

// Recognises the format by content and fills the empty root graph `graph`, which then borrows from
// the bytes. The graph is not yet verified. `format` receives a static name, such as "tflite". The
// caller closes the data files, also after a failure; without a path there are none. A caller that
// takes no .onnx model, as a package takes none, passes NULL for them.
tarsia_status format_read(const struct model_file *file, tarsia_graph *graph, const char **format,
                          struct data_file **data_files, tarsia_error *error);

void data_files_close(struct data_file *files);

// Whether it is a .tflite or .circle file.
bool format_is_flatbuffer(const unsigned char *bytes, size_t size);

#endif
