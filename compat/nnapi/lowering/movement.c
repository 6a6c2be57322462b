// Operations that move elements.
#include <string.h>

#include "lowering/families.h"
#include "lowering/operands.h"

static tarsia_attribute axis_attribute(struct builder *builder, size_t position) {
    return integer_attribute("axis", integer_parameter(builder, position));
}

// The first `count` inputs are the tensors, and the last is the axis.
static void join(struct builder *builder, const char *name, size_t count) {
    int32_t *inputs = leading_inputs(builder, count);
    finish_with(builder, name, (tarsia_id_list){inputs, count},
                ATTRIBUTES(axis_attribute(builder, input_count(builder) - 1)));
    free(inputs);
}

static void require_parts(struct builder *builder, size_t position, size_t count) {
    require(builder, (size_t)integer_parameter(builder, position) == count,
            "as many parts as are stated");
}

void lower_concatenation(struct builder *builder) {
    join(builder, "concatenation", input_count(builder) - 1);
}

void lower_pack(struct builder *builder) {
    const size_t count = input_count(builder) - 2;
    require_parts(builder, count, count);
    join(builder, "pack", count);
}

void lower_unpack(struct builder *builder) {
    require_parts(builder, 1, output_count(builder));
    const int32_t values = input(builder, 0);
    finish_with(builder, "unpack", LIST(values), ATTRIBUTES(axis_attribute(builder, 2)));
}

void lower_split(struct builder *builder) {
    require_parts(builder, 2, output_count(builder));
    const int32_t values = input(builder, 0);
    finish_with(builder, "split", LIST(input(builder, 1), values), NULL);
}

static bool are_outputs_complete(const struct builder *builder) {
    for (size_t position = 0; position < output_count(builder); position++) {
        if (!type_is_complete(output_type(builder, position))) {
            return false;
        }
    }
    return true;
}

static int32_t declared_sizes(struct builder *builder, int32_t axis) {
    const size_t count = output_count(builder);
    int32_t *sizes = allocate(builder, count, sizeof(*sizes));
    for (size_t position = 0; sizes != NULL && position < count; position++) {
        const tarsia_shape *shape = &output_type(builder, position)->shape;
        if (require(builder, axis >= -shape->rank && axis < shape->rank,
                    "an axis of the outputs")) {
            sizes[position] = shape->dimensions[axis < 0 ? axis + shape->rank : axis];
        }
    }
    const int32_t tensor = vector_constant(builder, (tarsia_id_list){sizes, count});
    free(sizes);
    return tensor;
}

// ONE goes by the outputs' shapes where they are declared, and then does not read the sizes.
void lower_uneven_split(struct builder *builder) {
    enum {
        VALUES,
        SIZES,
        AXIS,
        PARTS
    };
    require_parts(builder, PARTS, output_count(builder));
    const int32_t values = input(builder, VALUES);
    const int32_t axis = integer_parameter(builder, AXIS);
    const int32_t sizes =
        are_outputs_complete(builder) ? declared_sizes(builder, axis) : input(builder, SIZES);
    finish_with(builder, "split_v", LIST(values, sizes, integer_constant(builder, axis)), NULL);
}

void lower_gather(struct builder *builder) {
    const int32_t values = input(builder, 0);
    const int32_t indices = input(builder, 2);
    finish_with(builder, "gather", LIST(values, indices), ATTRIBUTES(axis_attribute(builder, 1)));
}

// The channels' numbers, as a matrix with a row for each group, are read by columns.
void lower_channel_shuffle(struct builder *builder) {
    const int32_t values = input(builder, 0);
    const int32_t groups = integer_parameter(builder, 1);
    const int32_t axis = integer_parameter(builder, 2);
    require(builder, groups > 0, "at least one group");
    const int32_t channels = count_up(builder, size_along(builder, values, axis));
    const int32_t columns =
        transpose(builder, reshape(builder, channels, LIST(groups, -1)), LIST(1, 0));
    const int32_t order = reshape(builder, columns, LIST(-1));
    finish_with(builder, "gather", LIST(values, order),
                ATTRIBUTES(integer_attribute("axis", axis)));
}

void lower_pad_with_value(struct builder *builder) {
    const int32_t values = input(builder, 0);
    const int32_t amounts = input(builder, 1);
    const int32_t filler = cast(builder, input(builder, 2), encoding_of(builder, values));
    finish_with(builder, "pad", LIST(values, amounts, filler), NULL);
}

// Without a permutation, the axes are reversed.
void lower_transpose(struct builder *builder) {
    const int32_t values = input(builder, 0);
    int32_t permutation = optional_input(builder, 1);
    if (permutation == TARSIA_NONE) {
        const int32_t axes = count_up(builder, rank_of(builder, values));
        permutation = apply(builder, "reverse", LIST(axes, vector_constant(builder, LIST(0))));
    }
    finish_with(builder, "transpose", LIST(values, permutation), NULL);
}

void lower_squeeze(struct builder *builder) {
    int32_t axes[TARSIA_MAX_RANK];
    struct attributes attributes = {0};
    size_t length = 0;
    const void *bytes = has_input(builder, 1) ? parameter_bytes(builder, 1, &length) : NULL;
    if (bytes != NULL && require(builder, length <= sizeof(axes), "at most 8 axes")) {
        memcpy(axes, bytes, length);
        add_attribute(&attributes, (tarsia_attribute){.name = "axes",
                                                      .kind = TARSIA_ATTRIBUTE_LIST,
                                                      .list = axes,
                                                      .list_count = length / sizeof(axes[0])});
    }
    const int32_t values = input(builder, 0);
    set_reduced_output(
        builder, emit(builder, "squeeze", LIST(values), &attributes, output_encoding(builder, 0)));
}

void lower_strided_slice(struct builder *builder) {
    enum {
        BEGIN_MASK = 4,
        END_MASK,
        SHRINK_MASK
    };
    const struct attributes attributes = {{
        integer_attribute("begin_mask", integer_parameter(builder, BEGIN_MASK)),
        integer_attribute("end_mask", integer_parameter(builder, END_MASK)),
        integer_attribute("shrink_axis_mask", integer_parameter(builder, SHRINK_MASK)),
    }};
    int32_t *inputs = leading_inputs(builder, BEGIN_MASK);
    set_reduced_output(builder, emit(builder, "strided_slice", (tarsia_id_list){inputs, BEGIN_MASK},
                                     &attributes, output_encoding(builder, 0)));
    free(inputs);
}

void lower_one_hot(struct builder *builder) {
    enum {
        AXIS = 4
    };
    int32_t *inputs = leading_inputs(builder, AXIS);
    finish_with(builder, "one_hot", (tarsia_id_list){inputs, AXIS},
                ATTRIBUTES(integer_attribute("axis", optional_parameter(builder, AXIS, -1))));
    free(inputs);
}
