// shape, rank and broadcast_args, which compute with shapes, and bitcast, which reads bytes as
// another type.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "ops/attributes.h"
#include "ops/indices.h"
#include "ops/operators.h"

static tarsia_status infer_shape(const struct operator_call *call, tarsia_shape *shapes,
                                 tarsia_error *error) {
    shapes[0] = (tarsia_shape){1, {call->inputs[0].tensor->shape.rank}};
    return check_index_type(call->outputs[0].tensor, "the output", error);
}

static tarsia_status run_shape(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_shape *shape = &call->inputs[0].tensor->shape;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        store_integer(&call->outputs[0], (size_t)axis, shape->dimensions[axis]);
    }
    return TARSIA_OK;
}

static tarsia_status infer_rank(const struct operator_call *call, tarsia_shape *shapes,
                                tarsia_error *error) {
    shapes[0] = (tarsia_shape){0};
    return check_index_type(call->outputs[0].tensor, "the output", error);
}

static tarsia_status run_rank(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    store_integer(&call->outputs[0], 0, call->inputs[0].tensor->shape.rank);
    return TARSIA_OK;
}

static size_t length_of(const struct operand *operand) {
    return tarsia_shape_elements(&operand->tensor->shape);
}

static tarsia_status infer_broadcast_args(const struct operator_call *call, tarsia_shape *shapes,
                                          tarsia_error *error) {
    const size_t rank = max_size(length_of(&call->inputs[0]), length_of(&call->inputs[1]));
    shapes[0] = (tarsia_shape){1, {(int32_t)rank}};
    return check_uniform_type(call, 2, TYPES_INDEX, error);
}

static int64_t dimension_from_end(const struct operand *shape, size_t distance) {
    return distance > length_of(shape) ? 1 : position_at(shape, length_of(shape) - distance);
}

static tarsia_status run_broadcast_args(const struct operator_call *call, tarsia_error *error) {
    const size_t rank = length_of(&call->outputs[0]);
    for (size_t axis = 0; axis < rank; axis++) {
        const int64_t first = dimension_from_end(&call->inputs[0], rank - axis);
        const int64_t second = dimension_from_end(&call->inputs[1], rank - axis);
        if (first != second && first != 1 && second != 1) {
            return FAIL(error, TARSIA_INVALID_ARGUMENT,
                        "expected dimensions that broadcast, found %" PRId64 " and %" PRId64, first,
                        second);
        }
        store_integer(&call->outputs[0], axis, first == 1 ? second : first);
    }
    return TARSIA_OK;
}

static tarsia_status infer_bitcast(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    const tarsia_tensor *output = call->outputs[0].tensor;
    if (!has_type(input, TYPES_SIZED) || !has_type(output, TYPES_SIZED)) {
        return fail_unsupported_types(call, error);
    }
    const int32_t from = (int32_t)tarsia_type_bytes(input->type);
    const int32_t to = (int32_t)tarsia_type_bytes(output->type);
    shapes[0] = input->shape;
    if (from >= to) {
        return from == to ? TARSIA_OK : append_dimension(&shapes[0], from / to, error);
    }
    if (input->shape.rank == 0 || input->shape.dimensions[--shapes[0].rank] != to / from) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a last dimension of %d, found %s",
                    (int)(to / from), shape_text(&input->shape).text);
    }
    return TARSIA_OK;
}

// It is no view, since the input need not be aligned for the output's type.
static tarsia_status run_bitcast(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    memcpy(call->outputs[0].data, call->inputs[0].data,
           tarsia_tensor_bytes(call->inputs[0].tensor));
    return TARSIA_OK;
}

const struct operator_descriptor operator_shape = {
    .name = "shape",
    .manual = {"input", "any to int32 or int64"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .traits = OPERATOR_READS_SHAPES_ONLY,
    .infer = infer_shape,
    .run = run_shape,
};

const struct operator_descriptor operator_rank = {
    .name = "rank",
    .manual = {"input", "any to int32 or int64"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .traits = OPERATOR_READS_SHAPES_ONLY,
    .infer = infer_rank,
    .run = run_rank,
};

const struct operator_descriptor operator_broadcast_args = {
    .name = "broadcast_args",
    .manual = {"two shapes", "int32, int64"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .infer = infer_broadcast_args,
    .run = run_broadcast_args,
};

const struct operator_descriptor operator_bitcast = {
    .name = "bitcast",
    .manual = {"input", "any to any; the narrower type has a further last axis"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer_bitcast,
    .run = run_bitcast,
};
