// A model: a verified graph, the files that it borrows from, and a cache of packed weights.
#ifndef TARSIA_RUNTIME_MODEL_H
#define TARSIA_RUNTIME_MODEL_H

#include "base/platform.h"
#include "formats/formats.h"
#include "formats/package.h"
#include "graph/graph.h"
#include "runtime/weight_cache.h"

enum {
    // Just more than a message shows of it.
    MODEL_PATH_CAPACITY = TARSIA_ERROR_CAPACITY / 4 + 2
};

// Lives in its graph's region.
struct tarsia_model {
    tarsia_graph *graph;
    const char *format;
    // Empty unless opened from a file. Its size is fixed, so that total_bytes does not depend on
    // it.
    char path[MODEL_PATH_CAPACITY];
    const unsigned char *bytes;
    size_t size;
    struct mapped_file file;
    uint64_t file_identity;
    struct data_file *data_files;
    struct package package;
    isa_set host_isas;
    bool is_opened; // and made its allocator, which a trainer's own model only borrows
    struct weight_cache weights;
};

// Lets the system drop the pages of a constant, if it lies in one of the model's files.
void model_evict(const tarsia_model *model, const tarsia_tensor *constant);

// Fails unless the model is one .tflite or .circle file, of which a copy can be written.
tarsia_status model_require_file(const tarsia_model *model, tarsia_error *error);

// Puts the model's path, if it has one, before the message, and what memory ran out after it.
void model_add_context(const tarsia_model *model, tarsia_error *error);

#endif
