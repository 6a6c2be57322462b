// Signature runners: an entry of an interpreter, with its inputs and outputs by name.
#include <stdlib.h>
#include <string.h>

#include "handles.h"

struct TfLiteSignatureRunner {
    TfLiteInterpreter *interpreter;
    struct entry *entry;
    const tarsia_signature *signature;
    const char *sorted_names[]; // the inputs', and then the outputs'
};

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter) {
    return interpreter != NULL ? (int32_t)tarsia_model_signature_count(interpreter->model->model)
                               : 0;
}

static const tarsia_signature *signature_at(const TfLiteInterpreter *interpreter, size_t index) {
    return interpreter != NULL ? tarsia_model_signature(interpreter->model->model, index) : NULL;
}

const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter,
                                             int32_t signature_index) {
    const tarsia_signature *signature = signature_at(interpreter, (size_t)signature_index);
    return signature != NULL ? signature->name : NULL;
}

static const tarsia_signature *find_signature(const TfLiteInterpreter *interpreter,
                                              const char *key) {
    const tarsia_signature *signature = signature_at(interpreter, 0);
    for (size_t next = 1; signature != NULL && strcmp(signature->name, key) != 0; next++) {
        signature = signature_at(interpreter, next);
    }
    return signature;
}

static int compare_names(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static void sort_names(const char **sorted, const char *const *names, size_t count) {
    for (size_t index = 0; index < count; index++) {
        sorted[index] = names[index];
    }
    qsort((void *)sorted, count, sizeof(*sorted), compare_names);
}

TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
                                                           const char *signature_key) {
    const tarsia_signature *signature =
        signature_key != NULL ? find_signature(interpreter, signature_key) : NULL;
    if (signature == NULL) {
        return NULL;
    }
    // The API hands out the means to change an interpreter from a constant one.
    TfLiteInterpreter *owner = (TfLiteInterpreter *)interpreter;
    struct entry *entry = &owner->entries[signature->subgraph];
    const size_t count = signature->input_count + signature->output_count;
    TfLiteSignatureRunner *runner =
        entry_open(entry) ? malloc(sizeof(*runner) + count * sizeof(const char *)) : NULL;
    if (runner == NULL) {
        return NULL;
    }
    entry->signature = signature->subgraph != 0 ? signature->name : NULL;
    *runner = (TfLiteSignatureRunner){owner, entry, signature};
    sort_names(runner->sorted_names, signature->input_names, signature->input_count);
    sort_names(runner->sorted_names + signature->input_count, signature->output_names,
               signature->output_count);
    return runner;
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner) {
    free(runner);
}

// ---- Inputs and outputs ----

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner) {
    return runner != NULL ? runner->signature->input_count : 0;
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner) {
    return runner != NULL ? runner->signature->output_count : 0;
}

const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner,
                                              int32_t input_index) {
    const bool exists = (size_t)input_index < TfLiteSignatureRunnerGetInputCount(runner);
    return exists ? runner->sorted_names[input_index] : NULL;
}

const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner,
                                               int32_t output_index) {
    const bool exists = (size_t)output_index < TfLiteSignatureRunnerGetOutputCount(runner);
    return exists ? runner->sorted_names[runner->signature->input_count + (size_t)output_index]
                  : NULL;
}

// Its place among the subgraph's inputs or outputs; or else SIZE_MAX, and a message.
static size_t find_port(const TfLiteSignatureRunner *runner, bool is_output, const char *name) {
    if (runner == NULL || name == NULL) {
        return SIZE_MAX;
    }
    const tarsia_signature *signature = runner->signature;
    const char *const *names = is_output ? signature->output_names : signature->input_names;
    for (size_t index = 0; index < (is_output ? signature->output_count : signature->input_count);
         index++) {
        if (strcmp(names[index], name) == 0) {
            return index;
        }
    }
    report(&runner->interpreter->options.reporter, "found no %s '%s' in the signature",
           is_output ? "output" : "input", name);
    return SIZE_MAX;
}

TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner,
                                                  const char *input_name) {
    const size_t port = find_port(runner, false, input_name);
    return port != SIZE_MAX
               ? entry_tensor(runner->entry, tarsia_graph_inputs(runner->entry->graph).ids[port])
               : NULL;
}

const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *output_name) {
    const size_t port = find_port(runner, true, output_name);
    return port != SIZE_MAX
               ? entry_tensor(runner->entry, tarsia_graph_outputs(runner->entry->graph).ids[port])
               : NULL;
}

// ---- Running ----

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner,
                                                    const char *input_name, const int *input_dims,
                                                    int32_t input_dims_size) {
    const size_t port = find_port(runner, false, input_name);
    return port != SIZE_MAX
               ? entry_resize(runner->interpreter, runner->entry, port, input_dims, input_dims_size)
               : kTfLiteError;
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner) {
    return runner != NULL ? entry_allocate(runner->interpreter, runner->entry) : kTfLiteError;
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner) {
    return runner != NULL ? entry_invoke(runner->interpreter, runner->entry) : kTfLiteError;
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner) {
    return runner != NULL ? TfLiteInterpreterCancel(runner->interpreter) : kTfLiteError;
}
