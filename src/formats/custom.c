#include "formats/custom.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "formats/flexbuffer.h"
#include "ops/fields.h"

struct custom_entry {
    struct operator_descriptor descriptor; // first, so that it leads to the entry
    tarsia_custom_operator custom;
    const struct custom_entry *next;
};

struct custom_attributes {
    struct attribute_bytes options;
    const tarsia_custom_operator *custom; // not a field: set with the node
};

static const struct attribute_field fields[] = {
    {FIELD(custom_attributes, options, TARSIA_ATTRIBUTE_BYTES)},
    END_OF_FIELDS,
};

// ---- The descriptor's functions ----

static const tarsia_custom_operator *custom_of(const struct operator_call *call) {
    return ((const struct custom_attributes *)call->attributes)->custom;
}

static tarsia_custom_call public_call(const struct operator_call *call) {
    const struct custom_attributes *attributes = call->attributes;
    return (tarsia_custom_call){
        .context = attributes->custom->context,
        .options = attributes->options.bytes,
        .option_bytes = attributes->options.count,
        .input_count = call->input_count,
        .output_count = call->output_count,
        .scratch = call->scratch,
        .node = call,
    };
}

static tarsia_status pass_on(tarsia_status status, const tarsia_error *report,
                             tarsia_error *error) {
    if (status == TARSIA_OK) {
        return status;
    }
    if (report->message[0] == '\0') {
        return FAIL(error, status, "the operator failed with no message");
    }
    return FAIL(error, status, "%.*s", TARSIA_ERROR_CAPACITY - 1, report->message);
}

static tarsia_status infer(const struct operator_call *call, tarsia_shape *shapes,
                           tarsia_error *error) {
    for (size_t index = 0; index < call->output_count; index++) {
        shapes[index] = call->outputs[index].tensor->shape;
    }
    const tarsia_custom_call given = public_call(call);
    tarsia_error report = {0};
    return pass_on(custom_of(call)->infer(&given, shapes, &report), &report, error);
}

static size_t scratch_bytes(const struct operator_call *call) {
    const tarsia_custom_call given = public_call(call);
    return custom_of(call)->scratch_bytes(&given);
}

static tarsia_status run(const struct operator_call *call, tarsia_error *error) {
    const tarsia_custom_call given = public_call(call);
    tarsia_error report = {0};
    return pass_on(custom_of(call)->run(&given, &report), &report, error);
}

// ---- Adding and finding ----

const struct operator_descriptor *custom_find(const tarsia_graph *graph, const char *name) {
    for (const struct custom_entry *entry = graph->family->custom_operators; entry != NULL;
         entry = entry->next) {
        if (strcmp(entry->descriptor.name, name) == 0) {
            return &entry->descriptor;
        }
    }
    return NULL;
}

static tarsia_status check_custom(const tarsia_graph *graph, const tarsia_custom_operator *custom,
                                  tarsia_error *error) {
    REQUIRE_ARGUMENT(custom->infer, error);
    REQUIRE_ARGUMENT(custom->run, error);
    if (custom->name[0] == '\0' || custom_find(graph, custom->name) != NULL) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a name of its own, found %s",
                    custom->name[0] == '\0' ? "an empty one" : "it twice");
    }
    if (custom->min_inputs > custom->max_inputs || custom->max_inputs > TARSIA_CUSTOM_MAX_INPUTS) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected max_inputs from min_inputs, %zu, to %d, found %zu",
                    custom->min_inputs, TARSIA_CUSTOM_MAX_INPUTS, custom->max_inputs);
    }
    if (custom->output_count == 0 || custom->output_count >= ANY_COUNT) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected an output_count from 1 to %d, found %zu", ANY_COUNT - 1,
                    custom->output_count);
    }
    if (custom->max_inputs < sizeof(custom->static_inputs) * CHAR_BIT &&
        custom->static_inputs >> custom->max_inputs != 0) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT,
                    "expected static_inputs among the %zu inputs, found the bits 0x%x",
                    custom->max_inputs, (unsigned)custom->static_inputs);
    }
    return TARSIA_OK;
}

tarsia_status tarsia_graph_add_operator(tarsia_graph *graph, const tarsia_custom_operator *custom,
                                        tarsia_error *error) {
    REQUIRE_ARGUMENT(graph, error);
    REQUIRE_ARGUMENT(custom, error);
    REQUIRE_ARGUMENT(custom->name, error);
    const tarsia_status status = check_custom(graph, custom, error);
    if (status != TARSIA_OK) {
        error_add_context(error, "custom operator '%s'", custom->name);
        return status;
    }
    struct custom_entry *entry = region_allocate(graph_region(graph), 1, sizeof(*entry));
    const char *name = region_copy_text(graph_region(graph), custom->name, strlen(custom->name));
    if (entry == NULL || name == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    entry->descriptor = (struct operator_descriptor){
        .name = name,
        .min_inputs = (uint32_t)custom->min_inputs,
        .max_inputs = (uint32_t)custom->max_inputs,
        .output_count = (uint32_t)custom->output_count,
        .traits = custom->is_pure ? 0 : OPERATOR_IMPURE,
        .static_inputs = custom->static_inputs,
        .fields = fields,
        .attribute_bytes = sizeof(struct custom_attributes),
        .infer = infer,
        .run = run,
        .scratch_bytes = custom->scratch_bytes != NULL ? scratch_bytes : NULL,
    };
    entry->custom = *custom;
    entry->custom.name = name;
    entry->next = graph->family->custom_operators;
    graph->family->custom_operators = entry;
    return TARSIA_OK;
}

tarsia_status custom_add_all(tarsia_graph *graph, const tarsia_model_options *options,
                             tarsia_error *error) {
    for (size_t index = 0; options != NULL && index < options->custom_operator_count; index++) {
        REQUIRE_ARGUMENT(options->custom_operators, error);
        TRY(tarsia_graph_add_operator(graph, &options->custom_operators[index], error));
    }
    return TARSIA_OK;
}

tarsia_status custom_add_node(tarsia_graph *graph, const struct operator_descriptor *descriptor,
                              const tarsia_node *node, tarsia_error *error) {
    TRY(graph_add_node(graph, descriptor, node, error));
    struct custom_attributes *attributes = graph->nodes[graph->node_count - 1].attributes;
    attributes->custom = &((const struct custom_entry *)descriptor)->custom;
    return TARSIA_OK;
}

// ---- What callbacks call ----

static tarsia_operand operand_at(const struct operand *operands, size_t count, size_t index) {
    if (index >= count) {
        return (tarsia_operand){0};
    }
    return (tarsia_operand){operands[index].tensor, operands[index].data};
}

tarsia_operand tarsia_custom_input(const tarsia_custom_call *call, size_t index) {
    const struct operator_call *node = call->node;
    return operand_at(node->inputs, node->input_count, index);
}

tarsia_operand tarsia_custom_output(const tarsia_custom_call *call, size_t index) {
    const struct operator_call *node = call->node;
    return operand_at(node->outputs, node->output_count, index);
}

static tarsia_status open_options(const tarsia_custom_call *call, const char *key,
                                  const void *value, struct flexbuffer_map *map,
                                  tarsia_error *error) {
    REQUIRE_ARGUMENT(call, error);
    REQUIRE_ARGUMENT(key, error);
    REQUIRE_ARGUMENT(value, error);
    return flexbuffer_open(call->options, call->option_bytes, map, error);
}

tarsia_status tarsia_custom_option_integer(const tarsia_custom_call *call, const char *key,
                                           int32_t *value, tarsia_error *error) {
    struct flexbuffer_map map;
    TRY(open_options(call, key, value, &map, error));
    return flexbuffer_integer(&map, key, value, error);
}

tarsia_status tarsia_custom_option_real(const tarsia_custom_call *call, const char *key,
                                        float *value, tarsia_error *error) {
    struct flexbuffer_map map;
    TRY(open_options(call, key, value, &map, error));
    return flexbuffer_real(&map, key, value, error);
}

tarsia_status tarsia_custom_option_flag(const tarsia_custom_call *call, const char *key,
                                        bool *value, tarsia_error *error) {
    struct flexbuffer_map map;
    TRY(open_options(call, key, value, &map, error));
    return flexbuffer_flag(&map, key, value, error);
}
