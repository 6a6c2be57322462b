// Every call of libonert.so in every state, without its session, and without each of its pointers.
#include <stdio.h>
#include <string.h>

#include "nnfw/nnfw_version.h"
#include "nnfw_support.h"

enum state {
    CREATED = 1 << 0,
    LOADED = 1 << 1,
    PREPARED = 1 << 2,
    RUNNING = 1 << 3,
    HAS_RUN = 1 << 4,
    TRAINABLE = 1 << 5,
    TRAINED = 1 << 6,

    READY = PREPARED | HAS_RUN,
    TRAINING = TRAINABLE | TRAINED,
    IDLE = LOADED | READY | TRAINING,
    MODELLED = IDLE | RUNNING,
    ANY = CREATED | MODELLED,
};

static const char input_name[] = "serving_default_digits:0";
static const char output_name[] = "StatefulPartitionedCall:0";
static const nnfw_tensorinfo input_info = {FLOAT32, 2, {1, FEATURES}};
static const nnfw_train_info train_info = {
    0.1F,
    1,
    {NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR, NNFW_TRAIN_LOSS_REDUCTION_SUM},
    NNFW_TRAIN_OPTIMIZER_SGD,
    NNFW_TRAIN_TRAINABLE_ALL};

static void ignore(nnfw_custom_kernel_params *parameters, char *options, size_t size) {
    (void)parameters;
    (void)options;
    (void)size;
}

// What the calls are given.
static struct {
    float input[FEATURES];
    float output[CLASSES];
    float targets[CLASSES];
    uint8_t model[4096];
    size_t model_size;
    custom_kernel_registration_info kernel;
    uint32_t number;
    float loss;
    char text[1024];
    const void *address;
    nnfw_tensorinfo info;
    nnfw_train_info train_info;
} with = {.kernel = {ignore}};

// A call's pointer number `place`, from 1, which the test leaves out in turn.
#define GIVEN(place, pointer) (left_out == (place) ? NULL : (pointer))

#define OK NNFW_STATUS_NO_ERROR
#define REFUSED NNFW_STATUS_ERROR
#define RETIRED NNFW_STATUS_DEPRECATED_API

// The name, the states that allow it, its status in those, its number of pointers, its arguments.
#define EACH_CALL(CALL)                                                                            \
    CALL(set_workspace, CREATED, OK, 1, session, GIVEN(1, "."))                                    \
    CALL(load_model_from_file, CREATED, OK, 1, session, GIVEN(1, DENSE))                           \
    CALL(load_model_from_modelfile, CREATED, OK, 1, session, GIVEN(1, DENSE))                      \
    CALL(load_circle_from_buffer, CREATED, OK, 1, session, GIVEN(1, with.model), with.model_size)  \
    CALL(register_custom_op_info, CREATED | LOADED, OK, 2, session, GIVEN(1, "Unused"),            \
         GIVEN(2, &with.kernel))                                                                   \
    CALL(get_last_error_message, ANY, OK, 1, session, GIVEN(1, with.text), sizeof(with.text))      \
    CALL(set_available_backends, LOADED, OK, 1, session, GIVEN(1, "cpu"))                          \
    CALL(set_backends_per_operation, LOADED, OK, 0, session, "0=cpu")                              \
    CALL(set_config, LOADED, OK, 2, session, GIVEN(1, "EXECUTOR"), GIVEN(2, "Linear"))             \
    CALL(get_config, LOADED, OK, 2, session, GIVEN(1, "EXECUTOR"), GIVEN(2, with.text),            \
         sizeof(with.text))                                                                        \
    CALL(set_prepare_config, LOADED, OK, 0, session, NNFW_PREPARE_CONFIG_PROFILE, NULL)            \
    CALL(reset_prepare_config, LOADED, OK, 0, session)                                             \
    CALL(set_input_layout, LOADED | READY, OK, 0, session, 0, NNFW_LAYOUT_CHANNELS_FIRST)          \
    CALL(set_output_layout, LOADED | READY, OK, 0, session, 0, NNFW_LAYOUT_NONE)                   \
    CALL(set_input_type, LOADED, OK, 0, session, 0, FLOAT32)                                       \
    CALL(set_output_type, LOADED, OK, 0, session, 0, FLOAT32)                                      \
    CALL(configure_signature, LOADED, REFUSED, 1, session, GIVEN(1, "absent"))                     \
    CALL(prepare, LOADED, OK, 0, session)                                                          \
    CALL(input_size, MODELLED, OK, 1, session, GIVEN(1, &with.number))                             \
    CALL(output_size, MODELLED, OK, 1, session, GIVEN(1, &with.number))                            \
    CALL(input_tensorinfo, MODELLED, OK, 1, session, 0, GIVEN(1, &with.info))                      \
    CALL(output_tensorinfo, MODELLED, OK, 1, session, 0, GIVEN(1, &with.info))                     \
    CALL(input_tensorindex, MODELLED, OK, 2, session, GIVEN(1, input_name),                        \
         GIVEN(2, &with.number))                                                                   \
    CALL(output_tensorindex, MODELLED, OK, 2, session, GIVEN(1, output_name),                      \
         GIVEN(2, &with.number))                                                                   \
    CALL(set_input_tensorinfo, LOADED | READY, OK, 1, session, 0, GIVEN(1, &input_info))           \
    CALL(set_signature_run, READY, REFUSED, 1, session, GIVEN(1, "absent"))                        \
    CALL(set_input, READY, OK, 0, session, 0, FLOAT32, with.input, sizeof(with.input))             \
    CALL(set_output, READY, OK, 0, session, 0, FLOAT32, with.output, sizeof(with.output))          \
    CALL(set_execute_config, READY, OK, 0, session, NNFW_RUN_CONFIG_TRACE, NULL)                   \
    CALL(reset_execute_config, READY, OK, 0, session)                                              \
    CALL(run, READY, OK, 0, session)                                                               \
    CALL(run_async, READY, OK, 0, session)                                                         \
    CALL(await, RUNNING, OK, 0, session)                                                           \
    CALL(get_output, HAS_RUN, OK, 2, session, 0, GIVEN(1, &with.info), GIVEN(2, &with.address))    \
    CALL(train_get_traininfo, MODELLED, OK, 1, session, GIVEN(1, &with.train_info))                \
    CALL(train_set_traininfo, LOADED, OK, 1, session, GIVEN(1, &train_info))                       \
    CALL(train_prepare, LOADED, OK, 0, session)                                                    \
    CALL(train_input_tensorinfo, TRAINING, OK, 1, session, 0, GIVEN(1, &with.info))                \
    CALL(train_expected_tensorinfo, TRAINING, OK, 1, session, 0, GIVEN(1, &with.info))             \
    CALL(train_set_input, TRAINING, OK, 1, session, 0, GIVEN(1, with.input), &input_info)          \
    CALL(train_set_expected, TRAINING, OK, 1, session, 0, GIVEN(1, with.targets), NULL)            \
    CALL(train_set_output, TRAINING, OK, 0, session, 0, FLOAT32, with.output, sizeof(with.output)) \
    CALL(train, TRAINING, OK, 0, session, true)                                                    \
    CALL(train_get_loss, TRAINED, OK, 1, session, 0, GIVEN(1, &with.loss))                         \
    CALL(train_export_circle, TRAINED, OK, 1, session, GIVEN(1, "trained.circle"))                 \
    CALL(train_export_circleplus, TRAINING, OK, 1, session, GIVEN(1, "plus.circle"))               \
    CALL(train_export_checkpoint, TRAINED, OK, 1, session, GIVEN(1, "checkpoint"))                 \
    CALL(train_import_checkpoint, TRAINING, OK, 1, session, GIVEN(1, "checkpoint"))                \
    CALL(set_quantization_type, IDLE, OK, 0, session, NNFW_QUANTIZE_TYPE_U8_ASYM)                  \
    CALL(set_quantized_model_path, IDLE, OK, 1, session, GIVEN(1, "small.circle"))                 \
    CALL(quantize, IDLE, OK, 0, session)                                                           \
    CALL(set_codegen_model_path, IDLE, OK, 1, session, GIVEN(1, "model.npu"))                      \
    CALL(codegen, IDLE, REFUSED, 1, session, GIVEN(1, "npu-gen"), NNFW_CODEGEN_PREF_DEFAULT)       \
    CALL(set_odc_param_minmax_records_count, IDLE, OK, 0, session, 3)                              \
    CALL(odc_delete_minmax_file, CREATED | IDLE, OK, 0, session)                                   \
    CALL(run_with_auto_compilation, READY, OK, 1, session, GIVEN(1, "npu-gen"),                    \
         NNFW_CODEGEN_PREF_DEFAULT)                                                                \
    CALL(apply_tensorinfo, ANY, RETIRED, 0, session, 0, input_info)                                \
    CALL(set_op_backend, ANY, RETIRED, 0, session, NULL, NULL)                                     \
    CALL(prepare_pipeline, ANY, RETIRED, 0, session, NULL)                                         \
    CALL(push_pipeline_input, ANY, RETIRED, 0, session, NULL, NULL)                                \
    CALL(pop_pipeline_output, ANY, RETIRED, 0, session, NULL)

#define DEFINE_CALL(name, states, status, pointer_count, ...)                                      \
    static NNFW_STATUS call_##name(nnfw_session *session, int left_out) {                          \
        (void)left_out;                                                                            \
        return nnfw_##name(__VA_ARGS__);                                                           \
    }
EACH_CALL(DEFINE_CALL)

struct call {
    const char *name;
    NNFW_STATUS (*make)(nnfw_session *session, int left_out);
    unsigned states;
    NNFW_STATUS status;
    int pointer_count;
};

#define LIST_CALL(name, states, status, pointer_count, ...)                                        \
    {"nnfw_" #name, call_##name, (states), (status), (pointer_count)},
static const struct call calls[] = {EACH_CALL(LIST_CALL)};

// ---- Sessions ----

static void begin_running(nnfw_session *session, enum state state) {
    SUCCEEDS(nnfw_prepare(session));
    SUCCEEDS(call_set_input(session, 0));
    SUCCEEDS(call_set_output(session, 0));
    if (state != PREPARED) {
        SUCCEEDS(state == RUNNING ? nnfw_run_async(session) : nnfw_run(session));
    }
}

static void begin_training(nnfw_session *session, enum state state) {
    SUCCEEDS(nnfw_train_prepare(session));
    SUCCEEDS(call_train_set_input(session, 0));
    SUCCEEDS(call_train_set_expected(session, 0));
    if (state == TRAINED) {
        SUCCEEDS(nnfw_train(session, true));
    }
}

// It has all else that any call needs.
static nnfw_session *session_in(enum state state) {
    nnfw_session *session = NULL;
    SUCCEEDS(nnfw_create_session(&session));
    if (state == CREATED) {
        return session;
    }
    SUCCEEDS(nnfw_load_model_from_file(session, DENSE));
    SUCCEEDS(nnfw_set_config(session, "NUM_THREADS", "1"));
    SUCCEEDS(nnfw_set_prepare_config(session, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, "true"));
    SUCCEEDS(nnfw_train_set_traininfo(session, &train_info));
    SUCCEEDS(nnfw_set_quantization_type(session, NNFW_QUANTIZE_TYPE_WO_I8_SYM));
    SUCCEEDS(call_set_quantized_model_path(session, 0));
    SUCCEEDS(call_set_codegen_model_path(session, 0));
    if ((state & TRAINING) != 0) {
        begin_training(session, state);
    } else if (state != LOADED) {
        begin_running(session, state);
    }
    return session;
}

static void read_model(void) {
    require_corpus();
    FILE *stream = fopen(DENSE, "rb");
    assert_non_null(stream);
    with.model_size = fread(with.model, 1, sizeof(with.model), stream);
    assert_true(feof(stream));
    fclose(stream);
}

static void expect(const struct call *call, enum state state, int left_out, NNFW_STATUS expected) {
    nnfw_session *session = session_in(state);
    const NNFW_STATUS found = call->make(session, left_out);
    SUCCEEDS(nnfw_close_session(session));
    if (found != expected) {
        fail_msg("%s in state %d without pointer %d: expected status %d, found %d", call->name,
                 (int)state, left_out, (int)expected, (int)found);
    }
}

// ---- Tests ----

static void every_call_needs_a_session(void **state) {
    (void)state;
    for (size_t index = 0; index < COUNT_OF(calls); index++) {
        assert_int_equal(calls[index].make(NULL, 0), NNFW_STATUS_UNEXPECTED_NULL);
    }
    assert_int_equal(nnfw_create_session(NULL), NNFW_STATUS_UNEXPECTED_NULL);
    SUCCEEDS(nnfw_close_session(NULL));
}

static void every_call_is_allowed_in_just_its_states(void **unused) {
    (void)unused;
    read_model();
    for (size_t index = 0; index < COUNT_OF(calls); index++) {
        const struct call *call = &calls[index];
        const NNFW_STATUS refusal =
            call->make == call_await ? NNFW_STATUS_ERROR : NNFW_STATUS_INVALID_STATE;
        for (enum state state = CREATED; state <= TRAINED; state <<= 1) {
            expect(call, state, 0, (call->states & state) != 0 ? call->status : refusal);
        }
    }
}

static void every_call_needs_its_pointers(void **unused) {
    (void)unused;
    read_model();
    for (size_t index = 0; index < COUNT_OF(calls); index++) {
        const struct call *call = &calls[index];
        const enum state first_allowed = call->states & -call->states;
        for (int place = 1; place <= call->pointer_count; place++) {
            expect(call, first_allowed, place, NNFW_STATUS_UNEXPECTED_NULL);
        }
    }
}

static void some_null_pointers_are_plain_errors(void **state) {
    (void)state;
    require_corpus();
    nnfw_session *session = session_in(LOADED);
    FAILS(nnfw_set_backends_per_operation(session, NULL));
    assert_int_equal(
        nnfw_register_custom_op_info(session, "Empty", &(custom_kernel_registration_info){NULL}),
        NNFW_STATUS_UNEXPECTED_NULL);
    begin_running(session, PREPARED);
    FAILS(nnfw_set_input(session, 0, FLOAT32, NULL, 1));
    FAILS(nnfw_set_output(session, 0, FLOAT32, NULL, 1));
    // Neither has lost the buffer that was set.
    SUCCEEDS(nnfw_run(session));
    SUCCEEDS(nnfw_close_session(session));
    session = session_in(TRAINABLE);
    FAILS(nnfw_train_set_output(session, 0, FLOAT32, NULL, 1));
    SUCCEEDS(nnfw_close_session(session));
}

static void indices_and_values_are_checked(void **state) {
    (void)state;
    require_corpus();
    nnfw_session *session = session_in(LOADED);
    FAILS(nnfw_input_tensorinfo(session, 1, &with.info));
    FAILS(nnfw_output_tensorinfo(session, UINT32_MAX, &with.info));
    FAILS(nnfw_input_tensorindex(session, output_name, &with.number));
    FAILS(nnfw_set_input_tensorinfo(session, 1, &input_info));
    FAILS(nnfw_set_input_tensorinfo(session, 0, &(nnfw_tensorinfo){FLOAT32, 7, {0}}));
    FAILS(nnfw_set_input_tensorinfo(session, 0, &(nnfw_tensorinfo){FLOAT32, -1, {0}}));
    FAILS(nnfw_set_input_tensorinfo(session, 0, &(nnfw_tensorinfo){FLOAT32, 2, {-1, -16}}));
    FAILS(nnfw_set_input_tensorinfo(session, 0, &(nnfw_tensorinfo){FLOAT32, 2, {1, 0}}));
    FAILS(nnfw_set_input_tensorinfo(session, 0, &(nnfw_tensorinfo){FLOAT32, 2, {INT32_MAX, 16}}));
    FAILS(nnfw_set_input_layout(session, 1, NNFW_LAYOUT_NONE));
    FAILS(nnfw_set_output_layout(session, 0, (NNFW_LAYOUT)3));
    FAILS(nnfw_set_input_type(session, 0, NNFW_TYPE_TENSOR_INT32));
    FAILS(nnfw_set_output_type(session, 1, FLOAT32));
    FAILS(nnfw_set_backends_per_operation(session, "0?cpu;1?acl_cl"));
    FAILS(nnfw_set_backends_per_operation(session, "0=cpu:1=acl_cl"));
    FAILS(nnfw_set_config(session, "UNHEARD_OF", "1"));
    FAILS(nnfw_get_config(session, "", with.text, sizeof(with.text)));
    FAILS(nnfw_get_config(session, "EXECUTOR", with.text, strlen("Linear")));
    FAILS(nnfw_set_prepare_config(session, (NNFW_PREPARE_CONFIG)2, NULL));
    FAILS(nnfw_set_odc_param_minmax_records_count(session, -1));
    assert_int_equal(nnfw_set_quantization_type(session, NNFW_QUANTIZE_TYPE_NOT_SET),
                     NNFW_STATUS_INVALID_STATE);
    begin_running(session, HAS_RUN);
    FAILS(nnfw_set_input(session, 1, FLOAT32, with.input, sizeof(with.input)));
    FAILS(nnfw_set_output(session, 1, FLOAT32, with.output, sizeof(with.output)));
    FAILS(nnfw_get_output(session, 1, &with.info, &with.address));
    FAILS(nnfw_set_execute_config(session, (NNFW_RUN_CONFIG)3, NULL));
    SUCCEEDS(nnfw_close_session(session));
}

static void damaged_models_leave_the_session_empty(void **state) {
    (void)state;
    read_model();
    nnfw_session *session = session_in(CREATED);
    FAILS(nnfw_load_model_from_file(session, "absent.circle"));
    assert_message_has(session, "absent.circle");
    assert_int_equal(nnfw_get_last_error_message(session, with.text, 2),
                     NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
    FAILS(nnfw_load_model_from_file(session, PACKAGES "v1.0.0/add_invalid_manifest"));
    FAILS(nnfw_load_circle_from_buffer(session, with.model, 0));
    FAILS(nnfw_load_circle_from_buffer(session, with.model, with.model_size / 2));
    SUCCEEDS(nnfw_load_circle_from_buffer(session, with.model, with.model_size));
    begin_running(session, HAS_RUN);
    SUCCEEDS(nnfw_close_session(session));
}

static void the_version_needs_no_session(void **state) {
    (void)state;
    SUCCEEDS(nnfw_query_info_u32(NULL, NNFW_INFO_ID_VERSION, &with.number));
    assert_int_equal(with.number, NNFW_VERSION);
    FAILS(nnfw_query_info_u32(NULL, NNFW_INFO_ID_VERSION, NULL));
    FAILS(nnfw_query_info_u32(NULL, (NNFW_INFO_ID)1, &with.number));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_call_needs_a_session),
        IN_FOLDER(every_call_is_allowed_in_just_its_states),
        IN_FOLDER(every_call_needs_its_pointers),
        IN_FOLDER(some_null_pointers_are_plain_errors),
        IN_FOLDER(indices_and_values_are_checked),
        IN_FOLDER(damaged_models_leave_the_session_empty),
        IN_FOLDER(the_version_needs_no_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
