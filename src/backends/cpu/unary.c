// Element-wise operators of one input. From bytes to bytes any of them is a table, which its own
// reference kernel fills, so the results are the reference's exactly.
#include <math.h>

#include "backends/cpu/elementwise.h"

static const struct float_function {
    const struct operator_descriptor *descriptor;
    enum unary_function function;
    uint64_t cycles_per_vector;
    struct activation_bounds bounds;
} float_functions[] = {
    {&operator_relu, UNARY_CLAMP, 2, {0, INFINITY}},
    {&operator_relu6, UNARY_CLAMP, 2, {0, 6}},
    {&operator_relu_n1_to_1, UNARY_CLAMP, 2, {-1, 1}},
    {&operator_relu_0_to_1, UNARY_CLAMP, 2, {0, 1}},
    {&operator_leaky_relu, UNARY_LEAKY_RELU, 2, {0, 0}},
    {&operator_elu, UNARY_ELU, 8, {0, 0}},
    {&operator_hard_swish, UNARY_HARD_SWISH, 3, {0, 0}},
    {&operator_logistic, UNARY_LOGISTIC, 10, {0, 0}},
    {&operator_swish, UNARY_SWISH, 10, {0, 0}},
    {&operator_tanh, UNARY_TANH, 10, {0, 0}},
    {&operator_abs, UNARY_ABS, 2, {0, 0}},
    {&operator_neg, UNARY_NEG, 2, {0, 0}},
    {&operator_square, UNARY_SQUARE, 2, {0, 0}},
    {&operator_sqrt, UNARY_SQRT, 6, {0, 0}},
    {&operator_rsqrt, UNARY_RSQRT, 10, {0, 0}},
    {&operator_exp, UNARY_EXP, 8, {0, 0}},
    {&operator_log, UNARY_LOG, 10, {0, 0}},
    {&operator_softplus, UNARY_SOFTPLUS, 14, {0, 0}},
    {&operator_erf, UNARY_ERF, 14, {0, 0}},
    {&operator_gelu, UNARY_GELU, 14, {0, 0}},
    {&operator_quantize, UNARY_QUANTIZE, 6, {0, 0}},
    {&operator_dequantize, UNARY_DEQUANTIZE, 2, {0, 0}},
};

static tarsia_status fill_table(const struct cpu_request *request, uint8_t *table,
                                tarsia_error *error) {
    uint8_t bytes[BYTE_VALUES];
    for (size_t byte = 0; byte < BYTE_VALUES; byte++) {
        bytes[byte] = (uint8_t)byte;
    }
    tarsia_tensor tensors[2] = {*request->input, *request->output};
    tensors[0].shape = (tarsia_shape){1, {BYTE_VALUES}};
    tensors[1].shape = tensors[0].shape;
    const struct operand operands[2] = {{&tensors[0], bytes}, {&tensors[1], table}};
    const struct operator_call call = {
        .attributes = request->node->attributes,
        .inputs = &operands[0],
        .input_count = 1,
        .outputs = &operands[1],
        .output_count = 1,
    };
    return request->descriptor->run(&call, error);
}

static tarsia_status prepare_table(const struct cpu_request *request, struct kernel *kernel,
                                   tarsia_error *error) {
    uint8_t *table = region_allocate(request->region, BYTE_VALUES, 1);
    if (table == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(fill_table(request, table, error));
    const struct element_kernel element = {
        .name = "table",
        .function = request->microkernels.lookup->translate,
        .parameters.table = table,
        .cycles_per_vector = 3,
    };
    return prepare_elementwise(request, &element, kernel, error);
}

static struct element_parameters parameters_of(const struct cpu_request *request,
                                               const struct float_function *function) {
    struct element_parameters parameters = {
        .input_codings[0] = input_coding_of(request->input),
        .output_coding = {function->bounds.lowest, function->bounds.highest, 0},
    };
    if (function->function == UNARY_LEAKY_RELU) {
        const struct leaky_relu_attributes *attributes = request->node->attributes;
        parameters.factors[0] = attributes->alpha;
    } else if (function->function == UNARY_QUANTIZE) {
        parameters.factors[0] = encoding_of(request->output).scale;
        parameters.output_coding = output_coding_of(request->output, ACTIVATION_NONE);
    } else if (function->function == UNARY_DEQUANTIZE) {
        parameters.factors[0] = encoding_of(request->input).scale;
    }
    return parameters;
}

tarsia_status prepare_unary(const struct cpu_request *request, struct kernel *kernel,
                            tarsia_error *error) {
    if (!is_float_or_byte(request->input) || !is_float_or_byte(request->output) ||
        request->input->quantization.count > 1 || request->output->quantization.count > 1) {
        return TARSIA_OK;
    }
    if (is_8_bit(request->input->type) && is_8_bit(request->output->type)) {
        return prepare_table(request, kernel, error);
    }
    for (size_t index = 0; index < COUNT_OF(float_functions); index++) {
        const struct float_function *function = &float_functions[index];
        if (function->descriptor == request->descriptor) {
            const struct gelu_attributes *gelu = request->node->attributes;
            const bool approximates = function->function == UNARY_GELU && gelu->approximate != 0;
            const struct element_kernel element = {
                .name = request->descriptor->name,
                .function = request->microkernels.elementwise
                                ->unary[approximates ? UNARY_APPROXIMATE_GELU : function->function],
                .parameters = parameters_of(request, function),
                .cycles_per_vector = function->cycles_per_vector,
            };
            return prepare_elementwise(request, &element, kernel, error);
        }
    }
    return TARSIA_OK;
}
