#include "store.h"

#include "walk.h"

// Each is an expression of the float4 values `a` and `b`, and treats NaN as the reference does.
static const struct formula {
    const char *operator_name;
    const char *expression;
    const char *flag; // if not NULL, the attribute that must be set
} formulas[] = {
    {"add", "a + b", NULL},
    {"add_n", "a + b", NULL},
    {"sub", "a - b", NULL},
    {"mul", "a * b", NULL},
    {"div", "a / b", NULL},
    {"maximum", "select(b, a, a > b)", NULL},
    {"minimum", "select(b, a, a < b)", NULL},
    {"squared_difference", "(a - b) * (a - b)", NULL},
    {"pow", "pow(a, b)", NULL},
    {"prelu", "select(a * b, a, a >= 0.0f)", NULL},
    {"leaky_relu", "select(a * b, a, a > 0.0f)", NULL},
    {"relu", "bounded(a, 0.0f, INFINITY)", NULL},
    {"relu6", "bounded(a, 0.0f, 6.0f)", NULL},
    {"relu_n1_to_1", "bounded(a, -1.0f, 1.0f)", NULL},
    {"relu_0_to_1", "bounded(a, 0.0f, 1.0f)", NULL},
    {"elu", "select(a, expm1(a), a < 0.0f)", NULL},
    {"logistic", "1.0f / (1.0f + exp(-a))", NULL},
    {"swish", "a / (1.0f + exp(-a))", NULL},
    {"hard_swish", "a * (clamp(a + 3.0f, 0.0f, 6.0f) * (1.0f / 6.0f))", NULL},
    {"tanh", "tanh(a)", NULL},
    {"gelu", "a / (1.0f + exp(-M_SQRT2_F * M_2_SQRTPI_F * a * (1.0f + 0.044715f * a * a)))",
     "approximate"},
    {"gelu", "0.5f * a * erfc(-M_SQRT1_2_F * a)", NULL},
    {"abs", "fabs(a)", NULL},
    {"neg", "-a", NULL},
    {"sign", "convert_float4((a < 0.0f) - (a > 0.0f))", NULL},
    {"floor", "floor(a)", NULL},
    {"ceil", "ceil(a)", NULL},
    {"round", "rint(a)", NULL},
    {"square", "a * a", NULL},
    {"sqrt", "sqrt(a)", NULL},
    {"rsqrt", "rsqrt(a)", NULL},
    {"exp", "exp(a)", NULL},
    {"log", "log(a)", NULL},
    {"sin", "sin(a)", NULL},
    {"cos", "cos(a)", NULL},
};

static const char *find_expression(const tarsia_backend_node *node) {
    for (const struct formula *formula = formulas; formula < formulas + COUNT_OF(formulas);
         formula++) {
        if (is_operator(node, formula->operator_name) &&
            (formula->flag == NULL || integer_attribute(node, formula->flag) != 0)) {
            return formula->expression;
        }
    }
    return NULL;
}

// How many elements a shape has on its last `axes` axes.
static int32_t trailing_elements(const tarsia_shape *shape, int32_t axes) {
    return shape_product(shape, (int32_t)most_of(shape->rank - axes, 0), shape->rank);
}

int32_t mergeable_axes(const tarsia_backend_group *group) {
    const tarsia_shape *output = output_shape(&group->nodes[0]);
    int32_t axes = output->rank;
    for (size_t index = 0; index < group->node_count; index++) {
        const tarsia_backend_node *node = &group->nodes[index];
        for (size_t input = 0; input < node->input_count; input++) {
            const tarsia_tensor *tensor = node->inputs[input].tensor;
            while (tensor != NULL && trailing_elements(&tensor->shape, axes) != 1 &&
                   trailing_elements(&tensor->shape, axes) != trailing_elements(output, axes)) {
                axes--;
            }
        }
    }
    return axes;
}

// ---- The function ----

struct store_writer {
    struct recipe *recipe;
    struct text *text;
    const tarsia_shape *shape;
    size_t read_count;
    const tarsia_tensor *reads[MOST_ARGUMENTS]; // each is in a variable read_N
};

static void write_read(struct store_writer *writer, const tarsia_backend_operand *operand) {
    struct recipe *recipe = writer->recipe;
    const struct output_form *form = &recipe->form;
    const tarsia_shape *shape = &operand->tensor->shape;
    const struct name name = make_name("operand_%zu", writer->read_count);
    const struct name row = make_name("%s_row", name.text);
    const struct walk walk =
        broadcast_walk(shape, writer->shape, writer->shape->rank - form->column_axes);
    const bool is_splat = trailing_elements(shape, form->column_axes) == 1;
    const enum access access = form->is_whole ? ACCESS_WHOLE : ACCESS_RAGGED;
    add_operand(recipe, name.text, operand, is_splat ? ACCESS_SPLAT : access);
    add_walk(recipe, row.text, &walk);
    text_print(writer->text, "    const float4 read_%zu = %s_vector(%s(row)%s, count);\n",
               writer->read_count, name.text, row.text, is_splat ? "" : " + column");
    writer->reads[writer->read_count++] = operand->tensor;
}

// The variable that has an operand's value, which is read at its first use.
static struct name variable_of(struct store_writer *writer, const tarsia_backend_operand *operand) {
    if (operand->kind == TARSIA_OPERAND_VIRTUAL) {
        return make_name("value_%zu", operand->index);
    }
    size_t read = 0;
    while (read < writer->read_count && writer->reads[read] != operand->tensor) {
        read++;
    }
    // Long before the list is full, the arguments have run out.
    if (read == writer->read_count && !writer->recipe->is_refused) {
        write_read(writer, operand);
    }
    return make_name("read_%zu", read);
}

static struct name add_node_real(struct recipe *recipe, const char *role, size_t node,
                                 float value) {
    const struct name name = make_name("%s_%zu", role, node);
    add_real(recipe, name.text, value);
    return name;
}

static void write_step(struct store_writer *writer, size_t node, const char *expression,
                       struct name second) {
    text_print(writer->text, "    a = value_%zu;\n    b = %s;\n    value_%zu = %s;\n", node,
               second.text, node, expression);
}

static void write_node(struct store_writer *writer, const tarsia_backend_node *node, size_t index) {
    struct recipe *recipe = writer->recipe;
    const char *expression = find_expression(node);
    for (size_t input = 0; input < node->input_count; input++) {
        const tarsia_tensor *tensor = node->inputs[input].tensor;
        recipe->is_refused |= tensor == NULL || tensor->type != TARSIA_FLOAT32;
    }
    if (expression == NULL || recipe->is_refused) {
        recipe->is_refused = true;
        return;
    }
    const struct name first = variable_of(writer, &node->inputs[0]);
    text_print(writer->text, "    float4 value_%zu = %s;\n", index, first.text);
    if (is_operator(node, "leaky_relu")) {
        const float alpha = real_attribute(node, "alpha");
        write_step(writer, index, expression, add_node_real(recipe, "alpha", index, alpha));
    } else if (node->input_count == 1 && !is_operator(node, "add_n")) {
        write_step(writer, index, expression, make_name("0.0f"));
    }
    for (size_t input = 1; input < node->input_count; input++) {
        write_step(writer, index, expression, variable_of(writer, &node->inputs[input]));
    }
    if (tarsia_backend_attribute(node, "activation") != NULL &&
        !has_choice(node, "activation", "none")) {
        const struct bounds bounds = activation_bounds(node);
        const struct name lowest = add_node_real(recipe, "lowest", index, bounds.lowest);
        const struct name highest = add_node_real(recipe, "highest", index, bounds.highest);
        text_print(writer->text, "    value_%zu = bounded(value_%zu, %s, %s);\n", index, index,
                   lowest.text, highest.text);
    }
}

void add_store(struct recipe *recipe, const tarsia_backend_group *group) {
    const size_t last = group->node_count - 1;
    struct store_writer writer = {
        .recipe = recipe,
        .text = recipe->listing == NULL ? NULL : &recipe->listing->store,
        .shape = output_shape(&group->nodes[last]),
    };
    add_integer(recipe, "rows", recipe->form.rows);
    add_integer(recipe, "columns", recipe->form.columns);
    add_output(recipe, "output", &group->nodes[last].outputs[0]);
    text_print(writer.text,
               "static void store(PARAMETERS, float4 root, int row, int column, int count) {\n"
               "    float4 a;\n    float4 b;\n");
    for (size_t index = 0; index <= last; index++) {
        if (group->nodes[index].is_elementwise) {
            write_node(&writer, &group->nodes[index], index);
        } else {
            text_print(writer.text, "    const float4 value_%zu = root;\n", index);
        }
    }
    text_print(writer.text, "    output_write(row * columns + column, value_%zu, count);\n}\n",
               last);
}
