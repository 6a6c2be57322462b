// Operator codes, and nodes with their options.
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/custom.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/cell.h"
#include "ops/chosen.h"

// By the schema's codes.
static const char *const paddings[] = {"same", "valid"};
static const char *const activations[] = {"none", "relu", "relu_n1_to_1", "relu6"};
// The codes that follow those of `activations`.
static const char *const activation_obstacles[] = {
    "expected a fused activation that clamps, found tanh",
    "expected a fused activation that clamps, found sign_bit",
};

// The code was at first one byte. Newer files add a wider field, and cap the old one at 127.
int32_t tflite_builtin_code(struct flatbuffer_table table) {
    const int32_t narrow = flatbuffer_int8(table, CODE_SHORT_BUILTIN);
    const int32_t wide = flatbuffer_int32(table, CODE_BUILTIN, 0);
    // Circle's own codes are negative, and the field that a writer leaves out reads as 0.
    return (int32_t)(narrow < 0 || wide < 0 ? min_int(narrow, wide) : max_int(narrow, wide));
}

// NULL if out of memory.
static const char *read_operator_name(struct tflite_loader *loader, struct flatbuffer_table table,
                                      int32_t code) {
    const char *custom = code == CUSTOM_CODE ? flatbuffer_string(table, CODE_CUSTOM_NAME) : "";
    const char *name = custom[0] != '\0' ? custom : tflite_operator_name(code, loader->dialect);
    if (name != NULL) {
        return name;
    }
    char text[sizeof("BUILTIN_-2147483648")];
    const int length = snprintf(text, sizeof(text), "BUILTIN_%d", (int)code);
    return region_copy_text(loader->kept, text, (size_t)length);
}

tarsia_status tflite_read_operator_codes(struct tflite_loader *loader,
                                         struct flatbuffer_table model) {
    const struct flatbuffer_vector tables = flatbuffer_tables(model, MODEL_OPERATOR_CODES);
    loader->code_count = tables.count;
    loader->codes = region_allocate(&loader->temporary, tables.count, sizeof(*loader->codes));
    if (loader->codes == NULL) {
        return FAIL_OUT_OF_MEMORY(loader->error);
    }
    for (size_t index = 0; index < tables.count; index++) {
        const struct flatbuffer_table table = flatbuffer_table_at(tables, index);
        const int32_t code = tflite_builtin_code(table);
        loader->codes[index].name = read_operator_name(loader, table, code);
        if (loader->codes[index].name == NULL) {
            return FAIL_OUT_OF_MEMORY(loader->error);
        }
        loader->codes[index].is_custom = code == CUSTOM_CODE;
        // Negative codes are circle's own.
        const bool is_foreign = code < 0 && loader->dialect != DIALECT_CIRCLE;
        loader->codes[index].row =
            is_foreign ? NULL : tflite_find_operator(code, loader->codes[index].name);
    }
    return TARSIA_OK;
}

// Why the option's value, though valid, cannot be run; NULL if it can.
static const char *option_obstacle(const struct tflite_option *option,
                                   struct flatbuffer_table table) {
    if (option->kind == OPTION_ACTIVATION) {
        const size_t index = (size_t)flatbuffer_int8(table, option->field) - COUNT_OF(activations);
        return index < COUNT_OF(activation_obstacles) ? activation_obstacles[index] : NULL;
    }
    if (option->kind == OPTION_WEIGHTS_FORMAT && flatbuffer_int8(table, option->field) != 0) {
        return "expected weights in plain order, found shuffled weights";
    }
    if ((option->kind == OPTION_LIST || option->kind == OPTION_SHAPE) &&
        flatbuffer_vector(table, option->field, sizeof(int32_t)).count > TARSIA_MAX_RANK) {
        return "expected a rank of at most 8, found a longer list of axes";
    }
    return NULL;
}

static const char *tensors_obstacle(const struct tflite_loader *loader, tarsia_id_list tensors) {
    for (size_t index = 0; index < tensors.count; index++) {
        const size_t tensor = (size_t)tensors.ids[index];
        if (tensor < loader->graph->tensor_count && loader->tensor_obstacles[tensor] != NULL) {
            return loader->tensor_obstacles[tensor];
        }
    }
    return NULL;
}

// Why a node of an operator that we have cannot be run; NULL if nothing in the file prevents it.
static const char *node_obstacle(const struct tflite_loader *loader, const tarsia_node *node,
                                 const struct tflite_option *options,
                                 struct flatbuffer_table table) {
    const char *obstacle = loader->subgraph_obstacle;
    if (obstacle == NULL) {
        obstacle = tensors_obstacle(loader, node->inputs);
    }
    if (obstacle == NULL) {
        obstacle = tensors_obstacle(loader, node->outputs);
    }
    for (; obstacle == NULL && options != NULL && options->attribute != NULL; options++) {
        obstacle = option_obstacle(options, table);
    }
    return obstacle;
}

static tarsia_status read_choice(int32_t code, const char *const *choices, size_t count,
                                 tarsia_attribute *value, tarsia_error *error) {
    if ((size_t)code >= count) {
        return FAIL(error, TARSIA_INVALID_MODEL, "expected a known %s, found code %d", value->name,
                    (int)code);
    }
    value->kind = TARSIA_ATTRIBUTE_CHOICE;
    value->choice = choices[code];
    return TARSIA_OK;
}

static tarsia_status read_own_choice(int32_t code, const struct operator_descriptor *descriptor,
                                     tarsia_attribute *value, tarsia_error *error) {
    const struct attribute_field *field = descriptor->fields;
    while (strcmp(field->name, value->name) != 0) {
        field++;
    }
    size_t count = 0;
    while (field->choices[count] != NULL) {
        count++;
    }
    return read_choice(code, field->choices, count, value, error);
}

static void read_list(const struct tflite_option *option, struct flatbuffer_table table,
                      int32_t storage[TARSIA_MAX_RANK], tarsia_attribute *value) {
    const struct flatbuffer_vector list = flatbuffer_vector(table, option->field, sizeof(int32_t));
    value->kind = TARSIA_ATTRIBUTE_LIST;
    value->list = storage;
    value->list_count = min_size(list.count, TARSIA_MAX_RANK);
    for (size_t index = 0; index < value->list_count; index++) {
        storage[index] = flatbuffer_int32_at(list, index);
    }
    if (option->kind == OPTION_SHAPE && list.count == 1 && storage[0] == 0) {
        value->list_count = 0;
    }
}

static tarsia_status read_option(const struct tflite_option *option, struct flatbuffer_table table,
                                 struct graph_node *node, tarsia_error *error) {
    tarsia_attribute value = {.name = option->attribute, .kind = TARSIA_ATTRIBUTE_INTEGER};
    int32_t list[TARSIA_MAX_RANK];
    switch (option->kind) {
    case OPTION_INTEGER:
    case OPTION_DILATION:
        value.integer = flatbuffer_int32(table, option->field, option->kind == OPTION_DILATION);
        break;
    case OPTION_FLAG:
        value.integer = flatbuffer_int8(table, option->field) != 0;
        break;
    case OPTION_REAL:
        value.kind = TARSIA_ATTRIBUTE_REAL;
        value.real = flatbuffer_float(table, option->field);
        break;
    case OPTION_PADDING:
        TRY(read_choice(flatbuffer_int8(table, option->field), paddings, COUNT_OF(paddings), &value,
                        error));
        break;
    case OPTION_ACTIVATION:
        TRY(read_choice(flatbuffer_int8(table, option->field), activations, COUNT_OF(activations),
                        &value, error));
        break;
    case OPTION_CELL_ACTIVATION:
        TRY(read_choice(flatbuffer_int8(table, option->field), cell_activation_choices,
                        CELL_ACTIVATION_LOGISTIC, &value, error));
        break;
    case OPTION_LIST:
    case OPTION_SHAPE:
        if (!flatbuffer_has(table, option->field)) {
            return TARSIA_OK;
        }
        read_list(option, table, list, &value);
        break;
    case OPTION_TEXT:
        value.kind = TARSIA_ATTRIBUTE_BYTES;
        value.bytes = flatbuffer_string(table, option->field);
        value.byte_count = strlen(value.bytes);
        break;
    case OPTION_CHOICE:
        TRY(read_own_choice(flatbuffer_int8(table, option->field), node->descriptor, &value,
                            error));
        break;
    case OPTION_WEIGHTS_FORMAT:
        return TARSIA_OK;
    }
    return attributes_set(node->descriptor, node->attributes, &value, error);
}

struct tflite_buffer tflite_custom_options(struct flatbuffer_table operator_table) {
    const uint64_t offset = flatbuffer_uint64(operator_table, OPERATOR_LARGE_OPTIONS_OFFSET);
    if (offset < FIRST_REAL_OFFSET) {
        const struct flatbuffer_vector inside =
            flatbuffer_vector(operator_table, OPERATOR_CUSTOM_OPTIONS, 1);
        return (struct tflite_buffer){inside.bytes, inside.count};
    }
    const uint64_t size = flatbuffer_uint64(operator_table, OPERATOR_LARGE_OPTIONS_SIZE);
    const unsigned char *bytes = flatbuffer_range(operator_table.buffer, offset, size);
    if (bytes == NULL || !flatbuffer_spend(operator_table.buffer, (size_t)size)) {
        return (struct tflite_buffer){0};
    }
    return (struct tflite_buffer){bytes, (size_t)size};
}

tarsia_status tflite_set_attribute(struct tflite_loader *loader, tarsia_attribute value) {
    struct graph_node *node = &loader->graph->nodes[loader->graph->node_count - 1];
    return attributes_set(node->descriptor, node->attributes, &value, loader->error);
}

static tarsia_status add_known_node(struct tflite_loader *loader, const struct tflite_operator *row,
                                    tarsia_node *node, struct flatbuffer_table table) {
    // Options of another type count as absent, as they do in LiteRT.
    const struct flatbuffer_table options = flatbuffer_union(
        table, row->options_type < SECOND_UNION ? OPERATOR_OPTIONS : OPERATOR_SECOND_OPTIONS,
        (uint8_t)row->options_type);
    const char *absence = operator_absence(row->descriptor);
    const char *obstacle =
        absence != NULL ? absence : node_obstacle(loader, node, row->options, options);
    node->operator_name = row->descriptor->name;
    TRY(graph_add_node(loader->graph, obstacle == NULL ? row->descriptor : NULL, node,
                       loader->error));
    struct graph_node *added = &loader->graph->nodes[loader->graph->node_count - 1];
    if (obstacle != NULL) {
        added->unsupported = obstacle;
        return TARSIA_OK;
    }
    for (const struct tflite_option *option = row->options;
         option != NULL && option->attribute != NULL; option++) {
        TRY(read_option(option, options, added, loader->error));
    }
    return row->read_rest != NULL ? row->read_rest(loader, table, options) : TARSIA_OK;
}

static tarsia_status add_callers_node(struct tflite_loader *loader,
                                      const struct operator_descriptor *descriptor,
                                      const tarsia_node *node, struct flatbuffer_table table) {
    const char *obstacle = node_obstacle(loader, node, NULL, table);
    if (obstacle != NULL) {
        TRY(graph_add_node(loader->graph, NULL, node, loader->error));
        loader->graph->nodes[loader->graph->node_count - 1].unsupported = obstacle;
        return TARSIA_OK;
    }
    TRY(custom_add_node(loader->graph, descriptor, node, loader->error));
    const struct tflite_buffer options = tflite_custom_options(table);
    return tflite_set_attribute(loader, (tarsia_attribute){.name = "options",
                                                           .kind = TARSIA_ATTRIBUTE_BYTES,
                                                           .bytes = options.bytes,
                                                           .byte_count = options.size});
}

tarsia_status tflite_read_node(struct tflite_loader *loader, struct flatbuffer_table table) {
    const size_t code_index = flatbuffer_uint32(table, OPERATOR_CODE_INDEX);
    if (code_index >= loader->code_count) {
        return FAIL(loader->error, TARSIA_INVALID_MODEL,
                    "expected an operator code below %zu, found %zu", loader->code_count,
                    code_index);
    }
    const struct tflite_operator_code *code = &loader->codes[code_index];
    tarsia_node node = {.operator_name = code->name};
    TRY(tflite_read_ids(loader, table, OPERATOR_INPUTS, &node.inputs));
    TRY(tflite_read_ids(loader, table, OPERATOR_OUTPUTS, &node.outputs));
    const struct operator_descriptor *custom =
        code->is_custom ? custom_find(loader->graph, code->name) : NULL;
    if (custom != NULL) {
        return add_callers_node(loader, custom, &node, table);
    }
    if (code->row == NULL) {
        return graph_add_node(loader->graph, NULL, &node, loader->error);
    }
    if (code->row->only_moves) {
        TRY(tflite_widen_outputs(loader, node.outputs));
    }
    return add_known_node(loader, code->row, &node, table);
}
