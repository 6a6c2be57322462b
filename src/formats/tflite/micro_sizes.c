// The bytes that LiteRT-Micro gives a tensor, and that its reference kernels ask for as scratch.
#include "base/arithmetic.h"
#include "base/compiler.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/micro_arena.h"

// The schema's codes.
enum {
    TYPE_INT16 = 7,
    TYPE_INT8 = 9,
    TYPE_INT4 = 17,

    CODE_CONV_2D = 3,
    CODE_DEPTHWISE_CONV_2D = 4,
    CODE_FULLY_CONNECTED = 9,
    CODE_SVDF = 27,
    CODE_MEAN = 40,
    CODE_UNIDIRECTIONAL_SEQUENCE_LSTM = 44,
    CODE_TRANSPOSE_CONV = 67,
    CODE_SUM = 74,
    CODE_REDUCE_MAX = 82,
    CODE_REDUCE_MIN = 89,
    CODE_MIRROR_PAD = 100,
    CODE_ADD_N = 106,
    CODE_REDUCE_ALL = 140,
};

// Positions among an operator's inputs.
enum {
    INPUT_DATA = 0,
    INPUT_FILTER = 1,
    INPUT_AXES = 1,
    INPUT_TRANSPOSE_CONV_BIAS = 3,
    INPUT_LSTM_CELL_STATE = 19,
};

// By the schema's type codes. Strings and variants have no size, and an int4 takes a whole byte.
static const uint8_t element_bytes[] = {4, 2, 4, 1, 8, 0, 1, 2, 8, 1, 8, 16, 8, 4, 0, 4, 2, 1, 2};

static size_t type_of(struct flatbuffer_table tensor) {
    return (uint8_t)flatbuffer_int8(tensor, TENSOR_TYPE);
}

bool micro_knows_type(struct flatbuffer_table tensor) {
    return type_of(tensor) < COUNT_OF(element_bytes) && element_bytes[type_of(tensor)] != 0;
}

static struct flatbuffer_vector shape_of(struct flatbuffer_table tensor) {
    return flatbuffer_vector(tensor, TENSOR_SHAPE, sizeof(int32_t));
}

// A negative dimension gives a huge size, which is refused.
static size_t dimension_of(struct flatbuffer_vector shape, size_t axis) {
    return (uint32_t)flatbuffer_int32_at(shape, axis);
}

// The bytes of as many elements as the tensor has.
static size_t bytes_for_each(struct flatbuffer_table tensor, size_t bytes) {
    const struct flatbuffer_vector shape = shape_of(tensor);
    for (size_t axis = 0; axis < shape.count; axis++) {
        bytes = saturating_multiply(bytes, dimension_of(shape, axis));
    }
    return bytes;
}

size_t micro_tensor_bytes(struct flatbuffer_table tensor) {
    return micro_knows_type(tensor) ? bytes_for_each(tensor, element_bytes[type_of(tensor)]) : 0;
}

struct operands {
    struct flatbuffer_vector tensors;
    struct flatbuffer_vector inputs;
    struct flatbuffer_table output;
};

// An absent table if there is no such operand.
static struct flatbuffer_table operand_at(struct flatbuffer_vector tensors,
                                          struct flatbuffer_vector numbers, size_t position) {
    const bool exists = position < numbers.count;
    return flatbuffer_table_at(tensors,
                               exists ? (size_t)flatbuffer_int32_at(numbers, position) : SIZE_MAX);
}

static struct flatbuffer_table input_at(const struct operands *operands, size_t position) {
    return operand_at(operands->tensors, operands->inputs, position);
}

// One index into the input.
static size_t index_bytes(const struct operands *operands) {
    return shape_of(input_at(operands, INPUT_DATA)).count * sizeof(int32_t);
}

static struct micro_scratch reduction_scratch(const struct operands *operands, bool adds) {
    const size_t type = type_of(operands->output);
    const bool has_sums = adds && (type == TYPE_INT8 || type == TYPE_INT16);
    return (struct micro_scratch){{
        has_sums ? bytes_for_each(operands->output, sizeof(int32_t)) : 0,
        index_bytes(operands),
        bytes_for_each(input_at(operands, INPUT_AXES), sizeof(int32_t)),
    }};
}

// A wide sum for every output, and for int16 a widened bias.
static struct micro_scratch transpose_conv_scratch(const struct operands *operands) {
    const struct flatbuffer_table bias = input_at(operands, INPUT_TRANSPOSE_CONV_BIAS);
    switch (type_of(operands->output)) {
    case TYPE_INT8:
        return (struct micro_scratch){{bytes_for_each(operands->output, sizeof(int32_t))}};
    case TYPE_INT16:
        return (struct micro_scratch){{
            type_of(bias) == TYPE_INT16 ? bytes_for_each(bias, sizeof(int64_t)) : 0,
            bytes_for_each(operands->output, sizeof(int64_t)),
        }};
    default:
        return (struct micro_scratch){{0}};
    }
}

// A sum for each filter and sample, and for int8 one for each output.
static struct micro_scratch svdf_scratch(const struct operands *operands) {
    const size_t samples = dimension_of(shape_of(input_at(operands, INPUT_DATA)), 0);
    const size_t filters = dimension_of(shape_of(input_at(operands, INPUT_FILTER)), 0);
    const bool is_integer = type_of(operands->output) == TYPE_INT8;
    return (struct micro_scratch){{
        saturating_multiply(saturating_multiply(samples, filters), sizeof(int32_t)),
        is_integer ? bytes_for_each(operands->output, sizeof(int32_t)) : 0,
    }};
}

// An int4 filter is unpacked before use.
static struct micro_scratch filter_scratch(const struct operands *operands) {
    const struct flatbuffer_table filter = input_at(operands, INPUT_FILTER);
    return (struct micro_scratch){{type_of(filter) == TYPE_INT4 ? bytes_for_each(filter, 1) : 0}};
}

static struct micro_scratch lstm_scratch(const struct operands *operands) {
    const size_t gate = micro_tensor_bytes(input_at(operands, INPUT_LSTM_CELL_STATE));
    return (struct micro_scratch){{gate, gate, gate, gate}};
}

struct micro_scratch micro_operator_scratch(int32_t code, struct flatbuffer_table node,
                                            struct flatbuffer_vector tensors) {
    const struct operands operands = {
        tensors,
        flatbuffer_vector(node, OPERATOR_INPUTS, sizeof(int32_t)),
        operand_at(tensors, flatbuffer_vector(node, OPERATOR_OUTPUTS, sizeof(int32_t)), 0),
    };
    switch (code) {
    case CODE_CONV_2D:
    case CODE_DEPTHWISE_CONV_2D:
    case CODE_FULLY_CONNECTED:
        return filter_scratch(&operands);
    case CODE_TRANSPOSE_CONV:
        return transpose_conv_scratch(&operands);
    case CODE_MEAN:
    case CODE_SUM:
        return reduction_scratch(&operands, true);
    case CODE_REDUCE_MAX:
    case CODE_REDUCE_MIN:
    case CODE_REDUCE_ALL:
        return reduction_scratch(&operands, false);
    case CODE_SVDF:
        return svdf_scratch(&operands);
    case CODE_UNIDIRECTIONAL_SEQUENCE_LSTM:
        return lstm_scratch(&operands);
    case CODE_MIRROR_PAD:
        return (struct micro_scratch){{index_bytes(&operands), index_bytes(&operands)}};
    case CODE_ADD_N:
        // A pointer to each input, of the widest kind.
        return (struct micro_scratch){{operands.inputs.count * sizeof(uint64_t)}};
    default:
        return (struct micro_scratch){{0}};
    }
}
