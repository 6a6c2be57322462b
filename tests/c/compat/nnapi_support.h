// Small models for the tests of libneuralnetworks.so.
#ifndef NNAPI_TEST_SUPPORT_H
#define NNAPI_TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "nnapi/NeuralNetworksEx.h"

#define EXPECT(code, call) assert_int_equal(ANeuralNetworks##call, ANEURALNETWORKS_##code)
#define OK(call) EXPECT(NO_ERROR, call)

// The count and the array that the API takes.
#define INDICES(...)                                                                               \
    sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), (const uint32_t[]) {               \
        __VA_ARGS__                                                                                \
    }

#define FLOATS(...)                                                                                \
    (&(const ANeuralNetworksOperandType){ANEURALNETWORKS_TENSOR_FLOAT32, INDICES(__VA_ARGS__), 0,  \
                                         0})

enum {
    LEFT,
    RIGHT,
    ACTIVATION,
    SUM,
};

// Has the operands of an addition of two vectors, whose length 0 is unspecified, and no more.
static inline ANeuralNetworksModel *start_sum(uint32_t length, int32_t activation) {
    ANeuralNetworksModel *model = NULL;
    OK(Model_create(&model));
    OK(Model_addOperand(model, FLOATS(length)));
    OK(Model_addOperand(model, FLOATS(length)));
    OK(Model_addOperand(model, &(ANeuralNetworksOperandType){.type = ANEURALNETWORKS_INT32}));
    OK(Model_addOperand(model, FLOATS(length)));
    OK(Model_setOperandValue(model, ACTIVATION, &activation, sizeof(activation)));
    return model;
}

static inline void add_sum(ANeuralNetworksModel *model) {
    OK(Model_addOperation(model, ANEURALNETWORKS_ADD, INDICES(LEFT, RIGHT, ACTIVATION),
                          INDICES(SUM)));
}

static inline ANeuralNetworksModel *finished_sum(uint32_t length, int32_t activation) {
    ANeuralNetworksModel *model = start_sum(length, activation);
    add_sum(model);
    OK(Model_identifyInputsAndOutputs(model, INDICES(LEFT, RIGHT), INDICES(SUM)));
    OK(Model_finish(model));
    return model;
}

// Frees the model, which the compilation must keep alive.
static inline ANeuralNetworksCompilation *compile(ANeuralNetworksModel *model) {
    ANeuralNetworksCompilation *compilation = NULL;
    OK(Compilation_create(model, &compilation));
    ANeuralNetworksModel_free(model);
    OK(Compilation_finish(compilation));
    return compilation;
}

static inline const ANeuralNetworksDevice *first_device(void) {
    ANeuralNetworksDevice *device = NULL;
    OK(_getDevice(0, &device));
    return device;
}

#endif
