// What the handles of the C API stand for. An interpreter is one session, and each subgraph that a
// caller can run is an entry of it.
#ifndef TARSIA_COMPAT_TFLITE_HANDLES_H
#define TARSIA_COMPAT_TFLITE_HANDLES_H

#include <stdatomic.h>

#include "tarsia/session.h"
#include "tensorflow/lite/c/c_api_experimental.h"

struct reporter {
    TfLiteReporterFunction function; // NULL for stderr
    void *user_data;
};

// Gives kTfLiteError.
TfLiteStatus report(const struct reporter *reporter, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct TfLiteModel {
    tarsia_model *model;
    atomic_size_t user_count; // the caller, and its interpreters
};

struct TfLiteInterpreterOptions {
    int32_t threads;
    bool allows_cancelling;
    struct reporter reporter;
    const TfLiteDelegate *xnnpack; // the first that was added
    bool has_foreign_delegate;
};

// Whether it came from TfLiteXNNPackDelegateCreate.
bool is_xnnpack(const TfLiteDelegate *delegate);

// Adds the delegate's settings to the session's.
void apply_xnnpack(const TfLiteDelegate *delegate, tarsia_options *options);

// NULL when out of memory. It is one block, which free releases.
TfLiteTensor *tensor_create(const tarsia_tensor *description);

void tensor_update(TfLiteTensor *tensor, const tarsia_tensor *description, const void *data);

struct entry {
    const tarsia_graph *graph;
    const char *signature;      // by which the session selects it; NULL for subgraph 0
    TfLiteTensor **tensors;     // by number, each made when it is first asked for; NULL until used
    tarsia_input_shape *shapes; // one for each input
    tarsia_id_list variables;
    bool is_allocated; // for these shapes
};

struct TfLiteInterpreter {
    TfLiteModel *model;
    TfLiteInterpreterOptions options;
    _Atomic(tarsia_session *) session; // NULL until tensors are first allocated
    const struct entry *selected;
    size_t entry_count;
    struct entry entries[]; // one for each subgraph
};

// Makes the entry's inputs and outputs, unless it has them. False when out of memory.
bool entry_open(struct entry *entry);
void entry_close(struct entry *entry);

// NULL if there is no such tensor, or no memory.
TfLiteTensor *entry_tensor(const struct entry *entry, int32_t id);

TfLiteStatus entry_resize(const TfLiteInterpreter *interpreter, struct entry *entry, size_t input,
                          const int *dimensions, int32_t rank);
TfLiteStatus entry_allocate(TfLiteInterpreter *interpreter, struct entry *entry);
TfLiteStatus entry_invoke(TfLiteInterpreter *interpreter, struct entry *entry);

#endif
