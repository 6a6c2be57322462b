// The kinds of operation: which operands each takes, and what builds it from Tarsia's operators.
#ifndef NNAPI_OPERATIONS_H
#define NNAPI_OPERATIONS_H

#include "model.h"

struct builder;

// A signature has a letter for each input, then '>', then a letter for each output.
//
//   T  the operation's own tensor type, which its first T decides
//   W  a filter: T, or with a quantised T also per-channel
//   H  T, or ONE's symmetric 8-bit weights for a float32 T
//   C  a bias: T, or TENSOR_INT32 with a quantised T
//   R  boxes: T, or TENSOR_QUANT16_ASYMM with a quantised T
//   A  anchors: T, or TENSOR_QUANT16_SYMM with a quantised T
//   F  a real scalar: FLOAT16 with a float16 T, else FLOAT32
//   V  one value of T as a scalar: F, or INT32 with an integer T
//   I  INT32         i  TENSOR_INT32     J  either, as ONE allows
//   B  BOOL          b  TENSOR_BOOL8     l  that or TENSOR_QUANT8_ASYMM, ONE's old booleans
//   f  a float tensor       q  an 8-bit tensor       s  TENSOR_QUANT16_SYMM
//   *  a tensor that holds numbers                   ?  anything
//
// A number repeats the next letter, and '+' the last one any number of times. The inputs or the
// outputs may end at a '['. Other signatures follow a '|'.
struct operation_kind {
    void (*lower)(struct builder *builder);
    const char *operator_name; // for a function that serves several kinds
    uint32_t codes;            // that T may have
    const char *signatures;
};

// NULL for a code that is none.
const struct operation_kind *standard_operation(int32_t code);
const struct operation_kind *extended_operation(int32_t code);

// Sets the operation's form; false if its operands match no signature.
bool match_signature(const ANeuralNetworksModel *model, struct operation *operation);

#endif
