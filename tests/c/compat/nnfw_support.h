// What the tests of libonert.so share. They see only the nnfw headers, as a user's program does.
#ifndef TARSIA_TESTS_NNFW_SUPPORT_H
#define TARSIA_TESTS_NNFW_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "nnfw/nnfw.h"
#include "nnfw/nnfw_experimental.h"
#include "nnfw/nnfw_internal.h"

#define ONE_FOLDER PROJECT_FOLDER "/../shared/corpus/one/"
#define PACKAGES ONE_FOLDER "nnpackage/examples/"

// Adds 2 to a vector of one element.
#define ADDER PACKAGES "v1.0.0/add/add.tflite"

// One dense layer without a bias.
#define DENSE ONE_FOLDER "tools/circle_plus_gen/example/sample.circle"

enum {
    FEATURES = 16,
    CLASSES = 10,
};

#define FLOAT32 NNFW_TYPE_TENSOR_FLOAT32

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define SUCCEEDS(call) assert_int_equal((call), NNFW_STATUS_NO_ERROR)
#define FAILS(call) assert_int_equal((call), NNFW_STATUS_ERROR)

// A test that runs in an empty folder of its own, which is also the default workspace.
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int enter_folder(void **state);
int leave_folder(void **state);

// Skips the test without the corpus, except under CI.
void require_corpus(void);

nnfw_session *load(const char *path);
nnfw_session *prepare(const char *path);

// Runs a model of one float input and one float output.
NNFW_STATUS run_floats(nnfw_session *session, const float *input, size_t input_count, float *output,
                       size_t output_count);

size_t count_elements(const nnfw_tensorinfo *info);

void assert_message_has(nnfw_session *session, const char *text);

// Values from -1 to 1, which depend on the seed alone.
void fill_with_noise(float *values, size_t count, uint32_t seed);

void assert_near(const float *found, const float *expected, size_t count, float tolerance);

bool file_exists(const char *path);

#endif
