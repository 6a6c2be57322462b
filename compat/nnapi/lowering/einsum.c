// EINSUM_EX, as sums, transposes and one batch_matmul.
#include <ctype.h>
#include <string.h>

#include "lowering/families.h"
#include "lowering/operands.h"

enum {
    LONGEST_EQUATION = 63,
    MOST_TERMS = 2,
};

static const char ellipsis[] = "...";

// What an ellipsis stands for: the last of these, so that operands are aligned at the right.
static const char unnamed_labels[] = "76543210";

// A character for each axis. A product of two terms may have too many, which Tarsia then refuses.
struct labels {
    char text[MOST_TERMS * TARSIA_MAX_RANK + 1];
};

struct term {
    int32_t tensor;
    struct labels labels;
};

static int32_t count_of(const struct labels *labels) {
    return (int32_t)strlen(labels->text);
}

static bool has_label(const struct labels *labels, char label) {
    return strchr(labels->text, label) != NULL;
}

// Adds those that it lacks.
static struct labels united(struct labels labels, struct labels others) {
    for (const char *label = others.text; *label != '\0'; label++) {
        if (!has_label(&labels, *label)) {
            labels.text[count_of(&labels)] = *label;
        }
    }
    return labels;
}

// Keeps those that are in `others`, or those that are not.
static struct labels filtered(struct labels labels, struct labels others, bool are_shared) {
    struct labels kept = {0};
    for (const char *label = labels.text; *label != '\0'; label++) {
        if (has_label(&others, *label) == are_shared) {
            kept.text[count_of(&kept)] = *label;
        }
    }
    return kept;
}

// ---- The equation ----

static void append_label(struct builder *builder, struct labels *labels, char label) {
    if (require(builder, count_of(labels) < TARSIA_MAX_RANK && !has_label(labels, label),
                "at most 8 labels for a tensor, all different")) {
        labels->text[count_of(labels)] = label;
    }
}

static struct labels read_labels(struct builder *builder, const char *text, int32_t unnamed) {
    struct labels labels = {0};
    require(builder, unnamed >= 0, "an axis for each label");
    while (*text != '\0' && builder->status == TARSIA_OK) {
        if (strncmp(text, ellipsis, strlen(ellipsis)) == 0) {
            for (int32_t index = TARSIA_MAX_RANK - unnamed; index < TARSIA_MAX_RANK; index++) {
                append_label(builder, &labels, unnamed_labels[index]);
            }
            text += strlen(ellipsis);
        } else {
            require(builder, isalpha((unsigned char)*text) != 0, "letters as labels");
            append_label(builder, &labels, *text++);
        }
    }
    return labels;
}

// Ends `text` at the separator, and returns what follows that; an empty text if there is none.
static char *cut(struct builder *builder, char *text, const char *separator) {
    char *found = strstr(text, separator);
    if (found == NULL) {
        require(builder, false, "an equation with a term for each input, and an output");
        return text + strlen(text);
    }
    *found = '\0';
    return found + strlen(separator);
}

// Returns the output's labels.
static struct labels read_equation(struct builder *builder, struct term *terms, size_t count) {
    char text[LONGEST_EQUATION + 1] = {0};
    size_t length = 0;
    const void *bytes = parameter_bytes(builder, count, &length);
    if (bytes != NULL && require(builder, length <= LONGEST_EQUATION, "a shorter equation")) {
        memcpy(text, bytes, length);
    }
    const char *output = cut(builder, text, "->");
    const char *parts[MOST_TERMS] = {text, count == MOST_TERMS ? cut(builder, text, ",") : ""};
    int32_t most_unnamed = 0;
    for (size_t index = 0; index < count; index++) {
        int32_t unnamed = 0;
        if (strstr(parts[index], ellipsis) != NULL) {
            const int32_t named = (int32_t)(strlen(parts[index]) - strlen(ellipsis));
            unnamed = input_shape(builder, index).rank - named;
        }
        terms[index].tensor = input(builder, index);
        terms[index].labels = read_labels(builder, parts[index], unnamed);
        most_unnamed = unnamed > most_unnamed ? unnamed : most_unnamed;
    }
    return read_labels(builder, output, most_unnamed);
}

// ---- The graph ----

// Brings the axes of `order`, which the term has, to the front, and sums over the rest.
static int32_t arrange(struct builder *builder, struct term term, struct labels order) {
    const struct labels all = united(order, term.labels);
    int32_t axes[sizeof(all.text)] = {0};
    for (int32_t axis = 0; axis < count_of(&all); axis++) {
        axes[axis] = (int32_t)(strchr(term.labels.text, all.text[axis]) - term.labels.text);
    }
    int32_t tensor =
        transpose(builder, term.tensor, (tarsia_id_list){axes, (size_t)count_of(&all)});
    for (int32_t axis = count_of(&all) - 1; axis >= count_of(&order); axis--) {
        tensor = apply(builder, "sum", LIST(tensor, integer_constant(builder, axis)));
    }
    return tensor;
}

// Makes matrices of a tensor whose axes are those of the batch, of the rows, and of the columns.
static int32_t to_matrices(struct builder *builder, int32_t tensor, int32_t batch_axes,
                           int32_t row_axes) {
    const int32_t batch = sizes_from(builder, tensor, 0, batch_axes);
    const int32_t row_sizes = sizes_from(builder, tensor, batch_axes, row_axes);
    const int32_t rows =
        emit(builder, "reduce_prod", LIST(row_sizes, integer_constant(builder, 0)),
             ATTRIBUTES(integer_attribute("keep_dimensions", 1)), INTEGER_ENCODING);
    const int32_t columns = vector_constant(builder, LIST(-1));
    return apply(builder, "reshape",
                 LIST(tensor, concatenate(builder, LIST(batch, rows, columns), 0)));
}

static struct term contract(struct builder *builder, struct term left, struct term right,
                            struct labels output) {
    const struct labels shared = filtered(left.labels, right.labels, true);
    const struct labels batch = filtered(shared, output, true);
    const struct labels inner = filtered(shared, output, false);
    const struct labels rows = filtered(filtered(left.labels, shared, false), output, true);
    const struct labels columns = filtered(filtered(right.labels, shared, false), output, true);
    const int32_t batch_axes = count_of(&batch);

    const int32_t first = arrange(builder, left, united(united(batch, rows), inner));
    const int32_t second = arrange(builder, right, united(united(batch, inner), columns));
    const int32_t first_matrices = to_matrices(builder, first, batch_axes, count_of(&rows));
    const int32_t second_matrices = to_matrices(builder, second, batch_axes, count_of(&inner));
    const int32_t product = apply(builder, "batch_matmul", LIST(first_matrices, second_matrices));

    const int32_t batch_sizes = sizes_from(builder, product, 0, batch_axes);
    const int32_t row_sizes = sizes_from(builder, first, batch_axes, count_of(&rows));
    const int32_t column_sizes =
        sizes_from(builder, second, batch_axes + count_of(&inner), count_of(&columns));
    const int32_t shape = concatenate(builder, LIST(batch_sizes, row_sizes, column_sizes), 0);
    return (struct term){apply(builder, "reshape", LIST(product, shape)),
                         united(united(batch, rows), columns)};
}

void lower_einsum(struct builder *builder) {
    struct term terms[MOST_TERMS] = {0};
    const size_t count = input_count(builder) == MOST_TERMS + 1 ? MOST_TERMS : 1;
    const struct labels output = read_equation(builder, terms, count);
    const struct term all = count == 1 ? terms[0] : contract(builder, terms[0], terms[1], output);
    if (require(builder, strspn(output.text, all.labels.text) == strlen(output.text),
                "only the inputs' labels in the output")) {
        set_reduced_output(builder, arrange(builder, all, output));
    }
}
