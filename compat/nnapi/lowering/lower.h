// Turns a finished model into a Tarsia model.
#ifndef NNAPI_LOWER_H
#define NNAPI_LOWER_H

#include "model.h"

struct lowered {
    tarsia_model *model; // its outputs are those of the original
    uint32_t *sources;   // the operand that each of its inputs is
    size_t source_count;
    bool *is_parameter; // for each input of the original: the graph has its value built in
    bool reads_shapes;  // the graph has dimensions built in that the original left unspecified
};

// `inputs` may be NULL. If the graph then depends on what only an execution can say, this succeeds
// with no model. Pass or fail, `lowered` must be released.
tarsia_status lower_model(const ANeuralNetworksModel *model, const struct binding *inputs,
                          struct lowered *lowered, tarsia_error *error);
void lowered_release(struct lowered *lowered);

// Fails if the declared operands show that this one operation cannot run.
tarsia_status try_lowering(const ANeuralNetworksModel *model, size_t operation,
                           tarsia_error *error);

#endif
