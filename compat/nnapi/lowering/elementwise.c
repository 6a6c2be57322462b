// Operations on single elements, reductions, and normalisations.
#include "lowering/families.h"
#include "lowering/operands.h"

void lower_directly(struct builder *builder) {
    int32_t *inputs = leading_inputs(builder, input_count(builder));
    finish_with(builder, operator_name(builder), (tarsia_id_list){inputs, input_count(builder)},
                NULL);
    free(inputs);
}

void lower_arithmetic(struct builder *builder) {
    const int32_t left = input(builder, 0);
    const int32_t right = input(builder, 1);
    finish_with(builder, operator_name(builder), LIST(left, right),
                ATTRIBUTES(fused_activation(builder, 2)));
}

// The output is one of the last two inputs. Tarsia picks stored values, so they are rescaled first.
void lower_choice(struct builder *builder) {
    const size_t count = input_count(builder);
    int32_t *inputs = leading_inputs(builder, count);
    for (size_t position = count - 2; inputs != NULL && position < count; position++) {
        inputs[position] = convert(builder, inputs[position], output_encoding(builder, 0));
    }
    finish_with(builder, operator_name(builder), (tarsia_id_list){inputs, count}, NULL);
    free(inputs);
}

static void finish_predicate(struct builder *builder, tarsia_id_list inputs) {
    const int32_t result = emit(builder, operator_name(builder), inputs, NULL, BOOLEAN_ENCODING);
    const struct encoding encoding = output_encoding(builder, 0);
    set_output(builder, 0, encoding.type == TARSIA_BOOL ? result : cast(builder, result, encoding));
}

void lower_comparison(struct builder *builder) {
    const int32_t left = input(builder, 0);
    const int32_t right = input(builder, 1);
    finish_predicate(builder, LIST(left, right));
}

void lower_logical(struct builder *builder) {
    int32_t inputs[2];
    for (size_t position = 0; position < input_count(builder); position++) {
        inputs[position] = input(builder, position);
        if (encoding_of(builder, inputs[position]).type != TARSIA_BOOL) {
            inputs[position] = cast(builder, inputs[position], BOOLEAN_ENCODING);
        }
    }
    finish_predicate(builder, (tarsia_id_list){inputs, input_count(builder)});
}

void lower_conversion(struct builder *builder) {
    set_output(builder, 0, input(builder, 0));
}

void lower_cast(struct builder *builder) {
    const tarsia_type target = type_element(output_type(builder, 0));
    int32_t value = input(builder, 0);
    if (target == TARSIA_FLOAT16) {
        value = cast(builder, value, (struct encoding){.type = TARSIA_FLOAT16}); // to round it
    } else if (target == TARSIA_UINT8 || target == TARSIA_INT8) {
        value = cast(builder, value, FLOAT_ENCODING); // a float saturates, where an integer wraps
    }
    finish_with(builder, "cast", LIST(value), NULL);
}

// ---- Reductions ----

// Only an output that is declared with two or more axes is sure to have one.
void set_reduced_output(struct builder *builder, int32_t tensor) {
    if (output_type(builder, 0)->shape.rank < 2) {
        const int32_t one = vector_constant(builder, LIST(1));
        const int32_t shape = emit(builder, "shape", LIST(tensor), NULL, INTEGER_ENCODING);
        const int32_t longer = concatenate(builder, LIST(shape, one), 0);
        const int32_t rank = apply(builder, "maximum", LIST(rank_of(builder, tensor), one));
        const int32_t sizes =
            apply(builder, "slice", LIST(longer, vector_constant(builder, LIST(0)), rank));
        tensor = apply(builder, "reshape", LIST(tensor, sizes));
    }
    set_output(builder, 0, tensor);
}

static void reduce(struct builder *builder, const struct attributes *attributes) {
    const int32_t values = input(builder, 0);
    const int32_t axes = input(builder, 1);
    set_reduced_output(builder, emit(builder, operator_name(builder), LIST(values, axes),
                                     attributes, output_encoding(builder, 0)));
}

void lower_dropping_axes(struct builder *builder) {
    reduce(builder, NULL);
}

void lower_reduction(struct builder *builder) {
    const bool keeps_dimensions = integer_parameter(builder, 2) > 0;
    reduce(builder, ATTRIBUTES(integer_attribute("keep_dimensions", keeps_dimensions)));
}

// ---- Along an axis ----

// The permutation that exchanges an axis with the last.
static int32_t exchange_with_last(struct builder *builder, int32_t tensor, int32_t axis) {
    const int32_t rank = rank_of(builder, tensor);
    const int32_t last = apply(builder, "sub", LIST(rank, integer_constant(builder, 1)));
    int32_t chosen = integer_constant(builder, axis);
    if (axis < 0) {
        // One that is still negative must not wrap again, so it becomes one that no transpose
        // takes.
        const int32_t wrapped = apply(builder, "add", LIST(chosen, rank));
        const int32_t is_too_low = emit(
            builder, "less", LIST(wrapped, integer_constant(builder, 0)), NULL, BOOLEAN_ENCODING);
        chosen =
            emit(builder, "select_v2", LIST(is_too_low, rank, wrapped), NULL, INTEGER_ENCODING);
    }
    const int32_t axes = count_up(builder, rank);
    const int32_t is_last = emit(builder, "equal", LIST(axes, last), NULL, BOOLEAN_ENCODING);
    const int32_t is_chosen = emit(builder, "equal", LIST(axes, chosen), NULL, BOOLEAN_ENCODING);
    const int32_t others =
        emit(builder, "select_v2", LIST(is_last, chosen, axes), NULL, INTEGER_ENCODING);
    return emit(builder, "select_v2", LIST(is_chosen, last, others), NULL, INTEGER_ENCODING);
}

// An operator that works over the last axis.
struct row_operator {
    const char *name;
    const struct attributes *attributes;
    struct encoding encoding;
    size_t axis_position; // of the optional input that chooses another
};

static int32_t along_axis(struct builder *builder, int32_t values, struct row_operator row) {
    const int32_t axis = optional_parameter(builder, row.axis_position, -1);
    if (axis == -1 || axis == input_type(builder, 0)->shape.rank - 1) {
        return emit(builder, row.name, LIST(values), row.attributes, row.encoding);
    }
    const int32_t exchange = exchange_with_last(builder, values, axis);
    const int32_t rows = apply(builder, "transpose", LIST(values, exchange));
    const int32_t result = emit(builder, row.name, LIST(rows), row.attributes, row.encoding);
    return apply(builder, "transpose", LIST(result, exchange));
}

void lower_softmax(struct builder *builder) {
    const struct attributes attributes = {{real_attribute("beta", real_parameter(builder, 1))}};
    const struct row_operator row = {"softmax", &attributes, output_encoding(builder, 0), 2};
    set_output(builder, 0, along_axis(builder, input(builder, 0), row));
}

void lower_log_softmax(struct builder *builder) {
    const int32_t values = real_input(builder, 0);
    const int32_t scaled = apply(builder, "mul", LIST(values, input(builder, 1)));
    const struct row_operator row = {"log_softmax", NULL, FLOAT_ENCODING, 2};
    set_output(builder, 0, along_axis(builder, scaled, row));
}

// Bytes span -1 to 1 whatever the model declares, which before version 1.2 could be anything.
void lower_l2_norm(struct builder *builder) {
    const struct encoding declared = output_encoding(builder, 0);
    struct row_operator row = {"l2_normalization", NULL, declared, 1};
    if (declared.type != TARSIA_FLOAT32) {
        row.encoding.scale = 1.0F / (INT8_MAX + 1);
        row.encoding.zero_point = declared.type == TARSIA_UINT8 ? INT8_MAX + 1 : 0;
    }
    const int32_t result = along_axis(builder, input(builder, 0), row);
    const bool is_declared = encodings_equal(row.encoding, declared);
    set_output(builder, 0, is_declared ? result : cast(builder, result, declared));
}

void lower_response_norm(struct builder *builder) {
    const struct attributes attributes = {{
        integer_attribute("radius", integer_parameter(builder, 1)),
        real_attribute("bias", real_parameter(builder, 2)),
        real_attribute("alpha", real_parameter(builder, 3)),
        real_attribute("beta", real_parameter(builder, 4)),
    }};
    const struct row_operator row = {"local_response_normalization", &attributes, FLOAT_ENCODING,
                                     5};
    set_output(builder, 0, along_axis(builder, input(builder, 0), row));
}
