// Inference through libonert.so: packages, shapes, buffers and custom operators.
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "nnfw_support.h"

#define FILL_FROM ONE_FOLDER "runtime/tests/custom_op/FillFrom/nnpkgs/FillFrom"

static const float values[] = {1, 2, 3, 4, 5, 6};
static const float sums[] = {3, 4, 5, 6, 7, 8};

static void set_shape(nnfw_session *session, nnfw_tensorinfo info) {
    SUCCEEDS(nnfw_set_input_tensorinfo(session, 0, &info));
}

static void assert_output_is(nnfw_session *session, nnfw_tensorinfo expected) {
    nnfw_tensorinfo found;
    SUCCEEDS(nnfw_output_tensorinfo(session, 0, &found));
    assert_memory_equal(&found, &expected, sizeof(found));
}

static void the_adding_packages_add(void **state) {
    (void)state;
    const char *const paths[] = {ADDER, PACKAGES "v1.0.0/add", PACKAGES "v1.1.0/one_op_in_tflite"};
    for (size_t index = 0; index < (HAS_PACKAGES ? COUNT_OF(paths) : 1); index++) {
        nnfw_session *session = prepare(paths[index]);
        uint32_t number = 1;
        SUCCEEDS(nnfw_input_tensorindex(session, "X_input", &number));
        assert_int_equal(number, 0);
        float sum = 0;
        SUCCEEDS(run_floats(session, values, 1, &sum, 1));
        assert_near(&sum, sums, 1, 0);
        SUCCEEDS(nnfw_close_session(session));
    }
}

static void shapes_change_before_and_after_preparing(void **state) {
    (void)state;
    const nnfw_tensorinfo vector = {FLOAT32, 1, {3}};
    const nnfw_tensorinfo image = {FLOAT32, 4, {1, 2, 1, 3}};
    float found[COUNT_OF(sums)];
    nnfw_session *session = load(ADDER);
    set_shape(session, vector);
    assert_output_is(session, (nnfw_tensorinfo){FLOAT32, 1, {1}});
    SUCCEEDS(nnfw_prepare(session));
    set_shape(session, image);
    assert_output_is(session, vector);
    assert_int_equal(run_floats(session, values, 5, found, 6), NNFW_STATUS_ERROR);
    assert_int_equal(run_floats(session, values, 6, found, 5),
                     NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
    assert_output_is(session, image);
    SUCCEEDS(run_floats(session, values, 6, found, 6));
    assert_near(found, sums, 6, 0);
    SUCCEEDS(nnfw_close_session(session));
}

static void a_shape_that_cannot_work_can_be_taken_back(void **state) {
    (void)state;
    const nnfw_tensorinfo wrong = {FLOAT32, 2, {1, FEATURES - 1}};
    const nnfw_tensorinfo right = {FLOAT32, 2, {2, FEATURES}};
    const float input[2 * FEATURES] = {0};
    float output[2 * CLASSES];
    nnfw_session *session = load(DENSE);
    set_shape(session, wrong);
    FAILS(nnfw_prepare(session));
    set_shape(session, right);
    SUCCEEDS(nnfw_prepare(session));
    set_shape(session, wrong);
    FAILS(run_floats(session, input, COUNT_OF(input), output, COUNT_OF(output)));
    set_shape(session, right);
    SUCCEEDS(nnfw_run(session));
    assert_output_is(session, (nnfw_tensorinfo){FLOAT32, 2, {2, CLASSES}});
    SUCCEEDS(nnfw_close_session(session));
}

static void runs_need_their_buffers(void **state) {
    (void)state;
    nnfw_session *session = prepare(ADDER);
    FAILS(nnfw_run(session));
    assert_message_has(session, "input 0");
    SUCCEEDS(nnfw_set_input(session, 0, FLOAT32, values, sizeof(values)));
    FAILS(nnfw_run_async(session));
    assert_message_has(session, "output 0");
    FAILS(nnfw_await(session));
    SUCCEEDS(nnfw_close_session(session));
}

static void buffers_may_be_misaligned_and_overlap(void **state) {
    (void)state;
    nnfw_session *session = prepare(ADDER);
    set_shape(session, (nnfw_tensorinfo){FLOAT32, 1, {COUNT_OF(values)}});
    for (size_t from = 0; from < 2 * sizeof(float); from++) {
        for (size_t to = 0; to < 2 * sizeof(float); to++) {
            alignas(float) unsigned char bytes[2 * sizeof(values)] = {0};
            memcpy(bytes + from, values, sizeof(values));
            SUCCEEDS(nnfw_set_input(session, 0, FLOAT32, bytes + from, sizeof(values)));
            SUCCEEDS(nnfw_set_output(session, 0, FLOAT32, bytes + to, sizeof(bytes) - to));
            SUCCEEDS(nnfw_run_async(session));
            SUCCEEDS(nnfw_await(session));
            assert_memory_equal(bytes + to, sums, sizeof(sums));
            assert_int_equal(bytes[sizeof(bytes) - 1], 0);
        }
    }
    SUCCEEDS(nnfw_close_session(session));
}

static void an_output_of_unknown_size_is_measured_by_a_run(void **state) {
    (void)state;
    float image[28 * 28];
    fill_with_noise(image, COUNT_OF(image), 1);
    nnfw_session *session = prepare(PACKAGES "v1.0.0/while_dynamic/while_dynamic.tflite");
    float too_few[1];
    assert_int_equal(run_floats(session, image, COUNT_OF(image), too_few, 1),
                     NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE);
    nnfw_tensorinfo info;
    SUCCEEDS(nnfw_output_tensorinfo(session, 0, &info));
    const size_t count = count_elements(&info);
    assert_true(count > 1);
    float *output = calloc(count, sizeof(float));
    SUCCEEDS(run_floats(session, image, COUNT_OF(image), output, count));
    const void *data = NULL;
    FAILS(nnfw_get_output(session, 0, &info, &data));
    SUCCEEDS(nnfw_close_session(session));

    session = load(PACKAGES "v1.0.0/while_dynamic/while_dynamic.tflite");
    SUCCEEDS(nnfw_set_prepare_config(session, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, "true"));
    SUCCEEDS(nnfw_prepare(session));
    SUCCEEDS(run_floats(session, image, COUNT_OF(image), NULL, 0));
    SUCCEEDS(nnfw_get_output(session, 0, &info, &data));
    assert_int_equal(count_elements(&info), count);
    assert_memory_equal(data, output, count * sizeof(float));
    SUCCEEDS(nnfw_close_session(session));
    free(output);
}

static void the_session_can_own_a_fixed_output(void **state) {
    (void)state;
    nnfw_session *session = load(ADDER);
    SUCCEEDS(nnfw_set_prepare_config(session, NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, NULL));
    SUCCEEDS(nnfw_prepare(session));
    for (int32_t count = 1; count <= (int32_t)COUNT_OF(values); count++) {
        nnfw_tensorinfo info = {FLOAT32, 1, {count}};
        const void *data = NULL;
        set_shape(session, info);
        SUCCEEDS(run_floats(session, values, COUNT_OF(values), NULL, 0));
        SUCCEEDS(nnfw_get_output(session, 0, &info, &data));
        assert_int_equal(info.dims[0], count);
        assert_near(data, sums, (size_t)count, 0);
    }
    SUCCEEDS(nnfw_close_session(session));
}

// Copies its input, and puts the size of its options in the last place.
static void copy_and_sign(nnfw_custom_kernel_params *parameters, char *options, size_t size) {
    const size_t count = count_elements(&parameters->outputs[0].type);
    float *results = parameters->outputs[0].allocation;
    assert_int_equal(parameters->ninputs, 1);
    assert_int_equal(parameters->noutputs, 1);
    assert_int_equal(count_elements(&parameters->inputs[0].type), count);
    assert_non_null(memmem(options, size, "idx", strlen("idx")));
    memset(options, 0, size);
    memcpy(results, parameters->inputs[0].allocation, count * sizeof(float));
    results[count - 1] = (float)size;
}

static void a_custom_operator_is_registered_before_or_after_loading(void **state) {
    (void)state;
    require_corpus();
    const char *path = HAS_PACKAGES ? FILL_FROM : FILL_FROM "/FillFrom.tflite";
    custom_kernel_registration_info kernel = {copy_and_sign};
    for (int is_early = 0; is_early <= 1; is_early++) {
        nnfw_session *session = NULL;
        SUCCEEDS(nnfw_create_session(&session));
        SUCCEEDS(nnfw_register_custom_op_info(session, is_early ? "FillFrom" : "Other", &kernel));
        SUCCEEDS(nnfw_load_model_from_file(session, path));
        if (!is_early) {
            FAILS(nnfw_prepare(session));
            assert_message_has(session, "FillFrom");
            SUCCEEDS(nnfw_register_custom_op_info(session, "FillFrom", &kernel));
        }
        SUCCEEDS(nnfw_prepare(session));
        for (uint32_t seed = 0; seed < 2; seed++) {
            float input[10];
            float output[10] = {0};
            fill_with_noise(input, COUNT_OF(input), seed);
            SUCCEEDS(run_floats(session, input, COUNT_OF(input), output, COUNT_OF(output)));
            assert_near(output, input, COUNT_OF(input) - 1, 0);
            assert_true(output[COUNT_OF(output) - 1] > 1);
        }
        SUCCEEDS(nnfw_close_session(session));
    }
}

static void diagnostics_need_a_workspace(void **state) {
    (void)state;
    require_corpus();
    for (int has_workspace = 0; has_workspace <= 1; has_workspace++) {
        const NNFW_STATUS expected = has_workspace ? NNFW_STATUS_NO_ERROR : NNFW_STATUS_ERROR;
        nnfw_session *session = NULL;
        SUCCEEDS(nnfw_create_session(&session));
        SUCCEEDS(nnfw_set_workspace(session, has_workspace ? "." : ""));
        SUCCEEDS(nnfw_load_model_from_file(session, ADDER));
        SUCCEEDS(nnfw_set_config(session, "GRAPH_DOT_DUMP", "1"));
        SUCCEEDS(nnfw_set_config(session, "USE_SCHEDULER", "1"));
        SUCCEEDS(nnfw_set_available_backends(session, "cpu;reference"));
        SUCCEEDS(nnfw_prepare(session));
        assert_int_equal(nnfw_set_execute_config(session, NNFW_RUN_CONFIG_TRACE, NULL), expected);
        float sum = 0;
        SUCCEEDS(run_floats(session, values, 1, &sum, 1));
        assert_near(&sum, sums, 1, 0);
        SUCCEEDS(nnfw_close_session(session));
        assert_int_equal(file_exists("trace.chrome.json"), has_workspace);
        assert_int_equal(file_exists("after_lower_subg-0.dot"), has_workspace);
        assert_int_equal(file_exists("tarsia_costs.json"), has_workspace && HAS_PACKAGES);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_adding_packages_add),
        IN_FOLDER(shapes_change_before_and_after_preparing),
        IN_FOLDER(a_shape_that_cannot_work_can_be_taken_back),
        IN_FOLDER(runs_need_their_buffers),
        IN_FOLDER(buffers_may_be_misaligned_and_overlap),
        IN_FOLDER(an_output_of_unknown_size_is_measured_by_a_run),
        IN_FOLDER(the_session_can_own_a_fixed_output),
        IN_FOLDER(a_custom_operator_is_registered_before_or_after_loading),
        IN_FOLDER(diagnostics_need_a_workspace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
