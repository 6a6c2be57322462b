// The inference interface of onert, Samsung ONE's runtime, as Tarsia's libonert.so provides it.
//
// A session is created, loaded, prepared, and then run any number of times. One thread at a time
// may use it. A null session or argument gives NNFW_STATUS_UNEXPECTED_NULL, and a call out of order
// NNFW_STATUS_INVALID_STATE. Each failure also prints a line to stderr.
#ifndef TARSIA_NNFW_H
#define TARSIA_NNFW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nnfw_session nnfw_session;

typedef enum {
    NNFW_TYPE_TENSOR_FLOAT32 = 0,
    NNFW_TYPE_TENSOR_INT32 = 1,
    NNFW_TYPE_TENSOR_QUANT8_ASYMM = 2, // uint8 with a scale and a zero point
    NNFW_TYPE_TENSOR_BOOL = 3,
    NNFW_TYPE_TENSOR_UINT8 = 4,
    NNFW_TYPE_TENSOR_INT64 = 5,
    NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED = 6, // int8
    NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED = 7, // int16
} NNFW_TYPE;

typedef enum {
    NNFW_STATUS_NO_ERROR = 0,
    NNFW_STATUS_ERROR = 1,
    NNFW_STATUS_UNEXPECTED_NULL = 2,
    NNFW_STATUS_INVALID_STATE = 3,
    NNFW_STATUS_OUT_OF_MEMORY = 4,
    NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE = 5,
    NNFW_STATUS_DEPRECATED_API = 6,
    NNFW_STATUS_UNSUPPORTED_DATA_TYPE = 7, // of releases after 1.31; never returned
} NNFW_STATUS;

typedef enum {
    NNFW_LAYOUT_NONE = 0,
    NNFW_LAYOUT_CHANNELS_LAST = 1,  // NHWC, as models have it
    NNFW_LAYOUT_CHANNELS_FIRST = 2, // NCHW
} NNFW_LAYOUT;

typedef enum {
    NNFW_INFO_ID_VERSION = 0, // NNFW_VERSION of nnfw_version.h
} NNFW_INFO_ID;

#define NNFW_MAX_RANK (6)

typedef struct nnfw_tensorinfo {
    NNFW_TYPE dtype;
    int32_t rank;
    int32_t dims[NNFW_MAX_RANK];
} nnfw_tensorinfo;

// ---- Sessions ----

NNFW_STATUS nnfw_create_session(nnfw_session **session);

// Accepts NULL, and a session in any state.
NNFW_STATUS nnfw_close_session(nnfw_session *session);

// The folder for traces, graphs, costs and recorded ranges; "" for none. Call it before loading.
NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *dir);

// Takes a .tflite or .circle file, or an nnpackage's folder or zip.
NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path);

// Names in order of preference, such as "acl_cl;cpu". Call it between loading and preparing.
NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends);

// After a failure the session is still a loaded one.
NNFW_STATUS nnfw_prepare(nnfw_session *session);

// `session` may be NULL. An unknown `id`, or no `val`, is NNFW_STATUS_ERROR.
NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *val);

// Copies the message of the session's last failure, with its NUL, or gives
// NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE. 1024 bytes are always enough.
NNFW_STATUS nnfw_get_last_error_message(nnfw_session *session, char *buffer, size_t length);

// ---- Inputs and outputs ----

NNFW_STATUS nnfw_input_size(nnfw_session *session, uint32_t *number);
NNFW_STATUS nnfw_output_size(nnfw_session *session, uint32_t *number);

// Until the session is prepared, these are in the model's layout and type, and from then on in the
// caller's. An output's shape follows new input shapes once they have been prepared or run with. If
// it depends on data, it is the file's until a run has ended. A dynamic axis is -1 until the
// session is prepared, or the input is given a shape.
NNFW_STATUS nnfw_input_tensorinfo(nnfw_session *session, uint32_t index,
                                  nnfw_tensorinfo *tensor_info);
NNFW_STATUS nnfw_output_tensorinfo(nnfw_session *session, uint32_t index,
                                   nnfw_tensorinfo *tensor_info);

// Gives an input any shape of positive sizes, in the layout that nnfw_input_tensorinfo now has. The
// next nnfw_prepare or run checks it against the model. The type is ignored.
NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index,
                                      const nnfw_tensorinfo *tensor_info);

// The layout of the caller's buffer, if the rank is 4. In a prepared session a change permutes the
// shape at once, and the next run compiles the model again.
NNFW_STATUS nnfw_set_input_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);
NNFW_STATUS nnfw_set_output_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout);

// Name the buffers of all later runs of a prepared session. They may have any alignment, overlap,
// and be longer than needed; a run checks their lengths. `type` matters only if it is float32 for a
// quantised tensor and `length` has room for floats: the run then converts.
NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type,
                           const void *buffer, size_t length);
NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer,
                            size_t length);

// ---- Running ----

// After NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE, nnfw_output_tensorinfo tells what is needed.
NNFW_STATUS nnfw_run(nnfw_session *session);

// Starts a run on another thread. Its buffers must be left alone until nnfw_await returns.
NNFW_STATUS nnfw_run_async(nnfw_session *session);

// Gives that run's outcome, or NNFW_STATUS_ERROR if none was started.
NNFW_STATUS nnfw_await(nnfw_session *session);

// ---- Retired: these give NNFW_STATUS_DEPRECATED_API ----

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index,
                                  nnfw_tensorinfo tensor_info);
NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend);

#ifdef __cplusplus
}
#endif

#endif
