#include "support/lone_node.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "graph/shape.h"
#include "ops/operators.h"
#include "ops/quantized.h"
#include "support/check.h"

static const size_t most_output_elements = 50000;

struct lone_node *lone_node_create(const char *operator_name) {
    struct lone_node *node = checked_allocate(sizeof(*node));
    node->descriptor = operator_find(operator_name);
    assert_non_null(node->descriptor);
    node->attributes = checked_allocate(node->descriptor->attribute_bytes);
    attributes_reset(node->descriptor, node->attributes);
    node->output.tensor = &node->output_tensor;
    node->call = (struct operator_call){.attributes = node->attributes,
                                        .inputs = node->inputs,
                                        .outputs = &node->output,
                                        .output_count = 1};
    return node;
}

void lone_node_destroy(struct lone_node *node) {
    for (size_t index = 0; index < LONE_NODE_MOST_INPUTS; index++) {
        free(node->inputs[index].data);
    }
    free(node->output.data);
    free(node->call.scratch);
    free(node->attributes);
    free(node);
}

void *lone_node_add_input(struct lone_node *node, tarsia_type type, tarsia_shape shape) {
    static const float scale = 1;
    static const int32_t zero_point = 0;
    const size_t index = node->call.input_count++;
    assert_true(index < LONE_NODE_MOST_INPUTS);
    tarsia_tensor *tensor = &node->input_tensors[index];
    *tensor = (tarsia_tensor){.name = "", .type = type, .shape = shape};
    if (is_8_bit(type)) {
        tensor->quantization = (tarsia_quantization){1, 0, &scale, &zero_point};
    }
    if (index == 0) {
        node->output_tensor = *tensor;
    }
    node->inputs[index] = (struct operand){tensor, checked_allocate(tarsia_tensor_bytes(tensor))};
    return node->inputs[index].data;
}

void lone_node_add_indices(struct lone_node *node, const int32_t *values, int32_t count) {
    void *data = lone_node_add_input(node, TARSIA_INT32, (tarsia_shape){1, {count}});
    memcpy(data, values, (size_t)count * sizeof(*values));
}

tarsia_status lone_node_infer(struct lone_node *node, tarsia_error *error) {
    const struct operator_descriptor *descriptor = node->descriptor;
    if (descriptor->max_inputs != ANY_COUNT) {
        node->call.input_count = descriptor->max_inputs;
    }
    tarsia_shape shape;
    TRY(descriptor->infer(&node->call, &shape, error));
    TRY(shape_check(&shape, error));
    if (tarsia_shape_elements(&shape) > most_output_elements) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    node->output_tensor.shape = shape;
    node->output.data = checked_allocate(tarsia_tensor_bytes(&node->output_tensor));
    if (descriptor->scratch_bytes != NULL) {
        node->call.scratch = checked_allocate(descriptor->scratch_bytes(&node->call));
    }
    return TARSIA_OK;
}

void lone_node_run(struct lone_node *node) {
    assert_int_equal(node->descriptor->run(&node->call, NULL), TARSIA_OK);
}
