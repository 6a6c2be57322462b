#include "passes/interface.h"

#include <string.h>

#include "base/error.h"
#include "graph/shape.h"
#include "ops/operators.h"
#include "passes/layout.h"
#include "passes/queries.h"

// The inputs, or the outputs.
struct side {
    bool is_output;
    const char *word;
    const char *const *aliases; // their names in the signature, or NULL
    size_t count;
    int32_t *ids;
    tarsia_form *forms;
};

// ---- What is asked for ----

// Nodes write state at times of their own, so it is handed over as it is.
static tarsia_form applicable_part(const struct graph_tensor *tensor, tarsia_form form) {
    if (tensor_is_state(tensor)) {
        return (tarsia_form){0};
    }
    const bool is_image = tensor->description.shape.rank == IMAGE_RANK;
    return (tarsia_form){.layout = is_image ? form.layout : TARSIA_LAYOUT_NHWC,
                         .as_float = form.as_float && tensor_is_quantized(&tensor->description)};
}

static tarsia_status check_layout(tarsia_layout layout, tarsia_error *error) {
    if ((unsigned)layout > TARSIA_LAYOUT_NCHW) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "expected a tarsia_layout, found %d",
                    (int)layout);
    }
    return TARSIA_OK;
}

static tarsia_status find_port(const tarsia_graph *graph, const struct side *side,
                               const tarsia_port_form *port, size_t *found, tarsia_error *error) {
    if (port->name == NULL) {
        *found = port->index;
        return *found < side->count
                   ? TARSIA_OK
                   : FAIL(error, TARSIA_INVALID_ARGUMENT,
                          "expected a form for one of the %zu %ss, found index %zu", side->count,
                          side->word, *found);
    }
    for (*found = 0; *found < side->count; (*found)++) {
        if ((side->aliases != NULL && strcmp(side->aliases[*found], port->name) == 0) ||
            strcmp(graph->tensors[side->ids[*found]].description.name, port->name) == 0) {
            return TARSIA_OK;
        }
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "found no %s '%s'; the model has%s", side->word,
                 port->name, side->count == 0 ? " none" : "");
    for (size_t index = 0; index < side->count; index++) {
        error_append(error, "%s '%s'", index == 0 ? "" : ",",
                     graph->tensors[side->ids[index]].description.name);
    }
    return TARSIA_INVALID_ARGUMENT;
}

// A form that names its port must apply to it.
static tarsia_status choose_for_port(const tarsia_graph *graph, const struct side *side,
                                     const tarsia_port_form *port, tarsia_error *error) {
    size_t index = 0;
    TRY(check_layout(port->form.layout, error));
    TRY(find_port(graph, side, port, &index, error));
    const struct graph_tensor *tensor = &graph->tensors[side->ids[index]];
    const tarsia_tensor *found = &tensor->description;
    const tarsia_form form = applicable_part(tensor, port->form);
    const bool misses_layout = form.layout != port->form.layout;
    if (misses_layout || (port->form.as_float && !form.as_float && found->type != TARSIA_FLOAT32)) {
        return FAIL(error, TARSIA_INVALID_ARGUMENT, "%s '%s': expected %s, found %s%s %s",
                    side->word, found->name,
                    misses_layout ? "rank 4 for NCHW" : "a quantised type to give as float32",
                    tensor_is_state(tensor) ? "state of " : "", tarsia_type_name(found->type),
                    shape_text(&found->shape).text);
    }
    side->forms[index] = form;
    return TARSIA_OK;
}

static tarsia_status choose_forms(const tarsia_graph *graph, const struct side *side,
                                  const struct interface_request *request, tarsia_error *error) {
    for (size_t index = 0; index < side->count; index++) {
        side->forms[index] = applicable_part(&graph->tensors[side->ids[index]], request->form);
    }
    for (size_t index = 0; index < request->port_count; index++) {
        if (request->ports[index].is_output == side->is_output) {
            TRY(choose_for_port(graph, side, &request->ports[index], error));
        }
    }
    return TARSIA_OK;
}

// ---- Adding nodes. Each step moves `*end` one tensor further out. ----

struct step {
    const struct operator_descriptor *descriptor;
    tarsia_tensor outer;
    int32_t parameter; // the node's second input, or TARSIA_NONE
};

static tarsia_status add_step(tarsia_graph *graph, bool is_output, const struct step *step,
                              int32_t *end, tarsia_error *error) {
    const int32_t inner = *end;
    *end = (int32_t)graph->tensor_count;
    TRY(graph_add_tensor(graph, &step->outer, TARSIA_NONE, error));
    if (!is_output) {
        // A file may give an input data, which would now make it a constant.
        graph->tensors[inner].description = blank_copy(graph, inner);
    }
    const int32_t inputs[] = {is_output ? inner : *end, step->parameter};
    const tarsia_node node = {.inputs = {inputs, step->parameter == TARSIA_NONE ? 1 : 2},
                              .outputs = {is_output ? end : &inner, 1}};
    return graph_add_node(graph, step->descriptor, &node, error);
}

static tarsia_status add_transpose(tarsia_graph *graph, bool is_output, int32_t *end,
                                   tarsia_error *error) {
    const tarsia_tensor *permutation = is_output ? &to_channels_first : &to_channels_last;
    const struct step step = {&operator_transpose, tensor_channels_first(blank_copy(graph, *end)),
                              (int32_t)graph->tensor_count};
    TRY(graph_add_tensor(graph, permutation, TARSIA_NONE, error));
    return add_step(graph, is_output, &step, end, error);
}

static tarsia_status add_float_step(tarsia_graph *graph, bool is_output, int32_t *end,
                                    tarsia_error *error) {
    struct step step = {is_output ? &operator_dequantize : &operator_quantize,
                        blank_copy(graph, *end), TARSIA_NONE};
    step.outer.type = TARSIA_FLOAT32;
    step.outer.quantization = (tarsia_quantization){0};
    return add_step(graph, is_output, &step, end, error);
}

// The transpose is on the inside, where the elements are narrower.
static tarsia_status convert_side(tarsia_graph *graph, struct side *side,
                                  const struct interface_request *request, struct region *temporary,
                                  tarsia_error *error) {
    const tarsia_id_list ends = side->is_output ? graph->outputs : graph->inputs;
    side->count = ends.count;
    side->ids = region_copy(temporary, ends.ids, ends.count, sizeof(*side->ids));
    side->forms = region_allocate(temporary, ends.count, sizeof(*side->forms));
    if (side->ids == NULL || side->forms == NULL) {
        return FAIL_OUT_OF_MEMORY(error);
    }
    TRY(choose_forms(graph, side, request, error));
    for (size_t index = 0; index < side->count; index++) {
        if (side->forms[index].layout == TARSIA_LAYOUT_NCHW) {
            TRY(add_transpose(graph, side->is_output, &side->ids[index], error));
        }
        if (side->forms[index].as_float) {
            TRY(add_float_step(graph, side->is_output, &side->ids[index], error));
        }
    }
    return TARSIA_OK;
}

tarsia_status graph_convert_interface(tarsia_graph *graph, const struct interface_request *request,
                                      struct region *temporary, tarsia_error *error) {
    TRY(check_layout(request->form.layout, error));
    if (request->form.layout == TARSIA_LAYOUT_NHWC && !request->form.as_float &&
        request->port_count == 0) {
        return TARSIA_OK;
    }
    struct side inputs = {.word = "input"};
    struct side outputs = {.is_output = true, .word = "output"};
    if (request->signature != NULL) {
        inputs.aliases = request->signature->input_names;
        outputs.aliases = request->signature->output_names;
    }
    TRY(convert_side(graph, &inputs, request, temporary, error));
    TRY(convert_side(graph, &outputs, request, temporary, error));
    return tarsia_graph_set_interface(graph, (tarsia_id_list){inputs.ids, inputs.count},
                                      (tarsia_id_list){outputs.ids, outputs.count}, error);
}
