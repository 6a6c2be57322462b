// Attention.
#include "roots.h"
#include "walk.h"

enum {
    QUERIES,
    KEYS,
    VALUES,
    BIASES,
    MASK,
    INPUTS,
};

enum {
    TEAM = 8,
    // An item's sums: up to eight vectors, as four rows of two or two rows of four.
    MOST_ROWS = 4,
    MOST_VECTORS = 4,
    MOST_SUMS = 8,
};

static const struct {
    const char *name;
    const char *layout; // the attribute
} roles[INPUTS] = {
    {"queries", "query_layout"},
    {"keys", "key_layout"},
    {"values", "value_layout"},
    {"biases", NULL},
    {"mask", NULL},
};

// Where an input has its tokens and its depth, as distances from the end.
struct layout {
    int32_t heads;
    int32_t tokens;
    int32_t depth;
};

static struct layout layout_of(const tarsia_backend_node *node, size_t input) {
    const char *attribute = roles[input].layout;
    if (attribute != NULL && has_choice(node, attribute, "thd")) {
        return (struct layout){.heads = 2, .tokens = 3, .depth = 1};
    }
    if (attribute != NULL && has_choice(node, attribute, "hdt")) {
        return (struct layout){.heads = 3, .tokens = 1, .depth = 2};
    }
    return (struct layout){.heads = 3, .tokens = 2, .depth = 1};
}

// Zero along an axis that is broadcast.
static int32_t step_from_end(const tarsia_shape *shape, int32_t distance) {
    return axis_from_end(shape, distance) == 1 ? 0 : shape_stride(shape, shape->rank - distance);
}

static void add_input(struct recipe *recipe, const tarsia_backend_node *node, size_t input) {
    const char *name = roles[input].name;
    const tarsia_shape *shape = input_shape(node, input);
    const tarsia_shape *output = output_shape(node);
    const struct layout layout = layout_of(node, input);
    const int32_t depth_step = step_from_end(shape, layout.depth);
    struct walk heads = {0};
    for (int32_t distance = output->rank; distance >= 3; distance--) {
        walk_add(&heads, axis_from_end(output, distance),
                 step_from_end(shape, distance == 3 ? layout.heads : distance));
    }
    if (layout.depth == 1) {
        add_operand(recipe, name, &node->inputs[input], access_of_runs(axis_from_end(shape, 1)));
        define(recipe, make_name("%s_depth_step", name).text, 1);
    } else {
        add_operand(recipe, name, &node->inputs[input], ACCESS_STRIDED);
        add_integer(recipe, make_name("%s_lane_step", name).text, depth_step);
        add_integer(recipe, make_name("%s_depth_step", name).text, depth_step);
    }
    add_walk(recipe, make_name("%s_head", name).text, &heads);
    add_integer(recipe, make_name("%s_token_step", name).text, step_from_end(shape, layout.tokens));
}

void root_attention(struct recipe *recipe, const tarsia_backend_node *node) {
    const tarsia_shape *keys = input_shape(node, KEYS);
    const int32_t query_count = axis_from_end(output_shape(node), 2);
    const int64_t team = least_of(TEAM, recipe->target->group_size);
    const int64_t vectors_each = divide_up(recipe->form.columns, 4 * team);
    const int32_t vectors = vectors_each <= 2 ? (int32_t)vectors_each : MOST_VECTORS;
    const int32_t rows = (int32_t)least_of(MOST_ROWS, MOST_SUMS / vectors);

    recipe->body = BODY_ATTENTION;
    recipe->items[0] = divide_up(query_count, rows) * team;
    recipe->items[1] = recipe->form.rows / query_count;
    recipe->items[2] = divide_up(vectors_each, vectors);
    define(recipe, "TEAM", (int32_t)team);
    define(recipe, "ROWS", rows);
    define(recipe, "VECTORS", vectors);
    define(recipe, "HAS_BIASES", node->inputs[BIASES].tensor != NULL);
    define(recipe, "HAS_MASK", node->inputs[MASK].tensor != NULL);
    define(recipe, "MASKS_TRUE", integer_attribute(node, "masks_true") != 0);
    define(recipe, "CLEARS_NAN", integer_attribute(node, "clears_nan") != 0);
    for (size_t input = 0; input < INPUTS; input++) {
        if (node->inputs[input].tensor != NULL) {
            add_input(recipe, node, input);
        }
    }
    add_integer(recipe, "query_count", query_count);
    add_integer(recipe, "key_count", axis_from_end(keys, layout_of(node, KEYS).tokens));
    add_integer(recipe, "depth", axis_from_end(keys, layout_of(node, KEYS).depth));
    add_real(recipe, "scale", real_attribute(node, "scale"));
    add_real(recipe, "filler", real_attribute(node, "filler"));
}
