// The model as it is trained, and as it will be exported.
#ifndef TARSIA_TRAIN_TRAINEE_H
#define TARSIA_TRAIN_TRAINEE_H

#include "graph/graph.h"
#include "tarsia/train.h"

struct parameter {
    tarsia_parameter description;
    int32_t tensor;
    int32_t source;         // the constant that it starts from; with TARSIA_NONE it starts at 0
    bool is_source_decoded; // by a node, where otherwise the parameter's node read it
};

struct trainee {
    // A copy of the model's subgraph, with its numbering. After the model's own come the tensors
    // and nodes of any fresh head, and a tensor for each parameter, which is flagged as trainable
    // and as state. Nodes that no output needs any more are removed.
    tarsia_graph *graph;
    size_t model_node_count;
    // NULL unless the graph is made of a reader's formulas, as an ONNX file's is. Its layers may
    // then be spelled out in several nodes, and its images have their channels first. For each of
    // the model's nodes this has a bit for each input that the file has a place for: a constant or
    // missing one can be learned, and a fresh head can read any other.
    const uint8_t *open_inputs;
    int32_t replaced_layer; // by a fresh head; otherwise TARSIA_NONE
    tarsia_id_list outputs; // those that have a loss
    // If inputs have a batch axis, the samples along it; otherwise they are one sample.
    bool has_batch_axis;
    int32_t model_batch_size;
    struct parameter *parameters;
    size_t parameter_count;
};

static inline bool is_made_of_formulas(const struct trainee *trainee) {
    return trainee->open_inputs != NULL;
}

static inline bool has_fresh_head(const struct trainee *trainee) {
    return trainee->graph->node_count > trainee->model_node_count;
}

static inline bool input_is_open(const struct trainee *trainee, int32_t node, size_t input) {
    return !is_made_of_formulas(trainee) || (size_t)node >= trainee->model_node_count ||
           (trainee->open_inputs[node] >> input & 1U) != 0;
}

// `trainee->graph` is a clone with the inputs' shapes set, and the options have their defaults.
tarsia_status trainee_make(struct trainee *trainee, const tarsia_train_options *options,
                           tarsia_error *error);

// The two steps of that, on a verified graph.
tarsia_status trainee_replace_head(struct trainee *trainee, const tarsia_train_options *options,
                                   tarsia_error *error);
tarsia_status trainee_choose_parameters(struct trainee *trainee,
                                        const tarsia_train_options *options,
                                        struct region *temporary, tarsia_error *error);

// Gives one of the trainee's parameters its first values.
void parameter_initialize(const struct trainee *trainee, size_t number,
                          const tarsia_train_options *options, float *values);

// The real values of a float or quantised constant. `is_decoded` is as for a parameter.
void read_reals(const tarsia_tensor *constant, bool is_decoded, float *values);

// A verified clone for `batch_size` samples, with pads folded. The caller destroys it. For any size
// but the model's own, this fails with TARSIA_UNSUPPORTED unless the samples are sure to stay
// apart.
tarsia_status trainee_forward(const struct trainee *trainee, int32_t batch_size,
                              tarsia_graph **forward, tarsia_error *error);

// Marks the outputs of each node that reads the values of a marked tensor.
void mark_downstream(const tarsia_graph *graph, bool *is_marked);

#endif
