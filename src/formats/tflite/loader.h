// What the parts of the .tflite loader share: the schema's field numbers and the loader's state.
#ifndef TARSIA_FORMATS_TFLITE_LOADER_H
#define TARSIA_FORMATS_TFLITE_LOADER_H

#include "formats/flatbuffer.h"
#include "formats/tflite.h"
#include "graph/graph.h"

// ---- Field numbers, by table ----

enum {
    MODEL_VERSION = 0,
    MODEL_OPERATOR_CODES = 1,
    MODEL_SUBGRAPHS = 2,
    MODEL_BUFFERS = 4,
    MODEL_METADATA_BUFFERS = 5,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES = 7,
    MODEL_EXTERNAL_GROUPS = 8,
    MODEL_EXTERNAL_BUFFERS = 9,
    MODEL_FIELD_COUNT = 10,

    SUBGRAPH_TENSORS = 0,
    SUBGRAPH_INPUTS = 1,
    SUBGRAPH_OUTPUTS = 2,
    SUBGRAPH_OPERATORS = 3,
    SUBGRAPH_TFLITE_DEBUG_INDEX = 5,
    SUBGRAPH_CIRCLE_DATA_FORMAT = 5,
    SUBGRAPH_CIRCLE_DEBUG_INDEX = 6,

    TENSOR_SHAPE = 0,
    TENSOR_TYPE = 1,
    TENSOR_BUFFER = 2,
    TENSOR_NAME = 3,
    TENSOR_QUANTIZATION = 4,
    TENSOR_IS_VARIABLE = 5,
    TENSOR_SPARSITY = 6,
    TENSOR_SHAPE_SIGNATURE = 7,
    TENSOR_HAS_RANK = 8,
    TENSOR_TFLITE_EXTERNAL_BUFFER = 10,
    TENSOR_CIRCLE_COMPRESSION = 10,

    QUANTIZATION_SCALES = 2,
    QUANTIZATION_ZERO_POINTS = 3,
    QUANTIZATION_DETAILS = 4,
    QUANTIZATION_AXIS = 6,

    BLOCKWISE_SCALES = 0,
    BLOCKWISE_ZERO_POINTS = 1,
    BLOCKWISE_SIZE = 2,

    BUFFER_DATA = 0,
    BUFFER_OFFSET = 1,
    BUFFER_SIZE = 2,

    CODE_SHORT_BUILTIN = 0,
    CODE_CUSTOM_NAME = 1,
    CODE_VERSION = 2,
    CODE_BUILTIN = 3,

    OPERATOR_CODE_INDEX = 0,
    OPERATOR_INPUTS = 1,
    OPERATOR_OUTPUTS = 2,
    OPERATOR_OPTIONS = 3,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_INTERMEDIATES = 8,
    OPERATOR_LARGE_OPTIONS_OFFSET = 9,
    OPERATOR_LARGE_OPTIONS_SIZE = 10,
    OPERATOR_SECOND_OPTIONS = 11,

    METADATA_NAME = 0,
    METADATA_BUFFER = 1,

    SIGNATURE_INPUTS = 0,
    SIGNATURE_OUTPUTS = 1,
    SIGNATURE_KEY = 2,
    SIGNATURE_SUBGRAPH = 4,

    TENSOR_MAP_NAME = 0,
    TENSOR_MAP_TENSOR = 1,
};

enum {
    TFLITE_SCHEMA_VERSION = 3,
    CUSTOM_CODE = 32,
    DETAILS_BLOCKWISE = 2,
    // An offset of 0 or 1 means that the data, if any, is inside the flatbuffer.
    FIRST_REAL_OFFSET = 2,
};

// ---- The loader ----

struct tflite_buffer {
    const unsigned char *bytes; // NULL if empty
    size_t size;
};

struct tflite_operator_code {
    const char *name;                  // the schema's, or the custom name
    const struct tflite_operator *row; // NULL for an operator that we do not have
    bool is_custom;
};

struct tflite_loader {
    struct flatbuffer file;
    enum tflite_dialect dialect;
    struct region *kept;     // the graph's
    struct region temporary; // released when loading ends
    tarsia_error *error;

    struct tflite_buffer *buffers;
    size_t buffer_count;
    struct tflite_operator_code *codes;
    size_t code_count;
    // Shared by the tensors whose zero points are all zero, as nearly all per-channel ones are.
    const int32_t *zeros;
    size_t zero_count;
    size_t densified_bytes; // of all sparse tensors so far

    // The subgraph being read, and why its nodes cannot be run: all of them, or those that touch
    // a tensor. NULL where nothing stands in the way.
    tarsia_graph *graph;
    const char *subgraph_obstacle;
    const char **tensor_obstacles;
    struct flatbuffer_vector tensor_tables;
};

// ---- model.c ----

// Copies a vector of tensor numbers, which may be misaligned, to the temporary region.
tarsia_status tflite_read_ids(struct tflite_loader *loader, struct flatbuffer_table table,
                              size_t field, tarsia_id_list *list);

// ---- tensors.c ----

struct tflite_buffer tflite_read_buffer(struct flatbuffer_table table);

tarsia_status tflite_read_buffers(struct tflite_loader *loader, struct flatbuffer_table model);

// The buffer whose number is in a field of `table`.
tarsia_status tflite_find_buffer(struct tflite_loader *loader, struct flatbuffer_table table,
                                 size_t field, struct tflite_buffer **buffer);

// Adds the next tensor of the subgraph.
tarsia_status tflite_read_tensor(struct tflite_loader *loader, struct flatbuffer_table table);

// Makes int8 of those among a node's outputs that are int4 or int2, and lifts their obstacle.
tarsia_status tflite_widen_outputs(struct tflite_loader *loader, tarsia_id_list outputs);

// ---- sparse.c ----

// Replaces the stored values of a sparse tensor, which has its type and shape, by dense data.
tarsia_status tflite_densify(struct tflite_loader *loader, struct flatbuffer_table sparsity,
                             tarsia_tensor *tensor);

// ---- nodes.c ----

// Of an entry in the list of operator codes.
int32_t tflite_builtin_code(struct flatbuffer_table table);

tarsia_status tflite_read_operator_codes(struct tflite_loader *loader,
                                         struct flatbuffer_table model);

// A custom operator's options, which point into the file; empty if absent or damaged.
struct tflite_buffer tflite_custom_options(struct flatbuffer_table operator_table);

// Sets an attribute of the node that was last added.
tarsia_status tflite_set_attribute(struct tflite_loader *loader, tarsia_attribute value);

// Adds the next node of the subgraph.
tarsia_status tflite_read_node(struct tflite_loader *loader, struct flatbuffer_table table);

#endif
