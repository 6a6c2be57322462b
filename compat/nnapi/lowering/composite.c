// Operations that are short formulas of other operators.
#include <string.h>

#include "lowering/families.h"
#include "lowering/operands.h"

void lower_batch_matmul(struct builder *builder) {
    const int32_t left = input(builder, 0);
    const int32_t right = input(builder, 1);
    const struct attributes attributes = {{
        integer_attribute("transpose_left", integer_parameter(builder, 2)),
        integer_attribute("transpose_right", integer_parameter(builder, 3)),
    }};
    finish_with(builder, "batch_matmul", LIST(left, right), &attributes);
}

// ---- LSH_PROJECTION ----

// The first sparse form lacks the row's number, which the later one puts above a signature's bits.
static int32_t without_row_numbers(struct builder *builder, int32_t signatures) {
    const int32_t bits = input_shape(builder, 0).dimensions[1];
    const uint32_t row_step = bits < 32 ? UINT32_C(1) << bits : 0;
    const int32_t rows = count_up(builder, size_along(builder, signatures, 0));
    const int32_t offsets =
        apply(builder, "mul", LIST(rows, integer_constant(builder, (int32_t)row_step)));
    return apply(builder, "sub", LIST(signatures, offsets));
}

void lower_projection(struct builder *builder) {
    enum {
        SEEDS,
        VALUES,
        WEIGHTS,
        FORM
    };
    enum {
        FIRST_SPARSE = 1,
        DENSE,
        SPARSE
    };
    const int32_t form = integer_parameter(builder, FORM);
    require(builder, form >= FIRST_SPARSE && form <= SPARSE, "a projection type from 1 to 3");
    const int32_t seeds = input(builder, SEEDS);
    int32_t values = input(builder, VALUES);
    if (type_element(input_type(builder, VALUES)) == TARSIA_FLOAT16) {
        values =
            cast(builder, values, (struct encoding){.type = TARSIA_FLOAT16}); // bytes are hashed
    }
    const int32_t weights = optional_input(builder, WEIGHTS);
    const int32_t result =
        emit(builder, "lsh_projection", LIST(seeds, values, weights),
             ATTRIBUTES(integer_attribute("sparse", form != DENSE)), INTEGER_ENCODING);
    set_output(builder, 0, form == FIRST_SPARSE ? without_row_numbers(builder, result) : result);
}

// ---- MATRIX_BAND_PART_EX ----

// A negative limit is none.
static int32_t is_within(struct builder *builder, int32_t distances, int32_t limit) {
    const int32_t is_near =
        emit(builder, "less_equal", LIST(distances, limit), NULL, BOOLEAN_ENCODING);
    const int32_t zero = integer_constant(builder, 0);
    const int32_t is_open = emit(builder, "less", LIST(limit, zero), NULL, BOOLEAN_ENCODING);
    return apply(builder, "logical_or", LIST(is_near, is_open));
}

void lower_band_part(struct builder *builder) {
    const int32_t matrices = input(builder, 0);
    const int32_t rows =
        reshape(builder, count_up(builder, size_along(builder, matrices, -2)), LIST(-1, 1));
    const int32_t columns = count_up(builder, size_along(builder, matrices, -1));
    const int32_t below = apply(builder, "sub", LIST(rows, columns));
    const int32_t above = apply(builder, "neg", LIST(below));
    const int32_t in_lower = is_within(builder, below, input(builder, 1));
    const int32_t in_upper = is_within(builder, above, input(builder, 2));
    const int32_t in_band = apply(builder, "logical_and", LIST(in_lower, in_upper));
    const int32_t zero = cast(builder, integer_constant(builder, 0), output_encoding(builder, 0));
    finish_with(builder, "select_v2", LIST(in_band, matrices, zero), NULL);
}

// ---- FUSED_BATCH_NORM_V3_EX ----

static int32_t channel_means(struct builder *builder, int32_t image) {
    return apply(builder, "mean", LIST(image, vector_constant(builder, LIST(0, 1, 2))));
}

static bool names_channels_first(struct builder *builder, size_t position) {
    static const char name[] = {'N', 'C', 'H', 'W'};
    size_t length = 0;
    const void *text = parameter_bytes(builder, position, &length);
    return length == sizeof(name) && memcmp(text, name, length) == 0;
}

void lower_batch_norm(struct builder *builder) {
    enum {
        IMAGE,
        SCALES,
        OFFSETS,
        MEANS,
        VARIANCES,
        IS_TRAINING,
        FORMAT,
        EPSILON
    };
    const bool is_training = integer_parameter(builder, IS_TRAINING) != 0;
    const bool is_channels_first = names_channels_first(builder, FORMAT);
    int32_t image = input(builder, IMAGE);
    if (is_channels_first) {
        image = transpose(builder, image, LIST(0, 2, 3, 1));
    }
    const int32_t means = is_training ? channel_means(builder, image) : input(builder, MEANS);
    const int32_t centered = apply(builder, "sub", LIST(image, means));
    const int32_t variances = is_training
                                  ? channel_means(builder, apply(builder, "square", LIST(centered)))
                                  : input(builder, VARIANCES);
    const int32_t padded = apply(builder, "add", LIST(variances, input(builder, EPSILON)));
    const int32_t inverse_spreads = apply(builder, "rsqrt", LIST(padded));
    const int32_t factors = apply(builder, "mul", LIST(inverse_spreads, input(builder, SCALES)));
    const int32_t scaled = apply(builder, "mul", LIST(centered, factors));
    const int32_t result = apply(builder, "add", LIST(scaled, input(builder, OFFSETS)));
    set_output(builder, 0,
               is_channels_first ? transpose(builder, result, LIST(0, 3, 1, 2)) : result);
}

// ---- Custom operators. Their inputs and outputs are the operation's, as real numbers. ----

enum {
    MOST_CUSTOM_INPUTS = 14, // of DETECTION_POSTPROCESSING
    MOST_CUSTOM_OUTPUTS = 5, // of BOX_WITH_NMS_LIMIT, with the count
};

struct custom_form {
    size_t image_count; // of the first inputs; if there are any, the last input is their layout
    bool gives_image;
    bool gives_count;          // after the outputs: how many of their rows are filled
    const int32_t *last_input; // if there is one more than the operation has
};

static void lower_custom_form(struct builder *builder, struct custom_form form) {
    const size_t layout = input_count(builder) - 1;
    size_t count = form.image_count == 0 ? input_count(builder) : layout;
    int32_t inputs[MOST_CUSTOM_INPUTS];
    for (size_t position = 0; position < count; position++) {
        const int32_t tensor = real_input(builder, position);
        inputs[position] =
            position < form.image_count ? to_channels_last(builder, tensor, layout) : tensor;
    }
    if (form.last_input != NULL) {
        inputs[count++] = *form.last_input;
    }
    const size_t result_count = output_count(builder);
    const size_t node_outputs = result_count + form.gives_count;
    int32_t outputs[MOST_CUSTOM_OUTPUTS] = {0};
    for (size_t position = 0; position < node_outputs; position++) {
        const bool is_integer =
            position == result_count || output_encoding(builder, position).type == TARSIA_INT32;
        outputs[position] = new_tensor(builder, is_integer ? INTEGER_ENCODING : FLOAT_ENCODING);
    }
    add_node(builder, operator_name(builder), (tarsia_id_list){inputs, count}, NULL,
             (tarsia_id_list){outputs, node_outputs});
    const int32_t rows = form.gives_count ? count_up(builder, outputs[result_count]) : TARSIA_NONE;
    for (size_t position = 0; position < result_count; position++) {
        int32_t result = outputs[position];
        if (form.gives_count) {
            result = apply(builder, "gather", LIST(result, rows));
        }
        set_output(builder, position,
                   form.gives_image ? from_channels_last(builder, result, layout) : result);
    }
}

void lower_custom(struct builder *builder) {
    lower_custom_form(builder, (struct custom_form){0});
}

void lower_regions(struct builder *builder) {
    lower_custom_form(builder, (struct custom_form){.image_count = 1, .gives_image = true});
}

// The bounds are Android's. Rounding to float16 bends a flat map more.
void lower_keypoints(struct builder *builder) {
    const bool is_half = type_element(input_type(builder, 0)) == TARSIA_FLOAT16;
    const int32_t flatness = real_constant(builder, is_half ? 1e-3F : 1e-5F);
    lower_custom_form(builder, (struct custom_form){.image_count = 1, .last_input = &flatness});
}

void lower_box_limit(struct builder *builder) {
    lower_custom_form(builder, (struct custom_form){.gives_count = true});
}

void lower_proposals(struct builder *builder) {
    lower_custom_form(builder, (struct custom_form){.image_count = 2, .gives_count = true});
}
