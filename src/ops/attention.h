// What the operator `attention` shares with its fast kernel and with the pass that finds it.
#ifndef TARSIA_OPS_ATTENTION_H
#define TARSIA_OPS_ATTENTION_H

#include "graph/operator.h"

enum attention_input {
    ATTENTION_QUERIES,
    ATTENTION_KEYS,
    ATTENTION_VALUES,
    ATTENTION_BIASES,
    ATTENTION_MASK,
    ATTENTION_INPUTS,
};

// The order of an input's last three axes: heads, tokens and depth.
enum attention_layout {
    LAYOUT_HTD,
    LAYOUT_THD,
    LAYOUT_HDT,
    ATTENTION_LAYOUTS,
};

// A score is scale * (query . key) + bias, or the filler where it is masked.
struct attention_attributes {
    int32_t query_layout;
    int32_t key_layout;
    int32_t value_layout;
    float scale;
    float filler;
    int32_t masks_true; // otherwise a false masks
    int32_t clears_nan; // a query whose softmax is NaN, as when it sees no key, gets zeros
};

// Biases and masks have a row for each query, or one for all, whose depth is the keys.
enum attention_layout attention_layout_of(const struct operator_call *call, size_t input);

// The shape that an input would have in LAYOUT_HTD, with a rank of at least 2.
tarsia_shape attention_shape_of(const struct operator_call *call, size_t input);

#endif
