// Operators that move, join, cut and pad.
#include "formats/onnx/rows/rows.h"

static struct value *lower_transpose(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *permutation = integers_attribute(node, "perm");
    if (permutation == NULL) {
        struct value *rank = rank_of(input);
        permutation = minus(with_number(&operator_sub, rank, 1), counting(rank));
    }
    return transposed(input, permutation);
}

static struct value *lower_concat(struct onnx_node *node) {
    const struct values all = all_inputs(node);
    struct value **parts = (struct value **)all.items;
    size_t count = 0;
    // Exporters join in empty vectors whatever the rank of the others.
    for (size_t index = 0; index < all.count; index++) {
        const bool is_filler = parts[index]->rank == 1 && length_of(parts[index]) == 0;
        if (!is_filler || (count == 0 && index + 1 == all.count)) {
            parts[count++] = parts[index];
        }
    }
    return joined((struct values){parts, count}, integer_attribute(node, "axis", 0));
}

// Without sizes the parts are equal, but the last may be smaller.
static struct value *lower_split(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const int64_t axis = integer_attribute(node, "axis", 0);
    const int64_t count = (int64_t)node->output_count;
    struct value *sizes = integers_or_input(node, "split", 1);
    if (count == 0 || integer_attribute(node, "num_outputs", count) != count) {
        return INVALID(node, "expected an output for each part, found %zu", node->output_count);
    }
    if (sizes == NULL || length_of(sizes) == 0) {
        struct value *size =
            divided(plus(size_of(input, axis), integer(input, count - 1)), integer(input, count));
        sizes = LIST(filled(INTEGERS(input, count - 1), size), integer(input, -1));
    }
    struct value *first = emit_step(
        &(struct step_request){&operator_split_v, VALUES(input, sizes, integer(input, axis)),
                               .output_count = node->output_count});
    for (size_t index = 0; index < node->output_count; index++) {
        set_output(node, index, step_output(first, index));
    }
    return NULL;
}

static struct value *lower_slice(struct onnx_node *node) {
    struct value *begins = integers_or_input(node, "starts", 1);
    struct value *ends = integers_or_input(node, "ends", 2);
    struct value *axes = integers_or_input(node, "axes", 3);
    struct value *strides = input_at(node, 4);
    if (begins == NULL || ends == NULL) {
        return INVALID(node, "expected starts and ends, found none");
    }
    return sliced(input_at(node, 0), axes != NULL ? axes : counting(shape_of(begins)), begins, ends,
                  strides != NULL ? LIST(strides) : NULL);
}

// A table of narrow floats stays narrow.
static struct value *lower_gather(struct onnx_node *node) {
    struct value *table = exact_input(node, 0);
    const int64_t axis = integer_attribute(node, "axis", 0);
    table = table->is_constant ? table : input_at(node, 0);
    return gathered(table, from_start(input_at(node, 1), size_of(table, axis)), axis);
}

static struct value *lower_gather_elements(struct onnx_node *node) {
    return emit(&operator_gather_elements, all_inputs(node),
                SETTINGS({"axis", (double)integer_attribute(node, "axis", 0)}));
}

static struct value *lower_tile(struct onnx_node *node) {
    return emit(&operator_tile, all_inputs(node), NULL);
}

// ---- Pad ----

enum pad_mode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP,
};

static struct value *extend_axis(struct value *input, int64_t axis, enum pad_mode mode,
                                 struct value *before, struct value *after) {
    double amount = 1;
    if (value_number(plus(before, after), &amount) && amount == 0) {
        return input;
    }
    struct value *size = size_of(input, axis);
    struct value *last = with_number(&operator_sub, size, 1);
    struct value *places = minus(counting(plus(plus(size, before), after)), before);
    if (mode == PAD_EDGE) {
        places = binary(&operator_minimum, with_number(&operator_maximum, places, 0), last);
    } else if (mode == PAD_WRAP) {
        places = binary(&operator_floor_mod, places, size);
    } else {
        struct value *period = with_number(&operator_maximum, plus(last, last), 1);
        struct value *phase = binary(&operator_floor_mod, places, period);
        places = binary(&operator_minimum, phase, minus(period, phase));
    }
    return gathered(input, places, axis);
}

// Our own operator reflects once, which is all that exporters ask of a size that they do not know.
static bool reflects_once(struct value *input, struct value *before, struct value *after) {
    struct value *widest = binary(&operator_maximum, before, after);
    struct value *fits = binary(&operator_less, widest, shape_of(input));
    double all_fit = 1;
    value_number(reduced(&operator_reduce_all, fits, INTEGERS(input, 0), false), &all_fit);
    return all_fit != 0;
}

static struct value *extended(struct onnx_node *node, struct value *input, enum pad_mode mode,
                              struct value *before, struct value *after) {
    if (mode == PAD_REFLECT && reflects_once(input, before, after) &&
        (before->is_constant || !input->has_shape)) {
        struct value *amounts = emit(&operator_pack, VALUES(before, after), SETTINGS({"axis", 1}));
        return binary(&operator_mirror_pad, input, with_rank(amounts, 2));
    }
    const int32_t rank = required_rank(node, input);
    for (int32_t axis = 0; axis < rank; axis++) {
        input = extend_axis(input, axis, mode, part_of(before, 0, axis, axis + 1),
                            part_of(after, 0, axis, axis + 1));
    }
    return input;
}

// A negative amount cuts.
static struct value *cropped(struct value *input, struct value *before, struct value *after) {
    struct value *begins = with_number(&operator_maximum, unary(&operator_neg, before), 0);
    struct value *cut_off = with_number(&operator_minimum, after, 0);
    double total = 1;
    if (value_number(reduced(&operator_sum, minus(begins, cut_off), INTEGERS(input, 0), false),
                     &total) &&
        total == 0) {
        return input;
    }
    return sliced(input, counting(rank_of(input)), begins, plus(shape_of(input), cut_off), NULL);
}

// One side's cut may reach into the other side's padding.
static struct value *padded_or_cropped(struct value *input, struct value *before,
                                       struct value *after, struct value *filler) {
    struct value *grown = padded(input, with_number(&operator_maximum, before, 0),
                                 with_number(&operator_maximum, after, 0), filler);
    return cropped(grown, before, after);
}

static struct value *lower_pad(struct onnx_node *node) {
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    const enum pad_mode mode = (enum pad_mode)choice_attribute(node, "mode", modes);
    struct value *input = input_at(node, 0);
    struct value *amounts = integers_or_input(node, "pads", 1);
    struct value *filler = has_attribute(node, "value")
                               ? number_like(input, real_attribute(node, "value", 0))
                               : input_at(node, 2);
    if (amounts == NULL) {
        return INVALID(node, "expected pads, found none");
    }
    amounts = reshaped(amounts, INTEGERS(input, 2, -1));
    struct value *sides[2];
    for (int64_t side = 0; side < 2; side++) {
        sides[side] = gathered(amounts, integer(input, side), 0);
        if (input_at(node, 3) != NULL) {
            sides[side] = placed(for_each_axis(input, 0), input_at(node, 3), sides[side]);
        }
    }
    if (mode == PAD_CONSTANT) {
        return padded_or_cropped(input, sides[0], sides[1],
                                 filler != NULL && length_of(filler) != 0 ? filler : NULL);
    }
    return extended(node, cropped(input, sides[0], sides[1]), mode,
                    with_number(&operator_maximum, sides[0], 0),
                    with_number(&operator_maximum, sides[1], 0));
}

// An odd difference is cut off or added at the end.
static struct value *lower_center_crop_pad(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    struct value *axes = integers_attribute(node, "axes");
    struct value *sizes = LIST(input_at(node, 1));
    struct value *growth =
        minus(axes != NULL ? placed(shape_of(input), axes, sizes) : sizes, shape_of(input));
    struct value *before = with_number(&operator_div, growth, 2);
    return padded_or_cropped(input, before, minus(growth, before), NULL);
}

// ---- Blocks of pixels ----

// Our operators have the block's place before the channel. "CRD" has it after.
static struct value *swap_channel_factors(struct value *pixels, int64_t first, int64_t second) {
    struct value *factors =
        reshaped(pixels, LIST(sizes_of(pixels, 0, 3), INTEGERS(pixels, first, second)));
    return with_rank(reshaped(moved_axis(factors, -1, -2), shape_of(pixels)), 4);
}

static struct value *lower_blocks(struct onnx_node *node) {
    static const char *const modes[] = {"DCR", "CRD", NULL};
    const bool swaps = choice_attribute(node, "mode", modes) != 0;
    const bool spreads = node->row->descriptor == &operator_depth_to_space;
    const int64_t size = clamp_int(integer_attribute(node, "blocksize", 0), 0, INT32_MAX);
    struct value *pixels = transposed(input_at(node, 0), INTEGERS(node->near, 0, 2, 3, 1));
    pixels = swaps && spreads ? swap_channel_factors(pixels, -1, size * size) : pixels;
    pixels = emit(node->row->descriptor, VALUES(pixels), SETTINGS({"block_size", (double)size}));
    return channels_first(swaps && !spreads ? swap_channel_factors(pixels, size * size, -1)
                                            : pixels);
}

const struct onnx_row onnx_moving_rows[] = {
    ROW("CenterCropPad", lower_center_crop_pad, 2, 2),
    ROW("Concat", lower_concat, 1, MANY_INPUTS),
    OPERATOR_ROW("DepthToSpace", lower_blocks, 1, 1, depth_to_space),
    ROW("Gather", lower_gather, 2, 2),
    ROW("GatherElements", lower_gather_elements, 2, 2),
    ROW("Pad", lower_pad, 1, 4),
    ROW("Slice", lower_slice, 1, 5),
    OPERATOR_ROW("SpaceToDepth", lower_blocks, 1, 1, space_to_depth),
    ROW("Split", lower_split, 1, 2),
    ROW("Tile", lower_tile, 2, 2),
    ROW("Transpose", lower_transpose, 1, 1),
    END_OF_ROWS,
};
