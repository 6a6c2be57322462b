// The attributes that fast kernels read too, and what follows from them. An attribute's public name
// is its member's name. Attributes that only a reference kernel reads stay in its family's file.
#ifndef TARSIA_OPS_ATTRIBUTES_H
#define TARSIA_OPS_ATTRIBUTES_H

#include "graph/operator.h"

// The choices "none", "relu", "relu_n1_to_1" and "relu6".
enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_RELU_N1_TO_1,
    ACTIVATION_RELU6,
};

// The choices "valid", "same" and "explicit".
enum padding {
    PADDING_VALID,
    PADDING_SAME,
    PADDING_EXPLICIT,
};

// Convolutions and pools. A convolution's filter gives its size and, with the input's channels, its
// groups or depth multiplier.
struct spatial_attributes {
    int32_t padding;
    int32_t pad_top; // these four count only with explicit padding
    int32_t pad_bottom;
    int32_t pad_left;
    int32_t pad_right;
    int32_t stride_height;
    int32_t stride_width;
    int32_t dilation_height; // convolutions only
    int32_t dilation_width;
    int32_t filter_height; // pools only
    int32_t filter_width;
    int32_t activation;
};

struct fully_connected_attributes {
    int32_t activation;
    int32_t keep_dimensions;
    int32_t asymmetric_inputs; // a hybrid product gives each row a zero point
};

struct batch_matmul_attributes {
    int32_t transpose_left;
    int32_t transpose_right;
    int32_t asymmetric_inputs;
};

// add, sub, mul and div
struct binary_attributes {
    int32_t activation;
    int32_t shifts_powers_of_two; // add and sub only
};

struct concatenation_attributes {
    int32_t axis; // negative counts from the end
    int32_t activation;
};

struct reshape_attributes {
    struct attribute_list new_shape;
};

struct squeeze_attributes {
    struct attribute_list axes;
};

// The choices of `math`.
enum math_function {
    MATH_TAN,
    MATH_ASIN,
    MATH_ACOS,
    MATH_ATAN,
    MATH_SINH,
    MATH_COSH,
    MATH_ASINH,
    MATH_ACOSH,
    MATH_ATANH,
    MATH_EXPM1,
    MATH_LOG1P,
};

// The choices of `bitwise`.
enum bit_function {
    BITS_AND,
    BITS_OR,
    BITS_XOR,
    BITS_LEFT,
    BITS_RIGHT,
};

struct reduction_attributes {
    int32_t keep_dimensions;
    int32_t from_infinity; // of an extreme
};

enum scan_function {
    SCAN_SUM,
    SCAN_PRODUCT,
    SCAN_LOG_SUM_EXP,
};

struct cumsum_attributes {
    int32_t exclusive;
    int32_t reverse;
    int32_t function; // of `scan`
};

// The modes of region_pool. A term is a pixel times its weight in a sample.
enum region_pooling {
    REGION_AVERAGE,
    REGION_LARGEST_TERM,
    REGION_LARGEST_PIXEL,
};

struct leaky_relu_attributes {
    float alpha;
};

struct gelu_attributes {
    int32_t approximate;
};

struct table_attributes {
    struct attribute_bytes entries;
};

struct softmax_attributes {
    float beta;
};

struct layer_norm_attributes {
    float epsilon;
    int32_t centers;
};

struct resize_attributes {
    int32_t align_corners;
    int32_t half_pixel_centers;
};

// Tap t of output position p reads input position p * stride + t * dilation - pad_before, which
// fits an int32_t at every step of that sum.
struct axis_geometry {
    int32_t input_size;
    int32_t output_size;
    int32_t filter_size;
    int32_t stride;
    int32_t dilation;
    int32_t pad_before;
};

struct spatial_geometry {
    struct axis_geometry rows;
    struct axis_geometry columns;
};

// Of a verified convolution or pool.
struct spatial_geometry spatial_geometry(const struct operator_call *call);

// Of a verified reduction: bit n is set if axis n is reduced.
uint32_t reduced_axes(const struct operator_call *call);

// Two neighbours, and how far past the first a sample lies.
struct blend {
    int32_t sources[2];
    float weight;
};

// Of a verified resize_bilinear: what makes an output position along axis 1 or 2.
struct blend resize_blend(const struct operator_call *call, size_t axis, int32_t position);

struct activation_bounds {
    float lowest;
    float highest;
};

// What a fused activation clamps `output` to: real values for a float tensor, with infinities for
// no bound; stored values, within the type's range, for an 8-bit tensor.
struct activation_bounds activation_bounds(enum activation activation, const tarsia_tensor *output);

// Element `index` of a known int32 or int64 operand, such as axes or paddings.
int64_t operand_integer(const struct operand *operand, size_t index);

// Sets element `index` of an int32 or int64 operand to a value that fits.
void store_integer(const struct operand *operand, size_t index, int64_t value);

// Element `index` of a float32 or float16 operand.
float operand_real(const struct operand *operand, size_t index);

#endif
