// The result codes of libneuralnetworks.so for wrong calls.
#include "nnapi_support.h"

typedef ANeuralNetworksOperandType operand_type;

static void operands_are_checked(void **state) {
    (void)state;
    EXPECT(UNEXPECTED_NULL, Model_create(NULL));
    ANeuralNetworksModel *model = start_sum(2, 0);
    const operand_type wrong_types[] = {
        {.type = -1},
        {.type = 15},
        {ANEURALNETWORKS_INT32, INDICES(2), 0, 0},
        {ANEURALNETWORKS_TENSOR_FLOAT32, INDICES(2), 1, 0},
        {ANEURALNETWORKS_TENSOR_FLOAT32, INDICES(65536, 65536), 0, 0},
        {ANEURALNETWORKS_TENSOR_FLOAT32, INDICES(1, 1, 1, 1, 1, 1, 1, 1, 1), 0, 0},
        {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, INDICES(2), 0, 0},
        {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, INDICES(2), -1, 0},
        {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, INDICES(2), 1, 256},
        {ANEURALNETWORKS_TENSOR_QUANT16_SYMM, INDICES(2), 1, 1},
    };
    for (size_t index = 0; index < sizeof(wrong_types) / sizeof(wrong_types[0]); index++) {
        EXPECT(BAD_DATA, Model_addOperand(model, &wrong_types[index]));
    }
    EXPECT(UNEXPECTED_NULL, Model_addOperand(NULL, FLOATS(2)));
    EXPECT(UNEXPECTED_NULL, Model_addOperand(model, NULL));

    const float values[] = {1, 0};
    EXPECT(UNEXPECTED_NULL, Model_setOperandValue(model, LEFT, NULL, sizeof(values)));
    EXPECT(UNEXPECTED_NULL, Model_setOperandValueFromMemory(model, LEFT, NULL, 0, sizeof(values)));
    EXPECT(BAD_DATA, Model_setOperandValue(model, LEFT, values, sizeof(float)));
    EXPECT(BAD_DATA, Model_setOperandValue(model, -1, values, sizeof(values)));
    EXPECT(BAD_DATA, Model_setOperandValue(model, SUM + 1, values, sizeof(values)));

    OK(Model_addOperand(model, &(operand_type){ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL,
                                               INDICES(1, 2), 0, 0}));
    const ANeuralNetworksSymmPerChannelQuantParams channels[] = {
        {0, 1, values}, {2, 1, values}, {1, 1, values}, {1, 2, values}};
    EXPECT(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(model, LEFT, &channels[0]));
    OK(Model_setOperandSymmPerChannelQuantParams(model, SUM + 1, &channels[0]));
    for (size_t index = 1; index < 4; index++) {
        EXPECT(BAD_DATA,
               Model_setOperandSymmPerChannelQuantParams(model, SUM + 1, &channels[index]));
    }
    ANeuralNetworksModel_free(model);
}

static void operations_and_the_interface_are_checked(void **state) {
    (void)state;
    ANeuralNetworksModel *model = start_sum(2, 0);
    const int32_t add = ANEURALNETWORKS_ADD;
    EXPECT(UNEXPECTED_NULL, Model_addOperation(model, add, 3, NULL, INDICES(SUM)));
    EXPECT(BAD_DATA, Model_addOperation(model, add, INDICES(LEFT, RIGHT), INDICES(SUM)));
    EXPECT(BAD_DATA, Model_addOperation(model, add, INDICES(LEFT, RIGHT, LEFT), INDICES(SUM)));
    EXPECT(BAD_DATA, Model_addOperation(model, add, INDICES(LEFT, 9, ACTIVATION), INDICES(SUM)));
    EXPECT(BAD_DATA,
           Model_addOperation(model, ANEURALNETWORKS_ABS, INDICES(LEFT), INDICES(SUM, RIGHT)));
    EXPECT(BAD_DATA, Model_addOperation(model, -1, INDICES(LEFT), INDICES(SUM)));
    EXPECT(BAD_DATA,
           Model_addOperation(model, ANEURALNETWORKS_COS_EX, INDICES(LEFT), INDICES(SUM)));
    EXPECT(BAD_DATA, Model_addOperationEx(model, (OperationCodeEx)ANEURALNETWORKS_ABS,
                                          INDICES(LEFT), INDICES(SUM)));
    for (int32_t code = 0; code <= ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR + 1; code++) {
        const OperationCodeEx extended = (OperationCodeEx)(ANEURALNETWORKS_CAST_EX + code);
        EXPECT(BAD_DATA, Model_addOperation(model, code, INDICES(ACTIVATION), INDICES(SUM)));
        EXPECT(BAD_DATA, Model_addOperationEx(model, extended, INDICES(ACTIVATION), INDICES(SUM)));
    }
    add_sum(model);

    EXPECT(UNEXPECTED_NULL, Model_identifyInputsAndOutputs(model, INDICES(LEFT), 1, NULL));
    EXPECT(BAD_DATA, Model_identifyInputsAndOutputs(model, INDICES(LEFT, LEFT), INDICES(SUM)));
    EXPECT(BAD_DATA, Model_identifyInputsAndOutputs(model, INDICES(LEFT, SUM), INDICES(SUM)));
    EXPECT(BAD_DATA, Model_identifyInputsAndOutputs(model, INDICES(ACTIVATION), INDICES(SUM)));
    OK(Model_identifyInputsAndOutputs(model, INDICES(LEFT, RIGHT), INDICES(SUM)));

    ANeuralNetworksCompilation *compilation = NULL;
    EXPECT(BAD_STATE, Compilation_create(model, &compilation));
    OK(Model_finish(model));
    EXPECT(BAD_STATE, Model_finish(model));
    EXPECT(BAD_STATE, Model_addOperand(model, FLOATS(2)));
    EXPECT(BAD_STATE, Model_setOperandValue(model, ACTIVATION, NULL, 0));
    EXPECT(BAD_STATE, Model_addOperation(model, ANEURALNETWORKS_ABS, INDICES(LEFT), INDICES(SUM)));
    EXPECT(BAD_STATE, Model_identifyInputsAndOutputs(model, INDICES(LEFT), INDICES(SUM)));
    EXPECT(BAD_STATE, Model_relaxComputationFloat32toFloat16(model, true));
    ANeuralNetworksModel_free(model);
}

static void each_operand_needs_one_source(void **state) {
    (void)state;
    enum {
        NO_OPERATION,
        NO_SOURCE,
        TWO_WRITERS,
        CYCLE,
        FAULTS
    };
    for (int fault = 0; fault < FAULTS; fault++) {
        ANeuralNetworksModel *model = start_sum(2, 0);
        if (fault != NO_OPERATION) {
            add_sum(model);
        }
        if (fault >= TWO_WRITERS) {
            OK(Model_addOperation(model, ANEURALNETWORKS_ABS, INDICES(fault == CYCLE ? SUM : LEFT),
                                  INDICES(RIGHT)));
        }
        const uint32_t inputs[] = {LEFT, RIGHT};
        OK(Model_identifyInputsAndOutputs(model, fault == TWO_WRITERS ? 2 : 1, inputs,
                                          INDICES(SUM)));
        EXPECT(BAD_DATA, Model_finish(model));
        ANeuralNetworksCompilation *compilation = NULL;
        EXPECT(BAD_STATE, Compilation_create(model, &compilation));
        ANeuralNetworksModel_free(model);
    }
}

static void compilations_are_checked(void **state) {
    (void)state;
    const ANeuralNetworksDevice *devices[] = {first_device(), first_device(), NULL};
    const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {0};
    ANeuralNetworksModel *model = finished_sum(2, ANEURALNETWORKS_FUSED_RELU6 + 1);
    ANeuralNetworksCompilation *compilation = NULL;
    ANeuralNetworksDevice *device = NULL;
    EXPECT(BAD_DATA, _getDevice(1, &device));
    EXPECT(UNEXPECTED_NULL, Compilation_create(NULL, &compilation));
    EXPECT(BAD_DATA, Compilation_createForDevices(model, devices, 0, &compilation));
    EXPECT(BAD_DATA, Compilation_createForDevices(model, devices, 2, &compilation));
    EXPECT(UNEXPECTED_NULL, Compilation_createForDevices(model, devices, 3, &compilation));
    OK(Compilation_createForDevices(model, devices, 1, &compilation));
    EXPECT(BAD_DATA, Compilation_setPreference(compilation, 3));
    EXPECT(UNEXPECTED_NULL, Compilation_setCaching(compilation, ".", NULL));

    ANeuralNetworksExecution *execution = NULL;
    ANeuralNetworksBurst *burst = NULL;
    EXPECT(BAD_STATE, Execution_create(compilation, &execution));
    EXPECT(BAD_STATE, Burst_create(compilation, &burst));
    bool is_supported = true;
    OK(Model_getSupportedOperationsForDevices(model, devices, 1, &is_supported));
    assert_false(is_supported);
    EXPECT(BAD_DATA, Compilation_finish(compilation));
    EXPECT(BAD_STATE, Compilation_finish(compilation));
    EXPECT(BAD_STATE, Compilation_setPreference(compilation, 0));
    EXPECT(BAD_STATE, Compilation_setCaching(compilation, ".", token));
    EXPECT(BAD_STATE, Execution_create(compilation, &execution));
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
}

static void executions_are_checked(void **state) {
    (void)state;
    ANeuralNetworksCompilation *compilation = compile(finished_sum(2, 0));
    ANeuralNetworksExecution *execution = NULL;
    ANeuralNetworksEvent *event = NULL;
    OK(Execution_create(compilation, &execution));
    float values[2] = {0};
    uint32_t rank = 0;
    uint64_t duration = 0;
    const operand_type integers = {ANEURALNETWORKS_TENSOR_INT32, INDICES(2), 0, 0};
    EXPECT(UNEXPECTED_NULL, Execution_setInput(execution, 0, NULL, NULL, sizeof(values)));
    EXPECT(BAD_DATA, Execution_setInput(execution, 2, NULL, values, sizeof(values)));
    EXPECT(BAD_DATA, Execution_setInput(execution, 0, NULL, values, sizeof(float)));
    EXPECT(BAD_DATA, Execution_setInput(execution, 0, FLOATS(1), values, sizeof(float)));
    EXPECT(BAD_DATA, Execution_setInput(execution, 0, &integers, values, sizeof(values)));
    EXPECT(BAD_DATA, Execution_setOutput(execution, -1, NULL, values, sizeof(values)));
    EXPECT(BAD_DATA, Execution_setOutput(execution, 0, NULL, values, sizeof(float)));
    EXPECT(BAD_DATA, Execution_setMeasureTiming(execution, true));
    EXPECT(BAD_DATA, Execution_compute(execution));
    EXPECT(BAD_DATA, Execution_startCompute(execution, &event));
    EXPECT(UNEXPECTED_NULL, Execution_startCompute(NULL, &event));
    EXPECT(UNEXPECTED_NULL, Event_wait(event));
    EXPECT(BAD_STATE, Execution_getOutputOperandRank(execution, 0, &rank));
    EXPECT(BAD_STATE, Execution_getDuration(execution, 0, &duration));

    OK(Execution_setInput(execution, 0, NULL, values, sizeof(values)));
    OK(Execution_setInput(execution, 1, NULL, NULL, 0));
    OK(Execution_setOutput(execution, 0, NULL, values, sizeof(values)));
    EXPECT(OP_FAILED, Execution_compute(execution));
    EXPECT(BAD_STATE, Execution_compute(execution));
    EXPECT(BAD_STATE, Execution_setInput(execution, 0, NULL, values, sizeof(values)));
    EXPECT(BAD_STATE, Execution_getOutputOperandRank(execution, 0, &rank));
    EXPECT(BAD_DATA, Execution_getDuration(execution, 2, &duration));
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_are_checked),
        cmocka_unit_test(operations_and_the_interface_are_checked),
        cmocka_unit_test(each_operand_needs_one_source),
        cmocka_unit_test(compilations_are_checked),
        cmocka_unit_test(executions_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
