// determinant: by Gaussian elimination with partial pivoting, in doubles.
#include <math.h>

#include "base/arithmetic.h"
#include "ops/copying.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/operators.h"

static size_t order_of(const struct operator_call *call) {
    return (size_t)axis_from_end(&call->inputs[0].tensor->shape, 1);
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(check_uniform_type(call, 1, (enum type_set)NUMBERS_FLOAT, error));
    TRY(check_least_rank(input, "the input", 2, error));
    if (axis_from_end(&input->shape, 1) != axis_from_end(&input->shape, 2)) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected square matrices, found %s",
                    shape_text(&input->shape).text);
    }
    shapes[0] = (tarsia_shape){0};
    return append_dimensions(&shapes[0], &input->shape, 0, input->shape.rank - 2, error);
}

static size_t scratch_bytes(const struct operator_call *call) {
    const bool is_empty = tarsia_shape_elements(&call->inputs[0].tensor->shape) == 0;
    return is_empty ? 0 : saturating_multiply(order_of(call) * order_of(call), sizeof(double));
}

// Of the square from `corner` on, brings the row that starts with the largest number to the top.
// True if that is another row.
static bool swap_pivot(double *corner, size_t size, size_t stride) {
    double *best = corner;
    for (size_t row = 1; row < size; row++) {
        double *start = corner + row * stride;
        best = fabs(*start) > fabs(*best) || isnan(*start) ? start : best;
    }
    for (size_t column = 0; column < size; column++) {
        const double top = corner[column];
        corner[column] = best[column];
        best[column] = top;
    }
    return best != corner;
}

static double eliminate(double *matrix, size_t order) {
    double product = 1;
    for (size_t done = 0; done < order; done++) {
        double *corner = matrix + done * (order + 1);
        const size_t size = order - done;
        product = swap_pivot(corner, size, order) ? -product : product;
        product *= corner[0];
        for (size_t row = 1; row < size && corner[0] != 0; row++) {
            const double factor = corner[row * order] / corner[0];
            for (size_t column = 1; column < size; column++) {
                corner[row * order + column] -= factor * corner[column];
            }
        }
    }
    return product;
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const tarsia_tensor *output = call->outputs[0].tensor;
    const struct strand input = {output->type, call->inputs[0].data, 1};
    const size_t order = order_of(call);
    for (size_t index = 0; index < tarsia_shape_elements(&output->shape); index++) {
        if (order > 0) {
            load_reals(strand_after(input, index * order * order), order * order, call->scratch);
        }
        const double result = eliminate(call->scratch, order);
        store_reals(output->type, operand_element(&call->outputs[0], index), 1, &result);
    }
    return TARSIA_OK;
}

const struct operator_descriptor operator_determinant = {
    .name = "determinant",
    .manual = {"square matrices on the last two axes", "floats"},
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
