// The public builder's entry for tensors and nodes: the "format" whose source is a program.
#include <string.h>

#include "base/error.h"
#include "formats/custom.h"
#include "graph/graph.h"
#include "graph/shape.h"
#include "ops/chosen.h"
#include "ops/operators.h"

// Replaces what the description points to with copies in the graph.
static bool copy_contents(struct region *region, tarsia_tensor *tensor) {
    const char *name = tensor->name != NULL ? tensor->name : "";
    tarsia_quantization *quantization = &tensor->quantization;
    const size_t count = (size_t)quantization->count;
    tensor->name = region_copy_text(region, name, strlen(name));
    if (count != 0) {
        quantization->scales = region_copy(region, quantization->scales, count, sizeof(float));
        quantization->zero_points =
            region_copy(region, quantization->zero_points, count, sizeof(int32_t));
        if (quantization->scales == NULL || quantization->zero_points == NULL) {
            return false;
        }
    }
    if (tensor->blocks.size != 0) {
        const size_t blocks = tarsia_shape_elements(&tensor->shape) / (size_t)tensor->blocks.size;
        tensor->blocks.scales =
            region_copy(region, tensor->blocks.scales, blocks, sizeof(uint16_t));
        if (tensor->blocks.scales == NULL) {
            return false;
        }
    }
    if (tensor->data != NULL) {
        tensor->data = region_copy(region, tensor->data, tensor->data_bytes, 1);
        if (tensor->data == NULL) {
            return false;
        }
    }
    return tensor->name != NULL;
}

tarsia_status tarsia_graph_add_tensor(tarsia_graph *graph, const tarsia_tensor *tensor, int32_t *id,
                                      tarsia_error *error) {
    REQUIRE_ARGUMENT(id, error);
    *id = TARSIA_NONE;
    REQUIRE_ARGUMENT(graph, error);
    REQUIRE_ARGUMENT(tensor, error);
    const tarsia_status status = tensor_check(tensor, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "tensor '%s'", tensor->name != NULL ? tensor->name : "");
        return status;
    }
    tarsia_tensor copy = *tensor;
    if (!copy_contents(graph_region(graph), &copy)) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(graph_add_tensor(graph, &copy, TARSIA_NONE, error));
    *id = (int32_t)graph->tensor_count - 1;
    return TARSIA_OK;
}

static tarsia_status set_attributes(struct region *region, struct graph_node *node,
                                    const tarsia_attribute *attributes, size_t count,
                                    tarsia_error *error) {
    for (size_t index = 0; index < count; index++) {
        tarsia_attribute attribute = attributes[index];
        if (attribute.kind == TARSIA_ATTRIBUTE_BYTES && attribute.byte_count != 0) {
            REQUIRE_ARGUMENT(attribute.bytes, error);
            attribute.bytes = region_copy(region, attribute.bytes, attribute.byte_count, 1);
            if (attribute.bytes == NULL) {
                return FAIL_OUT_OF_MEMORY(error);
            }
        }
        // The readers give a list that was never set as NULL, so that nodes can be copied.
        const bool is_unset = attribute.kind == TARSIA_ATTRIBUTE_LIST && attribute.list == NULL &&
                              attribute.list_count == 0;
        if (!is_unset) {
            TRY(attributes_set(node->descriptor, node->attributes, &attribute, error));
        }
    }
    return TARSIA_OK;
}

tarsia_status tarsia_graph_add_node(tarsia_graph *graph, const tarsia_node *node,
                                    const tarsia_attribute *attributes, size_t attribute_count,
                                    int32_t *id, tarsia_error *error) {
    if (id != NULL) {
        *id = TARSIA_NONE;
    }
    REQUIRE_ARGUMENT(graph, error);
    REQUIRE_ARGUMENT(node, error);
    REQUIRE_ARGUMENT(node->operator_name, error);
    if (attribute_count != 0) {
        REQUIRE_ARGUMENT(attributes, error);
    }
    const struct operator_descriptor *custom = custom_find(graph, node->operator_name);
    const struct operator_descriptor *descriptor =
        custom != NULL ? custom : operator_find(node->operator_name);
    if (descriptor == NULL) {
        return FAIL(error, TARSIA_UNSUPPORTED,
                    "expected the name of an operator, such as conv_2d, found '%s'",
                    node->operator_name);
    }
    const char *absence = operator_absence(descriptor);
    if (absence != NULL) {
        return FAIL(error, TARSIA_UNSUPPORTED, "%s is %s", descriptor->name, absence);
    }
    TRY(custom != NULL ? custom_add_node(graph, custom, node, error)
                       : graph_add_node(graph, descriptor, node, error));

    const int32_t added = (int32_t)graph->node_count - 1;
    const tarsia_status status = set_attributes(graph_region(graph), &graph->nodes[added],
                                                attributes, attribute_count, error);
    if (status != TARSIA_OK) {
        graph_add_node_context(graph, added, error);
        graph_remove_node(graph, added);
        graph->node_count--;
    } else if (id != NULL) {
        *id = added;
    }
    return status;
}
