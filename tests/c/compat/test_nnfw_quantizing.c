// Quantising on the device through libonert.so, against the float model.
#include "nnfw_support.h"

enum {
    SAMPLES = 8
};

// A few steps of 8 bits, for outputs that span about 4.
static const float tolerance = 0.05F;

struct sample {
    float input[FEATURES];
    float output[CLASSES];
};

static struct sample run_sample(nnfw_session *session, uint32_t seed) {
    struct sample sample;
    fill_with_noise(sample.input, FEATURES, seed);
    SUCCEEDS(run_floats(session, sample.input, FEATURES, sample.output, CLASSES));
    return sample;
}

// Returns whether it differs from the float model at all.
static bool assert_close_to_float(const struct sample *sample) {
    float expected[CLASSES];
    nnfw_session *session = prepare(DENSE);
    SUCCEEDS(run_floats(session, sample->input, FEATURES, expected, CLASSES));
    SUCCEEDS(nnfw_close_session(session));
    assert_near(sample->output, expected, CLASSES, tolerance);
    bool differs = false;
    for (size_t index = 0; index < CLASSES; index++) {
        differs |= sample->output[index] != expected[index];
    }
    return differs;
}

static nnfw_session *record(void) {
    nnfw_session *session = prepare(DENSE);
    SUCCEEDS(nnfw_set_execute_config(session, NNFW_RUN_CONFIG_DUMP_MINMAX, NULL));
    for (uint32_t seed = 0; seed < SAMPLES; seed++) {
        run_sample(session, seed);
    }
    return session;
}

static NNFW_STATUS quantize(nnfw_session *session, NNFW_QUANTIZE_TYPE type) {
    SUCCEEDS(nnfw_set_quantization_type(session, type));
    SUCCEEDS(nnfw_set_quantized_model_path(session, "small.circle"));
    return nnfw_quantize(session);
}

static void each_kind_replaces_the_model_by_a_close_one(void **state) {
    (void)state;
    const struct {
        NNFW_QUANTIZE_TYPE kind;
        NNFW_TYPE ports;
    } cases[] = {
        {NNFW_QUANTIZE_TYPE_U8_ASYM, NNFW_TYPE_TENSOR_QUANT8_ASYMM},
        {NNFW_QUANTIZE_TYPE_I16_SYM, NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED},
        {NNFW_QUANTIZE_TYPE_WO_I8_SYM, FLOAT32},
        {NNFW_QUANTIZE_TYPE_WO_I16_SYM, FLOAT32},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        nnfw_session *session = cases[index].ports == FLOAT32 ? load(DENSE) : record();
        SUCCEEDS(quantize(session, cases[index].kind));
        nnfw_tensorinfo info;
        SUCCEEDS(nnfw_input_tensorinfo(session, 0, &info));
        assert_int_equal(info.dtype, cases[index].ports);
        // The output is converted because its buffer is one of floats.
        SUCCEEDS(nnfw_set_input_type(session, 0, FLOAT32));
        SUCCEEDS(nnfw_prepare(session));
        const struct sample sample = run_sample(session, 0);
        assert_true(assert_close_to_float(&sample));
        SUCCEEDS(nnfw_odc_delete_minmax_file(session));
        SUCCEEDS(nnfw_close_session(session));
    }
}

static void recorded_runs_outlive_their_session_until_deleted(void **state) {
    (void)state;
    SUCCEEDS(nnfw_close_session(record()));
    nnfw_session *session = load(DENSE);
    assert_int_equal(nnfw_quantize(session), NNFW_STATUS_INVALID_STATE);
    SUCCEEDS(quantize(session, NNFW_QUANTIZE_TYPE_U8_ASYM));
    SUCCEEDS(nnfw_close_session(session));
    // They are of another model.
    session = load(ADDER);
    assert_int_equal(quantize(session, NNFW_QUANTIZE_TYPE_U8_ASYM), NNFW_STATUS_INVALID_STATE);
    SUCCEEDS(nnfw_close_session(session));
    session = record();
    SUCCEEDS(nnfw_odc_delete_minmax_file(session));
    assert_false(file_exists("minmax.bin"));
    assert_int_equal(quantize(session, NNFW_QUANTIZE_TYPE_U8_ASYM), NNFW_STATUS_INVALID_STATE);
    SUCCEEDS(nnfw_reset_execute_config(session));
    run_sample(session, 0);
    assert_false(file_exists("minmax.bin"));
    SUCCEEDS(nnfw_close_session(session));
}

static void automatic_runs_switch_once_enough_are_recorded(void **state) {
    (void)state;
    const NNFW_CODEGEN_PREF preference = NNFW_CODEGEN_PREF_DEFAULT;
    struct sample sample;
    nnfw_session *session = prepare(DENSE);
    SUCCEEDS(nnfw_set_input(session, 0, FLOAT32, sample.input, sizeof(sample.input)));
    SUCCEEDS(nnfw_set_output(session, 0, FLOAT32, sample.output, sizeof(sample.output)));
    SUCCEEDS(nnfw_set_quantization_type(session, NNFW_QUANTIZE_TYPE_U8_ASYM));
    SUCCEEDS(nnfw_set_quantized_model_path(session, "small.circle"));
    SUCCEEDS(nnfw_set_odc_param_minmax_records_count(session, SAMPLES));
    assert_int_equal(nnfw_run_with_auto_compilation(session, "npu-gen", preference),
                     NNFW_STATUS_INVALID_STATE);
    SUCCEEDS(nnfw_set_codegen_model_path(session, "model.npu"));
    assert_int_equal(nnfw_run_with_auto_compilation(session, "npu", preference),
                     NNFW_STATUS_INVALID_STATE);
    for (uint32_t run = 0; run < 2 * SAMPLES; run++) {
        assert_int_equal(file_exists("small.circle"), run >= SAMPLES);
        fill_with_noise(sample.input, FEATURES, run % SAMPLES);
        SUCCEEDS(nnfw_run_with_auto_compilation(session, "npu-gen", preference));
        assert_int_equal(assert_close_to_float(&sample), run >= SAMPLES);
    }
    assert_false(file_exists("minmax.bin"));
    SUCCEEDS(nnfw_close_session(session));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(each_kind_replaces_the_model_by_a_close_one),
        IN_FOLDER(recorded_runs_outlive_their_session_until_deleted),
        IN_FOLDER(automatic_runs_switch_once_enough_are_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
