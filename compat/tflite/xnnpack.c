// The XNNPACK delegate, as settings.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "handles.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

static const char cache_suffix[] = ".tarsia";

// Every delegate starts with a pointer of its maker's, so that of another library's can be read.
struct TfLiteDelegate {
    const void *mark;
    TfLiteXNNPackDelegateOptions options;
    char weight_file[]; // empty for none
};

struct TfLiteXNNPackDelegateWeightsCache {
    char unused;
};

bool is_xnnpack(const TfLiteDelegate *delegate) {
    return delegate != NULL && delegate->mark == cache_suffix;
}

void apply_xnnpack(const TfLiteDelegate *delegate, tarsia_options *options) {
    if (delegate->options.num_threads > 0) {
        options->threads = delegate->options.num_threads;
    }
    options->weight_file = delegate->weight_file[0] != '\0' ? delegate->weight_file : NULL;
}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void) {
    return (TfLiteXNNPackDelegateOptions){.flags = TFLITE_XNNPACK_DELEGATE_FLAG_QS8 |
                                                   TFLITE_XNNPACK_DELEGATE_FLAG_QU8};
}

TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options) {
    const TfLiteXNNPackDelegateOptions given =
        options != NULL ? *options : TfLiteXNNPackDelegateOptionsDefault();
    const char *path = given.weight_cache_file_path != NULL ? given.weight_cache_file_path : "";
    const size_t path_bytes = strlen(path) + sizeof(cache_suffix);
    TfLiteDelegate *delegate = calloc(1, sizeof(*delegate) + path_bytes);
    if (delegate == NULL) {
        return NULL;
    }
    delegate->mark = cache_suffix;
    delegate->options = given;
    if (path[0] != '\0') {
        (void)snprintf(delegate->weight_file, path_bytes, "%s%s", path, cache_suffix);
    }
    return delegate;
}

TfLiteDelegate *
TfLiteXNNPackDelegateCreateWithThreadpool(const TfLiteXNNPackDelegateOptions *options,
                                          TfLiteContext *context) {
    (void)context;
    return TfLiteXNNPackDelegateCreate(options);
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate) {
    free(delegate);
}

const TfLiteXNNPackDelegateOptions *TfLiteXNNPackDelegateGetOptions(TfLiteDelegate *delegate) {
    return is_xnnpack(delegate) ? &delegate->options : NULL;
}

int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate *delegate) {
    return is_xnnpack(delegate) ? (int)delegate->options.flags : 0;
}

void *TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate *delegate) {
    (void)delegate;
    return NULL;
}

struct TfLiteXNNPackDelegateWeightsCache *TfLiteXNNPackDelegateWeightsCacheCreate(void) {
    return calloc(1, sizeof(struct TfLiteXNNPackDelegateWeightsCache));
}

struct TfLiteXNNPackDelegateWeightsCache *
TfLiteXNNPackDelegateWeightsCacheCreateWithSize(size_t size) {
    (void)size;
    return TfLiteXNNPackDelegateWeightsCacheCreate();
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(
    struct TfLiteXNNPackDelegateWeightsCache *cache) {
    return cache != NULL;
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(
    struct TfLiteXNNPackDelegateWeightsCache *cache) {
    return cache != NULL;
}

void TfLiteXNNPackDelegateWeightsCacheDelete(struct TfLiteXNNPackDelegateWeightsCache *cache) {
    free(cache);
}
