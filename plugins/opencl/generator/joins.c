// Pads, concatenations and splits, which put a tensor together from pieces or take it apart.
#include "roots.h"

// Neighbouring axes with no padding count as one.
static void add_padded_axes(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    const tarsia_shape *output = output_shape(node);
    struct text *text = definitions_of(recipe);
    text_print(text, "#define EACH_AXIS(FOLLOW)");
    int count = 0;
    for (int32_t end = input->rank - 1; end > 0; count++) {
        int32_t begin = end - 1;
        while (begin > 0 &&
               shape_product(input, begin - 1, end) == shape_product(output, begin - 1, end)) {
            begin--;
        }
        text_print(text, " FOLLOW(%d)", count);
        add_integer(recipe, make_name("size_%d", count).text, shape_product(input, begin, end));
        add_integer(recipe, make_name("padded_%d", count).text, shape_product(output, begin, end));
        add_integer(recipe, make_name("before_%d", count).text,
                    index_at(&node->inputs[1], 2 * (size_t)begin));
        end = begin;
    }
    text_print(text, "\n");
}

void root_pad(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *input = input_shape(node, 0);
    if (!holds_indices(&node->inputs[1]) || input->rank == 0) {
        recipe->is_refused = true;
        return;
    }
    const bool mirrors = is_operator(node, "mirror_pad");
    const int32_t length = axis_from_end(input, 1);
    const int32_t before = index_at(&node->inputs[1], 2 * (size_t)(input->rank - 1));
    recipe->body = BODY_PAD;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "MIRRORS", mirrors);
    add_operand(recipe, "input", &node->inputs[0],
                before % 4 == 0 ? access_of_runs(length) : ACCESS_RAGGED);
    add_column_values(recipe, "filler", mirrors ? NULL : &node->inputs[2], 0);
    add_padded_axes(recipe, node);
    add_integer(recipe, "length", length);
    add_integer(recipe, "before_columns", before);
    add_integer(recipe, "repeats_edge", has_choice(node, "mode", "symmetric"));
}

// ---- Parts ----

// The joined tensor is a series of `blocks`, each with a piece of every part. Returns whether all
// the pieces are whole vectors.
static bool add_pieces(struct recipe *recipe, const tarsia_backend_operand *parts, size_t count,
                       int32_t blocks) {
    struct text *text = definitions_of(recipe);
    int64_t block_size = 0;
    bool are_whole = true;
    text_print(text, "#define EACH_PART(VISIT)");
    for (size_t part = 0; part < count; part++) {
        const int32_t size = shape_elements(&parts[part].tensor->shape) / blocks;
        text_print(text, " VISIT(%zu)", part);
        add_integer(recipe, make_name("size_%zu", part).text, size);
        block_size += size;
        are_whole &= size % 4 == 0;
    }
    text_print(text, "\n");
    add_integer(recipe, "block_size", block_size);
    return are_whole;
}

static int32_t blocks_before(const tarsia_shape *joined, int32_t axis) {
    return shape_product(joined, 0, axis < 0 ? axis + joined->rank : axis);
}

// `pack` is a concatenation along its output's new axis.
void root_concatenation(struct recipe *recipe, const tarsia_backend_node *node) {
    const int32_t blocks = blocks_before(output_shape(node), integer_attribute(node, "axis"));
    const bool are_whole = add_pieces(recipe, node->inputs, node->input_count, blocks);
    recipe->body = BODY_CONCATENATION;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "WHOLE", are_whole && recipe->form.is_whole);
    for (size_t part = 0; part < node->input_count; part++) {
        // A kernel that is not WHOLE reads single elements.
        add_operand(recipe, make_name("part_%zu", part).text, &node->inputs[part], ACCESS_WHOLE);
    }
}

void root_split(struct recipe *recipe, const tarsia_backend_node *node) {
    const bool is_even = is_operator(node, "split");
    const tarsia_backend_operand *input = &node->inputs[is_even ? 1 : 0];
    int32_t axis = integer_attribute(node, "axis");
    if (!is_operator(node, "unpack")) {
        const tarsia_backend_operand *stated = &node->inputs[is_even ? 0 : 2];
        if (!holds_indices(stated)) {
            recipe->is_refused = true;
            return;
        }
        axis = index_at(stated, 0);
    }
    const int32_t blocks = blocks_before(&input->tensor->shape, axis);
    const bool are_whole = add_pieces(recipe, node->outputs, node->output_count, blocks);
    recipe->body = BODY_SPLIT;
    recipe->form.is_whole = are_whole;
    recipe->items[0] = shape_elements(&input->tensor->shape) / (are_whole ? 4 : 1);
    define(recipe, "WHOLE", are_whole);
    add_operand(recipe, "input", input, are_whole ? ACCESS_WHOLE : ACCESS_SPLAT);
    add_integer(recipe, "blocks", blocks);
    for (size_t part = 0; part < node->output_count; part++) {
        add_output(recipe, make_name("part_%zu", part).text, &node->outputs[part]);
    }
}
