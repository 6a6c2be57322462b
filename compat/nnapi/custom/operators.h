// The operations that Tarsia's operators cannot express, as custom operators.
//
// Each takes the operands of its operation, with images as NHWC and no layout flag. Real numbers
// are float32. The signature has settled types and scalars, so only shapes and values are checked.
#ifndef NNAPI_CUSTOM_OPERATORS_H
#define NNAPI_CUSTOM_OPERATORS_H

#include "support.h"

tarsia_status add_custom_operators(tarsia_graph *graph, tarsia_error *error);

extern const tarsia_custom_operator align_regions_operator;
extern const tarsia_custom_operator pool_regions_operator;
extern const tarsia_custom_operator find_keypoints_operator;
extern const tarsia_custom_operator transform_boxes_operator;
extern const tarsia_custom_operator propose_boxes_operator;
extern const tarsia_custom_operator limit_boxes_operator;
extern const tarsia_custom_operator detect_operator;
extern const tarsia_custom_operator multinomial_operator;
extern const tarsia_custom_operator random_uniform_operator;

// ---- For their callbacks ----

// In place of a dimension.
#define ANY_SIZE (-1)

tarsia_status expect(bool condition, const char *expectation, tarsia_error *error);
tarsia_status expect_shape(const tarsia_custom_call *call, size_t input, tarsia_shape shape,
                           tarsia_error *error);

// Of an input whose rank is checked.
int32_t dimension(const tarsia_custom_call *call, size_t input, size_t axis);

const void *input_data(const tarsia_custom_call *call, size_t input);
void *output_data(const tarsia_custom_call *call, size_t output);
int32_t integer_at(const tarsia_custom_call *call, size_t input);
float real_at(const tarsia_custom_call *call, size_t input);
bool flag_at(const tarsia_custom_call *call, size_t input);

void clear_outputs(const tarsia_custom_call *call);

// SIZE_MAX if the product does not fit, which no arena then holds.
size_t scratch_for(uint64_t count, size_t item_bytes);

#endif
