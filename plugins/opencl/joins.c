// Pads and concatenations, whose outputs are put together from several sources.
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

// `pack` is a concatenation along its output's new axis.
void root_concatenation(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *output = output_shape(node);
    const int32_t axis = integer_attribute(node, "axis");
    const int32_t blocks = shape_product(output, 0, axis < 0 ? axis + output->rank : axis);
    bool is_whole = recipe->form.is_whole;
    for (size_t part = 0; part < node->input_count; part++) {
        const struct name name = make_name("part_%zu", part);
        const int32_t size = shape_elements(input_shape(node, part)) / blocks;
        is_whole &= size % 4 == 0;
        // A kernel that is not WHOLE reads single elements.
        add_operand(recipe, name.text, &node->inputs[part], ACCESS_WHOLE);
        add_integer(recipe, make_name("size_%zu", part).text, size);
    }
    struct text *text = definitions_of(recipe);
    text_print(text, "#define EACH_PART(FIND)");
    for (size_t part = 0; part < node->input_count; part++) {
        text_print(text, " FIND(%zu)", part);
    }
    text_print(text, "\n");
    recipe->body = BODY_CONCATENATION;
    cover_rows(recipe, recipe->form.rows);
    define(recipe, "WHOLE", is_whole);
    add_integer(recipe, "block_size", shape_elements(output) / blocks);
}
