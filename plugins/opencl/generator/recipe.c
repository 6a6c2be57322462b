#include "recipe.h"

#include <stdio.h>

enum {
    // With its padding, on a 64-bit device.
    POINTER_PARAMETER_BYTES = 12
};

static const char *const type_names[] = {
    [ELEMENT_FLOAT] = "float",
    [ELEMENT_HALF] = "half",
    [ELEMENT_BYTE] = "uchar",
};

struct name make_name(const char *format, ...) {
    struct name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof(name.text), format, arguments);
    va_end(arguments);
    return name;
}

void define(struct recipe *recipe, const char *name, int32_t value) {
    text_print(definitions_of(recipe), "#define %s %d\n", name, (int)value);
}

// ---- Arguments ----

static void declare(struct recipe *recipe, const char *type, const char *name, size_t bytes) {
    const bool is_first = recipe->parameter_bytes == 0;
    recipe->parameter_bytes += bytes;
    recipe->is_refused |= recipe->parameter_bytes > recipe->target->parameter_bytes;
    if (recipe->listing != NULL) {
        text_print(&recipe->listing->parameters, "%s \\\n    %s %s", is_first ? "" : ",", type,
                   name);
        text_print(&recipe->listing->names, "%s %s", is_first ? "" : ",", name);
    }
}

static void append(struct recipe *recipe, struct argument argument) {
    if (recipe->argument_count == MOST_ARGUMENTS) {
        recipe->is_refused = true;
    } else {
        recipe->arguments[recipe->argument_count++] = argument;
    }
}

void add_integer(struct recipe *recipe, const char *name, int64_t value) {
    recipe->is_refused |= value < -MOST_ELEMENTS || value > MOST_ELEMENTS;
    declare(recipe, "const int", name, sizeof(int32_t));
    append(recipe, (struct argument){ARGUMENT_INTEGER, .integer = (int32_t)value});
}

void add_real(struct recipe *recipe, const char *name, float value) {
    declare(recipe, "const float", name, sizeof(float));
    append(recipe, (struct argument){ARGUMENT_REAL, .real = value});
}

void add_bounds(struct recipe *recipe, const tarsia_backend_node *node) {
    const struct bounds bounds = activation_bounds(node);
    add_real(recipe, "lowest", bounds.lowest);
    add_real(recipe, "highest", bounds.highest);
}

// ---- Tensors ----

enum element stored_element(const struct target *target, const tarsia_tensor *tensor) {
    if (tensor->type == TARSIA_BOOL) {
        return ELEMENT_BYTE;
    }
    return target->stores_halves ? ELEMENT_HALF : ELEMENT_FLOAT;
}

size_t stored_size(const struct target *target, const tarsia_tensor *tensor) {
    return (size_t)shape_elements(&tensor->shape) * element_bytes(stored_element(target, tensor));
}

// Defines NAME_data.
static enum element add_stored(struct recipe *recipe, const char *name,
                               const tarsia_backend_operand *operand, const char *qualifier) {
    const tarsia_tensor *tensor = operand->tensor;
    const enum element element = stored_element(recipe->target, tensor);
    recipe->is_refused |= tensor->type != TARSIA_FLOAT32 && tensor->type != TARSIA_BOOL;
    recipe->is_refused |= shape_elements(&tensor->shape) > MOST_ELEMENTS;
    declare(recipe, make_name("global %suint4 *restrict", qualifier).text,
            make_name("%s_arena", name).text, POINTER_PARAMETER_BYTES);
    declare(recipe, "const uint", make_name("%s_offset", name).text, sizeof(uint32_t));
    append(recipe, (struct argument){ARGUMENT_STORED, .location = operand->index});
    text_print(definitions_of(recipe), "#define %s_data ((global %s%s *)(%s_arena + %s_offset))\n",
               name, qualifier, type_names[element], name, name);
    return element;
}

static void add_constant(struct recipe *recipe, const char *name, struct constant constant) {
    const tarsia_type type = constant.tensor->type;
    recipe->is_refused |= type != TARSIA_FLOAT32 && type != TARSIA_FLOAT16 && type != TARSIA_BOOL;
    recipe->is_refused |= constant_elements(&constant) > MOST_ELEMENTS;
    recipe->weight_bytes += constant_bytes(&constant);
    declare(recipe, make_name("global const %s *restrict", type_names[constant.element]).text,
            make_name("%s_data", name).text, POINTER_PARAMETER_BYTES);
    append(recipe, (struct argument){ARGUMENT_CONSTANT, .constant = constant});
}

static void define_readers(struct recipe *recipe, const char *name, enum element element,
                           enum access access) {
    struct text *text = definitions_of(recipe);
    const char *type = type_names[element];
    text_print(text, "#define %s_at(index) one_%s(%s_data, index)\n", name, type, name);
    text_print(text, "#define %s_vector(index, count) ", name);
    switch (access) {
    case ACCESS_WHOLE:
        text_print(text, "whole_%s(%s_data, index)\n", type, name);
        break;
    case ACCESS_RAGGED:
        text_print(text, "ragged_%s(%s_data, index, count)\n", type, name);
        break;
    case ACCESS_STRIDED:
        text_print(text, "strided_%s(%s_data, index, %s_lane_step, count)\n", type, name, name);
        break;
    case ACCESS_SPLAT:
        text_print(text, "((float4)%s_at(index))\n", name);
        break;
    }
}

static void define_as_value(struct recipe *recipe, const char *name, const char *value) {
    struct text *text = definitions_of(recipe);
    text_print(text, "#define %s_at(index) ((float)%s)\n", name, value);
    text_print(text, "#define %s_vector(index, count) ((float4)%s)\n", name, value);
}

void add_operand(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand,
                 enum access access) {
    const tarsia_tensor *tensor = operand->tensor;
    if (!is_constant(operand)) {
        define_readers(recipe, name, add_stored(recipe, name, operand, "const "), access);
    } else if (access == ACCESS_SPLAT && tensor->type == TARSIA_FLOAT32 &&
               shape_elements(&tensor->shape) == 1) {
        add_real(recipe, name, real_at(tensor, 0));
        define_as_value(recipe, name, name);
    } else {
        const enum element element = tensor->type == TARSIA_BOOL ? ELEMENT_BYTE : ELEMENT_FLOAT;
        add_constant(recipe, name, (struct constant){.tensor = tensor, .element = element});
        define_readers(recipe, name, element, access);
    }
}

void add_weights(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand,
                 const struct panels *panels) {
    const tarsia_tensor *tensor = operand->tensor;
    const enum access access =
        panels != NULL ? ACCESS_WHOLE : access_of_runs(axis_from_end(&tensor->shape, 1));
    if (!is_constant(operand)) {
        recipe->is_refused |= panels != NULL;
        add_operand(recipe, name, operand, access);
        return;
    }
    const bool is_half = recipe->target->stores_halves || tensor->type == TARSIA_FLOAT16;
    const struct constant constant = {tensor, is_half ? ELEMENT_HALF : ELEMENT_FLOAT,
                                      panels != NULL ? *panels : (struct panels){0}};
    add_constant(recipe, name, constant);
    define_readers(recipe, name, constant.element, access);
}

void add_column_values(struct recipe *recipe, const char *name,
                       const tarsia_backend_operand *operand, int32_t fallback) {
    if (operand == NULL || operand->kind == TARSIA_OPERAND_ABSENT) {
        define_as_value(recipe, name, make_name("%d.0f", (int)fallback).text);
    } else if (shape_elements(&operand->tensor->shape) == recipe->form.columns) {
        add_operand(recipe, name, operand, recipe->form.is_whole ? ACCESS_WHOLE : ACCESS_RAGGED);
    } else {
        const struct name lone = make_name("lone_%s", name);
        add_operand(recipe, lone.text, operand, ACCESS_SPLAT);
        define_as_value(recipe, name, make_name("%s_at(0)", lone.text).text);
    }
}

void add_output(struct recipe *recipe, const char *name, const tarsia_backend_operand *operand) {
    const enum element element = add_stored(recipe, name, operand, "");
    text_print(
        definitions_of(recipe),
        "#define %s_write(index, value, count) write_%s_%s(%s_data + (index), value, count)\n",
        name, recipe->form.is_whole ? "whole" : "ragged", type_names[element], name);
}

// ---- The range ----

void set_output_form(struct recipe *recipe, const tarsia_shape *shape, int32_t column_axes) {
    const int32_t row_axes = (int32_t)most_of(shape->rank - column_axes, 0);
    const int32_t columns = shape_product(shape, row_axes, shape->rank);
    recipe->form = (struct output_form){
        .column_axes = shape->rank - row_axes,
        .rows = shape_product(shape, 0, row_axes),
        .columns = columns,
        .is_whole = columns % 4 == 0,
    };
}

void cover_rows(struct recipe *recipe, int64_t rows) {
    recipe->items[0] = rows * divide_up(recipe->form.columns, 4);
}
