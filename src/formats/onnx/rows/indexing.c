// Operators that pick or place elements by coordinates, by conditions or by order.
#include <inttypes.h>

#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

// ---- Scattering ----

// All but the last are those of scatter_elements.
enum merge {
    MERGE_NONE,
    MERGE_ADD,
    MERGE_MULTIPLY,
    MERGE_MAXIMUM,
    MERGE_MINIMUM,
    MERGE_MEAN,
};

static enum merge merge_of(struct onnx_node *node) {
    static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    return (enum merge)choice_attribute(node, "reduction", reductions);
}

static struct value *merged(enum merge merge, struct values operands, int64_t axis) {
    return emit(&operator_scatter_elements, operands,
                SETTINGS({"axis", (double)axis}, {"reduction", merge}));
}

// A mean's sum is taken in the widest type. Integers are rounded down.
static struct value *scattered(enum merge merge, struct value *data, struct value *indices,
                               struct value *updates, int64_t axis) {
    if (merge != MERGE_MEAN) {
        return merged(merge, VALUES(data, indices, updates), axis);
    }
    const tarsia_type type = data->tensor.type;
    const bool is_real = is_among(type, NUMBERS_FLOAT);
    const tarsia_type wide =
        is_real ? TARSIA_FLOAT64 : (is_among(type, NUMBERS_INTEGER) ? TARSIA_INT64 : type);
    struct value *sums =
        merged(MERGE_ADD, VALUES(cast(data, wide), indices, cast(updates, wide)), axis);
    struct value *one = number_like(sums, 1);
    struct value *counts =
        merged(MERGE_ADD,
               VALUES(filled(shape_of(data), one), indices, filled(shape_of(updates), one)), axis);
    return cast(binary(is_real ? &operator_div : &operator_floor_div, sums, counts), type);
}

static struct value *lower_scatter_elements(struct onnx_node *node) {
    return scattered(merge_of(node), input_at(node, 0), input_at(node, 1), input_at(node, 2),
                     integer_attribute(node, "axis", 0));
}

// ---- Coordinates ----

// The sizes of the axes that coordinates index, from axis `first` on, and of the axes after those.
struct indexed_sizes {
    struct value *indexed;
    struct value *rest;
};

static struct indexed_sizes indexed_sizes_of(struct value *data, struct value *coordinates,
                                             int64_t first) {
    struct value *axes = INTEGERS(data, 0);
    struct value *begin = INTEGERS(data, first);
    struct value *end = plus(size_of(coordinates, -1), begin);
    return (struct indexed_sizes){
        sliced(shape_of(data), axes, begin, end, NULL),
        sliced(shape_of(data), axes, end, INTEGERS(data, INT64_MAX), NULL)};
}

static struct value *lower_gather_nd(struct onnx_node *node) {
    const int64_t batch_rank = integer_attribute(node, "batch_dims", 0);
    if (batch_rank < 0 || batch_rank >= TARSIA_MAX_RANK) {
        return INVALID(node, "expected batch_dims below the rank, found %" PRId64, batch_rank);
    }
    struct value *data = input_at(node, 0);
    struct value *given = cast(input_at(node, 1), TARSIA_INT64);
    const struct indexed_sizes sizes = indexed_sizes_of(data, given, batch_rank);
    struct value *coordinates = from_start(given, sizes.indexed);
    if (batch_rank == 0) {
        return with_rank(binary(&operator_gather_nd, data, coordinates),
                         rank_sum(rank_less(given->rank, 1), length_of(sizes.rest)));
    }
    // The batch axes become one, and a further coordinate.
    struct value *one = integer(data, 1);
    struct value *batches = product_of(sizes_of(given, 0, batch_rank));
    struct value *counts = LIST(batches, product_of(sizes_of(given, batch_rank, -1)));
    struct value *numbers =
        broadcast(reshaped(counting(batches), LIST(batches, one, one)), LIST(counts, one));
    coordinates =
        joined(VALUES(numbers, reshaped(coordinates, LIST(counts, size_of(given, -1)))), -1);
    data = reshaped(data, LIST(batches, sizes.indexed, sizes.rest));
    return reshaped(with_rank(binary(&operator_gather_nd, data, coordinates), UNKNOWN_RANK),
                    LIST(sizes_of(given, 0, -1), sizes.rest));
}

// The data is taken as rows, one for each value of the coordinates.
static struct value *lower_scatter_nd(struct onnx_node *node) {
    const enum merge merge = merge_of(node);
    struct value *data = input_at(node, 0);
    struct value *coordinates = input_at(node, 1);
    const struct indexed_sizes sizes = indexed_sizes_of(data, coordinates, 0);
    struct value *row_count = product_of(sizes.indexed);
    struct value *update_count = product_of(sizes_of(coordinates, 0, -1));
    struct value *width = product_of(sizes.rest);
    struct value *rows = reshaped(data, LIST(row_count, width));
    struct value *updates = reshaped(input_at(node, 2), LIST(update_count, width));
    // Looking the rows' numbers up checks each coordinate.
    struct value *numbers = counting(cast(row_count, TARSIA_INT32));
    struct value *targets = with_rank(binary(&operator_gather_nd, reshaped(numbers, sizes.indexed),
                                             from_start(coordinates, sizes.indexed)),
                                      UNKNOWN_RANK);
    targets = reshaped(targets, update_count);
    if (merge == MERGE_NONE) {
        struct value *sources = cast(plus(counting(update_count), row_count), TARSIA_INT32);
        rows = gathered(joined(VALUES(rows, updates), 0), placed(numbers, targets, sources), 0);
    } else {
        targets = broadcast(unsqueezed(targets, INTEGERS(data, 1)), shape_of(updates));
        rows = scattered(merge, rows, targets, updates, 0);
    }
    return reshaped(rows, shape_of(data));
}

static struct value *lower_one_hot(struct onnx_node *node) {
    struct value *indices = cast(input_at(node, 0), TARSIA_INT64);
    struct value *depth = LIST(input_at(node, 1));
    struct value *values = exact_input(node, 2);
    const struct step_request request = {
        &operator_one_hot,
        VALUES(node->opset < 11 ? indices : from_start(indices, depth), depth,
               gathered(values, integer(values, 1), 0), gathered(values, integer(values, 0), 0)),
        SETTINGS({"axis", (double)integer_attribute(node, "axis", -1)}),
        .outputs = &values->tensor};
    set_exact_output(node, 0, with_rank(emit_step(&request), rank_sum(indices->rank, 1)));
    return NULL;
}

static struct value *lower_reverse_sequence(struct onnx_node *node) {
    return emit(&operator_reverse_sequence, all_inputs(node),
                SETTINGS({"sequence_axis", (double)integer_attribute(node, "time_axis", 0)},
                         {"batch_axis", (double)integer_attribute(node, "batch_axis", 1)}));
}

// ---- Conditions ----

// A row of coordinates for each element that is not zero.
static struct value *places_set(struct value *input) {
    if (input->tensor.type != TARSIA_BOOL) {
        input = with_number(&operator_not_equal, input, 0);
    }
    return with_rank(emit_as(TARSIA_INT64, &operator_where, VALUES(input), NULL), 2);
}

static struct value *lower_non_zero(struct onnx_node *node) {
    return moved_axis(places_set(input_at(node, 0)), 0, 1);
}

// Without an axis, Compress and Unique take the elements as one vector.
static struct value *input_along_axis(struct onnx_node *node) {
    return has_attribute(node, "axis") ? input_at(node, 0) : flattened(input_at(node, 0));
}

static struct value *lower_compress(struct onnx_node *node) {
    return gathered(input_along_axis(node), flattened(places_set(flattened(input_at(node, 1)))),
                    integer_attribute(node, "axis", 0));
}

// ---- Order ----

// For an operator that gives values and indices.
static struct value *emit_with_indices(const struct operator_descriptor *descriptor,
                                       struct values inputs) {
    const tarsia_tensor outputs[] = {inputs.items[0]->tensor, {.type = TARSIA_INT64}};
    return emit_step(
        &(struct step_request){descriptor, inputs, .outputs = outputs, .output_count = 2});
}

// It is exact, and its own inverse.
static struct value *in_opposite_order(struct value *input) {
    return is_among(input->tensor.type, NUMBERS_FLOAT) ? unary(&operator_neg, input)
                                                       : complement(input);
}

static struct value *lower_top_k(struct onnx_node *node) {
    accept_attribute(node, "sorted"); // any order will do for a node that asks for none
    const int64_t axis = integer_attribute(node, "axis", -1);
    const bool takes_largest = integer_attribute(node, "largest", 1) != 0;
    struct value *rows = moved_axis(input_at(node, 0), axis, -1);
    struct value *count = has_attribute(node, "k") ? integer(rows, integer_attribute(node, "k", 0))
                                                   : input_at(node, 1);
    if (count == NULL) {
        return INVALID(node, "expected k, found none");
    }
    struct value *best = emit_with_indices(
        &operator_top_k, VALUES(takes_largest ? rows : in_opposite_order(rows), count));
    set_output(node, 1, moved_axis(step_output(best, 1), -1, axis));
    return moved_axis(takes_largest ? best : in_opposite_order(best), -1, axis);
}

// Each slice is labelled with its place in the result, from which all else follows.
static struct value *lower_unique(struct onnx_node *node) {
    const int64_t axis = integer_attribute(node, "axis", 0);
    struct value *input = input_along_axis(node);
    struct value *slices = moved_axis(input, axis, 0);
    struct value *count = size_of(slices, 0);
    struct value *rows = reshaped(slices, LIST(count, product_of(sizes_of(slices, 1, INT64_MAX))));
    struct value *labels =
        with_rank(emit_as(TARSIA_INT64, &operator_dense_rank, VALUES(rows), NULL), 1);
    if (integer_attribute(node, "sorted", 1) == 0) {
        labels = step_output(emit_with_indices(&operator_unique, VALUES(labels)), 1);
    }
    struct value *zero = integer(input, 0);
    struct value *one = integer(input, 1);
    struct value *distinct =
        reduced(&operator_reduce_max, LIST(zero, plus(labels, one)), LIST(zero), true);
    struct value *firsts =
        merged(MERGE_MINIMUM, VALUES(filled(distinct, count), labels, counting(count)), 0);
    set_output(node, 1, firsts);
    set_output(node, 2, labels);
    set_output(node, 3,
               merged(MERGE_ADD, VALUES(filled(distinct, zero), labels, filled(count, one)), 0));
    return gathered(input, firsts, axis);
}

const struct onnx_row onnx_indexing_rows[] = {
    ROW("Compress", lower_compress, 2, 2),
    ROW("GatherND", lower_gather_nd, 2, 2),
    ROW("NonZero", lower_non_zero, 1, 1),
    ROW("OneHot", lower_one_hot, 3, 3),
    ROW("ReverseSequence", lower_reverse_sequence, 2, 2),
    ROW("Scatter", lower_scatter_elements, 3, 3),
    ROW("ScatterElements", lower_scatter_elements, 3, 3),
    ROW("ScatterND", lower_scatter_nd, 3, 3),
    ROW("TopK", lower_top_k, 1, 2),
    ROW("Unique", lower_unique, 1, 1),
    END_OF_ROWS,
};
