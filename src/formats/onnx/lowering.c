// Gives one node's outputs their values: by its row, by a function of the model, or by a step that
// says why the node cannot be run.
#include <stdio.h>

#include "base/error.h"
#include "formats/onnx/importer.h"

// ---- By a row or a function ----

// With its domain, unless that is the default.
static const char *full_name(const struct onnx_node *node) {
    char name[256];
    const struct span domain = is_default_domain(node->domain) ? (struct span){0} : node->domain;
    snprintf(name, sizeof(name), "%.*s%s%.*s", SPAN_TEXT(domain), domain.size != 0 ? ":" : "",
             SPAN_TEXT(node->operator_name));
    return text_of(node->sketch, span_of(name));
}

static void check_inputs(struct onnx_node *node) {
    const struct onnx_row *row = node->row;
    for (size_t index = 0; index < max_size(node->input_count, row->min_inputs); index++) {
        const struct value *input = exact_input(node, index);
        if (input == NULL) {
            if (index < row->min_inputs) {
                INVALID(node, "expected input %zu, found none", index);
            }
            continue;
        }
        if (index >= row->max_inputs && row->max_inputs != MANY_INPUTS) {
            INVALID(node, "expected at most %d inputs, found %zu", row->max_inputs,
                    node->input_count);
        }
        // Integers of a few bits are held as bytes, which only decoding them does not notice.
        const char *type = input->foreign_type;
        if (input->tensor.type == TARSIA_TYPE_OPAQUE ||
            (type != NULL && !span_is(node->operator_name, "DequantizeLinear"))) {
            REFUSE(node, "expected a type that Tarsia has, found %s in '%.*s'",
                   type != NULL ? type : "another", SPAN_TEXT(node->input_names[index]));
        }
    }
}

static void apply_row(struct onnx_node *node) {
    check_inputs(node);
    if (node->sketch->status != TARSIA_OK) {
        return;
    }
    struct value *result = node->row->lower(node);
    if (result != NULL) {
        set_output(node, 0, result);
    }
    for (size_t index = 0; index < node->attribute_count; index++) {
        const struct span name = node->attributes[index].name;
        // Tools leave notes of their own under such names.
        if (!node->attributes[index].was_read && (name.size == 0 || name.bytes[0] != '_')) {
            REFUSE(node, "expected attributes that Tarsia knows, found '%.*s'", SPAN_TEXT(name));
        }
    }
}

static const struct function *find_function(const struct onnx_node *node) {
    const struct span overload = protobuf_last(node->message, NODE_OVERLOAD).content;
    const struct function *function =
        names_find(&node->scope->importer->functions, node->operator_name);
    while (function != NULL && sketch_spend(node->sketch, sizeof(*function)) &&
           !(spans_equal(function->domain, node->domain) &&
             spans_equal(function->overload, overload))) {
        function = function->namesake;
    }
    return function;
}

static void apply_function(struct onnx_node *node, const struct function *function) {
    struct scope *scope = scope_of_function(node, function->message);
    if (scope != NULL &&
        (node->input_count > scope->input_count || node->output_count > scope->output_count)) {
        INVALID(node,
                "expected at most the function's %zu inputs and %zu outputs, found %zu and %zu",
                scope->input_count, scope->output_count, node->input_count, node->output_count);
    }
    if (scope == NULL || node->sketch->status != TARSIA_OK) {
        return;
    }
    const struct values results =
        scope_lower(scope, (struct values){node->inputs, node->input_count});
    for (size_t index = 0; index < results.count; index++) {
        set_exact_output(node, index, results.items[index]);
    }
}

static void apply(struct onnx_node *node, const char *name) {
    const struct function *function = find_function(node);
    node->row = names_find(&node->scope->importer->rows, span_of(name));
    if (function != NULL) {
        apply_function(node, function);
    } else if (node->row != NULL) {
        apply_row(node);
    } else {
        REFUSE(node, "Tarsia does not have this operator");
    }
    for (size_t index = 0; index < node->output_count; index++) {
        if (!has_output(node, index) || node->outputs[index] != NULL) {
            continue;
        }
        node->outputs[index] =
            scope_find(node->scope, node->output_names[index])->reader_count == 0
                ? sketch_argument(node->sketch, TARSIA_TYPE_OPAQUE, UNKNOWN_RANK)
                : REFUSE(node, "expected no reader of output %zu, found one", index);
    }
}

// ---- A node that cannot be run ----

static struct value *doubtful_input(const struct onnx_node *node) {
    for (size_t index = 0; index < node->input_count; index++) {
        if (node->inputs[index] != NULL && node->inputs[index]->is_doubtful) {
            return node->inputs[index];
        }
    }
    return NULL;
}

// Whether the node was found invalid only, perhaps, because an input's type or rank is our guess. A
// budget that has run out, and the failure of a node within this one, are not that.
static bool may_have_failed_by_guess(const struct onnx_node *node) {
    return node->sketch->status == TARSIA_INVALID_MODEL && node->sketch->bytes_left != 0 &&
           !node->scope->importer->is_failure_placed && node->row != NULL &&
           doubtful_input(node) != NULL;
}

static void guess_output(const struct onnx_node *node, size_t index) {
    struct value *output = node->outputs[index];
    const struct value *first = node->input_count != 0 ? node->inputs[0] : NULL;
    const struct binding *binding =
        has_output(node, index) ? scope_find(node->scope, node->output_names[index]) : NULL;
    const struct declaration declared =
        onnx_declaration(binding != NULL ? binding->declaration : (struct span){0});
    if (declared.tensor.type != TARSIA_TYPE_OPAQUE) {
        output->tensor = declared.tensor;
    } else if (first != NULL && first->tensor.type != TARSIA_TYPE_OPAQUE) {
        output->tensor.type = first->tensor.type;
    }
    output->rank = declared.has_shape ? declared.tensor.shape.rank : UNKNOWN_RANK;
}

// The model opens all the same, so that every such node can be listed at once.
static void stand_in(struct onnx_node *node, const char *name) {
    struct sketch *sketch = node->sketch;
    sketch->status = TARSIA_OK;
    // After a node that is listed, the objection to a known operator may be to our own guesses.
    struct value *cause = node->row != NULL ? doubtful_input(node) : NULL;
    struct step *step = add_opaque_step(
        sketch, NULL, (struct values){node->inputs, node->input_count}, node->output_count);
    const char *reason = text_of(sketch, span_of(sketch->error.message));
    for (size_t index = 0; step != NULL && index < node->output_count; index++) {
        step->operator_name = name;
        step->unsupported = reason;
        node->outputs[index] = cause != NULL ? cause : step->outputs.items[index];
        if (cause == NULL) {
            guess_output(node, index);
        }
    }
}

static void place_failure(const struct onnx_node *node, const char *name) {
    struct importer *importer = node->scope->importer;
    const struct span own_name = protobuf_last(node->message, NODE_NAME).content;
    if (!importer->is_failure_placed) {
        const bool has_name = own_name.size != 0 || node->output_count == 0;
        error_add_context(&node->sketch->error, "%s node %s'%.*s'", name,
                          has_name ? "" : "with the output ",
                          SPAN_TEXT(has_name ? own_name : node->output_names[0]));
    }
    importer->is_failure_placed = true;
}

static void bind_outputs(struct onnx_node *node) {
    for (size_t index = 0; index < node->output_count; index++) {
        struct value *output = node->outputs[index];
        if (!has_output(node, index)) {
            continue;
        }
        // A node that hands its input on is no reader of it.
        output->reader_count -= output == exact_input(node, 0) && output->reader_count != 0;
        scope_bind(node->scope, node->output_names[index], output);
    }
}

void node_lower(struct onnx_node *node) {
    struct sketch *sketch = node->sketch;
    const char *name = full_name(node);
    const char *outer_name = sketch->name;
    const void *outer_source = sketch->source;
    node->inputs = sketch_allocate(sketch, node->input_count, sizeof(struct value *));
    node->outputs = sketch_allocate(sketch, node->output_count, sizeof(struct value *));
    sketch->name = node->output_count != 0 ? text_of(sketch, node->output_names[0]) : "";
    sketch->source = node;
    for (size_t index = 0; sketch->status == TARSIA_OK && index < node->input_count; index++) {
        const struct span input = node->input_names[index];
        node->inputs[index] = input.size != 0 ? scope_value(node->scope, input) : NULL;
    }
    if (sketch->status == TARSIA_OK) {
        apply(node, name);
        if (sketch->status == TARSIA_UNSUPPORTED || may_have_failed_by_guess(node)) {
            stand_in(node, name);
        }
    }
    sketch->name = outer_name;
    sketch->source = outer_source;
    if (sketch->status == TARSIA_OK) {
        bind_outputs(node);
    } else {
        place_failure(node, name);
    }
}
