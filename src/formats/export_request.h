// What the writers of all formats are asked for: a copy of a file with one subgraph edited.
#ifndef TARSIA_FORMATS_EXPORT_REQUEST_H
#define TARSIA_FORMATS_EXPORT_REQUEST_H

#include "base/platform.h"
#include "graph/graph.h"
#include "tarsia/train.h"

struct export_request {
    struct mapped_file file;           // it has been loaded without fault
    const struct mapped_file *mapping; // see stream_bytes
    const tarsia_graph *original;      // the subgraph as it was loaded
    // A clone of that. It may have lost nodes, have new tensors and nodes after the file's, read
    // learned tensors in place of any inputs, and have another tensor as output number `output`.
    const tarsia_graph *graph;
    size_t output;
    const float *(*learned_values)(const void *owner, int32_t tensor);
    const void *owner;
    tarsia_export_options options;
    const tarsia_train_options *training; // what with_training_options stores
};

static inline bool export_replaces_output(const struct export_request *request) {
    return request->graph->outputs.ids[request->output] !=
           request->original->outputs.ids[request->output];
}

// Checks the request's labels and normalisation.
tarsia_status export_check_description(const struct export_request *request, tarsia_error *error);

#endif
