// Versions, messages and models.
#include <stdio.h>
#include <stdlib.h>

#include "handles.h"

enum {
    SCHEMA_VERSION = 3
};

const char *TfLiteVersion(void) {
    return "2.17.1-tarsia";
}

const char *TfLiteExtensionApisVersion(void) {
    return TfLiteVersion();
}

int TfLiteSchemaVersion(void) {
    return SCHEMA_VERSION;
}

TfLiteStatus report(const struct reporter *reporter, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (reporter->function != NULL) {
        reporter->function(reporter->user_data, format, arguments);
    } else {
        char message[TARSIA_ERROR_CAPACITY];
        (void)vsnprintf(message, sizeof(message), format, arguments);
        (void)fprintf(stderr, "ERROR: %s\n", message);
    }
    va_end(arguments);
    return kTfLiteError;
}

// Takes `opened`, which is NULL after the failure that `error` describes.
static TfLiteModel *wrap(tarsia_model *opened, const tarsia_error *error,
                         struct reporter reporter) {
    TfLiteModel *model = opened != NULL ? malloc(sizeof(*model)) : NULL;
    if (model == NULL) {
        report(&reporter, "%s", opened != NULL ? "out of memory" : error->message);
        tarsia_model_close(opened);
        return NULL;
    }
    model->model = opened;
    atomic_init(&model->user_count, 1);
    return model;
}

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *model_data, size_t model_size,
                                                TfLiteReporterFunction reporter, void *user_data) {
    tarsia_model *opened = NULL;
    tarsia_error error;
    tarsia_model_open_buffer(model_data, model_size, NULL, &opened, &error);
    return wrap(opened, &error, (struct reporter){reporter, user_data});
}

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *model_path,
                                                        TfLiteReporterFunction reporter,
                                                        void *user_data) {
    tarsia_model *opened = NULL;
    tarsia_error error;
    tarsia_model_open_file(model_path, NULL, &opened, &error);
    return wrap(opened, &error, (struct reporter){reporter, user_data});
}

TfLiteModel *TfLiteModelCreate(const void *model_data, size_t model_size) {
    return TfLiteModelCreateWithErrorReporter(model_data, model_size, NULL, NULL);
}

TfLiteModel *TfLiteModelCreateFromFile(const char *model_path) {
    return TfLiteModelCreateFromFileWithErrorReporter(model_path, NULL, NULL);
}

void TfLiteModelDelete(TfLiteModel *model) {
    if (model != NULL && atomic_fetch_sub(&model->user_count, 1) == 1) {
        tarsia_model_close(model->model);
        free(model);
    }
}
