// The calls that onert itself no longer carries out. Each message says what took its place.
#include "session.h"

static const char *const for_pipelines = "a package of several models, and nnfw_run";

static NNFW_STATUS retire(nnfw_session *session, const char *call, const char *successor) {
    REQUIRE_STATE(session, STATES_ALL);
    return FAIL(session, NNFW_STATUS_DEPRECATED_API, "%s is deprecated: use %s", call, successor);
}

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session *session, uint32_t index,
                                  nnfw_tensorinfo tensor_info) {
    (void)index;
    (void)tensor_info;
    return retire(session, __func__, "nnfw_set_input_tensorinfo");
}

NNFW_STATUS nnfw_set_op_backend(nnfw_session *session, const char *op, const char *backend) {
    (void)op;
    (void)backend;
    return retire(session, __func__, "the setting OP_BACKEND_<operator>");
}

NNFW_STATUS nnfw_prepare_pipeline(nnfw_session *session, const char *map_file_path) {
    (void)map_file_path;
    return retire(session, __func__, for_pipelines);
}

NNFW_STATUS nnfw_push_pipeline_input(nnfw_session *session, void *inputs, void *lengths) {
    (void)inputs;
    (void)lengths;
    return retire(session, __func__, for_pipelines);
}

NNFW_STATUS nnfw_pop_pipeline_output(nnfw_session *session, void *outputs) {
    (void)outputs;
    return retire(session, __func__, for_pipelines);
}
