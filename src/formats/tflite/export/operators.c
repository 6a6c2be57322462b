// Operator codes with their versions, and the options of new operators.
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/export/export.h"
#include "formats/tflite/loader.h"
#include "formats/tflite/operators.h"
#include "ops/operators.h"

enum {
    // The codes that fit the old field of one byte, which are all that a fresh head has.
    SHORT_CODES = 127,
    TRANSPOSE_CONV_BIAS = 3,
};

// The versions in which LiteRT's operators gained what a new or rewired node may use.
enum {
    FIRST_VERSION = 1,
    DEQUANTIZE_INT8_VERSION = 2,
    DEQUANTIZE_16_BITS_VERSION = 3,
    DEQUANTIZE_PER_CHANNEL_VERSION = 5,
    TRANSPOSE_CONV_BIAS_VERSION = 3,
};

int32_t export_dequantize_version(tarsia_type type, bool has_channels) {
    if (has_channels) {
        return DEQUANTIZE_PER_CHANNEL_VERSION;
    }
    if (type == TARSIA_UINT8) {
        return FIRST_VERSION;
    }
    return type == TARSIA_INT8 ? DEQUANTIZE_INT8_VERSION : DEQUANTIZE_16_BITS_VERSION;
}

static int32_t needed_version(const tarsia_graph *graph, const struct graph_node *node) {
    const tarsia_id_list inputs = node->description.inputs;
    if (node->descriptor == &operator_transpose_conv && inputs.count > TRANSPOSE_CONV_BIAS) {
        return TRANSPOSE_CONV_BIAS_VERSION;
    }
    const tarsia_tensor *input = &graph->tensors[inputs.ids[0]].description;
    return node->descriptor == &operator_dequantize
               ? export_dequantize_version(input->type, input->quantization.count > 1)
               : FIRST_VERSION;
}

struct draft *export_code_of(const struct export *export, const struct draft *table) {
    return draft_child(draft_child(export->model, MODEL_OPERATOR_CODES),
                       (uint32_t)draft_int32(table, OPERATOR_CODE_INDEX));
}

static int32_t version_of(const struct draft *code) {
    return draft_has(code, CODE_VERSION) ? draft_int32(code, CODE_VERSION) : FIRST_VERSION;
}

void export_update_version(struct export *export, int32_t node) {
    const tarsia_graph *graph = export->request->graph;
    const struct draft *table =
        draft_child(draft_child(export->subgraph, SUBGRAPH_OPERATORS), (size_t)node);
    struct draft *code = export_code_of(export, table);
    const int32_t version = needed_version(graph, &graph->nodes[node]);
    if (version > version_of(code) && !draft_has(code, CODE_CUSTOM_NAME)) {
        draft_set_int32(code, CODE_VERSION, version);
    }
}

int32_t export_find_code(const struct export *export, int32_t builtin, int32_t version) {
    const int32_t short_builtin = (int32_t)min_int(builtin, SHORT_CODES);
    struct draft *codes = draft_list_in(export->model, MODEL_OPERATOR_CODES);
    for (size_t index = 0; index < draft_count(codes); index++) {
        const struct draft *code = draft_child(codes, index);
        if (max_int(draft_int8(code, CODE_SHORT_BUILTIN), draft_int32(code, CODE_BUILTIN)) ==
                builtin &&
            draft_int8(code, CODE_SHORT_BUILTIN) == short_builtin && version_of(code) == version) {
            return (int32_t)index;
        }
    }
    struct draft *code = draft_append_table(codes);
    draft_set_int8(code, CODE_SHORT_BUILTIN, short_builtin);
    draft_set_int32(code, CODE_BUILTIN, builtin);
    draft_set_int32(code, CODE_VERSION, version);
    return (int32_t)draft_count(codes) - 1;
}

// False for a kind of option that no new node has.
static bool write_option(const struct graph_node *node, const struct tflite_option *option,
                         struct draft *options) {
    tarsia_attribute value = {0};
    for (size_t index = 0; attributes_get(node->descriptor, node->attributes, index, &value) &&
                           strcmp(value.name, option->attribute) != 0;
         index++) {
    }
    switch (option->kind) {
    case OPTION_FLAG:
        draft_set_int8(options, option->field, value.integer != 0);
        return true;
    case OPTION_REAL:
        draft_set_float(options, option->field, (float)value.real);
        return true;
    case OPTION_ACTIVATION:
        return value.choice != NULL && strcmp(value.choice, "none") == 0;
    default:
        return option->kind == OPTION_WEIGHTS_FORMAT;
    }
}

static const struct tflite_operator *find_row(const struct operator_descriptor *descriptor) {
    for (int32_t code = 0; code < SHORT_CODES; code++) {
        const struct tflite_operator *row = tflite_find_operator(code, "");
        if (row != NULL && row->descriptor == descriptor) {
            return row;
        }
    }
    return NULL;
}

tarsia_status export_add_operator(struct export *export, int32_t node, struct draft **added) {
    const tarsia_graph *graph = export->request->graph;
    const struct graph_node *source = &graph->nodes[node];
    const struct tflite_operator *row = find_row(source->descriptor);
    bool is_written = row != NULL;
    *added = draft_append_table(draft_list_in(export->subgraph, SUBGRAPH_OPERATORS));
    if (row != NULL) {
        draft_set_int32(*added, OPERATOR_CODE_INDEX,
                        export_find_code(export, row->code, needed_version(graph, source)));
    }
    if (row != NULL && row->options != NULL) {
        struct draft *options =
            draft_set_union(*added, OPERATOR_OPTIONS, (uint8_t)row->options_type);
        for (const struct tflite_option *option = row->options; option->attribute != NULL;
             option++) {
            is_written &= write_option(source, option, options);
        }
    }
    return is_written ? TARSIA_OK
                      : FAIL(export->error, TARSIA_INTERNAL_ERROR,
                             "expected a new node that can be written, found %s",
                             source->description.operator_name);
}
