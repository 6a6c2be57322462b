// gather_elements and scatter_elements: each index names a place along one axis, and has its own
// position on all the others.
#include <math.h>
#include <string.h>

#include "ops/fields.h"
#include "ops/indices.h"
#include "ops/numbers.h"
#include "ops/operators.h"
#include "ops/walk.h"

enum merge {
    MERGE_REPLACE,
    MERGE_ADD,
    MERGE_MULTIPLY,
    MERGE_MAXIMUM,
    MERGE_MINIMUM,
};

struct along_attributes {
    int32_t axis;
    int32_t reduction;
};

static tarsia_status infer_gather(const struct operator_call *call, tarsia_shape *shapes,
                                  tarsia_error *error) {
    const struct along_attributes *attributes = call->attributes;
    const tarsia_shape *input = &call->inputs[0].tensor->shape;
    const tarsia_tensor *indices = call->inputs[1].tensor;
    TRY(check_uniform_type(call, 1, TYPES_SIZED, error));
    TRY(check_index_type(indices, "the indices", error));
    TRY(check_rank(indices, "the indices", input->rank, error));
    TRY(check_axis(attributes->axis, input->rank, error));
    for (int32_t axis = 0; axis < input->rank; axis++) {
        if (axis != positive_axis(attributes->axis, input->rank) &&
            indices->shape.dimensions[axis] > input->dimensions[axis]) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected indices within %s except on axis %d, found %s",
                        shape_text(input).text, (int)attributes->axis,
                        shape_text(&indices->shape).text);
        }
    }
    shapes[0] = indices->shape;
    return TARSIA_OK;
}

static tarsia_status infer_scatter(const struct operator_call *call, tarsia_shape *shapes,
                                   tarsia_error *error) {
    const struct along_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[0].tensor;
    TRY(infer_gather(call, shapes, error));
    TRY(check_same_type(call->inputs[2].tensor, "the updates", input, error));
    TRY(check_shape(call->inputs[2].tensor, "the updates", &shapes[0], error));
    if (attributes->reduction != MERGE_REPLACE &&
        !is_among(input->type, NUMBERS_FLOAT | NUMBERS_INTEGER | NUMBERS_BOOL)) {
        return fail_unsupported_types(call, error);
    }
    shapes[0] = input->shape;
    return TARSIA_OK;
}

static void merge_reals(enum merge merge, tarsia_type type, void *target, const void *update) {
    double first = 0;
    double second = 0;
    load_reals((struct strand){type, target, 1}, 1, &first);
    load_reals((struct strand){type, update, 1}, 1, &second);
    const bool keeps = isnan(first) || (merge == MERGE_MAXIMUM ? first > second : first < second);
    const double arithmetic = merge == MERGE_ADD ? first + second : first * second;
    const double extreme = keeps ? first : second;
    store_reals(type, target, 1, merge <= MERGE_MULTIPLY ? &arithmetic : &extreme);
}

static void merge_integers(enum merge merge, tarsia_type type, void *target, const void *update) {
    int64_t first = 0;
    int64_t second = 0;
    load_integers((struct strand){type, target, 1}, 1, &first);
    load_integers((struct strand){type, update, 1}, 1, &second);
    const int64_t arithmetic = (int64_t)(merge == MERGE_ADD ? (uint64_t)first + (uint64_t)second
                                                            : (uint64_t)first * (uint64_t)second);
    const int64_t extreme = (merge == MERGE_MAXIMUM) == (first > second) ? first : second;
    store_integers(type, target, 1, merge <= MERGE_MULTIPLY ? &arithmetic : &extreme);
}

static void move_element(const struct operator_call *call, size_t element, size_t place) {
    const enum merge merge = ((const struct along_attributes *)call->attributes)->reduction;
    const tarsia_type type = call->outputs[0].tensor->type;
    const size_t bytes = tarsia_type_bytes(type);
    const bool scatters = call->input_count > 2;
    unsigned char *target =
        (unsigned char *)call->outputs[0].data + (scatters ? place : element) * bytes;
    const unsigned char *source = (const unsigned char *)call->inputs[scatters ? 2 : 0].data +
                                  (scatters ? element : place) * bytes;
    if (!scatters || merge == MERGE_REPLACE) {
        memcpy(target, source, bytes);
    } else if (is_among(type, NUMBERS_FLOAT)) {
        merge_reals(merge, type, target, source);
    } else {
        merge_integers(merge, type, target, source);
    }
}

static tarsia_status move_elements(const struct operator_call *call, tarsia_error *error) {
    const tarsia_shape *input = &call->inputs[0].tensor->shape;
    const tarsia_shape *indices = &call->inputs[1].tensor->shape;
    const int32_t along =
        positive_axis(((const struct along_attributes *)call->attributes)->axis, input->rank);
    const int64_t size = input->dimensions[along];
    const int64_t stride = dense_stride(input, along);
    struct walk walk = walk_start();
    for (int32_t axis = 0; axis < input->rank; axis++) {
        walk_add_axis(&walk, indices->dimensions[axis], dense_stride(indices, axis),
                      axis == along ? 0 : dense_stride(input, axis));
    }
    do {
        for (int64_t step = 0; step < walk.run.extent; step++) {
            const size_t element = walk_element(&walk, 0, step);
            const int64_t position = position_at(&call->inputs[1], element);
            if (position < -size || position >= size) {
                return fail_position(position, size, error);
            }
            const int64_t offset = (position < 0 ? position + size : position) * stride;
            move_element(call, element, walk_element(&walk, 1, step) + (size_t)offset);
        }
    } while (walk_next(&walk));
    return TARSIA_OK;
}

static tarsia_status run_scatter(const struct operator_call *call, tarsia_error *error) {
    memcpy(call->outputs[0].data, call->inputs[0].data,
           tarsia_tensor_bytes(call->inputs[0].tensor));
    return tarsia_shape_elements(&call->inputs[1].tensor->shape) == 0 ? TARSIA_OK
                                                                      : move_elements(call, error);
}

static const char *const merge_choices[] = {"none", "add", "mul", "max", "min", NULL};

static const struct attribute_field gather_fields[] = {
    ANY_INTEGER_FIELD(along_attributes, axis),
    END_OF_FIELDS,
};

static const struct attribute_field scatter_fields[] = {
    ANY_INTEGER_FIELD(along_attributes, axis),
    CHOICE_FIELD(along_attributes, reduction, merge_choices),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_gather_elements = {
    .name = "gather_elements",
    .manual = {"input, indices of its rank", "any; a negative index counts from the end"},
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .fields = gather_fields,
    .attribute_bytes = sizeof(struct along_attributes),
    .infer = infer_gather,
    .run = move_elements,
};

const struct operator_descriptor operator_scatter_elements = {
    .name = "scatter_elements",
    .manual = {"input, indices of its rank, an update for each",
               "any, but a reduction takes floats, integers or bool; a negative index counts from "
               "the end"},
    .min_inputs = 3,
    .max_inputs = 3,
    .output_count = 1,
    .fields = scatter_fields,
    .attribute_bytes = sizeof(struct along_attributes),
    .infer = infer_scatter,
    .run = run_scatter,
};
