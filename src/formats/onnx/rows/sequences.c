// Sequences of tensors, which exist only while the model is read.
//
// A sequence is the output of a step that cannot be run, whose inputs are its elements. The rows
// here look through that step, so it is dropped unless something else needs the sequence itself. It
// is then listed as any unsupported node is.
#include <inttypes.h>

#include "formats/onnx/importer.h"
#include "formats/onnx/rows/rows.h"

// The step's reason also tells its kind. The second has the operands of enum split_operand, and
// stands for equal parts of an axis whose size is not known yet.
static const char list_kind[] = "expected a sequence that is only taken apart at known positions, "
                                "found one that a run would have to hold";
static const char split_kind[] = "expected a sequence of a known length, found one that depends on "
                                 "an input's shape";

enum split_operand {
    SPLIT_INPUT,
    SPLIT_AXIS,
    SPLIT_SIZE, // left out if the parts lose the axis
};

static struct value *give_sequence(struct onnx_node *node, const char *kind, struct values inputs) {
    const char *name = text_of(node->sketch, node->operator_name);
    struct step *step = add_opaque_step(node->sketch, NULL, inputs, 1);
    if (step != NULL) {
        step->operator_name = name;
        step->unsupported = kind;
        // Otherwise a node that is refused would pass it on as its own result.
        step->outputs.items[0]->is_doubtful = false;
        set_exact_output(node, 0, step->outputs.items[0]);
    }
    return NULL;
}

// The inputs of the step behind input 0 if it is of this kind, and otherwise NULL.
static const struct values *operands_of(struct onnx_node *node, const char *kind) {
    const struct step *step = exact_input(node, 0)->step;
    return step != NULL && step->unsupported == kind ? &step->inputs : NULL;
}

static struct values elements_of(struct onnx_node *node) {
    const struct values *elements = operands_of(node, list_kind);
    if (elements == NULL) {
        REFUSE(node, "expected a sequence whose length is known when the model is opened, found "
                     "another");
    }
    return elements != NULL ? *elements : (struct values){0};
}

// A position below `end`, which is the last one if it is left out. False after a failure.
static bool read_position(struct onnx_node *node, size_t input, size_t length, size_t end,
                          size_t *position) {
    int64_t number = (int64_t)end - 1;
    size_t count = 1;
    if (exact_input(node, input) != NULL &&
        (!value_integers(exact_input(node, input), 1, &number, &count) || count != 1)) {
        REFUSE(node, "expected a position that is known when the model is opened, found another");
    }
    if (number < -(int64_t)length || number >= (int64_t)end) {
        REFUSE(node, "expected a position in a sequence of %zu, found %" PRId64, length, number);
    }
    *position = (size_t)number + (number < 0 ? length : 0);
    return node->sketch->status == TARSIA_OK;
}

// ---- Splitting ----

static struct value *part_size(struct values split) {
    return split.items[SPLIT_SIZE] != NULL ? split.items[SPLIT_SIZE]
                                           : INTEGERS(split.items[SPLIT_INPUT], 1);
}

static int64_t split_axis(struct values split) {
    int64_t axis = 0;
    size_t count = 0;
    value_integers(split.items[SPLIT_AXIS], 1, &axis, &count);
    return axis;
}

// A scalar.
static struct value *part_count(struct values split) {
    struct value *size = size_of(split.items[SPLIT_INPUT], split_axis(split));
    struct value *below = binary(&operator_floor_div, unary(&operator_neg, size), part_size(split));
    return squeezed(unary(&operator_neg, below), INTEGERS(size, 0));
}

// The position is a scalar that is not negative.
static struct value *part_at(struct values split, struct value *position) {
    struct value *input = split.items[SPLIT_INPUT];
    if (split.items[SPLIT_SIZE] == NULL) {
        return gathered(input, position, split_axis(split));
    }
    struct value *begin = times(part_size(split), position);
    return sliced(input, split.items[SPLIT_AXIS], begin, plus(begin, part_size(split)), NULL);
}

static struct value *split_by_sizes(struct onnx_node *node, struct value *axis) {
    struct value *sizes = exact_input(node, 1);
    const size_t count = tarsia_shape_elements(&sizes->tensor.shape);
    if (!sizes->has_shape || count == 0) {
        return REFUSE(node, "expected a known number of sizes, found one that depends on data");
    }
    const struct value *first = emit_step(&(struct step_request){
        &operator_split_v, VALUES(exact_input(node, 0), sizes, axis), .output_count = count});
    return first->step != NULL ? give_sequence(node, list_kind, first->step->outputs) : NULL;
}

static struct value *lower_split(struct onnx_node *node) {
    struct value *input = exact_input(node, 0);
    struct value *size = exact_input(node, 1);
    struct value *axis = INTEGERS(input, integer_attribute(node, "axis", 0));
    const bool keeps_axis = integer_attribute(node, "keepdims", 1) != 0;
    if (size != NULL && required_rank(node, size) != 0) {
        return split_by_sizes(node, axis);
    }
    double number = 0;
    if (value_number(size, &number) && number < 1) {
        return INVALID(node, "expected a positive size, found %g", number);
    }
    size = size == NULL && keeps_axis ? integer(input, 1) : size;
    const struct values split = VALUES(input, axis, size != NULL ? LIST(size) : NULL);
    if (!value_number(part_count(split), &number)) {
        return give_sequence(node, split_kind, split);
    }
    const size_t count = (size_t)number;
    struct value **parts = sketch_allocate(node->sketch, count, sizeof(struct value *));
    for (size_t index = 0; node->sketch->status == TARSIA_OK && index < count; index++) {
        parts[index] = part_at(split, integer(input, (int64_t)index));
    }
    return give_sequence(node, list_kind, (struct values){parts, count});
}

// ---- Making and changing ----

static struct value *lower_construct(struct onnx_node *node) {
    accept_attribute(node, "dtype");
    all_inputs(node); // checks that none is left out
    return give_sequence(node, list_kind, (struct values){node->inputs, node->input_count});
}

enum {
    INSERTS = 1
};

static struct value *lower_change(struct onnx_node *node) {
    const struct values old = elements_of(node);
    const size_t added = node->row->variant == INSERTS;
    struct value **items = sketch_allocate(node->sketch, old.count + 1, sizeof(struct value *));
    size_t position = 0;
    if (!read_position(node, 1 + added, old.count, old.count + added, &position)) {
        return NULL;
    }
    size_t count = 0;
    for (size_t index = 0; index <= old.count; index++) {
        if (index == position && added != 0) {
            items[count++] = exact_input(node, 1);
        }
        if (index < old.count && (index != position || added != 0)) {
            items[count++] = old.items[index];
        }
    }
    return give_sequence(node, list_kind, (struct values){items, count});
}

// ---- Reading ----

static struct value *lower_at(struct onnx_node *node) {
    const struct values *split = operands_of(node, split_kind);
    if (split != NULL) {
        // Looking the position up checks it.
        struct value *count = part_count(*split);
        struct value *position = gathered(counting(count), from_start(input_at(node, 1), count), 0);
        set_exact_output(node, 0, part_at(*split, position));
        return NULL;
    }
    const struct values elements = elements_of(node);
    size_t position = 0;
    if (read_position(node, 1, elements.count, elements.count, &position) && elements.count != 0) {
        set_exact_output(node, 0, elements.items[position]);
    }
    return NULL;
}

static struct value *lower_length(struct onnx_node *node) {
    const struct values *split = operands_of(node, split_kind);
    return split != NULL ? part_count(*split)
                         : integer(node->near, (int64_t)elements_of(node).count);
}

static struct value *lower_concatenation(struct onnx_node *node) {
    const struct values elements = elements_of(node);
    const int64_t axis = integer_attribute(node, "axis", 0);
    if (elements.count == 0) {
        return REFUSE(node, "expected a sequence with elements, found an empty one");
    }
    set_exact_output(
        node, 0,
        integer_attribute(node, "new_axis", 0) == 0
            ? joined(elements, axis)
            : with_rank(emit(&operator_pack, elements, SETTINGS({"axis", (double)axis})),
                        rank_sum(elements.items[0]->rank, 1)));
    return NULL;
}

const struct onnx_row onnx_sequences_rows[] = {
    ROW("ConcatFromSequence", lower_concatenation, 1, 1),
    ROW("SequenceAt", lower_at, 2, 2),
    ROW("SequenceConstruct", lower_construct, 1, MANY_INPUTS),
    ROW("SequenceEmpty", lower_construct, 0, 0),
    ROW("SequenceErase", lower_change, 1, 2),
    VARIANT_ROW("SequenceInsert", lower_change, 2, 3, INSERTS),
    ROW("SequenceLength", lower_length, 1, 1),
    ROW("SplitToSequence", lower_split, 1, 2),
    END_OF_ROWS,
};
