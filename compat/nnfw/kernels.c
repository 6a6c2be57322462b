#include "kernels.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

// ---- As Tarsia's operators ----

static tarsia_operand operand_at(const tarsia_custom_call *call, size_t index) {
    return index < call->input_count ? tarsia_custom_input(call, index)
                                     : tarsia_custom_output(call, index - call->input_count);
}

// A kernel has no way to state shapes, so the outputs keep those of the file.
static tarsia_status check_operands(const tarsia_custom_call *call, tarsia_shape *shapes,
                                    tarsia_error *error) {
    (void)shapes;
    for (size_t index = 0; index < call->input_count + call->output_count; index++) {
        const tarsia_tensor *tensor = operand_at(call, index).tensor;
        nnfw_tensorinfo info;
        if (tensor != NULL && !tensor_describe(tensor, &info)) {
            snprintf(error->message, sizeof(error->message),
                     "expected an NNFW_TYPE of rank %d at most, found %s of rank %d", NNFW_MAX_RANK,
                     tarsia_type_name(tensor->type), (int)tensor->shape.rank);
            return TARSIA_UNSUPPORTED;
        }
    }
    return TARSIA_OK;
}

// Scratch holds the operands, and then the options: a kernel may write those, or cast them.
static size_t options_offset(const tarsia_custom_call *call) {
    const size_t bytes = (call->input_count + call->output_count) * sizeof(nnfw_operand);
    return (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

static size_t scratch_bytes(const tarsia_custom_call *call) {
    return options_offset(call) + call->option_bytes;
}

static tarsia_status run(const tarsia_custom_call *call, tarsia_error *error) {
    (void)error;
    nnfw_operand *operands = call->scratch;
    nnfw_custom_kernel_params parameters = {0, operands, call->output_count,
                                            operands + call->input_count};
    for (size_t index = 0; index < call->input_count + call->output_count; index++) {
        const tarsia_operand operand = operand_at(call, index);
        operands[index] = (nnfw_operand){.allocation = operand.data};
        if (operand.tensor != NULL) {
            tensor_describe(operand.tensor, &operands[index].type);
        }
        if (operand.tensor != NULL && index < call->input_count) {
            parameters.ninputs = index + 1;
        }
    }
    char *options = NULL;
    if (call->option_bytes != 0) {
        options = (char *)call->scratch + options_offset(call);
        memcpy(options, call->options, call->option_bytes);
    }
    const struct kernel *kernel = call->context;
    kernel->evaluate(&parameters, options, call->option_bytes);
    return TARSIA_OK;
}

// Its output_count is 0 if no node needs it.
static tarsia_custom_operator describe(struct kernel *kernel, const tarsia_graph *root) {
    tarsia_custom_operator custom = {
        .name = kernel->name,
        .context = kernel,
        .infer = check_operands,
        .scratch_bytes = scratch_bytes,
        .run = run,
    };
    for (size_t number = 0; number < tarsia_graph_subgraph_count(root); number++) {
        const tarsia_graph *graph = tarsia_graph_subgraph(root, number);
        for (int32_t id = 0; (size_t)id < tarsia_graph_node_count(graph); id++) {
            const tarsia_node *node = tarsia_graph_node(graph, id);
            if (tarsia_graph_node_unsupported(graph, id) != NULL &&
                strcmp(node->operator_name, kernel->name) == 0) {
                custom.max_inputs =
                    node->inputs.count > custom.max_inputs ? node->inputs.count : custom.max_inputs;
                custom.output_count = node->outputs.count;
            }
        }
    }
    return custom;
}

static NNFW_STATUS reopen(nnfw_session *session, const tarsia_model_options *options) {
    struct source *source = &session->source;
    size_t size = 0;
    const void *bytes = tarsia_model_bytes(source->file, &size);
    tarsia_model *model = NULL;
    tarsia_error *error = &session->error;
    // A pipeline is not one run of bytes.
    TRY(session_outcome(
        session, bytes != NULL ? tarsia_model_open_buffer(bytes, size, options, &model, error)
                               : tarsia_model_open_file(source->path, options, &model, error)));
    if (!entries_suit(session->entries, session->entry_count, model)) {
        tarsia_model_close(model);
        return FAIL(session, NNFW_STATUS_ERROR, "the package has changed since it was loaded");
    }
    quantization_forget_model(&session->quantization);
    if (source->model != source->file) {
        tarsia_model_close(source->model);
    }
    source->model = model;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS kernels_bind(nnfw_session *session) {
    tarsia_custom_operator *operators = calloc(session->kernels.count + 1, sizeof(*operators));
    if (operators == NULL) {
        return FAIL_OUT_OF_MEMORY(session);
    }
    size_t count = 0;
    for (struct kernel *kernel = session->kernels.first; kernel != NULL; kernel = kernel->next) {
        operators[count] = describe(kernel, tarsia_model_graph(session->source.file));
        count += operators[count].output_count != 0;
    }
    const tarsia_model_options options = {.custom_operators = operators,
                                          .custom_operator_count = count};
    const NNFW_STATUS status = count != 0 ? reopen(session, &options) : NNFW_STATUS_NO_ERROR;
    free(operators);
    return status;
}

// ---- Registering ----

NNFW_STATUS nnfw_register_custom_op_info(nnfw_session *session, const char *id,
                                         custom_kernel_registration_info *info) {
    REQUIRE_ARGUMENT(session, id);
    REQUIRE_ARGUMENT(session, info);
    REQUIRE_ARGUMENT(session, info->eval_function);
    REQUIRE_STATE(session, STATE_CREATED | STATE_LOADED);
    struct kernel *kernel = session->kernels.first;
    while (kernel != NULL && strcmp(kernel->name, id) != 0) {
        kernel = kernel->next;
    }
    if (kernel == NULL) {
        const size_t name_bytes = strlen(id) + 1;
        kernel = malloc(sizeof(*kernel) + name_bytes);
        if (kernel == NULL) {
            return FAIL_OUT_OF_MEMORY(session);
        }
        memcpy(kernel->name, id, name_bytes);
        kernel->next = session->kernels.first;
        session->kernels.first = kernel;
        session->kernels.count++;
    }
    kernel->evaluate = info->eval_function;
    return NNFW_STATUS_NO_ERROR;
}

void kernels_release(struct kernels *kernels) {
    while (kernels->first != NULL) {
        struct kernel *kernel = kernels->first;
        kernels->first = kernel->next;
        free(kernel);
    }
}
