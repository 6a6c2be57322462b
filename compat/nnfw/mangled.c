// The calls of nnfw_internal.h under the names that the Itanium C++ ABI gives them.
#include "exported.h"

// size_t is unsigned long, or on 32-bit Linux unsigned int.
#if SIZE_MAX > UINT32_MAX
#define MANGLED_SIZE "m"
#else
#define MANGLED_SIZE "j"
#endif

#define NAMED(symbol) __asm__(symbol) __attribute__((visibility("default")))

NNFW_STATUS mangled_set_config(nnfw_session *session, const char *key, const char *value)
    NAMED("_Z15nnfw_set_configP12nnfw_sessionPKcS2_");
NNFW_STATUS mangled_get_config(nnfw_session *session, const char *key, char *value, size_t size)
    NAMED("_Z15nnfw_get_configP12nnfw_sessionPKcPc" MANGLED_SIZE);
NNFW_STATUS mangled_load_buffer(nnfw_session *session, uint8_t *buffer, size_t size)
    NAMED("_Z28nnfw_load_circle_from_bufferP12nnfw_sessionPh" MANGLED_SIZE);
NNFW_STATUS mangled_load_file(nnfw_session *session, const char *path)
    NAMED("_Z30nnfw_load_model_from_modelfileP12nnfw_sessionPKc");
NNFW_STATUS mangled_export_circleplus(nnfw_session *session, const char *path)
    NAMED("_Z28nnfw_train_export_circleplusP12nnfw_sessionPKc");
NNFW_STATUS mangled_get_output(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info,
                               const void **buffer)
    NAMED("_Z15nnfw_get_outputP12nnfw_sessionjP15nnfw_tensorinfoPPKv");

NNFW_STATUS mangled_set_config(nnfw_session *session, const char *key, const char *value) {
    return nnfw_set_config(session, key, value);
}

NNFW_STATUS mangled_get_config(nnfw_session *session, const char *key, char *value, size_t size) {
    return nnfw_get_config(session, key, value, size);
}

NNFW_STATUS mangled_load_buffer(nnfw_session *session, uint8_t *buffer, size_t size) {
    return nnfw_load_circle_from_buffer(session, buffer, size);
}

NNFW_STATUS mangled_load_file(nnfw_session *session, const char *path) {
    return nnfw_load_model_from_modelfile(session, path);
}

NNFW_STATUS mangled_export_circleplus(nnfw_session *session, const char *path) {
    return nnfw_train_export_circleplus(session, path);
}

NNFW_STATUS mangled_get_output(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info,
                               const void **buffer) {
    return nnfw_get_output(session, index, info, buffer);
}
