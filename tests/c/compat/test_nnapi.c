// libneuralnetworks.so as a C program uses it: events, bursts, memory, shapes and threads.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nnapi_support.h"

enum {
    LENGTH = 4,
    THREADS = 4,
    RUNS_PER_THREAD = 25,
};

static const float left[LENGTH] = {1, -2, 3, -4};
static const float right[LENGTH] = {10, 1, 0.5F, 8};
static const float rectified_sum[LENGTH] = {11, 0, 3.5F, 4};

static ANeuralNetworksCompilation *compile_sum(uint32_t length) {
    return compile(finished_sum(length, ANEURALNETWORKS_FUSED_RELU));
}

static ANeuralNetworksExecution *prepare(ANeuralNetworksCompilation *compilation, void *output,
                                         size_t output_bytes) {
    ANeuralNetworksExecution *execution = NULL;
    OK(Execution_create(compilation, &execution));
    OK(Execution_setInput(execution, 0, FLOATS(LENGTH), left, sizeof(left)));
    OK(Execution_setInput(execution, 1, FLOATS(LENGTH), right, sizeof(right)));
    OK(Execution_setOutput(execution, 0, NULL, output, output_bytes));
    return execution;
}

static void *wait_for(void *event) {
    return ANeuralNetworksEvent_wait(event) == ANEURALNETWORKS_NO_ERROR ? event : NULL;
}

static void an_event_outlives_all_else_and_has_many_waiters(void **state) {
    (void)state;
    ANeuralNetworksCompilation *compilation = compile_sum(LENGTH);
    float sum[LENGTH] = {0};
    ANeuralNetworksExecution *execution = prepare(compilation, sum, sizeof(sum));
    ANeuralNetworksEvent *event = NULL;
    OK(Execution_startCompute(execution, &event));
    EXPECT(BAD_STATE, Execution_compute(execution));
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    pthread_t waiter;
    void *outcome = NULL;
    assert_int_equal(pthread_create(&waiter, NULL, wait_for, event), 0);
    OK(Event_wait(event));
    assert_memory_equal(sum, rectified_sum, sizeof(sum));
    pthread_join(waiter, &outcome);
    assert_non_null(outcome);
    ANeuralNetworksEvent_free(event);
}

static void a_burst_serves_only_its_compilation(void **state) {
    (void)state;
    ANeuralNetworksCompilation *compilations[] = {compile_sum(LENGTH), compile_sum(LENGTH)};
    ANeuralNetworksBurst *burst = NULL;
    OK(Burst_create(compilations[0], &burst));
    for (size_t run = 0; run < 4; run++) {
        float sum[LENGTH] = {0};
        ANeuralNetworksExecution *execution = prepare(compilations[run % 2], sum, sizeof(sum));
        if (run % 2 == 0) {
            OK(Execution_burstCompute(execution, burst));
            assert_memory_equal(sum, rectified_sum, sizeof(sum));
        } else {
            EXPECT(BAD_DATA, Execution_burstCompute(execution, burst));
        }
        ANeuralNetworksExecution_free(execution);
    }
    ANeuralNetworksCompilation_free(compilations[0]);
    ANeuralNetworksCompilation_free(compilations[1]);
    ANeuralNetworksBurst_free(burst);
}

// Nothing in the file is aligned, and the output replaces the input.
static void operands_may_lie_in_a_file(void **state) {
    (void)state;
    const size_t bytes = sizeof(left);
    FILE *file = tmpfile();
    assert_non_null(file);
    fputc(0, file);
    fwrite(left, bytes, 1, file);
    fwrite(right, bytes, 1, file);
    assert_int_equal(fflush(file), 0);
    ANeuralNetworksMemory *constants = NULL;
    ANeuralNetworksMemory *values = NULL;
    EXPECT(UNEXPECTED_NULL, Memory_createFromFd(bytes, PROT_READ, fileno(file), 0, NULL));
    EXPECT(BAD_DATA, Memory_createFromFd(bytes, PROT_READ, -1, 0, &values));
    EXPECT(BAD_DATA, Memory_createFromFd(2 * bytes, PROT_READ, fileno(file), 2, &values));
    OK(Memory_createFromFd(2 * bytes, PROT_READ, fileno(file), 1, &constants));
    OK(Memory_createFromFd(bytes, PROT_READ | PROT_WRITE, fileno(file), 1, &values));

    ANeuralNetworksModel *model = start_sum(LENGTH, ANEURALNETWORKS_FUSED_RELU);
    EXPECT(BAD_DATA, Model_setOperandValueFromMemory(model, RIGHT, constants, bytes + 1, bytes));
    EXPECT(BAD_DATA, Model_setOperandValueFromMemory(model, RIGHT, constants, SIZE_MAX, bytes));
    OK(Model_setOperandValueFromMemory(model, RIGHT, constants, bytes, bytes));
    add_sum(model);
    OK(Model_identifyInputsAndOutputs(model, INDICES(LEFT), INDICES(SUM)));
    OK(Model_finish(model));
    ANeuralNetworksCompilation *compilation = compile(model);
    ANeuralNetworksExecution *execution = NULL;
    OK(Execution_create(compilation, &execution));
    EXPECT(BAD_DATA, Execution_setOutputFromMemory(execution, 0, NULL, constants, 0, bytes));
    OK(Execution_setInputFromMemory(execution, 0, NULL, values, 0, bytes));
    OK(Execution_setOutputFromMemory(execution, 0, NULL, values, 0, bytes));
    ANeuralNetworksMemory_free(constants);
    ANeuralNetworksMemory_free(values);
    OK(Execution_compute(execution));
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);

    float sum[LENGTH] = {0};
    assert_int_equal(pread(fileno(file), sum, bytes, 1), bytes);
    assert_memory_equal(sum, rectified_sum, bytes);
    fclose(file);
}

static void a_short_output_reports_its_shape(void **state) {
    (void)state;
    ANeuralNetworksCompilation *compilation = compile_sum(0);
    for (size_t length = 0; length <= LENGTH + 1; length++) {
        float sum[LENGTH + 1] = {0};
        ANeuralNetworksExecution *execution =
            prepare(compilation, length == 0 ? NULL : sum, length * sizeof(float));
        EXPECT(BAD_DATA, Execution_setInput(execution, 0, NULL, left, sizeof(left)));
        const bool is_short = length != 0 && length < LENGTH;
        const int outcome =
            is_short ? ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE : ANEURALNETWORKS_NO_ERROR;
        uint32_t rank = 0;
        uint32_t dimension = 0;
        assert_int_equal(ANeuralNetworksExecution_compute(execution), outcome);
        assert_int_equal(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank),
                         outcome);
        assert_int_equal(
            ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, &dimension), outcome);
        EXPECT(BAD_DATA, Execution_getOutputOperandRank(execution, 1, &rank));
        assert_int_equal(rank, 1);
        assert_int_equal(dimension, LENGTH);
        assert_true(sum[LENGTH - 1] == (length >= LENGTH ? rectified_sum[LENGTH - 1] : 0));
        ANeuralNetworksExecution_free(execution);
    }
    ANeuralNetworksCompilation_free(compilation);
}

static void the_device_describes_itself_and_times_a_run(void **state) {
    (void)state;
    const ANeuralNetworksDevice *device = first_device();
    uint32_t count = 0;
    int32_t type = 0;
    int64_t level = 0;
    const char *text = NULL;
    OK(_getDeviceCount(&count));
    OK(Device_getType(device, &type));
    OK(Device_getFeatureLevel(device, &level));
    assert_true(count == 1 && type == ANEURALNETWORKS_DEVICE_CPU && level == 29);
    OK(Device_getName(device, &text));
    assert_string_equal(text, "tarsia-cpu");
    OK(Device_getVersion(device, &text));
    assert_non_null(strchr(text, '.'));

    ANeuralNetworksModel *model = finished_sum(LENGTH, 0);
    bool is_supported = false;
    OK(Model_getSupportedOperationsForDevices(model, &device, 1, &is_supported));
    assert_true(is_supported);
    ANeuralNetworksCompilation *compilation = NULL;
    const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {0};
    OK(Compilation_createForDevices(model, &device, 1, &compilation));
    OK(Compilation_setPreference(compilation, ANEURALNETWORKS_PREFER_LOW_POWER));
    OK(Compilation_setCaching(compilation, ".", token));
    OK(Compilation_finish(compilation));
    for (int measures = 0; measures < 2; measures++) {
        float sum[LENGTH];
        ANeuralNetworksExecution *execution = prepare(compilation, sum, sizeof(sum));
        OK(Execution_setMeasureTiming(execution, measures != 0));
        OK(Execution_compute(execution));
        uint64_t running = 0;
        uint64_t whole = 0;
        OK(Execution_getDuration(execution, ANEURALNETWORKS_DURATION_ON_HARDWARE, &running));
        OK(Execution_getDuration(execution, ANEURALNETWORKS_DURATION_IN_DRIVER, &whole));
        assert_true(measures != 0 ? running <= whole && whole < UINT64_MAX : running == UINT64_MAX);
        ANeuralNetworksExecution_free(execution);
    }
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
}

// ---- Threads. cmocka's checks are for the main one, so the others count what went right. ----

struct worker {
    pthread_t thread;
    ANeuralNetworksCompilation *compilation;
    uint32_t number;
    int right_answers;
};

// The softmax of one logit of 1 among zeros.
static bool run_softmax(ANeuralNetworksCompilation *compilation, uint32_t length, float beta) {
    const float logits[LENGTH] = {1};
    float shares[LENGTH] = {0};
    ANeuralNetworksExecution *execution = NULL;
    int codes = ANeuralNetworksExecution_create(compilation, &execution);
    codes |= ANeuralNetworksExecution_setInput(execution, 0, FLOATS(1, length), logits,
                                               length * sizeof(float));
    codes |= ANeuralNetworksExecution_setInput(execution, 1, NULL, &beta, sizeof(beta));
    codes |= ANeuralNetworksExecution_setOutput(execution, 0, NULL, shares, sizeof(shares));
    codes |= ANeuralNetworksExecution_compute(execution);
    ANeuralNetworksExecution_free(execution);
    const float expected = expf(beta) / (expf(beta) + (float)length - 1);
    return codes == ANEURALNETWORKS_NO_ERROR && fabsf(shares[0] - expected) < 1e-5F;
}

// Shapes and a parameter vary, so that graphs are shared, resized and dropped.
static void *work(void *context) {
    struct worker *worker = context;
    for (uint32_t run = 0; run < RUNS_PER_THREAD; run++) {
        const float beta = (float)(1 + (run & ~1U)) / 8;
        worker->right_answers +=
            run_softmax(worker->compilation, 1 + (run + worker->number) % LENGTH, beta);
    }
    return NULL;
}

static void threads_share_a_compilation(void **state) {
    (void)state;
    ANeuralNetworksModel *model = NULL;
    OK(Model_create(&model));
    OK(Model_addOperand(model, FLOATS(1, 0)));
    OK(Model_addOperand(model, &(ANeuralNetworksOperandType){.type = ANEURALNETWORKS_FLOAT32}));
    OK(Model_addOperand(model, FLOATS(1, 0)));
    OK(Model_addOperation(model, ANEURALNETWORKS_SOFTMAX, INDICES(0, 1), INDICES(2)));
    OK(Model_identifyInputsAndOutputs(model, INDICES(0, 1), INDICES(2)));
    OK(Model_finish(model));
    ANeuralNetworksCompilation *compilation = compile(model);
    struct worker workers[THREADS];
    for (uint32_t index = 0; index < THREADS; index++) {
        workers[index] = (struct worker){.compilation = compilation, .number = index};
        assert_int_equal(pthread_create(&workers[index].thread, NULL, work, &workers[index]), 0);
    }
    for (size_t index = 0; index < THREADS; index++) {
        pthread_join(workers[index].thread, NULL);
        assert_int_equal(workers[index].right_answers, RUNS_PER_THREAD);
    }
    ANeuralNetworksCompilation_free(compilation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_outlives_all_else_and_has_many_waiters),
        cmocka_unit_test(a_burst_serves_only_its_compilation),
        cmocka_unit_test(operands_may_lie_in_a_file),
        cmocka_unit_test(a_short_output_reports_its_shape),
        cmocka_unit_test(the_device_describes_itself_and_times_a_run),
        cmocka_unit_test(threads_share_a_compilation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
