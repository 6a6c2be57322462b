// The rest of onert's public interface: custom operators, signatures, training, quantisation and
// diagnostics. nnfw.h states what all calls have in common.
#ifndef TARSIA_NNFW_EXPERIMENTAL_H
#define TARSIA_NNFW_EXPERIMENTAL_H

#include <stdbool.h>

#include "nnfw.h"

// C++ programs rely on onert's default values, which C has no way to state.
#ifdef __cplusplus
#define NNFW_DEFAULT(...) = __VA_ARGS__
extern "C" {
#else
#define NNFW_DEFAULT(...)
#endif

// ---- Custom operators ----

typedef struct {
    nnfw_tensorinfo type;
    void *allocation; // NULL for an input that is left out
} nnfw_operand;

typedef struct {
    size_t ninputs;
    nnfw_operand *inputs;
    size_t noutputs;
    nnfw_operand *outputs; // with the shapes that the file declares
} nnfw_custom_kernel_params;

// `userdata` is a copy of the node's custom options, which lasts for the call.
typedef void (*nnfw_custom_eval)(nnfw_custom_kernel_params *params, char *userdata,
                                 size_t userdata_size);

typedef struct {
    nnfw_custom_eval eval_function;
} custom_kernel_registration_info;

// Call it before preparing. A later kernel replaces an earlier one of the same `id`.
NNFW_STATUS nnfw_register_custom_op_info(nnfw_session *session, const char *id,
                                         custom_kernel_registration_info *info);

// ---- Inputs, outputs and signatures ----

// The first with this name in the file, or else in the signature.
NNFW_STATUS nnfw_input_tensorindex(nnfw_session *session, const char *tensorname, uint32_t *index);
NNFW_STATUS nnfw_output_tensorindex(nnfw_session *session, const char *tensorname, uint32_t *index);

// Make the caller's side of a quantised tensor float32, which is the only type that they take. Call
// them between loading and preparing.
NNFW_STATUS nnfw_set_input_type(nnfw_session *session, uint32_t index, NNFW_TYPE type);
NNFW_STATUS nnfw_set_output_type(nnfw_session *session, uint32_t index, NNFW_TYPE type);

// Until the session is prepared, the calls that describe and reshape refer to this signature.
NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *signature);

// A prepared session runs subgraph 0 until this names a signature. Each has its own buffers.
NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *signature);

// Places nodes by their numbers, as in "0=acl_cl;3=cpu". Call it between loading and preparing. No
// text at all is NNFW_STATUS_ERROR.
NNFW_STATUS nnfw_set_backends_per_operation(nnfw_session *session, const char *backend_settings);

// ---- Training ----

typedef enum {
    NNFW_TRAIN_LOSS_UNDEFINED = 0,
    NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR = 1,
    NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY = 2,
} NNFW_TRAIN_LOSS;

typedef enum {
    NNFW_TRAIN_LOSS_REDUCTION_UNDEFINED = 0,
    NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE = 1, // the mean
    NNFW_TRAIN_LOSS_REDUCTION_SUM = 2,
} NNFW_TRAIN_LOSS_REDUCTION;

typedef enum {
    NNFW_TRAIN_OPTIMIZER_UNDEFINED = 0,
    NNFW_TRAIN_OPTIMIZER_SGD = 1,
    NNFW_TRAIN_OPTIMIZER_ADAM = 2,
} NNFW_TRAIN_OPTIMIZER;

typedef enum {
    NNFW_TRAIN_TRAINABLE_INCORRECT_STATE = -2, // the model lists others than its last operators
    NNFW_TRAIN_TRAINABLE_ALL = -1,
    NNFW_TRAIN_TRAINABLE_NONE = 0,
} NNFW_TRAIN_NUM_OF_TRAINABLE_OPS_SPECIAL_VALUES;

typedef struct nnfw_loss_info {
    NNFW_TRAIN_LOSS loss;
    NNFW_TRAIN_LOSS_REDUCTION reduction_type;
} nnfw_loss_info;

typedef struct nnfw_train_info {
    float learning_rate NNFW_DEFAULT(0.001F);
    uint32_t batch_size NNFW_DEFAULT(1);
    nnfw_loss_info loss_info NNFW_DEFAULT({NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR,
                                           NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE});
    NNFW_TRAIN_OPTIMIZER opt NNFW_DEFAULT(NNFW_TRAIN_OPTIMIZER_SGD);
    // How many of the last operators are trained, or one of the special values.
    int32_t num_of_trainable_ops NNFW_DEFAULT(NNFW_TRAIN_TRAINABLE_NONE);
} nnfw_train_info;

// What was set, or else what a circle+ model states, or else zeros. It gives
// NNFW_STATUS_INVALID_STATE along with NNFW_TRAIN_TRAINABLE_INCORRECT_STATE.
NNFW_STATUS nnfw_train_get_traininfo(nnfw_session *session, nnfw_train_info *info);

// Call it between loading and nnfw_train_prepare.
NNFW_STATUS nnfw_train_set_traininfo(nnfw_session *session, const nnfw_train_info *info);

// In place of nnfw_prepare. From then on, every shape is that of a whole batch.
NNFW_STATUS nnfw_train_prepare(nnfw_session *session);

NNFW_STATUS nnfw_train_input_tensorinfo(nnfw_session *session, uint32_t index,
                                        nnfw_tensorinfo *info);
NNFW_STATUS nnfw_train_expected_tensorinfo(nnfw_session *session, uint32_t index,
                                           nnfw_tensorinfo *info);

// Name the buffers that all later steps read. The description may be NULL; if not, it must come to
// a batch's bytes. The loss is on every output, and a step descends their sum.
NNFW_STATUS nnfw_train_set_input(nnfw_session *session, uint32_t index, const void *input,
                                 const nnfw_tensorinfo *input_info);
NNFW_STATUS nnfw_train_set_expected(nnfw_session *session, uint32_t index, const void *expected,
                                    const nnfw_tensorinfo *expected_info);

// An optional buffer for the predictions, as they are before a step's update.
NNFW_STATUS nnfw_train_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type,
                                  void *buffer, size_t length);

// One step, or without `update_weights` only the predictions and the loss.
NNFW_STATUS nnfw_train(nnfw_session *session, bool update_weights);

// These three need a call of nnfw_train first. A file is replaced whole or not at all.
NNFW_STATUS nnfw_train_get_loss(nnfw_session *session, uint32_t index, float *loss);
NNFW_STATUS nnfw_train_export_circle(nnfw_session *session, const char *path);
NNFW_STATUS nnfw_train_export_checkpoint(nnfw_session *session, const char *path);

// Takes a checkpoint of Tarsia's for the same model, optimizer and trainable operators.
NNFW_STATUS nnfw_train_import_checkpoint(nnfw_session *session, const char *path);

// ---- Quantisation ----

typedef enum {
    NNFW_QUANTIZE_TYPE_NOT_SET = 0,
    // These two need runs that were recorded with NNFW_RUN_CONFIG_DUMP_MINMAX.
    NNFW_QUANTIZE_TYPE_U8_ASYM = 1,
    NNFW_QUANTIZE_TYPE_I16_SYM = 2,
    // Weights only.
    NNFW_QUANTIZE_TYPE_WO_I8_SYM = 3,
    NNFW_QUANTIZE_TYPE_WO_I16_SYM = 4,
} NNFW_QUANTIZE_TYPE;

// Any other value than the four kinds is NNFW_STATUS_INVALID_STATE.
NNFW_STATUS nnfw_set_quantization_type(nnfw_session *session, NNFW_QUANTIZE_TYPE qtype);

// A name that ends in .tflite or .circle chooses the format; otherwise it is the model's.
NNFW_STATUS nnfw_set_quantized_model_path(nnfw_session *session, const char *path);

// Writes the quantised model and loads it, so that the session must be prepared anew. Without a
// type, a path, or the runs that the type needs, it gives NNFW_STATUS_INVALID_STATE.
NNFW_STATUS nnfw_quantize(nnfw_session *session);

// Forgets the recorded runs, and deletes their file from the workspace.
NNFW_STATUS nnfw_odc_delete_minmax_file(nnfw_session *session);

// ---- Code generation ----

typedef enum {
    NNFW_CODEGEN_PREF_DEFAULT = 0,
    NNFW_CODEGEN_PREF_PERFORMANCE_FIRST = 1,
    NNFW_CODEGEN_PREF_MEMORY_FIRST = 2,
    NNFW_CODEGEN_PREF_COMPILE_TIME_FIRST = 3,
} NNFW_CODEGEN_PREF;

NNFW_STATUS nnfw_set_codegen_model_path(nnfw_session *session, const char *path);

// Gives NNFW_STATUS_ERROR: Tarsia generates no code for an NPU.
NNFW_STATUS nnfw_codegen(nnfw_session *session, const char *target, NNFW_CODEGEN_PREF pref);

// How many runs nnfw_run_with_auto_compilation records.
NNFW_STATUS nnfw_set_odc_param_minmax_records_count(nnfw_session *session,
                                                    int minmax_records_count);

// As nnfw_run, but it records runs until there are enough, and then writes the quantised model.
// Once that file exists, it runs in the float model's place, with the same buffers. Both models'
// paths must be set, and `target` must end in "-gen".
NNFW_STATUS nnfw_run_with_auto_compilation(nnfw_session *session, const char *target,
                                           NNFW_CODEGEN_PREF pref);

// ---- Switches. Naming one turns it on, whatever the value, which may be NULL. ----

typedef enum {
    NNFW_PREPARE_CONFIG_PROFILE = 0,       // measure the backends, for USE_SCHEDULER
    NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC = 1, // outputs need no buffers: see nnfw_get_output
} NNFW_PREPARE_CONFIG;

// Call them between loading and preparing.
NNFW_STATUS nnfw_set_prepare_config(nnfw_session *session, NNFW_PREPARE_CONFIG key,
                                    const char *value);
NNFW_STATUS nnfw_reset_prepare_config(nnfw_session *session);

typedef enum {
    NNFW_RUN_CONFIG_DUMP_MINMAX = 0, // record each tensor's range in the workspace's minmax.bin
    NNFW_RUN_CONFIG_TRACE = 1,       // closing writes the workspace's trace.chrome.json
    NNFW_RUN_CONFIG_PROFILE = 2,     // adds nothing to NNFW_PREPARE_CONFIG_PROFILE
} NNFW_RUN_CONFIG;

// Call them on a prepared session. The first run that is recorded or traced compiles the model
// again, which keeps its variables.
NNFW_STATUS nnfw_set_execute_config(nnfw_session *session, NNFW_RUN_CONFIG key, const char *value);
NNFW_STATUS nnfw_reset_execute_config(nnfw_session *session);

// ---- Retired: these give NNFW_STATUS_DEPRECATED_API ----

NNFW_STATUS nnfw_prepare_pipeline(nnfw_session *session,
                                  const char *map_file_path NNFW_DEFAULT(NULL));
NNFW_STATUS nnfw_push_pipeline_input(nnfw_session *session, void *inputs, void *lengths);
NNFW_STATUS nnfw_pop_pipeline_output(nnfw_session *session, void *outputs);

#undef NNFW_DEFAULT

#ifdef __cplusplus
}
#endif

#endif
