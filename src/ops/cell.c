// The checks of recurrent cells, and their passes through a sequence.
#include "ops/cell.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/quantized.h"

const char *const cell_activation_choices[] = {"none", "relu",     "relu_n1_to_1", "relu6",
                                               "tanh", "sign_bit", "logistic",     NULL};

static tarsia_status check_present(const struct operand *operand, const char *role,
                                   tarsia_error *error) {
    if (!is_present(operand)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s, found none", role);
    }
    return TARSIA_OK;
}

static tarsia_status check_type(const struct operand *operand, const char *role, tarsia_type type,
                                tarsia_error *error) {
    TRY(check_present(operand, role, error));
    if (operand->tensor->type != type) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected %s to be %s, found %s", role,
                    tarsia_type_name(type), tarsia_type_name(operand->tensor->type));
    }
    return TARSIA_OK;
}

tarsia_status check_weights_rank(const struct operand *operand, const char *role, int32_t rank,
                                 tarsia_error *error) {
    TRY(check_present(operand, role, error));
    TRY(check_rank(operand->tensor, role, rank, error));
    if (tarsia_shape_elements(&operand->tensor->shape) == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to have elements, found %s", role,
                    shape_text(&operand->tensor->shape).text);
    }
    return TARSIA_OK;
}

tarsia_status check_cell_type(const struct operand *operand, const char *role, tarsia_type type,
                              tarsia_error *error) {
    TRY(check_type(operand, role, type, error));
    if (type != TARSIA_INT16) {
        return check_encoding(operand->tensor, role, error);
    }
    const tarsia_quantization *quantization = &operand->tensor->quantization;
    const struct encoding encoding = encoding_of(operand->tensor);
    if (quantization->count != 1 || !isfinite(encoding.scale) || encoding.scale < FLT_MIN ||
        encoding.zero_point != 0) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have one positive scale and a zero point of 0, found %d "
                    "scales, the first %g with zero point %d",
                    role, (int)quantization->count, encoding.scale, (int)encoding.zero_point);
    }
    return TARSIA_OK;
}

tarsia_status check_cell_operand(const struct operator_call *call, const struct operand *operand,
                                 const char *role, tarsia_type type, tarsia_shape shape,
                                 tarsia_error *error) {
    TRY(check_type(operand, role, type, error));
    if (!shape_equal(&operand->tensor->shape, &shape)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %s to have the shape %s, found %s", role,
                    shape_text(&shape).text, shape_text(&operand->tensor->shape).text);
    }
    if (is_8_bit(type) && call->inputs[0].tensor->type == TARSIA_FLOAT32) {
        return check_channel_encodings(operand->tensor, role, 0, error);
    }
    return check_cell_type(operand, role, type, error);
}

tarsia_status check_state(const struct operand *operand, const char *role, tarsia_type type,
                          int64_t rows, int64_t columns, tarsia_error *error) {
    TRY(check_cell_type(operand, role, type, error));
    if ((operand->tensor->flags & TARSIA_TENSOR_STATE) == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to be a variable tensor, found one that may not be written", role);
    }
    if ((int64_t)tarsia_shape_elements(&operand->tensor->shape) != rows * columns) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected %s to have %" PRId64 "x%" PRId64 " elements, found %s", role, rows,
                    columns, shape_text(&operand->tensor->shape).text);
    }
    return TARSIA_OK;
}

struct pass pass_of(const struct operator_call *call, bool is_backward,
                    const struct operand *auxiliary, bool has_auxiliary_weights) {
    const struct cell_attributes *attributes = call->attributes;
    struct pass pass = {
        .input = &call->inputs[0],
        .auxiliary = has_auxiliary_weights ? auxiliary : NULL,
        .output = &call->outputs[is_backward && call->output_count > 1],
        .is_backward = is_backward,
        .is_time_major = attributes->time_major != 0,
    };
    if (is_backward && !has_auxiliary_weights && auxiliary != NULL && is_present(auxiliary)) {
        pass.input = auxiliary;
    }
    return pass;
}

static tarsia_status check_like_input(const struct operator_call *call,
                                      const struct operand *operand, tarsia_error *error) {
    const char *role = "the auxiliary input";
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_present(operand, role, error));
    TRY(check_rank(operand->tensor, role, input->shape.rank, error));
    tarsia_shape shape = input->shape;
    shape.dimensions[shape.rank - 1] = last_dimension(operand);
    return check_cell_operand(call, operand, role, input->type, shape, error);
}

tarsia_status check_pass_inputs(const struct operator_call *call, const struct pass *pass,
                                int32_t rank, tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_rank(input, "the input", rank, error));
    TRY(check_encoding(input, "the input", error));
    const struct operand *other = pass->auxiliary != NULL ? pass->auxiliary : pass->input;
    TRY(check_like_input(call, other, error));
    if (last_dimension(pass->input) == 0 || last_dimension(other) == 0) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected inputs with features, found none");
    }
    return TARSIA_OK;
}

int32_t pass_batches(const struct pass *pass) {
    const tarsia_shape *shape = &pass->input->tensor->shape;
    return shape->dimensions[shape->rank == 3 && pass->is_time_major];
}

uint64_t pass_positions(const struct pass *pass) {
    const tarsia_shape *shape = &pass->input->tensor->shape;
    return shape_product(shape, 0, shape->rank - 1);
}

tarsia_status infer_pass_outputs(const struct operator_call *call, const struct pass *passes,
                                 size_t count, tarsia_shape *shapes, tarsia_error *error) {
    const struct cell_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    const size_t output_count = attributes->merge_outputs ? 1 : count;
    if (call->output_count != output_count) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected %zu outputs, found %zu", output_count,
                    call->output_count);
    }
    for (size_t index = 0; index < count; index++) {
        const struct pass *pass = &passes[index];
        tarsia_shape *shape = &shapes[pass->output - call->outputs];
        TRY(check_cell_type(pass->output, "the output", input->type, error));
        *shape = input->shape;
        TRY(set_dimension(shape, shape->rank - 1,
                          (int64_t)pass->output_offset + (int64_t)pass->units, error));
    }
    return TARSIA_OK;
}

// Row `row` of the operand, whose rows have `count` elements.
static unsigned char *row_of(const struct operand *operand, size_t row, size_t count) {
    return (unsigned char *)operand->data + row * count * tarsia_type_bytes(operand->tensor->type);
}

static unsigned char *position_of(const struct operand *operand, size_t position) {
    return operand == NULL ? NULL : row_of(operand, position, (size_t)last_dimension(operand));
}

void pass_run(const struct pass *pass, cell_function *advance, const void *cell) {
    const size_t batches = (size_t)pass_batches(pass);
    const size_t length = batches == 0 ? 0 : (size_t)pass_positions(pass) / batches;
    const size_t element_bytes = tarsia_type_bytes(pass->output->tensor->type);
    for (size_t batch = 0; batch < batches; batch++) {
        for (size_t count = 0; count < length; count++) {
            const size_t time = pass->is_backward ? length - 1 - count : count;
            const size_t position =
                pass->is_time_major ? time * batches + batch : batch * length + time;
            const struct cell_step step = {
                .input = position_of(pass->input, position),
                .auxiliary = position_of(pass->auxiliary, position),
                .state = row_of(pass->state, batch, pass->units),
                .batch = batch,
            };
            advance(cell, &step);
            memcpy(position_of(pass->output, position) + pass->output_offset * element_bytes,
                   step.state, pass->units * element_bytes);
        }
    }
}
