// pad. Input 1 holds the amounts before and after each axis, and the optional input 2 the value to
// pad with, in place of a real zero.
#include "ops/attributes.h"
#include "ops/copying.h"
#include "ops/indices.h"
#include "ops/operators.h"
#include "ops/rows.h"
#include "ops/walk.h"

static int64_t amount_before(const struct operator_call *call, int32_t axis) {
    return operand_integer(&call->inputs[1], 2 * (size_t)axis);
}

static tarsia_status check_value(const struct operator_call *call, tarsia_error *error) {
    const tarsia_tensor *output = call->outputs[0].tensor;
    const tarsia_tensor *value = call->inputs[2].tensor;
    if (value == NULL) {
        return output->quantization.count == 0 ? TARSIA_OK
                                               : check_encoding(output, "the output", error);
    }
    if (tarsia_shape_elements(&value->shape) != 1) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected one value to pad with, found %s",
                    shape_text(&value->shape).text);
    }
    return check_same_type(value, "the value", call->inputs[0].tensor, error);
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    shapes[0] = call->inputs[0].tensor->shape;
    const size_t count = 2 * (size_t)shapes[0].rank;
    TRY(check_uniform_type(call, 1, TYPES_SIZED, error));
    TRY(check_indices(call->inputs[1].tensor, "the paddings", count, error));
    TRY(check_value(call, error));
    for (size_t index = 0; index < count; index++) {
        const int32_t axis = (int32_t)(index / 2);
        int32_t amount = 0;
        TRY(read_amount(&call->inputs[1], index, "paddings", 0, &amount, error));
        TRY(set_dimension(&shapes[0], axis, (int64_t)shapes[0].dimensions[axis] + amount, error));
    }
    return TARSIA_OK;
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_tensor *input = call->inputs[0].tensor;
    if (call->inputs[2].tensor == NULL) {
        clear_operand(&call->outputs[0]);
    } else {
        fill_operand(&call->outputs[0], call->inputs[2].data);
    }
    if (tarsia_shape_elements(&input->shape) == 0) {
        return TARSIA_OK;
    }
    struct walk walk = walk_start();
    for (int32_t axis = 0; axis < input->shape.rank; axis++) {
        const int64_t output_stride = dense_stride(&call->outputs[0].tensor->shape, axis);
        walk_add_axis(&walk, input->shape.dimensions[axis], dense_stride(&input->shape, axis),
                      output_stride);
        walk.offsets[1] += amount_before(call, axis) * output_stride;
    }
    walk_copy(&walk, call->inputs[0].data, call->outputs[0].data, tarsia_type_bytes(input->type));
    return TARSIA_OK;
}

static struct range input_rows(const struct operator_call *call, size_t input, struct range rows) {
    const tarsia_tensor *tensor = call->inputs[input].tensor;
    if (input != 0 || row_axis(tensor) < 0) {
        return all_rows(tensor);
    }
    const int64_t rows_above = amount_before(call, row_axis(tensor));
    return clip_rows(tensor, rows.begin - rows_above, rows.end - rows_above);
}

const struct operator_descriptor operator_pad = {
    .name = "pad",
    .manual = {"input, **amounts** before and after each axis, [value]",
               "any; the default value is a real zero"},
    .min_inputs = 2,
    .max_inputs = 3,
    .output_count = 1,
    .static_inputs = INPUT_BIT(1),
    .infer = infer,
    .run = run,
    .input_rows = input_rows,
};
