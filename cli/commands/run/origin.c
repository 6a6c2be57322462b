#include "commands/run/origin.h"

#include <string.h>

#include "common/report.h"

static bool is_passed(const char *name, bool passes_movers) {
    static const struct {
        const char *name;
        bool moves;
    } passed[] = {
        {"quantize", false},     {"dequantize", false},    {"cast", false},
        {"reshape", false},      {"squeeze", false},       {"expand_dims", false},
        {"transpose", true},     {"concatenation", true},  {"slice", true},
        {"strided_slice", true}, {"depth_to_space", true},
    };
    for (size_t index = 0; index < COUNT_OF(passed); index++) {
        if (strcmp(name, passed[index].name) == 0) {
            return passes_movers || !passed[index].moves;
        }
    }
    return false;
}

static struct origin trace(const tarsia_graph *graph, int32_t tensor, bool passes_movers) {
    // A state tensor could lead round in a circle.
    for (size_t step = 0; step < tarsia_graph_node_count(graph); step++) {
        const int32_t producer = tarsia_graph_tensor_producer(graph, tensor);
        const tarsia_node *node = tarsia_graph_node(graph, producer);
        if (node == NULL) {
            break;
        }
        if (!is_passed(node->operator_name, passes_movers)) {
            return (struct origin){node->operator_name, producer, tensor};
        }
        tensor = node->inputs.ids[0];
    }
    return (struct origin){"", TARSIA_NONE, tensor};
}

struct origin find_origin(const tarsia_graph *graph, int32_t tensor) {
    return trace(graph, tensor, false);
}

bool comes_from(const tarsia_graph *graph, int32_t tensor, const char *operator_name) {
    return strcmp(trace(graph, tensor, true).operator_name, operator_name) == 0;
}

bool comes_from_convolution(const tarsia_graph *graph, int32_t tensor) {
    return comes_from(graph, tensor, "conv_2d") || comes_from(graph, tensor, "depthwise_conv_2d");
}

tarsia_id_list find_pieces(const tarsia_graph *graph, int32_t tensor) {
    const struct origin origin = find_origin(graph, tensor);
    return strcmp(origin.operator_name, "concatenation") == 0
               ? tarsia_graph_node(graph, origin.node)->inputs
               : (tarsia_id_list){0};
}

int32_t integer_attribute(const tarsia_graph *graph, int32_t node, const char *name) {
    tarsia_attribute attribute;
    for (size_t index = 0; tarsia_graph_node_attribute(graph, node, index, &attribute); index++) {
        if (strcmp(attribute.name, name) == 0) {
            return attribute.integer;
        }
    }
    return 0;
}
