#include "lowering/operands.h"

#include <math.h>
#include <string.h>

#include "operations.h"

const char *operator_name(const struct builder *builder) {
    return builder->operation->kind->operator_name;
}

size_t input_count(const struct builder *builder) {
    return builder->operation->inputs.count;
}

size_t output_count(const struct builder *builder) {
    return builder->operation->outputs.count;
}

static const struct operand *input_operand(const struct builder *builder, size_t position) {
    return &builder->model->operands[builder->operation->inputs.indices[position]];
}

const struct operand_type *input_type(const struct builder *builder, size_t position) {
    return &input_operand(builder, position)->type;
}

const struct operand_type *output_type(const struct builder *builder, size_t position) {
    return &builder->model->operands[builder->operation->outputs.indices[position]].type;
}

// What the execution gives for an operand. With no execution, or for an operand that another
// operation computes while this one is tried alone, the lowering cannot go on.
static const struct binding *await_binding(struct builder *builder, const struct operand *operand) {
    if (builder->inputs != NULL) {
        return &builder->inputs[operand->input_position];
    }
    if (builder->status == TARSIA_OK) {
        builder->needs_execution = true;
        builder->status = fail(builder->error, TARSIA_UNSUPPORTED, "an execution is needed");
    }
    return NULL;
}

static bool is_omitted(const struct builder *builder, const struct operand *operand) {
    if (operand->source == SOURCE_INPUT && builder->inputs != NULL) {
        return builder->inputs[operand->input_position].bytes == NULL;
    }
    return operand->source == SOURCE_OMITTED;
}

bool has_input(struct builder *builder, size_t position) {
    if (position >= input_count(builder)) {
        return false;
    }
    const struct operand *operand = input_operand(builder, position);
    if (operand->source == SOURCE_INPUT) {
        await_binding(builder, operand);
    }
    return !is_omitted(builder, operand);
}

// ---- Inputs as tensors ----

static struct encoding stored_encoding(const struct operand_type *type) {
    return (struct encoding){type_element(type), type->scale, type->zero_point};
}

static int32_t add_operand(struct builder *builder, const struct operand *operand,
                           tarsia_shape shape) {
    const struct encoding encoding = stored_encoding(&operand->type);
    tarsia_tensor tensor = describe(&encoding);
    tensor.shape = shape;
    tensor.data = operand->value;
    tensor.data_bytes = operand->value_bytes;
    int32_t *zero_points = NULL;
    if (operand->channel_scales != NULL) {
        const int32_t channels = shape.dimensions[operand->channel_axis];
        zero_points = allocate(builder, (size_t)channels, sizeof(*zero_points));
        tensor.quantization = (tarsia_quantization){channels, operand->channel_axis,
                                                    operand->channel_scales, zero_points};
    }
    const int32_t id = add_tensor(builder, &tensor);
    free(zero_points);
    return id;
}

static int32_t add_graph_input(struct builder *builder, uint32_t index) {
    const struct operand *operand = &builder->model->operands[index];
    tarsia_shape shape = operand->type.shape;
    if (!type_is_complete(&operand->type)) {
        const struct binding *binding = await_binding(builder, operand);
        if (binding == NULL) {
            return TARSIA_NONE;
        }
        shape = binding->type.shape;
    }
    const int32_t tensor = add_operand(builder, operand, shape);
    builder->graph_inputs[builder->lowered->source_count] = tensor;
    builder->lowered->sources[builder->lowered->source_count++] = index;
    return tensor;
}

int32_t input(struct builder *builder, size_t position) {
    const uint32_t index = builder->operation->inputs.indices[position];
    const struct operand *operand = &builder->model->operands[index];
    if (!require(builder, !is_omitted(builder, operand),
                 "a value for an input that is not optional")) {
        return TARSIA_NONE;
    }
    if (builder->tensors[index] == TARSIA_NONE) {
        const int32_t stored = operand->source == SOURCE_CONSTANT
                                   ? add_operand(builder, operand, operand->type.shape)
                                   : add_graph_input(builder, index);
        const bool is_half = type_element(&operand->type) == TARSIA_FLOAT16;
        builder->tensors[index] = is_half ? convert(builder, stored, FLOAT_ENCODING) : stored;
    }
    return builder->tensors[index];
}

int32_t optional_input(struct builder *builder, size_t position) {
    return has_input(builder, position) ? input(builder, position) : TARSIA_NONE;
}

int32_t real_input(struct builder *builder, size_t position) {
    const int32_t tensor = input(builder, position);
    const tarsia_type type = encoding_of(builder, tensor).type;
    return type == TARSIA_INT32 || type == TARSIA_BOOL ? tensor
                                                       : convert(builder, tensor, FLOAT_ENCODING);
}

int32_t *leading_inputs(struct builder *builder, size_t count) {
    int32_t *tensors = allocate(builder, count, sizeof(*tensors));
    for (size_t position = 0; tensors != NULL && position < count; position++) {
        tensors[position] = input(builder, position);
    }
    return tensors;
}

// ---- What the graph holds fixed ----

const void *parameter_bytes(struct builder *builder, size_t position, size_t *length) {
    const struct operand *operand = input_operand(builder, position);
    *length = 0;
    if (!require(builder, !is_omitted(builder, operand) && operand->source != SOURCE_OPERATION,
                 "a parameter that is a constant or an input of the model")) {
        return NULL;
    }
    if (operand->source == SOURCE_CONSTANT) {
        *length = operand->value_bytes;
        return operand->value;
    }
    const struct binding *binding = await_binding(builder, operand);
    if (binding == NULL) {
        return NULL;
    }
    builder->lowered->is_parameter[operand->input_position] = true;
    *length = binding->length;
    return binding->bytes;
}

static void read_scalar(struct builder *builder, size_t position, void *value, size_t size) {
    size_t length = 0;
    const void *bytes = parameter_bytes(builder, position, &length);
    if (require(builder, length == size, "a parameter of one element") && bytes != NULL) {
        memcpy(value, bytes, size);
    }
}

int32_t integer_parameter(struct builder *builder, size_t position) {
    if (type_element(input_type(builder, position)) == TARSIA_BOOL) {
        uint8_t flag = 0;
        read_scalar(builder, position, &flag, sizeof(flag));
        return flag != 0;
    }
    int32_t value = 0;
    read_scalar(builder, position, &value, sizeof(value));
    return value;
}

int32_t optional_parameter(struct builder *builder, size_t position, int32_t absent) {
    return has_input(builder, position) ? integer_parameter(builder, position) : absent;
}

// A sign, 5 bits of exponent with a bias of 15, and 10 of fraction.
static float widen_half(uint16_t bits) {
    const int exponent = bits >> 10 & 0x1F;
    const int fraction = bits & 0x3FF;
    float magnitude = ldexpf((float)fraction, -24);
    if (exponent == 0x1F) {
        magnitude = fraction == 0 ? INFINITY : NAN;
    } else if (exponent != 0) {
        magnitude = ldexpf((float)(0x400 + fraction), exponent - 25);
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float real_parameter(struct builder *builder, size_t position) {
    if (type_element(input_type(builder, position)) == TARSIA_FLOAT16) {
        uint16_t bits = 0;
        read_scalar(builder, position, &bits, sizeof(bits));
        return widen_half(bits);
    }
    float value = 0;
    read_scalar(builder, position, &value, sizeof(value));
    return value;
}

tarsia_attribute fused_activation(struct builder *builder, size_t position) {
    static const char *const names[] = {"none", "relu", "relu_n1_to_1", "relu6"};
    const uint32_t code =
        (uint32_t)optional_parameter(builder, position, ANEURALNETWORKS_FUSED_NONE);
    require(builder, code < COUNT_OF(names), "a FuseCode");
    return choice_attribute("activation", code < COUNT_OF(names) ? names[code] : NULL);
}

tarsia_shape input_shape(struct builder *builder, size_t position) {
    if (type_is_complete(input_type(builder, position))) {
        return input_type(builder, position)->shape;
    }
    const int32_t tensor = input(builder, position);
    builder->lowered->reads_shapes = true;
    if (builder->status == TARSIA_OK) {
        const tarsia_id_list inputs = {builder->graph_inputs, builder->lowered->source_count};
        builder->status =
            tarsia_graph_set_interface(builder->graph, inputs, LIST(tensor), builder->error);
    }
    if (builder->status == TARSIA_OK) {
        builder->status = tarsia_graph_verify(builder->graph, builder->error);
    }
    return builder->status == TARSIA_OK ? tarsia_graph_tensor(builder->graph, tensor)->shape
                                        : (tarsia_shape){0};
}

// ---- Outputs ----

struct encoding output_encoding(const struct builder *builder, size_t position) {
    const struct encoding encoding = stored_encoding(output_type(builder, position));
    return encoding.type == TARSIA_FLOAT16 ? FLOAT_ENCODING : encoding;
}

void set_output(struct builder *builder, size_t position, int32_t tensor) {
    if (require(builder, position < output_count(builder), "more outputs")) {
        const uint32_t index = builder->operation->outputs.indices[position];
        builder->tensors[index] = convert(builder, tensor, output_encoding(builder, position));
    }
}

void finish_with(struct builder *builder, const char *name, tarsia_id_list inputs,
                 const struct attributes *attributes) {
    const size_t count = output_count(builder);
    int32_t *outputs = allocate(builder, count, sizeof(*outputs));
    for (size_t position = 0; outputs != NULL && position < count; position++) {
        outputs[position] = new_tensor(builder, output_encoding(builder, position));
        set_output(builder, position, outputs[position]);
    }
    add_node(builder, name, inputs, attributes, (tarsia_id_list){outputs, count});
    free(outputs);
}

// ---- Images ----

static const int32_t channels_first[] = {0, 3, 1, 2};

static bool puts_channels_first(const tarsia_tensor *permutation) {
    return permutation->data != NULL && permutation->data_bytes == sizeof(channels_first) &&
           memcmp(permutation->data, channels_first, sizeof(channels_first)) == 0;
}

// A run of NCHW operations stays in NHWC: transposes that nothing reads are simplified away.
int32_t to_channels_last(struct builder *builder, int32_t image, size_t layout) {
    if (optional_parameter(builder, layout, 0) == 0) {
        return image;
    }
    const tarsia_id_list sources = sources_of(builder, image, "transpose");
    if (sources.count != 0 &&
        puts_channels_first(tarsia_graph_tensor(builder->graph, sources.ids[1])) &&
        encodings_equal(encoding_of(builder, sources.ids[0]), encoding_of(builder, image))) {
        return sources.ids[0];
    }
    return transpose(builder, image, LIST(0, 2, 3, 1));
}

int32_t from_channels_last(struct builder *builder, int32_t image, size_t layout) {
    if (optional_parameter(builder, layout, 0) == 0) {
        return image;
    }
    return transpose(builder, image, (tarsia_id_list){channels_first, COUNT_OF(channels_first)});
}
