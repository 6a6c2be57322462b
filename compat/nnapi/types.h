// The types of operands.
#ifndef NNAPI_TYPES_H
#define NNAPI_TYPES_H

#include "support.h"

// A set of OperandCodes is the sum of these.
#define CODE_BIT(name) (1U << ANEURALNETWORKS_##name)

// A checked ANeuralNetworksOperandType.
struct operand_type {
    int32_t code;
    tarsia_shape shape; // with 0 for what is unspecified
    float scale;
    int32_t zero_point;
};

int type_read(const ANeuralNetworksOperandType *given, struct operand_type *type);

// Fills in unspecified dimensions from `given`, which must agree in all else.
int type_refine(struct operand_type *type, const ANeuralNetworksOperandType *given);

bool type_is_among(const struct operand_type *type, uint32_t codes);
tarsia_type type_element(const struct operand_type *type);

// Whether the rank and every dimension are specified.
bool type_is_complete(const struct operand_type *type);

// Whether `length` is the size of a value. As in ONE, a tensor with no dimensions has one element.
bool type_has_size(const struct operand_type *type, size_t length);

// Whether `shape` agrees with all that `declared` specifies.
bool shape_fits(const tarsia_shape *shape, const tarsia_shape *declared);
bool shapes_equal(const tarsia_shape *first, const tarsia_shape *second);

#endif
