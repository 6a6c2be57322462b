// A node's inputs and outputs, as rows see them.
#include "formats/onnx/importer.h"

static bool is_half(tarsia_type type) {
    return type == TARSIA_FLOAT16 || type == TARSIA_BFLOAT16;
}

struct value *widened(struct value *value) {
    if (value == NULL || !is_half(value->tensor.type)) {
        return value;
    }
    return value->twin != NULL ? value->twin : cast(value, TARSIA_FLOAT32);
}

struct value *exact_input(struct onnx_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

struct value *input_at(struct onnx_node *node, size_t index) {
    return widened(exact_input(node, index));
}

struct value *given_input(struct onnx_node *node, size_t index) {
    struct value *input = input_at(node, index);
    return input != NULL && length_of(input) != 0 ? input : NULL;
}

struct values all_inputs(struct onnx_node *node) {
    struct value **items = sketch_allocate(node->sketch, node->input_count, sizeof(struct value *));
    if (items == NULL) {
        return (struct values){&node->near, 1};
    }
    for (size_t index = 0; index < node->input_count; index++) {
        items[index] = node->inputs[index] != NULL
                           ? input_at(node, index)
                           : INVALID(node, "expected input %zu, found none", index);
    }
    return (struct values){items, node->input_count};
}

bool has_output(const struct onnx_node *node, size_t index) {
    return index < node->output_count && node->output_names[index].size != 0;
}

void set_exact_output(struct onnx_node *node, size_t index, struct value *value) {
    if (index < node->output_count) {
        node->outputs[index] = value;
    }
}

static tarsia_type first_real_type(const struct onnx_node *node) {
    for (size_t index = 0; index < node->input_count; index++) {
        const struct value *input = node->inputs[index];
        if (input != NULL &&
            (is_half(input->tensor.type) || input->tensor.type == TARSIA_FLOAT32)) {
            return input->tensor.type;
        }
    }
    return TARSIA_FLOAT32;
}

void set_output(struct onnx_node *node, size_t index, struct value *value) {
    const tarsia_type type = first_real_type(node);
    if (value->tensor.type == TARSIA_FLOAT32 && type != TARSIA_FLOAT32) {
        value = with_twin(cast(value, type), value);
    }
    set_exact_output(node, index, value);
}

int32_t required_rank(struct onnx_node *node, const struct value *value) {
    if (value->rank == UNKNOWN_RANK) {
        REFUSE(node, "expected an input of a known rank, found one that depends on data");
        return 0;
    }
    return value->rank;
}

struct value *integers_or_input(struct onnx_node *node, const char *name, size_t index) {
    struct value *list = integers_attribute(node, name);
    return list != NULL || exact_input(node, index) == NULL ? list : LIST(exact_input(node, index));
}

struct value *lower_as(const struct onnx_node *node, const char *name, struct values inputs) {
    struct value *output = node->near;
    struct onnx_node other = *node;
    other.row = names_find(&node->scope->importer->rows, span_of(name));
    other.inputs = (struct value **)inputs.items;
    other.input_count = inputs.count;
    other.outputs = &output;
    other.output_count = min_size(node->output_count, 1);
    struct value *result = node->sketch->status == TARSIA_OK ? other.row->lower(&other) : NULL;
    return result != NULL ? result : output;
}
