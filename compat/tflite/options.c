// An interpreter's options.
#include <stdlib.h>

#include "handles.h"

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void) {
    return calloc(1, sizeof(TfLiteInterpreterOptions));
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *from) {
    TfLiteInterpreterOptions *copy = from != NULL ? TfLiteInterpreterOptionsCreate() : NULL;
    if (copy != NULL) {
        *copy = *from;
    }
    return copy;
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options) {
    free(options);
}

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t num_threads) {
    if (options != NULL) {
        options->threads = num_threads;
    }
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteOpaqueDelegate *delegate) {
    if (options == NULL || delegate == NULL) {
        return;
    }
    if (!is_xnnpack(delegate)) {
        options->has_foreign_delegate = true;
    } else if (options->xnnpack == NULL) {
        options->xnnpack = delegate;
    }
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              TfLiteReporterFunction reporter, void *user_data) {
    if (options != NULL) {
        options->reporter = (struct reporter){reporter, user_data};
    }
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable) {
    if (options == NULL) {
        return kTfLiteError;
    }
    options->allows_cancelling = enable;
    return kTfLiteOk;
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable) {
    (void)options;
    (void)enable;
}

void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options,
                                                       bool enable) {
    (void)options;
    (void)enable;
}
