// libtensorflowlite_c.so as a C program uses it: lifetimes, messages and wrong arguments.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

enum {
    MESSAGE_BYTES = 1024,
    CLASSES = 10,
};

static const char model_path[] = PROJECT_FOLDER "/examples/fashion-mnist/model.tflite";

__attribute__((format(printf, 2, 0))) static void keep_message(void *message, const char *format,
                                                               va_list arguments) {
    (void)vsnprintf(message, MESSAGE_BYTES, format, arguments);
}

// The model and the options are gone by the time that it is used.
static TfLiteInterpreter *open_interpreter(char *message, TfLiteDelegate *delegate) {
    TfLiteModel *model = TfLiteModelCreateFromFile(model_path);
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetErrorReporter(options, keep_message, message);
    TfLiteInterpreterOptionsSetNumThreads(options, 2);
    TfLiteInterpreterOptionsAddDelegate(options, delegate);
    TfLiteInterpreterOptions *copy = TfLiteInterpreterOptionsCopy(options);
    TfLiteInterpreterOptionsDelete(options);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, copy);
    TfLiteInterpreterOptionsDelete(copy);
    TfLiteModelDelete(model);
    assert_non_null(interpreter);
    return interpreter;
}

static void fill(TfLiteTensor *input) {
    for (size_t index = 0; index < input->bytes; index++) {
        input->data.uint8[index] = (uint8_t)(index * 7);
    }
}

static void a_tensor_keeps_its_address_through_a_resize(void **state) {
    (void)state;
    char message[MESSAGE_BYTES] = "";
    TfLiteDelegate *delegate = TfLiteXNNPackDelegateCreate(NULL);
    TfLiteInterpreter *interpreter = open_interpreter(message, delegate);
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    int8_t alone[CLASSES];
    assert_null(TfLiteTensorData(input));
    assert_int_equal(TfLiteTensorCopyToBuffer(output, alone, CLASSES), kTfLiteError);
    assert_int_equal(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    fill(input);
    assert_int_equal(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    assert_int_equal(TfLiteTensorCopyToBuffer(output, alone, CLASSES - 1), kTfLiteError);
    assert_int_equal(TfLiteTensorCopyToBuffer(output, alone, CLASSES), kTfLiteOk);

    // The pools round both sizes down to the same.
    for (int side = 29; side >= 28; side--) {
        const int shape[] = {1, side, side, 1};
        assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, shape, 4), kTfLiteOk);
        assert_int_equal(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
        assert_int_equal(input->bytes, side * side);
        fill(input);
        assert_int_equal(TfLiteInterpreterResetVariableTensors(interpreter), kTfLiteOk);
        assert_int_equal(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    }
    assert_memory_equal(output->data.int8, alone, CLASSES);
    assert_string_equal(message, "");
    TfLiteInterpreterDelete(interpreter);
    TfLiteXNNPackDelegateDelete(delegate);
}

static void a_shape_that_cannot_run_is_reported_and_can_be_taken_back(void **state) {
    (void)state;
    char message[MESSAGE_BYTES] = "";
    TfLiteInterpreter *interpreter = open_interpreter(message, NULL);
    const int shapes[][4] = {{1, -28, 28, 1}, {65536, 65536, 1, 1}, {1, 28, 28, 0}, {1, 28, 28, 1}};
    assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, shapes[0], 4),
                     kTfLiteError);
    assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, shapes[1], 4),
                     kTfLiteError);
    assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, NULL, 4), kTfLiteError);
    assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, -1, shapes[3], 4),
                     kTfLiteError);
    assert_non_null(strstr(message, "one of the 1 inputs"));
    for (int turn = 0; turn < 2; turn++) {
        assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, shapes[2], 4),
                         kTfLiteOk);
        assert_int_equal(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteError);
        assert_non_null(strstr(message, "conv_2d"));
        assert_int_equal(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
        assert_int_equal(TfLiteInterpreterResizeInputTensor(interpreter, 0, shapes[3], 4),
                         kTfLiteOk);
        assert_int_equal(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
        assert_int_equal(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    }
    TfLiteInterpreterDelete(interpreter);
}

static void a_bad_model_and_a_foreign_delegate_are_reported(void **state) {
    (void)state;
    char message[MESSAGE_BYTES] = "";
    assert_null(TfLiteModelCreateFromFileWithErrorReporter("/absent/%s", keep_message, message));
    assert_non_null(strstr(message, "/absent/%s"));
    assert_null(TfLiteModelCreateWithErrorReporter("no model at all", 15, keep_message, message));
    assert_non_null(strstr(message, "expected"));
    void *foreign[8] = {message};
    TfLiteInterpreter *interpreter = open_interpreter(message, (TfLiteDelegate *)foreign);
    assert_non_null(strstr(message, "is ignored"));
    assert_int_equal(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    TfLiteInterpreterDelete(interpreter);
}

static void null_handles_and_wrong_indices_do_no_harm(void **state) {
    (void)state;
    char message[MESSAGE_BYTES] = "";
    TfLiteInterpreter *interpreter = open_interpreter(message, NULL);
    TfLiteSignatureRunner *runner = TfLiteInterpreterGetSignatureRunner(
        interpreter, TfLiteInterpreterGetSignatureKey(interpreter, 0));
    assert_non_null(runner);
    for (int32_t index = -1; index <= 1; index += 2) {
        assert_null(TfLiteInterpreterGetInputTensor(interpreter, index));
        assert_null(TfLiteInterpreterGetOutputTensor(interpreter, index));
        assert_null(TfLiteInterpreterGetTensor(interpreter, index * 1000));
        assert_null(TfLiteInterpreterGetSignatureKey(interpreter, index));
        assert_null(TfLiteSignatureRunnerGetInputName(runner, index));
        assert_null(TfLiteSignatureRunnerGetOutputName(runner, index));
        assert_int_equal(
            TfLiteTensorDim(TfLiteInterpreterGetInputTensor(interpreter, 0), 4 * index), -1);
    }
    assert_null(TfLiteSignatureRunnerGetInputTensor(runner, NULL));
    assert_null(TfLiteInterpreterGetSignatureRunner(interpreter, NULL));
    TfLiteSignatureRunnerDelete(runner);
    TfLiteInterpreterDelete(interpreter);

    assert_null(TfLiteInterpreterCreate(NULL, NULL));
    assert_null(TfLiteInterpreterGetSignatureRunner(NULL, "key"));
    assert_null(TfLiteSignatureRunnerGetOutputTensor(NULL, "name"));
    assert_int_equal(TfLiteInterpreterGetInputTensorCount(NULL), 0);
    assert_int_equal(TfLiteInterpreterAllocateTensors(NULL), kTfLiteError);
    assert_int_equal(TfLiteInterpreterInvoke(NULL), kTfLiteError);
    assert_int_equal(TfLiteInterpreterCancel(NULL), kTfLiteError);
    assert_int_equal(TfLiteSignatureRunnerInvoke(NULL), kTfLiteError);
    assert_int_equal(TfLiteTensorCopyFromBuffer(NULL, message, 1), kTfLiteError);
    assert_int_equal(TfLiteTensorNumDims(NULL), -1);
    TfLiteInterpreterDelete(NULL);
    TfLiteModelDelete(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_keeps_its_address_through_a_resize),
        cmocka_unit_test(a_shape_that_cannot_run_is_reported_and_can_be_taken_back),
        cmocka_unit_test(a_bad_model_and_a_foreign_delegate_are_reported),
        cmocka_unit_test(null_handles_and_wrong_indices_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
