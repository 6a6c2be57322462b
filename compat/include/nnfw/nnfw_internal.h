// The calls that ONE's own tools and tests use. onert gives them C++ linkage, so this header has no
// extern "C", and the library exports each under both of its names.
#ifndef TARSIA_NNFW_INTERNAL_H
#define TARSIA_NNFW_INTERNAL_H

#include "nnfw.h"

// Set and read a setting by the name that it has in the environment, such as "EXECUTOR". Call them
// between loading and preparing. An unknown key, or too small a buffer, is NNFW_STATUS_ERROR.
NNFW_STATUS nnfw_set_config(nnfw_session *session, const char *key, const char *value);
NNFW_STATUS nnfw_get_config(nnfw_session *session, const char *key, char *value, size_t value_size);

// Takes a .circle or .tflite file's bytes, which must outlive the session.
NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session *session, uint8_t *buffer, size_t size);

// The earlier name of nnfw_load_model_from_file for a single file.
NNFW_STATUS nnfw_load_model_from_modelfile(nnfw_session *session, const char *file_path);

// As nnfw_train_export_circle, with the training settings, and allowed before the first step.
NNFW_STATUS nnfw_train_export_circleplus(nnfw_session *session, const char *file_path);

// Where the last run left an output, under NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC. The bytes are valid
// until the next run or change of signature.
NNFW_STATUS nnfw_get_output(nnfw_session *session, uint32_t index, nnfw_tensorinfo *out_info,
                            const void **out_buffer);

#endif
