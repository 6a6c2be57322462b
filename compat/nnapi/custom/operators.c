#include "custom/operators.h"

#include <string.h>

tarsia_status add_custom_operators(tarsia_graph *graph, tarsia_error *error) {
    static const tarsia_custom_operator *const operators[] = {
        &align_regions_operator,   &pool_regions_operator,  &find_keypoints_operator,
        &transform_boxes_operator, &propose_boxes_operator, &limit_boxes_operator,
        &detect_operator,          &multinomial_operator,   &random_uniform_operator,
    };
    for (size_t index = 0; index < COUNT_OF(operators); index++) {
        TRY_STATUS(tarsia_graph_add_operator(graph, operators[index], error));
    }
    return TARSIA_OK;
}

tarsia_status expect(bool condition, const char *expectation, tarsia_error *error) {
    return condition ? TARSIA_OK : fail(error, TARSIA_INVALID_MODEL, "expected %s", expectation);
}

tarsia_status expect_shape(const tarsia_custom_call *call, size_t input, tarsia_shape shape,
                           tarsia_error *error) {
    const tarsia_shape *found = &tarsia_custom_input(call, input).tensor->shape;
    if (found->rank != shape.rank) {
        return fail(error, TARSIA_INVALID_MODEL, "expected input %zu to have rank %d, found %d",
                    input, (int)shape.rank, (int)found->rank);
    }
    for (int32_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dimensions[axis] != ANY_SIZE &&
            shape.dimensions[axis] != found->dimensions[axis]) {
            return fail(error, TARSIA_INVALID_MODEL,
                        "expected axis %d of input %zu to be %d, found %d", (int)axis, input,
                        (int)shape.dimensions[axis], (int)found->dimensions[axis]);
        }
    }
    return TARSIA_OK;
}

int32_t dimension(const tarsia_custom_call *call, size_t input, size_t axis) {
    return tarsia_custom_input(call, input).tensor->shape.dimensions[axis];
}

const void *input_data(const tarsia_custom_call *call, size_t input) {
    return tarsia_custom_input(call, input).data;
}

void *output_data(const tarsia_custom_call *call, size_t output) {
    return tarsia_custom_output(call, output).data;
}

int32_t integer_at(const tarsia_custom_call *call, size_t input) {
    return *(const int32_t *)input_data(call, input);
}

float real_at(const tarsia_custom_call *call, size_t input) {
    return *(const float *)input_data(call, input);
}

bool flag_at(const tarsia_custom_call *call, size_t input) {
    return *(const uint8_t *)input_data(call, input) != 0;
}

void clear_outputs(const tarsia_custom_call *call) {
    for (size_t index = 0; index < call->output_count; index++) {
        const tarsia_operand output = tarsia_custom_output(call, index);
        if (tarsia_tensor_bytes(output.tensor) != 0) {
            memset(output.data, 0, tarsia_tensor_bytes(output.tensor));
        }
    }
}

size_t scratch_for(uint64_t count, size_t item_bytes) {
    return count > SIZE_MAX / item_bytes ? SIZE_MAX : (size_t)count * item_bytes;
}
