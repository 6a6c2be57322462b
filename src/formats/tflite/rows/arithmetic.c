// The codes and options of element-wise operators and reductions.
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/operators.h"

static const struct tflite_option binary_options[] = {{"activation", 0, OPTION_ACTIVATION}, {0}};

static const struct tflite_option softmax_options[] = {{"beta", 0, OPTION_REAL}, {0}};

static const struct tflite_option reducer_options[] = {{"keep_dimensions", 0, OPTION_FLAG}, {0}};

static const struct tflite_option leaky_relu_options[] = {{"alpha", 0, OPTION_REAL}, {0}};

static const struct tflite_option gelu_options[] = {{"approximate", 0, OPTION_FLAG}, {0}};

static const struct tflite_option cumsum_options[] = {
    {"exclusive", 0, OPTION_FLAG}, {"reverse", 1, OPTION_FLAG}, {0}};

static const struct tflite_option fake_quant_options[] = {
    {"minimum", 0, OPTION_REAL},
    {"maximum", 1, OPTION_REAL},
    {"bits", 2, OPTION_INTEGER},
    {"narrow_range", 3, OPTION_FLAG},
    {0},
};

// The schema's pot_scale_int16, which is true if absent, and matters only to int16.
static tarsia_status read_shifting(struct tflite_loader *loader,
                                   struct flatbuffer_table operator_table,
                                   struct flatbuffer_table options) {
    (void)operator_table;
    const size_t field = 1;
    const bool shifts = !flatbuffer_has(options, field) || flatbuffer_int8(options, field) != 0;
    return tflite_set_attribute(loader, (tarsia_attribute){.name = "shifts_powers_of_two",
                                                           .kind = TARSIA_ATTRIBUTE_INTEGER,
                                                           .integer = shifts});
}

const struct tflite_operator tflite_arithmetic_operators[] = {
    {0, 11, &operator_add, .options = binary_options, .read_rest = read_shifting},
    {6, 0, &operator_dequantize, .options = NULL},
    {8, 0, &operator_floor, .options = NULL},
    {14, 0, &operator_logistic, .options = NULL},
    {18, 21, &operator_mul, .options = binary_options},
    {19, 0, &operator_relu, .options = NULL},
    {20, 0, &operator_relu_n1_to_1, .options = NULL},
    {21, 0, &operator_relu6, .options = NULL},
    {25, 9, &operator_softmax, .options = softmax_options},
    {28, 0, &operator_tanh, .options = NULL},
    {40, 27, &operator_mean, .options = reducer_options},
    {41, 28, &operator_sub, .options = binary_options, .read_rest = read_shifting},
    {42, 29, &operator_div, .options = binary_options},
    {47, 0, &operator_exp, .options = NULL},
    {50, 0, &operator_log_softmax, .options = NULL},
    {53, 0, &operator_cast, .options = NULL},
    {54, 0, &operator_prelu, .options = NULL},
    {55, 0, &operator_maximum, .options = NULL},
    {56, 0, &operator_arg_max, .options = NULL},
    {57, 0, &operator_minimum, .options = NULL},
    {58, 0, &operator_less, .options = NULL},
    {59, 0, &operator_neg, .options = NULL},
    {61, 0, &operator_greater, .options = NULL},
    {62, 0, &operator_greater_equal, .options = NULL},
    {63, 0, &operator_less_equal, .options = NULL},
    {64, 0, &operator_select, .options = NULL},
    {66, 0, &operator_sin, .options = NULL},
    {71, 0, &operator_equal, .options = NULL},
    {72, 0, &operator_not_equal, .options = NULL},
    {73, 0, &operator_log, .options = NULL},
    {74, 27, &operator_sum, .options = reducer_options},
    {75, 0, &operator_sqrt, .options = NULL},
    {76, 0, &operator_rsqrt, .options = NULL},
    {78, 0, &operator_pow, .options = NULL},
    {79, 0, &operator_arg_min, .options = NULL},
    {80, 58, &operator_fake_quant, .options = fake_quant_options},
    {81, 27, &operator_reduce_prod, .options = reducer_options},
    {82, 27, &operator_reduce_max, .options = reducer_options},
    {84, 0, &operator_logical_or, .options = NULL},
    {86, 0, &operator_logical_and, .options = NULL},
    {87, 0, &operator_logical_not, .options = NULL},
    {89, 27, &operator_reduce_min, .options = reducer_options},
    {90, 0, &operator_floor_div, .options = NULL},
    {91, 27, &operator_reduce_any, .options = reducer_options},
    {92, 0, &operator_square, .options = NULL},
    {93, 0, &operator_zeros_like, .options = NULL},
    {95, 0, &operator_floor_mod, .options = NULL},
    {98, 75, &operator_leaky_relu, .options = leaky_relu_options},
    {99, 0, &operator_squared_difference, .options = NULL},
    {101, 0, &operator_abs, .options = NULL},
    {104, 0, &operator_ceil, .options = NULL},
    {106, 0, &operator_add_n, .options = NULL},
    {108, 0, &operator_cos, .options = NULL},
    {111, 0, &operator_elu, .options = NULL},
    {114, 0, &operator_quantize, .options = NULL},
    {116, 0, &operator_round, .options = NULL},
    {117, 0, &operator_hard_swish, .options = NULL},
    {123, 0, &operator_select_v2, .options = NULL},
    {128, 102, &operator_cumsum, .options = cumsum_options},
    {131, 0, &operator_rfft2d, .options = NULL},
    {133, 0, &operator_imag, .options = NULL},
    {134, 0, &operator_real, .options = NULL},
    {135, 0, &operator_complex_abs, .options = NULL},
    {140, 27, &operator_reduce_all, .options = reducer_options},
    {150, 116, &operator_gelu, .options = gelu_options},
    {152, 0, &operator_relu_0_to_1, .options = NULL},
    {156, 0, &operator_atan2, .options = NULL},
    {158, 0, &operator_sign, .options = NULL},
    {160, 0, &operator_bitwise_xor, .options = NULL},
    {161, 0, &operator_right_shift, .options = NULL},
    {0},
};
