// A model: a verified graph, and the packed weights that its sessions share.
//
// A model may be used from many threads at once. It must outlive its programs and sessions.
#ifndef TARSIA_MODEL_H
#define TARSIA_MODEL_H

#include "tarsia/custom.h"
#include "tarsia/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tarsia_model tarsia_model;

// All zeros, or a NULL pointer to the options, selects the defaults.
typedef struct tarsia_model_options {
    const tarsia_allocator *allocator; // for the model, its programs and its sessions
    const tarsia_custom_operator *custom_operators;
    size_t custom_operator_count;
    // The most bytes that the model, its programs, sessions and trainers hold at once, temporary
    // memory included; 0 for no limit. A call that would exceed it fails with TARSIA_OUT_OF_MEMORY.
    // Mapped files, threads' stacks and a plug-in's own memory do not count.
    size_t memory_limit;
    void *reserved[5]; // zero: room for later options
} tarsia_model_options;

// A named entry point. Its names are listed in the order of the subgraph's inputs and outputs.
typedef struct tarsia_signature {
    const char *name;
    size_t subgraph;
    const char *const *input_names;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;
} tarsia_signature;

// Maps a .tflite, .circle or .onnx file, or an nnpackage's folder or zip. It is recognised by
// content and must not change while the model is open. A model with unsupported operators opens, so
// that it can be inspected.
TARSIA_API tarsia_status tarsia_model_open_file(const char *path,
                                                const tarsia_model_options *options,
                                                tarsia_model **model, tarsia_error *error);

// The same from memory. The bytes are not copied and must outlive the model. Any alignment works,
// but constants that are not aligned to their element size are copied: bytes aligned to 16 take the
// same memory as the file. An ONNX model with external data must be opened by its path.
TARSIA_API tarsia_status tarsia_model_open_buffer(const void *bytes, size_t size,
                                                  const tarsia_model_options *options,
                                                  tarsia_model **model, tarsia_error *error);

// Verifies a built graph and makes a model of it, with the graph's allocator. On success the model
// owns the graph; on failure the caller still does.
TARSIA_API tarsia_status tarsia_model_from_graph(tarsia_graph *graph, tarsia_model **model,
                                                 tarsia_error *error);

// Accepts NULL.
TARSIA_API void tarsia_model_close(tarsia_model *model);

// The graph as the file has it, with shapes inferred for the default input shapes.
TARSIA_API const tarsia_graph *tarsia_model_graph(const tarsia_model *model);

// "tflite", "circle", "onnx", "nnpackage", or "graph" for a built one.
TARSIA_API const char *tarsia_model_format(const tarsia_model *model);

// The bytes that the model was opened from, or those of a package's one model; NULL and 0 for a
// built graph or a pipeline.
TARSIA_API const void *tarsia_model_bytes(const tarsia_model *model, size_t *size);

// The path, within the model's folder, of file number `index` of an ONNX model's external data;
// NULL after the last. `bytes` and `size`, which may be NULL, receive its contents.
TARSIA_API const char *tarsia_model_data_file(const tarsia_model *model, size_t index,
                                              const void **bytes, size_t *size);

TARSIA_API size_t tarsia_model_signature_count(const tarsia_model *model);

// NULL if `index` is out of range.
TARSIA_API const tarsia_signature *tarsia_model_signature(const tarsia_model *model, size_t index);

// The bytes of a named metadata entry, such as "TFLITE_METADATA"; NULL if there is none.
TARSIA_API const void *tarsia_model_metadata(const tarsia_model *model, const char *name,
                                             size_t *size);

#ifdef __cplusplus
}
#endif

#endif
