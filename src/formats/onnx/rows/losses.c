// The losses of classification. Classes lie on axis 1.
#include "formats/onnx/rows/rows.h"

enum loss_reduction {
    LOSS_MEAN,
    LOSS_SUM,
    LOSS_NONE,
};

static struct value *total_of(struct value *terms) {
    return reduced(&operator_sum, flattened(terms), INTEGERS(terms, 0), false);
}

// An ignored label need not be a class, and its score need not be finite.
static struct value *loss_of(struct onnx_node *node, struct value *logarithms) {
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    const enum loss_reduction reduction =
        (enum loss_reduction)choice_attribute(node, "reduction", reductions);
    struct value *labels = cast(input_at(node, 1), TARSIA_INT64);
    struct value *ignored = integer(labels, integer_attribute(node, "ignore_index", INT64_MIN));
    struct value *counts = binary(&operator_not_equal, labels, ignored);
    labels = chosen(counts, labels, integer(labels, 0));

    struct value *weights = cast(counts, logarithms->tensor.type);
    if (input_at(node, 2) != NULL) {
        weights = times(weights, gathered(input_at(node, 2), labels, 0));
    }
    struct value *class_axis = INTEGERS(labels, 1);
    struct value *picked =
        emit(&operator_gather_elements, VALUES(logarithms, unsqueezed(labels, class_axis)),
             SETTINGS({"axis", 1}));
    struct value *losses =
        chosen(counts, times(unary(&operator_neg, squeezed(picked, class_axis)), weights),
               number_like(logarithms, 0));
    if (reduction == LOSS_NONE) {
        return losses;
    }
    return reduction == LOSS_SUM ? total_of(losses) : divided(total_of(losses), total_of(weights));
}

static struct value *lower_likelihood(struct onnx_node *node) {
    return loss_of(node, input_at(node, 0));
}

static struct value *lower_cross_entropy(struct onnx_node *node) {
    struct value *logarithms = channels_first(log_softmax_of(channels_last(input_at(node, 0))));
    set_output(node, 1, logarithms);
    return loss_of(node, logarithms);
}

const struct onnx_row onnx_losses_rows[] = {
    ROW("NegativeLogLikelihoodLoss", lower_likelihood, 2, 3),
    ROW("SoftmaxCrossEntropyLoss", lower_cross_entropy, 2, 3),
    END_OF_ROWS,
};
