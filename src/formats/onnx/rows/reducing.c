// Reductions, and the operators that work along one axis as a whole.
#include <math.h>

#include "formats/onnx/rows/rows.h"
#include "ops/numbers.h"

// ---- Reductions ----

enum reduction_form {
    PLAIN,
    ABSOLUTE_SUM,
    SQUARE_SUM,
    ROOT_SQUARE_SUM,
    LOG_SUM,
    LOG_SUM_EXP,
};

// An empty list stands for every axis, unless the node says that it stands for none.
static struct value *reduced_axes_of(struct onnx_node *node, struct value *input) {
    struct value *axes = integers_or_input(node, "axes", 1);
    axes = axes != NULL ? axes : integers(input, 0, NULL);
    if (integer_attribute(node, "noop_with_empty_axes", 0) != 0 || length_of(axes) > 0) {
        return axes;
    }
    struct value *is_empty = cast(with_number(&operator_equal, shape_of(axes), 0), TARSIA_INT64);
    return LIST(axes, counting(times(is_empty, rank_of(input))));
}

// The largest term is taken out first, unless it is infinite.
static struct value *log_sum_exp(struct value *input, struct value *axes, bool keeps_axes) {
    struct value *largest = reduced(&operator_reduce_max, input, axes, true);
    struct value *is_finite = with_number(&operator_less, unary(&operator_abs, largest), INFINITY);
    struct value *shift = chosen(is_finite, largest, number_like(input, 0));
    struct value *total =
        reduced(&operator_sum, unary(&operator_exp, minus(input, shift)), axes, true);
    struct value *result = plus(unary(&operator_log, total), shift);
    return keeps_axes ? result : squeezed(result, axes);
}

static struct value *lower_reduction(struct onnx_node *node) {
    const enum reduction_form form = (enum reduction_form)node->row->variant;
    const bool keeps_axes = integer_attribute(node, "keepdims", 1) != 0;
    struct value *terms = input_at(node, 0);
    struct value *axes = reduced_axes_of(node, terms);
    if (form == PLAIN) {
        return reduced(node->row->descriptor, terms, axes, keeps_axes);
    }
    const tarsia_type type = terms->tensor.type;
    if (form >= ROOT_SQUARE_SUM && !is_among(type, NUMBERS_FLOAT)) {
        terms = cast(terms, TARSIA_FLOAT64);
    }
    if (form == LOG_SUM_EXP) {
        return cast(log_sum_exp(terms, axes, keeps_axes), type);
    }
    if (form != LOG_SUM) {
        terms = form == ABSOLUTE_SUM ? unary(&operator_abs, terms) : times(terms, terms);
    }
    struct value *total = reduced(&operator_sum, terms, axes, keeps_axes);
    if (form >= ROOT_SQUARE_SUM) {
        total = unary(form == LOG_SUM ? &operator_log : &operator_sqrt, total);
    }
    return cast(total, type);
}

static struct value *place_of_extreme(const struct operator_descriptor *descriptor,
                                      struct value *input, int64_t axis) {
    return with_rank(emit_as(TARSIA_INT64, descriptor, VALUES(input, integer(input, axis)), NULL),
                     rank_less(input->rank, 1));
}

static struct value *lower_arg_extreme(struct onnx_node *node) {
    const int64_t axis = integer_attribute(node, "axis", 0);
    const bool takes_last = integer_attribute(node, "select_last_index", 0) != 0;
    struct value *input = input_at(node, 0);
    struct value *axes = INTEGERS(input, axis);
    struct value *places = place_of_extreme(
        node->row->descriptor, takes_last ? binary(&operator_reverse, input, axes) : input, axis);
    if (takes_last) {
        struct value *size = reshaped(size_of(input, axis), integers(input, 0, NULL));
        places = minus(with_number(&operator_sub, size, 1), places);
    }
    return integer_attribute(node, "keepdims", 1) != 0 ? unsqueezed(places, axes) : places;
}

// ---- Softmax and its kin ----

enum softmax_form {
    SOFTMAX,
    LOG_SOFTMAX,
    HARDMAX,
};

static struct value *normalize_rows(enum softmax_form form, struct value *rows) {
    if (form != HARDMAX) {
        return form == SOFTMAX ? softmax_of(rows) : log_softmax_of(rows);
    }
    struct value *places =
        unsqueezed(place_of_extreme(&operator_arg_max, rows, -1), INTEGERS(rows, -1));
    return cast(binary(&operator_equal, places, counting(size_of(rows, -1))), rows->tensor.type);
}

// Before opset 13 the axis and all those after it count as one.
static struct value *lower_softmax(struct onnx_node *node) {
    const enum softmax_form form = (enum softmax_form)node->row->variant;
    const int64_t axis = integer_attribute(node, "axis", node->opset < 13 ? 1 : -1);
    struct value *input = input_at(node, 0);
    struct value *moved = moved_axis(input, axis, -1);
    if (node->opset >= 13 || moved == input) {
        return moved_axis(normalize_rows(form, moved), -1, axis);
    }
    struct value *rows = reshaped(
        input, LIST(sizes_of(input, 0, axis), product_of(sizes_of(input, axis, INT64_MAX))));
    return reshaped(normalize_rows(form, rows), shape_of(input));
}

// Spelled out, as x - log(sum(exp(x))), a log-softmax would round small results to zero.
static struct value *lower_subtraction(struct onnx_node *node) {
    struct value *first = input_at(node, 0);
    struct value *second = input_at(node, 1);
    const struct step *logarithm = made_by(second, &operator_log);
    const struct step *sum =
        logarithm != NULL ? made_by(logarithm->inputs.items[0], &operator_sum) : NULL;
    const struct step *power = sum != NULL ? made_by(sum->inputs.items[0], &operator_exp) : NULL;
    int64_t axis = 0;
    size_t count = 0;
    if (power == NULL || power->inputs.items[0] != first ||
        ((const struct reduction_attributes *)sum->attributes)->keep_dimensions == 0 ||
        !value_integers(sum->inputs.items[1], 1, &axis, &count) || count != 1) {
        return minus(first, second);
    }
    return moved_axis(log_softmax_of(moved_axis(first, axis, -1)), -1, axis);
}

// ---- Running totals ----

// Those of integers wrap, so int64 serves for every type.
static struct value *lower_running_total(struct onnx_node *node) {
    struct value *input = input_at(node, 0);
    const tarsia_type type = input->tensor.type;
    struct cumsum_attributes attributes = {.function = node->row->variant};
    struct value *axis = input_at(node, 1);
    if (attributes.function == SCAN_LOG_SUM_EXP) {
        axis = integer(input, integer_attribute(node, "axis", 0));
    } else {
        attributes.exclusive = integer_attribute(node, "exclusive", 0) != 0;
        attributes.reverse = integer_attribute(node, "reverse", 0) != 0;
    }
    input = is_among(type, NUMBERS_FLOAT | TYPES_INDEX) ? input : cast(input, TARSIA_INT64);
    const struct step_request request = {attributes.function == SCAN_SUM ? &operator_cumsum
                                                                         : &operator_scan,
                                         VALUES(input, axis), .attributes = &attributes};
    return cast(emit_step(&request), type);
}

const struct onnx_row onnx_reducing_rows[] = {
    OPERATOR_ROW("ArgMax", lower_arg_extreme, 1, 1, arg_max),
    OPERATOR_ROW("ArgMin", lower_arg_extreme, 1, 1, arg_min),
    OPERATOR_ROW("ReduceMax", lower_reduction, 1, 2, reduce_max),
    OPERATOR_ROW("ReduceMean", lower_reduction, 1, 2, mean),
    OPERATOR_ROW("ReduceMin", lower_reduction, 1, 2, reduce_min),
    OPERATOR_ROW("ReduceProd", lower_reduction, 1, 2, reduce_prod),
    OPERATOR_ROW("ReduceSum", lower_reduction, 1, 2, sum),
    VARIANT_ROW("ReduceL1", lower_reduction, 1, 2, ABSOLUTE_SUM),
    VARIANT_ROW("ReduceL2", lower_reduction, 1, 2, ROOT_SQUARE_SUM),
    VARIANT_ROW("ReduceLogSum", lower_reduction, 1, 2, LOG_SUM),
    VARIANT_ROW("ReduceLogSumExp", lower_reduction, 1, 2, LOG_SUM_EXP),
    VARIANT_ROW("ReduceSumSquare", lower_reduction, 1, 2, SQUARE_SUM),
    VARIANT_ROW("Hardmax", lower_softmax, 1, 1, HARDMAX),
    VARIANT_ROW("LogSoftmax", lower_softmax, 1, 1, LOG_SOFTMAX),
    VARIANT_ROW("Softmax", lower_softmax, 1, 1, SOFTMAX),
    ROW("Sub", lower_subtraction, 2, 2),
    VARIANT_ROW("CumProd", lower_running_total, 2, 2, SCAN_PRODUCT),
    VARIANT_ROW("CumSum", lower_running_total, 2, 2, SCAN_SUM),
    VARIANT_ROW("LogCumSumExp", lower_running_total, 1, 1, SCAN_LOG_SUM_EXP),
    END_OF_ROWS,
};
