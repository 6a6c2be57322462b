#include "support.h"

#include <stdarg.h>
#include <stdio.h>

tarsia_status fail(tarsia_error *error, tarsia_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    error->status = status;
    return status;
}

int result_of(tarsia_status status, const tarsia_error *error, int otherwise) {
    if (status == TARSIA_OK) {
        return ANEURALNETWORKS_NO_ERROR;
    }
    if (getenv("TARSIA_NNAPI_LOG") != NULL) {
        fprintf(stderr, "tarsia: %s: %s\n", tarsia_status_name(status), error->message);
    }
    return status == TARSIA_OUT_OF_MEMORY ? ANEURALNETWORKS_OUT_OF_MEMORY : otherwise;
}
