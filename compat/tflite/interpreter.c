// An interpreter's own calls, which are about subgraph 0.
#include <stdlib.h>

#include "handles.h"

_Static_assert(sizeof(int) == sizeof(int32_t), "lists of tensors are handed out as they are");

static void report_foreign_delegate(const struct reporter *reporter) {
    report(reporter, "a delegate other than XNNPACK's is ignored: Tarsia runs the model itself");
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options) {
    if (model == NULL) {
        return NULL;
    }
    const tarsia_graph *root = tarsia_model_graph(model->model);
    const size_t count = tarsia_graph_subgraph_count(root);
    TfLiteInterpreter *interpreter = calloc(1, sizeof(*interpreter) + count * sizeof(struct entry));
    if (interpreter == NULL) {
        return NULL;
    }
    // Its count of users is no part of what the caller sees as constant.
    interpreter->model = (TfLiteModel *)model;
    atomic_fetch_add(&interpreter->model->user_count, 1);
    interpreter->options = options != NULL ? *options : (TfLiteInterpreterOptions){0};
    interpreter->entry_count = count;
    for (size_t index = 0; index < count; index++) {
        interpreter->entries[index].graph = tarsia_graph_subgraph(root, index);
    }
    if (!entry_open(interpreter->entries)) {
        TfLiteInterpreterDelete(interpreter);
        return NULL;
    }
    if (interpreter->options.has_foreign_delegate) {
        report_foreign_delegate(&interpreter->options.reporter);
    }
    return interpreter;
}

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter) {
    if (interpreter == NULL) {
        return;
    }
    for (size_t index = 0; index < interpreter->entry_count; index++) {
        entry_close(&interpreter->entries[index]);
    }
    tarsia_session_destroy(interpreter->session);
    TfLiteModelDelete(interpreter->model);
    free(interpreter);
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter,
                                                      TfLiteDelegate *delegate) {
    if (interpreter == NULL || delegate == NULL) {
        return kTfLiteError;
    }
    TfLiteInterpreterOptionsAddDelegate(&((TfLiteInterpreter *)interpreter)->options, delegate);
    if (!is_xnnpack(delegate)) {
        report_foreign_delegate(&interpreter->options.reporter);
    }
    return kTfLiteOk;
}

// ---- Tensors ----

static tarsia_id_list inputs_of(const TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? tarsia_graph_inputs(interpreter->entries->graph)
                               : (tarsia_id_list){0};
}

static tarsia_id_list outputs_of(const TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? tarsia_graph_outputs(interpreter->entries->graph)
                               : (tarsia_id_list){0};
}

static int32_t listed(tarsia_id_list list, int32_t index) {
    return index >= 0 && (size_t)index < list.count ? list.ids[index] : TARSIA_NONE;
}

TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index) {
    return interpreter != NULL ? entry_tensor(interpreter->entries, index) : NULL;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)inputs_of(interpreter).count;
}

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter) {
    return (const int *)inputs_of(interpreter).ids;
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter,
                                             int32_t input_index) {
    return listed(inputs_of(interpreter), input_index);
}

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter,
                                              int32_t input_index) {
    return TfLiteInterpreterGetTensor(interpreter, listed(inputs_of(interpreter), input_index));
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)outputs_of(interpreter).count;
}

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter) {
    return (const int *)outputs_of(interpreter).ids;
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter,
                                              int32_t output_index) {
    return listed(outputs_of(interpreter), output_index);
}

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter,
                                                     int32_t output_index) {
    return TfLiteInterpreterGetTensor(interpreter, listed(outputs_of(interpreter), output_index));
}

static tarsia_id_list variables_of(const TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? interpreter->entries->variables : (tarsia_id_list){0};
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter) {
    return (int32_t)variables_of(interpreter).count;
}

TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter,
                                                 int32_t variable_index) {
    return TfLiteInterpreterGetTensor(interpreter,
                                      listed(variables_of(interpreter), variable_index));
}

// ---- Running ----

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t input_index,
                                                const int *input_dims, int32_t input_dims_size) {
    return interpreter != NULL ? entry_resize(interpreter, interpreter->entries,
                                              (size_t)input_index, input_dims, input_dims_size)
                               : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? entry_allocate(interpreter, interpreter->entries) : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? entry_invoke(interpreter, interpreter->entries) : kTfLiteError;
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter) {
    if (interpreter == NULL || !interpreter->options.allows_cancelling) {
        return kTfLiteError;
    }
    tarsia_session *session = interpreter->session;
    if (session != NULL) {
        tarsia_session_cancel(session);
    }
    return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter) {
    tarsia_error error;
    if (interpreter == NULL) {
        return kTfLiteError;
    }
    if (interpreter->session != NULL &&
        tarsia_session_reset(interpreter->session, &error) != TARSIA_OK) {
        return report(&interpreter->options.reporter, "%s", error.message);
    }
    return kTfLiteOk;
}
