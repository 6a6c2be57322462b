// Einsum, as transposes and batched products of the operands from left to right.
#include <string.h>

#include "formats/onnx/rows/rows.h"

// A label is a number: first the axes of an ellipsis, then the letters in the order of ASCII. That
// is the order of an output that the equation leaves out.
enum {
    LETTERS = 26,
    LABEL_COUNT = TARSIA_MAX_RANK + 2 * LETTERS,
};

typedef uint64_t label_set;

static const label_set ellipsis_labels = (1U << TARSIA_MAX_RANK) - 1;

// A value, and a label for each of its axes. Adding too many fails the sketch.
struct term {
    struct value *value;
    int32_t rank;
    uint8_t labels[TARSIA_MAX_RANK];
    label_set set;
    label_set needed_later; // of an operand: by those after it, or by the output
};

static label_set only(int label) {
    return (label_set)1 << label;
}

static void add_label(struct term *term, int label) {
    if (term->rank == TARSIA_MAX_RANK) {
        sketch_fail(term->value->sketch, TARSIA_UNSUPPORTED,
                    "expected terms of at most %d axes, found more", TARSIA_MAX_RANK);
        return;
    }
    term->labels[term->rank++] = (uint8_t)label;
    term->set |= only(label);
}

// Adds those of the source's labels that are in the set.
static void add_labels(struct term *term, const struct term *source, label_set set) {
    for (int32_t axis = 0; axis < source->rank; axis++) {
        if ((set & only(source->labels[axis])) != 0) {
            add_label(term, source->labels[axis]);
        }
    }
}

// The first axis with a label; the rank if there is none.
static int32_t axis_of(const struct term *term, int label) {
    int32_t axis = 0;
    while (axis < term->rank && term->labels[axis] != label) {
        axis++;
    }
    return axis;
}

// The axes that have the labels of `wanted`.
static struct value *axes_of(const struct term *term, const struct term *wanted) {
    int64_t axes[TARSIA_MAX_RANK];
    for (int32_t index = 0; index < wanted->rank; index++) {
        axes[index] = axis_of(term, wanted->labels[index]);
    }
    return integers(term->value, (size_t)wanted->rank, axes);
}

static struct term some_labels(const struct term *term, label_set set) {
    struct term some = {.value = term->value};
    add_labels(&some, term, set);
    return some;
}

// ---- The equation ----

// What is left of it.
struct equation {
    const unsigned char *next;
    const unsigned char *end;
};

// Passes over spaces, and then over the word if it comes next.
static bool take(struct equation *equation, const char *word) {
    while (equation->next < equation->end && *equation->next == ' ') {
        equation->next++;
    }
    const size_t length = strlen(word);
    const bool is_next = (size_t)(equation->end - equation->next) >= length &&
                         memcmp(equation->next, word, length) == 0;
    equation->next += is_next ? length : 0;
    return is_next;
}

// Gives whether an ellipsis ends them.
static bool take_letters(struct equation *equation, struct term *term) {
    while (!take(equation, "...")) {
        const int letter = equation->next < equation->end ? *equation->next : 0;
        const bool is_capital = letter >= 'A' && letter <= 'Z';
        if (!is_capital && (letter < 'a' || letter > 'z')) {
            return false;
        }
        add_label(term, TARSIA_MAX_RANK + (is_capital ? letter - 'A' : LETTERS + letter - 'a'));
        equation->next++;
    }
    return true;
}

// An operand's ellipsis has the axes that its letters leave, and the output's has all of those.
static struct term take_term(struct onnx_node *node, struct equation *equation,
                             struct value *operand, label_set seen) {
    struct term term = {.value = operand != NULL ? operand : node->near};
    struct term after = term;
    if (take_letters(equation, &term)) {
        if (take_letters(equation, &after)) {
            INVALID(node, "expected at most one ellipsis in a term, found more");
        }
        const int32_t count =
            operand != NULL ? required_rank(node, operand) - term.rank - after.rank : 0;
        for (int label = 0; label < TARSIA_MAX_RANK; label++) {
            if (operand != NULL ? label >= TARSIA_MAX_RANK - count : (seen & only(label)) != 0) {
                add_label(&term, label);
            }
        }
        add_labels(&term, &after, after.set);
    }
    if (operand != NULL && operand->rank != UNKNOWN_RANK && operand->rank != term.rank) {
        INVALID(node, "expected an operand of rank %d, found %d", (int)term.rank,
                (int)operand->rank);
    }
    return term;
}

// Reads a term for each operand, and gives the output's.
static struct term read_equation(struct onnx_node *node, struct values operands,
                                 struct term *terms) {
    const struct span text = text_attribute(node, "equation", 0);
    if (text.bytes == NULL) {
        return (struct term){.value = INVALID(node, "expected an equation, found none")};
    }
    struct equation equation = {text.bytes, text.bytes + text.size};
    label_set seen = 0;
    label_set repeated = 0;
    bool is_valid = true;
    for (size_t index = 0; index < operands.count; index++) {
        is_valid &= index == 0 || take(&equation, ",");
        terms[index] = take_term(node, &equation, operands.items[index], 0);
        for (int32_t axis = 0; axis < terms[index].rank; axis++) {
            repeated |= seen & only(terms[index].labels[axis]);
            seen |= only(terms[index].labels[axis]);
        }
    }
    struct term output = {.value = node->near};
    if (take(&equation, "->")) {
        output = take_term(node, &equation, NULL, seen);
    } else {
        for (int label = 0; label < LABEL_COUNT; label++) {
            if ((seen & (~repeated | ellipsis_labels) & only(label)) != 0) {
                add_label(&output, label);
            }
        }
    }
    for (int32_t axis = 0; axis < output.rank; axis++) {
        is_valid &= axis_of(&output, output.labels[axis]) == axis;
    }
    if (!is_valid || equation.next != equation.end || (output.set & ~seen) != 0) {
        INVALID(node,
                "expected a term for each of %zu operands, and an output with distinct letters of "
                "theirs, found another equation",
                operands.count);
    }
    return output;
}

// ---- Terms ----

// With two axes last, their diagonal is every (n + 1)th element.
static struct term diagonal_of(const struct term *term, int32_t first, int32_t second) {
    struct value *squares = moved_axis(moved_axis(term->value, second, -1), first, -2);
    struct value *size = size_of(squares, -1);
    struct value *rows = reshaped(squares, LIST(sizes_of(squares, 0, -2), times(size, size)));
    struct term result = {.value = sliced(rows, INTEGERS(rows, -1), INTEGERS(rows, 0),
                                          INTEGERS(rows, INT32_MAX),
                                          with_number(&operator_add, size, 1))};
    for (int32_t axis = 0; axis < term->rank; axis++) {
        if (axis != first && axis != second) {
            add_label(&result, term->labels[axis]);
        }
    }
    add_label(&result, term->labels[first]);
    return result;
}

// Leaves one axis for each label that is needed.
static struct term simplified(struct term term, label_set needed) {
    for (int32_t axis = 1; axis < term.rank; axis++) {
        const int32_t first = axis_of(&term, term.labels[axis]);
        if (first != axis) {
            term = diagonal_of(&term, first, axis);
            axis = 0;
        }
    }
    const struct term summed = some_labels(&term, ~needed);
    struct term kept = some_labels(&term, needed);
    if (summed.rank > 0) {
        kept.value = reduced(&operator_sum, term.value, axes_of(&term, &summed), false);
    }
    return kept;
}

static struct value *sizes_at(const struct term *term, const struct term *wanted) {
    return gathered(shape_of(term->value), axes_of(term, wanted), 0);
}

// The batch's axes stay apart, so that they broadcast.
static struct value *as_matrices(const struct term *term, const struct term *batch,
                                 const struct term *rows, const struct term *columns) {
    struct term order = *batch;
    add_labels(&order, rows, rows->set);
    add_labels(&order, columns, columns->set);
    struct value *arranged = transposed(term->value, axes_of(term, &order));
    if (rows->rank == 1 && columns->rank == 1) {
        return arranged;
    }
    return with_rank(
        reshaped(arranged, LIST(sizes_at(term, batch), product_of(sizes_at(term, rows)),
                                product_of(sizes_at(term, columns)))),
        batch->rank + 2);
}

// A summed axis of size 1 is repeated to suit the other term, which a product does not do.
static void stretch(struct term *term, const struct term *other, const struct term *summed) {
    struct value *sizes =
        binary(&operator_broadcast_args, sizes_at(term, summed), sizes_at(other, summed));
    term->value = with_rank(
        broadcast(term->value, placed(shape_of(term->value), axes_of(term, summed), sizes)),
        term->rank);
}

// Both are simplified, so a label that only one has is needed.
static struct term contracted(struct term left, struct term right, label_set needed) {
    const struct term batch = some_labels(&left, right.set & needed);
    const struct term summed = some_labels(&left, right.set & ~needed);
    const struct term rows = some_labels(&left, ~right.set);
    const struct term columns = some_labels(&right, ~left.set);
    if (summed.rank > 0) {
        stretch(&left, &right, &summed);
        stretch(&right, &left, &summed);
    }
    struct value *first = as_matrices(&left, &batch, &rows, &summed);
    struct value *second = as_matrices(&right, &batch, &summed, &columns);
    struct value *product = summed.rank > 0 ? matrix_product(first, second) : times(first, second);
    struct term result = batch;
    add_labels(&result, &rows, rows.set);
    add_labels(&result, &columns, columns.set);
    result.value = product;
    if (rows.rank != 1 || columns.rank != 1) {
        struct value *sizes =
            LIST(sizes_of(product, 0, -2), sizes_at(&left, &rows), sizes_at(&right, &columns));
        result.value = with_rank(reshaped(product, sizes), result.rank);
    }
    return result;
}

static struct value *lower_einsum(struct onnx_node *node) {
    const struct values operands = all_inputs(node);
    struct term *terms = sketch_allocate(node->sketch, operands.count, sizeof(*terms));
    if (terms == NULL) {
        return &node->sketch->failed;
    }
    const struct term output = read_equation(node, operands, terms);
    if (node->sketch->status != TARSIA_OK) {
        return &node->sketch->failed;
    }
    label_set needed = output.set;
    for (size_t index = operands.count; index > 0; index--) {
        terms[index - 1].needed_later = needed;
        needed |= terms[index - 1].set;
    }
    struct term result = simplified(terms[0], terms[0].needed_later);
    for (size_t index = 1; index < operands.count && node->sketch->status == TARSIA_OK; index++) {
        needed = terms[index].needed_later;
        result = contracted(result, simplified(terms[index], needed | result.set), needed);
    }
    return transposed(result.value, axes_of(&result, &output));
}

const struct onnx_row onnx_einsum_rows[] = {
    ROW("Einsum", lower_einsum, 1, MANY_INPUTS),
    END_OF_ROWS,
};
