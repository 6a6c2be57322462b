// Reductions, softmax and normalisations: the kernels in which a team of items shares a sum.
#include <float.h>
#include <math.h>

#include "roots.h"
#include "walk.h"

enum {
    // A member with fewer vectors than this would spend its time on joining the team's parts.
    LEAST_VECTORS_EACH = 4,
    // Where adjacent items read adjacent results, four of them fill a 64-byte line.
    LEAST_ADJACENT_TEAMS = 4,
    // Each member of a row's team reads all the parts.
    LARGEST_ROW_TEAM = 32,
};

static const float least_l2_length = 1e-6F;

static int32_t team_size(int64_t vectors, int64_t largest) {
    int64_t team = 1;
    while (2 * team <= largest && 2 * team * LEAST_VECTORS_EACH <= vectors) {
        team *= 2;
    }
    return (int32_t)team;
}

// ---- Reductions ----

static const struct reducer {
    const char *operator_name;
    const char *combination; // of `a` and `b`
    float start;
    bool divides;
} reducers[] = {
    {"sum", "((a) + (b))", 0, false},
    {"mean", "((a) + (b))", 0, true},
    {"reduce_max", "fmax(a, b)", -FLT_MAX, false},
    {"reduce_min", "fmin(a, b)", FLT_MAX, false},
    {"average_pool_2d", "((a) + (b))", 0, true},
    {"max_pool_2d", "fmax(a, b)", -INFINITY, false},
};

static const struct reducer *reducer_of(const tarsia_backend_node *node) {
    const struct reducer *reducer = reducers;
    while (!is_operator(node, reducer->operator_name)) {
        reducer++;
    }
    return reducer;
}

static void add_reduction(struct recipe *recipe, const tarsia_backend_node *node, uint32_t axes) {
    const struct reducer *reducer = reducer_of(node);
    const tarsia_shape *input = input_shape(node, 0);
    const struct output_form *form = &recipe->form;
    const bool is_across = axis_from_end(input, 1) > 1 && (axes >> (input->rank - 1) & 1) == 0;
    // Vectors lie on the axes from this one on.
    int32_t inner = input->rank - is_across;
    while (!is_across && inner > 0 &&
           ((axes >> (inner - 1) & 1) != 0 || input->dimensions[inner - 1] == 1)) {
        inner--;
    }
    struct walk kept = {0};
    struct walk reduced = {0};
    for (int32_t axis = 0; axis < inner; axis++) {
        walk_add((axes >> axis & 1) != 0 ? &reduced : &kept, input->dimensions[axis],
                 shape_stride(input, axis));
    }
    const int32_t run = shape_product(input, inner, input->rank);
    const int32_t count = shape_elements(input) / (form->rows * form->columns);
    const int64_t terms = is_across ? count : count / run * divide_up(run, 4);
    const int64_t per_row = is_across ? divide_up(form->columns, 4) : form->columns;
    const int64_t adjacent = is_across ? least_of(per_row, LEAST_ADJACENT_TEAMS) : 1;
    const int32_t team = team_size(terms, recipe->target->group_size / adjacent);

    recipe->body = BODY_REDUCTION;
    recipe->form.is_whole &= is_across;
    recipe->items[0] = form->rows * per_row * team;
    define(recipe, "ACROSS", is_across);
    text_print(definitions_of(recipe), "#define COMBINE(a, b) %s\n", reducer->combination);
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(run));
    add_walk(recipe, "kept", &kept);
    add_walk(recipe, "reduced", &reduced);
    add_bounds(recipe, node);
    add_integer(recipe, "team", team);
    add_integer(recipe, "terms", terms);
    add_integer(recipe, "run", run);
    const bool from_infinity = integer_attribute(node, "from_infinity") != 0;
    add_real(recipe, "start", from_infinity ? reducer->start * INFINITY : reducer->start);
    add_real(recipe, "divisor", reducer->divides ? (float)count : 1);
}

void root_reduction(struct recipe *recipe, const tarsia_backend_node *node) {
    if (!holds_indices(&node->inputs[1])) {
        recipe->is_refused = true;
        return;
    }
    add_reduction(recipe, node, listed_axes(&node->inputs[1], input_shape(node, 0)->rank));
}

void root_global_pool(struct recipe *recipe, const tarsia_backend_node *node) {
    add_reduction(recipe, node, 1U << 1 | 1U << 2);
}

// ---- Rows ----

static void add_rows(struct recipe *recipe, const tarsia_backend_node *node, bool is_softmax) {
    const int32_t team = team_size(divide_up(recipe->form.columns, 4),
                                   least_of(recipe->target->group_size, LARGEST_ROW_TEAM));
    recipe->body = BODY_NORMALIZATION;
    recipe->items[0] = (int64_t)recipe->form.rows * team;
    define(recipe, "SOFTMAX", is_softmax);
    add_operand(recipe, "input", &node->inputs[0], access_of_runs(recipe->form.columns));
    add_integer(recipe, "team", team);
}

void root_softmax(struct recipe *recipe, const tarsia_backend_node *node) {
    const bool is_logarithm = is_operator(node, "log_softmax");
    add_rows(recipe, node, true);
    define(recipe, "LOGARITHM", is_logarithm);
    add_real(recipe, "beta", is_logarithm ? 1 : real_attribute(node, "beta"));
}

void root_normalization(struct recipe *recipe, const tarsia_backend_node *node) {
    const bool is_l2 = is_operator(node, "l2_normalization");
    add_rows(recipe, node, false);
    define(recipe, "CENTERS", integer_attribute(node, "centers") != 0);
    define(recipe, "UNIT_LENGTH", is_l2);
    add_column_values(recipe, "scales", is_l2 ? NULL : &node->inputs[1], 1);
    add_column_values(recipe, "shifts", is_l2 ? NULL : &node->inputs[2], 0);
    add_bounds(recipe, node);
    add_real(recipe, "epsilon", is_l2 ? least_l2_length : real_attribute(node, "epsilon"));
}
