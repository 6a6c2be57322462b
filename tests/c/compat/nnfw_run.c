// Runs a model of one input and one output, as a program written for onert would. The Python tests
// build it against an installation.
//
// Usage: nnfw_run MODEL <INPUT >OUTPUT
#include <stdio.h>
#include <stdlib.h>

#include <nnfw/nnfw.h>

enum {
    MOST_BYTES = 4 << 20
};

static void check(NNFW_STATUS status) {
    if (status != NNFW_STATUS_NO_ERROR) {
        exit((int)status);
    }
}

int main(int count, char **arguments) {
    static float input[MOST_BYTES / sizeof(float)];
    static float output[MOST_BYTES / sizeof(float)];
    const size_t input_bytes = fread(input, 1, sizeof(input), stdin);
    nnfw_session *session = NULL;
    check(nnfw_create_session(&session));
    check(nnfw_load_model_from_file(session, count == 2 ? arguments[1] : NULL));
    check(nnfw_prepare(session));
    check(nnfw_set_input(session, 0, NNFW_TYPE_TENSOR_FLOAT32, input, input_bytes));
    check(nnfw_set_output(session, 0, NNFW_TYPE_TENSOR_FLOAT32, output, sizeof(output)));
    check(nnfw_run(session));
    nnfw_tensorinfo info;
    check(nnfw_output_tensorinfo(session, 0, &info));
    size_t elements = 1;
    for (int32_t axis = 0; axis < info.rank; axis++) {
        elements *= (size_t)info.dims[axis];
    }
    check(nnfw_close_session(session));
    return fwrite(output, sizeof(float), elements, stdout) == elements ? 0 : EXIT_FAILURE;
}
