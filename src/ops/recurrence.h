// What the operator `recurrence` shares with its fast kernel and with the readers that use it.
#ifndef TARSIA_OPS_RECURRENCE_H
#define TARSIA_OPS_RECURRENCE_H

#include "ops/cell.h"

enum recurrence_input {
    RECURRENCE_SUMS,
    RECURRENCE_WEIGHTS,
    RECURRENCE_BIAS,
    RECURRENCE_LENGTHS,
    RECURRENCE_STATE,
    RECURRENCE_MEMORY,
    RECURRENCE_PEEPHOLES,
    RECURRENCE_INPUTS,
};

enum recurrence_cell {
    RECURRENCE_RNN,
    RECURRENCE_GRU,
    RECURRENCE_LSTM,
};

enum gate_function {
    GATE_USUAL, // the logistic for gates, and otherwise tanh
    GATE_LOGISTIC,
    GATE_TANH,
    GATE_RELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    // These take an alpha,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_ELU,
    // and these a beta too.
    GATE_AFFINE,
    GATE_SCALED_TANH,
    GATE_HARD_LOGISTIC,
};

enum gate_role {
    ROLE_GATES,
    ROLE_CANDIDATE,
    ROLE_OUTPUT,
    GATE_ROLES,
};

struct gate_activation {
    int32_t function;
    float alpha;
    float beta;
};

struct recurrence_attributes {
    int32_t cell;
    int32_t backward;
    int32_t resets_product;
    int32_t couples_gates;
    float clip;
    struct gate_activation activations[GATE_ROLES];
};

enum {
    // Batches go through the whole sequence in blocks, which bounds the scratch. This is a multiple
    // of the rows of most tiles.
    RECURRENCE_BLOCK = 24
};

// Rows of the weights that meet the same vectors. A GRU that resets the state has its candidate's
// rows in a second part; otherwise that part is empty.
struct weight_part {
    size_t first_row;
    size_t row_count;
};

struct weight_part recurrence_part(const struct operator_call *call, size_t number);

// For each of `count` dense vectors, the bias plus the product with one part of the weights. Each
// vector has a row of `results` as long as all the parts.
struct recurrent_product {
    size_t part;
    const float *vectors;
    size_t count;
    float *results; // at the part's first row
    size_t time;
};

typedef void recurrent_multiplier(const void *context, const struct recurrent_product *product);

// The operator's kernel, with the caller's products.
tarsia_status recurrence_run(const struct operator_call *call, recurrent_multiplier *multiply,
                             const void *context, tarsia_error *error);

size_t recurrence_scratch_bytes(const struct operator_call *call);

#endif
