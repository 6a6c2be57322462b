// Formulas that move elements.
#include <inttypes.h>

#include "formats/sketch/formulas.h"
#include "graph/shape.h"
#include "ops/attributes.h"

// A step that turns out to give its input's shape is left behind.
static struct value *unless_same(struct value *input, struct value *result) {
    const bool is_same = input->has_shape && result->has_shape &&
                         shape_equal(&input->tensor.shape, &result->tensor.shape);
    return is_same ? input : result;
}

// ---- Views ----

struct value *reshaped(struct value *input, struct value *sizes) {
    struct value *source = input;
    while (source->step != NULL && source->step->descriptor != NULL &&
           (source->step->descriptor->traits & OPERATOR_VIEW) != 0 && source->has_shape &&
           source->tensor.quantization.count == 0 &&
           source->step->inputs.items[0]->tensor.quantization.count == 0 &&
           source->step->inputs.items[0]->has_shape) {
        source = source->step->inputs.items[0];
    }
    struct value *result = with_rank(binary(&operator_reshape, source, sizes), length_of(sizes));
    return unless_same(input, unless_same(source, result));
}

struct value *flattened(struct value *input) {
    return input->rank == 1 ? input : reshaped(input, INTEGERS(input, -1));
}

struct value *along_axis(struct value *vector, struct value *like, int64_t axis) {
    return reshaped(vector,
                    placed(for_each_axis(like, 1), INTEGERS(like, axis), INTEGERS(like, -1)));
}

struct value *unsqueezed(struct value *input, struct value *axes) {
    const int32_t rank = rank_sum(input->rank, length_of(axes));
    if (length_of(axes) <= 1 && length_of(axes) != UNKNOWN_RANK) {
        return length_of(axes) == 0 ? input
                                    : with_rank(binary(&operator_expand_dims, input, axes), rank);
    }
    // Each axis that is kept takes the next of the input's sizes, which follow a 1.
    struct value *count = shape_of(axes);
    struct value *ones = filled(plus(count, rank_of(input)), integer(input, 1));
    struct value *is_kept = placed(ones, axes, filled(count, integer(input, 0)));
    struct value *places = times(binary(&operator_cumsum, is_kept, integer(input, 0)), is_kept);
    return reshaped(input, gathered(LIST(integer(input, 1), shape_of(input)), places, 0));
}

struct value *squeezed(struct value *input, struct value *axes) {
    const int32_t rank = rank_less(input->rank, length_of(axes));
    int64_t listed_axes[TARSIA_MAX_RANK];
    size_t count = 0;
    if (!value_integers(axes, TARSIA_MAX_RANK, listed_axes, &count)) {
        struct value *is_kept =
            placed(for_each_axis(input, 1), axes, filled(shape_of(axes), integer(input, 0)));
        struct value *places = with_rank(unary(&operator_where, is_kept), 2);
        return with_rank(reshaped(input, gathered(shape_of(input), flattened(places), 0)), rank);
    }
    struct squeeze_attributes attributes = {.axes.count = (int32_t)count};
    for (size_t index = 0; index < count; index++) {
        attributes.axes.values[index] =
            (int32_t)clamp_int(listed_axes[index], INT32_MIN, INT32_MAX);
    }
    const struct step_request request = {&operator_squeeze, VALUES(input),
                                         .attributes = &attributes};
    return count == 0 ? input : with_rank(emit_step(&request), rank);
}

// ---- Transposes ----

// False unless it is a constant that has each axis once.
static bool read_permutation(struct value *value, int64_t axes[TARSIA_MAX_RANK], size_t *count) {
    uint32_t seen = 0;
    if (!value_integers(value, TARSIA_MAX_RANK, axes, count)) {
        return false;
    }
    for (size_t index = 0; index < *count; index++) {
        seen |= axes[index] >= 0 && axes[index] < TARSIA_MAX_RANK ? 1U << axes[index] : 0;
    }
    return seen == (1U << *count) - 1;
}

struct value *transposed(struct value *input, struct value *permutation) {
    int64_t axes[TARSIA_MAX_RANK];
    int64_t earlier_axes[TARSIA_MAX_RANK];
    size_t count = 0;
    size_t earlier_count = 0;
    if (!read_permutation(permutation, axes, &count) || input->rank != (int32_t)count) {
        const int32_t rank = length_of(permutation);
        return with_rank(binary(&operator_transpose, input, permutation),
                         rank != UNKNOWN_RANK ? rank : input->rank);
    }
    const struct step *earlier = made_by(input, &operator_transpose);
    const bool joins = earlier != NULL &&
                       read_permutation(earlier->inputs.items[1], earlier_axes, &earlier_count) &&
                       earlier_count == count && earlier->inputs.items[0]->rank == input->rank;
    bool moves = false;
    for (size_t axis = 0; axis < count; axis++) {
        axes[axis] = joins ? earlier_axes[axes[axis]] : axes[axis];
        moves |= axes[axis] != (int64_t)axis;
    }
    struct value *source = joins ? earlier->inputs.items[0] : input;
    return moves ? binary(&operator_transpose, source, integers(input, count, axes)) : source;
}

// The place that each axis has among the others tells where it comes from.
struct value *moved_axis_by(struct value *input, struct value *from, struct value *to) {
    struct value *rank = rank_of(input);
    from = from_start(from, rank);
    to = from_start(to, rank);
    struct value *axes = counting(rank);
    struct value *places = minus(axes, cast(binary(&operator_greater, axes, to), TARSIA_INT64));
    struct value *sources =
        plus(places, cast(binary(&operator_greater_equal, places, from), TARSIA_INT64));
    return transposed(input, chosen(binary(&operator_equal, axes, to), from, sources));
}

struct value *moved_axis(struct value *input, int64_t from, int64_t to) {
    const int64_t rank = input->rank;
    if (rank == UNKNOWN_RANK) {
        return from == to ? input : moved_axis_by(input, integer(input, from), integer(input, to));
    }
    if (min_int(from, to) < -rank || max_int(from, to) >= rank) {
        return sketch_fail(input->sketch, TARSIA_INVALID_MODEL,
                           "expected an axis of a tensor of rank %d, found %" PRId64, (int)rank,
                           from < -rank || from >= rank ? from : to);
    }
    from = (from + rank) % rank;
    to = (to + rank) % rank;
    int64_t axes[TARSIA_MAX_RANK];
    for (int64_t axis = 0; axis < rank; axis++) {
        const int64_t place = axis - (axis > to);
        axes[axis] = axis == to ? from : place + (place >= from);
    }
    return transposed(input, integers(input, (size_t)rank, axes));
}

struct value *channels_last(struct value *input) {
    return moved_axis(input, 1, -1);
}

struct value *channels_first(struct value *input) {
    return moved_axis(input, -1, 1);
}

// ---- Growing ----

struct value *broadcast(struct value *input, struct value *sizes) {
    return unless_same(input,
                       with_rank(binary(&operator_broadcast_to, input, sizes), length_of(sizes)));
}

struct value *filled(struct value *sizes, struct value *scalar) {
    const struct step_request request = {&operator_fill, VALUES(sizes, scalar),
                                         .outputs = &scalar->tensor};
    return with_rank(emit_step(&request), length_of(sizes));
}

struct value *joined(struct values parts, int64_t axis) {
    if (parts.count == 1) {
        return parts.items[0];
    }
    int32_t rank = UNKNOWN_RANK;
    for (size_t index = 0; index < parts.count; index++) {
        rank = (int32_t)max_int(rank, parts.items[index] != NULL ? parts.items[index]->rank : 0);
    }
    return with_rank(emit(&operator_concatenation, parts, SETTINGS({"axis", (double)axis})),
                     rank == 0 ? 1 : rank);
}

struct value *listed(struct values parts) {
    struct sketch *sketch = parts.items[0]->sketch;
    struct value **vectors = sketch_allocate(sketch, parts.count, sizeof(struct value *));
    if (vectors == NULL) {
        return &sketch->failed;
    }
    for (size_t index = 0; index < parts.count; index++) {
        vectors[index] = flattened(cast(parts.items[index], TARSIA_INT64));
    }
    return joined((struct values){vectors, parts.count}, 0);
}

static bool is_all_zero(struct value *value) {
    const unsigned char *bytes = value_data(value);
    bool is_zero = bytes != NULL;
    for (size_t index = 0; is_zero && index < value->tensor.data_bytes; index++) {
        is_zero = bytes[index] == 0;
    }
    return is_zero;
}

struct value *padded(struct value *input, struct value *before, struct value *after,
                     struct value *filler) {
    struct value *amounts =
        with_rank(emit(&operator_pack, VALUES(before, after), SETTINGS({"axis", 1})), 2);
    if (is_all_zero(amounts)) {
        return input;
    }
    // Only a pad with no value is folded into a convolution.
    const bool has_filler = filler != NULL && !is_all_zero(filler);
    return emit(&operator_pad, has_filler ? VALUES(input, amounts, filler) : VALUES(input, amounts),
                NULL);
}

// ---- Selecting ----

struct value *sliced(struct value *input, struct value *axes, struct value *begins,
                     struct value *ends, struct value *strides) {
    struct value *ones = for_each_axis(input, 1);
    struct value *result = emit(&operator_strided_slice,
                                VALUES(input, placed(for_each_axis(input, 0), axes, begins),
                                       placed(for_each_axis(input, INT32_MAX), axes, ends),
                                       strides != NULL ? placed(ones, axes, strides) : ones),
                                NULL);
    return strides == NULL ? unless_same(input, result) : result;
}

struct value *part_of(struct value *input, int64_t axis, int64_t begin, int64_t end) {
    return sliced(input, INTEGERS(input, axis), INTEGERS(input, begin), INTEGERS(input, end), NULL);
}

struct value *gathered(struct value *input, struct value *indices, int64_t axis) {
    return with_rank(
        emit(&operator_gather, VALUES(input, indices), SETTINGS({"axis", (double)axis})),
        rank_less(rank_sum(input->rank, indices->rank), 1));
}
