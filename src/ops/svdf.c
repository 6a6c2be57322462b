// svdf: each filter keeps its last few products with the input, and weighs them over time. A unit
// is the sum of `rank` filters.
#include <string.h>

#include "ops/attributes.h"
#include "ops/cell.h"
#include "ops/operators.h"
#include "ops/quantized.h"

enum {
    INPUT,
    FEATURE_WEIGHTS,
    TIME_WEIGHTS,
    BIAS,
    STATE,
    INPUT_COUNT,

    ROW_FILTERS = FIRST_FREE_ROW,
    SVDF_ROWS,
};

struct svdf {
    const struct operand *inputs;
    size_t features;
    size_t filters;
    size_t memory;
    size_t rank;
    size_t units;
    const struct cell_space *space; // during a run
};

static struct svdf svdf_of(const struct operator_call *call) {
    const struct cell_attributes *attributes = call->attributes;
    const int32_t *time = call->inputs[TIME_WEIGHTS].tensor->shape.dimensions;
    return (struct svdf){
        .inputs = call->inputs,
        .features = (size_t)last_dimension(&call->inputs[FEATURE_WEIGHTS]),
        .filters = (size_t)time[0],
        .memory = (size_t)time[1],
        .rank = (size_t)attributes->rank,
        .units = (size_t)(time[0] / attributes->rank),
    };
}

static bool has_kernel(tarsia_type input, tarsia_type features, tarsia_type time) {
    if (input == TARSIA_FLOAT32) {
        return time == features && (time == TARSIA_FLOAT32 || is_8_bit(time));
    }
    return input == TARSIA_INT8 && features == TARSIA_INT8 &&
           (time == TARSIA_INT8 || time == TARSIA_INT16);
}

static tarsia_status check_operands(const struct operator_call *call, const struct svdf *svdf,
                                    tarsia_error *error) {
    const struct operand *inputs = call->inputs;
    const tarsia_tensor *input = inputs[INPUT].tensor;
    const tarsia_type feature_type = inputs[FEATURE_WEIGHTS].tensor->type;
    const tarsia_tensor *time = inputs[TIME_WEIGHTS].tensor;
    const bool is_real = input->type == TARSIA_FLOAT32;
    if (!has_kernel(input->type, feature_type, time->type)) {
        return fail_unsupported_types(call, error);
    }
    TRY(check_arithmetic_type(call, 1, TYPES_FLOAT_OR_8_BIT, error));
    TRY(check_cell_operand(call, &inputs[FEATURE_WEIGHTS], "the feature weights", feature_type,
                           matrix_shape((int32_t)svdf->filters, input->shape.dimensions[1]),
                           error));
    TRY(check_cell_operand(call, &inputs[TIME_WEIGHTS], "the time weights", time->type, time->shape,
                           error));
    if (is_present(&inputs[BIAS])) {
        TRY(check_cell_operand(call, &inputs[BIAS], "the bias",
                               is_real ? TARSIA_FLOAT32 : TARSIA_INT32,
                               vector_shape((int32_t)svdf->units), error));
    }
    return check_state(&inputs[STATE], "the state", is_real ? TARSIA_FLOAT32 : time->type,
                       input->shape.dimensions[0], (int64_t)(svdf->filters * svdf->memory), error);
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    const struct cell_attributes *attributes = call->attributes;
    const tarsia_tensor *input = call->inputs[INPUT].tensor;
    TRY(check_rank(input, "the input", 2, error));
    TRY(check_weights_rank(&call->inputs[FEATURE_WEIGHTS], "the feature weights", 2, error));
    TRY(check_weights_rank(&call->inputs[TIME_WEIGHTS], "the time weights", 2, error));
    const struct svdf svdf = svdf_of(call);
    if (svdf.filters % svdf.rank != 0) {
        return FAIL(error, TARSIA_INVALID_MODEL,
                    "expected the filters to be a multiple of the rank %zu, found %zu", svdf.rank,
                    svdf.filters);
    }
    TRY(check_operands(call, &svdf, error));
    if (input->type == TARSIA_INT8 && attributes->activation > ACTIVATION_RELU) {
        return FAIL(error, TARSIA_UNSUPPORTED, "expected none or relu on int8 tensors, found %s",
                    cell_activation_choices[attributes->activation]);
    }
    shapes[0] = matrix_shape(input->shape.dimensions[0], (int32_t)svdf.units);
    return TARSIA_OK;
}

static struct row_products time_products(const struct svdf *svdf, const void *state) {
    return (struct row_products){svdf->inputs[TIME_WEIGHTS].data, state, svdf->filters,
                                 svdf->memory, svdf->memory};
}

static void advance_real(const struct svdf *svdf, const float *input, float *state, float *output) {
    const struct operand *time = &svdf->inputs[TIME_WEIGHTS];
    float *sums = cell_row(svdf->space, ROW_FILTERS);
    const struct cell_vector vector =
        cell_vector_of(svdf->space, ROW_INPUT_STEPS, input, svdf->features);
    cell_load_bias(NULL, sums, svdf->filters);
    cell_add_product(svdf->space, &svdf->inputs[FEATURE_WEIGHTS], &vector, sums);
    for (size_t filter = 0; filter < svdf->filters; filter++) {
        state[(filter + 1) * svdf->memory - 1] = sums[filter];
        sums[filter] = 0;
    }
    if (time->tensor->type == TARSIA_FLOAT32) {
        const struct row_products products = time_products(svdf, state);
        svdf->space->routines->dot_floats(&products, sums);
    } else {
        for (size_t filter = 0; filter < svdf->filters; filter++) {
            for (size_t index = filter * svdf->memory; index < (filter + 1) * svdf->memory;
                 index++) {
                sums[filter] += cell_weight(time, filter, index) * state[index];
            }
        }
    }
    cell_load_bias(&svdf->inputs[BIAS], output, svdf->units);
    for (size_t filter = 0; filter < svdf->filters; filter++) {
        output[filter / svdf->rank] += sums[filter];
    }
}

// Each takes the filters' new products in `sums`, and leaves their weighted memories there.
static void remember_shorts(const struct svdf *svdf, struct multiplier to_state, int16_t *state,
                            int32_t *sums) {
    for (size_t filter = 0; filter < svdf->filters; filter++) {
        const int64_t value = multiplier_apply(to_state, sums[filter]);
        state[(filter + 1) * svdf->memory - 1] = (int16_t)clamp_int(value, INT16_MIN, INT16_MAX);
        sums[filter] = 0;
    }
    const struct row_products products = time_products(svdf, state);
    svdf->space->routines->dot_shorts(&products, sums);
}

static void remember_bytes(const struct svdf *svdf, struct multiplier to_state, int8_t *state,
                           int32_t *sums) {
    const struct encoding encoding = encoding_of(svdf->inputs[STATE].tensor);
    for (size_t filter = 0; filter < svdf->filters; filter++) {
        const int8_t *weights =
            (const int8_t *)svdf->inputs[TIME_WEIGHTS].data + filter * svdf->memory;
        int8_t *memory = state + filter * svdf->memory;
        memory[svdf->memory - 1] =
            (int8_t)quantize_steps(&encoding, multiplier_apply(to_state, sums[filter]));
        uint32_t sum = 0;
        for (size_t index = 0; index < svdf->memory; index++) {
            sum += (uint32_t)(weights[index] * (int16_t)(memory[index] - encoding.zero_point));
        }
        sums[filter] = (int32_t)sum;
    }
}

// As in LiteRT, a relu is left to the output's range, which converters start at 0.
static void advance_integer(const struct svdf *svdf, const int8_t *input, void *state,
                            const tarsia_tensor *output_tensor, int8_t *output) {
    const struct operand *inputs = svdf->inputs;
    const struct encoding from = encoding_of(inputs[INPUT].tensor);
    const struct encoding to = encoding_of(output_tensor);
    const double state_scale = encoding_of(inputs[STATE].tensor).scale;
    const struct multiplier to_state = multiplier_of(
        (double)from.scale * encoding_of(inputs[FEATURE_WEIGHTS].tensor).scale / state_scale);
    const struct multiplier to_output =
        multiplier_of(state_scale * encoding_of(inputs[TIME_WEIGHTS].tensor).scale / to.scale);
    const int16_t *steps =
        cell_center(svdf->space, ROW_INPUT_STEPS, input, svdf->features, from.zero_point);
    int32_t *sums = cell_row(svdf->space, ROW_FILTERS);
    cell_load_bias(NULL, sums, svdf->filters);
    cell_add_integer_product(svdf->space, &inputs[FEATURE_WEIGHTS], steps, sums);
    if (inputs[STATE].tensor->type == TARSIA_INT16) {
        remember_shorts(svdf, to_state, state, sums);
    } else {
        remember_bytes(svdf, to_state, state, sums);
    }
    const int32_t *bias = is_present(&inputs[BIAS]) ? inputs[BIAS].data : NULL;
    const size_t rank = svdf->rank;
    for (size_t unit = 0; unit < svdf->units; unit++) {
        uint32_t sum = (uint32_t)sums[unit * rank] + (bias != NULL ? (uint32_t)bias[unit] : 0);
        for (size_t filter = 1; filter < rank; filter++) {
            sum += (uint32_t)sums[unit * rank + filter];
        }
        output[unit] = (int8_t)quantize_steps(&to, multiplier_apply(to_output, (int32_t)sum));
    }
}

static size_t scratch_bytes(const struct operator_call *call) {
    const struct svdf svdf = svdf_of(call);
    return cell_space_bytes(SVDF_ROWS, max_size(svdf.features, svdf.filters));
}

static uint64_t macs(const struct operator_call *call) {
    const struct svdf svdf = svdf_of(call);
    return (uint64_t)call->inputs[INPUT].tensor->shape.dimensions[0] * svdf.filters *
           (svdf.features + svdf.memory);
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    (void)error;
    const struct cell_attributes *attributes = call->attributes;
    const struct operand *input = &call->inputs[INPUT];
    const struct operand *output = &call->outputs[0];
    const struct operand *state = &call->inputs[STATE];
    struct svdf svdf = svdf_of(call);
    const struct cell_space space =
        cell_space_of(call, &call->inputs[FEATURE_WEIGHTS], max_size(svdf.features, svdf.filters));
    svdf.space = &space;
    // One move ages every filter. What enters a filter from the next is then overwritten.
    const size_t element_bytes = tarsia_type_bytes(state->tensor->type);
    unsigned char *memories = state->data;
    memmove(memories, memories + element_bytes, tarsia_tensor_bytes(state->tensor) - element_bytes);
    for (size_t batch = 0; batch < (size_t)input->tensor->shape.dimensions[0]; batch++) {
        void *memory = memories + batch * svdf.filters * svdf.memory * element_bytes;
        if (input->tensor->type == TARSIA_FLOAT32) {
            float *results = (float *)output->data + batch * svdf.units;
            advance_real(&svdf, (const float *)input->data + batch * svdf.features, memory,
                         results);
            cell_activate(&space, attributes->activation, results, svdf.units);
        } else {
            advance_integer(&svdf, (const int8_t *)input->data + batch * svdf.features, memory,
                            output->tensor, (int8_t *)output->data + batch * svdf.units);
        }
    }
    return TARSIA_OK;
}

static const struct attribute_field fields[] = {
    CELL_FIELDS,
    INTEGER_FIELD(cell_attributes, rank, 1, INT32_MAX, 1),
    END_OF_FIELDS,
};

const struct operator_descriptor operator_svdf = {
    .name = "svdf",
    .manual = {"input, feature weights, time weights, [bias], state",
               "float32, hybrid, or int8 with time weights and state of int8 or int16"},
    CELL_MEMBERS,
    .traits = OPERATOR_IMPURE,
    .min_inputs = BIAS,
    .max_inputs = INPUT_COUNT,
    .output_count = 1,
    .fields = fields,
    .infer = infer,
    .run = run,
    .scratch_bytes = scratch_bytes,
    .macs = macs,
};
