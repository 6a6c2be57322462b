// An ANeuralNetworksModel: the operands and operations as the program gave them.
#ifndef NNAPI_MODEL_H
#define NNAPI_MODEL_H

#include "types.h"

enum operand_source {
    SOURCE_OPERATION, // until it is given another
    SOURCE_CONSTANT,
    SOURCE_OMITTED,
    SOURCE_INPUT,
};

struct operand {
    struct operand_type type;
    enum operand_source source;
    bool is_output;
    size_t input_position; // among the model's inputs
    const void *value;     // a constant's, of any alignment
    size_t value_bytes;
    void *copy;                    // what holds a small value
    ANeuralNetworksMemory *memory; // what holds a mapped one
    int32_t channel_axis;
    float *channel_scales;
};

struct operand_list {
    uint32_t *indices;
    size_t count;
};

struct operation {
    const struct operation_kind *kind;
    size_t form; // the number of the signature that its operands match
    struct operand_list inputs;
    struct operand_list outputs;
};

// The life of a model or a compilation.
enum stage {
    STAGE_OPEN,
    STAGE_FINISHED,
    STAGE_INVALID, // finishing failed
};

struct ANeuralNetworksModel {
    atomic_int references;
    enum stage stage;
    struct operand *operands;
    size_t operand_count;
    struct operation *operations;
    size_t operation_count;
    struct operand_list inputs;
    struct operand_list outputs;
    size_t *order; // of the operations, once finished: each follows those whose results it reads
};

// What an execution gives for one of the model's inputs or outputs.
struct binding {
    bool is_set;
    struct operand_type type; // after a run, an output's has the true shape
    void *bytes;              // NULL if it is left out
    size_t length;
    ANeuralNetworksMemory *memory;
    bool is_too_small;
};

// UNEXPECTED_NULL without a model, and BAD_STATE at another stage.
int model_check_stage(const ANeuralNetworksModel *model, enum stage stage);

#endif
