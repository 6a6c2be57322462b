#include "ops/elementwise.h"

#include <inttypes.h>
#include <math.h>

#include "ops/walk.h"

// ---- Shapes and types ----

tarsia_status broadcast_inputs(const struct operator_call *call, tarsia_shape *shape,
                               tarsia_error *error) {
    *shape = call->inputs[0].tensor->shape;
    for (size_t input = 1; input < call->input_count; input++) {
        const tarsia_shape *next = &call->inputs[input].tensor->shape;
        if (!shape_broadcast(shape, next, 0, shape)) {
            return FAIL(error, TARSIA_INVALID_MODEL,
                        "expected shapes that broadcast, found %s and %s", shape_text(shape).text,
                        shape_text(next).text);
        }
    }
    return TARSIA_OK;
}

// An operation with no integer function takes narrow integers only as steps.
static bool works_in_steps(const struct element_operation *operation,
                           const struct operator_call *call) {
    if (operation->quantized == NULL || !is_among(call->inputs[0].tensor->type, NUMBERS_NARROW)) {
        return false;
    }
    bool has_steps = operation->integer == NULL || holds_steps(call->outputs[0].tensor);
    for (size_t input = 0; input < call->input_count; input++) {
        has_steps = has_steps || holds_steps(call->inputs[input].tensor);
    }
    return has_steps;
}

static tarsia_status check_types(const struct element_operation *operation,
                                 const struct operator_call *call, tarsia_error *error) {
    const tarsia_tensor *first = call->inputs[0].tensor;
    const tarsia_tensor *output = call->outputs[0].tensor;
    const unsigned types = operation->other_types | (operation->real != NULL ? NUMBERS_FLOAT : 0U) |
                           (operation->integer != NULL ? NUMBERS_INTEGER : 0U) |
                           (operation->quantized != NULL ? NUMBERS_NARROW : 0U);
    if (!is_among(first->type, types & ~operation->refused_types) ||
        (operation->outcomes != 0 && output->type != TARSIA_BOOL)) {
        return fail_unsupported_types(call, error);
    }
    // An activation would take the upper half of the range for negative numbers.
    const struct binary_attributes *attributes = call->attributes;
    if (first->type == TARSIA_UINT64 && operation->has_activation &&
        attributes->activation != ACTIVATION_NONE) {
        return fail_unsupported_types(call, error);
    }
    const bool has_int8_factors = operation->takes_int8_factors && first->type == TARSIA_INT16 &&
                                  call->inputs[1].tensor->type == TARSIA_INT8;
    if (call->input_count > 1 && !has_int8_factors) {
        TRY(check_same_type(call->inputs[1].tensor, "each further input", first, error));
    }
    return operation->outcomes != 0 ? TARSIA_OK
                                    : check_same_type(output, "the output", first, error);
}

tarsia_status infer_elements(const struct element_operation *operation,
                             const struct operator_call *call, tarsia_shape *shapes,
                             tarsia_error *error) {
    TRY(check_types(operation, call, error));
    if (works_in_steps(operation, call)) {
        for (size_t input = 0; input < call->input_count; input++) {
            const char *role = input == 0 ? "the input" : "each further input";
            TRY(check_steps(call->inputs[input].tensor, role, error));
        }
        if (operation->outcomes == 0) {
            TRY(check_steps(call->outputs[0].tensor, "the output", error));
        }
    }
    if (operation->check != NULL) {
        TRY(operation->check(call, error));
    }
    return broadcast_inputs(call, &shapes[0], error);
}

// ---- Batches ----

static void real_batch(const struct element_rule *rule, const struct element_run *run) {
    double values[2][NUMBER_BATCH];
    load_reals(run->inputs[0], run->count, values[0]);
    const bool is_binary = rule->input_count > 1;
    if (is_binary) {
        load_reals(run->inputs[1], run->count, values[1]);
    }
    const double lowest = rule->bounds.lowest;
    const double highest = rule->bounds.highest;
    for (size_t index = 0; index < run->count; index++) {
        const double result = rule->real(rule, values[0][index], is_binary ? values[1][index] : 0);
        const double raised = result < lowest ? lowest : result;
        values[0][index] = raised > highest ? highest : raised;
    }
    if (rule->output_type != TARSIA_BOOL) {
        store_reals(rule->output_type, run->output, run->count, values[0]);
        return;
    }
    for (size_t index = 0; index < run->count; index++) {
        ((uint8_t *)run->output)[index] = values[0][index] != 0;
    }
}

// For plain integers the zero points are zero.
static void compute_integers(const struct element_rule *rule, const struct element_run *run,
                             int64_t results[NUMBER_BATCH]) {
    int64_t seconds[NUMBER_BATCH];
    load_integers(run->inputs[0], run->count, results);
    const bool is_binary = rule->input_count > 1;
    if (is_binary) {
        load_integers(run->inputs[1], run->count, seconds);
    }
    for (size_t index = 0; index < run->count; index++) {
        const int64_t second = is_binary ? seconds[index] - rule->inputs[1].zero_point : 0;
        results[index] = rule->integer(rule, results[index] - rule->inputs[0].zero_point, second);
    }
}

static void integer_batch(const struct element_rule *rule, const struct element_run *run) {
    int64_t results[NUMBER_BATCH];
    compute_integers(rule, run, results);
    store_integers(rule->output_type, run->output, run->count, results);
    if (isinf(rule->bounds.lowest)) {
        return;
    }
    // The activation sees the result once it has wrapped.
    const int64_t highest = isinf(rule->bounds.highest) ? INT64_MAX : (int64_t)rule->bounds.highest;
    load_integers((struct strand){rule->output_type, run->output, 1}, run->count, results);
    for (size_t index = 0; index < run->count; index++) {
        results[index] = clamp_int(results[index], (int64_t)rule->bounds.lowest, highest);
    }
    store_integers(rule->output_type, run->output, run->count, results);
}

static void quantized_batch(const struct element_rule *rule, const struct element_run *run) {
    int64_t results[NUMBER_BATCH];
    compute_integers(rule, run, results);
    for (size_t index = 0; index < run->count; index++) {
        results[index] = quantize_steps(&rule->output, results[index]);
    }
    store_integers(rule->output_type, run->output, run->count, results);
}

// ---- Rules ----

static struct activation_bounds real_bounds(const struct element_operation *operation,
                                            const struct operator_call *call) {
    if (operation->bounds.lowest != operation->bounds.highest) {
        return operation->bounds;
    }
    const struct binary_attributes *attributes = call->attributes;
    return activation_bounds(operation->has_activation ? (enum activation)attributes->activation
                                                       : ACTIVATION_NONE,
                             &(tarsia_tensor){.type = TARSIA_FLOAT32});
}

static void bind_steps(const struct element_operation *operation, const struct operator_call *call,
                       struct element_rule *rule) {
    rule->integer = operation->quantized;
    for (size_t input = 0; input < call->input_count; input++) {
        rule->inputs[input] = steps_encoding(call->inputs[input].tensor, 0);
    }
    if (operation->outcomes == 0) {
        const struct encoding whole = steps_encoding(call->outputs[0].tensor, 0);
        rule->batch = quantized_batch;
        rule->output = whole;
        rule->output.lowest = quantize_real(&whole, rule->bounds.lowest);
        rule->output.highest = quantize_real(&whole, rule->bounds.highest);
    }
}

struct element_rule rule_of(const struct element_operation *operation,
                            const struct operator_call *call, int16_t *table) {
    struct element_rule rule = {
        .batch = is_among(call->inputs[0].tensor->type, NUMBERS_FLOAT) ? real_batch : integer_batch,
        .real = operation->real,
        .integer = operation->integer,
        .attributes = call->attributes,
        .input_count = call->input_count,
        .output_type = call->outputs[0].tensor->type,
        .outcomes = operation->outcomes,
        .bounds = real_bounds(operation, call),
    };
    rule.table = table;
    for (size_t input = 0; input < call->input_count; input++) {
        rule.input_types[input] = call->inputs[input].tensor->type;
    }
    if (works_in_steps(operation, call)) {
        bind_steps(operation, call, &rule);
    }
    if (operation->bind != NULL) {
        operation->bind(call, &rule);
    }
    return rule;
}

void rule_apply(const struct element_rule *rule, const struct element_run *run) {
    if (run->count <= NUMBER_BATCH) {
        rule->batch(rule, run);
        return;
    }
    const size_t output_bytes = tarsia_type_bytes(rule->output_type);
    struct element_run batch = *run;
    for (size_t done = 0; done < run->count; done += NUMBER_BATCH) {
        for (size_t input = 0; input < rule->input_count; input++) {
            batch.inputs[input] = strand_after(run->inputs[input], done);
        }
        batch.output = (unsigned char *)run->output + done * output_bytes;
        batch.count = min_size(run->count - done, NUMBER_BATCH);
        rule->batch(rule, &batch);
    }
}

// ---- Whole tensors ----

bool can_refuse_values(const struct element_operation *operation,
                       const struct operator_call *call) {
    return operation->accepts != NULL &&
           is_among(call->inputs[1].tensor->type, NUMBERS_INTEGER | NUMBERS_UINT64);
}

tarsia_status check_element_values(const struct element_operation *operation,
                                   const struct operator_call *call, tarsia_error *error) {
    const tarsia_tensor *tensor = call->inputs[1].tensor;
    const struct strand all = {tensor->type, call->inputs[1].data, 1};
    const size_t count = tarsia_shape_elements(&tensor->shape);
    const int64_t zero_point = works_in_steps(operation, call) ? encoding_of(tensor).zero_point : 0;
    for (size_t done = 0; done < count; done += NUMBER_BATCH) {
        int64_t values[NUMBER_BATCH];
        const size_t size = min_size(count - done, NUMBER_BATCH);
        load_integers(strand_after(all, done), size, values);
        for (size_t index = 0; index < size; index++) {
            if (!operation->accepts(values[index] - zero_point)) {
                return FAIL(error, TARSIA_INVALID_ARGUMENT,
                            "expected %s, found %" PRId64 " at element %zu of input 1",
                            operation->accepted, values[index] - zero_point, done + index);
            }
        }
    }
    return TARSIA_OK;
}

// How far an input moves when the output moves one place along `axis`.
static size_t broadcast_stride(const tarsia_shape *shape, int32_t rank, int32_t axis) {
    if (axis_from_end(shape, rank - axis) == 1) {
        return 0;
    }
    return (size_t)dense_stride(shape, axis - (rank - shape->rank));
}

// Takes in trailing axes for as long as every input is evenly spaced along them, and returns the
// number of axes left.
static int32_t find_run(const struct operator_call *call, struct element_run *run) {
    const tarsia_shape *shape = &call->outputs[0].tensor->shape;
    run->count = 1;
    for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
        for (size_t input = 0; input < call->input_count && shape->dimensions[axis] > 1; input++) {
            const size_t stride =
                broadcast_stride(&call->inputs[input].tensor->shape, shape->rank, axis);
            if (run->count == 1) {
                run->inputs[input].stride = stride;
            } else if (stride != run->inputs[input].stride * run->count) {
                return axis + 1;
            }
        }
        run->count *= (size_t)shape->dimensions[axis];
    }
    return 0;
}

// Where an input's elements for run number `number` start.
static const void *run_start(const struct operand *input, const tarsia_shape *output,
                             int32_t outer_rank, size_t number) {
    size_t offset = 0;
    for (int32_t axis = outer_rank - 1; axis >= 0; axis--) {
        const size_t size = (size_t)output->dimensions[axis];
        offset += number % size * broadcast_stride(&input->tensor->shape, output->rank, axis);
        number /= size;
    }
    return (const unsigned char *)input->data + offset * tarsia_type_bytes(input->tensor->type);
}

// From bytes to bytes, it is quicker to compute each possible result once.
static void translate(const struct element_rule *rule, const struct operator_call *call,
                      size_t count) {
    uint8_t table[BYTE_VALUES];
    for (size_t byte = 0; byte < BYTE_VALUES; byte++) {
        table[byte] = (uint8_t)byte;
    }
    const struct strand bytes = {call->inputs[0].tensor->type, table, 1};
    rule_apply(rule, &(struct element_run){{bytes}, table, BYTE_VALUES});
    translate_bytes(table, call->inputs[0].data, call->outputs[0].data, count);
}

tarsia_status run_elements(const struct element_operation *operation,
                           const struct operator_call *call, tarsia_error *error) {
    if (can_refuse_values(operation, call)) {
        TRY(check_element_values(operation, call, error));
    }
    int16_t table[RULE_TABLE_ENTRIES];
    const struct element_rule rule = rule_of(operation, call, table);
    const tarsia_shape *shape = &call->outputs[0].tensor->shape;
    const size_t count = tarsia_shape_elements(shape);
    if (call->input_count == 1 && count > BYTE_VALUES && is_8_bit(rule.output_type) &&
        is_8_bit(call->inputs[0].tensor->type)) {
        translate(&rule, call, count);
        return TARSIA_OK;
    }
    struct element_run run = {0};
    const int32_t outer_rank = find_run(call, &run);
    const size_t run_bytes = run.count * tarsia_type_bytes(rule.output_type);
    for (size_t number = 0; number * run.count < count; number++) {
        for (size_t input = 0; input < call->input_count; input++) {
            run.inputs[input].type = call->inputs[input].tensor->type;
            run.inputs[input].data = run_start(&call->inputs[input], shape, outer_rank, number);
        }
        run.output = (unsigned char *)call->outputs[0].data + number * run_bytes;
        rule_apply(&rule, &run);
    }
    return TARSIA_OK;
}
