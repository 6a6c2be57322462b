#include "store.h"

#include "walk.h"

// Each is a function of kernels/formulas.cl, or one of OpenCL's own.
static const struct {
    const char *operator_name;
    const char *function;
} formulas[] = {
    {"add", "plus"},
    {"add_n", "plus"},
    {"sub", "minus"},
    {"mul", "times"},
    {"div", "over"},
    {"maximum", "larger"},
    {"minimum", "smaller"},
    {"squared_difference", "squared_difference"},
    {"pow", "pow"},
    {"prelu", "prelu"},
    {"leaky_relu", "leaky_relu"},
    {"relu", "relu"},
    {"relu6", "relu6"},
    {"relu_n1_to_1", "relu_n1_to_1"},
    {"relu_0_to_1", "relu_0_to_1"},
    {"elu", "elu"},
    {"logistic", "logistic"},
    {"swish", "swish"},
    {"hard_swish", "hard_swish"},
    {"tanh", "tanh"},
    {"gelu", "gelu"},
    {"abs", "fabs"},
    {"neg", "negated"},
    {"sign", "signum"},
    {"floor", "floor"},
    {"ceil", "ceil"},
    {"round", "rint"},
    {"square", "square"},
    {"sqrt", "sqrt"},
    {"rsqrt", "rsqrt"},
    {"exp", "exp"},
    {"log", "log"},
    {"sin", "sin"},
    {"cos", "cos"},
};

static const char *find_function(const tarsia_backend_node *node) {
    if (is_operator(node, "gelu") && integer_attribute(node, "approximate") != 0) {
        return "tanh_gelu";
    }
    for (size_t index = 0; index < COUNT_OF(formulas); index++) {
        if (is_operator(node, formulas[index].operator_name)) {
            return formulas[index].function;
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

// More than two inputs are taken from the left, one at a time.
static void write_call(struct store_writer *writer, const tarsia_backend_node *node, size_t index,
                       const char *function) {
    struct text *text = writer->text;
    const struct name first = variable_of(writer, &node->inputs[0]);
    if (node->input_count == 1 && !is_operator(node, "leaky_relu")) {
        text_print(text, "    float4 value_%zu = %s(%s);\n", index,
                   is_operator(node, "add_n") ? "" : function, first.text);
        return;
    }
    const struct name second = node->input_count > 1 ? variable_of(writer, &node->inputs[1])
                                                     : add_node_real(writer->recipe, "alpha", index,
                                                                     real_attribute(node, "alpha"));
    text_print(text, "    float4 value_%zu = %s(%s, %s);\n", index, function, first.text,
               second.text);
    for (size_t input = 2; input < node->input_count; input++) {
        const struct name next = variable_of(writer, &node->inputs[input]);
        text_print(text, "    value_%zu = %s(value_%zu, %s);\n", index, function, index, next.text);
    }
}

static void write_node(struct store_writer *writer, const tarsia_backend_node *node, size_t index) {
    struct recipe *recipe = writer->recipe;
    const char *function = find_function(node);
    for (size_t input = 0; input < node->input_count; input++) {
        const tarsia_tensor *tensor = node->inputs[input].tensor;
        recipe->is_refused |= tensor == NULL || tensor->type != TARSIA_FLOAT32;
    }
    if (function == NULL || recipe->is_refused) {
        recipe->is_refused = true;
        return;
    }
    write_call(writer, node, index, function);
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
               "static void store(PARAMETERS, float4 root, int row, int column, int count) {\n");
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
